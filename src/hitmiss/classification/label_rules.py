"""The options that change the labels before they are evaluated.

They apply in this order: `single_label`, `ignore_label`, `label_separator`, `class_map`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Flags, first_row
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option_name
from hitmiss.classification.classes import (
    SIDE_NAMES,
    DeclaredClasses,
    classes_by_name,
    classes_by_position,
    classes_of_flags,
    map_labels,
    require_column_per_class,
    unique_labels,
)
from hitmiss.classification.options import LabelOptions
from hitmiss.formats.classification.columns import SampleColumns, split_labels
from hitmiss.formats.tables.cells import is_number
from hitmiss.inputs.classes import ClassRenamer

MAX_LABEL_CELLS = 2_000_000_000

_RULES = ("single_label", "ignore_label", "label_separator", "class_map")

_ClassMap: TypeAlias = Mapping[Key, Key | None]
_Changed: TypeAlias = tuple[SampleColumns, DeclaredClasses]


def apply_label_rules(columns: SampleColumns, declared: DeclaredClasses) -> _Changed:
    """Apply every rule, and add the options to the columns' settings."""
    options = declared.options
    columns, declared = apply_batch_rules(columns, declared)
    class_map: Any = options.class_map
    if class_map:
        columns, declared = _apply_class_map(columns, declared, class_map)
    if columns.ignored is not None and not len(columns.truth):
        given = [name for name in ("ignore_label", "class_map") if name in options.given()]
        raise InputError(
            "No sample is left after {options}.", options=", ".join(map(option_name, given))
        )
    return replace(columns, settings={**columns.settings, **options.settings()}), declared


def apply_batch_rules(columns: SampleColumns, declared: DeclaredClasses) -> _Changed:
    """Apply all but the class map, whose keys need not occur in every batch."""
    options = declared.options
    if options.single_label:
        columns, declared = _decode_one_hot(columns, declared)
    if options.ignore_label is not None:
        columns, declared = _ignore_label(columns, declared, options.ignore_label)
    if options.label_separator is not None and len(columns.truth):
        columns = _split_label_lists(columns, declared, options.label_separator)
    return columns, declared


def changes_labels(options: LabelOptions) -> bool:
    return not options.given().keys().isdisjoint(_RULES)


def dropped_truths(declared: DeclaredClasses) -> set[str]:
    """List every way to write the true labels whose samples are left out."""
    class_map: Any = declared.options.class_map or {}
    dropped = [old for old, new in class_map.items() if new is None]
    ignored = [] if declared.options.ignore_label is None else [declared.options.ignore_label]
    return {text for label in dropped + ignored for text in declared.spellings(label)}


def _decode_one_hot(columns: SampleColumns, declared: DeclaredClasses) -> _Changed:
    truth, predicted = columns.truth, columns.predicted
    if not isinstance(truth, Categorical):
        classes = classes_of_flags(columns.headers.get("truth", ()), truth.shape[1], declared)
        truth = _marked_classes(truth, classes, "truth")
        # Unnamed columns of scores follow the truth's.
        declared = declared if declared.classes else declared.with_options(labels=classes)
    if isinstance(predicted, np.ndarray):
        named = classes_by_name(columns.headers.get("predicted"), truth.values, declared.names)
        classes = named or declared.classes or classes_by_position(truth.values, predicted.shape[1])
        predicted = _marked_classes(predicted, classes, "predicted")
    headers = {side: header for side, header in columns.headers.items() if side == "scores"}
    return replace(columns, truth=truth, predicted=predicted, headers=headers), declared


def _marked_classes(flags: Flags, classes: list[Key], side: str) -> Categorical:
    require_column_per_class(side, flags.shape[1], classes)
    if ((marks := flags.sum(axis=1)) != 1).any():
        row = first_row(marks != 1)
        raise InputError(
            "The sample at index {row} has {labels} in {side}, but --single-label=True needs "
            "exactly one. Correct it, or leave that out.",
            row=row,
            labels=counted(marks[row], "label"),
            side=SIDE_NAMES[side],
        )
    return Categorical(flags.argmax(axis=1), tuple(classes))


