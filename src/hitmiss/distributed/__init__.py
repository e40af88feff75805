"""Evaluating across processes: torch.distributed's ranks, and Dask's workers."""

from hitmiss.distributed.ranks import gather

__all__ = ["gather"]
