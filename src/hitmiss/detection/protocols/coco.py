"""COCO, as pycocotools has it."""

from dataclasses import replace

import numpy as np

from hitmiss.detection.protocols.rules import Protocol, SummaryRow
from hitmiss.metrics.average_precision import COCO_101_POINTS

COCO = Protocol(
    name="coco",
    geometries=("box", "mask", "rotated"),
    inclusive_pixels=False,
    highest_threshold=1 - 1e-10,
    later_truth_wins=True,
    second_choice=True,
    crowds="regions",
    max_detections=100,
    ap_rule=COCO_101_POINTS,
    iou_thresholds=tuple(np.linspace(0.5, 0.95, 10).tolist()),
    all_sizes=(0.0, 1e10),
    named_sizes=(
        ("small", (0.0, 32.0**2)),
        ("medium", (32.0**2, 96.0**2)),
        ("large", (96.0**2, 1e10)),
    ),
    summary=(
        SummaryRow("ap", "ap"),
        SummaryRow("ap50", "ap", iou=0.5),
        SummaryRow("ap75", "ap", iou=0.75),
        SummaryRow("ap", "ap", by_size=True),
        SummaryRow("ar1", "ar", cap=1),
        SummaryRow("ar10", "ar", cap=10),
        SummaryRow("ar", "ar"),
        SummaryRow("ar", "ar", by_size=True),
    ),
)

COCO_KEYPOINTS = replace(
    COCO,
    geometries=("keypoints",),
    max_detections=20,
    named_sizes=COCO.named_sizes[1:],
    summary=tuple(
        row
        for measure in ("ap", "ar")
        for row in (
            SummaryRow(measure, measure),
            SummaryRow(f"{measure}50", measure, iou=0.5),
            SummaryRow(f"{measure}75", measure, iou=0.75),
            SummaryRow(measure, measure, by_size=True),
        )
    ),
)
