"""A classifier's result: views of its samples, or of counts alone."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, to_numpy
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, InputWarning, counted
from hitmiss.base.language import N_, Message, option_name
from hitmiss.classification.classes import DeclaredClasses, either_option
from hitmiss.classification.counts import Totals
from hitmiss.classification.examples import SampleExamples, SampleImages
from hitmiss.classification.options import LabelOptions
from hitmiss.classification.ranking import roc_from_curve
from hitmiss.classification.resampling import sample_resampler
from hitmiss.classification.samples import (
    DEFAULT_SCORE,
    LabelMatrices,
    MultiLabel,
    Samples,
    SingleLabel,
)
from hitmiss.classification.scales import scale_of
from hitmiss.classification.suspects import suspect_labels
from hitmiss.classification.views import ClassificationViews
from hitmiss.formats.classification.columns import UNLABELLED
from hitmiss.inputs.images import KeyList, find_keys, values_by_key
from hitmiss.inputs.options import Score
from hitmiss.metrics.calibration import Calibration, calibrate
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.curves import Curve, MacroRocCurve, RocCurve
from hitmiss.metrics.floors import Trials
from hitmiss.metrics.resampling import Resampler
from hitmiss.metrics.thresholds import choose_threshold
from hitmiss.metrics.weak_spots import Items
from hitmiss.report.table import Table
from hitmiss.report.views import Example, Images, ModelView, Section
from hitmiss.results.itemized import Attributes, by_group, checked_selection, is_mask
from hitmiss.results.scored import CurveMakers, ScoredResult
from hitmiss.results.views import TaskViews, suspects_section
from hitmiss.results.weak_spots import Outcomes

MAX_RESAMPLED = 50_000_000

_MAX_CHECKSUM_ROWS = 1_000_000
_MATRIX_FIGURES = (
    "balanced_accuracy",
    "baseline_accuracy",
    "mcc",
    "kappa",
    "linear_kappa",
    "quadratic_kappa",
)
_MULTI_LABEL_FIGURES = ("accuracy", "error_rate", "hamming_loss")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassificationResult(ScoredResult):
    """What `evaluate_classification` returns.

    Attributes:
        beta: The beta of the F-scores that it reports.
        warnings: What may be wrong with the input, each with a `code` and a `message`.

    Examples:
        >>> import hitmiss as hm
        >>> result = hm.evaluate_classification(["cat", "dog", "dog"], ["cat", "cat", "dog"])
        >>> result.confusion()["dog"].recall
        0.5
        >>> result.examples(truth="dog", predicted="cat")["sample"].tolist()
        [1]
    """

    task: ClassVar[str] = "classification"
    _views: ClassVar[type[TaskViews]] = ClassificationViews
    _default_score: ClassVar[float] = DEFAULT_SCORE

    _source: Samples | Totals
    _input_settings: Mapping[str, Any] = field(default_factory=dict)
    """The settings that say how the input was read."""
    _decided_score: tuple[str, Score] | None = None
    """The rule that gave a threshold for scores that are no probabilities, and that threshold."""

    def __post_init__(self) -> None:
        super().__post_init__()
        needs_threshold = isinstance(self._source, Samples) and self._source.needs_threshold
        if self._score is None and not needs_threshold:
            return
        samples, score = self._samples, self._score
        if samples.require_scores().ndim == 1 and isinstance(score, Mapping):
            # One column has one threshold. Asking for another class's scores raises the error.
            for label in score:
                samples.class_scores(self._find_class(label))
            score = score.get(self.positive)
        if score is None or (isinstance(score, Mapping) and len(score) < len(samples.labels)):
            score = self._with_default_threshold(score)
        object.__setattr__(self, "_score", score)
        if isinstance(samples, SingleLabel) and not isinstance(self._score, Mapping):
            samples.require_positive()
            if len(samples.labels) != 2:
                object.__setattr__(self, "_source", samples.one_vs_rest())
                self.__dict__.pop("_find_class", None)

    @property
    def labels(self) -> list[Key]:
        return list(self._source.labels)

    @property
    def positive(self) -> Key | None:
        """The class that a threshold and `curve()` are about, if there is one."""
        position = self._source.positive
        return None if position is None else self._source.labels[position]

    @property
    def summary(self) -> dict[str, float]:
        """`roc_auc`, `ap`, their averages and the top-k accuracies. Empty without scores."""
        return dict(self._source.summary) if isinstance(self._source, Samples) else {}

    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> Any:
        """Count the samples into the confusion matrix.

        Args:
            score: A threshold, or a dict of class to threshold. By default the predictions in use.
            zero_division: What an undefined rate counts as inside an average: 0, 1, or NaN to
                leave its class out.

        Returns:
            A `ConfusionMatrix`. Where a sample may have several labels, or each class has its own
            threshold, one 2×2 matrix per label instead, with the same rates and averages.
        """
        result = self._at(score)
        if isinstance(result._source, Totals):
            return result._source.confusion(zero_division)
        return result._with_predictions.confusion(zero_division)

    def curve(self, label: Key | None = None) -> Curve:
        position = self._source.positive if label is None else self._find_class(label)
        return self._samples.ranking(position).curve()

    def roc(self, label: Key | None = None) -> RocCurve:
        return roc_from_curve(self.curve(label))

    def macro_roc(self) -> MacroRocCurve:
        """Average the ROC curves of the classes that have both positives and negatives.

        Returns:
            The curve, at 1,001 false-positive rates. Its `auc` is the macro average.
        """
        self._samples.require_scores()
        return self._macro_roc(1001)

    def top_k_accuracy(self, k: int) -> float:
        """Give the share of samples whose true class is among those with the best scores.

        Args:
            k: How many classes count, from 1 up.

        Returns:
            A share from 0 to 1.
        """
        samples = self._samples
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError("k cannot be {k!r}. Give a whole number from 1 up.", k=k)
        if not isinstance(samples, SingleLabel) or len(samples.scored_classes) < 2:
            raise InputError(
                "Top-k accuracy needs one true class per sample, and a score per class."
            )
        return samples.top_k_accuracy(k)

    def calibration(self, *, bins: int = 10) -> Calibration:
        """Compare the scores with how often they are right.

        These are the positive class's scores, the predicted class's, or every label's.

        Args:
            bins: How many equal bins of score to use, from 1 to 10,000.

        Returns:
            The reliability curve. Its `ece` is the expected calibration error.
        """
        claims = self._samples.claims()
        if claims is None:
            raise InputError("Calibration needs scores or a confidence, and there are only labels.")
        return calibrate(claims.scores, claims.members, claims.weights, bins)

    def examples(
        self, *, truth: Key | None, predicted: Key | None, score: Score | None = None
    ) -> Table:
        """List exactly the samples that one cell of the matrix counts.

        Args:
            truth: The cell's true class. With several labels per sample, None asks for the samples
                that wrongly got the label `predicted`.
            predicted: The cell's predicted class. With several labels per sample, None asks for the
                samples whose label `truth` was missed.
            score: A threshold, or a dict of class to threshold. By default the one in use.

        Returns:
            The columns of `outcomes`. The most confident come first.
        """
        result = self._at(score)
        row, column = (
            None if label is None else result._find_class(label) for label in (truth, predicted)
        )
        return result._with_predictions.examples(row, column)

    def outcomes(self, score: Score | None = None) -> Table:
        """List what became of every sample.

        With several labels per sample, there is a row for each true or predicted label.

        Args:
            score: A threshold, or a dict of class to threshold. By default the one in use.

        Returns:
            The columns `sample`, `outcome`, `truth`, `predicted` and `score`, and `weight` if the
            samples have weights.
        """
        return self._at(score)._with_predictions.outcomes()

    def label_issues(self) -> Table:
        """List the samples whose true label is suspect, since another has a higher score.

        They are suspects and no more: look at each. A model that was trained on these samples has
        learnt their wrong labels, which hides them. The threshold plays no part.

        Returns:
            The columns `sample`, `kind`, `suspicion` (0 to 1, highest first), `truth`, `suggested`,
            `score`, `annotation` (always None) and `source` (the label's file and line, if it has
            one). `kind` is "wrong class", or with several labels per sample "missing label" or
            "extra label".

        Examples:
            >>> import hitmiss as hm
            >>> result = hm.evaluate_classification([0, 1, 0, 1], y_score=[0.1, 0.4, 0.95, 0.9])
            >>> result.label_issues()["sample"].tolist()
            [2, 1]
        """
        if not self._samples.has_scores_or_confidence:
            raise InputError(
                "{name} needs scores or a confidence, and there are only labels. Give them with "
                "{option}.",
                name=option_name("label_issues"),
                option=either_option("y_score"),
            )
        return suspect_labels(self._samples)

    def slice(self, samples: Any) -> Self:
        """Evaluate some of the samples.

        Args:
            samples: Their ids or, without ids, their rows from 0. Or True or False for each sample.

        Returns:
            A full result, with the same classes.
        """
        return self._on_items(_chosen_rows(self._samples, samples))

    def group_by(self, groups: Any) -> dict[Any, Self]:
        """Evaluate the samples of each value of an attribute, such as the source.

        Args:
            groups: A value for each sample, a dict of sample (id, or row from 0) to value, or a
                function of the sample. Samples that a dict leaves out form the group None.

        Returns:
            Value to full result.
        """
        return by_group(self._group_of_each(groups), self._on_items)

    @classmethod
    def _from_totals(cls, totals: Totals, options: LabelOptions) -> Self:
        settings = options.settings() | ({"unlabelled": UNLABELLED} if totals.ignored else {})
        settings["class_ids"] = DeclaredClasses(options).model_numbers(totals.labels)
        return cls(
            _source=totals,
            _input_settings=settings,
            _score=options.score,
            beta=options.beta,
            warnings=totals.warnings,
        )

    def _with_default_threshold(self, given: Mapping[Any, float] | None) -> Score:
        """Choose the threshold by the scores' scale: for all classes, or for those left out."""
        scale = scale_of(self._samples.require_scores())
        if scale == "probabilities":
            return DEFAULT_SCORE if given is None else given
        rule, threshold = "zero", 0.0
        if scale == "other":
            rule, curve = "best", self.curve()
            # Without a positive sample, all thresholds tie.
            threshold = float(curve.thresholds[0])
            if curve.support:
                threshold = choose_threshold(curve, self.beta)
        score = threshold if given is None else dict.fromkeys(self.labels, threshold) | dict(given)
        object.__setattr__(self, "_decided_score", (rule, score))
        return score

    def _chosen(self, curve: Curve, *criteria: Any) -> float:
        """With one label per sample, a threshold is one class's, and never that of all together."""
        if curve.label is None and isinstance(self._samples, SingleLabel):
            self._samples.require_positive()
        return super()._chosen(curve, *criteria)

    def _macro_roc(self, points: int) -> MacroRocCurve:
        return MacroRocCurve._of(map(self.roc, self._curve_labels()), points)

    def _on_items(self, rows: Any) -> Self:
        """Take some samples. The warnings stay with the whole, whose samples they count."""
        return replace(self, _source=self._samples.take(np.asarray(rows)), warnings=())

    def _at(self, score: Score | None) -> Self:
        """Take the threshold of one view, which unlike a whole report's may well keep nothing."""
        return self if score is None else replace(self, _score=score, _allow=None)

    @property
    def _samples(self) -> Samples:
        if isinstance(self._source, Totals):
            raise InputError(
                "This result holds only counts, with no samples or scores behind them. Evaluate "
                "the labels and scores themselves, or give the accumulator scores= or ids=."
            )
        return self._source

    @cached_property
    def _with_predictions(self) -> Samples:
        thresholds = None if self._score is None else self._thresholds()
        return self._samples.with_predictions(thresholds, isinstance(self._score, Mapping))

    def _thresholds(self, score: Score | None = None) -> Floats:
        """Give each class's threshold. Of two classes, only the positive one has one."""
        thresholds = super()._thresholds(score)
        if self._source.kind == "binary" and isinstance(self._score, float):
            thresholds[np.arange(len(thresholds)) != self._source.positive] = math.nan
        return thresholds

    def _settings(self) -> dict[str, Any]:
        source = self._source
        settings = {
            "kind": source.kind,
            "positive": None if self.positive is None else str(self.positive),
            "weighted": source.is_weighted,
        }
        if isinstance(source, Samples) and source.scored_classes:
            settings["ap_rule"] = "step sum"
            settings["ap_average"] = "macro" if source.headline_class is None else "positive"
        if self._decided_score and self._decided_score[1] == self._score:
            settings["score_rule"] = self._decided_score[0]
        return settings | dict(self._input_settings)

    def _headline(self) -> dict[str, float]:
        return self._source.main_areas() if isinstance(self._source, Samples) else {}

    def _class_metrics(self) -> dict[str, Array]:
        return dict(self._source.class_areas) if isinstance(self._source, Samples) else {}

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        source = self._source
        names = _MULTI_LABEL_FIGURES if isinstance(matrix, LabelMatrices) else _MATRIX_FIGURES
        keys = {name: getattr(matrix, name) for name in names}
        keys["inputs"] = {"samples": source.samples if isinstance(source, Totals) else len(source)}
        if ignored := source.ignored:
            count = ignored if isinstance(ignored, int) else len(ignored.keys)
            keys["inputs"] |= {"ignored": count} if count else {}
        if details and self._settings().get("ap_average") == "macro":
            keys["macro_roc"] = self._macro_roc(101).to_table()
        if details:
            # Only probabilities have one.
            with suppress(InputError):
                calibration = self.calibration()
                keys["calibration"] = {"ece": calibration.ece, "bins": calibration.to_table()}
        return keys

    def _scores(self) -> Floats | None:
        source = self._source
        if isinstance(source, Totals) or source.scores is None:
            return None
        if source.kind == "multilabel":
            return source.scores.ravel()
        return None if source.positive is None else source.class_scores(source.positive)

    def _curve_labels(self) -> list[Key]:
        source = self._source
        scored = source.scored_classes if isinstance(source, Samples) else []
        return [source.labels[position] for position in scored]

    def _trials(self, label: Key | None) -> Trials:
        samples = self._samples
        _label, scores, members, weights = samples.ranking(
            None if label is None else self._find_class(label)
        )
        units = np.arange(len(samples)).repeat(len(self.labels)) if label is None else None
        return Trials(scores, members, units, weights)

    def _default_class(self) -> int | None:
        return self._source.positive

    def _curve_kinds(self) -> CurveMakers:
        """Let a class's two curves share one sort, since a report asks for both."""
        curve = lru_cache(1)(self.curve)
        return {"pr": curve, "roc": lambda label: roc_from_curve(curve(label))}

    def _model_view(self, views: TaskViews) -> ModelView:
        model = super()._model_view(views)
        if not isinstance(self._source, Samples):
            return model
        return model._replace(examples=self._examples, sections=self._suspects_section)

    @cached_property
    def _examples(self) -> SampleExamples:
        has_images = self._samples.pictures is not None
        return SampleExamples(lambda score: self._at(score)._with_predictions, has_images)

    def _suspects_section(self) -> list[Section]:
        if not self._samples.has_scores_or_confidence:
            return []
        return [suspects_section(*self._examples.show_suspects(self._samples))]

    def _images(self) -> Images | None:
        has_images = self._has_items and self._samples.pictures is not None
        return SampleImages(self._samples) if has_images else None

    @property
    def _has_items(self) -> bool:
        return isinstance(self._source, Samples)

    def _weak_spot_outcomes(self) -> list[Outcomes]:
        """Give the items of accuracy or, with several labels per sample, of recall and precision.

        Each sample counts once, unless its weight is 0.
        """
        samples = self._with_predictions
        counts = np.ones(len(samples), bool) if samples.weights is None else samples.weights > 0

        def outcomes(figure: str, rows: Ints, labels: Ints, right: Flags, amount: str) -> Outcomes:
            items = Items(right.astype(float), labels, rows, {})
            return Outcomes(figure, items, amount, lambda some: self._truth_examples(rows[some]))

        def of_labels(figure: str, own: Flags, other: Flags) -> Outcomes:
            rows, labels = np.nonzero(own & counts[:, None])
            amount = N_("{count:,} labels of {images:,} samples")
            return outcomes(figure, rows, labels, other[rows, labels], amount)

        if isinstance(samples, MultiLabel):
            truth, predicted = samples.truth, samples.predictions
            return [of_labels("recall", truth, predicted), of_labels("precision", predicted, truth)]
        rows, amount = np.flatnonzero(counts), N_("{count:,} samples")
        return [outcomes("accuracy", rows, samples.truth[rows], samples.right()[rows], amount)]

    def _item_paths(self) -> list[Any]:
        samples = self._samples
        return list((samples.keys if samples.pictures is None else samples.pictures).tolist())

    def _group_of_each(self, groups: Any) -> list[Any]:
        samples = self._samples
        if callable(groups):
            return list(map(groups, samples.keys.tolist()))
        if isinstance(groups, Mapping):
            keys = _plain_keys(samples.keys)
            known = KeyList(dict.fromkeys(keys), Message("the result"))
            return list(map(values_by_key(known, groups, "groups", "sample").get, keys))
        if isinstance(groups, str) or not np.iterable(groups):
            raise InputError(
                "group_by takes a value per sample, not {groups!r:.80}.", groups=groups
            )
        values = to_numpy(groups).tolist() if hasattr(groups, "shape") else list(groups)
        return _by_position(values, samples, "groups", groups)

    def _read_attributes(
        self, table: Any, options: Any, only: str | None = None
    ) -> tuple[Attributes, list[InputWarning]]:
        from hitmiss.classification.pairing import by_position_warning, read_attributes
        from hitmiss.formats.tables import is_frame

        samples, skip = self._samples, self._truth_columns()
        columns, is_by_id = read_attributes(table, samples.ids, options, skip, only)
        if is_by_id:
            return columns, []
        # Arrays and lists have no ids, so their order is meant.
        is_meant = is_frame(table) or (samples.ids is None and not skip)
        by_row = {name: _by_position(one, samples, "attributes") for name, one in columns.items()}
        return by_row, [] if is_meant else [by_position_warning(table)]

    def _truth_examples(self, rows: Ints) -> list[Example]:
        return self._examples.show_truths(rows)

    def _tables(self) -> Iterator[tuple[str, Table]]:
        if isinstance(self._source, Samples):
            yield "outcomes", self.outcomes()

    def _resampler(self) -> Resampler:
        if isinstance(self._source, Totals):
            samples = _samples_behind(self._source)
            return sample_resampler(samples, samples.headline_class, self.beta)
        return sample_resampler(self._with_predictions, self._source.headline_class, self.beta)

    def _binary_scores(self) -> tuple[Flags, Floats] | None:
        source = self._source
        if isinstance(source, Totals) or source.scores is None or source.weights is not None:
            return None
        if (positive := source.headline_class) is None:
            return None
        return source.members(positive), source.class_scores(positive)

    @cached_property
    def _truth_checksum(self) -> str | None:
        """Without ids, the counts say all that is known of the truth."""
        source = self._source
        if isinstance(source, Totals) or source.ids is None or len(source) > _MAX_CHECKSUM_ROWS:
            return None
        return super()._truth_checksum

    def _truth_items(self) -> tuple[Table, Flags]:
        return self._samples.truth_table(), self._with_predictions.right()


