"""A folder per class, as torchvision's ImageFolder, Keras and Ultralytics read a data set."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.names import is_image_name, normalize_name
from hitmiss.base.text import without_stray_bytes
from hitmiss.formats.classification.columns import SampleFile
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.folders import is_hidden, list_files
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import parse_label
from hitmiss.metrics.chance import BEYOND_CHANCE, agreement_surprise

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_ANNOTATION_SUFFIXES = (".json", ".xml", ".yaml", ".yml")


def read_class_folders(path: Path, *, are_predictions: bool) -> SampleFile:
    """Read the images as samples; where there are none, all files, such as sounds or texts."""
    with reading(path):
        files = _data_files(path)
        folders = [entry.name for entry in path.iterdir() if entry.is_dir()]
    images = list(filter(is_image_name, files))
    # The order of ImageFolder, which is that of predictions saved without names.
    names = sorted((name for name in images or files if "/" in name), key=_loading_order)
    _require_class_folders(path, names, files)
    # Among the predictions, a file's folder is the model's answer, and no part of its id.
    ids = [name.partition("/")[2] for name in names] if are_predictions else names
    return SampleFile(
        origin=Origin(str(path), "folders", "file"),
        rows=len(names),
        labels=encode([_class_of(name.partition("/")[0]) for name in names], str(path)),
        ids=np.array(list(map(without_stray_bytes, ids)), object),
        pictures=np.array([str(path.absolute() / name) for name in names], object),
        folders=tuple(_class_of(name) for name in sorted(folders) if not is_hidden(name)),
        warnings=tuple(_loose_image_warnings(path, images)),
    )


def holds_class_folders(path: Path) -> bool:
    """Whether there are images in several folders, and no file that could describe objects."""
    names = _data_files(path)
    inner = [name for name in names if "/" in name]
    return (
        len({name.partition("/")[0] for name in inner}) > 1
        and all(map(is_image_name, inner))
        and not any(name.lower().endswith(_ANNOTATION_SUFFIXES) for name in names)
    )


def names_of_class_numbers(truth: SampleFile, predictions: SampleFile) -> dict[Key, str]:
    """Give each class number its folder, where a model trained on the folders gives numbers."""
    if isinstance(predictions.labels, Categorical):
        numbered = all(type(key) is int for key in predictions.labels.values)
    else:
        header = "\n".join(map(str, predictions.score_header)).casefold()
        names = (folder.casefold() for folder in truth.folders if isinstance(folder, str))
        numbered = not any(name in header for name in names)
    if not numbered or all(isinstance(key, int) for key in truth.folders):
        return {}
    return dict(enumerate(map(str, truth.folders)))


def folder_order_warnings(truth: SampleFile, predictions: SampleFile) -> Iterator[InputWarning]:
    """Look for numbered folders that a loader sorted as text, which makes `10` the class 2."""
    folders, labels, scores = truth.folders, predictions.labels, predictions.scores
    if not isinstance(truth.labels, Categorical) or any(isinstance(key, str) for key in folders):
        return
    if isinstance(labels, Categorical):
        numbers, as_read = labels.positions_in(range(len(folders))), labels.decode()
    elif scores is not None and scores.shape[1:] == (len(folders),):
        numbers = scores.argmax(axis=1)
        as_read = np.sort(folders)[numbers]
    else:
        return
    right_as_read = np.count_nonzero(as_read == truth.labels.decode())
    positions = truth.labels.positions_in(folders)
    right_by_order = np.count_nonzero(numbers == positions)
    # A number that is no folder's position is -1.
    surprise = agreement_surprise(numbers + 1, positions + 1)
    is_clear = surprise > BEYOND_CHANCE or right_by_order == truth.rows >= len(folders) > 2
    if right_by_order > right_as_read and is_clear:
        yield InputWarning(
            "folder-order",
            "The folders of {path} are named by numbers, and {as_read:,} predictions fit those. "
            "But {by_order:,} fit if the model counts the folders from 0 in their order as text: "
            "{folders}. If it does, give --names a file that lists them in that order.",
            path=truth.origin.name,
            as_read=right_as_read,
            by_order=right_by_order,
            folders=format_some(folders),
        )


def _data_files(path: Path) -> list[str]:
    return [name for name in list_files(path) if not name.lower().endswith(_SYSTEM_FILES)]


def _loading_order(name: str) -> tuple[str, str, str]:
    folder, _, file = name.rpartition("/")
    return name.partition("/")[0], folder, file


def _class_of(folder: str) -> Key:
    return parse_label(normalize_name(without_stray_bytes(folder)))


def _require_class_folders(path: Path, names: Sequence[str], files: Sequence[str]) -> None:
    if not names:
        raise InputError(
            "{path}: has no folder per class, such as cat/1.jpg, but holds {files}. For boxes use "
            "hitmiss detection, and for masks hitmiss segmentation.",
            path=path,
            files=format_some(files, 3),
        )
    outer = sorted({name.partition("/")[0] for name in names})
    are_nested = all(name.count("/") > 1 for name in names)
    if are_nested and (len(outer) == 1 or _SPLITS.issuperset(map(str.lower, outer))):
        raise InputError(
            "{path}: the classes seem to lie one level further down, in {folders}. Give the folder "
            "that holds them, such as {example}.",
            path=path,
            folders=format_some(outer),
            example=path / outer[-1],
        )


def _loose_image_warnings(path: Path, images: Sequence[str]) -> Iterator[InputWarning]:
    if loose := [name for name in images if "/" not in name]:
        yield InputWarning(
            "no-class-folder",
            "{path}: left out {images} in no class folder ({names}).",
            path=path,
            images=counted(len(loose), "image"),
            names=format_some(loose, 3),
        )
