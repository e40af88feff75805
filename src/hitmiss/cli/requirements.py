"""`--require` and `--fail-if-worse`: tests on the figures of a report."""

import operator
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message, _, first_few, labelled, remarked
from hitmiss.base.text import format_rate
from hitmiss.results.document import Document, class_title, named_figures, numbers_in
from hitmiss.results.stored import Stored, all_figures, require_same_threshold

FAIL_IF_WORSE = "--fail-if-worse"

_EVERY_CLASS = "*"
_PRINTED_CLASSES = 20
_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TEST = re.compile(
    r"(?:(?P<label>.*):)?\s*(?P<metric>[\w.]+)\s*(?P<operator>[<>=]=|[<>])\s*"
    rf"(?:(?P<bound>[-+]?{_NUMBER})|baseline\s*(?P<margin>[-+]\s*{_NUMBER})?)\s*",
    re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True)
class Requirement:
    """One test, such as `cat:recall>=0.9` or `*:ap>=baseline-0.01`."""

    text: str
    label: str | None
    metric: str
    operator: str
    number: float
    """The bound, or what is added to the baseline's figure."""
    uses_baseline: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _TEST.fullmatch(text)):
            raise InputError(
                '--require cannot read {text!r}. Write it in quotes, like "ap50>=0.6", '
                '"cat:recall>=0.9", "*:recall>=0.5" or "ap>=baseline-0.01".',
                text=text,
            )
        label, metric, comparison, bound, margin = found.groups()
        number = float(bound or "".join((margin or "0").split()))
        return cls(text, label, metric.lower(), comparison, number, bound is None)

    def check(self, report: Document, baseline: Stored | None) -> dict[str, Any]:
        """Give the figure, and whether it passes. An undefined one does not."""
        tested = self._figures(report)
        bounds = self._bounds(tested, report, baseline)
        rows = [
            {"name": label, "value": value, "bound": bounds[label]}
            for label, value in tested.items()
        ]
        if not self._is_for_all(report):
            (row,) = rows
            bound = {"bound": row["bound"]} if self.uses_baseline else {}
            return {"test": self.text, "value": row["value"], **bound, "passed": self._passes(row)}
        # What was undefined before cannot have become worse.
        rows = [row for row in rows if row["bound"] is not None]
        failed = [row for row in rows if not self._passes(row)]
        passed = bool(rows) and not failed
        return {
            "test": self.text,
            "value": None,
            "passed": passed,
            "tested": len(rows),
            "failed": failed,
        }

    def _passes(self, row: Document) -> bool:
        value, bound = row["value"], row["bound"]
        if value is None or bound is None:
            return False
        # 0.8 − 0.1 is a little over 0.7.
        is_equal = self.uses_baseline and abs(value - bound) < 1e-12
        return bool(_OPERATORS[self.operator](bound if is_equal else value, bound))

    def _is_for_all(self, report: Document) -> bool:
        is_name = any(row["name"] == _EVERY_CLASS for row in report["classes"])
        return (self.label or "").strip() == _EVERY_CLASS and not is_name

    def _figures(self, report: Document) -> dict[str | None, float | None]:
        """Give the tested figure by class. The whole model is the class None."""
        classes = {class_title(report, row["name"]): row for row in report["classes"]}
        by_name = classes | {row["name"]: row for row in report["classes"]}
        if self.label is None:
            is_agreement = report["task"] == "agreement"
            figures = report["summary"] if is_agreement else named_figures(report)
            return {None: self._among(figures, report)}
        if self._is_for_all(report):
            # An agreement lists only the classes that occur.
            rows = [row for row in classes.values() if row.get("support", True)]
            if self.metric.startswith("case_"):
                # The background is no structure, and has no figures by case.
                structures = {row["class"] for row in report.get("case_classes", ())}
                rows = [row for row in rows if row["name"] in structures] or rows
        elif row := by_name.get(self.label) or by_name.get(self.label.strip()):
            rows = [row]
        else:
            raise InputError(
                "--require {text!r}: there is no class {label!r}. Use one of: {classes}.",
                text=self.text,
                label=self.label,
                classes=format_some(classes, 20),
            )
        return {row["name"]: self._among(numbers_in(row), report) for row in rows}

    def _among(self, figures: Document, report: Document) -> float | None:
        metrics: dict[str, float | None] = {name.lower(): one for name, one in figures.items()}
        if self.metric in metrics:
            return metrics[self.metric]
        hint = Message("Use one of: {metrics}.", metrics=", ".join(metrics))
        if report["settings"].get("kind") == "binary" and f"macro.{self.metric}" in metrics:
            hint = Message("Name the class that it is about with --positive.")
        raise InputError(
            "--require {text!r}: there is no figure {metric!r}. {hint}",
            text=self.text,
            metric=self.metric,
            hint=hint,
        )

    def _bounds(
        self, tested: Collection[str | None], report: Document, baseline: Stored | None
    ) -> dict[str | None, float | None]:
        if not self.uses_baseline or baseline is None:
            return dict.fromkeys(tested, self.number)
        if self.metric not in report["summary"]:
            require_same_threshold(Stored.current(report), baseline)
        earlier = {
            (label, metric.lower()): value
            for (label, metric), value in all_figures(baseline.document).items()
        }
        if any((label, self.metric) not in earlier for label in tested):
            raise InputError(
                "--require {text!r}: {path} has no such figure.", text=self.text, path=baseline.name
            )
        values = {label: earlier[label, self.metric] for label in tested}
        return {label: None if one is None else one + self.number for label, one in values.items()}


