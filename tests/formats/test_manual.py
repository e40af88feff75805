"""The pages of formats say what the code does."""

import re
from pathlib import Path

import pytest

import hitmiss as hm
from hitmiss.formats.detection.fields import usual_names
from hitmiss.formats.detection.known_formats import FORMAT_NAMES
from hitmiss.results import scored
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


def test_every_warning_of_reading_and_joining_is_listed():
    package = ROOT / "src/hitmiss"
    folders = ("formats", "detection/inputs", "detection/protocols")
    files = [
        package / "base/spellings.py",
        package / "detection/accumulator.py",
        package / "detection/description.py",
        package / "results/accumulator.py",
        *(file for folder in folders for file in (package / folder).rglob("*.py")),
    ]
    source = "".join(
        file.read_text(encoding="utf-8") for file in files if "classification" not in file.parts
    )
    codes = set(re.findall(r'Notice\(\s*"([a-z-]+)"', source))
    codes.add(scored._THRESHOLD_RANGE)
    of_detectors = (ROOT / "docs/warnings.md").read_text("utf-8").partition("## Label maps")[0]
    assert codes == set(re.findall(r"^\| `([a-z-]+)` \|", of_detectors, re.MULTILINE))


def test_every_format_and_every_name_of_a_field_is_listed():
    assert [name for name in (*FORMAT_NAMES, *usual_names()) if f"`{name}`" not in PAGES] == []
