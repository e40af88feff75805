"""Putting both sides on the same images: by id or name, within a subset or a split."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.categorical import Categorical, Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import Message, option_name
from hitmiss.base.names import (
    UPLOAD_PREFIX,
    NameIndex,
    canonical_spellings,
    name_parts,
    normalize_path,
    stem_of,
)
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.splits import choose_split
from hitmiss.inputs.images import KeyList, NamePairs, pair_by_name, pair_names

_MAX_FOLDERS = 8


def pair_images(truth: ObjectColumns, predictions: ObjectColumns) -> NamePairs:
    """Find the truth's image for each predicted one. Every image with a prediction must pair."""
    pairs = pair_names(image_list(truth), image_list(predictions))
    if len(pairs.known_of) == len(predictions.images.values):
        return pairs
    listed = predictions.images.used() if pairs.known_of else predictions.images.values
    if unknown := [key for key in listed if key not in pairs.known_of]:
        raise _unknown_images_error(truth, predictions, unknown, some_pair=bool(pairs.known_of))
    return pairs


def pair_by_stem(truth: ObjectColumns, predictions: ObjectColumns) -> dict[Key, Key]:
    """Pair the predicted images as if their numbers were file names, and not ids."""
    return pair_by_name(image_list(truth), replace(image_list(predictions), file_names={}))


def positions_of(images: Categorical, truth_of: Mapping[Key, Key], keys: Sequence[Key]) -> Ints:
    """Find where each row's image stands in the truth's `keys`, or give -1."""
    index: dict[Key | None, int] = {key: position for position, key in enumerate(keys)}
    positions = [index.get(truth_of.get(key), -1) for key in images.values]
    return np.array(positions, np.int64)[images.codes]


def with_one_spelling(truth: ObjectColumns) -> ObjectColumns:
    """Count `a.jpg` and `./a.jpg` as one image. The rows keep their order."""
    usual = canonical_spellings(truth.images.values, normalize_path)
    if not usual:
        return truth
    return with_image_keys(truth, {key: usual.get(key, key) for key in truth.images.values})


