"""A case's volumes, cut into the slices that reports show."""

import zlib
from collections.abc import Callable, Sequence

import numpy as np

from hitmiss.base.arrays import Array, Flags
from hitmiss.formats.segmentation.arrays import Picture
from hitmiss.metrics.confusion import sum_by
from hitmiss.segmentation.counts import count_pixels


class Slices:
    """Both sides of one case. They are kept packed, so that a report reads each case once."""

    def __init__(
        self, truth: Picture, predicted: Array, spacing: Sequence[float], no_class: int
    ) -> None:
        self._axes, self._no_class, steps = [0, 1, 2], no_class, np.ones(3, int)
        self.outline = truth._replace(pixels=np.broadcast_to(0, truth.pixels.shape))
        """The truth's shape and grid, without its voxels."""
        if truth.grid:
            from nibabel import io_orientation

            # As radiologists have it: the head or the front at the top, and the right on the left.
            in_body, directions = io_orientation(truth.grid.affine).T
            self._axes, steps = np.argsort(-in_body).tolist(), -directions.astype(int)
        # Thick slices are shown as they were taken, and any other volume across the body.
        is_thick = (np.array(spacing) > 1.5 * np.median(spacing)) | np.equal(truth.pixels.shape, 1)
        self._axes.insert(0, self._axes.pop(int(is_thick[self._axes].argmax())))
        self._steps, self._spacing = steps[self._axes[1:]], np.array(spacing)[self._axes[1:]]

        sides = self.cut(truth.pixels), self.cut(predicted)
        self._shape, self._dtype = (2, *sides[0].shape[1:]), predicted.dtype
        self._packed, counts = [], []
        for number in range(len(sides[0])):
            maps = np.ascontiguousarray([side[number] for side in sides])
            self._packed.append(zlib.compress(maps.data, 1))
            counts.append(np.insert(count_pixels(maps[0], maps[1], ""), 0, number, axis=0))
        self._counts = np.hstack(counts)

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, number: int) -> Array:
        """Give the true and the predicted map of one slice."""
        maps = np.frombuffer(zlib.decompress(self._packed[number]), self._dtype)
        return self.squared(maps.reshape(self._shape), self._no_class)

    def with_most(self, is_wanted: Callable[[Array, Array], Flags]) -> int:
        """Find the slice with the most voxels whose true and predicted class are wanted."""
        number, truth, predicted, voxels = self._counts
        return int(sum_by(number, voxels * is_wanted(truth, predicted), len(self)).argmax())

    def cut(self, volume: Array) -> Array:
        """Turn a volume on the truth's grid into upright slices."""
        return volume.transpose(self._axes)[:, :: self._steps[0], :: self._steps[1]]

    def squared(self, maps: Array, fill: int) -> Array:
        """Pad the last two axes to the same length in mm, since a slice is drawn as a square."""
        sides = np.array(maps.shape[-2:])
        missing = (sides * self._spacing).max() / self._spacing - sides
        margins = np.minimum(missing / 2, sides.max()).round().astype(int).tolist()
        widths = [(one, one) for one in [0] * (maps.ndim - 2) + margins]
        return np.pad(maps, widths, constant_values=fill)
