"""What a comparison's reports say: each later model against the baseline."""

from collections.abc import Iterator, Mapping, Sequence

from hitmiss.base.wording import count, figure, is_undefined, metric_title
from hitmiss.report.views.charts import Differences
from hitmiss.report.views.examples import Example
from hitmiss.report.views.sections import Block, ExampleList, Interval, Section, TextTable
from hitmiss.results.document import Document
from hitmiss.results.views.task import TaskViews, in_ascii

SHOWN_CHANGES = 20

_PRINTED_CLASSES = 10
_PAGE_CLASSES = 200
_PRINTED_HEADER = ("baseline", "model", "difference", "low", "high")


class ComparisonViews:
    """Reads the comparison's JSON document. `models` holds each model's own views, by name."""

    def __init__(self, document: Document, models: Mapping[str, TaskViews]) -> None:
        self._document, self._models, self._settings = document, models, document["settings"]
        # A class of one or two objects can swing widely, and with a narrow interval.
        self._support = {row["name"]: row["support"] for row in document["models"][0]["classes"]}

    def facts(self) -> list[str]:
        """One that is not true of all models names its model."""
        by_model = {name: views.facts() for name, views in self._models.items()}
        shared = set.intersection(*map(set, by_model.values()))
        facts = (
            fact if fact in shared else f"{name}: {fact}"
            for name, facts in by_model.items()
            for fact in facts
        )
        return list(dict.fromkeys(facts))

    def printed_sections(self) -> Iterator[Section]:
        yield Section("heading", "", [*self._opening(), *self.facts()])
        for verdict in self._document["verdicts"]:
            overall, by_class = self._differences_of(verdict["model"])
            rows = [[self._title(row), *_figures(row)] for row in overall]
            table = TextTable(["", *_PRINTED_HEADER], rows)
            yield Section("pair", _pair_title(verdict), [verdict["text"], table])
            yield from self._changed_classes(by_class)

    def page_section(self, verdict: Document, changes: Mapping[str, Sequence[Example]]) -> Section:
        """`changes` holds the first of what the model has "fixed", and of what it has "broken"."""
        overall, by_class = self._differences_of(verdict["model"])
        titles = list(map(self._title, overall))
        blocks: list[Block] = [verdict["text"], self._page_table("Metric", titles, overall)]
        changed = [row for row in by_class if not is_undefined(row["value"])]
        if changed := sorted(changed, key=lambda row: -abs(row["value"]))[:_PAGE_CLASSES]:
            titles = [f"{row['class']} ({self._support_of(row)})" for row in changed]
            caption = (
                f"{self._title(changed[0])} of {len(changed):,} of {len(by_class):,} classes, "
                "largest change first"
            )
            blocks.append(self._page_table("Class (support)", titles, changed, caption))
        for change, title in (("fixed", "What it fixed"), ("broken", "What it broke")):
            if total := verdict[change]:
                shown = f" ({SHOWN_CHANGES} shown)" * (total > SHOWN_CHANGES)
                blocks.append(ExampleList(change, f"{title}: {total:,}{shown}", changes[change]))
        return Section("pair", _pair_title(verdict), blocks)

    def differences(self) -> Differences:
        baseline, *others = self._models
        by_model = {
            model: {self._title(row): _interval(row) for row in self._differences_of(model)[0]}
            for model in others
        }
        return Differences(baseline, by_model)

    def _opening(self) -> Iterator[str]:
        settings = self._settings
        yield (
            f"Comparison: {settings['level']:.0%} intervals from {settings['resamples']:,} paired "
            f"resamples, seed {settings['seed']}"
        )
        for name, views in self._models.items():
            rules = [views.settings.get("ap_rule"), in_ascii(views.threshold())]
            yield f"{name}: {'; '.join(filter(None, rules)) or 'its labels'}"

    def _differences_of(self, model: str) -> tuple[list[Document], list[Document]]:
        """The whole model's, and each class's in the first metric."""
        overall, by_class = (
            [row for row in self._document[key] if row["model"] == model]
            for key in ("differences", "class_differences")
        )
        return overall, [row for row in by_class if row["metric"] == by_class[0]["metric"]]

    def _changed_classes(self, by_class: Sequence[Document]) -> Iterator[Section]:
        changed = [row for row in by_class if row["value"]]
        changed.sort(key=lambda row: (not _excludes_zero(row), -abs(row["value"])))
        if changed:
            rows = [
                [row["class"], self._support_of(row), *_figures(row)]
                for row in changed[:_PRINTED_CLASSES]
            ]
            table = TextTable(["class", "support", *_PRINTED_HEADER], rows)
            title = f"Classes whose {self._title(changed[0])} changed most"
            yield Section("changed_classes", title, [table], "intervals that exclude 0 first")

    def _page_table(
        self, heading: str, titles: Sequence[str], rows: Sequence[Document], caption: str = ""
    ) -> TextTable:
        interval = f"{100 * self._settings['level']:g}% interval"
        texts = [
            [title, before, after, value, f"{low} to {high}"]
            for title, (before, after, value, low, high) in zip(
                titles, map(_figures, rows), strict=True
            )
        ]
        header = [heading, "Baseline", "Model", "Difference", interval]
        return TextTable(header, texts, caption=caption, intervals=list(map(_interval, rows)))

    def _title(self, row: Document) -> str:
        return metric_title(row["metric"], self._settings["beta"])

    def _support_of(self, row: Document) -> str:
        return count(self._support.get(row["class"], 0))


def _pair_title(verdict: Document) -> str:
    return f"{verdict['model']} against {verdict['baseline']}"


def _interval(row: Document) -> Interval:
    return Interval._make(
        float("nan") if row[end] is None else row[end] for end in Interval._fields
    )


def _excludes_zero(row: Document) -> bool:
    interval = _interval(row)
    return interval.low * interval.high > 0


def _figures(row: Document) -> list[str]:
    values = (figure(row[key]) for key in ("baseline_value", "model_value"))
    return [*values, *(figure(row[key], signed=True) for key in ("value", "low", "high"))]
