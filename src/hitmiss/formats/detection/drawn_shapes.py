"""The shapes that people draw in labelling tools, each as a box and as what else it is."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats

Box = tuple[float, float, float, float]
Point = Sequence[float]

_ELLIPSE_POINTS = 128


class Drawn(NamedTuple):
    box: Box
    """The upright box around it."""
    kind: str = ""
    """What a warning calls it. Empty for an upright box."""
    geometry: str = "box"
    """The one that holds it exactly."""
    ring: Floats | None = None
    """Its outline, as (points, 2)."""
    pixels: Any = None
    """A mask that was painted, as RLE."""


def rectangle(box: Box, degrees: float = 0, pivot: Point | None = None) -> Drawn:
    """After a clockwise turn about `pivot`, by default the centre."""
    if not degrees:
        return Drawn(box)
    left, top, right, bottom = box
    x0, y0 = pivot or ((left + right) / 2, (top + bottom) / 2)
    cos, sin = _direction(degrees)
    corners = ((left, top), (right, top), (right, bottom), (left, bottom))
    offsets = [(x - x0, y - y0) for x, y in corners]
    turned = [(x0 + x * cos - y * sin, y0 + x * sin + y * cos) for x, y in offsets]
    return polygon(turned, "rotated box", "rotated")


def polygon(points: Sequence[Point], kind: str = "polygon", geometry: str = "mask") -> Drawn:
    """Raises ValueError with the cause."""
    if len(points) < 2 or any(len(point) != 2 for point in points):
        raise ValueError("needs two or more points, each of an x and a y.")
    ring = np.array(points, np.float64)
    (left, top), (right, bottom) = ring.min(axis=0).tolist(), ring.max(axis=0).tolist()
    return Drawn((left, top, right, bottom), kind, geometry, ring)


def ellipse(
    centre: Point, rx: float, ry: float, degrees: float = 0, kind: str = "ellipse"
) -> Drawn:
    (x, y), (cos, sin) = centre, _direction(degrees)
    across, down = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    with np.errstate(all="ignore"):
        dx, dy = rx * np.cos(angles), ry * np.sin(angles)
        ring = np.column_stack([x + dx * cos - dy * sin, y + dx * sin + dy * cos])
    return Drawn((x - across, y - down, x + across, y + down), kind, "mask", ring)


def _direction(degrees: float) -> tuple[float, float]:
    # An infinite angle becomes NaN, which the check of coordinates then places.
    angle = math.radians(degrees % 360)
    return math.cos(angle), math.sin(angle)
