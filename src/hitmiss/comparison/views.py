"""What a comparison's reports say: the ranking, and each later model against the baseline."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.language import N_, _, first_few, labelled, listed, remarked, sentences
from hitmiss.base.text import format_count, format_rate, is_undefined
from hitmiss.comparison.differences import (
    BETTER,
    MIN_UNITS,
    RANKING_COLUMNS,
    TOO_FEW,
    WORSE,
    verdict_text,
)
from hitmiss.report.titles import metric_title
from hitmiss.report.views import (
    Block,
    Differences,
    Example,
    ExampleList,
    Examples,
    Interval,
    ModelFigures,
    Section,
    TextTable,
)
from hitmiss.results.document import Document, class_title
from hitmiss.results.itemized import ItemizedResult
from hitmiss.results.views import TaskViews, in_ascii

_LOWER_IS_BETTER = ("miss_rate", "overkill_rate", "case_hd95", "case_assd")

_PRINTED_CLASSES = 10
_PAGE_CLASSES = 200

PRINTED_IN_FULL = 3
"""With more models, each gets one line."""

_NAMED_IN_A_LINE = 2

_STORED_CHANGES = 500
"""How many of what they fixed, and of what they broke, the one-file report holds of all models."""
_MIN_STORED = 20
_CHANGE_CAPTIONS = {
    "fixed": (
        N_("What it fixed: {total:,}"),
        N_("What it fixed: {total:,} now found, {alarms:,} false alarms gone"),
    ),
    "broken": (
        N_("What it broke: {total:,}"),
        N_("What it broke: {total:,} no longer found, {alarms:,} new false alarms"),
    ),
}
"""Without and with false alarms."""

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class ComparisonViews:
    """Words and tables for a comparison's reports, made from its JSON report.

    `models` holds each model's own views, by name.
    """

    def __init__(self, document: Document, models: Mapping[str, TaskViews]) -> None:
        self._document, self._models, self._settings = document, models, document["settings"]
        self._title = next(iter(models.values())).title_of
        self.ranking = _RankingViews(document)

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
        ranking = self.ranking.section()
        answer, *table = ranking.blocks
        yield Section("heading", "", [answer, self._opening(), *self._rules(), *self.facts()])
        yield from [ranking._replace(blocks=table)] * len(table)
        if len(self._models) > PRINTED_IN_FULL:
            yield self._line_for_each_model()
            return
        for verdict in self._document["verdicts"]:
            overall = self._rows_of("differences", verdict["model"])
            rows = [[self._title(row["metric"]), *_figures_of(row)] for row in overall]
            header = ["", _("baseline"), _("model"), _("difference"), _("low"), _("high")]
            text = verdict_text(verdict, overall[0], self._settings["beta"])
            blocks: list[Block] = [text, TextTable(header, rows), *self._auc_test(verdict["model"])]
            yield Section("pair", _pair_title(verdict), blocks)
            yield from self._classes_of(verdict["model"]).printed_section()

    def page_section(self, verdict: Document, fixed: "Changes", broken: "Changes") -> Section:
        """Build the card of one model against the baseline."""
        overall = self._rows_of("differences", verdict["model"])
        classes = self._classes_of(verdict["model"])
        titles = [self._title(row["metric"]) for row in overall]
        blocks: list[Block] = [
            verdict_text(verdict, overall[0], self._settings["beta"]),
            _page_table(_("Metric"), titles, overall, self._settings["level"]),
            *self._auc_test(verdict["model"]),
            *filter(None, [sentences(classes.sentences())]),
            *classes.page_table(),
        ]
        stored = max(_MIN_STORED, _STORED_CHANGES // (len(self._models) - 1))
        for key, changes in (("fixed", fixed), ("broken", broken)):
            truths, alarms = len(changes.truths), len(changes.false_alarms)
            caption = _(_CHANGE_CAPTIONS[key][alarms > 0], total=truths, alarms=alarms)
            examples = ExampleList(
                key, caption, truths + alarms, changes.examples, stored, verdict["model"]
            )
            blocks += [examples] * (examples.total > 0)
        return Section("pair", _pair_title(verdict), blocks)

    def differences(self) -> Differences:
        baseline, *others = self._models
        by_model = {
            name: {
                self._title(row["metric"]): _interval_of(row)
                for row in self._rows_of("differences", name)
            }
            for name in others
        }
        return Differences(baseline, by_model)

    def _auc_test(self, model: str) -> Iterator[str]:
        for row in self._rows_of("auc_tests", model):
            if row["p_value"] is not None:
                yield _("DeLong's test of the two ROC AUCs: p = {p:.2g}.", p=row["p_value"])

    def _opening(self) -> str:
        settings = self._settings
        return _(
            "Comparison: {percent:g}% intervals from {resamples:,} paired resamples, seed {seed}",
            percent=100 * settings["level"],
            resamples=settings["resamples"],
            seed=settings["seed"],
        )

    def _rules(self) -> list[str]:
        """Name the rule for AP and the threshold. Thresholds that differ stand in the ranking."""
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
            words = {model: _("better"), baseline: _("worse"), None: _("too close")}
            names = (_few_names(classes.named(change)) for change in (WORSE, BETTER))
            difference = format_rate(deciding["value"], signed=True)
            rows.append([model, words[verdict["winner"]], *names, difference])
        header = [
            _("model"),
            _("verdict"),
            _("worse classes"),
            _("better classes"),
            self._title(verdicts[0]["metric"]),
        ]
        note = _("The JSON, CSV and HTML reports have each pair in full.")
        title = _("Each model against {baseline}", baseline=verdicts[0]["baseline"])
        return Section("pairs", title, [TextTable(header, rows, names=4), note])

    def _rows_of(self, table: str, model: str) -> list[Document]:
        return [row for row in self._document[table] if row["model"] == model]

    def _classes_of(self, model: str) -> "_ClassViews":
        first = self._document["models"][0]
        support = {row["name"]: row["support"] for row in first["classes"]}
        rows = [
            {**row, "class": class_title(first, row["class"]), "support": support[row["class"]]}
            for row in self._rows_of("class_verdicts", model)
        ]
        return _ClassViews(rows, self._title, self._settings["level"])


class _RankingViews:
    """The ranking, as a section and as the data of a plot."""

    def __init__(self, document: Document) -> None:
        self._rows, self._beta = document["ranking"], document["settings"]["beta"]
        self._models = {model["name"]: model for model in document["models"]}
        metrics = [key for key in self._rows[0] if key not in RANKING_COLUMNS]
        # A line must hold them all. The ranking itself has every figure.
        spare = {"macro.precision", "macro.recall", "frequency_weighted_iou"}
        spare |= {"macro.f_score"} if "f_score" in metrics else set()
        spare |= {"precision", "recall", "f_score"} if "miss_rate" in metrics else set()
        self._titles = {key: metric_title(key, self._beta) for key in metrics if key not in spare}

    def section(self) -> Section:
        deciding, metric = next(iter(self._titles.items()))
        title = _("Ranking by {metric}", metric=metric)
        if self._rows[0][deciding] is None:
            text = _("No model is best, since {metric} is undefined.", metric=metric)
            return Section("ranking", title, [text])
        further = self._further_columns()
        rows = [
            [
                str(row["rank"]),
                row["model"],
                *(format_rate(row[key]) for key in self._titles),
                *(texts[row["model"]] for texts in further.values()),
                _standing(row),
            ]
            for row in self._rows
        ]
        header = ["#", _("model"), *self._titles.values(), *further, ""]
        gaps = [_interval_of(row, "gap") for row in self._rows]
        table = TextTable(header, rows, names=2, intervals=gaps)
        return Section("ranking", title, [sentences(self._sentences(deciding)), table])

    def figures(self) -> ModelFigures:
        by_name = {row["model"]: row for row in self._rows}
        rows = [by_name[name] for name in self._models]
        return ModelFigures(
            models=list(self._models),
            by_title={
                title: np.array([row[key] for row in rows], float)
                for key, title in self._titles.items()
            },
            best=list(self._models).index(self._rows[0]["model"]),
            tied=[position for position, row in enumerate(rows) if row["tied_with_best"]],
        )

    def _sentences(self, deciding: str) -> Iterator[str]:
        best, *others = self._rows
        yield _(
            "The best is {model}, with {metric} {value}.",
            model=best["model"],
            metric=self._titles[deciding],
            value=format_rate(best[deciding]),
        )
        if tied := [row["model"] for row in others if row["tied_with_best"]]:
            yield _("Too close to tell from it: {names}.", names=first_few(tied))
        else:
            yield _("Every other model is clearly worse.")
        if len(self._rows) > 3:
            yield _(
                "That allows for the luck of being the best of {total:,}.", total=len(self._rows)
            )

    def _further_columns(self) -> dict[str, dict[str, str]]:
        """Each model's threshold where they differ, and its cost where a miss has one."""
        models, columns = self._models.items(), {}
        thresholds = {name: model["settings"]["score_text"] or "-" for name, model in models}
        if len(set(thresholds.values())) > 1:
            columns[metric_title("threshold")] = thresholds
        if all("cost" in model for model in self._models.values()):
            columns[metric_title("cost")] = {
                name: format_count(model["cost"]) for name, model in models
            }
        return columns


