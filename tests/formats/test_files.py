"""Encodings, archives, workbooks and YAML, whatever format they hold."""

import bz2
import csv
import gzip
import io
import lzma
import re
import shutil
import tarfile
import zipfile

import numpy as np
import openpyxl
import pytest

import hitmiss as hm
from hitmiss.formats.class_names import read_names
from tests.formats.helpers import assert_refusal, reading_warnings, refusal, voc_xml, write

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
    assert repr(encoding) in refusal(hm.read_truth, path, encoding=encoding)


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
    assert_refusal(["set.tar", "store/b.xml"], hm.read_truth, archive)


def test_a_hidden_worksheet_gives_way(tmp_path):
    book = openpyxl.Workbook()
    for sheet, label in (book.active, "old"), (book.create_sheet("shown"), "new"):
        sheet.append(HEADER)
        sheet.append(["a", label, 0, 0, 9, 9])
    book.active.sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "t.xlsx")
    truth = hm.read_truth(tmp_path / "t.xlsx")
    assert truth.labels.tolist() == ["new"]
    assert "'shown', and not 'Sheet'" in reading_warnings(truth)["several-sheets"]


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
    assert "merge" in refusal(read_names, path)


def test_json_lines_in_a_zip(tmp_path):
    line = '{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.9}\n'
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        archive.writestr("p.jsonl", line * 2)
    assert len(hm.read_predictions(tmp_path / "p.zip")) == 2


PACKINGS = {"gz": gzip, "xz": lzma, "bz2": bz2}


@pytest.mark.parametrize("suffix", PACKINGS)
def test_packed_files_in_a_folder_and_in_other_tasks(tmp_path, suffix):
    pack = PACKINGS[suffix].compress
    write(tmp_path / f"set/a.json.{suffix}", pack(b'[{"label": "cat", "bbox": [0, 0, 9, 9]}]'))
    assert hm.read_truth(tmp_path / "set").all_images == ["a"]
    table = write(tmp_path / f"t.csv.{suffix}", pack(b"truth,predicted\na,a\na,b\n"))
    assert hm.evaluate_classification(table).confusion().accuracy == 0.5


@pytest.mark.parametrize("kind", ["xztar", "bztar"])
def test_label_maps_in_a_tar(tmp_path, kind):
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps/a.npy", np.eye(3, dtype=int))
    archive = shutil.make_archive(tmp_path / "maps", kind, tmp_path / "maps")
    assert hm.evaluate_segmentation(archive, tmp_path / "maps").summary["miou"] == 1


@pytest.mark.parametrize("suffix", PACKINGS)
def test_a_damaged_second_stream_is_not_taken_for_the_end(tmp_path, suffix):
    numbers = np.random.default_rng(0).random(4000).tolist()
    stream = PACKINGS[suffix].compress("".join(f"cat 0 0 9 {y}\n" for y in numbers).encode())
    assert len(hm.read_truth(write(tmp_path / "a.txt", stream * 2))) == 8000
    assert "a.txt" in refusal(hm.read_truth, write(tmp_path / "a.txt", stream + b"?" + stream[1:]))


BOXES = hm.Boxes(images=["a"], labels=["cat"], boxes=[[0, 0, 9, 9]], scores=[1])
READERS_OF_TEXT = {
    "truth": hm.read_truth,
    "lines": lambda path, **more: hm.read_predictions(path, pred_format="yolo", **more),
    "XML": lambda path, **more: hm.read_truth(path, truth_format="voc", **more),
    "JSON": lambda path, **more: hm.read_truth(path, truth_format="coco", **more),
    "subset": lambda path, **more: hm.evaluate_detection(BOXES, BOXES, subset=path, **more),
    "table": hm.evaluate_classification,
    "labels": lambda path, **more: hm.evaluate_classification(path, path, **more),
    "names": lambda path, **more: hm.evaluate_classification([0], [0], names=path, **more),
    "class map": lambda path, **more: hm.evaluate_classification([0], [0], class_map=path, **more),
    "colours": lambda path, **more: hm.evaluate_segmentation([[0]], [[0]], names=path, **more),
}


@pytest.mark.parametrize("reader", READERS_OF_TEXT)
def test_no_encoding_is_advised_for_a_binary_file(tmp_path, reader):
    # As a model in ONNX starts, and then its weights.
    content = b"\x08\x09\x12\x07pytorch\x1a\x052.1.0:\xf3\x9b" + np.linspace(0, 1, 99).tobytes()
    for encoding, length in ("utf-8", 22), ("utf-8", None), ("gbk", None), ("latin-1", None):
        path = write(tmp_path / "best.onnx", content[:length])
        message = refusal(READERS_OF_TEXT[reader], path, encoding=encoding)
        assert [word in message for word in ("best.onnx:", "binary file", "encoding=")] == [1, 1, 0]


def test_small_numbers_are_not_taken_for_utf_16(tmp_path):
    path = write(tmp_path / "a.bin", np.array([64, 56, 13, 0, 2], "<u2").tobytes())
    assert "encoding" not in refusal(hm.read_truth, path)


@pytest.mark.parametrize("reader", ["truth", "table", "labels", "names"])
@pytest.mark.parametrize("encoding", ["gbk", "utf-16le"])
def test_text_in_another_encoding_names_it(tmp_path, reader, encoding):
    path = write(tmp_path / "a.txt", "安全帽 0 0 9 9\n".encode(encoding))
    assert f'encoding="{encoding}"' in refusal(READERS_OF_TEXT[reader], path)


def test_an_error_is_chinese_with_its_place_and_its_cause(tmp_path, monkeypatch):
    path = write(tmp_path / "a.xml", voc_xml([("cat", [0, 0, "?", 9])]))
    monkeypatch.setenv("HITMISS_LANG", "zh")
    message = refusal(hm.read_truth, path).replace(str(path), "")
    assert re.findall("[A-Za-z]+", message) == ["xmax"]
