"""The classes in which a model is clearly worse, or clearly better, than the baseline."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hitmiss.metrics.resampling import ClassJudging

MIN_UNITS = 10
"""Drawing from fewer images or samples gives intervals that are narrow and mean little."""

WORSE, BETTER, CLOSE, TOO_FEW = "worse", "better", "too close", "too few"

Row = Mapping[str, Any]


def class_verdicts(differences: Sequence[Row], judging: ClassJudging) -> list[dict[str, Any]]:
    """A row for each class with truth, from one model's differences for each class and metric."""
    rows = {(row["metric"], row["class"]): row for row in differences}
    verdicts = []
    for label, units in judging.units.items():
        if not units or (row := rows.get((judging.metric, label))) is None:
            continue
        beside = {
            f"{side}_{metric}": rows.get((metric, label), {}).get(f"{side}_value", math.nan)
            for metric in judging.beside
            for side in ("model", "baseline")
        }
        names = {key: row[key] for key in ("model", "baseline", "class")}
        verdicts.append({**names, "verdict": _verdict(row, units), **row, **beside})
    return verdicts


def _verdict(row: Row, units: int) -> str:
    if units < MIN_UNITS:
        return TOO_FEW
    return WORSE if row["high"] < 0 else BETTER if row["low"] > 0 else CLOSE
