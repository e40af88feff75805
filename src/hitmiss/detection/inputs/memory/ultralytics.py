"""Ultralytics' `Results`."""

from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, to_numpy
from hitmiss.detection.inputs.memory.output import Output
from hitmiss.geometry.masks.encodings import Rle, rle_of_pixels


def from_ultralytics(results: Any) -> Output:
    height, width = results.orig_shape
    is_rotated = results.obb is not None
    found = results.obb if is_rotated else results.boxes
    if found is None:
        raise ValueError("has no boxes. Only a model that detects objects gives what is needed.")
    boxes = found.xywhr if is_rotated else found.xyxy
    fields = {"boxes": boxes, "labels": found.cls, "scores": found.conf}
    if results.masks is not None:
        fields["masks"] = (_on_image(mask, width, height) for mask in results.masks.data)
    if results.keypoints is not None:
        fields["keypoints"] = results.keypoints.data
    layout = "xywhr" if is_rotated else "xyxy"
    return Output(fields, "ultralytics", layout, results.names, (width, height), str(results.path))


def _on_image(mask: Any, width: int, height: int) -> Rle:
    """Without `retina_masks`, a mask covers the model's input: the image, scaled and padded.

    The padding is cut off, and only the part around the object is scaled back, bilinearly.
    """
    pixels = to_numpy(mask)
    if pixels.shape == (height, width):
        return rle_of_pixels(pixels)
    scale = min(pixels.shape[0] / height, pixels.shape[1] / width)
    top, above, below, down = _samples(pixels.any(axis=1), height, scale)
    left, before, after, across = _samples(pixels.any(axis=0), width, scale)
    rows = pixels[above] * (1 - down[:, None]) + pixels[below] * down[:, None]
    scaled = rows[:, before] * (1 - across) + rows[:, after] * across
    return rle_of_pixels(scaled > 0.5, left, top, (width, height))


def _samples(is_filled: Any, length: int, scale: float) -> tuple[int, Array, Array, Array]:
    """Along one axis, the image's first pixel near the object; then for each pixel near it, the
    two of the mask between which it lies, and the second one's weight."""
    inside = max(round(length * scale), 1)
    padding = (len(is_filled) - inside) // 2
    position = ((np.arange(length) + 0.5) * (inside / length) - 0.5).clip(0, inside - 1) + padding
    low, high = np.floor(position).astype(np.int64), np.ceil(position).astype(np.int64)
    near = np.flatnonzero(is_filled[low] | is_filled[high])
    span = slice(int(near[0]), int(near[-1]) + 1) if len(near) else slice(0, 0)
    return span.start, low[span], high[span], (position - low)[span].astype(np.float32)
