"""The truth or the predictions in any form, as label maps that are read when asked for."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hitmiss.base.categorical import Key, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.formats.io.decoding import NPY_MARK, first_bytes, open_binary, read_bytes, reading
from hitmiss.formats.io.folders import Folder, open_folder
from hitmiss.formats.io.npy_files import decode_npy, map_npy
from hitmiss.formats.io.temporary import is_pipe
from hitmiss.formats.segmentation.arrays import as_numbers, has_channels_last, shape_error
from hitmiss.formats.segmentation.files import (
    cityscapes_kind,
    holds_shapes,
    is_nifti,
    maps_by_image,
    no_maps_error,
    open_label_maps,
    without_array_suffix,
)
from hitmiss.formats.segmentation.names import Colours

RUN_LENGTHS = "kaggle"
"""The format of tables of run lengths."""


class MapSource(NamedTuple):
    """One image's map, which has not been read yet."""

    place: str
    """What messages call it."""
    load: Callable[..., Any]
    """Gives a `Picture`, or an array or a tensor that may still have channels."""
    file: str = ""
    """Its file's name, if it has one."""
    needs_shape: bool = False
    """Whether it is drawn from shapes of unknown size, so that `load` takes the prediction's."""


class TruthFacts(NamedTuple):
    """What the truth's files say of all its maps."""

    cityscapes_kind: str | None = None
    """Which of Cityscapes' files they are, such as "labelIds"."""
    format: str | None = None
    """For maps that are drawn from shapes: their format."""
    classes: Mapping[int, str] = {}
    """The names that came with the shapes, by the value that is drawn."""
    warnings: tuple[InputWarning, ...] = ()
    has_dataset_json: bool = False
    """Whether nnU-Net's file beside them has named the classes."""


class Side(NamedTuple):
    """The maps of the truth, or of the predictions."""

    title: str
    """What messages call it."""
    maps: Iterable[MapSource]
    """A list, unless the caller gave an iterator."""
    names: list[Key] | None = None
    """Without them, maps pair by position."""
    is_one_map: bool = False
    facts: TruthFacts = TruthFacts()

    @property
    def lists_files(self) -> bool:
        return isinstance(self.maps, list) and all(source.file for source in self.maps)


@dataclass(frozen=True)
class SideReader:
    """Opens sides. A zip archive stays open until `opened` is closed."""

    colours: Colours
    encoding: str
    opened: ExitStack
    axes: int = 2
    """How many one map has in an array. Only NIfTI shows by itself that it is a volume."""
    read_shapes: Callable[[Path], Side] | None = None
    """Reads a truth of polygons or run lengths, where there may be one."""

    def read(self, given: Any, title: str, truth: Side | None = None) -> Side:
        """Open a side. The predictions' `truth` tells one image's scores from a batch."""
        if isinstance(given, str | os.PathLike):
            return _with_cityscapes_kind(self._from_path(Path(given), truth))
        if truth is not None:
            given = _without_wrapper(given)
        if isinstance(given, Mapping):
            names = encode(list(given), title).decode().tolist()
            maps = [self._source(item, f"{title}[{name!r}]") for name, item in given.items()]
            return _with_cityscapes_kind(Side(title, maps, names))
        if hasattr(given, "getbands") or hasattr(given, "dataobj"):
            return Side(title, [self._source(given, title)], is_one_map=True)
        if _lists_maps(given, self.axes):
            sources = (self._source(item, f"{title}[{row}]") for row, item in enumerate(given))
            if isinstance(given, Iterator):
                return Side(title, sources)
            return _with_cityscapes_kind(Side(title, list(sources)))
        array = as_numbers(given, title)
        return self._from_array(lambda: array, title, truth)

    def _from_path(self, path: Path, truth: Side | None) -> Side:
        folder = open_label_maps(path, self.encoding, self.opened)
        if holds_shapes(folder):
            if truth is None and self.read_shapes is not None:
                return self.read_shapes(path)
            raise no_maps_error(folder)
        if folder.is_one_file:
            source = _lone_file(folder)
            side = Side(str(path), [source], is_one_map=True)
            if path.suffix.lower() == ".npy" or first_bytes(path).startswith(NPY_MARK):
                side = self._from_array(source.load, str(path), truth)
            return (
                side._replace(names=[without_array_suffix(path.stem)]) if side.is_one_map else side
            )
        files = maps_by_image(folder)
        return Side(str(path), [_file(folder, file) for file in files.values()], list(files))

    def _from_array(self, load: Callable[[], Any], title: str, truth: Side | None) -> Side:
        array = load()
        if not 0 <= (more := array.ndim - self.axes) <= 2:
            raise shape_error(title, tuple(array.shape), self.axes)
        if truth is None:
            is_one_map = more == 0 or has_channels_last(array, self.colours)
        else:
            is_one_map = more == 0 or (more == 1 and truth.is_one_map)
        if is_one_map:
            return Side(title, [MapSource(title, load)], is_one_map=True)
        rows = range(len(array))
        return Side(
            title, [MapSource(f"{title}[{row}]", partial(_load_row, load, row)) for row in rows]
        )

    def _source(self, item: Any, place: str) -> MapSource:
        if isinstance(item, str | os.PathLike):
            if (path := Path(item)).is_dir():
                raise InputError(
                    "{place}: {path} is a folder. Give it alone, or list its files.",
                    place=place,
                    path=path,
                )
            return _lone_file(open_folder(path, self.encoding))
        if hasattr(item, "getbands"):
            from hitmiss.formats.segmentation.images import pixels_of_image

            return MapSource(place, partial(pixels_of_image, item, place))
        if hasattr(item, "dataobj"):
            from hitmiss.formats.segmentation.nifti import voxels_of_image

            return MapSource(place, partial(voxels_of_image, item, place))
        return MapSource(place, partial(as_numbers, item, place))


