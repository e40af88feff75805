"""A classifier's examples for a report: the samples of any cell, and their images."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import Key, keys_at
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import _, option, option_name
from hitmiss.classification.samples import MultiLabel, Samples, SingleLabel
from hitmiss.classification.suspects import suspect_labels
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.report.table import Table
from hitmiss.report.views import (
    FALSE_POSITIVE,
    HIT,
    MISS,
    Example,
    Examples,
    ImageView,
    Members,
    Size,
)
from hitmiss.results.views import fields_of


class SampleExamples(Examples):
    """A key is a sample's row, then a class, and then whether that class was predicted.

    `decided_at` gives the samples with their labels at a threshold. Each sample has its own image.
    """

    def __init__(self, decided_at: Callable[[float | None], Samples], has_images: bool) -> None:
        self._decided_at, self._has_images = decided_at, has_images
        self._extremes = lru_cache(1)(self._find_extremes)

    def order(self) -> str:
        samples = self._decided_at(None)
        is_scored = samples.scores is not None or samples.confidence is not None
        return _("most confident first") if is_scored else ""

    def members(self, score: float | None, limit: int | None) -> Members:
        samples = self._decided_at(score)
        classes, pairs = len(samples.labels), None
        if score is not None and limit is not None:
            pairs = self._extremes(limit)
        if isinstance(samples, SingleLabel):
            rows = np.arange(len(samples)) if pairs is None else pairs[0]
            labels = samples.predictions[rows].astype(np.int64)
            cells, scores = (
                (samples.truth[rows].astype(np.int64), labels),
                samples.shown_scores(rows),
            )
            is_given = np.ones(len(rows), bool)
            # The lower the positive class's score, the surer the answer that it is the other one.
            is_falling = (labels == samples.positive) | (not samples.shows_positive_score)
        else:
            assert isinstance(samples, MultiLabel)
            predictions = samples.predictions
            rows, labels = np.nonzero(samples.truth | predictions) if pairs is None else pairs
            listed = samples.truth[rows, labels] | predictions[rows, labels]
            rows, labels = rows[listed], labels[listed]
            is_falling = is_given = predictions[rows, labels]
            outcomes = np.select(
                [~is_given, samples.truth[rows, labels]], [MISS, HIT], FALSE_POSITIVE
            )
            cells, scores = (labels, outcomes), _scores_at(samples, rows, labels)
        ranks = np.nan_to_num(np.where(is_falling, -scores, scores))
        return Members(*cells, (rows * classes + labels) * 2 + is_given, ranks, rows)

    def describe(self, keys: Ints) -> list[Example]:
        samples = self._decided_at(None)
        (rows, labels), is_given = np.divmod(keys // 2, len(samples.labels)), keys % 2 == 1
        if isinstance(samples, SingleLabel):
            truth, scores = samples.truth[rows], samples.shown_scores(rows)
        else:
            truth = np.where(samples.truth[rows, labels], labels, -1)
            scores = _scores_at(samples, rows, labels)
        columns = {
            "truth": keys_at(samples.labels, truth),
            "predicted": keys_at(samples.labels, np.where(is_given, labels, -1)),
            "score": scores,
        }
        return self.of_rows(rows, samples.listing(rows, **columns))

    def of_truths(self, rows: Ints) -> list[Example]:
        """What the model made of some samples at the threshold in use."""
        samples = self._decided_at(None).take(rows)
        examples = self.of_rows(rows, samples.truth_table())
        return [
            example._replace(reason=answer or _("no label"))
            for example, answer in zip(examples, samples.answers(), strict=True)
        ]

    def of_suspects(self, samples: Samples) -> tuple[int, Callable[[slice], list[Example]]]:
        """How many labels are suspect, and a function that gives some of them."""
        suspects = suspect_labels(replace(samples, ids=np.arange(len(samples))))

        def examples(part: slice) -> list[Example]:
            table, rows = suspects[part], suspects["sample"][part]
            columns = {name: table[name] for name in table.columns}
            return self.of_rows(rows, Table(columns | {"sample": samples.numbers[rows]}))

        return len(suspects), examples

    def of_rows(self, rows: Ints, table: Table) -> list[Example]:
        """`table` has a row of fields for each. A picture has the sample's name under it anyway."""
        if not self._has_images:
            return [Example(fields=fields) for fields in fields_of(table)]
        shown: Mapping[str, Any] = {name: table[name] for name in table.columns if name != "sample"}
        both = zip(rows.tolist(), fields_of(Table(shown)), strict=True)
        return [Example(row, fields=fields) for row, fields in both]

    def _find_extremes(self, limit: int) -> tuple[Ints, Ints]:
        """At any threshold, a cell's first samples have a class's highest or lowest scores.

        Gives their rows, and those classes.
        """
        samples = self._decided_at(None)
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


def _at_either_end(scores: Floats, limit: int) -> Flags:
    """The `limit` lowest and the `limit` highest. Of equal scores, the first."""
    if len(scores) <= 2 * limit:
        return np.ones(len(scores), bool)
    low, high = np.partition(scores, [limit - 1, -limit])[[limit - 1, -limit]]
    kept: Flags = (scores < low) | (scores > high)
    for end in (low, high):
        kept[np.flatnonzero(scores == end)[:limit]] = True
    return kept


def _scores_at(samples: Samples, rows: Ints, labels: Ints) -> Array:
    return np.full(len(rows), np.nan) if samples.scores is None else samples.scores[rows, labels]


def with_images(columns: SampleColumns, folder: Path) -> SampleColumns:
    """A sample's id is its file's name, with or without folders and extension.

    Without ids, it is the sample's row, as in `0.png`.
    """
    from hitmiss.formats.detection.images import find_images
    from hitmiss.formats.io.images import list_images

    if not folder.is_dir():
        raise InputError(
            f"{folder}: is not a folder. Give {option_name('images')} the images' folder."
        )
    ids: list[Key] = (
        list(range(len(columns.truth))) if columns.ids is None else columns.ids.tolist()
    )
    files, warnings = list_images(folder), columns.warnings
    found = find_images({key: key for key in ids}, files)
    if not found:
        message = (
            f"{folder} holds no image named like a sample, such as {format_some(ids, 3)}. Its "
            f"images are: {format_some(files, 3)}. Name the column of file names with "
            f"{option('id_column')}."
        )
        warnings += (InputWarning("images-not-found", message),)
    root = folder.absolute()
    pictures = [str(root / found[key]) if key in found else "" for key in ids]
    return replace(columns, pictures=np.array(pictures, object), warnings=warnings)


class SampleImages:
    """For samples that have `pictures`."""

    in_pixels = False

    def __init__(self, samples: Samples) -> None:
        assert samples.pictures is not None
        self._names, self._paths = samples.numbers, samples.pictures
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
