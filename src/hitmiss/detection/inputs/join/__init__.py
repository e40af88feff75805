"""Putting truth and predictions on the same images, classes and units."""

from hitmiss.detection.inputs.join.images import limit_to
from hitmiss.detection.inputs.join.sides import join

__all__ = ["join", "limit_to"]
