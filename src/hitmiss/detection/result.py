"""A detector's result: views of one match."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.base.name_pairs import NameList, find_keys, values_by_key
from hitmiss.base.options import option_name
from hitmiss.detection.analysis.cells import Entries, entries_at, kept_at
from hitmiss.detection.analysis.curves import image_roc, threshold_curve
from hitmiss.detection.analysis.error_types import error_table
from hitmiss.detection.analysis.listings import box_table, image_table, outcome_table, truth_table
from hitmiss.detection.analysis.resampling import image_resampler
from hitmiss.detection.analysis.summary import Summary, summarize
from hitmiss.detection.examples import ObjectExamples, SceneImages, truth_examples
from hitmiss.detection.inputs.diagnosis.repeats import Repeats, find_repeats
from hitmiss.detection.inputs.diagnosis.slices import slice_notices
from hitmiss.detection.inputs.diagnosis.unknown_classes import unknown_class_notices
from hitmiss.detection.inputs.scene import Scene
from hitmiss.detection.matching.match import Match, match_scene
from hitmiss.detection.protocols.rules import ALL_SIZES, Protocol
from hitmiss.detection.views import DetectionViews, error_bars, error_section
from hitmiss.metrics.calibration import Calibration, are_probabilities, calibrate
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.curves import Curve, FrocCurve, RocCurve
from hitmiss.metrics.rates import average
from hitmiss.metrics.resampling import Resampler
from hitmiss.metrics.subsets import is_mask, listed, positions_by_group
from hitmiss.report.table import Table
from hitmiss.report.views.charts import CurveKind, Curves
from hitmiss.report.views.examples import Example
from hitmiss.report.views.model import ModelView
from hitmiss.results.result import Score
from hitmiss.results.scored import ScoredResult
from hitmiss.results.views.task import TaskViews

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
    def micro_curve(self) -> Curve:
        return threshold_curve(self.match, None)

    @cached_property
    def error_types(self) -> Table:
        return error_table(self.match)

    @cached_property
    def repeats(self) -> Repeats:
        return find_repeats(self.match.scene)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DetectionResult(ScoredResult):
    """What `evaluate_detection` returns. Every view is derived from one stored match."""

    task: ClassVar[str] = "detection"
    _views: ClassVar[type[TaskViews]] = DetectionViews
    _main_average: ClassVar[str] = "micro"
    _default_score: ClassVar[float] = DEFAULT_SCORE

    _analyses: _Analyses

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

    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> ConfusionMatrix:
        labels = self._match.scene.labels
        cells = self._entries(score).cells(len(labels))
        return ConfusionMatrix._from_cells(
            cells, labels, background=True, zero_division=zero_division
        )

    def curve(self, label: Key | None = None) -> Curve:
        if label is None:
            return self._analyses.micro_curve
        return threshold_curve(self._match, self._find_class(label))

    def roc(self, label: Key | None = None) -> RocCurve:
        """ROC per image: is the class present, judged by its best score there."""
        return image_roc(self._match, None if label is None else self._find_class(label))

    def froc(self, label: Key | None = None) -> FrocCurve:
        """Recall against false positives per image, for one class or for all."""
        curve, images = self.curve(label), len(self._match.scene.images)
        return FrocCurve(curve.label, curve.thresholds, curve.tp, curve.fp, curve.support, images)

    def calibration(self, *, bins: int = 10) -> Calibration:
        """Score against the share of hits, over the predictions that the threshold keeps."""
        match = self._match
        rows = kept_at(match, self._thresholds()) & (match.is_hit | match.is_false)
        return calibrate(match.scene.predictions.score[rows], match.is_hit[rows], None, bins)

    def error_types(self) -> Table:
        """TIDE's six types, over all scores: `type`, `count` and `ap_gain` at the IoU in use."""
        return self._analyses.error_types

    def examples(
        self, *, truth: Key | None, predicted: Key | None, score: Score | None = None
    ) -> Table:
        """Exactly the boxes in one cell, most confident first. None is the background."""
        background = len(self._match.scene.labels)
        row, column = (
            background if at is None else self._find_class(at) for at in (truth, predicted)
        )
        entries = self._entries(score)
        in_cell = (entries.truth_class == row) & (entries.predicted_class == column)
        return box_table(self._match.scene, entries.take(in_cell))

    def outcomes(self, score: Score | None = None) -> Table:
        """Every box of both sides once; a matched pair shares a row."""
        return outcome_table(self._match, self._thresholds(score))

    def per_image(self, score: Score | None = None) -> Table:
        """Each image's hits, confusions, misses and false alarms, most errors first."""
        return image_table(self._match.scene, self._entries(score))

    def slice(self, images: Iterable[Key]) -> Self:
        """The full result for some images, given by id or by file name."""
        wanted = listed(images, "image", len(self._match.scene.images))
        if is_mask(wanted):
            raise InputError(
                "slice takes image ids or file names, not a mask. List the images to keep."
            )
        found = set(find_keys(self._image_names, NameList(wanted.values, "slice")))
        return self._on_images([index for index, key in enumerate(self.images) if key in found])

    def group_by(
        self, groups: Mapping[Any, Hashable] | Callable[[Key], Hashable]
    ) -> dict[Any, Self]:
        """A full result for each value of an image attribute.

        `groups` maps images (ids or file names) to values, or is a function of the image id.
        Images that a mapping leaves out form the group None.
        """
        images = self.images
        if isinstance(groups, Mapping):
            values = map(values_by_key(self._image_names, groups, "groups").get, images)
        elif callable(groups):
            values = map(groups, images)
        else:
            raise InputError(
                "group_by takes a dict of image to value, or a function of the image id, not a "
                f"{type(groups).__name__}. For a series indexed by image, give its to_dict()."
            )
        return {group: self._on_images(at) for group, at in positions_by_group(values).items()}

    def at(self, score: Score | None = None, *, beta: float | None = None) -> Self:
        return super().at(score, beta=beta)._with_warnings()

    def _on_images(self, positions: list[int]) -> Self:
        chosen = np.zeros(len(self._match.scene.images), bool)
        chosen[positions] = True
        match = self._match.on_images(chosen)
        scene = replace(match.scene, notices=tuple(slice_notices(match.scene)))
        return replace(self, _analyses=_Analyses(replace(match, scene=scene)))._with_warnings()

    def _with_warnings(self) -> Self:
        """Those that count something are counted on these images, at this threshold."""
        match = self._match
        warnings = (
            *match.scene.notices,
            *self._unknown_class_notices(),
            *self._analyses.repeats.notices(),
            *match.protocol.notices,
            *cut_notices(_over_cap(match), match.protocol),
        )
        return replace(self, warnings=warnings)

    def _unknown_class_notices(self) -> tuple[Notice, ...]:
        scene = self._match.scene
        if scene.truth_classes is None or not scene.truth_classes.lacks(scene.labels).any():
            return ()
        predicted = np.bincount(scene.predictions.label, minlength=len(scene.labels))
        if scene.left_out is not None:
            # The protocol has taken out the predictions of classes that nobody looked for.
            predicted = np.maximum(predicted, scene.truth_classes.lacks(scene.labels))
        cells = self._entries(None).cells(len(scene.labels))
        return unknown_class_notices(
            scene.labels, scene.truth_classes, predicted, cells, self.score
        )

    @cached_property
    def _image_names(self) -> NameList:
        scene = self._match.scene
        return NameList(scene.images, "the truth", scene.file_names)

    def _entries(self, score: Score | None) -> Entries:
        return entries_at(self._match, self._thresholds(score))

    def _settings(self) -> dict[str, Any]:
        return describe_settings(self._match.protocol) | dict(self._match.scene.settings)

    def _class_metrics(self) -> dict[str, Array]:
        return dict(self._analyses.summary.per_class)

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        sections: dict[str, Any] = {"inputs": count_inputs(self._match, self._thresholds())}
        if details:
            aucs = np.array([self.roc(label).auc for label in self.labels])
            classes = Table({"name": self.labels, "auc": aucs})
            sections["image_roc"] = {
                "micro": self.roc().auc,
                "macro": average(aucs),
                "classes": classes,
            }
            sections["froc"] = self.froc()._landmarks()
            sections["error_types"] = self.error_types()
            sections["worst_images"] = self.per_image()[:_WORST_IMAGES]
            if are_probabilities(self._scores()):
                calibration = self.calibration()
                sections["calibration"] = {"ece": calibration.ece, "bins": calibration.to_table()}
        return sections

    def _scores(self) -> Floats:
        return self._match.scene.predictions.score

    def _curve_labels(self) -> list[Key]:
        return self.labels

    def _tables(self) -> Iterator[tuple[str, Table]]:
        yield "outcomes", self.outcomes()
        yield "images", self.per_image()
        yield "error_types", self.error_types()
        yield "froc", self.froc().to_table()

    def _resampler(self) -> Resampler:
        return image_resampler(self._match, self._thresholds(), self.beta)

    def _truth_items(self) -> tuple[Table, Flags]:
        match, scene = self._match, self._match.scene
        found = np.zeros(len(scene.truths), bool)
        found[match.hits.truth[kept_at(match, self._thresholds())[match.hits.prediction]]] = True
        rows = np.flatnonzero(~match.ignored_truths[ALL_SIZES])
        return truth_table(scene, rows), found[rows]

    def _truth_examples(self, rows: Ints) -> list[Example]:
        counted_truths = np.flatnonzero(~self._match.ignored_truths[ALL_SIZES])
        return truth_examples(self._match.scene, counted_truths[rows])

    def _images(self) -> SceneImages:
        return SceneImages(self._match.scene)

    def _curve_kinds(self) -> Mapping[CurveKind, Callable[[Any], Curve | RocCurve | FrocCurve]]:
        return {**super()._curve_kinds(), "froc": self.froc}

    def _curves_view(self) -> Curves:
        iou = f"At IoU {self._match.protocol.iou:g}."
        notes: dict[CurveKind, str] = {
            "pr": iou,
            "roc": "Per image: is the class present?",
            "froc": iou,
        }
        return super()._curves_view()._replace(notes=notes, roc_title="ROC per image")

    def _model_view(self, views: TaskViews) -> ModelView:
        model, iou = super()._model_view(views), self._match.protocol.iou
        return model._replace(
            reliability=model.reliability and model.reliability._replace(setting=model.setting),
            examples=ObjectExamples(self._match.scene, self._entries),
            bars={**model.bars, "errors": lambda: error_bars(self.error_types(), iou)},
            sections=lambda: [error_section(self.error_types(), iou)],
        )


