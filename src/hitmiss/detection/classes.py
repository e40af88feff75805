"""Putting both sides on one list of classes, and renaming, choosing or merging those."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hitmiss.base.arrays import Ints, first_row
from hitmiss.base.categorical import Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, format_range, format_some, text_id_hint
from hitmiss.base.language import option, option_name
from hitmiss.base.names import canonical_spellings, class_name, normalize_name, spelling_warnings
from hitmiss.detection.options import ScoringOptions
from hitmiss.detection.scene import CheckedClasses, Rows, Scene, TruthClasses
from hitmiss.formats.detection.columns import GIVEN_NAMES, ObjectColumns
from hitmiss.inputs.classes import ClassRenamer, class_spellings

AnyRows = TypeVar("AnyRows", bound=Rows)

TRUTH = "truth"
OBJECT = "object"


class ClassTable(NamedTuple):
    """What becomes of a scene's classes."""

    new_class: Ints
    """For each old class, its position in `labels`, or -1 if it is dropped."""
    labels: tuple[Key, ...]
    truth_classes: TruthClasses

    def groups(self) -> Ints:
        """A number that old classes share only if they become one."""
        apart = len(self.labels) + np.arange(len(self.new_class))
        return np.where(self.new_class < 0, apart, self.new_class)


def class_table(
    labels: tuple[Key, ...],
    of_truth: TruthClasses,
    numbered: Sequence[tuple[Key, Key]],
    options: ScoringOptions,
) -> ClassTable:
    """Apply the class map, `classes` and `class_agnostic`, in that order.

    `numbered` holds the label and the id of each class of either side, which `labels` may lack.
    """
    if not (options.class_map or options.classes or options.class_agnostic):
        return ClassTable(np.arange(len(labels)), labels, of_truth)
    known = [*numbered, *zip(labels, labels, strict=True)]
    rename = ClassRenamer(options.class_map, known)
    rename.require_known_keys()
    mapped, every_label = list(map(rename, labels)), [label for label, _id in known]
    is_true = ~of_truth.lacks(every_label)
    in_truth = _names(map(rename, compress(every_label, is_true)))
    if options.classes:
        wanted = _wanted(options, in_truth, _names(map(rename, every_label)))
        mapped = [
            None if new is None or wanted.isdisjoint(class_spellings(new)) else new
            for new in mapped
        ]
    if labels and all(new is None for new in mapped):
        given = (option_name(name) for name in ("class_map", "classes") if getattr(options, name))
        raise InputError(
            f"No class is left after {' and '.join(given)}. Keep one of {format_some(labels, 20)}."
        )
    if options.class_agnostic:
        mapped, in_truth = [None if new is None else OBJECT for new in mapped], frozenset([OBJECT])

    new_labels = _in_order(mapped, of_truth.are_declared)
    position = {label: index for index, label in enumerate(new_labels)}
    new_class = np.array([-1 if new is None else position[new] for new in mapped], np.int64)
    return ClassTable(new_class, new_labels, of_truth._replace(names=in_truth))


def _wanted(
    options: ScoringOptions, in_truth: frozenset[str], known: frozenset[str]
) -> frozenset[str]:
    classes = tuple(options.classes or ())
    if classes == (TRUTH,):
        return in_truth
    if unknown := [label for label in classes if class_name(label) not in known]:
        after = f" after {option_name('class_map')}" if options.class_map else ""
        raise InputError(
            f"{option_name('classes')} has {format_some(unknown)}, but neither side has such a "
            f"class{after}. Use `{TRUTH}` alone, or some of {format_some(sorted(known), 20)}."
        )
    return frozenset(map(class_name, classes))


def filter_classes(scene: Scene, table: ClassTable) -> Scene:
    """Everything in the scene that has a class follows the table."""
    scene = replace(scene, truth_classes=table.truth_classes)
    if table.labels == scene.labels and (table.new_class == np.arange(len(table.labels))).all():
        return scene

    def moved(rows: AnyRows) -> AnyRows:
        rows = replace(rows, label=table.new_class[rows.label])
        return rows.take(np.flatnonzero(rows.label >= 0)) if (rows.label < 0).any() else rows

    return replace(
        scene,
        labels=table.labels,
        truths=moved(scene.truths),
        predictions=moved(scene.predictions),
        image_labels=None if scene.image_labels is None else moved(scene.image_labels),
        frequencies=_merged_frequencies(scene.frequencies, table),
        warnings=(*scene.warnings, *_merging_warnings(scene, table)),
    )


