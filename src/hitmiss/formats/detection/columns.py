"""What every reader of a detector's files takes and gives: options in, plain columns out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import N_, Message, option, option_name
from hitmiss.formats.origin import Fields, Origin, PathLike
from hitmiss.geometry.building import boxes_of, upright
from hitmiss.geometry.shapes import Shapes, are_most

Parsed = TypeVar("Parsed")

GIVEN_NAMES = "--names"
ONLY_CLASS = "object"
"""That of a source which names none."""

_OPTIONAL_COLUMNS = (
    "scores",
    "iscrowd",
    "difficult",
    "ignore",
    "is_copy",
    "area",
    "result_area",
    "ids",
)


class SourceFacts(NamedTuple):
    """What holds for all input of one format. No later step asks for a format by name."""

    is_arrays: bool = False
    """Whether the caller gave plain arrays, whose layout is the option `box_format`."""
    layout_varies: bool = False
    """Whether people write its boxes in several layouts."""
    names_corners: bool = False
    """Whether its truth names each corner, so that the layout cannot be mistaken."""
    score_position: str = ""
    """For rows of bare numbers: whether the score comes "first" or "last"."""
    how_to_add_scores: str = N_("Add them.")
    classes_are_positions: bool = False
    """Whether its classes count from 0 along the data set's list of names."""
    numbering_varies: bool = False
    """Whether tools write those positions from 0, from 1 or as COCO's ids."""
    has_image_ids: bool = False
    """Whether images have ids of their own beside their file names."""
    omits_empty_images: bool = False
    joins_folders: bool = False
    """Whether predictions for `day/a.jpg` are saved as `day_a`."""
    prefixes_uploads: bool = False
    """Whether `a.jpg` is stored as `0a1b2c3d-a.jpg`."""
    usual_geometries: tuple[str, ...] = ()
    """Those that its truth holds beside boxes, even for the owner of a box model."""
    has_no_scores: bool = False
    """Whether even a model's output has none in this format."""
    is_labelling_tool: bool = False
    """Whether its truth may keep the scores of a model that drew the first shapes."""
    region_class: str = ""
    """The class whose true shapes are ignored regions for a detector."""
    drops_in_regions: bool = False
    """Whether what lies in its regions is left out on both sides, and not only never false."""
    protocol: str | None = None
    """That of the benchmark whose own files these are."""


_NAME_THE_SCORE = N_("If they have another name, give it as in --pred-fields={fields}.")

SOURCE_FACTS = {
    "arrays": SourceFacts(
        is_arrays=True, layout_varies=True, how_to_add_scores=N_("Pass them as scores=.")
    ),
    "dicts": SourceFacts(layout_varies=True),
    "coco": SourceFacts(
        layout_varies=True,
        numbering_varies=True,
        has_image_ids=True,
        usual_geometries=("mask", "keypoints"),
    ),
    "yolo": SourceFacts(
        score_position="last",
        how_to_add_scores=N_("Ultralytics writes them with save_conf=True."),
        classes_are_positions=True,
        omits_empty_images=True,
        joins_folders=True,
    ),
    "text": SourceFacts(layout_varies=True, score_position="first"),
    "table": SourceFacts(layout_varies=True, has_image_ids=True, how_to_add_scores=_NAME_THE_SCORE),
    "json": SourceFacts(layout_varies=True, how_to_add_scores=_NAME_THE_SCORE),
    "voc": SourceFacts(names_corners=True),
    "cvat": SourceFacts(names_corners=True, is_labelling_tool=True),
    "labelme": SourceFacts(is_labelling_tool=True, region_class="__ignore__"),
    "hrsc": SourceFacts(names_corners=True),
    "paddleocr": SourceFacts(has_no_scores=True),
    "instances": SourceFacts(has_no_scores=True),
    "dota": SourceFacts(protocol="dota"),
    "visdrone": SourceFacts(drops_in_regions=True),
    "openimages": SourceFacts(names_corners=True),
    "labelstudio": SourceFacts(prefixes_uploads=True, is_labelling_tool=True),
}


class Preview(NamedTuple):
    """What the start of a source shows, which is enough to choose the geometry."""

    geometries: frozenset[str]
    """Those that most objects have."""
    keypoint_shape: tuple[int, int] = (0, 0)
    is_fleeting: bool = False
    """Whether the source is a model's outputs, which must not be kept for later."""


@dataclass(frozen=True, eq=False)
class ImageLabels:
    """A row for each class that was checked on an image."""

    source: str
    images: Categorical
    labels: Categorical
    present: Flags
    incomplete: Flags
    """Not a check, but a note that some objects of the class have no box."""

    def take(self, rows: Ints) -> "ImageLabels":
        images, labels = self.images.take(rows), self.labels.take(rows)
        return ImageLabels(self.source, images, labels, self.present[rows], self.incomplete[rows])


