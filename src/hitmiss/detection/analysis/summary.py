"""From the match to AP and the protocol's summary."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.detection.matching import Match
from hitmiss.detection.protocols import ALL_SIZES, Protocol, SummaryRow
from hitmiss.metrics import average_precision as ap
from hitmiss.metrics.average_precision import Hits


class Accumulated(NamedTuple):
    """One size range's figures, for the classes that have truth in it."""

    classes: Ints
    precision: Floats
    """(IoU thresholds, recall points, classes). VOC's all-point AP stands as a single point."""
    recall: Floats
    """(IoU thresholds, classes)."""

    def class_ap(self, classes: int, thresholds: slice = slice(None)) -> Floats:
        return class_means(self.precision[thresholds], self.classes, classes)


class Summary(NamedTuple):
    metrics: dict[str, float]
    per_class: dict[str, Floats]


class HitFinder:
    """Finds each class's hits in a match, and counts the false positives above them."""

    def __init__(self, match: Match) -> None:
        self._match = match
        self._order, self._class_starts = match.by_class
        self._position = match.ranking.position[match.pairs.prediction]

    def hits(self, size: int) -> Iterator[Hits]:
        """The hits at each of AP's IoU thresholds."""
        return (hits for hits, _ in self.hits_and_pairs(size))

    def hits_and_pairs(self, size: int, cap: int | None = None) -> Iterator[tuple[Hits, Ints]]:
        """With the hits' rows among the match's pairs. `cap` may be lower than the protocol's.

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


def summarize(match: Match) -> Summary:
    protocol, finder = match.protocol, HitFinder(match)
    sizes = range(len(protocol.size_ranges) if match.scene.in_pixels else 1)
    by_size = [accumulate(protocol, finder.hits(size), match.support(size)) for size in sizes]
    found_early, frequencies = found_within_caps(match), match.scene.frequencies
    return assemble_summary(protocol, by_size, match.support(), found_early, frequencies)


def found_within_caps(match: Match) -> Ints:
    """The hits among each image's best few of a class: (recall caps, IoU thresholds, classes)."""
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
    """The protocol's summary rows. Size ranges that `by_size` lacks are undefined."""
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
    """Each class's mean over IoU thresholds and recall points; NaN for a class with no truth."""
    means = np.full(classes, np.nan)
    if precision.size:
        means[with_truth] = precision.mean(axis=(0, 1))
    return means


def flat_mean(values: Floats) -> float:
    """One mean in row order, as pycocotools takes it: the order decides the last bit."""
    return float(values.ravel().mean()) if values.size else math.nan
