"""What a detector's reports say."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from hitmiss.base.language import (
    N_,
    Message,
    _,
    clauses,
    labelled,
    listed,
    ngettext,
    pgettext,
    phrases,
    remarked,
    sentences,
)
from hitmiss.base.text import format_count, format_rate
from hitmiss.detection.class_pairing import NUMBERINGS
from hitmiss.detection.options import DetectionOptions
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES, shapes_class
from hitmiss.metrics.rates import MAIN_RATES
from hitmiss.report.table import Table, table_blocks
from hitmiss.report.titles import code_title
from hitmiss.report.views import (
    Bars,
    Block,
    CurveKind,
    MatrixView,
    ModelView,
    Section,
    Term,
    TextTable,
    Tile,
)
from hitmiss.results.views import TaskViews, area_terms, as_terms, in_ascii

_COLUMNS = ("support", "tp", "fp", "fn", "precision", "recall", "f_score", "ap")
_COUNTS_AND_RATES = ("support", "tp", "fp", "fn", *MAIN_RATES)
_ERROR_MEANINGS = {
    "class": N_("right place, wrong class"),
    "localisation": N_("right class, box too far off"),
    "both": N_("wrong class, and too far off"),
    "duplicate": N_("an object found twice"),
    "background": N_("no object there, or only an ignored one"),
    "missed": N_("an object with no box on it, at any score"),
}
_READ_AS = {
    "truth": (N_("Truth: {format}, {layout}."), N_("Truth: {format}, {layout}; fields {fields}.")),
    "pred": (
        N_("Predictions: {format}, {layout}."),
        N_("Predictions: {format}, {layout}; fields {fields}."),
    ),
}
_CAPS = {
    "image and class": N_("cap {cap:,}"),
    "image": N_("cap {cap:,} per image"),
    "class": N_("cap {cap:,} per class"),
}
# By whether there is a minimum size, and whether the geometry has truths that hold nothing.
_WHY_IGNORED = {
    (False, False): N_("crowd or difficult"),
    (True, False): N_("crowd, difficult or too small"),
    (False, True): N_("crowd, difficult or {unlabelled}"),
    (True, True): N_("crowd, difficult, too small or {unlabelled}"),
}
_DECISIONS = {
    "protocol": N_(
        "The {value} protocol applies, as the truth is that benchmark's. --protocol=coco gives "
        "COCO's rules."
    ),
    "lifted_cap": N_(
        "AP has no cap on predictions, as an image has over {value} true objects of one class. "
        "--protocol=coco keeps the cap."
    ),
    "best_nms": N_(
        "NMS at {value:g} applies, which has the best AP on this very data. Give --nms={value:g} "
        "to test it on other data."
    ),
    "score": N_(
        "The scores lie outside 0-1, so the threshold is {value}, which has the best F1 on this "
        "very data. --score sets another."
    ),
}
_FROC_TERM = (N_("What more recall costs in false alarms."), N_("recall against FP / images"))
_SUMMARY_TERMS = {
    "ap50": (N_("AP where a hit needs IoU 0.5; AP75 needs 0.75."), N_("AP at one IoU")),
    "ap_small": (
        N_("AP and AR of the objects in one size range."),
        N_("small ≤ 32² ≤ medium ≤ 96² ≤ large, in pixels"),
    ),
    "ar": (
        N_("The best recall; AR1 and AR10 allow 1 and 10 boxes per image and class."),
        N_("mean recall over classes and IoUs"),
    ),
}


class DetectionViews(TaskViews):
    """The sections, tiles and terms of a detector's reports, made from its JSON report."""

    title = N_("Detection report")
    options = DetectionOptions

    def answer(self) -> str:
        areas = {key: self.summary[key] for key in ("ap", "ap50") if key in self.summary}
        rates = {key: self.document["micro"][key] for key in MAIN_RATES}
        if self._lacks_scores:
            return self.stated(rates)
        return sentences([self.stated(areas), self.stated(rates, self.threshold())])

    def opening(self) -> str:
        inputs = self.document["inputs"]
        return _(
            "Detection: {images}, {truths}, {predictions}",
            images=_images(inputs["images"]),
            truths=_truths(inputs["truths"]),
            predictions=_predictions(inputs["predictions"]),
        )

    def truth_size(self) -> str:
        inputs = self.document["inputs"]
        objects = ngettext("{count:,} true object", "{count:,} true objects", inputs["truths"])
        if ignored := inputs["ignored_truths"]:
            why = _("{count:,} ignored: {reasons}", count=ignored, reasons=self._why_ignored())
            objects = remarked(objects, why)
        classes = ngettext("{count:,} class", "{count:,} classes", len(self.document["classes"]))
        return " · ".join([_images(inputs["images"]), objects, classes])

    def reading(self) -> str:
        scoring = _(
            "As {shapes}, by {protocol} rules.",
            shapes=GEOMETRIES[self._geometry].title,
            protocol=self.settings["protocol"],
        )
        return sentences([self._how_read("truth"), self._how_read("pred"), scoring])

    def decisions(self) -> Iterator[str]:
        decided = self.settings.get("decided", {})
        if (geometry := decided.get("geometry", DEFAULT_GEOMETRY)) != DEFAULT_GEOMETRY:
            scored = _(
                "Both sides have {shapes}, so those are scored.", shapes=GEOMETRIES[geometry].title
            )
            boxes = _("--geometry=box gives the AP of the predictions' boxes.")
            yield sentences([scored, boxes if decided["has_boxes_too"] else ""])
        if unscored := decided.get("unscored_geometry"):
            yield _(
                "Upright boxes are scored, and not the {shapes} in the input. --geometry chooses "
                "otherwise.",
                shapes=GEOMETRIES[unscored].title,
            )
        yield from (_(_DECISIONS[key], value=decided[key]) for key in _DECISIONS if key in decided)
        if way := decided.get("class_numbering"):
            yield _(
                "The predictions' classes count {way}, the only numbering that fits. "
                "--class-offset sets another.",
                way=NUMBERINGS[way],
            )
        if any((dropped := decided.get("dropped_in_regions", {})).values()):
            yield _(
                "What lies in ignored regions is left out, as in VisDrone's kit: {truths:,} of the "
                "true objects, and {predictions:,} of the predictions.",
                **dropped,
            )
        if "no_scores" in decided:
            yield _("The predictions have no scores, so all of them count, and there is no AP.")

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        if not self._lacks_scores:
            yield self._summary_section()
        columns = _COUNTS_AND_RATES if self._lacks_scores else _COLUMNS
        blocks = [self.class_table(columns), *self._footnotes()]
        yield Section("classes", _("Classes"), blocks, in_ascii(self.setting()))
        yield Section("matrix", "", [matrix])
        if self._lacks_scores:
            return
        yield from self._joint_sections()
        yield from self._nms_sections()
        yield from self.best_threshold_section()
        if details and "error_types" in self.document:
            yield from self._detail_sections()

    def tiles(self) -> Iterator[Tile]:
        if not self._lacks_scores:
            yield Tile("AP", format_rate(self.summary["ap"]), labelled("mAP", self.ap_rule()))
        if self.summary.get("ap50") is not None:
            note = _("mAP at {overlap}", overlap=f"{self._measure} 0.5")
            yield Tile("AP50", format_rate(self.summary["ap50"]), note)
        yield from self.rate_tiles(self.document["micro"], _("micro average"))

    def terms(self) -> dict[str, Term]:
        texts = {key: text for key, text in _SUMMARY_TERMS.items() if key in self.summary}
        title, meaning, formula = shapes_class(self._geometry).measure
        texts |= {title.lower(): (meaning, formula), "froc": _FROC_TERM}
        return super().terms() | area_terms(self.ap_rule()) | as_terms(texts)

    def average_metrics(self, average: str) -> Mapping[str, float | None]:
        return self.summary_averages(average, ("ap", "ap50"))

    def conditions(self) -> list[str]:
        sign = ">" if self.settings["iou_must_exceed"] else "≥"
        return [f"{self._measure} {sign} {self.settings['iou']:g}"]

    def ap_rule(self) -> str:
        return phrases([code_title("ap_rule", self.settings["ap_rule"]), self._ious()])

    def completed(self, model: ModelView, error_types: Callable[[], Table]) -> ModelView:
        """Add what only a detector's plots and page have."""
        overlap = self._overlap()
        notes: dict[CurveKind, str] = {
            "pr": _("At {setting}.", setting=overlap),
            "roc": _("Class by class: does the image have this class? This is not OK or NG."),
            "froc": _("At {setting}.", setting=overlap),
        }
        bars = {**model.bars, "errors": lambda: _error_bars(error_types(), overlap)}
        if "nms_trials" in self.document:
            bars["nms"] = self._nms_figures
        return model._replace(
            curves=model.curves
            and model.curves._replace(notes=notes, roc_title=_("ROC of class presence")),
            reliability=model.reliability and model.reliability._replace(setting=self.setting()),
            bars=bars,
            sections=lambda: [
                _error_section(error_types(), overlap),
                *self._joint_sections(),
                *self._nms_sections(),
            ],
        )

    def _how_read(self, side: str) -> str:
        """Name a side's format, layout and columns, spelt as their options take them."""
        format, layout, fields = (
            self.settings.get(f"{side}_{name}") for name in ("format", "boxes", "fields")
        )
        if format is None:
            return ""
        if isinstance(fields, Mapping):
            fields = [
                name if name == column else f"{name}={column}" for name, column in fields.items()
            ]
        title = shapes_class(self._geometry).layout_title(str(layout))
        template = _READ_AS[side][bool(fields)]
        return _(template, format=format, layout=title, fields=listed(fields or ()))

    def _overlap(self) -> str:
        """Name the threshold behind the matrix and the curves, such as "IoU 0.5"."""
        return f"{self._measure} {self.settings['iou']:g}"

    @property
    def _lacks_scores(self) -> bool:
        return "no_scores" in self.settings.get("decided", ())

    @property
    def _geometry(self) -> str:
        return str(self.settings.get("geometry", DEFAULT_GEOMETRY))

    @property
    def _measure(self) -> str:
        return shapes_class(self._geometry).measure.title

    def _ious(self) -> str:
        first, *others = self.settings["iou_thresholds"]
        if not others:
            return f"{self._measure} {first:g}"
        return _("{measure} {low:g} to {high:g}", measure=self._measure, low=first, high=others[-1])

    def _why_ignored(self) -> str:
        has_min_size = self.settings.get("min_size") is not None
        unlabelled = shapes_class(self._geometry).unlabelled_title
        return _(_WHY_IGNORED[has_min_size, bool(unlabelled)], unlabelled=Message(unlabelled))

    def _summary_section(self) -> Section:
        """Give a row for each kind of figure: the APs, and the ARs."""
        rule, cap = code_title("ap_rule", self.settings["ap_rule"]), self.settings["max_detections"]
        limit = _(_CAPS[self.settings["cap_scope"]], cap=cap) if cap else ""
        rules = clauses([_("AP is the mAP: {rule}", rule=rule), self._ious(), limit])
        rows: dict[str, dict[str, float | None]] = {}
        for key, value in self.summary.items():
            rows.setdefault(key[:2], {})[key] = value
        return Section("summary", _("Summary"), list(map(self.figures, rows.values())), rules)

    def _joint_sections(self) -> Iterator[Section]:
        if joints := self.document.get("joints"):
            ranked = sorted(
                joints, key=lambda row: (row["similarity"] is None, row["similarity"] or 0)
            )
            table = TextTable(
                [_("joint"), _("hits"), _("similarity")],
                [
                    [row["joint"], format_count(row["count"]), format_rate(row["similarity"])]
                    for row in ranked
                ],
                order=_("The weakest come first."),
            )
            remark = clauses([_("mean similarity over the hits"), in_ascii(self.setting())])
            yield Section("joints", _("Joints"), [table], remark, at_threshold=False)

    def _nms_sections(self) -> Iterator[Section]:
        if trials := self.document.get("nms_trials"):
            best = self.settings["decided"]["best_nms"]
            rows = [
                [
                    remarked(f"{best:g}", _("chosen")) if row["nms"] == best else f"{row['nms']:g}",
                    format_count(row["predictions"]),
                    format_rate(row["ap"], places=4),
                    format_rate(row["best_f1"], places=4),
                ]
                for row in trials
            ]
            table = TextTable([f"NMS {self._measure}", _("predictions"), "AP", _("best F1")], rows)
            remark = _("at 1, nothing is removed")
            yield Section("nms_trials", _("Trials of NMS"), [table], remark, at_threshold=False)

    def _nms_figures(self) -> Bars:
        trials = Table._from_rows(self.document["nms_trials"])
        figures = np.array([trials["ap"], trials["best_f1"]], float).T
        title, measure = _("Trials of NMS"), f"NMS {self._measure}"
        return Bars(title, measure, trials["nms"].tolist(), figures, texts=["AP", _("best F1")])

    def _footnotes(self) -> Iterator[Block]:
        document, inputs = self.document, self.document["inputs"]
        yield _(
            "Accuracy {accuracy}, error rate {error_rate}.",
            accuracy=format_rate(document["accuracy"]),
            error_rate=format_rate(document["error_rate"]),
        )
        yield _(
            "Macro, weighted and AP cover the classes with truth: {covered:,} of {total:,}.",
            covered=document["macro"]["classes"],
            total=len(document["classes"]),
        )
        if any(None in (row["precision"], row["recall"]) for row in document["classes"]):
            yield self.dash_note()
        if inputs["ignored_truths"] or inputs["ignored_predictions"]:
            yield _(
                "Ignored, and in no cell: {truths} ({reasons}), {predictions}.",
                truths=_truths(inputs["ignored_truths"]),
                reasons=self._why_ignored(),
                predictions=_predictions(inputs["ignored_predictions"]),
            )
        # What is over a cap for AP alone is in the cells all the same.
        if (cut := inputs["over_cap"]) and self.settings.get("cap_covers_counts", True):
            yield _("Over the cap, and in no cell: {predictions}.", predictions=_predictions(cut))
        if dropped := inputs.get("dropped_predictions"):
            yield _(
                "Left out, as their class was not checked on their image: {predictions}.",
                predictions=_predictions(dropped),
            )

    def _detail_sections(self) -> Iterator[Section]:
        document = self.document
        remark = _(
            "all scores; the AP at {overlap} that fixing would gain", overlap=self._overlap()
        )
        errors = table_blocks(Table._from_rows(document["error_types"]))
        yield Section("error_types", _("Why AP is lost"), errors, remark)
        roc = document["image_roc"]
        text = _(
            "AUC: macro {macro}, micro {micro}.",
            macro=format_rate(roc["macro"]),
            micro=format_rate(roc["micro"]),
        )
        remark = _("class by class: does the image have this class?")
        other = _("To pass or reject whole images, use --image-level.")
        yield Section("image_roc", _("ROC of class presence"), [text, other], remark)
        budgets = [f"{point['false_positives_per_image']:g}" for point in document["froc"]]
        recalls = [format_rate(point["recall"]) for point in document["froc"]]
        froc = TextTable(
            [pgettext("false positives", "per image"), *budgets], [[_("recall"), *recalls]]
        )
        blocks: list[Block] = [froc]
        if scores := document.get("froc_scores"):
            blocks.append(
                _(
                    "FROC score (CPM) {cpm}, log-average miss rate {miss_rate}.",
                    cpm=format_rate(scores["cpm"]),
                    miss_rate=format_rate(scores["log_average_miss_rate"]),
                )
            )
        yield Section("froc", "FROC", blocks, _("recall at a budget of false positives"))
        yield from self.calibration_section(self.threshold())
        yield self.worst_images_section(document["worst_images"])


