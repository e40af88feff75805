"""One mask as it is given, checked and turned into COCO's string or into polygons."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints, to_numpy
from hitmiss.base.errors import InputError
from hitmiss.base.limits import (
    MAX_MASK_PIXELS,
    MAX_POLYGON_POINTS,
)
from hitmiss.geometry.rle import (
    RunBudget,
    encode,
)
from hitmiss.geometry.search import (
    concatenated_ranges,
)

Polygons: TypeAlias = tuple[Floats, ...]
"""Rings of x, y, x, y..., each of three points or more."""


class Rle(NamedTuple):
    """One mask as COCO's string, with the size of its image."""

    string: str
    width: int
    height: int


def checked_polygons(rings: Any) -> Polygons:
    """Check one object's rings. Here and below, an error gives only the cause, and no place."""
    kept, points = [], 0
    for given in rings:
        ring = np.array(given, np.float64)
        if ring.size % 2:
            raise InputError(
                "a polygon has {count:,} coordinates. Give an x and a y for each point.",
                count=ring.size,
            )
        points += ring.size // 2
        # A point or a line covers no pixel.
        if ring.size >= 6:
            kept.append(ring if ring.ndim == 1 else ring.ravel())
    if points > MAX_POLYGON_POINTS:
        raise InputError(
            "its polygons have {count:,} points, over the limit of {limit:,}. "
            "Simplify them, or give the mask as RLE.",
            count=points,
            limit=MAX_POLYGON_POINTS,
        )
    return tuple(kept)


def rle_from_counts(counts: Any, size: Any) -> Rle:
    """Check COCO's RLE: `counts` is a string or a list, and `size` the height and the width."""
    if counts is None or np.shape(size) != (2,):
        raise InputError("an RLE mask needs `counts`, and a `size` of [height, width].")
    width, height = checked_size(size[1], size[0])
    if isinstance(counts, str | bytes):
        string = counts if isinstance(counts, str) else counts.decode("latin-1")
        # Python's str() of the encoder's bytes. No string of counts has a quote.
        if string.startswith("b'") and string.endswith("'"):
            string = string[2:-1].replace("\\\\", "\\")
        return Rle(string, width, height)
    numbers = np.array(counts, np.float64)
    if numbers.ndim != 1 or not ((numbers >= 0) & (numbers == np.floor(numbers))).all():
        raise InputError("the RLE's `counts` must be a string, or whole numbers from 0 up.")
    require_whole_image(numbers.sum(), width, height)
    return Rle(encode(numbers.astype(np.int64)), width, height)


def rle_from_pixels(
    pixels: Array, left: int = 0, top: int = 0, size: tuple[float, float] | None = None
) -> Rle:
    """Encode an array. With the image's width and height as `size`, the array may be a crop.

    Soft masks, as torchvision gives them in (1, H, W), are cut at 0.5.
    """
    pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
    if pixels.ndim != 2 or pixels.dtype.kind not in "biuf":
        raise InputError(
            "a mask must be (H, W) numbers, not {type} in {shape}.",
            type=pixels.dtype,
            shape=pixels.shape,
        )
    width, height = checked_size(*size or pixels.shape[::-1])
    pixels = pixels[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
    inside = _binary(pixels)
    # Only the rows and columns that hold anything are turned to column order.
    rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return Rle(encode(np.array([width * height])), width, height)
    crop = inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].T
    x, y = np.nonzero(np.diff(crop, axis=1, prepend=False, append=False))
    edges = (x + columns[0] + max(left, 0)) * height + y + rows[0] + max(top, 0)
    return rle_from_edges(edges, width, height)


def rle_from_rows(
    counts: Ints, crop: Sequence[float], size: Sequence[float], budget: RunBudget
) -> Rle:
    """Turn runs along the rows of a crop into COCO's, down the columns of the image.

    `crop` is left, top, width and height, and `size` the image's width and height.
    """
    (image_width, image_height), (width, height) = checked_size(*size), checked_size(*crop[2:])
    require_whole_image(counts.sum(dtype=float), width, height)
    ends = np.cumsum(counts)[: len(counts) // 2 * 2]
    # A column changes at each pixel that differs from the one above it.
    starts, lengths = changes_between_lines(ends, width)
    budget.spend(int(lengths.sum()), len(counts))
    changes = concatenated_ranges(starts, lengths)
    x, y = changes % width + int(crop[0]), changes // width + int(crop[1])
    edges = np.sort((x * image_height + y.clip(0, image_height))[(x >= 0) & (x < image_width)])
    return rle_from_edges(edges, image_width, image_height)


def rle_from_edges(edges: Ints, width: int, height: int) -> Rle:
    """Encode the rising positions at which a mask starts and stops."""
    return Rle(encode(np.diff(edges, prepend=0, append=width * height)), width, height)


def checked_size(width: Any, height: Any) -> tuple[int, int]:
    """Give a mask's width and height as whole numbers, if they are within the limit."""
    if not (width >= 1 and height >= 1 and width * height <= MAX_MASK_PIXELS):
        raise InputError(
            "the mask is {width:g}x{height:g}, but must have 1 to {limit:,} pixels.",
            width=width,
            height=height,
            limit=MAX_MASK_PIXELS,
        )
    return round(width), round(height)


def require_whole_image(pixels: float, width: int, height: int) -> None:
    """Refuse runs that do not add up to the image."""
    if pixels != width * height:
        raise InputError(
            "the RLE's runs add up to {pixels:,.0f} pixels, but its size of {width}x{height} has "
            "{total:,}. Encode the mask again, at the size of the whole image.",
            pixels=pixels,
            width=width,
            height=height,
            total=width * height,
        )


def changes_between_lines(edges: Ints, line: int) -> tuple[Ints, Ints]:
    """Give the starts and lengths of the runs that differ from what is `line` pixels earlier."""
    starts, stops = np.sort(np.concatenate([edges, edges + line])).reshape(-1, 2).T
    return starts, stops - starts


def to_mask(given: Any) -> Rle | Polygons:
    """Convert an RLE dict, a binary or soft array, or polygons. No outline is no polygons."""
    if isinstance(given, Rle):
        return given
    if isinstance(given, Mapping):
        return rle_from_counts(given.get("counts"), given.get("size"))
    if hasattr(given, "shape") and not _holds_points(to_numpy(given)):
        return rle_from_pixels(to_numpy(given))
    if given is None or not len(given):
        return ()
    # One ring, as numbers or as points, may stand without a list around it.
    is_ring = np.ndim(given[0]) == 0 or all(np.shape(point) == (2,) for point in given)
    return checked_polygons([given] if is_ring else given)


def _holds_points(array: Array) -> bool:
    """Whether an array is a polygon. One of (N, 2) that holds only 0 and 1 is a mask."""
    return array.ndim == 1 or (array.shape[1:] == (2,) and not np.isin(array, (0, 1)).all())


def _binary(pixels: Array) -> Array:
    if pixels.dtype.kind == "b" or not pixels.size:
        return pixels.astype(bool, copy=False)
    low, high = pixels.min(), pixels.max()
    is_soft = pixels.dtype.kind == "f" and high <= 1.001
    if not low >= 0 or not (is_soft or high <= 1 or ((pixels == 0) | (pixels == high)).all()):
        raise InputError(
            "the mask's values run from {low:g} to {high:g}. Give one object per mask, as 0 and "
            "1 or as probabilities. For logits, give `mask > 0`.",
            low=low,
            high=high,
        )
    return pixels > 0.5
