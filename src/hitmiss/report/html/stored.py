"""The page as one file, with its answers for every stop of the slider."""

from collections import defaultdict
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import InputWarning, emit_warnings
from hitmiss.base.language import option_name
from hitmiss.base.progress import track
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import is_right
from hitmiss.report.html.cards import PER_CELL, Cards, Stays, choose_stays, leaders_of
from hitmiss.report.html.model import PageModel
from hitmiss.report.html.page import Page, as_json, plotly_script
from hitmiss.report.html.pictures import Layers, quietly
from hitmiss.report.views import Examples, Layout, ReportView

MAX_BYTES = 25_000_000

_RESERVE = 1_500_000
"""For the template, and for the picture that overshoots."""
_LAYER_SIDE = 480
_EXAMPLES_AT_ONCE = 2000
# For all models of a report together.
_CURVE_NUMBERS = 450_000
_EXAMPLES = 30_000
_OBJECTS = 120_000
_OUTLINE_POINTS = 1_000_000


def save_html(report: ReportView, path: str | PathLike[str], layout: Layout) -> None:
    with Staging() as staging:
        warnings = write_html(report, Path(path), staging, layout)
    emit_warnings(warnings)


@quietly()
def write_html(
    report: ReportView, path: Path, staging: Staging, layout: Layout
) -> list[InputWarning]:
    """Write the report, and return the warnings that making it gave."""
    target, page = staging.path(path), Page(report, layout)
    cards = Cards(report.images, page.short_names, Layers())
    data = page.data(_answers(page, cards))
    room = MAX_BYTES - _RESERVE - len(data) - len(plotly_script())
    pictures: dict[str, Any] = {
        "frames": {},
        "layers": cards.layers.describe_all(room // 3, _LAYER_SIDE),
    }
    warnings: list[InputWarning] = []
    if (gallery := cards.gallery) is not None:
        gallery.embed_pictures(
            room - len(as_json(pictures | {"frames": gallery.describe()}).encode())
        )
        pictures["frames"], warnings = gallery.describe(), list(gallery.warnings())
    if omitted := pictures["layers"].count(None):
        message = (
            f"To keep the report small and quick to write, {omitted:,} of its examples' "
            f"{len(cards.layers):,} maps are not drawn. The largest mistakes got theirs first, and "
            f"{option_name('serve()', flag='--serve')} shows them all."
        )
        warnings.append(InputWarning("image-omitted", message))
    target.write_bytes(page.html(data, as_json(pictures), warnings).encode())
    return warnings


def _answers(page: Page, cards: Cards) -> dict[str, Any]:
    lists: list[dict[str, Any]] = []
    listed_images: dict[int, list[int]] = defaultdict(list)
    for listed, position in page.lists:
        examples = listed.examples(slice(listed.mailed))
        lists.append({"cards": cards.describe(examples, count()), "total": listed.total})
        listed_images[position] += [one.image for one in examples if one.image is not None]
    models = [
        _model_answers(model, cards, listed_images[position], len(page.models))
        for position, model in enumerate(page.models)
    ]
    outlines = cards.outlines.describe(_OUTLINE_POINTS, thin=True)
    return {"models": models, "lists": lists, "outlines": outlines}


def _model_answers(
    model: PageModel, cards: Cards, images: list[int], models: int
) -> dict[str, Any]:
    scores, examples = model.stops.scores, model.view.examples
    counts, steps, leaders = [], [], []
    for score in track(scores, "Counting at each threshold", len(scores)):
        step = model.step(score)
        counts.append(step.counts)
        steps.append(_packed(model.describe_step(step)))
        if examples is not None:
            leaders.append(leaders_of(examples.members(score, PER_CELL[0])))
    answers = {
        "steps": steps,
        "curves": {},
        "cards": [],
        "cells": {},
        "perCell": 0,
        "objects": None,
    }
    if (curves := model.curves) is not None:
        fitting = curves.fitting(len(scores), _CURVE_NUMBERS // models).items()
        answers["curves"] = {
            "all" if position is None else position: _packed(
                curves.of(position, points).describe(counts)
            )
            for position, points in track(fitting, "Drawing curves", len(fitting))
        }
    if examples is None:
        return answers
    stays = choose_stays(leaders, model.stops.start, _EXAMPLES // models)
    keys, card_of = np.unique(stays.members.keys, return_inverse=True)
    urgencies = np.full(len(keys), np.iinfo(np.int64).max)
    has_layers = any(example.layers for example in examples.describe(keys[:1]))
    np.minimum.at(urgencies, card_of, _urgencies(model, stays, has_layers))
    packed: list[msgspec.Raw] = []
    starts = range(0, len(keys), _EXAMPLES_AT_ONCE)
    for start in track(starts, "Placing examples", len(starts)):
        part = slice(start, start + _EXAMPLES_AT_ONCE)
        described = examples.describe(keys[part])
        packed += map(_packed, cards.describe(described, urgencies[part].tolist()))
        images = images + [one.image for one in described if one.image is not None]
    answers |= {
        "cards": packed,
        "cells": _packed(_by_cell(model, stays, card_of)),
        "perCell": stays.per_cell,
    }
    shown = np.unique(images)
    if len(shown):
        objects = _objects(model, examples, cards, shown, keys, _OBJECTS // models)
        answers["objects"] = _packed(objects)
    return answers


def _packed(answer: object) -> msgspec.Raw:
    """As JSON, it takes a fraction of the memory, and the garbage collector need not visit it."""
    return msgspec.Raw(msgspec.json.encode(answer))


def _urgencies(model: PageModel, stays: Stays, has_layers: bool) -> Ints:
    """Pictures go first to the mistakes at the threshold in use."""
    members, start = stays.members, model.stops.start
    is_hit = is_right(model.in_use.counts.matrix, members.rows, members.columns)
    if has_layers:
        # Large maps allow fewer layers than there are cells, so the largest mistakes come first.
        delays = np.cumsum(~is_hit) * (stays.places + 1)
        return np.argsort(np.lexsort((delays, is_hit)))
    is_elsewhere = (stays.first > start) | (stays.last < start)
    urgencies: Ints = stays.places + PER_CELL[0] * (2 * is_elsewhere + is_hit) // 2
    return urgencies


def _by_cell(model: PageModel, stays: Stays, card_of: Ints) -> dict[str, list[list[int]]]:
    listed, by_cell = (
        np.column_stack([card_of, stays.first, stays.last]).tolist(),
        defaultdict(list),
    )
    for part in model.matrix.counting_cells(stays.members.rows, stays.members.columns):
        for stay, row, column in zip(*(values.tolist() for values in part), strict=True):
            by_cell[row, column].append(listed[stay])
    return {f"{row},{column}": own for (row, column), own in by_cell.items()}


def _objects(
    model: PageModel, examples: Examples, cards: Cards, images: Ints, keys: Ints, most: int
) -> dict[str, Any] | None:
    objects = examples.objects(images, keys, most)
    if objects is None:
        return None
    scores = np.array(model.stops.scores, float)
    numbered = np.flatnonzero(~np.isnan(scores))
    last_stops = np.append(-1, numbered)[scores[numbered].searchsorted(objects.scores, "right")]
    described = cards.describe_objects(objects, images, model.in_use.counts.thresholds)
    return described | {"lastStop": last_stops.tolist()}


# The report as a page, with two sources: one file that opens offline, and a local server.
# Both are made of the same parts: `model.py` for the figures at a threshold, and `cards.py` for
# examples. `stored.py` asks them in advance for every stop of the slider, and `live.py` on request.
# The template, the style and the script are in page/, and page/script/types.js describes the data.
