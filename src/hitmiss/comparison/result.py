"""`compare`, and the comparison that it returns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from string import ascii_uppercase
from typing import Any

import numpy as np

from hitmiss.base.arrays import Flags
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, InputWarning, format_some, require_choice
from hitmiss.base.language import _, first_few
from hitmiss.base.progress import shows_progress
from hitmiss.comparison.differences import Resampled, class_verdicts, differences, ranking, verdict
from hitmiss.comparison.views import PRINTED_IN_FULL, Changes, ComparisonViews
from hitmiss.metrics.delong import delong_test
from hitmiss.metrics.resampling import Bootstrap
from hitmiss.report.display import Reportable
from hitmiss.report.table import Table
from hitmiss.report.views import ReportView, Section
from hitmiss.results.document import SCHEMA, Document, plain
from hitmiss.results.itemized import ItemizedResult
from hitmiss.results.report import Report
from hitmiss.results.result import Result, overview
from hitmiss.results.stored import require_alike
from hitmiss.results.views import TaskViews

_TABLES = ("ranking", "differences", "class_differences", "verdicts", "class_verdicts", "auc_tests")


@shows_progress("Comparing")
def compare(
    *results: ItemizedResult,
    names: Sequence[str] | None = None,
    resamples: int = 1000,
    seed: int = 0,
    level: float = 0.95,
) -> "Comparison":
    """Compare models of one task that were evaluated on the same truth.

    Args:
        results: The baseline, then the other models, each at its own threshold.
        names: One for each result; by default A, B, C...
        resamples: How often to draw the images or samples, with the same draws for all models.
        seed: Decides the draws.
        level: The share of the resampled differences that an interval holds.

    Returns:
        A ranking, the differences with their intervals, and a verdict on each later model.

    Examples:
        >>> import hitmiss as hm
        >>> truth = [0, 1] * 50
        >>> old, new = (hm.evaluate_classification(truth, said) for said in ([0] * 100, truth))
        >>> comparison = hm.compare(old, new, names=["old", "new"], resamples=100)
        >>> comparison.ranking["model"].tolist(), comparison.verdicts[0]["winner"]
        (['new', 'old'], 'new')
    """
    bootstrap, named = Bootstrap(resamples, seed, level), _named(results, names)
    first, *others = named.items()
    for other in others:
        _require_comparable(first, other)
    baseline = Resampled.of(*first, bootstrap)
    models, overall, by_class, verdicts, of_classes = [baseline.without_classes()], [], [], [], []
    for name, result in others:
        model = Resampled.of(name, result, bootstrap)
        models.append(model.without_classes())
        rows = differences(model, baseline, bootstrap)
        of_classes += class_verdicts(rows, baseline.classes) if baseline.classes else []
        fixed, broken = _changes(first[1], result)[1:]
        verdicts.append(verdict(rows[0], int(fixed.sum()), int(broken.sum()), result.beta))
        by_class += [row for row in rows if row["class"] is not None]
        overall += [_without_class(row) for row in rows if row["class"] is None]
    return Comparison(
        _results=named,
        _bootstrap=bootstrap,
        differences=Table._from_rows(overall),
        class_differences=Table._from_rows(by_class),
        verdicts=Table._from_rows(verdicts),
        ranking=ranking(models, bootstrap),
        class_verdicts=Table._from_rows(of_classes),
        auc_tests=_auc_tests(named),
        warnings=_merged({name: result.warnings for name, result in named.items()}),
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Report, Reportable):
    """What `compare` returns: a ranking, and each later model minus the first (the baseline).

    Attributes:
        ranking: A row for each model, best first: `rank`, `model`, its figures (the first one
            decides), and `tied_with_best`, which is False only if the model is clearly worse. `gap`
            is its difference from the best, and `low` and `high` are that gap's interval.
        differences: The columns `model`, `baseline`, `metric`, `value`, `low`, `high`,
            `model_value` and `baseline_value`. `value` is the difference.
        class_differences: The same for each `class`.
        verdicts: The columns `model`, `baseline`, `metric`, `winner` (None when it is too close to
            call), `fixed`, `broken` and `text`.
        class_verdicts: A row for each later model and class with truth. `verdict` is "worse",
            "better", "too close", or "too few" for a class that under 10 images or samples hold.
            The other columns are those of `class_differences` for the deciding `metric`, and
            each side's precision and recall.
        auc_tests: DeLong's test of each later model's ROC AUC against the baseline's, for binary
            classifiers with scores and no weights: `model`, `baseline`, the difference `value`,
            `standard_error`, `z` and `p_value`.
        warnings: The models' warnings. One that is not true of all names its model. Where more than
            three have a warning of one code, the first stands for them all. Each result keeps its
            own.
    """

    _results: dict[str, ItemizedResult]
    _bootstrap: Bootstrap

    differences: Table
    class_differences: Table
    verdicts: Table
    ranking: Table
    class_verdicts: Table
    auc_tests: Table

    @property
    def results(self) -> dict[str, ItemizedResult]:
        """Each model's result by name, the baseline first."""
        return dict(self._results)

    @property
    def beta(self) -> float:
        """The beta of the F-scores, which all models share."""
        return self._baseline.beta

    def fixed(self, model: str | None = None) -> Table:
        """The objects or samples that a model gets right and the baseline does not.

        Args:
            model: The model's name. By default the last one.

        Returns:
            A row for each, with its true class and its image or sample.
        """
        items, fixed, _broken = _changes(self._baseline, self._model(model))
        return items[fixed]

    def broken(self, model: str | None = None) -> Table:
        """The objects or samples that the baseline gets right and a model does not.

        Args:
            model: The model's name. By default the last one.

        Returns:
            A row for each, with its true class and its image or sample.
        """
        items, _fixed, broken = _changes(self._baseline, self._model(model))
        return items[broken]

    def _document(self, *, details: bool = False, cells: bool = False) -> dict[str, Any]:
        settings = {"task": self._baseline.task, "beta": self.beta, **asdict(self._bootstrap)}
        return {
            "schema": SCHEMA,
            "task": "comparison",
            "settings": plain(settings),
            "models": [
                {"name": name, **result._document(details=details, cells=cells)}
                for name, result in self._results.items()
            ],
            **{name: plain(getattr(self, name)) for name in _TABLES},
            "warnings": plain(self._report_warnings),
        }

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(map(repr, self._results))}>"

    @property
    def _baseline(self) -> ItemizedResult:
        return next(iter(self._results.values()))

    @property
    def _report_warnings(self) -> list[InputWarning]:
        return list(_merged({name: one._report_warnings for name, one in self._results.items()}))

    def _item_names(self) -> list[Iterable[Key]]:
        return self._baseline._item_names()

    def _model(self, name: str | None) -> ItemizedResult:
        name = list(self._results)[-1] if name is None else name
        require_choice("model", name, self._results)
        return self._results[name]

    def _views_of_models(self, document: Document) -> dict[str, TaskViews]:
        return {model["name"]: self._baseline._views(model) for model in document["models"]}

    def _sections(self, document: Document, details: bool) -> list[Section]:
        return list(ComparisonViews(document, self._views_of_models(document)).printed_sections())

    def _view(self) -> ReportView:
        document = self._document()
        models = self._views_of_models(document)
        views = ComparisonViews(document, models)
        shown = {name: self._results[name]._model_view(models[name]) for name in models}

        def pair(verdict: Document) -> Section:
            both = {verdict[key]: self._results[verdict[key]] for key in ("baseline", "model")}

            def changes(truths: Flags, whose: str, other: str) -> Changes:
                own, others = shown[whose].examples, shown[other].examples
                alarms = own.false_alarms_not_in(others) if own and others else np.zeros(0, int)
                return Changes(both, np.flatnonzero(truths), alarms, whose, own)

            (baseline, model), (fixed, broken) = both, _changes(*both.values())[1:]
            return views.page_section(
                verdict, changes(fixed, baseline, model), changes(broken, model, baseline)
            )

        return ReportView(
            title=_("Comparison"),
            facts=[next(iter(models.values())).truth_size(), *views.facts()],
            models=shown,
            warnings=self._report_warnings,
            images=self._baseline._images(),
            item_names=lambda: self._short_names,
            sections=lambda: [views.ranking.section(), *map(pair, document["verdicts"])],
            differences=views.differences(),
            subject=first_few(list(models)),
            model_figures=views.ranking.figures(),
        )

    def _tables(self) -> Iterator[tuple[str, Table]]:
        yield "models", overview(self._results, "model")
        for name in _TABLES:
            if name != "auc_tests" or len(self.auc_tests):
                yield name, getattr(self, name)
        changes = [
            {"model": model, "change": change, **row}
            for model in list(self._results)[1:]
            for change, items in (("fixed", self.fixed(model)), ("broken", self.broken(model)))
            for row in Table(items._flat_columns())
        ]
        nothing = Table({"model": [], "change": []})
        yield "changes", Table._from_rows(changes) if changes else nothing


