"""Reading lists, arrays, series and tensors, which are checked and copied into columns."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, first_row, to_floats, to_numpy
from hitmiss.base.categorical import Categorical, Key, SourceLocation, encode
from hitmiss.base.errors import InputError, counted, format_some
from hitmiss.base.language import Message
from hitmiss.classification.classes import (
    DeclaredClasses,
    classes_by_name,
    code_dtype,
    unique_labels,
)
from hitmiss.classification.outputs import (
    ModelOutputs,
    is_row,
    origin_in_memory,
    per_token,
    split_keys,
    token_counts,
    unpack_outputs,
)
from hitmiss.formats.classification.columns import (
    MASKS_HINT,
    Labels,
    SampleColumns,
    SampleFile,
    checked_weights,
    to_flags,
)
from hitmiss.formats.tables.cells import require_finite


class SideKeywords(NamedTuple):
    """What the caller calls each side, for messages."""

    truth: str
    predicted: str
    scores: str


def read_arrays(
    given: Mapping[str, Any], keywords: SideKeywords, declared: DeclaredClasses
) -> SampleColumns:
    """Read the values, or None, of the `keywords` and of `confidence`, `sample_weight` and `ids`.

    Sets of labels become a column for each declared class, or else for each that they hold.
    """
    if given.get(keywords.truth) is None:
        raise InputError("{name} is None. Give the true labels.", name=keywords.truth)
    given, outputs = _as_plain_rows(given, keywords, declared)
    if counts := token_counts(*map(given.get, keywords)):
        given = {name: per_token(values, name, counts) for name, values in given.items()}
    headers = {side: _header(given.get(name)) for side, name in keywords._asdict().items()}
    sides = [name for name in (keywords.truth, keywords.predicted) if name in given]
    columns: dict[str, Any] = {}
    if any(_holds_sets(given[name]) for name in sides):
        columns, classes = _sets_as_flags({name: given[name] for name in sides}, declared)
        headers["truth"] = headers["predicted"] = classes
    for name, values in given.items():
        if name in sides and name not in columns:
            columns[name] = _labels(values, name, keywords.scores)
        elif name == "ids":
            columns[name] = _ids(values)
        elif name not in sides:
            columns[name] = _numbers(values, name, per_class=name == keywords.scores)
    _require_equal_lengths(columns, keywords.truth)
    weights = columns.get("sample_weight")
    read = SampleColumns(
        truth=columns[keywords.truth],
        predicted=columns.get(keywords.predicted),
        scores=columns.get(keywords.scores),
        confidence=columns.get("confidence"),
        weights=None if weights is None else checked_weights(weights, _places_in("sample_weight")),
        ids=columns.get("ids"),
        headers={side: header for side, header in headers.items() if header},
    )
    if outputs is None or not outputs.header:
        return read
    own = read.truth.values if isinstance(read.truth, Categorical) else headers["truth"]
    _require_known_header(outputs, own, declared)
    return replace(read, headers={**read.headers, "scores": outputs.header})


def read_predictions(
    values: Any, name: str, truth: SampleFile, declared: DeclaredClasses, *, are_scores: bool
) -> SampleFile:
    """Read predictions that are in memory, to pair with a truth that is a file."""
    ids, values = split_keys(values, name)
    values, outputs = unpack_outputs(values, name, len(declared.classes or ()))
    if outputs is None:
        rows = _as_rows(values, name)
        outputs = ModelOutputs(rows, _header(rows)) if are_scores else ModelOutputs(labels=rows)
    outputs = outputs.with_class_numbers(truth.classes)
    _require_known_header(outputs, truth.classes, declared)
    labels = None if outputs.labels is None else _labels(outputs.labels, name, "y_score")
    scores, confidence = (
        None if numbers is None else _numbers(numbers, name, per_class=True)
        for numbers in (outputs.scores, outputs.confidence)
    )
    size = len(outputs.labels if outputs.scores is None else outputs.scores)
    return SampleFile(
        origin=origin_in_memory(name, size),
        rows=size,
        labels=labels,
        scores=scores,
        confidence=confidence,
        score_header=outputs.header,
        ids=np.array(outputs.paths, object) if ids is None and outputs.paths else ids,
    )


def aligned_by_index(truth: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Put into the truth's order each pandas object whose index has its entries in another."""
    if not hasattr(truth, "loc") or not truth.index.is_unique:
        return {}
    return {
        name: values.loc[truth.index]
        for name, values in given.items()
        if name in ("y_pred", "y_score", "confidence")
        and hasattr(values, "loc")
        and not values.index.equals(truth.index)
        and len(values) == len(truth)
        and values.index.nlevels == truth.index.nlevels
        and truth.index.isin(values.index).all()
    }


