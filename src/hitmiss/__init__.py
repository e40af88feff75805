"""Evaluate detectors, segmenters and classifiers: match once, and derive the rest from that."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hitmiss.base import __version__ as __version__

if TYPE_CHECKING:
    from hitmiss import compat as compat
    from hitmiss import distributed as distributed
    from hitmiss.base.errors import InputError as InputError
    from hitmiss.base.errors import InputWarning as InputWarning
    from hitmiss.classification.accumulator import (
        ClassificationAccumulator as ClassificationAccumulator,
    )
    from hitmiss.classification.evaluate import evaluate_classification as evaluate_classification
    from hitmiss.classification.result import ClassificationResult as ClassificationResult
    from hitmiss.comparison.agreement import AgreementResult as AgreementResult
    from hitmiss.comparison.agreement import agree as agree
    from hitmiss.comparison.result import Comparison as Comparison
    from hitmiss.comparison.result import compare as compare
    from hitmiss.comparison.summary import Summary as Summary
    from hitmiss.comparison.summary import summarize as summarize
    from hitmiss.detection.accumulator import DetectionAccumulator as DetectionAccumulator
    from hitmiss.detection.boxes import Boxes as Boxes
    from hitmiss.detection.evaluate import evaluate_detection as evaluate_detection
    from hitmiss.detection.evaluate import read_predictions as read_predictions
    from hitmiss.detection.evaluate import read_truth as read_truth
    from hitmiss.detection.result import DetectionResult as DetectionResult
    from hitmiss.metrics.confusion import ConfusionMatrix as ConfusionMatrix
    from hitmiss.panoptic.accumulator import PanopticAccumulator as PanopticAccumulator
    from hitmiss.panoptic.evaluate import evaluate_panoptic as evaluate_panoptic
    from hitmiss.panoptic.result import PanopticResult as PanopticResult
    from hitmiss.report.table import Table as Table
    from hitmiss.results.given_thresholds import read_thresholds as read_thresholds
    from hitmiss.segmentation.accumulator import SegmentationAccumulator as SegmentationAccumulator
    from hitmiss.segmentation.evaluate import evaluate_segmentation as evaluate_segmentation
    from hitmiss.segmentation.result import SegmentationResult as SegmentationResult

# Names load on first use, so that a program pays only for the parts that it needs.
_HOMES = {
    "AgreementResult": "comparison.agreement",
    "Boxes": "detection.boxes",
    "ClassificationAccumulator": "classification.accumulator",
    "ClassificationResult": "classification.result",
    "Comparison": "comparison.result",
    "ConfusionMatrix": "metrics.confusion",
    "DetectionAccumulator": "detection.accumulator",
    "DetectionResult": "detection.result",
    "InputError": "base.errors",
    "InputWarning": "base.errors",
    "PanopticAccumulator": "panoptic.accumulator",
    "PanopticResult": "panoptic.result",
    "SegmentationAccumulator": "segmentation.accumulator",
    "SegmentationResult": "segmentation.result",
    "Summary": "comparison.summary",
    "Table": "report.table",
    "agree": "comparison.agreement",
    "compare": "comparison.result",
    "evaluate_classification": "classification.evaluate",
    "evaluate_detection": "detection.evaluate",
    "evaluate_panoptic": "panoptic.evaluate",
    "evaluate_segmentation": "segmentation.evaluate",
    "read_predictions": "detection.evaluate",
    "read_thresholds": "results.given_thresholds",
    "read_truth": "detection.evaluate",
    "summarize": "comparison.summary",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in ("compat", "distributed"):
            return import_module(f"hitmiss.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'hitmiss' has no attribute {name!r}")
        return getattr(import_module(f"hitmiss.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*_HOMES, "compat", "distributed"]
