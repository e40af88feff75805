"""The bootstrap, as weights: a unit (an image or a sample) drawn twice counts twice."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.base.language import option_name
from hitmiss.base.progress import track
from hitmiss.base.workers import THREADED_ROWS, map_on_threads

MAX_RESAMPLES = 100_000

# With fewer, threads spend their time waiting for each other.

Metric: TypeAlias = tuple[str, Key | None]
"""A metric's name and its class, which is None for the whole model."""


class ClassVerdictRule(NamedTuple):
    """How a comparison decides whether a class has become worse or better."""

    metric: str
    units: Mapping[Key, int]
    """How many images or samples truly hold each class. A rare one gets no verdict."""
    beside: Sequence[str] = ()
    """Further metrics of a class, which explain a change."""


class Resampler(NamedTuple):
    """A result's figures as a function of how often each unit counts."""

    units: int
    metrics: Sequence[Metric]
    """The first one decides a comparison's verdict."""
    measure: Callable[[Ints], Floats]
    classes: ClassVerdictRule | None = None
    rows: int = 0
    """How many objects or samples `measure` passes over. With many, threads call it at once."""


@dataclass(frozen=True)
class Bootstrap:
    """The settings of a percentile bootstrap."""

    resamples: int
    seed: int
    level: float

    def __post_init__(self) -> None:
        if (
            not isinstance(self.resamples, int | np.integer)
            or not 20 <= self.resamples <= MAX_RESAMPLES
        ):
            raise InputError(
                "{option} cannot be {value!r}. Give 20 to {limit:,}.",
                option=option_name("resamples"),
                value=self.resamples,
                limit=MAX_RESAMPLES,
            )
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(
                "{option} cannot be {value!r}. Give a whole number from 0 up.",
                option=option_name("seed"),
                value=self.seed,
            )
        if not isinstance(self.level, float) or not 0 < self.level < 1:
            raise InputError(
                "level cannot be {value!r}. Give a share such as 0.95.", value=self.level
            )

    def run(self, resampler: Resampler) -> tuple[Floats, Floats]:
        """The figures as they are, and in each resample: (resamples, figures).

        The draws depend on the seed and the number of units alone, so two runs are paired.
        """
        units = resampler.units
        random = np.random.default_rng(self.seed)
        samples = np.empty((self.resamples, len(resampler.metrics)))
        values = resampler.measure(np.ones(units, np.int64))
        draws = (random.integers(max(units, 1), size=units) for _ in range(self.resamples))
        each = map_on_threads if resampler.rows >= THREADED_ROWS else map
        measured = each(lambda drawn: resampler.measure(np.bincount(drawn, minlength=units)), draws)
        for row, figures in enumerate(track(measured, "Resampling", self.resamples)):
            samples[row] = figures
        return values, samples

    def interval(self, samples: Floats) -> tuple[Floats, Floats]:
        """Percentile bounds, over the resamples in which each figure is defined."""
        tail = (1 - self.level) / 2
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "All-NaN slice")
            low, high = np.nanquantile(samples, [tail, 1 - tail], axis=0)
        return low, high
