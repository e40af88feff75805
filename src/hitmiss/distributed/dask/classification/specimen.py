"""A few rows that stand for a whole table of labels.

Which column holds what, and what the classes are, depends on the labels that a reader sees. Each
partition is read with the specimen's rows below its own, so that all are read alike.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.limits import MAX_CLASSES
from hitmiss.classification.classes import Declared
from hitmiss.classification.evaluate import evaluate_columns
from hitmiss.classification.result import ClassificationResult
from hitmiss.distributed.dask.tables import as_sheet
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.formats.classification.roles import Roles, TableOptions
from hitmiss.formats.classification.samples import from_sheet
from hitmiss.formats.tables import read_sheet
from hitmiss.results.result import Score

# For the warnings that judge the scores.
_SPREAD_ROWS = 1000


class Job(NamedTuple):
    name: str
    options: TableOptions
    declared: Declared
    score: Score | None
    beta: float
    rows_per_task: int

    def evaluate(self, columns: SampleColumns) -> ClassificationResult:
        """With stand-in weights, since a part of a table may well weigh nothing."""
        weights = None if columns.weights is None else np.ones(len(columns.weights))
        columns = replace(columns, weights=weights, ids=None)
        return evaluate_columns(columns, self.declared, score=self.score, beta=self.beta)


def specimen_of(frame: Any, number: int, job: Job) -> Any:
    """A frame whose index is each row's partition and place in it."""
    import pandas as pd

    index = pd.MultiIndex.from_product([[number], range(len(frame))])
    return _thinned(frame.set_axis(index), job)


def merge_specimens(job: Job, parts: Sequence[Any]) -> Any:
    return _thinned(_stacked(parts), job)


def evaluate_specimen(specimen: Any, job: Job) -> ClassificationResult:
    sheet, places = read_sheet(specimen), specimen.index.tolist()
    sheet.origin = replace(
        sheet.origin,
        name=job.name,
        files=[f"{job.name}, partition {number}" for number, _ in places],
        first_rows=range(len(places)),
        numbers=[row for _, row in places],
    )
    return job.evaluate(from_sheet(sheet, job.options))


def read_partition(frame: Any, specimen: Any, number: int, job: Job) -> SampleColumns:
    """The partition's own rows come first."""
    return from_sheet(as_sheet(_stacked([frame, specimen]), job.name, number), job.options)


def _stacked(frames: Sequence[Any]) -> Any:
    import pandas as pd

    filled = [frame for frame in frames if len(frame)] or frames[:1]
    return pd.concat(filled, ignore_index=filled[0].index.nlevels != filled[-1].index.nlevels)


def _thinned(frame: Any, job: Job) -> Any:
    """The first row with each label, and some rows spread evenly."""
    kept = np.zeros(len(frame), bool)
    kept[:: len(frame) // _SPREAD_ROWS + 1] = True
    for position in _label_columns(frame, job):
        labels = frame.iloc[:, position]
        # A cell may hold a list, which has no hash, and which the reader will name.
        repeated = (labels.map(repr) if labels.dtype == object else labels).duplicated().to_numpy()
        kept[np.flatnonzero(~repeated)[: MAX_CLASSES + 1]] = True
    return frame[kept]


def _label_columns(frame: Any, job: Job) -> list[int]:
    """The columns of single labels, which are found by name alone."""
    sheet, options = read_sheet(frame), job.options
    sheet.origin = replace(sheet.origin, name=job.name)
    roles = Roles(sheet, options)
    roles.claim("truth", options.truth_column)
    roles.claim("predictions", options.pred_column)
    sides = (
        roles.recognise("truth", "--truth-column", usual.TRUTH, usual.EITHER_SIDE),
        roles.recognise("predictions", "--pred-column", usual.PREDICTED),
    )
    return [sheet.columns.index(columns[0]) for columns in sides if len(columns) == 1]
