"""The pages of formats say what the code does."""

import re
from pathlib import Path

import pytest

import hitmiss as hm
from hitmiss.formats.detection.fields import usual_names
from hitmiss.formats.detection.registry import FORMAT_NAMES
from tests.formats.helpers import write

ROOT = Path(__file__).resolve().parents[2]
PAGES = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("formats.md", "tables.md"))
SAMPLES = re.findall(r"```(?:json|text|xml)\n(.*?)```", PAGES, re.DOTALL)
FORMATS = ("coco", "coco", "yolo", "voc", "voc", "text", "openimages", "cvat", "labelme")


@pytest.mark.parametrize(
    ("sample", "format"),
    list(zip(SAMPLES, (*FORMATS, "labelstudio", "table", "json"), strict=True)),
)
def test_each_sample_is_recognised_and_read(tmp_path, sample, format):
    name = "comp4_det_test_cat.txt" if sample.startswith("000001") else "sample"
    boxes = hm.read_truth(write(tmp_path / name, sample))
    assert (boxes._columns.origin.format, len(boxes) > 0) == (format, True)


def test_every_format_and_every_name_of_a_field_is_listed():
    assert [name for name in (*FORMAT_NAMES, *usual_names()) if f"`{name}`" not in PAGES] == []
