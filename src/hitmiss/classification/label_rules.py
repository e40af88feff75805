"""The options that change the labels before they are evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Flags, first_row
from hitmiss.base.coded import Coded, Key, encode, to_key
from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.options import option, option_name
from hitmiss.classification.class_mapping import apply_class_map
from hitmiss.classification.classes import Declared, classes_by_position, classes_seen
from hitmiss.classification.headers import classes_of_columns, classes_of_flags
from hitmiss.formats.classification.columns import SampleColumns, split_labels
from hitmiss.formats.tables.cells import is_number

MAX_LABEL_CELLS = 2_000_000_000

_SIDES = ("truth", "predicted")


@dataclass(frozen=True, kw_only=True)
class LabelRules:
    """Each field is the keyword of `evaluate_classification` that has its name."""

    ignore_label: Key | None = None
    single_label: bool = False
    label_separator: str | None = None
    class_map: Mapping[Key, Key | None] | None = None

    @classmethod
    def checked(
        cls,
        ignore_label: Any,
        single_label: Any,
        label_separator: Any,
        class_map: Any,
        encoding: str = "utf-8",
    ) -> Self:
        try:
            ignore_label = None if ignore_label is None else to_key(ignore_label)
        except ValueError as cause:
            raise InputError(f"{option_name('ignore_label')}: {cause}") from None
        if label_separator is not None and not (
            isinstance(label_separator, str) and label_separator
        ):
            raise InputError(
                f"{option_name('label_separator')} cannot be {label_separator!r}. Give the text "
                f"between two labels, such as {option('label_separator', ' ')}."
            )
        if single_label and label_separator is not None:
            raise InputError(
                f"{option_name('single_label')} says that a sample has one label, and "
                f"{option_name('label_separator')} that it has several. Leave one out."
            )
        if class_map is not None:
            from hitmiss.formats.class_map import read_class_map

            class_map = read_class_map(class_map, encoding)
        return cls(
            ignore_label=ignore_label,
            single_label=bool(single_label),
            label_separator=label_separator,
            class_map=class_map,
        )

    @property
    def given(self) -> dict[str, Any]:
        """The keywords that were given."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            field.name: values[field.name]
            for field in fields(self)
            if values[field.name] is not field.default
        }

    @property
    def settings(self) -> dict[str, Any]:
        """The same for the JSON report, in which classes are text."""
        settings = self.given
        if self.ignore_label is not None:
            settings["ignore_label"] = str(self.ignore_label)
        if self.class_map:
            settings["class_map"] = {
                str(old): None if new is None else str(new) for old, new in self.class_map.items()
            }
        return settings

    def dropped_truths(self, declared: Declared) -> set[str]:
        """Every way to write the true labels whose samples are left out."""
        dropped = [old for old, new in (self.class_map or {}).items() if new is None]
        ignored = [] if self.ignore_label is None else [self.ignore_label]
        return {text for label in dropped + ignored for text in declared.spellings(label)}

    def apply(self, columns: SampleColumns, declared: Declared) -> tuple[SampleColumns, Declared]:
        columns, declared = self.apply_to_batch(columns, declared)
        if self.class_map:
            columns, declared = apply_class_map(columns, declared, self.class_map)
        if columns.left_out is not None and not len(columns.truth):
            names = [name for name in ("ignore_label", "class_map") if name in self.given]
            raise InputError(f"No sample is left after {' and '.join(map(option_name, names))}.")
        return replace(columns, settings={**columns.settings, **self.settings}), declared

    def apply_to_batch(
        self, columns: SampleColumns, declared: Declared
    ) -> tuple[SampleColumns, Declared]:
        """All but the class map, whose keys need not occur in every batch."""
        if self.single_label:
            columns, declared = _one_label_each(columns, declared)
        if self.ignore_label is not None:
            columns, declared = _without_label(columns, declared, self.ignore_label)
        if self.label_separator is not None and len(columns.truth):
            columns = _as_label_sets(columns, declared, self.label_separator)
        return columns, declared


def _one_label_each(columns: SampleColumns, declared: Declared) -> tuple[SampleColumns, Declared]:
    """One-hot rows become the class that each marks."""
    truth, predicted = columns.truth, columns.predicted
    if not isinstance(truth, Coded):
        classes = classes_of_flags(columns.headers.get("truth", ()), truth.shape[1], declared)
        truth = _marked_classes(truth, classes, "true")
        # Unnamed columns of scores follow the truth's.
        declared = declared if declared.classes else replace(declared, labels=classes)
    if isinstance(predicted, np.ndarray):
        header, width = columns.headers.get("predicted", ()), predicted.shape[1]
        named = classes_of_columns(header, truth.values, declared.names) if header else None
        classes = named or declared.classes or classes_by_position(truth.values, width)
        predicted = _marked_classes(predicted, classes, "predicted")
    headers = {side: header for side, header in columns.headers.items() if side not in _SIDES}
    return replace(columns, truth=truth, predicted=predicted, headers=headers), declared


