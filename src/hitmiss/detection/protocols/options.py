"""The table of protocols, and what a user may change in one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from hitmiss.base.arrays import to_floats, to_number
from hitmiss.base.errors import InputError, Notice, require_choice
from hitmiss.base.options import option, option_name
from hitmiss.detection.protocols.coco import COCO, COCO_KEYPOINTS
from hitmiss.detection.protocols.dota import DOTA
from hitmiss.detection.protocols.lvis import LVIS, LVIS_FIXED
from hitmiss.detection.protocols.openimages import OPEN_IMAGES
from hitmiss.detection.protocols.rules import Protocol, SizeRange
from hitmiss.detection.protocols.voc import VOC, VOC07
from hitmiss.geometry.conversions import GEOMETRIES

PROTOCOLS = (COCO, COCO_KEYPOINTS, VOC, VOC07, DOTA, LVIS, LVIS_FIXED, OPEN_IMAGES)
DEFAULT_SCORE = 0.25
MAX_IOU_THRESHOLDS = 60
MAX_SIZE_RANGES = 16


class _DefaultCap(int):
    """The default cap. It reads 100, as for COCO's boxes, and means whatever the protocol has."""


DEFAULT_CAP = _DefaultCap(100)


def make_protocol(
    name: str = "coco",
    iou: float = 0.5,
    max_detections: int | None = DEFAULT_CAP,
    iou_thresholds: Sequence[float] | None = None,
    size_ranges: Mapping[str, SizeRange] | None = None,
    *,
    geometry: str | None = None,
    min_size: float | None = None,
) -> Protocol:
    standard = _standard(name, geometry)
    is_default = isinstance(max_detections, _DefaultCap)
    cap = standard.max_detections if is_default else _checked_cap(max_detections)
    changes: dict[str, Any] = {"iou": _checked_iou(iou), "notices": _cap_notices(standard, cap)}
    if min_size is not None:
        changes["min_size"] = _checked_min_size(min_size)
    if geometry is not None:
        changes["geometries"] = (geometry,)
    if standard.max_detections is not None:
        changes["max_detections"] = cap
    if iou_thresholds is not None:
        changes["iou_thresholds"] = _checked_ious(iou_thresholds)
    if size_ranges is not None:
        if not standard.named_sizes:
            raise InputError(
                f"The {name} protocol has no size ranges. Use {option('protocol', 'coco')}."
            )
        changes["named_sizes"] = tuple(_checked_sizes(size_ranges).items())
    return replace(standard, **changes)


def _standard(name: str, geometry: str | None) -> Protocol:
    require_choice(option_name("protocol"), name, dict.fromkeys(each.name for each in PROTOCOLS))
    variants = [protocol for protocol in PROTOCOLS if protocol.name == name]
    if geometry is None:
        return variants[0]
    require_choice(option_name("geometry"), geometry, GEOMETRIES)
    for protocol in variants:
        if geometry in protocol.geometries:
            return protocol
    raise InputError(
        f"The {name} protocol does not score {GEOMETRIES[geometry]}. Use "
        f"{option('protocol', 'coco')}."
    )


def _cap_notices(standard: Protocol, cap: int | None) -> tuple[Notice, ...]:
    if cap == standard.max_detections or (cap == DEFAULT_CAP and not standard.max_detections):
        return ()
    if standard.max_detections is None:
        message = f"The {standard.name} protocol has no cap, so {cap} is unused."
        return (Notice("cap-unused", message),)
    if standard.cap_scope != "image and class":
        return ()
    message = (
        f"The cap is {cap or 'lifted'}. pycocotools will differ: its first figure reads a cap "
        f"of {standard.max_detections} whatever it is told."
    )
    return (Notice("cap-changed", message),)


def _checked_min_size(side: float) -> float:
    name = option_name("min_size")
    side = to_number(side, name)
    if not 0 <= side <= 1e5:
        raise InputError(f"{name} cannot be {side:g}. Give a side in pixels, from 0 to 100,000.")
    return side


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
        raise InputError(
            f"{option_name('max_detections')} cannot be {cap!r}. Give a whole number from 1 up."
        )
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
