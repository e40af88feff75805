"""A side that comes image by image: a mapping of image to output, or outputs that know theirs."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hitmiss.base.coded import Key, to_key
from hitmiss.base.errors import InputError
from hitmiss.detection.inputs.memory.output import Output
from hitmiss.detection.inputs.memory.recognition import KINDS_OF_OUTPUT, is_output, to_output
from hitmiss.detection.inputs.memory.rows import RowReader, SideFacts
from hitmiss.detection.inputs.memory.side import PackedSide
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions


class GivenImage(NamedTuple):
    key: Key | None
    output: Output
    position: str
    """As Python would write it: `predictions[3]`."""
    is_in_mapping: bool = False

    def place(self, key: Key | None) -> str:
        return self.position + ("" if key is None or self.is_in_mapping else f" (image {key!r})")

    def required_key(self) -> Key:
        key = self.output.path if self.key is None else self.key
        if key is None:
            raise InputError(
                f"{self.position} does not say which image it is. Give a dict from each image's id "
                "or file name to its objects, such as dict(zip(images, outputs))."
            )
        return key


def given_images(side: Any, name: str) -> Iterator[GivenImage]:
    """One at a time, so that a stream of outputs is never held whole."""
    remedy = f"{name} must be a list or a dict that holds, for each image, {KINDS_OF_OUTPUT}"
    if isinstance(side, Mapping) and all(map(is_output, side.values())):
        for image, given in side.items():
            image = _key(image, f"{name}, among the keys")
            position = f"{name}[{image!r}]"
            yield GivenImage(image, to_output(given, position), position, is_in_mapping=True)
        return
    is_single = is_output(side) and not isinstance(side, list)
    if is_single or isinstance(side, str) or not hasattr(side, "__iter__"):
        raise InputError(f"{remedy}; not one {type(side).__name__}{_first_stray(side)}.")
    for index, given in enumerate(side):
        if not is_output(given):
            raise InputError(f"{remedy}; not a list that holds a {type(given).__name__}.")
        position = f"{name}[{index}]"
        output = to_output(given, position)
        image = output.fields.get("image_id")
        key = None if image is None else _key(image, f"{position}, image_id")
        yield GivenImage(key, output, position)


def from_images(source: Any, options: ReadOptions) -> ObjectColumns:
    name = "predictions" if options.predictions else "truth"
    side, formats = PackedSide(predictions=options.predictions), set[str]()
    codes, layout = dict[Key, int](), options.box_format or "xyxy"
    reader = RowReader(
        predictions=options.predictions,
        geometry=options.geometry,
        box_format=layout,
        facts=SideFacts(),
        codes=codes,
        layout_keyword=f"{options.side}_boxes",
    )
    for image in given_images(source, name):
        if side.get(key := image.required_key()) is not None:
            raise InputError(
                f"{image.position}: the image {key!r} comes twice. Give a dict from each image's "
                "own id or file name to its objects."
            )
        packed = reader.read(image.output, image.place(key))
        side.put(key, packed)
        formats |= {image.output.format} if packed.rows else set()
    side.facts = reader.facts
    format = formats.pop() if len(formats) == 1 else "dicts"
    return side.to_columns(name, format, list(codes), layout)


def _key(image: Any, place: str) -> Key:
    try:
        return to_key(os.fspath(image) if isinstance(image, os.PathLike) else image)
    except ValueError as cause:
        raise InputError(f"{place}: {cause}") from None


def _first_stray(side: Any) -> str:
    if not isinstance(side, Mapping):
        return ""
    key = next(key for key, given in side.items() if not is_output(given))
    return f" whose {key!r:.80} is a {type(side[key]).__name__}"
