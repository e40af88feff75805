"""LVIS, as lvis-api has it, and with the fixed AP of Dave et al. (2021)."""

from dataclasses import replace

from hitmiss.detection.protocols.coco import COCO
from hitmiss.detection.protocols.rules import SummaryRow

LVIS = replace(
    COCO,
    name="lvis",
    geometries=("box", "mask"),
    crowds="ordinary",
    honours_ignore=True,
    max_detections=300,
    cap_scope="image",
    verified_by="truth file",
    drops="no area",
    summary=(
        *COCO.summary[:4],
        SummaryRow("ap_rare", "ap", frequency="r"),
        SummaryRow("ap_common", "ap", frequency="c"),
        SummaryRow("ap_frequent", "ap", frequency="f"),
        *COCO.summary[-2:],
    ),
)

LVIS_FIXED = replace(LVIS, name="lvis-fixed", max_detections=10_000, cap_scope="class")
