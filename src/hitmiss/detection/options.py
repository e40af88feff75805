"""The options of a detector's evaluation."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from hitmiss.base.arrays import to_floats, to_number
from hitmiss.base.categorical import Key, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_, Message, _, first_few, option_name, sentences
from hitmiss.base.names import normalize_name
from hitmiss.detection.protocols import Protocol, SizeRange, find_protocol
from hitmiss.formats.detection.columns import ReadOptions
from hitmiss.formats.io.images import parse_size
from hitmiss.formats.origin import Fields, PathLike
from hitmiss.geometry.building import GEOMETRY_OF_READING
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES, read_geometry
from hitmiss.inputs.images import read_subset
from hitmiss.inputs.options import (
    FILE,
    FOLDER,
    READING,
    CommonOptions,
    ReadingOptions,
    Score,
    checked_score,
    declare,
    option_group,
)

Sigmas: TypeAlias = float | Sequence[float] | str

MAX_IOU_THRESHOLDS = 60
MAX_SIZE_RANGES = 16


def _checked_sigmas(sigmas: Sigmas) -> tuple[float, ...]:
    given = re.findall(r"[^\s,，]+", sigmas) if isinstance(sigmas, str) else sigmas
    values = to_floats(given, option_name("sigmas")).ravel()
    if not len(values) or not (np.isfinite(values) & (values >= 1e-6)).all():
        raise InputError("--sigmas must be numbers above 0, such as 0.05.")
    return tuple(values.tolist())


def _sigmas_heading(sigmas: Sequence[float]) -> list[str]:
    shown = first_few([f"{sigma:g}" for sigma in sigmas])
    return [_("The joints' sigmas: {sigmas}.", sigmas=shown)] if sigmas else []


def _checked_iou(iou: float) -> float:
    iou = to_number(iou, Message("An IoU threshold"))
    if not 0 < iou <= 1:
        raise InputError(
            "An IoU threshold cannot be {iou:g}. Give a share above 0, up to 1.", iou=iou
        )
    return iou


def _checked_ious(ious: Sequence[float]) -> tuple[float, ...]:
    checked = tuple(map(_checked_iou, to_floats(ious, "iou_thresholds").ravel().tolist()))
    if not 0 < len(checked) <= MAX_IOU_THRESHOLDS or len(set(checked)) < len(checked):
        raise InputError(
            "--iou-thresholds must hold 1 to {most} different values.", most=MAX_IOU_THRESHOLDS
        )
    return checked


def _checked_cap(cap: object) -> int | str:
    if isinstance(cap, str) and cap == "auto":
        return cap
    if not isinstance(cap, Integral) or isinstance(cap, bool) or int(cap) < 1:
        raise InputError(
            "--max-detections cannot be {cap!r}. Give a whole number from 1 up.", cap=cap
        )
    return int(cap)


def _checked_size_ranges(ranges: Mapping[str, SizeRange]) -> dict[str, SizeRange]:
    if not isinstance(ranges, Mapping) or len(ranges) > MAX_SIZE_RANGES:
        raise InputError(
            "--size-ranges must map at most {most} names to (low, high).", most=MAX_SIZE_RANGES
        )
    checked = {}
    for name, given in ranges.items():
        bounds = to_floats(given, f"size_ranges[{name!r}]")
        if bounds.shape != (2,) or not bounds[0] <= bounds[1]:
            raise InputError(
                "The size range {name!r} must be two areas, low first: {given!r}.",
                name=name,
                given=given,
            )
        checked[str(name)] = (float(bounds[0]), float(bounds[1]))
    return checked


def _checked_min_size(side: float) -> float:
    side = to_number(side, option_name("min_size"))
    if not 0 <= side <= 1e5:
        raise InputError(
            "--min-size cannot be {side:g}. Give a side in pixels, from 0 to 100,000.", side=side
        )
    return side


def _checked_nms(nms: object) -> float | str:
    if isinstance(nms, str) and nms.lower() == "best":
        return "best"
    # True would count as 1, which removes nothing.
    if nms is not True:
        with suppress(InputError):
            return _checked_iou(to_number(nms, "nms"))
    raise InputError("--nms cannot be {nms!r}. Give an IoU above 0, up to 1, or best.", nms=nms)


def _nms_heading(nms: float | str) -> list[str]:
    limit = _("NMS here cannot bring back what the model's own NMS removed.")
    if nms == "best":
        return [limit]
    return [sentences([_("Only the predictions that NMS at {nms:g} keeps count.", nms=nms), limit])]


def _checked_offset(offset: object) -> int:
    if not isinstance(offset, Integral):
        raise InputError("--class-offset cannot be {offset!r}. Give a whole number.", offset=offset)
    return int(offset)


def _checked_classes(classes: Any) -> tuple[Key, ...]:
    if isinstance(classes, str):
        classes = [name for name in map(normalize_name, re.split("[,，、]", classes)) if name]
    given = list(classes) if np.iterable(classes) else [classes]
    listed = tuple(dict.fromkeys(encode(given, option_name("classes")).decode().tolist()))
    if not listed:
        raise InputError("--classes lists no class. Name those to keep.")
    return listed


@option_group
class ObjectOptions(ReadingOptions):
    """What applies to the objects of either side."""

    geometry: str | None = declare(
        None,
        "What is scored: keypoints, mask, rotated or box. By default the first of these that "
        "both sides have.",
        flag=(str, "NAME"),
        shared=True,
    )
    images: PathLike | None = declare(
        None,
        "The folder of images, for their sizes and for pictures in reports.",
        flag=FOLDER,
        panel=READING,
    )
    image_size: tuple[float, float] | str | None = declare(
        None,
        "The width and height of images whose size nothing else gives, such as 640x480.",
        flag=(str, "WxH"),
        panel=READING,
        check=parse_size,
    )

    @property
    def chosen_geometry(self) -> str | None:
        """The one to read, if `geometry` says, or a stated layout fits only one."""
        layouts = (getattr(self, f"{side}_boxes", None) for side in ("truth", "pred"))
        own = (GEOMETRY_OF_READING[each] for each in layouts if each in tuple(GEOMETRY_OF_READING))
        return next(own, None) if self.geometry is None else read_geometry(self.geometry)

    def for_side(self, side: Literal["truth", "pred"]) -> ReadOptions:
        """Give what one side's reader needs. Its own options start with the side's name."""
        return ReadOptions(
            predictions=side == "pred",
            geometry=self.chosen_geometry or DEFAULT_GEOMETRY,
            format=getattr(self, f"{side}_format", None),
            box_format=getattr(self, f"{side}_boxes", None),
            fields=getattr(self, f"{side}_fields", None),
            split=getattr(self, "split", None),
            names=self.names,
            images=self.images,
            image_size=self.image_size,
            encoding=self.encoding,
        )


@option_group
class TruthOptions(ObjectOptions):
    """How the truth is read."""

    truth_format: str | None = declare(
        None,
        "The truth's format, such as coco, yolo, voc or table. By default the content decides.",
        flag=(str, "NAME"),
        panel=READING,
    )
    truth_boxes: str | None = declare(
        None,
        "How the truth writes a shape: xyxy, xywh, cxcywh, yxyx or xyxyxyxy, with a final n for "
        "0-1 or -1000 for 0-1000; xywhr (radians) or xywhd (degrees), with -ccw for anticlockwise; "
        "rle-rows for masks; or openpose for joints.",
        flag=(str, "LAYOUT"),
        panel=READING,
    )
    truth_fields: Fields | None = declare(
        None,
        'What the truth\'s columns or keys hold: by name, as in "image=Photo,class=Kind", or in '
        'order, as in "image,x1,y1,x2,y2,class,-".',
        flag=(str, "FIELDS"),
        panel=READING,
    )
    split: str | None = declare(
        None, "The part of a data set to read. By default val.", flag=(str, "NAME"), panel=READING
    )


@option_group
class PredictionOptions(ObjectOptions):
    """How the predictions are read."""

    pred_format: str | None = declare(
        None,
        "The predictions' format. By default the content decides.",
        flag=(str, "NAME"),
        panel=READING,
    )
    pred_boxes: str | None = declare(
        None,
        "How the predictions write a shape, in the same words: such as xyxy, cxcywhn, yxyx-1000, "
        "xywhd-ccw, rle-rows or openpose.",
        flag=(str, "LAYOUT"),
        panel=READING,
    )
    pred_fields: Fields | None = declare(
        None,
        'What the predictions\' columns or keys hold, such as "image=Photo,score=Conf".',
        flag=(str, "FIELDS"),
        panel=READING,
    )


@option_group
class ScoringOptions(ObjectOptions, CommonOptions):
    """What applies to two sides that have been read."""

    always_in_settings: ClassVar = ("class_map", "classes", "class_agnostic", "min_size")

    protocol: str | None = declare(
        None,
        "The rules of matching and of AP: coco, voc, voc07, dota, lvis, lvis-fixed or openimages. "
        "By default coco, unless the truth is that of LVIS, DOTA or Open Images.",
        flag=(str, "NAME"),
        shared=True,
    )
    iou: float = declare(
        0.5,
        "The IoU threshold of the matrix, counts and curves; under VOC, of AP too.",
        flag=(float, "T"),
        check=_checked_iou,
        shared=True,
    )
    max_detections: int | Literal["auto"] | None = declare(
        "auto",
        "A cap on predictions, for every figure. By default only AP and AR have one: under COCO "
        "100 per image and class (20 for keypoints), unless the truth has more. In Python, None "
        "lifts it.",
        flag=(int, "N"),
        check=_checked_cap,
        shared=True,
    )
    iou_thresholds: Sequence[float] | None = declare(
        None,
        "The thresholds that AP averages over, in place of the protocol's.",
        check=_checked_ious,
        shared=True,
    )
    size_ranges: Mapping[str, SizeRange] | None = declare(
        None,
        "Name to (low, high) area, in place of COCO's small, medium and large.",
        check=_checked_size_ranges,
    )
    sigmas: Sigmas | None = declare(
        None,
        "For keypoints, how far off each joint may be: one number, or one per joint. By default "
        "the data set's own, or COCO's for its 17 joints. Any other skeleton needs them.",
        flag=(str, "S,S,..."),
        check=_checked_sigmas,
        heading=_sigmas_heading,
        shared=True,
    )
    class_offset: int | None = declare(
        None,
        "A number to add to the predictions' class numbers.",
        flag=(int, "N"),
        panel=READING,
        check=_checked_offset,
    )
    classes: str | Iterable[Key] | None = declare(
        None,
        'The only classes to keep, after the class map. "truth" keeps those that the truth has.',
        flag=(str, "A,B,..."),
        check=_checked_classes,
        heading=N_("Classes kept: {value}."),
    )
    class_agnostic: bool = declare(
        False,
        'Count all classes as one, named "object".',
        heading=N_("All classes count as one."),
        shared=True,
    )
    min_size: float | None = declare(
        None,
        "Ignore objects with less area than a square of this side, in pixels.",
        flag=(float, "PX"),
        check=_checked_min_size,
        heading=N_("Objects with less area than {value:g} by {value:g} pixels are ignored."),
        shared=True,
    )
    nms: float | Literal["best"] | None = declare(
        None,
        "Apply NMS before scoring: drop a prediction that overlaps a better one of its class by "
        'more than this. "best" tries 0.1 to 1, and takes the value with the best AP.',
        flag=(str, "IOU|best"),
        check=_checked_nms,
        heading=_nms_heading,
    )
    score: Score | None = declare(
        None,
        "The score threshold of the report: a number, or a dict of class to number. By default "
        "0.25, or for scores outside 0-1 the one with the best F1.",
        check=checked_score,
    )

    @property
    def ignores_classes(self) -> bool:
        """Whether it makes no difference which class a prediction has."""
        return self.class_agnostic and not (self.class_map or self.pred_class_map or self.classes)

    @property
    def chosen_geometry(self) -> str | None:
        """Also the one that an option such as `sigmas` needs."""
        own = (
            name for name, each in GEOMETRIES.items() for key in each.options if getattr(self, key)
        )
        return super().chosen_geometry or next(own, None)

    def rules(self) -> Protocol:
        """Give the protocol, with what these options change in it."""
        standard = find_protocol(self.protocol, self.geometry or self.chosen_geometry)
        is_usual = self.max_detections == "auto"
        cap = standard.max_detections if self.max_detections == "auto" else self.max_detections
        if self.size_ranges is not None and not standard.named_sizes:
            raise InputError(
                "The {name} protocol has no size ranges. Use --protocol=coco.", name=standard.name
            )
        sizes = standard.named_sizes if self.size_ranges is None else self.size_ranges.items()
        return replace(
            standard,
            iou=self.iou,
            iou_thresholds=tuple(self.iou_thresholds or ()) or standard.iou_thresholds,
            max_detections=standard.max_detections and cap,
            caps_counts=not is_usual,
            lifts_cap=is_usual and self.protocol is None,
            min_size=self.min_size,
            named_sizes=tuple(sizes),
            warnings=_cap_warnings(standard, cap),
        )


@option_group
class DetectionOptions(PredictionOptions, TruthOptions, ScoringOptions):
    """All that `evaluate_detection` takes beside the two sides."""

    subset: Any = declare(
        None,
        "The only images to evaluate: a file with an id or a file name on each line, or a list.",
        flag=FILE,
        panel=READING,
        read=read_subset,
    )
    image_labels: Any = declare(
        None,
        "For openimages: the table of the classes that were checked on each image.",
        flag=FILE,
        heading=N_("Image labels say which classes were checked on each image."),
        setting=lambda _table: True,
        shared=True,
    )
    hierarchy: Any = declare(
        None,
        "For openimages: the tree of classes, as a JSON file or a dict.",
        flag=FILE,
        heading=N_("An object also counts for the classes above its own in the hierarchy."),
        setting=lambda _tree: True,
        shared=True,
    )


def _cap_warnings(standard: Protocol, cap: int | None) -> tuple[InputWarning, ...]:
    if cap == standard.max_detections or standard.cap_scope != "image and class":
        return ()
    if standard.max_detections is None:
        unused = N_("The {name} protocol has no cap, so {cap} is unused.")
        return (InputWarning("cap-unused", unused, name=standard.name, cap=cap),)
    changed = N_(
        "The cap is not {usual}, so pycocotools will differ: its first figure reads that cap "
        "whatever it is told."
    )
    return (InputWarning("cap-changed", changed, usual=standard.max_detections),)
