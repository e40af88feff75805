"""A stand-in for `pycocotools.cocoeval.COCOeval`."""

import copy
from dataclasses import replace
from datetime import datetime
from typing import Any, NoReturn

import numpy as np

from hitmiss.base.coded import encode
from hitmiss.base.errors import InputError, Notice, announce
from hitmiss.compat.arrays import eval_arrays, stats_of
from hitmiss.compat.params import Params, protocol_of
from hitmiss.compat.sides import read_side, scene_of
from hitmiss.detection.result import DetectionResult, evaluate_scene

_OWN_OVERLAP = (
    "Choose the overlap with iouType and params.kpt_oks_sigmas. For rotated boxes, use "
    'hitmiss.evaluate_detection(..., geometry="rotated").'
)
_PER_IMAGE = (
    "To join the batches or the ranks of a training loop, use hitmiss.compat.CocoEvaluator. For "
    "what became of each object, use .result.outcomes()."
)
_INSIDES = {
    **dict.fromkeys(("computeIoU", "computeOks"), _OWN_OVERLAP),
    **dict.fromkeys(("evalImgs", "evaluateImg", "ious", "_prepare", "_paramsEval"), _PER_IMAGE),
    **dict.fromkeys(("_gts", "_dts"), _PER_IMAGE),
}


class COCOeval:
    """pycocotools' evaluator, with the same figures, and a full hitmiss result beside them.

    Args:
        cocoGt: The truth, as a `COCO` object of pycocotools or faster-coco-eval.
        cocoDt: The results, from its `loadRes`.
        iouType: "bbox", "segm" or "keypoints".

    Attributes:
        params: `imgIds`, `catIds`, `iouThrs`, `recThrs`, `maxDets`, `areaRng`, `areaRngLbl`,
            `useCats` and `kpt_oks_sigmas`, to assign or change before `evaluate`.
        eval: After `accumulate`, the arrays `precision`, `recall` and `scores`.
        stats: After `summarize`, the printed figures.
    """

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        self.cocoGt, self.cocoDt, self.params = cocoGt, cocoDt, Params(iouType)
        self.eval: dict[str, Any] = {}
        self.stats: Any = []
        self._result: DetectionResult | None = None
        self._evaluated: dict[str, Any] = {}
        if cocoGt is not None:
            self.params.imgIds = sorted(cocoGt.getImgIds())
            self.params.catIds = sorted(cocoGt.getCatIds())

    @property
    def result(self) -> DetectionResult:
        """The matrix, the curves and the report, at the largest of `params.maxDets`."""
        if self._result is None:
            raise InputError("There is no result yet. Call evaluate() first.")
        return self._result

    def evaluate(self) -> None:
        """Match the results to the truth, by `params` as they are now."""
        for name in ("cocoGt", "cocoDt"):
            if not hasattr(getattr(self, name), "dataset"):
                raise InputError(f"{name} must be a COCO object. Results come from loadRes().")
        params = self.params
        if params.useSegm is not None:
            params.iouType = "segm" if params.useSegm == 1 else "bbox"
        protocol = protocol_of(params)
        scene = scene_of(
            read_side(self.cocoGt, params.iouType, predictions=False),
            read_side(self.cocoDt, params.iouType, predictions=True),
            params,
            protocol,
        )
        self._adopt(evaluate_scene(scene, protocol))
        announce(self.result.warnings)

    def accumulate(self, p: Any = None) -> None:
        """Fill `eval`.

        Args:
            p: The params. They must be the same as at `evaluate`.
        """
        match, params = self.result._match, self._unchanged(p or self.params)
        classes = len(params.catIds) if params.useCats else 1
        arrays = eval_arrays(match, params.maxDets, classes)
        self.eval = {
            "params": params,
            "counts": list(arrays["precision"].shape),
            "date": datetime.now().strftime("%Y-%m-%d %H:%M:%S"),
            **arrays,
        }

    def summarize(self) -> None:
        """Print the usual lines, and keep their figures in `stats`."""
        if not self.eval:
            raise InputError("There is nothing to summarize. Call accumulate() first.")
        params = self._unchanged(self.params)
        values = [(stat, stat.value(self.eval, params)) for stat in stats_of(params)]
        print("\n".join(stat.line(value, params) for stat, value in values))
        self.stats = np.array([value for _, value in values])

    def _adopt(self, result: DetectionResult) -> None:
        """Take a result that was matched by `params`, whose lists are then put in its order."""
        params = self.params
        params.imgIds, params.maxDets = result.images, sorted(map(int, params.maxDets))
        if params.useCats:
            params.catIds = list(encode(params.catIds, "params.catIds").values)
        warnings = (
            Notice(each.code, each.message.replace("Raise max_detections", "Raise params.maxDets"))
            for each in result.warnings
        )
        self._result = replace(result, warnings=tuple(warnings))
        self._evaluated, self.eval = copy.deepcopy(vars(params)), {}

    def _unchanged(self, params: Any) -> Any:
        for name, value in self._evaluated.items():
            if not np.array_equal(getattr(params, name, ()), value):
                raise InputError(f"params.{name} changed after evaluate(). Call evaluate() again.")
        return params

    # Code that reaches for pycocotools' insides would otherwise get wrong figures in silence.

    def __init_subclass__(cls) -> None:
        for name in _INSIDES.keys() & set(dir(cls)):
            _refuse(name)

    def __getattr__(self, name: str) -> Any:
        return _refuse(name) if name in _INSIDES else super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _INSIDES:
            _refuse(name)
        super().__setattr__(name, value)


def _refuse(name: str) -> NoReturn:
    raise InputError(
        f"hitmiss's COCOeval has no {name}, since it matches all images at once. {_INSIDES[name]}"
    )