def _auc_tests(results: Mapping[str, ItemizedResult]) -> Table:
    (baseline, first), *others = ((name, each._binary_scores()) for name, each in results.items())
    return Table._from_rows(
        [
            {"model": name, "baseline": baseline, **delong_test(*own, first[1])._asdict()}
            for name, own in others
            if first and own
        ]
    )


def _merged(by_model: Mapping[str, Sequence[InputWarning]]) -> tuple[InputWarning, ...]:
    shared = set.intersection(*map(set, by_model.values()))
    having: dict[str, dict[str, None]] = {}
    for name, own in by_model.items():
        for warning in set(own) - shared:
            having.setdefault(warning.code, {})[name] = None

    def warnings(name: str) -> Iterator[InputWarning]:
        for warning in by_model[name]:
            if warning in shared:
                yield warning
                continue
            first, *others = having[warning.code]
            if len(others) < PRINTED_IN_FULL:
                yield InputWarning(warning.code, "{name}: {text}", name=name, text=warning)
            elif name == first:
                yield InputWarning(
                    warning.code,
                    "{name}: {text} Likewise for {others}.",
                    name=name,
                    text=warning,
                    others=format_some(others, 8),
                )

    return tuple(dict.fromkeys(warning for name in by_model for warning in warnings(name)))


