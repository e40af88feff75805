"""Label Studio's JSON and JSON-MIN exports: a task per image, with coordinates in percent."""

from hitmiss.formats.detection.labelstudio.regions import read

__all__ = ["read"]
