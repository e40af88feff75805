"""The result of judging each image as one sample."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.coded import Key, KeyIndex
from hitmiss.base.errors import Notice
from hitmiss.base.name_pairs import NameList, find_keys, values_by_key
from hitmiss.base.options import option
from hitmiss.classification.ranking import UNSCORED, reachable
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.suspects import suspect_labels
from hitmiss.detection.analysis.slicing import Slicer
from hitmiss.detection.image_level.examples import ImageExamples
from hitmiss.detection.image_level.samples import ImageSamples
from hitmiss.detection.image_level.views import RATES, ImageLevelViews
from hitmiss.detection.images import SceneImages
from hitmiss.detection.matching.match import Match
from hitmiss.metrics.curves import Curve, OpenRocCurve, OverkillCurve, RocCurve
from hitmiss.metrics.rates import ratio
from hitmiss.metrics.resampling import Resampler
from hitmiss.metrics.subsets import is_mask, listed
from hitmiss.report.table import Table
from hitmiss.report.views.model import ModelView
from hitmiss.report.views.sections import Section
from hitmiss.results.scored import CurveMakers, ScoredResult
from hitmiss.results.views.rows import suspects_section
from hitmiss.results.views.task import TaskViews

_OF_THE_DETECTOR_S_AP = ("ap_rule", "iou_thresholds", "size_ranges")
_MISS_RATES = (0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.001, 0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImageLevelResult(ClassificationResult):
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
        return reachable(self._source.whole_curve)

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
        wanted = listed(samples, "image", len(self._source))
        if not is_mask(wanted):
            samples = list(find_keys(self._image_names, NameList(wanted.values, "slice")))
        return super().slice(samples)

    def group_by(self, groups: Any) -> dict[Any, Self]:
        """An evaluation for each value of an image attribute, such as the production line.

        Args:
            groups: A value for each image, a dict of image (id or file name) to value, or a
                function of the image id. Images that a dict leaves out form the group None.

        Returns:
            Value to full result.
        """
        if isinstance(groups, Mapping):
            groups = values_by_key(self._image_names, groups, "groups").get
        return super().group_by(groups)

    @cached_property
    def _find_class(self) -> KeyIndex:
        return KeyIndex(self.labels, "class", {False: "OK", True: "NG"})

    @property
    def _image_names(self) -> NameList:
        return NameList(self._match.scene.images, "the truth", self._match.scene.file_names)

    def _on_rows(self, rows: Ints) -> Self:
        return replace(super()._on_rows(rows), _match=self._slicer.on_images(rows))

    @cached_property
    def _slicer(self) -> Slicer:
        return Slicer(self._match)

    def _scores(self) -> Floats:
        return self._source.given_scores

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        keys, source = super()._task_keys(matrix, details), self._source
        unreachable = np.count_nonzero(source.members(1) & (source.scores == UNSCORED))
        keys["inputs"]["positives_without_prediction"] = unreachable
        rates = {key: getattr(self, key) for key in RATES}
        return rates | keys | {"overkill_curve": list(self._landmarks())}

    def _landmarks(self) -> Iterator[dict[str, Any]]:
        """The first point within each usual miss rate, or as near to it as any comes."""
        curve = self.overkill_curve()
        if not (len(curve) and curve.support):
            return
        budgets = np.maximum(_MISS_RATES, curve.miss_rate[-1])
        for point in curve.to_table()[np.unique(np.searchsorted(-curve.miss_rate, -budgets))]:
            score = point["threshold"]
            rates = {key: point[key] for key in RATES}
            yield {"score": score, "score_text": self._score_text(score), **rates}

    def _tables(self) -> Iterator[tuple[str, Table]]:
        yield from super()._tables()
        yield "overkill", self.overkill_curve().to_table()

    def _resampler(self) -> Resampler:
        """Each rate is what one class's recall lacks. They follow the deciding metric."""
        plain = super()._resampler()
        recalls = [plain.metrics.index(("recall", label)) for label in (True, False)]

        def measure(weights: Ints) -> Floats:
            values = plain.measure(weights)
            return np.insert(values, 1, 1 - values[recalls])

        deciding, *others = plain.metrics
        metrics = [deciding, *((key, None) for key in RATES), *others]
        return plain._replace(metrics=metrics, measure=measure)

    def _curve_kinds(self) -> CurveMakers:
        return {"overkill": lambda label: self.overkill_curve(), "pr": self.curve, "roc": self.roc}

    def _model_view(self, views: TaskViews) -> ModelView:
        assert isinstance(views, ImageLevelViews)
        model = super()._model_view(views)
        return model._replace(
            bars={}, sections=lambda: [*views.trade_off_section(), *model.sections()]
        )

    def _suspects_section(self) -> list[Section]:
        return [suspects_section(*self._examples.of_suspects(self._source.with_lowest_scores()))]

    @cached_property
    def _examples(self) -> ImageExamples:
        return ImageExamples(lambda score: self._at(score)._decided, self._match)

    def _images(self) -> SceneImages:
        return SceneImages(self._match.scene)


def judge_images(match: Match, detector: ScoredResult, thresholds: Floats) -> ImageLevelResult:
    """`thresholds` are the detector's, for each class."""
    is_per_class, settings = isinstance(detector.score, Mapping), detector._settings()
    return ImageLevelResult(
        _source=ImageSamples.of(match, thresholds if is_per_class else None),
        _match=match,
        _score=None if is_per_class else detector.score,
        _miss_cost=detector._miss_cost,
        _reading={"image_level": True}
        | {key: value for key, value in settings.items() if key not in _OF_THE_DETECTOR_S_AP},
        beta=detector.beta,
        warnings=(*detector.warnings, *_unchecked_notices(match)),
    )


def _unchecked_notices(match: Match) -> Iterator[Notice]:
    left_out, protocol = match.scene.left_out, match.protocol
    if protocol.verified_by and left_out is not None and left_out.dropped.any():
        yield Notice(
            "protocol",
            f"Under {protocol.name}, a prediction of a class that was not checked on its image "
            "rejects no image, so the overkill rate may be too low. To count them all, give "
            f"{option('protocol', 'coco')}.",
        )
