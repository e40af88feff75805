"""A classifier's evaluation, fed batch by batch."""

import copy
import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.categorical import Categorical, Key, encode, sort_keys
from hitmiss.base.errors import InputError, InputWarning, counted, emit_warnings, format_some
from hitmiss.classification.arrays import Keywords, code_type, read_arrays
from hitmiss.classification.assemble import assemble, require_consistent, usable_weights
from hitmiss.classification.classes import Declared
from hitmiss.classification.evaluate import evaluate_columns
from hitmiss.classification.label_rules import apply_to_batch, changes_labels
from hitmiss.classification.options import LabelOptions
from hitmiss.classification.result import ClassificationResult, Totals
from hitmiss.classification.samples import LabelMatrices
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.inputs.batches import Accumulator, ItemStore, showing_call
from hitmiss.inputs.options import initializes_with
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.rates import Counts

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


def end_to_end(batches: Sequence[SampleColumns]) -> SampleColumns:
    columns = {name: _joined([getattr(batch, name) for batch in batches]) for name in KEYWORD_OF}
    return replace(batches[0], **columns)


def to_plain(columns: SampleColumns) -> dict[str, Any]:
    plain = {name: getattr(columns, name) for name in KEYWORD_OF}
    coded = {
        name: (column.codes, column.values)
        for name, column in plain.items()
        if isinstance(column, Categorical)
    }
    return plain | coded | {"headers": dict(columns.headers)}


def from_plain(plain: dict[str, Any]) -> SampleColumns:
    coded = {name: Categorical(*pair) for name, pair in plain.items() if isinstance(pair, tuple)}
    columns: dict[str, Any] = plain | coded
    return SampleColumns(**columns)


def _described(form: tuple[int, Sequence[Key]] | None) -> str:
    if form is None:
        return "none"
    return counted(form[0], "column") + (f" ({format_some(form[1])})" if form[1] else "")


def _joined(parts: list[Any]) -> Any:
    if not isinstance(parts[0], Categorical):
        return None if parts[0] is None else np.concatenate(parts)
    values = sort_keys({key for part in parts for key in part.values})
    position = {key: code for code, key in enumerate(values)}
    narrow = code_type(len(values))
    codes = [np.array([position[key] for key in part.values], narrow)[part.codes] for part in parts]
    return Categorical(np.concatenate(codes), tuple(values))


