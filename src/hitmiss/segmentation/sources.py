"""Where a result's maps and pictures are. They are read again only to be drawn."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, Notice, sample
from hitmiss.base.options import option_name
from hitmiss.formats.segmentation.files import image_name
from hitmiss.formats.segmentation.strips import strips
from hitmiss.segmentation.cells import ImageCells
from hitmiss.segmentation.classes import Classes, ClassLookup
from hitmiss.segmentation.counting import count_pixels
from hitmiss.segmentation.pairs import MapPair
from hitmiss.segmentation.rules import PixelRules


class Pictures(NamedTuple):
    folder: Path | None = None
    files: Mapping[Key, str] = {}
    notices: tuple[Notice, ...] = ()


class Sources(NamedTuple):
    pairs: Mapping[Key, MapPair]
    """Empty if the maps came from an iterator."""
    rules: PixelRules
    classes: Classes
    pictures: Pictures

    def read(self, cells: ImageCells, image: int) -> tuple[Array, Array] | None:
        """Both maps, as positions among the labels. None if they no longer give the same counts."""
        try:
            truth, predicted, _was_resized = self.pairs[cells.images[image]].read(self.rules)
        except InputError:
            return None
        truth = _positions(truth, self.classes.truth, len(cells.labels))
        predicted = _positions(predicted, self.classes.predicted, len(cells.labels))
        counts = count_pixels(truth, predicted, "")
        rows = slice(*cells.image.searchsorted([image, image + 1]))
        before = cells.truth[rows], cells.predicted[rows], cells.pixels[rows]
        is_same = np.array_equal(counts[:, counts[0] < len(cells.labels)], before)
        return (truth, predicted) if is_same else None


def list_pictures(folder: Path) -> list[str]:
    from hitmiss.formats.io.images import list_images

    if not folder.is_dir():
        raise InputError(
            f"{folder}: is no folder. Give {option_name('images')} that of the pictures."
        )
    return list_images(folder)


def find_pictures(images: Sequence[Key], folder: Path, files: Sequence[str]) -> Pictures:
    """A picture is named like its map. Without names, it is the map's position, as in `0.png`."""
    from hitmiss.formats.detection.images import find_images

    found = find_images({key: key for key in images}, list(files))
    file_of = {image_name(file): file for file in files}
    rest: dict[Key, Key] = {key: image_name(str(key)) for key in images if key not in found}
    found |= {key: file_of[name] for key, name in find_images(rest, list(file_of)).items()}
    message = (
        f"{folder} holds no picture named like a map, such as {sample(images, 3)}. Its images are: "
        f"{sample(files, 3)}."
    )
    return Pictures(
        folder.absolute(), found, () if found else (Notice("images-not-found", message),)
    )


def _positions(labels: Array, lookup: ClassLookup, classes: int) -> Array:
    positions = np.empty(labels.shape, np.min_scalar_type(classes))
    of_bytes = lookup(np.arange(256)).astype(positions.dtype) if labels.dtype == np.uint8 else None
    for rows in strips(labels.shape):
        positions[rows] = lookup(labels[rows]) if of_bytes is None else of_bytes[labels[rows]]
    return positions