def _named(
    results: Sequence[ItemizedResult], names: Sequence[str] | None
) -> dict[str, ItemizedResult]:
    if len(results) < 2 or not all(isinstance(result, Result) for result in results):
        raise InputError(
            "compare takes two or more results of one task, each as an argument of its own."
        )
    if not all(isinstance(result, ItemizedResult) for result in results):
        raise InputError(
            "A comparison needs a single machine: it draws the images or samples again, and a "
            "cluster's result holds only counts. Evaluate a sample without a cluster."
        )
    if names is None:
        names = [*ascii_uppercase, *map(str, range(27, len(results) + 1))][: len(results)]
    texts = list(map(str, names)) if np.iterable(names) and not isinstance(names, str | set) else []
    if not len(set(texts)) == len(texts) == len(results):
        raise InputError(
            "names must list {count} different names, one for each result.", count=len(results)
        )
    return dict(zip(texts, results, strict=True))


def _require_comparable(
    baseline: tuple[str, ItemizedResult], model: tuple[str, ItemizedResult]
) -> None:
    (first_name, first), (name, result) = baseline, model
    ours, theirs = (
        {"task": side.task, "beta": side.beta, "miss_cost": getattr(side, "_miss_cost", None)}
        | {
            key: side._settings().get(key)
            for key in ("image_level", *first._views.options.shared())
        }
        for side in (first, result)
    )
    require_alike(repr(first_name), repr(name), ours, theirs)
    if {side._settings().get("ap_average") for side in (first, result)} == {"macro", "positive"}:
        raise InputError(
            "Of {first!r} and {second!r}, one has the AP and ROC AUC of the positive class, and "
            "the other the means over all classes. Give both the same columns of scores.",
            first=first_name,
            second=name,
        )
    same_images = getattr(first, "images", None) == getattr(result, "images", None)
    if not same_images or not _equal(first._truth_items()[0], result._truth_items()[0]):
        raise InputError(
            "{first!r} and {second!r} were evaluated on different truth. A paired comparison needs "
            "the same images or samples, in the same order.",
            first=first_name,
            second=name,
        )


def _equal(first: Table, second: Table) -> bool:
    return first.columns == second.columns and all(
        np.array_equal(first[name], second[name]) for name in first.columns
    )


def _changes(baseline: ItemizedResult, model: ItemizedResult) -> tuple[Table, Flags, Flags]:
    """The truth, what the model fixed of it, and what it broke."""
    (items, before), after = baseline._truth_items(), model._truth_items()[1]
    return items, after & ~before, before & ~after


def _without_class(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key != "class"}
