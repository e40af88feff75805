"""A YOLO data set as its `data.yaml` describes it: class names, and the images of each split."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath

from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.options import option_name
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.text.description import Description, parse_description
from hitmiss.formats.detection.text.label_files import (
    label_files,
    swap_folder,
    with_background_images,
)
from hitmiss.formats.detection.text.per_image import read_files
from hitmiss.formats.io.decoding import read_text
from hitmiss.formats.io.folders import Folder, image_keys, open_folder
from hitmiss.formats.io.images import list_images

_SPLITS = ("train", "val", "valid", "validation", "test", "minival")


def read_dataset(path: Path, options: ReadOptions) -> ObjectColumns:
    dataset = parse_description(read_text(path, options.encoding), path)
    images: dict[Path, Path | None] = {}
    orphans: list[Path] = []
    for entry in _entries(dataset, path, options.split or "val"):
        place = _locate(entry, dataset, path)
        if place.is_file():
            images |= _listed_images(place, path, options.encoding)
        else:
            found, strays = _images_in(place, options.encoding)
            images, orphans = images | found, orphans + strays
    if not images:
        raise InputError(f"{path}: the split {options.split or 'val'!r} has no images or labels.")
    options = replace(options, format="yolo", keypoint_shape=dataset.keypoint_shape)
    columns = _read_labels(images, path, options)
    notices = columns.notices + _orphan_notices(orphans)
    return replace(columns, names=dataset.names, names_source=str(path), notices=notices)


def _entries(dataset: Description, path: Path, split: str) -> list[str]:
    fields = dataset.fields
    found = fields.get(split) or (
        split == "val" and (fields.get("validation") or fields.get("valid"))
    )
    entries = found if isinstance(found, list) else [found]
    if not found or not all(isinstance(entry, str) and "\0" not in entry for entry in entries):
        present = [name for name in _SPLITS if fields.get(name) and name != split]
        raise InputError(
            f"{path}: names no folder for the split {split!r}. Choose with "
            f"{option_name('split')}: {sample(present)}."
        )
    return list(map(str, entries))


def _locate(entry: str, dataset: Description, path: Path) -> Path:
    places = _places(entry, dataset, path)
    if found := next(filter(_exists, places), None):
        return found
    others = [
        name
        for name in _SPLITS
        if (other := dataset.fields.get(name))
        if not isinstance(other, str) or any(map(_exists, _places(other, dataset, path)))
    ]
    choice = f", or choose another with {option_name('split')}: {sample(others)}" if others else ""
    raise InputError(
        f"{path}: there is no {entry!r} at {places[0]}. Correct that entry or `path`{choice}."
    )


def _exists(place: Path) -> bool:
    return place.exists() or swap_folder(place, "images", "labels").is_dir()


def _places(entry: str, dataset: Description, path: Path) -> list[Path]:
    """Data sets move, so the paths written in one are also tried beside its description."""
    here = path.absolute().parent
    root, relative = _portable(str(dataset.fields.get("path") or ".")), _portable(entry)
    # Ultralytics looks in the working folder, and then in `datasets`. A guess comes last.
    stores = (here / "datasets", here.parent / "datasets", Path.cwd() / "datasets")
    roots = (here / root, Path.cwd() / root, *(store / root for store in stores), here)
    places = [base / relative for base in roots]
    if relative.parts[:1] == ("..",) or PureWindowsPath(entry).anchor:
        # Roboflow writes ../valid/images for valid/images.
        # A folder's name alone, such as `images`, could be any split's.
        tails = _tails(relative)
        places += [here / tail for tail in (tails if relative.suffix == ".txt" else tails[:-1])]
    return [Path(os.path.normpath(place)) for place in places]


def _tails(path: Path) -> list[Path]:
    """The path without its first part, then without its first two, and so on."""
    return [Path(*path.parts[start:]) for start in range(1, len(path.parts))]


def _portable(written: str) -> Path:
    return Path(written.replace("\\", "/").replace("\0", ""))


def _labels_folder(images: Path) -> Path:
    """The matching `labels` folder, also of where a link leads. Or else the images' own."""
    for place in images, Path(os.path.realpath(images)):
        if (labels := swap_folder(place, "images", "labels")) != place and labels.is_dir():
            return labels
    is_beside = images.is_dir() and any(images.rglob("*.txt"))
    return images if is_beside else swap_folder(images, "images", "labels")


