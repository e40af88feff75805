"""A protocol as data: what overlaps, who may take whom, and which AP follows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from hitmiss.base.arrays import to_floats, to_number
from hitmiss.base.errors import InputError, Notice, require_choice

PROTOCOLS = ("coco", "voc", "voc07")
DEFAULT_CAP = 100
MAX_IOU_THRESHOLDS = 60
MAX_SIZE_RANGES = 16

SizeRange = tuple[float, float]

_COCO_IOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())
_COCO_ALL_SIZES = (0.0, 1e10)
_COCO_SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, 1e10)}
_AP_RULES = {"coco": "COCO, 101 points", "voc": "VOC, all points", "voc07": "VOC07, 11 points"}


@dataclass(frozen=True)
class Protocol:
    name: str
    iou: float
    """The threshold behind the matrix, the counts and the curves."""
    ap_ious: tuple[float, ...]
    """The thresholds that AP is averaged over."""
    size_ranges: tuple[tuple[str, SizeRange], ...]
    """The first one holds all sizes."""
    max_detections: int | None
    notices: tuple[Notice, ...] = ()

    @property
    def is_voc(self) -> bool:
        """VOC counts pixels inclusively, and gives a prediction no second choice."""
        return self.name != "coco"

    @property
    def ap_rule(self) -> str:
        return _AP_RULES[self.name]

    @property
    def ious(self) -> tuple[float, ...]:
        """Every threshold to match at, `ap_ious` first."""
        return tuple(dict.fromkeys((*self.ap_ious, self.iou)))

    def least_overlap(self, iou: float) -> float:
        """COCO lets identical boxes match at IoU 1 whatever the rounding."""
        return iou if self.is_voc else min(iou, 1 - 1e-10)


def make_protocol(
    name: str = "coco",
    iou: float = 0.5,
    max_detections: int | None = DEFAULT_CAP,
    iou_thresholds: Sequence[float] | None = None,
    size_ranges: Mapping[str, SizeRange] | None = None,
) -> Protocol:
    require_choice("protocol", name, PROTOCOLS)
    iou, cap = _checked_iou(iou), _checked_cap(max_detections)
    ap_ious = None if iou_thresholds is None else _checked_ious(iou_thresholds)
    if name == "coco":
        sizes = _COCO_SIZES if size_ranges is None else _checked_sizes(size_ranges)
        ranges = (("all", _COCO_ALL_SIZES), *sizes.items())
        return Protocol(name, iou, ap_ious or _COCO_IOUS, ranges, cap, _cap_notices(name, cap))
    if size_ranges is not None:
        raise InputError(f"The {name} protocol has no size ranges. Use protocol coco.")
    any_size = (("all", (-math.inf, math.inf)),)
    return Protocol(name, iou, ap_ious or (iou,), any_size, None, _cap_notices(name, cap))


def _cap_notices(protocol: str, cap: int | None) -> tuple[Notice, ...]:
    if cap == DEFAULT_CAP or (cap is None and protocol != "coco"):
        return ()
    if protocol != "coco":
        return (Notice("cap-unused", f"The {protocol} protocol has no cap, so {cap} is unused."),)
    message = (
        f"The cap is {cap or 'lifted'}. pycocotools will differ: its first figure reads a cap "
        "of 100 whatever it is told."
    )
    return (Notice("cap-changed", message),)


def _checked_iou(iou: float) -> float:
    iou = to_number(iou, "An IoU threshold")
    if not 0 < iou <= 1:
        raise InputError(f"An IoU threshold cannot be {iou:g}. Give a share above 0, up to 1.")
    return iou


def _checked_ious(ious: Sequence[float]) -> tuple[float, ...]:
    checked = tuple(map(_checked_iou, to_floats(ious, "iou_thresholds").ravel().tolist()))
    if not 0 < len(checked) <= MAX_IOU_THRESHOLDS or len(set(checked)) < len(checked):
        raise InputError(f"iou_thresholds must hold 1 to {MAX_IOU_THRESHOLDS} different values.")
    return checked


def _checked_cap(cap: object) -> int | None:
    if cap is None:
        return None
    if not isinstance(cap, Integral) or int(cap) < 1:
        raise InputError(f"max_detections cannot be {cap!r}. Give a whole number from 1 up.")
    return int(cap)


def _checked_sizes(ranges: Mapping[str, SizeRange]) -> dict[str, SizeRange]:
    if not isinstance(ranges, Mapping) or len(ranges) > MAX_SIZE_RANGES:
        raise InputError(f"size_ranges must map at most {MAX_SIZE_RANGES} names to (low, high).")
    checked = {}
    for name, given in ranges.items():
        bounds = to_floats(given, f"The size range {name!r}")
        if bounds.shape != (2,) or not bounds[0] <= bounds[1]:
            raise InputError(f"The size range {name!r} must be two areas, low first: {given!r}.")
        checked[str(name)] = (float(bounds[0]), float(bounds[1]))
    return checked
