"""The plain data that a report may know. Results build it, and reports only read it.

A class is its position among a matrix's labels, and an undefined number is NaN. Text is whole
sentences or titles, never markup. Users' names stand in it as they are: each report escapes them.
What is costly, or depends on a threshold, is a function, so that a report pays for what it shows.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, starts_run
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning, require_choice
from hitmiss.base.language import option_name

Box: TypeAlias = tuple[float, ...]
"""Left, top, right and bottom."""
Size: TypeAlias = tuple[float, float]
Cell: TypeAlias = tuple[int, int]
"""A row and a column of a `MatrixView`."""
Role: TypeAlias = Literal["truth", "predicted", "baseline", "ignored"]

ORIENTATIONS = ("truth", "predicted")
NORMALIZATIONS = ("truth", "predicted", "all")

HIT, MISS, FALSE_POSITIVE, RIGHTLY_ABSENT = range(4)
"""The columns of a matrix that is `per_label`."""

CurveKind: TypeAlias = Literal["pr", "roc", "froc", "overkill"]


# Examples, and the images that they lie on.


class Outline(Protocol):
    """What `Shapes.outline` returns: closed lines, or joints and the bones between them."""

    @property
    def rings(self) -> Sequence[Floats]: ...
    @property
    def joints(self) -> Floats | None: ...
    @property
    def bones(self) -> Sequence[tuple[int, int]]: ...


OutlineGetter: TypeAlias = Callable[[], Outline | None]
"""Tracing a mask takes time, so it waits for the call. Equal tracers are called once."""


class Shape(NamedTuple):
    role: Role
    label: Key
    bounds: Box
    outline: OutlineGetter | None = None
    """None where the bounds say it all."""
    score: float | None = None
    model: str = ""
    """Whose prediction it is, where two models' stand together."""


class Regions(NamedTuple):
    """Pixels to colour. They are stretched over the whole image."""

    codes: Array
    """(height, width): class positions, each of which has its colour. Or flags to highlight."""
    names: Mapping[int, str] = {}
    """The legend. Pixels of any other position stay clear."""


class Layer(NamedTuple):
    title: str
    read: Callable[[], Regions]
    """Called only if the layer is shown, and once for functions that are equal."""


class Example(NamedTuple):
    """One object or sample: a picture if it has an image, or else a row of its fields."""

    image: int | None = None
    """A position among the report's `Images`."""
    shapes: Sequence[Shape] = ()
    layers: Sequence[Layer] = ()
    """Each is shown on its own copy of the image. A small card shows only the last."""
    fields: Mapping[str, str] = {}
    """Title to text, such as the IoU."""
    reason: str = ""
    """What became of it and why, in a word or two."""
    record: Mapping[str, object] = {}
    """For a suspect label, which a reader can mark: the columns that are saved with the mark."""


class CellMembers(NamedTuple):
    """Examples and the cells that count them, in any order."""

    rows: Ints
    columns: Ints
    keys: Ints
    """From 0 up. One stands for the same example, in the same cell, at every threshold."""
    ranks: Floats
    """The lowest is shown first, and of equal ones the lower key."""
    images: Ints | None = None
    amounts: Array | None = None
    """What each adds to its cell, such as its pixels. By default 1."""

    def take(self, rows: Array) -> "CellMembers":
        return CellMembers._make(None if column is None else column[rows] for column in self)

    def in_order(self) -> "CellMembers":
        """Sort them as they are shown."""
        return self.take(np.lexsort((self.keys, self.ranks)))


class ImageObjects(NamedTuple):
    """The objects on some images, whatever the threshold. Those of one image stand together."""

    images: Ints
    is_truth: Flags
    labels: Ints
    bounds: Floats
    scores: Floats
    """A prediction's own, and for a truth that of the prediction that finds it.

    A threshold above it drops the prediction, or misses the truth.
    """
    is_wrong: Flags
    """While the threshold keeps it."""
    is_ignored: Flags
    reasons: Array
    """In a word or two: what becomes of a kept prediction, and why a truth would be missed."""
    outline: Callable[[int], OutlineGetter | None]
    """Of one row."""
    totals: Ints
    """How many objects each image that was asked for has, with those left out."""


class Examples(ABC):
    """The source of examples for any threshold.

    CellMembers are cheap, so a report describes only those that it shows.
    """

    @abstractmethod
    def members(self, score: float | None, limit: int | None) -> CellMembers:
        """At least the first `limit` of each cell, or else all. None is the threshold in use."""

    @abstractmethod
    def describe(self, keys: Ints) -> Sequence[Example]: ...

    def order(self) -> str:
        """Which come first, such as "most confident first"."""
        return ""

    def objects(self, images: Ints, near: Ints, limit: int) -> ImageObjects | None:
        """What else lies on some images, which are given in rising order.

        About `limit` in all, and first those that bear on the examples with the keys `near`.
        """
        return None

    def false_alarms_not_in(self, other: Self) -> Ints:
        """The keys of the false alarms that another model lacks, each at its threshold in use."""
        return np.zeros(0, np.int64)


