"""A detector judged as a binary classifier of images: is there anything on it?"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Floats, Ints, count_earlier_equals
from hitmiss.base.categorical import Key, KeyIndex, keys_at
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import N_, _, ngettext
from hitmiss.base.text import format_rate
from hitmiss.classification.examples import SampleExamples
from hitmiss.classification.ranking import (
    UNSCORED,
    Areas,
    ClassScores,
    areas_under,
    without_unscored,
)
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import Samples, SingleLabel
from hitmiss.classification.suspects import suspect_labels
from hitmiss.classification.views import ClassificationViews
from hitmiss.detection.analysis.cells import NO_BOX, counted_at, values_at
from hitmiss.detection.examples import SceneImages, shapes_at
from hitmiss.detection.matching import Match, Slicer
from hitmiss.detection.protocols import ALL_SIZES
from hitmiss.detection.views import DetectionViews
from hitmiss.inputs.images import KeyList, find_keys, values_by_key
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.metrics.curves import Curve, OpenRocCurve, OverkillCurve, RocCurve
from hitmiss.metrics.rates import ratio
from hitmiss.metrics.resampling import Resampler
from hitmiss.report.table import Table
from hitmiss.report.views import (
    Block,
    CountsView,
    Example,
    MatrixView,
    ModelView,
    Section,
    Shape,
    Term,
    TextTable,
    Tile,
)
from hitmiss.results.document import OK_OR_NG
from hitmiss.results.itemized import NamedImages, checked_selection, is_mask
from hitmiss.results.scored import CurveMakers, ScoredResult
from hitmiss.results.views import TaskViews, as_terms, in_ascii, rates_there, suspects_section

_TRUTHS_SHOWN = 10
_RATES = ("miss_rate", "overkill_rate")
_TERMS = {
    "miss_rate": (N_("The share of NG images that pass."), N_("FN / (TP + FN)")),
    "overkill_rate": (N_("The share of OK images that are rejected."), N_("FP / (FP + TN)")),
}
_SETTINGS_OF_OBJECTS = ("ap_rule", "iou_thresholds", "size_ranges", "class_ids")
_MISS_RATES = (0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.001, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageSamples(SingleLabel):
    """Images as samples, with file names as `pictures`. One with no prediction is `UNSCORED`."""

    @classmethod
    def of(cls, match: Match, thresholds: Floats | None) -> Self:
        """Judge the images. With a threshold per class, the answers are stored as given."""
        scene, images = match.scene, len(match.scene.images)
        truth = np.bincount(scene.truths.image[~match.ignored_truths[ALL_SIZES]], None, images) > 0
        predicted = None
        if thresholds is not None:
            kept = counted_at(match, thresholds)
            predicted = (np.bincount(scene.predictions.image[kept], None, images) > 0).view(np.int8)
        return cls(
            labels=(False, True),
            truth=truth.view(np.int8),
            predicted=predicted,
            scores=values_at(scene.predictions.score, _best_predictions(match), UNSCORED),
            weights=None,
            ids=keys_at(scene.images, np.arange(images)),
            pictures=np.array([scene.file_names.get(key, "") for key in scene.images], object),
            positive=1,
        )

    @cached_property
    def whole_curve(self) -> Curve:
        """The curve with a last point for the unscored images, which no threshold reaches."""
        return self.ranking(1).curve()

    @property
    def given_scores(self) -> Floats:
        scores = self.require_scores()
        given: Floats = scores[scores != UNSCORED]
        return given

    def with_lowest_scores(self) -> Self:
        """Give the unscored images the lowest score, for what needs a number from each."""
        lowest = 0 if are_probabilities(self.given_scores) else self.given_scores.min()
        return replace(self, scores=np.maximum(self.require_scores(), lowest))

    def ranking(self, position: int | None) -> ClassScores:
        return _PartlyScored(*super().ranking(position))

    def claims(self) -> ClassScores:
        label, scores, members, _weights = self.ranking(1)
        return ClassScores(label, self.given_scores, members[scores != UNSCORED], None)

    def listing(self, rows: Ints, **columns: Any) -> Table:
        if "score" in columns:
            columns["score"] = np.where(columns["score"] == UNSCORED, np.nan, columns["score"])
        assert self.pictures is not None
        names = self.pictures[rows]
        return super().listing(rows, file_name=np.where(names == "", None, names), **columns)  # type: ignore[call-overload]


class ImageExamples(SampleExamples):
    """The images of each cell. A sample's row is its image's position in the scene."""

    def __init__(self, predictions_at: Callable[[float | None], Samples], match: Match) -> None:
        super().__init__(predictions_at, has_images=True)
        self._match = match

    def show_truths(self, rows: Ints) -> list[Example]:
        samples = self._predictions_at(None).take(rows)
        both = zip(self.show_rows(rows, Table({})), samples.right(), samples.truth, strict=True)
        return [example._replace(reason=_outcome(right, truth)) for example, right, truth in both]

    def show_rows(self, rows: Ints, table: Table) -> list[Example]:
        """Show each image with its truths and its best prediction, in place of the table."""
        scene = self._match.scene
        truths = np.flatnonzero(
            ~self._match.ignored_truths[ALL_SIZES] & np.isin(scene.truths.image, rows)
        )
        truths = truths[count_earlier_equals(scene.truths.image[truths]) < _TRUTHS_SHOWN]
        on_image: dict[int, list[Shape | None]] = {image: [] for image in rows.tolist()}
        for row, shape in zip(truths, shapes_at(scene, scene.truths, truths), strict=True):
            on_image[scene.truths.image[row]].append(shape)
        predicted = shapes_at(scene, scene.predictions, self._best[rows])
        return [
            Example(
                image,
                [shape for shape in (*on_image[image], best) if shape],
                reason="" if best else _("no prediction"),
            )
            for image, best in zip(rows.tolist(), predicted, strict=True)
        ]

    def _class_name(self, label: object) -> str:
        return OK_OR_NG[str(label)]

    @cached_property
    def _best(self) -> Ints:
        return _best_predictions(self._match)


class ImageLevelViews(ClassificationViews):
    """What the reports of OK or NG per image say."""

    title = N_("OK or NG per image")
    options = DetectionViews.options
    lead_rates = _RATES
    class_words: ClassVar[Mapping[str, str]] = OK_OR_NG

    def answer(self) -> str:
        return self.stated({key: self.document[key] for key in _RATES}, self.threshold())

    def opening(self) -> str:
        return _("OK or NG per image: {sizes}", sizes=self.truth_size())

    def truth_size(self) -> str:
        without, with_object = (row["support"] for row in self.document["classes"])
        return ngettext(
            "{count:,} image, {ng:,} NG and {ok:,} OK",
            "{count:,} images, {ng:,} NG and {ok:,} OK",
            without + with_object,
            ng=with_object,
            ok=without,
        )

    def facts(self) -> list[str]:
        return [
            _("An image is NG if it has an object, and else OK."),
            _("Its score is that of its best prediction, of any class and in any place."),
            *DetectionViews(self.document).facts(),
        ]

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        metrics = self.overall_metrics()
        figures = self.figures(
            {key: metrics[key] for key in (*_RATES, "accuracy", "roc_auc", "ap")}
        )
        blocks: list[Block] = [figures, *self._counts()]
        yield Section("summary", _("Summary"), blocks, in_ascii(self.threshold()))
        if not matrix.per_label:
            yield Section("matrix", "", [matrix])
        yield from self.trade_off_section()
        yield from self.best_threshold_section()
        if details:
            yield from self.calibration_section()

    def trade_off_section(self) -> Iterator[Section]:
        if "thresholds_from" in self.settings or not (points := self.document["overkill_curve"]):
            return
        rows = [
            [point["score_text"], *(format_rate(point[key]) for key in _RATES)] for point in points
        ]
        header = list(map(self.title_of, ("threshold", *_RATES)))
        scores = [point["score"] for point in points]
        blocks: list[Block] = [TextTable(header, rows, names=0, scores=scores)]
        if unreachable := self.document["inputs"]["positives_without_prediction"]:
            blocks.append(
                _(
                    "NG images with no prediction, missed at any threshold: {count:,}.",
                    count=unreachable,
                )
            )
        remark = _("the highest threshold for each miss rate")
        yield Section(
            "overkill_curve", _("Misses against overkill"), blocks, remark, at_threshold=False
        )

    def tiles(self) -> Iterator[Tile]:
        for key, note in zip(_RATES, self._counts(), strict=True):
            yield Tile(self.title_of(key).capitalize(), format_rate(self.document[key]), note)
        yield Tile(_("Accuracy"), format_rate(self.document["accuracy"]), self.threshold())
        yield Tile("ROC AUC", format_rate(self.summary["roc_auc"]), _("NG against OK"))

    def terms(self) -> dict[str, Term]:
        return as_terms(_TERMS) | super().terms()

    def overall_metrics(self) -> Mapping[str, float | None]:
        return {**{key: self.document[key] for key in _RATES}, **super().overall_metrics()}

    def _counts(self) -> Iterator[str]:
        without, with_object = self.document["classes"]
        missed, overkilled = with_object["fn"], with_object["fp"]
        yield _(
            "Missed: {count:,} of {total:,} NG images.", count=missed, total=with_object["support"]
        )
        if without["support"]:
            yield _(
                "Overkill: {count:,} of {total:,} OK images.",
                count=overkilled,
                total=without["support"],
            )
        else:
            yield _("The overkill rate needs images without objects in the truth.")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImageLevelResult(NamedImages, ClassificationResult):
    """What a detector's `image_level()` returns: a binary classifier's result, sample by image.

    True (NG) is an image with an object, and False (OK) one without. An image with no prediction is
    False at every threshold.

    Attributes:
        beta: The beta of the F-scores that it reports.
        warnings: What may be wrong with the input, each with a `code` and a `message`.
    """

    _views: ClassVar[type[TaskViews]] = ImageLevelViews

    _source: ImageSamples
    _match: Match

    @property
    def miss_rate(self) -> float:
        """FN / (TP + FN): the share of NG images that pass, at the threshold in use."""
        counts = self.confusion()[True]
        return float(ratio(counts.fn, counts.support))

    @property
    def overkill_rate(self) -> float:
        """FP / (FP + TN): the share of OK images that are rejected, at the threshold in use."""
        return float(self.confusion()[True].false_positive_rate)

    def overkill_curve(self) -> OverkillCurve:
        """The miss rate against the overkill rate.

        Returns:
            The curve, with one point for each distinct score of an image.
        """
        roc = self.roc()
        return OverkillCurve(roc.label, roc.thresholds, roc.tp, roc.fp, roc.support, roc.negatives)

    def curve(self, label: Key | None = None) -> Curve:
        if label is not None:
            self._source.class_scores(self._find_class(label))
        return without_unscored(self._source.whole_curve)

    def roc(self, label: Key | None = None) -> RocCurve:
        negatives = int(np.count_nonzero(self._source.truth == 0))
        return OpenRocCurve._from_curve(self.curve(label), negatives)

    def label_issues(self) -> Table:
        """The images whose label, NG or OK, the model doubts. The detector's result names objects.

        Returns:
            The columns of a classifier's `label_issues`. No prediction is the lowest score.
        """
        return suspect_labels(self._source.with_lowest_scores())

    def slice(self, samples: Any) -> Self:
        """The evaluation of some of the images.

        Args:
            samples: Their ids or file names. Or True or False for each image.

        Returns:
            A full result.
        """
        wanted = checked_selection(samples, "image", len(self._source))
        if not is_mask(wanted):
            samples = find_keys(self._image_names, KeyList(wanted.values, "slice"))
        return super().slice(samples)

    def group_by(self, groups: Any) -> dict[Any, Self]:
        """An evaluation for each value of an image attribute, such as the production line.

        Args:
            groups: A value for each image, a dict of image (id or file name) to value, or a
                function of the image id. Images that a dict leaves out form the group None.

        Returns:
            Value to full result.
        """
        return super().group_by(groups)

    def _group_of_each(self, groups: Any) -> list[Any]:
        if isinstance(groups, Mapping):
            groups = values_by_key(self._image_names, groups, "groups").get
        return super()._group_of_each(groups)

    @cached_property
    def _find_class(self) -> KeyIndex:
        return KeyIndex(self.labels, "class", {False: "OK", True: "NG"})

    @property
    def _image_names(self) -> KeyList:
        return self._match.scene.image_names()

    def _rates(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in _RATES}

    def _on_items(self, rows: Any) -> Self:
        return replace(super()._on_items(rows), _match=self._slicer.on_images(np.asarray(rows)))

    @cached_property
    def _slicer(self) -> Slicer:
        return Slicer(self._match)

    def _headline(self) -> dict[str, float]:
        return self._rates() | super()._headline()

    def _scores(self) -> Floats:
        return self._source.given_scores

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        keys, source = super()._task_keys(matrix, details), self._source
        unreachable = np.count_nonzero(source.members(1) & (source.scores == UNSCORED))
        keys["inputs"]["positives_without_prediction"] = unreachable
        return self._rates() | keys | {"overkill_curve": list(self._landmarks())}

    def _landmarks(self) -> Iterator[dict[str, Any]]:
        """Yield the first point within each usual miss rate, or as near to it as any comes."""
        curve = self.overkill_curve()
        if not (len(curve) and curve.support):
            return
        budgets = np.maximum(_MISS_RATES, curve.miss_rate[-1])
        for point in curve.to_table()[np.unique(np.searchsorted(-curve.miss_rate, -budgets))]:
            score = point["threshold"]
            rates = {key: point[key] for key in _RATES}
            yield {"score": score, "score_text": self._score_text(score), **rates}

    def _tables(self) -> Iterator[tuple[str, Table]]:
        yield from super()._tables()
        yield "overkill", self.overkill_curve().to_table()

    def _resampler(self) -> Resampler:
        """Add the two rates after the first metric. Each is what one class's recall lacks."""
        plain = super()._resampler()
        recalls = [plain.metrics.index(("recall", label)) for label in (True, False)]

        def measure(weights: Ints) -> Floats:
            values = plain.measure(weights)
            return np.insert(values, 1, 1 - values[recalls])

        deciding, *others = plain.metrics
        metrics = [deciding, *((key, None) for key in _RATES), *others]
        return plain._replace(metrics=metrics, measure=measure)

    def _curve_kinds(self) -> CurveMakers:
        return {"overkill": lambda label: self.overkill_curve(), "pr": self.curve, "roc": self.roc}

    def _model_view(self, views: TaskViews) -> ModelView:
        assert isinstance(views, ImageLevelViews)
        model = super()._model_view(views)

        def counts_at(score: float | None) -> CountsView:
            counts = model.counts_at(score)
            return counts._replace(headline={**counts.headline, **self._at(score)._rates()})

        if advice := model.advice:
            rates = counts_at(advice.threshold.score).headline
            advice = advice._replace(text=rates_there(rates, views.title_of("f_score")))
        choices = list(views.trade_off_section())
        return model._replace(counts_at=counts_at, advice=advice, choices=choices, bars={})

    def _suspects_section(self) -> list[Section]:
        return [suspects_section(*self._examples.show_suspects(self._source.with_lowest_scores()))]

    @cached_property
    def _examples(self) -> ImageExamples:
        return ImageExamples(lambda score: self._at(score)._with_predictions, self._match)

    def _images(self) -> SceneImages:
        return SceneImages(self._match.scene)


