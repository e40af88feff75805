"""Pairing two sets of objects, of which neither is the truth."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.comparison.pairs import (
    CHANGED_CLASS,
    CROSSED_THRESHOLD,
    MARGIN,
    ONLY_A,
    ONLY_B,
    SAME,
    AgreementOptions,
    Partners,
    disjoint_warnings,
    side_by_side,
)
from hitmiss.detection.boxes import Boxes
from hitmiss.detection.examples import SceneImages, shapes_at
from hitmiss.detection.image_pairing import image_list, with_image_keys, with_rewritten_names
from hitmiss.detection.options import DetectionOptions
from hitmiss.detection.prepare import prepare_scene
from hitmiss.detection.reading import read_boxes, read_sides
from hitmiss.detection.scene import Predictions, Scene
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Pairs, Search
from hitmiss.inputs.images import pair_names
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.report.views import Example, Role, Shape

_DEFAULT_SCORE = 0.25
_ONLY_FOR_AP = ("scores-truncated", "image-sizes", "annotation-id", "ignore-field", "area-mismatch")
_MAX_DRAWN = 100


def pair_objects(a: Any, b: Any, options: AgreementOptions) -> Partners:
    """Read both sides, and give each object that reaches the threshold its partner."""
    scene, sides = _read_scene(a, b, options)
    scores = np.concatenate([side.score[~np.isnan(side.score)] for side in sides])
    threshold = options.score
    if threshold is None and len(scores) and are_probabilities(scores):
        threshold = _DEFAULT_SCORE
    cut = -np.inf if threshold is None else threshold
    first, second = (side.take(np.flatnonzero(~(side.score < cut - MARGIN))) for side in sides)
    rows, outcome, iou = _match(first, second, options.iou, cut)
    order = np.lexsort((outcome, _at(first, second, rows, "image", -1).max(axis=1)))
    rows, outcome, iou = rows[order], outcome[order], iou[order]
    item = _at(first, second, rows, "image", -1).max(axis=1)
    used = ([scene.labels[label] for label in np.unique(side.label)] for side in (first, second))
    warnings = (each for each in scene.warnings if each.code not in _ONLY_FOR_AP)
    bounds = (np.vstack([side.shapes.bounds(), [np.nan] * 4]) for side in (first, second))
    return Partners(
        items=[scene.file_names.get(image, image) for image in scene.images],
        labels=scene.labels,
        item=item,
        outcome=outcome,
        label=_at(first, second, rows, "label", -1),
        score=_at(first, second, rows, "score", np.nan),
        iou=iou,
        boxes=side_by_side(each[own] for each, own in zip(bounds, rows.T, strict=True)),
        settings={
            "geometry": scene.settings["geometry"],
            "iou": options.iou,
            "measure": first.shapes.measure.title,
            "score": threshold if len(scores) else None,
            "is_cut": bool(len(scores) and scores.min() >= cut > -np.inf),
        },
        warnings=(*warnings, *disjoint_warnings(*used)),
        images=SceneImages(scene),
        draw=partial(_draw, scene, (first, second), rows, item, outcome),
    )


def _read_scene(a: Any, b: Any, options: AgreementOptions) -> tuple[Scene, list[Predictions]]:
    """Put both sides on the same images, classes and units. A missing score is NaN."""
    rules = options.as_type(DetectionOptions)
    read = [_read_side(source, name, rules) for source, name in ((a, "A"), (b, "B"))]
    # The side that says more about its classes and images takes the place of the truth.
    knows = [
        (side.has_class_names, side.facts.classes_are_positions, bool(side.file_names))
        for side in (boxes._columns for boxes, _has_scores in read)
    ]
    step = -1 if knows[1] > knows[0] else 1
    (lead, lead_has_scores), (other, other_has_scores) = read[::step]
    geometry = rules.geometry or rules.chosen_geometry
    rules = replace(rules, geometry=geometry, pred_format=None, pred_boxes=None, pred_fields=None)
    first, second, geometry, _decided = read_sides(lead, other, rules)
    rules = replace(rules, geometry=rules.geometry or geometry)
    scores = first.scores if lead_has_scores else None
    first, second = _on_all_images(first, second)
    first = replace(first, scores=None, splits={}, ignored_regions=None, image_labels=None)
    if second.scores is None:
        second = replace(second, scores=np.ones(len(second)))
    scene = prepare_scene(first, second, rules.rules(), rules, diagnoses=False)
    true, found = scene.truths, scene.predictions
    own = np.full(len(true), np.nan) if scores is None else scores[true.source_row]
    sides = [
        Predictions(true.image, true.label, true.shapes, own, true.area, true.ignore),
        found if other_has_scores else replace(found, score=found.score * np.nan),
    ]
    if true.shapes.has_joints:
        sides = [_as_true_poses(side, scene.settings["sigmas"]) for side in sides]
    return scene, sides[::step]


def _read_side(source: Any, name: str, options: DetectionOptions) -> tuple[Boxes, bool]:
    """Read a model's output, or else a person's labels. Also say whether its scores count."""
    reading = options.for_side("pred")
    read = partial(read_boxes, source, is_open=not options.chosen_geometry)
    is_path = isinstance(source, str | PathLike)
    try:
        boxes = read(reading)
    except InputError as error:
        with suppress(InputError):
            if (labels := read(replace(reading, predictions=False))).scores is None and len(labels):
                return labels, False
        raise error from None
    side = boxes._columns
    if is_path and (side.scores is None or side.facts.is_labelling_tool):
        with suppress(InputError):
            if len(labels := read(replace(reading, predictions=False))):
                return labels, False
    if not is_path and not isinstance(source, Boxes):
        side = replace(side, origin=replace(side.origin, name=name))
    return Boxes._from_columns(side, boxes._reopener, boxes._rows), side.scores is not None


def _on_all_images(first: ObjectColumns, second: ObjectColumns) -> list[ObjectColumns]:
    """Give the second side the first one's ids, and the first the images that it lacks."""
    second = with_rewritten_names(first, second)
    known_of, warnings = pair_names(image_list(first), image_list(second))
    if len(first) and len(second) and not known_of:
        names = [format_some(image_list(side).names().values(), 3) for side in (first, second)]
        warning = InputWarning(
            "wrong-images",
            "{first} and {second} share no image: one has {these}, and the other {those}. Name "
            "the images alike.",
            first=first.origin.name,
            second=second.origin.name,
            these=names[0],
            those=names[1],
        )
        warnings += (warning,)
    keys = {key: known_of.get(key, name) for key, name in image_list(second).names().items()}
    images, warnings = first.images.with_values(keys.values()), (*first.warnings, *warnings)
    return [
        replace(first, images=images, warnings=warnings),
        replace(with_image_keys(second, keys), file_names={}),
    ]