def _merging_warnings(scene: Scene, table: ClassTable) -> tuple[InputWarning, ...]:
    """What a truth says of one class does not hold for those that merge with it."""
    groups = table.groups()
    is_merged = np.bincount(groups)[groups] > 1
    ancestors = np.unique(scene.truths.label[scene.truths.is_copy])
    if twice := [scene.labels[label] for label in ancestors[is_merged[ancestors]]]:
        raise InputError(
            f"{option_name('hierarchy')} copies objects to {format_some(twice)}, so merging such a "
            "class with another could count them twice. Leave out the hierarchy, or the merging."
        )
    message = (
        "A merged class counts as checked on an image if any of its parts was. A prediction of "
        "an unchecked part is then a false alarm, so AP may be too low."
    )
    is_federated = scene.image_labels is not None
    return (InputWarning("protocol", message),) if is_federated and is_merged.any() else ()


def _names(labels: Iterable[Key | None]) -> frozenset[str]:
    spellings = (class_spellings(label) for label in labels if label is not None)
    return frozenset(chain.from_iterable(spellings))


def _in_order(new: list[Key | None], are_declared: bool) -> tuple[Key, ...]:
    """As in the join: declared classes keep their order, and others are sorted."""
    if not are_declared:
        return tuple(sort_keys({label for label in new if label is not None}))
    return tuple(dict.fromkeys(label for label in new if label is not None))


def _merged_frequencies(ratings: tuple[str, ...], table: ClassTable) -> tuple[str, ...]:
    """Merged classes are as frequent as the most frequent of them."""
    if not ratings:
        return ()
    pairs = zip(table.new_class.tolist(), ratings, strict=True)
    merged = dict(sorted(pairs, key=lambda pair: "rcf".index(pair[1])))
    return tuple(merged[index] for index in range(len(table.labels)))


# COCO numbers its 80 classes from 1 to 90, with these left out.
_COCO_GAPS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
_COCO_IDS = [label for label in range(1, 91) if label not in _COCO_GAPS]


class ClassPairs(NamedTuple):
    labels: tuple[Key, ...]
    """The classes as reports show them."""
    of_truth: Ints
    """For each value of the truth's label column, its position in `labels`; -1 if unused."""
    of_predictions: Ints
    offset: int
    """What was added to the predictions' class numbers."""
    warnings: tuple[InputWarning, ...]


def pair_classes(
    truth: ObjectColumns,
    predictions: ObjectColumns,
    options: ScoringOptions,
) -> ClassPairs:
    """Names win where both sides carry them; otherwise ids.

    No class is renamed here, but one that the class map covers need not fit the truth's.
    """
    catalogue = _Catalogue(truth)
    numbering = _numbering(
        catalogue, predictions, 0 if options.ignores_classes else options.class_offset
    )
    class_map: Any = options.class_map or {}
    mapped = set(map(class_name, class_map))
    true = {label: catalogue.of_truth(label) for label in truth.labels.values}
    predicted: dict[Key, Key | _Other] = {}
    for written, label in numbering.labels.items():
        try:
            predicted[written] = catalogue.of_prediction(predictions, written, label)
        except InputError:
            if not options.ignores_classes and class_name(label) not in mapped:
                raise
            predicted[written] = _Other(label)
    if not options.class_map and not options.class_agnostic:
        _require_shared_name(catalogue, predictions, predicted.values())
    keys = catalogue.with_others(set(predicted.values()))
    position: dict[Key | _Other | None, int] = {key: index for index, key in enumerate(keys)}
    return ClassPairs(
        _shown(keys, catalogue.names or _borrowed_names(catalogue, predictions)),
        np.array([position[key] for key in true.values()], np.int64),
        np.array(
            [position.get(predicted.get(label), -1) for label in predictions.labels.values],
            np.int64,
        ),
        numbering.offset,
        (*numbering.warnings, *_spelling_warnings(catalogue, options)),
    )


