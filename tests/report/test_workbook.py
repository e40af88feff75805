"""`to_csv` and `to_excel`."""

import csv
import errno
import gc
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import hitmiss as hm
from tests.report.subjects import AWKWARD, EVERY_KIND, detector, multiclass

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIR = EXAMPLES / "truth.json", EXAMPLES / "predictions.json"
QUICK = ("detector", "nothing at all", "two classifiers")


def workbook(result, folder, **options):
    result.to_excel(folder / "report.xlsx", **options)
    return openpyxl.load_workbook(folder / "report.xlsx")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_to_csv_writes_what_the_command_does(cli, tmp_path):
    flags = "--show-rows", "predicted", "--normalize", "all"
    assert cli("detection", *PAIR, "--csv", tmp_path / "command", *flags).code == 0
    hm.evaluate_detection(*PAIR).to_csv(f"{tmp_path}/new/one", rows="predicted", normalize="all")
    assert contents(tmp_path / "new" / "one") == contents(tmp_path / "command")


def test_to_csv_warns_of_stale_files(tmp_path):
    detector().to_csv(tmp_path)
    with pytest.warns(hm.InputWarning, match="stale-files.*froc.csv"):
        multiclass().to_csv(tmp_path)


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=() if kind in QUICK else pytest.mark.slow) for kind in EVERY_KIND],
)
def test_each_sheet_holds_its_csv_file(kind, tmp_path):
    result = EVERY_KIND[kind]()
    result.to_csv(tmp_path)
    book = workbook(result, tmp_path)
    assert sorted(book.sheetnames) == sorted(path.stem for path in tmp_path.glob("*.csv"))
    for sheet in book:
        with (tmp_path / f"{sheet.title}.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(filter(None, csv.reader(file)))
        for texts, values in zip(rows, sheet.values, strict=True):
            for text, value in zip(texts, values, strict=True):
                if type(value) in (int, float):
                    assert value == pytest.approx(float(text), rel=1e-15)
                else:
                    assert text.removeprefix("'") == ("" if value is None else str(value))


NAMES = [*AWKWARD, "{=A1}", "007", "1e3", "TRUE", "猫", "https://a.invalid", "<r>&</r>", " a "]


@pytest.mark.parametrize("names", [NAMES, [7, 12345678901234567]])
def test_names_stay_text(names, tmp_path):
    book = workbook(hm.evaluate_classification(names, names), tmp_path)
    matrix = book["confusion"]
    for cells in (book["classes"]["A"], book["cells"]["B"], matrix["A"], matrix[1]):
        assert {cell.value for cell in cells[1:]} == set(map(str, names))
        assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    assert ("support", *[1] * len(names)) in book["classes"].iter_cols(values_only=True)


def test_larger_counts_are_darker(tmp_path):
    result = hm.evaluate_classification(list("aaaaaaaaab"), list("aaaaaaaabb"))
    sheet = workbook(result, tmp_path)["confusion"]
    cells = [sheet[name] for name in ("B3", "C2", "B2")]
    none, few, most = (int(cell.fill.fgColor.rgb[2:4], 16) for cell in cells)
    assert [cell.value for cell in cells] == [0, 1, 8]
    assert 255 == none > few > most
    turned = workbook(result, tmp_path, rows="predicted", normalize="all")["confusion"]
    assert (turned["B3"].value, turned["B3"].number_format) == (0.1, "0.0%")


def test_a_table_past_excel_s_rows_is_left_out_and_named(tmp_path, monkeypatch):
    monkeypatch.setattr("hitmiss.report.workbook.MAX_ROWS", 29)
    labels = np.arange(30) % 2
    assert (
        workbook(hm.evaluate_classification(labels[1:], labels[1:]), tmp_path)["outcomes"].max_row
        == 30
    )
    with pytest.warns(hm.InputWarning, match="sheet-too-large.*outcomes"):
        book = workbook(hm.evaluate_classification(labels, labels), tmp_path)
    assert (book["outcomes"].max_row, book["classes"].max_row) == (1, 3)
    assert "29" in book["outcomes"]["A1"].value


def test_a_matrix_of_too_many_classes_is_left_to_its_cells(tmp_path):
    with pytest.warns(hm.InputWarning, match="sheet-too-large.*confusion"):
        book = workbook(hm.evaluate_classification(range(1001), range(1001)), tmp_path)
    assert (book["confusion"].max_row, book["cells"].max_row) == (1, 1002)


@pytest.mark.parametrize(("method", "name"), [("to_excel", "a.xls"), ("to_csv", "a.csv")])
def test_a_misleading_name_is_refused(method, name, tmp_path):
    with pytest.raises(hm.InputError, match=name):
        getattr(detector(), method)(tmp_path / name)
    assert not contents(tmp_path)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "step", ["zipfile.ZipFile.write", "hitmiss.report.workbook.lay_out_for_file"]
)
def test_a_full_disk_leaves_the_earlier_workbook(step, tmp_path, monkeypatch):
    def fail(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "report.xlsx").write_bytes(b"earlier")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(step, fail)
    with pytest.raises(hm.InputError, match=r"report\.xlsx.*No space"):
        detector().to_excel(tmp_path / "report.xlsx")
    assert contents(tmp_path) == {"report.xlsx": b"earlier"}
    # XlsxWriter leaves its archive unclosed, which must not complain in a later test.
    gc.collect()


@pytest.mark.parametrize(
    ("arguments", "sheet"),
    [
        (["detection", *PAIR, "--group-by", "light"], "groups"),
        (["compare", *PAIR, EXAMPLES / "baseline.json", "--resamples", 20], "verdicts"),
    ],
)
def test_the_command_writes_a_sheet_for_each_csv_file(cli, tmp_path, arguments, sheet):
    run = cli(*arguments, "--xlsx", path := tmp_path / "a.xlsx")
    assert (run.code, str(path) in run.err, cli(*arguments, "--csv", tmp_path).code) == (0, True, 0)
    names = openpyxl.load_workbook(path).sheetnames
    assert sheet in names
    assert sorted(names) == sorted(file.stem for file in tmp_path.glob("*.csv"))


@pytest.mark.parametrize("name", ["a.xls", "a"])
def test_the_command_refuses_another_ending(cli, tmp_path, name):
    run = cli("detection", *PAIR, "--json", tmp_path / "a.json", "--xlsx", tmp_path / name)
    assert (run.code, ".xlsx" in run.err, contents(tmp_path)) == (2, True, {})


def test_a_summary_of_runs_has_sheets_too(tmp_path):
    summary = hm.summarize([detector(), detector(seed=1)])
    assert workbook(summary, tmp_path).sheetnames == ["figures", "classes"]
