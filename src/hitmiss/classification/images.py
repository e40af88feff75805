"""The image of each of a classifier's samples."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, Notice, sample
from hitmiss.base.options import option, option_name
from hitmiss.classification.samples import Samples
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.report.views.examples import ImageView, Size


def with_images(columns: SampleColumns, folder: Path) -> SampleColumns:
    """A sample's id is its file's name, with or without folders and extension.

    Without ids, it is the sample's row, as in `0.png`.
    """
    from hitmiss.formats.detection.images import find_images
    from hitmiss.formats.io.images import list_images

    if not folder.is_dir():
        raise InputError(
            f"{folder}: is not a folder. Give {option_name('images')} the images' folder."
        )
    ids: list[Key] = (
        list(range(len(columns.truth))) if columns.ids is None else columns.ids.tolist()
    )
    files, notices = list_images(folder), columns.notices
    found = find_images({key: key for key in ids}, files)
    if not found:
        message = (
            f"{folder} holds no image named like a sample, such as {sample(ids, 3)}. Its images "
            f"are: {sample(files, 3)}. Name the column of file names with {option('id_column')}."
        )
        notices += (Notice("images-not-found", message),)
    root = folder.absolute()
    pictures = [str(root / found[key]) if key in found else "" for key in ids]
    return replace(columns, pictures=np.array(pictures, object), notices=notices)


class SampleImages:
    """For samples that have `pictures`."""

    in_pixels = False

    def __init__(self, samples: Samples) -> None:
        assert samples.pictures is not None
        self._names, self._paths = samples.numbers, samples.pictures
        folders = {os.path.dirname(path) for path in self._paths.tolist() if path}  # noqa: PTH120
        self.folder = Path(os.path.commonpath(list(folders))) if folders else None

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> ImageView:
        path = self._paths[index]
        file = Path(path).relative_to(self.folder).as_posix() if path and self.folder else ""
        return ImageView(str(self._names[index]), file)

    def extent(self) -> Size:
        return 1, 1