class ImageView(NamedTuple):
    name: Key
    file: str
    """Its path inside the folder, or nothing."""
    size: Size | None = None
    """As annotated."""
    read: Callable[[Path], bytes] | None = None
    """Makes a picture of a file that is none, such as one slice of a scan."""


class Images(Protocol):
    """The truth's images, which the models of a comparison share.

    An example may lie on a further one past the last, such as a volume's slice.
    """

    @property
    def folder(self) -> Path | None: ...

    @property
    def in_pixels(self) -> bool:
        """False where shapes are shares of their image's size."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> ImageView: ...

    def extent(self) -> Size:
        """A size that holds every shape, for the images whose own is unknown."""


# Matrices, tables and the sections that hold them.


class MatrixView(NamedTuple):
    """The cells that are not 0, in reading order. A row is a true class, a column a predicted."""

    labels: Sequence[Key]
    rows: Ints
    columns: Ints
    amounts: Array
    background: bool = False
    """Whether a row of false alarms and a column of misses follow the classes."""
    per_label: bool = False
    """Whether each row is one label's own 2×2 matrix, in the four columns named above."""


@dataclass(frozen=True)
class Layout:
    """How a matrix is turned and normalised."""

    rows: str = "truth"
    normalize: str | None = None

    def __post_init__(self) -> None:
        require_choice(option_name("rows", flag="--show-rows"), self.rows, ORIENTATIONS)
        if self.normalize is not None:
            require_choice(option_name("normalize"), self.normalize, NORMALIZATIONS)


class Interval(NamedTuple):
    low: float
    value: float
    high: float


