"""A classifier's examples for a report: the samples of any cell, and their images."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import keys_at
from hitmiss.base.language import _
from hitmiss.classification.samples import MultiLabel, Samples, SingleLabel
from hitmiss.classification.suspects import suspect_labels, truth_places
from hitmiss.report.table import Table
from hitmiss.report.views import (
    FALSE_POSITIVE,
    HIT,
    MISS,
    CellMembers,
    Example,
    Examples,
    ImageView,
    Size,
)
from hitmiss.results.suspects import as_suspects
from hitmiss.results.views import fields_of


class SampleExamples(Examples):
    """The samples in each cell of a classifier's matrix. Each sample has its own image.

    An example's key packs a sample's row, a class, and whether that class was predicted.
    `predictions_at` gives the samples with their predicted labels at a threshold.
    """

    def __init__(self, predictions_at: Callable[[float | None], Samples], has_images: bool) -> None:
        self._predictions_at, self._has_images = predictions_at, has_images
        self._extremes = lru_cache(1)(self._find_extremes)

    def order(self) -> str:
        is_ranked = self._predictions_at(None).has_scores_or_confidence
        return _("most confident first") if is_ranked else ""

    def members(self, score: float | None, limit: int | None) -> CellMembers:
        samples = self._predictions_at(score)
        classes, pairs = len(samples.labels), None
        if score is not None and limit is not None:
            pairs = self._extremes(limit)
        if isinstance(samples, SingleLabel):
            rows = np.arange(len(samples)) if pairs is None else pairs[0]
            labels = samples.predictions[rows].astype(np.int64)
            cells = samples.truth[rows].astype(np.int64), labels
            scores = samples.reported_scores(rows)
            is_predicted = np.ones(len(rows), bool)
            # The lower the positive class's score, the surer the answer that it is the other one.
            is_falling = (labels == samples.positive) | (not samples.reports_positive_score)
        else:
            assert isinstance(samples, MultiLabel)
            predictions = samples.predictions
            rows, labels = np.nonzero(samples.truth | predictions) if pairs is None else pairs
            listed = samples.truth[rows, labels] | predictions[rows, labels]
            rows, labels = rows[listed], labels[listed]
            is_falling = is_predicted = predictions[rows, labels]
            outcomes = np.select(
                [~is_predicted, samples.truth[rows, labels]], [MISS, HIT], FALSE_POSITIVE
            )
            cells, scores = (labels, outcomes), samples.scores_at(rows, labels)
        ranks = np.nan_to_num(np.where(is_falling, -scores, scores))
        return CellMembers(*cells, (rows * classes + labels) * 2 + is_predicted, ranks, rows)

    def describe(self, keys: Ints) -> list[Example]:
        samples = self._predictions_at(None)
        (rows, labels), is_predicted = np.divmod(keys // 2, len(samples.labels)), keys % 2 == 1
        if isinstance(samples, SingleLabel):
            truth, scores = samples.truth[rows], samples.reported_scores(rows)
        else:
            truth = np.where(samples.truth[rows, labels], labels, -1)
            scores = samples.scores_at(rows, labels)
        columns = {
            "truth": keys_at(samples.labels, truth),
            "predicted": keys_at(samples.labels, np.where(is_predicted, labels, -1)),
            "score": scores,
        }
        return self.show_rows(rows, samples.listing(rows, **columns))

    def show_truths(self, rows: Ints) -> list[Example]:
        """Show what the model made of some samples at the threshold in use."""
        samples = self._predictions_at(None).take(rows)
        examples = self.show_rows(rows, samples.truth_table())
        return [
            example._replace(reason=answer or _("no label"))
            for example, answer in zip(examples, samples.prediction_texts(), strict=True)
        ]

    def show_suspects(self, samples: Samples) -> tuple[int, Callable[[Ints], list[Example]], Array]:
        """Count the suspect labels. Give a function that shows some of them, and their kinds."""
        suspects = suspect_labels(replace(samples, ids=np.arange(len(samples)), origin=None))

        def examples(part: Ints) -> list[Example]:
            table, rows = suspects[part], suspects["sample"][part]
            columns = {name: table[name] for name in table.columns}
            places = truth_places(samples, rows)
            columns["sample"] = samples.keys[rows]
            columns["source"] = np.array([place and str(place) for place in places], object)
            facts = Table({name: columns[name] for name in ("sample", "suspicion", "score")})
            return as_suspects(
                self.show_rows(rows, facts), Table(columns), places, self._class_name
            )

        return len(suspects), examples, suspects["kind"]

    def show_rows(self, rows: Ints, table: Table) -> list[Example]:
        """Show some samples, each with its row of `table`. A picture has its name under it."""
        if not self._has_images:
            return [Example(fields=fields) for fields in fields_of(table)]
        shown: Mapping[str, Any] = {name: table[name] for name in table.columns if name != "sample"}
        both = zip(rows.tolist(), fields_of(Table(shown)), strict=True)
        return [Example(row, fields=fields) for row, fields in both]

    def _class_name(self, label: object) -> str:
        return str(label)

    def _find_extremes(self, limit: int) -> tuple[Ints, Ints]:
        """Give the rows and classes of each class's highest and lowest scores.

        At any threshold, a cell's first samples are among them.
        """
        samples = self._predictions_at(None)
        if isinstance(samples, SingleLabel):
            position = samples.require_positive()
            scores, members = samples.class_scores(position)[None], samples.members(position)[None]
        else:
            scores, members = samples.require_scores().T, samples.truth.T
        kept = np.zeros(scores.shape, bool)
        for own, flags, chosen in zip(scores, members, kept, strict=True):
            for rows in (np.flatnonzero(flags), np.flatnonzero(~flags)):
                chosen[rows] = _at_either_end(own[rows], limit)
        labels, rows = np.nonzero(kept)
        return rows, labels


class SampleImages:
    """The images of samples that have `pictures`."""

    in_pixels = False

    def __init__(self, samples: Samples) -> None:
        assert samples.pictures is not None
        self._names, self._paths = samples.keys, samples.pictures
        folders = {os.path.dirname(path) for path in self._paths.tolist() if path}  # noqa: PTH120
        self.folder = Path(os.path.commonpath(list(folders))) if folders else None

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> ImageView:
        path = self._paths[index]
        file = Path(path).relative_to(self.folder).as_posix() if path and self.folder else ""
        return ImageView(str(self._names[index]), file)

    def extent(self) -> Size:
        return 1, 1


def _at_either_end(scores: Floats, limit: int) -> Flags:
    """Flag the `limit` lowest and the `limit` highest. Of equal scores, the first."""
    if len(scores) <= 2 * limit:
        return np.ones(len(scores), bool)
    low, high = np.partition(scores, [limit - 1, -limit])[[limit - 1, -limit]]
    kept: Flags = (scores < low) | (scores > high)
    for end in (low, high):
        kept[np.flatnonzero(scores == end)[:limit]] = True
    return kept
