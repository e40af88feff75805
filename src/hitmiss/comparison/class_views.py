"""What a comparison's reports say about each class of one model against the baseline."""

from collections.abc import Iterator, Mapping, Sequence

from hitmiss.base.wording import count, figure, is_undefined
from hitmiss.comparison.classes import BETTER, MIN_UNITS, TOO_FEW, WORSE
from hitmiss.comparison.rows import figures_of, page_table
from hitmiss.report.locale import N_, _
from hitmiss.report.titles import metric_title
from hitmiss.report.views.sections import Block, Section, TextTable
from hitmiss.results.document import Document
from hitmiss.results.views.task import first_few

_PRINTED_CLASSES = 10
_PAGE_CLASSES = 200


class ClassViews:
    """Reads one model's rows of the document's `class_verdicts`."""

    def __init__(
        self, rows: Sequence[Document], support: Mapping[str, float], settings: Document
    ) -> None:
        self._rows, self._support, self._settings = sorted(rows, key=_notable), support, settings
        keys = (key.removeprefix("model_") for row in rows[:1] for key in row if "model_" in key)
        self._beside = [key for key in keys if key != "value"]

    def named(self, verdict: str) -> list[str]:
        """The classes with a verdict, the largest change first."""
        return [row["class"] for row in self._rows if row["verdict"] == verdict]

    def printed_section(self) -> Iterator[Section]:
        if not (changed := [row for row in self._rows if self._has_changed(row)]):
            return
        header = [
            _("class"),
            self._title("support"),
            _("baseline"),
            _("model"),
            _("change"),
            _("low"),
            _("high"),
        ]
        rows = [
            [row["class"], self._support_of(row), *figures_of(row), *self._changes_beside(row)]
            for row in changed[:_PRINTED_CLASSES]
        ]
        table = TextTable([*header, *map(self._title, self._beside)], rows)
        title = _("Classes whose {metric} changed most", metric=self._title(changed[0]["metric"]))
        remark = _("with the changes in other rates") if self._beside else ""
        yield Section("changed_classes", title, [*self.sentences(), table], remark)

    def page_table(self) -> Iterator[Block]:
        if not (rows := self._rows[:_PAGE_CLASSES]):
            return
        message = N_("{metric} of each class, clear changes first")
        if len(rows) < len(self._rows):
            message = N_("{metric} of {shown:,} of {total:,} classes, clear changes first")
        caption = _(
            message,
            metric=self._title(rows[0]["metric"]),
            shown=len(rows),
            total=len(self._rows),
        )
        titles = [f"{row['class']} ({self._support_of(row)})" for row in rows]
        table = page_table(_("Class (support)"), titles, rows, self._settings["level"])
        yield table._replace(
            header=[*table.header, *(self._title(key).capitalize() for key in self._beside)],
            rows=[
                [*texts, *self._steps_beside(row)]
                for texts, row in zip(table.rows, rows, strict=True)
            ],
            caption=caption,
            # Without an interval to draw, a row gets no colour either.
            intervals=[
                interval._replace(low=float("nan"), high=float("nan"))
                if row["verdict"] == TOO_FEW
                else interval
                for interval, row in zip(table.intervals, rows, strict=True)
            ],
        )

    def sentences(self) -> Iterator[str]:
        worse, better, too_few = map(self.named, (WORSE, BETTER, TOO_FEW))
        if worse:
            yield _("Clearly worse: {names}.", names=first_few(worse))
        if better:
            yield _("Clearly better: {names}.", names=first_few(better))
        judged = len(self._rows) - len(too_few)
        if not (worse or better):
            yield from [_("No class is clearly worse or clearly better.")] * bool(judged)
        elif (by_chance := judged * (1 - self._settings["level"])) >= 1:
            yield _(
                "Of {total:,} classes, chance alone would name about {expected:,.0f}.",
                total=judged,
                expected=by_chance,
            )
        if too_few:
            yield _(
                "Classes with no verdict, as fewer than {fewest} images or samples have them: "
                "{total:,}.",
                fewest=MIN_UNITS,
                total=len(too_few),
            )

    def _has_changed(self, row: Document) -> bool:
        pairs = ((row[f"baseline_{key}"], row[f"model_{key}"]) for key in ("value", *self._beside))
        return any(before != after for before, after in pairs)

    def _changes_beside(self, row: Document) -> Iterator[str]:
        for key in self._beside:
            before, after = row[f"baseline_{key}"], row[f"model_{key}"]
            yield figure(None if None in (before, after) else after - before, signed=True)

    def _steps_beside(self, row: Document) -> Iterator[str]:
        for key in self._beside:
            yield f"{figure(row[f'baseline_{key}'])} → {figure(row[f'model_{key}'])}"

    def _title(self, metric: str) -> str:
        return metric_title(metric, self._settings["beta"])

    def _support_of(self, row: Document) -> str:
        return count(self._support[row["class"]])


def _notable(row: Document) -> tuple[bool, bool, float]:
    """Clear changes first, and last the classes too rare to judge, which swing most."""
    size = 0 if is_undefined(row["value"]) else abs(row["value"])
    return row["verdict"] == TOO_FEW, row["verdict"] not in (WORSE, BETTER), -size
