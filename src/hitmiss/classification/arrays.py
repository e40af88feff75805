"""Lists, arrays, series and tensors, checked and copied into columns."""

from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, first_row, to_floats, to_numpy
from hitmiss.base.categorical import Categorical, Key, SourceLocation, encode
from hitmiss.base.errors import InputError, counted
from hitmiss.classification.classes import Declared, classes_seen
from hitmiss.formats.classification.columns import (
    FOR_MASKS,
    Labels,
    SampleColumns,
    checked_weights,
    to_flags,
)


class Keywords(NamedTuple):
    """What the caller calls each side, for messages."""

    truth: str
    predicted: str
    scores: str


def read_arrays(given: Mapping[str, Any], keywords: Keywords, declared: Declared) -> SampleColumns:
    """`given` maps the keywords, `confidence`, `sample_weight` and `ids` to values or None.

    Sets of labels become a column for each declared class, or else for each that they hold.
    """
    given = {
        name: _materialized(values, name) for name, values in given.items() if values is not None
    }
    if keywords.truth not in given:
        raise InputError(f"{keywords.truth} is None. Give the true labels.")
    headers = {side: _header(given.get(name)) for side, name in keywords._asdict().items()}
    sides = [name for name in (keywords.truth, keywords.predicted) if name in given]
    columns: dict[str, Any] = {}
    if any(_holds_sets(given[name]) for name in sides):
        columns, headers["truth"] = _from_sets({name: given[name] for name in sides}, declared)
        headers["predicted"] = headers["truth"]
    for name, values in given.items():
        if name in sides and name not in columns:
            columns[name] = _labels(values, name, keywords.scores)
        elif name == "ids":
            columns[name] = id_array(encode(values, name))
        elif name not in sides:
            columns[name] = _numbers(values, name, per_class=name == keywords.scores)
    _require_equal_lengths(columns, keywords.truth)
    weights = columns.get("sample_weight")
    return SampleColumns(
        truth=columns[keywords.truth],
        predicted=columns.get(keywords.predicted),
        scores=columns.get(keywords.scores),
        confidence=columns.get("confidence"),
        weights=None if weights is None else checked_weights(weights, _index_in("sample_weight")),
        ids=columns.get("ids"),
        headers={side: header for side, header in headers.items() if header},
    )


def compact(column: Categorical) -> Categorical:
    """The same labels in a byte or two each."""
    return Categorical(column.codes.astype(code_type(len(column.values))), column.values)


def id_array(ids: Categorical) -> Array:
    small = all(isinstance(key, int) and abs(key) < 2**63 for key in ids.values)
    return np.array(ids.values, np.int64 if small else object)[ids.codes]


def code_type(classes: int) -> Any:
    return np.min_scalar_type(-classes - 1)


def _materialized(values: Any, name: str) -> Any:
    if isinstance(values, str | bytes | Mapping | set) or not _has_rows(values):
        raise InputError(
            f"{name} must hold a value per sample, such as a list or an array, not "
            f"{type(values).__name__} {repr(values)[:40]}."
        )
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        row = first_row(np.ma.getmaskarray(values))
        raise InputError(
            f"{name}, index {row}: the value is missing. Fill it in, or remove the row."
        )
    if hasattr(values, "toarray"):
        return values.toarray()
    if hasattr(values, "shape"):
        # pandas keeps a list per row as objects, and Polars in the type List.
        if len(values.shape) > 1 or not str(values.dtype).startswith(("object", "List")):
            return values
        values = values.to_list() if hasattr(values, "to_list") else values.tolist()
    rows = list(values)
    if rows and isinstance(rows[0], np.ndarray) and rows[0].dtype.kind in "OU":
        return [row.tolist() if isinstance(row, np.ndarray) else row for row in rows]
    return list(map(to_numpy, rows)) if rows and hasattr(rows[0], "detach") else rows


def _has_rows(values: Any) -> bool:
    return bool(len(values.shape)) if hasattr(values, "shape") else np.iterable(values)


def _header(values: Any) -> tuple[Key, ...]:
    """A data frame's column names, unless they are just its positions."""
    names = list(getattr(values, "columns", ()))
    if len(names) < 2 or names == list(range(len(names))):
        return ()
    return tuple(name if isinstance(name, int) else str(name) for name in names)


