"""YOLO data sets: a `data.yaml`, a folder of labels or NDJSON, with class names and images."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from hitmiss.base.arrays import to_floats
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import Message
from hitmiss.base.names import find_images, is_image_name, without_extension
from hitmiss.formats.class_names import NULL_WORDS, names_in_document, names_in_text, parse_document
from hitmiss.formats.detection.columns import ONLY_CLASS, ObjectColumns, ReadOptions
from hitmiss.formats.detection.lines import NAMES_FILE, images_of_files, label_files
from hitmiss.formats.detection.splits import DATA_YAML_NAMES, choose_split
from hitmiss.formats.detection.yolo_rows import read_files
from hitmiss.formats.io.decoding import JSON_SUFFIXES, YAML_SUFFIXES, read_text
from hitmiss.formats.io.folders import Folder, image_keys, open_folder
from hitmiss.formats.io.images import list_images
from hitmiss.formats.io.json_files import decode_lines
from hitmiss.formats.origin import place_in, repeated_image_error

_SPLITS = ("train", "val", "valid", "validation", "test", "minival")
_NAMES_ABOVE = ("*.names", "classes.txt", *DATA_YAML_NAMES)
_COCO_JOINTS = 17

_Side = Annotated[float, msgspec.Meta(ge=0, lt=1e9)] | None


class _Dataset(NamedTuple):
    """What a data.yaml, or a file of class names, says about the labels."""

    path: Path
    names: dict[Key, str]
    keypoint_shape: tuple[int, int] = (0, 0)
    """The joints of a pose, and the numbers for each. Both are 0 in other data sets."""
    fields: Mapping[str, Any] = {}


class _Record(msgspec.Struct):
    """A line of NDJSON: about the data set, or about an image."""

    type: str = ""
    class_names: Any = None
    kpt_shape: Any = None
    kpt_names: Any = None
    kpt_oks_sigmas: Any = None
    file: str = ""
    split: str = ""
    width: _Side = None
    height: _Side = None
    annotations: dict[str, list[list[float]]] | None = None

    def description(self) -> dict[str, Any]:
        """Give what a data.yaml would hold."""
        return msgspec.structs.asdict(self) | {"names": self.class_names or [ONLY_CLASS]}

    def label_file(self) -> bytes:
        rows = (row for rows in (self.annotations or {}).values() for row in rows)
        return "\n".join(" ".join(map(str, row)) for row in rows).encode()


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read a folder with a text file per image, in YOLO's layout or as a class and a box."""
    names = label_files(folder)
    if folder.names and not names and not (options.predictions and folder.with_suffix(".txt")):
        raise InputError("{path}: holds no text files of boxes.", path=folder.path)
    dataset = _find_dataset(folder, options) or _Dataset(folder.path, {})
    if all(dataset.keypoint_shape):
        options = replace(options, keypoint_shape=dataset.keypoint_shape)
    columns = read_files(folder, images_of_files(folder, names), options)
    if dataset.names and all(isinstance(label, int) for label in columns.labels.values):
        columns = replace(columns, names=dataset.names, names_source=str(dataset.path))
    columns = _with_skeleton(columns, dataset)
    if columns.origin.format == "yolo" and not options.predictions:
        return _with_background_images(columns, folder, options)
    return columns


def read_dataset(path: Path, options: ReadOptions) -> ObjectColumns:
    """Read one split of the data set that a data.yaml describes."""
    dataset = _parse_description(parse_document(read_text(path, options.encoding), path), path)
    split = options.split or "val"
    images: dict[Path, Path | None] = {}
    orphans: list[Path] = []
    for entry in _split_entries(dataset, split):
        place = _locate(entry, dataset)
        if place.is_file():
            images |= _listed_images(place, path, options.encoding)
        else:
            found, strays = _images_in(place, options.encoding)
            images, orphans = images | found, orphans + strays
    if not images:
        raise InputError(
            "{path}: the split {split!r} has no images or labels.", path=path, split=split
        )
    options = replace(options, format="yolo", keypoint_shape=dataset.keypoint_shape)
    columns = _with_skeleton(_read_labels(images, path, options), dataset)
    if orphans:
        warning = InputWarning(
            "labels-without-image",
            "Left out {files} without an image, as YOLO does: {names}.",
            files=counted(len(orphans), "label file"),
            names=format_some([file.name for file in orphans]),
        )
        columns = columns.with_warnings(warning)
    return replace(columns, names=dataset.names, names_source=str(path))


