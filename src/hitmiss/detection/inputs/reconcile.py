"""What one side leaves open and the other settles: the split, image names, the only class."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import InputError, Notice, sample
from hitmiss.base.file_names import UPLOAD_PREFIX, NameIndex, name_parts, stem_of
from hitmiss.base.options import option, option_name
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.splits import choose_split

_MOST_FOLDERS = 8


def with_rewritten_names(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """The predictions, with the truth's name for each image that a tool has renamed.

    Ultralytics saves `day/a.jpg` as `day_a.txt`, and Label Studio stores it as `0a1b2c3d-a.jpg`.
    """
    formats = truth.origin.format, predictions.origin.format
    if formats[1] != "yolo" and "labelstudio" not in formats:
        return predictions
    true_names = {key: str(truth.file_names.get(key, key)) for key in truth.images.values}
    stems = set(map(stem_of, true_names.values()))
    names = {key: str(predictions.file_names.get(key, key)) for key in predictions.images.values}
    unknown = {key: stem for key, name in names.items() if (stem := stem_of(name)) not in stems}
    if not unknown:
        return predictions
    fitting: dict[str, set[str]] = defaultdict(set)
    for key, name in true_names.items():
        for spelling in _spellings(truth, key, name, formats):
            fitting[spelling].add(name)
    renamed = {}
    for key, stem in unknown.items():
        found = fitting.get(UPLOAD_PREFIX.sub("", stem) if formats[0] == "labelstudio" else stem)
        if found and len(found) == 1:
            renamed[key] = min(found)
    return replace(predictions, file_names={**predictions.file_names, **renamed})


def _spellings(
    truth: ObjectColumns, key: Key, name: str, formats: tuple[str, str]
) -> Iterator[str]:
    is_found = truth.image_folder is not None and key in truth.image_files
    parts = name_parts(f"{truth.image_folder}/{truth.image_files[key]}" if is_found else name)
    yield UPLOAD_PREFIX.sub("", parts[0]) if formats[1] == "labelstudio" else parts[0]
    for depth in range(1, min(len(parts), _MOST_FOLDERS)):
        yield "_".join(parts[depth::-1])


def in_predicted_split(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """A truth of several splits is cut to one, unless the predictions lie on several."""
    present = sorted(set(truth.splits.values()))
    if len(present) < 2:
        return truth
    index = NameIndex({key: truth.file_names.get(key, key) for key in truth.images.values})
    found = (index.find(predictions.file_names.get(key, key)) for key in predictions.images.used())
    predicted = {truth.splits.get(keys[0], "") for keys, _ in found if len(keys) == 1}
    if len(predicted) > 1:
        return truth
    chosen = predicted.pop() if predicted else choose_split(truth.origin.name, None, present)
    keys = [key for key in truth.images.values if truth.splits.get(key, "") == chosen]
    codes = truth.images.positions_in(keys)
    rows = np.flatnonzero(codes >= 0)
    message = (
        f"{truth.origin.name} has the splits {sample(present)}. Only {chosen!r} was scored, since "
        f"no prediction lies on another. {option_name('split')} chooses one."
    )
    return replace(
        truth.take(rows),
        images=Coded(codes[rows], tuple(keys)),
        labels=Coded(truth.labels.codes[rows], truth.labels.values),
        notices=(*truth.notices, Notice("split", message)),
    )


def with_only_class(side: ObjectColumns, other: ObjectColumns, keyword: str) -> ObjectColumns:
    """A side that names no class takes the other's, if that has but one.

    `keyword` is the option that names the side's fields.
    """
    used = other.labels.used()
    if not side.origin.lacks_classes or other.origin.lacks_classes or not used:
        return side
    if len(used) > 1 and len(side):
        raise InputError(
            f"{side.origin.name} has no column such as 'class', but {other.origin.name} has the "
            f"classes {sample(used)}. Say which it is, as in {option(keyword, 'class=Kind')}. To "
            f"disregard classes, give {option('class_agnostic', True)}."
        )
    labels = Coded(side.labels.codes, tuple(used[: len(side.labels.values)]))
    return replace(side, labels=labels, names=other.names, names_source=other.names_source)
