"""A result that holds figures and counts, and none of the rows behind them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.base.table import Table
from hitmiss.results.result import Result, Score


def needs_rows(view: str) -> Any:
    """A method that says why it cannot answer."""

    def refuse(self: Any, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"{view} needs a single machine: a cluster's result holds the summary, the per-class "
            "figures and the matrix, but not the rows. Evaluate a sample without a cluster."
        )

    refuse.__doc__ = "Needs a single machine, so it raises `InputError`."
    return refuse


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClusterResult(Result):
    """The report of a run on Dask, at the one threshold for which it was made."""

    _labels: tuple[Key, ...]
    _described: Mapping[str, Any]
    _figures: Mapping[str, float] = field(default_factory=dict)
    _per_class: Mapping[str, Array] = field(default_factory=dict)

    @property
    def labels(self) -> list[Key]:
        return list(self._labels)

    @property
    def summary(self) -> dict[str, float]:
        return dict(self._figures)

    def at(self, score: Score | None = None, *, beta: float | None = None) -> Self:
        """The same evaluation at another beta. Another threshold needs another run."""
        self._require_own(score)
        return super().at(score, beta=beta)

    curve = needs_rows("A PR curve")
    roc = needs_rows("A ROC curve")
    calibration = needs_rows("Calibration")
    examples = needs_rows("A cell's list of examples")
    outcomes = needs_rows("The table of outcomes")
    best_threshold = best_thresholds = needs_rows("Choosing a threshold")
    intervals = _resampler = needs_rows("A bootstrap interval")
    slice = group_by = needs_rows("Slicing or grouping")
    plot = needs_rows("A result's plot, other than confusion().plot(),")
    to_html = needs_rows("The HTML report")
    _truth_items = needs_rows("A comparison")

    def _require_own(self, score: Score | None) -> None:
        if score is not None and self._checked_score(score) != self._score:
            raise InputError(
                f"The cluster did not count the matrix at the score {score}. Run it again with "
                "that score, or use a single machine."
            )

    def _settings(self) -> dict[str, Any]:
        return dict(self._described)

    def _class_figures(self) -> dict[str, Array]:
        return dict(self._per_class)

    def _scores(self) -> Floats | None:
        return None

    def _curve_labels(self) -> list[Key]:
        return []

    def _tables(self) -> Iterator[tuple[str, Table]]:
        return iter(())