def _as_plain_rows(
    given: Mapping[str, Any], keywords: SideKeywords, declared: DeclaredClasses
) -> tuple[dict[str, Any], ModelOutputs | None]:
    """Unpack dicts and models' objects. What has keys comes in the order of the truth's keys."""
    truth_ids, truth = split_keys(given[keywords.truth], keywords.truth)
    plain, found = {keywords.truth: _as_rows(truth, keywords.truth)}, None
    if given.get("ids") is not None:
        plain["ids"] = _as_rows(given["ids"], "ids")
        if truth_ids is None and any(isinstance(each, Mapping) for each in given.values()):
            truth_ids = _ids(plain["ids"])
    elif truth_ids is not None:
        plain["ids"] = truth_ids.tolist()
    for name in [name for name, each in given.items() if each is not None and name not in plain]:
        (ids, values), outputs = split_keys(given[name], name), None
        if name in keywords:
            values, outputs = unpack_outputs(values, name, len(declared.classes or ()))
        parts = {name: values}
        if outputs is not None:
            found = outputs.with_class_numbers(plain[keywords.truth][:1])
            parts = (
                {keywords.scores: found.scores}
                if found.labels is None
                else {keywords.predicted: found.labels, "confidence": found.confidence}
            )
            if clash := [part for part in parts if part != name and given.get(part) is not None]:
                raise InputError(
                    "{name} holds a model's whole outputs, so leave out {other}.",
                    name=name,
                    other=clash[0],
                )
            if ids is None and truth_ids is not None and found.paths:
                ids = np.array(found.paths, object)
        if ids is not None:
            rows = _rows_of_truth(truth_ids, ids, keywords.truth, name)
            parts = {part: [own[row] for row in rows] for part, own in parts.items()}
        plain |= {part: _as_rows(own, part) for part, own in parts.items()}
    return plain, found


def _rows_of_truth(truth_ids: Array | None, ids: Array, truth_name: str, name: str) -> list[int]:
    """Find each true sample among the keys of a dict."""
    if truth_ids is None:
        raise InputError(
            "{name} is a dict, but the true labels have no ids to join it on. Make {truth} a dict "
            "too, or give ids=.",
            name=name,
            truth=truth_name,
        )
    from hitmiss.classification.pairing import pair_keys

    return pair_keys((truth_name, truth_ids), (name, ids))


def _require_known_header(
    outputs: ModelOutputs, true_labels: Sequence[Key], declared: DeclaredClasses
) -> None:
    """Refuse a pipeline's scores unless their labels say which class each is for."""
    if outputs.has_order or declared.options.class_maps():
        return
    known = declared.classes or true_labels or range(len(outputs.header))
    if not classes_by_name(outputs.header, known, declared.names, complete=False):
        raise InputError(
            "The model's labels ({predicted}) are not the truth's ({truth}). Give --names the "
            "model's id2label, or rename them with --pred-class-map.",
            predicted=format_some(outputs.header),
            truth=format_some(known),
        )


