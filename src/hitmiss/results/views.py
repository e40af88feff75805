"""What every task's reports say. Each task builds its own on `TaskViews`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.language import (
    N_,
    Message,
    _,
    clauses,
    first_few,
    ngettext,
    phrases,
    remarked,
)
from hitmiss.base.text import format_count, format_rate, is_undefined
from hitmiss.inputs.options import CommonOptions, Options
from hitmiss.metrics.floors import DEFAULT_ASSURANCE
from hitmiss.metrics.rates import MAIN_RATES, ClassCounts, false_positive_rate, main_rates
from hitmiss.report.table import Table, table_blocks
from hitmiss.report.titles import code_title, metric_title
from hitmiss.report.views import (
    Advice,
    Average,
    Block,
    ClassColumns,
    CountsView,
    Example,
    ExampleList,
    Figures,
    MatrixView,
    Section,
    Term,
    TextTable,
    Threshold,
    Tile,
    Verdict,
)
from hitmiss.results.document import AVERAGES, Document, average_figures

COUNT_KEYS = ("support", "tp", "fp", "fn", "tn", "negatives")

_MAX_UNUSED_CLASSES = 20
_FALSE_ALARM_SENTENCE = N_("“{name}” is a false alarm in {amount} of {total} predictions.")

_AVERAGE_TITLES = {
    "micro": N_("micro average"),
    "macro": N_("macro average"),
    "weighted": N_("weighted average"),
}

_STORED_SUSPECTS = 100
_FIELD_FORMATS: dict[str, Callable[[Any], str]] = {
    "score": partial(format_rate, places=4),
    "suspicion": format_rate,
    "weight": format_count,
}


class TaskViews(ABC):
    """Words and tables for one task's reports, made from its JSON report.

    A task overrides the first part, and uses the pieces in the second.
    """

    title: ClassVar[str]
    """Of the HTML page, in English and marked with `N_`."""
    options: ClassVar[type[Options]] = CommonOptions
    """The task's options, which declare their lines of the heading."""
    missed_sentence: ClassVar[str] = N_("“{name}” is missed in {amount} of {total} cases.")
    confused_sentence: ClassVar[str] = N_(
        "“{name}” is taken for “{other}” in {amount} of {total} cases."
    )

    lead_rates: ClassVar[Sequence[str]] = MAIN_RATES
    """The rates that stand beside the page's slider."""
    class_words: ClassVar[Mapping[str, str]] = {}
    """What people call the classes that JSON and CSV name otherwise."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.settings, self.summary = document["settings"], document["summary"]

    @abstractmethod
    def opening(self) -> str:
        """The printed report's line below the answer: the task, and how much was evaluated."""

    @abstractmethod
    def truth_size(self) -> str:
        """The page's first line, which holds for every model of a comparison."""

    def answer(self) -> str:
        """The printed report's first line: the figures that say how good the model is."""
        tiles = islice(self.tiles(), 2)
        return _("{figures}.", figures=phrases(f"{tile.title} {tile.value}" for tile in tiles))

    def reading(self) -> str:
        """How the input was read, in one line."""
        return ""

    def decisions(self) -> Iterable[str]:
        """A sentence for each thing that hitmiss decided from the input, read from `settings`.

        It says what was chosen and why, and names the flag that chooses otherwise.
        """
        return ()

    def facts(self) -> list[str]:
        """Further lines of every heading: the reading, the decisions, and the options in use."""
        decided = [_("Decided: {decision}", decision=each) for each in self.decisions()]
        options = [
            *self.options.heading(self.settings),
            *self._threshold_facts(),
            *self.cost_facts(),
        ]
        return [*filter(None, [self.reading()]), *decided, *options]

    def _threshold_facts(self) -> Iterator[str]:
        """Say where the threshold came from, and how sure its floors are."""
        if source := self.settings.get("thresholds_from"):
            yield _("The threshold comes from {name}, and is not tuned here.", name=source)
        if lacking := self.settings.get("thresholds_lack"):
            yield _(
                "It has none for {classes}, so the default applies.", classes=first_few(lacking)
            )
        rows, level = self.document.get("floors", ()), self._assurance_percent
        unsure = [row for row in rows if row["floor"] > (row["low"] or 0)]
        if self._has_threshold_per_class and unsure:
            names = first_few(list(dict.fromkeys(row["class"] for row in unsure)))
            yield _(
                "The lower {level:g}% bound is under the floor for {classes}.",
                level=level,
                classes=names,
            )
        for row in () if self._has_threshold_per_class else rows:
            yield _(
                "The floor of {metric} is {floor:g}. It is {value} here, and its lower {level:g}% "
                "bound is {low}.",
                metric=self.title_of(row["metric"]),
                floor=row["floor"],
                level=level,
                **_bound_texts(row),
            )
        if unsure and "assurance" not in self.settings:
            yield _(Message("On new data it may not hold. To make sure, add --assurance=0.95."))

    def floor_sections(self) -> Iterator[Section]:
        """Give each class's floors, where each has its own threshold."""
        if self._has_threshold_per_class and (floors := self.document.get("floors")):
            rows = [
                [
                    row["class"],
                    self.title_of(row["metric"]),
                    f"{row['floor']:g}",
                    *_bound_texts(row).values(),
                ]
                for row in floors
            ]
            header = [_("class"), _("metric"), _("floor"), _("value"), _("low")]
            remark = _("with the lower {level:g}% bound", level=self._assurance_percent)
            yield Section("floors", _("Floors"), [TextTable(header, rows, names=2)], remark)

    @property
    def _assurance_percent(self) -> float:
        return float(100 * self.settings.get("assurance", DEFAULT_ASSURANCE))

    def cost_facts(self) -> list[str]:
        if (miss_cost := self.settings.get("miss_cost")) is None:
            return []
        cost, threshold = format_count(self.document["cost"]), in_ascii(self.threshold())
        message = N_("Cost: {cost}, as FP + {miss_cost:g} × FN.")
        if threshold:
            message = N_("Cost at {threshold}: {cost}, as FP + {miss_cost:g} × FN.")
        facts = [_(message, threshold=threshold, cost=cost, miss_cost=miss_cost)]
        if self._has_threshold_per_class:
            rows = sorted(self.document["classes"], key=lambda row: -row["cost"])
            costs = [f"{row['name']} {format_count(row['cost'])}" for row in rows]
            facts.append(_("Cost by class: {costs}.", costs=first_few(costs)))
        return facts

    @abstractmethod
    def sections(self, matrix: MatrixView, details: bool) -> Iterable[Section]:
        """The printed report below its heading."""

    @abstractmethod
    def tiles(self) -> Iterable[Tile]:
        """The headline figures of the page."""

    def terms(self) -> dict[str, Term]:
        """The glossary by metric. The page's class table has the metrics that have a term."""
        return _common_terms(self.settings["beta"])

    def average_metrics(self, average: str) -> Mapping[str, float | None]:
        """The task's own class metrics, such as `ap`, in the row of one of the `AVERAGES`."""
        return {}

    def headline_class(self) -> int | None:
        """The class whose rates stand for the whole model, if it is no average."""
        return None

    def hit_rate_title(self) -> str:
        """What the reliability curve sets against the scores."""
        return _("Share that is right")

    def conditions(self) -> list[str]:
        """What the counts depend on besides the threshold, such as "IoU ≥ 0.5"."""
        return []

    def ap_rule(self) -> str:
        """How AP is worked out, for a task with scores."""
        return code_title("ap_rule", self.settings.get("ap_rule", ""))

    def overall_metrics(self) -> Mapping[str, float | None]:
        """Every figure of the whole model, by key."""
        return {**self.summary, **{key: self.document[key] for key in ("accuracy", "error_rate")}}

    # Pieces for the tasks to use.

    def matrix_in_words(self, matrix: MatrixView) -> MatrixView:
        if not self.class_words:
            return matrix
        return matrix._replace(labels=[self.class_words[str(label)] for label in matrix.labels])

    def mistake_sentences(self) -> dict[str, str]:
        return {
            "confused": _(self.confused_sentence),
            "missed": _(self.missed_sentence),
            "falseAlarm": _(_FALSE_ALARM_SENTENCE),
        }

    def setting(self) -> str:
        """Name all conditions, such as "score ≥ 0.25, IoU ≥ 0.5". Empty where none applies."""
        return phrases([self.threshold(), *self.conditions()])

    def threshold(self) -> str:
        """Name the threshold, such as "score ≥ 0.25". Empty where none applies."""
        if (text := self.settings["score_text"]) is not None:
            return _("score ≥ {threshold}", threshold=text)
        return _("a threshold per class") if self._has_threshold_per_class else ""

    def score_text(self) -> str:
        """The threshold alone, such as "0.25", or a word where it is no single number."""
        without_score = _("per class") if self._has_threshold_per_class else _("as given")
        return self.settings["score_text"] or without_score

    def dash_note(self) -> str:
        return _(
            "A dash is undefined. An average of precision, recall or F counts it as 0, and any "
            "other average leaves it out."
        )

    def title_of(self, key: str) -> str:
        return metric_title(key, self.settings["beta"])

    def figures(self, values: Mapping[str, float | None]) -> Figures:
        return Figures({self.title_of(key): format_rate(value) for key, value in values.items()})

    def stated(self, values: Mapping[str, float | None], threshold: str = "") -> str:
        """Put some figures into a sentence, with the threshold at which they hold."""
        figures = phrases(map(" ".join, self.figures(values).by_title.items()))
        if threshold:
            return _("At {threshold}: {figures}.", threshold=in_ascii(threshold), figures=figures)
        return _("{figures}.", figures=figures[:1].upper() + figures[1:])

    def rate_tiles(self, rates: Document, whose: str) -> Iterator[Tile]:
        if self.settings["score_text"]:
            whose = phrases([whose, self.threshold().replace(" ", "\N{NO-BREAK SPACE}")])
        for key in ("precision", "recall", "f_score"):
            yield Tile(self.title_of(key).capitalize(), format_rate(rates[key]), whose)

    def summary_averages(self, average: str, keys: Sequence[str]) -> dict[str, float | None]:
        """Pick one average from a summary in which `ap` is the macro and `ap_micro` another."""
        suffix = "" if average == "macro" else f"_{average}"
        return {key: self.summary[key + suffix] for key in keys if key + suffix in self.summary}

    def class_table(self, keys: Sequence[str]) -> TextTable:
        """Each class, and then the averages, in these columns of the document's `classes`."""
        keys = ["threshold_text"] * self._has_threshold_per_class + list(keys)
        averages = [
            {
                **self.document[name],
                **self.average_metrics(name),
                "name": f"({self.title_of(name)})",
            }
            for name in AVERAGES
        ]
        classes, totals = (
            [[row["name"], *(_class_cell(row, key) for key in keys)] for row in rows]
            for rows in (_with_unused_as_one(self.document["classes"]), averages)
        )
        header = [_("class"), *(self.title_of(key.removesuffix("_text")) for key in keys)]
        return TextTable(header, classes, totals=totals)

    def best_threshold_section(self) -> Iterator[Section]:
        if (best := self.document["best_threshold"]) is None:
            return
        f_name, remark = self.title_of("f_score"), _("the threshold in use")
        if self.settings["score"] != best["score"]:
            remark = _("in use: the given labels")
            if threshold := in_ascii(self.threshold()):
                remark = _("in use: {threshold}", threshold=threshold)
        text = _(
            "There, precision is {precision}, recall {recall} and {metric} {f_score}.",
            metric=f_name,
            **{key: format_rate(best[key]) for key in ("precision", "recall", "f_score")},
        )
        title = _(
            "Best {metric} at score >= {threshold}", metric=f_name, threshold=best["score_text"]
        )
        yield Section("best_threshold", title, [text], remark)

    def worst_images_section(self, images: Iterable[Mapping[str, Any]]) -> Section:
        keys = ("errors", "hits", "confused", "missed", "false_alarms")
        rows = [
            [str(row["file_name"] or row["image"]), *(format_count(row[key]) for key in keys)]
            for row in images
        ]
        table = TextTable(list(map(self.title_of, ("image", *keys))), rows)
        return Section("worst_images", _("Images with the most errors"), [table])

    def calibration_section(self, setting: str = "") -> Iterator[Section]:
        if calibration := self.document.get("calibration"):
            error = _("expected calibration error {ece}", ece=format_rate(calibration["ece"]))
            filled = [row for row in calibration["bins"] if row["count"]]
            blocks = table_blocks(Table._from_rows(filled)) if filled else []
            remark = clauses([in_ascii(setting), error])
            yield Section("calibration", _("Calibration"), blocks, remark)

    @property
    def _has_threshold_per_class(self) -> bool:
        return any("threshold_text" in row for row in self.document["classes"][:1])


