"""DOTA's task 1, as its development kit has it."""

from dataclasses import replace

from hitmiss.detection.protocols.voc import VOC07

DOTA = replace(
    VOC07, name="dota", geometries=("rotated", "box"), inclusive_pixels=False, must_exceed=True
)
