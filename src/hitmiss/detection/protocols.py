"""The protocols, as data: what overlaps, which prediction may take which truth, and the figures."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.errors import InputError, InputWarning, require_choice
from hitmiss.base.language import option_name
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES
from hitmiss.metrics.average_precision import (
    COCO_101_POINTS,
    VOC07_11_POINTS,
    VOC_ALL_POINTS,
    ApRule,
)

SizeRange: TypeAlias = tuple[float, float]

ALL_SIZES = 0
"""The position of the size range that holds all the others."""


class SummaryRow(NamedTuple):
    """One figure of the summary: a mean over the classes with truth."""

    name: str
    measure: Literal["ap", "ar"]
    iou: float | None = None
    """One of AP's thresholds. By default the mean covers them all."""
    by_size: bool = False
    """Whether it stands for one figure per size range, such as `ap_small`."""
    cap: int | None = None
    """For recall: count only each image's best few predictions of a class."""
    frequency: str | None = None
    """Cover only the classes that the truth rates so."""


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The rules of one benchmark. Code reads these fields, and never asks for it by name."""

    name: str
    geometry: str = DEFAULT_GEOMETRY
    """The one that is scored. The user's option sets it."""
    geometries: tuple[str, ...] = ("box", "mask", "boundary", "rotated")
    """Those that it can score."""
    iou: float = 0.5
    """The threshold behind the matrix, the counts and the curves. The user's option sets it."""

    default_score: float | None = None
    """The threshold where the user gives none. By default the scores' range decides."""

    inclusive_pixels: bool
    """Whether an upright box includes its last pixel, which adds 1 to every side."""
    must_exceed: bool = False
    """Whether a hit needs an IoU above the threshold, and not just equal to it."""
    highest_threshold: float = 1.0
    """Just under 1, it lets identical shapes match at IoU 1 whatever the rounding."""
    later_truth_wins: bool
    """Between two truths of equal IoU."""
    second_choice: bool
    """Whether a prediction whose best truth is taken may try the next. Without one, an ignored
    truth can be taken any number of times."""
    crowds: Literal["regions", "difficult", "ordinary", "groups"]
    """Overlap with a region or a group is the share of the prediction inside it. A region is
    ignored. A group is one object, which absorbs predictions and has the best as its hit."""
    honours_ignore: bool = False
    """Whether a truth's `ignore` field makes it difficult."""

    max_detections: int | None
    cap_scope: Literal["image and class", "image", "class"] = "image and class"
    caps_counts: bool = False
    """Whether a cap per image and class holds for the matrix and the curves too, and not only for
    AP and AR."""
    lifts_cap: bool = False
    """Whether that cap goes where the truth itself exceeds it."""
    cap_keyword: str = "max_detections"
    """The option that sets the cap, for messages."""
    verified_by: Literal["truth file", "labels file"] | None = None
    """Where it says which classes were checked on an image. Other predictions are dropped."""
    drops: Literal["no area", "no sides"] | None = None
    """Objects of either side with no area; or predictions with no positive width and height."""

    ap_rule: ApRule
    iou_thresholds: tuple[float, ...] | None
    """Those that AP is averaged over. None is `iou` alone."""
    all_sizes: SizeRange = (-math.inf, math.inf)
    min_size: float | None = None
    """The side of a square with the smallest area that counts. Every size range starts there."""
    named_sizes: tuple[tuple[str, SizeRange], ...] = ()
    summary: tuple[SummaryRow, ...] = (SummaryRow("ap", "ap"),)

    warnings: tuple[InputWarning, ...] = ()
    """About what the user changed."""

    @property
    def ap_ious(self) -> tuple[float, ...]:
        return self.iou_thresholds or (self.iou,)

    @property
    def ious(self) -> tuple[float, ...]:
        """Every threshold to match at, `ap_ious` first."""
        return tuple(dict.fromkeys((*self.ap_ious, self.iou)))

    @property
    def size_ranges(self) -> tuple[SizeRange, ...]:
        ranges = (self.all_sizes, *(bounds for _, bounds in self.named_sizes))
        smallest = -math.inf if self.min_size is None else self.min_size**2
        return tuple((max(low, smallest), high) for low, high in ranges)

    @property
    def cap_per_image_and_class(self) -> int | None:
        return self.max_detections if self.cap_scope == "image and class" else None

    @property
    def cap_on_counts(self) -> int | None:
        return self.cap_per_image_and_class if self.caps_counts else None

    @property
    def recall_caps(self) -> tuple[int, ...]:
        return tuple(row.cap for row in self.summary if row.cap)

    def min_iou(self, threshold: float) -> float:
        """Give the lowest IoU that passes a threshold."""
        lowest = math.nextafter(threshold, math.inf) if self.must_exceed else threshold
        return min(lowest, self.highest_threshold)

    def thresholds_of(self, row: SummaryRow) -> slice:
        """Find a row's thresholds among `ap_ious`. The slice is empty where they are not there."""
        if row.iou is None:
            return slice(None)
        equal = [index for index, iou in enumerate(self.ap_ious) if math.isclose(iou, row.iou)]
        return slice(equal[-1], equal[-1] + 1) if equal else slice(0)


