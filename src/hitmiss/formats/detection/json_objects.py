"""JSON that lists each image's objects, as MMDetection, Roboflow, Darknet and Ultralytics write it.

Wherever they lie in a file, the objects become the rows of a table, and their keys its columns.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.categorical import Categorical, Key, to_key
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.base.names import is_image_name
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.fields import (
    BOX_FIELDS,
    IMAGE_FIELDS,
    field_of,
    parse_fields,
    rename_to_fields,
    require_keys,
)
from hitmiss.formats.detection.table import from_sheet
from hitmiss.formats.io.decoding import JSON_SUFFIXES, PACKED_SUFFIXES
from hitmiss.formats.io.folders import Folder, image_keys
from hitmiss.formats.io.images import Size, usable_size
from hitmiss.formats.io.json_files import decode_document, decode_lines
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables import Sheet

_MAX_DEPTH = 8
_MAX_KEYS = 200
_EXAMPLE = "class=kind,box=rect"
_ONE_RECORD_A_LINE = re.compile(r"\s*\{.*\}[ \t\r]*\n\s*\{")
_ROBOFLOW_CENTRE = {"x": "cx", "y": "cy"}


class _Keys(NamedTuple):
    """What a JSON object's keys say that it is."""

    image: str | None
    whole_box: str | None
    has_box: bool


class _ImageObjects(NamedTuple):
    """An image, if the file names it, and its objects."""

    image: Key | None
    objects: list[dict[str, Any]]
    size: Size | None = None


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    user_fields = parse_fields(options)
    if not isinstance(user_fields, dict):
        raise InputError(
            "{path}: JSON has its fields by name. Give them as in {example}.",
            path=folder.path,
            example=options.option("fields", _EXAMPLE),
        )
    objects, images, sizes, sheet = options.once(
        "json", lambda: _parse(folder, user_fields, options)
    )
    # A key that names the images may lie above the objects, and is then no column.
    others = {name: key for name, key in user_fields.items() if objects and key in sheet.columns}
    columns = from_sheet(sheet, replace(options, fields=others or None, format="json"), images)
    if len(columns) < len(objects):
        _refuse_other_boxes(objects, columns)
    file_names: dict[Key, str] = {key: key for key in images.values if isinstance(key, str)}
    return replace(columns, file_names=file_names, sizes={**columns.sizes, **sizes})


def _parse(
    folder: Folder, user_fields: dict[str, str], options: ReadOptions
) -> tuple[list[dict[str, Any]], Categorical, dict[Key, Size], Sheet]:
    """Give the objects, their images, the images' sizes, and the objects as a sheet."""
    names = folder.files(*JSON_SUFFIXES)
    search, keys = _ObjectSearch(user_fields, options), image_keys(list(map(_unpacked_name, names)))
    codes: dict[Key, int] = {}
    rows: list[int] = []
    objects: list[dict[str, Any]] = []
    sizes: dict[Key, Size] = {}
    first_rows = []
    for name, text in folder.texts(names):
        first_rows.append(len(objects))
        search.place = folder.place(name)
        for found in search.find(_decode(text, folder, name)):
            image = keys[_unpacked_name(name)] if found.image is None else found.image
            rows += [codes.setdefault(image, len(codes))] * len(found.objects)
            objects += found.objects
            sizes |= {image: found.size} if found.size else {}
    if not objects and (search.unread or not codes):
        raise InputError(
            "{path}: read as JSON with each image's objects, it has no key such as `bbox`, `box` "
            "or `xmin`. Name the keys as in {example}. {advice}",
            path=search.unread or folder.path,
            example=options.option("fields", _EXAMPLE),
            advice=options.conversion_advice,
        )
    origin = Origin(str(folder.path), "json", "object", list(map(folder.place, names)), first_rows)
    images = Categorical(np.array(rows, np.int64), tuple(codes))
    return objects, images, sizes, _as_sheet(objects, origin, user_fields)


