"""The manual's examples run, its links lead somewhere, and its lists are the code's."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

import hitmiss as hm
from hitmiss.base import limits
from hitmiss.classification import label_rules, totals
from hitmiss.detection.protocols import options
from hitmiss.formats.classification import matrices, npy
from hitmiss.formats.tables import files, workbook
from hitmiss.geometry import pairs
from hitmiss.metrics import calibration, resampling, thresholds
from tests.test_public_interface import flags

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(page):
    """Those that run on the example data."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    on_examples = [line for line in lines if re.match("hitmiss .*examples/", line)]
    return [shlex.split(line, comments=True)[1:] for line in on_examples]


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.usefixtures("beside_examples")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=page_id)
def test_python_examples_run(page):
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert "hm" in namespace


@pytest.mark.usefixtures("beside_examples")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=page_id)
def test_commands_run(page, cli):
    for arguments in commands(page):
        run = cli(*arguments)
        assert run.code == 0, (arguments, run.err)


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, (name, anchor)


def test_each_flag_has_a_row_and_each_row_a_flag():
    rows = set(re.findall(r"^\| `(--[a-z-]+)", text_of("reference.md"), re.MULTILINE))
    assert rows == {flag for names in flags().values() for flag in names}


def test_the_library_reference_has_every_export():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs/library").glob("*.md"))
    modules = hm, hm.compat, hm.distributed
    exports = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert exports <= set(re.findall(r"^::: (.*)", text, re.MULTILINE))


def test_every_warning_is_explained():
    """Another test keeps every code in the catalogue of titles."""
    with (ROOT / "src/hitmiss/report/locale/zh/warnings.po").open("rb") as file:
        codes = {message.id for message in read_po(file) if message.id}
    text = text_of("warnings.md") + text_of("plots-and-report.md")
    assert [code for code in codes if f"`{code}`" not in text] == []


def test_the_stated_limits_are_those_of_the_code():
    stated = dict(re.findall(r"^\| (.*) \| (.*) \|$", text_of("limits.md"), re.MULTILINE))
    counts = {
        "Classes": limits.MAX_CLASSES,
        "Its unpacked size over its packed size": limits.MAX_PACKING_RATIO,
        "Characters of YAML": limits.MAX_YAML_CHARACTERS,
        "Levels of nesting in YAML": limits.MAX_NESTING,
        "Rows": files.MAX_ROWS,
        "Columns": files.MAX_COLUMNS,
        "Characters in a line": files.MAX_LINE_BYTES,
        "Cells in a worksheet": workbook.MAX_CELLS,
        "Boxes on one image": limits.MAX_BOXES_PER_IMAGE,
        "Points in one object's polygons": limits.MAX_POLYGON_POINTS,
        "Pixels in a mask's image": limits.MAX_MASK_PIXELS,
        "Runs in a mask": limits.MAX_MASK_RUNS,
        "IoU thresholds": options.MAX_IOU_THRESHOLDS,
        "Size ranges": options.MAX_SIZE_RANGES,
        "Ancestors of a class in a hierarchy": limits.MAX_ANCESTORS,
        "Pixels in a map": limits.MAX_LABEL_MAP_PIXELS,
        "Different pairs of a true and a predicted value on one image": limits.MAX_VALUE_PAIRS,
        "Values in a `.npy` file": npy.MAX_VALUES,
        "Samples × classes, with `label_separator`": label_rules.MAX_LABEL_CELLS,
        "Classes of a ready-made matrix in a table": matrices.MAX_MATRIX_CLASSES,
        "Samples behind intervals that come from counts alone": totals.MAX_RESAMPLED,
        "Resamples": resampling.MAX_RESAMPLES,
        "Calibration bins": calibration.MAX_BINS,
        "The cost of a miss": thresholds.MAX_MISS_COST,
    }
    expected = {name: f"{count:,}" for name, count in counts.items()} | {
        "A gzip file or an archive, unpacked": f"{limits.MAX_UNPACKED_BYTES / 2**30:g} GiB",
        "A table as text": f"{files.MAX_TEXT_BYTES / 2**30:g} GiB",
        "A workbook, unpacked": f"{workbook.MAX_WORKBOOK_BYTES / 2**20:g} MiB",
        "A printed matrix": f"{matrices.MAX_PRINTED_BYTES / 2**20:g} MiB",
        "Pairs of objects that overlap enough to match": (
            f"{pairs.MAX_PAIRS:,}, plus {pairs.MAX_PAIRS_PER_OBJECT} per object"
        ),
    }
    assert {name: stated.get(name) for name in expected} == expected
