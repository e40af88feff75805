"""A detector's result: views of one match."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import _
from hitmiss.detection.analysis.cells import CellFinder, Entries, counted_at, kept_at
from hitmiss.detection.analysis.curves import Summary, image_roc, summarize, threshold_curve
from hitmiss.detection.analysis.error_types import error_table
from hitmiss.detection.analysis.resampling import headline_aps, image_resampler
from hitmiss.detection.analysis.suspects import KINDS, Suspects, find_suspects
from hitmiss.detection.analysis.tables import (
    example_table,
    image_table,
    joint_table,
    outcome_parts,
    suspect_table,
    truth_table,
)
from hitmiss.detection.analysis.weak_spots import object_outcomes
from hitmiss.detection.diagnosis.result_warnings import (
    Repeats,
    cap_warnings,
    find_repeats,
    slice_warnings,
    unknown_class_warnings,
)
from hitmiss.detection.examples import ObjectExamples, SceneImages
from hitmiss.detection.matching import Match, Slicer, match_scene
from hitmiss.detection.protocols import ALL_SIZES, Protocol
from hitmiss.detection.scene import Scene
from hitmiss.detection.views import DetectionViews
from hitmiss.geometry.search import TooManyPairs
from hitmiss.inputs.images import KeyList
from hitmiss.inputs.options import Score
from hitmiss.metrics.calibration import Calibration, calibrate
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.curves import Curve, FrocCurve, RocCurve
from hitmiss.metrics.rates import average
from hitmiss.metrics.resampling import Resampler
from hitmiss.metrics.thresholds import choose_threshold
from hitmiss.report.table import Table
from hitmiss.report.views import Example, ModelView, Section
from hitmiss.results.document import class_ids
from hitmiss.results.itemized import ImageResult
from hitmiss.results.scored import CurveMakers, ScoredResult
from hitmiss.results.views import TaskViews, suspects_section
from hitmiss.results.weak_spots import Outcomes

if TYPE_CHECKING:
    from hitmiss.detection.image_level import ImageLevelResult

DEFAULT_SCORE = 0.25

_WORST_IMAGES = 10


@dataclass(eq=False)
class _Analyses:
    """What depends on no threshold, worked out on first use and shared by `at`'s copies."""

    match: Match

    @cached_property
    def summary(self) -> Summary:
        return summarize(self.match)

    @cached_property
    def finder(self) -> CellFinder:
        return CellFinder(self.match)

    @cached_property
    def slicer(self) -> Slicer:
        return Slicer(self.match)

    @cached_property
    def micro_curve(self) -> Curve:
        return threshold_curve(self.scored_match, None)

    @property
    def scored_match(self) -> Match:
        """The match, for an analysis that needs scores."""
        if not self.match.scene.has_scores:
            raise InputError(
                "The predictions have no scores, so there are no thresholds, curves or suspect "
                "labels."
            )
        return self.match

    @cached_property
    def best_score(self) -> float:
        """The threshold with the best F1, or without a hit one that keeps every prediction."""
        if not (curve := self.micro_curve).support or not len(curve):
            return float(self.match.scene.predictions.score.min(initial=0))
        return choose_threshold(curve, 1.0, None, None)

    @cached_property
    def error_types(self) -> Table:
        return error_table(self.match)

    @cached_property
    def suspects(self) -> Suspects:
        return find_suspects(self.scored_match)

    @cached_property
    def repeats(self) -> Repeats:
        return find_repeats(self.match.scene)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DetectionResult(ScoredResult, ImageResult):
    """What `evaluate_detection` returns. Every view is derived from one stored match.

    Attributes:
        beta: The beta of the F-scores that it reports.
        warnings: What may be wrong with the input, each with a `code` and a `message`.

    Examples:
        >>> import hitmiss as hm
        >>> truth = hm.Boxes(images=[1], labels=["cat"], boxes=[[0, 0, 10, 10]])
        >>> found = hm.Boxes(images=[1], labels=["dog"], boxes=[[0, 0, 10, 9]], scores=[0.8])
        >>> result = hm.evaluate_detection(truth, found)
        >>> result.examples(truth="cat", predicted="dog")[0]["iou"]
        0.9
    """

    task: ClassVar[str] = "detection"
    _views: ClassVar[type[TaskViews]] = DetectionViews
    _main_average: ClassVar[str] = "micro"

    _analyses: _Analyses
    _usual_score: float = DEFAULT_SCORE
    """The threshold wherever the user gives none."""
    _is_score_given: bool = True
    _nms_trials: Table | None = None

    @property
    def _default_score(self) -> float:  # type: ignore[override]
        return self._usual_score

    @property
    def _match(self) -> Match:
        return self._analyses.match

    @property
    def labels(self) -> list[Key]:
        return list(self._match.scene.labels)

    @property
    def images(self) -> list[Key]:
        """The truth's image ids."""
        return list(self._match.scene.images)

    @property
    def summary(self) -> dict[str, float]:
        return dict(self._analyses.summary.metrics)

    @property
    def nms(self) -> float | None:
        """The overlap at which NMS was applied, as given or as chosen. None if it was not."""
        settings = self._match.scene.settings
        nms: float | None = settings.get("decided", {}).get("best_nms", settings.get("nms"))
        return nms

    def _headline(self) -> dict[str, float]:
        return headline_aps(self._match)

    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> ConfusionMatrix:
        cells = self._analyses.finder.cells(self._thresholds(score))
        return ConfusionMatrix._from_cells(
            cells, self._match.scene.labels, background=True, zero_division=zero_division
        )

    def curve(self, label: Key | None = None) -> Curve:
        if label is None:
            return self._analyses.micro_curve
        return threshold_curve(self._analyses.scored_match, self._find_class(label))

    def roc(self, label: Key | None = None) -> RocCurve:
        """The ROC of class presence: is the class on the image, judged by its best score there.

        To pass or reject whole images, use `image_level`.

        Args:
            label: The class. By default all classes together.

        Returns:
            The curve. Its `auc` is the area under it.
        """
        match = self._analyses.scored_match
        return image_roc(match, None if label is None else self._find_class(label))

    def froc(self, label: Key | None = None) -> FrocCurve:
        """Recall against false positives per image.

        Args:
            label: The class. By default all classes together.

        Returns:
            The curve, with one point for each distinct score. Its `cpm` is the FROC score, and it
            has the `log_average_miss_rate`.
        """
        curve, images = self.curve(label), len(self._match.scene.images)
        return FrocCurve(curve.label, curve.thresholds, curve.tp, curve.fp, curve.support, images)

    def calibration(self, *, bins: int = 10) -> Calibration:
        """Score against the share of hits, over the predictions that the threshold keeps.

        Args:
            bins: How many equal bins of score to use, from 1 to 10,000.

        Returns:
            The reliability curve. Its `ece` is the expected calibration error.
        """
        match = self._analyses.scored_match
        rows = counted_at(match, self._thresholds())
        return calibrate(match.scene.predictions.score[rows], match.is_hit[rows], None, bins)

    def error_types(self) -> Table:
        """Where AP is lost: TIDE's six types of error, over all scores.

        Returns:
            The columns `type`, `count` and `ap_gain`, which is the AP at the IoU in use that fixing
            that type alone would gain.
        """
        return self._analyses.error_types

    def nms_trials(self) -> Table:
        """What `nms="best"` has tried. A part of the images has no trials of its own.

        Returns:
            The columns `nms`, `predictions` (how many it keeps), `ap` and `best_f1` (the highest
            micro F1 at any score threshold).
        """
        if self._nms_trials is None:
            raise InputError("This result has no trials of NMS. Evaluate with --nms=best.")
        return self._nms_trials

    def joints(self, score: Score | None = None) -> Table:
        """For keypoints: how well each joint is placed on the objects that were found.

        Args:
            score: A threshold, or a dict of class to threshold. By default the one in use.

        Returns:
            The columns `joint`, `count` (the hits whose truth has it labelled) and `similarity`
            (its mean over those, from 0 to 1).
        """
        return joint_table(self._match, self._thresholds(score))

    def examples(
        self, *, truth: Key | None, predicted: Key | None, score: Score | None = None
    ) -> Table:
        """Exactly the objects that one cell of the matrix counts.

        Args:
            truth: The cell's true class, or None for false alarms.
            predicted: The cell's predicted class, or None for misses.
            score: A threshold, or a dict of class to threshold. By default the one in use.

        Returns:
            The columns of `outcomes`, without `outcome`. The most confident come first.
        """
        background = len(self._match.scene.labels)
        row, column = (
            background if label is None else self._find_class(label) for label in (truth, predicted)
        )
        entries = self._entries(score)
        in_cell = (entries.truth_class == row) & (entries.predicted_class == column)
        return example_table(self._match.scene, entries.take(in_cell))

    def outcomes(self, score: Score | None = None) -> Table:
        """What became of every object of both sides. A matched pair shares a row.

        Args:
            score: A threshold, or a dict of class to threshold. By default the one in use.

        Returns:
            The columns `image`, `file_name`, `outcome`, `truth`, `predicted`, `score`, `iou`,
            `truth_box` and `predicted_box`. A box is the upright one around the shape.
        """
        return next(outcome_parts(self._analyses.finder, self._thresholds(score), sys.maxsize))

    def label_issues(self) -> Table:
        """The true labels that are suspect, since the model confidently says otherwise.

        They are suspects and no more: look at each. A model that was trained on these images has
        learnt their wrong labels, which hides them. The threshold plays no part.

        Returns:
            The columns `image`, `file_name`, `kind`, `suspicion` (0.1 to 1, highest first),
            `truth`, `suggested`, `score`, `iou`, `truth_box`, `suggested_box`, `annotation` (the
            label's id, or None) and `source` (its file, and its line or record). `kind` is
            "missing label", "wrong class", "badly placed" or "repeated label".
        """
        return suspect_table(self._match.scene, self._analyses.suspects)

    def image_level(self) -> "ImageLevelResult":
        """The detector as a judge of whole images: NG (True) with any object, else OK (False).

        An image's score is that of its best prediction, of any class and in any place. One with no
        prediction is never rejected. What the protocol ignores plays no part.

        Returns:
            A binary `ClassificationResult` at the threshold in use, which also has `miss_rate`,
            `overkill_rate` and `overkill_curve()`.
        """
        from hitmiss.detection.image_level import judge_images

        judged = judge_images(self._match, self, self._thresholds())
        # Without scores, any prediction rejects its image.
        return judged if self._match.scene.has_scores else judged.at(1)

    def per_image(self, score: Score | None = None) -> Table:
        """Each image's counts, most errors first.

        Args:
            score: A threshold, or a dict of class to threshold. By default the one in use.

        Returns:
            The columns `image`, `file_name`, `errors`, `hits`, `confused`, `missed` and
            `false_alarms`.
        """
        return image_table(self._match.scene, self._entries(score))

    def at(
        self,
        score: Score | None = None,
        *,
        beta: float | None = None,
        miss_cost: float | None = None,
    ) -> Self:
        result = super().at(score, beta=beta, miss_cost=miss_cost)
        is_given = self._is_score_given or score is not None
        return replace(result, _is_score_given=is_given)._with_warnings()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_analyses": _Analyses(self._match)}

    def _on_items(self, positions: list[int]) -> Self:
        match = self._analyses.slicer.on_images(np.array(positions, np.int64))
        scene = replace(match.scene, warnings=tuple(slice_warnings(match.scene)))
        analyses = _Analyses(replace(match, scene=scene))
        return replace(self, _analyses=analyses, _nms_trials=None)._with_warnings()

    def _with_warnings(self) -> Self:
        """Count anew the warnings that depend on the images and the threshold."""
        match = self._match
        warnings = (
            *match.scene.warnings,
            *self._unknown_class_warnings(),
            *self._analyses.repeats.warnings(),
            *cap_warnings(_count_over_cap(match), match.protocol),
        )
        return replace(self, warnings=warnings)

    def _unknown_class_warnings(self) -> tuple[InputWarning, ...]:
        scene = self._match.scene
        if not (is_unknown := scene.truth_classes.lacks(scene.labels)).any():
            return ()
        predicted = np.bincount(scene.predictions.label, minlength=len(scene.labels))
        if scene.left_out is not None:
            # The protocol has taken out the predictions of classes that nobody looked for.
            predicted = np.maximum(predicted, is_unknown)
        cells = self._analyses.finder.cells(self._thresholds())
        return unknown_class_warnings(scene, predicted, cells, self.score)

    @cached_property
    def _image_names(self) -> KeyList:
        return self._match.scene.image_names()

    def _optional_tables(self) -> dict[str, Table]:
        """Give those that only some evaluations have, for JSON and CSV."""
        tables = {"joints": self.joints()} if self._match.scene.truths.shapes.has_joints else {}
        return tables if self._nms_trials is None else tables | {"nms_trials": self._nms_trials}

    def _entries(self, score: Score | None) -> Entries:
        return self._analyses.finder.entries(self._thresholds(score))

    def _checked_score(self, score: Score) -> Score:
        if not self._match.scene.has_scores:
            raise InputError("The predictions have no scores. Leave --score out.")
        return super()._checked_score(score)

    def _thresholds(self, score: Score | None = None) -> Floats:
        if score is None and not self._match.scene.has_scores:
            return np.zeros(len(self.labels))
        return super()._thresholds(score)

    def _settings(self) -> dict[str, Any]:
        protocol, scene, score = self._match.protocol, self._match.scene, self._score
        is_partly_given = isinstance(score, Mapping) and len(score) < len(self.labels)
        is_chosen = not scene.has_probabilities and protocol.default_score is None
        if is_chosen and (is_partly_given or not self._is_score_given):
            scene = scene.with_decisions({"score": self._score_text(self._usual_score)})
        ids = class_ids(scene.labels, scene.class_numbers)
        return _protocol_settings(protocol) | dict(scene.settings) | {"class_ids": ids}

    def _class_metrics(self) -> dict[str, Array]:
        return dict(self._analyses.summary.per_class)

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        keys: dict[str, Any] = {"inputs": count_inputs(self._match, self._thresholds())}
        keys |= self._optional_tables()
        if details and self._match.scene.has_scores:
            aucs = np.array([self.roc(label).auc for label in self.labels])
            classes = Table({"name": self.labels, "auc": aucs})
            keys["image_roc"] = {
                "micro": self.roc().auc,
                "macro": average(aucs),
                "classes": classes,
            }
            keys["froc"] = self.froc()._landmarks()
            rows = [{"name": label} | self.froc(label)._scores() for label in self.labels]
            keys["froc_scores"] = self.froc()._scores() | {"classes": rows}
            keys["error_types"] = self.error_types()
            keys["worst_images"] = self.per_image()[:_WORST_IMAGES]
            if self._match.scene.has_probabilities:
                calibration = self.calibration()
                keys["calibration"] = {"ece": calibration.ece, "bins": calibration.to_table()}
        return keys

    def _scores(self) -> Floats | None:
        return self._match.scene.predictions.score if self._match.scene.has_scores else None

    def _curve_labels(self) -> list[Key]:
        return self.labels if self._match.scene.has_scores else []

    def _tables(self) -> Iterator[tuple[str, Table | Iterator[Table]]]:
        yield "outcomes", outcome_parts(self._analyses.finder, self._thresholds())
        yield "images", self.per_image()
        yield "error_types", self.error_types()
        if self._match.scene.has_scores:
            yield "froc", self.froc().to_table()
        yield from self._optional_tables().items()

    def _resampler(self) -> Resampler:
        return image_resampler(self._match, self._thresholds(), self.beta)

    def _truth_items(self) -> tuple[Table, Flags]:
        match, scene = self._match, self._match.scene
        found = np.zeros(len(scene.truths), bool)
        found[match.hits.truth[kept_at(match, self._thresholds())[match.hits.prediction]]] = True
        rows = np.flatnonzero(~match.ignored_truths[ALL_SIZES])
        return truth_table(scene, rows), found[rows]

    def _weak_spot_outcomes(self) -> list[Outcomes]:
        return object_outcomes(self._match.scene, self._entries(None), self._examples)

    @property
    def _truth_file(self) -> Path:
        return Path(self._match.scene.truth_origin.name)

    def _truth_examples(self, rows: Ints) -> list[Example]:
        counted_truths = np.flatnonzero(~self._match.ignored_truths[ALL_SIZES])
        return self._examples.show_truths(counted_truths[rows])

    @cached_property
    def _examples(self) -> ObjectExamples:
        return ObjectExamples(self._analyses.finder, self._thresholds)

    def _images(self) -> SceneImages:
        return SceneImages(self._match.scene)

    def _curve_kinds(self) -> CurveMakers:
        return {**super()._curve_kinds(), "froc": self.froc}

    def _model_view(self, views: TaskViews) -> ModelView:
        assert isinstance(views, DetectionViews)
        model = views.completed(super()._model_view(views), self.error_types)
        return model._replace(
            examples=self._examples, sections=lambda: [*model.sections(), self._suspects_section()]
        )

    def _suspects_section(self) -> Section:
        try:
            suspects = self._analyses.suspects
        except InputError as reason:
            # Nobody asked for them, so they must not cost the page. Only damaged input does.
            if self._match.scene.has_scores and not isinstance(reason, TooManyPairs):
                raise
            return Section("label_issues", _("No suspect labels were sought"), [str(reason)])
        kinds = np.array(KINDS)[suspects.kind]
        return suspects_section(len(kinds), partial(self._examples.show_suspects, suspects), kinds)