def _refuse_other_boxes(objects: list[dict[str, Any]], columns: ObjectColumns) -> None:
    """Refuse an object that was left out for having no box, if it has one under other keys."""
    for row in np.setdiff1d(np.arange(len(objects)), np.asarray(columns.origin.kept)).tolist():
        filled = (key for key, value in objects[row].items() if value)
        if keys := [key for key in filled if field_of(key) in ("box", "x1", "cx")]:
            raise InputError(
                "{place}: has {keys}, but other objects keep their box under other keys. Write "
                "them all alike.",
                place=replace(columns.origin, kept=None).place(row),
                keys=format_some(keys),
            )


def _unpacked_name(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(PACKED_SUFFIXES) else name


def _decode(text: str, folder: Folder, name: str) -> Any:
    if not _ONE_RECORD_A_LINE.match(text):
        return decode_document(text, object, folder.root / name)
    return [
        record for batch in decode_lines([text], object, folder.root / name, []) for record in batch
    ]


def _as_sheet(
    objects: list[dict[str, Any]], origin: Origin, user_fields: Mapping[str, str]
) -> Sheet:
    keys = list(dict.fromkeys(key for item in objects for key in item)) if objects else ["box"]
    if len(keys) > _MAX_KEYS:
        raise InputError(
            "{path}: its objects have over {limit} different keys.",
            path=origin.name,
            limit=_MAX_KEYS,
        )
    wanted = [key for name, key in user_fields.items() if field_of(name) not in IMAGE_FIELDS]
    require_keys(origin.name, wanted if objects else (), keys)
    columns = {key: [item.get(key) for item in objects] for key in keys}
    return Sheet.of(columns, len(objects), origin)


class _ObjectSearch:
    """Finds the objects in decoded JSON, wherever they lie."""

    def __init__(self, user_fields: Mapping[str, str], options: ReadOptions) -> None:
        self._user_fields, self._options = user_fields, options
        self._describe = lru_cache(256)(self._describe_keys)
        self.place = ""
        self.unread = ""
        """The first file with a list of something else than objects."""

    def find(self, node: Any, depth: int = 0, parent_key: str = "") -> Iterator[_ImageObjects]:
        """Yield each list of objects in `node`. An empty list may be one."""
        if depth > _MAX_DEPTH:
            return
        if isinstance(node, dict):
            yield from self._in_mapping(node, depth)
        elif isinstance(node, list) and not node:
            yield _ImageObjects(None, [])
        elif isinstance(node, list) and any(map(self._is_object, node)):
            for item in node:
                yield self._object(item, parent_key)
        elif isinstance(node, list):
            yield from self._in_entries(node, depth)

    def _in_entries(self, entries: list[Any], depth: int) -> Iterator[_ImageObjects]:
        """Search a list that may have an entry for each image."""
        if not isinstance(entries[0], dict | list):
            return
        found = [each for entry in entries for each in self.find(entry, depth + 1)]
        if not found:
            self.unread = self.unread or self.place
        if len(entries) > 1 and any(each.image is None and each.objects for each in found):
            entry = entries[0] if isinstance(entries[0], dict) else {}
            keys = [key for key, value in entry.items() if isinstance(value, str | int)]
            option = self._options.option("fields", f"image={keys[0][:80]}") if keys else ""
            hint = Message(
                "If they are under one of {keys}, give it as in {option}.",
                keys=format_some(keys),
                option=option,
            )
            raise InputError(
                "{path}: lists the objects of {count:,} images without their names. Give each a "
                "`file_name`, or a file of its own. {hint}",
                path=self.place,
                count=len(entries),
                hint=hint if keys else "",
            )
        yield from found

    def _in_mapping(self, node: dict[str, Any], depth: int) -> Iterator[_ImageObjects]:
        keys = self._describe(tuple(node))
        image, size = self._image(node, keys), _size(node)
        if self._is_object(node):
            yield self._object(node, "")
        elif keys.whole_box and isinstance(node[keys.whole_box], list):
            yield _ImageObjects(image, self._transposed(node, keys.whole_box), size)
        else:
            inside = {key: list(self.find(value, depth + 1, key)) for key, value in node.items()}
            filled = [key for key, found in inside.items() if any(each.objects for each in found)]
            if image is not None and len(filled) > 1:
                raise InputError(
                    "{path}: has boxes under {keys}. Keep one list.",
                    path=self.place,
                    keys=format_some(filled),
                )
            if image is not None and depth:
                yield _ImageObjects(image, [], size)
            for key, found in inside.items():
                is_image = is_image_name(key) or len(filled) > 1
                name = key if image is None and is_image else image
                for each in found if is_image or key in filled or not filled else ():
                    yield _ImageObjects(
                        name if each.image is None else each.image, each.objects, each.size or size
                    )

    def _describe_keys(self, keys: tuple[str, ...]) -> _Keys:
        fields = dict(
            zip(map(field_of, rename_to_fields(keys, self._user_fields)), keys, strict=True)
        )
        coordinates = fields.keys() & set(BOX_FIELDS)
        image = fields.get("image") or fields.get("image_id")
        return _Keys(image, fields.get("box"), len(coordinates) >= 4 or "box" in fields)

    def _is_object(self, node: Any) -> bool:
        """Tell one object from an image with a list of boxes, one of classes and one of scores."""
        if not isinstance(node, dict) or not (keys := self._describe(tuple(node))).has_box:
            return False
        box = node.get(keys.whole_box)
        return not isinstance(box, list) or not all(isinstance(part, list | dict) for part in box)

    def _object(self, node: Any, parent_key: str) -> _ImageObjects:
        if not isinstance(node, dict):
            raise InputError(
                "{path}: {value!r:.80} lies among objects, and is none.",
                path=self.place,
                value=node,
            )
        if parent_key == "predictions" and {"x", "width", "confidence"} <= node.keys():
            node = {_ROBOFLOW_CENTRE.get(key, key): value for key, value in node.items()}
        marks = node.get("attributes")
        if isinstance(marks, dict) and True in (marks.get("crowd"), marks.get("ignored")):
            node = {"iscrowd": 1} | node
        return _ImageObjects(self._image(node, self._describe(tuple(node))), [node])

    def _transposed(self, node: dict[str, Any], box_key: str) -> list[dict[str, Any]]:
        """Turn a list for each field into a dict for each object."""
        lists, count = {}, len(node[box_key])
        for key, value in node.items():
            name = key if key in self._user_fields.values() else _singular(key)
            if isinstance(value, list) and (field_of(name) or name in self._user_fields.values()):
                if len(value) != count:
                    raise InputError(
                        "{path}: `{key}` has {count:,} values, but `{box_key}` has {boxes:,}. Give "
                        "one for each box.",
                        path=self.place,
                        key=key,
                        count=len(value),
                        box_key=box_key,
                        boxes=count,
                    )
                lists[name] = value
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]

    def _image(self, node: dict[str, Any], keys: _Keys) -> Key | None:
        value = node.get(keys.image or "name")
        # As in BDD100K, `name` may be the image's. More often it is a class's.
        if keys.image is None and not (isinstance(value, str) and is_image_name(value)):
            return None
        if isinstance(value, dict):
            return None if "image" in value else self._image(value, self._describe(tuple(value)))
        try:
            return to_key(value) if value != "" else None
        except ValueError:
            return None


def _singular(key: str) -> str:
    """Give the name of one value in `labels`, `pred_classes` or `detection_scores`."""
    bare = key.removeprefix("pred_").removeprefix("detection_")
    names = (key, bare, bare.removesuffix("s"), bare.removesuffix("es"), bare[:-3] + "y")
    return next(filter(field_of, names), key)


def _size(node: dict[str, Any]) -> Size | None:
    image = node["image"] if isinstance(node.get("image"), dict) else node
    return usable_size(
        *(image.get(side, image.get(f"image_{side}")) for side in ("width", "height"))
    )
