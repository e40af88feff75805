"""What a classifier's reports say."""

from collections.abc import Iterator, Mapping, Sequence

from hitmiss.base.errors import counted
from hitmiss.base.wording import figure
from hitmiss.report.views.matrix import MatrixView
from hitmiss.report.views.model import Term, Tile
from hitmiss.report.views.sections import Block, Section
from hitmiss.results.views.glossary import area_terms, as_terms
from hitmiss.results.views.task import TaskViews, in_ascii

_COUNTS_AND_RATES = ("support", "tp", "fp", "fn", "tn", "precision", "recall", "f_score")
_AGAINST_THE_REST = ("negatives", "specificity", "false_positive_rate")
_AREAS = ("roc_auc", "ap")
_OF_THE_MATRIX = ("accuracy", "error_rate", "balanced_accuracy", "mcc", "kappa", "hamming_loss")
_KINDS = {"binary": "binary", "multiclass": "multi-class", "multilabel": "multi-label"}
_FORMATS = {
    "table": "a table",
    "npy": "a NumPy array",
    "text": "lines of text",
    "folders": "a folder per class",
}
_TERMS = {
    "tn": ("Cases that are rightly not given the class.", "all − TP − FP − FN"),
    "balanced_accuracy": ("Accuracy if all classes were equally common.", "mean recall"),
    "mcc": (
        "How truth and prediction correlate; 0 is chance.",
        "cov(truth, prediction) / √(var(truth) · var(prediction))",
    ),
    "kappa": ("Accuracy beyond chance.", "(accuracy − chance) / (1 − chance)"),
    "hamming_loss": ("The share of labels that are wrong.", "(FP + FN) / (samples · labels)"),
    "top2_accuracy": (
        "The true class has one of the 2 best scores; likewise for 3 and 5.",
        "samples with rank ≤ k / all",
    ),
}


class ClassificationViews(TaskViews):
    title = "Classification report"
    shared_settings = ("positive",)

    def opening(self) -> str:
        sample = "weighted sample" if self.settings["weighted"] else "sample"
        parts = self._sizes(sample)
        if self.settings["positive"] is not None:
            parts.append(f"positive class {self.settings['positive']}")
        return f"Classification ({_KINDS[self.settings['kind']]}): {', '.join(parts)}"

    def truth_size(self) -> str:
        return " · ".join(self._sizes("sample"))

    def facts(self) -> list[str]:
        settings, facts = self.settings, []
        if {settings.get("truth_format"), settings.get("pred_format")} - {None, "table"}:
            truth, predictions = (
                _FORMATS[settings[key]] for key in ("truth_format", "pred_format")
            )
            facts.append(f"Truth: {truth}. Predictions: {predictions}.")
        if columns := settings.get("columns"):
            roles = (f"{role} from {_span(names)}" for role, names in columns.items())
            facts.append(f"Columns: {'; '.join(roles)}")
        if settings.get("single_label"):
            facts.append("Columns of 0 and 1 are read as one label per sample.")
        if separator := settings.get("label_separator"):
            facts.append(f"A sample's labels are split at {separator!r}.")
        if "class_numbers" in settings:
            facts.append("Classes are numbered in the sorted order of their folders.")
        if "ignore_label" in settings:
            facts.append(f"Samples whose true label is {settings['ignore_label']} are left out.")
        return facts + super().facts()

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        threshold = in_ascii(self.threshold())
        yield Section("summary", "Summary", self._summary_blocks(), threshold)
        if self.summary:
            yield self._scores_section()
        blocks = [self.class_table(_COUNTS_AND_RATES), *self._footnotes()]
        yield Section("classes", "Classes", blocks, threshold)
        table = self.class_table((*_AGAINST_THE_REST, *(_AREAS if self.summary else ())))
        yield Section("against_the_rest", "Each class against the rest", [table])
        # With a matrix per label, the class table has said it all.
        if not matrix.per_label:
            yield Section("matrix", "", [matrix])
        yield from self.best_threshold_section()
        if details:
            yield from self.calibration_section()

    def tiles(self) -> Iterator[Tile]:
        document, positive = self.document, self.headline_class()
        if self._is_per_label:
            note, rates, whose = (
                "all of a sample's labels right",
                document["micro"],
                "micro average",
            )
        else:
            note = f"always the commonest class: {figure(document['baseline_accuracy'])}"
            rates, whose = document["macro"], "macro average"
        if positive is not None:
            rates = document["classes"][positive]
            whose = f"of “{rates['name']}”"
        yield Tile("Accuracy", figure(document["accuracy"]), note)
        yield from self.rate_tiles(rates, whose)
        if self.summary:
            whose = "macro average" if self._areas_are_averages else "positive class"
            yield Tile("ROC AUC", figure(self.summary["roc_auc"]), whose)
            yield Tile("AP", figure(self.summary["ap"]), f"{whose}, {self.ap_rule()}")

    def terms(self) -> dict[str, Term]:
        shown = {"tn", *self.overall_metrics()}
        own = as_terms(_TERMS) | area_terms(self.ap_rule())
        return super().terms() | {key: term for key, term in own.items() if key in shown}

    def average_metrics(self, average: str) -> Mapping[str, float | None]:
        return self.summary_averages(average, _AREAS) if self._areas_are_averages else {}

    def headline_class(self) -> int | None:
        """A binary classifier is judged by its positive class."""
        positive = self.settings["positive"]
        if self.settings["kind"] != "binary" or positive is None:
            return None
        return [row["name"] for row in self.document["classes"]].index(positive)

    def overall_metrics(self) -> Mapping[str, float | None]:
        return {**self.summary, **self._matrix_metrics()}

    @property
    def _is_per_label(self) -> bool:
        return "hamming_loss" in self.document

    @property
    def _areas_are_averages(self) -> bool:
        return bool(self.settings.get("ap_average") == "macro")

    def _sizes(self, sample: str) -> list[str]:
        samples = self.document["inputs"]["samples"]
        classes = counted(len(self.document["classes"]), "class", "classes")
        if samples is None:
            return [classes]
        ignored = self.document["inputs"].get("ignored")
        return [
            counted(samples, sample) + (f" ({ignored:,} more left out)" if ignored else ""),
            classes,
        ]

    def _matrix_metrics(self) -> dict[str, float | None]:
        return {key: self.document[key] for key in _OF_THE_MATRIX if key in self.document}

    def _summary_blocks(self) -> list[Block]:
        if self._is_per_label:
            text = "Each class has its own 2×2 matrix. A sample is accurate if it is right in all."
        else:
            baseline = figure(self.document["baseline_accuracy"])
            text = f"Always answering the commonest class would have accuracy {baseline}."
        return [self.figures(self._matrix_metrics()), text]

    def _scores_section(self) -> Section:
        whose = f"of class {self.settings['positive']}"
        if self._areas_are_averages:
            defined = sum(row["ap"] is not None for row in self.document["classes"])
            whose = f"macro over {counted(defined, 'class', 'classes')}"
        keys = [key for key in self.summary if key in _AREAS or key.startswith("top")]
        figures = self.figures({key: self.summary[key] for key in keys})
        return Section("scores", "Scores", [figures], f"{whose}; AP: {self.ap_rule()}")

    def _footnotes(self) -> Iterator[Block]:
        classes, covered = self.document["classes"], self.document["macro"]["classes"]
        yield f"Macro and weighted cover the classes that occur: {covered:,} of {len(classes):,}."
        if any((row["precision"] is None) != (row["recall"] is None) for row in classes):
            yield "A dash is undefined, and counts as 0 in an average."


def _span(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} to {names[-1]} ({len(names):,})"
