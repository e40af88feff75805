"""What a path holds, judged by the first bytes of one file."""

import re
from pathlib import Path

from hitmiss.base.errors import InputError, sample
from hitmiss.formats.io.decoding import open_unpacked, reading
from hitmiss.formats.io.folders import Folder, is_note, open_folder
from hitmiss.formats.io.suffixes import TABLE_SUFFIXES

_HEAD = 1 << 14
_TABLE_STARTS = (b"PAR1", b"\xd0\xcf\x11\xe0")
_FOREIGN_STARTS = {
    b"\x93NUMPY": "a NumPy file. Load it yourself, and pass the arrays to hitmiss.Boxes",
    b"\x80": "a pickle, which is never opened. Save the boxes as JSON or CSV",
    b"\xff\xd8\xff": "an image, not annotations",
    b"\x89PNG": "an image, not annotations",
    b"%PDF": "a PDF document, not annotations",
    b"Rar!": "a RAR archive. Unpack it first",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
}
_JSON_KEYS = {
    "coco": ("bbox", "categories", "images", "category_id"),
    "labelme": ("shapes", "imagePath", "imageData"),
    "labelstudio": ("result", "from_name", "rectanglelabels", "completed_by", "annotation_id"),
}
_ENDS_IN_NUMBERS = re.compile(r'([\s;,，|"]+[-+.\d][\d.eE+-]*){4}[\s;,，|"]*(difficult\s*)?$')
_NAMES_COLUMNS = re.compile(r"image|file|img|frame|path|图|文件", re.IGNORECASE)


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


def recognise(folder: Folder) -> str | None:
    """None for per-image text, where the numbers decide between `yolo` and `text`."""
    if folder.path != folder.root:
        return _of_file(folder, folder.names[0])
    kinds = {
        suffixes: folder.with_suffix(*suffixes)
        for suffixes in ((".xml",), (".json", ".jsonl", ".json.gz"), (".txt",), TABLE_SUFFIXES)
    }
    kinds[(".txt",)] = [name for name in kinds[(".txt",)] if not is_note(name)]
    names = max(kinds.values(), key=len)
    if not names and folder.names:
        raise InputError(
            f"{folder.path}: holds no XML, JSON, text or table files of boxes, only "
            f"{sample(folder.names, 3)}."
        )
    if names is kinds[(".txt",)]:
        return _of_text_files(names)
    return _of_file(folder, names[0]) if names else None


def _first_bytes(path: Path, encoding: str) -> bytes:
    with reading(path, encoding), open_unpacked(path) as file:
        return file.read(512)


def _of_file(folder: Folder, name: str) -> str | None:
    place = folder.root / name
    if folder.unpacked is None and _first_bytes(place, "utf-8").startswith(
        (b"PK\3", *_TABLE_STARTS)
    ):
        return "table"
    start = next((block for block in folder.blocks(name) if block.strip()), "").lstrip()[:_HEAD]
    if not start and not name.lower().endswith(TABLE_SUFFIXES):
        raise InputError(f"{place}: is empty.")
    if start.startswith("<") or name.lower().endswith(".xml"):
        return "cvat" if re.search(r"<annotations[\s>]", start) else "voc"
    if start.startswith(("[", "{")) or name.lower().endswith(".json"):
        return _of_json(start)
    if name.lower().endswith(TABLE_SUFFIXES):
        return "table"
    first_lines = [line[-300:] for line in start.splitlines() if line.strip()][:5]
    has_header = any(_NAMES_COLUMNS.search(line) for line in first_lines[:-1] if not _is_box(line))
    if any(map(_is_box, first_lines)) and not has_header:
        return _of_text_files([name])
    return "table"


def _is_box(line: str) -> bool:
    return bool(_ENDS_IN_NUMBERS.search(line))


def _of_json(start: str) -> str:
    """The format whose key comes first."""
    places = {"coco": len(start)}
    for format, keys in _JSON_KEYS.items():
        if found := re.search(rf'"({"|".join(keys)})"\s*:', start):
            places[format] = found.start()
    return min(places, key=places.__getitem__)


def _of_text_files(names: list[str]) -> str | None:
    from hitmiss.formats.detection.text.per_class import class_of_file

    return "voc" if any(map(class_of_file, names)) else None
