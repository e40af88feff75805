"""Which class each stored value stands for. It is decided once, when all images are counted."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, format_range
from hitmiss.base.language import option, option_name
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.inputs.classes import ClassRenamer
from hitmiss.metrics.confusion import ConfusionMatrix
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
        """Unless the maps turn out to be black and white. A 255 that has a name is a class."""
        if not isinstance(self.options.ignore_label, str):
            return self.options.ignore_label
        name = self.names.get(WHITE, self.class_map.get(WHITE))
        return WHITE if name is None or _NO_CLASS.fullmatch(str(name)) else None

    @cached_property
    def may_be_black_and_white(self) -> bool:
        is_open = self.ignores_by_default or (
            self.options.ignore_label == AUTO and not self.ignored_value
        )
        return is_open and not self.options.reduce_zero_label and len(self.names) <= 2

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
        """None for pixels that are left out."""
        if stored == self.ignored_value or (self.options.reduce_zero_label and stored == 0):
            return None
        return self.predicted_value(stored - self.options.reduce_zero_label)

    def predicted_value(self, stored: int) -> int | None:
        """None for pixels that were given no class."""
        return None if stored == self.ignored_value else stored

    def require_known_values(self, counts: Ints, true_place: str, predicted_place: str) -> None:
        """For one image, which cannot show whether all maps are black and white."""
        open_values = (1, WHITE) if self.may_be_black_and_white else ()
        for stored in np.unique(counts[0]).tolist():
            if stored not in open_values:
                self.require_known(self.true_value(stored), stored, true_place)
        for stored in np.unique(counts[1]).tolist():
            if stored not in open_values:
                self.require_known(self.predicted_value(stored), stored, predicted_place)

    def require_known(self, value: int | None, stored: int, place: str) -> None:
        if self.is_known(value):
            return
        found = f"{stored}" if value == stored else f"{stored}, read as {value}"
        ignore = f"To leave such pixels out, give {option('ignore_label', stored)}."
        if not self.names:
            raise InputError(f"{place}: holds the value {found}. Classes count from 0. {ignore}")
        if value == max(self.names) + 1 and not self.options.reduce_zero_label:
            ignore += (
                " If the truth counts from 1 and keeps 0 for unlabelled pixels, give "
                f"{option('reduce_zero_label', True)}."
            )
        raise InputError(
            f"{place}: holds the value {found}, but {option_name('names')} has only the classes "
            f"{format_range(sorted(self.names))}. Name that class too. {ignore}"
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


_MANY_LEVELS = 32


def value_warnings(counts: Ints, classes: Classes, rules: PixelRules) -> Iterator[InputWarning]:
    true_values, predicted_values = classes.truth.values, classes.predicted.values
    if classes.is_black_and_white:
        if rules.ignored_value == WHITE or 1 in true_values or 1 in predicted_values:
            yield InputWarning(
                "black-and-white",
                f"The maps are black and white, so they were read as two classes: 0 is the "
                f"background, and 255 is the class {classes.labels[-1]!r}. If 255 marks pixels to "
                f"leave out, give {option('ignore_label', WHITE)}.",
            )
        return
    if not rules.names and len(true_values) <= 3 and len(predicted_values) > _MANY_LEVELS:
        yield InputWarning(
            "grey-levels",
            f"The predictions hold {len(predicted_values):,} different values and the truth only "
            f"{len(true_values)}, and each value counts as a class. If they are probabilities or "
            "have smoothed edges, compare them with a threshold first.",
        )
    if rules.ignores_by_default and (sign := _sign_of_a_class(counts)):
        yield InputWarning(
            "ignore-label",
            f"255 was taken for the ignore label, but {sign}. If it is a class, give "
            f"{option('ignore_label', 'none')}, and look for other values that smoothed edges have "
            f"left. If not, give {option('ignore_label', WHITE)}."
            + " The truth has no 255, so the arguments may be swapped: it comes first."
            * (WHITE not in true_values),
        )


def _sign_of_a_class(counts: Ints) -> str:
    truth, predicted, pixels = counts
    white = int(pixels[truth == WHITE].sum())
    if (predicted == WHITE).any():
        return "the predictions hold it"
    if white > pixels[truth != 0].sum() - white:
        return "it covers more of the truth than all values other than 0"
    return "the truth also has higher values" if white and truth.max() > WHITE else ""


def numbering_warnings(matrix: ConfusionMatrix) -> Iterator[InputWarning]:
    """Where the two sides draw the same regions, and give most of them other numbers."""
    truth, predicted, pixels = matrix._cells
    classes = len(matrix.labels)
    totals = (np.bincount(side, pixels)[side] for side in (truth, predicted))
    # Such a cell is most of both its row and its column.
    is_match = (pixels > 0.5 * np.maximum(*totals)) & (predicted < classes)
    crossed = np.flatnonzero(is_match & (truth != predicted))
    agreeing = np.flatnonzero(is_match & (truth == predicted))
    # The background is often 0 on both sides, so its many pixels prove no agreement.
    agreeing_pixels = pixels[agreeing[truth[agreeing] > 0]].sum()
    if len(crossed) <= max(len(agreeing), 1) or pixels[crossed].sum() <= agreeing_pixels:
        return
    largest = crossed[np.argsort(-pixels[crossed], kind="stable")[:3]]
    labels = matrix.labels
    pairs = ", ".join(f"{labels[truth[cell]]!r} as {labels[predicted[cell]]!r}" for cell in largest)
    remedy = "Number the classes alike on both sides."
    if (truth[crossed] == predicted[crossed] + 1).all():
        remedy = f"If the truth's 0 is unlabelled, give {option('reduce_zero_label', True)}."
    yield InputWarning(
        "other-numbering",
        f"The two sides seem to number their classes differently: {len(crossed):,} true classes "
        f"are mostly predicted as another one each, such as {pairs}. {remedy}",
    )


def cityscapes_warning() -> InputWarning:
    return InputWarning(
        "cityscapes-ids",
        "The truth is Cityscapes' labelIds, of whose 34 classes the benchmark scores 19, so these "
        "figures are not the benchmark's. Give the labelTrainIds files, or drop the other classes "
        f"with {option_name('class_map')}.",
    )
