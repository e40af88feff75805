"""The entry points for detectors, which take paths, data frames or `Boxes`."""

from collections.abc import Mapping, Sequence
from typing import Any

from hitmiss.base.errors import announce
from hitmiss.detection.boxes import Boxes
from hitmiss.detection.join import join
from hitmiss.detection.protocols import DEFAULT_CAP, SizeRange, make_protocol
from hitmiss.detection.result import DEFAULT_SCORE, DetectionResult, evaluate_scene
from hitmiss.formats.options import Names, PathLike, ReadOptions
from hitmiss.result import Score


def evaluate_detection(
    truth: Any,
    predictions: Any,
    *,
    protocol: str = "coco",
    iou: float = 0.5,
    max_detections: int | None = DEFAULT_CAP,
    iou_thresholds: Sequence[float] | None = None,
    size_ranges: Mapping[str, SizeRange] | None = None,
    score: Score = DEFAULT_SCORE,
    beta: float = 1.0,
    truth_format: str | None = None,
    pred_format: str | None = None,
    truth_boxes: str | None = None,
    pred_boxes: str | None = None,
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
        truth: A file, a folder, a data frame or `Boxes`.
        predictions: The same, with scores.
        protocol: "coco", "voc" (all points) or "voc07" (11 points).
        iou: The IoU threshold of the matrix, counts and curves; under VOC, of AP too.
        max_detections: COCO's cap per image and class. None lifts it.
        iou_thresholds: The thresholds that AP averages over, in place of the protocol's.
        size_ranges: Name to (low, high) area, in place of COCO's small, medium and large.
        score: The score threshold of the report: a number, or class to number.
        beta: How much more recall matters than precision in the F-score.

    The other keywords say how to read the input, like the command's flags of the same names.

    >>> truth = Boxes(images=[1, 1], labels=["cat", "cat"], boxes=[[0, 0, 9, 9], [20, 0, 29, 9]])
    >>> found = Boxes(images=[1], labels=["cat"], boxes=[[0, 0, 9, 9]], scores=[0.9])
    >>> evaluate_detection(truth, found, protocol="voc").summary
    {'ap': 0.5}
    """
    rules = make_protocol(protocol, iou, max_detections, iou_thresholds, size_ranges)
    shared: dict[str, Any] = {
        "names": names,
        "images": images,
        "image_size": image_size,
        "split": split,
        "encoding": encoding,
    }
    scene = join(
        read_truth(truth, truth_format=truth_format, truth_boxes=truth_boxes, **shared)._columns,
        read_predictions(
            predictions, pred_format=pred_format, pred_boxes=pred_boxes, **shared
        )._columns,
    )
    result = evaluate_scene(scene, rules, score=score, beta=beta)
    announce(result.warnings)
    return result


def read_truth(
    source: Any, *, truth_format: str | None = None, truth_boxes: str | None = None, **options: Any
) -> Boxes:
    """Read ground truth."""
    return _read(
        source,
        ReadOptions(predictions=False, format=truth_format, box_format=truth_boxes, **options),
    )


def read_predictions(
    source: Any, *, pred_format: str | None = None, pred_boxes: str | None = None, **options: Any
) -> Boxes:
    """Read predictions."""
    return _read(
        source, ReadOptions(predictions=True, format=pred_format, box_format=pred_boxes, **options)
    )


def _read(source: Any, options: ReadOptions) -> Boxes:
    if isinstance(source, Boxes):
        return source
    from hitmiss.formats.registry import read_boxes

    return Boxes._from_columns(read_boxes(source, options))