def suspects_section(
    total: int, examples: Callable[[Ints], Sequence[Example]], kinds: Array | None = None
) -> Section:
    """Build the page's card of suspect labels. `examples` shows those at some positions."""

    def listed(key: str, caption: str, rows: Ints) -> ExampleList:
        return ExampleList(
            key, caption, len(rows), lambda part: examples(rows[part]), _STORED_SUSPECTS
        )

    codes = [] if kinds is None else sorted(set(kinds.tolist()))
    parts = [listed(one, code_title("kind", one), np.flatnonzero(kinds == one)) for one in codes]
    blocks: list[Block] = [
        _("The model may be the one that errs. Training on this data hides suspects.")
    ]
    if total:
        whole = listed("suspects", _("Look at them, most suspect first"), np.arange(total))
        blocks.append(whole._replace(kinds=parts if len(parts) > 1 else (), can_be_marked=True))
    return Section(
        "label_issues", _("Suspect labels: {count:,}", count=total), blocks, at_threshold=False
    )


def in_ascii(setting: str) -> str:
    """Spell `≥` for the printed report, since not every console can show the sign."""
    return setting.replace("≥", ">=")


def fields_of(table: Table) -> list[dict[str, str]]:
    """Give the title and the text of each defined value, row by row."""
    columns = {name: (metric_title(name), _FIELD_FORMATS.get(name, str)) for name in table.columns}
    return [
        {
            title: text(row[name])
            for name, (title, text) in columns.items()
            if not is_undefined(row[name])
        }
        for row in table
    ]


