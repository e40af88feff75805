from hitmiss.compat import CocoEvaluator
from tests.detection.memory.helpers import IOU_TYPES, as_coco, coco_of


def finished(evaluator):
    evaluator.synchronize_between_processes()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator


def evaluated(scene, keys):
    """All that a `CocoEvaluator` gives after seeing these images, as plain values."""
    evaluator = CocoEvaluator(coco_of(as_coco(scene, "box")[0]), list(IOU_TYPES.values()))
    for key in keys:
        evaluator.update({key: scene[key][1]})
    return {
        kind: {name: run.eval[name].tobytes() for name in ("precision", "recall", "scores")}
        | {"stats": run.stats.tolist(), "report": run.result.to_dict()}
        for kind, run in finished(evaluator).coco_eval.items()
    }
