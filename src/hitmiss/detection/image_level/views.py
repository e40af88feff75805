"""What the reports say of a detector that passes or rejects whole images."""

from collections.abc import Iterator, Mapping

from hitmiss.base.coded import Key
from hitmiss.base.wording import figure
from hitmiss.classification.views import ClassificationViews
from hitmiss.detection.views import DetectionViews
from hitmiss.report.locale import N_, _, ngettext
from hitmiss.report.views.matrix import MatrixView
from hitmiss.report.views.model import Term, Tile
from hitmiss.report.views.sections import Block, Section, TextTable
from hitmiss.results.views.glossary import as_terms
from hitmiss.results.views.task import in_ascii

RATES = ("miss_rate", "overkill_rate")

_TERMS = {
    "miss_rate": (N_("The share of NG images that pass."), N_("FN / (TP + FN)")),
    "overkill_rate": (N_("The share of OK images that are rejected."), N_("FP / (FP + TN)")),
}


class ImageLevelViews(ClassificationViews):
    title = N_("OK or NG per image")
    shared_settings = ("image_level", *DetectionViews.shared_settings)

    def opening(self) -> str:
        return _("OK or NG per image: {sizes}", sizes=self.truth_size())

    def truth_size(self) -> str:
        without, with_object = (row["support"] for row in self.document["classes"])
        return ngettext(
            "{count:,} image, {ng:,} NG and {ok:,} OK",
            "{count:,} images, {ng:,} NG and {ok:,} OK",
            without + with_object,
            ng=with_object,
            ok=without,
        )

    def facts(self) -> list[str]:
        return [
            _("An image is NG (True) if it has an object, and else OK (False)."),
            _("Its score is that of its best prediction, of any class and in any place."),
            *DetectionViews(self.document).facts(),
        ]

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        metrics = self.overall_metrics()
        figures = self.figures({key: metrics[key] for key in (*RATES, "accuracy", "roc_auc", "ap")})
        blocks: list[Block] = [figures, *self._counts()]
        yield Section("summary", _("Summary"), blocks, in_ascii(self.threshold()))
        if not matrix.per_label:
            yield Section("matrix", "", [matrix])
        yield from self.trade_off_section()
        yield from self.best_threshold_section()
        if details:
            yield from self.calibration_section()

    def trade_off_section(self) -> Iterator[Section]:
        if not (points := self.document["overkill_curve"]):
            return
        rows = [[point["score_text"], *(figure(point[key]) for key in RATES)] for point in points]
        blocks: list[Block] = [
            TextTable(list(map(self.title_of, ("threshold", *RATES))), rows, names=0)
        ]
        if unreachable := self.document["inputs"]["positives_without_prediction"]:
            blocks.append(
                _(
                    "NG images with no prediction, missed at any threshold: {count:,}.",
                    count=unreachable,
                )
            )
        remark = _("the highest threshold for each miss rate")
        yield Section("overkill_curve", _("Misses against overkill"), blocks, remark)

    def tiles(self) -> Iterator[Tile]:
        for key, note in zip(RATES, self._counts(), strict=True):
            yield Tile(self.title_of(key).capitalize(), figure(self.document[key]), note)
        yield Tile(_("Accuracy"), figure(self.document["accuracy"]), self.threshold())
        yield Tile("ROC AUC", figure(self.summary["roc_auc"]), _("NG against OK"))

    def terms(self) -> dict[str, Term]:
        return as_terms(_TERMS) | super().terms()

    def class_in_words(self, label: Key) -> Key:
        return "NG" if label else "OK"

    def overall_metrics(self) -> Mapping[str, float | None]:
        return {**{key: self.document[key] for key in RATES}, **super().overall_metrics()}

    def _counts(self) -> Iterator[str]:
        without, with_object = self.document["classes"]
        missed, overkilled = with_object["fn"], with_object["fp"]
        yield _(
            "Missed: {count:,} of {total:,} NG images.", count=missed, total=with_object["support"]
        )
        if without["support"]:
            yield _(
                "Overkill: {count:,} of {total:,} OK images.",
                count=overkilled,
                total=without["support"],
            )
        else:
            yield _("The overkill rate needs images without objects in the truth.")
