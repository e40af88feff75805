"""The tasks of an export, and the names of their images."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import msgspec

from hitmiss.base.errors import InputError
from hitmiss.base.file_names import UPLOAD_PREFIX, is_image_name
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.json_records import decode_document

_UPLOAD_FOLDER = re.compile(r"^(\w+://[^/]*)?(/?data/|/)?upload/(\d+/)?")


class Value(msgspec.Struct, rename="camel"):
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radius_x: float | None = None
    radius_y: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    score: float | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []
    labels: list[str] = []

    @property
    def position(self) -> tuple[Any, ...]:
        return self.x, self.y, self.width, self.height, *(self.points or ())

    @property
    def classes(self) -> list[str]:
        return self.rectanglelabels or self.polygonlabels or self.ellipselabels or self.labels


class Region(msgspec.Struct):
    type: str
    value: Value = msgspec.field(default_factory=Value)
    id: str | int | None = None
    to_name: str | None = None
    item_index: int | None = None
    origin: str | None = None
    original_width: float | None = None
    original_height: float | None = None
    score: float | None = None


class Annotation(msgspec.Struct):
    result: list[Region] = []
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    score: float | None = None


class Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[Annotation] = []
    completions: list[Annotation] = []
    predictions: list[Annotation | int] = []
    """Some exports list only their ids."""

    def choices(self, predicted: bool) -> list[Annotation]:
        if predicted:
            return [item for item in self.predictions if isinstance(item, Annotation)]
        return [item for item in self.annotations or self.completions if not item.was_cancelled]


def read_tasks(folder: Folder) -> Iterator[tuple[str, Task]]:
    """Each with its place."""
    for name, text in folder.texts(folder.files(".json")):
        path, place = folder.root / name, folder.place(name)
        is_short = text.lstrip().startswith("[") and not re.search(r'"data"\s*:\s*\{', text)
        kind: Any = list[dict[str, Any]] if is_short else list[Task] | Task
        records = decode_document(text, kind, path)
        tasks = _from_short(records, place) if is_short else records
        for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
            yield f"{place}, task {number}", task


def _from_short(records: list[dict[str, Any]], place: str) -> list[Task]:
    """JSON-MIN has a record for each annotation, with a list of regions under each tag's name."""
    tasks: dict[str, Task] = {}
    for number, record in enumerate(records, 1):
        lists = [value for value in record.values() if isinstance(value, list)]
        values = [item for items in lists for item in items if isinstance(item, dict)]
        try:
            regions = [
                msgspec.convert(
                    item | {"type": _type_of(item), "value": item}, Region, strict=False
                )
                for item in values
            ]
        except msgspec.ValidationError as error:
            raise InputError(f"{place}, record {number}: {error}.") from None
        # A <Rectangle> tag repeats the shapes of the <Labels> tag, without their classes.
        labelled = {region.value.position for region in regions if region.value.classes}
        regions = [
            each for each in regions if each.value.classes or each.value.position not in labelled
        ]
        data = {key: value for key, value in record.items() if isinstance(value, str)}
        task = tasks.setdefault(repr(record.get("id", [number])), Task(data))
        if regions or record.get("annotation_id"):
            task.annotations.append(Annotation(regions))
    return list(tasks.values())


def _type_of(value: dict[str, Any]) -> str:
    return next((key for key in value if key.endswith("labels")), "region")


def image_name(link: str) -> tuple[str, str]:
    """The file's own name, and the name that Label Studio gave it, if it was uploaded."""
    path, _, query = link.partition("?")
    name = unquote(query.partition("d=")[2] if query.startswith("d=") else path)
    if not is_image_name(name):
        # A proxy's link has the file among its parameters, perhaps in base64.
        values = [unquote(parameter.partition("=")[2]) for parameter in query.split("&")]
        name = next(filter(is_image_name, (*values, *map(_from_base64, values))), name)
    stored = _UPLOAD_FOLDER.sub("", name)
    return UPLOAD_PREFIX.sub("", stored) if stored != name else name, stored


def _from_base64(text: str) -> str:
    with suppress(ValueError):
        return base64.b64decode(text.replace("-", "+").replace("_", "/") + "==").decode()
    return ""
