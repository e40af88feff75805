"""The interface that every later release must keep. `public_interface.json` may only grow.

After adding to the interface, run `python -m tests.test_public_interface` to add to that file.
"""

import ast
import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from pycocotools.coco import COCO

import hitmiss as hm
from hitmiss.cli.commands import app

ROOT = Path(__file__).parents[1]
PINNED = Path(__file__).with_name("public_interface.json")
PAIR = ROOT / "examples" / "truth.json", ROOT / "examples" / "predictions.json"


def signature(function):
    full = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in full.parameters.values()]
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
        name: sorted(
            flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")
        )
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
    values += [hm.compat.COCOeval(), hm.compat.COCOeval(iouType="keypoints").params]
    values += [boxes.image_level(), boxes.image_level().overkill_curve()]
    values += [hm.compat.CocoEvaluator(COCO(PAIR[0]), ["bbox"])]
    unmade = ("Result", "Comparison", "Summary", "Error", "Warning")
    reports = {"detection": boxes, "binary": labels, "multi-label": tags, "comparison": comparison}
    pixels = hm.evaluate_segmentation([[0, 1, 1]], [[0, 0, 1]])
    values += [pixels, hm.SegmentationAccumulator()]
    reports["segmentation"] = pixels
    tables = {
        "label maps": pixels.per_image(),
        "classes of pixels": pixels.per_class(),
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
            for module in (hm, hm.compat, hm.distributed)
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


def parameters(entry):
    """The positional names, and each parameter's default as text, or None."""
    arguments = ast.parse(f"def {entry}: ...").body[0].args
    positional = [argument.arg for argument in arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    names = positional + [argument.arg for argument in arguments.kwonlyargs]
    defaults = dict(zip(names, defaults + arguments.kw_defaults, strict=True))
    defaults |= {f"*{rest.arg}": None for rest in (arguments.vararg, arguments.kwarg) if rest}
    return positional, {name: value and ast.unparse(value) for name, value in defaults.items()}


def keeps(current, pinned):
    """Whether every use of the pinned entry still means the same."""
    if "(" not in pinned or not current.startswith(pinned.partition("(")[0] + "("):
        return current == pinned
    (order, defaults), (old_order, old_defaults) = parameters(current), parameters(pinned)
    return (
        order[: len(old_order)] == old_order
        and all(
            name in defaults and old in (None, defaults[name]) for name, old in old_defaults.items()
        )
        and all(default or name in old_defaults for name, default in defaults.items())
    )


def extended(pinned, current):
    """Every pinned entry, then the new ones."""
    groups = dict.fromkeys([*pinned, *current])
    return {
        group: list(dict.fromkeys([*pinned.get(group, ()), *current.get(group, ())]))
        for group in groups
    }


def test_every_pinned_entry_is_kept():
    current, pinned = describe_interface(), json.loads(PINNED.read_bytes())
    lost = [
        (group, entry)
        for group, entries in pinned.items()
        for entry in entries
        if not any(keeps(now, entry) for now in current.get(group, ()))
    ]
    assert not lost


def test_rewriting_loses_no_entry():
    assert extended({"a": ["x", "y"], "b": ["z"]}, {"a": ["w", "x"]}) == {
        "a": ["x", "y", "w"],
        "b": ["z"],
    }


@pytest.mark.parametrize(
    ("current", "kept"),
    [
        ("f(a, b=1, *, c=2, d=3)", True),
        ("f(a=0, b=1, e=None, *, c=2)", True),
        ("f(a, b=1)", False),
        ("f(b, a=1, *, c=2)", False),
        ("f(a, b=2, *, c=2)", False),
        ("f(a, *, b=1, c=2)", False),
        ("f(a, b=1, *, c=2, d)", False),
        ("g(a, b=1, *, c=2)", False),
    ],
)
def test_what_breaks_a_signature(current, kept):
    assert keeps(current, "f(a, b=1, *, c=2)") == kept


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
    everything = extended(json.loads(PINNED.read_bytes()), describe_interface())
    PINNED.write_text(json.dumps(everything, indent=1) + "\n", encoding="utf-8")
