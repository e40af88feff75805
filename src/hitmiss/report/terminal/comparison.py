"""A comparison in a terminal."""

from hitmiss.base.wording import count, figure, metric_title
from hitmiss.report.terminal.grid import Lines, View, grid, heading, sentence
from hitmiss.report.terminal.sections import Document, threshold_in_use

_CLASSES = 10


def comparison_lines(document: Document, view: View) -> Lines:
    settings, models = document["settings"], document["models"]
    yield sentence(
        f"Comparison: {settings['level']:.0%} intervals from {settings['resamples']:,} paired "
        f"resamples, seed {settings['seed']}"
    )
    for model in models:
        rules = [model["settings"].get("ap_rule"), threshold_in_use(model)]
        yield sentence(f"{model['name']}: {'; '.join(filter(None, rules)) or 'its labels'}")
    # A class of one or two objects can swing widely, and with a narrow interval.
    support = {row["name"]: row["support"] for row in models[0]["classes"]}
    for verdict in document["verdicts"]:
        name, baseline = verdict["model"], verdict["baseline"]
        yield heading(f"{name} against {baseline}")
        yield sentence(verdict["text"])
        header = ["baseline", "model", "difference", "low", "high"]
        overall = [row for row in document["differences"] if row["model"] == name]
        titles = [metric_title(row["metric"], settings["beta"]) for row in overall]
        rows = [[title, *_figures(row)] for title, row in zip(titles, overall, strict=True)]
        yield from grid(["", *header], rows, view)
        by_class = [row for row in document["class_differences"] if row["model"] == name]
        if changed := _largest_changes(by_class):
            title = metric_title(changed[0]["metric"], settings["beta"])
            yield heading(f"Classes whose {title} changed most", "intervals that exclude 0 first")
            rows = [
                [at["class"], count(support.get(at["class"], 0)), *_figures(at)] for at in changed
            ]
            yield from grid(["class", "support", *header], rows, view)


def _largest_changes(rows: list[Document]) -> list[Document]:
    """Of the first metric, those whose interval excludes 0 first."""
    changed = [row for row in rows if row["metric"] == rows[0]["metric"] and row["value"]]
    changed.sort(key=lambda row: ((row["low"] or 0) * (row["high"] or 0) <= 0, -abs(row["value"])))
    return changed[:_CLASSES]


def _figures(row: Document) -> list[str]:
    values = (figure(row[name]) for name in ("baseline_value", "model_value"))
    return [*values, *(figure(row[name], signed=True) for name in ("value", "low", "high"))]
