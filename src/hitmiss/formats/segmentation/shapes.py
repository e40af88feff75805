"""Polygons and run lengths as the truth: each image's shapes are drawn as a label map."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Key, SourceLocation
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.names import class_name, find_images
from hitmiss.formats.class_names import parse_id
from hitmiss.formats.detection.columns import ReadOptions
from hitmiss.formats.detection.registry import holds_boxes, read_object_columns
from hitmiss.formats.io.decoding import TABLE_SUFFIXES
from hitmiss.formats.io.images import Size, list_images, read_sizes
from hitmiss.formats.origin import repeated_image_error
from hitmiss.formats.segmentation.arrays import UNLABELLED, along_rows, require_map_size
from hitmiss.formats.segmentation.names import BACKGROUND
from hitmiss.formats.segmentation.sides import RUN_LENGTHS, MapSource, Side, TruthFacts
from hitmiss.formats.tables import Sheet, read_sheet
from hitmiss.formats.tables.cells import parse_label
from hitmiss.geometry.building import choose_shapes, fill_outlines
from hitmiss.geometry.masks import Masks
from hitmiss.geometry.rle import POSITION_BITS

_IGNORE = re.compile(r"_*ignored?_*", re.IGNORECASE)
_RUN_FIELDS = ("EncodedPixels", "rle_mask", "rle", "segmentation", "encoding", "annotation", "mask")
_IMAGE_AND_CLASS_FIELDS = ("ImageId_ClassId", "Image_Label")
_IMAGE_FIELDS = ("ImageId", "image", "img", "file_name", "id", *_IMAGE_AND_CLASS_FIELDS)
_CLASS_FIELDS = ("ClassId", "class", "category_id", "label")
_RUN_MARKS = str.maketrans("[],", "   ")


def read_shapes(path: Path, options: Any) -> Side:
    """Read any detector's truth that has outlines, or Kaggle's table of run lengths.

    `options` are those of `evaluate_segmentation`.
    """
    if path.name.lower().endswith(TABLE_SUFFIXES) or not holds_boxes(path, options.encoding):
        return _read_runs(path, options)
    reading = ReadOptions(
        predictions=False,
        geometry="mask",
        box_format="rle-rows" if options.truth_runs == "rows" else None,
        images=options.images,
        encoding=options.encoding,
    )
    columns = read_object_columns(path, reading)
    held, place = (columns.shapes, *columns.more_shapes), columns.origin.place
    # A detector's flags do not apply here, and `area` is not used.
    warnings = [one for one in columns.warnings if one.code not in ("run-order", "area-mismatch")]
    if options.truth_runs is None and any(one.code == "run-order" for one in columns.warnings):
        warning = InputWarning(
            "run-order",
            "{path}: the masks fit their own boxes only if their runs go along the rows. Give "
            "--truth-runs=rows.",
            path=path,
        )
        warnings.append(warning)
    masks = choose_shapes(held, "mask", place, may_convert=True)
    if masks is not None and masks.lacks_outline().any():
        masks, warning = fill_outlines(masks, held, str(path), place)
        warnings.append(warning)
    if not isinstance(masks, Masks):
        raise InputError(
            "{path}: holds boxes, and no outlines. Give label maps, polygons or run lengths as the "
            "truth.",
            path=path,
        )
    labels = [parse_id(str(label)) for label in columns.labels.decode().tolist()]
    declared = columns.names if columns.has_class_names else None
    from_zero = columns.facts.classes_are_positions
    values, classes = _number_classes(path, labels, declared or {}, options.names.names, from_zero)
    sizes = read_sizes(columns.image_folder or path, columns.image_files) | dict(columns.sizes)
    images, stated = columns.images.decode().tolist(), masks.sizes.tolist()
    sizes = {key: size for key, size in zip(images, stated, strict=True) if size[0]} | sizes
    rows = _rows_by_image(columns.images.values, images)
    names = [columns.file_names.get(key, key) for key in rows]
    if len(set(names)) < len(names):
        raise repeated_image_error(path, next(name for name in names if names.count(name) > 1))
    draw = partial(_draw_masks, masks, values, place)
    maps = [
        _source(f"{path} ({name})", partial(draw, own), sizes.get(key))
        for name, (key, own) in zip(names, rows.items(), strict=True)
    ]
    facts = TruthFacts(None, columns.origin.format, classes, tuple(warnings))
    return Side(str(path), maps, names, facts=facts)


def _read_runs(path: Path, options: Any) -> Side:
    sheet = read_sheet(path, options.encoding, expected=(*_RUN_FIELDS, *_IMAGE_FIELDS))
    runs, field = sheet.require(*_RUN_FIELDS), sheet.require(*_IMAGE_FIELDS)
    images, texts = sheet.keys(field).decode().tolist(), sheet.texts(runs)
    # Some tables write -1 for no mask.
    texts = ["" if text.lower() in ("-1", "nan") else text for text in texts]
    written = ["1"] * len(sheet)
    if field == sheet.find(*_IMAGE_AND_CLASS_FIELDS):
        parts = [str(image).rpartition("_") for image in images]
        images, written = [part[0] for part in parts], [part[2] for part in parts]
    elif column := sheet.find(*_CLASS_FIELDS):
        written = sheet.texts(column)
    if lacking := [row for row, text in enumerate(texts) if text and not written[row]]:
        raise InputError(
            "{place}: has no class. Give it one, or remove it.",
            place=sheet.origin.place(lacking[0]),
        )
    labels = [
        parse_label(label) if text else None for label, text in zip(written, texts, strict=True)
    ]
    values, classes = _number_classes(path, labels, {}, options.names.names, False)
    rows, sizes = _rows_by_image(images, images), _sizes(sheet, images, options.images)
    draw = partial(_draw_runs, texts, values, partial(sheet.place, runs), options.truth_runs)
    maps = [
        _source(f"{path} ({key})", partial(draw, own), sizes.get(key)) for key, own in rows.items()
    ]
    return Side(
        str(path), maps, list(rows), facts=TruthFacts(None, RUN_LENGTHS, classes, sheet.warnings)
    )


def _sizes(sheet: Sheet, images: list[Key], folder: Any) -> Mapping[Key, Size]:
    """Take the images' sizes from the table, or else from their files."""
    width, height = (
        sheet.find(side, f"img_{side}", f"image_{side}") for side in ("width", "height")
    )
    if width and height:
        sizes = zip(sheet.numbers(width).tolist(), sheet.numbers(height).tolist(), strict=True)
        return dict(zip(images, sizes, strict=True))
    if folder is None:
        return {}
    files = find_images({key: key for key in images}, list_images(Path(folder)))
    return read_sizes(Path(folder), files)


