"""`Boxes`: one side of an evaluation, from arrays or from a reader."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, first_row, frozen, to_floats, to_numpy
from hitmiss.base.coded import Key, encode
from hitmiss.base.errors import InputError, counted, require_choice
from hitmiss.detection.inputs.checks import check_columns
from hitmiss.detection.inputs.shape_arrays import shapes_of_arrays
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.names import read_names
from hitmiss.formats.options import Names
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT, upright
from hitmiss.geometry.rotated import RotatedBoxes


class Boxes:
    """True or predicted objects, as columns with one row per object. The arrays are copied.

    Args:
        images: (N,) image ids: integers or strings.
        labels: (N,) class ids or class names.
        boxes: (N, 4) coordinates; (N, 8) or (N, 5) for rotated boxes. With masks or keypoints
            they may be left out.
        scores: (N,) confidences; predictions need them.
        box_format: "xyxy", "xywh", "cxcywh" or "yxyx"; for rotated boxes "xyxyxyxy" (corners) or
            "xywhr" (centre, size, clockwise radians). A final "n" says that boxes, polygons and
            keypoints are in 0-1.
        masks: For each object polygons, a COCO RLE dict, or an (H, W) array. Soft masks are cut
            at 0.5.
        keypoints: (N, joints, 2), or (N, joints, 3) where a true joint counts if its third number
            is above 0.
        iscrowd: (N,) marks regions in which predictions are ignored.
        difficult: (N,) marks objects that count neither when found nor when missed.
        area: (N,) true objects' sizes for COCO's size ranges; by default their shapes' areas.
        names: Class id to name, a list of names for the ids 0, 1, 2..., or a file of them.
        all_images: Image ids, to include images that have no object.
        sizes: Image id to (width, height), for coordinates in 0-1 and for polygons.

    Examples:
        >>> Boxes(images=["a.jpg"], labels=["cat"], boxes=[[0, 0, 10, 10]], scores=[0.9])
        <Boxes: 1 box of 1 class on 1 image, xyxy>
        >>> Boxes(images=["a.jpg"], labels=["cat"], masks=[[[0, 0, 8, 2, 3, 6]]]).boxes.tolist()
        [[0.0, 0.0, 8.0, 6.0]]
    """

    def __init__(
        self,
        *,
        images: Any,
        labels: Any,
        boxes: Any = None,
        scores: Any = None,
        box_format: str = "xyxy",
        masks: Any = None,
        keypoints: Any = None,
        iscrowd: Any = None,
        difficult: Any = None,
        area: Any = None,
        names: Names | None = None,
        all_images: Any = None,
        sizes: Mapping[Any, tuple[float, float]] | None = None,
    ) -> None:
        require_choice("box_format", box_format, NUMBERS_IN_LAYOUT)
        shapes, *more_shapes = shapes_of_arrays(boxes, box_format, masks, keypoints)
        rows = len(shapes)
        image_column, label_column = encode(images, "images"), encode(labels, "labels")
        _require_rows("images", image_column.codes, rows)
        _require_rows("labels", label_column.codes, rows)
        if all_images is not None:
            image_column = image_column.with_values(encode(all_images, "all_images").values)
        self._columns = check_columns(
            ObjectColumns(
                origin=Origin("Boxes", unit="index", numbers=range(rows)),
                images=image_column,
                labels=label_column,
                shapes=shapes,
                more_shapes=tuple(more_shapes),
                scores=_numbers("scores", scores, rows),
                iscrowd=_flags("iscrowd", iscrowd, rows),
                difficult=_flags("difficult", difficult, rows),
                area=_numbers("area", area, rows),
                names=None if names is None else read_names(names),
                sizes={} if sizes is None else _sizes(sizes),
            )
        )

    @classmethod
    def _from_columns(cls, columns: ObjectColumns) -> Self:
        boxes = cls.__new__(cls)
        boxes._columns = columns
        return boxes

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, rows: Any) -> Self:
        """Some of the objects, with the same images, sizes and classes.

        Args:
            rows: A flag for each object, or positions, or a slice.

        Returns:
            New `Boxes`.

        >>> boxes = Boxes(images=[1, 2], labels=[0, 0], boxes=[[0, 0, 9, 9]] * 2, scores=[0.9, 0.1])
        >>> boxes[boxes.scores > 0.5]
        <Boxes: 1 box of 1 class on 2 images, xyxy>
        """
        if not isinstance(rows, slice):
            rows = to_numpy(rows)
            if rows.ndim > 1 or (rows.size and rows.dtype.kind not in "biu"):
                raise InputError(
                    "Choose objects by a flag for each, by positions or by a slice, as in "
                    "boxes[boxes.scores > 0.5]. For a column, use an attribute or to_pandas()."
                )
            rows = rows if rows.size else slice(0)
        return self._from_columns(self._columns.filtered(np.arange(len(self))[rows].ravel()))

    def to_pandas(self) -> Any:
        """A row per object, which `evaluate_detection` takes in place of these. Needs pandas.

        Coordinates in 0-1 become pixels where the images' sizes are known. What no row can hold,
        such as the images without objects, goes along in the frame's `attrs`, but not into a file.

        Returns:
            A data frame of the images, the classes, the boxes and whatever else there is.
        """
        from hitmiss.detection.inputs.memory.frames import to_frame

        return to_frame(self._columns)

    @property
    def images(self) -> Array:
        """Each object's image."""
        return self._columns.images.decode()

    @property
    def labels(self) -> Array:
        """Each object's class."""
        return self._columns.labels.decode()

    @property
    def boxes(self) -> Floats:
        """The coordinates as they were given, in `box_format`; or the boxes around the masks."""
        return frozen(self._numbers.coordinates)

    @property
    def box_format(self) -> str:
        """How `boxes` writes a box, such as `xyxy`."""
        return self._numbers.layout

    @cached_property
    def _numbers(self) -> UprightBoxes | RotatedBoxes:
        shapes = self._columns.shapes
        return shapes if isinstance(shapes, RotatedBoxes) else upright(shapes)

    @property
    def scores(self) -> Floats | None:
        """Each prediction's score, or None if none were given."""
        return _optional(self._columns.scores)

    @property
    def iscrowd(self) -> Flags | None:
        """Which objects are crowd regions, or None if the input does not say."""
        return _optional(self._columns.iscrowd)

    @property
    def difficult(self) -> Flags | None:
        """Which objects are marked as difficult, or None if the input does not say."""
        return _optional(self._columns.difficult)

    @property
    def area(self) -> Floats | None:
        """Each object's area as the input states it, or None if it states none."""
        return _optional(self._columns.area)

    @property
    def names(self) -> dict[Key, str] | None:
        """Class id to name, or None if the input has no names."""
        return None if self._columns.names is None else dict(self._columns.names)

    @property
    def all_images(self) -> list[Key]:
        """Every image, also those with no object."""
        return list(self._columns.images.values)

    def __repr__(self) -> str:
        columns = self._columns
        return (
            f"<Boxes: {counted(len(self), 'box', 'boxes')} of "
            f"{counted(len(columns.labels.used()), 'class', 'classes')} on "
            f"{counted(len(columns.images.values), 'image')}, {columns.shapes.layout}>"
        )