class _ClassViews:
    """One model's rows of `class_verdicts`, as sentences and tables."""

    def __init__(self, rows: Sequence[Document], title: Callable[[str], str], level: float) -> None:
        self._rows, self._title, self._level = sorted(rows, key=_clear_changes_first), title, level
        keys = (key.removeprefix("model_") for row in rows[:1] for key in row if "model_" in key)
        self._beside = [key for key in keys if key != "value"]

    def named(self, verdict: str) -> list[str]:
        """The classes with a verdict, the largest change first."""
        return [row["class"] for row in self._rows if row["verdict"] == verdict]

    def printed_section(self) -> Iterator[Section]:
        if not (changed := [row for row in self._rows if self._has_changed(row)]):
            return
        header = [
            _("class"),
            self._title("support"),
            _("baseline"),
            _("model"),
            _("change"),
            _("low"),
            _("high"),
        ]
        rows = [
            [
                row["class"],
                format_count(row["support"]),
                *_figures_of(row),
                *self._changes_beside(row),
            ]
            for row in changed[:_PRINTED_CLASSES]
        ]
        table = TextTable([*header, *map(self._title, self._beside)], rows)
        title = _("Classes whose {metric} changed most", metric=self._title(changed[0]["metric"]))
        remark = _("with the changes in other rates") if self._beside else ""
        yield Section("changed_classes", title, [*self.sentences(), table], remark)

    def page_table(self) -> Iterator[Block]:
        if not (rows := self._rows[:_PAGE_CLASSES]):
            return
        message = N_("{metric} of each class")
        if len(rows) < len(self._rows):
            message = N_("{metric} of {shown:,} of {total:,} classes")
        metric = self._title(rows[0]["metric"])
        caption = _(message, metric=metric, shown=len(rows), total=len(self._rows))
        titles = [f"{row['class']} ({format_count(row['support'])})" for row in rows]
        table = _page_table(_("Class (support)"), titles, rows, self._level)
        yield table._replace(
            header=[*table.header, *(self._title(key).capitalize() for key in self._beside)],
            rows=[
                [*texts, *self._steps_beside(row)]
                for texts, row in zip(table.rows, rows, strict=True)
            ],
            caption=caption,
            order=_("Clear changes come first."),
            # Without an interval to draw, a row gets no colour either.
            intervals=[
                interval._replace(low=float("nan"), high=float("nan"))
                if row["verdict"] == TOO_FEW
                else interval
                for interval, row in zip(table.intervals, rows, strict=True)
            ],
        )

    def sentences(self) -> Iterator[str]:
        worse, better, too_few = map(self.named, (WORSE, BETTER, TOO_FEW))
        if worse:
            yield _("Clearly worse: {names}.", names=first_few(worse))
        if better:
            yield _("Clearly better: {names}.", names=first_few(better))
        judged = len(self._rows) - len(too_few)
        if not (worse or better):
            yield from [_("No class is clearly worse or clearly better.")] * bool(judged)
        elif (by_chance := judged * (1 - self._level)) >= 1:
            yield _(
                "Of {total:,} classes, chance alone would name about {expected:,.0f}.",
                total=judged,
                expected=by_chance,
            )
        if too_few:
            yield _(
                "Classes with no verdict, as fewer than {fewest} images or samples have them: "
                "{total:,}.",
                fewest=MIN_UNITS,
                total=len(too_few),
            )

    def _has_changed(self, row: Document) -> bool:
        pairs = ((row[f"baseline_{key}"], row[f"model_{key}"]) for key in ("value", *self._beside))
        return any(before != after for before, after in pairs)

    def _changes_beside(self, row: Document) -> Iterator[str]:
        for key in self._beside:
            before, after = row[f"baseline_{key}"], row[f"model_{key}"]
            yield format_rate(None if None in (before, after) else after - before, signed=True)

    def _steps_beside(self, row: Document) -> Iterator[str]:
        for key in self._beside:
            yield f"{format_rate(row[f'baseline_{key}'])} → {format_rate(row[f'model_{key}'])}"


