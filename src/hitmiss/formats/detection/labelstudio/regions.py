"""The regions of the tasks, as objects on images."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.file_names import is_image_name
from hitmiss.formats.detection.collector import Collector
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.drawn_shapes import Drawn, ellipse, polygon, rectangle
from hitmiss.formats.detection.labelstudio.tasks import (
    Annotation,
    Region,
    Task,
    image_name,
    read_tasks,
)
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder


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
    notices = (*columns.notices, *_task_notices(str(folder.path), counts, predicted))
    return replace(columns, notices=notices)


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
            f"{sample(sorted(tags, key=str))} show. Name each field of `data` after its tag."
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