def as_terms(texts: Mapping[str, tuple[str, str]], beta: float = 1.0) -> dict[str, Term]:
    """Make glossary terms of each metric's meaning and formula, which are translated here."""
    return {key: Term(metric_title(key, beta), *map(_, text)) for key, text in texts.items()}


def area_terms(ap_rule: str) -> dict[str, Term]:
    """Give the terms of AP and ROC AUC."""
    texts = {
        "ap": (
            _(
                "The area under precision against recall ({rule}). A model's is the mean over "
                "its classes (mAP), or a binary classifier's positive class's.",
                rule=ap_rule,
            ),
            N_("Σ precision · Δrecall"),
        ),
        "roc_auc": (
            N_("The chance that a true case outscores another; a detector's cases are images."),
            N_("area under recall against FP / (FP + TN)"),
        ),
    }
    return as_terms(texts)


def calibration_terms() -> dict[str, Term]:
    meaning = N_("How far scores are from the share that is right.")
    return as_terms({"ece": (meaning, N_("Σ bin's share · |right − mean score|"))})


def counts_view(
    matrix: ClassCounts, thresholds: Floats, beta: float, headline_class: int | None
) -> CountsView:
    """Build the numbers that the page shows at one threshold."""
    counts = matrix._per_class
    classes = counts._asdict() | main_rates(counts, beta)
    if np.isnan(counts.tn).all():
        del classes["tn"]
    else:
        classes["false_positive_rate"] = false_positive_rate(counts)
    averages = [_average(matrix, name, beta) for name in AVERAGES]
    if headline_class is None:
        headline = {key: averages[0].metrics[key] for key in MAIN_RATES}
    else:
        headline = {key: float(classes[key][headline_class]) for key in MAIN_RATES}
    return CountsView(matrix._view(), thresholds, classes, averages, headline)