class Changes(NamedTuple):
    """What a model fixed, or what it broke."""

    models: Mapping[str, ItemizedResult]
    """The baseline, and that model."""
    truths: Ints
    """Rows of their `_truth_items`."""
    false_alarms: Ints
    """The keys of those that only one of the two has."""
    whose: str
    source: Examples | None
    """That one's name, and its examples."""

    def examples(self, part: slice) -> list[Example]:
        """Show some of the truths beside both predictions, and some of the false alarms."""
        names, total = list(self.models), len(self.truths) + len(self.false_alarms)
        # In this order the first few, however few, lie evenly over the whole set.
        places = np.argsort(np.arange(total) * _GOLDEN_RATIO % 1, kind="stable")[part]
        is_truth = places < len(self.truths)
        rows, keys = (
            self.truths[places[is_truth]],
            self.false_alarms[places[~is_truth] - len(self.truths)],
        )
        pairs = zip(*(one._truth_examples(rows) for one in self.models.values()), strict=True)
        alarms = map(self._alone, self.source.describe(keys) if self.source else ())
        return [_side_by_side(names, next(pairs if each else alarms)) for each in is_truth.tolist()]

    def _alone(self, alarm: Example) -> tuple[Example, ...]:
        """Give a false alarm as each model's example. The other has only the truth near it."""
        truths = [shape for shape in alarm.shapes if shape.score is None]
        own = alarm._replace(reason=remarked(_("false alarm"), alarm.reason))
        return tuple(
            own if name == self.whose else Example(alarm.image, truths) for name in self.models
        )