def _ignore_label(columns: SampleColumns, declared: DeclaredClasses, label: Key) -> _Changed:
    truth, scores = columns.truth, columns.scores
    if not isinstance(truth, Categorical):
        raise InputError(
            "--ignore-label leaves out samples by their one true label, but the truth has a column "
            "per class. To drop a class, use --class-map."
        )
    spellings = declared.spellings(label)
    ignored = [key for key in truth.values if str(key) in spellings]
    if not ignored and not is_number(str(label)):
        warning = InputWarning(
            "ignore-label",
            "No true label is {label!r}, so --ignore-label leaves nothing out. The labels are "
            "{labels}.",
            label=label,
            labels=format_some(truth.values, 10),
        )
        columns = columns.with_warnings([warning])
    width = scores.shape[1] if scores is not None and scores.ndim > 1 else 0
    is_no_class = any(isinstance(key, int) and not 0 <= key < width for key in ignored)
    is_unnamed = not declared.classes and "scores" not in columns.headers
    if ignored and is_unnamed and len(truth.values) == width and not is_no_class:
        # A real class keeps its column of scores, unlike a label such as -100.
        declared = declared.with_options(labels=truth.values)
    return columns.without_truths(ignored), declared


def _split_label_lists(
    columns: SampleColumns, declared: DeclaredClasses, separator: str
) -> SampleColumns:
    """Turn cells that list labels into a column of flags per class."""
    if not (cells := columns.single_labels()):
        return columns
    lists = {
        side: [declared.ids_of(split_labels(cell, separator)) for cell in column.values]
        for side, column in cells.items()
    }
    used = {side: {key for labels in lists[side] for key in labels} for side in lists}
    classes = declared.classes or _classes_of_lists(columns, declared, used)
    if not 0 < len(columns.truth) * len(classes) <= MAX_LABEL_CELLS:
        raise InputError(
            "The lists hold {labels:,} different labels for {samples:,} samples, and their product "
            "must be 1 to {limit:,}. Check --label-separator.",
            labels=len(classes),
            samples=len(columns.truth),
            limit=MAX_LABEL_CELLS,
        )
    position = {key: index for index, key in enumerate(classes)}
    flags: dict[str, Any] = {}
    for side, listed in lists.items():
        if unknown := used[side] - position.keys():
            raise InputError(
                "The label {label!r} is not among the classes: {classes}. List every class.",
                label=min(unknown, key=str),
                classes=format_some(classes, 10),
            )
        of_cell = np.zeros((len(listed), len(classes)), bool)
        for code, labels in enumerate(listed):
            of_cell[code, [position[key] for key in labels]] = True
        flags[side] = of_cell[cells[side].codes]
    headers = {**columns.headers, **dict.fromkeys(flags, tuple(classes))}
    return replace(columns, **flags, headers=headers)


def _classes_of_lists(
    columns: SampleColumns, declared: DeclaredClasses, used: Mapping[str, set[Key]]
) -> list[Key]:
    """Give the classes of a side that has a column per class, or else the labels that occur."""
    classes = unique_labels(*(encode(list(keys), side) for side, keys in used.items()))
    for side, width in _widths(columns).items():
        named = classes_by_name(columns.headers.get(side), classes, declared.names)
        return named or classes_by_position(classes, width)
    return classes


def _widths(columns: SampleColumns) -> dict[str, int]:
    """Count the columns of each side that has one per class."""
    sides = {side: getattr(columns, side) for side in SIDE_NAMES}
    return {side: one.shape[1] for side, one in sides.items() if getattr(one, "ndim", 1) > 1}


# The class map.


class _IdRenamer:
    """A `ClassRenamer` for classes that are given by id."""

    def __init__(self, class_map: _ClassMap, declared: DeclaredClasses, ids: Iterable[Key]) -> None:
        self._declared = declared
        self._rename = ClassRenamer(class_map, ((self.old_name(key), key) for key in ids))
        self._rename.require_known_keys()
        self._kept: set[Key] = set()

    def __call__(self, key: Key) -> Key | None:
        name = self.old_name(key)
        new = self._rename(name)
        return name if new is None and name in self._kept else new

    def old_name(self, key: Key) -> Key:
        return self._declared.display_names([key])[0]

    def keep(self, keys: Iterable[Key]) -> None:
        """Let these classes stay under their old names where the map drops them."""
        self._kept.update(map(self.old_name, keys))

    def new_classes(self, keys: Iterable[Key]) -> list[Key]:
        return list(dict.fromkeys(new for new in map(self, keys) if new is not None))


