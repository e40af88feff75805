"""Which class each stored value stands for. It is decided once, when all images are counted."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Key, sort_keys
from hitmiss.base.errors import InputError, format_range
from hitmiss.base.language import Message
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.inputs.classes import ClassRenamer
from hitmiss.segmentation.options import AUTO, PixelOptions

WHITE = 255
"""The usual ignore label, and the foreground of a black-and-white mask."""

_NO_CLASS = re.compile(r"_*(void|ignored?|ignore.(label|index)|unlabell?ed|忽略)_*", re.IGNORECASE)


class PixelRules:
    """What checked options say of each stored value."""

    def __init__(self, options: PixelOptions) -> None:
        self.options = options
        self.names: dict[int, str] = options.names.names
        self.colours: dict[int, int] = options.names.colours
        self.class_map: Any = options.class_map or {}

    @cached_property
    def ignored_value(self) -> int | None:
        """The ignore label, unless the maps are black and white. A 255 with a name is a class."""
        if not isinstance(self.options.ignore_label, str):
            return self.options.ignore_label
        name = self.names.get(WHITE, self.class_map.get(WHITE))
        return WHITE if name is None or _NO_CLASS.fullmatch(str(name)) else None

    @cached_property
    def may_be_black_and_white(self) -> bool:
        white_is_a_class = self.options.ignore_label == AUTO and self.ignored_value is None
        white_may_count = white_is_a_class or self.ignores_by_default
        return white_may_count and not self.options.reduce_zero_label and len(self.names) <= 2

    @property
    def ignores_by_default(self) -> bool:
        """Whether no option says what 255 is."""
        is_mentioned = WHITE in self.names or WHITE in self.class_map
        return self.options.ignore_label == AUTO and not is_mentioned

    @cached_property
    def labels(self) -> dict[int, str]:
        """The names of the classes. Those that several have get their value added."""
        names = {value: name for value, name in self.names.items() if value != self.ignored_value}
        uses = Counter(names.values())
        return {
            value: name if uses[name] == 1 else f"{name} ({value})" for value, name in names.items()
        }

    def true_value(self, stored: int) -> int | None:
        """Read a value of the truth. None is for pixels that are left out."""
        if stored == self.ignored_value or (self.options.reduce_zero_label and stored == 0):
            return None
        return self.predicted_value(stored - self.options.reduce_zero_label)

    def predicted_value(self, stored: int) -> int | None:
        """Read a predicted value. None is for pixels that were given no class."""
        return None if stored == self.ignored_value else stored

    def require_known_values(self, counts: Ints, true_place: str, predicted_place: str) -> None:
        """Check one image's values. It cannot show whether all maps are black and white."""
        undecided = (1, WHITE) if self.may_be_black_and_white else ()
        sides = (self.true_value, true_place), (self.predicted_value, predicted_place)
        for values, (read, place) in zip(counts[:2], sides, strict=True):
            for stored in np.unique(values).tolist():
                if stored not in undecided and not self.is_known(value := read(stored)):
                    raise self.unknown_value_error(value, stored, place)

    def unknown_value_error(self, value: int | None, stored: int, place: str) -> InputError:
        found: object = stored
        if value != stored:
            found = Message("{stored}, read as {value}", stored=stored, value=value)
        if not self.names:
            return InputError(
                "{place}: holds the value {found}. Classes count from 0. To leave such pixels out, "
                "give --ignore-label={stored}.",
                place=place,
                found=found,
                stored=stored,
            )
        hint = ""
        if value == max(self.names) + 1 and not self.options.reduce_zero_label:
            hint = Message(
                "If the truth counts from 1 and keeps 0 for unlabelled pixels, give "
                "--reduce-zero-label=True."
            )
        return InputError(
            "{place}: holds the value {found}, but --names has only the classes {classes}. Name "
            "that class too. To leave such pixels out, give --ignore-label={stored}. {hint}",
            place=place,
            found=found,
            classes=format_range(sorted(self.names)),
            stored=stored,
            hint=hint,
        )

    def is_known(self, value: int | None) -> bool:
        if value is None or value in self.class_map:
            return True
        return value in self.names if self.names else value >= 0


class ClassLookup(NamedTuple):
    """One side's stored values in order, and where the class of each stands among the labels."""

    values: Ints
    positions: Ints
    """One past the last label for a value that is no class."""

    def __call__(self, stored: Array) -> Ints:
        positions: Ints = self.positions[np.searchsorted(self.values[:-1], stored)]
        return positions


class Classes(NamedTuple):
    """The classes of the matrix, and each side's way to them."""

    labels: list[Key]
    truth: ClassLookup
    predicted: ClassLookup
    is_black_and_white: bool


def decide_classes(counts: Ints, rules: PixelRules, place_of: Callable[[int, int], str]) -> Classes:
    """Find the classes in all images' counts.

    `place_of` names a map that holds a value, given the row of `counts` and the value.
    """
    stored = [np.unique(values).tolist() for values in counts[:2]]
    if max(map(len, stored)) > MAX_CLASSES:
        raise InputError(
            "The maps hold over {limit:,} different values, which is the limit on classes. Give "
            "maps of classes, not of instances.",
            limit=MAX_CLASSES,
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
                raise rules.unknown_value_error(value, one, place_of(row, one))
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
    """Whether all values are 0 and 255. One side may have 1 for 255, as a model gives it."""
    sides = list(map(set, stored))
    are_binary = all(side <= {0, WHITE} or side <= {0, 1} for side in sides)
    return are_binary and any(WHITE in side for side in sides)


def _labels_by_value(
    sides: Sequence[Mapping[int, int | None]], rules: PixelRules
) -> dict[int, Key]:
    """Label each value after the class map, which may go by a class's name or by its value."""
    found = {value for side in sides for value in side.values() if value is not None}
    values = sorted(found.union(rules.labels))
    labels: dict[int, Key] = {value: rules.labels.get(value, value) for value in values}
    if not rules.class_map:
        return labels
    numbered = [(label, value) for value, label in labels.items()]
    if rules.ignored_value is not None:
        numbered.append((rules.ignored_value, rules.ignored_value))
    rename = ClassRenamer(rules.class_map, numbered)
    rename.require_known_keys()
    mapped: dict[int, Key] = {}
    for value, label in labels.items():
        new = rename(label)
        if new is not None and not new == rules.ignored_value != value:
            mapped[value] = str(new) if rules.names else new
    return mapped


def _lookup(stored: list[int], label_of: Mapping[int, Key], labels: list[Key]) -> ClassLookup:
    position: dict[Key | None, int] = {label: index for index, label in enumerate(labels)}
    positions = [position.get(label_of.get(value), len(labels)) for value in stored]
    return ClassLookup(np.array(stored, np.int64), np.array(positions, np.int64))
