import zipfile

import openpyxl
import pytest

from hitmiss import InputError
from hitmiss.formats.tables import files, read_sheet


def sheet_of(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode())
    return read_sheet(path, **options)


def workbook_of(tmp_path, **worksheets):
    book = openpyxl.Workbook()
    for title, lines in worksheets.items():
        worksheet = book.create_sheet(title)
        for row in lines:
            worksheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_places_count_the_lines_of_the_file(tmp_path):
    sheet = sheet_of(tmp_path, 'Title\n\na,b\n"two\nlines",1\n\nx,2\n')
    assert sheet.texts("a") == ["two\nlines", "x"]
    assert sheet.place("b", 1).endswith("table.csv, line 7, column 'b'")


def test_columns_are_found_in_any_case_and_spacing(tmp_path):
    sheet = sheet_of(tmp_path, 'True Label,"x""; DROP TABLE cells"\n1,2\n')
    assert sheet.find("absent", "true_label") == "True Label"
    assert sheet.numbers('x"; DROP TABLE cells').tolist() == [2]


def test_a_decimal_comma_is_no_separator_even_without_a_header(tmp_path):
    sheet = sheet_of(tmp_path, "1;0,5\n0;0,25\n", header=False)
    assert sheet.numbers(1).tolist() == [0.5, 0.25]


def test_a_comma_that_may_mark_thousands_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2.*'1,250'"):
        sheet_of(tmp_path, 'a,b\n"1,250",1\n').numbers("a")
    assert sheet_of(tmp_path, "a;b\n1,250;1\n").numbers("a").tolist() == [1.25]


def test_a_ragged_row_is_never_taken_for_a_title(tmp_path):
    with pytest.raises(InputError, match=r"line 3.*2 cells"):
        sheet_of(tmp_path, "a,b,c\n1,2,3\n1,2\n4,5,6\n")


@pytest.mark.parametrize("last", ["z", '"z'])
def test_an_open_quote_swallows_no_rows(tmp_path, last):
    with pytest.raises(InputError, match=r"line 2.*quote"):
        sheet_of(tmp_path, f'a,b\n1,"x\n2,y\n3,{last}\n')


def test_the_worksheet_with_the_expected_columns_is_read(tmp_path):
    path = workbook_of(tmp_path, notes=[["about"]], one=[["a"], [1.0]], two=[["a"], [2]])
    sheet = read_sheet(path, expected=["a"])
    assert sheet.keys("a").values == (1,)
    assert [warning.code for warning in sheet.warnings] == ["several-sheets"]


@pytest.mark.parametrize(
    ("limit", "unit"),
    [("MAX_TEXT_BYTES", "bytes"), ("MAX_ROWS", "lines"), ("MAX_COLUMNS", "columns")],
)
def test_limits_on_text(tmp_path, monkeypatch, limit, unit):
    monkeypatch.setattr(files, limit, 2)
    with pytest.raises(InputError, match=f" 2 {unit}"):
        sheet_of(tmp_path, "a,b,c\n1,2,3\n4,5,6\n")


def test_a_line_past_the_limit(tmp_path):
    with pytest.raises(InputError, match="characters in a line"):
        sheet_of(tmp_path, "a" * (files.MAX_LINE_BYTES + 1))


def test_a_far_cell_is_refused_before_the_worksheet_is_laid_out(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="20,000,000 cells"):
        read_sheet(tmp_path / "far.xlsx")


def test_a_workbook_that_unpacks_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_WORKBOOK_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(2 << 20))
    with pytest.raises(InputError, match="1 MB"):
        read_sheet(tmp_path / "big.xlsx")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0,1\n1,1\n0,1\n0,0\n", 3),
        ("0;1\n3;4\n0;1\n", 2),
        ("cat,dog\ndog,dog\ncat,dog\ncat,cat\n", 3),
        ("truth,pred\na,b\ntruth,pred\nb,b\n", 2),
        (",0,1\n0,1,1\n,0,1\n0,0,0\n", 2),
        ("0,1\n0.2,0.8\n0,1\n0.6,0.4\n", 2),
    ],
)
def test_a_row_that_equals_the_header_stays_if_it_could_be_data(tmp_path, text, rows):
    assert len(sheet_of(tmp_path, text)) == rows
