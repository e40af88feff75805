"""From a picture, an array or a tensor of classes, scores or colours to one label map."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, strips, to_numpy
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.base.limits import MAX_LABEL_MAP_PIXELS
from hitmiss.formats.segmentation.names import Colours, as_bgr

WHITE = 255
"""The usual ignore label, and the foreground of a black-and-white mask."""
MIDDLE = 128
"""A true mask's foreground begins here."""
FAINT = 32
"""A difference of grey that is hard to see. Values below it look black, as class numbers do."""

# What can be no class number gets a value that no real map holds, and is counted like any other.
SHADES = range(-(1 << 30), -(1 << 30) + 256)
"""From black to white: the pixels of a JPEG, and fractions such as probabilities."""
STRAY_COLOUR, UNLABELLED = SHADES.start - 1, SHADES.start - 2

SMALLEST_PICTURE = 17
"""A smaller map is made by hand: it has no smoothed edges, and a last axis of 3 is its width."""
_MAX_STRAY_SHARE, _MAX_STRAYS_OF_A_COLOUR = 0.01, 100


class Grid(NamedTuple):
    """Where a volume's voxels lie."""

    affine: Floats
    spacing: tuple[float, ...]
    """Along each axis, in millimetres."""


class Picture(NamedTuple):
    """An image's pixels: (height, width) numbers, or bytes with 3 or 4 channels last. Or voxels."""

    pixels: Array
    palette: tuple[int, ...] = ()
    """Where the pixels are indices: the colour of each, as 0xRRGGBB."""
    grid: Grid | None = None
    """For a NIfTI volume."""

    def index_of_colour(self) -> dict[int, int]:
        """Give each colour its first index, since black also fills the rest of a palette."""
        return {colour: index for index, colour in reversed(list(enumerate(self.palette)))}

    def by_colour(self, values: Colours) -> "Picture":
        """Turn indices into the values of their colours, if all of the palette's have one."""
        index_of = self.index_of_colour() if values else {}
        if not (colours := index_of.keys() - {0}) or not colours <= values.keys():
            return self
        table = np.arange(256, dtype=np.int32)
        for colour, index in index_of.items():
            table[index] = values.get(colour, index)
        return Picture(table[self.pixels])


def to_label_map(
    array: Any,
    place: str,
    colours: Colours,
    true_shape: tuple[int, ...] | None = None,
    threshold: float | None = None,
    axes: int = 2,
) -> Array:
    """Give one map of whole numbers, with 2 or 3 `axes`. Fractions become `SHADES`.

    Only a prediction, which comes with its `true_shape`, may be scores. With a `threshold`, 16
    bits are fractions too.
    """
    if isinstance(array, Picture):
        is_colour = array.pixels.ndim == 3 and array.grid is None
        array = _decoded(array.pixels, colours, place) if is_colour else array.pixels
    if array.ndim == axes + 1:
        array = _without_channels(array, place, colours, true_shape)
    if array.ndim != axes:
        raise shape_error(place, tuple(array.shape), axes)
    require_map_size(tuple(array.shape), place)
    labels = to_numpy(array)
    if threshold is not None and labels.dtype.str[1:] == "u2" and labels.max() > WHITE:
        labels = labels / np.float32(65_535)
    return _whole_numbers(labels, place, threshold or 0.5)


def lowest_shade(threshold: float) -> int:
    """Give the first of the levels 0 to 255 that reaches a threshold from 0 to 1."""
    return max(math.ceil(WHITE * threshold - 1e-6), 1)


def as_numbers(given: Any, place: str) -> Any:
    """Give an array of numbers. A tensor stays on its device, where argmax is cheaper."""
    if hasattr(given, "detach"):
        return given.detach()
    try:
        array = to_numpy(given)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            "{place}: must hold numbers, in rows of equal length.", place=place
        ) from None
    if array.dtype.kind not in "biuf":
        raise InputError(
            "{place}: must hold class numbers, not {dtype}: {given!r:.80}.",
            place=place,
            dtype=array.dtype,
            given=given,
        )
    return array


def has_channels_last(array: Any, colours: Colours) -> bool:
    """Whether three axes are one picture, and not several maps."""
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        return False
    return min(array.shape[:2]) >= SMALLEST_PICTURE or (bool(colours) and _is_colour(array))


def require_map_size(shape: tuple[int, ...], place: str) -> None:
    if min(shape) <= 0 or math.prod(shape) > MAX_LABEL_MAP_PIXELS:
        raise InputError(
            "{place}: has the size {size}. A label map may have 1 to {limit:,} pixels or voxels. "
            "{hint}",
            place=place,
            size=" x ".join(f"{side:,}" for side in (shape[::-1] if len(shape) == 2 else shape)),
            limit=MAX_LABEL_MAP_PIXELS,
            hint=Message("Cut it into tiles.") if min(shape) > 0 else "",
        )


