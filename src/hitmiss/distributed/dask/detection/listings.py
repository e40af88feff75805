"""Reading a table of boxes partition by partition, and what is known of it as a whole."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from hitmiss.base.categorical import Categorical, Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import option
from hitmiss.base.limits import MAX_BOXES_PER_IMAGE
from hitmiss.detection.checks import check_values, inverted_warning
from hitmiss.detection.federated import for_protocol
from hitmiss.detection.protocols import Protocol
from hitmiss.distributed.dask.tables import as_sheet
from hitmiss.distributed.dask.tasks import Columns
from hitmiss.formats.class_names import names_by_id
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.registry import apply_options
from hitmiss.formats.detection.table import from_sheet
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.shapes import GEOMETRIES

_COORDINATES = ("box0", "box1", "box2", "box3")

# Enough for the warnings that need many scores.
_MIN_STAND_INS = 1000


class Listing(NamedTuple):
    """The images and classes of some partitions, without their boxes."""

    boxes_on: dict[Key, int]
    """For every listed image. A partition's own are in the order of its codes."""
    labels: tuple[Key, ...]
    names: Mapping[Key, str]
    file_names: Mapping[Key, str]
    sizes: Mapping[Key, tuple[float, float]]
    layout: tuple[str, str]
    """The table's format and box format."""
    fields: Mapping[str, str] | Sequence[str] | None
    warnings: Mapping[str, InputWarning]
    """The first partition's of each code."""
    score_range: tuple[float, ...]
    unscored: str | None
    """A partition that has boxes and no scores."""
    inverted: int
    first_inverted: ObjectColumns | None


class Partition(NamedTuple):
    """A tuple of arrays, whose size Dask can tell when it decides what to spill to disk."""

    rows: Columns
    listing: Listing


@dataclass(frozen=True, eq=False)
class _Whole(Origin):
    def place(self, row: int) -> str:
        return self.name


def read_partition(
    frame: object, name: str, number: int, options: ReadOptions, protocol: Protocol
) -> Partition:
    columns = from_sheet(as_sheet(frame, name, number), options)
    if columns.shapes.geometry != "box" or columns.origin.lacks_classes:
        raise InputError(
            f"{name}: a cluster scores upright boxes that each have a class. Rotated boxes, and "
            "tables with no column such as 'class', need a single machine."
        )
    check_values(columns)
    columns = columns if options.predictions else for_protocol(columns, protocol)
    return Partition(_rows(columns, number, options.predictions), _listing(columns))


def shapes_of(rows: Columns, layout: str) -> UprightBoxes:
    return UprightBoxes(np.column_stack([rows[name] for name in _COORDINATES]), layout)


def listing_of(partition: Partition) -> Listing:
    return partition.listing


def merge_listings(parts: Sequence[Listing]) -> Listing:
    boxes_on: Counter[Key] = Counter()
    for part in parts:
        boxes_on.update(part.boxes_on)
    scores = sorted(chain.from_iterable(part.score_range for part in parts))
    return Listing(
        boxes_on,
        _all_labels([part.labels for part in parts]),
        _all_names([part.names for part in parts], "class"),
        _all_names([part.file_names for part in parts], "image"),
        {key: size for part in reversed(parts) for key, size in part.sizes.items()},
        parts[0].layout,
        max((part.fields for part in parts), key=lambda fields: len(fields or ())),
        {code: warning for part in reversed(parts) for code, warning in part.warnings.items()},
        (*scores[:1], *scores[-1:]),
        next(filter(None, (part.unscored for part in parts)), None),
        sum(part.inverted for part in parts),
        next((part.first_inverted for part in parts if part.inverted), None),
    )


