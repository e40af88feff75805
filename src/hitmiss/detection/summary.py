"""From the match to AP and the protocol's summary."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.detection.matching import ALL_SIZES, Match
from hitmiss.detection.protocols import Protocol
from hitmiss.metrics import average_precision as ap
from hitmiss.metrics.average_precision import Hits

_RECALL_CAPS = (1, 10)


class Accumulated(NamedTuple):
    """One size range's figures, for the classes that have truth in it."""

    classes: Ints
    precision: Floats
    """(IoU thresholds, recall points, classes). VOC's all-point AP stands as a single point."""
    recall: Floats
    """(IoU thresholds, classes)."""

    def class_ap(self, classes: int, thresholds: slice = slice(None)) -> Floats:
        """Each class's mean over some IoU thresholds; NaN for a class with no truth."""
        means = np.full(classes, np.nan)
        if self.precision[thresholds].size:
            means[self.classes] = self.precision[thresholds].mean(axis=(0, 1))
        return means


class Summary(NamedTuple):
    figures: dict[str, float]
    per_class: dict[str, Floats]


class HitFinder:
    """Finds each class's hits in a match, and counts the false positives above them."""

    def __init__(self, match: Match) -> None:
        self._match = match
        self._order, self._class_starts = match.by_class
        self._position = match.ranking.position[match.pairs.prediction]
        self._image = match.scene.predictions.image

    def hits(self, size: int, weights: Ints | None = None) -> Iterator[Hits]:
        """The hits at each of AP's IoU thresholds. `weights` says how often each image counts.

        One running total counts the predictions above a row that would be false if unmatched.
        Less those that are matched, it gives the false positives.
        """
        match = self._match
        may_be_false = match.false_if_unmatched[size]
        if weights is None:
            false_weight = may_be_false[self._order]
            pair_weight = np.ones(len(self._position), np.int64)
        else:
            false_weight = (may_be_false * weights[self._image])[self._order]
            pair_weight = weights[self._image[match.pairs.prediction]]
        above = running_total(false_weight)
        above_pair, above_class = above[self._position], above[self._class_starts]
        spared = false_weight[self._position]
        counts = ~match.ignored_truths[size][match.pairs.truth]
        pair_starts = np.searchsorted(self._position, self._class_starts)
        for iou in match.protocol.ap_ious:
            made = match.made_at(iou, size)
            spared_above = running_total(spared[made])
            made_starts = np.searchsorted(made, pair_starts)
            hits = np.flatnonzero(counts[made])
            starts, rows = np.searchsorted(hits, made_starts), made[hits]
            earlier_classes = np.repeat(
                (above_class - spared_above[made_starts])[:-1], np.diff(starts)
            )
            fp = above_pair[rows] - spared_above[hits] - earlier_classes
            yield Hits(starts, pair_weight[rows], fp)


def accumulate(protocol: Protocol, hits_by_iou: Iterable[Hits], support: Ints) -> Accumulated:
    """Apply the protocol's AP rule to the hits at each IoU threshold."""
    classes = np.flatnonzero(support)
    if not len(classes):
        nothing = np.zeros((len(protocol.ap_ious), 1, 0))
        return Accumulated(classes, nothing, nothing[:, 0])
    support, bounds = support[classes], np.hstack([0, classes[1:], -1])
    grid = ap.VOC07_GRID if protocol.is_voc else ap.COCO_GRID
    needed = ap.hits_needed(support, grid)
    precision, recall = [], []
    for every_class in hits_by_iou:
        # A class with no truth has no hit that counts, so its rows can go to a neighbour.
        hits = every_class._replace(starts=every_class.starts[bounds])
        if protocol.name == "voc":
            precision.append(ap.area_over_all_points(hits, support)[None])
        else:
            epsilon = 0.0 if protocol.is_voc else ap.COCO_EPSILON
            precision.append(ap.precision_on_grid(hits, needed, epsilon).T)
        recall.append(hits.found() / support)
    return Accumulated(classes, np.array(precision), np.array(recall))


def summarize(match: Match) -> Summary:
    protocol, finder = match.protocol, HitFinder(match)
    sizes = range(len(protocol.size_ranges) if match.scene.in_pixels else 1)
    by_size = [accumulate(protocol, finder.hits(size), match.support(size)) for size in sizes]
    return assemble_summary(protocol, by_size, match.support(), found_within_caps(match))


def found_within_caps(match: Match) -> Ints:
    """The hits among each image's best 1 and 10 of a class: (2, IoU thresholds, classes)."""
    pairs, classes = match.pairs, len(match.scene.labels)
    labels = match.scene.predictions.label[pairs.prediction]
    counts = ~match.ignored_truths[ALL_SIZES][pairs.truth]
    early = [counts & (match.place[pairs.prediction] < cap) for cap in _RECALL_CAPS]
    made = [match.made_at(iou) for iou in match.protocol.ap_ious]
    return np.array(
        [
            [np.bincount(labels[rows[kept[rows]]], minlength=classes) for rows in made]
            for kept in early
        ]
    )


def assemble_summary(
    protocol: Protocol, by_size: Sequence[Accumulated], support: Ints, found_early: Ints
) -> Summary:
    """Name the figures. Size ranges that `by_size` lacks are undefined."""
    overall = by_size[ALL_SIZES]
    figures = {"ap": flat_mean(overall.precision)}
    per_class = {"ap": overall.class_ap(len(support))}
    if protocol.is_voc:
        return Summary(figures, per_class)
    for name, thresholds in named_thresholds(protocol).items():
        figures[name] = flat_mean(overall.precision[thresholds])
        per_class[name] = overall.class_ap(len(support), thresholds)
    names = [name for name, _ in protocol.size_ranges[1:]]
    ranges = dict(zip(names, by_size[1:], strict=False))
    for name in names:
        figures[f"ap_{name}"] = flat_mean(ranges[name].precision) if ranges else math.nan
    for cap, found in zip(_RECALL_CAPS, found_early, strict=True):
        figures[f"ar{cap}"] = flat_mean(found[:, overall.classes] / support[overall.classes])
    figures["ar"] = flat_mean(overall.recall)
    for name in names:
        figures[f"ar_{name}"] = flat_mean(ranges[name].recall) if ranges else math.nan
    return Summary(figures, per_class)


def named_thresholds(protocol: Protocol) -> dict[str, slice]:
    """Where AP50 and AP75 stand among AP's thresholds; an empty slice where they do not."""
    slices = {"ap50": slice(0), "ap75": slice(0)}
    for at, iou in enumerate(protocol.ap_ious):
        for name, wanted in (("ap50", 0.5), ("ap75", 0.75)):
            if math.isclose(iou, wanted):
                slices[name] = slice(at, at + 1)
    return slices


def flat_mean(values: Floats) -> float:
    """One mean in row order, as pycocotools takes it: the order decides the last bit."""
    return float(values.ravel().mean()) if values.size else math.nan
