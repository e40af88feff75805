"""What a panoptic evaluation's reports say."""

from collections.abc import Iterator, Mapping

from hitmiss.base.language import N_, _, ngettext, phrases
from hitmiss.base.text import format_rate
from hitmiss.panoptic.options import PanopticOptions
from hitmiss.report.views import Block, MatrixView, Section, Term, TextTable, Tile
from hitmiss.results.views import TaskViews, as_terms

QUALITIES = ("pq", "sq", "rq")

_TERMS = {
    "pq": (
        N_("Panoptic quality: how many segments are found, and how well they fit."),
        "SQ · RQ = Σ IoU / (TP + FP/2 + FN/2)",
    ),
    "sq": (N_("Segmentation quality: the mean IoU of the hits, or 0 without one."), "Σ IoU / TP"),
    "rq": (N_("Recognition quality: the F1 of the segments."), "TP / (TP + FP/2 + FN/2)"),
}
_KINDS = {"": N_("all classes"), "_things": N_("things"), "_stuff": N_("stuff")}


class PanopticViews(TaskViews):
    """The heading, tables and tiles of a panoptic report."""

    title = N_("Panoptic report")
    options = PanopticOptions

    def opening(self) -> str:
        return _("Panoptic segmentation: {sizes}", sizes=phrases(self._sizes()))

    def truth_size(self) -> str:
        return " · ".join(self._sizes())

    def conditions(self) -> list[str]:
        return ["IoU > 0.5"]

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        rows = [
            [_(title), *(format_rate(self.summary[key + kind]) for key in QUALITIES), str(count)]
            for kind, title in _KINDS.items()
            if (count := self._classes(kind))
        ]
        header = ["", *map(self.title_of, QUALITIES), _("classes")]
        note = _("Each figure is a mean over the classes with a hit, a miss or a false alarm.")
        yield Section("summary", _("Summary"), [TextTable(header, rows), note])
        inputs = self.document["inputs"]
        table = self.class_table(["support", "tp", "fp", "fn", *QUALITIES])
        blocks: list[Block] = [table._replace(totals=[one for one in table.totals if any(one[1:])])]
        if inputs["crowds"] or inputs["ignored_predictions"]:
            blocks.append(
                _(
                    "In no cell: the truth's crowds ({crowds:,}), and the predictions that lie "
                    "mostly on void or on a crowd ({predictions:,}).",
                    crowds=inputs["crowds"],
                    predictions=inputs["ignored_predictions"],
                )
            )
        yield Section("classes", _("Classes"), blocks, self.setting())
        yield Section("matrix", "", [matrix])
        if details:
            yield self.worst_images_section(self.document["worst_images"])

    def tiles(self) -> Iterator[Tile]:
        for key, kind in (*((key, "") for key in QUALITIES), ("pq", "_things"), ("pq", "_stuff")):
            if (count := self._classes(kind)) or not kind:
                note = ngettext("mean of {count:,} class", "mean of {count:,} classes", count)
                yield Tile(self.title_of(key + kind), format_rate(self.summary[key + kind]), note)

    def terms(self) -> dict[str, Term]:
        return super().terms() | as_terms(_TERMS)

    def average_metrics(self, average: str) -> Mapping[str, float | None]:
        return self.summary_averages(average, QUALITIES)

    def _classes(self, kind: str) -> int:
        scored = (row for row in self.document["classes"] if row["pq"] is not None)
        return sum(kind in ("", f"_{row['kind']}") for row in scored)

    def _sizes(self) -> list[str]:
        images, segments = self.document["inputs"]["images"], self.document["micro"]["support"]
        return [
            ngettext("{count:,} image", "{count:,} images", images),
            ngettext("{count:,} true segment", "{count:,} true segments", segments),
            ngettext("{count:,} class", "{count:,} classes", len(self.document["classes"])),
        ]
