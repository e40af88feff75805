"""A detector's figures when images count more or less than once, with no new matching."""

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.detection.analysis.cells import kept_at
from hitmiss.detection.analysis.summary import class_means
from hitmiss.detection.analysis.weighted_hits import WeightedHits, headline_rows, mean_aps
from hitmiss.detection.inputs.scene import Objects
from hitmiss.detection.matching.match import Match
from hitmiss.detection.protocols.rules import ALL_SIZES
from hitmiss.metrics import rates
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.resampling import ClassJudging, Metric, Resampler


def image_resampler(match: Match, thresholds: Floats, beta: float) -> Resampler:
    """AP, and the micro rates at the thresholds; then the same for each class."""
    scene, protocol, hits = match.scene, match.protocol, WeightedHits(match)
    classes = len(scene.labels)
    kept = kept_at(match, thresholds)
    tallied = [
        _images_and_labels(scene.truths, ~match.ignored_truths[ALL_SIZES]),
        _images_and_labels(scene.predictions, kept & match.is_hit),
        _images_and_labels(scene.predictions, kept & match.is_false),
    ]

    def measure(weights: Ints) -> Floats:
        support, tp, fp = (sum_by(labels, weights[images], classes) for images, labels in tallied)
        precision = hits.precision(weights, support)
        counts = rates.Counts(tp, fp, support - tp)
        return np.hstack(
            [
                list(mean_aps(protocol, precision).values()),
                *rates.main_rates(rates.Counts(*map(np.sum, counts)), beta).values(),
                class_means(precision, np.flatnonzero(support), classes),
                *rates.main_rates(counts, beta).values(),
            ]
        )

    metrics: list[Metric] = [
        (metric, None) for metric in (*headline_rows(protocol), *rates.MAIN_RATES)
    ]
    metrics += [(metric, label) for metric in ("ap", *rates.MAIN_RATES) for label in scene.labels]
    images, labels = tallied[0]
    images_with = np.bincount(np.unique(images * classes + labels) % classes, minlength=classes)
    units = dict(zip(scene.labels, images_with.tolist(), strict=True))
    judging = ClassJudging("ap", units, ("precision", "recall"))
    return Resampler(len(scene.images), metrics, measure, judging, len(scene.predictions))


def _images_and_labels(objects: Objects, chosen: Flags) -> tuple[Ints, Ints]:
    return objects.image[chosen], objects.label[chosen]