def read_ndjson(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read a record about the data set, and then one per image with the lines of its label file."""
    name = folder.only_file(*JSON_SUFFIXES)
    path, lines = folder.root / name, list[int]()
    batches = decode_lines(folder.blocks(name), _Record, path, lines)
    records, lines = options.once("records", lambda: (list(chain.from_iterable(batches)), lines))
    about, *images = records or [_Record()]
    dataset = _parse_description(about.description() if about.type == "dataset" else None, path)
    split = choose_split(path, options.split, sorted({image.split for image in images} - {""}))
    chosen: dict[str, _Record] = {}
    for number, image in zip(lines[1:], images, strict=True):
        place = place_in(path, "line", number)
        if not image.file or not image.split:
            raise InputError("{place}: an image needs its `file` and its `split`.", place=place)
        if image.split == split and chosen.setdefault(image.file, image) is not image:
            raise repeated_image_error(place, image.file)
    labels = Folder(
        path, path, list(chosen), "utf-8", {key: chosen[key].label_file() for key in chosen}
    )
    options = replace(options, format="yolo", keypoint_shape=dataset.keypoint_shape)
    columns = read_files(labels, {file: file for file in chosen}, options)
    return replace(
        _with_skeleton(columns, dataset),
        names=dataset.names if about.class_names else None,
        sizes={
            key: (one.width, one.height) for key, one in chosen.items() if one.width and one.height
        },
    )


def _with_skeleton(columns: ObjectColumns, dataset: _Dataset) -> ObjectColumns:
    """Give poses the data set's names and sigmas, or else the sigmas that Ultralytics uses."""
    if columns.shapes.geometry != "keypoints":
        return columns
    poses: Any = columns.shapes
    fields, path = dataset.fields, dataset.path
    joints, by_class = poses.joints, fields.get("kpt_names")
    listed = by_class.values() if isinstance(by_class, dict) else [by_class]
    names = next((each for each in listed if isinstance(each, list) and len(each) == joints), ())
    sigmas = np.full(joints * (joints != _COCO_JOINTS), 1 / joints)
    if stated := fields.get("kpt_oks_sigmas"):
        sigmas = to_floats(stated, f"{path}, kpt_oks_sigmas").ravel()
        if len(sigmas) != joints or not (np.isfinite(sigmas) & (sigmas >= 1e-6)).all():
            raise InputError(
                "{path}: `kpt_oks_sigmas` must be {joints:,} numbers above 0, one for each joint.",
                path=path,
                joints=joints,
            )
    poses = replace(poses, names=tuple(map(str, names)), sigmas=tuple(sigmas.tolist()))
    return replace(columns, shapes=poses)


def _parse_description(fields: Any, path: Path) -> _Dataset:
    """Read what a data.yaml holds, or the first record of NDJSON."""
    if not isinstance(fields, dict) or not {"names", "nc"} & fields.keys():
        raise InputError(
            "{path}: is not a YOLO data set's description, which has `names`.", path=path
        )
    fields = {name: value for name, value in fields.items() if value not in NULL_WORDS}
    written = fields.get("kpt_shape") or [0, 0]
    match list(map(str, written)) if isinstance(written, list) else None:
        case [joints, "0" | "2" | "3" as each] if joints.isdecimal() and len(joints) < 7:
            shape = (int(joints), int(each)) if int(joints) and int(each) else (0, 0)
        case _:
            raise InputError(
                "{path}: `kpt_shape` must be the joints, and 2 or 3, like [17, 3].", path=path
            )
    return _Dataset(path, names_in_document({"names": None} | fields, path), shape, fields)


def _find_dataset(folder: Folder, options: ReadOptions) -> _Dataset | None:
    """Find a data.yaml, or else a file of class names, among the labels or above them."""
    for place in (folder, *_folders_above(folder, options)):
        if found := list(filter(_holds_names, place.names)):
            name = min(found, key=lambda name: not name.endswith(YAML_SUFFIXES))
            text, path = place.text(name), place.root / name
            if name.endswith(YAML_SUFFIXES):
                return _parse_description(parse_document(text, path), path)
            return _Dataset(path, names_in_text(text, path))
    return None


def _holds_names(name: str) -> bool:
    name = posixpath.basename(name)
    return name in DATA_YAML_NAMES or bool(NAMES_FILE.fullmatch(name))


def _folders_above(folder: Folder, options: ReadOptions) -> Iterator[Folder]:
    """Yield the folders that may hold the names, in the layouts of YOLO and Darknet."""
    root = folder.root.absolute()
    if options.predictions or folder.unpacked is not None:
        return
    in_layout = "labels" in (root.name.lower(), root.parent.name.lower())
    for place in root.parents[: 2 if in_layout else int(root.name.startswith("obj"))]:
        names = [path.name for pattern in _NAMES_ABOVE for path in sorted(place.glob(pattern))]
        yield Folder(place, place, names, folder.encoding)


def _with_background_images(
    columns: ObjectColumns, folder: Folder, options: ReadOptions
) -> ObjectColumns:
    """Add the images that lie among labelled ones and have no label file, and so no objects."""
    root, files = _find_pictures(folder, options)
    found = find_images({key: key for key in columns.images.values}, files)
    if not found:
        return columns
    labelled, places = set(found.values()), set(map(posixpath.dirname, found.values()))
    stems = set(map(without_extension, labelled))
    keys = image_keys([file for file in files if posixpath.dirname(file) in places])
    for file, key in keys.items():
        if without_extension(file) not in stems and not folder.is_one_file:
            found[file if key in columns.file_names else key] = file
    return replace(
        columns,
        images=columns.images.with_values(found),
        file_names={key: str(key) for key in found} | dict(columns.file_names),
        image_folder=root,
        image_files=found if root else {},
    )


def _find_pictures(folder: Folder, options: ReadOptions) -> tuple[Path | None, list[str]]:
    if options.images is not None:
        return Path(options.images), list_images(Path(options.images))
    among = [name for name in folder.names if is_image_name(name)]
    if folder.unpacked is not None:
        return None, among
    beside = _swap_folder(folder.root.absolute(), "labels", "images")
    if among or not beside.is_dir() or beside == folder.root.absolute():
        return folder.root, among
    return beside, list_images(beside)


def _split_entries(dataset: _Dataset, split: str) -> list[str]:
    fields = dataset.fields
    found = fields.get(split) or (
        split == "val" and (fields.get("validation") or fields.get("valid"))
    )
    entries = found if isinstance(found, list) else [found]
    if not found or not all(isinstance(entry, str) and "\0" not in entry for entry in entries):
        present = [name for name in _SPLITS if fields.get(name) and name != split]
        raise InputError(
            "{path}: names no folder for the split {split!r}. Choose one of {splits} with --split.",
            path=dataset.path,
            split=split,
            splits=format_some(present),
        )
    return list(map(str, entries))


def _locate(entry: str, dataset: _Dataset) -> Path:
    places = _possible_places(entry, dataset)
    if found := next(filter(_exists, places), None):
        return found
    others = [
        name
        for name in _SPLITS
        if (other := dataset.fields.get(name))
        if not isinstance(other, str) or any(map(_exists, _possible_places(other, dataset)))
    ]
    hint = Message("Or choose one of {splits} with --split.", splits=format_some(others))
    raise InputError(
        "{path}: there is no {entry!r} at {place}. Correct that entry or `path`. {hint}",
        path=dataset.path,
        entry=entry,
        place=places[0],
        hint=hint if others else "",
    )


def _exists(place: Path) -> bool:
    return place.exists() or _swap_folder(place, "images", "labels").is_dir()


def _possible_places(entry: str, dataset: _Dataset) -> list[Path]:
    """List where a split may lie. Data sets move, so it is also sought beside the data.yaml."""
    here = dataset.path.absolute().parent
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
    """List the path without its first part, then without its first two, and so on."""
    return [Path(*path.parts[start:]) for start in range(1, len(path.parts))]


def _portable(written: str) -> Path:
    return Path(written.replace("\\", "/").replace("\0", ""))


def _swap_folder(path: Path, old: str, new: str) -> Path:
    """Swap `images` and `labels` at their last place in a path, as YOLO does."""
    parts = list(path.parts)
    places = [index for index, part in enumerate(parts) if part.lower() == old]
    if not places:
        return path
    above, below = parts[: places[-1]], parts[places[-1] + 1 :]
    # Made on Windows, a data set may spell them in any case.
    spellings = (name for name in (new, new.title(), new.upper()) if Path(*above, name).is_dir())
    return Path(*above, next(spellings, new), *below)


def _labels_folder(images: Path) -> Path:
    """Find the matching `labels` folder, also where a link leads. Or else take the images' own."""
    for place in images, Path(os.path.realpath(images)):
        if (labels := _swap_folder(place, "images", "labels")) != place and labels.is_dir():
            return labels
    is_beside = images.is_dir() and any(images.rglob("*.txt"))
    return images if is_beside else _swap_folder(images, "images", "labels")


def _images_in(place: Path, encoding: str) -> tuple[dict[Path, Path | None], list[Path]]:
    """Map each label file to its image, and list those that have none. Labels alone will do."""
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
                "{place}: there is no image or label at {entry!r:.300}. Correct the path, or "
                "remove the line.",
                place=place_in(listing, "line", number),
                entry=line.strip(),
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
        raise InputError(
            "{path}: none of the split's images has a label file in {folder}.",
            path=path,
            folder=root,
        )
    folder = Folder(path, root, present, options.encoding)
    columns = read_files(folder, {name: keys[name] for name in present}, options)
    pictures = {keys[name]: image for name, image in by_name.items() if image}
    if not pictures and options.images is not None:
        return _with_background_images(columns, replace(folder, path=root), options)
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
        raise InputError(
            "{path}: the split lies on several drives. Keep it on one.", path=path
        ) from None
