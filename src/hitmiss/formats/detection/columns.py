"""The contract between readers and the evaluator: one side's objects, as plain columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import Notice
from hitmiss.formats.origin import Origin
from hitmiss.geometry.shapes import Shapes

GIVEN_NAMES = "--names"


@dataclass(frozen=True, eq=False)
class ImageLabels:
    """A row for each class that was checked on an image."""

    source: str
    images: Coded
    labels: Coded
    present: Flags
    incomplete: Flags
    """Not a check, but a note that some objects of the class have no box."""

    def take(self, rows: Ints) -> "ImageLabels":
        images, labels = (
            Coded(each.codes[rows], each.values) for each in (self.images, self.labels)
        )
        return ImageLabels(self.source, images, labels, self.present[rows], self.incomplete[rows])


@dataclass(frozen=True, eq=False, kw_only=True)
class ObjectColumns:
    """A row per object. Coordinates stand exactly as written."""

    origin: Origin
    images: Coded
    """Its values list every image, also those without boxes."""
    labels: Coded
    earlier_labels: tuple[Key, ...] = ()
    """Those from before a user's filter, which may be what shows how the classes are numbered."""
    shapes: Shapes
    more_shapes: tuple[Shapes, ...] = ()
    """The same objects in other geometries, such as the boxes that came with masks."""
    unread_geometries: tuple[str, ...] = ()
    """Those that the source holds, and that were passed over or read as upright boxes."""
    scores: Floats | None = None
    iscrowd: Flags | None = None
    difficult: Flags | None = None
    ignore: Flags | None = None
    """COCO's field, which few protocols honour."""
    is_copy: Flags | None = None
    """The rows that a hierarchy made for an ancestor of an object's class."""
    area: Floats | None = None
    """A truth's size. NaN where a row has none."""
    result_area: Floats | None = None
    """A prediction's size, where COCO's results give it another than its shape's. Or NaN."""
    ignored_regions: "ObjectColumns | None" = None
    """Upright boxes of no class. A prediction that is half inside one is never false."""
    names: Mapping[Key, str] | None = None
    """The classes that the source declares: label to name."""
    names_source: str = ""
    """The file that `names` came from, or `GIVEN_NAMES`, if not the source itself."""
    frequencies: Mapping[Key, str] = field(default_factory=dict)
    """LVIS's rating of each class: r, c or f."""
    image_labels: ImageLabels | None = None
    file_names: Mapping[Key, str] = field(default_factory=dict)
    sizes: Mapping[Key, tuple[float, float]] = field(default_factory=dict)
    """Image to width and height, where known."""
    default_size: tuple[float, float] | None = None
    """For the images whose size nothing else gives."""
    image_folder: Path | None = None
    image_files: Mapping[Key, str] = field(default_factory=dict)
    """The files that were found for the images, relative to `image_folder`."""
    splits: Mapping[Key, str] = field(default_factory=dict)
    """Each image's split, where one file holds several."""
    keypoint_shape: tuple[int, int] = (0, 0)
    """The joints that the source declares, and YOLO's numbers for each. 0 where not known."""
    notices: tuple[Notice, ...] = ()

    def __len__(self) -> int:
        return len(self.shapes)

    @cached_property
    def has_class_names(self) -> bool:
        """False where classes are declared by number alone, or not at all."""
        return any(name != str(label) for label, name in (self.names or {}).items())

    def filtered(self, rows: Ints) -> "ObjectColumns":
        """`take`, for a user's own choice of rows."""
        return replace(self.take(rows), earlier_labels=self.earlier_labels or self.labels.values)

    def take(self, rows: Ints) -> "ObjectColumns":
        """Some of the rows, with the same list of images."""
        labels = Coded(self.labels.codes[rows], self.labels.values)
        used = tuple(labels.used())
        numbers: dict[str, Any] = {
            name: column[rows]
            for name in (
                "scores",
                "iscrowd",
                "difficult",
                "ignore",
                "is_copy",
                "area",
                "result_area",
            )
            if (column := getattr(self, name)) is not None
        }
        return replace(
            self,
            origin=self.origin.take(rows),
            images=Coded(self.images.codes[rows], self.images.values),
            labels=Coded(labels.positions_in(used), used),
            shapes=self.shapes.take(rows),
            more_shapes=tuple(shapes.take(rows) for shapes in self.more_shapes),
            **numbers,
        )
