"""Whole images with shapes drawn on them, for a page that has no script."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from hitmiss.base.text import format_rate, is_undefined
from hitmiss.report.html.cards import Outlines
from hitmiss.report.html.gallery import Frame, Gallery
from hitmiss.report.templates import render
from hitmiss.report.views import Example, Images, Shape

_PICTURE_BYTES = 4_000_000
_OUTLINE_POINTS = 200_000
_CAPTIONS = 6


def still_pictures(examples: Sequence[Example], images: Images, names: Mapping[str, str]) -> Markup:
    """Give markup that can stand as a paragraph. Shapes with a `model` get a caption."""
    gallery, outlines, cards = Gallery(images, names), Outlines(), []
    for priority, example in enumerate(examples):
        assert example.image is not None
        frame = gallery.frame(example.image)
        frame.want(None, priority)
        shapes = [_drawn(shape, frame, outlines) for shape in example.shapes]
        captions = Counter((one.role, one.model, one.label) for one in example.shapes if one.model)
        cards.append((frame, shapes, captions.most_common(_CAPTIONS)))
    gallery.embed_pictures(_PICTURE_BYTES)
    return Markup(
        render(
            "html/page/still_pictures.html",
            cards=cards,
            described=gallery.describe(),
            outlines=dict(enumerate(outlines.describe(_OUTLINE_POINTS, thin=True))),
        )
    )


def _drawn(shape: Shape, frame: Frame, outlines: Outlines) -> dict[str, Any]:
    left, top, right, bottom = np.multiply(shape.bounds, frame.scale * 2).tolist()
    score = "" if is_undefined(shape.score) else format_rate(shape.score)
    return {
        "role": shape.role,
        "title": f"{shape.model} {shape.label} {score}".strip(),
        "box": f"M{left:.6g} {top:.6g}H{right:.6g}V{bottom:.6g}H{left:.6g}Z",
        "outline": outlines.number(shape.outline, frame.scale, frame.priority),
    }
