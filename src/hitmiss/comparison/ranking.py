"""The models from best to worst, and which of them cannot be told from the best."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hitmiss.comparison.differences import Resampled
from hitmiss.metrics.resampling import Bootstrap
from hitmiss.report.table import Table

OWN_COLUMNS = ("rank", "model", "tied_with_best", "gap", "low", "high")
"""The others hold the models' figures, the deciding one first."""


def ranking(models: Sequence[Resampled], bootstrap: Bootstrap) -> Table:
    """By the first figure that all have. Equal models share a rank, and keep their order."""
    shared = [name for name in models[0].metrics if all(name in one.metrics for one in models)]
    metrics = {
        name[0]: np.array([one.values[one.metrics.index(name)] for one in models])
        for name in shared
    }
    samples = np.column_stack([one.samples[:, one.metrics.index(shared[0])] for one in models])
    values = metrics[shared[0][0]]
    order = np.argsort(-values, kind="stable")
    best = order[0]
    low, high = _for_the_best_of(len(models), bootstrap).interval(samples - samples[:, [best]])
    columns = {
        "rank": 1 + np.searchsorted(-values[order], -values),
        "model": [one.name for one in models],
        **metrics,
        "tied_with_best": ~(high < 0),
        "gap": values - values[best],
        "low": low,
        "high": high,
    }
    return Table(columns)[order]


def _for_the_best_of(models: int, bootstrap: Bootstrap) -> Bootstrap:
    """The best of many is partly the luckiest, so the intervals widen with the rivals' number.

    Only an interval's upper end can rule a model out. Shared among its rivals (Bonferroni), that
    tail keeps the truly best model tied as often as the level says. Up to three models, the plain
    interval does so already.
    """
    tail = (1 - bootstrap.level) / (models - 1)
    return bootstrap if models <= 3 else replace(bootstrap, level=1 - 2 * tail)
