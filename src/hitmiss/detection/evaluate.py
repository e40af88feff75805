"""The entry points for detectors, which take paths, data frames, `Boxes` or other objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from hitmiss.base.errors import InputError, announce
from hitmiss.base.options import option_name
from hitmiss.base.progress import shows_progress, working
from hitmiss.detection.protocols.options import DEFAULT_CAP, DEFAULT_SCORE, make_protocol
from hitmiss.detection.protocols.rules import SizeRange
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.options import Fields, Names, PathLike

if TYPE_CHECKING:
    from hitmiss.detection.inputs.boxes import Boxes
    from hitmiss.detection.inputs.geometries import Sigmas
    from hitmiss.detection.inputs.narrowing import Classes
    from hitmiss.detection.result import DetectionResult
    from hitmiss.results.result import Score


@shows_progress("Evaluating")
def evaluate_detection(
    truth: Any,
    predictions: Any,
    *,
    geometry: str | None = None,
    sigmas: Sigmas | None = None,
    protocol: str = "coco",
    iou: float = 0.5,
    max_detections: int | None = DEFAULT_CAP,
    iou_thresholds: Sequence[float] | None = None,
    size_ranges: Mapping[str, SizeRange] | None = None,
    class_map: PathLike | Mapping[Any, Any] | None = None,
    classes: Classes | None = None,
    class_agnostic: bool = False,
    min_size: float | None = None,
    image_labels: Any = None,
    hierarchy: Any = None,
    score: Score = DEFAULT_SCORE,
    beta: float = 1.0,
    truth_format: str | None = None,
    pred_format: str | None = None,
    truth_boxes: str | None = None,
    pred_boxes: str | None = None,
    truth_fields: Fields | None = None,
    pred_fields: Fields | None = None,
    class_offset: int | None = None,
    names: Names | None = None,
    images: PathLike | None = None,
    image_size: tuple[float, float] | str | None = None,
    split: str | None = None,
    subset: Any = None,
    encoding: str = "utf-8",
) -> DetectionResult:
    """Match predictions to the truth once, and return every view of that match.

    Args:
        truth: A file, a folder, a data frame or `Boxes`; COCO's dicts or a `COCO` object;
            Ultralytics' `Results`; or a dict from each image to its objects, as torchvision,
            Hugging Face or supervision have them.
        predictions: The same, with scores.
        geometry: What is scored: "box", "mask", "rotated" or "keypoints". By default upright
            boxes, except under "dota".
        sigmas: For keypoints, how far off each joint may be: one number, or one per joint. By
            default COCO's for 17 joints.
        protocol: "coco", "voc" (all points), "voc07" (11 points), "dota", "lvis", "lvis-fixed"
            or "openimages".
        iou: The IoU threshold of the matrix, counts and curves; under VOC, of AP too.
        max_detections: The protocol's cap. COCO's is 100 per image and class, or 20 for
            keypoints; LVIS's is 300 per image, or 10,000 per class if fixed. None lifts it.
        iou_thresholds: The thresholds that AP averages over, in place of the protocol's.
        size_ranges: Name to (low, high) area, in place of COCO's small, medium and large.
        class_map: Renames classes on both sides: a dict of old name to new name, or a JSON, YAML
            or two-column file of that. Several may merge, and None drops one.
        classes: The only classes to keep, after the map. "truth" keeps those that the truth has.
        class_agnostic: Whether all classes that are left count as one, named "object".
        min_size: Objects with less area than a square of this side, in pixels, are ignored.
        image_labels: For "openimages": a table of the classes that were checked on each image.
        hierarchy: For "openimages": the tree of classes, as a JSON file or a dict.
        score: The score threshold of the report: a number (by default 0.25), or class to number.
        beta: How much more recall matters than precision in the F-score.
        truth_format: The truth's format, one of those that `read_truth` lists. By default the
            content decides.
        pred_format: The same for the predictions.
        truth_boxes: How the truth writes a box, such as "xyxy" or "cxcywhn". See `read_truth`.
        pred_boxes: The same for the predictions.
        truth_fields: What the truth's columns or keys hold, such as "image=Photo,class=Kind".
        pred_fields: The same for the predictions.
        class_offset: Added to the predictions' class numbers.
        names: Names for class ids that have none: a file, a list or a mapping.
        images: The folder of images, for their sizes and for pictures in reports.
        image_size: (width, height) or "640x480", for images whose size nothing else gives.
        split: Which part of a data set; by default "val".
        subset: The images to evaluate on: ids or file names, or a file with one on each line.
        encoding: Of text files that have no byte-order mark.

    Returns:
        The result: its `summary`, `confusion()`, curves, examples and reports.

    Examples:
        >>> from hitmiss import Boxes
        >>> truth = Boxes(images=[1, 1], labels=["cat"] * 2, boxes=[[0, 0, 9, 9], [20, 0, 29, 9]])
        >>> found = Boxes(images=[1], labels=["cat"], boxes=[[0, 0, 9, 9]], scores=[0.9])
        >>> evaluate_detection(truth, found, protocol="voc").summary
        {'ap': 0.5}
    """
    rules = make_protocol(
        protocol,
        iou,
        max_detections,
        iou_thresholds,
        size_ranges,
        geometry=geometry,
        min_size=min_size,
    )
    options = ReadOptions(
        predictions=False,
        geometry=rules.geometry,
        format=truth_format,
        box_format=truth_boxes,
        fields=truth_fields,
        names=names,
        images=images,
        image_size=image_size,
        split=split,
        encoding=encoding,
    )
    pred_options = replace(
        options, predictions=True, format=pred_format, box_format=pred_boxes, fields=pred_fields
    )
    with _reading_ahead(predictions, pred_options) as pred_options:
        # These load only now, while a second process is already at work on a large file.
        from hitmiss.detection.inputs.federated import for_protocol
        from hitmiss.detection.inputs.geometries import in_geometry
        from hitmiss.detection.inputs.narrowing import make_narrowing
        from hitmiss.detection.inputs.prepare import prepare_scene
        from hitmiss.detection.inputs.reading import read_side
        from hitmiss.detection.result import evaluate_scene

        narrowing = make_narrowing(class_map, classes, class_agnostic, encoding)
        true = read_side(truth, options)
        pred_images = None if true.image_files else images
        predicted = read_side(
            predictions,
            replace(pred_options, images=pred_images, keypoint_shape=true.keypoint_shape),
        )
    if geometry is None and rules.geometry != "box":
        geometry = rules.geometry
    true, predicted = in_geometry(true, predicted, geometry, sigmas)
    true = for_protocol(true, rules, image_labels, hierarchy, encoding)
    if subset is not None:
        from hitmiss.formats.subset import read_subset

        subset = read_subset(subset, encoding)
    offset = checked_offset(class_offset)
    scene = prepare_scene(true, predicted, subset=subset, class_offset=offset, narrowing=narrowing)
    used = {"image_labels": image_labels is not None, "hierarchy": hierarchy is not None}
    scene = replace(
        scene, settings={**scene.settings, **{name: True for name in used if used[name]}}
    )
    # The scene has all that is needed from here on, and the columns are large.
    del true, predicted
    with working("Matching"):
        result = evaluate_scene(scene, rules, score=score, beta=beta)
    announce(result.warnings)
    return result


def read_truth(
    source: Any,
    *,
    geometry: str = "box",
    truth_format: str | None = None,
    truth_boxes: str | None = None,
    truth_fields: Fields | None = None,
    names: Names | None = None,
    images: PathLike | None = None,
    image_size: tuple[float, float] | str | None = None,
    split: str | None = None,
    encoding: str = "utf-8",
) -> Boxes:
    """Read ground truth once, to evaluate it many times or to look at its columns.

    Args:
        source: A file, a folder, an archive, or any object that `evaluate_detection` takes.
        geometry: Which shapes to read: "box", "mask", "rotated" or "keypoints".
        truth_format: "coco", "yolo", "voc", "text", "cvat", "labelme", "labelstudio",
            "table", "openimages", "json", "visdrone", "kitti" or "dota". By default the content
            decides.
        truth_boxes: "xyxy", "xywh", "cxcywh", "yxyx" or "xyxyxyxy", with a final "n" for
            coordinates in 0-1; or "xywhr".
        truth_fields: What the columns or keys hold: by name, as in "image=Photo,class=Kind" or a
            dict; or in their order, as in "image,x1,y1,x2,y2,class,-" or a list.
        names: Names for class ids that have none: a file, a list or a mapping.
        images: The folder of images, for their sizes and for pictures in reports.
        image_size: (width, height) or "640x480", for images whose size nothing else gives.
        split: Which part of a data set; by default "val".
        encoding: Of text files that have no byte-order mark.

    Returns:
        The true objects, to give to `evaluate_detection` or to an accumulator.
    """
    options = ReadOptions(
        predictions=False,
        geometry=geometry,
        format=truth_format,
        box_format=truth_boxes,
        fields=truth_fields,
        names=names,
        images=images,
        image_size=image_size,
        split=split,
        encoding=encoding,
    )
    return _as_boxes(source, options)


def read_predictions(
    source: Any,
    *,
    geometry: str = "box",
    pred_format: str | None = None,
    pred_boxes: str | None = None,
    pred_fields: Fields | None = None,
    names: Names | None = None,
    images: PathLike | None = None,
    image_size: tuple[float, float] | str | None = None,
    encoding: str = "utf-8",
) -> Boxes:
    """Read predictions once, to evaluate them many times or to look at their columns.

    Args:
        source: A file, a folder, an archive, or any object that `evaluate_detection` takes.
        geometry: Which shapes to read: "box", "mask", "rotated" or "keypoints".
        pred_format: One of the formats that `read_truth` lists. By default the content decides.
        pred_boxes: How a box is written, such as "xyxy" or "cxcywhn". See `read_truth`.
        pred_fields: What the columns or keys hold, such as "image=Photo,score=Conf".
        names: Names for class ids that have none: a file, a list or a mapping.
        images: The folder of images, for their sizes and for pictures in reports.
        image_size: (width, height) or "640x480", for images whose size nothing else gives.
        encoding: Of text files that have no byte-order mark.

    Returns:
        The predictions, to give to `evaluate_detection`.
    """
    options = ReadOptions(
        predictions=True,
        geometry=geometry,
        format=pred_format,
        box_format=pred_boxes,
        fields=pred_fields,
        names=names,
        images=images,
        image_size=image_size,
        encoding=encoding,
    )
    with _reading_ahead(source, options) as options:
        return _as_boxes(source, options)


def _as_boxes(source: Any, options: ReadOptions) -> Boxes:
    from hitmiss.detection.inputs.boxes import Boxes
    from hitmiss.detection.inputs.reading import read_side

    return Boxes._from_columns(read_side(source, options))


def _reading_ahead(source: Any, options: ReadOptions) -> AbstractContextManager[ReadOptions]:
    from hitmiss.formats.detection.coco.pieces import decoding_ahead

    return decoding_ahead(source, options)


def checked_offset(offset: object) -> int | None:
    if offset is not None and not isinstance(offset, Integral):
        raise InputError(
            f"{option_name('class_offset')} cannot be {offset!r}. Give a whole number."
        )
    return None if offset is None else int(offset)
