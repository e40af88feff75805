"""Poses, compared by COCO's object keypoint similarity (OKS)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.categorical import SourceLocation
from hitmiss.base.limits import MAX_COORDINATE
from hitmiss.base.workers import map_on_threads
from hitmiss.geometry.boxes import UprightBoxes, to_xywh
from hitmiss.geometry.search import in_blocks, meeting_pairs
from hitmiss.geometry.shapes import Outline, Pairs, Search, Shapes, require_finite

_PAIRED_JOINTS = {
    "eye": 0.25,
    "ear": 0.35,
    "shoulder": 0.79,
    "elbow": 0.72,
    "wrist": 0.62,
    "hip": 1.07,
    "knee": 0.87,
    "ankle": 0.89,
}
COCO_JOINTS = ("nose", *(f"{side}_{name}" for name in _PAIRED_JOINTS for side in ("left", "right")))
COCO_SIGMAS = tuple(
    tenfold / 10 for tenfold in (0.26, *np.repeat([*_PAIRED_JOINTS.values()], 2).tolist())
)
_COCO_BONES = (
    *((15, 13), (13, 11), (16, 14), (14, 12), (11, 12), (5, 11), (6, 12), (5, 6), (5, 7), (6, 8)),
    *((7, 9), (8, 10), (1, 2), (0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6)),
)
_BODY_SHARE_OF_BOX = 0.53
_BLOCK_JOINTS = 1 << 16
_BLOCK_POSES = 1 << 11


@dataclass(frozen=True, eq=False)
class Keypoints(Shapes):
    """The same joints on every object, and its box."""

    geometry: ClassVar[str] = "keypoints"
    needs_pixels: ClassVar[bool] = True

    points: Floats
    """(rows, joints, 2), in the units of `boxes`."""
    visibility: Floats
    """(rows, joints). A true joint counts where this is above 0."""
    boxes: UprightBoxes
    names: tuple[str, ...] = ()
    bones: tuple[tuple[int, int], ...] = ()
    """Pairs of joints, counted from 0, for pictures."""
    sigmas: tuple[float, ...] = ()
    stated_counts: Floats | None = None
    """COCO's `num_keypoints`, or NaN. Where it is given, it says whether any joint is labelled."""

    @classmethod
    def of(
        cls,
        joints: Floats,
        boxes: UprightBoxes | None = None,
        *,
        names: tuple[str, ...] = (),
        bones: tuple[tuple[int, int], ...] = (),
    ) -> Self:
        """From (rows, joints, 2 or 3). Without boxes, each is the extent of all its joints.

        Without a third number, a joint at a negative coordinate is not labelled, as in YOLO.
        """
        points = joints[:, :, :2]
        visibility: Any = (
            joints[:, :, 2] if joints.shape[2] > 2 else 2.0 * (points >= 0).all(axis=2)
        )
        if boxes is None:
            boxes = UprightBoxes(_extents(points), "xyxy")
        return cls(points, visibility, boxes, names, bones)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def joints(self) -> int:
        return int(self.points.shape[1])

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The truth's own; else COCO's for 17 joints, or the numbers from 0."""
        fitting = (names for names in (self.names, COCO_JOINTS) if len(names) == self.joints)
        return next(fitting, tuple(map(str, range(self.joints))))

    @property
    def layout(self) -> str:
        return f"{self.joints} joints"

    @property
    def is_normalized(self) -> bool:
        return self.boxes.is_normalized

    def take(self, rows: Ints) -> Self:
        points, visibility = self.points[rows], self.visibility[rows]
        counts = None if self.stated_counts is None else self.stated_counts[rows]
        return replace(
            self,
            points=points,
            visibility=visibility,
            boxes=self.boxes.take(rows),
            stated_counts=counts,
        )

    def areas(self) -> Floats:
        return self.boxes.areas()

    def true_areas(self) -> Floats:
        return _BODY_SHARE_OF_BOX * self.areas()

    def bounds(self) -> Floats:
        return self.boxes.bounds()

    def unlabelled(self) -> Flags:
        unlabelled: Flags = ~np.any(self.visibility > 0, axis=1)
        if self.stated_counts is None:
            return unlabelled
        return np.where(np.isnan(self.stated_counts), unlabelled, self.stated_counts == 0)

    def scaled(self, image_sizes: Floats) -> Self:
        boxes = self.boxes.scaled(image_sizes)
        return replace(self, points=self.points * image_sizes[:, None], boxes=boxes)

    def read_as(self, layout: str) -> Shapes:
        return replace(self, boxes=self.boxes.read_as(layout))

    def check(self, place: SourceLocation) -> None:
        require_finite(self.points[:, :, 0], place, "a joint's x")
        require_finite(self.points[:, :, 1], place, "a joint's y")
        require_finite(self.visibility, place, "a joint's visibility")
        self.boxes.check(place)

    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        near = meeting_pairs(_extents(self.points), truths._reach(search), search)
        blocks = in_blocks(near, max(_BLOCK_JOINTS // self.joints, 1))
        return map_on_threads(partial(self._measure, truths, search.truth_areas), blocks)

    def similarities(self, rows: Ints, truths: Self, truth_rows: Ints, areas: Floats) -> Floats:
        """(pairs, joints), from 0 to 1, also for the joints that the truth has not labelled."""
        offsets = self.points[rows]
        blank = np.flatnonzero(~np.any(truths.visibility[truth_rows] > 0, axis=1))
        low, high = truths._surroundings(truth_rows[blank])[:, :, None]
        outside = np.maximum(low - offsets[blank], 0) + np.maximum(offsets[blank] - high, 0)
        offsets -= truths.points[truth_rows]
        offsets[blank] = outside
        offsets *= offsets
        error = offsets[:, :, 0] + offsets[:, :, 1]
        error /= (np.array(truths.sigmas) * 2) ** 2
        error /= -2 * (areas[truth_rows, None] + 2.0**-52)
        # Results too small to matter are also very slow to compute.
        similarities: Floats = np.exp(np.maximum(error, -100, out=error), out=error)
        return similarities

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"sigmas": self.sigmas}

    def outline(self, row: int) -> Outline:
        joints = np.where(self.visibility[row, :, None] > 0, self.points[row], np.nan)
        usual = _COCO_BONES if self.joint_names == COCO_JOINTS else ()
        return Outline(joints=joints, bones=self.bones or usual)

    def _measure(self, truths: Self, areas: Floats, block: tuple[Ints, Ints]) -> Pairs:
        rows, truth_rows = block
        counts = truths.visibility[truth_rows] > 0
        counts[~counts.any(axis=1)] = True
        similarities = self.similarities(rows, truths, truth_rows, areas)
        return Pairs(rows, truth_rows, (similarities * counts).sum(axis=1) / counts.sum(axis=1))

    def _reach(self, search: Search) -> Floats:
        """Bounds that some joint of a pose must enter, to be as similar as the search asks."""
        labelled = self.visibility > 0
        bounds = _extents(np.where(labelled[:, :, None], self.points, np.nan))
        blank = np.flatnonzero(~labelled.any(axis=1))
        bounds[blank] = np.hstack(list(self._surroundings(blank)))
        squared = -8 * np.log(search.min_iou) * max(self.sigmas) ** 2 * search.truth_areas
        # The added share and pixel cover any rounding.
        distance = np.fmin(1.001 * np.sqrt(squared) + 1, 8 * MAX_COORDINATE)
        return bounds + np.outer(distance, [-1, -1, 1, 1])

    def _surroundings(self, rows: Ints) -> Floats:
        """(2, rows, 2): the corners of a box three times as large, in place of missing joints."""
        boxes = to_xywh(self.boxes.coordinates[rows], self.boxes.box_format)
        corner, size = boxes[:, :2], boxes[:, 2:]
        return np.array([corner - size, corner + size * 2])


def _extents(points: Floats) -> Floats:
    """Left, top, right and bottom of the joints that are not NaN."""
    extents = np.empty((4, len(points)))
    for start in range(0, len(points), _BLOCK_POSES):
        part = slice(start, start + _BLOCK_POSES)
        # NumPy reduces long rows several times faster than short ones.
        by_joint = points[part].T.copy()
        np.fmin.reduce(by_joint, axis=1, initial=np.inf, out=extents[:2, part])
        np.fmax.reduce(by_joint, axis=1, initial=-np.inf, out=extents[2:, part])
    return extents.T.copy()
