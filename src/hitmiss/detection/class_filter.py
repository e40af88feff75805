"""Renaming, choosing and merging a scene's classes, as the user's options ask."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.categorical import Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import N_, option_name
from hitmiss.base.names import class_name
from hitmiss.detection.checks import one_or_both
from hitmiss.detection.class_pairing import NamedClasses
from hitmiss.detection.federated import class_frequencies
from hitmiss.detection.options import ScoringOptions
from hitmiss.detection.scene import AnyRows, Scene, TruthClasses
from hitmiss.formats.class_names import parse_id
from hitmiss.inputs.classes import ClassRenamer, class_spellings

_TRUTH = "truth"
_OBJECT = "object"
_OPTIONS = ("truth_class_map", "pred_class_map", "class_map", "classes", "class_agnostic")


class ClassTable(NamedTuple):
    """What becomes of a scene's classes."""

    new_class: Ints
    """(2, classes): for each side's old class, its position in `labels`, or -1 if it is dropped."""
    labels: tuple[Key, ...]
    truth_classes: TruthClasses

    def groups(self) -> Ints:
        """Give `new_class`, but with a number of its own for each class that is dropped."""
        apart = len(self.labels) + np.arange(self.new_class.shape[1])
        return np.where(self.new_class < 0, apart, self.new_class)


def class_table(
    labels: tuple[Key, ...], named: NamedClasses, options: ScoringOptions
) -> ClassTable:
    """Apply each side's class map, the one for both, `classes` and `class_agnostic`, in that order.

    `named` has the classes of either side, which `labels` may lack.
    """
    of_truth = named.of_truth
    if not any(getattr(options, name) for name in _OPTIONS):
        return ClassTable(np.tile(np.arange(len(labels)), (2, 1)), labels, of_truth)
    known = [*named.true, *named.predicted, *zip(labels, labels, strict=True)]
    every_label = [label for label, _id in known]
    sides = [
        _renamed_on_side(options.truth_class_map, "truth_class_map", known, known),
        _renamed_on_side(options.pred_class_map, "pred_class_map", named.predicted, known),
    ]
    new_names = ((new, new) for side in sides for new in side.values() if new is not None)
    rename = ClassRenamer(options.class_map, [*known, *new_names])
    rename.require_known_keys()
    sides = [
        {old: None if new is None else rename(new) for old, new in side.items()} for side in sides
    ]
    in_truth = _names(map(sides[0].get, compress(every_label, ~of_truth.lacks(every_label))))
    mapped = [side[label] for side in sides for label in labels]
    if options.classes:
        wanted = _wanted(options, in_truth, _names([*sides[0].values(), *sides[1].values()]))
        mapped = [
            None if new is None or wanted.isdisjoint(class_spellings(new)) else new
            for new in mapped
        ]
    if labels and all(new is None for new in mapped):
        given = (option_name(name) for name in _OPTIONS[:-1] if getattr(options, name))
        raise InputError(
            "No class is left after {options}. Keep one of {classes}.",
            options=one_or_both(given),
            classes=format_some(labels, 20),
        )
    if options.class_agnostic:
        mapped = [None if new is None else _OBJECT for new in mapped]
        in_truth = frozenset([_OBJECT])

    # As in pairing, declared classes keep their order, and others are sorted.
    kept = dict.fromkeys(new for new in mapped if new is not None)
    new_labels = tuple(kept if of_truth.are_declared else sort_keys(kept))
    position = {label: index for index, label in enumerate(new_labels)}
    new_class = np.array([-1 if new is None else position[new] for new in mapped], np.int64)
    return ClassTable(new_class.reshape(2, -1), new_labels, of_truth._replace(names=in_truth))


def filter_classes(scene: Scene, table: ClassTable) -> Scene:
    """Apply the table to everything in the scene that has a class."""
    scene = replace(scene, truth_classes=table.truth_classes)
    if table.labels == scene.labels and (table.new_class == np.arange(len(table.labels))).all():
        return scene

    def moved(rows: AnyRows, side: int) -> AnyRows:
        rows = replace(rows, label=table.new_class[side, rows.label])
        return rows.where(rows.label >= 0) if (rows.label < 0).any() else rows

    return replace(
        scene,
        labels=table.labels,
        class_numbers={n: int(table.new_class[1, old]) for n, old in scene.class_numbers.items()},
        truths=moved(scene.truths, 0),
        predictions=moved(scene.predictions, 1),
        image_labels=None if scene.image_labels is None else moved(scene.image_labels, 0),
        frequencies=class_frequencies(scene.frequencies, table.new_class[0], len(table.labels)),
        warnings=(*scene.warnings, *_merging_warnings(scene, table)),
    )


def _renamed_on_side(
    class_map: Any, keyword: str, own: Sequence[tuple[Key, Key]], known: Sequence[tuple[Key, Key]]
) -> dict[Key, Key | None]:
    """Give each known label its new one on one side.

    A key that is a number means one of the side's `own` classes, and a value one of the truth's.
    """
    label_of = {number: label for label, number in reversed(known)}
    class_map = {old: label_of.get(new, new) for old, new in (class_map or {}).items()}
    # A model need not have predicted each of its numbers.
    numbers = (parse_id(str(key)) for key in class_map)
    unseen = [(key, key) for key in numbers if isinstance(key, int) and key not in label_of]
    rename = ClassRenamer(class_map, [*own, *known, *unseen * (own is not known)], keyword)
    rename.require_known_keys()
    return {label: rename(label) for label, _id in known}


def _wanted(
    options: ScoringOptions, in_truth: frozenset[str], known: frozenset[str]
) -> frozenset[str]:
    classes = tuple(options.classes or ())
    if classes == (_TRUTH,):
        return in_truth
    if unknown := [label for label in classes if class_name(label) not in known]:
        template = (
            N_(
                "--classes has {unknown}, but neither side has such a class after --class-map. Use "
                "`truth` alone, or some of {known}."
            )
            if options.class_map
            else N_(
                "--classes has {unknown}, but neither side has such a class. Use `truth` alone, or "
                "some of {known}."
            )
        )
        raise InputError(
            template, unknown=format_some(unknown), known=format_some(sorted(known), 20)
        )
    return frozenset(map(class_name, classes))


def _merging_warnings(scene: Scene, table: ClassTable) -> tuple[InputWarning, ...]:
    """Check merged classes: what a truth says of one does not hold for the others."""
    groups = table.groups()[0]
    is_merged = np.bincount(groups)[groups] > 1
    ancestors = np.unique(scene.truths.label[scene.truths.is_copy])
    if twice := [scene.labels[label] for label in ancestors[is_merged[ancestors]]]:
        raise InputError(
            "--hierarchy copies objects to {classes}, so merging such a class with another could "
            "count them twice. Leave out the hierarchy, or the merging.",
            classes=format_some(twice),
        )
    if scene.image_labels is None or not is_merged.any():
        return ()
    warning = InputWarning(
        "protocol",
        "A merged class counts as checked on an image if any of its parts was. A prediction of "
        "an unchecked part then counts as a false alarm.",
    )
    return (warning,)


def _names(labels: Iterable[Key | None]) -> frozenset[str]:
    spellings = (class_spellings(label) for label in labels if label is not None)
    return frozenset(chain.from_iterable(spellings))
