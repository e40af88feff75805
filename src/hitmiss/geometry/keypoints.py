"""Poses, compared by COCO's object keypoint similarity (OKS)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, to_floats
from hitmiss.base.categorical import SourceLocation
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import N_, Message
from hitmiss.base.limits import MAX_COORDINATE
from hitmiss.base.workers import map_on_threads
from hitmiss.geometry.boxes import UprightBoxes, to_xywh
from hitmiss.geometry.search import in_blocks, meeting_pairs
from hitmiss.geometry.shapes import (
    Coordinates,
    Measure,
    Outline,
    Pairs,
    Search,
    Shapes,
    full_side,
    require_finite,
    without_unit,
)
from hitmiss.metrics.rates import ratio

OKS = Measure(
    "OKS",
    N_("How close two poses are. It takes the place of IoU."),
    N_("mean of exp(−distance² / (2 · area · (2σ)²)) over the labelled joints"),
)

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
_COCO_COUNT = len(COCO_JOINTS)
_CHINESE_JOINTS = "鼻眼眼耳耳肩肩肘肘腕腕髋髋膝膝踝踝"
_MAX_RENAMED_JOINTS = 4
"""Such as hands and feet for wrists and ankles."""
_FROM_OPENPOSE = [0, 14, 13, 16, 15, 4, 1, 5, 2, 6, 3, 10, 7, 11, 8, 12, 9]
"""Where OpenPose has each of COCO's joints, once its neck is left out."""
_USUAL_SIGMAS = (0.005, 0.2)
"""The skeletons that MMPose describes have 0.007 to 0.179."""
_BODY_SHARE_OF_BOX = 0.53
_BLOCK_JOINTS = 1 << 16
_BLOCK_POSES = 1 << 11
_X, _Y, _VISIBILITY = (
    Message("a joint's x"),
    Message("a joint's y"),
    Message("a joint's visibility"),
)


