"""Examples that are rows of a table, such as a classifier's samples."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from hitmiss.base.wording import count, figure, is_undefined
from hitmiss.report.locale import _
from hitmiss.report.table import Table
from hitmiss.report.titles import code_title, metric_title
from hitmiss.report.views.examples import Example
from hitmiss.report.views.sections import Block, ExampleList, Section

_MAILED_SUSPECTS = 100
_FORMATS: dict[str, Callable[[Any], str]] = {
    "score": partial(figure, places=4),
    "suspicion": figure,
    "weight": count,
    "kind": partial(code_title, "kind"),
}


def fields_of(table: Table) -> list[dict[str, str]]:
    """For each row, the title and the text of each value that is defined."""
    columns = {name: (metric_title(name), _FORMATS.get(name, str)) for name in table.columns}
    return [
        {
            title: text(row[name])
            for name, (title, text) in columns.items()
            if not is_undefined(row[name])
        }
        for row in table
    ]


def suspects_section(total: int, examples: Callable[[slice], Sequence[Example]]) -> Section:
    blocks: list[Block] = [
        _("The model may be the one that errs. Training on this data hides suspects.")
    ]
    if total:
        caption = _("Look at them, most suspect first")
        blocks.append(ExampleList("suspects", caption, total, examples, _MAILED_SUSPECTS))
    return Section("label_issues", _("Suspect labels: {count:,}", count=total), blocks)
