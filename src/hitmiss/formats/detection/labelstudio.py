"""Label Studio's JSON and JSON-MIN exports: a task per image, with coordinates in percent."""

import base64
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
import numpy as np

from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.names import UPLOAD_PREFIX, is_image_name
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.drawn_shapes import Collector, Drawn, ellipse, polygon, rectangle
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.json_files import decode_document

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


class _Image(NamedTuple):
    place: str
    name: str
    stored_name: str
    size: tuple[float, float] | None
    regions: list[tuple[int, Region]]
    """Each with its number in the task."""
    score: float | None


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    tasks = list(read_tasks(folder))
    predicted = options.predictions and any(task.choices(True) for _, task in tasks)
    if options.predictions and not predicted:
        _refuse_reviewed(str(folder.path), [task for _, task in tasks])
    tags = {region.to_name for _, task in tasks for region in _regions(task) if _is_shape(region)}
    images = [
        image
        for place, task in tasks
        if task.choices(predicted)
        for image in _images(task, place, predicted, tags)
    ]
    # Without every size, percent cannot become pixels here. The other side may have the sizes.
    in_0_1 = any(
        not image.size and any(_is_shape(region) for _, region in image.regions) for image in images
    )
    found = Collector(str(folder.path), "labelstudio", "region", options.geometry)
    uses = Counter(image.name for image in images)
    for image in images:
        name = image.name if uses[image.name] == 1 else image.stored_name
        found.start_file(image.place)
        found.start_image(name, name, *image.size or (None, None))
        _add_regions(found, image, in_0_1)
    columns = found.columns(in_0_1=in_0_1)
    counts = [len(task.choices(predicted)) for _, task in tasks]
    warnings = (*columns.warnings, *_task_warnings(str(folder.path), counts, predicted))
    return replace(columns, warnings=warnings)


def _refuse_reviewed(name: str, tasks: list[Task]) -> None:
    """A region that a person took over from the model keeps its score, but is truth."""
    origins = (region.origin or "" for task in tasks for region in _regions(task))
    if any(task.predictions for task in tasks) or any("prediction" in each for each in origins):
        raise InputError(
            f"{name}: holds annotations, and its predictions by their ids alone or not at all. "
            "Export the tasks with their whole `predictions`, or give the model's own output."
        )


def _regions(task: Task) -> Iterator[Region]:
    return (
        region for each in (*task.choices(False), *task.choices(True)) for region in each.result
    )


def _is_shape(region: Region) -> bool:
    has_extent = region.value.height is not None or region.value.points is not None
    return has_extent or region.type.startswith(("rectangle", "polygon", "ellipse"))


def _images(task: Task, place: str, predicted: bool, tags: set[str | None]) -> Iterator[_Image]:
    """A task may show several images: one for each of the `tags`, or a list of them."""
    choices = task.choices(predicted)
    chosen: Annotation = ([item for item in choices if item.ground_truth] or choices)[-1]
    links = _links(task, place, tags)
    numbered = list(enumerate(chosen.result, 1))

    def image_of(region: Region) -> str | int | None:
        key = region.to_name if region.item_index is None else region.item_index
        if len(links) > 1 and key not in links and _is_shape(region):
            raise InputError(f"{place}: shows several images, and a region is on none of them.")
        return key if key in links else next(iter(links))

    for key, link in links.items():
        sizes = (
            (region.original_width, region.original_height)
            for region in (*chosen.result, *_regions(task))
            if region.original_width and region.original_height and image_of(region) == key
        )
        regions = [(number, region) for number, region in numbered if image_of(region) == key]
        yield _Image(place, *image_name(link), next(sizes, None), regions, chosen.score)


def _links(task: Task, place: str, tags: set[str | None]) -> dict[str | int | None, str]:
    links = {field: link for field, link in task.data.items() if isinstance(link, str) and link}
    pictures = [link for link in links.values() if is_image_name(image_name(link)[0])]
    if tags and all(tag in links for tag in tags):
        return {tag: links[str(tag)] for tag in sorted(tags, key=str)}
    if len(tags) > 1 and len(pictures) > 1:
        raise InputError(
            f"{place}: shows several images, and nothing says which of them the tags "
            f"{format_some(sorted(tags, key=str))} show. Name each field of `data` after its tag."
        )
    if link := links.get("image") or next(iter(pictures), None):
        return {None: link}
    for listed in task.data.values():
        if isinstance(listed, list) and listed and is_image_name(image_name(str(listed[0]))[0]):
            return dict(enumerate(map(str, listed)))
    raise InputError(f"{place}: its `data` names no image.")


def _add_regions(found: Collector, image: _Image, in_0_1: bool) -> None:
    # A <Rectangle> tag keeps its class, and any choices, in further entries of the same id.
    classes = {each.id: each.value.classes for _, each in image.regions if each.value.classes}
    seen = set()
    for number, region in image.regions:
        found.start_shape(number)
        if region.id is not None and region.id in seen:
            continue
        seen.add(region.id)
        if not _is_shape(region):
            found.leave_out(region.type)
            continue
        with found.placing_errors():
            shape = _drawn(region, image.size)
        if in_0_1 and image.size:
            shape = _in_0_1(shape, image.size)
        scores = (region.score, region.value.score, image.score)
        score = next((score for score in scores if score is not None), None)
        shared = classes.get(region.id) if region.id is not None else None
        for label in region.value.classes or shared or [""]:
            found.add(label, shape, score)


def _drawn(region: Region, size: tuple[float, float] | None) -> Drawn:
    """In pixels, or without a size in 0-1."""
    value = region.value
    if region.original_width and region.original_height:
        size = region.original_width, region.original_height
    across, down = (side / 100 for side in size or (1, 1))
    if value.points is not None:
        return polygon([(x * across, y * down) for x, y in value.points])
    if value.x is None or value.y is None:
        raise ValueError("lacks `x` or `y`.")
    x, y, degrees = value.x * across, value.y * down, value.rotation or 0
    if degrees and size is None:
        raise ValueError("is rotated, and lacks `original_width` or `original_height`.")
    if value.radius_x is not None and value.radius_y is not None:
        # The editor stores the centre in x and y, though its manual speaks of a corner.
        return ellipse((x, y), value.radius_x * across, value.radius_y * down, degrees)
    if value.width is None or value.height is None:
        raise ValueError("lacks `width` or `height`.")
    return rectangle((x, y, x + value.width * across, y + value.height * down), degrees, (x, y))


def _in_0_1(shape: Drawn, size: tuple[float, float]) -> Drawn:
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
            f"{name} has {counted(several, 'task')} labelled more than once. The one marked as "
            "ground truth counts, or else the last.",
        )
    if not predicted and (unlabelled := counts.count(0)):
        yield InputWarning(
            "unlabelled-images",
            f"{name} has {counted(unlabelled, 'task')} skipped or not yet labelled, left out here.",
        )
