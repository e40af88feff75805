"""The ways in which users hold one mask, as a string or as polygons."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Floats, to_numpy
from hitmiss.base.limits import MAX_MASK_PIXELS, MAX_POLYGON_POINTS
from hitmiss.geometry.masks.strings import encode

Polygons: TypeAlias = tuple[Floats, ...]
"""Rings of x, y, x, y..., each of three points or more."""


class Rle(NamedTuple):
    string: str
    width: int
    height: int


def to_mask(given: Any) -> Rle | Polygons:
    """From an RLE dict, a binary or soft array, or polygons. Raises ValueError with the cause.

    Where there is no outline, there are no polygons.
    """
    if isinstance(given, Rle):
        return given
    if isinstance(given, Mapping):
        return rle_of_counts(given.get("counts"), given.get("size"))
    if hasattr(given, "shape") and not _holds_points(to_numpy(given)):
        return rle_of_pixels(to_numpy(given))
    if given is None or not len(given):
        return ()
    # One ring, as numbers or as points, may stand without a list around it.
    is_ring = np.ndim(given[0]) == 0 or all(np.shape(point) == (2,) for point in given)
    return polygons_of([given] if is_ring else given)


def polygons_of(rings: Any) -> Polygons:
    kept, points = [], 0
    for given in rings:
        ring = np.array(given, np.float64)
        if ring.size % 2:
            raise ValueError(
                f"a polygon has {ring.size:,} coordinates. Give an x and a y for each point."
            )
        points += ring.size // 2
        # A point or a line covers no pixel.
        if ring.size >= 6:
            kept.append(ring if ring.ndim == 1 else ring.ravel())
    if points > MAX_POLYGON_POINTS:
        raise ValueError(
            f"its polygons have {points:,} points, over the limit of {MAX_POLYGON_POINTS:,}. "
            "Simplify them, or give the mask as RLE."
        )
    return tuple(kept)


def rle_of_counts(counts: Any, size: Any) -> Rle:
    """COCO's two kinds: `counts` is a string or a list, and `size` is the height and the width."""
    if counts is None or np.shape(size) != (2,):
        raise ValueError("an RLE mask needs `counts`, and a `size` of [height, width].")
    width, height = checked_size(size[1], size[0])
    if isinstance(counts, str | bytes):
        return Rle(counts if isinstance(counts, str) else counts.decode("latin-1"), width, height)
    numbers = np.array(counts, np.float64)
    if numbers.ndim != 1 or not ((numbers >= 0) & (numbers == np.floor(numbers))).all():
        raise ValueError("the RLE's `counts` must be a string, or whole numbers from 0 up.")
    require_whole_image(numbers.sum(), width, height)
    return Rle(encode(numbers.astype(np.int64)), width, height)


def rle_of_pixels(
    pixels: Array, left: int = 0, top: int = 0, size: tuple[float, float] | None = None
) -> Rle:
    """A mask from an array. With the image's width and height as `size`, the array may be a crop.

    Soft masks, as torchvision gives them in (1, H, W), are cut at 0.5.
    """
    pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
    if pixels.ndim != 2 or pixels.dtype.kind not in "biuf":
        raise ValueError(f"a mask must be (H, W) numbers, not {pixels.dtype} in {pixels.shape}.")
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
    counts = np.diff(edges, prepend=0, append=width * height)
    return Rle(encode(counts), width, height)


def checked_size(width: Any, height: Any) -> tuple[int, int]:
    if not (width >= 1 and height >= 1 and width * height <= MAX_MASK_PIXELS):
        raise ValueError(
            f"the mask is {width:g}x{height:g}, but must have 1 to {MAX_MASK_PIXELS:,} pixels."
        )
    return round(width), round(height)


def require_whole_image(pixels: float, width: int, height: int) -> None:
    if pixels != width * height:
        raise ValueError(
            f"the RLE's runs add up to {pixels:,.0f} pixels, but its size of {width}x{height} has "
            f"{width * height:,}. Encode the mask again, at the size of the whole image."
        )


def _holds_points(array: Array) -> bool:
    """An (N, 2) array is a polygon, unless it could be a binary mask two pixels wide."""
    return array.ndim == 1 or (array.shape[1:] == (2,) and not np.isin(array, (0, 1)).all())


def _binary(pixels: Array) -> Array:
    if pixels.dtype.kind == "b" or not pixels.size:
        return pixels.astype(bool, copy=False)
    low, high = pixels.min(), pixels.max()
    is_soft = pixels.dtype.kind == "f" and high <= 1.001
    if not low >= 0 or not (is_soft or high <= 1 or ((pixels == 0) | (pixels == high)).all()):
        raise ValueError(
            f"the mask's values run from {low:g} to {high:g}. Give one object per mask, as 0 and "
            "1 or as probabilities. For logits, give `mask > 0`."
        )
    return pixels > 0.5
