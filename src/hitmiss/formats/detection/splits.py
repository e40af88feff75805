"""From the top folder of a data set to the truth of one split."""

import re
from dataclasses import replace
from pathlib import Path

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.base.names import is_image_name
from hitmiss.formats.detection.columns import ReadOptions
from hitmiss.formats.io.folders import Folder

DATA_YAML_NAMES = ("data.yaml", "data.yml", "dataset.yaml")

_SPLIT_FOLDER = re.compile(r"(?:^|/)((?:train|val|valid|validation|test)\d*)/", re.IGNORECASE)
_VALIDATION = ("val", "valid", "validation")


def find_split(path: Path, options: ReadOptions) -> Path:
    """Find the data.yaml or the folder to read: `path` itself, if no split lies at its top."""
    for name in DATA_YAML_NAMES if options.format in (None, "yolo") else ():
        if (path / name).is_file() and any(map(Path.is_dir, path.iterdir())):
            return path / name
    has_train = _folder_of(path, "train")
    if options.split is None and not has_train:
        return path
    folders = (_folder_of(path, name) for name in _spellings(options.split))
    found = next(filter(None, folders), None)
    if has_train and not found:
        present = [name for name in ("train", *_VALIDATION, "test") if _folder_of(path, name)]
        raise _no_split(path, options.split, present)
    return found or path


def has_split_folders(folder: Folder) -> bool:
    return any(_SPLIT_FOLDER.search(file) and not is_image_name(file) for file in folder.names)


def only_split(folder: Folder, split: str | None) -> Folder:
    """Keep the files of one split, where the splits lie in an archive or further down."""
    split_of = {file: found[1] for file in folder.names if (found := _SPLIT_FOLDER.search(file))}
    present = sorted({name for file, name in split_of.items() if not is_image_name(file)})
    has_train = any(name.lower().startswith("train") for name in present)
    if split is None and not (has_train and len(present) > 1):
        return folder
    chosen = choose_split(folder.path, split, present)
    return replace(
        folder, names=[file for file in folder.names if split_of.get(file, chosen) == chosen]
    )


def choose_split(source: Path | str, split: str | None, present: list[str]) -> str:
    """Choose the one that `split` names, in any case and with any year after it. None is `val`."""
    fitting = [name for name in present if name == split] or [
        name for name in present if name.lower().rstrip("0123456789") in _spellings(split)
    ]
    if len(fitting) != 1:
        raise _no_split(source, split, present)
    return fitting[0]


def _spellings(split: str | None) -> tuple[str, ...]:
    return _VALIDATION if split in (None, "val") else (str(split),)


def _no_split(path: Path | str, split: str | None, present: list[str]) -> InputError:
    if present:
        remedy = Message("Choose one of {splits} with --split.", splits=format_some(present))
    else:
        remedy = Message(
            "--split chooses among the splits of a data.yaml, or among folders such as train, val "
            "and test. For a list of images, give --subset."
        )
    return InputError(
        "{path}: has no split {split!r}. {remedy}", path=path, split=split or "val", remedy=remedy
    )


def _folder_of(path: Path, split: str) -> Path | None:
    places = (path / "labels" / split, path / split / "labels", path / split)
    return next(filter(Path.is_dir, places), None)