def _rows_by_image(keys: Collection[Key], images: Sequence[Key]) -> dict[Key, list[int]]:
    rows: dict[Key, list[int]] = {key: [] for key in keys}
    for row, image in enumerate(images):
        rows[image].append(row)
    return rows


def _number_classes(
    path: Path,
    labels: Sequence[Any],
    declared: Mapping[Key, str],
    given: Mapping[int, str],
    from_zero: bool,
) -> tuple[Ints, dict[int, str]]:
    """Give each shape its value, and name the values. 0 is for what no shape covers.

    The names that the user has `given` decide. Otherwise the classes' numbers do, which rise by one
    if they count from 0.
    """
    titles = {one: class_name(declared.get(one, one)) for one in {*labels} - {None}}
    values = {one: 0 for one, title in titles.items() if BACKGROUND.fullmatch(title)}
    values |= {one: UNLABELLED for one, title in titles.items() if _IGNORE.fullmatch(title)}
    drawn = {one: title for one, title in titles.items() if one not in values}
    by_name, names = {name: value for value, name in given.items()}, {}
    are_numbers = all(isinstance(one, int) and 0 <= one < 1 << 30 for one in drawn)
    if are_numbers and by_name.keys().isdisjoint(drawn.values()):
        shift = (from_zero or 0 in drawn) and not BACKGROUND.fullmatch(declared.get(0, ""))
        values |= {one: one + shift for one in drawn}
        names = {one + shift: name for one, name in declared.items() if isinstance(one, int)}
        is_zero_taken = shift and not BACKGROUND.fullmatch(given.get(0, "background"))
    else:
        if not given and len(drawn) == 1:
            by_name, names = dict.fromkeys(drawn.values(), 1), dict.fromkeys([1], *drawn.values())
        if unknown := sorted(set(drawn.values()) - by_name.keys()):
            raise InputError(
                "{path}: it is unknown which values the predictions have for the classes "
                "{classes}. List all classes in --names, in the model's order, with the background "
                "first.",
                path=path,
                classes=format_some(unknown),
            )
        values |= {one: by_name[title] for one, title in drawn.items()}
        is_zero_taken = 0 in map(values.get, drawn)
    if is_zero_taken:
        raise InputError(
            "--names gives the value 0 to {name!r}, but 0 is what no shape of {path} covers. Put "
            "`background` first.",
            name=given[0],
            path=path,
        )
    names = {
        value: class_name(name) for value, name in names.items() if not _IGNORE.fullmatch(name)
    }
    numbers = np.array([values.get(label, 0) for label in labels], np.int64)
    return numbers, names and names | {0: "background"}