def named_classes(
    truth: ObjectColumns, predictions: ObjectColumns
) -> tuple[TruthClasses, list[tuple[Key, Key]]]:
    """List the truth's classes, and the label and id of each that a side declares or uses."""
    catalogue = _Catalogue(truth)
    names = catalogue.names or _borrowed_names(catalogue, predictions)
    true = frozenset(class_name(names.get(key, key)) for key in catalogue.ids)
    numbered = list(zip(_shown(catalogue.ids, names), catalogue.ids, strict=True))
    declared = predictions.names if predictions.names and predictions.has_class_names else {}
    numbered += [(name, key) for key, name in declared.items()]
    used = (key for key in predictions.labels.values if isinstance(key, str))
    numbered += [(key, key) for key in used if key not in declared]
    return TruthClasses(true, catalogue.is_declared), numbered


class _Other(NamedTuple):
    """A class that only the predictions have."""

    label: Key


class _Catalogue:
    """The truth's classes, by id and by name."""

    def __init__(self, truth: ObjectColumns) -> None:
        self.truth = truth
        self.is_declared = truth.names is not None
        self.names: Mapping[Key, str] = (truth.names or {}) if truth.has_class_names else {}
        written = truth.labels.values
        self.ids = sort_keys(
            set(written) - canonical_spellings(written, normalize_name).keys()
            if truth.names is None
            else truth.names
        )
        self.is_named = bool(self.names) or any(isinstance(key, str) for key in self.ids)
        self.is_numbered = any(isinstance(key, int) for key in self.ids)
        self._known = set(self.ids)
        self._by_text = {str(key): key for key in self.ids}
        self._by_name: dict[str, list[Key]] = defaultdict(list)
        for key in self.ids:
            self._by_name[normalize_name(self.names.get(key, str(key)))].append(key)

    def __contains__(self, key: Key) -> bool:
        return key in self._known

    def of_truth(self, label: Key) -> Key:
        if label in self._known:
            return label
        if (
            isinstance(label, str)
            and len(keys := self._by_name.get(normalize_name(label), [])) == 1
        ):
            return keys[0]
        raise InputError(
            f"{_first_use(self.truth, label)}: the class {label!r} is not among those of "
            f"{_names_source(self.truth)}: {format_range(self.ids)}. Add it there, or correct the "
            "label. "
            f"{text_id_hint(label, self._known)}".strip()
        )

    def of_prediction(self, side: ObjectColumns, written: Key, label: Key) -> Key | _Other:
        """`label` is what was `written`, after any offset."""
        if side.names and self.is_named and side.has_class_names:
            if label not in side.names and not isinstance(label, str):
                raise _unknown_class(side, written, label, sort_keys(side.names), side)
            if label in side.names or label not in self._known:
                return self._named(side.names.get(label, str(label)), side, written)
        if label in self._known:
            return label
        if str(label) in self._by_text and str(label) not in self._by_name:
            return self._by_text[str(label)]
        if isinstance(label, str) or (not self.is_numbered and str(label) in self._known):
            if self.is_named or not self.ids or str(label) in self._by_name:
                return self._named(str(label), side, written)
        elif self.is_declared and self.is_numbered:
            raise _unknown_class(side, written, label, self.ids, self.truth)
        elif self.is_numbered or not self.ids or all(str(key).isdecimal() for key in self.ids):
            return _Other(label)
        raise InputError(
            f"{_first_use(side, written)}: the class is {written!r}, but {self.truth.origin.name} "
            f"has {format_some(self.ids)}. Say which number is which name with {option('names')}."
        )

    def with_others(self, predicted: set[Key | _Other]) -> list[Key | _Other]:
        """Declared classes keep their order. Otherwise all are sorted together."""
        others = {key.label: key for key in predicted if isinstance(key, _Other)}
        if self.is_declared:
            return [*self.ids, *(others[label] for label in sort_keys(others))]
        return [others.get(label, label) for label in sort_keys({*self.ids, *others})]

    def _named(self, name: str, side: ObjectColumns, written: Key) -> Key | _Other:
        keys = self._by_name.get(normalize_name(name), [])
        if len(keys) < 2:
            return keys[0] if keys else _Other(normalize_name(name))
        if written in keys and all((side.names or {}).get(key) == name for key in keys):
            return written
        # Roboflow adds an unused parent category, which may share a class's name.
        if len(used := set(keys).intersection(self.truth.labels.values)) == 1:
            return used.pop()
        raise InputError(
            f"{_first_use(side, written)}: the truth has several classes named {name!r}, with the "
            f"ids {format_some(keys)}. Rename all but one, or predict by id."
        )


