"""A file of results per class, as in the VOC and DOTA challenges: image, score, coordinates."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from hitmiss.base.coded import Coded, encode
from hitmiss.base.errors import InputError
from hitmiss.base.wording import without_stray_bytes
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.text.lines import read_lines
from hitmiss.formats.io.folders import Folder
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT, boxes_from_numbers

_RESULTS = re.compile(
    r"(?:(?:comp\d+.*?_)?det_(?:test|val|train)[^_]*|comp\d+(?:.*?_det)?_[^_]*|[Tt]ask[12])_(.+)"
)


def read_voc(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """`comp4_det_test_<class>.txt`, and DOTA's upright `Task2_<class>.txt`."""
    return _read(folder, "voc", options.box_format or "xyxy")


def read_dota(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """`Task1_<class>.txt`."""
    return _read(folder, "dota", options.box_format or "xyxyxyxy")


def class_of_file(name: str) -> str | None:
    """
    >>> class_of_file("comp4_det_test_traffic_light.txt")
    'traffic_light'
    """
    found = _RESULTS.fullmatch(_stem(name))
    return found[1] if found else None


def classes_of_files(folder: Folder, names: Sequence[str]) -> list[str]:
    files: dict[str, str] = {}
    for name in names:
        label = class_of_file(name) or _stem(name)
        if files.setdefault(label, name) != name:
            raise InputError(
                f"{folder.path}: both {files[label]} and {name} hold results for {label!r}. Keep "
                "each run in a folder of its own."
            )
    return list(files)


def _read(folder: Folder, format: str, layout: str) -> ObjectColumns:
    names = folder.files(".txt")
    names = [name for name in names if class_of_file(name)] or names
    labels, width = encode(classes_of_files(folder, names), "class"), NUMBERS_IN_LAYOUT[layout]
    lines = read_lines(folder, names, wanted=1 + width)
    expected = f"A line of {format.upper()} results is: image, score, and {layout}."
    lines.refuse(lines.counts != 1 + width, expected)
    return ObjectColumns(
        origin=replace(lines.origin, format=format),
        images=lines.heads,
        labels=Coded(labels.codes[lines.file], labels.values),
        shapes=boxes_from_numbers(lines.take(1, width), layout),
        scores=lines.take(0, 1).ravel(),
        file_names={key: str(key) for key in lines.heads.values},
        notices=lines.notices,
    )


def _stem(name: str) -> str:
    return without_stray_bytes(posixpath.splitext(posixpath.basename(name))[0])
