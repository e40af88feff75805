"""From two sides' columns to the scene that is matched."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import sort_keys
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message, option_name
from hitmiss.detection.checks import require_scores, score_warnings, scored_truth_warnings
from hitmiss.detection.class_filter import class_table, filter_classes
from hitmiss.detection.class_pairing import named_classes, pair_classes, with_only_class
from hitmiss.detection.diagnosis.mix_ups import diagnose
from hitmiss.detection.federated import (
    checked_classes,
    class_frequencies,
    for_protocol,
    with_checked_classes,
)
from hitmiss.detection.image_pairing import (
    in_predicted_split,
    limit_to,
    pair_images,
    positions_of,
    with_one_spelling,
    with_rewritten_names,
)
from hitmiss.detection.image_sizes import ImageFacts, in_same_units
from hitmiss.detection.options import DetectionOptions, ScoringOptions
from hitmiss.detection.protocols import Protocol
from hitmiss.detection.regions import apply_regions
from hitmiss.detection.scene import Objects, Predictions, Scene, Truths
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.building import choose_shapes, fill_outlines
from hitmiss.geometry.shapes import GEOMETRIES, Shapes, read_geometry, shapes_class
from hitmiss.metrics.calibration import are_probabilities


def prepare_scene(
    truth: ObjectColumns,
    predictions: ObjectColumns,
    rules: Protocol,
    options: DetectionOptions,
    *,
    diagnoses: bool = True,
) -> Scene:
    """Choose the shapes and the images, join the sides, look for mix-ups, and filter classes."""
    truth, predictions = in_geometry(truth, predictions, rules.geometry, options)
    truth = for_protocol(truth, rules, options)
    swap_warnings = scored_truth_warnings(truth, predictions)
    predictions = with_rewritten_names(truth, predictions)
    if options.subset is None:
        truth = in_predicted_split(truth, predictions)
    if not options.ignores_classes:
        truth = with_only_class(truth, predictions, "truth_fields")
        predictions = with_only_class(predictions, truth, "pred_fields")
    # A class that the subset happens to lack is still one of the truth's.
    named = named_classes(with_checked_classes(truth, predictions), predictions)
    if options.subset is not None:
        truth, predictions = limit_to(truth, predictions, options.subset)
    try:
        scene = join_sides(truth, predictions, options)
    except InputError as error:
        if not swap_warnings:
            raise
        raise InputError("{cause} {hint}", cause=error, hint=swap_warnings[0].message) from None
    table = class_table(scene.labels, named, options)
    mix_ups = diagnose(scene, truth, predictions, table, options) if diagnoses else ()
    warnings = (*swap_warnings, *mix_ups, *scene.warnings)
    scene = filter_classes(apply_regions(replace(scene, warnings=warnings), truth), table)
    return _on_basis(scene, rules.geometry) if GEOMETRIES[rules.geometry].basis else scene


def in_geometry(
    truth: ObjectColumns, predictions: ObjectColumns, geometry: str, options: ScoringOptions
) -> tuple[ObjectColumns, ObjectColumns]:
    """Leave each side the one column of shapes that is scored, with its geometry's options."""
    own = {keyword: getattr(options, keyword) for keyword in GEOMETRIES[geometry].options}
    for name, other in GEOMETRIES.items():
        for keyword in other.options:
            if keyword not in own and getattr(options, keyword) is not None:
                raise InputError(
                    "{option} needs --geometry={geometry}.",
                    option=option_name(keyword),
                    geometry=name,
                )
    truth, predictions = (_with_scored_shapes(side, geometry) for side in (truth, predictions))
    places = truth.origin.place, predictions.origin.place
    shapes, warnings = truth.shapes.configured(predictions.shapes, places, own)
    return replace(truth, shapes=shapes, warnings=(*truth.warnings, *warnings)), predictions


