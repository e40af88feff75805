"""The entry points for detectors, and the path from two sources to a result."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from hitmiss.base.progress import progress_stage, shows_progress
from hitmiss.detection.options import DetectionOptions, PredictionOptions, TruthOptions
from hitmiss.formats.detection.coco import with_second_process
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, PREFERRED_GEOMETRIES, are_most
from hitmiss.inputs.options import REQUIRED, declare, with_options

if TYPE_CHECKING:
    from hitmiss.detection.boxes import Boxes
    from hitmiss.detection.result import DetectionResult
    from hitmiss.detection.scene import Scene
    from hitmiss.formats.detection.columns import ObjectColumns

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
    options = arguments.for_side("truth", arguments.chosen_geometry or DEFAULT_GEOMETRY)
    from hitmiss.detection.reading import read_boxes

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
    options = arguments.for_side("pred", arguments.chosen_geometry or DEFAULT_GEOMETRY)
    with with_second_process(arguments.source, options) as options:
        from hitmiss.detection.reading import read_boxes

        return read_boxes(arguments.source, options, is_open=arguments.chosen_geometry is None)


@shows_progress("Evaluating")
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
    true, predicted, geometry, decided = _read_sides(truth, predictions, options)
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


def _read_sides(
    truth: Any, predictions: Any, options: DetectionOptions
) -> tuple["ObjectColumns", "ObjectColumns", str, dict[str, Any]]:
    """Give both sides, the geometry to be scored, and what the heading says of that choice."""
    from hitmiss.detection.reading import Side, images_for, shared_geometries

    # The options are refused before any file is read.
    options.rules()
    chosen = options.chosen_geometry
    true_side = Side(
        truth, options.for_side("truth", chosen or DEFAULT_GEOMETRY), is_open=not chosen
    )
    side = Side(
        predictions, options.for_side("pred", chosen or DEFAULT_GEOMETRY), is_open=not chosen
    )
    shared = [] if chosen else shared_geometries(true_side, side, options.protocol)
    for geometry in *shared, chosen or DEFAULT_GEOMETRY:
        with with_second_process(
            side.source, replace(side.options, geometry=geometry)
        ) as shared_work:
            # This loads only now, while a second process is already at work on a large file.
            import hitmiss.detection.result  # noqa: F401

            true = true_side.read(geometry)
            predicted = side.read(
                geometry,
                shared_work.second_process,
                images=images_for(true, options.images),
                keypoint_shape=true.keypoint_shape,
            )
        # The first records of a file may have shapes that most others lack.
        if not any(map(_mostly_lacks_outline, (true, predicted))):
            break
    return (
        true,
        predicted,
        geometry,
        {} if chosen else _geometry_decision(true, predicted, geometry),
    )


def _mostly_lacks_outline(side: "ObjectColumns") -> bool:
    return bool(len(side)) and not are_most(~side.shapes.lacks_outline())


def _geometry_decision(
    truth: "ObjectColumns", predictions: "ObjectColumns", geometry: str
) -> dict[str, Any]:
    """Say what else could be scored: the predictions' own boxes, or shapes of one side alone.

    COCO's truth has masks and poses beside its boxes: no news to the owner of a box model.
    """
    if geometry != DEFAULT_GEOMETRY:
        return {"geometry": geometry, "has_boxes_too": DEFAULT_GEOMETRY in predictions.geometries}
    held = {*predictions.geometries, *predictions.unread_geometries} if len(predictions) else set()
    held |= truth.geometries.difference(truth.facts.usual_geometries)
    unscored = [each for each in PREFERRED_GEOMETRIES if each in held]
    return {"geometry": geometry, "unscored_geometry": unscored[0]} if unscored else {}