def _marked_classes(flags: Flags, classes: list[Key], side: str) -> Coded:
    if flags.shape[1] != len(classes):
        raise InputError(
            f"The {side} labels have {flags.shape[1]:,} columns, but there are {len(classes):,} "
            f"classes ({sample(classes)}). Give one column per class."
        )
    if ((marks := flags.sum(axis=1)) != 1).any():
        row = first_row(marks != 1)
        raise InputError(
            f"The sample at index {row} has {counted(marks[row], f'{side} label')}, but "
            f"{option_name('single_label')} needs exactly one. Correct it, or leave that out."
        )
    return Coded(flags.argmax(axis=1), tuple(classes))


def _without_label(
    columns: SampleColumns, declared: Declared, label: Key
) -> tuple[SampleColumns, Declared]:
    truth, scores = columns.truth, columns.scores
    if not isinstance(truth, Coded):
        raise InputError(
            f"{option_name('ignore_label')} leaves out samples by their one true label, but the "
            f"truth has a column per class. To drop a class, use {option('class_map')}."
        )
    spellings = declared.spellings(label)
    ignored = [key for key in truth.values if str(key) in spellings]
    if not ignored and not is_number(str(label)):
        message = (
            f"No true label is {label!r}, so {option_name('ignore_label')} leaves nothing out. The "
            f"labels are {sample(truth.values, 10)}."
        )
        columns = replace(columns, notices=(*columns.notices, Notice("ignore-label", message)))
    width = scores.shape[1] if scores is not None and scores.ndim > 1 else 0
    is_mark = any(isinstance(key, int) and not 0 <= key < width for key in ignored)
    is_unnamed = not declared.classes and "scores" not in columns.headers
    if ignored and is_unnamed and len(truth.values) == width and not is_mark:
        # A real class keeps its column of scores, unlike a mark such as -100.
        declared = replace(declared, labels=truth.values)
    return columns.without_truths(ignored), declared


def _as_label_sets(columns: SampleColumns, declared: Declared, separator: str) -> SampleColumns:
    """Cells that list labels become a column of flags per class."""
    cells = {side: getattr(columns, side) for side in _SIDES}
    lists = {
        side: [declared.ids_of(split_labels(cell, separator)) for cell in column.values]
        for side, column in cells.items()
        if isinstance(column, Coded)
    }
    used = {side: {key for labels in lists[side] for key in labels} for side in lists}
    if not lists:
        return columns
    classes = _classes_of_lists(
        columns, declared, [encode(list(keys), side) for side, keys in used.items()]
    )
    position = {key: index for index, key in enumerate(classes)}
    flags: dict[str, Any] = {}
    for side, listed in lists.items():
        if unknown := used[side] - position.keys():
            raise InputError(
                f"The label {min(unknown, key=str)!r} is not among the classes: "
                f"{sample(classes, 10)}. List every class."
            )
        of_cell = np.zeros((len(listed), len(classes)), bool)
        for code, labels in enumerate(listed):
            of_cell[code, [position[key] for key in labels]] = True
        flags[side] = of_cell[cells[side].codes]
    headers = {**columns.headers, **dict.fromkeys(flags, tuple(classes))}
    return replace(columns, **flags, headers=headers)


def _classes_of_lists(columns: SampleColumns, declared: Declared, sides: list[Coded]) -> list[Key]:
    """The declared ones, or those of whatever has a column per class, or else those that occur."""
    classes = declared.classes or classes_seen(*sides)
    for side in () if declared.classes else (*_SIDES, "scores"):
        values, header = getattr(columns, side), columns.headers.get(side)
        if isinstance(values, np.ndarray) and values.ndim > 1:
            named = classes_of_columns(header, classes, declared.names) if header else None
            classes = named or classes_by_position(classes, values.shape[1])
            break
    if not 0 < len(columns.truth) * len(classes) <= MAX_LABEL_CELLS:
        raise InputError(
            f"The lists hold {len(classes):,} different labels for {len(columns.truth):,} samples, "
            f"and their product must be 1 to {MAX_LABEL_CELLS:,}. Check "
            f"{option_name('label_separator')}."
        )
    return classes
