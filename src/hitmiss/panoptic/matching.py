"""Matching the segments of all images at once, by panopticapi's rules."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.rates import Counts, f_score, ratio
from hitmiss.panoptic.classes import Classes
from hitmiss.panoptic.overlaps import ID, IS_CROWD, VOID, Overlaps

MATCH_ABOVE_IOU = 0.5


class Outcomes(NamedTuple):
    """A row for each hit, confusion, miss and false alarm. The truth's rows come first."""

    image: Ints
    truth: Ints
    """A class's position, or one past the last for the background."""
    predicted: Ints
    truth_id: Ints
    predicted_id: Ints
    pixels: Ints
    """Of the true segment, or else of the predicted one."""
    iou: Floats
    """Of the pair. Without a partner, the best with any segment of the same class."""

    def take(self, rows: Ints) -> "Outcomes":
        return Outcomes._make(column[rows] for column in self)

    def qualities(self, classes: int, uses: Ints | None = None) -> dict[str, Floats]:
        """Give each class's PQ, SQ and RQ, with each image counted as often as `uses` says."""
        weights = np.ones(len(self.image)) if uses is None else uses[self.image]
        hits = weights * (self.truth == self.predicted)
        tp, overlap, true, said = (
            sum_by(side, amounts, classes + 1)[:classes]
            for side, amounts in (
                (self.truth, hits),
                (self.truth, hits * self.iou),
                (self.truth, weights),
                (self.predicted, weights),
            )
        )
        rq = f_score(Counts(tp, said - tp, true - tp))
        sq = np.where(rq == 0, 0, ratio(overlap, tp))
        return {"pq": sq * rq, "sq": sq, "rq": rq}


def match_segments(
    images: Sequence[Overlaps], classes: Classes
) -> tuple[Outcomes, dict[str, Ints]]:
    """Give the outcomes, and how many segments of each image are in none.

    Segments do not overlap, so above an IoU of 0.5 each has at most one partner.
    """
    background = len(classes.labels)
    counts = np.hstack([one.counts for one in images])
    image_of_pair = np.repeat(np.arange(len(images)), [one.counts.shape[1] for one in images])
    sides = [one.truth for one in images], [one.predicted for one in images]
    truth, said = (
        _Side.of(side, number, counts, image_of_pair, classes) for number, side in enumerate(sides)
    )
    true_class, said_class = truth.label[truth.of_pair], said.label[said.of_pair]
    on_void = sum_by(said.of_pair, counts[2] * (true_class == background), len(said.label))
    union = truth.area[truth.of_pair] + (said.area - on_void)[said.of_pair] - counts[2]
    is_object = (truth.label < background) & (truth.crowd == 0)
    can_match = is_object[truth.of_pair] & (said_class < background)
    iou, is_alike = np.where(can_match, ratio(counts[2], union), 0), true_class == said_class

    # Of an image's crowds of one class, panopticapi heeds only the last.
    crowds = np.flatnonzero(truth.crowd)[::-1]
    keys = truth.image[crowds] * (background + 1) + truth.label[crowds]
    on_crowd = is_alike & np.isin(truth.of_pair, crowds[np.unique(keys, return_index=True)[1]])
    on_ignored = on_void + sum_by(said.of_pair, counts[2] * on_crowd, len(said.label))
    is_counted = (said.label < background) & (2 * on_ignored <= said.area)
    is_counted[said.of_pair[is_alike & (iou > MATCH_ABOVE_IOU)]] = True
    pairs = np.flatnonzero((iou > MATCH_ABOVE_IOU) & is_counted[said.of_pair])

    partner, is_alone = np.full(len(truth.label), VOID), is_counted.copy()
    partner[truth.of_pair[pairs]], is_alone[said.of_pair[pairs]] = said.of_pair[pairs], False
    true_iou, said_iou = (side.best(iou * is_alike) for side in (truth, said))
    true_iou[truth.of_pair[pairs]] = iou[pairs]
    objects, alarms = np.flatnonzero(is_object), np.flatnonzero(is_alone)
    rows = np.append(objects, np.full(len(alarms), VOID))
    columns = np.append(partner[objects], alarms)
    outcomes = Outcomes(
        np.append(truth.image[objects], said.image[alarms]),
        truth.label[rows],
        said.label[columns],
        truth.id[rows],
        said.id[columns],
        np.append(truth.area[objects], said.area[alarms]),
        np.append(true_iou[objects], said_iou[alarms]),
    )
    kinds = {
        "crowds": (truth.image, (truth.label < background) & ~is_object),
        "ignored_predictions": (said.image, (said.label < background) & ~is_counted),
    }
    return outcomes, {
        key: np.bincount(image[chosen], minlength=len(images))
        for key, (image, chosen) in kinds.items()
    }


class _Side(NamedTuple):
    """One side's segments on all images, and then one that stands for void."""

    image: Ints
    id: Ints
    label: Ints
    crowd: Ints
    area: Ints
    of_pair: Ints
    """Each overlap's segment."""

    @classmethod
    def of(
        cls, by_image: list[Ints], side: int, counts: Ints, image_of_pair: Ints, classes: Classes
    ) -> Self:
        segments, lengths = np.hstack(by_image), np.array([one.shape[1] for one in by_image])
        starts = running_total(lengths)
        of_pair = np.where(counts[side] == VOID, starts[-1], starts[image_of_pair] + counts[side])
        return cls(
            np.append(np.repeat(np.arange(len(lengths)), lengths), 0),
            np.append(segments[ID], 0),
            np.append(classes.positions(side, segments), len(classes.labels)),
            np.append(segments[IS_CROWD], 0),
            sum_by(of_pair, counts[2], starts[-1] + 1),
            of_pair,
        )

    def best(self, values: Floats) -> Floats:
        """Give each segment the highest value among its overlaps."""
        highest = np.zeros(len(self.label))
        np.maximum.at(highest, self.of_pair, values)
        return highest