def _side_by_side(names: Sequence[str], both: Sequence[Example]) -> Example:
    """Merge two examples of one object. What they do not share names its model."""
    before, after = both
    shapes = [shape for shape in before.shapes if shape.score is None]
    layers = [layer for layer in before.layers if layer in after.layers]
    fields = {
        title: text for title, text in before.fields.items() if after.fields.get(title) == text
    }
    for name, example, is_baseline in zip(names, both, (True, False), strict=True):
        shapes += [
            shape._replace(model=name, role="baseline" if is_baseline else shape.role)
            for shape in example.shapes
            if shape.score is not None
        ]
        layers += [
            layer._replace(title=labelled(name, layer.title))
            for layer in example.layers
            if layer not in before.layers or layer not in after.layers
        ]
        if example.reason:
            fields[name] = example.reason
    return Example(before.image, shapes, layers, fields)


def _interval_of(row: Document, value: str = "value") -> Interval:
    ends = (row[key] for key in ("low", value, "high"))
    return Interval._make(float("nan") if end is None else end for end in ends)


def _figures_of(row: Document) -> list[str]:
    """Format the baseline's figure, the model's, their difference, and its interval's ends."""
    values = (format_rate(row[key]) for key in ("baseline_value", "model_value"))
    return [*values, *(format_rate(row[key], signed=True) for key in ("value", "low", "high"))]


def _page_table(
    heading: str, titles: Sequence[str], rows: Sequence[Document], level: float
) -> TextTable:
    texts = [
        [title, before, after, value, _("{low} to {high}", low=low, high=high)]
        for title, (before, after, value, low, high) in zip(
            titles, map(_figures_of, rows), strict=True
        )
    ]
    interval = _("{percent:g}% interval", percent=100 * level)
    header = [heading, _("Baseline"), _("Model"), _("Difference"), interval]
    # The drawing shows a rise as a gain.
    nothing = Interval._make([float("nan")] * 3)
    intervals = [
        nothing if row["metric"] in _LOWER_IS_BETTER else _interval_of(row) for row in rows
    ]
    return TextTable(header, texts, intervals=intervals)


def _clear_changes_first(row: Document) -> tuple[bool, bool, float]:
    """Sort clear changes first, and last the classes too rare to judge, which swing most."""
    size = 0 if is_undefined(row["value"]) else abs(row["value"])
    return row["verdict"] == TOO_FEW, row["verdict"] not in (WORSE, BETTER), -size


def _standing(row: Document) -> str:
    if row["rank"] == 1:
        return _("best")
    return _("tied") if row["tied_with_best"] else _("worse")


def _pair_title(verdict: Document) -> str:
    return _("{model} against {baseline}", model=verdict["model"], baseline=verdict["baseline"])


def _few_names(names: Sequence[str]) -> str:
    if len(names) <= _NAMED_IN_A_LINE:
        return listed(names)
    return f"{names[0]} +{len(names) - 1:,}"
