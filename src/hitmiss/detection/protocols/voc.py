"""Pascal VOC: from 2010 on, and in 2007."""

from dataclasses import replace

from hitmiss.detection.protocols.rules import Protocol
from hitmiss.metrics.average_precision import VOC07_11_POINTS, VOC_ALL_POINTS

VOC = Protocol(
    name="voc",
    geometries=("box", "mask", "rotated"),
    inclusive_pixels=True,
    later_truth_wins=False,
    second_choice=False,
    crowds="difficult",
    max_detections=None,
    ap_rule=VOC_ALL_POINTS,
    iou_thresholds=None,
)

VOC07 = replace(VOC, name="voc07", ap_rule=VOC07_11_POINTS)
