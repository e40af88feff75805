"""A detector's curves, read off the match, and the AP and the summary that follow from them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, count_earlier_equals, running_total
from hitmiss.base.categorical import Key
from hitmiss.base.workers import THREADED_ROWS, map_on_threads
from hitmiss.detection.matching import Match, verified_groups
from hitmiss.detection.protocols import ALL_SIZES, Protocol, SummaryRow
from hitmiss.detection.scene import Objects
from hitmiss.metrics import average_precision as ap
from hitmiss.metrics.average_precision import Hits
from hitmiss.metrics.curves import Curve, RocCurve, sweep


class Summary(NamedTuple):
    """The protocol's figures, and each class's own."""

    metrics: dict[str, float]
    per_class: dict[str, Floats]


def summarize(match: Match) -> Summary:
    """Work out the protocol's summary of a match."""
    match = match.capped
    protocol, finder = match.protocol, HitFinder(match)
    each = map_on_threads if len(match.place) >= THREADED_ROWS else map

    def in_size_range(size: int) -> Accumulated:
        return accumulate(protocol, finder.hits(size), match.support(size))

    by_size = list(each(in_size_range, size_ranges_of(match)))
    found_early, frequencies = found_within_caps(match), match.scene.frequencies
    summary = assemble_summary(protocol, by_size, match.support(), found_early, frequencies)
    if match.scene.has_scores:
        return summary
    return Summary(dict.fromkeys(summary.metrics, np.nan), {})


def size_ranges_of(match: Match) -> range:
    """List the size ranges that have figures. Without pixels, only that of all sizes has."""
    return range(len(match.protocol.size_ranges) if match.scene.in_pixels else 1)


def threshold_curve(match: Match, label: int | None) -> Curve:
    """Give one class's counts at every score threshold, or with None those of all classes."""
    rows = _predictions_of(match, label)
    rows = rows[match.is_hit[rows] | match.is_false[rows]]
    support = match.support().sum() if label is None else match.support()[label]
    points = sweep(match.scene.predictions.score[rows], match.is_hit[rows])
    return Curve(_name(match, label), *points, int(support))


def image_roc(match: Match, label: int | None) -> RocCurve:
    """Give the ROC of class presence: each image and class is a sample, with its best score.

    A sample is left out where the class has only ignored objects, or was not checked.
    """
    scene, classes = match.scene, len(match.scene.labels)

    def samples_of(objects: Objects, rows: Ints | slice) -> Ints:
        images = objects.image[rows]
        return images * classes + objects.label[rows] if label is None else images

    of_class = slice(None) if label is None else np.flatnonzero(scene.truths.label == label)
    groups = samples_of(scene.truths, of_class)
    present = np.unique(groups[~match.ignored_truths[ALL_SIZES][of_class]])
    annotated = np.unique(groups)
    rows = _predictions_of(match, label)
    if match.protocol.min_size:
        rows = rows[match.is_hit[rows] | match.false_if_unmatched[ALL_SIZES][rows]]
        rows = rows[count_earlier_equals(samples_of(scene.predictions, rows)) == 0]
    else:
        rows = rows[match.place[rows] == 0]
    predicted = samples_of(scene.predictions, rows)
    positive = np.isin(predicted, present)
    counted = positive | ~np.isin(predicted, annotated)
    points = sweep(scene.predictions.score[rows[counted]], positive[counted])
    samples = len(scene.images) * (classes if label is None else 1)
    if match.protocol.verified_by:
        verified = verified_groups(scene) % classes
        samples = len(verified) if label is None else int(np.count_nonzero(verified == label))
    return RocCurve(_name(match, label), *points, len(present), samples - len(annotated))


class HitFinder:
    """Finds each class's hits in a match, and counts the false positives above them."""

    def __init__(self, match: Match) -> None:
        self._match = match = match.capped
        self._order, self._class_starts = match.by_class
        self._position = match.ranking.position[match.pairs.prediction]

    def hits(self, size: int) -> Iterator[Hits]:
        """Yield the hits at each of AP's IoU thresholds."""
        return (hits for hits, _ in self.hits_and_pairs(size))

    def hits_and_pairs(self, size: int, cap: int | None = None) -> Iterator[tuple[Hits, Ints]]:
        """Yield `hits` with their rows among the pairs. `cap` may be lower than the protocol's.

        One running total counts the predictions above a row that would be false if unmatched.
        Less those that are matched, it gives the false positives.
        """
        match = self._match
        may_be_false = match.false_if_unmatched[size]
        counts = match.counts_as_hit(size)
        if cap is not None:
            may_be_false = may_be_false & (match.place < cap)
            counts &= match.place[match.pairs.prediction] < cap
        is_false = may_be_false[self._order]
        above = running_total(is_false)
        above_pair, above_class = above[self._position], above[self._class_starts]
        spared = is_false[self._position]
        pair_starts = np.searchsorted(self._position, self._class_starts)
        for iou in match.protocol.ap_ious:
            matched = match.matched_at(iou, size)
            spared_above = running_total(spared[matched])
            matched_starts = np.searchsorted(matched, pair_starts)
            hits = np.flatnonzero(counts[matched])
            starts, rows = np.searchsorted(hits, matched_starts), matched[hits]
            earlier_classes = np.repeat(
                (above_class - spared_above[matched_starts])[:-1], np.diff(starts)
            )
            fp = above_pair[rows] - spared_above[hits] - earlier_classes
            yield Hits(starts, np.ones(len(rows), np.int64), fp), rows