def _with_cityscapes_kind(side: Side) -> Side:
    kind = next((cityscapes_kind(source.file) for source in side.maps), None)
    return side._replace(facts=side.facts._replace(cityscapes_kind=kind)) if kind else side


def _file(folder: Folder, name: str) -> MapSource:
    return MapSource(folder.place(name), partial(_read_file, folder, name), name)


def _lone_file(folder: Folder) -> MapSource:
    """Open a file that was named on its own. A pipe is kept, since reports read it again."""
    (name,), place = folder.names, folder.place(folder.names[0])
    with reading(place):
        if not is_pipe(str(folder.path)):
            return _file(folder, name)
    data = read_bytes(folder.path)
    if not data.startswith(NPY_MARK):
        return _file(replace(folder, unpacked={name: data}), name)
    array = as_numbers(decode_npy(data, place), place)
    return MapSource(place, lambda: array, name)


def _read_file(folder: Folder, name: str) -> Any:
    place, is_packed = folder.place(name), folder.unpacked is not None
    if not name.lower().endswith(".npy"):
        # Each reader loads its own library.
        if is_nifti(name):
            from hitmiss.formats.segmentation.nifti import decode_nifti as decode
        else:
            from hitmiss.formats.segmentation.images import decode_image as decode

        with reading(place):
            file = io.BytesIO(folder.data(name)) if is_packed else open_binary(folder.root / name)
            with file:
                return decode(file, place)
    stored = decode_npy(folder.data(name), place) if is_packed else map_npy(folder.root / name)
    return as_numbers(stored, place)


def _load_row(load: Callable[[], Any], row: int) -> Any:
    return load()[row]


def _without_wrapper(output: Any) -> Any:
    """Take the scores from a model's output: Hugging Face's `logits`, or torchvision's `out`."""
    if isinstance(output, Mapping) and getattr(output.get("out"), "ndim", None) == 4:
        return output["out"]
    return getattr(output, "logits", output)


def _lists_maps(given: Any, axes: int) -> bool:
    """Whether this holds several maps. Lists of numbers that are `axes` deep are one."""
    if hasattr(given, "shape") or isinstance(given, set) or not isinstance(given, Iterable):
        return getattr(given, "dtype", None) == "object" and given.ndim == 1
    if not isinstance(given, list | tuple) or not given:
        return True
    first = given[0]
    if isinstance(first, list | tuple):
        return axes == 1 or (bool(first) and _lists_maps(first, axes - 1))
    is_array = hasattr(first, "ndim")
    return first.ndim >= axes if is_array else not isinstance(first, int | float)
