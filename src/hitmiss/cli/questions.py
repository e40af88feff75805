"""The tables that flags such as `--cell` add to a report, and the words for a chosen threshold."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hitmiss.base.errors import InputError
from hitmiss.base.language import _, sentences
from hitmiss.base.text import FALSE_ALARM, MISSED, UNDEFINED, format_rate, is_undefined
from hitmiss.cli.flags import Questions, Resampling, Thresholds
from hitmiss.inputs.options import CommonOptions
from hitmiss.report.table import Table, table_blocks
from hitmiss.report.titles import metric_title
from hitmiss.report.views import Advice, Block, ModelView, Section, TextTable
from hitmiss.results.document import plain
from hitmiss.results.itemized import ItemizedResult, group_warnings
from hitmiss.results.result import Result, overview
from hitmiss.results.scored import ScoredResult
from hitmiss.results.views import rates_there
from hitmiss.results.weak_spots import WeakSpots

_PRINTED_ROWS = 20


class Answers(NamedTuple):
    """What the further questions add to a result's report."""

    questions: Questions = Questions()
    tables: Mapping[str, Table] = {}
    """By their key in the JSON report, which is also the stem of their CSV file."""
    search: Callable[[], WeakSpots] | None = None

    def json_keys(self) -> dict[str, Any]:
        name = self.questions.group_by
        return {**plain(self.tables), **({} if name is None else {"grouped_by": name})}

    def weak_spots(self, *, details: bool = False) -> Iterator[Section]:
        """Give all if they were asked for, or with `details` a few. The page has its own card."""
        is_asked = self.questions.lists_weak_spots
        if self.search and (is_asked or details):
            yield self.search().section(whole=is_asked)

    def sections(self, result: Any, dash: str) -> Iterator[Section]:
        """Give a section for each other answer. `dash` joins the ends of an interval."""
        for name, table in self.tables.items():
            table = _in_words(table, result._views.class_words)
            if name == "examples":
                yield _examples_section(table)
            elif name == "groups":
                yield _groups_section(table, str(self.questions.group_by), result.beta)
            elif name == "label_issues":
                yield _label_issues_section(table)
            elif name == "intervals":
                yield _intervals_section(table, result.beta, dash)


def answer(
    result: ItemizedResult,
    questions: Questions,
    resampling: Resampling,
    truth: Path,
    options: CommonOptions,
) -> tuple[Result, Answers]:
    """Answer the further questions. The result comes back with any new warnings."""
    answers, warnings = {}, []
    if questions.cell is not None:
        row, column = (_class_or_background(name, result) for name in questions.cell)
        answers["examples"] = result.examples(truth=row, predicted=column)
    if questions.group_by is not None:
        if questions.attributes is None and not result._holds_attributes(truth):
            raise InputError(
                "{path}: --group-by reads only a COCO file or a table. Give --attributes a table "
                "with the columns file_name and {attribute}.",
                path=truth,
                attribute=questions.group_by,
            )
        table = questions.attributes or truth
        groups, of_order = result._groups_by_attribute(questions.group_by, table, options)
        # The truth's own rows cannot be in another order.
        warnings += of_order * (table.resolve() != truth.resolve()) + group_warnings(groups)
        answers["groups"] = overview(groups, "group")
    if questions.label_issues:
        assert isinstance(result, ScoredResult), "Only tasks with scores have this flag."
        answers["label_issues"] = result.label_issues()
    search = cache(lambda: result._search_weak_spots(questions.attributes, truth, options))
    if questions.lists_weak_spots:
        answers["weak_spots"] = search().table()
        warnings += search().warnings
    if questions.intervals:
        answers["intervals"] = result.intervals(
            resamples=resampling.resamples, seed=resampling.seed
        )
    tables = {name: result._for_report(table) for name, table in answers.items()}
    # A cluster's result holds only counts.
    has_items = isinstance(result, ItemizedResult) and result._has_items
    if warnings:
        result = replace(result, warnings=(*dict.fromkeys([*result.warnings, *warnings]),))
    return result, Answers(questions, tables, search if has_items else None)


def with_advice(model: ModelView, thresholds: Thresholds) -> ModelView:
    """Put the chosen threshold on the card of the best F-score's, which could break a floor."""
    f_name = model.terms["f_score"].title
    if not thresholds.chooses_threshold or not (goals := list(_goals(thresholds, f_name))):
        return model
    texts = [*goals, rates_there(model.counts_at(None).headline, f_name)]
    return model._replace(advice=Advice(_("Threshold chosen"), sentences(texts), model.in_use))


