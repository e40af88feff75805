"""A detector's examples: boxes, each in a frame of the album."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hitmiss.base.sorting import count_earlier_equals
from hitmiss.base.table import Table
from hitmiss.base.wording import printable
from hitmiss.detection.analysis.cells import Entries
from hitmiss.detection.analysis.listings import box_table
from hitmiss.detection.result import DetectionResult
from hitmiss.report.html.album import Album
from hitmiss.report.html.examples import MOST_PER_CELL, Picks, choose_examples
from hitmiss.report.html.stops import Stop


def describe_boxes(
    result: DetectionResult, stops: Sequence[Stop], start: int, most: int, album: Album
) -> dict[str, Any]:
    stays, per_cell = choose_examples([_picks(result, stop.score) for stop in stops], start, most)
    fields = np.array([stay.example for stay in stays]).reshape(-1, 6).T
    (prediction, truth, image, row, column), ious = fields[:-1].astype(np.int64), fields[-1]
    entries = Entries(prediction, truth, np.where(ious < 0, np.nan, ious), image, row, column)
    rank, first, last = (
        np.array([getattr(stay, name) for stay in stays]) for name in ("rank", "first", "last")
    )
    # Pictures go first to the mistakes at the threshold in use.
    urgency = rank + MOST_PER_CELL * (((start < first) | (last < start)) + (row == column) / 2)
    place = {"row": row, "column": column, "first": first, "last": last}
    boxes = box_table(result._match.scene, entries, urgency=urgency, **place)
    columns = {name: boxes[name].tolist() for name in place}
    columns |= _box_columns(boxes, boxes["urgency"].astype(int).tolist(), album)
    return {"examples": columns, "examplesPerCell": per_cell}


def describe_objects(objects: Table, album: Album) -> dict[str, Any]:
    """True objects alone, such as those that a model fixed."""
    labels = list(map(printable, objects["truth"]))
    return {"label": labels, **_box_columns(objects, range(len(objects)), album)}


def _picks(result: DetectionResult, score: float | None) -> Picks:
    """Largest cell first, each in the order of `result.examples`.

    No IoU is written as -1, since NaN would not equal itself.
    """
    scene, entries = result._match.scene, result._entries(score)
    entries = entries.take(box_table(scene, entries, at=np.arange(len(entries.iou)))["at"])
    cells = entries.truth_class * (len(scene.labels) + 1) + entries.predicted_class
    ranks = count_earlier_equals(cells)
    _, cell_of, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(ranks < MOST_PER_CELL)
    rows = rows[np.argsort(-sizes[cell_of[rows]], kind="stable")]
    prediction, truth, iou, image, row, column = entries.take(rows)
    fields = (prediction, truth, image, row, column, np.nan_to_num(iou, nan=-1))
    examples = zip(*(field.tolist() for field in fields), strict=True)
    return dict(zip(examples, ranks[rows].tolist(), strict=True))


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