def shape_error(place: str, shape: tuple[int, ...], axes: int) -> InputError:
    if axes == 3:
        return InputError(
            "{place}: has the shape {shape}. A volume has three axes, and its scores have the "
            "classes before them. For flat maps, give --spacing two numbers.",
            place=place,
            shape=shape,
        )
    return InputError(
        "{place}: has the shape {shape}. One image's map is (height, width), and its scores are "
        "(classes, height, width). For volumes, give --spacing three numbers.",
        place=place,
        shape=shape,
    )


def format_size(sides: Iterable[float]) -> str:
    return "x".join(f"{side:g}" if isinstance(side, float) else str(side) for side in sides)


def slabs(shape: tuple[int, ...]) -> Iterator[slice]:
    """Cut the first axis of a map or a volume into parts that fit a cache."""
    return strips((shape[0], math.prod(shape[1:])))


def _decoded(pixels: Array, colours: Colours, place: str) -> Array:
    """Turn bytes of (height, width, 3 or 4) into classes. Without `colours`, they must be grey."""
    if pixels.shape[2] == 4 and np.ptp(pixels[..., 3]) and not np.ptp(pixels[..., :3]):
        raise InputError(
            "{place}: has its mask only in its transparency. Save that channel as a grey PNG.",
            place=place,
        )
    if not colours:
        return _grey_values(pixels, place)
    known = np.array(sorted(colours), np.uint32)
    values = np.array([colours[colour] for colour in known.tolist()])
    fits_a_byte = values.min() >= 0 and values.max() < 256
    labels = np.empty(pixels.shape[:2], np.uint8 if fits_a_byte else np.int32)
    strays = 0
    for rows in strips(labels.shape):
        packed = _pack_colours(pixels[rows])
        # One look-up serves a whole run of equal pixels.
        starts = np.flatnonzero(np.append(True, packed[1:] != packed[:-1]))
        nearest = np.searchsorted(known[:-1], packed[starts])
        lengths, found = np.diff(starts, append=len(packed)), values[nearest]
        if (unknown := known[nearest] != packed[starts]).any():
            labels, found[unknown] = labels.astype(np.int32, copy=False), STRAY_COLOUR
            strays += int(lengths[unknown].sum())
        labels[rows].ravel()[:] = np.repeat(found.astype(labels.dtype), lengths)
    if strays:
        _require_few_strays(pixels, labels == STRAY_COLOUR, colours, place)
    return labels


def _require_few_strays(pixels: Array, is_unknown: Array, colours: Colours, place: str) -> None:
    """Refuse unknown colours that may be a class, or a smoothed edge."""
    packed = _pack_colours(pixels[is_unknown])
    found, amounts = np.unique(packed, return_counts=True)
    is_few = len(packed) <= _MAX_STRAY_SHARE * is_unknown.size
    if is_few and amounts.max() <= _MAX_STRAYS_OF_A_COLOUR and not _are_bgr(found, colours):
        return
    first = np.flatnonzero(is_unknown)[(packed == found[amounts.argmax()]).argmax()]
    y, x = divmod(int(first), pixels.shape[1])
    remedy = Message(
        "Add it there, as red, green and blue. If edges were smoothed, save the map again without "
        "smoothing."
    )
    if _are_bgr(found, colours):
        remedy = Message(
            "It has one with red and blue exchanged, as OpenCV saves them. Give --pred-bgr=True "
            "for such predictions, or --truth-bgr=True for such truth."
        )
    raise InputError(
        "{place}: the pixel at x {x}, y {y} has the colour {colour}, which no class of --names "
        "has. {remedy}",
        place=place,
        x=x,
        y=y,
        colour=" ".join(map(str, pixels[y, x, :3].tolist())),
        remedy=remedy,
    )


def _are_bgr(found: Array, colours: Colours) -> bool:
    return bool(np.isin(found, list(as_bgr(colours))).all())


def along_rows(labels: Array) -> Array:
    """Give the map of the same runs, if they go along the rows and not down the columns."""
    return labels.T.reshape(labels.shape)


def resize_nearest(labels: Array, shape: tuple[int, ...]) -> Array:
    """Resize as Pillow's NEAREST does, which is asked for the rows and columns that it takes."""
    from PIL import Image

    for axis, size in enumerate(shape):
        positions = Image.fromarray(np.arange(labels.shape[axis], dtype=np.int32)[None])
        taken = np.asarray(positions.resize((size, 1), Image.Resampling.NEAREST))[0]
        labels = labels.take(taken, axis)
    return labels


