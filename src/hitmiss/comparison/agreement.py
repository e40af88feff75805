"""`agree`: how far two models, or two people's labels, are the same. It needs no truth."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.categorical import Key, keys_at
from hitmiss.base.errors import InputError, emit_warnings, require_choice
from hitmiss.base.language import N_, _, option_name
from hitmiss.base.progress import shows_progress
from hitmiss.base.text import UNDEFINED, format_count, format_rate, without_stray_bytes
from hitmiss.comparison.pairs import (
    CHANGED_CLASS,
    OUTCOMES,
    SAME,
    AgreementOptions,
    Partners,
    side_by_side,
)
from hitmiss.comparison.plain_page import PlainPage
from hitmiss.inputs.evidence import stop_on_evidence
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.metrics.rates import ratio
from hitmiss.report.paths import shortest_endings
from hitmiss.report.table import Table
from hitmiss.report.views import CsvFile, Section, TextTable
from hitmiss.results.document import SCHEMA, Document, plain, table_file
from hitmiss.results.stored import refuse_reports

_FOR_CLASSIFIERS = {"multi_label", "pred_column", "score_columns", "id_column"}
_FOR_ALL = {"task", "names", "encoding", "allow"}
_OPTIONS = {
    "detection": AgreementOptions.declarations().keys() - {*_FOR_CLASSIFIERS, "resize"},
    "classification": {*_FOR_ALL, *_FOR_CLASSIFIERS, "score"},
    "segmentation": {*_FOR_ALL, "class_map", "resize"},
}
_ANSWERS = {
    "objects": N_(
        "The agreement is {agreement}. A has {a:,} objects, B has {b:,}, and {same:,} are the same."
    ),
    "labels": N_(
        "The agreement is {agreement}. A has {a:,} labels, B has {b:,}, and {same:,} are the same."
    ),
    "samples": N_("The agreement is {agreement}: {same:,} of {a:,} samples have the same class."),
    "pixels": N_("The agreement is {agreement}: {same:,} of {a:,} pixels have the same class."),
}
_OUTCOME_TITLES = (
    *(N_("the same"), N_("changed class"), N_("only crossed the threshold")),
    *(N_("only in A"), N_("only in B")),
)
_PRINTED_ROWS = 10
_PICTURES = 12


@dataclass(frozen=True)
class AgreementArguments(AgreementOptions):
    a: Any = declare(
        REQUIRED,
        "A model's predictions or a person's labels, as `evaluate_detection`, "
        "`evaluate_classification` or `evaluate_segmentation` takes them.",
    )
    b: Any = declare(REQUIRED, "Another's, of the same images or samples.")


@with_options(AgreementArguments)
@shows_progress("Evaluating")
def agree(arguments: AgreementArguments) -> "AgreementResult":
    """Measure how far two models, or two people's labels, agree. Their order does not matter.

    Returns:
        The share that agrees, and what became of the rest.

    Examples:
        >>> import hitmiss as hm
        >>> hm.agree([0, 1, 1, 2], [0, 1, 2, 2]).summary["agreement"]
        0.75
    """
    from hitmiss.comparison.object_pairs import pair_objects
    from hitmiss.comparison.sample_pairs import pair_samples
    from hitmiss.comparison.tasks import task_of_sides

    options, a, b = arguments.as_type(AgreementOptions), arguments.a, arguments.b
    refuse_reports(a, b)
    task = "detection" if options.pred_format or options.pred_fields else None
    if (task := options.task or task) is None:
        task, a, b = task_of_sides(a, b, options.encoding)
    if task == "panoptic":
        raise InputError(
            "agree takes no panoptic files. Evaluate one against the other as its truth, with "
            "hitmiss panoptic."
        )
    require_choice(option_name("task"), task, _OPTIONS)
    if unused := [option_name(name) for name in options.given() if name not in _OPTIONS[task]]:
        raise InputError(
            "{options} cannot be used for {task}. Leave that out, or name another task with "
            "--task.",
            options=", ".join(unused),
            task=task,
        )
    pair = {"detection": pair_objects, "classification": pair_samples, "segmentation": _pair_pixels}
    partners = pair[task](a, b, options)
    warnings = tuple(dict.fromkeys(partners.warnings))
    stop_on_evidence(warnings, tuple(options.allow or ()))
    emit_warnings(warnings)
    paths = {
        name: str(side) for name, side in (("a", a), ("b", b)) if isinstance(side, str | PathLike)
    }
    endings = shortest_endings(paths.values())
    names = {name: without_stray_bytes(endings[path]) for name, path in paths.items()}
    settings = {"task": task, **names, **options.settings(), **partners.settings}
    return AgreementResult(_partners=partners, _settings=settings, warnings=warnings)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AgreementResult(PlainPage):
    """What `agree` returns. It counts objects, a classifier's samples or labels, or pixels.

    Attributes:
        warnings: What may be wrong with the input, each with a `code` and a `message`.
    """

    _title = N_("Agreement")

    _partners: Partners
    _settings: Mapping[str, Any]

    @property
    def summary(self) -> dict[str, float]:
        """The figures of the whole. An undefined one is NaN.

        `agreement` is twice `same` over `count_a` plus `count_b`. The rest of these is in
        `changed_class`, `crossed_threshold`, `only_a` and `only_b`. Over the pairs that are the
        same, `mean_score_change` and `max_score_change` say how far scores moved either way, and
        `mean_iou` and `min_iou` how well shapes overlap.
        """
        pairs = self._partners
        a, b = pairs.counts.sum(axis=0).tolist()
        totals = _sums(pairs.outcome, pairs.counts.max(axis=1), len(OUTCOMES)).tolist()
        is_same = pairs.outcome == SAME
        moves = np.abs(pairs.score[is_same, 0] - pairs.score[is_same, 1])
        ious = np.zeros(0) if pairs.iou is None else pairs.iou[is_same]
        return {
            "agreement": 2 * totals[SAME] / (a + b) if a + b else np.nan,
            "count_a": a,
            "count_b": b,
            **dict(zip(OUTCOMES, totals, strict=True)),
            "mean_score_change": _reduced(np.mean, moves),
            "max_score_change": _reduced(np.max, moves),
            "mean_iou": _reduced(np.mean, ious),
            "min_iou": _reduced(np.min, ious),
        }

    @cached_property
    def classes(self) -> Table:
        """Each class's `name`, `agreement`, `count_a`, `count_b` and `different`, the worst first.

        `different` counts those of either side that have no partner of their class.
        """
        pairs = self._partners
        return self._ranked("name", pairs.labels, np.maximum(pairs.label, 0))[0]

    @property
    def images(self) -> Table:
        """The same for each `image`, or for each `sample` of a classifier."""
        return self._by_item[0]

    @cached_property
    def class_changes(self) -> Table:
        """The `count` of each change from `class_a` to `class_b`, the most frequent first."""
        pairs, is_changed = self._partners, self._partners.outcome == CHANGED_CLASS
        cells, cell = np.unique(pairs.label[is_changed], axis=0, return_inverse=True)
        counts = _sums(cell.ravel(), pairs.counts[is_changed, 0], len(cells))
        a, b = keys_at(list(map(str, pairs.labels)), cells).T
        table = Table({"class_a": a, "class_b": b, "count": counts})
        return table[np.argsort(-counts, kind="stable")]

    @cached_property
    def differences(self) -> Table:
        """Each pair or object that is not the same, by `image` or `sample`.

        It has its `outcome`, `class_a`, `class_b`, `score_a` and `score_b`. Objects add `iou`,
        `a_box` and `b_box`, and label maps the `count` of pixels.
        """
        pairs, names = self._partners, list(map(str, self._partners.labels))
        rows = np.flatnonzero(pairs.outcome != SAME)
        columns = {
            self._item_column: keys_at(pairs.items, pairs.item[rows]),
            "outcome": keys_at(OUTCOMES, pairs.outcome[rows]),
            **dict(zip(("class_a", "class_b"), keys_at(names, pairs.label[rows]).T, strict=True)),
            **dict(zip(("score_a", "score_b"), pairs.score[rows].T, strict=True)),
        }
        if pairs.iou is not None and pairs.boxes is not None:
            a, b = pairs.boxes[rows].swapaxes(0, 1)
            columns |= {"iou": pairs.iou[rows], "a_box": a, "b_box": b}
        return Table(columns | ({} if pairs.pixels is None else {"count": pairs.pixels[rows]}))

    def __repr__(self) -> str:
        return f"<AgreementResult: {self.summary['agreement']:.4f}>"

    @property
    def _item_column(self) -> str:
        return "sample" if self._settings["task"] == "classification" else "image"

    @property
    def _unit(self) -> str:
        of_samples = "labels" if self._settings.get("multi_label") else "samples"
        units = {"detection": "objects", "segmentation": "pixels"}
        return units.get(self._settings["task"], of_samples)

    @cached_property
    def _by_item(self) -> tuple[Table, Ints]:
        pairs = self._partners
        return self._ranked(self._item_column, pairs.items, side_by_side([pairs.item] * 2))

    def _ranked(self, column: str, names: Sequence[Any], groups: Ints) -> tuple[Table, Ints]:
        """Count by each side's groups. Gives those that hold something, and their positions."""
        pairs = self._partners
        a, b = (_sums(groups[:, side], pairs.counts[:, side], len(names)) for side in (0, 1))
        same = _sums(groups[:, 0], pairs.counts[:, 0] * (pairs.outcome == SAME), len(names))
        shares, different = ratio(2 * same, a + b), a + b - 2 * same
        order = np.lexsort((shares, -different))
        order = order[(a + b)[order] > 0]
        columns = {"agreement": shares, "count_a": a, "count_b": b, "different": different}
        return Table({column: list(names), **columns})[order], order

    def _item_names(self) -> list[Iterable[Key]]:
        return [self._partners.items]

    def _tables(self) -> Iterator[tuple[str, Table]]:
        yield "classes", self.classes
        yield "class_changes", self.class_changes
        # Where a sample has one label, the differences say it all.
        if self._unit != "samples":
            yield f"{self._item_column}s", self.images
        yield "differences", self.differences

    def _document(self, *, details: bool = False, cells: bool = False) -> dict[str, Any]:
        head = {"schema": SCHEMA, "task": "agreement", "settings": self._settings}
        own = self._tables() if details else [("classes", self.classes)]
        tables = {name: self._for_report(table) for name, table in own}
        document: dict[str, Any] = plain(
            {**head, "summary": self.summary, **tables, "warnings": self._report_warnings}
        )
        return document

    def _csv_files(self, document: Document, normalize: str | None) -> Iterator[CsvFile]:
        yield table_file("summary", Table._from_rows([self.summary]))
        yield from super()._csv_files(document, normalize)

    def _page_sections(self) -> list[Section]:
        from hitmiss.report.html.still_pictures import still_pictures

        pairs, sections = self._partners, super()._page_sections()
        worst = self._by_item[1][self.images["different"] > 0][:_PICTURES].tolist()
        if pairs.draw and pairs.images and worst:
            legend = _(
                "Solid blue is A, and dashed yellow is B. Thin white shapes are the same in both."
            )
            blocks = [legend]
            if pairs.images.folder is None:
                blocks.append(_("To see the images too, give their folder with --images."))
            drawn = list(map(pairs.draw, worst))
            blocks.append(still_pictures(drawn, pairs.images, self._short_names))
            sections.insert(-2, Section("pictures", _("Pictures of the worst images"), blocks))
        return sections

    def _sections(self, document: Document, details: bool) -> list[Section]:
        summary = self.summary
        answer = _(
            _ANSWERS[self._unit],
            agreement=format_rate(summary["agreement"], _places(summary["agreement"])),
            same=summary["same"],
            a=summary["count_a"],
            b=summary["count_b"],
        )
        shown = len(OUTCOMES) if self._unit in ("objects", "labels") else 2
        titled = zip(OUTCOMES[:shown], _OUTCOME_TITLES, strict=False)
        rows = [[_(title), format_count(summary[key])] for key, title in titled]
        blocks: list[str | TextTable] = [
            TextTable(["", _("count")], rows),
            *self._movements(summary),
        ]
        sections = [
            Section("heading", "", [answer, *self._facts()]),
            Section("summary", _("Summary"), blocks),
        ]
        if summary["same"] == summary["count_a"] == summary["count_b"]:
            return sections
        header = [_("agreement"), "A", "B", _("different")]
        if len(self.class_changes):
            changes = _first_rows(self.class_changes, ["A", "B", _("count")], names=2)
            sections.append(Section("changes", _("Changes of class"), changes))
        classes = _first_rows(_differing(self.classes), [_("class"), *header])
        sections.append(Section("classes", _("Classes that differ most"), classes))
        if self._unit == "samples":
            table = self._for_report(self.differences)
            table = Table({key: table[key] for key in table.columns if key != "outcome"})
            header = ["A", "B", _("score in A"), _("score in B")]
            items = _first_rows(table, [_("sample"), *header], names=3)
        else:
            name = _("sample") if self._unit == "labels" else _("image")
            items = _first_rows(self._for_report(_differing(self.images)), [name, *header])
        is_samples = self._item_column == "sample"
        title = _("Samples that differ") if is_samples else _("Images that differ most")
        return [*sections, Section("images", title, items)]

    def _facts(self) -> Iterator[str]:
        settings = self._settings
        if "a" in settings and "b" in settings:
            yield _("A is {a}, and B is {b}.", a=settings["a"], b=settings["b"])
        if "geometry" in settings:
            yield _(
                "Geometry {geometry}. Two objects are the same with one class and "
                "{measure} ≥ {iou:g}.",
                geometry=settings["geometry"],
                measure=settings["measure"],
                iou=settings["iou"],
            )
        if settings.get("score") is not None:
            yield _("The threshold is {score:g}.", score=settings["score"])
        elif "geometry" in settings:
            yield _("There is no threshold, so every object counts.")
        yield from AgreementOptions.heading(settings)

    def _movements(self, summary: Mapping[str, float]) -> Iterator[str]:
        if not np.isnan(summary["mean_score_change"]):
            yield _(
                "Where they agree, scores differ by {mean:.3g} on average, and by "
                "{most:.3g} at most.",
                mean=summary["mean_score_change"],
                most=summary["max_score_change"],
            )
        if not np.isnan(summary["mean_iou"]):
            yield _(
                "Where they agree, the {measure} is {mean:.3f} on average, and "
                "{least:.3f} at least.",
                measure=self._settings["measure"],
                mean=summary["mean_iou"],
                least=summary["min_iou"],
            )
        if self._settings.get("is_cut") and summary["only_a"] + summary["only_b"]:
            yield _(
                "No score is under the threshold, so an object that only crossed it counts as "
                "missing. To tell them apart, predict again with a lower threshold."
            )


