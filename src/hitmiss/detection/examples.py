"""A detector's examples for a report: any cell's objects on their images, with reasons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hitmiss.base.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    count_earlier_equals,
    inverse,
    stable_order,
)
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.language import N_, _
from hitmiss.base.text import format_rate
from hitmiss.detection.analysis import error_types
from hitmiss.detection.analysis.cells import (
    NO_BOX,
    CellFinder,
    entries_of,
    lone_predictions,
    lone_truths,
    pairs_among,
    values_at,
)
from hitmiss.detection.analysis.suspects import Suspects
from hitmiss.detection.analysis.tables import suspect_table, truth_places
from hitmiss.detection.matching import NEAR_IOU
from hitmiss.detection.protocols import ALL_SIZES
from hitmiss.detection.scene import Objects, Predictions, Scene, find_pairs
from hitmiss.geometry.shapes import Outline, Pairs, Shapes
from hitmiss.report.titles import metric_title
from hitmiss.report.views import (
    CellMembers,
    Example,
    Examples,
    ImageObjects,
    ImageView,
    Role,
    Shape,
    Size,
)
from hitmiss.results.suspects import as_suspects

_WHY_FALSE = (
    *(N_("wrong class"), N_("badly placed"), N_("wrong class and place")),
    *(N_("duplicate"), N_("no object there"), N_("near an ignored object")),
)
"""By error type. The last is for a background error that is not quite on the background."""
_WHY_MISSED = {
    error_types.LOW_SCORE: N_("score too low"),
    error_types.SHARED: N_("merged with a neighbour"),
    error_types.OTHER_CLASS: N_("wrong class"),
    error_types.BADLY_PLACED: N_("badly placed"),
    error_types.NO_PREDICTION: N_("no prediction"),
}
_SAME_PLACE_IOU = 0.5


class ObjectExamples(Examples):
    """The objects of each cell.

    A key holds the prediction's rank and the truth's place by image, so keys sort as shown.
    """

    def __init__(self, finder: CellFinder, thresholds_at: Callable[[float | None], Floats]) -> None:
        self._finder, self._thresholds_at = finder, thresholds_at
        self._match, self._scene = finder.match, finder.match.scene

    def order(self) -> str:
        return _("most confident first")

    def members(self, score: float | None, limit: int | None) -> CellMembers:
        self._finder.expect_many_thresholds()
        thresholds, truths = self._thresholds_at(score), self._scene.truths
        hits, confused, missed = self._finder.pairing(thresholds)
        if limit is not None:
            # The hits stand by class, best first.
            hits = hits.take(_first_of_each(truths.label[hits.truth], limit))
            is_missed = np.zeros(len(truths), bool)
            is_missed[missed] = True
            missed = self._truths_by_class[is_missed[self._truths_by_class]]
            missed = missed[_first_of_each(truths.label[missed], limit)]
        false_alarms = lone_predictions(self._finder.false_alarms(thresholds, limit))
        entries = entries_of(self._scene, hits, confused, false_alarms, lone_truths(missed))
        ranks = values_at(self._match.ranking.overall, entries.prediction, len(self._match.place))
        places = values_at(self._truth_places, entries.truth, len(truths))
        keys = ranks.astype(np.int64) * (len(truths) + 1) + places
        cells = entries.truth_class, entries.predicted_class
        return CellMembers(*cells, keys, np.zeros(len(keys)), entries.image)

    def describe(self, keys: Ints) -> list[Example]:
        return self._with_reasons(*self._rows_of(keys))

    def show_truths(self, truths: Ints) -> list[Example]:
        """Show what became of some true objects at the threshold in use."""
        self._finder.expect_many_thresholds()
        hits, confused, _missed = self._finder.pairing(self._thresholds_at(None))
        paired = np.full(len(self._scene.truths), NO_BOX)
        paired[hits.truth], paired[confused.truth] = hits.prediction, confused.prediction
        return self._with_reasons(paired[truths], truths)

    def show_suspects(self, suspects: Suspects, rows: Ints) -> list[Example]:
        """Show each label in doubt, with the prediction that speaks against it."""
        suspects = suspects.take(rows)
        examples = self._of_rows(suspects.prediction, suspects.truth, [""] * len(rows))
        examples = [
            example._replace(fields={metric_title("suspicion"): format_rate(one), **example.fields})
            for example, one in zip(examples, suspects.suspicion.tolist(), strict=True)
        ]
        places = truth_places(self._scene, suspects.truth)
        return as_suspects(examples, suspect_table(self._scene, suspects), places)

    def objects(self, images: Ints, near: Ints, limit: int) -> ImageObjects:
        scene, match = self._scene, self._match
        truths, predictions, totals = self._objects_to_show(images, near, limit)
        order = stable_order(
            np.append(scene.truths.image[truths], scene.predictions.image[predictions])
        )

        def joined(of_truths: Array, of_predictions: Array) -> Array:
            both: Array = np.concatenate([of_truths, of_predictions])[order]
            return both

        is_ignored = match.ignored_truths[ALL_SIZES][truths]
        finders = np.where(
            self._closest.reason == error_types.LOW_SCORE, self._closest.prediction, NO_BOX
        )
        found_at = values_at(scene.predictions.score, finders[truths], -np.inf)
        is_truth, rows = order < len(truths), joined(truths, predictions).tolist()
        sides = scene.predictions.shapes, scene.truths.shapes
        counts = match.is_hit[predictions] | match.is_false[predictions]
        return ImageObjects(
            images=joined(scene.truths.image[truths], scene.predictions.image[predictions]),
            is_truth=is_truth,
            labels=joined(scene.truths.label[truths], scene.predictions.label[predictions]),
            bounds=joined(sides[1].take(truths).bounds(), sides[0].take(predictions).bounds()),
            scores=joined(
                np.where(is_ignored, np.inf, found_at), scene.predictions.score[predictions]
            ),
            is_wrong=joined(np.zeros(len(truths), bool), match.is_false[predictions]),
            is_ignored=joined(is_ignored, ~counts),
            reasons=joined(self._why_missed(truths), self._outcome_words(predictions)),
            outline=lambda row: _tracer(scene, sides[int(is_truth[row])], rows[row]),
            totals=totals,
        )

    def false_alarms_not_in(self, other: Self) -> Ints:
        """Two false alarms are the same if they have one class, and their bounds mostly overlap."""
        labels = self._scene.labels
        (keys, own), (_keys, others) = self._false_alarms(labels), other._false_alarms(labels)
        pairs = find_pairs(own, others, _SAME_PLACE_IOU, classes=len(labels) + 1)
        return np.delete(keys, pairs.prediction)

    def _false_alarms(self, labels: Sequence[Key]) -> tuple[Ints, Predictions]:
        """Give their keys and their bounds. A class is 1 + its position in `labels`, or else 0."""
        members = self.members(None, None)
        keys = members.keys[members.rows == len(self._scene.labels)]
        boxes = self._scene.predictions.take(self._rows_of(keys)[0]).as_bounds()
        classes = Categorical(boxes.label, self._scene.labels).positions_in(labels) + 1
        return keys, replace(boxes, label=classes)

    def _with_reasons(self, predictions: Ints, truths: Ints) -> list[Example]:
        """Show entries of the matrix. What stands alone gets the object that explains it."""
        is_hit = values_at(self._match.is_hit, predictions, False)
        words = np.array([_("wrong class"), _("hit")], object)[is_hit.astype(np.int8)]
        false_alarms, misses = truths == NO_BOX, predictions == NO_BOX
        words[false_alarms] = self._why_false(predictions[false_alarms])
        words[misses] = self._why_missed(truths[misses])
        return self._of_rows(*self._completed(predictions, truths), words)

    def _of_rows(
        self, predictions: Ints, truths: Ints, words: Sequence[str] | Array
    ) -> list[Example]:
        """Show pairs of rows, of which one may be NO_BOX."""
        scene, ious = self._scene, error_types.overlaps_of(self._match, predictions, truths)
        is_hit = (truths != NO_BOX) & values_at(self._match.is_hit, predictions, False)
        is_hit &= values_at(self._closest.prediction, truths, NO_BOX) == predictions
        ious[is_hit] = self._closest.iou[truths[is_hit]]
        images = entries_of(scene, Pairs(predictions, truths, ious)).image
        is_ignored = values_at(self._match.ignored_truths[ALL_SIZES], truths, False).tolist()
        true_shapes = [
            shape._replace(role="ignored") if shape and ignored else shape
            for shape, ignored in zip(
                shapes_at(scene, scene.truths, truths), is_ignored, strict=True
            )
        ]
        sides = true_shapes, shapes_at(scene, scene.predictions, predictions)
        return [
            Example(
                image,
                [shape for shape in shapes if shape],
                fields={scene.truths.shapes.measure.title: format_rate(iou)} if iou == iou else {},
                reason=word,
            )
            for image, iou, word, *shapes in zip(
                images.tolist(), ious.tolist(), words, *sides, strict=True
            )
        ]

    def _objects_to_show(self, images: Ints, near: Ints, limit: int) -> tuple[Ints, Ints, Ints]:
        """Choose the truths and the predictions (best first), and count each image's objects.

        An image that has too many keeps those near an example, then truths, then high scores.
        """
        scene, is_wanted = self._scene, np.zeros(len(self._scene.images), bool)
        is_wanted[images] = True
        truths = np.flatnonzero(is_wanted[scene.truths.image])
        predictions = self._match.ranking.best_first(is_wanted[scene.predictions.image])
        image_of = np.append(scene.truths.image[truths], scene.predictions.image[predictions])
        totals = np.bincount(image_of, minlength=len(is_wanted))[images]
        if len(image_of) > limit:
            near_predictions, near_truths = self._neighbours(near)
            is_far = ~np.append(near_truths[truths], near_predictions[predictions])
            order, kept = stable_order(is_far), np.zeros(len(image_of), bool)
            kept[order] = count_earlier_equals(image_of[order]) < _equal_share(totals, limit)
            truths, predictions = truths[kept[: len(truths)]], predictions[kept[len(truths) :]]
        return truths, predictions, totals

    def _neighbours(self, keys: Ints) -> tuple[Flags, Flags]:
        """Mark the examples' own objects, and the predictions that lie on their truths."""
        predictions, truths = self._completed(*self._rows_of(keys))
        pairs = self._match.near_pairs
        # The last place takes NO_BOX.
        near_truths = np.zeros(len(self._scene.truths) + 1, bool)
        near_predictions = np.zeros(len(self._scene.predictions) + 1, bool)
        near_truths[truths] = near_predictions[predictions] = True
        near_predictions[pairs.prediction[near_truths[pairs.truth]]] = True
        return near_predictions, near_truths

    def _rows_of(self, keys: Ints) -> tuple[Ints, Ints]:
        ranks, places = np.divmod(keys, len(self._scene.truths) + 1)
        sides = ((self._match.ranking.order, ranks), (self._truths_by_image, places))
        predictions, truths = (
            values_at(rows, np.where(chosen < len(rows), chosen, NO_BOX), NO_BOX)
            for rows, chosen in sides
        )
        return predictions, truths

    def _completed(self, predictions: Ints, truths: Ints) -> tuple[Ints, Ints]:
        """Give what stands alone the object of the other side that explains it."""
        closest = values_at(self._closest.prediction, truths, NO_BOX)
        cause = values_at(self._errors.target, predictions, NO_BOX)
        return (
            np.where(predictions == NO_BOX, closest, predictions),
            np.where(truths == NO_BOX, cause, truths),
        )

    def _why_false(self, predictions: Ints) -> Array:
        words: Array = np.array(list(map(_, _WHY_FALSE)), object)[self._errors.kind[predictions]]
        return words

    def _why_missed(self, truths: Ints) -> Array:
        words = np.array([_(_WHY_MISSED[reason]) for reason in range(len(_WHY_MISSED))], object)
        chosen: Array = words[self._closest.reason[truths]]
        return chosen

    def _outcome_words(self, predictions: Ints) -> Array:
        """Say what becomes of some predictions at a threshold that keeps them."""
        match, words = self._match, self._why_false(predictions)
        words[~match.is_false[predictions]] = _("ignored")
        words[~match.within_cap[predictions]] = _("over the cap")
        words[match.is_hit[predictions]] = _("hit")
        return words

    @cached_property
    def _errors(self) -> error_types.Errors:
        """The error types, which overlook ignored truths. A reader sees those on the picture."""
        match, errors = self._match, error_types.classify_errors(self._match)
        scene, ignored = match.scene, np.flatnonzero(match.ignored_truths[ALL_SIZES])
        rows = np.flatnonzero(errors.kind == error_types.BACKGROUND)
        rows = rows[np.isin(scene.predictions.image[rows], scene.truths.image[ignored])]
        pairs = error_types.best_of_each(pairs_among(match, rows, ignored, NEAR_IOU))
        errors.kind[pairs.prediction] = len(_WHY_FALSE) - 1
        errors.target[pairs.prediction] = pairs.truth
        return errors

    @cached_property
    def _closest(self) -> error_types.Closest:
        return error_types.closest_predictions(self._match)

    @cached_property
    def _truths_by_image(self) -> Ints:
        return stable_order(self._scene.truths.image)

    @cached_property
    def _truth_places(self) -> Ints:
        return inverse(self._truths_by_image)

    @cached_property
    def _truths_by_class(self) -> Ints:
        return self._truths_by_image[stable_order(self._scene.truths.label[self._truths_by_image])]


