"""The entry points for detectors, and the path from two sources to a result."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from hitmiss.base.errors import emit_warnings
from hitmiss.base.progress import progress_stage, shows_progress
from hitmiss.detection.options import DetectionOptions, PredictionOptions, TruthOptions
from hitmiss.formats.detection.coco import with_second_process
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY
from hitmiss.inputs.options import REQUIRED, declare, with_options

if TYPE_CHECKING:
    from hitmiss.detection.boxes import Boxes
    from hitmiss.detection.result import DetectionResult
    from hitmiss.detection.scene import Scene

_SOURCE = "A file, a folder, an archive, or any object that `evaluate_detection` takes."


@dataclass(frozen=True)
class DetectionArguments(DetectionOptions):
    truth: Any = declare(
        REQUIRED,
        "A file, a folder, a data frame or `Boxes`; COCO's dicts or a `COCO` object; Ultralytics' "
        "`Results`; or a dict from each image to its objects, as torchvision, Hugging Face or "
        "supervision have them.",
    )
    predictions: Any = declare(REQUIRED, "The same, with scores.")


@with_options(DetectionArguments)
def evaluate_detection(arguments: DetectionArguments) -> "DetectionResult":
    """Match predictions to the truth once, and return every view of that match.

    Returns:
        The result: its `summary`, `confusion()`, curves, examples and reports.

    Examples:
        >>> from hitmiss import Boxes
        >>> truth = Boxes(images=[1, 1], labels=["cat"] * 2, boxes=[[0, 0, 9, 9], [20, 0, 29, 9]])
        >>> found = Boxes(images=[1], labels=["cat"], boxes=[[0, 0, 9, 9]], scores=[0.9])
        >>> evaluate_detection(truth, found, protocol="voc").summary
        {'ap': 0.5}
    """
    options = arguments.as_type(DetectionOptions)
    result = evaluate_sources(arguments.truth, arguments.predictions, options)
    emit_warnings(result.warnings)
    return result


@dataclass(frozen=True)
class TruthArguments(TruthOptions):
    source: Any = declare(REQUIRED, _SOURCE)


@with_options(TruthArguments)
def read_truth(arguments: TruthArguments) -> "Boxes":
    """Read ground truth once, to evaluate it many times or to look at its columns.

    Returns:
        The true objects, to give to `evaluate_detection` or to an accumulator.
    """
    options = arguments.for_side("truth", arguments.geometry or DEFAULT_GEOMETRY)
    from hitmiss.detection.reading import read_boxes

    return read_boxes(arguments.source, options)


@dataclass(frozen=True)
class PredictionArguments(PredictionOptions):
    source: Any = declare(REQUIRED, _SOURCE)


@with_options(PredictionArguments)
def read_predictions(arguments: PredictionArguments) -> "Boxes":
    """Read predictions once, to evaluate them many times or to look at their columns.

    Returns:
        The predictions, to give to `evaluate_detection`.
    """
    options = arguments.for_side("pred", arguments.geometry or DEFAULT_GEOMETRY)
    with with_second_process(arguments.source, options) as options:
        from hitmiss.detection.reading import read_boxes

        return read_boxes(arguments.source, options)


@shows_progress("Evaluating")
def evaluate_sources(truth: Any, predictions: Any, options: DetectionOptions) -> "DetectionResult":
    """Read, prepare and match. `options` are checked already."""
    scene, options = prepare_sources(truth, predictions, options)
    from hitmiss.detection.result import evaluate_scene

    with progress_stage("Matching"):
        return evaluate_scene(scene, options.rules(), score=options.score, beta=options.beta)


def prepare_sources(
    truth: Any, predictions: Any, options: DetectionOptions, *, diagnoses: bool = True
) -> tuple["Scene", DetectionOptions]:
    """Read both sides into a scene, and give the options with all that was decided stated.

    A cluster calls this on a sample, and then on each part with those options and no diagnosis.
    """
    rules = options.rules()
    with with_second_process(predictions, options.for_side("pred", rules.geometry)) as pred_options:
        # These load only now, while a second process is already at work on a large file.
        import hitmiss.detection.result  # noqa: F401
        from hitmiss.detection.prepare import prepare_scene
        from hitmiss.detection.reading import read_side

        true = read_side(truth, options.for_side("truth", rules.geometry))
        images = None if true.image_files else options.images
        predicted = read_side(
            predictions, replace(pred_options, images=images, keypoint_shape=true.keypoint_shape)
        )
    scene = prepare_scene(true, predicted, rules, options, diagnoses=diagnoses)
    return scene, replace(options, geometry=rules.geometry)
