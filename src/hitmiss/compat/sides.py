"""Two `COCO` objects, narrowed to the images and categories that `params` lists."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.coded import Coded, Key, encode, sort_keys
from hitmiss.base.errors import Notice, counted, sample
from hitmiss.base.sorting import stable_order
from hitmiss.compat.params import GEOMETRY_OF
from hitmiss.detection.inputs.checks import check_columns
from hitmiss.detection.inputs.federated import for_protocol
from hitmiss.detection.inputs.geometries import in_geometry
from hitmiss.detection.inputs.memory.coco import from_pycocotools
from hitmiss.detection.inputs.prepare import prepare_scene
from hitmiss.detection.inputs.scene import Scene
from hitmiss.detection.protocols.rules import Protocol
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions


def read_side(coco: Any, iou_type: str, *, predictions: bool) -> ObjectColumns:
    options = ReadOptions(predictions=predictions, geometry=GEOMETRY_OF[iou_type])
    return check_columns(from_pycocotools(coco, options), predictions=predictions)


def scene_of(truth: ObjectColumns, found: ObjectColumns, params: Any, protocol: Protocol) -> Scene:
    geometry = GEOMETRY_OF[params.iouType]
    sigmas = getattr(params, "kpt_oks_sigmas", None) if geometry == "keypoints" else None
    truth, found = in_geometry(for_protocol(truth, protocol), found, geometry, sigmas)
    images, listed = encode(params.imgIds, "params.imgIds"), encode(params.catIds, "params.catIds")
    classes = list(dict.fromkeys(listed.decode().tolist()))
    notices = _unknown_class_notices(truth, found, classes)
    names = {key: (truth.names or {}).get(key, str(key)) for key in sort_keys(classes)}
    truth, found = (
        _narrowed(side, images.values, classes, params.useCats) for side in (truth, found)
    )
    truth = replace(truth, names=names if params.useCats else {0: "object"})
    scene = prepare_scene(truth, replace(found, file_names={}, sizes={}))
    return replace(scene, notices=(*scene.notices, *notices))


def _narrowed(
    side: ObjectColumns, images: tuple[Key, ...], classes: Sequence[Key], by_class: bool
) -> ObjectColumns:
    image, label = side.images.positions_in(images), side.labels.positions_in(classes)
    rows = np.flatnonzero((image >= 0) & (label >= 0))
    if not by_class:
        # pycocotools lists one category after another, which decides ties.
        rows = rows[stable_order(label[rows])]
    side = replace(side.take(rows), images=Coded(image[rows], images), names=None)
    return side if by_class else replace(side, labels=Coded(np.zeros(len(rows), np.int64), (0,)))


def _unknown_class_notices(
    truth: ObjectColumns, found: ObjectColumns, classes: Sequence[Key]
) -> tuple[Notice, ...]:
    known = {*classes, *(truth.names or ()), *truth.labels.values}
    unknown = [key for key in found.labels.values if key not in known]
    count = int(np.count_nonzero(found.labels.positions_in(unknown) >= 0))
    message = (
        f"Left out {counted(count, 'result')} of categories that the truth lacks, as pycocotools "
        f"does: {sample(unknown)}. Check that the results use the truth's category ids."
    )
    return (Notice("unknown-class", message),) if unknown else ()
