"""The CT or MRI scans that reports draw a case's slices over."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from threading import Lock

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.categorical import Key
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.folders import list_files
from hitmiss.formats.origin import PathLike
from hitmiss.formats.segmentation.files import is_nifti, without_array_suffix
from hitmiss.inputs.pictures import PictureFolder
from hitmiss.segmentation.slices import Slices

_FIRST_CHANNEL = re.compile(r"(?<=.)_0000$")


class ScanFolder(PictureFolder):
    """The NIfTI files below a folder. Of nnU-Net's channels, the first is shown."""

    def __init__(self, folder: PathLike) -> None:
        super().__init__(folder)
        with reading(self.name):
            self.files = list(filter(is_nifti, list_files(self.path)))

    def find(
        self, keys: Iterable[Key], image_name: Callable[[str], str] | None = None
    ) -> dict[Key, str]:
        return super().find(keys, lambda file: _FIRST_CHANNEL.sub("", without_array_suffix(file)))


class ScanPictures:
    """Makes pictures of slices. One reading of a scan serves all that have been asked for."""

    def __init__(self) -> None:
        self._made: dict[Slices, dict[int, bytes]] = defaultdict(dict)
        self._lock = Lock()

    def reader(self, slices: Slices, number: int) -> Callable[[Path], bytes]:
        self._made[slices].setdefault(number, b"")
        return partial(self._read, slices, number)

    def _read(self, slices: Slices, number: int, path: Path) -> bytes:
        from hitmiss.formats.segmentation.nifti import aligned, decode_nifti

        made = self._made[slices]
        with self._lock:
            if not made[number]:
                with path.open("rb") as file:
                    scan = decode_nifti(file, str(path))
                if slices.outline.grid:
                    scan = aligned(scan, slices.outline, str(path), "")[0]
                if scan.pixels.shape[:3] != slices.outline.pixels.shape:
                    raise ValueError(scan.pixels.shape)
                volume = slices.cut(
                    scan.pixels.reshape(*scan.pixels.shape[:3], -1, order="F")[..., 0]
                )
                for one in [one for one, picture in list(made.items()) if not picture]:
                    made[one] = _as_jpeg(slices.squared(_greys(volume[one]), 0))
        return made[number]


def _greys(values: Array) -> Array:
    """Spread the values of the body over the greys. Air lies below the mean, in CT and in MRI."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(values[values >= min(values.mean(), values.max())], (2, 99.5))
    return np.asarray(255 * (0.15 + 0.85 * (values - low) / (high - low or 1)).clip(0, 1), np.uint8)


def _as_jpeg(greys: Array) -> bytes:
    from PIL import Image

    Image.fromarray(greys).save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()
