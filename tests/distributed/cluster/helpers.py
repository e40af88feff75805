"""Tables for cluster runs, and the part of a report that a cluster gives."""

from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import WorkerPlugin

import hitmiss as hm
from hitmiss.distributed import evaluate_detection

CORNERS = ["xmin", "ymin", "xmax", "ymax"]


def as_frames(images, seed=0):
    """Truth and predictions with their rows in random order. Empty images get a row too."""
    truth, predictions = [], []
    for target, found in images:
        key = target["image_id"]
        marks = {name: target[name].astype(float) for name in ("iscrowd", "difficult", "area")}
        rows = _rows(key, target, **marks)
        truth.append(rows if len(rows) else pd.DataFrame({"image": [key]}))
        predictions.append(_rows(key, found, score=found["scores"]))
    return [
        pd.concat([part for part in side if len(part)]).sample(frac=1, random_state=seed)
        for side in (truth, predictions)
    ]


def _rows(key, side, **more):
    corners = dict(zip(CORNERS, side["boxes"].T, strict=True))
    return pd.DataFrame({"image": key, "label": side["labels"], **corners, **more})


def partitioned(frame, cuts):
    """A Dask frame that is cut at the given rows, or into that many even parts."""
    parts = [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), cuts)]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda index: parts[index], range(len(parts)), meta=frame.iloc[:0])


def on_dask(truth, predictions, rows_per_task=80, **options):
    sides = partitioned(truth, 2), partitioned(predictions, 3)
    return evaluate_detection(*sides, rows_per_task=rows_per_task, **options)


def check(truth, predictions, rows_per_task=80, **options):
    """A cluster's result, which must equal one machine's to the last bit."""
    result = on_dask(truth, predictions, rows_per_task, **options)
    assert_same(result, hm.evaluate_detection(truth, predictions, **options))
    return result


def codes(result):
    return [warning.code for warning in result.warnings]


def write_parquet(frame, folder, files=3):
    """The folder of several files, and one file with the same rows."""
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), files)):
        frame.iloc[rows].to_parquet(folder / f"part.{number}.parquet", index=False)
    frame.to_parquet(folder.with_suffix(".parquet"), index=False)
    return folder, folder.with_suffix(".parquet")


def shared_part(report):
    """A single machine's JSON report, less what needs every score."""
    rowwise = {"image_roc", "froc", "error_types", "worst_images", "calibration", "macro_roc"}
    rowwise |= {"froc_scores", "truth_checksum"}
    classes = [row | {"threshold_text": None} for row in report["classes"]]
    kept = {name: section for name, section in report.items() if name not in rowwise}
    settings = report["settings"] | {"score_text": None}
    if "joints" in kept:
        # Only these are summed in another order.
        kept["joints"] = [
            row | {"similarity": round(row["similarity"], 12)} for row in kept["joints"]
        ]
    return kept | {"best_threshold": None, "classes": classes, "settings": settings}


def assert_same(cluster, single, tolerance=None):
    """Results or their reports. Warnings name their tables differently, so their codes count."""
    found, expected = (
        dict(
            _leaves(
                shared_part(report if isinstance(report, dict) else report.to_dict(details=False))
            )
        )
        for report in (cluster, single)
    )
    assert found == (expected if tolerance is None else pytest.approx(expected, abs=tolerance))


def _leaves(value, path=""):
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from () if key == "message" else _leaves(item, f"{path}/{key}")
    else:
        yield path, repr(value) if isinstance(value, dict | list) else value


class Killer(WorkerPlugin):
    """Kills the first worker that starts its second task of some name, with all that it holds."""

    name = "killer"

    def __init__(self, task_name, marker):
        self.task_name, self.marker, self.started = task_name, Path(marker), 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing" and self.task_name in str(key)
        if self.started == 2:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            psutil.Process().kill()