@dataclass(frozen=True, eq=False, kw_only=True)
class ObjectColumns:
    """One side's objects, a row for each. Coordinates stand exactly as written.

    Accumulators store its fields by name, and those of `ImageLabels`.
    """

    origin: Origin
    images: Categorical
    """Its values list every image, also those without boxes."""
    labels: Categorical
    earlier_labels: tuple[Key, ...] = ()
    """The labels before a user's filter. Only they may show how the classes are numbered."""
    shapes: Shapes
    more_shapes: tuple[Shapes, ...] = ()
    """The same objects in other geometries, such as the boxes that came with masks."""
    unread_geometries: tuple[str, ...] = ()
    """Those that the source holds, and that were passed over or read as upright boxes."""
    common_geometries: tuple[str, ...] = ()
    """Those that most of the source's objects have, where `shapes` does not show that."""
    is_layout_stated: bool = False
    """Whether the user has said how the shapes are written."""
    padded_aspect: float | None = None
    """Width over height of a frame, if the shapes may be in 0-1 of that and not of their image."""
    ids: Array | None = None
    """Each annotation's id, where the format has them. None in a row that lacks one."""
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
    """Upright boxes of no class. A prediction that is half inside is never false.

    Its `more_shapes` are the regions as masks, where they were drawn so.
    """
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
    warnings: tuple[InputWarning, ...] = ()

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def facts(self) -> SourceFacts:
        return SOURCE_FACTS.get(self.origin.format, SourceFacts())

    @cached_property
    def has_class_names(self) -> bool:
        """False where classes are declared by number alone, or not at all."""
        return any(name != str(label) for label, name in (self.names or {}).items())

    @property
    def geometries(self) -> frozenset[str]:
        """Those that most objects have, whether they were read or not."""
        held = {
            shapes.geometry: not len(self) or are_most(~shapes.lacks_outline())
            for shapes in (self.shapes, *self.more_shapes)
        }
        return frozenset(name for name in self.common_geometries or held if held.get(name, True))

    def with_warnings(self, *more: InputWarning) -> "ObjectColumns":
        return replace(self, warnings=(*self.warnings, *more))

    def with_regions(self, mark: Key) -> "ObjectColumns":
        """Move the rows of the class `mark`, in any letter case, to the ignored regions."""
        labels = self.labels
        is_region = np.array([str(label).lower() == str(mark) for label in labels.values], bool)
        if not is_region.any():
            return self
        regions = self.take(np.flatnonzero(is_region[labels.codes]))
        boxes = upright(boxes_of(regions.shapes, *regions.more_shapes))
        outlines = () if regions.shapes is boxes else (regions.shapes,)
        return replace(
            self.take(np.flatnonzero(~is_region[labels.codes])),
            ignored_regions=replace(regions, shapes=boxes, more_shapes=outlines),
        )

    def filtered(self, rows: Ints) -> "ObjectColumns":
        """Take the rows that a user has chosen, and remember the labels from before."""
        return replace(self.take(rows), earlier_labels=self.earlier_labels or self.labels.values)

    def take(self, rows: Ints) -> "ObjectColumns":
        """Take some of the rows, with the same list of images."""
        numbers: dict[str, Any] = {
            name: column[rows]
            for name in _OPTIONAL_COLUMNS
            if (column := getattr(self, name)) is not None
        }
        return replace(
            self,
            origin=self.origin.take(rows),
            images=self.images.take(rows),
            labels=self.labels.take(rows).without_unused(),
            shapes=self.shapes.take(rows),
            more_shapes=tuple(shapes.take(rows) for shapes in self.more_shapes),
            **numbers,
        )


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read one side. The values are checked already."""

    predictions: bool
    """Which side is being read."""
    geometry: str = "box"
    """The one to be scored. A reader gives it if the source has it, and else what there is."""
    format: str | None = None
    box_format: str | None = None
    fields: Fields | None = None
    names: Any = None
    """Class id to name, as `read_names` gives them."""
    images: PathLike | None = None
    image_size: tuple[float, float] | str | None = None
    split: str | None = None
    encoding: str = "utf-8"
    keypoint_shape: tuple[int, int] = (0, 0)
    """The truth's, since the rows of pose predictions look like polygons."""
    second_process: Any = None
    """One that has begun to decode the predictions."""
    parsed: dict[str, Any] | None = field(default=None, compare=False)
    """Where readers keep what they have parsed, if the source may be wanted in another geometry."""

    def once(self, key: str, parse: Callable[[], Parsed]) -> Parsed:
        """Parse the source, unless an earlier reading of it has."""
        kept = {} if self.parsed is None else self.parsed
        if key not in kept:
            kept[key] = parse()
        parsed: Parsed = kept[key]
        return parsed

    @property
    def side(self) -> str:
        """As the flags spell it."""
        return "pred" if self.predictions else "truth"

    def option(self, name: str, value: object = None) -> str:
        """Spell this side's `format`, `boxes` or `fields`, for a message."""
        keyword = f"{self.side}_{name}"
        return option_name(keyword) if value is None else option(keyword, value)

    @property
    def angle_advice(self) -> Message:
        """What to do with boxes of five numbers, whose format does not fix the angle's unit."""
        return Message(
            "a box has five numbers, and the angle's unit is unknown. After the centre and the "
            "size, for clockwise radians give {radians}, and for clockwise degrees {degrees}. For "
            "anticlockwise degrees, as Detectron2 writes them, give {anticlockwise}.",
            radians=self.option("boxes", "xywhr"),
            degrees=self.option("boxes", "xywhd"),
            anticlockwise=self.option("boxes", "xywhd-ccw"),
        )

    @property
    def conversion_advice(self) -> str:
        """What to do with a file whose format has no reader."""
        columns = "image, class, x1, y1, x2, y2" + ", score" * self.predictions
        return Message(
            "Any other format must be converted to COCO JSON, or to a table of {columns}.",
            columns=columns,
        )