def with_rewritten_names(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """Give the predictions the truth's name for each image that a tool has renamed.

    Ultralytics saves `day/a.jpg` as `day_a.txt`, and Label Studio stores it as `0a1b2c3d-a.jpg`.
    """
    true, predicted = truth.facts, predictions.facts
    if not (predicted.joins_folders or predicted.prefixes_uploads or true.prefixes_uploads):
        return predictions
    true_names = {key: str(truth.file_names.get(key, key)) for key in truth.images.values}
    stems = set(map(stem_of, true_names.values()))
    names = {key: str(predictions.file_names.get(key, key)) for key in predictions.images.values}
    unknown = {key: stem for key, name in names.items() if (stem := stem_of(name)) not in stems}
    if not unknown:
        return predictions
    fitting: dict[str, set[str]] = defaultdict(set)
    for key, name in true_names.items():
        for spelling in _spellings(truth, key, name, predicted.prefixes_uploads):
            fitting[spelling].add(name)
    renamed = {}
    for key, stem in unknown.items():
        found = fitting.get(UPLOAD_PREFIX.sub("", stem) if true.prefixes_uploads else stem)
        if found and len(found) == 1:
            renamed[key] = min(found)
    return replace(predictions, file_names={**predictions.file_names, **renamed})


def in_predicted_split(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """Cut a truth of several splits to one, unless the predictions lie on several."""
    present = sorted(set(truth.splits.values()))
    if len(present) < 2:
        return truth
    index = NameIndex(image_list(truth).names())
    found = (index.find(predictions.file_names.get(key, key)) for key in predictions.images.used())
    predicted = {truth.splits.get(keys[0], "") for keys, _ in found if len(keys) == 1}
    if len(predicted) > 1:
        return truth
    chosen = predicted.pop() if predicted else choose_split(truth.origin.name, None, present)
    keys = [key for key in truth.images.values if truth.splits.get(key, "") == chosen]
    codes = truth.images.positions_in(keys)
    rows = np.flatnonzero(codes >= 0)
    warning = InputWarning(
        "split",
        "{name} has the splits {splits}. Only {chosen!r} was scored, since no prediction lies on "
        "another. --split chooses one.",
        name=truth.origin.name,
        splits=format_some(present),
        chosen=chosen,
    )
    return replace(
        truth.take(rows),
        images=Categorical(codes[rows], tuple(keys)),
        labels=truth.labels.take(rows),
        warnings=(*truth.warnings, warning),
    )


def limit_to(
    truth: ObjectColumns, predictions: ObjectColumns, subset: Sequence[Key]
) -> tuple[ObjectColumns, ObjectColumns]:
    """Keep only the listed images on both sides."""
    truth = with_one_spelling(truth)
    listed, warnings = pair_names(image_list(truth), KeyList(subset, option_name("subset")))
    if unknown := [key for key in subset if key not in listed]:
        raise InputError(
            "{option} lists {images} that {truth} does not: {unknown}. {examples} {hint}",
            option=option_name("subset"),
            images=counted(len(unknown), "image"),
            truth=truth.origin.name,
            unknown=format_some(unknown),
            examples=_examples(truth),
            hint=_background_hint(truth),
        )
    kept = set(listed.values())
    pairs = pair_names(image_list(truth), image_list(predictions))
    if predictions.images.values and not pairs.known_of:
        raise _unknown_images_error(truth, predictions, predictions.images.values, some_pair=False)
    # From here on both sides have the truth's ids, so the smaller lists cannot pair another way.
    truth_of = {key: image for key, image in pairs.known_of.items() if image in kept}
    warnings = (*predictions.warnings, *warnings, *pairs.warnings)
    predictions = replace(with_image_keys(predictions, truth_of), file_names={}, warnings=warnings)
    return with_image_keys(truth, {key: key for key in kept}), predictions


def with_image_keys(side: ObjectColumns, new_key: Mapping[Key, Key]) -> ObjectColumns:
    """Keep the images that have a new key, under that key."""
    keys = sort_keys(set(new_key.values()))
    codes = positions_of(side.images, new_key, keys)
    rows, regions = np.flatnonzero(codes >= 0), side.ignored_regions
    return replace(
        side.take(rows),
        images=Categorical(codes[rows], tuple(keys)),
        ignored_regions=None if regions is None else with_image_keys(regions, new_key),
        sizes={new_key[key]: size for key, size in side.sizes.items() if key in new_key},
        image_files={
            new_key[key]: file for key, file in side.image_files.items() if key in new_key
        },
    )


def image_list(side: ObjectColumns) -> KeyList:
    return KeyList(side.images.values, side.origin.name, side.file_names)


def _unknown_images_error(
    truth: ObjectColumns, predictions: ObjectColumns, unknown: Sequence[Key], *, some_pair: bool
) -> InputError:
    shown = format_some([predictions.file_names.get(key, key) for key in unknown])
    remedy = (
        Message("To evaluate on some images only, list them in a file and give --subset.")
        if some_pair
        else Message(
            "No image pairs at all, so --subset cannot help: is this the right set or --split?"
        )
    )
    return InputError(
        "{name} has predictions on {images} that {truth} does not list: {unknown}. {examples} "
        "{remedy} {hint}",
        name=predictions.origin.name,
        images=counted(len(unknown), "image"),
        truth=truth.origin.name,
        unknown=shown,
        examples=_examples(truth),
        remedy=remedy,
        hint=_background_hint(truth) if some_pair else "",
    )


def _examples(truth: ObjectColumns) -> str:
    keys = sort_keys(truth.images.values)
    if truth.facts.has_image_ids and truth.file_names:
        names = [truth.file_names[key] for key in keys if key in truth.file_names]
        return Message(
            "The truth has the ids {ids}, named {names}.",
            ids=format_some(keys),
            names=format_some(names, 3),
        )
    return Message("The truth has {values}.", values=format_some(keys))


def _background_hint(truth: ObjectColumns) -> str:
    if not truth.facts.omits_empty_images or truth.image_folder:
        return ""
    return Message("If they are background images, which have no label file, give --images.")


def _spellings(truth: ObjectColumns, key: Key, name: str, drops_prefix: bool) -> Iterator[str]:
    is_found = truth.image_folder is not None and key in truth.image_files
    parts = name_parts(f"{truth.image_folder}/{truth.image_files[key]}" if is_found else name)
    yield UPLOAD_PREFIX.sub("", parts[0]) if drops_prefix else parts[0]
    for depth in range(1, min(len(parts), _MAX_FOLDERS)):
        yield "_".join(parts[depth::-1])
