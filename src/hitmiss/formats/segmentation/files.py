"""Which files of a folder or an archive are label maps, and which image each belongs to."""

import posixpath
import re
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.names import is_image_name, without_extension
from hitmiss.formats.classification.class_folders import holds_class_folders
from hitmiss.formats.io.decoding import NPY_MARK, archive_kind, first_bytes
from hitmiss.formats.io.folders import Folder, image_keys, open_folder
from hitmiss.formats.io.images import list_images
from hitmiss.formats.io.npy_files import map_npy

IMAGE_MARKS = {
    "PNG": (b"\x89PNG",),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "BMP": (b"BM",),
    "GIF": (b"GIF8",),
    "JPEG": (b"\xff\xd8",),
}

NIFTI_SUFFIXES = (".nii", ".nii.gz")

_MAP_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".npy", *NIFTI_SUFFIXES)
_ARRAY_SUFFIX = re.compile(r"\.(npy|nii(\.gz)?)$", re.IGNORECASE)
_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jfif")
_ANNOTATION_SUFFIXES = (".txt", ".xml", ".json", ".csv")
_SHAPES = re.compile(
    r'"(shapes|imagePath|images|segmentation)"\s*:|<annotations|^\d+( +-?[\d.e-]+){6}', re.MULTILINE
)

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
    if path.is_dir() or not (kind := archive_kind(path)):
        return open_folder(path, encoding)
    from hitmiss.formats.io.archives import ZippedFiles, open_archive

    if kind == "tar":
        return open_archive(path, encoding, _MAP_SUFFIXES + _JPEG_SUFFIXES + _ANNOTATION_SUFFIXES)
    files = ZippedFiles(path, encoding)
    opened.callback(files.close)
    return files.as_folder()


def maps_by_image(folder: Folder) -> dict[str, str]:
    """Give each image's name the file that holds its map."""
    kinds = {file: cityscapes_kind(file) for file in folder.with_suffix(*_MAP_SUFFIXES)}
    # Cityscapes has several files for each image.
    wanted = next((kind for kind in _CITYSCAPES_KINDS if kind in kinds.values()), None)
    files = [file for file, kind in kinds.items() if kind in (wanted, None)]
    # Another image beside a map is its photograph.
    pictured = set(map(_stem, files))
    others = (file for file in folder.names if not file.lower().endswith(_MAP_SUFFIXES))
    files += [one for one in others if is_image_name(one) and _stem(one) not in pictured]
    # Beside volumes, images are plots.
    files = sorted(folder.with_suffix(*NIFTI_SUFFIXES) or files)
    if not files:
        raise no_maps_error(folder)
    keys = {file: without_array_suffix(key) for file, key in image_keys(files).items()}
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


def holds_shapes(folder: Folder) -> bool:
    """Whether these are polygons or a table. The images beside them are then photographs."""
    if folder.is_one_file:
        return not _is_map_file(folder.path)
    if folder.with_suffix(*NIFTI_SUFFIXES):
        return False
    notes = folder.with_suffix(*_ANNOTATION_SUFFIXES)
    stems = {Path(name).stem for name in notes}
    if not all(Path(name).stem in stems for name in folder.with_suffix(*_MAP_SUFFIXES)):
        return False
    has_images = any(map(is_image_name, folder.names)) or bool(folder.with_suffix(".npy"))
    starts = (folder.start(name) for name in notes[:100])
    return bool(notes) and (not has_images or any(map(_SHAPES.search, starts)))


def are_label_maps(truth: Path, predictions: Path, encoding: str) -> bool:
    """Whether the predictions are label maps: images, or arrays with a height."""
    try:
        if not _holds_maps(predictions, encoding):
            return False
        is_truth_alike = _holds_maps(truth, encoding)
    except InputError:
        # The reader of the task that is chosen instead will say what is wrong.
        return False
    if not (predictions.is_dir() and holds_class_folders(predictions)):
        return True
    if not (is_truth_alike and truth.is_dir() and holds_class_folders(truth)):
        return is_truth_alike
    # A classifier's predictions move an image to another folder. A segmenter's leave it in its own.
    known, given = (
        set(map(image_name, image_keys(list_images(path)).values()))
        for path in (truth, predictions)
    )
    return known <= given or given <= known


def image_name(file: str) -> str:
    """Give a file's name without the ending that says what it holds of its image.

    >>> image_name("bonn_07_leftImg8bit.png"), image_name("a_mask.npy"), image_name("b.jpg")
    ('bonn_07', 'a', 'b.jpg')
    """
    name = _ROLE_SUFFIX.sub("", without_array_suffix(without_extension(file)))
    return file if name == without_extension(file) else name


def without_array_suffix(file: str) -> str:
    return _ARRAY_SUFFIX.sub("", file)


def is_nifti(file: str) -> bool:
    return file.lower().endswith(NIFTI_SUFFIXES)


def cityscapes_kind(file: str) -> str | None:
    found = _CITYSCAPES.search(file)
    return found[1] if found else None


def no_maps_error(folder: Folder) -> InputError:
    return InputError(
        "{path}: holds no label map (PNG, TIFF, BMP, GIF, .npy or NIfTI). Its files are: {files}.",
        path=folder.path,
        files=format_some(folder.names),
    )


def lossy_error(place: str, hint: str = "") -> InputError:
    return InputError(
        "{place}: is a JPEG or has smooth shades, so it can only be a black-and-white mask. Save "
        "the original map as PNG: converting this one does not bring the labels back. {hint}",
        place=place,
        hint=hint,
    )


def _stem(file: str) -> str:
    return without_extension(image_name(posixpath.basename(file)))


def _is_map_file(path: Path) -> bool:
    """Tell by the suffix, or as for a pipe by the first bytes."""
    marks = (NPY_MARK, *(mark for marks in IMAGE_MARKS.values() for mark in marks))
    has_suffix = is_image_name(path.name) or path.name.lower().endswith(_MAP_SUFFIXES)
    return has_suffix or first_bytes(path).startswith(marks)


def _holds_maps(path: Path, encoding: str) -> bool:
    with ExitStack() as opened:
        folder = open_label_maps(path, encoding, opened)
    if folder.is_one_file:
        is_array = first_bytes(path).startswith(NPY_MARK)
        return map_npy(path).ndim > 2 if is_array else _is_map_file(path)
    if folder.with_suffix(*NIFTI_SUFFIXES):
        return True
    maps = sum(is_image_name(name) or name.lower().endswith(".npy") for name in folder.names)
    # Tools keep an image beside each file of objects, and Cityscapes three maps.
    return maps > 2 * len(folder.with_suffix(*_ANNOTATION_SUFFIXES))
