"""Reading a whole side that is in memory: COCO's dicts and objects, or outputs image by image."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import msgspec

from hitmiss.base.errors import InputError, InputWarning
from hitmiss.detection.boxes import from_frame
from hitmiss.detection.frameworks import KINDS_OF_OUTPUT, common_geometries, given_images, is_output
from hitmiss.detection.packed import from_images
from hitmiss.formats.class_names import read_names
from hitmiss.formats.detection.coco import read_document
from hitmiss.formats.detection.coco_keys import keys_in_records
from hitmiss.formats.detection.coco_records import read_results
from hitmiss.formats.detection.columns import ObjectColumns, Preview, ReadOptions
from hitmiss.formats.detection.registry import for_readers
from hitmiss.formats.origin import Origin, error_at
from hitmiss.formats.tables import is_frame

_BATCH = 2048
_SAMPLED_RECORDS = 100
_COCO_FIELDS = ("category_id", "bbox", "score")


def read_objects(source: Any, options: ReadOptions) -> ObjectColumns | None:
    """Read a side, or give None for an ordinary data frame, which the reader of tables takes."""
    columns = _to_columns(source, for_readers(options))
    if columns is not None and not options.predictions and not columns.images.values:
        raise InputError(
            "{name}: holds no images and no boxes, so no truth.", name=columns.origin.name
        )
    return columns


def preview_objects(source: Any, options: ReadOptions) -> tuple[Any, Preview | None]:
    """Say what a side has, without reading it. Also give the side, since a stream has moved on."""
    name, options = "predictions" if options.predictions else "truth", for_readers(options)
    if isinstance(document := getattr(source, "dataset", source), Mapping) and (
        document is not source or "annotations" in source
    ):
        keys = _Document(document, options).keys
        is_loaded = document is not source and options.predictions
        if keys.preview and is_loaded and _has_only_boxes(document["annotations"]):
            return source, keys.preview._replace(geometries=frozenset(["box"]))
        return source, keys.preview
    source = _with_results_listed(source)
    if isinstance(source, Iterator):
        return _preview_stream(source, name, options)
    if _are_coco_results(source):
        return source, keys_in_records(source, name, options).preview
    outputs = source.annotations if _is_supervision_dataset(source) else source
    if not isinstance(outputs, Mapping | list | tuple):
        if is_frame(source) or not is_output(source):
            return source, None
        outputs = [source]
    common = common_geometries(given_images(outputs, name), options.box_format)
    return source, None if common is None else Preview(common, is_fleeting=True)


def from_pycocotools(coco: Any, options: ReadOptions) -> ObjectColumns:
    """Read a `COCO` object.

    `loadRes` has given each result an `area`, and to a bare box the outline of that box.
    """
    source = _Document(coco.dataset, options)
    keys = source.keys
    if not options.predictions:
        return read_document(source, keys, source.origin, options)
    has_only_boxes = "segmentation" in keys.fields and _has_only_boxes(source.annotations)
    if has_only_boxes:
        keys = keys._replace(fields=keys.fields - {"segmentation"}, preview=None)
    columns = read_document(source, keys, source.origin, options)
    if has_only_boxes and options.geometry == "mask":
        warning = InputWarning(
            "missing-outline",
            "The predictions' outlines are their boxes, so each counts as its filled box.",
        )
        columns = replace(columns, warnings=(warning,))
    return replace(columns, result_area=columns.area)


def _to_columns(source: Any, options: ReadOptions) -> ObjectColumns | None:
    if is_frame(source):
        return from_frame(source, options)
    if isinstance(getattr(source, "dataset", None), Mapping):
        return from_pycocotools(source, options)
    if _is_supervision_dataset(source):
        return replace(from_images(source.annotations, options), names=read_names(source.classes))
    source = _with_results_listed(source)
    if _are_coco_results(source) and options.predictions:
        origin = Origin("predictions", "coco", "index", numbers=range(len(source)))
        keys = keys_in_records(source, origin.name, options)
        return read_results(partial(_batches, source, origin), keys, origin, options)
    source = {"annotations": source} if _are_coco_results(source) else source
    if isinstance(source, Mapping) and "annotations" in source:
        document = _Document(source, options)
        return read_document(document, document.keys, document.origin, options)
    if isinstance(source, Mapping | list | tuple | Iterator):
        return from_images(source, options)
    if is_output(source):
        return from_images([source], options)
    raise InputError(
        "{name} must be a path, a data frame, hitmiss.Boxes, COCO's dicts or objects, or a dict "
        "from each image to {kinds}; not {type}.",
        name="predictions" if options.predictions else "truth",
        kinds=KINDS_OF_OUTPUT,
        type=type(source).__name__,
    )


def _with_results_listed(source: Any) -> Any:
    """Make a list of a stream of COCO's results. A stream of images stays one."""
    if not isinstance(source, Iterator):
        return source
    first = list(islice(source, 1))
    return [*first, *source] if _are_coco_results(first) else chain(first, source)


