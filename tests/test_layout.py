"""The source's structure, beyond the layers that import-linter holds."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"


def parsed_modules(folder):
    for path in sorted(folder.rglob("*.py")):
        parts = path.relative_to(SOURCE).with_suffix("").parts
        yield ".".join(parts).removesuffix(".__init__"), ast.parse(path.read_bytes())


def imported(tree, modules):
    """Also inside functions, and for type checking."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else node.module for name in names)


def find_circle(trees):
    imports = {name: set(imported(tree, trees)) for name, tree in trees.items()}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_modules_import_each_other_in_a_circle():
    assert find_circle(dict(parsed_modules(SOURCE / "hitmiss"))) is None


@pytest.mark.parametrize("late", ["def f():\n import p.a", "if TYPE_CHECKING:\n from p import a"])
def test_a_late_import_closes_a_circle(late):
    trees = {"p.a": ast.parse("from p.b import name"), "p.b": ast.parse(late)}
    assert set(find_circle(trees)) == {"p.a", "p.b"}


def test_reports_read_no_private_field():
    """Of another object, that is. A table may read a table's."""
    read = {
        (name, node.attr)
        for name, tree in parsed_modules(SOURCE / "hitmiss" / "report")
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.startswith("__")
        and node.attr not in ("_replace", "_make")
        and ast.unparse(node.value) != "self"
    }
    assert read <= {("hitmiss.report.table", "_columns")}