def class_columns(views: TaskViews, task_metrics: Mapping[str, Array]) -> ClassColumns:
    """Describe the columns of the page's class table."""
    terms, rows = views.terms(), views.document["classes"]
    own = {key: values for key, values in task_metrics.items() if key in terms}
    averages = [
        {key: math.nan if value is None else value for key, value in metrics.items()}
        for metrics in map(views.average_metrics, AVERAGES)
    ]
    keys = [key for key in (*COUNT_KEYS, *MAIN_RATES, *own) if key in terms]
    thresholds = [row["threshold_text"] for row in rows if "threshold_text" in row]
    classes = own | {"support": np.array([row["support"] for row in rows])}
    return ClassColumns(keys, COUNT_KEYS, classes, averages, views.dash_note(), thresholds)


def verdict(views: TaskViews) -> Verdict:
    """Build the words that the page shows at one threshold."""
    all_figures = views.figures(views.overall_metrics()).by_title
    return Verdict(list(views.tiles()), views.setting(), all_figures, views.score_text())


def best_advice(views: TaskViews) -> Advice | None:
    """Recommend the threshold with the best F-score, if there is one."""
    if (best := views.document["best_threshold"]) is None:
        return None
    f_name = views.title_of("f_score")
    text = rates_there(best, f_name, views.settings.get("positive"))
    title = _("Threshold with the best {metric}", metric=f_name)
    return Advice(title, text, Threshold(best["score"], best["score_text"]))


