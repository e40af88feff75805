"""Suspect labels for every task: where each stands in the input, and how the page words it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from hitmiss.base.arrays import Ints
from hitmiss.base.language import N_, Message, _
from hitmiss.formats.origin import Origin
from hitmiss.report.table import Table
from hitmiss.report.titles import code_title
from hitmiss.report.views import Example

_DISPUTES = {
    "wrong class": N_("The label says “{truth}”, the model says “{suggested}”."),
    "missing label": N_("The label says no “{suggested}”, the model says “{suggested}”."),
    "extra label": N_("The label says “{truth}”, the model says no “{truth}”."),
    "badly placed": N_("The label says “{truth}” here, the model says in another place."),
    "repeated label": N_("The label says “{truth}” twice, the model says nothing of the second."),
}


def label_places(origin: Origin, rows: Ints) -> list[Message]:
    """Name each row's file and line, without the folders that all the truth's files share."""
    shared = os.path.commonprefix([*origin.files] or [origin.name])  # noqa: RUF071
    folder = shared[: 1 + max(map(shared.rfind, "/\\"))]
    files = [file.removeprefix(folder) for file in origin.files]
    short = replace(origin, name=origin.name.removeprefix(folder), files=files)
    return [cast(Message, short.place(row)) for row in rows.tolist()]


def as_suspects(
    examples: Sequence[Example],
    issues: Table,
    places: Sequence[Message | None],
    class_name: Callable[[object], str] = str,
) -> list[Example]:
    """Give each example the words of its row of `label_issues`, and the row itself."""
    columns, worded = issues.to_dict(), []
    for example, place, *values in zip(examples, places, *columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        fields = {_("suspected"): code_title("kind", row["kind"]), **example.fields}
        fields |= {_("source"): _(place)} if place else {}
        names = {side: class_name(row[side]) for side in ("truth", "suggested")}
        reason = _(_DISPUTES[row["kind"]], **names)
        worded.append(example._replace(fields=fields, reason=reason, record=row))
    return worded
