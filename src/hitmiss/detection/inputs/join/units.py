"""Both sides in the same units: pixels, where the image sizes can be had."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.coded import Key, Place
from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.options import option
from hitmiss.detection.inputs.scene import Objects
from hitmiss.formats.detection.columns import ObjectColumns

Size = tuple[float, float]


class ImageFacts:
    """What either side knows of the truth's images, by the truth's ids."""

    def __init__(
        self, truth: ObjectColumns, predictions: ObjectColumns, truth_of: Mapping[Key, Key]
    ) -> None:
        lent = {truth_of[key]: size for key, size in predictions.sizes.items() if key in truth_of}
        self.declared: dict[Key, Size] = {**lent, **truth.sizes}
        self._default = truth.default_size or predictions.default_size
        self.folder, self.files = truth.image_folder, truth.image_files
        if not self.files and predictions.image_files:
            found = predictions.image_files.items()
            self.folder = predictions.image_folder
            self.files = {truth_of[key]: file for key, file in found if key in truth_of}

    def sizes(self, images: Sequence[Key]) -> dict[Key, Size]:
        """From the annotations, else from the image's header, else from the user."""
        sizes = dict.fromkeys(images, self._default) if self._default else {}
        unread = {
            key: self.files[key] for key in images if key in self.files and key not in self.declared
        }
        if self.folder and unread:
            from hitmiss.formats.io.images import read_sizes

            sizes |= read_sizes(self.folder, unread)
        return sizes | self.declared

    def explain_unknown(self, images: Sequence[Key]) -> str:
        damaged = [self.files[key] for key in images if key in self.files]
        remedy = (
            f"Replace what cannot be read in {self.folder} ({sample(damaged)})"
            if damaged
            else f"Give the folder of images with {option('images')}"
        )
        return (
            f"the size of {counted(len(images), 'image')} is unknown: {sample(images)}. {remedy}, "
            f"or give one size for all such images with {option('image_size', 'WxH')}."
        )


def scale_table(images: Sequence[Key], sizes: Mapping[Key, Size]) -> Floats:
    """(images, 2): each image's width and height. NaN where unknown."""
    pairs = [sizes.get(key, (np.nan, np.nan)) for key in images]
    return np.array(pairs, np.float64).reshape(-1, 2)


class Units(NamedTuple):
    sides: tuple[Objects, ...]
    sizes: Mapping[Key, Size]
    in_pixels: bool = True
    notices: tuple[Notice, ...] = ()


def in_same_units(
    sides: tuple[Objects, Objects],
    places: Sequence[Place],
    images: Sequence[Key],
    facts: ImageFacts,
) -> Units:
    """Pixels if every size is known. Two sides of boxes in 0-1 can do without: IoU is the same."""
    relative = [side for side in sides if _is_relative(side)]
    stated = [side.shapes.stated_image_sizes() for side in sides]
    needs_images = any(sizes is not None for sizes in stated)
    if not relative and not needs_images:
        return Units(sides, facts.declared)
    sizes = facts.sizes(images)
    scales = scale_table(images, sizes)
    for side, told in zip(sides, stated, strict=True):
        if told is not None and np.isnan(scales).any():
            rows = np.flatnonzero(np.isnan(scales[side.image, 0]) & ~np.isnan(told[:, 0]))[::-1]
            scales[side.image[rows]] = told[rows]
    if missing := sorted({index for side in relative for index in _unsized(scales, side.image)}):
        unknown = facts.explain_unknown([images[index] for index in missing])
        _require_comparable(sides, unknown)
        notice = Notice("image-sizes", f"The figures by size are undefined, since {unknown}")
        return Units(sides, sizes, False, (notice,) if sizes or facts.files else ())
    scaled = [
        replace(side, shapes=side.shapes.scaled(scales[side.image]))
        if side.shapes.is_normalized
        else side
        for side in sides
    ]
    if not needs_images:
        return Units(tuple(scaled), sizes)
    known = zip(images, map(tuple, scales.tolist()), ~np.isnan(scales[:, 0]), strict=True)
    sizes = {image: size for image, size, is_known in known if is_known}
    return Units(_on_images(scaled, places, scales), sizes)


def _is_relative(objects: Objects) -> bool:
    return len(objects) > 0 and objects.shapes.is_normalized


def _require_comparable(sides: tuple[Objects, Objects], unknown: str) -> None:
    """Without the image sizes."""
    true, _ = sides
    if true.shapes.needs_pixels:
        raise InputError(f"These shapes are in 0-1 and are compared in pixels, but {unknown}")
    if any(len(side) and not side.shapes.is_normalized for side in sides):
        which, other = (
            ("truth is", "predictions") if _is_relative(true) else ("predictions are", "truth")
        )
        shapes = sides[_is_relative(true)].shapes
        if shapes.geometry == "box" and shapes.bounds().max() <= 1.5:
            keyword = "pred_boxes" if _is_relative(true) else "truth_boxes"
            raise InputError(
                f"The {which} in 0-1. The boxes of the {other} were read as pixels, but lie in 0-1 "
                f"too. Give {option(keyword, shapes.layout + 'n')}."
            )
        raise InputError(f"The {which} in 0-1 and the {other} in pixels, but {unknown}")


def _on_images(
    sides: Sequence[Objects], places: Sequence[Place], scales: Floats
) -> tuple[Objects, ...]:
    """An image of unknown size is taken to be large enough for all its shapes."""
    is_unknown = np.isnan(scales[:, 0])
    scales = np.nan_to_num(scales, nan=1)
    for side in sides:
        rows = np.flatnonzero(is_unknown[side.image])
        np.maximum.at(scales, side.image[rows], np.ceil(side.shapes.take(rows).bounds()[:, 2:]) + 1)
    return tuple(
        replace(side, shapes=side.shapes.on_images(scales[side.image], place))
        for side, place in zip(sides, places, strict=True)
    )


def _unsized(scales: Floats, image: Ints) -> list[int]:
    """The images that have objects and no size."""
    has_objects = np.bincount(image, minlength=len(scales)) > 0
    unsized: list[int] = np.flatnonzero(np.isnan(scales[:, 0]) & has_objects).tolist()
    return unsized
