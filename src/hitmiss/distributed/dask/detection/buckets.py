"""Bringing each image's rows of both sides to one task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints, running_total, starts_run
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import option, option_name
from hitmiss.detection.class_filter import ClassTable, class_table
from hitmiss.detection.class_pairing import named_classes
from hitmiss.detection.options import ScoringOptions
from hitmiss.detection.prepare import join_sides
from hitmiss.detection.scene import Scene
from hitmiss.distributed.dask.detection.listings import Listing, Partition, shapes_of
from hitmiss.distributed.dask.tasks import Columns
from hitmiss.formats.detection.columns import ObjectColumns

_INSTEAD_OF = {
    "subset": "filter the tables, or list such images in the truth.",
    "images": "add the columns image_width and image_height.",
}


class Overview(NamedTuple):
    """All that the client learns of the image index."""

    classes: ClassTable
    buckets: int
    in_pixels: bool
    settings: Mapping[str, Any]
    warnings: tuple[InputWarning, ...]
    score_range: tuple[float, ...]


class _SideCodes(NamedTuple):
    blank: ObjectColumns
    """The side's classes and format, with no rows or images."""
    position_of: dict[Key, int]
    """Its own ids of the images with boxes, to their positions among the truth's."""


@dataclass(frozen=True, eq=False, repr=False)
class ImageIndex:
    """Every image and class. A bucket is a run of the truth's sorted images."""

    overview: Overview
    images: tuple[Key, ...]
    sizes: Mapping[Key, tuple[float, float]]
    bucket_starts: Ints
    sides: tuple[_SideCodes, _SideCodes]
    options: ScoringOptions


def index_images(
    stand_ins: list[ObjectColumns],
    listings: list[Listing],
    options: ScoringOptions,
    rows_per_task: int,
) -> ImageIndex:
    truth, predictions = stand_ins
    scene = _joined(truth, predictions, options)
    classes = class_table(scene.labels, *named_classes(truth, predictions), options)
    sides = _side(truth, scene.truths.image), _side(predictions, scene.predictions.image)
    boxes = np.zeros(len(scene.images), np.int64)
    for side, listing in zip(sides, listings, strict=True):
        positions = np.fromiter(side.position_of.values(), np.int64)
        np.add.at(boxes, positions, [listing.boxes_on[key] for key in side.position_of])
    starts = np.flatnonzero(starts_run(running_total(boxes)[:-1] // rows_per_task))
    overview = Overview(
        classes,
        len(starts),
        scene.in_pixels,
        scene.settings,
        scene.warnings,
        listings[1].score_range,
    )
    # Coordinates in 0-1 become pixels in every bucket or in none.
    sizes = scene.sizes if scene.in_pixels else {}
    return ImageIndex(overview, scene.images, sizes, np.append(starts, len(boxes)), sides, options)


def overview_of(image_index: ImageIndex) -> Overview:
    return image_index.overview


def to_buckets(partition: Partition, image_index: ImageIndex, side: int) -> tuple[Columns, Ints]:
    """The rows, in the image index's codes, and the bucket of each."""
    (rows, listing), (blank, position_of) = partition, image_index.sides[side]
    positions = np.array([position_of.get(key, 0) for key in listing.boxes_on], np.uint32)
    labels = Categorical(rows["label"], listing.labels).positions_in(blank.labels.values)
    buckets = np.searchsorted(image_index.bucket_starts, positions, "right") - 1
    recoded = {"image": positions[rows["image"]], "label": labels.astype(np.int32)}
    return rows | recoded, buckets[rows["image"]]


def bucket_columns(rows: Columns, image_index: ImageIndex, side: int, bucket: int) -> ObjectColumns:
    """One side of a bucket, in the order of its table and under the truth's image ids."""
    first, end = image_index.bucket_starts[bucket : bucket + 2].tolist()
    blank, images = image_index.sides[side].blank, image_index.images[first:end]
    order = np.argsort(rows["row"], kind="stable")
    more: dict[str, Any] = {
        name: rows[name][order]
        for name in ("scores", "area", "iscrowd", "difficult")
        if name in rows
    }
    return replace(
        blank,
        images=Categorical(rows["image"][order].astype(np.int64) - first, images),
        labels=Categorical(rows["label"][order].astype(np.int64), blank.labels.values),
        shapes=shapes_of(rows, blank.shapes.layout).take(order),
        sizes={key: image_index.sizes[key] for key in images if key in image_index.sizes},
        **more,
    )


def _joined(truth: ObjectColumns, predictions: ObjectColumns, options: ScoringOptions) -> Scene:
    try:
        return join_sides(truth, predictions, options)
    except InputError as error:
        instead = (
            f"A cluster has no option {option_name(keyword)}: {remedy}"
            for keyword, remedy in _INSTEAD_OF.items()
            if option(keyword) in str(error)
        )
        raise InputError(" ".join([str(error), *instead])) from None


def _side(stand_in: ObjectColumns, positions: Ints) -> _SideCodes:
    none = np.zeros(0, np.int64)
    images, labels = Categorical(none, ()), Categorical(none, stand_in.labels.values)
    blank = replace(stand_in.take(none), images=images, labels=labels, file_names={}, sizes={})
    return _SideCodes(blank, dict(zip(stand_in.images.decode(), positions.tolist(), strict=True)))