def _pair_pixels(a: Any, b: Any, options: AgreementOptions) -> Partners:
    """Count two sets of label maps. No value is left out, since neither side is the truth."""
    from hitmiss.segmentation.evaluate import evaluate_segmentation

    given = {name: value for name, value in options.given().items() if name != "task"}
    result = evaluate_segmentation(a, b, ignore_label="none", **given)
    cells = result._cells
    return Partners(
        items=cells.images,
        labels=[*cells.labels, UNDEFINED],
        item=cells.image,
        outcome=np.where(cells.truth == cells.predicted, SAME, CHANGED_CLASS),
        label=side_by_side([cells.truth, cells.predicted]),
        score=np.full((len(cells.image), 2), np.nan),
        pixels=cells.pixels,
        warnings=result.warnings,
    )


def _sums(groups: Ints, counts: Ints, size: int) -> Ints:
    return np.bincount(groups, counts, size).astype(np.int64)


def _reduced(reduce: Any, values: Floats) -> float:
    return float(reduce(values)) if len(values) else np.nan


def _places(agreement: float) -> int:
    """Take enough decimal places that only full agreement reads as 1."""
    return next((places for places in range(3, 12) if round(agreement, places) < 1), 3)


def _differing(table: Table) -> Table:
    rows: Array = table["different"] > 0
    return table[rows]


def _first_rows(table: Table, header: Sequence[str], names: int = 1) -> list[str | TextTable]:
    def text(value: Any) -> str:
        return format_count(value) if isinstance(value, int) else format_rate(value)

    values = (list(row.values()) for row in table[:_PRINTED_ROWS])
    rows = [[*map(str, row[:names]), *map(text, row[names:])] for row in values]
    rest = _(
        "Showing {shown} of {total:,}. --csv and --json hold them all.",
        shown=len(rows),
        total=len(table),
    )
    return [TextTable(header, rows, names), *[rest] * (len(table) > len(rows))]
