"""Coordinates in 0-1 as pixels, where the image sizes can be had."""

from collections.abc import Mapping, Sequence

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import counted, sample
from hitmiss.base.options import option
from hitmiss.formats.detection.columns import ObjectColumns

Size = tuple[float, float]


class ImageFacts:
    """What either side knows of the truth's images, by the truth's ids."""

    def __init__(
        self, truth: ObjectColumns, predictions: ObjectColumns, truth_of: Mapping[Key, Key]
    ) -> None:
        lent = {truth_of[key]: size for key, size in predictions.sizes.items() if key in truth_of}
        self.declared: dict[Key, Size] = {**lent, **truth.sizes}
        self._default = truth.default_size or predictions.default_size
        self.folder, self.files = truth.image_folder, truth.image_files
        if not self.files and predictions.image_files:
            found = predictions.image_files.items()
            self.folder = predictions.image_folder
            self.files = {truth_of[key]: file for key, file in found if key in truth_of}

    def sizes(self, images: Sequence[Key]) -> dict[Key, Size]:
        """From the annotations, else from the image's header, else from the user."""
        sizes = dict.fromkeys(images, self._default) if self._default else {}
        unread = {
            key: self.files[key] for key in images if key in self.files and key not in self.declared
        }
        if self.folder and unread:
            from hitmiss.formats.images import read_sizes

            sizes |= read_sizes(self.folder, unread)
        return sizes | self.declared

    def explain_unknown(self, images: Sequence[Key]) -> str:
        damaged = [self.files[key] for key in images if key in self.files]
        remedy = (
            f"Replace what cannot be read in {self.folder} ({sample(damaged)})"
            if damaged
            else f"Give the folder of images with {option('images')}"
        )
        return (
            f"the size of {counted(len(images), 'image')} is unknown: {sample(images)}. {remedy}, "
            f"or give one size for all such images with {option('image_size', 'WxH')}."
        )


def scale_table(images: Sequence[Key], sizes: Mapping[Key, Size]) -> Floats:
    """(images, 2): each image's width and height. NaN where unknown."""
    pairs = [sizes.get(key, (np.nan, np.nan)) for key in images]
    return np.array(pairs, np.float64).reshape(-1, 2)


def unsized(scales: Floats, image: Ints) -> Ints:
    """The images that have boxes and no size."""
    return np.flatnonzero(np.isnan(scales[:, 0]) & (np.bincount(image, minlength=len(scales)) > 0))
