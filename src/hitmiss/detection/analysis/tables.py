"""The match as tables: by object, by image and by joint."""

from collections.abc import Iterator

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.categorical import keys_at
from hitmiss.base.language import Message
from hitmiss.detection.analysis.cells import (
    NO_BOX,
    CellFinder,
    Entries,
    counted_at,
    entries_of,
    kept_at,
    lone_predictions,
    lone_truths,
    values_at,
)
from hitmiss.detection.analysis.suspects import KINDS, Suspects
from hitmiss.detection.matching import Match
from hitmiss.detection.protocols import ALL_SIZES
from hitmiss.detection.scene import Objects, Scene
from hitmiss.geometry.shapes import Pairs
from hitmiss.report.table import Table
from hitmiss.results.suspects import label_places

_KINDS = ("hit", "confused", "false alarm", "missed")
_OUTCOMES = (*_KINDS, "below threshold", "over cap", "ignored")
_BELOW, _CUT, _IGNORED = range(len(_KINDS), len(_OUTCOMES))
_PART_ROWS = 1 << 15


def example_table(scene: Scene, entries: Entries) -> Table:
    """List some entries of the matrix, most confident first."""
    return Table(_entry_columns(scene, entries.take(_listing_order(scene, entries))))


def outcome_parts(
    finder: CellFinder, thresholds: Floats, rows_per_part: int = _PART_ROWS
) -> Iterator[Table]:
    """List every object of both sides once, also those in no cell, in one part or more."""
    scene = finder.match.scene
    entries, outcomes = _every_object(finder, thresholds)
    order = _listing_order(scene, entries)
    # Each part passes over the images once.
    step = max(rows_per_part, 4 * len(scene.images))
    for start in range(0, max(len(order), 1), step):
        rows = order[start : start + step]
        words = keys_at(_OUTCOMES, outcomes[rows])
        yield Table(_entry_columns(scene, entries.take(rows), outcome=words))


def image_table(scene: Scene, entries: Entries) -> Table:
    """List each image's counts, most errors first."""
    cells = entries.image * len(_KINDS) + _kinds(entries)
    counts = np.bincount(cells, minlength=len(scene.images) * len(_KINDS)).reshape(-1, len(_KINDS))
    hits, confused, false_alarms, missed = counts.T
    errors = confused + false_alarms + missed
    columns = {
        **_image_columns(scene, np.arange(len(scene.images))),
        "errors": errors,
        "hits": hits,
        "confused": confused,
        "missed": missed,
        "false_alarms": false_alarms,
    }
    return Table(columns)[np.argsort(-errors, kind="stable")]


def truth_table(scene: Scene, rows: Ints) -> Table:
    """List some truths, with nothing that depends on the model."""
    return Table(
        {
            **_image_columns(scene, scene.truths.image[rows]),
            "truth": keys_at(scene.labels, scene.truths.label[rows]),
            "truth_box": _bounds(scene.truths, rows),
        }
    )


def suspect_table(scene: Scene, suspects: Suspects) -> Table:
    """List the suspect labels, each with what the model suggests and where it is written."""
    entries = entries_of(scene, Pairs(suspects.prediction, suspects.truth, suspects.iou))
    kinds, ids = keys_at(KINDS, suspects.kind), scene.annotation_ids
    columns = _entry_columns(scene, entries, "suggested", kind=kinds, suspicion=suspects.suspicion)
    rows = values_at(scene.truths.source_row, suspects.truth, NO_BOX).tolist()
    annotations = [None if ids is None or row == NO_BOX else ids.item(row) for row in rows]
    sources = [place and str(place) for place in truth_places(scene, suspects.truth)]
    return Table(columns | {"annotation": annotations, "source": sources})


def truth_places(scene: Scene, truths: Ints) -> list[Message | None]:
    """Give each truth's file and line. NO_BOX has none."""
    rows = scene.truths.source_row[truths[truths != NO_BOX]]
    places = iter(label_places(scene.truth_origin, rows))
    return [None if row == NO_BOX else next(places) for row in truths.tolist()]


def joint_table(match: Match, thresholds: Floats) -> Table:
    """Rate each joint over the hits that the thresholds keep."""
    truths, predictions = match.scene.truths, match.scene.predictions
    hits = match.hits.take(kept_at(match, thresholds)[match.hits.prediction])
    return Table(truths.shapes.joint_columns(predictions.shapes, hits, truths.area))


def _every_object(finder: CellFinder, thresholds: Floats) -> tuple[Entries, Ints]:
    """Give an entry for every object, and each one's position in `_OUTCOMES`."""
    match, counted = finder.match, finder.entries(thresholds)
    kept, uncounted = kept_at(match, thresholds), np.flatnonzero(~counted_at(match, thresholds))
    ignored_truths = np.flatnonzero(match.ignored_truths[ALL_SIZES])
    others = entries_of(match.scene, lone_predictions(uncounted), lone_truths(ignored_truths))
    reasons = np.select([~kept[uncounted], ~match.within_cap[uncounted]], [_BELOW, _CUT], _IGNORED)
    outcomes = np.concatenate([_kinds(counted), reasons, np.full(len(ignored_truths), _IGNORED)])
    return Entries._make(map(np.concatenate, zip(counted, others, strict=True))), outcomes


def _listing_order(scene: Scene, entries: Entries) -> Ints:
    """Put the most confident first, then the truths without a prediction, by image."""
    scores = values_at(scene.predictions.score, entries.prediction, -np.inf)
    return np.lexsort((entries.prediction, entries.image, -scores))


def _entry_columns(
    scene: Scene, entries: Entries, predicted: str = "predicted", **more: Array
) -> dict[str, Array]:
    """`predicted` names the predictions' columns, and `more` come after the image's."""
    return {
        **_image_columns(scene, entries.image),
        **more,
        "truth": keys_at(scene.labels, entries.truth_class),
        predicted: keys_at(scene.labels, entries.predicted_class),
        "score": values_at(scene.predictions.score, entries.prediction, np.nan),
        "iou": entries.iou,
        "truth_box": _bounds(scene.truths, entries.truth),
        f"{predicted}_box": _bounds(scene.predictions, entries.prediction),
    }


def _kinds(entries: Entries) -> Ints:
    """Give each entry's position in `_KINDS`."""
    confused = entries.truth_class != entries.predicted_class
    return np.select([entries.prediction == NO_BOX, entries.truth == NO_BOX, confused], [3, 2, 1])


def _image_columns(scene: Scene, images: Ints) -> dict[str, Array]:
    file_names = [scene.file_names.get(image) for image in scene.images]
    return {"image": keys_at(scene.images, images), "file_name": keys_at(file_names, images)}


def _bounds(objects: Objects, rows: Ints) -> Floats:
    present = rows != NO_BOX
    bounds = objects.shapes.take(rows[present]).bounds()
    return values_at(bounds, np.where(present, np.cumsum(present) - 1, NO_BOX), np.nan)
