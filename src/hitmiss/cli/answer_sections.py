"""The tables that flags such as `--cell` add to a report, as its sections."""

from collections.abc import Iterator, Mapping

from hitmiss.base.wording import figure, is_undefined
from hitmiss.report.locale import _
from hitmiss.report.table import Table, listing
from hitmiss.report.titles import metric_title
from hitmiss.report.views.sections import Block, Section, TextTable

_EXAMPLES = 20


def answer_sections(answers: Mapping[str, Table], beta: float) -> Iterator[Section]:
    if "examples" in answers:
        yield _examples_section(answers["examples"])
    if "groups" in answers:
        yield Section("groups", _("Groups"), listing(answers["groups"], None, beta))
    if "label_issues" in answers:
        yield _label_issues_section(answers["label_issues"])
    if "intervals" in answers:
        yield _intervals_section(answers["intervals"], beta)


def _examples_section(examples: Table) -> Section:
    empty = {name for name in examples.columns if all(map(_is_blank, examples[name].tolist()))}
    blocks: list[Block] = []
    if len(examples):
        # The cell says the classes.
        blocks = listing(_without(examples, {"truth", "predicted", *empty}), _EXAMPLES)
    if len(examples) > _EXAMPLES:
        blocks.append(_("--csv and --json hold them all."))
    order = _("most confident first") if "score" in set(examples.columns) - empty else ""
    return Section("examples", _("In this cell: {count:,}", count=len(examples)), blocks, order)


def _label_issues_section(issues: Table) -> Section:
    # A line has no room for where the objects lie.
    hidden = {"iou", "truth_box", "suggested_box"}.intersection(issues.columns)
    blocks = listing(_without(issues, hidden), _EXAMPLES) if len(issues) else []
    if len(issues) and hidden:
        blocks.append(
            _("--html shows them on their images. --csv and --json hold all, with boxes.")
        )
    elif len(issues) > _EXAMPLES:
        blocks.append(_("--csv and --json hold them all."))
    blocks.append(_("The model may be the one that errs. Training on this data hides suspects."))
    title = _("Suspect labels: {count:,}", count=len(issues))
    return Section("label_issues", title, blocks, _("most suspect first"))


def _without(table: Table, hidden: set[str]) -> Table:
    """Also without the image's id, where a file name says more."""
    if "file_name" in table.columns:
        hidden = hidden | {"image" if all(table["file_name"]) else "file_name"}
    return Table({name: table[name] for name in table.columns if name not in hidden})


def _is_blank(value: object) -> bool:
    return all(map(is_undefined, value if isinstance(value, list) else [value]))


def _intervals_section(intervals: Table, beta: float) -> Section:
    by_class: dict[object, dict[str, str]] = {}
    overall = []
    for row in intervals:
        title, bounds = metric_title(row["metric"], beta), (row["low"], row["high"])
        if row["class"] is None:
            overall.append([title, *map(figure, (row["value"], *bounds))])
        else:
            by_class.setdefault(row["class"], {})[title] = " ".join(map(figure, bounds))
    blocks: list[Block] = [TextTable(["", _("value"), _("low"), _("high")], overall)]
    if by_class:
        header = [_("class"), *next(iter(by_class.values()))]
        rows = [[str(label), *bounds.values()] for label, bounds in by_class.items()]
        blocks += [_("Low and high for each class:"), TextTable(header, rows)]
    return Section("intervals", _("95% bootstrap intervals"), blocks)
