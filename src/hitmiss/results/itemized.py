"""A result that also knows what happened on each image or sample."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from hitmiss.base.arrays import Flags, Ints
from hitmiss.base.coded import Key
from hitmiss.base.progress import shows_progress
from hitmiss.metrics.resampling import Bootstrap, Resampler
from hitmiss.metrics.tally import Tally
from hitmiss.report.display import Reportable
from hitmiss.report.locale import _
from hitmiss.report.table import Table
from hitmiss.report.views.examples import Example, Images
from hitmiss.report.views.model import CountsView, ModelView, ReportView, Threshold, Verdict
from hitmiss.results.result import Result
from hitmiss.results.views.model import class_columns, counts_view, verdict
from hitmiss.results.views.rows import fields_of
from hitmiss.results.views.task import TaskViews


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ItemizedResult(Result, Reportable):
    """Counts with the items behind them, which give examples, slices and intervals."""

    @abstractmethod
    def examples(self, *, truth: Key | None, predicted: Key | None) -> Table:
        """Exactly what one cell of the matrix counts."""

    @abstractmethod
    def slice(self, items: Any, /) -> Self:
        """The full result for some of the images or samples."""

    @abstractmethod
    def group_by(self, groups: Any) -> dict[Any, Self]:
        """A full result for each value of an attribute of the images or samples."""

    @shows_progress("Resampling")
    def intervals(self, *, resamples: int = 1000, seed: int = 0, level: float = 0.95) -> Table:
        """Bootstrap intervals: how far each figure could move on other images or samples.

        Args:
            resamples: How often to draw the images or samples, from 20 to 100,000.
            seed: Decides the draws. The same seed gives the same intervals.
            level: The share of the resampled figures that an interval holds.

        Returns:
            The columns `metric`, `class`, `value`, `low` and `high`. `class` is None in the rows
            for the whole model.
        """
        bootstrap = Bootstrap(resamples, seed, level)
        resampler = self._resampler()
        values, samples = bootstrap.run(resampler)
        low, high = bootstrap.interval(samples)
        metrics, labels = map(list, zip(*resampler.metrics, strict=True))
        return Table(
            {"metric": metrics, "class": labels, "value": values, "low": low, "high": high}
        )

    # What each task supplies to the shared code.

    @abstractmethod
    def _resampler(self) -> Resampler:
        """The figures that get intervals, at the threshold in use."""

    @abstractmethod
    def _truth_items(self) -> tuple[Table, Flags]:
        """Each true object or sample, and whether the model gets it right.

        The table holds the truth alone, so it is equal for two models of one truth.
        """

    def _truth_examples(self, rows: Ints) -> list[Example]:
        """Some rows of `_truth_items`, each with what the model made of it as its `reason`."""
        return [Example(fields=fields) for fields in fields_of(self._truth_items()[0][rows])]

    def _images(self) -> Images | None:
        """The images that examples lie on."""
        return None

    def _model_view(self, views: TaskViews) -> ModelView:
        """What follows from the counts. A task adds its examples, bars and sections to it."""
        headline_class = views.headline_class()

        @lru_cache(1)
        def result_at(score: float | None) -> tuple[ItemizedResult, Tally]:
            result = self if score is None else self.at(score)
            return result, result.confusion()

        def counts_at(score: float | None) -> CountsView:
            result, matrix = result_at(score)
            return counts_view(matrix, result._thresholds(), self.beta, headline_class)

        def verdict_at(score: float | None) -> Verdict:
            result, matrix = result_at(score)
            return verdict(
                views if score is None else self._views(result._document(best=False)), matrix
            )

        return ModelView(
            counts_at=counts_at,
            verdict_at=verdict_at,
            in_use=Threshold(views.settings["score"], views.score_text()),
            setting=views.setting(),
            columns=class_columns(views, self._class_metrics()),
            terms=views.terms(),
            is_weighted=views.settings.get("weighted", False),
        )

    # The shared code.

    def _view(self) -> ReportView:
        views = self._views(self._document())
        facts, models = [views.truth_size(), *views.facts()], {"model": self._model_view(views)}
        return ReportView(_(views.title), facts, models, self.warnings, self._images())