class _Numbering(NamedTuple):
    labels: dict[Key, Key]
    """Each class as written, to what it stands for."""
    offset: int
    warnings: tuple[InputWarning, ...] = ()


def _numbering(catalogue: _Catalogue, predictions: ObjectColumns, offset: int | None) -> _Numbering:
    written = predictions.labels.values
    numbers = [label for label in written if isinstance(label, int)]
    if offset is None and numbers and len(numbers) == len(written):
        may_vary = (
            catalogue.truth.facts.classes_are_positions and predictions.facts.numbering_varies
        )
        if may_vary and (predictions.names is None or predictions.names_source):
            return _inferred_numbering(catalogue, predictions, numbers)
    if offset and written and not numbers:
        raise InputError(
            f"{option_name('class_offset')} shifts class numbers, but {predictions.origin.name} "
            "has names."
        )
    shift = offset or 0
    return _Numbering(
        {label: label + shift if isinstance(label, int) else label for label in written}, shift
    )


def _inferred_numbering(
    catalogue: _Catalogue, predictions: ObjectColumns, numbers: list[int]
) -> _Numbering:
    """Ultralytics counts from 0 or from 1 by version, and by COCO's ids for COCO."""
    declared = predictions.names or catalogue.truth.names
    true_ids = (*catalogue.ids, *catalogue.truth.earlier_labels)
    highest = max((key for key in true_ids if isinstance(key, int)), default=0)
    valid = declared or range(highest + 1)
    readings: dict[str, tuple[int, Callable[[int], int]]] = {
        "from 0": (0, lambda label: label),
        "from 1": (-1, lambda label: label - 1),
    }
    if len(valid) == len(_COCO_IDS):
        position = {label: index for index, label in enumerate(_COCO_IDS)}
        readings["by COCO's ids"] = (0, lambda label: position.get(label, -1))
    # A filter may have removed the classes that tell, or else the ones that fit no numbering.
    earlier = (label for label in predictions.earlier_labels if isinstance(label, int))
    for telling in sorted({*numbers, *earlier}), numbers:
        if fitting := [
            way
            for way, (_, convert) in readings.items()
            if all(convert(number) in valid for number in telling)
        ]:
            break
    facts = (
        f"{predictions.origin.name} uses the classes {format_range(telling)}, and the truth has "
        f"{format_range(sort_keys(declared) if declared else catalogue.ids)}"
    )
    if len(fitting) != 1:
        cause = f"They may count {' or '.join(fitting)}" if fitting else "No usual numbering fits"
        raise InputError(
            f"{facts}. {cause}. Give {option('class_offset', 0)} if they count from 0, or "
            f"{option('class_offset', -1)} if from 1, as recent Ultralytics versions do. For any "
            f"other ids, give {option('class_offset', 0)} and {option('names')} with a file of ids "
            "and names."
        )
    offset, convert = readings[fitting[0]]
    message = f"{facts}. They were read as counting {fitting[0]}, the only numbering that fits."
    return _Numbering(
        {label: convert(label) for label in numbers},
        offset,
        (InputWarning("class-numbering", message),),
    )


def _borrowed_names(catalogue: _Catalogue, predictions: ObjectColumns) -> Mapping[Key, str]:
    return {} if catalogue.is_named or not predictions.has_class_names else predictions.names or {}


def _shown(keys: Sequence[Key | _Other], names: Mapping[Key, str]) -> tuple[Key, ...]:
    """Each class by its name, with its id where two share one."""
    labels = [key.label if isinstance(key, _Other) else key for key in keys]
    shown = [names.get(label, label) for label in labels]
    uses = Counter(map(str, shown))
    return tuple(
        f"{name} (id {label!r})" if uses[str(name)] > 1 else name
        for label, name in zip(labels, shown, strict=True)
    )


