"""Which class each category id means, and which classes are things."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.formats.segmentation.panoptic import UNSAID, Category
from hitmiss.inputs.classes import ClassRenamer, class_spellings
from hitmiss.panoptic.options import SegmentOptions
from hitmiss.panoptic.overlaps import CATEGORY, IS_THING


class Classes(NamedTuple):
    """The classes of the matrix, and each side's way to them."""

    labels: list[Key]
    is_thing: Ints
    """1, 0 or `UNSAID`."""
    by_id: tuple[dict[int, int], ...]
    """For each side: where a category stands among the labels. One past them if it is dropped."""

    def positions(self, side: int, segments: Ints) -> Ints:
        return np.array([self.by_id[side][one] for one in segments[CATEGORY].tolist()], np.int64)


def decide_classes(
    segments: Sequence[Ints],
    categories: Sequence[list[Category]],
    options: SegmentOptions,
    in_training: bool,
) -> Classes:
    """Find the classes of both sides' `segments`, given their files' `categories`."""
    found = [np.unique(side[CATEGORY]).tolist() for side in segments]
    true_names, own_names = (
        _distinct({one.id: one.id if one.name is None else one.name for one in side})
        for side in categories
    )
    given = _distinct(options.names if isinstance(options.names, Mapping) else {})
    are_declared = bool(true_names := true_names or given)
    # As in panopticapi the truth's ids hold, unless the predictions number the same names anew.
    are_renumbered = own_names and set(own_names.values()) <= set(true_names.values())
    tables = true_names, given or (own_names if are_renumbered else true_names)
    numbered = [
        [(table.get(one, one), one) for one in dict.fromkeys([*table, *ids])]
        for table, ids in zip(tables, found, strict=True)
    ]
    known = numbered[0] + numbered[1]
    maps = (options.truth_class_map, "truth_class_map"), (options.pred_class_map, "pred_class_map")
    of_side = [
        ClassRenamer(class_map, own + known, keyword)
        for own, (class_map, keyword) in zip(numbered, maps, strict=True)
    ]
    renamed = (rename(old) for rename in of_side for old, _id in known)
    both = ClassRenamer(options.class_map, [*known, *((x, x) for x in renamed if x is not None)])
    # In training, a class may be still to come.
    for rename in (*of_side, both) if are_declared or not in_training else ():
        rename.require_known_keys()
    label_of = [
        {one: None if (new := rename(label)) is None else both(new) for label, one in own}
        for own, rename in zip(numbered, of_side, strict=True)
    ]
    if are_declared:
        kept = [label_of[0][one] for one in true_names]
    else:
        used = sorted({*found[0], *found[1]})
        kept = [side[one] for one in used for side in label_of if one in side]
    labels = [label for label in dict.fromkeys(kept) if label is not None]
    position: dict[Key | None, int] = {label: row for row, label in enumerate([*labels, None])}
    for side, ids in enumerate(found):
        _require_known([label_of[side][one] for one in ids], position, side)
    by_id = tuple(
        {one: position[label_of[side][one]] for one in ids} for side, ids in enumerate(found)
    )

    is_thing = np.full(len(position), UNSAID)
    if options.stuff is not None:
        # As a class map that drops the stuff, it finds classes by name or id in the usual way.
        known += [(label, label) for label in labels]
        stuff = ClassRenamer(dict.fromkeys(options.stuff), known, "stuff")
        if are_declared:
            stuff.require_known_keys()
        is_thing[:-1] = [stuff(label) is not None for label in labels]
    else:
        # The truth overrules the predictions. A merged class with a thing among its parts is one.
        for side in (1, 0):
            said = {*map(tuple, segments[side][[CATEGORY, IS_THING]].T.tolist())}
            said |= {(one.id, one.isthing) for one in categories[side] if not side}
            for one, value in sorted(said, key=lambda pair: pair[1]):
                if value != UNSAID:
                    is_thing[position[label_of[side][one]]] = bool(value)
    return Classes(labels, is_thing[:-1], by_id)


def _distinct(names: Mapping[Key, Key] | Mapping[int, Key]) -> dict[Key, Key]:
    uses = Counter(names.values())
    return {one: name if uses[name] == 1 else f"{name} (id {one})" for one, name in names.items()}


def _require_known(used: list[Key | None], position: Mapping[Key | None, int], side: int) -> None:
    classes = format_some([class_spellings(one)[0] for one in position if one is not None], 10)
    if len(position) > MAX_CLASSES + 1:
        raise InputError("There are over {limit:,} classes, which is the limit.", limit=MAX_CLASSES)
    if not (unknown := [label for label in used if label not in position]):
        return
    if not side:
        raise InputError(
            "The truth has segments of the categories {unknown}, which are none of its classes: "
            "{classes}. Add them to its `categories`, or else to --names.",
            unknown=format_some(unknown),
            classes=classes,
        )
    raise InputError(
        "The predictions have segments of the categories {unknown}, which are none of the truth's "
        "classes: {classes}. If the model numbers its classes in its own way, give their names to "
        "--names. To rename or drop some, give --pred-class-map.",
        unknown=format_some(unknown),
        classes=classes,
    )