class SceneImages:
    """A scene's images, as reports read them."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self.folder, self.in_pixels = scene, scene.image_folder, scene.in_pixels

    def __len__(self) -> int:
        return len(self._scene.images)

    def __getitem__(self, index: int) -> ImageView:
        image, files = self._scene.images[index], self._scene.file_names
        return ImageView(
            files.get(image, image), files.get(image, ""), self._scene.sizes.get(image)
        )

    def extent(self) -> Size:
        sides = (self._scene.truths, self._scene.predictions)
        corners = [side.shapes.bounds()[:, 2:].max(axis=0, initial=1) for side in sides]
        width, height = np.max(corners, axis=0).tolist()
        return width, height


def shapes_at(scene: Scene, side: Objects, rows: Ints) -> list[Shape | None]:
    """Give some of a side's objects as reports draw them, and None for NO_BOX."""
    present = rows[rows != NO_BOX]
    role: Role = "predicted" if isinstance(side, Predictions) else "truth"
    scores = (
        side.score[present].tolist() if isinstance(side, Predictions) else [None] * len(present)
    )
    bounds = side.shapes.take(present).bounds().tolist()
    columns = zip(present.tolist(), side.label[present].tolist(), bounds, scores, strict=True)
    shapes = (
        Shape(role, scene.labels[label], tuple(box), _tracer(scene, side.shapes, row), score)
        for row, label, box, score in columns
    )
    return [None if row == NO_BOX else next(shapes) for row in rows.tolist()]


