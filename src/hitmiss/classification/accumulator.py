"""A classifier's evaluation, fed batch by batch."""

import copy
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import InputError, announce, counted
from hitmiss.classification import batches
from hitmiss.classification.arrays import Keywords, read_arrays
from hitmiss.classification.assemble import require_consistent
from hitmiss.classification.counting import LabelCounts, PairCounts
from hitmiss.classification.evaluate import declare, evaluate_columns
from hitmiss.classification.label_rules import LabelRules
from hitmiss.classification.result import ClassificationResult
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.formats.options import Names
from hitmiss.metrics.rates import checked_beta
from hitmiss.results.accumulator import Accumulator, showing_call
from hitmiss.results.result import Score, plain_score

if TYPE_CHECKING:
    from hitmiss.formats.class_map import ClassMap

_KEYWORDS = Keywords("targets", "predictions", "scores")
_COUNTERS = {"pairs": PairCounts, "labels": LabelCounts}


class ClassificationAccumulator(Accumulator):
    """Collects a classifier's batches, and evaluates them as `evaluate_classification` would.

    With neither scores, a confidence nor ids, only counts are kept, so the state does not grow
    with the data. With any of the last four options the labels are kept too.

    Args:
        labels: Every class, in the order of the matrix and of the columns of scores.
        names: Class id to name, a list of names for the ids 0, 1, 2..., or a file of them.
        positive: The class that one column of scores and a threshold are about. Between two
            classes it is by default 1 or True.
        score: The threshold, which overrides predicted labels: a number, or class to number.
        beta: How much more recall matters than precision in the F-score.
        ignore_label: Samples with this true label, such as -100, are left out.
        single_label: Whether columns of 0 and 1 are one-hot, and not several labels per sample.
        label_separator: The text between the labels of a sample that has several, such as `" "`.
        class_map: Old class name to new name, or a file of that. Classes with one new name merge,
            and their scores add up. None drops a class, and the samples that have it.

    Examples:
        >>> state = ClassificationAccumulator()
        >>> state.update(targets=["cat", "dog"], predictions=["cat", "cat"])
        >>> state.update(targets=["dog", "dog"], predictions=["dog", "dog"])
        >>> state.compute().confusion().accuracy
        0.75
    """

    _task = "classification"

    def __init__(
        self,
        *,
        labels: Sequence[Key] | None = None,
        names: Names | None = None,
        positive: Key | None = None,
        score: Score | None = None,
        beta: float = 1.0,
        ignore_label: Key | None = None,
        single_label: bool = False,
        label_separator: str | None = None,
        class_map: "ClassMap | None" = None,
    ) -> None:
        self._declared = declare(labels, names, positive)
        self._rules = LabelRules.checked(ignore_label, single_label, label_separator, class_map)
        self._options = {
            "labels": self._declared.labels,
            "names": self._declared.names or None,
            "positive": self._declared.positive,
            "score": None if score is None else plain_score(score),
            "beta": checked_beta(beta),
            **asdict(self._rules),
        }
        self.reset()

    def reset(self) -> None:
        """Forget every sample, and keep the options."""
        self._form: dict[str, Any] = {}
        self._rows = 0
        self._counts: Any = None
        self._batches: list[SampleColumns] = []
        self._truth_of: dict[Key, Hashable] = {}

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
        self._add(batches.form_of(batch), len(batch.truth), counts, kept)

    def compute(self) -> ClassificationResult:
        """Evaluate the samples so far. The state stays, and no other rank is asked.

        Returns:
            What `evaluate_classification` gives for all batches together.
        """
        if not self._rows:
            raise InputError("There are no samples to evaluate. Call update first.")
        score, beta = self._options["score"], self._options["beta"]
        if self._counts is None:
            columns = batches.each_id_once(batches.end_to_end(self._batches))
            result = evaluate_columns(columns, self._declared, self._rules, score=score, beta=beta)
            # Ids that count from 0 are the rows of the data set, so positions still fit.
            if columns.ids is not None and columns.ids.tolist() != list(range(len(columns.ids))):
                result = replace(result, _source=replace(result._samples, sorted_by_id=True))
        else:
            is_weighted = "sample_weight" in self._form
            totals, notices = self._counts.totals(self._declared, self._rows, is_weighted)
            result = ClassificationResult(_source=totals, _score=score, beta=beta, warnings=notices)
        announce(result.warnings)
        return result

    def __repr__(self) -> str:
        samples = counted(len(self._truth_of) or self._rows, "sample")
        return f"<ClassificationAccumulator: {samples}>"

    def _merge(self, other: Self) -> None:
        if other._rows:
            self._add(other._form, other._rows, other._counts, other._batches)

    def _contents(self) -> dict[str, Any]:
        kinds = (name for name, kind in _COUNTERS.items() if isinstance(self._counts, kind))
        joined = [batches.end_to_end(self._batches)] if self._batches else []
        return {
            "form": self._form,
            "rows": self._rows,
            "counts": next(((name, asdict(self._counts)) for name in kinds), None),
            "batches": list(map(batches.to_plain, joined)),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        ClassificationAccumulator.__init__(self, **state["options"])
        counts = state["counts"] and _COUNTERS[state["counts"][0]](**state["counts"][1])
        kept = list(map(batches.from_plain, state["batches"]))
        self._add(state["form"], state["rows"], counts, kept)

    def _check(self, batch: SampleColumns) -> None:
        """What one batch can show. The rules apply for good to all batches together."""
        batch, declared = self._rules.apply_to_batch(batch, self._declared)
        if len(batch.truth):
            require_consistent(batch)
        rows = batch.left_out and batch.left_out.kept_rows
        for side, column in (("true", batch.truth), ("predicted", batch.predicted)):
            if isinstance(column, Coded) and not self._rules.class_map:
                declared.by_id(column, side, rows)

    def _counted(self, batch: SampleColumns) -> PairCounts | LabelCounts | None:
        """The batch as counts, if nothing more needs keeping."""
        if self._rules.given or any(
            column is not None for column in (batch.scores, batch.confidence, batch.ids)
        ):
            return None
        if isinstance(batch.truth, Coded) and isinstance(batch.predicted, Coded):
            return PairCounts.of(batch.truth, batch.predicted, batch.weights)
        return LabelCounts.of(batch, self._declared)

    def _add(self, form: dict[str, Any], rows: int, counts: Any, kept: list[SampleColumns]) -> None:
        """All of it, or on an error none."""
        if self._rows:
            batches.require_same_form(self._form, form)
        truths = (pair for batch in kept for pair in batches.truths_by_id(batch))
        self._truth_of |= self._new_ids(truths)
        self._form, self._rows = form, self._rows + rows
        self._batches += kept
        if self._counts is None:
            self._counts = copy.deepcopy(counts)
        else:
            self._counts.add(counts)

    def _new_ids(self, truths: Iterable[tuple[Key, Hashable]]) -> dict[Key, Hashable]:
        new: dict[Key, Hashable] = {}
        for key, truth in truths:
            if new.setdefault(key, self._truth_of.get(key, truth)) != truth:
                raise InputError(
                    f"The id {key!r} came twice, with different targets. Give each sample its own "
                    "id across all batches and ranks."
                )
        return new
