"""Maps of segment ids with their `segments_info`: COCO's panoptic files, or a model's output."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Ints, to_numpy
from hitmiss.base.categorical import Key, encode, to_key
from hitmiss.base.errors import InputError
from hitmiss.base.language import option_name
from hitmiss.base.names import normalize_name
from hitmiss.formats.io.decoding import open_binary, read_text, read_text_blocks, reading
from hitmiss.formats.io.json_files import decode_document
from hitmiss.formats.origin import PathLike, repeated_image_error
from hitmiss.formats.segmentation.arrays import as_numbers, require_map_size
from hitmiss.formats.segmentation.sides import MapSource, Side

UNSAID = -1
"""In place of `isthing`."""

_MAX_ID = 1 << 53


class IdMap(NamedTuple):
    """One side of one image."""

    ids: Array
    segments: Ints
    """In four rows, as they were listed: id, category, `iscrowd` and `isthing`."""
    is_file: bool = False


class Category(msgspec.Struct):
    id: int
    name: Key | None = None
    isthing: int | bool = UNSAID

    def __post_init__(self) -> None:
        self.name = normalize_name(self.name) if isinstance(self.name, str) else self.name


class PanopticSide(NamedTuple):
    """The truth or the predictions. Each of its maps loads an `IdMap`."""

    side: Side
    categories: list[Category] = []  # noqa: RUF012
    file_names: Mapping[Key, Key] = {}


class _Segment(msgspec.Struct, gc=False):
    id: int
    category_id: int
    iscrowd: int | bool | None = 0


class _Annotation(msgspec.Struct):
    image_id: Key
    file_name: str
    segments_info: list[_Segment]


class _Image(msgspec.Struct):
    id: Key
    file_name: str = ""


class _Document(msgspec.Struct):
    annotations: list[_Annotation]
    categories: list[Category] = []
    images: list[_Image] = []


def read_panoptic(
    given: Any, title: str, folder: PathLike | None, keyword: str, encoding: str
) -> PanopticSide:
    """Open a side without reading its maps. `keyword` is the option that gave their `folder`."""
    flag = option_name(keyword)
    if isinstance(given, str | os.PathLike):
        return _from_file(Path(given), folder, flag, encoding)
    if folder is not None:
        raise InputError("{flag} is only for a JSON file. Leave it out.", flag=flag)
    return PanopticSide(side_in_memory(given, title))


def side_in_memory(given: Any, title: str) -> Side:
    """Take one image, a list or an iterator of them, or a dict of name to image."""
    if _parts(given) is not None or isinstance(given, str) or not isinstance(given, Iterable):
        return Side(title, [_source(given, title)], is_one_map=True)
    if isinstance(given, Mapping):
        maps = [_source(item, f"{title}[{name!r}]") for name, item in given.items()]
        return Side(title, maps, encode(list(given), title).decode().tolist())
    sources = (_source(item, f"{title}[{row}]") for row, item in enumerate(given))
    return Side(title, sources if isinstance(given, Iterator) else list(sources))


def is_panoptic_file(path: Path, encoding: str) -> bool:
    is_json = path.is_file() and path.name.lower().endswith((".json", ".json.gz"))
    blocks = read_text_blocks(path, encoding, "replace") if is_json else ()
    return any('"segments_info"' in block for block in blocks)


def _from_file(path: Path, given: PathLike | None, flag: str, encoding: str) -> PanopticSide:
    if path.is_dir() or '"segments_info"' not in (text := read_text(path, encoding)):
        raise InputError(
            "{path}: is no COCO panoptic file. Give the JSON file that has a `segments_info` for "
            "each image.",
            path=path,
        )
    if text.lstrip().startswith("["):
        document = _Document(decode_document(text, list[_Annotation], path))
    else:
        document = decode_document(text, _Document, path)
    folder = path.with_name(path.name.removesuffix(".gz")).with_suffix("")
    if not (folder := folder if given is None else Path(given)).is_dir():
        raise InputError(
            "{path}: its PNG files are not in {folder}, which is no folder. Give their folder to "
            "{flag}.",
            path=path,
            folder=folder,
            flag=flag,
        )
    maps: dict[Key, MapSource] = {}
    for one in document.annotations:
        # A path from another machine, or one that leaves the folder, counts only by its end.
        name = PureWindowsPath(one.file_name)
        file = folder.joinpath(*name.parts[-1 if name.anchor or ".." in name.parts else 0 :])
        if one.image_id in maps:
            raise repeated_image_error(path, one.image_id)
        maps[one.image_id] = MapSource(str(file), partial(_read_png, file, one.segments_info))
    files: dict[Key, Key] = {one.image_id: one.file_name for one in document.annotations}
    files |= {one.id: one.file_name for one in document.images if one.file_name and one.id in files}
    return PanopticSide(
        Side(str(path), list(maps.values()), list(maps)), document.categories, files
    )


def _read_png(file: Path, segments: list[_Segment]) -> IdMap:
    from hitmiss.formats.segmentation.images import decode_ids

    with reading(file), open_binary(file) as opened:
        ids = decode_ids(opened, str(file))
    rows = [(one.id, one.category_id, one.iscrowd or 0, UNSAID) for one in segments]
    return IdMap(ids, _as_columns(rows, str(file)), is_file=True)


def _parts(item: Any) -> tuple[Any, Any] | None:
    """Find one image's map and list, as Hugging Face and Detectron2 give them."""
    if isinstance(item, Mapping):
        if item.keys() & {"segmentation", "segments_info"}:
            return item.get("segmentation"), item.get("segments_info")
        item = item.get("panoptic_seg")
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and hasattr(item[0], "ndim")
    return (item[0], item[1]) if is_pair and not hasattr(item[1], "ndim") else None


def _source(item: Any, place: str) -> MapSource:
    return MapSource(place, partial(_from_memory, item, place))


def _from_memory(item: Any, place: str) -> IdMap:
    given, segments = _parts(item) or (None, None)
    if given is None or not isinstance(segments, list | tuple):
        raise InputError(
            "{place}: must be a map of segment ids with the list of its segments, as (map, "
            "segments_info) or as a dict of `segmentation` and `segments_info`.",
            place=place,
        )
    ids = to_numpy(as_numbers(given, place))
    ids = ids[0] if ids.ndim == 3 and len(ids) == 1 else ids
    # Hugging Face fills a map that has no segment with the float -1.
    if ids.ndim != 2 or (ids.dtype.kind == "f" and not (ids.clip(-1, _MAX_ID) // 1 == ids).all()):
        raise InputError(
            "{place}: has {dtype} in the shape {shape}. Give whole numbers as (height, width).",
            place=place,
            dtype=ids.dtype,
            shape=ids.shape,
        )
    require_map_size(ids.shape, place)
    return IdMap(ids, _as_columns(map(_fields, segments), place))


def _fields(segment: Any) -> tuple[Any, ...]:
    category = segment.get("category_id", segment.get("label_id"))
    fields = segment["id"], category, segment.get("iscrowd") or 0, segment.get("isthing", UNSAID)
    return tuple(map(to_key, fields))


def _as_columns(rows: Iterable[tuple[Any, ...]], place: str) -> Ints:
    try:
        return np.array(list(rows), np.int64).reshape(-1, 4).T
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError(
            "{place}: each segment needs an `id`, and a `category_id` or `label_id`, as whole "
            "numbers.",
            place=place,
        ) from None
