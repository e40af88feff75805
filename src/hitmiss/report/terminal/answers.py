"""The tables that flags such as `--cell` add to a report."""

from collections.abc import Mapping

from hitmiss.base.table import Table
from hitmiss.base.wording import figure, is_undefined, metric_title
from hitmiss.report.terminal.grid import Lines, View, grid, heading, listing, sentence

_EXAMPLES = 20


def answer_lines(answers: Mapping[str, Table], beta: float, view: View) -> Lines:
    if "examples" in answers:
        yield from _example_lines(answers["examples"], view)
    if "groups" in answers:
        yield heading("Groups")
        yield from listing(answers["groups"], view, None, beta)
    if "intervals" in answers:
        yield from _interval_lines(answers["intervals"], beta, view)


def _example_lines(examples: Table, view: View) -> Lines:
    empty = {name for name in examples.columns if all(map(_is_blank, examples[name].tolist()))}
    order = "" if "score" in empty else "most confident first"
    yield heading(f"In this cell: {len(examples):,}", order)
    if not len(examples):
        return
    # The cell says the classes, and a file name says more than an id.
    hidden = {"truth", "predicted", *empty}
    if "file_name" in examples.columns:
        hidden.add("image" if all(examples["file_name"]) else "file_name")
    shown = {name: examples[name] for name in examples.columns if name not in hidden}
    yield from listing(Table(shown), view, _EXAMPLES)
    if len(examples) > _EXAMPLES:
        yield sentence("--csv and --json hold them all.")


def _is_blank(value: object) -> bool:
    return all(map(is_undefined, value if isinstance(value, list) else [value]))


def _interval_lines(intervals: Table, beta: float, view: View) -> Lines:
    by_class: dict[object, dict[str, str]] = {}
    overall = []
    for row in intervals:
        title, bounds = metric_title(row["metric"], beta), (row["low"], row["high"])
        if row["class"] is None:
            overall.append([title, *map(figure, (row["value"], *bounds))])
        else:
            by_class.setdefault(row["class"], {})[title] = " ".join(map(figure, bounds))
    yield heading("95% bootstrap intervals")
    yield from grid(["", "value", "low", "high"], overall, view)
    if by_class:
        yield sentence("Low and high for each class:")
        header = ["class", *next(iter(by_class.values()))]
        yield from grid(header, [[str(at), *row.values()] for at, row in by_class.items()], view)