def rates_there(rates: Mapping[str, float], f_name: str, name: str | None = None) -> str:
    """Say what the rates are at a threshold. `name` is their class, if they are no average."""
    values = {key: format_rate(rates[key]) for key in MAIN_RATES} | {"metric": f_name}
    if "miss_rate" in rates:
        return _(
            "There the miss rate is {missed}, the overkill rate {overkill} and {metric} {f_score}.",
            missed=format_rate(rates["miss_rate"]),
            overkill=format_rate(rates["overkill_rate"]),
            **values,
        )
    if name is None:
        return _(
            "There {metric} is {f_score}, with precision {precision} and recall {recall}.", **values
        )
    return _(
        "There {metric} for “{name}” is {f_score}, with precision {precision} and recall {recall}.",
        name=name,
        **values,
    )


def _bound_texts(row: Document) -> dict[str, str]:
    """Write a rate and its bound. The bound is rounded down, so that it claims no more."""
    low = row["low"] and math.floor(row["low"] * 1000) / 1000
    return {"value": format_rate(row["value"]), "low": format_rate(low)}


def _common_terms(beta: float) -> dict[str, Term]:
    weight = beta**2
    f_formula = f"{1 + weight:g}·TP / ({1 + weight:g}·TP + {weight:g}·FN + FP)".replace(" 1·", " ")
    texts = {
        "tp": (N_("Hits: predictions that are right."), N_("the diagonal")),
        "fp": (N_("Predictions of a class that are wrong."), N_("predictions − TP")),
        "fn": (N_("True cases of a class that were not found."), N_("support − TP")),
        "support": (N_("How many true cases a class has."), "TP + FN"),
        "precision": (N_("The share of predictions that are right."), "TP / (TP + FP)"),
        "recall": (N_("The share of true cases that are found."), "TP / (TP + FN)"),
        "f_score": (N_("Precision and recall in one figure."), f_formula),
        "accuracy": (N_("The share of all counts that are right."), N_("right / all")),
        "error_rate": (N_("The share of all counts that are wrong."), N_("1 − accuracy")),
        "micro": (N_("The rate of all classes' counts together."), N_("rate(Σ counts)")),
        "macro": (N_("The plain mean over the classes that occur."), N_("Σ rate / classes")),
        "weighted": (
            N_("The mean in which common classes count more."),
            N_("Σ rate · support / Σ support"),
        ),
    }
    return as_terms(texts, beta)


def _with_unused_as_one(classes: Sequence[Document]) -> Sequence[Document]:
    """Give one row to all classes with no truth and no prediction. LVIS has a thousand."""
    used = [row for row in classes if row["support"] or row["fp"]]
    if (unused := len(classes) - len(used)) <= _MAX_UNUSED_CLASSES:
        return classes
    name = _("({count:,} more)", count=unused)
    return [*used, {"name": name, **dict.fromkeys(("support", "tp", "fp", "fn"), 0)}]


def _class_cell(row: Document, key: str) -> str:
    if key not in row:
        return ""
    if key == "threshold_text":
        return str(row[key])
    return format_count(row[key]) if key in COUNT_KEYS else format_rate(row[key])


def _average(matrix: ClassCounts, name: str, beta: float) -> Average:
    figures, title = average_figures(matrix, name, beta), _(_AVERAGE_TITLES[name])
    metrics = {key: figures[key] for key in (*MAIN_RATES, *COUNT_KEYS) if key in figures}
    if (classes := int(figures["classes"])) < len(matrix.labels):
        title = remarked(title, ngettext("{count:,} class", "{count:,} classes", classes))
    return Average(title, metrics)
