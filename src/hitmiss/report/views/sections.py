"""Words and tables, ready to print. Every kind of text output writes the same sections."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from hitmiss.report.views.examples import Example
from hitmiss.report.views.matrix import MatrixView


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
    hints: Sequence[str] = ()
    """A few words under each row's name."""
    bars: Sequence[float] = ()
    """A length to draw beside each row."""
    intervals: Sequence[Interval] = ()
    """A difference to draw beside each row."""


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
    mailed: int = 20
    """How many a file holds."""
    model: str | None = None
    """Whose other predictions to draw, for a list outside a model's own sections."""


Block: TypeAlias = str | TextTable | Figures | MatrixView | ExampleList
"""A string is a paragraph. A matrix brings its own title, and the page has its own matrix."""


class Section(NamedTuple):
    key: str
    """The same in every language, such as "summary" or "classes", to choose sections by."""
    title: str
    blocks: Sequence[Block]
    remark: str = ""
    """What the title's figures are of, such as the threshold."""
