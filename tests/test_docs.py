"""The manual's examples run, its links lead somewhere, and its lists are the code's."""

import ast
import re
import shlex
import shutil
from pathlib import Path

import pytest

import hitmiss as hm
from hitmiss.base import limits
from hitmiss.classification import label_rules, result
from hitmiss.detection import options
from hitmiss.geometry import search
from hitmiss.inputs.evidence import OUTCOMES, Outcome
from hitmiss.metrics import calibration, resampling, thresholds
from tests.catalogues import python_calls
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
    text = "".join(page.read_text("utf-8") for page in PAGES)
    described = set(re.findall(r"^\| `(--[a-z-]+)", text, re.MULTILINE))
    assert described == {flag for names in flags().values() for flag in names}


def test_the_library_reference_has_every_export():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs/library").glob("*.md"))
    modules = hm, hm.compat, hm.distributed
    exports = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert exports <= set(re.findall(r"^::: (.*)", text, re.MULTILINE))


def test_the_page_of_warnings_gives_each_code_its_outcome():
    _opening, *parts = text_of("warnings.md").split("\n## ")
    stops, notes = (re.findall(r"^\| `([a-z-]+)`( †)? \|", part, re.MULTILINE) for part in parts)
    stated = {code: Outcome.STOP_UNLESS_TRAINING if mark else Outcome.STOP for code, mark in stops}
    assert stated | {code: Outcome.NOTE for code, _mark in notes} == OUTCOMES


def test_every_warning_has_an_outcome():
    calls = (call for _path, name, call in python_calls() if name == "InputWarning")
    codes = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert codes <= OUTCOMES.keys()


def test_the_stated_limits_are_those_of_the_code():
    stated = dict(re.findall(r"^\| (.*) \| (.*) \|$", text_of("limits.md"), re.MULTILINE))
    counts = {
        "Classes": limits.MAX_CLASSES,
        "Its unpacked size over its packed size": limits.MAX_PACKING_RATIO,
        "Characters of YAML": limits.MAX_YAML_CHARACTERS,
        "Levels of nesting in YAML": limits.MAX_NESTING,
        "Rows": limits.MAX_ROWS,
        "Columns": limits.MAX_COLUMNS,
        "Characters in a line": limits.MAX_LINE_BYTES,
        "Cells in a worksheet": limits.MAX_CELLS,
        "Boxes on one image": limits.MAX_BOXES_PER_IMAGE,
        "Points in one object's polygons": limits.MAX_POLYGON_POINTS,
        "Pixels in a mask's image": limits.MAX_MASK_PIXELS,
        "Runs in a mask": limits.MAX_MASK_RUNS,
        "Runs in all outlines of one side": limits.MAX_MASK_RUNS,
        "Runs in all pairs of outlines that are compared": limits.MAX_COMPARED_RUNS,
        "IoU thresholds": options.MAX_IOU_THRESHOLDS,
        "Size ranges": options.MAX_SIZE_RANGES,
        "Ancestors of a class in a hierarchy": limits.MAX_ANCESTORS,
        "Pixels in a map": limits.MAX_LABEL_MAP_PIXELS,
        "Different pairs of a true and a predicted value on one image": limits.MAX_VALUE_PAIRS,
        "Values in a `.npy` file": limits.MAX_NPY_VALUES,
        "Samples × classes, with `label_separator`": label_rules.MAX_LABEL_CELLS,
        "Classes of a ready-made matrix in a table": limits.MAX_MATRIX_CLASSES,
        "Samples behind intervals that come from counts alone": result.MAX_RESAMPLED,
        "Resamples": resampling.MAX_RESAMPLES,
        "Calibration bins": calibration.MAX_BINS,
        "The cost of a miss": thresholds.MAX_MISS_COST,
    }
    expected = {name: f"{count:,}" for name, count in counts.items()} | {
        "A gzip file or an archive, unpacked": f"{limits.MAX_UNPACKED_BYTES / 2**30:g} GiB",
        "A table as text": f"{limits.MAX_TEXT_BYTES / 2**30:g} GiB",
        "A workbook, unpacked": f"{limits.MAX_WORKBOOK_BYTES / 2**20:g} MiB",
        "A printed matrix": f"{limits.MAX_PRINTED_BYTES / 2**20:g} MiB",
        "Pairs of objects that overlap enough to match": (
            f"{search.MAX_PAIRS:,}, plus {search.MAX_PAIRS_PER_OBJECT} per object"
        ),
    }
    assert {name: stated.get(name) for name in expected} == expected
    free = f"{limits.FREE_RUNS_PER_MASK:,} runs, and {limits.FREE_RUNS_PER_POINT} more"
    assert free in text_of("limits.md")