def _samples_behind(totals: Totals) -> Samples:
    """Make samples that give the same matrix, which is all that one model's bootstrap needs."""
    matrix = totals.matrix
    if not isinstance(matrix, ConfusionMatrix) or totals.is_weighted:
        raise InputError(
            "Intervals need the samples, but only weighted or multi-label counts were kept. "
            "Evaluate the labels themselves, or give the accumulator ids=."
        )
    if matrix.total > MAX_RESAMPLED:
        raise InputError(
            "Intervals from counts take at most {limit:,} samples.", limit=MAX_RESAMPLED
        )
    cells = matrix._cells
    return SingleLabel(
        labels=tuple(totals.labels),
        truth=np.repeat(cells.truth, cells.amount),
        predicted=np.repeat(cells.predicted, cells.amount),
        positive=totals.positive,
    )


def _chosen_rows(samples: Samples, wanted: Any) -> Ints:
    """Find the rows that a mask, or a list of the samples' `keys`, chooses."""
    chosen = checked_selection(wanted, "sample", len(samples))
    if is_mask(chosen):
        mask = np.array(chosen.values)[chosen.codes].tolist()
        rows = np.flatnonzero(_by_position(mask, samples, Message("The mask"), wanted))
    else:
        own = _plain_keys(samples.keys)
        ignored = [] if samples.ignored is None else _plain_keys(samples.ignored.keys)
        known = KeyList(dict.fromkeys(own + ignored), Message("the result"))
        found = set(find_keys(known, KeyList(chosen.values, Message("the slice")), "sample"))
        rows = np.flatnonzero([key in found for key in own])
    if not len(rows):
        raise InputError("The slice holds only samples that were left out.")
    return rows


