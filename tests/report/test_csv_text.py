"""The encoder against Python's own CSV writer."""

import csv
import io

import numpy as np
import pytest

from hitmiss.report import csv_files as csv_text
from hitmiss.report.csv_files import CsvEncoder

TEXTS = ["", " ", "a,b", 'say "x"', "a\r\nb", "a\nb", "],[", "猫", "ÿ", ",ÿ,", "\\", "\ud800", "-7"]


def ours(columns):
    encoder = CsvEncoder()
    return encoder.header(list(columns)) + b"".join(encoder.rows(list(columns.values())))


def pythons(columns):
    file = io.StringIO(newline="")
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    blanked = ([None if value != value else value for value in row] for row in rows)
    csv.writer(file).writerows([list(columns), *blanked])
    return file.getvalue().encode(errors="backslashreplace")


def objects(values):
    return np.fromiter(values, object)


@pytest.mark.slow
def test_floats_have_python_s_digits():
    random, count = np.random.default_rng(0), 20_000
    powers = np.concatenate([10.0 ** np.arange(-20, 25), 2.0 ** np.arange(-40, 70)])
    edges = [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)]
    columns = {
        "any bits": random.integers(-(2**62), 2**62, count).view(np.float64),
        "any size": random.normal(size=count) * 10.0 ** random.integers(-7, 19, count),
        "sums": (random.random((count, 2)) * 640).round(2).sum(axis=1),
        "single": random.random(count, np.float32),
        "halves": random.integers(2**52, 2**53, count) / 2.0 ** random.integers(0, 12, count),
        "edges": np.resize(np.hstack([*edges, 0, -0.0, np.inf, -np.inf, np.nan, 5e-324]), count),
        "undefined": np.full(count, np.nan),
    }
    assert ours(columns) == pythons(columns)


@pytest.mark.parametrize(
    "column",
    [
        objects([*TEXTS, None]),
        objects([1, True, 1.0, "1", None, 0, False, -0.0, np.float64(0.5), np.int8(3), np.nan]),
        objects([None, 1, True, (1, 2), "a"]),
        objects([[1, 2], [3], "a"]),
        objects([0.5, None, 1e-7, np.nan]),
        objects([-3, 2**70]),
        np.array([True, False]),
        np.array([0, 2**64 - 1], np.uint64),
        np.array(["a", "b,c"]),
        np.array([np.nan, 1]),
        np.array([]),
    ],
)
def test_every_kind_of_cell_alone_and_beside_another(monkeypatch, column):
    monkeypatch.setattr(csv_text, "_REMEMBERED_TEXTS", 3)
    for columns in ({"": column}, {"a,b": column, '"': column[::-1]}, {}):
        assert ours(columns) == pythons(columns)


def test_only_text_is_kept_from_running_as_a_formula():
    column = objects(["=1+1", "\tx", " @a,b", "-7", -1.5])
    assert ours({"+a": column}) == b"'+a\r\n'=1+1\r\n'\tx\r\n\"' @a,b\"\r\n-7\r\n-1.5\r\n"
