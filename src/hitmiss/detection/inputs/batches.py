"""The two sides of a training loop's batch, paired image by image."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, counted
from hitmiss.detection.inputs.memory.images import GivenImage, given_images
from hitmiss.detection.inputs.memory.rows import PackedImage, RowReader


class ImagePair(NamedTuple):
    key: Key | None
    truth: PackedImage
    predictions: PackedImage


def read_batch(
    targets: Any, predictions: Any, readers: tuple[RowReader, RowReader]
) -> Iterator[ImagePair]:
    """An output's path is no id here: Ultralytics calls every batch's first array `image0.jpg`."""
    true = list(given_images(targets, "targets"))
    found = list(given_images(predictions, "predictions"))
    if len(true) != len(found):
        raise InputError(
            f"There are {counted(len(true), 'target')} but predictions for "
            f"{counted(len(found), 'image')}. Give one dict per image on both sides."
        )
    if isinstance(targets, Mapping) or isinstance(predictions, Mapping):
        found = _in_order_of(true, found)
    for target, predicted in zip(true, found, strict=True):
        key = _image_id(target, predicted)
        yield ImagePair(
            key,
            readers[0].read(target.output, target.place(key)),
            readers[1].read(predicted.output, predicted.place(key)),
        )


def read_predicted_batch(predictions: Any, reader: RowReader) -> Iterator[ImagePair]:
    """For an accumulator that has the whole truth."""
    for image in given_images(predictions, "predictions"):
        key = image.required_key()
        yield ImagePair(key, PackedImage(), reader.read(image.output, image.place(key)))


def _in_order_of(true: list[GivenImage], found: list[GivenImage]) -> list[GivenImage]:
    by_key = {image.key: image for image in found}
    has_same_images = len(by_key) == len(found) and by_key.keys() == {image.key for image in true}
    return [by_key[image.key] for image in true] if has_same_images else found


def _image_id(target: GivenImage, predicted: GivenImage) -> Key | None:
    if None not in (target.key, predicted.key) and target.key != predicted.key:
        raise InputError(
            f"{target.position} has the image_id {target.key!r}, but {predicted.position} has "
            f"{predicted.key!r}. Give both sides the same images in the same order."
        )
    return predicted.key if target.key is None else target.key
