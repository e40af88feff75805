"""The page as one file, with its answers for every stop of the slider."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hitmiss.base.arrays import Ints, count_earlier_equals, ends_run, starts_run
from hitmiss.base.errors import InputWarning, emit_warnings
from hitmiss.base.language import option_name
from hitmiss.base.progress import track
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import is_right
from hitmiss.report.html.cards import Cards
from hitmiss.report.html.model import PageModel
from hitmiss.report.html.page import Page, as_json, plotly_script
from hitmiss.report.html.pictures import Layers, without_pillow_warnings
from hitmiss.report.views import CellMembers, Examples, Layout, ReportView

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

_PER_CELL = (20, 10, 5, 2, 1)
"""How many examples a cell has: the first of these that fits."""


class _FirstExamples(NamedTuple):
    """The first examples of each cell at one stop."""

    members: CellMembers
    places: Ints
    """In their cells, from 0."""


class _ExampleSpans(NamedTuple):
    """Examples in order, each with a span of stops at which it is among its cell's first."""

    members: CellMembers
    first: Ints
    last: Ints
    places: Ints
    """The best that each has in that time."""
    per_cell: int


def save_html(report: ReportView, path: str | PathLike[str], layout: Layout) -> None:
    with Staging() as staging:
        warnings = write_html(report, Path(path), staging, layout)
    emit_warnings(warnings)


@without_pillow_warnings()
def write_html(
    report: ReportView, path: Path, staging: Staging, layout: Layout
) -> list[InputWarning]:
    """Write the report, and return the warnings that making it gave."""
    target, page = staging.path(path), Page(report, layout)
    cards = Cards(page, Layers())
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
        warning = InputWarning(
            "image-omitted",
            "To keep the report small and quick to write, {omitted:,} of its examples' {total:,} "
            "maps are not drawn. The largest mistakes got theirs first, and {serve} shows them "
            "all.",
            omitted=omitted,
            total=len(cards.layers),
            serve=option_name("serve()", flag="--serve"),
        )
        warnings.append(warning)
    target.write_bytes(page.html(data, as_json(pictures), warnings).encode())
    return warnings


