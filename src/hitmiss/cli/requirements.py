"""`--require`: tests on the figures of a report."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import _
from hitmiss.results.document import numbers_in, overall_metrics

_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_TEST = re.compile(
    r"(?:(?P<label>.*):)?\s*(?P<metric>[\w.]+)\s*(?P<operator>[<>=]=|[<>])"
    r"\s*(?P<bound>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*",
    re.DOTALL,
)


@dataclass(frozen=True)
class Requirement:
    """One test, such as `cat:recall>=0.9`."""

    text: str
    label: str | None
    metric: str
    operator: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _TEST.fullmatch(text)):
            raise InputError(
                '--require cannot read {text!r}. Write it in quotes, like "ap50>=0.6", '
                '"macro.recall>=0.8" or "cat:recall>=0.9".',
                text=text,
            )
        label, metric, comparison, bound = found.groups()
        return cls(text, label, metric.lower(), comparison, float(bound))

    def check(self, report: Mapping[str, Any]) -> dict[str, Any]:
        """Give the figure, and whether it passes. An undefined one does not."""
        metrics = self._metrics(report)
        if self.metric not in metrics:
            raise InputError(
                "--require {text!r}: there is no figure {metric!r}. Use one of: {metrics}.",
                text=self.text,
                metric=self.metric,
                metrics=", ".join(metrics),
            )
        value = metrics[self.metric]
        passed = value is not None and _OPERATORS[self.operator](value, self.bound)
        return {"test": self.text, "value": value, "passed": passed}

    def _metrics(self, report: Mapping[str, Any]) -> dict[str, float | None]:
        if self.label is None:
            metrics = overall_metrics(report, ".")
        else:
            classes = {row["name"]: row for row in report["classes"]}
            if (row := classes.get(self.label) or classes.get(self.label.strip())) is None:
                raise InputError(
                    "--require {text!r}: there is no class {label!r}. Use one of: {classes}.",
                    text=self.text,
                    label=self.label,
                    classes=format_some(classes, 20),
                )
            metrics = numbers_in(row)
        return {name.lower(): value for name, value in metrics.items()}


def check_all(
    requirements: Sequence[Requirement], document: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Give the report's `requirements`. In a comparison, every model must pass."""
    return [
        requirement.check(report) | ({} if report is document else {"model": report["name"]})
        for report in document.get("models", [document])
        for requirement in requirements
    ]


def requirement_line(check: dict[str, Any]) -> str:
    """Put one row of `requirements` into words."""
    values = check | {"value": _value_text(check["value"], Requirement.parse(check["test"]).bound)}
    if "model" in check and check["passed"]:
        return _("requirement passed for {model}: {test} (it is {value})", **values)
    if "model" in check:
        return _("requirement FAILED for {model}: {test} (it is {value})", **values)
    if check["passed"]:
        return _("requirement passed: {test} (it is {value})", **values)
    return _("requirement FAILED: {test} (it is {value})", **values)


def _value_text(value: float | None, bound: float) -> str:
    """Round a figure to three places, or to as many as keep it on its side of the bound."""
    if value is None:
        return _("undefined")
    if isinstance(value, int):
        return str(value)
    side = (value < bound, value > bound)
    texts = (f"{value:.{places}f}" for places in range(3, 18))
    return next((t for t in texts if (float(t) < bound, float(t) > bound) == side), repr(value))
