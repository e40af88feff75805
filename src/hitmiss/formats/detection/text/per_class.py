"""The VOC challenge's results: `comp4_det_test_<class>.txt`, of `image score x1 y1 x2 y2`."""

import posixpath
import re
from dataclasses import replace

from hitmiss.base.coded import Coded, encode
from hitmiss.base.errors import InputError
from hitmiss.base.wording import without_stray_bytes
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.text.lines import read_lines
from hitmiss.formats.io.folders import Folder
from hitmiss.geometry.boxes import UprightBoxes

_RESULTS = re.compile(
    r"(?:(?:comp\d+.*?_)?det_(?:test|val|train)[^_]*|comp\d+(?:.*?_det)?_[^_]*)_(.+)"
)


def class_of_file(name: str) -> str | None:
    """
    >>> class_of_file("comp4_det_test_traffic_light.txt")
    'traffic_light'
    """
    found = _RESULTS.fullmatch(_stem(name))
    return found[1] if found else None


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    names = folder.files(".txt")
    names = [name for name in names if class_of_file(name)] or names
    classes = [class_of_file(name) or _stem(name) for name in names]
    _refuse_repeats(folder, dict(zip(names, classes, strict=True)))
    lines = read_lines(folder, names, wanted=5)
    lines.refuse(lines.counts != 5, "A line of VOC results is: image score x1 y1 x2 y2.")
    labels = encode(classes, "class")
    return ObjectColumns(
        origin=replace(lines.origin, format="voc"),
        images=lines.heads,
        labels=Coded(labels.codes[lines.file], labels.values),
        shapes=UprightBoxes(lines.take(1, 4), "xyxy"),
        scores=lines.take(0, 1).ravel(),
        file_names={key: str(key) for key in lines.heads.values},
        notices=lines.notices,
    )


def _stem(name: str) -> str:
    return without_stray_bytes(posixpath.splitext(posixpath.basename(name))[0])


def _refuse_repeats(folder: Folder, classes: dict[str, str]) -> None:
    first: dict[str, str] = {}
    for name, label in classes.items():
        if first.setdefault(label, name) != name:
            raise InputError(
                f"{folder.path}: both {first[label]} and {name} hold results for {label!r}. Keep "
                "each run in a folder of its own."
            )