def _plain_keys(keys: Array) -> list[Key]:
    return [key if isinstance(key, int | str) else str(key) for key in keys.tolist()]


def _by_position(values: list[Any], samples: Samples, name: str, given: Any = None) -> list[Any]:
    """Give each sample its value from a list, which may hold some for the ignored samples too.

    `given` is the user's own object, whose index may show another order.
    """
    if samples.ignored is not None and len(values) == len(samples.ignored.flags):
        values = list(compress(values, ~samples.ignored.flags))
    if len(values) != len(samples):
        raise InputError(
            "{name} has {values} for {items}.",
            name=name,
            values=counted(len(values), "value"),
            items=counted(len(samples), "sample"),
        )
    if samples.sorted_by_id:
        raise InputError(
            "{name} would pair with the samples by position, but an accumulator sorts its samples "
            "by id. Give slice the ids, and group_by a dict of id to value.",
            name=name,
        )
    if _is_indexed_in_another_order(given, samples):
        raise InputError(
            "{name} would pair with the samples by position, but its index holds their ids in "
            "another order. Give slice the ids, and group_by a dict of id to value.",
            name=name,
        )
    return values


def _is_indexed_in_another_order(series: Any, samples: Samples) -> bool:
    index: Any = getattr(series, "index", None)
    # A range is what pandas gives rows that have no names.
    if samples.ids is None or not hasattr(index, "tolist") or hasattr(index, "step"):
        return False
    ids, keys = samples.ids.tolist(), index.tolist()
    own = set(ids)
    return bool(own.issubset(keys) and ids != [key for key in keys if key in own])