def _images_in(place: Path, encoding: str) -> tuple[dict[Path, Path | None], list[Path]]:
    """Label file to image, and the label files that have none. Labels alone will also do."""
    labels = _labels_folder(place)
    names = label_files(open_folder(labels, encoding)) if labels.is_dir() else []
    files = [labels / name for name in names]
    pictures = [place / name for name in list_images(place)] if place.is_dir() else []
    if not pictures:
        return dict.fromkeys(files), []
    images: dict[Path, Path | None] = {
        (labels / picture.relative_to(place)).with_suffix(".txt"): picture for picture in pictures
    }
    return images, [file for file in files if file not in images]


def _listed_images(listing: Path, path: Path, encoding: str) -> dict[Path, Path | None]:
    labels_folder = cache(_labels_folder)

    def label_of(image: Path) -> Path:
        return labels_folder(image.parent) / f"{image.stem}.txt"

    images: dict[Path, Path | None] = {}
    for number, line in enumerate(read_text(listing, encoding).splitlines(), 1):
        if not line.strip():
            continue
        relative = _portable(line.strip())
        # CVAT writes a leading data/ that the export does not have, and whole paths go stale.
        tails = _tails(relative)[: None if PureWindowsPath(relative).anchor else 1]
        places = (
            Path(os.path.normpath(base / tail))
            for tail in (relative, *tails)
            for base in (listing.parent, path.absolute().parent, Path.cwd())
        )
        image = next((file for file in places if file.is_file() or label_of(file).is_file()), None)
        if image is None:
            raise InputError(
                f"{listing}, line {number}: there is no image or label at {line.strip()[:300]!r}. "
                "Correct the path, or remove the line."
            )
        images[label_of(image)] = image if image.is_file() else None
    return images


def _read_labels(
    images: dict[Path, Path | None], path: Path, options: ReadOptions
) -> ObjectColumns:
    root = _shared_folder(list(images), path)
    by_name = {label.relative_to(root).as_posix(): image for label, image in sorted(images.items())}
    keys = image_keys(list(by_name))
    present = [name for name in by_name if (root / name).is_file()]
    if not present:
        raise InputError(f"{path}: none of the split's images has a label file in {root}.")
    folder = Folder(path, root, present, options.encoding)
    columns = read_files(folder, {name: keys[name] for name in present}, options)
    pictures = {keys[name]: image for name, image in by_name.items() if image}
    if not pictures and options.images is not None:
        return with_background_images(columns, replace(folder, path=root), options)
    pictured = _shared_folder(list(pictures.values()), path) if pictures else None
    return replace(
        columns,
        images=columns.images.with_values(keys.values()),
        file_names={key: key for key in keys.values()},
        image_folder=pictured,
        image_files={
            key: file.relative_to(pictured or "").as_posix() for key, file in pictures.items()
        },
    )


def _shared_folder(files: list[Path], path: Path) -> Path:
    try:
        return Path(os.path.commonpath(list({file.parent for file in files})))
    except ValueError:
        raise InputError(f"{path}: the split lies on several drives. Keep it on one.") from None


def _orphan_notices(orphans: list[Path]) -> tuple[Notice, ...]:
    message = (
        f"Left out {counted(len(orphans), 'label file')} without an image, as YOLO does: "
        f"{sample([file.name for file in orphans])}."
    )
    return (Notice("labels-without-image", message),) if orphans else ()
