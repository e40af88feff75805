"""Evaluating across processes: torch.distributed's ranks, and Dask's workers."""

from hitmiss.distributed.dask.classification import evaluate_classification
from hitmiss.distributed.dask.detection import evaluate_detection
from hitmiss.distributed.dask.segmentation import evaluate_segmentation
from hitmiss.distributed.ranks import gather

__all__ = ["evaluate_classification", "evaluate_detection", "evaluate_segmentation", "gather"]
