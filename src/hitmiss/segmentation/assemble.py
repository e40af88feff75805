"""Counted images to a result."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hitmiss.base.errors import InputError
from hitmiss.base.options import option_name
from hitmiss.segmentation.cells import ImageCells
from hitmiss.segmentation.classes import decide_classes
from hitmiss.segmentation.notices import numbering_notices, value_notices
from hitmiss.segmentation.pairs import CountedImage, MapPair
from hitmiss.segmentation.result import SegmentationResult
from hitmiss.segmentation.rules import PixelRules
from hitmiss.segmentation.sources import Pictures, Sources


def assemble(
    images: Sequence[CountedImage],
    rules: PixelRules,
    beta: float,
    place: Callable[[int, int], str],
    pairs: Sequence[MapPair] = (),
    pictures: Pictures | None = None,
) -> SegmentationResult:
    """`place` names a map in messages, given its image's position and 0 for the truth or 1."""

    def place_of_value(side: int, value: int) -> str:
        return place(next(row for row, one in enumerate(images) if value in one.counts[side]), side)

    counts = np.concatenate([image.counts for image in images], axis=1)
    classes = decide_classes(counts, rules, place_of_value)
    cells = ImageCells.of(images, counts, classes)
    if not len(cells.pixels):
        raise InputError(
            f"Every pixel of the truth is left out, so there is nothing to evaluate. Check "
            f"{option_name('ignore_label')}, and that the truth comes first."
        )
    settings: dict[str, Any] = {
        "ignore_label": None if classes.is_black_and_white else rules.ignored_value,
        "black_and_white": classes.is_black_and_white,
        "reduce_zero_label": rules.reduce_zero_label,
        "resize": rules.resize,
    }
    if rules.class_map:
        settings["class_map"] = {
            str(old): None if new is None else str(new) for old, new in rules.class_map.items()
        }
    notices = (*value_notices(counts, classes, rules), *numbering_notices(cells.matrix()))
    sources = None
    if pairs or pictures:
        sources = Sources(
            {pair.key: pair for pair in pairs}, rules, classes, pictures or Pictures()
        )
        notices += sources.pictures.notices
    return SegmentationResult(
        _cells=cells, _reading=settings, _sources=sources, beta=beta, warnings=notices
    )
