"""What a detector's report says of its rules and its input, on one machine or on a cluster."""

from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import Notice, counted
from hitmiss.base.options import option_name
from hitmiss.detection.analysis.cells import kept_at
from hitmiss.detection.matching.match import Match
from hitmiss.detection.protocols.rules import ALL_SIZES, Protocol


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
        "iou_must_exceed": protocol.must_exceed,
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
        "over_cap": count_over_cap(match),
        "dropped_predictions": dropped,
    }


def count_over_cap(match: Match) -> int:
    left_out = match.scene.left_out
    return int(left_out.over_cap.sum() if left_out else np.count_nonzero(~match.within_cap))
