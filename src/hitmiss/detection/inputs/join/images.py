"""Which of the truth's images each predicted image is. No box is looked at."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.coded import Coded, Key, sort_keys
from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.file_names import NameIndex, name_parts, without_extension
from hitmiss.base.options import option, option_name
from hitmiss.formats.detection.columns import ObjectColumns


class ImagePairs(NamedTuple):
    truth_of: dict[Key, Key]
    """For those predicted images that the truth lists."""
    notices: tuple[Notice, ...] = ()


def pair_images(truth: ObjectColumns, predictions: ObjectColumns) -> ImagePairs:
    """Every image that has a prediction must pair."""
    pairs = _pair(truth, predictions.images.values, predictions.file_names, predictions.origin.name)
    if len(pairs.truth_of) == len(predictions.images.values):
        return pairs
    listed = predictions.images.used() if pairs.truth_of else predictions.images.values
    if unknown := [key for key in listed if key not in pairs.truth_of]:
        raise _unknown_images(truth, predictions, unknown, some_pair=bool(pairs.truth_of))
    return pairs


def pair_by_stem(truth: ObjectColumns, predictions: ObjectColumns) -> dict[Key, Key]:
    """How the predicted images would pair if their numbers were file names and not ids."""
    keys = predictions.images.values
    return _by_name(truth, dict(zip(keys, keys, strict=True)), predictions.origin.name)


def limit_to(
    truth: ObjectColumns, predictions: ObjectColumns, subset: Sequence[Key]
) -> tuple[ObjectColumns, ObjectColumns]:
    """Both sides on the listed images alone."""
    listed = _pair(truth, subset, {}, option_name("subset")).truth_of
    if unknown := [key for key in subset if key not in listed]:
        raise InputError(
            f"{option_name('subset')} lists {counted(len(unknown), 'image')} that "
            f"{truth.origin.name} does not: {sample(unknown)}. The truth has {_examples(truth)}."
            f"{_background_hint(truth)}"
        )
    kept = set(listed.values())
    pairs = _pair(truth, predictions.images.values, predictions.file_names, predictions.origin.name)
    if predictions.images.values and not pairs.truth_of:
        raise _unknown_images(truth, predictions, predictions.images.values, some_pair=False)
    # From here on both sides have the truth's ids, so the smaller lists cannot pair another way.
    truth_of = {key: image for key, image in pairs.truth_of.items() if image in kept}
    return _renamed(truth, {key: key for key in kept}), replace(
        _renamed(predictions, truth_of), file_names={}, notices=predictions.notices + pairs.notices
    )


def _renamed(side: ObjectColumns, new_key: Mapping[Key, Key]) -> ObjectColumns:
    """The images that have a new key, under that key."""
    keys = sort_keys(set(new_key.values()))
    codes = positions_of(side.images, new_key, keys)
    rows = np.flatnonzero(codes >= 0)
    return replace(
        side.take(rows),
        images=Coded(codes[rows], tuple(keys)),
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


def _pair(
    truth: ObjectColumns, keys: Sequence[Key], file_names: Mapping[Key, str], source: str
) -> ImagePairs:
    """File names win where both sides carry them. Otherwise ids do, unless names pair more."""
    if file_names and truth.file_names:
        return ImagePairs(_by_name(truth, {key: file_names.get(key, key) for key in keys}, source))
    known = set(truth.images.values)
    by_id = {key: key for key in keys if key in known}
    if len(by_id) < len(keys):
        # A table cannot tell the id "7" from 7, and some scripts quote their numbers.
        written = {str(key): key for key in known}
        by_id = {key: written[str(key)] for key in keys if str(key) in written} | by_id
    if len(by_id) == len(keys):
        return ImagePairs(by_id)
    by_name = _by_name(truth, {key: file_names.get(key, key) for key in keys}, source)
    if len(by_name) <= len(by_id):
        return ImagePairs(by_id)
    if all(by_name.get(key) == image for key, image in by_id.items()):
        return ImagePairs(by_name)
    message = (
        f"The image numbers in {source} were read as file names, since {len(by_name):,} fit those "
        f"of {truth.origin.name} and only {len(by_id):,} fit its image ids."
    )
    return ImagePairs(by_name, (Notice("image-numbering", message),))


def _by_name(truth: ObjectColumns, names: Mapping[Key, Key], source: str) -> dict[Key, Key]:
    true_names = {key: truth.file_names.get(key, key) for key in truth.images.values}
    if exact := _by_equal_name(true_names, names):
        return exact
    index = NameIndex(true_names)
    claims: dict[Key, list[tuple[int, Key]]] = defaultdict(list)
    for key, name in names.items():
        fitting, depth = index.find(name)
        if len(fitting) > 1 and not (isinstance(key, int) and name != key and key in fitting):
            raise InputError(
                f"{source}: the image {name!r} fits several of the truth's: "
                f"{sample([truth.file_names.get(image, image) for image in fitting])}. Keep "
                "enough of each path to tell them apart."
            )
        if fitting:
            claims[key if len(fitting) > 1 else fitting[0]].append((depth, key))
    return {
        key: image for image, rivals in claims.items() for key in _closest(rivals, names, source)
    }


def _by_equal_name(true: Mapping[Key, Key], predicted: Mapping[Key, Key]) -> dict[Key, Key]:
    """The quick way, where every name is one of the truth's to the letter. Otherwise empty."""
    images = {without_extension(str(name)): key for key, name in true.items()}
    if len(images) < len(true) or any(isinstance(name, int) for name in predicted.values()):
        return {}
    try:
        return {key: images[without_extension(str(name))] for key, name in predicted.items()}
    except KeyError:
        return {}


def _closest(rivals: list[tuple[int, Key]], names: Mapping[Key, Key], source: str) -> list[Key]:
    """Of `day/1.jpg` and `night/1.jpg`, only one can be the truth's `day/1.jpg`."""
    if len(rivals) == 1:
        return [rivals[0][1]]
    deepest = max(depth for depth, _ in rivals)
    closest = [key for depth, key in rivals if depth == deepest]
    if len({name_parts(names[key]) for key in closest}) > 1:
        raise InputError(
            f"{source}: {sample([names[key] for key in closest])} all fit one image of the truth. "
            "Give the truth enough of each path to tell them apart."
        )
    return closest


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