class Accumulated(NamedTuple):
    """One size range's figures, for the classes that have truth in it."""

    classes: Ints
    precision: Floats
    """(IoU thresholds, recall points, classes). VOC's all-point AP stands as a single point."""
    recall: Floats
    """(IoU thresholds, classes)."""

    def class_ap(self, classes: int, thresholds: slice = slice(None)) -> Floats:
        return class_means(self.precision[thresholds], self.classes, classes)


def accumulate(protocol: Protocol, hits_by_iou: Iterable[Hits], support: Ints) -> Accumulated:
    """Apply the protocol's AP rule to the hits at each IoU threshold."""
    classes = np.flatnonzero(support)
    if not len(classes):
        nothing = np.zeros((len(protocol.ap_ious), 1, 0))
        return Accumulated(classes, nothing, nothing[:, 0])
    support, bounds = support[classes], np.hstack([0, classes[1:], -1])
    rule = protocol.ap_rule
    grid = None if rule.recall_points is None else ap.RecallGrid(rule, support)
    precision, recall = [], []
    for every_class in hits_by_iou:
        # A class with no truth has no hit that counts, so its rows can go to a neighbour.
        hits = every_class._replace(starts=every_class.starts[bounds])
        if grid is None:
            precision.append(ap.area_over_all_points(hits, support)[None])
        else:
            labels, tp = np.arange(len(classes)).repeat(np.diff(hits.starts)), hits.so_far()
            precision.append(grid.best_precision(labels, tp, tp + hits.fp)[0])
        recall.append(hits.found() / support)
    return Accumulated(classes, np.array(precision), np.array(recall))


def found_within_caps(match: Match) -> Ints:
    """Count the hits among each image's best few of a class: (caps, IoU thresholds, classes)."""
    pairs, classes, protocol = match.pairs, len(match.scene.labels), match.protocol
    labels = match.scene.predictions.label[pairs.prediction]
    counts = match.counts_as_hit()
    early = [counts & (match.place[pairs.prediction] < cap) for cap in protocol.recall_caps]
    matched = [match.matched_at(iou) for iou in protocol.ap_ious]
    return np.array(
        [
            [np.bincount(labels[rows[kept[rows]]], minlength=classes) for rows in matched]
            for kept in early
        ]
    )


def assemble_summary(
    protocol: Protocol,
    by_size: Sequence[Accumulated],
    support: Ints,
    found_early: Ints,
    frequencies: Sequence[str] = (),
) -> Summary:
    """Fill the protocol's summary rows. Size ranges that `by_size` lacks are undefined."""
    overall = by_size[ALL_SIZES]

    def mean(row: SummaryRow, size: int) -> float:
        if size >= len(by_size):
            return math.nan
        values = by_size[size].precision if row.measure == "ap" else by_size[size].recall
        if row.cap:
            found = found_early[protocol.recall_caps.index(row.cap)]
            values = found[:, overall.classes] / support[overall.classes]
        if row.frequency:
            rated = [frequencies[index] == row.frequency for index in overall.classes.tolist()]
            values = values.compress(rated, axis=-1)
        return flat_mean(values[protocol.thresholds_of(row)])

    summary = Summary({}, {})
    for row in protocol.summary:
        if row.by_size:
            for size, (name, _) in enumerate(protocol.named_sizes, 1):
                summary.metrics[f"{row.name}_{name}"] = mean(row, size)
            continue
        summary.metrics[row.name] = mean(row, ALL_SIZES)
        if row.measure == "ap" and not row.frequency:
            thresholds = protocol.thresholds_of(row)
            summary.per_class[row.name] = overall.class_ap(len(support), thresholds)
    return summary


def class_means(precision: Floats, with_truth: Ints, classes: int) -> Floats:
    """Average each class over IoU thresholds and recall points. One with no truth gets NaN."""
    means = np.full(classes, np.nan)
    if precision.size:
        means[with_truth] = precision.mean(axis=(0, 1))
    return means


def flat_mean(values: Floats) -> float:
    """Take one mean in row order, as pycocotools does: the order decides the last bit."""
    return float(values.ravel().mean()) if values.size else math.nan


def _predictions_of(match: Match, label: int | None) -> Ints:
    if label is None:
        return match.ranking.order
    order, starts = match.by_class
    return order[starts[label] : starts[label + 1]]


def _name(match: Match, label: int | None) -> Key | None:
    return None if label is None else match.scene.labels[label]