@dataclass(frozen=True, eq=False)
class Keypoints(Shapes):
    """Poses: the same joints on every object, and its box."""

    geometry: ClassVar[str] = "keypoints"
    measure: ClassVar[Measure] = OKS
    needs_pixels: ClassVar[bool] = True
    usual_mistake: ClassVar[str] = N_(
        "Unless the model is untrained, the usual cause is joints in another order."
    )
    misreading_code: ClassVar[str] = "joint-order"
    has_outlines: ClassVar[bool] = True
    has_joints: ClassVar[bool] = True
    unlabelled_title: ClassVar[str] = N_("with no labelled joint")

    points: Floats
    """(rows, joints, 2), in the units of `boxes`."""
    visibility: Floats
    """(rows, joints). A true joint counts where this is above 0."""
    boxes: UprightBoxes
    names: tuple[str, ...] = ()
    bones: tuple[tuple[int, int], ...] = ()
    """Pairs of joints, counted from 0, for pictures."""
    sigmas: tuple[float, ...] = ()
    """Until `configured`, those that the data set states."""
    stated_counts: Floats | None = None
    """COCO's `num_keypoints`, or NaN. Where it is given, it says whether any joint is labelled."""
    reading: str = ""
    """The layout from which the joints were put in order, if any."""

    @classmethod
    def of(
        cls,
        joints: Floats,
        boxes: UprightBoxes | None = None,
        *,
        names: tuple[str, ...] = (),
        bones: tuple[tuple[int, int], ...] = (),
    ) -> Self:
        """Build from (rows, joints, 2 or 3). Without boxes, each is the extent of its joints.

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
        """The names that the truth gives; else COCO's for 17 joints, or the numbers from 0."""
        fitting = (names for names in (self.names, COCO_JOINTS) if len(names) == self.joints)
        return next(fitting, tuple(map(str, range(self.joints))))

    @property
    def layout(self) -> str:
        return self.reading or f"{self.joints} joints"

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

    def visible_bounds(self) -> Floats:
        # A missing joint is often written as 0, 0, 0, which stretches a box to the corner.
        is_visible = self.visibility > 0
        extents = _extents(np.where(is_visible[:, :, None], self.points, np.nan))
        return np.where(is_visible.any(axis=1, keepdims=True), extents, self.bounds())

    def unlabelled(self) -> Flags:
        unlabelled: Flags = ~np.any(self.visibility > 0, axis=1)
        if self.stated_counts is None:
            return unlabelled
        return np.where(np.isnan(self.stated_counts), unlabelled, self.stated_counts == 0)

    def scaled(self, image_sizes: Floats) -> Self:
        boxes, scales = self.boxes.scaled(image_sizes), image_sizes / full_side(self.boxes.layout)
        return replace(self, points=self.points * scales[:, None], boxes=boxes)

    def read_as(self, layout: str) -> Shapes:
        if layout == self.layout:
            return self
        if layout != "openpose":
            return replace(self, boxes=self.boxes.read_as(layout))
        if self.joints not in (0, _COCO_COUNT):
            return super().read_as(layout)
        order = _FROM_OPENPOSE[: self.joints]
        points, visibility = self.points[:, order], self.visibility[:, order]
        return replace(
            self, points=points, visibility=visibility, names=(), bones=(), reading=layout
        )

    def layouts_to_try(self) -> tuple[str, ...]:
        return ("openpose",) if self.joints == _COCO_COUNT else ()

    def check(self, place: SourceLocation) -> None:
        require_finite(self.points[:, :, 0], place, _X)
        require_finite(self.points[:, :, 1], place, _Y)
        require_finite(self.visibility, place, _VISIBILITY)
        self.boxes.check(place)

    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        near = meeting_pairs(_extents(self.points), truths._reach(search), search)
        blocks = in_blocks(near, max(_BLOCK_JOINTS // self.joints, 1))
        return map_on_threads(partial(self._measure, truths, search.truth_areas), blocks)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"sigmas": self.sigmas}

    def outline(self, row: int) -> Outline:
        joints = np.where(self.visibility[row, :, None] > 0, self.points[row], np.nan)
        usual = _COCO_BONES if self.joint_names == COCO_JOINTS else ()
        return Outline(joints=joints, bones=self.bones or usual)

    @classmethod
    def from_shapes(cls, shapes: Shapes) -> Self | None:
        return None if len(shapes) else cls.of(np.zeros((0, 0, 2)))

    @classmethod
    def from_arrays(cls, given: Any, what: str, boxes: Shapes | None, box_format: str) -> Self:
        joints = to_floats(given, what)
        if not joints.size and joints.ndim < 3:
            joints = joints.reshape(0, 0, 2)
        if joints.ndim != 3 or joints.shape[2] not in (2, 3) or (len(joints) and not joints.size):
            raise InputError(
                "{what} must have the shape (N, joints, 2 or 3), not {shape}.",
                what=what,
                shape=joints.shape,
            )
        if boxes is not None:
            return cls.of(joints, UprightBoxes.from_shapes(boxes))
        layout = "xyxy" + box_format.removeprefix(without_unit(box_format))
        return cls.of(joints, UprightBoxes(_extents(joints[:, :, :2]), layout))

    def own_boxes(self) -> UprightBoxes:
        return self.boxes

    def configured(
        self, predictions: Self, places: Sequence[SourceLocation], options: Mapping[str, Any]
    ) -> tuple[Self, tuple[InputWarning, ...]]:
        """Give each joint its sigma."""
        if len(self) and len(predictions) and self.joints != predictions.joints:
            raise InputError(
                "{place}: has {joints}, but {truth} has {count:,}. Give both sides the same "
                "joints.",
                place=places[1](0),
                joints=counted(predictions.joints, "joint"),
                truth=places[0](0),
                count=self.joints,
            )
        joints, stated = self.joints or predictions.joints, options["sigmas"] or self.sigmas
        sigmas = tuple(stated or (COCO_SIGMAS if joints in (0, _COCO_COUNT) else [1 / joints]))
        if joints and len(sigmas) not in (1, joints):
            raise InputError(
                "--sigmas has {values:,} values, but there are {joints:,} joints. Give one for "
                "each, or one for all.",
                values=len(sigmas),
                joints=joints,
            )
        warnings = (
            _range_warnings(sigmas, joints) if stated else _skeleton_warnings(self.names, joints)
        )
        return replace(self, sigmas=sigmas * joints if len(sigmas) == 1 else sigmas), tuple(
            warnings
        )

    def pack(self) -> tuple[Floats, bytes]:
        """Give each joint's x, y and visibility."""
        return np.dstack([self.points, self.visibility]).reshape(len(self), 3 * self.joints), b""

    @classmethod
    def unpack(
        cls, boxes: Coordinates, numbers: Floats, parts: Sequence[bytes], place: SourceLocation
    ) -> tuple[Shapes, ...]:
        return (cls._from_numbers(boxes, numbers) if numbers.shape[1] else boxes,)

    def to_state(self) -> dict[str, Any]:
        skeleton: dict[str, Any] = {"names": self.names, "bones": self.bones}
        if self.sigmas:
            skeleton["sigmas"] = self.sigmas
        # The stated counts matter only where the joints themselves say otherwise.
        if (self.unlabelled() == np.any(self.visibility > 0, axis=1)).any():
            skeleton["stated_counts"] = self.stated_counts
        numbers = np.hstack([self.boxes.coordinates, self.pack()[0]])
        return self.boxes.to_state() | {"numbers": numbers, "skeleton": skeleton}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self | None:
        if not state.get("skeleton"):
            return None
        boxes = UprightBoxes(state["numbers"][:, :4].copy(), state["layout"])
        return replace(cls._from_numbers(boxes, state["numbers"][:, 4:]), **state["skeleton"])

    def frame_columns(self) -> dict[str, Any]:
        poses = replace(self, points=self.points / full_side(self.boxes.layout))
        return {"keypoints": poses.pack()[0].tolist()}

    @classmethod
    def layout_title(cls, layout: str) -> str:
        number, _space, unit = layout.partition(" ")
        return counted(int(number), "joint") if unit == "joints" else layout

    def joint_columns(self, predictions: Self, hits: Pairs, areas: Floats) -> dict[str, Any]:
        """Give each joint's mean similarity, over the hits whose truth has that joint labelled."""
        is_labelled, sums = self.visibility[hits.truth] > 0, np.zeros(self.joints)
        if len(hits.truth):
            similarities = predictions._similarities(hits.prediction, self, hits.truth, areas)
            sums = (similarities * is_labelled).sum(axis=0)
        counts = is_labelled.sum(axis=0)
        return {"joint": list(self.joint_names), "count": counts, "similarity": ratio(sums, counts)}

    def _measure(self, truths: Self, areas: Floats, block: tuple[Ints, Ints]) -> Pairs:
        rows, truth_rows = block
        counts = truths.visibility[truth_rows] > 0
        counts[~counts.any(axis=1)] = True
        similarities = self._similarities(rows, truths, truth_rows, areas)
        return Pairs(rows, truth_rows, (similarities * counts).sum(axis=1) / counts.sum(axis=1))

    def _similarities(self, rows: Ints, truths: Self, truth_rows: Ints, areas: Floats) -> Floats:
        """Rate (pairs, joints) from 0 to 1, also the joints that the truth has not labelled."""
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

    def _reach(self, search: Search) -> Floats:
        """Give bounds that some joint of a pose must enter, to be as similar as the search asks."""
        bounds = self.visible_bounds()
        blank = np.flatnonzero(~np.any(self.visibility > 0, axis=1))
        bounds[blank] = np.hstack(list(self._surroundings(blank)))
        squared = -8 * np.log(search.min_iou) * max(self.sigmas) ** 2 * search.truth_areas
        # The added share and pixel cover any rounding.
        distance = np.fmin(1.001 * np.sqrt(squared) + 1, 8 * MAX_COORDINATE)
        return bounds + np.outer(distance, [-1, -1, 1, 1])

    def _surroundings(self, rows: Ints) -> Floats:
        """Give (2, rows, 2) corners of a box three times as large, in place of missing joints."""
        boxes = to_xywh(self.boxes.coordinates[rows], self.boxes.box_format)
        corner, size = boxes[:, :2], boxes[:, 2:]
        return np.array([corner - size, corner + size * 2])

    @classmethod
    def _from_numbers(cls, boxes: Coordinates, numbers: Floats) -> Self:
        joints = numbers.reshape(len(numbers), numbers.shape[1] // 3, 3)
        return cls.of(joints, UprightBoxes.from_shapes(boxes))


def needs_sigmas(names: Sequence[str], joints: int) -> bool:
    """Whether a skeleton is another than COCO's, by its count or by its joints' names."""
    if joints != _COCO_COUNT or all(name.isdecimal() for name in names):
        return joints not in (0, _COCO_COUNT)
    renamed = (
        usual.rpartition("_")[2][:3] not in name.lower() and chinese not in name
        for name, usual, chinese in zip(names, COCO_JOINTS, _CHINESE_JOINTS, strict=True)
    )
    return sum(renamed) > _MAX_RENAMED_JOINTS


def _skeleton_warnings(names: Sequence[str], joints: int) -> Iterator[InputWarning]:
    if needs_sigmas(names, joints):
        yield InputWarning(
            "other-skeleton",
            "The poses have {joints}, which are not the 17 of COCO's people in its order, so "
            "nothing says how far off each may be. {names} Give the data set's own --sigmas: one "
            "for each joint, or one for all.",
            joints=counted(joints, "joint"),
            names=Message("They are {names}.", names=format_some(names)) if names else "",
        )


def _range_warnings(sigmas: Sequence[float], joints: int) -> Iterator[InputWarning]:
    low, high = _USUAL_SIGMAS
    # Ultralytics gives 1 / joints to any number of them.
    shared = 1 / max(joints, 1)
    if joints and (min(sigmas) < min(low, shared) or max(sigmas) > max(high, 1.01 * shared)):
        yield InputWarning(
            "sigma-range",
            "The sigmas run from {least:g} to {most:g}, but those of known skeletons lie within "
            "{low:g} to {high:g}. Source code often lists ten times their values, and then "
            "divides: COCO's nose has 0.026. Correct them with --sigmas.",
            least=min(sigmas),
            most=max(sigmas),
            low=low,
            high=high,
        )


def _extents(points: Floats) -> Floats:
    """Give the left, top, right and bottom of the joints that are not NaN."""
    extents = np.empty((4, len(points)))
    for start in range(0, len(points), _BLOCK_POSES):
        part = slice(start, start + _BLOCK_POSES)
        # NumPy reduces long rows several times faster than short ones.
        by_joint = points[part].T.copy()
        np.fmin.reduce(by_joint, axis=1, initial=np.inf, out=extents[:2, part])
        np.fmax.reduce(by_joint, axis=1, initial=-np.inf, out=extents[2:, part])
    return extents.T.copy()
