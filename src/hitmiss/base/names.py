"""Names of classes and files, in the several ways that people write one name."""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import product, takewhile
from typing import NamedTuple

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning, format_some
from hitmiss.base.text import without_stray_bytes

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".jfif", ".jp2"),
    *(".avif", ".heic", ".heif", ".mpo", ".dng", ".pfm", ".pgm", ".ppm"),
)

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""What Label Studio puts before the name of an uploaded file."""

_MAX_DEPTH = 32
_MAX_ENDINGS = 4
_DIGITS = re.compile(r"\d+")


def normalize_name(name: str) -> str:
    """Remove what no one can see: spaces at the ends, and how an accent is stored."""
    return unicodedata.normalize("NFC", name.strip())


def class_name(label: Key) -> str:
    """Give the name by which options know a class. `7` and `"7"` are one."""
    return normalize_name(str(label))


def normalize_path(name: str) -> str:
    r"""One spelling for the ways to write one path.

    >>> normalize_path(".\\val\\a.jpg"), normalize_path("/data//./a.jpg")
    ('val/a.jpg', '/data/a.jpg')
    """
    path = normalize_name(without_stray_bytes(name)).replace("\\", "/")
    if "./" in path or "//" in path:
        parts = [part for part in path.split("/") if part not in ("", ".")]
        return "/" * path.startswith("/") + "/".join(parts)
    return path


def canonical_spellings(keys: Iterable[Key], plain: Callable[[str], str]) -> dict[Key, Key]:
    """Map each further spelling of a name to the one that stands for all. Usually empty.

    >>> canonical_spellings([7, "./a.jpg", "a.jpg", "./b.jpg"], normalize_path)
    {'./a.jpg': 'a.jpg'}
    """
    texts = {key for key in keys if isinstance(key, str)}
    if len(set(map(plain, texts))) == len(texts):
        return {}
    usual: dict[str, str] = {}
    for text in sorted(texts, key=lambda text: (text != plain(text), text)):
        usual.setdefault(plain(text), text)
    return {text: usual[plain(text)] for text in texts if usual[plain(text)] != text}


def spelling_key(name: Key) -> str:
    """Give what `Stop sign` and `stop_sign` share. Such names are pointed out, never merged."""
    return re.sub(r"[\s_-]+|[.,;:。、]+$", "", unicodedata.normalize("NFKC", str(name))).casefold()


def spelling_warnings(classes: Iterable[Key], source: str, remedy: str) -> tuple[InputWarning, ...]:
    """Warn of classes that differ only in case, spaces, hyphens, underscores or a last full stop.

    `source` is a path or a `Message`, and `remedy` a `Message`.
    """
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(normalize_name(name) for name in classes if isinstance(name, str)):
        # `a` beside `A` and `1-2` beside `12` are meant to differ.
        if len(shared := spelling_key(name)) > 1 and not shared.isdecimal():
            spellings[shared].append(name)
    alike = [format_some(names) for names in spellings.values() if len(names) > 1]
    if not alike:
        return ()
    warning = InputWarning(
        "class-spelling",
        "{source} has classes that differ only in spelling, and each counts as a class of its "
        "own: {classes}. {remedy}",
        source=source,
        classes="; ".join(alike[:5]),
        remedy=remedy,
    )
    return (warning,)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def without_extension(name: str) -> str:
    """Remove an image's extension. `frame.0001` and `a_jpg.rf.3f9c` are whole names."""
    return name.rpartition(".")[0] if is_image_name(name) else name


def extension_of(name: Key) -> str:
    """An image's extension in lower case, or nothing."""
    return str(name).rpartition(".")[2].lower() if is_image_name(str(name)) else ""


def stem_of(name: str) -> str:
    """Remove a name's folders and its image extension."""
    return without_extension(_last_part(name))


def with_extensions(names: Mapping[Key, Key], others: Mapping[Key, Key]) -> Mapping[Key, Key]:
    """Complete the stems that end like an image, from the names in `others`.

    `b.png` is such a stem if `others` have `b.png.jpg` and no `b.png`.
    """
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


