"""Label Studio's JSON and JSON-MIN exports: a task per image, with coordinates in percent."""

import base64
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
import numpy as np

from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.names import UPLOAD_PREFIX, is_image_name
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.drawn_shapes import (
    DrawnShape,
    ShapeCollector,
    ellipse,
    polygon,
    rectangle,
)
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.images import Size, usable_size
from hitmiss.formats.io.json_files import decode_document
from hitmiss.formats.origin import error_at, place_in

_UPLOAD_FOLDER = re.compile(r"^(\w+://[^/]*)?(/?data/|/)?upload/(\d+/)?")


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
    def position(self) -> tuple[Any, ...]:
        return self.x, self.y, self.width, self.height, *(self.points or ())

    @property
    def classes(self) -> list[str]:
        return self.rectanglelabels or self.polygonlabels or self.ellipselabels or self.labels


class _Region(msgspec.Struct):
    type: str
    value: _Value = msgspec.field(default_factory=_Value)
    id: str | int | None = None
    to_name: str | None = None
    item_index: int | None = None
    origin: str | None = None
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


class _Image(NamedTuple):
    file: str
    name: str
    stored_name: str
    size: Size | None
    regions: list[tuple[int, _Region]]
    """Each with its number in the task."""
    score: float | None


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    placed = options.once("tasks", lambda: list(_read_tasks(folder)))
    tasks = [task for _, _, task in placed]
    predicted = options.predictions and any(task.choices(True) for task in tasks)
    if options.predictions and not predicted:
        _refuse_reviewed(str(folder.path), tasks)
    tags = {region.to_name for task in tasks for region in _regions(task) if _is_shape(region)}
    images: list[_Image] = []
    for file, number, task in placed:
        try:
            images += _images(task, file, predicted, tags) if task.choices(predicted) else ()
        except InputError as cause:
            raise error_at(place_in(file, "task", number), cause) from None
    # Without every size, percent cannot become pixels here. The other side may have the sizes.
    normalized = any(
        not image.size and any(_is_shape(region) for _, region in image.regions) for image in images
    )
    collector = ShapeCollector(str(folder.path), "labelstudio", "region", options.geometry)
    uses = Counter(image.name for image in images)
    for image in images:
        name = image.name if uses[image.name] == 1 else image.stored_name
        size = image.size and usable_size(*image.size)
        with collector.image(f"{image.file} ({name[:200]})", name, name, size):
            _add_regions(collector, image, normalized)
    counts = [len(task.choices(predicted)) for task in tasks]
    warnings = _task_warnings(str(folder.path), counts, predicted)
    return collector.columns(normalized=normalized).with_warnings(*warnings)


def _read_tasks(folder: Folder) -> Iterator[tuple[str, int, _Task]]:
    """Yield each task with its file and its number there."""
    for name, text in folder.texts(folder.files(".json")):
        path, place = folder.root / name, folder.place(name)
        is_min = text.lstrip().startswith("[") and not re.search(r'"data"\s*:\s*\{', text)
        kind: Any = list[dict[str, Any]] if is_min else list[_Task] | _Task
        records = decode_document(text, kind, path)
        tasks = _from_json_min(records, place) if is_min else records
        for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
            yield place, number, task


def _from_json_min(records: list[dict[str, Any]], place: str) -> list[_Task]:
    """Read JSON-MIN: a record per annotation, with a list of regions under each tag's name."""
    tasks: dict[str, _Task] = {}
    for number, record in enumerate(records, 1):
        lists = [value for value in record.values() if isinstance(value, list)]
        values = [item for items in lists for item in items if isinstance(item, dict)]
        try:
            regions = list(map(_as_region, values))
        except msgspec.ValidationError as error:
            raise error_at(place_in(place, "record", number), f"{error}.") from None
        # A <Rectangle> tag repeats the shapes of the <Labels> tag, without their classes.
        labelled = {region.value.position for region in regions if region.value.classes}
        regions = [
            each for each in regions if each.value.classes or each.value.position not in labelled
        ]
        data = {key: value for key, value in record.items() if isinstance(value, str)}
        task = tasks.setdefault(repr(record.get("id", [number])), _Task(data))
        if regions or record.get("annotation_id"):
            task.annotations.append(_Annotation(regions))
    return list(tasks.values())


def _as_region(value: dict[str, Any]) -> _Region:
    kind = next((key for key in value if key.endswith("labels")), "region")
    return msgspec.convert(value | {"type": kind, "value": value}, _Region, strict=False)


def _refuse_reviewed(name: str, tasks: list[_Task]) -> None:
    """Refuse regions that a person took over from the model: they keep a score, but are truth."""
    origins = (region.origin or "" for task in tasks for region in _regions(task))
    if any(task.predictions for task in tasks) or any("prediction" in each for each in origins):
        raise InputError(
            "{path}: holds annotations, and its predictions by their ids alone or not at all. "
            "Export the tasks with their whole `predictions`, or give the model's own output.",
            path=name,
        )


def _regions(task: _Task) -> Iterator[_Region]:
    return (
        region for each in (*task.choices(False), *task.choices(True)) for region in each.result
    )


