import bz2
import gzip
import lzma
import pickle
import shutil
import subprocess
import sys

import pytest

import hitmiss as hm
from hitmiss.formats.detection.registry import holds_boxes
from tests.formats import helpers
from tests.formats.helpers import (
    SIZE,
    WRITERS,
    assert_refusal,
    exact_predictions,
    refusal,
    slow,
    write,
    write_all,
)


@pytest.fixture(scope="module")
def read_sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("数据 [1]")
    return {
        writer: (
            hm.read_truth(writer(folder / writer.__name__ / "truth")),
            hm.read_predictions(writer(folder / writer.__name__ / "predicted", scored=True)),
        )
        for writer in WRITERS
    }


@pytest.mark.parametrize("step", [8, slow(1)])
@pytest.mark.parametrize("writer", WRITERS)
def test_every_pairing_of_formats_matches_exactly(read_sides, writer, step):
    for other, format in list(WRITERS.items())[list(WRITERS).index(writer) % step :: step]:
        result = hm.evaluate_detection(read_sides[writer][0], read_sides[other][1], image_size=SIZE)
        settings = result.to_dict()["settings"]
        assert (settings["truth_format"], settings["pred_format"]) == (WRITERS[writer], format)
        assert result.summary["ap"] == pytest.approx(1), other
        assert result.confusion().labels == ["cat", "stop sign"]
        assert result.confusion().counts.tolist() == [[2, 0, 0], [0, 1, 0], [0, 0, 0]]
        assert not result.warnings


@pytest.mark.parametrize("writer", [helpers.coco, helpers.cvat, helpers.coco_lines, helpers.table])
def test_content_decides_whatever_the_name_or_packing(tmp_path, writer):
    content = writer(tmp_path).read_bytes()
    for pack in bytes, gzip.compress, lzma.compress, bz2.compress:
        path = write(tmp_path / "x.dat", pack(content))
        assert hm.evaluate_detection(path, exact_predictions()).summary["ap"] == pytest.approx(1)


@pytest.mark.parametrize("packing", helpers.ARCHIVES)
@pytest.mark.parametrize(
    "writer", [helpers.voc, helpers.yolo, helpers.labelme, helpers.cvat, helpers.coco]
)
def test_archives_read_like_folders(tmp_path, writer, packing):
    writer(tmp_path / "set" / "inner")
    write(tmp_path / "set/__MACOSX/inner/._a.xml", b"\0\5")
    archive = shutil.make_archive(tmp_path / "packed", packing, tmp_path / "set")
    result = hm.evaluate_detection(archive, exact_predictions(), image_size=SIZE)
    assert result.summary["ap"] == pytest.approx(1)


