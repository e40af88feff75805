import numpy as np
import pytest

from hitmiss.base.arrays import count_earlier_equals, falling_order, stable_order


@pytest.mark.parametrize("bits", [1, 8, 16, 17, 33, 62])
def test_stable_order_equals_argsort(bits):
    random = np.random.default_rng(bits)
    keys = random.choice(random.integers(0, 1 << bits, 300), 2000)
    assert stable_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()


@pytest.mark.parametrize(
    "pool",
    [
        np.linspace(-3, 3, 50),
        0.5 + np.arange(50) * 1e-15,
        [0.0, -0.0, 1e-320, -1e-320, 1e300, 2e300, -1e300, np.inf, -np.inf],
    ],
    ids=["signed", "equal as float32", "extremes"],
)
def test_falling_order_equals_argsort(pool):
    values = np.random.default_rng(0).choice(pool, 2000)
    assert falling_order(values).tolist() == np.argsort(-values, kind="stable").tolist()


def test_count_earlier_equals():
    assert count_earlier_equals(np.array([7, 2, 7, 7, 2, 0])).tolist() == [0, 0, 1, 2, 1, 0]
    assert count_earlier_equals(np.zeros(0, np.int64)).tolist() == []
