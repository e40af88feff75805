"""Putting both sides on the same images, and in the same units."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.categorical import Categorical, Key, SourceLocation, sort_keys
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option, option_name
from hitmiss.base.names import canonical_spellings, normalize_path
from hitmiss.detection.scene import Objects
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.inputs.images import NameList, pair_by_name, pair_names


class ImagePairs(NamedTuple):
    truth_of: dict[Key, Key]
    """For those predicted images that the truth lists."""
    warnings: tuple[InputWarning, ...] = ()


def with_one_spelling(truth: ObjectColumns) -> ObjectColumns:
    """`a.jpg` and `./a.jpg` as one image. The rows keep their order."""
    usual = canonical_spellings(truth.images.values, normalize_path)
    if not usual:
        return truth
    return _renamed(truth, {key: usual.get(key, key) for key in truth.images.values})


def pair_images(truth: ObjectColumns, predictions: ObjectColumns) -> ImagePairs:
    """Every image that has a prediction must pair."""
    pairs = _pair(truth, _images(predictions))
    if len(pairs.truth_of) == len(predictions.images.values):
        return pairs
    listed = predictions.images.used() if pairs.truth_of else predictions.images.values
    if unknown := [key for key in listed if key not in pairs.truth_of]:
        raise _unknown_images(truth, predictions, unknown, some_pair=bool(pairs.truth_of))
    return pairs


def pair_by_stem(truth: ObjectColumns, predictions: ObjectColumns) -> dict[Key, Key]:
    """How the predicted images would pair if their numbers were file names and not ids."""
    return pair_by_name(_images(truth), replace(_images(predictions), file_names={}))


def limit_to(
    truth: ObjectColumns, predictions: ObjectColumns, subset: Sequence[Key]
) -> tuple[ObjectColumns, ObjectColumns]:
    """Both sides on the listed images alone."""
    truth = with_one_spelling(truth)
    listed, warnings = _pair(truth, NameList(subset, option_name("subset")))
    if unknown := [key for key in subset if key not in listed]:
        raise InputError(
            f"{option_name('subset')} lists {counted(len(unknown), 'image')} that "
            f"{truth.origin.name} does not: {format_some(unknown)}. The truth has "
            f"{_examples(truth)}.{_background_hint(truth)}"
        )
    kept = set(listed.values())
    pairs = _pair(truth, _images(predictions))
    if predictions.images.values and not pairs.truth_of:
        raise _unknown_images(truth, predictions, predictions.images.values, some_pair=False)
    # From here on both sides have the truth's ids, so the smaller lists cannot pair another way.
    truth_of = {key: image for key, image in pairs.truth_of.items() if image in kept}
    return _renamed(truth, {key: key for key in kept}), replace(
        _renamed(predictions, truth_of),
        file_names={},
        warnings=(*predictions.warnings, *warnings, *pairs.warnings),
    )


def _renamed(side: ObjectColumns, new_key: Mapping[Key, Key]) -> ObjectColumns:
    """The images that have a new key, under that key."""
    keys = sort_keys(set(new_key.values()))
    codes = positions_of(side.images, new_key, keys)
    rows, regions = np.flatnonzero(codes >= 0), side.ignored_regions
    return replace(
        side.take(rows),
        images=Categorical(codes[rows], tuple(keys)),
        ignored_regions=None if regions is None else _renamed(regions, new_key),
        sizes={new_key[key]: size for key, size in side.sizes.items() if key in new_key},
        image_files={
            new_key[key]: file for key, file in side.image_files.items() if key in new_key
        },
    )


def positions_of(images: Categorical, truth_of: Mapping[Key, Key], keys: Sequence[Key]) -> Ints:
    """For each row, where its image stands in the truth's `keys`, or -1."""
    index: dict[Key | None, int] = {key: position for position, key in enumerate(keys)}
    positions = [index.get(truth_of.get(key), -1) for key in images.values]
    return np.array(positions, np.int64)[images.codes]


def _images(side: ObjectColumns) -> NameList:
    return NameList(side.images.values, side.origin.name, side.file_names)


def _pair(truth: ObjectColumns, given: NameList) -> ImagePairs:
    return ImagePairs(*pair_names(_images(truth), given))


def _unknown_images(
    truth: ObjectColumns, predictions: ObjectColumns, unknown: Sequence[Key], *, some_pair: bool
) -> InputError:
    shown = format_some([predictions.file_names.get(key, key) for key in unknown])
    remedy = (
        f"To evaluate on some images only, list them in a file and give {option('subset')}."
        if some_pair
        else f"No image pairs at all, so {option('subset')} cannot help: is this the right set or "
        f"{option_name('split')}?"
    )
    return InputError(
        f"{predictions.origin.name} has predictions on {counted(len(unknown), 'image')} that "
        f"{truth.origin.name} does not list: {shown}. The truth has {_examples(truth)}. {remedy}"
        f"{_background_hint(truth) if some_pair else ''}"
    )


def _examples(truth: ObjectColumns) -> str:
    keys = sort_keys(truth.images.values)
    if truth.facts.has_image_ids and truth.file_names:
        names = [truth.file_names[key] for key in keys if key in truth.file_names]
        return f"the ids {format_some(keys)}, named {format_some(names, 3)}"
    return format_some(keys)


def _background_hint(truth: ObjectColumns) -> str:
    if not truth.facts.omits_empty_images or truth.image_folder:
        return ""
    return f" If they are background images, which have no label file, give {option('images')}."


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
            f"Replace what cannot be read in {self.folder} ({format_some(damaged)})"
            if damaged
            else f"Give the folder of images with {option('images')}"
        )
        return (
            f"the size of {counted(len(images), 'image')} is unknown: {format_some(images)}. "
            f"{remedy}, or give one size for all such images with {option('image_size', 'WxH')}."
        )


def scale_table(images: Sequence[Key], sizes: Mapping[Key, Size]) -> Floats:
    """(images, 2): each image's width and height. NaN where unknown."""
    pairs = [sizes.get(key, (np.nan, np.nan)) for key in images]
    return np.array(pairs, np.float64).reshape(-1, 2)


class Units(NamedTuple):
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
        warning = InputWarning("image-sizes", f"The figures by size are undefined, since {unknown}")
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
    sides: Sequence[Objects], places: Sequence[SourceLocation], scales: Floats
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
