import os
import subprocess
import sys

import numpy as np
import pytest

import hitmiss as hm
from tests.formats.helpers import (
    assert_refusal,
    corners,
    reading_warnings,
    refusal,
    write,
    write_all,
)


@pytest.mark.parametrize(
    "content",
    [
        "stop sign 0 0 10.5 10 \r\n\r\n",
        "\n\tstop sign\t0\t0  10.5\t10\r",
        "stop sign,0,0,10.5,10",
        "stop sign, 0, 0, 10.5, 10,\n,,,,\n",
        "stop sign;0;0;10,5;10",
        "stop sign 0 0 10,5 10",
        'stop sign,0,0,"10,5",10',
        '"stop sign" 0 0 1.05e1 +10',
        "stop sign，0，0，10.5，10",
        "stop sign | 0 | 0 | 10.5 | 10",
        "\ufeffstop\u3000sign\xa00 0 10.5 10",
        "Boxes of 2024\nCLASS X1 Y1 X2 Y2\nstop sign 0 0 10.5 10\n# cat 0 0 1 1",
    ],
)
def test_ordinary_variations_give_one_box(tmp_path, content):
    for source in write(tmp_path / "a.txt", content), tmp_path:
        boxes = hm.read_truth(source)
        assert (boxes.labels.tolist(), corners(boxes)) == (["stop sign"], [[0, 0, 10.5, 10]])


def test_long_files_keep_every_bit_and_line_number(tmp_path):
    boxes = np.random.default_rng(0).lognormal(0, 6, (2000, 4))
    lines = [" ".join(["cat", *map(repr, box)]) for box in boxes.tolist()]
    lines[700:700] = ["", "# a note"]
    path = write(tmp_path / "a.txt", "\n".join(lines))
    assert (hm.read_truth(path, truth_boxes="xywh").boxes == boxes).all()
    write(path, "\n".join([*lines, "", "cat 0 0 -1 1"]))
    assert "line 2004" in reading_warnings(hm.read_truth(path, truth_boxes="xywh"))["inverted-box"]


def test_skipped_titles_are_told(tmp_path):
    write_all(tmp_path, {"a.txt": "class x y w h\ncat 0 0 9 9", "b.txt": "class x y w h\n"})
    assert "2 titles" in reading_warnings(hm.read_truth(tmp_path))["skipped-lines"]


def test_a_name_may_end_in_digits(tmp_path):
    write_all(tmp_path, {"t/a.txt": "route 066 0 0 9 9", "p/a.txt": "route 066 1 0 0 9 9"})
    assert (
        hm.evaluate_detection(tmp_path / "t", tmp_path / "p").confusion()["route 066"].recall == 1
    )


def test_scores_in_percent(tmp_path):
    found = hm.read_predictions(write(tmp_path / "a.txt", "cat 67% 0 0 9 9\nrum 40% 5,5% 0 0 9 9"))
    assert (found.labels.tolist(), found.scores.tolist()) == (["cat", "rum 40%"], [0.67, 0.055])


def test_the_word_difficult(tmp_path):
    write(tmp_path / "a.txt", "cat 0 0 9 9 difficult\ncat 0 0 9 9")
    assert hm.read_truth(tmp_path).difficult.tolist() == [True, False]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cat .5 0 0", "3 numbers"),
        ("cat", "0 numbers"),
        ("cat 0 0 9 9", "a score"),
        ("cat .5 0 O 9 9", "2 numbers"),
        ("cat .5 0 0 9 9 9", "6 numbers"),
        ("cat nan 0 0 9 9", "infinite"),
        ("cat .5 0 0 1e999 9", "infinite"),
        ("cat .5 0 0 1e300 9", "1e+300"),
        ("cat .5 0 0 1,250 9", "'1,250'"),
    ],
)
def test_no_row_is_dropped_or_guessed(tmp_path, line, cause):
    write_all(tmp_path, {"a.txt": "cat .5 0 0 9 9", "b.txt": f"cat .5 0 0 9 9\n\n{line}"})
    message = refusal(hm.read_predictions, tmp_path)
    assert "b.txt, line 3" in message
    assert cause in message


def test_a_file_cut_in_its_first_line_is_not_taken_for_a_title(tmp_path):
    write(tmp_path / "a.txt", "cat 0.")
    assert_refusal(["a.txt, line 1", "'cat 0.'"], hm.read_predictions, tmp_path)


def test_gbk_is_named_in_the_error_and_then_read(tmp_path):
    write(tmp_path / "a.txt", "小猫 0 0 9 9\n狗 0 0 9 9".encode("gbk"))
    assert 'encoding="gbk"' in refusal(hm.read_truth, tmp_path)
    assert hm.read_truth(tmp_path, encoding="gbk").labels.tolist() == ["小猫", "狗"]
    assert "big5" in refusal(hm.read_truth, tmp_path, encoding="chinese-ish")


@pytest.mark.slow
def test_the_locale_changes_nothing(tmp_path):
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        write(tmp_path / f"{encoding}.txt", "猫 0 0 9 9".encode(encoding))
    program = "import sys, hitmiss; print(ascii(hitmiss.read_truth(sys.argv[1]).labels.tolist()))"
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", program, tmp_path]
    done = subprocess.run(command, capture_output=True, env=environment, check=True)
    assert done.stdout.decode().strip() == ascii(["猫"] * 3)
