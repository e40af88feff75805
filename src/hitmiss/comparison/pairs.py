"""What `agree` takes, and what every task gives it: each object or sample with its partner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning, format_some
from hitmiss.classification.options import ClassificationOptions
from hitmiss.detection.options import DetectionOptions, PredictionOptions, Sigmas
from hitmiss.formats.class_map import ClassMap
from hitmiss.inputs.options import READING, Options, checked_threshold, declare, option_group
from hitmiss.report.views import Example, Images

OUTCOMES = ("same", "changed_class", "crossed_threshold", "only_a", "only_b")
SAME, CHANGED_CLASS, CROSSED_THRESHOLD, ONLY_A, ONLY_B = range(len(OUTCOMES))
MARGIN = 0.1
"""How far under the threshold a partner may score, to have only crossed it."""


def _as_in(group: type[Options], name: str) -> Any:
    """Declare an option as a task does."""
    declared = group.declarations()[name]
    return declare(group.__dataclass_fields__[name].default, **declared._asdict())


@option_group
class AgreementOptions(PredictionOptions):
    """They apply to both sides."""

    task: str | None = declare(
        None,
        "detection, segmentation or classification. By default the input decides.",
        flag=(str, "NAME"),
        panel=READING,
    )
    score: float | None = declare(
        None,
        "The threshold of both sides. By default 0.25 for objects, and 0.5 for a classifier that "
        "needs one.",
        flag=(float, "S"),
        check=checked_threshold,
    )
    iou: float = declare(
        0.5,
        "The IoU from which two shapes are the same object.",
        flag=(float, "T"),
        check=DetectionOptions.declarations()["iou"].check,
    )
    class_offset: int | None = declare(
        None,
        "A number to add to B's class numbers, or to A's if only B has class names or is YOLO's.",
        flag=(int, "N"),
        panel=READING,
        check=DetectionOptions.declarations()["class_offset"].check,
    )
    split: str | None = _as_in(DetectionOptions, "split")
    resize: bool = declare(False, "Scale B's label maps to the size of A's.", setting=bool)
    sigmas: Sigmas | None = _as_in(DetectionOptions, "sigmas")
    class_map: ClassMap | None = _as_in(DetectionOptions, "class_map")
    class_agnostic: bool = _as_in(DetectionOptions, "class_agnostic")
    multi_label: bool = declare(False, "A classifier's samples may each have several labels.")
    pred_column: str | Sequence[str] | None = _as_in(ClassificationOptions, "pred_column")
    score_columns: str | Sequence[str] | None = _as_in(ClassificationOptions, "score_columns")
    id_column: str | None = _as_in(ClassificationOptions, "id_column")
    allow: str | Sequence[str] | None = _as_in(DetectionOptions, "allow")


@dataclass(frozen=True, eq=False, kw_only=True)
class Partners:
    """A row for each pair, and for each object with no partner. Two columns are A's and B's."""

    items: Sequence[Key]
    """The images or the samples."""
    labels: Sequence[Key]
    item: Ints
    outcome: Ints
    label: Ints
    """(rows, 2), with -1 where a side has nothing."""
    score: Floats
    """(rows, 2), or NaN."""
    iou: Floats | None = None
    boxes: Floats | None = None
    """(rows, 2, 4), or NaN."""
    pixels: Ints | None = None
    """For label maps: how many each row stands for."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    warnings: tuple[InputWarning, ...] = ()
    images: Images | None = None
    draw: Callable[[int], Example] | None = None
    """Shows one image with its differences."""

    @cached_property
    def counts(self) -> Ints:
        """(rows, 2): how much each row adds to each side's count."""
        is_kept = self.label >= 0
        crossed = self.outcome == CROSSED_THRESHOLD
        if crossed.any():
            is_kept[crossed] = ~(self.score[crossed] < self.settings["score"])
        counts: Ints = is_kept * (1 if self.pixels is None else self.pixels[:, None])
        return counts


def disjoint_warnings(a: Sequence[Key], b: Sequence[Key]) -> Iterator[InputWarning]:
    """Warn where both sides have several classes, and share none."""
    if min(len(a), len(b)) > 1 and set(a).isdisjoint(b):
        yield InputWarning(
            "disjoint-labels",
            "A and B share no class: A has {a}, and B has {b}. Say which number is which name with "
            "--names, or spell them alike.",
            a=format_some(a),
            b=format_some(b),
        )


def side_by_side(columns: Any) -> Any:
    """Put A's and B's values on the second axis."""
    return np.stack(list(columns), axis=1)
