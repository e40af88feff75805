"""A detector's result on a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hitmiss.detection.result import DetectionResult
from hitmiss.distributed.dask.result import ClusterResult
from hitmiss.inputs.options import Score
from hitmiss.metrics.confusion import Cells, ConfusionMatrix


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClusterDetectionResult(ClusterResult):
    """What `hitmiss.distributed.evaluate_detection` returns."""

    _on_one_machine = DetectionResult
    task = DetectionResult.task
    _views = DetectionResult._views
    _main_average = DetectionResult._main_average
    _default_score = DetectionResult._default_score

    _cells: Cells = field(default_factory=lambda: Cells(*np.zeros((3, 0), np.int64)))
    _inputs: Mapping[str, int] = field(default_factory=dict)

    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> ConfusionMatrix:
        return ConfusionMatrix._from_cells(
            self.at(score)._cells, self._labels, background=True, zero_division=zero_division
        )

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        return {"inputs": dict(self._inputs)}
