"""What a comparison's reports say: the ranking, and each later model against the baseline."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from hitmiss.base.wording import figure
from hitmiss.comparison.class_views import ClassViews
from hitmiss.comparison.classes import BETTER, WORSE
from hitmiss.comparison.differences import verdict_text
from hitmiss.comparison.ranking_views import RankingViews
from hitmiss.comparison.rows import figures_of, interval_of, page_table
from hitmiss.report.locale import _
from hitmiss.report.phrases import (
    labelled,
    listed,
    sentences,
)
from hitmiss.report.titles import metric_title
from hitmiss.report.views.charts import Differences
from hitmiss.report.views.examples import Example
from hitmiss.report.views.sections import Block, ExampleList, Section, TextTable
from hitmiss.results.document import Document
from hitmiss.results.views.task import TaskViews, first_few, in_ascii

PRINTED_IN_FULL = 3
"""With more models, each gets one line."""

_NAMED_IN_A_LINE = 2


class ComparisonViews:
    """Reads the comparison's JSON document. `models` holds each model's own views, by name."""

    def __init__(self, document: Document, models: Mapping[str, TaskViews]) -> None:
        self._document, self._models, self._settings = document, models, document["settings"]
        self._support = {row["name"]: row["support"] for row in document["models"][0]["classes"]}
        self.ranking = RankingViews(document)

    def facts(self) -> list[str]:
        miss_cost = self._document["models"][0]["settings"].get("miss_cost")
        if miss_cost is None or len(self._models) <= PRINTED_IN_FULL:
            return self._of_each_model(lambda views: views.facts())
        # Each model's cost stands in the ranking.
        others = self._of_each_model(
            lambda views: (fact for fact in views.facts() if fact not in views.cost_facts())
        )
        return [*others, _("The cost is FP + {miss_cost:g} × FN.", miss_cost=miss_cost)]

    def printed_sections(self) -> Iterator[Section]:
        yield Section("heading", "", [self._opening(), *self._rules(), *self.facts()])
        yield self.ranking.section()
        if len(self._models) > PRINTED_IN_FULL:
            yield self._line_for_each_model()
            return
        for verdict in self._document["verdicts"]:
            overall = self._rows_of("differences", verdict["model"])
            rows = [[self._title(row), *figures_of(row)] for row in overall]
            header = ["", _("baseline"), _("model"), _("difference"), _("low"), _("high")]
            text = verdict_text(verdict, overall[0], self._settings["beta"])
            yield Section("pair", _pair_title(verdict), [text, TextTable(header, rows)])
            yield from self._classes_of(verdict["model"]).printed_section()

    def page_section(
        self, verdict: Document, changes: Mapping[str, Callable[[slice], Sequence[Example]]]
    ) -> Section:
        """`changes` gives some of what the model has "fixed", and of what it has "broken"."""
        overall = self._rows_of("differences", verdict["model"])
        classes = self._classes_of(verdict["model"])
        blocks: list[Block] = [
            verdict_text(verdict, overall[0], self._settings["beta"]),
            page_table(
                _("Metric"), list(map(self._title, overall)), overall, self._settings["level"]
            ),
            *filter(None, [sentences(classes.sentences())]),
            *classes.page_table(),
        ]
        captions = {
            "fixed": _("What it fixed: {total:,}", total=verdict["fixed"]),
            "broken": _("What it broke: {total:,}", total=verdict["broken"]),
        }
        blocks += [
            ExampleList(change, caption, verdict[change], changes[change], model=verdict["model"])
            for change, caption in captions.items()
            if verdict[change]
        ]
        return Section("pair", _pair_title(verdict), blocks)

    def differences(self) -> Differences:
        baseline, *others = self._models
        by_model = {
            name: {self._title(row): interval_of(row) for row in self._rows_of("differences", name)}
            for name in others
        }
        return Differences(baseline, by_model)

    def _opening(self) -> str:
        settings = self._settings
        return _(
            "Comparison: {percent:g}% intervals from {resamples:,} paired resamples, seed {seed}",
            percent=100 * settings["level"],
            resamples=settings["resamples"],
            seed=settings["seed"],
        )

    def _rules(self) -> list[str]:
        """Thresholds that differ stand in the ranking."""
        differ = len({views.settings["score_text"] for views in self._models.values()}) > 1

        def rules(views: TaskViews) -> Iterator[str]:
            if rule := views.ap_rule():
                yield _("The rule for AP: {rule}.", rule=rule)
            if views.threshold() and not (differ and views.settings["score_text"]):
                yield _("Counted at {threshold}.", threshold=in_ascii(views.threshold()))

        return self._of_each_model(rules)

    def _of_each_model(self, lines_of: Callable[[TaskViews], Iterable[str]]) -> list[str]:
        """Each line once. One that is not true of all models names those that it is true of."""
        whose: dict[str, list[str]] = {}
        for name, views in self._models.items():
            for line in lines_of(views):
                whose.setdefault(line, []).append(name)
        return [
            line if len(names) == len(self._models) else labelled(first_few(names), line)
            for line, names in whose.items()
        ]

    def _line_for_each_model(self) -> Section:
        verdicts, rows = self._document["verdicts"], []
        for verdict in verdicts:
            model, baseline = verdict["model"], verdict["baseline"]
            classes, deciding = self._classes_of(model), self._rows_of("differences", model)[0]
            word = {model: _("better"), baseline: _("worse"), None: _("too close")}[
                verdict["winner"]
            ]
            names = (_briefly(classes.named(change)) for change in (WORSE, BETTER))
            rows.append([model, word, *names, figure(deciding["value"], signed=True)])
        header = [
            _("model"),
            _("verdict"),
            _("worse classes"),
            _("better classes"),
            self._title(verdicts[0]),
        ]
        note = _("The JSON, CSV and HTML reports have each pair in full.")
        title = _("Each model against {baseline}", baseline=verdicts[0]["baseline"])
        return Section("pairs", title, [TextTable(header, rows, names=4), note])

    def _rows_of(self, table: str, model: str) -> list[Document]:
        return [row for row in self._document[table] if row["model"] == model]

    def _classes_of(self, model: str) -> ClassViews:
        return ClassViews(self._rows_of("class_verdicts", model), self._support, self._settings)

    def _title(self, row: Document) -> str:
        return metric_title(row["metric"], self._settings["beta"])


def _pair_title(verdict: Document) -> str:
    return _("{model} against {baseline}", model=verdict["model"], baseline=verdict["baseline"])


def _briefly(names: Sequence[str]) -> str:
    if len(names) <= _NAMED_IN_A_LINE:
        return listed(names)
    return f"{names[0]} +{len(names) - 1:,}"