def _is_shape(region: _Region) -> bool:
    has_extent = region.value.height is not None or region.value.points is not None
    return has_extent or region.type.startswith(("rectangle", "polygon", "ellipse"))


def _images(task: _Task, file: str, predicted: bool, tags: set[str | None]) -> Iterator[_Image]:
    """Yield a task's images. It may show one for each of the `tags`, or a list of them."""
    choices = task.choices(predicted)
    chosen: _Annotation = ([item for item in choices if item.ground_truth] or choices)[-1]
    links = _links(task, tags)
    numbered = list(enumerate(chosen.result, 1))

    def image_of(region: _Region) -> str | int | None:
        key = region.to_name if region.item_index is None else region.item_index
        if len(links) > 1 and key not in links and _is_shape(region):
            raise InputError("shows several images, and a region is on none of them.")
        return key if key in links else next(iter(links))

    for key, link in links.items():
        sizes = (
            (region.original_width, region.original_height)
            for region in (*chosen.result, *_regions(task))
            if region.original_width and region.original_height and image_of(region) == key
        )
        regions = [(number, region) for number, region in numbered if image_of(region) == key]
        yield _Image(file, *_image_names(link), next(sizes, None), regions, chosen.score)


def _links(task: _Task, tags: set[str | None]) -> dict[str | int | None, str]:
    links = {field: link for field, link in task.data.items() if isinstance(link, str) and link}
    pictures = [link for link in links.values() if is_image_name(_image_names(link)[0])]
    if tags and all(tag in links for tag in tags):
        return {tag: links[str(tag)] for tag in sorted(tags, key=str)}
    if len(tags) > 1 and len(pictures) > 1:
        raise InputError(
            "shows several images, and nothing says which of them the tags {tags} show. Name each "
            "field of `data` after its tag.",
            tags=format_some(sorted(tags, key=str)),
        )
    if link := links.get("image") or next(iter(pictures), None):
        return {None: link}
    for listed in task.data.values():
        if isinstance(listed, list) and listed and is_image_name(_image_names(str(listed[0]))[0]):
            return dict(enumerate(map(str, listed)))
    raise InputError("its `data` names no image.")


def _image_names(link: str) -> tuple[str, str]:
    """Give the file's own name, and the name that Label Studio gave it, if it was uploaded."""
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


def _add_regions(collector: ShapeCollector, image: _Image, normalized: bool) -> None:
    # A <Rectangle> tag keeps its class, and any choices, in further entries of the same id.
    classes = {each.id: each.value.classes for _, each in image.regions if each.value.classes}
    seen = set()
    for number, region in image.regions:
        collector.start_shape(number)
        if region.id is not None and region.id in seen:
            continue
        seen.add(region.id)
        if not _is_shape(region):
            collector.leave_out(region.type)
            continue
        shape = _drawn(region, image.size)
        if normalized and image.size:
            shape = _normalized(shape, image.size)
        scores = (region.score, region.value.score, image.score)
        score = next((score for score in scores if score is not None), None)
        shared = classes.get(region.id) if region.id is not None else None
        for label in region.value.classes or shared or [""]:
            collector.add(label, shape, score)


def _drawn(region: _Region, size: Size | None) -> DrawnShape:
    """Draw a region in pixels, or without a size in 0-1."""
    value = region.value
    if region.original_width and region.original_height:
        size = region.original_width, region.original_height
    across, down = (side / 100 for side in size or (1, 1))
    if value.points is not None:
        return polygon([(x * across, y * down) for x, y in value.points])
    if value.x is None or value.y is None:
        raise InputError("lacks `x` or `y`.")
    x, y, degrees = value.x * across, value.y * down, value.rotation or 0
    if degrees and size is None:
        raise InputError("is rotated, and lacks `original_width` or `original_height`.")
    if value.radius_x is not None and value.radius_y is not None:
        # The editor stores the centre in x and y, though its manual speaks of a corner.
        return ellipse((x, y), value.radius_x * across, value.radius_y * down, degrees)
    if value.width is None or value.height is None:
        raise InputError("lacks `width` or `height`.")
    return rectangle((x, y, x + value.width * across, y + value.height * down), degrees, (x, y))


def _normalized(shape: DrawnShape, size: Size) -> DrawnShape:
    (left, top, right, bottom), (width, height) = shape.box, size
    with np.errstate(all="ignore"):
        ring = None if shape.ring is None else shape.ring / size
    return shape._replace(
        box=(left / width, top / height, right / width, bottom / height), ring=ring
    )


def _task_warnings(name: str, counts: list[int], predicted: bool) -> Iterator[InputWarning]:
    if several := sum(count > 1 for count in counts):
        yield InputWarning(
            "several-annotations",
            "{name} has {tasks} labelled more than once. The one marked as ground truth counts, or "
            "else the last.",
            name=name,
            tasks=counted(several, "task"),
        )
    if not predicted and (unlabelled := counts.count(0)):
        yield InputWarning(
            "unlabelled-images",
            "{name} has {tasks} skipped or not yet labelled, left out here.",
            name=name,
            tasks=counted(unlabelled, "task"),
        )
