"""The drawings beside a table's rows, as percentages of their cell's width."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.report.views.sections import Interval


class Span(NamedTuple):
    side: str
    """The row's class in the style sheet: better, worse or close."""
    ends: Interval | None
    """On a scale that the rows share, with no change at 50. None if a figure is undefined."""


def bar_widths(lengths: Sequence[float]) -> list[int]:
    defined = np.nan_to_num(lengths)
    return [round(100 * length / (defined.max() or 1)) for length in defined]


def interval_spans(intervals: Sequence[Interval]) -> list[Span]:
    reach = float(np.nanmax(np.abs(intervals), initial=0)) or 1
    return [
        Span(
            "better" if interval.low > 0 else "worse" if interval.high < 0 else "close",
            None
            if np.isnan(interval).any()
            else Interval._make(50 + 46 * end / reach for end in interval),
        )
        for interval in intervals
    ]