@dataclass(frozen=True, slots=True)
class _OutlineTracer:
    """Traces one shape when a picture needs it. Two for the same shape are equal."""

    shapes: Shapes
    row: int
    truths: Shapes

    def __call__(self) -> Outline:
        outline = self.shapes.outline(self.row)
        if outline.joints is None or not len(self.truths):
            return outline
        # Only the truth names a skeleton.
        return outline._replace(bones=self.truths.outline(0).bones or outline.bones)


def _tracer(scene: Scene, shapes: Shapes, row: int) -> _OutlineTracer | None:
    return _OutlineTracer(shapes, row, scene.truths.shapes) if shapes.has_outlines else None


def _first_of_each(rising: Ints, limit: int) -> Ints:
    """List the rows that are among the first `limit` with their value."""
    return np.append(
        np.arange(min(limit, len(rising))),
        limit + np.flatnonzero(rising[limit:] != rising[:-limit]),
    )


def _equal_share(totals: Ints, limit: int) -> int:
    """Give the most that any may keep for all to stay within `limit`, and at least a few."""
    sizes = np.sort(totals)
    with_all_before = (limit - np.append(0, np.cumsum(sizes)[:-1])) // np.arange(len(sizes), 0, -1)
    return max(int(with_all_before[np.argmax(with_all_before < sizes)]), 5)