def join_sides(truth: ObjectColumns, predictions: ObjectColumns, options: ScoringOptions) -> Scene:
    """Put both sides on the same images, classes and units. The rows keep their order."""
    require_scores(truth, predictions)
    truth = with_checked_classes(with_one_spelling(truth), predictions)
    images = sort_keys(truth.images.values)
    image_pairs = pair_images(truth, predictions)
    classes = pair_classes(truth, predictions, options)
    facts = ImageFacts(truth, predictions, image_pairs.known_of)
    true = Objects(
        truth.images.positions_in(images), classes.of_truth[truth.labels.codes], truth.shapes
    )
    predicted = Objects(
        positions_of(predictions.images, image_pairs.known_of, images),
        classes.of_predictions[predictions.labels.codes],
        predictions.shapes,
    )
    places = truth.origin.place, predictions.origin.place
    units = in_same_units((true, predicted), places, images, facts)
    true, predicted = units.sides
    scores = predictions.scores if len(predictions) else None
    has_scores = scores is not None or not predictions.facts.has_no_scores
    ratings = list(map(truth.frequencies.get, truth.labels.values))
    scene = Scene(
        truths=_truths(true, truth),
        predictions=_predictions(predicted, predictions),
        labels=classes.labels,
        class_numbers=classes.numbers,
        truth_origin=truth.origin,
        annotation_ids=truth.ids,
        image_labels=checked_classes(truth, images, classes.of_truth),
        frequencies=class_frequencies(ratings, classes.of_truth, len(classes.labels)),
        images=tuple(images),
        in_pixels=units.in_pixels,
        file_names={**truth.file_names, **facts.files},
        sizes=units.sizes,
        image_folder=facts.folder,
        settings=options.settings() | _settings(truth, predictions, classes.offset),
        warnings=(
            *dict.fromkeys((*truth.warnings, *predictions.warnings)),
            *image_pairs.warnings,
            *classes.warnings,
            *units.warnings,
            *score_warnings(predictions),
        ),
        has_scores=has_scores,
        has_probabilities=scores is None or are_probabilities(scores),
    )
    decided = {"class_numbering": classes.numbering, "no_scores": not has_scores}
    return scene.with_decisions({key: value for key, value in decided.items() if value})


def _on_basis(scene: Scene, geometry: str) -> Scene:
    """Turn true masks into boundaries, or the like. A mix-up shows best before that step."""
    images = (scene.images[index] for index in np.unique(scene.truths.image).tolist())
    unsized = [image for image in images if image not in scene.sizes]
    shapes = shapes_class(geometry).on_basis(scene.truths.shapes, unsized)
    settings = {**scene.settings, **shapes.settings()}
    return replace(scene, truths=replace(scene.truths, shapes=shapes), settings=settings)


def _with_scored_shapes(side: ObjectColumns, scored: str) -> ObjectColumns:
    geometry = read_geometry(scored)
    held, origin, is_file = (side.shapes, *side.more_shapes), side.origin, not side.facts.is_arrays
    # Nothing stands in for shapes that the source has, and that were not read.
    sources = {geometry, *(shapes_class(geometry).source_geometries if is_file else ())}
    may_convert = sources.isdisjoint(side.unread_geometries)
    shapes = choose_shapes(held, geometry, origin.place, may_convert=may_convert)
    if shapes is not None and not shapes.lacks_outline().any():
        return replace(side, shapes=shapes, more_shapes=())
    if shapes is None or shapes.lacks_outline().all():
        is_library = option_name("geometry") == "geometry"
        hint = Message("If read_truth or read_predictions read it, give them the geometry too.")
        raise InputError(
            "{name} has no {shapes}, which --geometry={geometry} needs on both sides. Give input "
            "that holds them, or --geometry=box. {hint}",
            name=origin.name,
            shapes=GEOMETRIES[geometry].title,
            geometry=scored,
            hint=hint if is_file and is_library else "",
        )
    shapes, warning = fill_outlines(shapes, held, origin.name, origin.place)
    return replace(side, shapes=shapes, more_shapes=(), warnings=(*side.warnings, warning))


def _truths(true: Objects, truth: ObjectColumns) -> Truths:
    difficult, unmarked = true.shapes.unlabelled(), np.zeros(len(true), bool)
    return Truths(
        true.image,
        true.label,
        true.shapes,
        _areas(truth.area, true.shapes, type(true.shapes).true_areas),
        unmarked if truth.iscrowd is None else truth.iscrowd,
        difficult if truth.difficult is None else difficult | truth.difficult,
        unmarked if truth.ignore is None else truth.ignore,
        unmarked if truth.is_copy is None else truth.is_copy,
        np.arange(len(true)),
    )


def _predictions(predicted: Objects, predictions: ObjectColumns) -> Predictions:
    return Predictions(
        predicted.image,
        predicted.label,
        predicted.shapes,
        np.ones(len(predicted)) if predictions.scores is None else predictions.scores,
        _areas(predictions.result_area, predicted.shapes, type(predicted.shapes).areas),
        np.zeros(len(predicted), bool),
    )


def _areas(stated: Floats | None, shapes: Shapes, measure: Callable[[Shapes], Floats]) -> Floats:
    """Give each shape's area. Measuring masks takes time, so stated areas are not measured."""
    if stated is None:
        return measure(shapes)
    areas, unstated = stated.copy(), np.flatnonzero(np.isnan(stated))
    areas[unstated] = measure(shapes.take(unstated))
    return areas


def _settings(truth: ObjectColumns, predictions: ObjectColumns, offset: int) -> dict[str, Any]:
    sides = {"truth_fields": truth, "pred_fields": predictions}
    return {
        **truth.shapes.settings(),
        "truth_format": truth.origin.format,
        "pred_format": predictions.origin.format,
        "truth_boxes": truth.shapes.layout,
        "pred_boxes": predictions.shapes.layout,
        **{name: side.origin.fields for name, side in sides.items() if side.origin.fields},
        "class_offset": offset,
    }
