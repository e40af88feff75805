"""A detector's examples: boxes, each in a frame of the album."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hitmiss.base.sorting import count_earlier_equals, stable_order
from hitmiss.base.table import Table
from hitmiss.detection.cells import NO_BOX, Entries
from hitmiss.detection.listings import box_table
from hitmiss.detection.result import DetectionResult
from hitmiss.report.html.album import Album
from hitmiss.report.html.examples import MOST_PER_CELL, Picks, choose_examples
from hitmiss.report.html.stops import Stop
from hitmiss.report.wording import printable


def describe_boxes(
    result: DetectionResult, stops: Sequence[Stop], start: int, most: int, album: Album
) -> dict[str, Any]:
    examples = choose_examples([_picks(result, stop.score) for stop in stops], most)
    fields = np.array([stay.example for stay in examples.stays]).reshape(-1, 7).T
    (prediction, truth, image, row, column), ious = fields[1:-1].astype(np.int64), fields[-1]
    entries = Entries(prediction, truth, np.where(ious < 0, np.nan, ious), image, row, column)
    # Pictures go first to the mistakes at the threshold in use.
    urgency = [
        stay.rank + MOST_PER_CELL * (not stay.first <= start <= stay.last)
        for stay in examples.stays
    ] + MOST_PER_CELL // 2 * (row == column)
    boxes = box_table(result._match.scene, entries)
    columns = {
        "row": entries.truth_class.tolist(),
        "column": entries.predicted_class.tolist(),
        **examples.stop_columns(),
        **_box_columns(boxes, urgency.tolist(), album),
    }
    return {"examples": columns, "examplesPerCell": examples.per_cell}


def describe_objects(objects: Table, album: Album) -> dict[str, Any]:
    """True objects alone, such as those that a model fixed."""
    labels = list(map(printable, objects["truth"]))
    return {"label": labels, **_box_columns(objects, range(len(objects)), album)}


def _picks(result: DetectionResult, score: float | None) -> Picks:
    """Each example leads with its place in the order of `result.examples`."""
    scene, entries = result._match.scene, result._entries(score)
    missed = entries.prediction == NO_BOX
    place = np.where(missed, len(scene.predictions) + entries.image, entries.prediction)
    order = stable_order(place)
    cells = entries.truth_class * (len(scene.labels) + 1) + entries.predicted_class
    ranks = count_earlier_equals(cells[order])
    rows = order[ranks < MOST_PER_CELL]
    prediction, truth, iou, image, row, column = entries.take(rows)
    fields = (place[rows], prediction, truth, image, row, column, np.nan_to_num(iou, nan=-1))
    examples = zip(*(field.tolist() for field in fields), strict=True)
    return dict(zip(examples, ranks[ranks < MOST_PER_CELL].tolist(), strict=True))


def _box_columns(boxes: Table, urgency: Sequence[int], album: Album) -> dict[str, list[Any]]:
    names = ("frame", "window", "truthBox", "predictedBox", "score", "iou")
    rows = [
        (
            *album.place(row["image"], row["truth_box"], row.get("predicted_box"), urgent),
            *(round(row.get(name, math.nan), 3) for name in ("score", "iou")),
        )
        for row, urgent in zip(boxes, urgency, strict=True)
    ]
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
