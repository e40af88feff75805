"""A classifier on Dask: one machine's steps on each partition.

The steps first run on a sample that has every label. That run decides what the options leave open.
Each partition then gets the decisions as stated options, and is read with the sample below its own
rows, which gives all of them the same columns and classes. At the end the evidence is weighed: on
the sample, and for the order of the scores on the counts of all partitions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, product
from operator import add
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.classification.assemble import usable_weights
from hitmiss.classification.classes import DeclaredClasses
from hitmiss.classification.counts import Totals
from hitmiss.classification.evaluate import evaluate_columns
from hitmiss.classification.label_rules import dropped_truths
from hitmiss.classification.options import ClassificationOptions
from hitmiss.classification.ranking import Areas
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import Samples, average_areas
from hitmiss.classification.scales import scale_of
from hitmiss.classification.score_checks import (
    Tallies,
    best_columns,
    effective_sizes,
    squared_support,
)
from hitmiss.distributed.dask.merging import (
    ClusterResult,
    add_up,
    by_score_range,
    of_a_part,
)
from hitmiss.distributed.dask.tasks import (
    Frame,
    TableOptions,
    Task,
    as_sheet,
    extreme_rows,
    fetch,
    keep,
    open_table,
    partition_name,
    reduce,
    require_supported,
    running_on,
    stacked,
    task,
    unzip,
)
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.files import columns_from_sheet
from hitmiss.formats.tables.cells import parse_label
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.metrics.rates import ratio

_SPREAD_ROWS = 1000


@dataclass(frozen=True)
class ClassificationArguments(TableOptions, ClassificationOptions):
    table: Any = declare(
        REQUIRED,
        "A Parquet file, a folder or glob of them, or a Dask data frame, with a row per sample "
        "that holds both the truth and the prediction.",
    )


class _Job(NamedTuple):
    name: str
    options: ClassificationOptions


class _Reading(NamedTuple):
    """What every partition must have in common with the sample."""

    labels: list[Any]
    settings: dict[str, Any]
    scale: str | None
    """That of the scores, where it has decided the threshold."""


@with_options(ClassificationArguments)
def evaluate_classification(arguments: ClassificationArguments) -> ClusterResult:
    """Evaluate a classifier on Dask. An option that needs a single machine is refused by name.

    Returns:
        A result with the summary, the per-class figures and the matrix, but not the samples.
    """
    options = arguments.as_type(ClassificationOptions)
    require_supported(options)
    with running_on(arguments.client):
        name, frames = open_table(arguments.table, "table")
        frames, job = keep(frames), task(_Job(name, options))
        (rows,) = fetch(reduce(_sample, [task(_sample)([frame], job) for frame in frames], job))
        sample = _evaluate(rows, _Job(name, options))[0]
        # Only what one more row could overturn stays open, for each partition to confirm: that
        # rows are one-hot, and that no score is negative.
        is_multi_label = sample._samples.kind == "multilabel"
        stated = replace(options, score=sample.score, multi_label=is_multi_label)
        if sample._settings().get("score_rule") == "best":
            raise InputError(
                "{name}: the scores lie outside 0-1, so the threshold must be chosen on the data, "
                "which needs a single machine. Give --score a number.",
                name=name,
            )
        reading = _reading(_evaluate(rows, _Job(name, stated))[0], options.score is None)
        shared = task((rows, _Job(name, stated), reading))
        parts = keep(
            [task(_evaluate_part)(frame, part, shared) for part, frame in enumerate(frames)]
        )
        # The workers can now drop each partition as soon as they have counted it.
        del frames
        rankings, counts = unzip(parts)
        (total,) = fetch(reduce(add_up, counts))
        usable_weights(np.array([total["weight"]], np.float64))
        summary, per_class = _score_figures(
            sample._samples, total, rankings, arguments.rows_per_task
        )
    sizes = effective_sizes(total["support"], total["squares"])
    whole = Tallies(total["best_columns"], per_class.get("roc_auc", sizes * np.nan), sizes)
    sample = _evaluate(rows, _Job(name, options), whole)[0]
    source, matrix = sample._samples, total["matrix"]
    counted = matrix, source.kind, source.positive, total["samples"], source.is_weighted
    totals = Totals(*counted, ignored=total["rows"] - total["samples"])
    keys = replace(sample, _source=totals, _score=None)._task_keys(matrix, False)
    warnings = sample.warnings if len(rows) == total["rows"] else map(of_a_part, sample.warnings)
    result = ClusterResult.like(
        sample,
        _matrix=matrix,
        _summary=summary,
        _per_class=per_class,
        _keys=keys,
        warnings=tuple(warnings),
    )
    return result._settled(options)


def _sample(frames: Sequence[Frame], job: _Job) -> Frame:
    """Keep the first row with each label, the extreme rows, and some that are spread evenly."""
    frame = stacked(frames)
    roles = usual.ColumnRoles(as_sheet(frame, job.name), job.options)
    roles.assign_chosen("truth", "predictions")
    roles.assign_by_name("truth", usual.TRUTH, usual.EITHER_SIDE)
    roles.assign_by_name("predictions", usual.PREDICTED)
    single = {role: names[0] for role, names in roles.assigned.items() if len(names) == 1}
    cells = {role: frame.iloc[:, roles.sheet.columns.index(name)] for role, name in single.items()}
    groups = [np.arange(len(frame))]
    if "truth" in cells and (dropped := dropped_truths(DeclaredClasses(job.options))):
        # A label that is first predicted for a sample that is left out may come again.
        truth = cells["truth"].map(str) if cells["truth"].dtype == object else cells["truth"]
        found = [cell for cell in truth.unique() if str(parse_label(str(cell))) in dropped]
        is_dropped = truth.isin(found).to_numpy(bool)
        groups = [np.flatnonzero(is_dropped == flag) for flag in (True, False)]
    kept = np.zeros(len(frame), bool)
    kept[:: -(len(frame) // _SPREAD_ROWS + 1)] = True
    for rows in groups:
        kept[rows[extreme_rows(frame.iloc[rows])]] = True
    # A cell may hold a list, which has no hash, and which the reader will name.
    labels = [own.map(repr) if own.dtype == object else own for own in cells.values()]
    for own, rows in product(labels, groups):
        kept[rows[~own.iloc[rows].duplicated().to_numpy()][: MAX_CLASSES + 1]] = True
    return frame[kept]


def _evaluate(
    frame: Frame, job: _Job, checks: bool | Tallies = False
) -> tuple[ClassificationResult, Floats | None]:
    """Evaluate some rows with their weights set aside, since those may well add up to nothing."""
    columns = columns_from_sheet(as_sheet(frame, job.name), job.options)
    ones = None if columns.weights is None else np.ones(len(frame))
    plain = replace(columns, weights=ones, ids=None)
    return evaluate_columns(plain, job.options, checks=checks), columns.weights


def _reading(result: ClassificationResult, with_scale: bool) -> _Reading:
    scores = result._samples.scores if with_scale and result.score is not None else None
    return _Reading(result.labels, result._settings(), None if scores is None else scale_of(scores))


def _evaluate_part(
    frame: Frame, number: int, shared: tuple[Frame, _Job, _Reading]
) -> tuple[Frame, dict[str, Any]]:
    """Give a partition's ranking, if it has scores, and its counts."""
    sample, job, reading = shared
    result, weights = _evaluate(stacked([frame, sample]), job)
    if _reading(result, reading.scale is not None) != reading:
        raise InputError(
            "{place}: has a class, or needs a reading, that a sample of the whole table does not "
            "show. List every class, name every column, and state how to read them, with "
            "--multi-label=True, --raw-scores=True or --score. Or evaluate on a single machine.",
            place=partition_name(job.name, number),
        )
    own = np.flatnonzero(result._samples.keys < len(frame))
    if weights is not None:
        weights = weights[result._samples.keys[own]]
        weights = usable_weights(weights) if weights.any() else weights.astype(np.int64)
    samples, decided = (
        replace(each.take(own), weights=weights)
        for each in (result._samples, result._with_predictions)
    )
    weight = len(own) if weights is None else weights.sum()
    top = samples.top_k_accuracies() if None in _subjects(samples) else {}
    return stacked(list(_steps(samples)) or [frame[:0]]), {
        "matrix": decided.confusion(),
        "rows": len(frame),
        "samples": len(own),
        "weight": weight,
        "within_top": {name: share * weight if weight else 0 for name, share in top.items()},
        "support": samples.support(),
        "squares": squared_support(samples),
        "best_columns": best_columns(samples),
    }


