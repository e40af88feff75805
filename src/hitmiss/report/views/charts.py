"""What plots and the page's charts draw."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.coded import Key
from hitmiss.report.views.sections import Interval

CurveKind: TypeAlias = Literal["pr", "roc", "froc", "overkill"]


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


class Bars(NamedTuple):
    title: str
    measure: str
    """The title of the axis."""
    names: Sequence[Key]
    values: Floats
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
