"""What a detector's reports say was decided from the input."""

from collections.abc import Iterator, Mapping
from typing import Any

from hitmiss.base.language import N_, _, sentences
from hitmiss.detection.class_pairing import NUMBERINGS
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES

_SENTENCES = {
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


def describe_decisions(decided: Mapping[str, Any]) -> Iterator[str]:
    """Give a sentence for each thing that `settings["decided"]` records."""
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
    yield from (_(text, value=decided[key]) for key, text in _SENTENCES.items() if key in decided)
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
