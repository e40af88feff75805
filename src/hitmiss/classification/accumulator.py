"""A classifier's evaluation, fed batch by batch."""

import copy
import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count
from typing import Any, Self, TypeAlias

import numpy as np

from hitmiss.base.categorical import Categorical, Key, sort_keys
from hitmiss.base.errors import InputError, counted, format_some
from hitmiss.base.language import Message
from hitmiss.classification.arrays import SideKeywords, read_arrays
from hitmiss.classification.assemble import require_one_task
from hitmiss.classification.classes import SIDE_NAMES, DeclaredClasses, code_dtype
from hitmiss.classification.counts import LabelPairCounts, MultiLabelCounts
from hitmiss.classification.evaluate import evaluate_columns
from hitmiss.classification.label_rules import (
    apply_batch_rules,
    changes_labels,
    drops_unlabelled,
    is_one_hot,
)
from hitmiss.classification.options import LabelOptions
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import DEFAULT_SCORE
from hitmiss.formats.classification.columns import UNLABELLED, SampleColumns
from hitmiss.inputs.batches import Accumulator, ItemStore, requires_keywords
from hitmiss.inputs.evidence import OUTCOMES, Outcome
from hitmiss.inputs.options import init_with_options

_KEYWORD_OF_COLUMN = {
    "truth": "targets",
    "predicted": "predictions",
    "scores": "scores",
    "confidence": "confidence",
    "weights": "sample_weight",
    "ids": "ids",
}
_SIDE_KEYWORDS = SideKeywords("targets", "predictions", "scores")
_COUNTERS = {"pairs": LabelPairCounts, "labels": MultiLabelCounts}
"""By their names in a pickle."""

_MANY_CLASSES = 10

_Layout: TypeAlias = dict[str, tuple[int, Sequence[Key]]]
"""For each keyword in use, its number of columns and their names."""