@pytest.mark.parametrize("packing", helpers.ARCHIVES)
def test_a_cut_archive_is_never_read_in_part(tmp_path, packing):
    archive = tmp_path / shutil.make_archive(tmp_path / "x", packing, helpers.voc(tmp_path / "voc"))
    whole = archive.read_bytes()
    used = len(whole.rstrip(b"\0"))
    for end in {*range(512, used, 512), used // 2, used - 3}:
        archive.write_bytes(whole[:end])
        assert archive.name in refusal(hm.read_truth, archive)


BAD_FILES = {
    "empty.json": (b"", "empty"),
    "blank.json": (b" \n", "empty"),
    "empty.xml": (b"", "empty"),
    "cut.json": (b'{"images": [{"id": 1}], "annotations": [{"image_id"', "truncated"),
    "cut_results.json": (b'[{"image_id": 1, "category_id": 1, "bbox": [0, 0', "truncated"),
    "cut.json.gz": (gzip.compress(b'{"annotations": []}')[:-12], "truncated"),
    "cut.json.xz": (lzma.compress(b'{"annotations": []}')[:-12], "truncated"),
    "cut.json.bz2": (bz2.compress(b'{"annotations": []}')[:-12], "truncated"),
    "cut.xml": (b"<annotation>\n<object><name>cat", "line 2"),
    "package.json": (b'{"name": "left-pad"}', "annotations"),
    "via.json": (b'{"a.jpg9": {"regions": [{"shape_attributes": {}}]}}', "format"),
    "faces.txt": (b"a/b.jpg\n1\n1 2 3 4 0 0 0 0 0 0\n", "COCO JSON"),
    "kaggle.csv": (b"image_id,PredictionString\na,1 .5 0 0 9 9\n", "COCO JSON"),
    "numbers.json": (b"[1, 2]", "record 1"),
    "page.xml": (b"<html></html>", "<html>"),
    "photo.jpg": (b"\xff\xd8\xff\xe0\0\0", "image"),
    "weights.bin": (bytes(range(256)), "binary"),
    "boxes.pkl": (pickle.dumps([1]), "pickle"),
    "boxes.npy": (b"\x93NUMPY\1\0" + pickle.dumps([{}]), "hitmiss.Boxes"),
    "config.yaml": (b"epochs: 3", "`names`"),
    "people.csv": (b"name,age\nAda,36\n", "'name', 'age'"),
    "prose.txt": (b"Once upon a time\nthere was a box.\n", "prose.txt"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name):
    content, cause = BAD_FILES[name]
    assert_refusal([name, cause], hm.read_truth, write(tmp_path / name, content))


@pytest.mark.parametrize("name", [*map(slow, BAD_FILES), "missing.json"])
@pytest.mark.parametrize("as_truth", [True, False])
def test_bad_files_exit_2_with_one_message(tmp_path, cli, name, as_truth):
    content, cause = BAD_FILES.get(name, (None, "no such file"))
    bad = tmp_path / name if content is None else write(tmp_path / name, content)
    good = helpers.coco(tmp_path, scored=True)
    run = cli("detection", *((bad, good) if as_truth else (good, bad)))
    message = "".join(run.err.split())
    assert (run.code, run.out) == (2, "")
    assert name in message
    assert "".join(cause.split()) in message
    assert "Traceback" not in message


def test_an_empty_folder_is_no_predictions_but_no_truth(tmp_path):
    (tmp_path / "none").mkdir()
    result = hm.evaluate_detection(helpers.coco(tmp_path), tmp_path / "none")
    assert result.summary["ap"] == 0
    assert "no images" in refusal(hm.read_truth, tmp_path / "none")


def test_a_folder_of_pictures_is_not_taken_for_no_predictions(tmp_path):
    write_all(tmp_path, {"a.jpg": b"", "b.jpg": b""})
    assert "'a.jpg'" in refusal(hm.read_predictions, tmp_path)


def test_a_named_format_overrides_and_must_fit(tmp_path):
    write(tmp_path / "a.txt", "0 0.9 0.1 0.2 0.3 0.4")
    assert hm.read_predictions(tmp_path).scores.tolist() == [0.4]
    assert hm.read_predictions(tmp_path, pred_format="text").scores.tolist() == [0.9]
    assert ".json" in refusal(hm.read_predictions, tmp_path, pred_format="labelme")
    assert "labelstudio" in refusal(hm.read_predictions, tmp_path, pred_format="via")
    assert "cxcywhn" in refusal(hm.read_predictions, tmp_path, pred_boxes="ltrb")


def test_a_folder_with_two_documents_asks_which(tmp_path):
    helpers.coco(tmp_path)
    helpers.coco_results(tmp_path)
    assert "'coco.json', 'results.json'" in refusal(hm.read_truth, tmp_path)


def test_other_objects_are_refused():
    assert "float" in refusal(hm.read_truth, 1.5)


def test_boxes_are_told_from_a_classifiers_input(tmp_path):
    for writer in WRITERS:
        assert holds_boxes(writer(tmp_path / writer.__name__), "utf-8")
    others = {
        "y.txt": "cat\ndog\n",
        "y.csv": "truth,pred\na,b\n",
        "y.npy": b"\x93NUMPY",
        "y": b"\x93NUMPY",
    }
    for name, content in others.items():
        assert not holds_boxes(write(tmp_path / name, content), "utf-8")


@pytest.mark.slow
def test_a_coco_run_loads_no_other_reader(tmp_path):
    program = (
        "import sys, hitmiss; hitmiss.evaluate_detection(*sys.argv[1:]);"
        "print(sorted({'duckdb', 'PIL', 'yaml', 'lxml', 'tarfile', 'zipfile', 'tempfile'} & "
        "set(sys.modules)))"
    )
    files = helpers.coco(tmp_path), helpers.coco_results(tmp_path, scored=True)
    done = subprocess.run([sys.executable, "-c", program, *files], capture_output=True, check=True)
    assert done.stdout.strip() == b"[]"


@pytest.mark.parametrize("folders", [("train", "valid", "test"), ("train2017", "val2017", "test")])
@pytest.mark.parametrize("packed", [False, True])
def test_splits_further_down_are_never_pooled(tmp_path, folders, packed):
    files = {f"pets/{name}/in_{name}.txt": "0 .5 .5 .2 .4" for name in folders}
    source = write_all(tmp_path / "set", files)
    source = shutil.make_archive(tmp_path / "packed", "zip", source) if packed else source
    assert hm.read_truth(source).all_images == [f"in_{folders[1]}"]
    assert hm.read_truth(source, split="test").all_images == ["in_test"]
    assert_refusal(["split=", f"'test', '{folders[0]}'"], hm.read_truth, source, split="dev")


def test_notes_do_not_outvote_the_annotations(tmp_path):
    notes = ["README.dataset.txt", "README.roboflow.txt", "labelmap.txt"]
    notes += [f"ImageSets/Main/{name}.txt" for name in ("train", "val", "test")]
    helpers.voc(write_all(tmp_path, dict.fromkeys(notes, "a\nb\n")) / "Annotations")
    assert hm.read_truth(tmp_path).all_images == ["a", "b"]


def test_an_image_named_like_a_readme_keeps_its_boxes(tmp_path):
    write_all(tmp_path, dict.fromkeys(["a.txt", "readme_page_1.txt"], "cat 0 0 9 9"))
    assert len(hm.read_truth(tmp_path)) == 2