def _class_or_background(name: str, result: Result) -> str | None:
    if name in result.labels:
        return name
    if name.lower().strip("()") in ("background", "none", MISSED, FALSE_ALARM):
        raise InputError(
            "--cell: there is no class {name!r}. Write - for the background.", name=name
        )
    return None if name in ("-", "") else name


def _in_words(table: Table, words: Mapping[str, str]) -> Table:
    """Call a table's classes what people call them."""
    renamed = {
        key: [words.get(str(label), label) for label in table[key].tolist()]
        for key in ("class", "truth", "suggested")
        if words and key in table.columns
    }
    return Table({key: table[key] for key in table.columns} | renamed)


def _groups_section(groups: Table, attribute: str, beta: float) -> Section:
    # A class's support is its positives. A group's is its size.
    columns = {"count" if key == "support" else key: groups[key] for key in groups.columns}
    title = _("Groups by {attribute}", attribute=attribute)
    return Section("groups", title, table_blocks(Table(columns), None, beta))


def _examples_section(examples: Table) -> Section:
    empty = {name for name in examples.columns if all(map(_is_blank, examples[name].tolist()))}
    # The cell says the classes.
    blocks = _first_rows(examples, {"truth", "predicted", *empty})
    if len(examples) > _PRINTED_ROWS:
        blocks.append(_("--csv and --json hold them all."))
    order = ""
    if "score" in set(examples.columns) - empty:
        # Where the answer is "no", the lower the score, the surer it is.
        scores = [score for score in examples["score"].tolist() if not is_undefined(score)]
        order = _("lowest score first") if scores[0] < scores[-1] else _("highest score first")
    return Section("examples", _("In this cell: {count:,}", count=len(examples)), blocks, order)


def _label_issues_section(issues: Table) -> Section:
    # A line has no room for where the objects lie.
    hidden = {"iou", "truth_box", "suggested_box", "annotation", "source"} & {*issues.columns}
    blocks = _first_rows(issues, hidden)
    if len(issues) and "truth_box" in hidden:
        blocks.append(
            _("--html shows them on their images. --csv and --json hold all, with boxes.")
        )
    elif len(issues) > _PRINTED_ROWS:
        blocks.append(_("--csv and --json hold them all."))
    blocks.append(_("The model may be the one that errs. Training on this data hides suspects."))
    title = _("Suspect labels: {count:,}", count=len(issues))
    return Section("label_issues", title, blocks, _("most suspect first"))


def _first_rows(table: Table, hidden: set[str]) -> list[Block]:
    """Leave out some columns, and also the image's id where a file name says more."""
    if "file_name" in table.columns:
        hidden = hidden | {"image" if all(table["file_name"]) else "file_name"}
    shown = Table({name: table[name] for name in table.columns if name not in hidden})
    return table_blocks(shown, _PRINTED_ROWS) if len(table) else []


def _is_blank(value: object) -> bool:
    return all(map(is_undefined, value if isinstance(value, list) else [value]))


def _intervals_section(intervals: Table, beta: float, dash: str) -> Section:
    by_class: dict[object, dict[str, str]] = {}
    overall = []
    for row in intervals:
        title, bounds = metric_title(row["metric"], beta), (row["low"], row["high"])
        if row["class"] is None:
            overall.append([title, *map(format_rate, (row["value"], *bounds))])
        else:
            by_class.setdefault(row["class"], {})[title] = (
                UNDEFINED if _is_blank(list(bounds)) else dash.join(map(format_rate, bounds))
            )
    blocks: list[Block] = [TextTable(["", _("value"), _("low"), _("high")], overall)]
    if by_class:
        header = [_("class"), *next(iter(by_class.values()))]
        rows = [[str(label), *bounds.values()] for label, bounds in by_class.items()]
        blocks += [_("Low and high for each class:"), TextTable(header, rows)]
    return Section("intervals", _("95% bootstrap intervals"), blocks)


def _goals(thresholds: Thresholds, f_name: str) -> Iterator[str]:
    precision, recall = thresholds.min_precision, thresholds.min_recall
    if (miss_cost := thresholds.miss_cost) is not None:
        yield _("It has the least cost, as FP + {miss_cost:g} × FN.", miss_cost=miss_cost)
    elif (precision is None) != (recall is None):
        yield _("It has the most recall.") if recall is None else _("It has the most precision.")
    elif precision is not None or thresholds.threshold_per_class:
        yield _("It has the best {metric}.", metric=f_name)
    if precision is not None:
        yield _("Precision had to be {floor:g} or more.", floor=precision)
    if recall is not None:
        yield _("Recall had to be {floor:g} or more.", floor=recall)
    if thresholds.assurance is not None:
        yield _("So had the lower {level:g}% bound.", level=100 * thresholds.assurance)
    if thresholds.threshold_per_class:
        yield _("That holds for each class.")
