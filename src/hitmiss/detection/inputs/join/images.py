"""Which of the truth's images each predicted image is. No box is looked at."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.coded import Coded, Key, sort_keys
from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.name_pairs import NameList, pair_by_name, pair_names
from hitmiss.base.options import option, option_name
from hitmiss.base.spellings import plain_path, usual_spellings
from hitmiss.formats.detection.columns import ObjectColumns


class ImagePairs(NamedTuple):
    truth_of: dict[Key, Key]
    """For those predicted images that the truth lists."""
    notices: tuple[Notice, ...] = ()


def with_one_spelling(truth: ObjectColumns) -> ObjectColumns:
    """`a.jpg` and `./a.jpg` as one image. The rows keep their order."""
    usual = usual_spellings(truth.images.values, plain_path)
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
    listed, notices = _pair(truth, NameList(subset, option_name("subset")))
    if unknown := [key for key in subset if key not in listed]:
        raise InputError(
            f"{option_name('subset')} lists {counted(len(unknown), 'image')} that "
            f"{truth.origin.name} does not: {sample(unknown)}. The truth has {_examples(truth)}."
            f"{_background_hint(truth)}"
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
        notices=(*predictions.notices, *notices, *pairs.notices),
    )


def _renamed(side: ObjectColumns, new_key: Mapping[Key, Key]) -> ObjectColumns:
    """The images that have a new key, under that key."""
    keys = sort_keys(set(new_key.values()))
    codes = positions_of(side.images, new_key, keys)
    rows, regions = np.flatnonzero(codes >= 0), side.ignored_regions
    return replace(
        side.take(rows),
        images=Coded(codes[rows], tuple(keys)),
        ignored_regions=None if regions is None else _renamed(regions, new_key),
        sizes={new_key[key]: size for key, size in side.sizes.items() if key in new_key},
        image_files={
            new_key[key]: file for key, file in side.image_files.items() if key in new_key
        },
    )


def positions_of(images: Coded, truth_of: Mapping[Key, Key], keys: Sequence[Key]) -> Ints:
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
    shown = sample([predictions.file_names.get(key, key) for key in unknown])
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
    if truth.origin.format in ("coco", "table") and truth.file_names:
        names = [truth.file_names[key] for key in keys if key in truth.file_names]
        return f"the ids {sample(keys)}, named {sample(names, 3)}"
    return sample(keys)


def _background_hint(truth: ObjectColumns) -> str:
    if truth.origin.format != "yolo" or truth.image_folder:
        return ""
    return f" If they are background images, which have no label file, give {option('images')}."
