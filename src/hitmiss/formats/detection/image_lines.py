"""One text file with a line per image: keras-yolo3's boxes, and PaddleOCR's outlines."""

import re
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError
from hitmiss.base.names import is_image_name
from hitmiss.formats.detection.columns import ONLY_CLASS, ObjectColumns, ReadOptions
from hitmiss.formats.detection.drawn_shapes import ShapeCollector, polygon
from hitmiss.formats.io.folders import Folder, is_note
from hitmiss.formats.origin import Origin, error_at, place_in, repeated_image_error
from hitmiss.geometry.boxes import UprightBoxes

_BOX = re.compile(r"((?:-?\d+(?:\.\d*)?,){4})(\d{1,9})")
_UNREADABLE_TEXT = ("###", "*")


class _Text(msgspec.Struct):
    points: list[tuple[float, float]]
    transcription: str | None = None
    score: float | None = None


def read_keras(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read an image's path, and then `x1,y1,x2,y2,class` for each of its boxes."""
    file, images = _only_file(folder), dict[Key, int]()
    codes, labels, corners, lines = [], [], [], []
    for number, line in _lines(folder, file):
        words, boxes = line.split(), []
        while words and (box := _BOX.fullmatch(words[-1])):
            boxes.append(box)
            words.pop()
        image, place = " ".join(words), place_in(folder.place(file), "line", number)
        if not is_image_name(image):
            raise InputError(
                "{place}: {text!r:.80} is neither the end of an image's path nor a box such as "
                "`10,20,50,60,0`.",
                place=place,
                text=(words or [line])[-1],
            )
        if image in images:
            raise repeated_image_error(place, image)
        codes += [images.setdefault(image, len(images))] * len(boxes)
        labels += [int(box[2]) for box in reversed(boxes)]
        corners += [box[1].split(",")[:4] for box in reversed(boxes)]
        lines += [number] * len(boxes)
    return ObjectColumns(
        origin=Origin(folder.place(file), "keras", "line", numbers=lines),
        images=Categorical(np.array(codes, np.int64), tuple(images)),
        labels=encode(labels, "class"),
        shapes=UprightBoxes(np.array(corners, np.float64).reshape(-1, 4), "xyxy"),
        file_names={key: str(key) for key in images},
    )


def read_paddleocr(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read an image's path, a tab and a JSON list. Text that cannot be read is a crowd."""
    file = _only_file(folder)
    collector = ShapeCollector(folder.place(file), "paddleocr", "shape", options.geometry)
    for number, line in _lines(folder, file):
        image, _, listed = line.partition("\t")
        place = place_in(folder.place(file), "line", number)
        try:
            texts = msgspec.json.decode(listed, type=list[_Text | list[tuple[float, float]]])
        except (msgspec.DecodeError, RecursionError) as cause:
            raise error_at(place, f"{cause}.") from None
        with collector.image(place, image.strip(), image.strip(), None):
            for index, found in enumerate(texts, 1):
                collector.start_shape(index)
                # Its `predict_det.py` writes the points alone.
                text = found if isinstance(found, _Text) else _Text(found)
                shape = polygon(
                    text.points, geometry="rotated" if len(text.points) == 4 else "mask"
                )
                collector.add(ONLY_CLASS, shape, text.score, text.transcription in _UNREADABLE_TEXT)
    columns = collector.columns()
    origin = replace(columns.origin, lacks_classes=True)
    return replace(columns, origin=origin, iscrowd=columns.difficult, difficult=None)


def _only_file(folder: Folder) -> str:
    # PPOCRLabel notes in `fileState.txt` which images are done.
    names = [name for name in folder.names if not is_note(name) and name != "fileState.txt"]
    return replace(folder, names=names or folder.names).only_file(".txt")


def _lines(folder: Folder, file: str) -> Iterator[tuple[int, str]]:
    lines = enumerate(re.split(r"\r\n?|\n", folder.text(file)), 1)
    return ((number, line.strip()) for number, line in lines if line.strip())
