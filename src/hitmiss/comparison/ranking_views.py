"""What a comparison's reports say about which model is best."""

from collections.abc import Iterator

import numpy as np

from hitmiss.base.wording import count, figure
from hitmiss.comparison.ranking import OWN_COLUMNS
from hitmiss.comparison.rows import interval_of
from hitmiss.report.locale import _
from hitmiss.report.phrases import (
    sentences,
)
from hitmiss.report.titles import metric_title
from hitmiss.report.views.charts import ModelFigures
from hitmiss.report.views.sections import Section, TextTable
from hitmiss.results.document import Document
from hitmiss.results.views.task import first_few


class RankingViews:
    """Reads the comparison's JSON document."""

    def __init__(self, document: Document) -> None:
        self._rows, self._beta = document["ranking"], document["settings"]["beta"]
        self._models = {model["name"]: model for model in document["models"]}
        metrics = [key for key in self._rows[0] if key not in OWN_COLUMNS]
        # A line must hold them all. The ranking itself has every figure.
        spare = {"macro.precision", "macro.recall", "frequency_weighted_iou"}
        spare |= {"macro.f_score"} if "f_score" in metrics else set()
        spare |= {"precision", "recall", "f_score"} if "miss_rate" in metrics else set()
        self._titles = {key: metric_title(key, self._beta) for key in metrics if key not in spare}

    def section(self) -> Section:
        deciding, metric = next(iter(self._titles.items()))
        title = _("Ranking by {metric}", metric=metric)
        if self._rows[0][deciding] is None:
            text = _("No model is best, since {metric} is undefined.", metric=metric)
            return Section("ranking", title, [text])
        further = self._further_columns()
        rows = [
            [
                str(row["rank"]),
                row["model"],
                *(figure(row[key]) for key in self._titles),
                *(texts[row["model"]] for texts in further.values()),
                _standing(row),
            ]
            for row in self._rows
        ]
        header = ["#", _("model"), *self._titles.values(), *further, ""]
        gaps = [interval_of(row, "gap") for row in self._rows]
        table = TextTable(header, rows, names=2, intervals=gaps)
        return Section("ranking", title, [sentences(self._sentences(deciding)), table])

    def figures(self) -> ModelFigures:
        by_name = {row["model"]: row for row in self._rows}
        rows = [by_name[name] for name in self._models]
        return ModelFigures(
            models=list(self._models),
            by_title={
                title: np.array([row[key] for row in rows], float)
                for key, title in self._titles.items()
            },
            best=list(self._models).index(self._rows[0]["model"]),
            tied=[position for position, row in enumerate(rows) if row["tied_with_best"]],
        )

    def _sentences(self, deciding: str) -> Iterator[str]:
        best, *others = self._rows
        yield _(
            "The best is {model}, with {metric} {value}.",
            model=best["model"],
            metric=self._titles[deciding],
            value=figure(best[deciding]),
        )
        if tied := [row["model"] for row in others if row["tied_with_best"]]:
            yield _("Too close to tell from it: {names}.", names=first_few(tied))
        else:
            yield _("Every other model is clearly worse.")
        if len(self._rows) > 3:
            yield _(
                "That allows for the luck of being the best of {total:,}.", total=len(self._rows)
            )

    def _further_columns(self) -> dict[str, dict[str, str]]:
        """Each model's threshold where they differ, and its cost where a miss has one."""
        models, columns = self._models.items(), {}
        thresholds = {name: model["settings"]["score_text"] or "-" for name, model in models}
        if len(set(thresholds.values())) > 1:
            columns[metric_title("threshold")] = thresholds
        if all("cost" in model for model in self._models.values()):
            columns[metric_title("cost")] = {name: count(model["cost"]) for name, model in models}
        return columns


def _standing(row: Document) -> str:
    if row["rank"] == 1:
        return _("best")
    return _("tied") if row["tied_with_best"] else _("worse")
