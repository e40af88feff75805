"""What the command's flags add to the page: the model's name, its threshold, and the answers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hitmiss.base.wording import without_stray_bytes
from hitmiss.cli.answer_sections import answer_sections
from hitmiss.cli.flags import Common
from hitmiss.report.locale import _
from hitmiss.report.phrases import sentences
from hitmiss.report.table import Table
from hitmiss.report.views.model import Advice, Check, ModelView, ReportView
from hitmiss.results.views.model import rates_there

_ON_EVERY_PAGE = ("label_issues",)


class Asked(NamedTuple):
    common: Common
    predictions: Path | None = None
    """None in a comparison, which names its models itself."""

    def added_to(
        self, report: ReportView, answers: Mapping[str, Table], checks: Sequence[Check]
    ) -> ReportView:
        further = {name: table for name, table in answers.items() if name not in _ON_EVERY_PAGE}
        return report._replace(
            subject=report.subject if self.predictions is None else _name_of(self.predictions),
            models={name: self._with_advice(model) for name, model in report.models.items()},
            checks=checks,
            answers=list(answer_sections(further, self.common.beta)),
        )

    def _with_advice(self, model: ModelView) -> ModelView:
        """The best F-score's threshold would break a floor, so the chosen one takes its card."""
        goals = list(self._goals(model))
        if not goals or not self.common.chooses_threshold:
            return model
        texts = [*goals, rates_there(model.counts_at(None).headline, model.terms["f_score"].title)]
        return model._replace(advice=Advice(_("Threshold chosen"), sentences(texts), model.in_use))

    def _goals(self, model: ModelView) -> Iterator[str]:
        common = self.common
        precision, recall = common.min_precision, common.min_recall
        if common.miss_cost is not None:
            yield _(
                "It has the least cost, as FP + {miss_cost:g} × FN.", miss_cost=common.miss_cost
            )
        elif (precision is None) != (recall is None):
            yield (
                _("It has the most recall.") if recall is None else _("It has the most precision.")
            )
        elif precision is not None or common.threshold_per_class:
            yield _("It has the best {metric}.", metric=model.terms["f_score"].title)
        if precision is not None:
            yield _("Precision had to be {floor:g} or more.", floor=precision)
        if recall is not None:
            yield _("Recall had to be {floor:g} or more.", floor=recall)
        if common.threshold_per_class:
            yield _("That holds for each class, whose own threshold is in the class table.")


def _name_of(path: Path) -> str:
    """With its folder, since every run of a framework names the file alike."""
    whole = path.resolve()
    return without_stray_bytes(Path(whole.parent.name, whole.name).as_posix())
