"""A stand-in for the `CocoEvaluator` that torchvision's references and DETR carry."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import to_numpy
from hitmiss.base.categorical import encode, sort_keys
from hitmiss.base.errors import InputError, emit_warnings, format_some
from hitmiss.compat.cocoeval import GEOMETRY_OF, COCOeval, protocol_of, read_coco, scene_of
from hitmiss.detection.accumulator import DetectionAccumulator, unseen_warning
from hitmiss.detection.result import DetectionResult, evaluate_scene
from hitmiss.detection.scene import Scene
from hitmiss.distributed import gather


class CocoEvaluator:
    """Collects a model's outputs batch by batch, on one rank or on several.

    Args:
        coco_gt: The truth, as a `COCO` object. Only the images that `update` sees are evaluated.
        iou_types: A list of some of "bbox", "segm" and "keypoints".

    Attributes:
        coco_eval: A `COCOeval` for each of `iou_types`, with its `params`, `stats`, `eval` and
            `result`.
        img_ids: The images that this rank has seen.
    """

    def __init__(self, coco_gt: Any, iou_types: Sequence[str]) -> None:
        if not hasattr(coco_gt, "dataset"):
            raise InputError(
                "coco_gt must be a COCO object, not {type}.", type=type(coco_gt).__name__
            )
        if isinstance(iou_types, str) or not iou_types:
            raise InputError(
                "iou_types must be a list such as ['bbox'], not {given!r}.", given=iou_types
            )
        self.coco_gt, self.iou_types = coco_gt, iou_types
        self.coco_eval = {kind: COCOeval(coco_gt, iouType=kind) for kind in iou_types}
        self.img_ids: list[Any] = []
        self._truths = {kind: read_coco(coco_gt, kind, predictions=False) for kind in iou_types}
        self._known_images = set(self._truths[iou_types[0]].images.values)
        self._states = {
            kind: DetectionAccumulator(geometry=GEOMETRY_OF[kind], box_format="xywh")
            for kind in iou_types
        }
        self._matched_images: int | None = None

    @property
    def result(self) -> DetectionResult:
        """The full result for the first of `iou_types`. `coco_eval[kind].result` has each one's."""
        self._match()
        return self.coco_eval[self.iou_types[0]].result

    def update(self, predictions: Mapping[Any, Mapping[str, Any]]) -> None:
        """Add a batch. An image that comes again, as a sampler pads its shards, counts once.

        Args:
            predictions: Image id to `boxes` (as corners), `labels` and `scores`, with `masks` or
                `keypoints` where those are scored. An empty dict says that nothing was found.
        """
        is_mapping = isinstance(predictions, Mapping)
        if not is_mapping or not all(isinstance(each, Mapping) for each in predictions.values()):
            raise InputError("update takes a dict from each image's id to its dict of outputs.")
        ids = encode(list(predictions), "predictions.keys()").decode().tolist()
        if unknown := [key for key in ids if key not in self._known_images]:
            raise InputError(
                "coco_gt has no image with the id {unknown}. Its ids are {known}.",
                unknown=format_some(unknown),
                known=format_some(sort_keys(self._known_images)),
            )
        for kind, state in self._states.items():
            outputs = {key: _as_scored(output, kind) for key, output in predictions.items()}
            # The truth stays out of the state, which travels between the ranks.
            state.update(targets={key: {} for key in outputs}, predictions=outputs)
            if not self.img_ids:
                # Masks of another size, or other joints, are refused before the epoch is spent.
                self._scene(kind)
        self.img_ids += ids

    def synchronize_between_processes(self) -> None:
        """Give every rank the images of all. Every rank must call it, also one that saw none."""
        self._states = {kind: gather(state) for kind, state in self._states.items()}
        self._matched_images = None
        self._match()

    def accumulate(self) -> None:
        """Fill each `coco_eval[kind].eval`."""
        self._match()
        for evaluation in self.coco_eval.values():
            evaluation.accumulate()

    def summarize(self) -> None:
        """Print the usual lines, and keep their figures in each `coco_eval[kind].stats`."""
        for kind, evaluation in self.coco_eval.items():
            print(f"IoU metric: {kind}")
            evaluation.summarize()

    def _match(self) -> None:
        # Counted first, since another thread may add a batch meanwhile.
        if (images := len(self.img_ids)) == self._matched_images:
            return
        for kind, evaluation in self.coco_eval.items():
            evaluation._adopt(evaluate_scene(self._scene(kind), protocol_of(evaluation.params)))
            emit_warnings(evaluation.result.warnings)
        self._matched_images = images

    def _scene(self, kind: str) -> Scene:
        truth, params = self._truths[kind], self.coco_eval[kind].params
        with self._states[kind]._lock:
            _, found = self._states[kind]._columns()
        params.imgIds = sort_keys(found.images.values)
        if len(params.imgIds) < len(self._known_images):
            unseen = unseen_warning(truth, set(params.imgIds), "synchronize_between_processes")
            found = replace(found, warnings=(*found.warnings, unseen))
        return scene_of(truth, found, params, protocol_of(params))


def _as_scored(output: Mapping[str, Any], kind: str) -> Mapping[str, Any]:
    """Keep what the original hands to pycocotools: masks and poses get no box for their size."""
    if kind != "bbox":
        return {name: values for name, values in output.items() if name != "boxes"}
    if output.get("boxes") is None:
        return output
    boxes = to_numpy(output["boxes"])
    if boxes.shape[1:] == (4,):
        # In the model's own precision, as in the original, which decides the last bit of an IoU.
        boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    return {**output, "boxes": boxes}
