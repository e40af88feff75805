"""Tables as data, and as text in a terminal."""

import numpy as np
import pytest
from rich.cells import cell_len

import hitmiss as hm
from hitmiss.report.terminal import show
from hitmiss.report.views import Layout, Section, TextTable


def test_only_a_column_named_box_is_a_box():
    numbers = np.array([[np.nan, 2, 3, 4], [5, 6, 7, 8]])
    table = hm.Table({"truth_box": numbers, "joints": numbers, "size": numbers[:, 2:]})
    assert table[0]["truth_box"] is None
    assert (table[0]["joints"][1:], table[0]["size"]) == ((2, 3, 4), (3, 4))
    assert list(table.to_dict()) == [
        *("truth_x1", "truth_y1", "truth_x2", "truth_y2"),
        *("joints_0", "joints_1", "joints_2", "joints_3", "size_0", "size_1"),
    ]
    assert "5 6 7 8  " in str(table)
    assert "7.000 8.000" in str(table)


@pytest.fixture
def printed(capsys, monkeypatch):
    def lines(table, width):
        monkeypatch.setenv("COLUMNS", str(width))
        show([Section("table", "", [table])], Layout())
        return capsys.readouterr().out.splitlines()

    return lines


@pytest.mark.parametrize("width", [5, 20, 30, 45, 80, 200])
def test_no_number_is_cut_at_any_width(printed, width):
    names = ["a", "猫" * 30, "b", "c", "long name " * 6]
    numbers = [[f"{row}{column},000,000.25" for column in range(6)] for row in range(1, 6)]
    rows = [[name, *row] for name, row in zip(names, numbers, strict=True)]
    lines = printed(TextTable(["class", *"uvwxyz"], rows), width)
    assert {number for row in numbers for number in row} <= set(" ".join(lines).split())
    assert width < 30 or max(map(cell_len, lines)) <= width


def test_columns_stay_in_line_around_wide_and_folded_names(printed):
    rows = [["猫", "1"], ["abcdefghijklmn", "22"], ["[b]", "333"]]
    assert printed(TextTable(["class", "TP"], rows, totals=[["all", "356"]]), 15) == [
        "class        TP",
        "猫            1",
        "abcdefghij   22",
        "klmn",
        "[b]         333",
        "",
        "all         356",
    ]
