"""What the tests of detectors share."""

import pytest


def seeds(count, quick):
    """The first few are in the quick set of tests, and the others are slow."""
    slow = (pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, count))
    return [*range(quick), *slow]


def mentions(message, *facts):
    """Whether a message holds these values and options, in whatever words."""
    return all(str(fact) in message for fact in facts)


def seeds_of(kind, count, quick):
    """The same as pairs of a kind and a seed."""
    return [
        pytest.param(kind, seed, marks=[pytest.mark.slow] * (seed >= quick))
        for seed in range(count)
    ]