def _without_channels(
    array: Any, place: str, colours: Colours, true_shape: tuple[int, ...] | None
) -> Any:
    shape, is_last = tuple(array.shape), has_channels_last(array, colours)
    if is_last and _is_colour(array):
        require_map_size(shape[:2], place)
        return _decoded(to_numpy(array), colours, place)
    if array.ndim == 4:
        is_last = true_shape != shape[1:] and (true_shape == shape[:-1] or shape[-1] < shape[0])
    elif true_shape is not None:
        is_last = _has_classes_last(shape, true_shape, is_last)
    require_map_size(shape[:-1] if is_last else shape[1:], place)
    axis = array.ndim - 1 if is_last else 0
    if array.shape[axis] == 1:
        return array.squeeze(axis)
    if true_shape is not None and "float" in str(array.dtype) and array.shape[axis]:
        return _argmax(array, axis, place)
    channels = to_numpy(array)
    if ((channels == 1).sum(axis) == 1).all() and ((channels == 0) | (channels == 1)).all():
        return _argmax(channels, axis, place)
    hint = "" if true_shape is None else Message("Scores must be floats.")
    if true_shape is None and channels.ndim == 3:
        hint = Message("For volumes, give --spacing three numbers.")
    raise InputError(
        "{place}: has the shape {shape}, but its channels are not one-hot. Give a map of class "
        "numbers. {hint}",
        place=place,
        shape=channels.shape,
        hint=hint,
    )


def _is_colour(array: Any) -> bool:
    return str(array.dtype).endswith("uint8") and array.shape[2] > 1


def _has_classes_last(shape: tuple[int, ...], true_shape: tuple[int, ...], default: bool) -> bool:
    """Whether scores are as Keras gives them. The truth's proportions tell, at any size."""
    fits_first, fits_last = (
        abs(height * true_shape[1] - width * true_shape[0]) < 0.02 * height * true_shape[1]
        for height, width in (shape[1:], shape[:2])
    )
    if true_shape in (shape[1:], shape[:2]):
        return true_shape != shape[1:]
    return default if fits_first == fits_last else fits_last


def _argmax(scores: Any, axis: int, place: str) -> Any:
    """Give each pixel's best class. Of equal scores the first wins."""
    if hasattr(scores, "detach"):
        best, classes = scores.max(axis)
        has_nan = bool(best.isnan().any())
    else:
        # NumPy's argmax would first copy the scores, with the classes last.
        scores, has_nan = np.moveaxis(scores, axis, 0), False
        classes = np.zeros(scores.shape[1:], np.min_scalar_type(len(scores)))
        for rows in slabs(classes.shape):
            best = scores[:, rows].max(0)
            has_nan |= bool(np.isnan(best).any())
            for label in reversed(range(len(scores))):
                np.copyto(classes[rows], label, where=scores[label, rows] == best)
    if has_nan:
        raise InputError(
            "{place}: some of the scores are NaN, so those pixels have no class.", place=place
        )
    return classes


def _whole_numbers(labels: Array, place: str, threshold: float) -> Array:
    if labels.dtype.kind == "b":
        # Not a view, since Pillow's True is the byte 255.
        return labels.astype(np.uint8)
    if np.can_cast(labels.dtype, np.int64):
        return labels
    with np.errstate(invalid="ignore"):
        whole = labels.astype(np.int32)
        differs = whole != labels
    if not differs.any():
        return whole
    # Interpolation leaves a probability a little outside its range.
    is_fraction = (labels >= -0.001) & (labels <= 1.001)
    if is_fraction.all():
        return _to_shades(labels, threshold)
    wrong = differs & ~is_fraction
    index = np.unravel_index((wrong if wrong.any() else differs).argmax(), differs.shape)
    y, x, *z = map(int, index)
    raise InputError(
        "{place}: {pixel} is {value:g}, but the map holds neither class numbers "
        "nor probabilities. If these are one class's logits, take their sigmoid. If the map was "
        "resized, resize it by nearest neighbour.",
        place=place,
        pixel=Message("the voxel {index}", index=(y, x, *z))
        if z
        else Message("the pixel at x {x}, y {y}", x=x, y=y),
        value=labels[index],
    )


def _to_shades(fractions: Array, threshold: float) -> Array:
    """Round down to 256 levels, and keep each pixel on its side of the threshold."""
    levels = (fractions * np.float32(WHITE) + 1e-4).astype(np.int32)
    lowest = lowest_shade(threshold)
    levels = np.where(
        fractions >= threshold, levels.clip(lowest, WHITE), levels.clip(0, lowest - 1)
    )
    return levels + SHADES.start


def _grey_values(pixels: Array, place: str) -> Array:
    red = pixels[..., 0]
    if not (np.array_equal(red, pixels[..., 1]) and np.array_equal(red, pixels[..., 2])):
        raise InputError(
            "{place}: is in colour, and holds no class numbers. If the colours stand for classes, "
            "give --names a file with a line such as `road 128 64 128` for each.",
            place=place,
        )
    return np.ascontiguousarray(red)


def _pack_colours(pixels: Array) -> Array:
    packed = pixels[..., 0].astype(np.uint32, order="C")
    for channel in (1, 2):
        packed <<= 8
        packed |= pixels[..., channel]
    return packed.ravel()
