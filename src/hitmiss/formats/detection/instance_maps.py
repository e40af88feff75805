"""A map per image, in which each object has its own number, and the background has 0."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import Message
from hitmiss.base.limits import MAX_BOXES_PER_IMAGE, MAX_MASK_RUNS
from hitmiss.base.progress import track
from hitmiss.formats.detection.columns import ONLY_CLASS, ObjectColumns, ReadOptions
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.images import Size
from hitmiss.formats.origin import Origin
from hitmiss.formats.segmentation.arrays import to_label_map
from hitmiss.formats.segmentation.sides import SideReader
from hitmiss.geometry.mask_encoding import Rle, rle_from_edges
from hitmiss.geometry.masks import Masks
from hitmiss.geometry.shapes import are_most

_SAMPLED_MAPS = 20
_FEW_NUMBERS = 8


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read the objects as masks of one class. A row's number in messages is that in its map."""
    masks, numbers, first_rows, places = list[Rle](), list[int](), [], []
    sizes: dict[Key, Size] = {}
    like_classes: list[bool] = []
    with ExitStack() as opened:
        side = SideReader({}, folder.encoding, opened).read(folder.path, str(folder.path))
        maps = dict(zip(side.names or (), side.maps, strict=True))
        for key in track(maps, Message("Reading {name}", name=folder.path.name), len(maps)):
            pixels = to_label_map(maps[key].load(), maps[key].place, {})
            height, width = pixels.shape
            objects = dict(_edges_by_number(pixels, maps[key].place))
            first_rows.append(len(masks))
            masks += [rle_from_edges(edges, width, height) for edges in objects.values()]
            numbers += objects
            if objects and not options.predictions and len(like_classes) < _SAMPLED_MAPS:
                like_classes.append(_holds_classes(pixels, list(objects)))
            places.append(maps[key].place)
            sizes[key] = width, height
    origin = Origin(
        str(folder.path), "instances", "object", places, first_rows, numbers, lacks_classes=True
    )
    return ObjectColumns(
        origin=origin,
        images=Categorical(origin.file_of_rows(len(masks)), tuple(maps)),
        labels=encode([ONLY_CLASS] * len(masks), "class"),
        shapes=Masks.of(masks, origin.place),
        file_names={key: str(key) for key in maps},
        sizes=sizes,
        warnings=tuple(_class_warnings(origin.name, numbers, like_classes)),
    )


def _edges_by_number(pixels: Array, place: str) -> Iterator[tuple[int, Ints]]:
    """Give each object's number, and the positions at which its runs start and stop."""
    by_column = pixels.ravel("F")
    is_start = np.append(True, by_column[1:] != by_column[:-1])
    if np.count_nonzero(is_start) > 2 * MAX_MASK_RUNS:
        raise InputError(
            "{place}: the mask is over the limit of {limit:,} runs of pixels. Simplify it.",
            place=place,
            limit=MAX_MASK_RUNS,
        )
    starts = np.flatnonzero(is_start)
    runs = np.column_stack([starts, np.append(starts[1:], len(by_column))])
    order = np.argsort(by_column[starts], kind="stable")
    numbers, first = np.unique(by_column[starts[order]], return_index=True)
    if numbers[0] < 0 or np.count_nonzero(numbers) > MAX_BOXES_PER_IMAGE:
        raise InputError(
            "{place}: has {count:,} values from {low} to {high}. Give the background 0, and each "
            "of at most {limit:,} objects a number from 1 up.",
            place=place,
            count=len(numbers),
            low=numbers[0],
            high=numbers[-1],
            limit=MAX_BOXES_PER_IMAGE,
        )
    for number, own in zip(numbers.tolist(), np.split(runs[order], first[1:]), strict=True):
        if number:
            yield number, own.ravel()


def _holds_classes(pixels: Array, numbers: list[int]) -> bool:
    """Whether a map has few numbers, which skip some or have several large parts each."""
    if len(numbers) > _FEW_NUMBERS or numbers[-1] > 255:
        return False
    split = sum(_is_split(pixels == number) for number in numbers)
    return numbers[-1] > len(numbers) or 2 * split >= len(numbers)


def _is_split(mask: Array) -> bool:
    """Whether empty rows or columns cut a mask into parts, of which none is nearly the whole."""
    parts = (np.bincount(np.cumsum(sums == 0), sums) for sums in (mask.sum(0), mask.sum(1)))
    return any(areas.max() < 0.8 * areas.sum() for areas in parts)


def _class_warnings(
    name: str, numbers: list[int], like_classes: list[bool]
) -> Iterator[InputWarning]:
    if len(numbers) > 1 and len(set(numbers)) == 1:
        yield InputWarning(
            "instance-maps",
            "The maps in {name} hold only 0 and {number}, so all the foreground of an image counts "
            "as one object. Give each object its own number, or score the pixels with "
            "segmentation.",
            name=name,
            number=numbers[0],
        )
    elif are_most(like_classes) and len(numbers) >= 2 * len(set(numbers)):
        yield InputWarning(
            "instance-maps",
            "The numbers in {name} seem to be classes, and all pixels of one would count as one "
            "object. To score the pixels, use hitmiss segmentation.",
            name=name,
        )