def _spelling_warnings(catalogue: _Catalogue, options: ScoringOptions) -> tuple[InputWarning, ...]:
    used = map(catalogue.of_truth, catalogue.truth.labels.values)
    numbered = [(catalogue.names.get(key, key), key) for key in used]
    rename = ClassRenamer(options.class_map, numbered)
    names = (rename(label) for label, _id in numbered)
    kept = [] if options.class_agnostic else [name for name in names if name is not None]
    remedy = f"If they are one, merge them with {option('class_map')}."
    return spelling_warnings(kept, catalogue.truth.origin.name, remedy)


def _require_shared_name(
    catalogue: _Catalogue, predictions: ObjectColumns, predicted: Iterable[Key | _Other]
) -> None:
    others = [
        key.label for key in predicted if isinstance(key, _Other) and isinstance(key.label, str)
    ]
    names = [catalogue.names.get(key, key) for key in catalogue.ids]
    given = (predictions.names or {}).values() if predictions.names_source == GIVEN_NAMES else ()
    if others and given and catalogue.is_declared and set(names).isdisjoint(given):
        raise InputError(
            f"{option_name('names')} gives the predictions the classes {format_some(others)}, but "
            f"none of its names is among the truth's: {format_some(names)}. Spell them as the "
            f"truth does, or rename them with {option('class_map')}."
        )


def _unknown_class(
    side: ObjectColumns, written: Key, label: Key, ids: list[Key], owner: ObjectColumns
) -> InputError:
    numbers = [number for number in side.labels.values if isinstance(number, int)]
    known = set(ids)
    fits = [shift for shift in (0, 1, -1) if all(number + shift in known for number in numbers)]
    remedy = (
        f"With {option('class_offset', fits[0])}, every class would be there."
        if fits
        else f"If the model has its own class numbers, give their names with {option('names')}."
    )
    shifted = "" if label == written else f" ({label!r} after {option_name('class_offset')})"
    return InputError(
        f"{_first_use(side, written)}: category {written!r}{shifted} is not among those of "
        f"{_names_source(owner)}: {format_range(ids)}. {text_id_hint(label, known) or remedy}"
    )


def _names_source(side: ObjectColumns) -> str:
    is_given = side.names_source == GIVEN_NAMES
    return option_name("names") if is_given else side.names_source or side.origin.name


def _first_use(side: ObjectColumns, label: Key) -> str:
    rows = side.labels.codes == side.labels.values.index(label)
    return side.origin.place(first_row(rows)) if rows.any() else side.origin.name


# The truth's notes on whole images and on classes, under the scene's numbers.
# `class_of` gives the scene's class for each value of the truth's label column, or -1.

_RATINGS = "rcf"


def with_checked_classes(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """A class that is only known to be absent joins like the others, if anything refers to it."""
    if truth.image_labels is None:
        return truth
    known = truth.names or {*predictions.labels.values, *(predictions.names or {}).values()}
    checked = (key for key in truth.image_labels.labels.values if key in known)
    return replace(truth, labels=truth.labels.with_values(checked))


def checked_classes(
    truth: ObjectColumns, images: Sequence[Key], class_of: Ints
) -> CheckedClasses | None:
    if (given := truth.image_labels) is None:
        return None
    image = given.images.positions_in(images)
    label = np.append(class_of, -1)[given.labels.positions_in(truth.labels.values)]
    rows = np.flatnonzero((image >= 0) & (label >= 0))
    return CheckedClasses(image, label, given.incomplete).take(rows)


def frequencies(truth: ObjectColumns, class_of: Ints, classes: int) -> tuple[str, ...]:
    """Classes that were merged are as frequent as the most frequent of them."""
    if not truth.frequencies:
        return ()
    ratings = zip(map(truth.frequencies.get, truth.labels.values), class_of.tolist(), strict=True)
    ranked = sorted((_RATINGS.index(rating), index) for rating, index in ratings if rating)
    rank_of = {index: rank for rank, index in ranked}
    return tuple(_RATINGS[rank_of.get(index, 0)] for index in range(classes))