def _subjects(samples: Samples) -> list[int | None]:
    """List the classes that have scores, then None if the summary has a micro average."""
    micro = [None] if samples.scored_classes and samples.headline_class is None else []
    return [*samples.scored_classes, *micro]


def _steps(samples: Samples) -> Iterator[Frame]:
    """For each subject, yield by how much its curve's counts grow at each distinct score."""
    import pandas as pd

    for label, position in enumerate(_subjects(samples)):
        curve = samples.ranking(position).curve()
        tp, fp = (np.diff(counts, prepend=0.0) for counts in (curve.tp, curve.fp))
        marks = {"label": np.int32(label), "tie": np.int8(0)}
        yield pd.DataFrame({"score": curve.thresholds, "tp": tp, "fp": fp, **marks})


def _score_figures(
    sample: Samples, total: dict[str, Any], rankings: list[Task], rows_per_task: int
) -> tuple[dict[str, float], dict[str, Floats]]:
    """Give the summary, and each class's areas."""
    if not (subjects := _subjects(sample)):
        return {}, {}
    groups = []
    for own, ranges in by_score_range(rankings, len(subjects), rows_per_task):
        above = accumulate(map(task(_amounts), ranges[:-1]), task(add), initial=np.zeros(2))
        sums = [task(_area_sums)(rows, own, top) for rows, top in zip(ranges, above, strict=True)]
        groups.append(task(sum)(sums))
    pairs_won, precisions, members, others = np.vstack(fetch(*groups)).T
    areas = np.clip([ratio(pairs_won, members * others), ratio(precisions, members)], 0, 1)
    of_subject = dict(zip(subjects, map(Areas._make, areas.T.tolist()), strict=True))
    table = [of_subject.get(position, (np.nan, np.nan)) for position in range(len(sample.labels))]
    per_class = dict(zip(Areas._fields, np.array(table).T, strict=True))
    if sample.headline_class is not None:
        return of_subject[sample.headline_class]._asdict(), per_class
    top = {name: float(right / total["weight"]) for name, right in total["within_top"].items()}
    return average_areas(per_class, total["support"], of_subject[None]) | top, per_class


def _amounts(steps: Frame) -> Floats:
    return np.array([steps["tp"].sum(), steps["fp"].sum()])


def _area_sums(steps: Frame, subjects: range, above: Floats) -> Floats:
    """Give what a score range adds to each subject's areas, and the subject's counts in it.

    `above` has the true and false positives of the ranges before it, which only one subject has.
    """
    rows_of, sums = steps.groupby("label").indices, []
    columns = [steps[name].to_numpy() for name in ("score", "tp", "fp")]
    for subject in subjects:
        scores, tp, fp = (column[rows_of.get(subject, slice(0))] for column in columns)
        point = np.unique(-scores, return_inverse=True)[1]
        tp, fp = np.bincount(point, tp), np.bincount(point, fp)
        kept_tp, kept_fp = above[0] + tp.cumsum(), above[1] + fp.cumsum()
        precisions = tp @ (kept_tp / (kept_tp + kept_fp))
        sums.append([fp @ (kept_tp - tp / 2), precisions, tp.sum(), fp.sum()])
    return np.array(sums)