def _as_rows(values: Any, name: str) -> Any:
    """Give a dense array-like of plain values as it is, and anything else as a list."""
    has_rows = bool(len(values.shape)) if hasattr(values, "shape") else np.iterable(values)
    if isinstance(values, str | bytes | Mapping | set) or not has_rows:
        raise InputError(
            "{name} must hold a value per sample, such as a list or an array, not {type} "
            "{values!r:.40}.",
            name=name,
            type=type(values).__name__,
            values=values,
        )
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        raise InputError(
            "{place}: the value is missing. Fill it in, or remove the row.",
            place=_places_in(name)(first_row(np.ma.getmaskarray(values))),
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


def _header(values: Any) -> tuple[Key, ...]:
    """Give a data frame's column names, unless they are just its positions."""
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


def _sets_as_flags(
    sides: Mapping[str, Any], declared: DeclaredClasses
) -> tuple[dict[str, Any], tuple[Key, ...]]:
    """Give each side a column of flags per class, and those classes."""
    flattened = {name: _flatten_sets(rows, name, declared) for name, rows in sides.items()}
    classes = declared.classes or unique_labels(*(labels for _, labels in flattened.values()))
    columns: dict[str, Flags] = {}
    for name, (rows, labels) in flattened.items():
        columns[name] = np.zeros((len(sides[name]), len(classes)), bool)
        columns[name][rows, labels.positions_in(classes)] = True
    return columns, tuple(classes)


def _flatten_sets(samples: Any, name: str, declared: DeclaredClasses) -> tuple[Array, Categorical]:
    """List every label of every sample, and give each one's row."""
    place = _places_in(name)
    for row, labels in enumerate(samples):
        if not isinstance(labels, set | frozenset | list | tuple):
            raise InputError(
                "{place}: {value!r:.80} is not a set of labels, as other samples' are. Give a set "
                "for every sample on both sides.",
                place=place(row),
                value=labels,
            )
    if _are_rows_of_flags(samples):
        raise InputError(
            "{name} has a column of 0 and 1 per class, but the other side has sets of labels. "
            "Give both sides in one form.",
            name=name,
        )
    rows = np.repeat(np.arange(len(samples)), [len(labels) for labels in samples])
    flat = [label for labels in samples for label in labels]
    return rows, declared.with_ids(encode(flat, name, lambda index: place(rows[index])), name, rows)


def _are_rows_of_flags(samples: Any) -> bool:
    width = len(samples[0]) if len(samples) else 0
    return width > 1 and all(
        isinstance(row, list | tuple) and len(row) == width and all(cell in (0, 1) for cell in row)
        for row in samples
    )


def _labels(values: Any, name: str, scores_name: str) -> Labels:
    if isinstance(values, list) and not (values and is_row(values[0])):
        return _encode_narrowly(values, name)
    try:
        array = to_numpy(values)
    except ValueError:
        raise InputError(
            "{name} has rows of different lengths. For several labels per sample, give a set of "
            "labels for each, or a column of 0 and 1 per class.",
            name=name,
        ) from None
    if array.ndim > 2:
        raise InputError(
            "{name} must hold one value or one row per sample, but its shape is {shape}. {hint}",
            name=name,
            shape=array.shape,
            hint=MASKS_HINT,
        )
    if array.ndim == 2 and array.shape[1] > 1:
        numbers = array if array.dtype.kind in "biuf" else to_floats(array, name)
        remedy = Message("Scores go in {keyword}=.", keyword=scores_name)
        return to_flags(numbers, _places_in(name), remedy)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.dtype.kind in "iub" and array.ndim == 1 and len(array):
        low, high = array.min().item(), array.max().item()
        # Two neighbouring numbers, as in most binary tasks, need no table of codes.
        if high - low == 1:
            return Categorical((array == high).view(np.int8), (low, high))
    return _encode_narrowly(array, name)


def _encode_narrowly(values: Any, name: str) -> Categorical:
    """Encode labels in a byte or two each."""
    column = encode(values, name)
    return Categorical(column.codes.astype(code_dtype(len(column.values))), column.values)


def _ids(values: Any) -> Array:
    ids = encode(values, "ids")
    fit_int64 = all(isinstance(key, int) and abs(key) < 2**63 for key in ids.values)
    return np.array(ids.values, np.int64 if fit_int64 else object)[ids.codes]


def _numbers(values: Any, name: str, per_class: bool) -> Floats:
    numbers = to_floats(values, name)
    if numbers.shape[1:] == (1,):
        numbers = numbers[:, 0]
    if numbers.ndim > 1 + per_class or 0 in numbers.shape[1:]:
        raise InputError(
            "{name} must hold one number per sample, but its shape is {shape}. {hint}",
            name=name,
            shape=numbers.shape,
            hint=Message("It may also hold one per sample and class.") if per_class else "",
        )
    require_finite(numbers, _places_in(name))
    return numbers


def _require_equal_lengths(columns: Mapping[str, Sized], truth_name: str) -> None:
    rows = len(columns[truth_name])
    for name, column in columns.items():
        if len(column) != rows:
            raise InputError(
                "{truth} has {rows}, but {name} has {count:,}, so index {row} has no partner. Give "
                "one row per sample in each.",
                truth=truth_name,
                rows=counted(rows, "row"),
                name=name,
                count=len(column),
                row=min(rows, len(column)),
            )


def _places_in(name: str) -> SourceLocation:
    return lambda row: Message("{what}, index {row}", what=name, row=row)
