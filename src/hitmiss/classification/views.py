"""What a classifier's reports say."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from hitmiss.base.language import (
    N_,
    Message,
    _,
    clauses,
    labelled,
    listed,
    ngettext,
    phrases,
    remarked,
    sentences,
)
from hitmiss.base.text import format_rate
from hitmiss.classification.options import LabelOptions
from hitmiss.inputs.options import Options
from hitmiss.report.views import Block, MatrixView, Section, Term, Tile
from hitmiss.results.document import Document
from hitmiss.results.views import TaskViews, area_terms, as_terms, in_ascii

_COUNTS_AND_RATES = ("support", "tp", "fp", "fn", "tn", "precision", "recall", "f_score")
_AGAINST_THE_REST = ("negatives", "specificity", "false_positive_rate", "npv")
_AREAS = ("roc_auc", "ap")
_MATRIX_FIGURES = ("accuracy", "error_rate", "balanced_accuracy", "mcc", "kappa", "hamming_loss")
_OPENINGS = {
    "binary": N_("Classification (binary): {sizes}"),
    "multiclass": N_("Classification (multi-class): {sizes}"),
    "multilabel": N_("Classification (multi-label): {sizes}"),
}
_ROLES = {
    "truth": N_("truth from {columns}"),
    "predictions": N_("predictions from {columns}"),
    "scores": N_("scores from {columns}"),
    "confidence": N_("confidence from {columns}"),
    "weights": N_("weights from {columns}"),
    "ids": N_("ids from {columns}"),
}
_FORMATS = {
    "table": N_("a table"),
    "npy": N_("a NumPy array"),
    "text": N_("lines of text"),
    "folders": N_("a folder per class"),
    "objects": N_("objects in memory"),
}
_DECISIONS = {
    ("class_numbers", "sorted folders"): N_(
        "Classes are numbered in the sorted order of their folders. --names gives another order."
    ),
    ("column_order", "position"): N_(
        "The columns of scores stand for the classes in their order. --labels gives another."
    ),
    ("one_hot", True): N_(
        "The truth is one-hot, so each sample has one label. --multi-label=True allows several."
    ),
    ("unlabelled", -100): N_(
        "Samples with the true label -100 are left out. --keep-unlabelled=True counts them."
    ),
    ("scores_from", "softmax"): N_(
        "The scores are logits, and went through a softmax. --raw-scores=True keeps them."
    ),
    ("scores_from", "sigmoid"): N_(
        "The scores are logits, and went through a sigmoid. --raw-scores=True keeps them."
    ),
    ("scores_from", "confidence"): N_(
        "The other class scores 1 minus the confidence. --raw-scores=True gives it no score."
    ),
    ("score_rule", "zero"): N_(
        "The scores have both signs, so they are cut at 0. --score gives another threshold."
    ),
    ("score_rule", "best"): N_(
        "The scores lie outside 0-1, so the threshold is that of the best F-score, chosen on this "
        "data. --score gives another."
    ),
}
"""By the key and the value in `settings`."""
_TERMS = {
    "tn": (N_("Cases that are rightly not given the class."), N_("all − TP − FP − FN")),
    "balanced_accuracy": (N_("Accuracy if all classes were equally common."), N_("mean recall")),
    "mcc": (
        N_("How truth and prediction correlate; 0 is chance."),
        N_("cov(truth, prediction) / √(var(truth) · var(prediction))"),
    ),
    "kappa": (N_("Accuracy beyond chance."), N_("(accuracy − chance) / (1 − chance)")),
    "hamming_loss": (
        N_("The share of labels that are wrong."),
        N_("(FP + FN) / (samples · labels)"),
    ),
    "top2_accuracy": (
        N_("The true class has one of the 2 best scores; likewise for 3 and 5."),
        N_("samples with rank ≤ k / all"),
    ),
}


class ClassificationViews(TaskViews):
    """The heading, tables and tiles of a classifier's report."""

    title = N_("Classification report")
    options: ClassVar[type[Options]] = LabelOptions

    def decisions(self) -> Iterator[str]:
        for (key, value), template in _DECISIONS.items():
            if self.settings.get(key) == value:
                yield _(Message(template))

    def answer(self) -> str:
        rates, whose = self._main_rates()
        counted = self.stated({"accuracy": self.document["accuracy"]}, self.threshold())
        f_score = f"{self.title_of('f_score')} {format_rate(rates['f_score'])}"
        areas = self.stated({"roc_auc": self.summary["roc_auc"]}) if self.summary else ""
        return sentences([counted, _("{figures}.", figures=remarked(f_score, whose)), areas])

    def opening(self) -> str:
        parts = self._sizes(self.settings["weighted"])
        if self.settings["positive"] is not None:
            parts.append(_("positive class {name}", name=self.settings["positive"]))
        return _(_OPENINGS[self.settings["kind"]], sizes=phrases(parts))

    def truth_size(self) -> str:
        return " · ".join(self._sizes(weighted=False))

    def reading(self) -> str:
        settings, facts = self.settings, []
        columns = settings.get("columns", {})
        # Where both sides come from named columns, those say it all.
        both_have_columns = "truth" in columns and ("predictions" in columns or "scores" in columns)
        if "truth_format" in settings and not both_have_columns:
            facts.append(
                _(
                    "Truth: {truth}. Predictions: {predictions}.",
                    truth=_(_FORMATS[settings["truth_format"]]),
                    predictions=_(_FORMATS[settings["pred_format"]]),
                )
            )
        if columns:
            roles = (
                _(_ROLES[role], columns=_column_range(names)) for role, names in columns.items()
            )
            facts.append(_("Columns: {roles}", roles=clauses(roles)))
        return sentences(facts)

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        threshold = in_ascii(self.threshold())
        yield Section("summary", _("Summary"), self._summary_blocks(), threshold)
        if self.summary:
            yield self._scores_section()
        blocks = [self.class_table(_COUNTS_AND_RATES), *self._footnotes()]
        yield Section("classes", _("Classes"), blocks, threshold)
        table = self.class_table((*_AGAINST_THE_REST, *(_AREAS if self.summary else ())))
        yield Section("against_the_rest", _("Each class against the rest"), [table])
        # With a matrix per label, the class table has said it all.
        if not matrix.per_label:
            yield Section("matrix", "", [matrix])
        yield from self.best_threshold_section()
        if details:
            yield from self.calibration_section()

    def tiles(self) -> Iterator[Tile]:
        note = _("all of a sample's labels right")
        if not self._is_per_label:
            baseline = format_rate(self.document["baseline_accuracy"])
            note = _("always the commonest class: {accuracy}", accuracy=baseline)
        yield Tile(_("Accuracy"), format_rate(self.document["accuracy"]), note)
        yield from self.rate_tiles(*self._main_rates())
        if self.summary:
            whose = _("macro average") if self._areas_are_averages else _("positive class")
            yield Tile("ROC AUC", format_rate(self.summary["roc_auc"]), whose)
            yield Tile("AP", format_rate(self.summary["ap"]), phrases([whose, self.ap_rule()]))

    def terms(self) -> dict[str, Term]:
        shown = {"tn", *self.overall_metrics()}
        own = as_terms(_TERMS) | area_terms(self.ap_rule())
        return super().terms() | {key: term for key, term in own.items() if key in shown}

    def average_metrics(self, average: str) -> Mapping[str, float | None]:
        return self.summary_averages(average, _AREAS) if self._areas_are_averages else {}

    def headline_class(self) -> int | None:
        """Give a binary classifier's positive class, by which it is judged."""
        positive = self.settings["positive"]
        if self.settings["kind"] != "binary" or positive is None:
            return None
        return [row["name"] for row in self.document["classes"]].index(positive)

    def hit_rate_title(self) -> str:
        if self.settings["kind"] == "multilabel":
            return _("Share that has the label")
        if self.settings.get("ap_average") != "positive":
            return super().hit_rate_title()
        name = self.settings["positive"]
        return _("Share that is “{name}”", name=self.class_words.get(name, name))

    def overall_metrics(self) -> Mapping[str, float | None]:
        return {**self.summary, **self._matrix_metrics()}

    @property
    def _is_per_label(self) -> bool:
        return "hamming_loss" in self.document

    @property
    def _areas_are_averages(self) -> bool:
        return bool(self.settings.get("ap_average") == "macro")

    def _main_rates(self) -> tuple[Document, str]:
        """Give the rates that stand for the whole model, and say whose they are."""
        if (positive := self.headline_class()) is not None:
            rates = self.document["classes"][positive]
            return rates, _("of “{name}”", name=rates["name"])
        if self._is_per_label:
            return self.document["micro"], _("micro average")
        return self.document["macro"], _("macro average")

    def _sizes(self, weighted: bool) -> list[str]:
        inputs = self.document["inputs"]
        classes = ngettext("{count:,} class", "{count:,} classes", len(self.document["classes"]))
        if (number := inputs["samples"]) is None:
            return [classes]
        samples = ngettext("{count:,} sample", "{count:,} samples", number)
        if weighted:
            samples = ngettext("{count:,} weighted sample", "{count:,} weighted samples", number)
        if ignored := inputs.get("ignored"):
            samples = remarked(samples, _("{count:,} more left out", count=ignored))
        return [samples, classes]

    def _matrix_metrics(self) -> dict[str, float | None]:
        return {key: self.document[key] for key in _MATRIX_FIGURES if key in self.document}

    def _summary_blocks(self) -> list[Block]:
        if self._is_per_label:
            text = _(
                "Each class has its own 2×2 matrix. A sample is accurate if it is right in all."
            )
        else:
            baseline = format_rate(self.document["baseline_accuracy"])
            text = _(
                "Always answering the commonest class would have accuracy {accuracy}.",
                accuracy=baseline,
            )
        return [self.figures(self._matrix_metrics()), text]

    def _scores_section(self) -> Section:
        whose = _("of class {name}", name=self.settings["positive"])
        if self._areas_are_averages:
            defined = sum(row["ap"] is not None for row in self.document["classes"])
            whose = ngettext("macro over {count:,} class", "macro over {count:,} classes", defined)
        keys = [key for key in self.summary if key in _AREAS or key.startswith("top")]
        figures = self.figures({key: self.summary[key] for key in keys})
        return Section(
            "scores", _("Scores"), [figures], clauses([whose, labelled("AP", self.ap_rule())])
        )

    def _footnotes(self) -> Iterator[Block]:
        classes, covered = self.document["classes"], self.document["macro"]["classes"]
        yield _(
            "Macro and weighted cover the classes that occur: {covered:,} of {total:,}.",
            covered=covered,
            total=len(classes),
        )
        if any((row["precision"] is None) != (row["recall"] is None) for row in classes):
            yield self.dash_note()


def _column_range(names: Sequence[str]) -> str:
    if len(names) <= 3:
        return listed(names)
    return _("{first} to {last} ({count:,})", first=names[0], last=names[-1], count=len(names))
