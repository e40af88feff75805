"""What a detector's reports say."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from hitmiss.base.errors import counted
from hitmiss.base.wording import count, figure
from hitmiss.geometry.conversions import GEOMETRIES
from hitmiss.report.table import Table, listing
from hitmiss.report.views.charts import Bars, CurveKind
from hitmiss.report.views.matrix import MatrixView
from hitmiss.report.views.model import ModelView, Term, Tile
from hitmiss.report.views.sections import Block, Section, TextTable
from hitmiss.results.views.glossary import area_terms, as_terms
from hitmiss.results.views.task import TaskViews, first_few, in_ascii

_COLUMNS = ("support", "tp", "fp", "fn", "precision", "recall", "f_score", "ap")
_IMAGE_COUNTS = ("errors", "hits", "confused", "missed", "false_alarms")
_ERROR_MEANINGS = {
    "class": "right place, wrong class",
    "localisation": "right class, box too far off",
    "both": "wrong class, and too far off",
    "duplicate": "an object found twice",
    "background": "no object there",
    "missed": "an object with no box on it",
}
_TERMS = {
    "iou": ("How much two shapes overlap.", "intersection / union"),
    "oks": (
        "How close two poses are. It takes the place of IoU.",
        "mean of exp(−distance² / (2 · area · (2σ)²)) over the labelled joints",
    ),
    "froc": ("What more recall costs in false alarms.", "recall against FP / images"),
}
_SUMMARY_TERMS = {
    "ap50": ("AP where a hit needs IoU 0.5; AP75 needs 0.75.", "AP at one IoU"),
    "ap_small": (
        "AP and AR of the objects in one size range.",
        "small ≤ 32² ≤ medium ≤ 96² ≤ large, in pixels",
    ),
    "ar": (
        "The best recall; AR1 and AR10 allow 1 and 10 boxes per image and class.",
        "mean recall over classes and IoUs",
    ),
}


class DetectionViews(TaskViews):
    title = "Detection report"
    shared_settings = (
        *("protocol", "geometry", "sigmas", "iou", "iou_thresholds", "max_detections"),
        *("min_size", "image_labels", "hierarchy", "class_agnostic"),
    )

    def opening(self) -> str:
        inputs, settings = self.document["inputs"], self.settings
        sides = [
            counted(inputs[noun + "s"], noun) + (f" ({settings[key]})" if key in settings else "")
            for noun, key in (("truth", "truth_format"), ("prediction", "pred_format"))
        ]
        return f"Detection: {counted(inputs['images'], 'image')}, {', '.join(sides)}"

    def truth_size(self) -> str:
        inputs = self.document["inputs"]
        objects = counted(inputs["truths"], "true object")
        if inputs["ignored_truths"]:
            objects += f" ({inputs['ignored_truths']:,} ignored: {self._why_ignored()})"
        classes = counted(len(self.document["classes"]), "class", "classes")
        return " · ".join([counted(inputs["images"], "image"), objects, classes])

    def facts(self) -> list[str]:
        settings = self.settings
        facts = [f"Scored as {GEOMETRIES[self._geometry]}, by the {settings['protocol']} protocol."]
        facts += self._how_read("truth", "Truth") + self._how_read("pred", "Predictions")
        if sigmas := settings.get("sigmas"):
            facts.append(f"The joints' sigmas: {first_few([f'{sigma:g}' for sigma in sigmas])}.")
        if settings.get("image_labels"):
            facts.append("Image labels say which classes were checked on each image.")
        if settings.get("hierarchy"):
            facts.append("An object also counts for the classes above its own in the hierarchy.")
        facts += super().facts()
        if classes := settings.get("classes"):
            facts.append(f"Classes kept: {first_few(classes)}.")
        if settings.get("class_agnostic"):
            facts.append("All classes count as one.")
        if (size := settings.get("min_size")) is not None:
            facts.append(f"Objects with less area than {size:g} by {size:g} pixels are ignored.")
        return facts

    def _how_read(self, side: str, title: str) -> list[str]:
        """The format, the layout and the columns, spelt as their options take them."""
        format, layout, fields = (
            self.settings.get(f"{side}_{name}") for name in ("format", "boxes", "fields")
        )
        if format is None:
            return []
        if isinstance(fields, Mapping):
            fields = [
                name if name == column else f"{name}={column}" for name, column in fields.items()
            ]
        columns = f"; fields {', '.join(fields)}" if fields else ""
        return [f"{title} read as {format}, {layout}{columns}."]

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        yield self._summary_section()
        blocks = [self.class_table(_COLUMNS), *self._footnotes()]
        yield Section("classes", "Classes", blocks, in_ascii(self.setting()))
        yield Section("matrix", "", [matrix])
        yield from self._joint_sections()
        yield from self.best_threshold_section()
        if details and "error_types" in self.document:
            yield from self._detail_sections()

    def tiles(self) -> Iterator[Tile]:
        yield Tile("AP", figure(self.summary["ap"]), f"mAP: {self.ap_rule()}")
        if self.summary.get("ap50") is not None:
            yield Tile("AP50", figure(self.summary["ap50"]), f"mAP at {self._measure} 0.5")
        yield from self.rate_tiles(self.document["micro"], "micro average")

    def terms(self) -> dict[str, Term]:
        texts = {key: text for key, text in _SUMMARY_TERMS.items() if key in self.summary}
        measure = self._measure.lower()
        texts |= {measure: _TERMS[measure], "froc": _TERMS["froc"]}
        return super().terms() | area_terms(self.ap_rule()) | as_terms(texts)

    def average_metrics(self, average: str) -> Mapping[str, float | None]:
        return self.summary_averages(average, ("ap", "ap50"))

    def conditions(self) -> list[str]:
        sign = ">" if self.settings["iou_must_exceed"] else "≥"
        return [f"{self._measure} {sign} {self.settings['iou']:g}"]

    def ap_rule(self) -> str:
        return f"{self.settings['ap_rule']}, {self._ious()}"

    def completed(self, model: ModelView, error_types: Callable[[], Table]) -> ModelView:
        """With what only a detector's plots and page have."""
        overlap = self._overlap()
        notes: dict[CurveKind, str] = {
            "pr": f"At {overlap}.",
            "roc": "Per image: is the class present?",
            "froc": f"At {overlap}.",
        }
        return model._replace(
            curves=model.curves and model.curves._replace(notes=notes, roc_title="ROC per image"),
            reliability=model.reliability and model.reliability._replace(setting=self.setting()),
            bars={**model.bars, "errors": lambda: _error_bars(error_types(), overlap)},
            sections=lambda: [_error_section(error_types(), overlap), *self._joint_sections()],
        )

    def _overlap(self) -> str:
        """The one behind the matrix and the curves, such as "IoU 0.5"."""
        return f"{self._measure} {self.settings['iou']:g}"

    @property
    def _geometry(self) -> str:
        return str(self.settings.get("geometry", "box"))

    @property
    def _measure(self) -> str:
        return "OKS" if self._geometry == "keypoints" else "IoU"

    def _ious(self) -> str:
        first, *others = self.settings["iou_thresholds"]
        return f"{self._measure} {first:g}" + (f" to {others[-1]:g}" if others else "")

    def _why_ignored(self) -> str:
        reasons = ["crowd", "difficult"]
        reasons += ["too small"] * (self.settings.get("min_size") is not None)
        reasons += ["with no labelled joint"] * (self._geometry == "keypoints")
        return f"{', '.join(reasons[:-1])} or {reasons[-1]}"

    def _summary_section(self) -> Section:
        """A row for each kind of figure: the APs, and the ARs."""
        rules = f"AP is the mAP: {self.settings['ap_rule']}; {self._ious()}"
        if cap := self.settings["max_detections"]:
            scope = self.settings["cap_scope"]
            rules += f"; cap {cap:,}" + f" per {scope}" * (scope != "image and class")
        rows: dict[str, dict[str, float | None]] = {}
        for key, value in self.summary.items():
            rows.setdefault(key[:2], {})[key] = value
        return Section("summary", "Summary", list(map(self.figures, rows.values())), rules)

    def _joint_sections(self) -> Iterator[Section]:
        if joints := self.document.get("joints"):
            ranked = sorted(
                joints, key=lambda row: (row["similarity"] is None, row["similarity"] or 0)
            )
            table = TextTable(
                ["joint", "hits", "similarity"],
                [[row["joint"], count(row["count"]), figure(row["similarity"])] for row in ranked],
            )
            remark = f"mean similarity over the hits, weakest first; {in_ascii(self.setting())}"
            yield Section("joints", "Joints", [table], remark)

    def _footnotes(self) -> Iterator[Block]:
        document, inputs = self.document, self.document["inputs"]
        accuracy, error_rate = figure(document["accuracy"]), figure(document["error_rate"])
        yield f"Accuracy {accuracy}, error rate {error_rate}."
        yield (
            f"Macro, weighted and AP cover the classes with truth: "
            f"{document['macro']['classes']:,} of {len(document['classes']):,}."
        )
        if any(None in (row["precision"], row["recall"]) for row in document["classes"]):
            yield "A dash is undefined, and counts as 0 in an average."
        if inputs["ignored_truths"] or inputs["ignored_predictions"]:
            yield (
                f"Ignored, and in no cell: {counted(inputs['ignored_truths'], 'truth')} "
                f"({self._why_ignored()}), {counted(inputs['ignored_predictions'], 'prediction')}."
            )
        if inputs["over_cap"]:
            yield f"Over the cap, and in no cell: {counted(inputs['over_cap'], 'prediction')}."
        if dropped := inputs.get("dropped_predictions"):
            yield (
                "Left out, as their class was not checked on their image: "
                f"{counted(dropped, 'prediction')}."
            )

    def _detail_sections(self) -> Iterator[Section]:
        document = self.document
        remark = f"all scores; the AP at {self._overlap()} that fixing would gain"
        errors = listing(Table._from_rows(document["error_types"]))
        yield Section("error_types", "Why AP is lost", errors, remark)
        roc = document["image_roc"]
        text = f"AUC: macro {figure(roc['macro'])}, micro {figure(roc['micro'])}."
        remark = "is the class present, by its best score"
        yield Section("image_roc", "ROC per image", [text], remark)
        budgets = [f"{point['false_positives_per_image']:g}" for point in document["froc"]]
        recalls = [figure(point["recall"]) for point in document["froc"]]
        froc = TextTable(["per image", *budgets], [["recall", *recalls]])
        yield Section("froc", "FROC", [froc], "recall at a budget of false positives")
        yield from self.calibration_section(self.threshold())
        rows = [
            [row["file_name"] or row["image"], *(count(row[key]) for key in _IMAGE_COUNTS)]
            for row in document["worst_images"]
        ]
        images = TextTable(["image", *map(self.title_of, _IMAGE_COUNTS)], rows)
        yield Section("worst_images", "Images with the most errors", [images])


def _error_section(errors: Table, overlap: str) -> Section:
    """For the page: the largest gain first."""
    rows = list(errors[np.argsort(-np.nan_to_num(errors["ap_gain"]), kind="stable")])
    table = TextTable(
        ["Type", "Errors", "Gain"],
        [[row["type"], count(row["count"]), figure(row["ap_gain"])] for row in rows],
        hints=[_ERROR_MEANINGS[row["type"]] for row in rows],
        bars=[row["ap_gain"] for row in rows],
    )
    remark = f"Over all scores: the AP at {overlap} that fixing each type alone would gain."
    return Section("error_types", "Where AP is lost", [table], remark)


def _error_bars(errors: Table, overlap: str) -> Bars:
    return Bars(
        "Where AP is lost",
        f"AP at {overlap} that fixing it would gain",
        errors["type"].tolist(),
        errors["ap_gain"],
        texts=[f"{figure(row['ap_gain'])} ({row['count']:,})" for row in errors],
        note="Over all scores. In brackets: how many errors.",
    )
