"""Batches of samples: whether they fit together, laid end to end, and each id once."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.coded import Coded, Key, encode, sort_keys
from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.sorting import stable_order, starts_run
from hitmiss.classification.arrays import code_type
from hitmiss.formats.classification.columns import SampleColumns

KEYWORD_OF = {
    "truth": "targets",
    "predicted": "predictions",
    "scores": "scores",
    "confidence": "confidence",
    "weights": "sample_weight",
    "ids": "ids",
}


def form_of(batch: SampleColumns) -> dict[str, Any]:
    """For each keyword in use, its number of columns and their names."""
    return {
        keyword: (math.prod(getattr(column, "shape", ())[1:]), batch.headers.get(name, ()))
        for name, keyword in KEYWORD_OF.items()
        if (column := getattr(batch, name)) is not None
    }


def require_same_form(earlier: dict[str, Any], later: dict[str, Any]) -> None:
    for keyword in KEYWORD_OF.values():
        if earlier.get(keyword) != later.get(keyword):
            raise InputError(
                f"Batches differ in {keyword}: {_described(earlier.get(keyword))} so far, and now "
                f"{_described(later.get(keyword))}. Give the same keywords and columns every time; "
                "for sets of labels, list all classes in labels=."
            )


def truths_by_id(batch: SampleColumns) -> list[tuple[Key, Hashable]]:
    if batch.ids is None:
        return []
    truth = batch.truth
    rows = truth.decode() if isinstance(truth, Coded) else map(bytes, np.packbits(truth, axis=1))
    return list(zip(batch.ids.tolist(), rows, strict=True))


def end_to_end(batches: Sequence[SampleColumns]) -> SampleColumns:
    columns = {name: _joined([getattr(batch, name) for batch in batches]) for name in KEYWORD_OF}
    return replace(batches[0], **columns)


def each_id_once(columns: SampleColumns) -> SampleColumns:
    """In order of id, so that the order of arrival leaves no trace."""
    if columns.ids is None:
        return columns
    ids = encode(columns.ids, "ids")
    order = stable_order(ids.codes)
    firsts = np.flatnonzero(starts_run(ids.codes[order]))
    rows, ends = order[firsts], np.append(firsts[1:], len(order))
    disputed = []
    for code in np.flatnonzero(ends - firsts > 1).tolist():
        versions = {_content(columns, row): row for row in order[firsts[code] : ends[code]]}
        rows[code] = versions[max(versions)]
        disputed += [ids.values[code]] * (len(versions) > 1)
    return replace(columns.take(rows), notices=_disputed_notices(disputed))


def to_plain(columns: SampleColumns) -> dict[str, Any]:
    plain = {name: getattr(columns, name) for name in KEYWORD_OF}
    coded = {
        name: (column.codes, column.values)
        for name, column in plain.items()
        if isinstance(column, Coded)
    }
    return plain | coded | {"headers": dict(columns.headers)}


def from_plain(plain: dict[str, Any]) -> SampleColumns:
    coded = {name: Coded(*pair) for name, pair in plain.items() if isinstance(pair, tuple)}
    columns: dict[str, Any] = plain | coded
    return SampleColumns(**columns)


def _described(form: tuple[int, Sequence[Key]] | None) -> str:
    if form is None:
        return "none"
    return counted(form[0], "column") + (f" ({sample(form[1])})" if form[1] else "")


def _joined(parts: list[Any]) -> Any:
    if not isinstance(parts[0], Coded):
        return None if parts[0] is None else np.concatenate(parts)
    values = sort_keys({key for part in parts for key in part.values})
    position = {key: code for code, key in enumerate(values)}
    narrow = code_type(len(values))
    codes = [np.array([position[key] for key in part.values], narrow)[part.codes] for part in parts]
    return Coded(np.concatenate(codes), tuple(values))


def _content(columns: SampleColumns, row: int) -> bytes:
    """What a model said of a sample, in a form that compares."""
    said = (columns.predicted, columns.scores, columns.confidence, columns.weights)
    arrays = (part.codes if isinstance(part, Coded) else part for part in said if part is not None)
    return b"".join(array[row].tobytes() for array in arrays)


def _disputed_notices(ids: list[Key]) -> tuple[Notice, ...]:
    message = (
        f"{counted(len(ids), 'sample')} came more than once with different predictions "
        f"({sample(ids)}), and one of them counts for each. That is harmless where a sampler pads "
        "its shards; between epochs, call reset()."
    )
    return (Notice("repeated-sample", message),) if ids else ()
