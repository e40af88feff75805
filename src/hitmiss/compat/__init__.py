"""Stand-ins for other libraries' evaluator classes, to switch by changing one import."""

from hitmiss.compat.cocoeval import COCOeval

__all__ = ["COCOeval"]
