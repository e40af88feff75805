"""A protocol as data: what overlaps, who may take whom, and which figures follow."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from hitmiss.base.errors import Notice
from hitmiss.metrics.average_precision import ApRule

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
    """Code reads these fields, and never asks for a protocol by name."""

    name: str
    geometries: tuple[str, ...]
    """Those that it can score. The first is the default."""
    iou: float = 0.5
    """The threshold behind the matrix, the counts and the curves. The user's option sets it."""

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

    notices: tuple[Notice, ...] = ()
    """About what the user changed."""

    @property
    def geometry(self) -> str:
        return self.geometries[0]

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
    def recall_caps(self) -> tuple[int, ...]:
        return tuple(row.cap for row in self.summary if row.cap)

    def min_iou(self, threshold: float) -> float:
        """The lowest IoU that passes a threshold."""
        lowest = math.nextafter(threshold, math.inf) if self.must_exceed else threshold
        return min(lowest, self.highest_threshold)

    def thresholds_of(self, row: SummaryRow) -> slice:
        """Where a row's thresholds stand among `ap_ious`; an empty slice where they do not."""
        if row.iou is None:
            return slice(None)
        equal = [index for index, iou in enumerate(self.ap_ious) if math.isclose(iou, row.iou)]
        return slice(equal[-1], equal[-1] + 1) if equal else slice(0)