@dataclass
class PairCounts:
    """The amount for each pair of true and predicted label."""

    amounts: dict[tuple[Key, Key], float] = field(default_factory=dict)

    @classmethod
    def of(cls, truth: Categorical, predicted: Categorical, weights: Array | None) -> Self:
        width = len(predicted.values)
        pairs = truth.codes.astype(np.int64) * width + predicted.codes
        cells, cell_of_row = np.unique(pairs, return_inverse=True)
        keys = (
            (truth.values[cell // width], predicted.values[cell % width]) for cell in cells.tolist()
        )
        return cls(dict(zip(keys, sum_by(cell_of_row, weights, len(cells)).tolist(), strict=True)))

    def add(self, other: Self) -> None:
        for pair, amount in list(other.amounts.items()):
            self.amounts[pair] = self.amounts.get(pair, 0) + amount

    def totals(
        self, declared: Declared, samples: int, is_weighted: bool
    ) -> tuple[Totals, tuple[InputWarning, ...]]:
        truth, predicted = (encode(side, "labels") for side in zip(*self.amounts, strict=True))
        weights = np.array(list(self.amounts.values()), np.float64)
        columns = SampleColumns(truth=truth, predicted=predicted, weights=weights)
        cells, warnings = assemble(columns, declared)
        return Totals(cells.tally(), cells.kind, cells.positive, samples, is_weighted), warnings


@dataclass
class LabelCounts:
    """Each label's 2×2 matrix."""

    labels: list[Key]
    per_class: Array
    """TP, FP, FN and TN: (4, labels)."""
    occurring: Array
    exact: float
    total: float

    @classmethod
    def of(cls, batch: SampleColumns, declared: Declared) -> Self:
        # One batch may well weigh nothing, which a whole evaluation may not.
        samples, _ = assemble(replace(batch, weights=None), declared)
        tally: Any = replace(samples, weights=batch.weights).tally()
        counts = np.array(tally._per_class)
        return cls(tally.labels, counts, tally._averaged, tally._exact, tally.total)

    def add(self, other: Self) -> None:
        self.per_class = self.per_class + other.per_class
        self.occurring = self.occurring | other.occurring
        self.exact, self.total = self.exact + other.exact, self.total + other.total

    def totals(
        self, declared: Declared, samples: int, is_weighted: bool
    ) -> tuple[Totals, tuple[InputWarning, ...]]:
        counts = Counts(*usable_weights(self.per_class))
        matrix = LabelMatrices(
            self.labels, counts, self.occurring, 0, exact=self.exact, total=self.total
        )
        return Totals(matrix, "multilabel", None, samples, is_weighted), ()


_KEYWORDS = Keywords("targets", "predictions", "scores")
_COUNTERS = {"pairs": PairCounts, "labels": LabelCounts}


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

    @initializes_with(LabelOptions)
    def __init__(self, options: LabelOptions) -> None:
        """Start with no samples."""
        self._options, self._declared = options, Declared.of(options)
        self.reset()

    def reset(self) -> None:
        """Forget every sample, and keep the options."""
        self._form: dict[str, Any] = {}
        self._rows = 0
        self._counts: Any = None
        self._batches: list[SampleColumns] = []
        self._starts = [0]
        """Where each batch starts among the rows of all, and where the last one ends."""
        self._store = ItemStore[int](self._truth_at, self._predictions_at)

    @showing_call("update(targets=target, predictions=labels), or with scores=probabilities")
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
        batch = read_arrays(given, _KEYWORDS, self._declared)
        if not len(batch.truth):
            return
        self._check(batch)
        counts = self._counted(batch)
        kept = [batch] if counts is None else []
        self._add(form_of(batch), len(batch.truth), counts, kept)

    def compute(self) -> ClassificationResult:
        """Evaluate the samples so far. The state stays, and no other rank is asked.

        Returns:
            What `evaluate_classification` gives for all batches together.
        """
        if not self._rows:
            raise InputError("There are no samples to evaluate. Call update first.")
        score, beta = self._options.score, self._options.beta
        if self._counts is None:
            columns = end_to_end(self._batches)
            if rows := self._store.items:
                # In order of id, so that the order of arrival leaves no trace.
                columns = columns.take(np.array([rows[key] for key in sort_keys(rows)]))
                columns = replace(columns, warnings=self._store.warnings(of_samples=True))
            result = evaluate_columns(columns, self._options)
            # Ids that count from 0 are the rows of the data set, so positions still fit.
            if columns.ids is not None and columns.ids.tolist() != list(range(len(columns.ids))):
                result = replace(result, _source=replace(result._samples, sorted_by_id=True))
        else:
            is_weighted = "sample_weight" in self._form
            totals, warnings = self._counts.totals(self._declared, self._rows, is_weighted)
            result = ClassificationResult(
                _source=totals, _score=score, beta=beta, warnings=warnings
            )
        emit_warnings(result.warnings)
        return result

    def __repr__(self) -> str:
        samples = counted(len(self._store) or self._rows, "sample")
        return f"<ClassificationAccumulator: {samples}>"

    def _merge(self, other: Self) -> None:
        if other._rows:
            self._add(other._form, other._rows, other._counts, list(other._batches))

    def _contents(self) -> dict[str, Any]:
        kinds = (name for name, kind in _COUNTERS.items() if isinstance(self._counts, kind))
        joined = [end_to_end(self._batches)] if self._batches else []
        return {
            "form": self._form,
            "rows": self._rows,
            "counts": next(((name, asdict(self._counts)) for name in kinds), None),
            "batches": list(map(to_plain, joined)),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        ClassificationAccumulator.__init__(self, **state["options"])
        counts = state["counts"] and _COUNTERS[state["counts"][0]](**state["counts"][1])
        kept = list(map(from_plain, state["batches"]))
        self._add(state["form"], state["rows"], counts, kept)

    def _check(self, batch: SampleColumns) -> None:
        """What one batch can show. The rules apply for good to all batches together."""
        batch, declared = apply_to_batch(batch, self._declared, self._options)
        if len(batch.truth):
            require_consistent(batch)
        rows = batch.left_out and batch.left_out.kept_rows
        for side, column in (("true", batch.truth), ("predicted", batch.predicted)):
            if isinstance(column, Categorical) and not self._options.class_map:
                declared.by_id(column, side, rows)

    def _counted(self, batch: SampleColumns) -> PairCounts | LabelCounts | None:
        """The batch as counts, if nothing more needs keeping."""
        if changes_labels(self._options) or any(
            column is not None for column in (batch.scores, batch.confidence, batch.ids)
        ):
            return None
        if isinstance(batch.truth, Categorical) and isinstance(batch.predicted, Categorical):
            return PairCounts.of(batch.truth, batch.predicted, batch.weights)
        return LabelCounts.of(batch, self._declared)

    def _add(self, form: dict[str, Any], rows: int, counts: Any, kept: list[SampleColumns]) -> None:
        """All of it, or on an error none."""
        if self._rows:
            require_same_form(self._form, form)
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
        self._form, self._rows = form, self._rows + rows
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
