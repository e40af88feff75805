"""A classifier's result on a cluster."""

from dataclasses import dataclass
from typing import Any

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Key
from hitmiss.classification.result import ClassificationResult
from hitmiss.distributed.dask.result import ClusterResult
from hitmiss.inputs.options import Score


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClusterClassificationResult(ClusterResult):
    """What `hitmiss.distributed.evaluate_classification` returns."""

    _on_one_machine = ClassificationResult
    task = ClassificationResult.task
    _views = ClassificationResult._views
    _default_score = ClassificationResult._default_score

    positive: Key | None
    _counted: ClassificationResult
    _in_use: Floats
    _ignored: int = 0

    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> Any:
        return self.at(score)._counted.confusion(zero_division=zero_division)

    def _thresholds(self, score: Score | None = None) -> Floats:
        return self._in_use

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        keys = self._counted._task_keys(matrix, details)
        keys["inputs"] |= {"ignored": self._ignored} if self._ignored else {}
        return keys
