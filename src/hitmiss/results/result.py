"""A result of counts, on which the other results build."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.categorical import Key, KeyIndex
from hitmiss.base.errors import InputError, emit_warnings
from hitmiss.base.progress import track
from hitmiss.inputs.evidence import stop_on_evidence
from hitmiss.inputs.options import CommonOptions, Score, checked_threshold
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.rates import MAIN_RATES, ClassCounts, checked_beta
from hitmiss.report.table import Table
from hitmiss.report.views import CsvFile, Section
from hitmiss.results.document import (
    AVERAGES,
    SCHEMA,
    Document,
    average_figures,
    class_table,
    flatten,
    matrix_keys,
    overall_metrics,
    plain,
    table_file,
)
from hitmiss.results.report import Report
from hitmiss.results.views import TaskViews

_MARKUP_SECTIONS = ("summary", "scores", "classes", "floors")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Report):
    """An evaluation's summary, per-class figures and confusion matrix.

    Attributes:
        beta: The beta of the F-scores that it reports.
        warnings: What may be wrong with the input, each with a `code` and a `message`.
    """

    task: ClassVar[str]
    """The task: "detection", "segmentation", "panoptic" or "classification"."""
    _views: ClassVar[type[TaskViews]]
    _main_average: ClassVar[str] = "macro"
    """The average whose precision and recall stand for the whole model."""
    _default_score: ClassVar[float] = math.nan
    """The threshold of a class that a threshold per class leaves out."""

    _score: Score | None = None
    _allow: tuple[str, ...] | None = None
    """The codes that the user allows, once the evidence has been weighed."""
    beta: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", checked_beta(self.beta))
        if self._score is not None:
            object.__setattr__(self, "_score", self._checked_score(self._score))

    @property
    @abstractmethod
    def labels(self) -> list[Key]:
        """The classes."""

    @property
    @abstractmethod
    def summary(self) -> dict[str, float]:
        """The headline figures, which need no threshold. NaN is undefined."""

    @property
    def score(self) -> Score | None:
        """The threshold in use: a number, one per class, or None where none applies."""
        return dict(self._score) if isinstance(self._score, Mapping) else self._score

    def at(self, score: Score | None = None, *, beta: float | None = None) -> Self:
        """The same counts, reported with another beta.

        Args:
            score: None, or the threshold in use. Counts cannot be taken to another one.
            beta: The F-score's beta. By default it stays.

        Returns:
            A new result. This one does not change.
        """
        if score is not None and self._checked_score(score) != self._score:
            raise InputError(
                "This evaluation holds counts, and did not count at the score {score}. Run it "
                "again with that score.",
                score=score,
            )
        return replace(self, beta=self.beta if beta is None else beta)

    @abstractmethod
    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> ClassCounts:
        """The confusion matrix.

        Args:
            score: A threshold, or a dict of class to threshold. By default the one in use.
            zero_division: What an undefined rate counts as inside an average: 0, 1, or NaN to
                leave its class out.

        Returns:
            The matrix, which also gives each class's rates and their averages.
        """

    def to_flat_dict(self, *, per_class: bool = False, prefix: str = "") -> dict[str, float]:
        """The figures as one flat dict, for TensorBoard, W&B or MLflow.

        Args:
            per_class: Whether to add each class's figures, such as `"class/cat/recall"`.
            prefix: Put before every name, such as `"val/"`.

        Returns:
            Name to number, such as `"macro/recall"`. Undefined figures are left out. A class's name
            that MLflow would refuse gets underscores and a checksum.
        """
        return flatten(self._document(), per_class, prefix)

    def changes_from(self, baseline: Any) -> Table:
        """Set each figure against that of an earlier run on the same truth.

        Args:
            baseline: The path of a JSON report of any release, that report's dict, or a result.

        Returns:
            The columns `class` (None for the whole model), `metric`, `baseline_value`, `value` and
            `difference`. If the two were given different thresholds, only the figures that need
            none.

        Raises:
            InputError: The truth, the geometry, the protocol or an option of scoring differs.
        """
        from hitmiss.results.stored import changes, read_report

        return changes(self, read_report(baseline, "baseline"))

    def _settled(self, options: CommonOptions, *, in_training: bool = False) -> Self:
        """Stop on the evidence among the warnings, or else emit them."""
        allow = tuple(options.allow or ())
        stop_on_evidence(self.warnings, allow, in_training=in_training)
        emit_warnings(self.warnings)
        return replace(self, _allow=allow)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what views have cached, some of which cannot be pickled."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __repr__(self) -> str:
        metrics = [f"{name} {value:.4f}" for name, value in self._headline().items()]
        return f"<{type(self).__name__}: {', '.join([f'{len(self.labels)} classes', *metrics])}>"

    # What each task supplies to the shared code.

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The report's settings, besides the threshold and beta.

        `class_ids` may give the model's own number for each class's name, for the class rows.
        """

    @abstractmethod
    def _class_metrics(self) -> dict[str, Array]:
        """Per-class columns beyond the counts and their rates, such as `ap`."""

    @abstractmethod
    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        """The task's own top-level keys in the JSON report, given `confusion()`."""

    def _headline(self) -> dict[str, float]:
        """The first two figures of `summary`. A task may find them without the others."""
        return dict(list(self.summary.items())[:2])

    # The shared code.

    def _document(
        self, *, details: bool = False, cells: bool = False, best: bool = True
    ) -> dict[str, Any]:
        """Build the JSON report.

        Args:
            details: Whether to add the analyses that cost extra time.
            cells: Whether to list the matrix's cells, of which there can be millions.
            best: Whether to look for the best threshold, which takes a pass over all scores.
        """
        matrix, thresholds = self.confusion(), self._thresholds()
        score = self._score if isinstance(self._score, float) else None
        in_use = {"score": score, "score_text": None if score is None else self._score_text(score)}
        texts = None
        if isinstance(self._score, Mapping):
            texts = list(map(self._score_text, thresholds.tolist(), self.labels))
        task_keys = {
            key: self._for_report(value) if isinstance(value, Table) else value
            for key, value in self._task_keys(matrix, details).items()
        }
        settings = dict(self._settings())
        ids = settings.pop("class_ids", {})
        classes = class_table(matrix, self.beta, thresholds, texts, self._class_metrics(), ids)
        document: dict[str, Any] = plain(
            {
                "schema": SCHEMA,
                "task": self.task,
                "settings": {**settings, **in_use, "beta": self.beta},
                "summary": self.summary,
                "classes": classes,
                **{name: average_figures(matrix, name, self.beta) for name in AVERAGES},
                **matrix_keys(matrix, cells),
                "best_threshold": self._describe_best_threshold() if best else None,
                **task_keys,
                "warnings": self._report_warnings,
            }
        )
        return document

    def _sections(self, document: Document, details: bool) -> list[Section]:
        views = self._views(document)
        heading = Section("heading", "", [views.answer(), views.opening(), *views.facts()])
        matrix = views.matrix_in_words(self.confusion()._view())
        return [heading, *views.sections(matrix, details), *views.floor_sections()]

    def _markup_sections(self) -> list[Section]:
        heading, *sections = self._sections(self._document(), False)
        tables = (section for section in sections if section.key in _MARKUP_SECTIONS)
        return [heading, *tables, self._warning_section()]

    def _csv_files(self, document: Document, normalize: str | None) -> Iterator[CsvFile]:
        yield table_file("summary", _summary_table(document))
        yield table_file("classes", Table._from_rows(document["classes"]))
        if isinstance(matrix := self.confusion(), ConfusionMatrix):
            yield table_file("cells", matrix.cells(normalize=normalize or "truth"))
            yield CsvFile("confusion", matrix._view())
        yield from super()._csv_files(document, normalize)

    def _score_text(self, score: float, label: Key | None = None) -> str:
        """A threshold as a user would type it: the whole model's, or one class's."""
        return repr(score)

    def _describe_best_threshold(self) -> dict[str, Any] | None:
        return None

    @cached_property
    def _find_class(self) -> KeyIndex:
        return KeyIndex(self.labels, "class")

    def _checked_score(self, score: Score) -> Score:
        if not isinstance(score, Mapping):
            return checked_threshold(score)
        labels = self.labels
        return {
            labels[self._find_class(label)]: checked_threshold(threshold)
            for label, threshold in score.items()
        }

    def _thresholds(self, score: Score | None = None) -> Floats:
        """Each class's threshold, or NaN. One that a mapping leaves out has the task's default."""
        score = self._score if score is None else self._checked_score(score)
        if isinstance(score, Mapping):
            return np.array([score.get(label, self._default_score) for label in self.labels])
        return np.full(len(self.labels), math.nan if score is None else score)


def overview(results: Mapping[Any, Result], key: str) -> Table:
    """A row of overall figures for each result, whose name is in the column `key`."""
    rows = []
    for name, result in track(results.items(), "Evaluating", len(results)):
        matrix = result.confusion()
        average = average_figures(matrix, result._main_average, result.beta)
        prefix = "" if result._main_average == "micro" else f"{result._main_average}."
        metrics = result._headline()
        if isinstance(matrix, ConfusionMatrix):
            metrics["accuracy"] = matrix.accuracy
        metrics |= {prefix + rate: average[rate] for rate in MAIN_RATES}
        rows.append({key: name, "support": matrix.micro.support, **metrics})
    return Table._from_rows(rows)


def _summary_table(document: Document) -> Table:
    values: dict[str, Any] = overall_metrics(document, ".")
    for section in ("best_threshold", "settings"):
        values |= {
            f"{section}.{name}": value
            for name, value in (document[section] or {}).items()
            if not isinstance(value, list | dict)
        }
    return Table({"name": list(values), "value": list(values.values())})
