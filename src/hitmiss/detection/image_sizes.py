"""The sizes of images, and putting both sides in the same units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Key, SourceLocation
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import N_, Message
from hitmiss.detection.scene import Objects
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT

Size: TypeAlias = tuple[float, float]


class ImageFacts:
    """The sizes and files that either side knows of the truth's images, by the truth's ids."""

    def __init__(
        self, truth: ObjectColumns, predictions: ObjectColumns, truth_of: Mapping[Key, Key]
    ) -> None:
        of_predictions = {
            truth_of[key]: size for key, size in predictions.sizes.items() if key in truth_of
        }
        self.declared: dict[Key, Size] = {**of_predictions, **truth.sizes}
        self._default = truth.default_size or predictions.default_size
        self.folder, self.files = truth.image_folder, truth.image_files
        if not self.files and predictions.image_files:
            found = predictions.image_files.items()
            self.folder = predictions.image_folder
            self.files = {truth_of[key]: file for key, file in found if key in truth_of}

    def sizes(self, images: Sequence[Key]) -> dict[Key, Size]:
        """Give sizes from the annotations, else from the image's header, else from the user."""
        sizes = dict.fromkeys(images, self._default) if self._default else {}
        unread = {
            key: self.files[key] for key in images if key in self.files and key not in self.declared
        }
        if self.folder and unread:
            from hitmiss.formats.io.images import read_sizes

            sizes |= read_sizes(self.folder, unread)
        return sizes | self.declared

    def explain_unknown(self, images: Sequence[Key]) -> Message:
        damaged = [self.files[key] for key in images if key in self.files]
        template = (
            N_(
                "The size of {count} is unknown: {images}. Replace what cannot be read in {folder} "
                "({damaged}), or give one size for all such images with --image-size=WxH."
            )
            if damaged
            else N_(
                "The size of {count} is unknown: {images}. Give the folder of images with "
                "--images, or give one size for all such images with --image-size=WxH."
            )
        )
        return Message(
            template,
            count=counted(len(images), "image"),
            images=format_some(images),
            folder=self.folder,
            damaged=format_some(damaged),
        )


class Units(NamedTuple):
    """Both sides in the same units, and the image sizes that are known."""

    sides: tuple[Objects, ...]
    sizes: Mapping[Key, Size]
    in_pixels: bool = True
    warnings: tuple[InputWarning, ...] = ()


def in_same_units(
    sides: tuple[Objects, Objects],
    places: Sequence[SourceLocation],
    images: Sequence[Key],
    facts: ImageFacts,
) -> Units:
    """Convert to pixels if every size is known. Boxes that are all in 0-1 can do without."""
    relative = [side for side in sides if _is_normalized(side)]
    stated = [side.shapes.stated_image_sizes() for side in sides]
    needs_images = any(sizes is not None for sizes in stated)
    if not relative and not needs_images:
        return Units(sides, facts.declared)
    sizes = facts.sizes(images)
    scales = size_table(images, sizes)
    for side, own in zip(sides, stated, strict=True):
        if own is not None and np.isnan(scales).any():
            rows = np.flatnonzero(np.isnan(scales[side.image, 0]) & ~np.isnan(own[:, 0]))[::-1]
            scales[side.image[rows]] = own[rows]
    needing = sum(np.bincount(side.image, minlength=len(images)) for side in relative)
    if len(missing := np.flatnonzero(np.isnan(scales[:, 0]) & (needing > 0))):
        unknown = facts.explain_unknown([images[index] for index in missing.tolist()])
        _require_comparable(sides, unknown)
        warning = InputWarning(
            "image-sizes", "The figures by size are undefined. {cause}", cause=unknown
        )
        return Units(sides, sizes, False, (warning,) if sizes or facts.files else ())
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
    scales = with_covering_sizes(scales, scaled)
    placed = (
        replace(side, shapes=side.shapes.on_images(scales[side.image], place))
        for side, place in zip(scaled, places, strict=True)
    )
    return Units(tuple(placed), sizes)


def with_covering_sizes(sizes: Floats, sides: Sequence[Objects]) -> Floats:
    """Make each image of unknown size in a `size_table` just large enough for its shapes."""
    is_unknown, sizes = np.isnan(sizes[:, 0]), np.nan_to_num(sizes, nan=1)
    for side in sides:
        unsized = side.where(is_unknown[side.image])
        np.maximum.at(sizes, unsized.image, np.ceil(unsized.shapes.bounds()[:, 2:]) + 1)
    return sizes


def size_table(images: Sequence[Key], sizes: Mapping[Key, Size]) -> Floats:
    """Give (images, 2) widths and heights, with NaN where they are unknown."""
    pairs = [sizes.get(key, (np.nan, np.nan)) for key in images]
    return np.array(pairs, np.float64).reshape(-1, 2)


def _is_normalized(objects: Objects) -> bool:
    return len(objects) > 0 and objects.shapes.is_normalized


def _require_comparable(sides: tuple[Objects, Objects], unknown: str) -> None:
    """Refuse sides that cannot be compared without the image sizes. `unknown` says which lack."""
    true, predicted = sides
    if true.shapes.needs_pixels:
        raise InputError(
            "These shapes are in 0-1 and are compared in pixels. {cause}", cause=unknown
        )
    is_truth_relative = _is_normalized(true)
    other = predicted if is_truth_relative else true
    if not len(other) or other.shapes.is_normalized:
        return
    layout = other.shapes.layout + "n"
    if layout in NUMBERS_IN_LAYOUT and other.shapes.bounds().max() <= 1.5:
        template = (
            N_(
                "The truth is in 0-1. The boxes of the predictions were read as pixels, but lie in "
                "0-1 too. Give --pred-boxes={layout}."
            )
            if is_truth_relative
            else N_(
                "The predictions are in 0-1. The boxes of the truth were read as pixels, but lie "
                "in 0-1 too. Give --truth-boxes={layout}."
            )
        )
        raise InputError(template, layout=layout)
    if is_truth_relative:
        raise InputError(
            "The truth is in 0-1 and the predictions in pixels. {cause}", cause=unknown
        )
    raise InputError("The predictions are in 0-1 and the truth in pixels. {cause}", cause=unknown)
