"""pycocotools' `params`, and the protocol that they stand for."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from hitmiss.base.arrays import to_floats
from hitmiss.base.errors import InputError, Notice, require_choice
from hitmiss.detection.protocols.options import make_protocol
from hitmiss.detection.protocols.rules import Protocol
from hitmiss.geometry.keypoints import COCO_SIGMAS

GEOMETRY_OF = {"bbox": "box", "segm": "mask", "keypoints": "keypoints"}


class Params:
    """The settings of a `COCOeval`, under pycocotools' names and with its defaults.

    Args:
        iouType: "bbox", "segm" or "keypoints".

    Attributes:
        imgIds: The images to evaluate.
        catIds: The classes to evaluate.
        iouThrs: The IoU thresholds, all above 0.
        recThrs: The recalls at which precision is read, in rising order.
        maxDets: The caps on predictions per image and class.
        areaRng: The low and the high area of each size range.
        areaRngLbl: The names of those ranges.
        useCats: 0 counts all classes as one.
        kpt_oks_sigmas: For keypoints, how far off each joint may be.
    """

    def __init__(self, iouType: str = "segm") -> None:
        require_choice("iouType", iouType, GEOMETRY_OF)
        standard = make_protocol(geometry=GEOMETRY_OF[iouType])
        self.iouType = iouType
        self.imgIds: Any = []
        self.catIds: Any = []
        self.iouThrs: Any = np.array(standard.ap_ious)
        self.recThrs: Any = np.array(standard.ap_rule.recall_points)
        self.maxDets: Any = [*standard.recall_caps, standard.max_detections]
        self.areaRng: Any = list(map(list, standard.size_ranges))
        self.areaRngLbl: Any = ["all", *(name for name, _ in standard.named_sizes)]
        self.useCats: Any = 1
        self.useSegm: Any = None
        if iouType == "keypoints":
            self.kpt_oks_sigmas: Any = np.array(COCO_SIGMAS)


def protocol_of(params: Any) -> Protocol:
    """It matches up to the largest cap. The figures for the others follow from that match."""
    require_choice("params.iouType", params.iouType, GEOMETRY_OF)
    caps = list(params.maxDets)
    if not caps or not all(isinstance(cap, Integral) and int(cap) > 0 for cap in caps):
        raise InputError(f"params.maxDets must list whole numbers from 1 up, not {caps}.")
    points = to_floats(params.recThrs, "params.recThrs")
    if points.ndim != 1 or not len(points) or not (np.diff(points, prepend=0) >= 0).all():
        raise InputError("params.recThrs must list recalls that rise from 0 or more.")
    ranges = to_floats(params.areaRng, "params.areaRng")
    if ranges.shape[1:] != (2,) or not len(ranges):
        raise InputError("params.areaRng must list ranges, each of a low and a high area.")
    names = list(params.areaRngLbl)[: len(ranges)]
    if len(set(names)) < len(ranges):
        names = list(map(str, range(len(ranges))))
    protocol = make_protocol(
        max_detections=max(caps),
        iou_thresholds=params.iouThrs,
        size_ranges=dict(zip(names[1:], ranges[1:], strict=True)),
        geometry=GEOMETRY_OF[params.iouType],
    )
    rule = protocol.ap_rule._replace(
        title=f"COCO, {len(points)} points", recall_points=tuple(points.tolist())
    )
    notices = _cap_notices(params.iouType, caps)
    return replace(protocol, all_sizes=tuple(ranges[0].tolist()), ap_rule=rule, notices=notices)


def _cap_notices(kind: str, caps: list[int]) -> tuple[Notice, ...]:
    if kind == "keypoints":
        message = "params.maxDets lacks 20, so all stats are -1, as in pycocotools. See .result."
        return () if 20 in caps else (Notice("cap-changed", message),)
    message = (
        f"params.maxDets lacks 100, so stats[0] is the AP at the largest cap, {max(caps)}. "
        "pycocotools will differ: it gives -1."
    )
    return () if 100 in caps else (Notice("cap-changed", message),)
