"""A stand-in for `pycocotools.cocoeval.COCOeval`."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

import numpy as np

from hitmiss.base.arrays import Floats, stable_order, to_floats
from hitmiss.base.categorical import Categorical, Key, encode, sort_keys
from hitmiss.base.errors import (
    InputError,
    InputWarning,
    counted,
    emit_warnings,
    format_some,
    require_choice,
)
from hitmiss.base.language import N_, Message
from hitmiss.detection.analysis.curves import HitFinder, accumulate
from hitmiss.detection.checks import check_columns
from hitmiss.detection.in_memory import from_pycocotools
from hitmiss.detection.matching import Match
from hitmiss.detection.options import DetectionOptions
from hitmiss.detection.prepare import prepare_scene
from hitmiss.detection.protocols import Protocol, find_protocol
from hitmiss.detection.result import DetectionResult, evaluate_scene
from hitmiss.detection.scene import Scene
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.metrics.average_precision import hits_needed

GEOMETRY_OF = {"bbox": "box", "segm": "mask", "keypoints": "keypoints"}

_UNDEFINED = -1.0
_OWN_OVERLAP = N_(
    "Choose the overlap with iouType and params.kpt_oks_sigmas. For rotated boxes, use "
    'hitmiss.evaluate_detection(..., geometry="rotated").'
)
_PER_IMAGE = N_(
    "To join the batches or the ranks of a training loop, use hitmiss.compat.CocoEvaluator. For "
    "what became of each object, use .result.outcomes()."
)
_INTERNALS = {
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
                raise InputError(
                    "{name} must be a COCO object. Results come from loadRes().", name=name
                )
        params = self.params
        if params.useSegm is not None:
            params.iouType = "segm" if params.useSegm == 1 else "bbox"
        protocol = protocol_of(params)
        scene = scene_of(
            read_coco(self.cocoGt, params.iouType, predictions=False),
            read_coco(self.cocoDt, params.iouType, predictions=True),
            params,
            protocol,
        )
        self._adopt(evaluate_scene(scene, protocol))
        emit_warnings(self.result.warnings)

    def accumulate(self, p: Any = None) -> None:
        """Fill `eval`.

        Args:
            p: The params. They must be the same as at `evaluate`.
        """
        match, params = self.result._match.capped, self._unchanged(p or self.params)
        classes = len(params.catIds) if params.useCats else 1
        arrays = _eval_arrays(match, params.maxDets, classes)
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
        values = [(stat, stat.value(self.eval, params)) for stat in _stats_of(params)]
        print("\n".join(stat.line(value, params) for stat, value in values))
        self.stats = np.array([value for _, value in values])

    def _adopt(self, result: DetectionResult) -> None:
        """Take a result that was matched by `params`, whose lists are then put in its order."""
        params = self.params
        params.imgIds, params.maxDets = result.images, sorted(map(int, params.maxDets))
        if params.useCats:
            params.catIds = list(encode(params.catIds, "params.catIds").values)
        self._result = result
        self._evaluated, self.eval = copy.deepcopy(vars(params)), {}

    def _unchanged(self, params: Any) -> Any:
        for name, value in self._evaluated.items():
            if not np.array_equal(getattr(params, name, ()), value):
                raise InputError(
                    "params.{name} changed after evaluate(). Call evaluate() again.", name=name
                )
        return params

    # Code that reaches for pycocotools' internals would otherwise get wrong figures in silence.

    def __init_subclass__(cls) -> None:
        for name in _INTERNALS.keys() & set(dir(cls)):
            _refuse(name)

    def __getattr__(self, name: str) -> Any:
        return _refuse(name) if name in _INTERNALS else super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _INTERNALS:
            _refuse(name)
        super().__setattr__(name, value)


class Params:
    """The settings of a `COCOeval`, under pycocotools' names and with its defaults.

    Args:
        iouType: "bbox", "segm" or "keypoints".

    Attributes:
        imgIds: The images to evaluate.
        catIds: The classes to evaluate.
        iouThrs: The IoU thresholds, all above 0.
        recThrs: The recalls at which precision is read, in rising order.
        maxDets: The caps on predictions per image and class.
        areaRng: The low and the high area of each size range.
        areaRngLbl: The names of those ranges.
        useCats: 0 counts all classes as one.
        kpt_oks_sigmas: For keypoints, how far off each joint may be.
    """

    def __init__(self, iouType: str = "segm") -> None:
        require_choice("iouType", iouType, GEOMETRY_OF)
        standard = DetectionOptions(geometry=GEOMETRY_OF[iouType]).rules()
        self.iouType = iouType
        self.imgIds: Any = []
        self.catIds: Any = []
        self.iouThrs: Any = np.array(standard.ap_ious)
        self.recThrs: Any = np.array(standard.ap_rule.recall_points)
        self.maxDets: Any = [*standard.recall_caps, standard.max_detections]
        self.areaRng: Any = list(map(list, standard.size_ranges))
        self.areaRngLbl: Any = ["all", *(name for name, _ in standard.named_sizes)]
        self.useCats: Any = 1
        self.useSegm: Any = None
        if iouType == "keypoints":
            from hitmiss.geometry.keypoints import COCO_SIGMAS

            self.kpt_oks_sigmas: Any = np.array(COCO_SIGMAS)


def protocol_of(params: Any) -> Protocol:
    """Turn params into a protocol with their largest cap. The other caps follow from its match."""
    require_choice("params.iouType", params.iouType, GEOMETRY_OF)
    caps = list(params.maxDets)
    if not caps or not all(isinstance(cap, Integral) and int(cap) > 0 for cap in caps):
        raise InputError("params.maxDets must list whole numbers from 1 up, not {caps}.", caps=caps)
    points = to_floats(params.recThrs, "params.recThrs")
    if points.ndim != 1 or not len(points) or not (np.diff(points, prepend=0) >= 0).all():
        raise InputError("params.recThrs must list recalls that rise from 0 or more.")
    ranges = to_floats(params.areaRng, "params.areaRng")
    if ranges.shape[1:] != (2,) or not len(ranges):
        raise InputError("params.areaRng must list ranges, each of a low and a high area.")
    names = list(params.areaRngLbl)[: len(ranges)]
    if len(set(names)) < len(ranges):
        names = list(map(str, range(len(ranges))))
    options = DetectionOptions(
        max_detections=max(caps),
        iou_thresholds=params.iouThrs,
        size_ranges=dict(zip(names[1:], ranges[1:], strict=True)),
        geometry=GEOMETRY_OF[params.iouType],
    )
    protocol = options.checked().rules()
    rule = protocol.ap_rule._replace(
        title=f"COCO, {len(points)} points", recall_points=tuple(points.tolist())
    )
    usual_cap = find_protocol(None, protocol.geometry).max_detections
    return replace(
        protocol,
        all_sizes=tuple(ranges[0].tolist()),
        ap_rule=rule,
        # pycocotools' own cap is that of AP and AR, and no choice of the user's.
        caps_counts=max(caps) != usual_cap,
        cap_keyword="params.maxDets",
        warnings=() if usual_cap in caps else (_cap_warning(params.iouType, caps),),
    )


def read_coco(coco: Any, iou_type: str, *, predictions: bool) -> ObjectColumns:
    """Read and check one side's `COCO` object."""
    options = ReadOptions(predictions=predictions, geometry=GEOMETRY_OF[iou_type])
    return check_columns(from_pycocotools(coco, options), predictions=predictions)


