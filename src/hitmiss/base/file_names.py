"""Finding an image by its file name, whatever folder, slash or extension it is written with."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from hitmiss.base.coded import Key
from hitmiss.base.spellings import plain_path

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".jfif", ".jp2"),
    *(".avif", ".heic", ".heif", ".mpo", ".dng", ".pfm", ".pgm", ".ppm"),
)

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""What Label Studio puts before the name of an uploaded file."""

_DEEPEST = 32


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def without_extension(name: str) -> str:
    """Only an image's extension goes: `frame.0001` and `a_jpg.rf.3f9c` are whole names."""
    return name.rpartition(".")[0] if is_image_name(name) else name


def extension_of(name: Key) -> str:
    """An image's extension in lower case, or nothing."""
    return str(name).rpartition(".")[2].lower() if is_image_name(str(name)) else ""


def stem_of(name: str) -> str:
    """Without folders and extension."""
    return without_extension(_last_part(name))


def with_extensions(names: Mapping[Key, Key], others: Mapping[Key, Key]) -> Mapping[Key, Key]:
    """`b.png` ends like an image, but is a stem if `others` have `b.png.jpg` and no `b.png`."""
    texts = [name for name in others.values() if isinstance(name, str)]
    doubled = [
        name for name in texts if name.count(".") > 1 and is_image_name(without_extension(name))
    ]
    if not doubled:
        return names
    whole = {_last_part(name) for name in texts}
    endings = {
        stem_of(name): f".{extension_of(name)}" for name in doubled if stem_of(name) not in whole
    }
    return {
        key: name + endings.get(_last_part(name), "") if isinstance(name, str) else name
        for key, name in names.items()
    }


def name_parts(name: Key) -> tuple[str, ...]:
    """The stem, then the folders from the inside out."""
    parts = without_extension(plain_path(str(name))).strip("/").split("/")
    return tuple(parts[::-1][:_DEEPEST])


class Found(NamedTuple):
    keys: list[Key]
    """The images that fit best: none, one, or several that cannot be told apart."""
    depth: int
    """How many parts of the path agree."""


class NameIndex:
    """Images by the ends of their paths. An integer stands for any stem of that value."""

    def __init__(self, names: Mapping[Key, Key]) -> None:
        self._names = names
        self._by_ending: dict[tuple[str, ...], list[Key]] = defaultdict(list)
        self._by_value: dict[int, list[Key]] = defaultdict(list)
        for key, name in names.items():
            parts = name_parts(name)
            for depth in range(len(parts)):
                self._by_ending[parts[: depth + 1]].append(key)
            # The empty part marks a whole path, which tells `1.jpg` from `night/1.jpg`.
            self._by_ending[(*parts, "")].append(key)
            if (value := _value(parts[0])) is not None:
                self._by_value[value].append(key)

    def find(self, name: Key) -> Found:
        if isinstance(name, int):
            return Found(self._by_value.get(name, []), 1)
        parts = (*name_parts(name), "")
        for depth in range(len(parts), 0, -1):
            if keys := self._by_ending.get(parts[:depth]):
                return Found(self._with_same_extension(keys, name), depth)
        value = _value(parts[0])
        numbered = [] if value is None else self._by_value.get(value, [])
        return Found([key for key in numbered if isinstance(self._names[key], int)], 1)

    def _with_same_extension(self, keys: list[Key], name: str) -> list[Key]:
        if not 1 < len(keys) <= len(IMAGE_SUFFIXES) or not is_image_name(name):
            return keys
        return [key for key in keys if extension_of(self._names[key]) == extension_of(name)] or keys


def _last_part(name: str) -> str:
    return plain_path(name).rstrip("/").rpartition("/")[2]


def _value(stem: str) -> int | None:
    return int(stem) if stem.isdecimal() and len(stem) < 100 else None
