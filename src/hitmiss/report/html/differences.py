"""A comparison's own part of the report: each model against the baseline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hitmiss.base.wording import count, figure, is_undefined, metric_title, printable
from hitmiss.comparison.result import Comparison
from hitmiss.report.html.examples import MOST_PER_CELL

_MOST_CLASSES = 200


def describe_comparison(comparison: Comparison) -> dict[str, Any]:
    return {"level": f"{100 * comparison._bootstrap.level:g}%", "pairs": list(_pairs(comparison))}


def _pairs(comparison: Comparison) -> Iterator[dict[str, Any]]:
    baseline = next(iter(comparison.results.values())).confusion()
    support = {str(label): baseline[label].support for label in baseline.labels}
    for position, verdict in enumerate(comparison.verdicts, 1):
        model = verdict["model"]
        overall = [row for row in comparison.differences if row["model"] == model]
        titles = [metric_title(row["metric"], comparison.beta) for row in overall]
        by_class = [row for row in comparison.class_differences if row["model"] == model]
        by_class = [row for row in by_class if row["metric"] == by_class[0]["metric"]]
        changed = [row for row in by_class if not is_undefined(row["value"])]
        changed = sorted(changed, key=lambda row: -abs(row["value"]))[:_MOST_CLASSES]
        metric = metric_title(changed[0]["metric"], comparison.beta) if changed else ""
        yield {
            **{name: printable(verdict[name]) for name in ("model", "baseline", "text")},
            "position": position,
            "overall": _rows(overall, titles),
            "classes": _rows(changed, [_class_title(row["class"], support) for row in changed]),
            "class_title": f"{metric} of {len(changed):,} of {len(by_class):,} classes, "
            "largest change first",
            "changes": {
                change: f"What it {verb}: {verdict[change]:,}"
                + f" ({MOST_PER_CELL} shown)" * (verdict[change] > MOST_PER_CELL)
                for change, verb in (("fixed", "fixed"), ("broken", "broke"))
                if verdict[change]
            },
        }


def _class_title(label: object, support: Mapping[str, float]) -> str:
    return f"{printable(label)} ({count(support.get(str(label), 0))})"


def _rows(differences: Sequence[dict[str, Any]], titles: Sequence[str]) -> list[dict[str, Any]]:
    """`span` places low, value and high on a shared scale from 0 to 100, with no change at 50."""
    spans = [[row[end] for end in ("low", "value", "high")] for row in differences]
    reach = max((abs(at) for span in spans for at in span if not is_undefined(at)), default=0) or 1
    return [
        {
            "title": title,
            "before": figure(row["baseline_value"]),
            "after": figure(row["model_value"]),
            "value": figure(row["value"], signed=True),
            "interval": f"{figure(row['low'], signed=True)} to {figure(row['high'], signed=True)}",
            "side": "better" if row["low"] > 0 else "worse" if row["high"] < 0 else "close",
            "span": not any(map(is_undefined, span)) and [50 + 46 * at / reach for at in span],
        }
        for row, title, span in zip(differences, titles, spans, strict=True)
    ]
