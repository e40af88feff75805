"""One image's array, in any of its forms, as a map of (height, width) integers."""

from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, to_numpy
from hitmiss.base.errors import InputError
from hitmiss.formats.segmentation.colours import Colours, labels_of_colours
from hitmiss.formats.segmentation.files import require_size
from hitmiss.formats.segmentation.strips import strips

_SMALLEST_PICTURE = 17
"""Below this height or width, a last axis of 3 or 4 is taken for the width of a tiny map."""


def as_array(given: Any, place: str) -> Any:
    """A tensor stays on its device, where its best scores are cheaper to find."""
    if hasattr(given, "detach"):
        return given.detach()
    try:
        array = to_numpy(given)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{place}: must hold numbers, in rows of equal length.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{place}: must hold class numbers, not {array.dtype}: {given!r:.80}.")
    return array


def has_channels_last(array: Any, colours: Colours) -> bool:
    """Whether three axes are one picture, and not several maps."""
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        return False
    return min(array.shape[:2]) >= _SMALLEST_PICTURE or (bool(colours) and _is_colour(array))


def to_label_map(
    array: Any, place: str, colours: Colours, true_shape: tuple[int, ...] | None = None
) -> Array:
    """Only a prediction, which comes with its `true_shape`, may be scores."""
    if array.ndim == 3:
        array = _without_channels(array, place, colours, true_shape)
    if array.ndim != 2:
        raise InputError(
            f"{place}: has the shape {tuple(array.shape)}. One image's map is (height, width), and "
            "its scores are (classes, height, width)."
        )
    require_size(tuple(array.shape), place)
    return _whole_numbers(to_numpy(array), place)


def resized(labels: Array, shape: tuple[int, ...]) -> Array:
    """As Pillow's NEAREST, which is asked for the rows and columns that it would take."""
    from PIL import Image

    for axis, size in enumerate(shape):
        positions = Image.fromarray(np.arange(labels.shape[axis], dtype=np.int32)[None])
        taken = np.asarray(positions.resize((size, 1), Image.Resampling.NEAREST))[0]
        labels = labels.take(taken, axis)
    return labels


def _without_channels(
    array: Any, place: str, colours: Colours, true_shape: tuple[int, ...] | None
) -> Any:
    is_last = has_channels_last(array, colours)
    if is_last and _is_colour(array):
        require_size(tuple(array.shape[:2]), place)
        return labels_of_colours(to_numpy(array), colours, place)
    if true_shape is not None:
        is_last = _has_classes_last(tuple(array.shape), true_shape, is_last)
    require_size(tuple(array.shape[:2] if is_last else array.shape[1:]), place)
    axis = 2 if is_last else 0
    if array.shape[axis] == 1:
        return array.squeeze(axis)
    if true_shape is not None and "float" in str(array.dtype) and array.shape[axis]:
        return _best_classes(array, axis, place)
    channels = to_numpy(array)
    if ((channels == 1).sum(axis) == 1).all() and ((channels == 0) | (channels == 1)).all():
        return _best_classes(channels, axis, place)
    allowed = "one-hot" if true_shape is None else "one-hot, or scores as floats"
    raise InputError(
        f"{place}: has the shape {channels.shape}, but its channels are not {allowed}. Give each "
        "image a map of (height, width) class numbers."
    )


def _is_colour(array: Any) -> bool:
    return str(array.dtype).endswith("uint8") and array.shape[2] > 1


def _has_classes_last(shape: tuple[int, ...], true_shape: tuple[int, ...], default: bool) -> bool:
    """Keras puts them last. The true map's proportions tell, also if it is of another size."""
    fits_first, fits_last = (
        abs(height * true_shape[1] - width * true_shape[0]) < 0.02 * height * true_shape[1]
        for height, width in (shape[1:], shape[:2])
    )
    if true_shape in (shape[1:], shape[:2]):
        return true_shape != shape[1:]
    return default if fits_first == fits_last else fits_last


def _best_classes(scores: Any, axis: int, place: str) -> Any:
    """Of equal scores the first wins, as with `argmax`."""
    if hasattr(scores, "detach"):
        best, classes = scores.max(axis)
        has_nan = bool(best.isnan().any())
    else:
        # NumPy's argmax would first copy the scores, with the classes last.
        scores, has_nan = np.moveaxis(scores, axis, 0), False
        classes = np.zeros(scores.shape[1:], np.min_scalar_type(len(scores)))
        for rows in strips(classes.shape):
            best = scores[:, rows].max(0)
            has_nan |= bool(np.isnan(best).any())
            for label in reversed(range(len(scores))):
                np.copyto(classes[rows], label, where=scores[label, rows] == best)
    if has_nan:
        raise InputError(f"{place}: some of the scores are NaN, so those pixels have no class.")
    return classes


def _whole_numbers(labels: Array, place: str) -> Array:
    if labels.dtype.kind == "b":
        # Not a view, since Pillow's True is the byte 255.
        return labels.astype(np.uint8)
    if np.can_cast(labels.dtype, np.int64):
        return labels
    with np.errstate(invalid="ignore"):
        whole = labels.astype(np.int32)
        differs = whole != labels
    if differs.any():
        y, x = np.unravel_index(differs.argmax(), differs.shape)
        raise InputError(
            f"{place}: the pixel at x {x}, y {y} is {labels[y, x]:g}, which is no class number. If "
            "these are one class's probabilities, compare them with a threshold first. If the map "
            "was resized, resize it by nearest neighbour."
        )
    return whole
