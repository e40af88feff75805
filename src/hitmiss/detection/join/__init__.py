"""Putting truth and predictions on the same images, classes and units."""

from hitmiss.detection.join.images import limit_to
from hitmiss.detection.join.sides import join

__all__ = ["join", "limit_to"]
