"""The options that change the labels before they are evaluated."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from hitmiss.base.arrays import Array, Flags, first_row
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option, option_name
from hitmiss.classification.classes import (
    Declared,
    classes_by_position,
    classes_of_columns,
    classes_of_flags,
    classes_seen,
    read_header,
    relabelled,
)
from hitmiss.classification.options import LabelOptions
from hitmiss.formats.classification.columns import SampleColumns, split_labels
from hitmiss.formats.tables.cells import is_number
from hitmiss.inputs.classes import ClassRenamer

_SIDES = ("truth", "predicted")


class _Renamer:
    """A class map for a classifier's classes, which are given by id."""

    def __init__(
        self, class_map: Mapping[Key, Key | None], declared: Declared, ids: Iterable[Key]
    ) -> None:
        self._name_of = dict(zip(declared.names, declared.shown(list(declared.names)), strict=True))
        self._rename = ClassRenamer(class_map, ((self.name(key), key) for key in ids))
        self._rename.require_known_keys()
        self._kept: set[Key] = set()

    def name(self, key: Key) -> Key:
        return self._name_of.get(key, key)

    def keep(self, keys: Iterable[Key]) -> None:
        """Where the map drops one of these classes, it stays under its old name."""
        self._kept.update(map(self.name, keys))

    def __call__(self, key: Key) -> Key | None:
        name = self.name(key)
        new = self._rename(name)
        return name if new is None and name in self._kept else new

    def distinct(self, keys: Iterable[Key]) -> list[Key]:
        return list(dict.fromkeys(new for new in map(self, keys) if new is not None))


def apply_class_map(
    columns: SampleColumns, declared: Declared, class_map: Mapping[Key, Key | None]
) -> tuple[SampleColumns, Declared]:
    """Both sides under the new names. What comes back has no class ids any more."""

    is_single_label = isinstance(columns.truth, Categorical)
    old_columns = _classes_of_each_column(columns, declared, class_map)
    labels = [
        side.values for side in (columns.truth, columns.predicted) if isinstance(side, Categorical)
    ]
    lists = (*labels, *old_columns.values(), declared.classes or ())
    ids = dict.fromkeys(key for keys in lists for key in keys)
    rename = _Renamer(class_map, declared, ids)
    positive = _new_positive(columns, declared, rename) if is_single_label else declared.positive
    if isinstance(truth := columns.truth, Categorical):
        if dropped := [key for key in truth.values if rename(key) is None]:
            columns = columns.without_truths(dropped)
        # Answering with a dropped class is still an error, and needs a column in the matrix.
        rename.keep(columns.predicted.values if isinstance(columns.predicted, Categorical) else ())
    changed: dict[str, Any] = {
        side: relabelled(column, rename)
        for side in _SIDES
        if isinstance(column := getattr(columns, side), Categorical)
    }
    headers, warnings = {}, list(columns.warnings)
    for side, classes in old_columns.items():
        values, headers[side] = getattr(columns, side), tuple(rename.distinct(classes))
        # Of several labels per sample, a merged one is there if any of its parts is.
        adds_up = side == "scores" and is_single_label
        changed[side] = _merged(values, list(map(rename, classes)), headers[side], adds_up)
        warnings += _sum_warnings(values, list(map(rename, classes))) if adds_up else []
    declared = Declared(rename.distinct(declared.classes or ()) or None, positive=positive)
    return replace(columns, **changed, headers=headers, warnings=tuple(warnings)), declared


def _classes_of_each_column(
    columns: SampleColumns, declared: Declared, class_map: Mapping[Key, Key | None]
) -> dict[str, list[Key]]:
    """For each side that has a column per class, those classes under their old names."""
    found: dict[str, list[Key]] = {}
    truth, predicted = columns.truth, columns.predicted
    if isinstance(truth, Categorical):
        seen = [*truth.values, *(predicted.values if isinstance(predicted, Categorical) else ())]
    else:
        seen = classes_of_flags(columns.headers.get("truth", ()), truth.shape[1], declared)
        found["truth"] = seen
    mapped = [key for pair in class_map.items() for key in pair if key is not None]
    known = dict.fromkeys([*mapped, *(declared.classes or ()), *seen])
    for side in ("predicted", "scores"):
        values, header = getattr(columns, side), columns.headers.get(side)
        if not isinstance(values, np.ndarray) or values.ndim == 1:
            continue
        width = values.shape[1]
        named = read_header(header, known, declared.names) if header else None
        unnamed = found.get("truth") or declared.classes
        found[side] = named or unnamed or _by_position(columns, width, class_map)
        if len(found[side]) != width:
            raise InputError(
                f"The predictions have {width:,} columns, but before {option_name('class_map')} "
                f"there are {len(found[side]):,} classes ({format_some(found[side])}). Name the "
                "columns after their classes."
            )
    return found


def _by_position(
    columns: SampleColumns, width: int, class_map: Mapping[Key, Key | None]
) -> list[Key]:
    """Unnamed columns are the model's classes, which the map may give by number."""
    sides = [side for side in (columns.truth, columns.predicted) if isinstance(side, Categorical)]
    is_numbered = all(isinstance(key, int) and 0 <= key < width for key in class_map)
    if is_numbered and all(isinstance(key, str) for key in sides[0].values):
        return list(range(width))
    return classes_by_position(classes_seen(*sides), width)