def _images(number: int) -> str:
    return ngettext("{count:,} image", "{count:,} images", number)


def _truths(number: int) -> str:
    return ngettext("{count:,} truth", "{count:,} truths", number)


def _predictions(number: int) -> str:
    return ngettext("{count:,} prediction", "{count:,} predictions", number)


def _error_section(errors: Table, overlap: str) -> Section:
    """List the error types for the page, the largest gain first."""
    rows = list(errors[np.argsort(-np.nan_to_num(errors["ap_gain"]), kind="stable")])
    table = TextTable(
        [_("Type"), _("Errors"), _("Gain")],
        [
            [
                code_title("type", row["type"]),
                format_count(row["count"]),
                format_rate(row["ap_gain"]),
            ]
            for row in rows
        ],
        hints=[_(_ERROR_MEANINGS[row["type"]]) for row in rows],
        bars=[row["ap_gain"] for row in rows],
    )
    remark = _(
        "Over all scores: the AP at {overlap} that fixing each type alone would gain.",
        overlap=overlap,
    )
    return Section("error_types", _("Where AP is lost"), [table], remark, at_threshold=False)


def _error_bars(errors: Table, overlap: str) -> Bars:
    return Bars(
        _("Where AP is lost"),
        _("AP at {overlap} that fixing it would gain", overlap=overlap),
        [code_title("type", row["type"]) for row in errors],
        errors["ap_gain"],
        texts=[f"{format_rate(row['ap_gain'])} ({row['count']:,})" for row in errors],
        note=_("Over all scores. In brackets: how many errors."),
    )
