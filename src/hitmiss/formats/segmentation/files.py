"""Which files of a folder or an archive are label maps, and which image each belongs to."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import N_, Message
from hitmiss.base.names import is_image_name, without_extension
from hitmiss.formats.classification.class_folders import holds_class_folders
from hitmiss.formats.io.decoding import open_unpacked, reading
from hitmiss.formats.io.folders import Folder, image_keys, list_files, open_folder
from hitmiss.formats.io.npy_files import map_npy

OBJECTS_HINT = N_("For objects' masks in COCO or YOLO files, use detection with --geometry=mask.")

_MAP_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".npy")
_ANNOTATION_SUFFIXES = (".txt", ".xml", ".json", ".csv")

_CITYSCAPES = re.compile(r"_gt(?:Fine|Coarse)_(labelTrainIds|labelIds|color|instance\w*Ids)\.png$")
_CITYSCAPES_KINDS = ("labelTrainIds", "labelIds", "color")
"""Those that hold classes, the most wanted first."""
_ROLE_SUFFIX = re.compile(
    r"(?<=[^/\\])([_-](gt(Fine|Coarse)_(labelTrainIds|labelIds|color)|leftImg8bit"
    r"|mask|label|gt|seg|segmentation|pred|prediction))+$",
    re.IGNORECASE,
)


def open_label_maps(path: Path, encoding: str, opened: ExitStack) -> Folder:
    """Open a folder, an archive or one file. A zip stays open until `opened` is closed."""
    if path.is_dir():
        return open_folder(path, encoding)
    with reading(path, encoding), open_unpacked(path) as file:
        start = file.read(262)
    is_zip, is_tar = start.startswith((b"PK\x03\x04", b"PK\x05\x06")), start[257:] == b"ustar"
    if not (is_zip or is_tar):
        return open_folder(path, encoding)
    from hitmiss.formats.io.archives import ZippedFiles, open_archive

    if is_tar:
        return open_archive(path, encoding, is_zip=False, wanted=_MAP_SUFFIXES)
    files = ZippedFiles(path, encoding)
    opened.callback(files.close)
    return files.as_folder()


def maps_by_image(folder: Folder) -> dict[str, str]:
    """Give each image's name the file that holds its map."""
    files = _of_one_cityscapes_kind(folder.with_suffix(*_MAP_SUFFIXES))
    _refuse_lossy_maps(folder, files)
    if not files:
        raise InputError(
            "{path}: holds no label map (PNG, TIFF, BMP, GIF or .npy). Its files are: {files}. "
            "{hint}",
            path=folder.path,
            files=format_some(folder.names),
            hint=Message(OBJECTS_HINT),
        )
    keys = image_keys(files)
    names = {file: _ROLE_SUFFIX.sub("", key) for file, key in keys.items()}
    uses = Counter(names.values())
    by_image: dict[str, str] = {}
    for file, name in names.items():
        if (first := by_image.setdefault(name if uses[name] == 1 else keys[file], file)) != file:
            raise InputError(
                "{first} and {second} are maps of one image. Keep one.",
                first=folder.place(first),
                second=folder.place(file),
            )
    return by_image


def are_label_maps(truth: Path, predictions: Path, encoding: str) -> bool:
    """Whether both sides are label maps: images, or arrays with a height."""
    try:
        if not (_holds_maps(predictions, encoding) and _holds_maps(truth, encoding)):
            return False
    except InputError:
        # The reader of the task that is chosen instead will say what is wrong.
        return False
    if not all(path.is_dir() and holds_class_folders(path) for path in (truth, predictions)):
        return True
    # A classifier's predictions move an image to another folder. A segmenter's leave it in its own.
    known, given = (_images_in(list_files(path)) for path in (truth, predictions))
    return known <= given or given <= known


def image_name(file: str) -> str:
    """Give a file's name without the ending that says what it holds of its image.

    >>> image_name("bonn_07_leftImg8bit.png"), image_name("a_mask.npy"), image_name("b.jpg")
    ('bonn_07', 'a', 'b.jpg')
    """
    stem = without_extension(file).removesuffix(".npy")
    name = _ROLE_SUFFIX.sub("", stem)
    return file if name == without_extension(file) else name


def cityscapes_kind(file: str) -> str | None:
    found = _CITYSCAPES.search(file)
    return found[1] if found else None


def lossy_error(place: str) -> InputError:
    return InputError(
        "{place}: is a JPEG or another lossy image, and such compression changes labels. Save the "
        "original map as PNG: converting this file does not bring the labels back.",
        place=place,
    )


def _of_one_cityscapes_kind(files: list[str]) -> list[str]:
    """Keep one of the several files that Cityscapes has for each image."""
    kinds = set(map(cityscapes_kind, files))
    wanted = next((kind for kind in _CITYSCAPES_KINDS if kind in kinds), None)
    return [file for file in files if cityscapes_kind(file) in (wanted, None)]


def _refuse_lossy_maps(folder: Folder, maps: Iterable[str]) -> None:
    """Refuse a lossy image, unless it is the photograph beside a map."""
    images = set(map(_stem, maps))
    for file in folder.names:
        is_lossy = is_image_name(file) and not file.lower().endswith(_MAP_SUFFIXES)
        if is_lossy and _stem(file) not in images:
            if file.lower().endswith((".pgm", ".ppm", ".pfm")):
                raise InputError(
                    "{place}: cannot be read. Save the map as PNG.", place=folder.place(file)
                )
            raise lossy_error(folder.place(file))


def _stem(file: str) -> str:
    return without_extension(image_name(posixpath.basename(file)))


def _holds_maps(path: Path, encoding: str) -> bool:
    if path.suffix.lower() == ".npy":
        return map_npy(path).ndim > 2
    with ExitStack() as opened:
        folder = open_label_maps(path, encoding, opened)
    maps = sum(is_image_name(name) or name.lower().endswith(".npy") for name in folder.names)
    # Tools keep an image beside each file of objects, and Cityscapes three maps.
    return maps > 2 * len(folder.with_suffix(*_ANNOTATION_SUFFIXES))


def _images_in(files: Sequence[str]) -> set[str]:
    return set(map(image_name, image_keys(list(filter(is_image_name, files))).values()))
