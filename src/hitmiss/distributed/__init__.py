"""Evaluating across processes: torch.distributed's ranks, and Dask's workers."""

from hitmiss.distributed.dask.classification.evaluate import evaluate_classification
from hitmiss.distributed.dask.detection.evaluate import evaluate_detection
from hitmiss.distributed.ranks import gather

__all__ = ["evaluate_classification", "evaluate_detection", "gather"]