COCO = Protocol(
    name="coco",
    inclusive_pixels=False,
    highest_threshold=1 - 1e-10,
    later_truth_wins=True,
    second_choice=True,
    crowds="regions",
    max_detections=100,
    ap_rule=COCO_101_POINTS,
    iou_thresholds=tuple(np.linspace(0.5, 0.95, 10).tolist()),
    all_sizes=(0.0, 1e10),
    named_sizes=(
        ("small", (0.0, 32.0**2)),
        ("medium", (32.0**2, 96.0**2)),
        ("large", (96.0**2, 1e10)),
    ),
    summary=(
        SummaryRow("ap", "ap"),
        SummaryRow("ap50", "ap", iou=0.5),
        SummaryRow("ap75", "ap", iou=0.75),
        SummaryRow("ap", "ap", by_size=True),
        SummaryRow("ar1", "ar", cap=1),
        SummaryRow("ar10", "ar", cap=10),
        SummaryRow("ar", "ar"),
        SummaryRow("ar", "ar", by_size=True),
    ),
)

COCO_KEYPOINTS = replace(
    COCO,
    geometries=("keypoints",),
    max_detections=20,
    named_sizes=COCO.named_sizes[1:],
    summary=tuple(
        row
        for measure in ("ap", "ar")
        for row in (
            SummaryRow(measure, measure),
            SummaryRow(f"{measure}50", measure, iou=0.5),
            SummaryRow(f"{measure}75", measure, iou=0.75),
            SummaryRow(measure, measure, by_size=True),
        )
    ),
)

VOC = Protocol(
    name="voc",
    inclusive_pixels=True,
    later_truth_wins=False,
    second_choice=False,
    crowds="difficult",
    max_detections=None,
    ap_rule=VOC_ALL_POINTS,
    iou_thresholds=None,
)

VOC07 = replace(VOC, name="voc07", ap_rule=VOC07_11_POINTS)

DOTA = replace(
    VOC07,
    name="dota",
    geometry="rotated",
    geometries=("rotated",),
    inclusive_pixels=False,
    must_exceed=True,
)

DOTA_TASK_2 = replace(DOTA, geometry="box", geometries=("box",), inclusive_pixels=True)

LVIS = replace(
    COCO,
    name="lvis",
    geometries=("box", "mask", "boundary"),
    crowds="ordinary",
    honours_ignore=True,
    max_detections=300,
    cap_scope="image",
    verified_by="truth file",
    drops="no area",
    summary=(
        *COCO.summary[:4],
        SummaryRow("ap_rare", "ap", frequency="r"),
        SummaryRow("ap_common", "ap", frequency="c"),
        SummaryRow("ap_frequent", "ap", frequency="f"),
        *COCO.summary[-2:],
    ),
)

LVIS_FIXED = replace(LVIS, name="lvis-fixed", max_detections=10_000, cap_scope="class")

OPEN_IMAGES = replace(
    VOC,
    name="openimages",
    geometries=("box",),
    inclusive_pixels=False,
    crowds="groups",
    verified_by="labels file",
    drops="no sides",
)

PROTOCOLS = (COCO, COCO_KEYPOINTS, VOC, VOC07, DOTA, DOTA_TASK_2, LVIS, LVIS_FIXED, OPEN_IMAGES)


def find_protocol(name: str | None, geometry: str | None) -> Protocol:
    """Find the protocol of this name for a geometry. None is COCO, or the usual geometry."""
    variants = _variants(name)
    if geometry is None:
        return variants[0]
    require_choice(option_name("geometry"), geometry, GEOMETRIES)
    for protocol in variants:
        if geometry in protocol.geometries:
            return replace(protocol, geometry=geometry)
    raise InputError(
        "The {name} protocol does not score {shapes}. Use --protocol=coco.",
        name=name,
        shapes=GEOMETRIES[geometry].title,
    )


def geometries_of(name: str | None) -> list[str]:
    """List those that a protocol scores."""
    return [geometry for protocol in _variants(name) for geometry in protocol.geometries]


def _variants(name: str | None) -> list[Protocol]:
    name = COCO.name if name is None else name
    require_choice(option_name("protocol"), name, dict.fromkeys(each.name for each in PROTOCOLS))
    return [protocol for protocol in PROTOCOLS if protocol.name == name]
