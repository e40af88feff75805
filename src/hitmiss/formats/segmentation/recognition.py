"""Whether paths lead to label maps, and not to another task's input."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from hitmiss.base.errors import InputError
from hitmiss.base.file_names import is_image_name
from hitmiss.formats.classification.class_folders import holds_class_folders
from hitmiss.formats.io.folders import image_keys, list_files
from hitmiss.formats.io.npy_files import map_npy
from hitmiss.formats.segmentation.files import image_name, open_label_maps

_ANNOTATION_SUFFIXES = (".txt", ".xml", ".json", ".csv")


def are_label_maps(truth: Path, predictions: Path, encoding: str) -> bool:
    """The predictions tell most: only a segmenter's are images, or arrays with a height."""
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
