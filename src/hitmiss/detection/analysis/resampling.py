"""The figures of a resample of the images, with no new matching."""

from collections.abc import Iterator

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints, ends_run, running_total
from hitmiss.detection.analysis.cells import kept_at
from hitmiss.detection.analysis.curves import accumulate, class_means, flat_mean
from hitmiss.detection.matching import Match
from hitmiss.detection.protocols import ALL_SIZES, Protocol
from hitmiss.metrics import rates
from hitmiss.metrics.average_precision import Hits, RecallGrid
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.resampling import ClassVerdictRule, Metric, Resampler

_HEADLINE = ("ap", "ap50")


def image_resampler(match: Match, thresholds: Floats, beta: float) -> Resampler:
    """Resample AP and the micro rates at the thresholds, then the same for each class."""
    scene, protocol, hits = match.scene, match.protocol, _WeightedHits(match)
    classes = len(scene.labels)
    kept = kept_at(match, thresholds)
    tallied = [
        (side.image[chosen], side.label[chosen])
        for side, chosen in (
            (scene.truths, ~match.ignored_truths[ALL_SIZES]),
            (scene.predictions, kept & match.is_hit),
            (scene.predictions, kept & match.is_false),
        )
    ]

    def measure(weights: Ints) -> Floats:
        support, tp, fp = (sum_by(labels, weights[images], classes) for images, labels in tallied)
        precision = hits.precision(weights, support)
        counts = rates.Counts(tp, fp, support - tp)
        return np.hstack(
            [
                list(_mean_aps(protocol, precision).values()),
                *rates.main_rates(rates.Counts(*map(np.sum, counts)), beta).values(),
                class_means(precision, np.flatnonzero(support), classes),
                *rates.main_rates(counts, beta).values(),
            ]
        )

    metrics: list[Metric] = [
        (metric, None) for metric in (*_headline_rows(protocol), *rates.MAIN_RATES)
    ]
    metrics += [(metric, label) for metric in ("ap", *rates.MAIN_RATES) for label in scene.labels]
    images, labels = tallied[0]
    images_with = np.bincount(np.unique(images * classes + labels) % classes, minlength=classes)
    units = dict(zip(scene.labels, images_with.tolist(), strict=True))
    deciding = "ap" if scene.has_scores else "f_score"
    judging = ClassVerdictRule(deciding, units, ("precision", "recall"))
    resampler = Resampler(len(scene.images), metrics, measure, judging, len(scene.predictions))
    if scene.has_scores:
        return resampler
    rows = [row for row, (metric, _label) in enumerate(metrics) if metric in rates.MAIN_RATES]
    # The first figure ranks a comparison.
    rows.insert(0, rows.pop(rates.MAIN_RATES.index("f_score")))
    return resampler._replace(
        metrics=[metrics[row] for row in rows], measure=lambda weights: measure(weights)[rows]
    )


def headline_aps(match: Match) -> dict[str, float]:
    """Give the summary's first figures, in a fraction of its time for a group of a few images."""
    if not match.scene.has_scores:
        return {}
    once = np.ones(len(match.scene.images), np.int64)
    return _mean_aps(match.protocol, _WeightedHits(match).precision(once, match.support()))


def _headline_rows(protocol: Protocol) -> dict[str, slice]:
    """Name the figures that lead the summary, each with the IoU thresholds that it covers."""
    rows = (row for row in protocol.summary if row.name in _HEADLINE and not row.by_size)
    return {row.name: protocol.thresholds_of(row) for row in rows}


def _mean_aps(protocol: Protocol, precision: Floats) -> dict[str, float]:
    return {name: flat_mean(precision[ious]) for name, ious in _headline_rows(protocol).items()}


