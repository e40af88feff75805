"""The entry points for detectors, and the path from two sources to a result."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from hitmiss.base.progress import progress_stage, shows_progress
from hitmiss.base.workers import without_garbage_collection
from hitmiss.detection.options import DetectionOptions, PredictionOptions, TruthOptions
from hitmiss.detection.reading import read_boxes, read_sides
from hitmiss.formats.detection.coco import with_second_process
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
    return evaluate_sources(arguments.truth, arguments.predictions, options)._settled(options)


@dataclass(frozen=True)
class TruthArguments(TruthOptions):
    source: Any = declare(REQUIRED, _SOURCE)


@with_options(TruthArguments)
def read_truth(arguments: TruthArguments) -> "Boxes":
    """Read ground truth once, to evaluate it many times or to look at its columns.

    Returns:
        The true objects, to give to `evaluate_detection` or to an accumulator.
    """
    options = arguments.for_side("truth")
    return read_boxes(arguments.source, options, is_open=arguments.chosen_geometry is None)


@dataclass(frozen=True)
class PredictionArguments(PredictionOptions):
    source: Any = declare(REQUIRED, _SOURCE)


@with_options(PredictionArguments)
def read_predictions(arguments: PredictionArguments) -> "Boxes":
    """Read predictions once, to evaluate them many times or to look at their columns.

    Returns:
        The predictions, to give to `evaluate_detection`.
    """
    with with_second_process(arguments.source, arguments.for_side("pred")) as options:
        return read_boxes(arguments.source, options, is_open=arguments.chosen_geometry is None)


@shows_progress("Evaluating")
@without_garbage_collection()
def evaluate_sources(
    truth: Any, predictions: Any, options: DetectionOptions, **rules: Any
) -> "DetectionResult":
    """Read, prepare and match. `options` are checked already, and `rules` change the protocol."""
    scene, options = prepare_sources(truth, predictions, options)
    from hitmiss.detection.nms import with_best_nms
    from hitmiss.detection.result import evaluate_scene

    protocol = replace(options.rules(), **rules)
    scene, trials = with_best_nms(scene, protocol) if options.nms == "best" else (scene, None)
    with progress_stage("Matching"):
        result = evaluate_scene(scene, protocol, score=options.score, beta=options.beta)
    return replace(result, _nms_trials=trials)


def prepare_sources(
    truth: Any, predictions: Any, options: DetectionOptions, *, diagnoses: bool = True
) -> tuple["Scene", DetectionOptions]:
    """Read both sides into a scene, and give the options with the geometry and protocol stated.

    A cluster calls this on a sample, and then on each part with those options and no diagnosis.
    """
    true, predicted, geometry, decided = read_sides(truth, predictions, options)
    # The steps after reading load late, so that a second process can start on a large file sooner.
    from hitmiss.detection.federated import protocol_of_truth
    from hitmiss.detection.nms import with_nms
    from hitmiss.detection.prepare import prepare_scene

    options = replace(options, geometry=options.geometry or geometry)
    if options.protocol is None and (name := protocol_of_truth(true, geometry)):
        options, decided = replace(options, protocol=name), decided | {"protocol": name}
    scene = prepare_scene(true, predicted, options.rules(), options, diagnoses=diagnoses)
    if isinstance(options.nms, float):
        scene = with_nms(scene, options.nms)
    return scene.with_decisions(decided), options