def _apply_class_map(
    columns: SampleColumns, declared: DeclaredClasses, class_map: _ClassMap
) -> _Changed:
    """Put both sides under the new names. The classes then have no ids any more."""
    old_columns = _classes_of_each_column(columns, declared, class_map)
    labels = (column.values for column in columns.single_labels().values())
    lists = (*labels, *old_columns.values(), declared.classes or ())
    rename = _IdRenamer(class_map, declared, dict.fromkeys(key for keys in lists for key in keys))
    truth, positive = columns.truth, declared.options.positive
    if isinstance(truth, Categorical):
        positive = _new_positive(truth.values, columns.scores, declared, rename)
        if dropped := [key for key in truth.values if rename(key) is None]:
            columns = columns.without_truths(dropped)
        # Answering with a dropped class is still an error, and needs a column in the matrix.
        rename.keep(columns.predicted.values if isinstance(columns.predicted, Categorical) else ())
    changed: dict[str, Any] = {
        side: map_labels(column, rename) for side, column in columns.single_labels().items()
    }
    headers = {side: tuple(rename.new_classes(old)) for side, old in old_columns.items()}
    for side, old in old_columns.items():
        values, targets = getattr(columns, side), list(map(rename, old))
        # Of several labels per sample, a merged one is there if any of its parts is.
        adds_up = side == "scores" and isinstance(truth, Categorical)
        changed[side] = _merge_columns(values, targets, headers[side], adds_up)
        if adds_up:
            columns = columns.with_warnings(_sum_warnings(values, targets))
    classes = rename.new_classes(declared.classes or ()) or None
    declared = declared.with_options(labels=classes, names=None, positive=positive)
    return replace(columns, **changed, headers=headers), declared


def _classes_of_each_column(
    columns: SampleColumns, declared: DeclaredClasses, class_map: _ClassMap
) -> dict[str, list[Key]]:
    """For each side that has a column per class, give those classes under their old names."""
    widths, found = _widths(columns), dict[str, list[Key]]()
    if "truth" in widths:
        header = columns.headers.get("truth", ())
        seen = found["truth"] = classes_of_flags(header, widths.pop("truth"), declared)
    else:
        seen = [key for column in columns.single_labels().values() for key in column.values]
    mapped = [key for pair in class_map.items() for key in pair if key is not None]
    known = dict.fromkeys([*mapped, *(declared.classes or ()), *seen])
    for side, width in widths.items():
        named = classes_by_name(columns.headers.get(side), known, declared.names, complete=False)
        unnamed = found.get("truth") or declared.classes
        found[side] = named or unnamed or _model_classes(columns, width, class_map)
        if len(found[side]) != width:
            raise InputError(
                "The predictions have {width:,} columns, but before --class-map there are "
                "{count:,} classes ({classes}). Name the columns after their classes.",
                width=width,
                count=len(found[side]),
                classes=format_some(found[side]),
            )
    return found


def _model_classes(columns: SampleColumns, width: int, class_map: _ClassMap) -> list[Key]:
    """Give the classes of unnamed columns, which the map may know by number."""
    sides = columns.single_labels()
    is_numbered = all(isinstance(key, int) and 0 <= key < width for key in class_map)
    if is_numbered and all(isinstance(key, str) for key in sides["truth"].values):
        return list(range(width))
    return classes_by_position(unique_labels(*sides.values()), width)


def _new_positive(
    true_labels: Sequence[Key], scores: Array | None, declared: DeclaredClasses, rename: _IdRenamer
) -> Key | None:
    old, given = declared.classes or list(true_labels), declared.options.positive
    if given is None:
        position = declared.find_positive(old)
        positive = None if position is None else old[position]
    else:
        spellings = declared.spellings(given)
        positive = next((key for key in old if str(key) in spellings), given)
    if positive is None or (new := rename(positive)) is None:
        return given
    merged = {rename.old_name(key) for key in true_labels if rename(key) == new}
    if positive in old and len(merged) > 1 and scores is not None and scores.ndim == 1:
        raise InputError(
            "The one column of scores is that of {label!r} alone, but --class-map merges "
            "{classes}. Give a score per class, or map them all to a new name and give that with "
            "--positive.",
            label=rename.old_name(positive),
            classes=format_some(sorted(merged, key=str)),
        )
    return new


def _merge_columns(
    values: Array, targets: list[Key | None], classes: Sequence[Key], adds_up: bool
) -> Array:
    if not classes:
        raise InputError("No class is left after --class-map.")
    merged = np.zeros((len(values), len(classes)), values.dtype)
    position, filled = {key: index for index, key in enumerate(classes)}, set()
    combine = np.add if adds_up else np.maximum
    for column, target in zip(values.T, targets, strict=True):
        if target is not None:
            index = position[target]
            merged[:, index] = combine(merged[:, index], column) if index in filled else column
            filled.add(index)
    return merged


def _sum_warnings(scores: Array, targets: list[Key | None]) -> Iterator[InputWarning]:
    kept = [target for target in targets if target is not None]
    if len(set(kept)) < len(kept) and scores.min(initial=0) < 0:
        yield InputWarning(
            "merged-scores",
            "--class-map adds up the scores of merged classes, which suits probabilities. Some of "
            "these scores are negative. If they are logits, apply softmax first.",
        )