def _source(place: str, draw: Callable[[Array], Array], size: Sequence[float] | None) -> MapSource:
    def load(shape: tuple[int, ...]) -> Array:
        require_map_size(shape, place)
        # Runs go down the columns.
        return draw(np.zeros(shape[::-1], np.int32))

    if size is None:
        return MapSource(place, load, needs_shape=True)
    return MapSource(place, partial(load, (round(size[1]), round(size[0]))))


def _draw_masks(
    masks: Masks, values: Ints, place: SourceLocation, rows: list[int], columns: Array
) -> Array:
    if not rows:
        return columns.T
    own, sizes = masks.take(np.array(rows)), np.tile(np.array(columns.shape, float), (len(rows), 1))
    own = own.scaled(sizes) if own.is_normalized else own
    own = own.on_images(sizes, lambda index: place(rows[index]))
    for index, row in enumerate(rows):
        edges = own._runs(np.array([index])).edges.ravel() & ((1 << POSITION_BITS) - 1)
        _fill(columns, edges, values[row])
    return columns.T


def _draw_runs(
    texts: list[str],
    values: Ints,
    place: SourceLocation,
    order: str | None,
    rows: list[int],
    columns: Array,
) -> Array:
    for row in rows:
        try:
            runs = np.array(texts[row].translate(_RUN_MARKS).split(), np.int32).reshape(-1, 2)
        except (ValueError, OverflowError):
            runs = np.zeros((1, 2), np.int32)
        edges = runs.cumsum(axis=1, dtype=np.int64).ravel() - 1
        if (np.diff(edges, prepend=0) < 0).any():
            raise InputError(
                "{place}: must hold a start and a length for each run. Starts count from 1, and "
                "rise.",
                place=place(row),
            )
        if edges.max(initial=0) > columns.size:
            raise InputError(
                "{place}: the runs reach pixel {end:,}, but the map is only {size}. Give --images "
                "the folder of images, for their true sizes.",
                place=place(row),
                end=edges.max(),
                size="{}x{}".format(*columns.shape),
            )
        _fill(columns, edges, values[row])
    return along_rows(columns.T) if order == "rows" else columns.T


def _fill(columns: Array, edges: Ints, value: int) -> None:
    """Draw runs over what is there. `edges` holds the start and the end of each."""
    if len(edges):
        is_inside = np.repeat(np.arange(len(edges) - 1) % 2 == 0, np.diff(edges))
        columns.ravel()[edges[0] : edges[-1]][is_inside] = value