def _new_positive(columns: SampleColumns, declared: Declared, rename: _Renamer) -> Key | None:
    truth, scores = columns.truth, columns.scores
    assert isinstance(truth, Categorical)
    old = declared.classes or list(truth.values)
    if declared.positive is None:
        position = declared.find_positive(old)
        positive = None if position is None else old[position]
    else:
        spellings = declared.spellings(declared.positive)
        positive = next((key for key in old if str(key) in spellings), declared.positive)
    if positive is None or (new := rename(positive)) is None:
        return declared.positive
    merged = {rename.name(key) for key in truth.values if rename(key) == new}
    is_renamed = positive in old and len(merged) > 1
    if is_renamed and scores is not None and scores.ndim == 1:
        raise InputError(
            f"The one column of scores is that of {rename.name(positive)!r} alone, but "
            f"{option_name('class_map')} merges {format_some(sorted(merged, key=str))}. Give a "
            "score per class, or map them all to a new name and give that with "
            f"{option('positive')}."
        )
    return new


def _merged(
    values: Array, targets: list[Key | None], classes: Sequence[Key], adds_up: bool
) -> Array:
    if not classes:
        raise InputError(f"No class is left after {option_name('class_map')}.")
    merged = np.zeros((len(values), len(classes)), values.dtype)
    position, filled = {key: index for index, key in enumerate(classes)}, set()
    combine = np.add if adds_up else np.maximum
    for column, target in zip(values.T, targets, strict=True):
        if target is not None:
            index = position[target]
            merged[:, index] = combine(merged[:, index], column) if index in filled else column
            filled.add(index)
    return merged


def _sum_warnings(scores: Array, targets: list[Key | None]) -> list[InputWarning]:
    kept = [target for target in targets if target is not None]
    if len(set(kept)) == len(kept) or scores.min(initial=0) >= 0:
        return []
    message = (
        f"{option_name('class_map')} adds up the scores of merged classes, which suits "
        "probabilities. Some of these scores are negative. If they are logits, apply softmax first."
    )
    return [InputWarning("merged-scores", message)]


MAX_LABEL_CELLS = 2_000_000_000


def changes_labels(options: LabelOptions) -> bool:
    names = ("ignore_label", "single_label", "label_separator", "class_map")
    return not options.given().keys().isdisjoint(names)


def dropped_truths(options: LabelOptions, declared: Declared) -> set[str]:
    """List every way to write the true labels whose samples are left out."""
    class_map: Any = options.class_map or {}
    dropped = [old for old, new in class_map.items() if new is None]
    ignored = [] if options.ignore_label is None else [options.ignore_label]
    return {text for label in dropped + ignored for text in declared.spellings(label)}


def apply_label_rules(
    columns: SampleColumns, declared: Declared, options: LabelOptions
) -> tuple[SampleColumns, Declared]:
    columns, declared = apply_to_batch(columns, declared, options)
    if class_map := cast(Mapping[Key, Key | None], options.class_map):
        columns, declared = apply_class_map(columns, declared, class_map)
    if columns.left_out is not None and not len(columns.truth):
        names = [name for name in ("ignore_label", "class_map") if name in options.given()]
        raise InputError(f"No sample is left after {' and '.join(map(option_name, names))}.")
    return replace(columns, settings={**columns.settings, **options.settings()}), declared


def apply_to_batch(
    columns: SampleColumns, declared: Declared, options: LabelOptions
) -> tuple[SampleColumns, Declared]:
    """Apply all but the class map, whose keys need not occur in every batch."""
    if options.single_label:
        columns, declared = _one_label_each(columns, declared)
    if options.ignore_label is not None:
        columns, declared = _without_label(columns, declared, options.ignore_label)
    if options.label_separator is not None and len(columns.truth):
        columns = _as_label_sets(columns, declared, options.label_separator)
    return columns, declared


def _one_label_each(columns: SampleColumns, declared: Declared) -> tuple[SampleColumns, Declared]:
    """One-hot rows become the class that each marks."""
    truth, predicted = columns.truth, columns.predicted
    if not isinstance(truth, Categorical):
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


def _marked_classes(flags: Flags, classes: list[Key], side: str) -> Categorical:
    if flags.shape[1] != len(classes):
        raise InputError(
            f"The {side} labels have {flags.shape[1]:,} columns, but there are {len(classes):,} "
            f"classes ({format_some(classes)}). Give one column per class."
        )
    if ((marks := flags.sum(axis=1)) != 1).any():
        row = first_row(marks != 1)
        raise InputError(
            f"The sample at index {row} has {counted(marks[row], f'{side} label')}, but "
            f"{option_name('single_label')} needs exactly one. Correct it, or leave that out."
        )
    return Categorical(flags.argmax(axis=1), tuple(classes))


def _without_label(
    columns: SampleColumns, declared: Declared, label: Key
) -> tuple[SampleColumns, Declared]:
    truth, scores = columns.truth, columns.scores
    if not isinstance(truth, Categorical):
        raise InputError(
            f"{option_name('ignore_label')} leaves out samples by their one true label, but the "
            f"truth has a column per class. To drop a class, use {option('class_map')}."
        )
    spellings = declared.spellings(label)
    ignored = [key for key in truth.values if str(key) in spellings]
    if not ignored and not is_number(str(label)):
        message = (
            f"No true label is {label!r}, so {option_name('ignore_label')} leaves nothing out. The "
            f"labels are {format_some(truth.values, 10)}."
        )
        columns = replace(
            columns, warnings=(*columns.warnings, InputWarning("ignore-label", message))
        )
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
        if isinstance(column, Categorical)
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
                f"{format_some(classes, 10)}. List every class."
            )
        of_cell = np.zeros((len(listed), len(classes)), bool)
        for code, labels in enumerate(listed):
            of_cell[code, [position[key] for key in labels]] = True
        flags[side] = of_cell[cells[side].codes]
    headers = {**columns.headers, **dict.fromkeys(flags, tuple(classes))}
    return replace(columns, **flags, headers=headers)


def _classes_of_lists(
    columns: SampleColumns, declared: Declared, sides: list[Categorical]
) -> list[Key]:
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