def scene_of(truth: ObjectColumns, found: ObjectColumns, params: Any, protocol: Protocol) -> Scene:
    """Join the sides, on the images and the classes that the params list."""
    sigmas = getattr(params, "kpt_oks_sigmas", None) if params.iouType == "keypoints" else None
    images, listed = encode(params.imgIds, "params.imgIds"), encode(params.catIds, "params.catIds")
    classes = list(dict.fromkeys(listed.decode().tolist()))
    warnings = _unknown_class_warnings(truth, found, classes)
    names = {key: (truth.names or {}).get(key, str(key)) for key in sort_keys(classes)}
    truth, found = (
        _filtered(side, images.values, classes, params.useCats) for side in (truth, found)
    )
    truth = replace(truth, names=names if params.useCats else {0: "object"})
    options = DetectionOptions(geometry=protocol.geometry, sigmas=sigmas).checked()
    scene = prepare_scene(truth, replace(found, file_names={}, sizes={}), protocol, options)
    return replace(scene, warnings=(*scene.warnings, *warnings))


def _cap_warning(kind: str, caps: list[int]) -> InputWarning:
    template = (
        N_("params.maxDets lacks 20, so all stats are -1, as in pycocotools. See .result.")
        if kind == "keypoints"
        else N_(
            "params.maxDets lacks 100, so stats[0] is the AP at the largest cap, {cap}. "
            "pycocotools will differ: it gives -1."
        )
    )
    return InputWarning("cap-changed", template, cap=max(caps))


def _filtered(
    side: ObjectColumns, images: tuple[Key, ...], classes: Sequence[Key], by_class: bool
) -> ObjectColumns:
    image, label = side.images.positions_in(images), side.labels.positions_in(classes)
    rows = np.flatnonzero((image >= 0) & (label >= 0))
    if not by_class:
        # pycocotools lists one category after another, which decides ties.
        rows = rows[stable_order(label[rows])]
    side = replace(side.take(rows), images=Categorical(image[rows], images), names=None)
    return side if by_class else replace(side, labels=Categorical(np.zeros_like(rows), (0,)))