def _answers(page: Page, cards: Cards) -> dict[str, Any]:
    """Work out all that the page's script may ask for."""
    lists: list[dict[str, Any]] = []
    listed_images: dict[int, list[int]] = defaultdict(list)
    for listed, position in page.lists:
        examples = listed.examples(slice(listed.max_stored))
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
    counts, steps, firsts = [], [], []
    for score in track(scores, "Counting at each threshold", len(scores)):
        step = model.step(score)
        counts.append(step.counts)
        steps.append(_packed(model.describe_step(step)))
        if examples is not None:
            firsts.append(_first_examples(examples.members(score, _PER_CELL[0])))
    answers = {
        "steps": steps,
        "curves": {},
        "cards": [],
        "cells": {},
        "perCell": 0,
        "objects": None,
    }
    if (curves := model.curves) is not None:
        fitting = curves.points_per_curve(len(scores), _CURVE_NUMBERS // models).items()
        answers["curves"] = {
            "all" if position is None else position: _packed(
                curves.of(position, points).describe(counts)
            )
            for position, points in track(fitting, "Drawing curves", len(fitting))
        }
    if examples is None:
        return answers
    spans = _choose_spans(firsts, model.stops.start, _EXAMPLES // models)
    keys, card_of = np.unique(spans.members.keys, return_inverse=True)
    priorities = np.full(len(keys), np.iinfo(np.int64).max)
    has_layers = any(example.layers for example in examples.describe(keys[:1]))
    np.minimum.at(priorities, card_of, _priorities(model, spans, has_layers))
    packed: list[msgspec.Raw] = []
    starts = range(0, len(keys), _EXAMPLES_AT_ONCE)
    for start in track(starts, "Placing examples", len(starts)):
        part = slice(start, start + _EXAMPLES_AT_ONCE)
        described = examples.describe(keys[part])
        packed += map(_packed, cards.describe(described, priorities[part].tolist()))
        images = images + [one.image for one in described if one.image is not None]
    answers |= {
        "cards": packed,
        "cells": _packed(_by_cell(model, spans, card_of)),
        "perCell": spans.per_cell,
    }
    shown = np.unique(images)
    if len(shown):
        objects = _objects(model, examples, cards, shown, keys, _OBJECTS // models)
        answers["objects"] = _packed(objects)
    return answers


def _first_examples(members: CellMembers) -> _FirstExamples:
    members = members._replace(images=None, amounts=None).in_order()
    width = members.columns.max(initial=0) + 1
    places = count_earlier_equals(members.rows * width + members.columns)
    kept = np.flatnonzero(places < _PER_CELL[0])
    return _FirstExamples(members.take(kept), places[kept])


def _choose_spans(by_stop: Sequence[_FirstExamples], start: int, most: int) -> _ExampleSpans:
    """Keep as many examples per cell as `most` in all allow."""
    keys = np.concatenate([firsts.members.keys for firsts in by_stop])
    order = np.argsort(keys, kind="stable")
    keys, places = keys[order], np.concatenate([firsts.places for firsts in by_stop])[order]
    stops = np.repeat(np.arange(len(by_stop)), [len(firsts.places) for firsts in by_stop])[order]
    for per_cell in _PER_CELL:
        rows = np.flatnonzero(places < per_cell)
        if np.count_nonzero(starts_run(keys[rows])) <= most:
            break
    else:
        rows = rows[np.isin(keys[rows], _of_largest_cells(by_stop[start], most))]
    # A span goes on while the key is the same and the stops follow each other.
    runs = np.cumsum(starts_run(keys[rows]) | starts_run(stops[rows] - np.arange(len(rows))))
    begins, ends = np.flatnonzero(starts_run(runs)), np.flatnonzero(ends_run(runs))
    columns = zip(*(firsts.members[:4] for firsts in by_stop), strict=True)
    members = CellMembers(*(np.concatenate(parts)[order[rows[begins]]] for parts in columns))
    best = np.minimum.reduceat(places[rows], begins)
    shown = np.lexsort((members.keys, members.ranks))
    first, last = stops[rows[begins]], stops[rows[ends]]
    return _ExampleSpans(members.take(shown), first[shown], last[shown], best[shown], per_cell)


def _of_largest_cells(firsts: _FirstExamples, most: int) -> Ints:
    """Choose one example of each of the largest cells, where one of every cell is too many."""
    members, places = firsts
    cells = members.rows * (members.columns.max(initial=0) + 1) + members.columns
    _cells, cell_of, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    heads = np.flatnonzero(places == 0)
    return members.keys[heads[np.argsort(-sizes[cell_of[heads]], kind="stable")[:most]]]


def _packed(answer: object) -> msgspec.Raw:
    """Encode an answer now. JSON takes less memory, and the garbage collector skips it."""
    return msgspec.Raw(msgspec.json.encode(answer))


def _priorities(model: PageModel, spans: _ExampleSpans, has_layers: bool) -> Ints:
    """Rank the examples for pictures: first the mistakes at the threshold in use."""
    members, start = spans.members, model.stops.start
    is_hit = is_right(model.in_use.counts.matrix, members.rows, members.columns)
    if has_layers:
        # Large maps allow fewer layers than there are cells, so the largest mistakes come first.
        delays = np.cumsum(~is_hit) * (spans.places + 1)
        return np.argsort(np.lexsort((delays, is_hit)))
    is_elsewhere = (spans.first > start) | (spans.last < start)
    priorities: Ints = spans.places + _PER_CELL[0] * (2 * is_elsewhere + is_hit) // 2
    return priorities


def _by_cell(model: PageModel, spans: _ExampleSpans, card_of: Ints) -> dict[str, list[list[int]]]:
    listed, by_cell = (
        np.column_stack([card_of, spans.first, spans.last]).tolist(),
        defaultdict(list),
    )
    for part in model.matrix.counting_cells(spans.members.rows, spans.members.columns):
        for span, row, column in zip(*(values.tolist() for values in part), strict=True):
            by_cell[row, column].append(listed[span])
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