def _as_true_poses(side: Predictions, sigmas: tuple[float, ...]) -> Predictions:
    """Let poses be measured against. A person's with no joint go, and a model's count whole."""
    poses: Any = side.shapes
    is_blank, is_drawn = poses.unlabelled(), np.isnan(side.score)
    poses = replace(poses, sigmas=sigmas, visibility=poses.visibility + is_blank[:, None])
    return replace(side, shapes=poses).take(np.flatnonzero(~(is_blank & is_drawn)))


def _overlaps(a: Predictions, b: Predictions, min_iou: float) -> Pairs:
    def measure(one: Predictions, other: Predictions) -> Pairs:
        areas = other.shapes.true_areas() if other.shapes.has_joints else other.area
        return overlapping_pairs(
            one.shapes, other.shapes, Search(one.image, other.image, areas, min_iou)
        )

    pairs = measure(a, b)
    if not a.shapes.has_joints:
        return pairs
    # OKS depends on which pose is the true one. A pair comes twice, and the higher one is taken.
    back = measure(b, a)
    columns = zip(pairs, (back.truth, back.prediction, back.iou), strict=True)
    return Pairs._make(map(np.concatenate, columns))


def _match(a: Predictions, b: Predictions, min_iou: float, cut: float) -> tuple[Ints, Ints, Array]:
    """Match by falling IoU. Gives (pairs, 2) rows with -1 for none, their outcomes and IoUs."""
    pairs = _overlaps(a, b, min_iou)
    is_kept = [~(side.score < cut) for side in (a, b)]
    kept = is_kept[0][pairs.prediction].astype(int) + is_kept[1][pairs.truth]
    is_alike = a.label[pairs.prediction] == b.label[pairs.truth]
    kinds = np.select(
        [(kept == 2) & is_alike, kept == 2, (kept == 1) & is_alike],
        [SAME, CHANGED_CLASS, CROSSED_THRESHOLD],
        -1,
    )
    # Of equal overlaps, each side's objects prefer the closer score, and then the earlier row.
    gaps = np.nan_to_num(np.abs(a.score[pairs.prediction] - b.score[pairs.truth]))
    order = np.lexsort((pairs.truth, pairs.prediction, gaps, -pairs.iou, kinds))
    order = order[kinds[order] >= 0]
    in_a, in_b, chosen = set(), set(), []
    candidates = (each.tolist() for each in (order, pairs.prediction[order], pairs.truth[order]))
    for pair, one, other in zip(*candidates, strict=True):
        if one not in in_a and other not in in_b:
            in_a.add(one)
            in_b.add(other)
            chosen.append(pair)
    pairs = pairs.take(taken := np.array(chosen, np.int64))
    only_a = np.setdiff1d(np.flatnonzero(is_kept[0]), pairs.prediction)
    only_b = np.setdiff1d(np.flatnonzero(is_kept[1]), pairs.truth)
    rows = side_by_side(
        [
            np.concatenate([pairs.prediction, only_a, np.full(len(only_b), -1)]),
            np.concatenate([pairs.truth, np.full(len(only_a), -1), only_b]),
        ]
    )
    alone = np.repeat([ONLY_A, ONLY_B], [len(only_a), len(only_b)])
    return rows, np.append(kinds[taken], alone), np.append(pairs.iou, alone * np.nan)


def _at(a: Predictions, b: Predictions, rows: Ints, column: str, absent: float) -> Any:
    """Give a column's (pairs, 2) values."""
    columns = (np.append(getattr(side, column), absent) for side in (a, b))
    return side_by_side(values[own] for values, own in zip(columns, rows.T, strict=True))


def _draw(
    scene: Scene, sides: tuple[Predictions, ...], rows: Ints, item: Ints, outcome: Ints, image: int
) -> Example:
    """Show what differs on one image in each side's colour, and what agrees once, in the back."""
    shown = np.flatnonzero(item == image)
    same, others = (
        rows[shown[(outcome[shown] == SAME) == it]][:_MAX_DRAWN] for it in (True, False)
    )
    parts: list[tuple[Role, str, int, Ints]] = [
        ("ignored", "", 0, same),
        ("truth", "A", 0, others),
        ("predicted", "B", 1, others),
    ]
    shapes: list[Shape] = [
        shape._replace(role=role, model=name)
        for role, name, side, pairs in parts
        for shape in shapes_at(scene, sides[side], pairs[:, side])
        if shape
    ]
    return Example(image, shapes)
