"""Label Studio's JSON export: a task per image, with coordinates in percent."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import msgspec

from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.base.file_names import is_image_name
from hitmiss.formats.detection.collector import Box, Collector, ellipse_corners, turned_box
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.json_records import decode_document

_UPLOAD_PREFIX = re.compile(r"^/data/upload/(\d+/)?([0-9a-f]{8}-)?")


class _Value(msgspec.Struct, rename="camel"):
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
    def classes(self) -> list[str]:
        return self.rectanglelabels or self.polygonlabels or self.ellipselabels or self.labels


class _Region(msgspec.Struct):
    type: str
    value: _Value = msgspec.field(default_factory=_Value)
    id: str | int | None = None
    original_width: float | None = None
    original_height: float | None = None
    score: float | None = None


class _Annotation(msgspec.Struct):
    result: list[_Region] = []
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    score: float | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []
    predictions: list[_Annotation | int] = []
    """Some exports list only their ids."""

    def choices(self, predicted: bool) -> list[_Annotation]:
        if predicted:
            return [item for item in self.predictions if isinstance(item, _Annotation)]
        return [item for item in self.annotations or self.completions if not item.was_cancelled]


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    tasks = list(_tasks(folder))
    predicted = options.predictions and any(task.choices(True) for _, task in tasks)
    found = Collector(str(folder.path), "labelstudio", "region")
    for place, task in tasks:
        if choices := task.choices(predicted):
            found.start_file(place)
            chosen = ([item for item in choices if item.ground_truth] or choices)[-1]
            _add_image(found, _image_name(task, place), chosen)
    columns = found.columns()
    counts = [len(task.choices(predicted)) for _, task in tasks]
    notices = _task_notices(str(folder.path), counts, predicted)
    return replace(columns, notices=(*columns.notices, *notices))


def _tasks(folder: Folder) -> Iterator[tuple[str, _Task]]:
    for name, text in folder.texts(folder.files(".json")):
        kind: Any = list[_Task] | _Task
        try:
            tasks = decode_document(text, kind, folder.root / name)
        except InputError as error:
            hint = " Export it as JSON, not JSON-MIN." if "`data`" in str(error) else ""
            raise InputError(f"{error}{hint}") from None
        for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
            yield f"{folder.place(name)}, task {number}", task


def _image_name(task: _Task, place: str) -> str:
    """Without what Label Studio adds to the names of uploaded and local files."""
    names = {
        field: unquote(link.partition("?d=")[2] or link.partition("?")[0])
        for field, link in task.data.items()
        if isinstance(link, str)
    }
    name = names.get("image") or next(filter(is_image_name, names.values()), None)
    if not name:
        raise InputError(f"{place}: its `data` names no image.")
    return _UPLOAD_PREFIX.sub("", name)


def _add_image(found: Collector, name: str, annotation: _Annotation) -> None:
    regions = annotation.result
    sizes = [(region.original_width, region.original_height) for region in regions]
    found.start_image(name, name, *next(filter(all, sizes), (None, None)))
    # A <Rectangle> tag keeps its class, and any choices, in further entries of the same id.
    classes = {region.id: region.value.classes for region in regions if region.value.classes}
    seen = set()
    for number, region in enumerate(regions, 1):
        found.start_shape(number)
        if region.id is not None and region.id in seen:
            continue
        seen.add(region.id)
        if (box := _box(found, region)) is None:
            found.leave_out(region.type)
            continue
        scores = (region.score, region.value.score, annotation.score)
        score = next((score for score in scores if score is not None), None)
        shared = classes.get(region.id) if region.id is not None else None
        for label in region.value.classes or shared or [""]:
            found.add(label, box, score)


def _box(found: Collector, region: _Region) -> Box | None:
    value = region.value
    kinds = ("rectangle", "polygon", "ellipse")
    if not region.type.startswith(kinds) and value.height is None and value.points is None:
        return None
    if not region.original_width or not region.original_height:
        raise InputError(f"{found.place}: lacks `original_width` or `original_height`.")
    across, down = region.original_width / 100, region.original_height / 100
    if value.points is not None:
        return found.enclose("polygon", [(x * across, y * down) for x, y in value.points])
    if value.x is None or value.y is None:
        raise InputError(f"{found.place}: lacks `x` or `y`.")
    x, y, degrees = value.x * across, value.y * down, value.rotation or 0
    if value.radius_x is not None and value.radius_y is not None:
        # The editor stores the centre in x and y, though its manual speaks of a corner.
        radii = value.radius_x * across, value.radius_y * down
        return found.enclose("ellipse", ellipse_corners(x, y, *radii, degrees))
    if value.width is None or value.height is None:
        raise InputError(f"{found.place}: lacks `width` or `height`.")
    box = x, y, x + value.width * across, y + value.height * down
    return found.enclose("rotated box", turned_box(box, degrees, (x, y))) if degrees else box


def _task_notices(name: str, counts: list[int], predicted: bool) -> Iterator[Notice]:
    if several := sum(count > 1 for count in counts):
        yield Notice(
            "several-annotations",
            f"{name} has {counted(several, 'task')} labelled more than once. The one marked as "
            "ground truth counts, or else the last.",
        )
    if not predicted and (unlabelled := counts.count(0)):
        yield Notice(
            "unlabelled-images",
            f"{name} has {counted(unlabelled, 'task')} skipped or not yet labelled, left out here.",
        )
