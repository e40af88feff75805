"""`--require`: tests on the figures of a report."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from hitmiss.base.errors import InputError, format_some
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
    text: str
    label: str | None
    metric: str
    operator: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _TEST.fullmatch(text)):
            raise InputError(
                f'--require cannot read {text!r}. Write it in quotes, like "ap50>=0.6", '
                '"macro.recall>=0.8" or "cat:recall>=0.9".'
            )
        label, metric, comparison, bound = found.groups()
        return cls(text, label, metric.lower(), comparison, float(bound))

    def check(self, report: Mapping[str, Any]) -> dict[str, Any]:
        """The figure, and whether it passes. An undefined one does not."""
        metrics = self._metrics(report)
        if self.metric not in metrics:
            raise InputError(
                f"--require {self.text!r}: there is no figure {self.metric!r}. "
                f"Use one of: {', '.join(metrics)}."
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
                    f"--require {self.text!r}: there is no class {self.label!r}. "
                    f"Use one of: {format_some(classes, 20)}."
                )
            metrics = numbers_in(row)
        return {name.lower(): value for name, value in metrics.items()}
