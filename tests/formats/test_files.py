"""Encodings, archives, workbooks and YAML, whatever format they hold."""

import csv
import io
import tarfile
import zipfile

import openpyxl
import pytest

import hitmiss as hm
from hitmiss.formats.class_names import read_names
from tests.formats.helpers import notices_of, refusal, voc_xml, write

HEADER = ["image", "class", "x1", "y1", "x2", "y2"]


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp936", "猫"), ("cp932", "犬"), ("utf-8-sig", "猫"), ("latin-1", "é")]
)
def test_pythons_names_of_encodings(tmp_path, encoding, name):
    files = {"a.txt": f"{name} 0 0 9 9", "a.csv": f"{','.join(HEADER)}\na,{name},0,0,9,9"}
    for file, text in files.items():
        path = write(tmp_path / file, text.encode(encoding))
        assert hm.read_truth(path, encoding=encoding).labels.tolist() == [name]


@pytest.mark.parametrize("encoding", ["zlib", "rot13", "undefined", ""])
def test_codecs_that_are_no_encodings(tmp_path, encoding):
    path = write(tmp_path / "a.txt", "cat 0 0 9 9")
    assert "no encoding" in refusal(hm.read_truth, path, encoding=encoding)


def tar_with(path, links):
    """`store/a.xml`, and links of the kind and to the target given."""
    content = voc_xml([("cat", [0, 0, 9, 9])]).encode()
    with tarfile.open(path, "w") as archive:
        member = tarfile.TarInfo("./store/a.xml")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
        for name, (kind, target) in links.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    return path


def test_links_in_a_tar_stand_for_their_targets(tmp_path):
    links = {
        "./store/b.xml": (tarfile.LNKTYPE, "./store/a.xml"),
        "./other/c.xml": (tarfile.SYMTYPE, "../store/b.xml"),
        "./again": (tarfile.SYMTYPE, "store"),
        "./JPEGImages": (tarfile.SYMTYPE, "../pictures"),
    }
    truth = hm.read_truth(tar_with(tmp_path / "set.tar", links))
    assert truth.images.tolist() == ["again/a", "other/c", "store/a", "store/b"]


@pytest.mark.parametrize("target", ["../../outside.xml", "b.xml"])
def test_a_link_to_nothing_in_the_tar_is_refused(tmp_path, target):
    write(tmp_path / "outside.xml", voc_xml([]))
    archive = tar_with(tmp_path / "set.tar", {"./store/b.xml": (tarfile.SYMTYPE, target)})
    assert "is a link to" in refusal(hm.read_truth, archive)


def test_a_hidden_worksheet_gives_way(tmp_path):
    book = openpyxl.Workbook()
    for sheet, label in (book.active, "old"), (book.create_sheet("shown"), "new"):
        sheet.append(HEADER)
        sheet.append(["a", label, 0, 0, 9, 9])
    book.active.sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "t.xlsx")
    truth = hm.read_truth(tmp_path / "t.xlsx")
    assert truth.labels.tolist() == ["new"]
    assert "read the worksheet 'shown'" in notices_of(truth)["several-sheets"]


def test_a_long_cell_in_the_first_row(tmp_path):
    limit = csv.field_size_limit()
    text = f'{",".join(HEADER)},note\na,cat,0,0,9,9,"{"1," * limit}"\nb,cat,0,0,9,9,'
    assert hm.read_truth(write(tmp_path / "t.csv", text)).all_images == ["a", "b"]
    assert csv.field_size_limit() == limit


def test_yaml_keeps_values_as_text_and_builds_no_objects(tmp_path):
    path = write(tmp_path / "n.yaml", "names: !!python/tuple [no, 007, null, <<, !!int 1]")
    assert list(read_names(path).values()) == ["no", "007", "null", "<<", "1"]


def test_merges_that_multiply_the_keys_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("hitmiss.formats.io.yaml_files.MAX_YAML_CHARACTERS", 5000)
    keys = ", ".join(f"k{number}: 0" for number in range(100))
    path = write(tmp_path / "n.yaml", f"a: &a {{{keys}}}\nb: [{'{<<: *a}, ' * 100}]")
    assert "merge keys" in refusal(read_names, path)


def test_json_lines_in_a_zip(tmp_path):
    line = '{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.9}\n'
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        archive.writestr("p.jsonl", line * 2)
    assert len(hm.read_predictions(tmp_path / "p.zip")) == 2