class _WeightedHits:
    """AP over all sizes with a weight for each image, at every IoU threshold in one pass.

    All that no weight changes is found once: which images' weights to add up, and where to read the
    sums. A curve is one class at one threshold, and the curves lie end to end.
    """

    def __init__(self, match: Match) -> None:
        match = match.capped
        self._protocol = protocol = match.protocol
        predictions, (order, class_starts) = match.scene.predictions, match.by_class
        self._classes, thresholds = len(match.scene.labels), len(protocol.ap_ious)
        self._predictions = len(predictions)
        bits = np.array([1 << protocol.ious.index(iou) for iou in protocol.ap_ious], np.uint64)
        threshold, pairs = np.nonzero(match.matched[ALL_SIZES] & bits[:, None])
        rows, is_hit = match.pairs.prediction[pairs], match.counts_as_hit()[pairs]
        curves = threshold * self._classes + predictions.label[rows]
        starts = np.searchsorted(curves, np.arange(thresholds * self._classes))

        # Precision divides by the candidates: the predictions that would be false if unmatched.
        # The few whose match decides otherwise, such as those on a crowd, are corrections.
        is_candidate = match.false_if_unmatched[ALL_SIZES]
        signs, is_ranked = is_hit.astype(np.int64) - is_candidate[rows], is_candidate[order]
        hits, corrections, candidates = map(running_total, (is_hit, signs != 0, is_ranked))
        points = np.flatnonzero(is_hit)
        candidate_ends = candidates[match.ranking.position[rows[points]] + 1]
        if protocol.ap_rule.recall_points is not None:
            # Precision rises along a run of hits, so only the last of them can be a peak.
            false_above = candidate_ends + running_total(signs - is_hit)[points + 1]
            is_peak = ends_run(false_above) | ends_run(curves[points])
            points, candidate_ends = points[is_peak], candidate_ends[is_peak]

        images = predictions.image[rows]
        self._hit_images = images[is_hit]
        self._hits = _WeightSums(self._hit_images, hits[starts], hits[points + 1])
        self._corrections = _WeightSums(
            images[signs != 0], corrections[starts], corrections[points + 1], signs[signs != 0]
        )
        self._candidates = _WeightSums(
            predictions.image[order[is_ranked]],
            np.tile(candidates[class_starts[:-1]], thresholds),
            candidate_ends,
        )
        self._points_per_curve = np.bincount(curves[points], minlength=len(starts))
        self._threshold, self._label = threshold[points], predictions.label[rows[points]]

    def precision(self, weights: Ints, support: Ints) -> Floats:
        """Give `Accumulated.precision` when each image counts `weights` times, as in `support`."""
        protocol, thresholds = self._protocol, len(self._protocol.ap_ious)
        if not support.any():
            return np.zeros((thresholds, 1, 0))
        # Half the bytes take less time. A total that wraps around still gives the right sums.
        fits = int(weights.max()) * self._predictions <= np.iinfo(np.int32).max
        narrow = weights.astype(np.int32) if fits else weights
        tp, kept, corrections = (
            sums(narrow, self._points_per_curve)
            for sums in (self._hits, self._candidates, self._corrections)
        )
        kept += corrections
        if protocol.ap_rule.recall_points is None:
            hits = self._by_threshold(weights[self._hit_images], kept - tp)
            return accumulate(protocol, hits, support).precision
        grid = RecallGrid(protocol.ap_rule, support)
        return grid.best_precision(self._label, tp, kept, self._threshold, thresholds)

    def _by_threshold(self, weights: Ints, fp: Ints) -> Iterator[Hits]:
        """Split the points by IoU threshold, for an AP rule under which every hit is a point."""
        starts = running_total(self._points_per_curve)
        for threshold in range(len(self._protocol.ap_ious)):
            own = starts[threshold * self._classes :][: self._classes + 1]
            yield Hits(own - own[0], weights[own[0] : own[-1]], fp[own[0] : own[-1]])


class _WeightSums:
    """Adds up the weights of a list of rows, from the start of each point's curve to the point."""

    def __init__(self, images: Ints, starts: Ints, ends: Ints, signs: Ints | None = None) -> None:
        # A first row more, which every sum leaves out, lets one array hold the running total.
        self._images = np.concatenate([[0], images[: ends.max(initial=0)]])
        self._signs = None if signs is None else np.append(0, signs)[: len(self._images)]
        self._starts, self._ends = starts, ends

    def __call__(self, weights: Array, points_per_curve: Ints) -> Array:
        totals = weights.take(self._images, mode="clip")
        if self._signs is not None:
            totals *= self._signs
        totals.cumsum(dtype=totals.dtype, out=totals)
        sums: Array = totals.take(self._ends, mode="clip")
        sums -= totals.take(self._starts, mode="clip").repeat(points_per_curve)
        return sums