def evaluate_scene(
    scene: Scene, protocol: Protocol, *, score: Score = DEFAULT_SCORE, beta: float = 1.0
) -> DetectionResult:
    analyses = _Analyses(match_scene(scene, protocol))
    return DetectionResult(
        _analyses=analyses, _score=score, beta=beta, warnings=()
    )._with_warnings()


def cut_notices(cut: int, protocol: Protocol) -> tuple[Notice, ...]:
    message = (
        f"The cap of {protocol.max_detections} per {protocol.cap_scope} cut "
        f"{counted(cut, 'prediction')}, which can understate AP. "
        f"Raise {option_name('max_detections')}."
    )
    return (Notice("max-detections", message),) if cut else ()


def describe_settings(protocol: Protocol) -> dict[str, Any]:
    return {
        "protocol": protocol.name,
        "iou": protocol.iou,
        "max_detections": protocol.max_detections,
        "cap_scope": protocol.cap_scope,
        "min_size": protocol.min_size,
        "ap_rule": protocol.ap_rule.title,
        "iou_thresholds": protocol.ap_ious,
        "size_ranges": dict(protocol.named_sizes),
    }


def count_inputs(match: Match, thresholds: Floats) -> dict[str, int]:
    """How much came in, and how much of it is in no cell although the threshold keeps it."""
    uncounted = kept_at(match, thresholds) & match.within_cap & ~(match.is_hit | match.is_false)
    cut, dropped = (int(np.sum(counts)) for counts in match.scene.left_out or (0, 0))
    return {
        "images": len(match.scene.images),
        "truths": len(match.scene.truths),
        "predictions": len(match.scene.predictions) + cut + dropped,
        "ignored_truths": int(np.count_nonzero(match.ignored_truths[ALL_SIZES])),
        "ignored_predictions": int(np.count_nonzero(uncounted)),
        "over_cap": _over_cap(match),
        "dropped_predictions": dropped,
    }


def _over_cap(match: Match) -> int:
    left_out = match.scene.left_out
    return int(left_out.over_cap.sum() if left_out else np.count_nonzero(~match.within_cap))
