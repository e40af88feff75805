"""`--baseline`: each change against a stored report, as a table and in words."""

from collections.abc import Iterator
from typing import Any

from hitmiss.base.language import _
from hitmiss.base.text import format_rate
from hitmiss.report.table import Table
from hitmiss.report.titles import metric_title
from hitmiss.report.views import Block, Section, TextTable
from hitmiss.results.document import Document, class_figures, class_title, main_figures
from hitmiss.results.result import Result
from hitmiss.results.stored import Stored, changes, threshold_conflict

_PRINTED_CLASSES = 20


def baseline_table(subject: Any, baseline: Stored) -> Table:
    """Set a result, or each model of a comparison, against the baseline."""
    if isinstance(subject, Result):
        return changes(subject, baseline)
    return Table._from_rows(
        [
            {"model": name, **row}
            for name, result in subject.results.items()
            for row in changes(result, baseline, name)
        ]
    )


def baseline_sections(document: Document, baseline: Stored) -> Iterator[Section]:
    """Show each model's main figures against the baseline, and the classes that changed."""
    baseline = baseline._replace(name=baseline.short_name)
    for report in document.get("models", [document]):
        rows = (row for row in document["baseline"] if row.get("model") == report.get("name"))
        blocks = list(_change_blocks({(row["class"], row["metric"]): row for row in rows}, report))
        if conflict := threshold_conflict(Stored.current(report), baseline):
            blocks.append(_("{cause} Figures that need a threshold are left out.", cause=conflict))
        title = _("Against {name}", name=baseline.name)
        yield Section("baseline", title, blocks, report.get("name", ""))


def _change_blocks(changes: dict[tuple[Any, str], Document], report: Document) -> Iterator[Block]:
    beta = report["settings"]["beta"]
    rows = [
        [
            metric_title(key, beta),
            *map(format_rate, (row["baseline_value"], row["value"])),
            _signed(row),
        ]
        for key in main_figures(report)
        if (row := changes.get((None, key)))
        and (row["baseline_value"], row["value"]) != (None, None)
    ]
    yield TextTable(["", _("baseline"), _("now"), _("difference")], rows)
    names = [row["name"] for row in report["classes"] if row["support"]]
    keys = [key for key in class_figures(report) if names and (names[0], key) in changes]
    changed = [
        name
        for name in names
        if any(changes[name, key]["value"] != changes[name, key]["baseline_value"] for key in keys)
    ]
    changed.sort(key=lambda name: changes[name, keys[0]]["difference"] or 0)
    if changed:
        yield _("Classes that changed, the worst first: {count:,}.", count=len(changed))
        rows = [
            [class_title(report, name), *(_signed(changes[name, key]) for key in keys)]
            for name in changed
        ]
        header = [_("class"), *(metric_title(key, beta) for key in keys)]
        yield TextTable(header, rows[:_PRINTED_CLASSES])
    if len(changed) > _PRINTED_CLASSES:
        yield _("--csv and --json hold them all.")


def _signed(change: Document) -> str:
    return format_rate(change["difference"], signed=True)
