"""Evaluating across processes: torch.distributed's ranks, and Dask's workers."""

from hitmiss.distributed.cluster.boxes.evaluate import evaluate_detection
from hitmiss.distributed.cluster.labels.evaluate import evaluate_classification
from hitmiss.distributed.ranks import gather

__all__ = ["evaluate_classification", "evaluate_detection", "gather"]
