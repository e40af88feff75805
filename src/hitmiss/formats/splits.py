"""From the top folder of a data set to the truth of one split."""

from pathlib import Path

from hitmiss.base.errors import InputError
from hitmiss.formats.options import ReadOptions

DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml")


def find_split(path: Path, options: ReadOptions) -> Path:
    """The description or the folder to read: `path` itself where it has no splits."""
    if path.suffix.lower() in (".yaml", ".yml") or not path.exists():
        return path
    for name in DESCRIPTIONS if options.format in (None, "yolo") else ():
        if (path / name).is_file() and any(map(Path.is_dir, path.iterdir())):
            return path / name
    if options.split is None and not _folder_of(path, "train"):
        return path
    split = options.split or "val"
    found = _folder_of(path, split) or (split == "val" and _folder_of(path, "valid"))
    if not found:
        raise InputError(
            f"{path}: has no split {split!r}. --split chooses among the splits of a data.yaml, or "
            "among folders such as train, val and test."
        )
    return found


def _folder_of(path: Path, split: str) -> Path | None:
    places = (path / "labels" / split, path / split / "labels", path / split)
    return next(filter(Path.is_dir, places), None)
