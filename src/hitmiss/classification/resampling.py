"""A classifier's figures on a bootstrap resample, which needs no new sorting."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.classification.ranking import UNSCORED, Areas, ClassScores, areas_under
from hitmiss.classification.samples import LabelMatrices, Samples
from hitmiss.metrics import rates
from hitmiss.metrics.curves import Curve
from hitmiss.metrics.resampling import ClassVerdictRule, Metric, Resampler


def sample_resampler(samples: Samples, headline: int | None, beta: float) -> Resampler:
    """Make the resampler of decided samples.

    Its first figure is accuracy, or for multi-label the micro F. The figures with plain names are
    those of the `headline` class, if there is one.
    """
    labels = samples.labels
    rankings = {
        position: _areas_by_weights(samples.ranking(position))
        for position in samples.scored_classes
    }

    def measure_all(counts: Ints) -> tuple[dict[str, float], dict[str, Floats]]:
        weights = counts if samples.weights is None else counts * samples.weights
        matrix: Any = replace(samples, weights=weights).confusion()
        # A class that no drawn sample has on either side is absent, as in a fresh evaluation.
        matrix._averaged = samples.present_classes(counts > 0)
        areas = np.full((len(Areas._fields), len(labels)), np.nan)
        for position, areas_at in rankings.items():
            areas[:, position] = areas_at(weights)
        per_class = dict(zip(Areas._fields, areas, strict=True)) if rankings else {}
        overall = _overall_rates(matrix, headline, beta) | {
            name: rates.average(values) if headline is None else values[headline]
            for name, values in per_class.items()
        }
        return overall, per_class | rates.main_rates(matrix._per_class, beta)

    def measure(counts: Ints) -> Floats:
        overall, per_class = measure_all(counts)
        return np.hstack([list(overall.values()), *per_class.values()])

    overall, per_class = measure_all(np.ones(len(samples), np.int64))
    metrics: list[Metric] = [(metric, None) for metric in overall]
    metrics += [(metric, label) for metric in per_class for label in labels]
    counted = None if samples.weights is None else (samples.weights > 0).astype(np.int64)
    units = dict(zip(labels, replace(samples, weights=counted).support().tolist(), strict=True))
    # Not by AP or AUC, which stay as they are when a class's scores fall below the others'.
    judging = ClassVerdictRule("f_score", units, ("precision", "recall"))
    return Resampler(len(samples), metrics, measure, judging)


def _overall_rates(matrix: Any, headline: int | None, beta: float) -> dict[str, float]:
    macro = _rates(matrix.macro, beta, "macro.")
    if headline is None and isinstance(matrix, LabelMatrices):
        micro = _rates(matrix.micro, beta)
        return {"f_score": micro["f_score"], **micro, "accuracy": matrix.accuracy, **macro}
    positive = {} if headline is None else _rates(matrix[matrix.labels[headline]], beta)
    return {"accuracy": matrix.accuracy, **positive, **macro}


def _rates(of: rates.Rates, beta: float, prefix: str = "") -> dict[str, float]:
    values = (of.precision, of.recall, of.f_score(beta))
    return {prefix + name: value for name, value in zip(rates.MAIN_RATES, values, strict=True)}


def _areas_by_weights(ranking: ClassScores) -> Callable[[Array], Areas]:
    """Give a class's areas as a function of the weights.

    Between two scores of positives the order of the negatives does not matter, so they share one
    point of the curve. Each sample's point is found once.
    """
    levels = np.unique(-ranking.scores[ranking.members])
    falling = -ranking.scores
    points = np.searchsorted(levels, falling) + np.searchsorted(levels, falling, "right")
    size = 2 * len(levels) + 1
    bins = (points + size * ranking.members).astype(np.min_scalar_type(2 * size))
    thresholds = np.append(np.repeat(-levels, 2), UNSCORED)

    def areas(weights: Array) -> Areas:
        fp, tp = np.bincount(bins, weights, 2 * size).reshape(2, size).cumsum(axis=1)
        return areas_under(Curve(None, thresholds, tp, fp, tp[-1]))

    return areas
