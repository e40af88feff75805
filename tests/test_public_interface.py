"""The interface that every later release must keep. `public_interface.json` may only grow.

After adding to the interface, run `python -m tests.test_public_interface` to rewrite that file.
"""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import typer

import hitmiss as hm
from hitmiss.cli.commands import app

ROOT = Path(__file__).parents[1]
PINNED = Path(__file__).with_name("public_interface.json")
PAIR = ROOT / "examples" / "truth.json", ROOT / "examples" / "predictions.json"


def signature(function):
    full = inspect.signature(function)
    bare = [at.replace(annotation=at.empty) for at in full.parameters.values()]
    return str(full.replace(parameters=bare, return_annotation=full.empty))


def members(value):
    static = {name: getattr(type(value), name, None) for name in dir(value) if name[0] != "_"}
    return [
        name + (signature(getattr(value, name)) if inspect.isfunction(member) else "")
        for name, member in static.items()
    ]


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if not isinstance(value, dict):
        return {path}
    return {found for key, item in value.items() for found in key_paths(item, f"{path}/{key}")}


def flags():
    commands = typer.main.get_command(app).commands
    return {
        name: sorted(flag for at in command.params for flag in at.opts if flag.startswith("--"))
        for name, command in commands.items()
    }


def describe_interface():
    boxes = hm.evaluate_detection(*PAIR)
    labels = hm.evaluate_classification([0, 1, 1], y_score=[0.2, 0.4, 0.9])
    tags = hm.evaluate_classification([[0, 1], [1, 1]], y_score=[[0.2, 0.6], [0.9, 0.4]])
    comparison, matrix = hm.compare(boxes, boxes, resamples=20), boxes.confusion()
    values = [boxes, labels, comparison, matrix, matrix.micro, matrix.macro, tags.confusion()]
    values += [boxes.curve(), boxes.roc(), boxes.froc(), boxes.calibration(), boxes.outcomes()]
    values += [hm.read_truth(PAIR[0]), hm.DetectionAccumulator(), hm.ClassificationAccumulator()]
    unmade = ("Result", "Comparison", "Error", "Warning")
    reports = {"detection": boxes, "binary": labels, "multi-label": tags, "comparison": comparison}
    tables = {
        "boxes": boxes.outcomes(),
        "samples": labels.outcomes(),
        "images": boxes.per_image(),
        "intervals": labels.intervals(resamples=20),
    }
    return {
        **{
            module.__name__: [
                name + ("" if name.endswith(unmade) else signature(getattr(module, name)))
                for name in sorted(module.__all__)
            ]
            for module in (hm, hm.distributed)
        },
        **{type(value).__name__: members(value) for value in values},
        **{f"hitmiss {name}": names for name, names in flags().items()},
        **{f"{name} table": table.columns for name, table in tables.items()},
        **{
            f"{name} report": sorted(
                path for path in key_paths(subject.to_dict()) if not path.startswith("/models/")
            )
            for name, subject in reports.items()
        },
    }


def test_the_interface_is_the_pinned_one():
    assert describe_interface() == json.loads(PINNED.read_bytes())


def test_the_reference_names_every_flag_and_export():
    words = set(re.findall(r"[-\w]+", (ROOT / "docs" / "reference.md").read_text("utf-8")))
    assert {*hm.__all__, *(flag for names in flags().values() for flag in names)} <= words


def test_libraries_load_only_when_used():
    program = "import sys, hitmiss; {}; print(*sys.modules)"
    heavy = {"dask", "duckdb", "jinja2", "matplotlib", "pandas", "PIL", "rich", "typer", "yaml"}
    for work, unwanted in (
        ("pass", {*heavy, "msgspec"}),
        ("hitmiss.evaluate_detection(*sys.argv[1:]).to_dict()", heavy),
    ):
        command = [sys.executable, "-c", program.format(work), *PAIR]
        assert not unwanted & set(subprocess.check_output(command, text=True).split())


if __name__ == "__main__":
    PINNED.write_text(json.dumps(describe_interface(), indent=1) + "\n", encoding="utf-8")