class ClassificationAccumulator(Accumulator):
    """Collects a classifier's batches, and evaluates them as `evaluate_classification` would.

    With neither scores, a confidence nor ids, only counts are kept, so the state does not grow
    with the data. With an option that changes the labels, those are kept too.

    Examples:
        >>> state = ClassificationAccumulator()
        >>> state.update(targets=["cat", "dog"], predictions=["cat", "cat"])
        >>> state.update(targets=["dog", "dog"], predictions=["dog", "dog"])
        >>> state.compute().confusion().accuracy
        0.75
    """

    _task = "classification"
    _state_version = 2

    _options: LabelOptions

    @init_with_options(LabelOptions)
    def __init__(self, options: LabelOptions) -> None:
        """Start with no samples."""
        self._options, self._declared = options, DeclaredClasses(options)
        self.reset()

    def reset(self) -> None:
        """Forget every sample, and keep the options."""
        self._layout: _Layout = {}
        self._rows = 0
        self._counts: Any = None
        self._batches: list[SampleColumns] = []
        self._starts = [0]
        """Where each batch starts among the rows of all, and where the last one ends."""
        self._store = ItemStore[int](self._truth_at, self._predictions_at)

    @requires_keywords("update(targets=target, predictions=labels), or with scores=probabilities")
    def update(
        self,
        *,
        targets: Any,
        predictions: Any = None,
        scores: Any = None,
        confidence: Any = None,
        sample_weight: Any = None,
        ids: Any = None,
    ) -> None:
        """Add a batch, copying what is needed. A batch that is refused changes nothing.

        Args:
            targets: The true labels, (N,); or for several labels per sample 0 and 1, (N, classes).
            predictions: The predicted labels, in the same shape.
            scores: The positive class's score, (N,), or one per class, (N, classes).
            confidence: The predicted class's score, (N,).
            sample_weight: How much each sample counts, (N,).
            ids: A number or a text per sample. An id that comes again counts once.
        """
        given = {"targets": targets, "predictions": predictions, "scores": scores}
        given |= {"confidence": confidence, "sample_weight": sample_weight, "ids": ids}
        batch = read_arrays(given, _SIDE_KEYWORDS, self._declared)
        if not len(batch.truth):
            return
        self._check(batch)
        counts = self._as_counts(batch)
        kept = [batch] if counts is None else []
        self._add(_layout_of(batch), len(batch.truth), counts, kept)

    def compute(self) -> ClassificationResult:
        """Evaluate the samples so far. The state stays, and no other rank is asked.

        Returns:
            What `evaluate_classification` gives for all batches together.
        """
        if not self._rows:
            raise InputError("There are no samples to evaluate. Call update first.")
        result = self._evaluate()
        allow = [*(self._options.allow or ())]
        # An untrained model may never answer the -1 of -1, 0 and 1, and may sort a few classes into
        # each other's columns.
        if result.labels == [-1, 0, 1]:
            allow.append("ignore-label")
        if len(result.labels) < _MANY_CLASSES and "predictions" not in self._layout:
            allow.append("score-columns")
        return result._settled(replace(self._options, allow=allow), in_training=True)

    def __repr__(self) -> str:
        samples = counted(len(self._store) or self._rows, "sample")
        return f"<ClassificationAccumulator: {samples}>"

    def _merge(self, other: Self) -> None:
        if other._rows:
            self._add(other._layout, other._rows, other._counts, list(other._batches))

    def _contents(self) -> dict[str, Any]:
        kinds = (name for name, kind in _COUNTERS.items() if isinstance(self._counts, kind))
        joined = [_concatenate(self._batches)] if self._batches else []
        return {
            "form": self._layout,
            "rows": self._rows,
            "counts": next(((name, asdict(self._counts)) for name in kinds), None),
            "batches": list(map(_to_state, joined)),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        ClassificationAccumulator.__init__(self, **state["options"])
        counts = state["counts"] and _COUNTERS[state["counts"][0]](**state["counts"][1])
        kept = list(map(_from_state, state["batches"]))
        self._add(state["form"], state["rows"], counts, kept)
        if state["version"] == 1 and self._rows:
            self._state_earlier_defaults()

    def _state_earlier_defaults(self) -> None:
        """State the options under which a state of release 0.1 or 0.2 keeps its figures.

        Only those that its samples need, so that it still merges with a new accumulator.
        """

        def state(**changes: Any) -> None:
            self._options = replace(self._options, **changes)
            self._declared = DeclaredClasses(self._options)

        true_labels = [truth for truth, _predicted in getattr(self._counts, "amounts", ())]
        for batch in self._batches:
            true_labels += getattr(batch.truth, "values", ())
            if not self._options.single_label and is_one_hot(batch, self._options):
                state(multi_label=True)
        is_ignored = str(self._options.ignore_label) == str(UNLABELLED)
        if UNLABELLED in true_labels and drops_unlabelled(self._declared) and not is_ignored:
            state(keep_unlabelled=True)
        # A state that cannot be evaluated yet had no figures.
        with suppress(InputError):
            result = self._evaluate()
            if result._settings().get("scores_from") in ("softmax", "sigmoid", "confidence"):
                state(raw_scores=True)
                result = self._evaluate()
            if "score_rule" in result._settings():
                given: Any = self._options.score
                classes = result.labels if isinstance(result.score, dict) else [result.positive]
                filled = dict.fromkeys(classes, DEFAULT_SCORE)
                state(score=DEFAULT_SCORE if given is None else filled | given)
            stops = {each.code for each in result.warnings if OUTCOMES[each.code] is Outcome.STOP}
            state(allow=tuple(sorted(stops)) or None)

    def _evaluate(self) -> ClassificationResult:
        if self._counts is not None:
            totals = self._counts.totals(
                self._declared, self._rows, "sample_weight" in self._layout
            )
            return ClassificationResult._from_totals(totals, self._options)
        columns = _concatenate(self._batches)
        if rows := self._store.items:
            # In order of id, so that the order of arrival leaves no trace.
            columns = columns.take(np.array([rows[key] for key in sort_keys(rows)]))
            columns = replace(columns, warnings=self._store.warnings(of_samples=True))
        result = evaluate_columns(columns, self._options, in_training=True)
        # Ids that count from 0 are the rows of the data set, so positions still fit.
        if columns.ids is None or columns.ids.tolist() == list(range(len(columns.ids))):
            return result
        return replace(result, _source=replace(result._samples, sorted_by_id=True))

    def _check(self, batch: SampleColumns) -> None:
        """Refuse what one batch can show. The rules are applied later, to all batches together."""
        batch, declared = apply_batch_rules(batch, self._declared)
        if len(batch.truth):
            require_one_task(batch)
        if not self._options.class_maps():
            rows = batch.ignored and batch.ignored.kept_rows
            for side, column in batch.single_labels().items():
                declared.with_ids(column, SIDE_NAMES[side], rows)

    def _as_counts(self, batch: SampleColumns) -> LabelPairCounts | MultiLabelCounts | None:
        """Count a batch, unless more than its counts must be kept."""
        if changes_labels(self._options) or any(
            column is not None for column in (batch.scores, batch.confidence, batch.ids)
        ):
            return None
        if isinstance(batch.truth, Categorical) and isinstance(batch.predicted, Categorical):
            return LabelPairCounts.of(batch.truth, batch.predicted, batch.weights)
        return MultiLabelCounts.of(batch, self._declared)

    def _add(self, layout: _Layout, rows: int, counts: Any, kept: list[SampleColumns]) -> None:
        """Add counts or batches: all, or on an error none."""
        if self._rows:
            _require_same_layout(self._layout, layout)
        earlier = len(self._batches)
        for batch in kept:
            self._batches.append(batch)
            self._starts.append(self._starts[-1] + len(batch.truth))
        ids = (key for batch in kept if batch.ids is not None for key in batch.ids.tolist())
        try:
            self._store.add(zip(ids, count(self._starts[earlier])))
        except InputError:
            del self._batches[earlier:], self._starts[earlier + 1 :]
            raise
        self._layout, self._rows = layout, self._rows + rows
        if self._counts is None:
            self._counts = copy.deepcopy(counts)
        else:
            self._counts.add(counts)

    def _truth_at(self, row: int) -> list[Any]:
        return self._cells_at(row, "truth")

    def _predictions_at(self, row: int) -> list[Any]:
        return self._cells_at(row, "predicted", "scores", "confidence", "weights")

    def _cells_at(self, row: int, *names: str) -> list[Any]:
        """Give some columns of one kept row, in a form that sorts."""
        index = bisect_right(self._starts, row) - 1
        batch, row, cells = self._batches[index], row - self._starts[index], list[Any]()
        for column in (getattr(batch, name) for name in names):
            if isinstance(column, Categorical):
                label = column.values[column.codes[row]]
                cells.append((isinstance(label, str), label))
            elif column is not None:
                cells.append(column[row].tobytes())
        return cells


def _layout_of(batch: SampleColumns) -> _Layout:
    return {
        keyword: (math.prod(getattr(column, "shape", ())[1:]), batch.headers.get(name, ()))
        for name, keyword in _KEYWORD_OF_COLUMN.items()
        if (column := getattr(batch, name)) is not None
    }


def _require_same_layout(earlier: _Layout, later: _Layout) -> None:
    for keyword in _KEYWORD_OF_COLUMN.values():
        if earlier.get(keyword) != later.get(keyword):
            raise InputError(
                "Batches differ in {keyword}: {earlier} so far, and now {later}. Give the same "
                "keywords and columns every time; for sets of labels, list all classes in labels=.",
                keyword=keyword,
                earlier=_describe_columns(*earlier.get(keyword, (0, ()))),
                later=_describe_columns(*later.get(keyword, (0, ()))),
            )


def _describe_columns(width: int, names: Sequence[Key]) -> str:
    columns = counted(width, "column")
    if not names:
        return columns
    return Message("{text} ({remark})", text=columns, remark=format_some(names))


def _concatenate(batches: Sequence[SampleColumns]) -> SampleColumns:
    parts = {name: [getattr(batch, name) for batch in batches] for name in _KEYWORD_OF_COLUMN}
    return replace(batches[0], **{name: _concatenate_column(own) for name, own in parts.items()})


def _concatenate_column(parts: list[Any]) -> Any:
    if not isinstance(parts[0], Categorical):
        return None if parts[0] is None else np.concatenate(parts)
    values = sort_keys({key for part in parts for key in part.values})
    position = {key: code for code, key in enumerate(values)}
    dtype = code_dtype(len(values))
    codes = [np.array([position[key] for key in part.values], dtype)[part.codes] for part in parts]
    return Categorical(np.concatenate(codes), tuple(values))


def _to_state(columns: SampleColumns) -> dict[str, Any]:
    state = {name: getattr(columns, name) for name in _KEYWORD_OF_COLUMN}
    labels = {side: (one.codes, one.values) for side, one in columns.single_labels().items()}
    return state | labels | {"headers": dict(columns.headers)}


def _from_state(state: dict[str, Any]) -> SampleColumns:
    labels = {side: Categorical(*pair) for side, pair in state.items() if isinstance(pair, tuple)}
    columns: dict[str, Any] = state | labels
    return SampleColumns(**columns)
