"""A row of the document's differences, as text and as something to draw."""

from collections.abc import Sequence

from hitmiss.base.wording import figure
from hitmiss.report.locale import _
from hitmiss.report.views.sections import Interval, TextTable
from hitmiss.results.document import Document

_LOWER_IS_BETTER = ("miss_rate", "overkill_rate")


def interval_of(row: Document, value: str = "value") -> Interval:
    ends = (row[key] for key in ("low", value, "high"))
    return Interval._make(float("nan") if end is None else end for end in ends)


def figures_of(row: Document) -> list[str]:
    """The baseline's, the model's, their difference, and its interval's two ends."""
    values = (figure(row[key]) for key in ("baseline_value", "model_value"))
    return [*values, *(figure(row[key], signed=True) for key in ("value", "low", "high"))]


def page_table(
    heading: str, titles: Sequence[str], rows: Sequence[Document], level: float
) -> TextTable:
    texts = [
        [title, before, after, value, _("{low} to {high}", low=low, high=high)]
        for title, (before, after, value, low, high) in zip(
            titles, map(figures_of, rows), strict=True
        )
    ]
    interval = _("{percent:g}% interval", percent=100 * level)
    header = [heading, _("Baseline"), _("Model"), _("Difference"), interval]
    # The drawing shows a rise as a gain.
    nothing = Interval._make([float("nan")] * 3)
    intervals = [nothing if row["metric"] in _LOWER_IS_BETTER else interval_of(row) for row in rows]
    return TextTable(header, texts, intervals=intervals)
