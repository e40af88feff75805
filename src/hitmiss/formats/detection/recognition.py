"""What a path holds, judged by the names and the first bytes of its files."""

import posixpath
import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from hitmiss.base.errors import InputError, sample
from hitmiss.formats.io.decoding import open_unpacked, reading
from hitmiss.formats.io.folders import Folder, is_note, open_folder
from hitmiss.formats.io.suffixes import JSON_SUFFIXES, TABLE_SUFFIXES, TEXT_SUFFIXES, XML_SUFFIXES

Suffixes = tuple[str, ...]

_HEAD = 1 << 14
_FILES_SAMPLED = 20
_MOST_EMPTY_FILES = 1000
_TABLE_STARTS = (b"PK\x03", b"PAR1", b"\xd0\xcf\x11\xe0")
_FOREIGN_STARTS = {
    b"\x93NUMPY": "a NumPy file. Load it yourself, and pass the arrays to hitmiss.Boxes",
    b"\x80": "a pickle, which is never opened. Save the boxes as JSON or CSV",
    b"\xff\xd8\xff": "an image, not annotations",
    b"\x89PNG": "an image, not annotations",
    b"%PDF": "a PDF document, not annotations",
    b"Rar!": "a RAR archive. Unpack it first",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
}
_ENDS_IN_NUMBERS = re.compile(r'([\s;,，|"]+[-+.\d][\d.eE+-]*){4}[\s;,，|"]*(difficult\s*)?$')
_STARTS_WITH_CORNERS = re.compile(r"([-+.\d]+[\s,]+){8}[^\W\d]")
_NAMES_COLUMNS = re.compile(r"image(?!source)|file|img|frame|path|图|文件", re.IGNORECASE)


class Format(NamedTuple):
    """A row of the table of formats."""

    name: str
    """As the options spell it. A format with two kinds of file has two rows."""
    reader: str
    """A function of a folder and the options, under `formats.detection`. It loads when needed."""
    kind: Suffixes
    """XML, JSON, text or a table."""
    content: str = ""
    """A pattern that the start of such a file shows."""
    file_name: str = ""
    """A pattern that the name of such a file shows, without its folder."""
    is_last_resort: bool = False
    """Whether other formats show the same pattern, so that it counts only if theirs are absent."""
    holds_splits: bool = False
    """Whether its files say each image's split, so that the reader chooses one."""


def open_source(path: Path, encoding: str) -> Folder:
    if path.is_dir():
        return open_folder(path, encoding)
    start = _first_bytes(path, encoding)
    if path.suffix == ".data":
        # Darknet's description holds paths that only fit where it was trained.
        return open_folder(path.parent, encoding)
    if not start:
        raise InputError(f"{path}: is empty.")
    for mark, what in _FOREIGN_STARTS.items():
        if start.startswith(mark):
            raise InputError(f"{path}: is {what}.")
    is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
    if (is_zip and not path.name.lower().endswith(TABLE_SUFFIXES)) or start[257:262] == b"ustar":
        from hitmiss.formats.io.archives import open_archive

        return open_archive(path, encoding, is_zip=is_zip)
    return open_folder(path, encoding)


def recognise(folder: Folder, formats: Sequence[Format]) -> tuple[Format, bool]:
    """The format whose pattern comes first in the files, or else the first of their kind.

    And whether a pattern was found.
    """
    kind, names = _commonest_kind(folder)
    of_kind = [format for format in formats if format.kind == kind]
    found = _by_pattern(folder, names, of_kind)
    return found or of_kind[0], found is not None


def named_format(folder: Folder, formats: Sequence[Format], name: str) -> Format:
    """Of the rows with this name, the one that the files show, or the last of their kind."""
    rows = [format for format in formats if format.name == name]
    present = [format for format in rows if folder.with_suffix(*format.kind)]
    if len(present) < 2:
        return (present or rows)[0]
    of_kind = [format for format in present if format.kind == present[0].kind]
    return _by_pattern(folder, folder.with_suffix(*present[0].kind), of_kind) or of_kind[-1]


def _by_pattern(folder: Folder, names: Sequence[str], formats: Sequence[Format]) -> Format | None:
    candidates = [format for format in formats if format.content or format.file_name]
    by_name = re.compile("|".join(filter(None, (format.file_name for format in formats))) or "^$")
    names = [name for name in names if by_name.match(posixpath.basename(name))] or names
    if not candidates:
        return None
    # The first files may be those of images without objects.
    starts = ((name, _start(folder, name)) for name in names[:_MOST_EMPTY_FILES])
    filled = islice((pair for pair in starts if pair[1]), _FILES_SAMPLED)
    for name, start in chain([next(filled, (names[0], ""))], filled):
        matches = [
            (format.is_last_resort, found.start(), index)
            for index, format in enumerate(candidates)
            if re.match(format.file_name, posixpath.basename(name))
            if (found := re.search(format.content, start))
        ]
        if matches:
            return candidates[min(matches)[-1]]
    return None


def _commonest_kind(folder: Folder) -> tuple[Suffixes, Sequence[str]]:
    """And the files of that kind."""
    if folder.path != folder.root:
        return _kind_of_file(folder, folder.names[0]), folder.names
    kinds: tuple[Suffixes, ...] = (XML_SUFFIXES, JSON_SUFFIXES, TEXT_SUFFIXES, TABLE_SUFFIXES)
    files = {kind: folder.with_suffix(*kind) for kind in kinds}
    files[TEXT_SUFFIXES] = [name for name in files[TEXT_SUFFIXES] if not is_note(name)]
    kind = max(kinds, key=lambda kind: len(files[kind]))
    if not files[kind]:
        raise InputError(
            f"{folder.path}: holds no XML, JSON, text or table files of boxes, only "
            f"{sample(folder.names, 3)}."
        )
    return kind, files[kind]


def _first_bytes(path: Path, encoding: str) -> bytes:
    with reading(path, encoding), open_unpacked(path) as file:
        return file.read(512)


def _start(folder: Folder, name: str) -> str:
    return folder.start(name).lstrip()[:_HEAD].replace("\r", "\n")


def _kind_of_file(folder: Folder, name: str) -> Suffixes:
    """A file that was named on its own is judged by its content."""
    place, lower = folder.root / name, name.lower()
    if _first_bytes(place, "utf-8").startswith(_TABLE_STARTS):
        return TABLE_SUFFIXES
    start = _start(folder, name)
    if not start and not lower.endswith(TABLE_SUFFIXES):
        raise InputError(f"{place}: is empty.")
    if start.startswith("<") or lower.endswith(".xml"):
        return XML_SUFFIXES
    if start.startswith(("[", "{")) or lower.endswith(".json"):
        return JSON_SUFFIXES
    if lower.endswith(TABLE_SUFFIXES):
        return TABLE_SUFFIXES
    first_lines = [line[-300:] for line in start.splitlines() if line.strip()][:5]
    has_header = any(_NAMES_COLUMNS.search(line) for line in first_lines[:-1] if not _is_box(line))
    return TEXT_SUFFIXES if any(map(_is_box, first_lines)) and not has_header else TABLE_SUFFIXES


def _is_box(line: str) -> bool:
    return bool(_ENDS_IN_NUMBERS.search(line) or _STARTS_WITH_CORNERS.match(line))