def _unknown_class_warnings(
    truth: ObjectColumns, found: ObjectColumns, classes: Sequence[Key]
) -> tuple[InputWarning, ...]:
    known = {*classes, *(truth.names or ()), *truth.labels.values}
    unknown = [key for key in found.labels.values if key not in known]
    if not unknown:
        return ()
    count = int(np.count_nonzero(found.labels.positions_in(unknown) >= 0))
    warning = InputWarning(
        "unknown-class",
        "Left out {results} of categories that the truth lacks, as pycocotools does: {unknown}. "
        "Check that the results use the truth's category ids.",
        results=counted(count, "result"),
        unknown=format_some(unknown),
    )
    return (warning,)


def _eval_arrays(match: Match, caps: Sequence[int], classes: int) -> dict[str, Floats]:
    """Fill the arrays by IoU threshold, recall point (but for `recall`), class, size and cap."""
    protocol, finder = match.protocol, HitFinder(match)
    points = np.array(protocol.ap_rule.recall_points)
    shape = len(protocol.ap_ious), len(points), len(match.scene.labels), len(protocol.size_ranges)
    precision, scores = np.full((2, *shape, len(caps)), _UNDEFINED)
    recall = precision[:, 0].copy()
    pair_scores = match.scene.predictions.score[match.pairs.prediction]
    best_scores = _best_scores(match)[:, None]
    for size, column in np.ndindex(precision.shape[-2:]):
        support, found = match.support(size), list(finder.hits_and_pairs(size, cap=caps[column]))
        counted, precisions, recalls = accumulate(protocol, (hits for hits, _ in found), support)
        precision[:, :, counted, size, column] = precisions
        recall[:, counted, size, column] = recalls
        needed = hits_needed(support, points)
        for threshold, (hits, pairs) in enumerate(found):
            rows = hits.starts[:-1, None] + needed - 1
            rows[rows >= hits.starts[1:, None]] = -1
            at_points = np.append(pair_scores[pairs], 0)[rows]
            at_points[:, points == 0] = best_scores
            scores[threshold, :, :, size, column][:, counted] = at_points[counted].T
    return {
        "precision": precision[:, :, :classes],
        "recall": recall[:, :classes],
        "scores": scores[:, :, :classes],
    }


def _best_scores(match: Match) -> Floats:
    """Give each class's best score, at which recall 0 is reached whatever became of it."""
    order, starts = match.by_class
    best, predicted = np.zeros(len(starts) - 1), np.flatnonzero(np.diff(starts))
    best[predicted] = match.scene.predictions.score[order[starts[predicted]]]
    return best


class _Stat(NamedTuple):
    """One line of the summary."""

    array: str
    cap: int
    iou: float | None = None
    size: str = "all"

    def value(self, arrays: dict[str, Any], params: Any) -> float:
        values = arrays[self.array]
        if self.iou is not None:
            values = values[np.asarray(params.iouThrs) == self.iou]
        sizes = [index for index, name in enumerate(params.areaRngLbl) if name == self.size]
        caps = [index for index, cap in enumerate(params.maxDets) if cap == self.cap]
        if not sizes or not caps or sizes[0] >= values.shape[-2]:
            return _UNDEFINED
        values = values[..., sizes, caps]
        defined = values[values > _UNDEFINED]
        return float(defined.mean()) if len(defined) else _UNDEFINED

    def line(self, value: float, params: Any) -> str:
        title, short = ("Precision", "AP") if self.array == "precision" else ("Recall", "AR")
        ious = [self.iou] if self.iou else [params.iouThrs[0], params.iouThrs[-1]]
        return (
            f" Average {title:<10} ({short}) @[ IoU={':'.join(f'{iou:.2f}' for iou in ious):<9} | "
            f"area={self.size:>6} | maxDets={self.cap:>3} ] = {value:.3f}"
        )


def _stats_of(params: Any) -> Iterator[_Stat]:
    if params.iouType == "keypoints":
        for array in ("precision", "recall"):
            yield from (_Stat(array, 20, iou) for iou in (None, 0.5, 0.75))
            yield from (_Stat(array, 20, size=size) for size in ("medium", "large"))
        return
    caps, sizes = params.maxDets, ("small", "medium", "large")
    if len(caps) < 3:
        raise InputError(
            "summarize() needs three params.maxDets, such as [1, 10, 100], not {caps}.", caps=caps
        )
    yield _Stat("precision", 100 if 100 in caps else max(caps))
    yield from (_Stat("precision", caps[2], iou) for iou in (0.5, 0.75))
    yield from (_Stat("precision", caps[2], size=size) for size in sizes)
    yield from (_Stat("recall", cap) for cap in caps[:3])
    yield from (_Stat("recall", caps[2], size=size) for size in sizes)


def _refuse(name: str) -> NoReturn:
    raise InputError(
        "hitmiss's COCOeval has no {name}, since it matches all images at once. {remedy}",
        name=name,
        remedy=Message(_INTERNALS[name]),
    )
