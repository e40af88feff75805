"""A folder per class, as torchvision's ImageFolder, Keras and Ultralytics read a data set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option
from hitmiss.base.names import is_image_name, normalize_name
from hitmiss.base.text import without_stray_bytes
from hitmiss.formats.classification.columns import SampleFile
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.folders import is_hidden, list_files
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import key_of

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_ANNOTATION_SUFFIXES = (".json", ".xml", ".yaml", ".yml")


def holds_class_folders(path: Path) -> bool:
    """Whether there are images in several folders, and no file that could describe objects."""
    names = [name for name in list_files(path) if not name.lower().endswith(_SYSTEM_FILES)]
    inner = [name for name in names if "/" in name]
    return (
        len({name.partition("/")[0] for name in inner}) > 1
        and all(map(is_image_name, inner))
        and not any(name.lower().endswith(_ANNOTATION_SUFFIXES) for name in names)
    )


def folder_side(path: Path) -> SampleFile:
    """The samples are the images; where there are none, all files, such as sounds or texts."""
    with reading(path, "utf-8"):
        files = [name for name in list_files(path) if not name.lower().endswith(_SYSTEM_FILES)]
        folders = [entry.name for entry in path.iterdir() if entry.is_dir()]
    images = list(filter(is_image_name, files))
    # The order of ImageFolder, which is that of predictions saved without names.
    names = sorted((name for name in images or files if "/" in name), key=_loading_order)
    _require_class_folders(path, names, files)
    ids = np.array(list(map(without_stray_bytes, names)), object)
    return SampleFile(
        origin=Origin(str(path), "folders", "file"),
        rows=len(names),
        labels=encode([_class_of(name.partition("/")[0]) for name in names], str(path)),
        ids=ids,
        pictures=np.array([str(path.absolute() / name) for name in names], object),
        folders=tuple(_class_of(name) for name in sorted(folders) if not is_hidden(name)),
        warnings=_loose_image_warnings(path, [name for name in images if "/" not in name]),
    )


def folder_names(truth: SampleFile, predictions: SampleFile) -> dict[Key, str]:
    """Class number to folder, where a model that was trained on the folders gives numbers."""
    if isinstance(predictions.labels, Categorical):
        numbered = all(type(key) is int for key in predictions.labels.values)
    else:
        numbered = not _names_any(predictions.score_header, truth.folders)
    if not numbered or all(isinstance(key, int) for key in truth.folders):
        return {}
    return dict(enumerate(map(str, truth.folders)))


def numbering_warnings(truth: SampleFile, predictions: SampleFile) -> list[InputWarning]:
    """Loaders sort folders as text, so to them the folder `10` is the class 2."""
    folders, labels, scores = truth.folders, predictions.labels, predictions.scores
    if not folders or not isinstance(truth.labels, Categorical):
        return []
    if any(isinstance(key, str) for key in folders):
        return []
    if isinstance(labels, Categorical):
        numbers, as_read = labels.positions_in(range(len(folders))), labels.decode()
    elif scores is not None and scores.shape[1:] == (len(folders),):
        numbers = scores.argmax(axis=1)
        as_read = np.sort(folders)[numbers]
    else:
        return []
    right_as_read = np.count_nonzero(as_read == truth.labels.decode())
    right_by_order = np.count_nonzero(numbers == truth.labels.positions_in(folders))
    if right_by_order <= right_as_read:
        return []
    message = (
        f"The folders of {truth.origin.name} are named by numbers, and {right_as_read:,} "
        f"predictions fit those. But {right_by_order:,} fit if the model counts the folders from 0 "
        f"in their order as text: {format_some(folders)}. If it does, give {option('names')} a "
        "file that lists them in that order."
    )
    return [InputWarning("folder-order", message)]


def _loading_order(name: str) -> tuple[str, str, str]:
    folder, _, file = name.rpartition("/")
    return name.partition("/")[0], folder, file


def _class_of(folder: str) -> Key:
    return key_of(normalize_name(without_stray_bytes(folder)))


def _names_any(header: Sequence[Key], folders: Sequence[Key]) -> bool:
    text = "\n".join(map(str, header)).casefold()
    return any(str(folder).casefold() in text for folder in folders if isinstance(folder, str))


def _require_class_folders(path: Path, names: Sequence[str], files: Sequence[str]) -> None:
    if not names:
        raise InputError(
            f"{path}: has no folder per class, such as cat/1.jpg, but holds "
            f"{format_some(files, 3)}. For boxes use hitmiss detection, and for masks hitmiss "
            "segmentation."
        )
    outer = sorted({name.partition("/")[0] for name in names})
    are_nested = all(name.count("/") > 1 for name in names)
    if are_nested and (len(outer) == 1 or _SPLITS.issuperset(map(str.lower, outer))):
        raise InputError(
            f"{path}: the classes seem to lie one level further down, in {format_some(outer)}. "
            f"Give the folder that holds them, such as {path / outer[-1]}."
        )


def _loose_image_warnings(path: Path, names: Sequence[str]) -> tuple[InputWarning, ...]:
    shown = format_some(names, 3)
    message = f"{path}: left out {counted(len(names), 'image')} in no class folder ({shown})."
    return (InputWarning("no-class-folder", message),) if names else ()