def without_constant_endings(
    first: Mapping[Key, Key], second: Mapping[Key, Key]
) -> tuple[Mapping[Key, Key], Mapping[Key, Key]] | None:
    """Cut from each side the ending of all its names, such as `_pred`, that makes most of them fit.

    Gives None unless half of the shorter side then fits.
    """
    best, most = None, (min(len(first), len(second)) - 1) // 2
    for (one, stems), (other, others) in product(_endings(first), _endings(second)):
        # `a_1` and `a_2` are two frames, and a name alone cannot show that its ending is constant.
        are_frames = _DIGITS.sub("0", one) == _DIGITS.sub("0", other)
        if are_frames or (one and other and min(len(first), len(second)) < 2):
            continue
        if (fitting := len(stems & others)) > max(most, 0):
            best, most = (one, other), fitting
    return best and (_without_ending(first, best[0]), _without_ending(second, best[1]))


def _endings(names: Mapping[Key, Key]) -> list[tuple[str, set[Key]]]:
    """List the endings that all names share, shortest first, with the stems that each leaves."""
    stems = {stem_of(str(name)) for name in names.values()}
    from_the_end = zip(*map(reversed, stems), strict=False)
    same = takewhile(lambda letters: len(set(letters)) == 1, from_the_end)
    shared = "".join(letters[0] for letters in same)[::-1]
    endings = [shared[mark.start() :] for mark in re.finditer(r"[\W_]+", shared)][-_MAX_ENDINGS:]
    whole = [shared.lstrip(string.digits)] if len(stems) > 1 else []
    return [
        (ending, {_stem_or_number(stem.removesuffix(ending)) for stem in stems} - {""})
        for ending in sorted({"", *endings, *whole}, key=len)
    ]


def _stem_or_number(name: str) -> Key:
    stem = without_extension(name)
    return stem if (value := _number_in(stem)) is None else value


def _without_ending(names: Mapping[Key, Key], ending: str) -> Mapping[Key, Key]:
    if not ending:
        return names
    return {
        key: without_extension(normalize_path(str(name))).removesuffix(ending)
        for key, name in names.items()
    }


def name_parts(name: Key) -> tuple[str, ...]:
    """Split a path into its stem, then its folders from the inside out."""
    parts = without_extension(normalize_path(str(name))).strip("/").split("/")
    return tuple(parts[::-1][:_MAX_DEPTH])


class NameMatch(NamedTuple):
    keys: list[Key]
    """The images that fit best: none, one, or several that cannot be told apart."""
    depth: int
    """How many parts of the path agree."""


class NameIndex:
    """Finds images by the ends of their paths. An integer stands for any stem of that value."""

    def __init__(self, names: Mapping[Key, Key]) -> None:
        self._names = names
        self._by_ending: dict[tuple[str, ...], list[Key]] = defaultdict(list)
        self._by_number: dict[int, list[Key]] = defaultdict(list)
        for key, name in names.items():
            parts = name_parts(name)
            for depth in range(len(parts)):
                self._by_ending[parts[: depth + 1]].append(key)
            # The empty part marks a whole path, which tells `1.jpg` from `night/1.jpg`.
            self._by_ending[(*parts, "")].append(key)
            if (value := _number_in(parts[0])) is not None:
                self._by_number[value].append(key)

    def find(self, name: Key) -> NameMatch:
        if isinstance(name, int):
            return NameMatch(self._by_number.get(name, []), 1)
        parts = (*name_parts(name), "")
        for depth in range(len(parts), 0, -1):
            if keys := self._by_ending.get(parts[:depth]):
                return NameMatch(self._with_same_extension(keys, name), depth)
        value = _number_in(parts[0])
        numbered = [] if value is None else self._by_number.get(value, [])
        return NameMatch([key for key in numbered if isinstance(self._names[key], int)], 1)

    def _with_same_extension(self, keys: list[Key], name: str) -> list[Key]:
        if not 1 < len(keys) <= len(IMAGE_SUFFIXES) or not is_image_name(name):
            return keys
        return [key for key in keys if extension_of(self._names[key]) == extension_of(name)] or keys


def _last_part(name: str) -> str:
    return normalize_path(name).rstrip("/").rpartition("/")[2]


def _number_in(stem: str) -> int | None:
    return int(stem) if stem.isdecimal() and len(stem) < 100 else None


def find_images(names: Mapping[Key, Key], files: list[str]) -> dict[Key, str]:
    """Map each image to its file, where exactly one fits."""
    listed: dict[Key, Key] = {file: file for file in files}
    index, names = NameIndex(listed), with_extensions(names, listed)
    found = {key: index.find(name).keys for key, name in names.items()}
    return {key: str(fitting[0]) for key, fitting in found.items() if len(fitting) == 1}