def _holds_sets(values: Any) -> bool:
    """Whether samples list their labels: as sets, or as lists of names."""
    if not isinstance(values, list) or not values:
        return False
    if not isinstance(values[0], list | tuple):
        return isinstance(values[0], set | frozenset)
    first = next((row[0] for row in values if isinstance(row, list | tuple) and row), None)
    return isinstance(first, str) and any(
        isinstance(row, Sized) and len(row) != 1 for row in values
    )


def _from_sets(
    sides: Mapping[str, Any], declared: Declared
) -> tuple[dict[str, Any], tuple[Key, ...]]:
    members = {name: _members(rows, name, declared) for name, rows in sides.items()}
    truth, *predicted = (labels for _, labels in members.values())
    classes = declared.classes or classes_seen(truth, *predicted)
    columns: dict[str, Flags] = {}
    for name, (rows, labels) in members.items():
        columns[name] = np.zeros((len(sides[name]), len(classes)), bool)
        columns[name][rows, labels.positions_in(classes)] = True
    return columns, tuple(classes)


def _members(samples: Any, name: str, declared: Declared) -> tuple[Array, Categorical]:
    for row, labels in enumerate(samples):
        if not isinstance(labels, set | frozenset | list | tuple):
            raise InputError(
                f"{name}, index {row}: {repr(labels)[:80]} is not a set of labels, as other "
                "samples' are. Give a set for every sample on both sides."
            )
    if _are_flags(samples):
        raise InputError(
            f"{name} has a column of 0 and 1 per class, but the other side has sets of labels. "
            "Give both sides in one form."
        )
    rows = np.repeat(np.arange(len(samples)), [len(labels) for labels in samples])
    flat = [label for labels in samples for label in labels]
    labels = encode(flat, name, lambda index: f"{name}, index {rows[index]}")
    return rows, declared.by_id(labels, name, rows)


def _are_flags(samples: Any) -> bool:
    width = len(samples[0]) if len(samples) else 0
    return width > 1 and all(
        isinstance(row, list | tuple) and len(row) == width and all(cell in (0, 1) for cell in row)
        for row in samples
    )


def _labels(values: Any, name: str, scores_name: str) -> Labels:
    if isinstance(values, list) and not (values and _is_row(values[0])):
        return compact(encode(values, name))
    try:
        array = to_numpy(values)
    except ValueError:
        raise InputError(
            f"{name} has rows of different lengths. For several labels per sample, give a set of "
            "labels for each, or a column of 0 and 1 per class."
        ) from None
    if array.ndim > 2:
        raise InputError(
            f"{name} must hold one value or one row per sample, but its shape is {array.shape}. "
            f"{FOR_MASKS}"
        )
    if array.ndim == 2 and array.shape[1] > 1:
        numbers = array if array.dtype.kind in "biuf" else to_floats(array, name)
        return to_flags(numbers, _index_in(name), f"Scores go in {scores_name}=.")
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.dtype.kind in "iub" and array.ndim == 1 and len(array):
        low, high = array.min().item(), array.max().item()
        # Two neighbouring numbers, as in most binary tasks, need no table of codes.
        if high - low == 1:
            return Categorical((array == high).view(np.int8), (low, high))
    return compact(encode(array, name))


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _numbers(values: Any, name: str, per_class: bool) -> Floats:
    numbers = to_floats(values, name)
    if numbers.shape[1:] == (1,):
        numbers = numbers[:, 0]
    if numbers.ndim > 1 + per_class or 0 in numbers.shape[1:]:
        wanted = "one number per sample" + (", or one per sample and class" if per_class else "")
        raise InputError(f"{name} must hold {wanted}, but its shape is {numbers.shape}.")
    if not (finite := np.isfinite(numbers)).all():
        row = first_row(~finite)
        fault = "missing or NaN" if np.isnan(numbers[row]).any() else "infinite"
        raise InputError(f"{name}, index {row}: a number is {fault}. Correct or remove the row.")
    return numbers


def _require_equal_lengths(columns: Mapping[str, Sized], truth_name: str) -> None:
    rows = len(columns[truth_name])
    for name, column in columns.items():
        if len(column) != rows:
            raise InputError(
                f"{truth_name} has {counted(rows, 'row')}, but {name} has {len(column):,}, so "
                f"index {min(rows, len(column))} has no partner. Give one row per sample in each."
            )


def _index_in(name: str) -> SourceLocation:
    return lambda row: f"{name}, index {row}"
