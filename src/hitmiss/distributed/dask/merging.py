"""From the parts to one result: adding up counts, and ranking scores that lie on many workers."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NoReturn

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.classification.samples import LabelMatrices
from hitmiss.distributed.dask.tasks import Frame, Task, fetch, reduce, shuffle, stacked, task
from hitmiss.inputs.options import Score
from hitmiss.metrics.confusion import ConfusionMatrix, count_cells
from hitmiss.metrics.rates import ClassCounts, Counts, checked_zero_division
from hitmiss.results.result import Result

_DRAWS_PER_RANGE = 100


def add_up(parts: Sequence[Any]) -> Any:
    """Add numbers, arrays or matrices, and join lists. A dict adds up key by key."""
    first = parts[0]
    if isinstance(first, dict):
        return {key: add_up([part[key] for part in parts]) for key in first}
    if isinstance(first, list):
        return list(chain.from_iterable(parts))
    if not isinstance(first, ClassCounts):
        return sum(parts)
    labels, averaged = first.labels, np.logical_or.reduce([part._averaged for part in parts])
    if isinstance(first, ConfusionMatrix):
        columns = zip(*(part._cells for part in parts), strict=True)
        truth, predicted, amounts = map(np.concatenate, columns)
        cells = count_cells(truth, predicted, len(labels) + 1, amounts)
        return first._from_cells(cells, labels, background=first.background, averaged=averaged)
    counts = Counts(*np.sum([part._per_class for part in parts], axis=0))
    exact, total = sum(part._exact for part in parts), sum(part.total for part in parts)
    return LabelMatrices(labels, counts, averaged, 0, exact=exact, total=total)


# A ranking is a frame in order of `label`, whose rows rank by falling `score` and then by `tie`.


def by_score_range(
    rankings: Sequence[Task], classes: int, rows_per_task: int
) -> list[tuple[range, list[Task]]]:
    """Move the parts' rankings so that each task has one stretch of the whole ranking.

    Gives groups: some whole classes in one score range, or one large class in several, best first.
    Rows of equal rank share a range. A few drawn rows even the ranges out, and change no figure.
    """
    draws = min(_DRAWS_PER_RANGE, rows_per_task)
    drawn = [task(_draw)(rows, draws / rows_per_task, seed) for seed, rows in enumerate(rankings)]
    (sample,) = fetch(reduce(stacked, drawn))
    labels, keys = sample["label"].to_numpy(), _rank_keys(sample)
    bounds = _group_bounds(np.bincount(labels, minlength=classes), draws)
    cuts = [np.sort(keys[labels == first])[draws::draws] for first in bounds[:-1]]
    starts = np.cumsum([0, *(len(own) + 1 for own in cuts)]).tolist()
    plan = task((bounds, starts, cuts))
    ranges = shuffle([task(_to_score_ranges)(rows, plan) for rows in rankings], starts[-1])
    groups = zip(pairwise(bounds), pairwise(starts), strict=True)
    return [(range(*own), ranges[start:end]) for own, (start, end) in groups]


def _draw(ranking: Frame, share: float, seed: int) -> Frame:
    is_drawn = np.random.default_rng(seed).random(len(ranking)) < share
    return ranking.loc[is_drawn, ["label", "score", "tie"]]


def _group_bounds(counts: Ints, limit: int) -> list[int]:
    """Group neighbouring classes up to a limit. A class that is over it stands alone."""
    firsts, rows = [0], 0
    for label, count in enumerate(counts.tolist()):
        if label and rows + count > limit:
            firsts.append(label)
            rows = 0
        rows += count
    return [*firsts, len(counts)]


def _to_score_ranges(
    ranking: Frame, plan: tuple[list[int], list[int], list[Array]]
) -> tuple[Frame, Ints]:
    bounds, starts, cuts = plan
    keys = np.split(_rank_keys(ranking), np.searchsorted(ranking["label"], bounds[1:-1]))
    ranges = (
        start + own.searchsorted(key, "right")
        for start, own, key in zip(starts, cuts, keys, strict=False)
    )
    return ranking.drop(columns="tie"), np.concatenate(list(ranges))


def _rank_keys(ranking: Frame) -> Array:
    """Complex numbers sort by their real part first."""
    keys: Array = ranking["tie"].to_numpy() * 1j - ranking["score"].to_numpy()
    return keys


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClusterResult(Result):
    """The summary, per-class figures and matrix of a run on Dask, without the rows behind them.

    Attributes:
        positive: The class that a classifier's threshold is about, if there is one.
    """

    positive: Key | None = None
    _on_one_machine: type[Result]
    _input_settings: Mapping[str, Any]
    _class_thresholds: Floats
    _matrix: ClassCounts
    _summary: Mapping[str, float]
    _per_class: Mapping[str, Array]
    _keys: Mapping[str, Any]

    @classmethod
    def like(cls, sample: Result, **figures: Any) -> "ClusterResult":
        """Report the figures of the whole input, with the task and settings of its sample."""
        return cls(
            positive=getattr(sample, "positive", None),
            _on_one_machine=type(sample),
            _input_settings=sample._settings(),
            _class_thresholds=sample._thresholds(),
            _score=sample.score,
            beta=sample.beta,
            **figures,
        )

    @property
    def labels(self) -> list[Key]:
        return self._matrix.labels

    @property
    def summary(self) -> dict[str, float]:
        return dict(self._summary)

    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> Any:
        matrix = copy.copy(self.at(score)._matrix)
        matrix._zero_division = checked_zero_division(zero_division)
        return matrix

    def __getattr__(self, name: str) -> Any:
        """Take the task and its views from one machine's result, and refuse all else of it."""
        if name in ("task", "_views"):
            return getattr(self._on_one_machine, name)
        member = None if name.startswith("_") else getattr(self._on_one_machine, name, None)
        if member is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

        def refuse(*_arguments: Any, **_keywords: Any) -> NoReturn:
            raise InputError(
                "result.{name} needs a single machine: a cluster's result holds the summary, the "
                "per-class figures and the matrix, but not the rows. Use result.confusion(), or "
                "evaluate a sample without a cluster.",
                name=name,
            )

        return refuse if callable(member) else refuse()

    def _thresholds(self, score: Score | None = None) -> Floats:
        return self._class_thresholds

    def _settings(self) -> dict[str, Any]:
        return dict(self._input_settings)

    def _class_metrics(self) -> dict[str, Array]:
        return dict(self._per_class)

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        return dict(self._keys)


def first_of_each_code(warnings: Iterable[InputWarning]) -> tuple[InputWarning, ...]:
    firsts: dict[str, InputWarning] = {}
    for warning in warnings:
        firsts.setdefault(warning.code, warning)
    return tuple(firsts.values())


def of_a_part(warning: InputWarning) -> InputWarning:
    """Say that a warning's counts are not those of the whole input."""
    return InputWarning(warning.code, "In a part of the input: {message}", message=warning.message)
