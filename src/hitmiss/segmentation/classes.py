"""Which class each stored value stands for. It is decided once, when all images are counted."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.coded import Key, sort_keys
from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.base.spellings import class_name
from hitmiss.formats.class_map import require_known_classes
from hitmiss.segmentation.rules import WHITE, PixelRules


class ClassLookup(NamedTuple):
    """One side's stored values in order, and where the class of each stands among the labels."""

    values: Ints
    positions: Ints
    """One past the last label for a value that is no class."""

    def __call__(self, stored: Array) -> Ints:
        positions: Ints = self.positions[np.searchsorted(self.values[:-1], stored)]
        return positions


class Classes(NamedTuple):
    labels: list[Key]
    truth: ClassLookup
    predicted: ClassLookup
    is_black_and_white: bool


def decide_classes(counts: Ints, rules: PixelRules, place_of: Callable[[int, int], str]) -> Classes:
    """`place_of` says which map holds a value, given the row of `counts` and the value."""
    stored = [np.unique(values).tolist() for values in counts[:2]]
    if max(map(len, stored)) > MAX_CLASSES:
        raise InputError(
            f"The maps hold over {MAX_CLASSES:,} different values, which is the limit on classes. "
            "Give maps of classes, not of instances."
        )
    is_black_and_white = rules.may_be_black_and_white and _are_black_and_white(stored)
    readers: list[Callable[[int], int | None]] = [rules.true_value, rules.predicted_value]
    if is_black_and_white:
        foreground = max(rules.labels, default=0) or (1 if rules.ignored_value else WHITE)
        readers = [lambda value: foreground if value else 0] * 2
    values = [{one: read(one) for one in side} for side, read in zip(stored, readers, strict=True)]
    for row, side in enumerate(values):
        for one, value in side.items():
            if not rules.is_known(value):
                rules.require_known(value, one, place_of(row, one))
    label_of = _labels_by_value(values, rules)
    truth, predicted = (
        {one: label_of[value] for one, value in side.items() if value in label_of}
        for side in values
    )
    # What was predicted only where the truth is ignored is no class of the matrix.
    counted = np.unique(counts[1][np.isin(counts[0], list(truth))]).tolist()
    used = {*truth.values(), *(predicted[one] for one in counted if one in predicted)}
    used.update(label_of[value] for value in rules.labels if value in label_of)
    labels = [label for label in dict.fromkeys(label_of.values()) if label in used]
    if not rules.names and all(isinstance(label, int) for label in labels):
        labels = sort_keys(labels)
    return Classes(
        labels,
        _lookup(stored[0], truth, labels),
        _lookup(stored[1], predicted, labels),
        is_black_and_white,
    )


def _are_black_and_white(stored: Sequence[list[int]]) -> bool:
    """One side may have 1 for 255, as a model's own output has."""
    sides = list(map(set, stored))
    are_binary = all(side <= {0, WHITE} or side <= {0, 1} for side in sides)
    return are_binary and any(WHITE in side for side in sides)


def _labels_by_value(
    sides: Sequence[Mapping[int, int | None]], rules: PixelRules
) -> dict[int, Key]:
    """After the class map, which may go by a class's name or by its value."""
    found = {value for side in sides for value in side.values() if value is not None}
    values = sorted(found.union(rules.labels))
    labels: dict[int, Key] = {value: rules.labels.get(value, value) for value in values}
    if not rules.class_map:
        return labels
    ignored = [] if rules.ignored_value is None else [rules.ignored_value]
    require_known_classes(rules.class_map, dict.fromkeys([*labels.values(), *labels, *ignored]))
    new_names = {class_name(old): new for old, new in rules.class_map.items()}
    spelling = {class_name(label): label for label in labels.values() if isinstance(label, str)}
    mapped: dict[int, Key] = {}
    for value, label in labels.items():
        new = new_names.get(class_name(label), new_names.get(str(value), label))
        if new == rules.ignored_value != value:
            continue
        if isinstance(new, int) and rules.names:
            new = rules.labels.get(new, str(new))
        if new is not None:
            mapped[value] = spelling.get(class_name(new), new)
    return mapped


def _lookup(stored: list[int], label_of: Mapping[int, Key], labels: list[Key]) -> ClassLookup:
    position: dict[Key | None, int] = {label: index for index, label in enumerate(labels)}
    positions = [position.get(label_of.get(value), len(labels)) for value in stored]
    return ClassLookup(np.array(stored, np.int64), np.array(positions, np.int64))