def evaluate_scene(
    scene: Scene, protocol: Protocol, *, score: Score | None = None, beta: float = 1.0
) -> DetectionResult:
    """Match a scene, and give the result that reports it at `score`."""
    analyses = _Analyses(match_scene(scene, protocol))
    if (usual := protocol.default_score) is None:
        usual = DEFAULT_SCORE if scene.has_probabilities else analyses.best_score
    result = DetectionResult(
        _analyses=analyses,
        _score=usual if score is None and scene.has_scores else score,
        _usual_score=usual,
        _is_score_given=score is not None,
        beta=beta,
        warnings=(),
    )
    return result._with_warnings()


def _protocol_settings(protocol: Protocol) -> dict[str, Any]:
    """Give the protocol's part of the report's `settings`."""
    return {
        "protocol": protocol.name,
        "iou": protocol.iou,
        "iou_must_exceed": protocol.must_exceed,
        "max_detections": protocol.max_detections,
        "cap_scope": protocol.cap_scope,
        "cap_covers_counts": protocol.caps_counts or protocol.cap_scope != "image and class",
        "ap_rule": protocol.ap_rule.title,
        "iou_thresholds": protocol.ap_ious,
        "size_ranges": dict(protocol.named_sizes),
    }


def count_inputs(match: Match, thresholds: Floats) -> dict[str, int]:
    """Count what came in, and what is in no cell although the threshold keeps it."""
    uncounted = kept_at(match, thresholds) & match.within_cap & ~(match.is_hit | match.is_false)
    cut, dropped = (int(np.sum(counts)) for counts in match.scene.left_out or (0, 0))
    return {
        "images": len(match.scene.images),
        "truths": len(match.scene.truths),
        "predictions": len(match.scene.predictions) + cut + dropped,
        "ignored_truths": int(np.count_nonzero(match.ignored_truths[ALL_SIZES])),
        "ignored_predictions": int(np.count_nonzero(uncounted)),
        "over_cap": _count_over_cap(match),
        "dropped_predictions": dropped,
    }


def _count_over_cap(match: Match) -> int:
    left_out = match.scene.left_out
    return int(left_out.over_cap.sum() if left_out else np.count_nonzero(~match.capped.within_cap))