def check_all(
    requirements: Sequence[Requirement], document: Document, baseline: Stored | None
) -> list[dict[str, Any]]:
    """Give the report's `requirements`. In a comparison, every model must pass."""
    return [
        requirement.check(report, baseline)
        | ({} if report is document else {"model": report["name"]})
        for report in document.get("models", [document])
        for requirement in requirements
    ]


def check_verdicts(comparison: Document) -> Iterator[dict[str, Any]]:
    """Fail each later model that is clearly worse than the first. `value` is the difference."""
    differences = {(row["model"], row["metric"]): row["value"] for row in comparison["differences"]}
    for verdict in comparison["verdicts"]:
        yield {
            "test": FAIL_IF_WORSE,
            "value": differences[verdict["model"], verdict["metric"]],
            "passed": verdict["winner"] != verdict["baseline"],
            "model": verdict["model"],
        }


def requirement_line(check: Document) -> str:
    """Put one row of `requirements` into words."""
    test = remarked(check["test"], _evidence(check))
    if "model" in check and check["passed"]:
        return _("requirement passed for {model}: {test}", model=check["model"], test=test)
    if "model" in check:
        return _("requirement FAILED for {model}: {test}", model=check["model"], test=test)
    if check["passed"]:
        return _("requirement passed: {test}", test=test)
    return _("requirement FAILED: {test}", test=test)


def _evidence(check: Document) -> str:
    if check["test"] == FAIL_IF_WORSE:
        return _("the difference is {value}", value=format_rate(check["value"], 4, signed=True))
    requirement = Requirement.parse(check["test"])
    if "failed" not in check:
        value, bound = _texts(check["value"], check.get("bound", requirement.number))
        if requirement.uses_baseline:
            return _("it is {value}, against {bound}", value=value, bound=bound)
        return _("it is {value}", value=value)
    if not check["failed"]:
        return _("classes tested: {count:,}", count=check["tested"])
    failed = []
    for row in check["failed"]:
        value, bound = _texts(row["value"], row["bound"])
        against = _("{value} against {bound}", value=value, bound=bound)
        failed.append(labelled(row["name"], against if requirement.uses_baseline else value))
    return first_few(failed, _PRINTED_CLASSES)


def _texts(value: float | None, bound: float | None) -> list[str]:
    """Round a figure and its bound to three places, or to as many as keep them in their order."""
    places = 3
    if value is not None and bound is not None and abs(value - bound) > 1e-15:
        while round(value, places) == round(bound, places) and places < 17:
            places += 1
    return [
        _("undefined") if one is None else str(one) if isinstance(one, int) else f"{one:.{places}f}"
        for one in (value, bound)
    ]
