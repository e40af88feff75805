"""From the top folder of a data set to the truth of one split."""

import re
from dataclasses import replace
from pathlib import Path

from hitmiss.base.errors import InputError, sample
from hitmiss.base.file_names import is_image_name
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder

DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml")

_SPLIT_FOLDER = re.compile(r"(?:^|/)((?:train|val|valid|validation|test)\d*)/", re.IGNORECASE)
_VALIDATION = ("val", "valid", "validation")


def find_split(path: Path, options: ReadOptions) -> Path:
    """The description or the folder to read: `path` itself where no split lies at its top."""
    for name in DESCRIPTIONS if options.format in (None, "yolo") else ():
        if (path / name).is_file() and any(map(Path.is_dir, path.iterdir())):
            return path / name
    has_train = _folder_of(path, "train")
    if options.split is None and not has_train:
        return path
    found = next(filter(None, (_folder_of(path, at) for at in _spellings(options.split))), None)
    if has_train and not found:
        raise _no_split(
            path,
            options.split,
            [at for at in ("train", *_VALIDATION, "test") if _folder_of(path, at)],
        )
    return found or path


def only_split(folder: Folder, split: str | None) -> Folder:
    """The files of one split, where the splits lie in an archive or further down."""
    of = {name: at[1] for name in folder.names if (at := _SPLIT_FOLDER.search(name))}
    present = sorted({at for name, at in of.items() if not is_image_name(name)})
    has_train = any(at.lower().startswith("train") for at in present)
    if split is None and not (has_train and len(present) > 1):
        return folder
    wanted = _spellings(split)
    fitting = [at for at in present if at == split] or [
        at for at in present if at.lower().rstrip("0123456789") in wanted
    ]
    if len(fitting) != 1:
        raise _no_split(folder.path, split, present)
    return replace(folder, names=[at for at in folder.names if of.get(at) in (None, *fitting)])


def _spellings(split: str | None) -> tuple[str, ...]:
    return _VALIDATION if split in (None, "val") else (str(split),)


def _no_split(path: Path, split: str | None, present: list[str]) -> InputError:
    remedy = (
        f"Choose with --split: {sample(present)}."
        if present
        else "--split chooses among the splits of a data.yaml, or among folders such as train, "
        "val and test. For a list of images, give --subset."
    )
    return InputError(f"{path}: has no split {split or 'val'!r}. {remedy}")


def _folder_of(path: Path, split: str) -> Path | None:
    places = (path / "labels" / split, path / split / "labels", path / split)
    return next(filter(Path.is_dir, places), None)