def stand_in(listing: Listing, name: str, options: ReadOptions) -> ObjectColumns:
    """A side with the table's images, classes and range of scores, and about a box per image.

    Joining two of these decides and checks all that needs no real box, as one machine would.
    """
    counts = np.fromiter(listing.boxes_on.values(), np.int64, len(listing.boxes_on))
    _require_sound(listing, name, options.predictions)
    used, total = np.flatnonzero(counts), int(counts.sum())
    rows = min(total, max(len(used), len(listing.labels), _MIN_STAND_INS))
    example, warnings = listing.first_inverted, list(listing.warnings.values())
    if example is not None:
        warnings.append(inverted_warning(example, 0, listing.inverted, total, options.predictions))
    columns = ObjectColumns(
        origin=_Whole(name, listing.layout[0], fields=listing.fields),
        images=Categorical(np.resize(used, rows), tuple(listing.boxes_on)),
        labels=Categorical(np.resize(np.arange(len(listing.labels)), rows), listing.labels),
        shapes=UprightBoxes(np.zeros((rows, len(_COORDINATES))), listing.layout[1]),
        scores=np.resize(listing.score_range, rows) if listing.score_range else None,
        names=listing.names or None,
        file_names=listing.file_names,
        sizes=listing.sizes,
        warnings=tuple(warnings),
    )
    check_values(columns)
    return apply_options(columns, options)


def _rows(columns: ObjectColumns, number: int, predictions: bool) -> Columns:
    count = len(columns)
    rows = {
        # A row's place in the table breaks ties, and a shuffle loses it.
        "row": np.arange(count) + (number << 32),
        "image": columns.images.codes.astype(np.uint32),
        "label": columns.labels.codes.astype(np.int32),
        **dict(
            zip(_COORDINATES, cast(UprightBoxes, columns.shapes).coordinates.T.copy(), strict=True)
        ),
    }
    marks = {"area": np.nan, "iscrowd": False, "difficult": False}
    for name, blank in ({"scores": np.nan} if predictions else marks).items():
        given = getattr(columns, name)
        rows[name] = np.full(count, blank) if given is None else given
    return rows


def _listing(columns: ObjectColumns) -> Listing:
    images, scores, inverted = columns.images, columns.scores, columns.shapes.inverted_rows()
    counts = np.bincount(images.codes, minlength=len(images.values))
    return Listing(
        dict(zip(images.values, counts.tolist(), strict=True)),
        columns.labels.values,
        columns.names or {},
        columns.file_names,
        columns.sizes,
        (columns.origin.format, columns.shapes.layout),
        columns.origin.fields,
        {warning.code: warning for warning in (*columns.warnings, *_geometry_warnings(columns))},
        () if scores is None or not len(scores) else (float(scores.min()), float(scores.max())),
        columns.origin.name if scores is None and len(images) else None,
        len(inverted),
        columns.take(inverted[:1]) if len(inverted) else None,
    )


def _geometry_warnings(columns: ObjectColumns) -> Iterator[InputWarning]:
    for geometry in columns.unread_geometries:
        yield InputWarning(
            "geometry",
            f"Upright boxes were scored, but there are {GEOMETRIES[geometry].title} in "
            f"{columns.origin.name}. Scoring those needs a single machine. If boxes are meant, "
            f"{option('geometry', 'box')} says so.",
        )


def _all_labels(parts: Sequence[Sequence[Key]]) -> tuple[Key, ...]:
    texts = {key for key in chain(*parts) if isinstance(key, str)}
    if texts and any(isinstance(key, bool) for key in chain(*parts)):
        raise InputError(
            "A partition whose only classes are true and false reads as boolean, but others hold "
            f"text ({format_some(sorted(texts))}). Rename those two classes, or use larger "
            "partitions."
        )
    return tuple(sort_keys(set(chain(*parts))))


def _all_names(parts: Sequence[Mapping[Key, str]], noun: str) -> dict[Key, str]:
    pairs = chain.from_iterable(part.items() for part in parts)
    return names_by_id(pairs, noun, "Across the partitions")


def _require_sound(listing: Listing, name: str, predictions: bool) -> None:
    """The faults that no one partition need show."""
    if not predictions and not listing.boxes_on:
        raise InputError(f"{name}: has no rows, so no truth.")
    if predictions and listing.unscored and listing.score_range:
        raise InputError(f"{listing.unscored}: every score is missing or NaN.")
    if (most := max(listing.boxes_on.values(), default=0)) > MAX_BOXES_PER_IMAGE:
        image = max(listing.boxes_on, key=listing.boxes_on.__getitem__)
        raise InputError(
            f"{name}: the image {image!r} has {most:,} boxes in all partitions together, over the "
            f"limit of {MAX_BOXES_PER_IMAGE:,}."
        )
