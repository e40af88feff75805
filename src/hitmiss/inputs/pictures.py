"""Finding the picture of each image or sample in a folder, and measuring it."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning, format_some
from hitmiss.base.names import find_images
from hitmiss.base.progress import track
from hitmiss.base.workers import map_on_threads
from hitmiss.formats.io.images import list_images
from hitmiss.formats.origin import PathLike

_MEASURES = ("pixels", "brightness", "contrast", "sharpness")
_MEASURED_SIZE = (256, 256)


class PictureFolder:
    """The image files below a folder, which is listed at once."""

    def __init__(self, folder: PathLike) -> None:
        self.files = list_images(Path(folder))
        self.path = Path(folder).absolute()
        self.name = str(folder)
        """As the user wrote it, for messages."""

    def find(
        self, keys: Iterable[Key], image_name: Callable[[str], str] | None = None
    ) -> dict[Key, str]:
        """Give each key the one file that is named like it, relative to `path`.

        A key is a file's name, with or without folders and extension, or a number such as the 0 of
        `0.png`. The keys that fit no file are tried again by `image_name`, on both sides.
        """
        names = {key: key for key in keys}
        found = find_images(names, self.files)
        if image_name is None:
            return found
        file_of = {image_name(file): file for file in self.files}
        rest: dict[Key, Key] = {key: image_name(str(key)) for key in names if key not in found}
        found_again = find_images(rest, list(file_of))
        return found | {key: file_of[name] for key, name in found_again.items()}

    def find_with_warning(
        self, keys: Sequence[Key], image_name: Callable[[str], str] | None = None, hint: str = ""
    ) -> tuple[dict[Key, str], tuple[InputWarning, ...]]:
        """Do what `find` does, and warn if no key has a picture."""
        if files := self.find(keys, image_name):
            return files, ()
        warning = InputWarning(
            "images-not-found",
            "{folder} holds no picture named like any of {names}. Its images are: {files}. {hint}",
            folder=self.name,
            names=format_some(keys, 3),
            files=format_some(self.files, 3),
            hint=hint,
        )
        return files, (warning,)


def measure_pictures(folder: Path, files: Sequence[str]) -> dict[str, Floats]:
    """Give each picture's pixels, brightness, contrast and sharpness, or NaN if it is unreadable.

    Brightness is the mean grey level from 0 to 1, and contrast its standard deviation. Sharpness is
    that of the Laplacian, divided by the contrast so that a dark picture is not called blurred.
    """
    from hitmiss.report.html.pictures import ImageUnavailable, Pictures

    pictures = Pictures(folder)

    def measure(file: str) -> tuple[float, ...]:
        try:
            with pictures._opened(file) as picture:
                pixels = picture.width * picture.height
                white = 65_535 if picture.mode.startswith("I") else 255
                picture.draft("L", _MEASURED_SIZE)
                small = picture.convert("F")
        except ImageUnavailable:
            return (np.nan,) * len(_MEASURES)
        small.thumbnail(_MEASURED_SIZE)
        grey = np.asarray(small) / white
        edges = np.diff(grey, 2, axis=0)[:, 1:-1] + np.diff(grey, 2, axis=1)[1:-1]
        return pixels, grey.mean(), grey.std(), edges.std() / (grey.std() or 1)

    with warnings.catch_warnings():
        # Pillow warns of large images, and NumPy of those too small to have edges.
        warnings.simplefilter("ignore")
        rows = list(track(map_on_threads(measure, files), "Measuring images", len(files)))
    return dict(zip(_MEASURES, np.reshape(rows, (-1, len(_MEASURES))).T, strict=True))
