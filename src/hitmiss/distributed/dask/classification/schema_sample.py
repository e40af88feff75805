"""A few rows that stand for a whole table of labels.

Which column holds what, and what the classes are, depends on the labels in the whole table. So the
columns get their roles once, from a sample that has every label. Each partition is then read with
that sample below its own rows, which gives all of them the same classes.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.limits import MAX_CLASSES
from hitmiss.classification.classes import DeclaredClasses
from hitmiss.classification.evaluate import evaluate_columns
from hitmiss.classification.label_rules import dropped_truths
from hitmiss.classification.options import ClassificationOptions
from hitmiss.classification.result import ClassificationResult
from hitmiss.distributed.dask.tables import as_sheet
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.formats.classification.files import columns_from_sheet, join_sides
from hitmiss.formats.classification.roles import ColumnRoles
from hitmiss.formats.classification.tables import read_predictions, read_truth
from hitmiss.formats.tables import read_sheet
from hitmiss.formats.tables.cells import parse_label

# For the warnings that judge the scores.
_SPREAD_ROWS = 1000


class LabelJob(NamedTuple):
    name: str
    options: ClassificationOptions
    rows_per_task: int

    def evaluate(self, columns: SampleColumns) -> ClassificationResult:
        """With stand-in weights, since a part of a table may well weigh nothing."""
        weights = None if columns.weights is None else np.ones(len(columns.weights))
        columns = replace(columns, weights=weights, ids=None)
        return evaluate_columns(columns, self.options)


class Schema(NamedTuple):
    """What every partition needs to know of the whole table."""

    sample: Any
    """A frame whose index is each row's partition and place in it."""
    roles: dict[str, list[str]]
    result: ClassificationResult
    """The sample's, which has the whole table's classes."""


def label_columns(frame: Any, job: LabelJob) -> dict[str, int]:
    """The position of each side's column of single labels, which its name alone decides."""
    sheet = read_sheet(frame)
    sheet.origin = replace(sheet.origin, name=job.name)
    roles = ColumnRoles(sheet, job.options)
    roles.assign_chosen("truth", "predictions")
    roles.assign_by_name("truth", usual.TRUTH, usual.EITHER_SIDE)
    roles.assign_by_name("predictions", usual.PREDICTED)
    return {
        role: sheet.columns.index(names[0])
        for role, names in roles.assigned.items()
        if len(names) == 1
    }


def sample_partition(frame: Any, number: int, columns: dict[str, int], job: LabelJob) -> Any:
    import pandas as pd

    index = pd.MultiIndex.from_product([[number], range(len(frame))])
    return _thinned(frame.set_axis(index), columns, job)


def merge_samples(parts: Sequence[Any], columns: dict[str, int], job: LabelJob) -> Any:
    return _thinned(_stacked(parts), columns, job)


def find_schema(sample: Any, job: LabelJob) -> Schema:
    sheet, places = read_sheet(sample), sample.index.tolist()
    sheet.origin = replace(
        sheet.origin,
        name=job.name,
        files=[f"{job.name}, partition {number}" for number, _ in places],
        first_rows=range(len(places)),
        numbers=[row for _, row in places],
    )
    columns = columns_from_sheet(sheet, job.options)
    return Schema(sample, columns.settings["columns"], job.evaluate(columns))


def read_partition(frame: Any, schema: Schema, number: int, job: LabelJob) -> SampleColumns:
    """The partition's own rows come first."""
    sheet = as_sheet(_stacked([frame, schema.sample]), job.name, number)
    roles = ColumnRoles(sheet, job.options, schema.roles)
    return join_sides(read_truth(roles), read_predictions(roles), None)


def _stacked(frames: Sequence[Any]) -> Any:
    import pandas as pd

    filled = [frame for frame in frames if len(frame)] or frames[:1]
    return pd.concat(filled, ignore_index=filled[0].index.nlevels != filled[-1].index.nlevels)


def _thinned(frame: Any, columns: dict[str, int], job: LabelJob) -> Any:
    """The first row with each label, and some rows spread evenly."""
    kept = np.zeros(len(frame), bool)
    kept[:: len(frame) // _SPREAD_ROWS + 1] = True
    # A cell may hold a list, which has no hash, and which the reader will name.
    cells = {role: frame.iloc[:, position] for role, position in columns.items()}
    labels = {role: own.map(repr) if own.dtype == object else own for role, own in cells.items()}
    parts = [np.arange(len(frame))]
    if "truth" in cells and (dropped := dropped_truths(DeclaredClasses(job.options))):
        # A label that is first predicted for a sample that is left out may come again.
        is_dropped = (
            cells["truth"].map(lambda cell: str(parse_label(str(cell))) in dropped).to_numpy(bool)
        )
        parts = [np.flatnonzero(is_dropped), np.flatnonzero(~is_dropped)]
    for own, rows in product(labels.values(), parts):
        kept[rows[~own.iloc[rows].duplicated().to_numpy()][: MAX_CLASSES + 1]] = True
    return frame[kept]
