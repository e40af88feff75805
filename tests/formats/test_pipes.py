"""A pipe gives its content once, and reads like the file that was put into it."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest

import hitmiss as hm
from hitmiss.formats.detection.registry import holds_boxes
from hitmiss.formats.io.temporary import copying_pipes
from tests.formats import helpers
from tests.formats.helpers import OBJECTS, corners, exact_predictions, packed, refusal, slow, write

pytestmark = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX pipes")


@pytest.fixture
def piped(tmp_path, monkeypatch):
    """Makes a pipe as a shell's `<(...)` does, or with a `name` as `mkfifo` does."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    descriptors = []

    def fill(end, content):
        with suppress(BrokenPipeError), open(end, "wb") as file:  # noqa: PTH123
            file.write(content.encode() if isinstance(content, str) else content)
            # Opened a second time, a named pipe is then an error, and does not hang the test.
            if isinstance(end, Path):
                end.unlink()

    def piped(content, name=None):
        if name:
            os.mkfifo(path := (end := tmp_path / name))
        else:
            start, end = os.pipe()
            descriptors.append(start)
            path = Path(f"/dev/fd/{start}")
        Thread(target=fill, args=[end, content], daemon=True).start()
        return path

    yield piped
    for descriptor in descriptors:
        os.close(descriptor)
    assert list(scratch.iterdir()) == []


def workbook(folder):
    pd.read_csv(helpers.table(folder)).to_excel(folder / "t.xlsx", index=False)
    return folder / "t.xlsx"


def parquet(folder):
    pd.read_csv(helpers.table(folder)).to_parquet(folder / "t.parquet")
    return folder / "t.parquet"


def gzipped(folder):
    return write(folder / "t.gz", gzip.compress(helpers.coco(folder).read_bytes()))


@pytest.mark.parametrize("name", [None, slow("fifo")])
@pytest.mark.parametrize(
    "writer",
    [
        *(helpers.coco, helpers.coco_lines, helpers.cvat, helpers.labelstudio, helpers.table),
        *(helpers.lists_per_image, workbook, parquet, gzipped, packed("zip"), packed("xztar")),
    ],
)
def test_the_content_tells_the_format(tmp_path, piped, writer, name):
    truth = hm.read_truth(piped(writer(tmp_path).read_bytes(), name))
    assert corners(truth) == [box for _, _, box in OBJECTS]


@pytest.mark.parametrize("name", [None, "p.jsonl"])
def test_no_prediction_is_lost(piped, name):
    record = {"category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5}
    lines = "".join(json.dumps({"image_id": row} | record) + "\n" for row in range(5000))
    assert hm.read_predictions(piped(lines, name)).images.tolist() == list(range(5000))


def test_a_pipe_among_the_files_of_a_folder(tmp_path, piped):
    write(tmp_path / "b.txt", "cat 0 0 9 9")
    piped("dog 0 0 9 9", "a.txt")
    assert hm.read_truth(tmp_path).labels.tolist() == ["dog", "cat"]


def test_fields_in_order_and_a_data_yaml(tmp_path, piped):
    fields = "image,class,x1,y1,x2,y2"
    for table in helpers.table(tmp_path), workbook(tmp_path), parquet(tmp_path):
        assert len(hm.read_truth(piped(table.read_bytes()), truth_fields=fields)) == 3
    text = f"path: {tmp_path}\n{helpers.yolo_dataset(tmp_path).read_text()}"
    assert hm.read_truth(piped(text)).all_images == ["a", "b"]


@pytest.mark.parametrize(
    ("names", "class_map"),
    [
        ("cat\ndog\n", "dog,cat\n"),
        ('["cat", "dog"]', '{"dog": "cat"}'),
        ("nc: 2\nnames: [cat, dog]\n", "# Pets\ndog: cat\n"),
        ("id,name\n0,cat\n1,dog\n", "from\tto\ndog\tcat\n"),
    ],
)
def test_names_and_class_maps(piped, names, class_map):
    options = {"names": piped(names), "class_map": piped(class_map)}
    result = hm.evaluate_classification([0, 1], [1, 0], **options)
    assert result.to_dict()["settings"]["class_map"] == {"dog": "cat"}
    assert [row["name"] for row in result.to_dict()["classes"]] == ["cat"]


def test_a_message_keeps_the_users_name(piped):
    path = piped("image,class,x1,y1,x2,y2\na,cat,0,0,9,nine")
    assert refusal(hm.read_truth, path).startswith(f"{path}, line 2")


def test_one_block_reads_a_pipe_many_times(tmp_path, piped):
    truth = piped(helpers.coco(tmp_path).read_bytes(), "truth")
    with copying_pipes():
        assert holds_boxes(truth, "utf-8")
        results = [hm.evaluate_detection(truth, exact_predictions()) for _ in range(2)]
    assert [result.summary["ap"] for result in results] == pytest.approx([1, 1])


def test_a_pipe_past_the_limit_is_never_read_in_part(piped, monkeypatch):
    monkeypatch.setattr("hitmiss.formats.io.temporary.MAX_UNPACKED_BYTES", 1 << 19)
    path = piped("cat 0 0 9 9.000\n" * ((1 << 16) + 10))
    with copying_pipes():
        first, second = (refusal(hm.read_truth, path) for _ in range(2))
    assert first == second
    assert str(path) in first
    assert "limit" in first


@pytest.mark.slow
def test_the_command_reads_standard_input(tmp_path):
    truth, found = helpers.coco(tmp_path), helpers.coco_lines(tmp_path, scored=True)
    command = [sys.executable, "-m", "hitmiss", "detection", truth, "/dev/stdin", "--json", "-"]
    with found.open("rb") as file:
        for given in {"input": found.read_bytes()}, {"stdin": file}:
            done = subprocess.run(command, capture_output=True, check=True, timeout=60, **given)
            assert json.loads(done.stdout)["summary"]["ap"] == pytest.approx(1)
