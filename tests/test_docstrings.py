"""Every public function, class and method documents its parameters, and what it returns."""

import inspect
import re
from importlib import import_module
from pkgutil import iter_modules

import pytest

import hitmiss as hm
from hitmiss.classification.samples import LabelMatrices
from hitmiss.detection.image_level import ImageLevelResult
from hitmiss.metrics.calibration import Calibration
from hitmiss.metrics.curves import Curve, FrocCurve, OverkillCurve, RocCurve
from hitmiss.metrics.rates import AveragedRates, CountedRates

PACKAGES = [
    import_module(found.name) for found in iter_modules(hm.__path__, "hitmiss.") if found.ispkg
]
MODULES = [hm, *(package for package in PACKAGES if hasattr(package, "__all__"))]
HANDED_OUT = [AveragedRates, Calibration, CountedRates, Curve, FrocCurve, LabelMatrices, RocCurve]
HANDED_OUT += [ImageLevelResult, OverkillCurve]
NEVER_CALLED = ("Result", "Comparison", "Summary", "Error", "Warning")


def public_things():
    """Name, object, and whether users call it."""
    exported = [getattr(module, name) for module in MODULES for name in module.__all__]
    for thing in (*exported, *HANDED_OUT):
        title = f"{thing.__module__}.{thing.__name__}"
        yield title, thing, thing in exported and not title.endswith(NEVER_CALLED)
        if inspect.isclass(thing) and not issubclass(thing, Exception):
            for name, member in inspect.getmembers(thing):
                is_routine = inspect.isfunction(member) or inspect.ismethod(member)
                if not name.startswith("_") and (is_routine or isinstance(member, property)):
                    yield f"{thing.__name__}.{name}", member, is_routine


def documented(docstring):
    """The names under `Args:`."""
    section = re.search(r"^Args:\n((?:    .*\n?|\n)*)", docstring, re.MULTILINE)
    return set(re.findall(r"^    \**(\w+):", section[1] if section else "", re.MULTILINE))


def faults(thing, is_called):
    docstring = inspect.getdoc(thing)
    if not docstring:
        return ["no docstring"]
    if not is_called:
        return []
    if inspect.isclass(thing):
        docstring += "\n\n" + (inspect.getdoc(thing.__init__) or "")
    signature = inspect.signature(thing)
    parameters, described = set(signature.parameters) - {"self"}, documented(docstring)
    found = [f"{name} is not under Args" for name in sorted(parameters - described)]
    found += [f"{name} is no parameter" for name in sorted(described - parameters)]
    returns = not inspect.isclass(thing) and signature.return_annotation is not None
    return found + ["no Returns"] * (returns and "\nReturns:\n" not in docstring)


def test_the_public_interface_is_documented():
    found = {name: faults(thing, is_called) for name, thing, is_called in public_things()}
    assert len(found) > 100
    assert {name: missing for name, missing in found.items() if missing} == {}


@pytest.mark.parametrize(
    ("docstring", "expected"),
    [
        (None, ["no docstring"]),
        ("Does.\n\nArgs:\n    a: One.\n        b: Two.\n", ["b is not under Args", "no Returns"]),
        (
            "Does.\n\nArgs:\n    a: 1.\n    b: 2.\n    c: 3.\n\nReturns:\n    4.",
            ["c is no parameter"],
        ),
    ],
)
def test_what_a_docstring_lacks(docstring, expected):
    def function(a, *, b) -> int: ...

    function.__doc__ = docstring
    assert faults(function, is_called=True) == expected
