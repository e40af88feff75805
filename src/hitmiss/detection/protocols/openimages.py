"""The Open Images challenge, as the TensorFlow Object Detection API has it."""

from dataclasses import replace

from hitmiss.detection.protocols.voc import VOC

OPEN_IMAGES = replace(
    VOC,
    name="openimages",
    geometries=("box",),
    inclusive_pixels=False,
    crowds="groups",
    verified_by="labels file",
    drops="no sides",
)
