"""What a detector's reports say was decided from the input, and leave out without scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from hitmiss.base.language import N_, _, sentences
from hitmiss.detection.class_pairing import NUMBERINGS
from hitmiss.detection.views import DetectionViews
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES
from hitmiss.metrics.rates import MAIN_RATES
from hitmiss.report.views import Block, MatrixView, Section, Tile
from hitmiss.results.views import in_ascii

_SENTENCES = {
    "protocol": N_(
        "The {value} protocol applies, as the truth is that benchmark's. --protocol=coco gives "
        "COCO's rules."
    ),
    "lifted_cap": N_(
        "AP has no cap on predictions, as an image has over {value} true objects of one class. "
        "--protocol=coco keeps the cap."
    ),
    "score": N_(
        "The scores lie outside 0-1, so the threshold is {value}, which has the best F1 on this "
        "very data. --score sets another."
    ),
}
_COUNTS_AND_RATES = ("support", "tp", "fp", "fn", *MAIN_RATES)


class DecidedViews(DetectionViews):
    """A detector's views, with what `settings["decided"]` records."""

    def decisions(self) -> Iterator[str]:
        decided = self._decided
        if (geometry := decided.get("geometry", DEFAULT_GEOMETRY)) != DEFAULT_GEOMETRY:
            scored = _("Both sides have {shapes}, so those are scored.", shapes=_title(geometry))
            boxes = _("--geometry=box gives the AP of the predictions' boxes.")
            yield sentences([scored, boxes if decided["has_boxes_too"] else ""])
        if unscored := decided.get("unscored_geometry"):
            yield _(
                "Upright boxes are scored, and not the {shapes} in the input. --geometry chooses "
                "otherwise.",
                shapes=_title(unscored),
            )
        yield from (
            _(text, value=decided[key]) for key, text in _SENTENCES.items() if key in decided
        )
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
        if self._lacks_scores:
            yield _("The predictions have no scores, so all of them count, and there is no AP.")

    def answer(self) -> str:
        if not self._lacks_scores:
            return super().answer()
        return self.stated({key: self.document["micro"][key] for key in MAIN_RATES})

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        if not self._lacks_scores:
            yield from super().sections(matrix, details)
            return
        blocks = [self.class_table(_COUNTS_AND_RATES), *self._footnotes()]
        yield Section("classes", _("Classes"), blocks, in_ascii(self.setting()))
        yield Section("matrix", "", [matrix])

    def tiles(self) -> Iterator[Tile]:
        if not self._lacks_scores:
            return super().tiles()
        return self.rate_tiles(self.document["micro"], _("micro average"))

    def _footnotes(self) -> Iterator[Block]:
        if self.settings.get("cap_covers_counts", True):
            return super()._footnotes()
        # What is over a cap for AP alone is in the cells all the same.
        inputs = {**self.document["inputs"], "over_cap": 0}
        return DetectionViews({**self.document, "inputs": inputs})._footnotes()

    @property
    def _decided(self) -> Mapping[str, Any]:
        decided: Mapping[str, Any] = self.settings.get("decided", {})
        return decided

    @property
    def _lacks_scores(self) -> bool:
        return "no_scores" in self._decided


def _title(geometry: str) -> str:
    return GEOMETRIES[geometry].title
