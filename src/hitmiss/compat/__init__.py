"""Stand-ins for other libraries' evaluator classes, to switch by changing one import."""

from hitmiss.compat.cocoeval import COCOeval
from hitmiss.compat.evaluator import CocoEvaluator

__all__ = ["COCOeval", "CocoEvaluator"]
