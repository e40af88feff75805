"""Files, arrays and tensors as label maps, which are read when asked for."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, strips, to_numpy
from hitmiss.base.categorical import Key, encode
from hitmiss.base.errors import InputError
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.folders import Folder, open_folder
from hitmiss.formats.io.npy_files import decode_npy, map_npy
from hitmiss.formats.segmentation.colours import Colours, labels_of_colours
from hitmiss.formats.segmentation.files import maps_by_image, open_label_maps, require_size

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


class MapSource(NamedTuple):
    place: str
    """What messages call it."""
    load: Callable[[], Any]
    """Gives an array or a tensor, which may still have channels."""
    is_file: bool = False


class Side(NamedTuple):
    title: str
    """What messages call it."""
    maps: Iterable[MapSource]
    """A list, unless the caller gave an iterator."""
    names: list[Key] | None = None
    """Without them, maps pair by position."""
    is_one_map: bool = False

    @property
    def lists_files(self) -> bool:
        return isinstance(self.maps, list) and all(source.is_file for source in self.maps)


@dataclass(frozen=True)
class SideReader:
    colours: Colours
    encoding: str
    opened: ExitStack

    def read(self, given: Any, title: str, truth: Side | None = None) -> Side:
        """The predictions come with their `truth`, which tells one image's scores from a batch."""
        if isinstance(given, str | os.PathLike):
            return self._from_path(Path(given), truth)
        if truth is not None:
            given = _without_wrapper(given)
        if isinstance(given, Mapping):
            names = encode(list(given), title).decode().tolist()
            maps = [self._source(item, f"{title}[{name!r}]") for name, item in given.items()]
            return Side(title, maps, names)
        if hasattr(given, "getbands"):
            return Side(title, [self._source(given, title)], is_one_map=True)
        if _lists_maps(given):
            sources = (self._source(item, f"{title}[{row}]") for row, item in enumerate(given))
            return Side(title, sources if isinstance(given, Iterator) else list(sources))
        array = as_array(given, title)
        return self._from_array(lambda: array, title, truth)

    def _from_path(self, path: Path, truth: Side | None) -> Side:
        folder = open_label_maps(path, self.encoding, self.opened)
        if folder.root != path:
            source = self._file(folder, path.name)
            side = Side(str(path), [source], is_one_map=True)
            if path.suffix.lower() == ".npy":
                side = self._from_array(source.load, str(path), truth)
            return side._replace(names=[path.stem]) if side.is_one_map else side
        files = maps_by_image(folder)
        return Side(str(path), [self._file(folder, file) for file in files.values()], list(files))

    def _from_array(self, load: Callable[[], Any], title: str, truth: Side | None) -> Side:
        array = load()
        if not 2 <= array.ndim <= 4:
            raise InputError(
                f"{title}: has the shape {tuple(array.shape)}. Give label maps as (height, width) "
                "or (images, height, width), and scores as (images, classes, height, width)."
            )
        if truth is None:
            is_one_map = array.ndim == 2 or has_channels_last(array, self.colours)
        else:
            is_one_map = array.ndim == 2 or (array.ndim == 3 and truth.is_one_map)
        if is_one_map:
            return Side(title, [MapSource(title, load)], is_one_map=True)
        rows = range(len(array))
        return Side(title, [MapSource(f"{title}[{row}]", partial(_row, load, row)) for row in rows])

    def _source(self, item: Any, place: str) -> MapSource:
        if isinstance(item, str | os.PathLike):
            if (path := Path(item)).is_dir():
                raise InputError(f"{place}: {path} is a folder. Give it alone, or list its files.")
            return self._file(open_folder(path, self.encoding), path.name)
        if hasattr(item, "getbands"):
            from hitmiss.formats.segmentation.images import labels_of_image

            return MapSource(place, partial(labels_of_image, item, place, self.colours))
        return MapSource(place, partial(as_array, item, place))

    def _file(self, folder: Folder, name: str) -> MapSource:
        return MapSource(folder.place(name), partial(_read_file, folder, name, self.colours), True)


def _read_file(folder: Folder, name: str, colours: Colours) -> Array:
    place, is_packed = folder.place(name), folder.unpacked is not None
    if not name.lower().endswith(".npy"):
        from hitmiss.formats.segmentation.images import decode_image

        if is_packed:
            return decode_image(io.BytesIO(folder.data(name)), place, colours)
        with reading(place, folder.encoding), (folder.root / name).open("rb") as file:
            return decode_image(file, place, colours)
    stored = decode_npy(folder.data(name), place) if is_packed else map_npy(folder.root / name)
    if stored.dtype.kind not in "biuf":
        raise InputError(f"{place}: must hold class numbers, not {stored.dtype}.")
    return stored


def _row(load: Callable[[], Any], row: int) -> Any:
    return load()[row]


def _without_wrapper(output: Any) -> Any:
    """Hugging Face's models return the scores as `logits`, and torchvision's as `out`."""
    if isinstance(output, Mapping) and getattr(output.get("out"), "ndim", None) == 4:
        return output["out"]
    return getattr(output, "logits", output)


def _lists_maps(given: Any) -> bool:
    """Nested lists of numbers are one map if they are two deep."""
    if hasattr(given, "shape") or isinstance(given, set) or not isinstance(given, Iterable):
        return getattr(given, "dtype", None) == "object" and given.ndim == 1
    if not isinstance(given, list | tuple) or not given:
        return True
    first = given[0]
    if isinstance(first, list | tuple):
        return bool(first) and isinstance(first[0], Iterable)
    is_array = hasattr(first, "ndim")
    return first.ndim > 1 if is_array else not isinstance(first, int | float)
