"""One model, and a report on one or several: all that the plots and the HTML page are made from.

A function that takes a score answers for any threshold, and for None at the one in use. A part
that a task lacks, such as curves where there are no scores, is None.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.errors import Notice
from hitmiss.report.views.charts import Bars, Curves, Differences, ModelFigures, Reliability
from hitmiss.report.views.examples import Cell, Examples, Images
from hitmiss.report.views.matrix import MatrixView
from hitmiss.report.views.sections import Section


class Term(NamedTuple):
    """One line of the glossary."""

    title: str
    meaning: str
    formula: str


class Average(NamedTuple):
    title: str
    metrics: Mapping[str, float]


class CountsView(NamedTuple):
    """The numbers at one threshold. Cheap enough to ask for at a hundred thresholds."""

    matrix: MatrixView
    thresholds: Floats
    """Each class's, or NaN."""
    classes: Mapping[str, Array]
    averages: Sequence[Average]
    headline: Mapping[str, float]
    """The rates that stand beside the slider."""


class ClassColumns(NamedTuple):
    """The class table's columns, and the values of those that no threshold changes."""

    keys: Sequence[str]
    """In order. Each has a `Term`."""
    count_keys: Sequence[str]
    """Those that hold counts, and not rates."""
    classes: Mapping[str, Array]
    averages: Sequence[Mapping[str, float]]
    """One for each of a `CountsView`'s averages."""
    note: str
    """On what a dash means."""
    thresholds: Sequence[str] = ()
    """As a user would type them, where each class has its own."""


class Tile(NamedTuple):
    title: str
    value: str
    note: str


class Problem(NamedTuple):
    cell: Cell
    text: str


class Verdict(NamedTuple):
    """The words at one threshold."""

    tiles: Sequence[Tile]
    problems: Sequence[Problem]
    setting: str
    """Such as "score ≥ 0.25, IoU ≥ 0.5", or nothing."""
    all_figures: Mapping[str, str]
    threshold: str
    """As a user would type it."""


class Threshold(NamedTuple):
    score: float | None
    """None where each class has its own, or the labels are as given."""
    text: str


class Advice(NamedTuple):
    """On which threshold to use."""

    title: str
    text: str
    threshold: Threshold


class ModelView(NamedTuple):
    counts_at: Callable[[float | None], CountsView]
    verdict_at: Callable[[float | None], Verdict]
    in_use: Threshold
    setting: str
    """The verdict's, at the threshold in use."""
    columns: ClassColumns
    terms: Mapping[str, Term]
    is_weighted: bool = False
    advice: Advice | None = None
    score_range: tuple[float, float] | None = None
    """Where a threshold for the whole model may lie."""
    curves: Curves | None = None
    reliability: Reliability | None = None
    examples: Examples | None = None
    bars: Mapping[str, Callable[[], Bars]] = {}
    """Further plots by kind, which also names their files."""
    sections: Callable[[], Sequence[Section]] = tuple
    """Further cards of the page, such as the error types."""


class Check(NamedTuple):
    """A requirement that the user has set."""

    text: str
    passed: bool


class ReportView(NamedTuple):
    title: str
    facts: Sequence[str]
    """Under the title: how much was evaluated, how it was read, and the options in use."""
    models: Mapping[str, ModelView]
    warnings: Sequence[Notice]
    images: Images | None = None
    sections: Callable[[], Sequence[Section]] = tuple
    """Cards above the models, such as a comparison's verdicts."""
    differences: Differences | None = None
    model_figures: ModelFigures | None = None
    subject: str = ""
    """Beside the title: the model or its file."""
    checks: Sequence[Check] = ()
    answers: Sequence[Section] = ()
    """To the user's further questions, at the threshold in use."""
