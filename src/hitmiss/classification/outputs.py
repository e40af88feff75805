"""Models' outputs as they come: by file name, from Hugging Face and Ultralytics, and per token."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Array, to_numpy
from hitmiss.base.categorical import Key, encode, sort_keys, to_key
from hitmiss.base.errors import InputError
from hitmiss.formats.classification.columns import UNLABELLED
from hitmiss.formats.origin import Origin

_UNNAMED_LABEL = re.compile("LABEL_[0-9]+")


class ModelOutputs(NamedTuple):
    """What a library's objects hold: a score per class, or else a label and its confidence."""

    scores: Any = None
    header: tuple[Key, ...] = ()
    labels: Any = None
    confidence: list[Any] | None = None
    paths: list[str] | None = None
    has_order: bool = True
    """Whether the columns are in the model's order, and so also stand for its class numbers."""

    def with_class_numbers(self, true_labels: Any) -> Self:
        """Read `LABEL_3`, Hugging Face's class without a name, as 3, unless the truth has names."""
        if self.confidence is None or any(isinstance(label, str) for label in true_labels):
            return self
        if not all(_UNNAMED_LABEL.fullmatch(str(label)) for label in self.labels):
            return self
        return self._replace(labels=[int(label.removeprefix("LABEL_")) for label in self.labels])


def split_keys(values: Any, name: str) -> tuple[Array | None, Any]:
    """Give the keys of a dict of sample to value, and its values. Anything else has no keys."""
    if not isinstance(values, Mapping):
        return None, values
    keys = [os.fspath(key) if isinstance(key, os.PathLike) else key for key in values]
    return encode(keys, name).decode(), list(values.values())


def unpack_outputs(values: Any, name: str, classes: int) -> tuple[Any, ModelOutputs | None]:
    """Read a pipeline's or Ultralytics' results, or else give the values back.

    `classes` is how many the user has listed, or 0.
    """
    if hasattr(values, "shape") or isinstance(values, str | bytes | set) or not np.iterable(values):
        return values, None
    rows = iter(values)
    if (first := next(rows, rows)) is rows:
        return [], None
    # One at a time, since each of a stream's results holds its whole image.
    rows = chain([first], rows)
    if hasattr(first, "probs") or hasattr(first, "top1"):
        return None, _from_ultralytics(rows, getattr(first, "names", {}), name)
    if isinstance(first[0] if isinstance(first, list) and first else first, Mapping):
        return None, _from_pipeline(rows, name, classes)
    return values if isinstance(values, Sized) else list(rows), None


def origin_in_memory(name: str, rows: int) -> Origin:
    return Origin(name, "objects", "index", numbers=range(rows))


def _from_ultralytics(results: Iterable[Any], names: Mapping[int, str], name: str) -> ModelOutputs:
    scores, paths = [], []
    for row, result in enumerate(results):
        if not hasattr(probs := getattr(result, "probs", result), "top1"):
            raise InputError(
                "{name}, index {row}: has no probs, so it is no classifier's result. For boxes, "
                "use evaluate_detection.",
                name=name,
                row=row,
            )
        scores.append(to_numpy(probs.data))
        paths.append(getattr(result, "path", None))
    header = tuple(names[number] for number in sorted(names))
    return ModelOutputs(scores, header, paths=None if None in paths else list(map(str, paths)))


def _from_pipeline(outputs: Iterable[Any], name: str, classes: int) -> ModelOutputs:
    rows = [_scores_by_label(output, name, row) for row, output in enumerate(outputs)]
    labels = rows[0].keys()
    if len(labels) >= max(classes, 2) and all(row.keys() == labels for row in rows):
        header = tuple(sort_keys(labels))
        scores = [[row[label] for label in header] for row in rows]
        return ModelOutputs(scores, header, has_order=False)
    # The scores beyond the top k are unknown, and no curve can do without them.
    best = [max(row, key=row.__getitem__) for row in rows]
    return ModelOutputs(labels=best, confidence=[max(row.values()) for row in rows])


def _scores_by_label(output: Any, name: str, row: int) -> dict[Key, float]:
    """Read `{label, score}`, a list of those, or a zero-shot pipeline's `{labels, scores}`."""
    scores: dict[Key, float] = {}
    try:
        if isinstance(output, Mapping) and "labels" in output:
            pairs = list(zip(output["labels"], output["scores"], strict=True))
        else:
            listed = [output] if isinstance(output, Mapping) else output
            pairs = [(each["label"], each["score"]) for each in listed]
        for label, score in pairs:
            # ImageNet has two classes called "crane".
            scores[to_key(label)] = scores.get(to_key(label), 0) + float(score)
    except (KeyError, TypeError, ValueError):
        scores.clear()
    if not scores:
        raise InputError(
            "{name}, index {row}: {value!r:.80} is no pipeline's output. Give each sample a dict "
            "with a label and a score, or a list of such dicts.",
            name=name,
            row=row,
            value=output,
        )
    return scores


def token_counts(truth: Any, predicted: Any, scores: Any) -> list[int] | None:
    """Count each sequence's tokens, if the truth has a label per token, and not per sample."""
    if hasattr(truth, "columns") or (hasattr(truth, "shape") and len(truth.shape) != 2):
        return None
    if not len(truth) or not is_row(truth[0]):
        return None
    if scores is not None:
        first: Any = scores[0] if isinstance(scores, list) and scores else ()
        is_nested = is_row(first) and len(first) > 0 and is_row(first[0])
        is_per_token = is_nested or getattr(scores, "ndim", 0) == 3
    elif predicted is None or not isinstance(truth, list):
        is_per_token = predicted is not None and bool((to_numpy(truth) == UNLABELLED).any())
    else:
        is_per_token = _lengths(truth) == _lengths(predicted) and any(map(_is_tagged, truth))
    return _lengths(truth) if is_per_token else None


def per_token(values: Any, name: str, counts: Sequence[int]) -> Any:
    """Give a value for each token, from one for each token or one for each sequence."""
    if name in ("ids", "sample_weight") and len(values) == len(counts):
        own = values if isinstance(values, list) else to_numpy(values).tolist()
        if not is_row(own[0]):
            pairs = zip(own, counts, strict=True)
            return [
                f"{value}:{token}" if name == "ids" else value
                for value, count in pairs
                for token in range(count)
            ]
    if _lengths(values) != counts:
        raise InputError(
            "The truth has a label per token, in {count:,} sequences. {name} must have the same "
            "sequences and tokens, with any classes last: (sequences, tokens, classes).",
            name=name,
            count=len(counts),
        )
    if isinstance(values, list):
        return [token for row in values for token in row]
    array = to_numpy(values)
    return array.reshape(-1, *array.shape[2:])


def is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _lengths(rows: Any) -> list[int]:
    if isinstance(rows, list):
        return [len(row) if is_row(row) else -1 for row in rows]
    return [rows.shape[1] if len(rows.shape) > 1 else -1] * len(rows)


def _is_tagged(row: Any) -> bool:
    """Whether a row cannot be a set of labels, or flags: it has -100, or one name twice."""
    cells = row.tolist() if hasattr(row, "tolist") else row if is_row(row) else ()
    names = [cell for cell in cells if isinstance(cell, str)]
    return len(set(names)) < len(names) or UNLABELLED in (
        cell for cell in cells if np.isscalar(cell)
    )