def judge_images(match: Match, detector: ScoredResult, thresholds: Floats) -> ImageLevelResult:
    """Judge each image as OK or NG. `thresholds` are the detector's, for each class."""
    is_per_class, settings = isinstance(detector.score, Mapping), detector._settings()
    return ImageLevelResult(
        _source=ImageSamples.of(match, thresholds if is_per_class else None),
        _match=match,
        _score=None if is_per_class else detector.score,
        _miss_cost=detector._miss_cost,
        _thresholds_from=detector._thresholds_from,
        _input_settings={"image_level": True}
        | {key: value for key, value in settings.items() if key not in _SETTINGS_OF_OBJECTS},
        beta=detector.beta,
        warnings=(*detector.warnings, *_unchecked_warnings(match)),
    )


class _PartlyScored(ClassScores):
    """Scores of which some are `UNSCORED`, so that the areas come from the curve."""

    def areas(self) -> Areas:
        return areas_under(self.curve())


def _best_predictions(match: Match) -> Ints:
    """Find each image's best prediction that counts, or give NO_BOX."""
    rows = match.ranking.best_first(match.is_hit | match.is_false)
    images, first = np.unique(match.scene.predictions.image[rows], return_index=True)
    best = np.full(len(match.scene.images), NO_BOX)
    best[images] = rows[first]
    return best


def _outcome(is_right: bool, has_object: bool) -> str:
    if has_object:
        return _("rejected") if is_right else _("missed")
    return _("passed") if is_right else _("overkill")


def _unchecked_warnings(match: Match) -> Iterator[InputWarning]:
    left_out, protocol = match.scene.left_out, match.protocol
    if protocol.verified_by and left_out is not None and left_out.dropped.any():
        yield InputWarning(
            "protocol",
            "Under {protocol}, a prediction of a class that was not checked on its image "
            "rejects no image, so the overkill rate may be too low. To count them all, give "
            "--protocol=coco.",
            protocol=protocol.name,
        )