def _preview_stream(stream: Iterator[Any], name: str, options: ReadOptions) -> tuple[Any, Any]:
    """Judge by the first image with objects. Those before it are kept without their pictures."""
    seen = []
    for image in given_images(stream, name):
        seen.append(image.output)
        if (common := common_geometries([image], options.box_format)) is not None:
            return chain(seen, stream), Preview(common, is_fleeting=True)
    return seen, None


def _are_coco_results(items: Any) -> bool:
    if not isinstance(items, list | tuple):
        return False
    return not items or (isinstance(items[0], Mapping) and bool(items[0].keys() & _COCO_FIELDS))


def _is_supervision_dataset(source: Any) -> bool:
    return isinstance(getattr(source, "annotations", None), Mapping) and hasattr(source, "classes")


class _Document:
    """A dict as a source for the reader of COCO files."""

    def __init__(self, document: Mapping[str, Any], options: ReadOptions) -> None:
        name = "predictions" if options.predictions else "truth"
        self._document, self.annotations = document, document.get("annotations", ())
        if not isinstance(self.annotations, list | tuple):
            kind = type(self.annotations).__name__
            raise InputError(
                "{name}: `annotations` must be a list of dicts, not {type}.", name=name, type=kind
            )
        rows = range(len(self.annotations))
        self.origin = Origin(name, "coco", "index", [f"{name}, annotations"], numbers=rows)
        self.keys = keys_in_records(self.annotations, name, options)

    def batches(self, record: Any) -> Iterator[list[Any]]:
        return _batches(self.annotations, self.origin, record)

    def rest(self, kind: Any) -> Any:
        rest = {**self._document, "annotations": []}
        try:
            return msgspec.convert(rest, kind, strict=False)
        except msgspec.ValidationError:
            rest = _plain({name: rest[name] for name in kind.__struct_fields__ if name in rest})
        try:
            return msgspec.convert(rest, kind, strict=False)
        except msgspec.ValidationError as error:
            cause, _, place = str(error).partition(" - at `$.")
            raise error_at(f"{self.origin.name}, {place.strip('`')}", f"{cause}.") from None


def _batches(records: Sequence[Any], origin: Origin, record: Any) -> Iterator[list[Any]]:
    """Yield copies of the records as the type `record`. Most are plain already, which is faster."""
    names = dict(zip(record.__struct_fields__, record.__struct_encode_fields__, strict=True))
    fields = [(name, Any, msgspec.UNSET) for name in names]
    untyped: Any = msgspec.defstruct("Record", fields, gc=False, rename=names)
    for start in range(0, len(records), _BATCH):
        batch = records[start : start + _BATCH]
        try:
            typed = msgspec.convert(batch, list[record], strict=False)
        except msgspec.ValidationError:
            try:
                batch = _plain(msgspec.convert(batch, list[untyped]))
                typed = msgspec.convert(batch, list[record], strict=False)
            except msgspec.ValidationError as error:
                raise _explain(error, origin, start) from None
        if "segmentation" in record.__struct_fields__:
            _decode_counts(typed)
        yield typed


def _plain(values: Any) -> Any:
    return msgspec.to_builtins(values, enc_hook=_plain_value, builtin_types=(bytes,))


def _plain_value(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.item() if getattr(value, "shape", None) == (1,) else value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    # Any other object is an error only where it is read, and `convert` then names the place.
    return os.fspath(value) if isinstance(value, os.PathLike) else {}


def _decode_counts(records: list[Any]) -> None:
    """Turn pycocotools' bytes into text, on which the reader of masks is fastest."""
    for record in records:
        if type(counts := getattr(record.segmentation, "counts", None)) is bytes:
            record.segmentation.counts = counts.decode("latin-1")


def _explain(error: Exception, origin: Origin, start: int) -> InputError:
    cause, _, location = str(error).partition(" - at `$[")
    index, _, field = location.partition("]")
    field = re.sub(r"\[\d+\]", "", field).strip(".`")
    place = origin.place(start + int(index))
    if not field:
        return error_at(place, f"{cause}.")
    return InputError("{place}: {cause} (in {field}).", place=place, cause=cause, field=field)


def _has_only_boxes(results: Sequence[Any]) -> bool:
    return all(map(_is_outlined_by_its_box, results[:_SAMPLED_RECORDS]))


def _is_outlined_by_its_box(record: Any) -> bool:
    try:
        x, y, width, height = record["bbox"]
        right, bottom = x + width, y + height
        return bool(record["segmentation"] == [[x, y, x, bottom, right, bottom, right, y]])
    except (KeyError, TypeError, ValueError):
        return False