def _sizes(sizes: Mapping[Any, tuple[float, float]]) -> dict[Key, tuple[float, float]]:
    remedy = "sizes must map each image to its (width, height), both above 0."
    if not isinstance(sizes, Mapping):
        raise InputError(remedy)
    pairs = to_floats(list(sizes.values()), "sizes")
    if len(pairs) and (pairs.shape[1:] != (2,) or not (np.isfinite(pairs) & (pairs > 0)).all()):
        raise InputError(remedy)
    return dict(zip(encode(list(sizes), "sizes").decode(), map(tuple, pairs.tolist()), strict=True))


def _numbers(name: str, values: Any, rows: int) -> Floats | None:
    if values is None:
        return None
    numbers = to_floats(values, name)
    _require_rows(name, numbers, rows)
    return numbers


def _flags(name: str, values: Any, rows: int) -> Flags | None:
    numbers = _numbers(name, values, rows)
    if numbers is None:
        return None
    if (other := (numbers != 0) & (numbers != 1)).any():
        row = first_row(other)
        raise InputError(f"{name}, index {row}: {numbers[row]:g} is neither 0 nor 1.")
    return numbers.astype(bool)


def _require_rows(name: str, column: Array, rows: int) -> None:
    if column.shape != (rows,):
        raise InputError(
            f"{name} has the shape {column.shape}, but there are {counted(rows, 'box', 'boxes')}. "
            "Give one value per box."
        )


def _optional(column: Array | None) -> Array | None:
    return None if column is None else frozen(column)