class TextTable(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1
    """How many columns, from the left, hold names. The rest hold numbers."""
    totals: Sequence[Sequence[str]] = ()
    """Rows that stand apart below the others, such as averages."""

    # Only the HTML page shows these.
    caption: str = ""
    """With one, the table stays closed until the reader opens it."""
    order: str = ""
    """How the rows are sorted, until the reader sorts them."""
    scores: Sequence[float] = ()
    """For each row, a threshold that the reader can try."""
    hints: Sequence[str] = ()
    """A few words under each row's name."""
    bars: Sequence[float] = ()
    """A length to draw beside each row."""
    intervals: Sequence[Interval] = ()
    """A difference to draw beside each row."""
    spreads: Sequence[Sequence[float]] = ()
    """Values from 0 to 1 to draw as a box plot beside each row."""


class Figures(NamedTuple):
    """Single figures side by side."""

    by_title: Mapping[str, str]


class ExampleList(NamedTuple):
    """Examples that are no cell's, such as what a model fixed. Only the HTML page shows them."""

    key: str
    caption: str
    total: int
    examples: Callable[[slice], Sequence[Example]]
    """Some of them, in the order in which they are shown."""
    max_stored: int = 20
    """How many the one-file report holds."""
    model: str | None = None
    """Whose other predictions to draw, for a list outside a model's own sections."""
    kinds: Sequence["ExampleList"] = ()
    """The parts that a reader can narrow it to."""
    can_be_marked: bool = False


Block: TypeAlias = str | TextTable | Figures | MatrixView | ExampleList
"""A string is a paragraph. A matrix brings its own title, and the page has its own matrix."""


class Section(NamedTuple):
    key: str
    """The same in every language, such as "summary" or "classes", to choose sections by."""
    title: str
    blocks: Sequence[Block]
    remark: str = ""
    """What the title's figures are of, such as the threshold."""
    at_threshold: bool = True
    """Whether the page must add the threshold in use. It does not where all scores count."""


class CsvFile(NamedTuple):
    name: str
    content: MatrixView | Iterable[Mapping[str, Array]]
    """A table comes in parts with the same 1-D columns, so that only one part is in memory."""


# Curves and other charts.


class CurveView(NamedTuple):
    """One point per threshold, highest first. The kind says what x and y are."""

    kind: CurveKind
    label: Key | None
    """The class, or None for all classes together."""
    thresholds: Floats
    x: Floats
    y: Floats
    f_score: Floats | None = None
    """Of a PR curve."""
    beta: float = 1.0
    auc: float = math.nan
    """Of a ROC curve."""

    def trace(self) -> "Trace":
        return Trace(self.x, self.y, self.thresholds)

    def rates(self) -> dict[str, Floats]:
        """Give a PR curve's precision, recall and F."""
        assert self.f_score is not None
        return {"precision": self.y, "recall": self.x, "f_score": self.f_score}


class Trace(NamedTuple):
    """A line to draw, with one point per threshold, highest first."""

    x: Floats
    y: Floats
    thresholds: Floats

    def point_at(self, score: float) -> tuple[float, float] | None:
        kept = int(np.count_nonzero(self.thresholds >= score))
        return (float(self.x[kept - 1]), float(self.y[kept - 1])) if kept else None

    def spaced_rows(self, points: int) -> Ints:
        """Some of the curve's own points, evenly spaced along it. None is interpolated."""
        if len(self.x) <= points:
            return np.arange(len(self.x))
        length = np.zeros(len(self.x))
        for values in (self.x, self.y, self.thresholds):
            length[1:] += _relative_steps(values)
        length.cumsum(out=length)
        rows: Ints = length.searchsorted(np.arange(points) * (length[-1] / (points - 1)))
        rows[-1] = len(length) - 1
        return rows[starts_run(rows)]


def _relative_steps(values: Floats) -> Floats:
    """Measure each step as a share of the values' range. One from or to NaN is 0."""
    is_finite = np.isfinite(values)
    span = np.ptp(values[is_finite]) if is_finite.any() else 0
    steps = np.zeros(len(values) - 1)
    np.subtract(values[1:], values[:-1], out=steps, where=is_finite[1:] & is_finite[:-1])
    np.abs(steps, out=steps)
    steps /= span or 1
    return steps


class Curves(NamedTuple):
    curve: Callable[[CurveKind, int | None], CurveView]
    """A class's, or for None the whole model's."""
    kinds: Sequence[CurveKind]
    classes: Sequence[int]
    """Those that have curves."""
    has_default: bool
    """Whether one threshold runs along the whole model's curve."""
    default_class: int | None = None
    """The class whose curve stands for the whole model, if it is not that of all together."""
    notes: Mapping[CurveKind, str] = {}
    roc_title: str = "ROC"


class Reliability(NamedTuple):
    """The bins of score that hold something."""

    mean_score: Floats
    hit_rate: Floats
    counts: Array
    ece: float
    setting: str = ""
    """The threshold, where only the predictions that it keeps are judged."""
    measure: str = ""
    """The title of `hit_rate`, where it is known what came true."""


class Bars(NamedTuple):
    title: str
    measure: str
    """The title of the axis."""
    names: Sequence[Key]
    values: Floats
    """One for each name. Or for a box plot a row of them, with NaN in its gaps."""
    per_class: bool = False
    """Rates of classes are ranked, and only the weakest are drawn if they are many."""
    texts: Sequence[str] = ()
    """What to write beside the bars, if not their values."""
    note: str = ""


class ModelFigures(NamedTuple):
    """A comparison's models in the order given, such as the checkpoints of one run."""

    models: Sequence[str]
    by_title: Mapping[str, Floats]
    """Each headline figure of each model. The first one ranks them."""
    best: int
    tied: Sequence[int]
    """The positions of those that cannot be told from the best, which is among them."""


class Differences(NamedTuple):
    baseline: str
    by_model: Mapping[str, Mapping[str, Interval]]
    """For each later model, each metric's title and its difference from the baseline."""


# One model, and a report on one or several: all that the plots and the HTML page are made from.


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
    """The rates that stand for the whole model."""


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


class Verdict(NamedTuple):
    """The words at one threshold."""

    tiles: Sequence[Tile]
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
    """A recommended threshold, and why."""

    title: str
    text: str
    threshold: Threshold


class ModelView(NamedTuple):
    """All that is shown of one model.

    A function that takes a score answers for any threshold, and for None at the one in use. A part
    that a task lacks, such as curves where there are no scores, is None.
    """

    counts_at: Callable[[float | None], CountsView]
    verdict_at: Callable[[float | None], Verdict]
    in_use: Threshold
    setting: str
    """The verdict's, at the threshold in use."""
    columns: ClassColumns
    terms: Mapping[str, Term]
    mistakes: Mapping[str, str]
    """A sentence for each kind of wrong cell, with its fields for the page to fill."""
    lead_rates: Sequence[str]
    """Those of a `CountsView`'s headline that stand beside the slider."""
    is_weighted: bool = False
    advice: Advice | None = None
    choices: Sequence[Section] = ()
    """Cards beside the advice, whose tables have `scores`."""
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
    """A whole report, on one model or several."""

    title: str
    facts: Sequence[str]
    """Under the title: how much was evaluated, how it was read, and the options in use."""
    models: Mapping[str, ModelView]
    warnings: Sequence[InputWarning]
    images: Images | None = None
    item_names: Callable[[], Mapping[str, str]] = dict
    """The images or samples that reports name with fewer folders, and those names."""
    sections: Callable[[], Sequence[Section]] = tuple
    """Cards above the models, such as a comparison's verdicts."""
    differences: Differences | None = None
    model_figures: ModelFigures | None = None
    subject: str = ""
    """Beside the title: the user's words, or else the model's file."""
    checks: Sequence[Check] = ()
    answers: Sequence[Section] = ()
    """To the user's further questions, at the threshold in use."""
