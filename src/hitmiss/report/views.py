"""What a result of either task has to show, for the plots and the HTML report alike."""

from collections.abc import Mapping
from typing import Any

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.metrics.calibration import Calibration
from hitmiss.report.traces import AnyCurve
from hitmiss.results.result import Result
from hitmiss.results.scored import ScoredResult


def has_default_curve(result: ScoredResult) -> bool:
    """A classifier of three or more classes has curves for single classes only."""
    return result._scores() is not None


def curve_of(result: Any, kind: str, label: Key | None) -> AnyCurve:
    curve: AnyCurve = getattr(result, kind if kind in ("roc", "froc") else "curve")(label)
    return curve


def calibration_of(result: ScoredResult) -> Calibration | None:
    """None where the result has no scores, or they are no probabilities."""
    try:
        return result.calibration()
    except InputError:
        return None


def average_areas(document: Mapping[str, Any], average: str) -> dict[str, float | None]:
    """The summary's areas that are this average of the classes' own."""
    if document["task"] != "detection" and document["settings"].get("ap_average") != "macro":
        return {}
    summary, suffix = document["summary"], "" if average == "macro" else f"_{average}"
    return {at: summary[at + suffix] for at in ("roc_auc", "ap", "ap50") if at + suffix in summary}


def ap_rule(result: Result) -> str:
    settings = result._settings()
    rule = str(settings.get("ap_rule", "step sum"))
    if not (ious := settings.get("iou_thresholds")):
        return rule
    return f"{rule}, IoU {ious[0]:g}" + (f" to {ious[-1]:g}" if len(ious) > 1 else "")


def operating_point(result: Result) -> str:
    """Such as "score ≥ 0.25, IoU ≥ 0.5"; empty where no threshold applies."""
    parts = []
    if isinstance(result.score, float):
        parts.append(f"score ≥ {threshold_text(result, result.score)}")
    elif result.score is not None:
        parts.append("a threshold per class")
    if iou := result._settings().get("iou"):
        parts.append(f"IoU ≥ {iou:g}")
    return ", ".join(parts)


def threshold_text(result: Result, score: float) -> str:
    return result._score_text(score)
