"""What a segmenter's reports say."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from hitmiss.base.language import N_, Message, _, ngettext, phrases, sentences
from hitmiss.base.text import format_count, format_rate
from hitmiss.formats.segmentation.arrays import WHITE
from hitmiss.report.views import Bars, Block, Figures, MatrixView, Section, Term, TextTable, Tile
from hitmiss.results.document import Document
from hitmiss.results.views import TaskViews, as_terms, rates_there
from hitmiss.segmentation.cases import MAIN_FIGURES, Cases
from hitmiss.segmentation.options import SegmentationOptions

_TERMS = {
    "support": (N_("How many pixels or voxels truly have a class."), "TP + FN"),
    "iou": (N_("How much a class's truth and prediction overlap."), "TP / (TP + FP + FN)"),
    "dice": (N_("The same overlap on a kinder scale. It equals F1."), "2·TP / (2·TP + FP + FN)"),
    "miou": (
        N_("The mean IoU of the classes in the truth or the predictions; likewise mean Dice."),
        N_("Σ IoU / classes"),
    ),
    "frequency_weighted_iou": (
        N_("The mean IoU in which larger classes count more."),
        N_("Σ IoU · support / Σ support"),
    ),
    "mean_accuracy": (
        N_("The mean recall of the classes in the truth."),
        N_("Σ recall / classes"),
    ),
}
_CASE_TERMS = {
    "case_dice": (
        N_("Each case has its own Dice. A class has their mean, and a model the classes' mean."),
        N_("Σ Dice / cases"),
    ),
    "case_hd95": (
        N_("The distance within which 95% of each surface has the other. Lower is better."),
        N_("the larger of the two 95th percentiles"),
    ),
    "case_assd": (
        N_("The mean distance from either surface to the other. Lower is better."),
        N_("Σ distance / size of both surfaces"),
    ),
    "case_nsd": (
        N_("Surface Dice: the share of both surfaces that lies within the tolerance of the other."),
        N_("within the tolerance / size of both surfaces"),
    ),
}
# Each pair is for flat maps, and then for volumes.
_IN_PIXELS = N_("in pixels"), N_("in voxels")
_ACCURACY = N_("pixel accuracy"), N_("voxel accuracy")
_LEFT_OUT = (
    N_("Pixels that are left out, and in no cell: {pixels:,}."),
    N_("Voxels that are left out, and in no cell: {pixels:,}."),
)
_WITHOUT_CLASS = (
    N_("Pixels with no predicted class, which are misses: {pixels:,}."),
    N_("Voxels with no predicted class, which are misses: {pixels:,}."),
)
_MISSED = (
    N_("“{name}” gets no class in {amount} of {total} pixels."),
    N_("“{name}” gets no class in {amount} of {total} voxels."),
)
_CONFUSED = (
    N_("“{name}” is taken for “{other}” in {amount} of {total} pixels."),
    N_("“{name}” is taken for “{other}” in {amount} of {total} voxels."),
)
_DECISIONS = {
    "dataset_json": N_(
        "The classes are named by the dataset.json beside the truth. --names takes its place."
    ),
    "truth": N_(
        "The truth's label ids are read as Cityscapes' 19 train ids. --ignore-label=none scores "
        "all of its classes."
    ),
    "predictions": N_("The predictions' label ids are read as Cityscapes' 19 train ids."),
    "black_and_white": N_(
        "The maps are black and white, and are read as two classes. With --ignore-label, each "
        "whole number is a class."
    ),
    "white_is_a_class": N_(
        "255 is a class, as one of some grey levels or of higher numbers. --ignore-label=255 "
        "leaves it out."
    ),
}
_UNITS = {
    "mm": N_("Distances are in mm, and NSD allows {tolerance:g} mm."),
    "pixels": N_("Distances are in pixels, and NSD allows {tolerance:g}."),
}
_DISTANCES = ("hd", "hd95", "assd")
_MEANS = ("miou", "mean_dice", "frequency_weighted_iou")
_AVERAGES = {
    "macro": {"iou": "miou", "dice": "mean_dice"},
    "weighted": {"iou": "frequency_weighted_iou"},
}


class SegmentationViews(TaskViews):
    """The heading, tables and tiles of a segmenter's report."""

    title = N_("Segmentation report")
    options = SegmentationOptions

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        if self.settings["ignore_label"] == WHITE and not document["inputs"]["ignored_pixels"]:
            # The default is worth a line of the heading only where it leaves something out.
            self.settings = {**self.settings, "ignore_label": None}

    @property
    def _of_volumes(self) -> bool:
        return bool(self.settings.get("volumes"))

    def opening(self) -> str:
        return _("Segmentation: {sizes}", sizes=phrases(self._sizes()))

    def truth_size(self) -> str:
        return " · ".join(self._sizes())

    def reading(self) -> str:
        if kind := self.settings.get("cityscapes_files"):
            return _("The truth is read from Cityscapes' {kind} files.", kind=kind)
        if kind := self.settings.get("truth_format"):
            return _(
                "The truth is drawn from its shapes ({format}), on the background 0.", format=kind
            )
        return ""

    def decisions(self) -> Iterator[str]:
        decided = [
            *self.settings.get("cityscapes_label_ids", ()),
            *filter(self.settings.get, _DECISIONS),
        ]
        return (_(Message(_DECISIONS[key])) for key in decided)

    def facts(self) -> list[str]:
        settings, inputs, facts = self.settings, self.document["inputs"], []
        if inputs.get("reoriented"):
            facts.append(
                _(
                    "Predictions whose axes are flipped or swapped to fit the truth, as the "
                    "headers say: {count:,}.",
                    count=inputs["reoriented"],
                )
            )
        if settings["resize"] and not self._of_volumes:
            facts.append(
                ngettext(
                    "{count:,} prediction is resized to its truth, by nearest neighbour.",
                    "{count:,} predictions are resized to their truth, by nearest neighbour.",
                    inputs["resized"],
                )
            )
        return super().facts() + facts

    def sections(self, matrix: MatrixView, details: bool) -> Iterator[Section]:
        accuracies = {
            _(_ACCURACY[self._of_volumes]): format_rate(self.document["accuracy"]),
            self.title_of("mean_accuracy"): format_rate(self.summary["mean_accuracy"]),
        }
        overlaps = self.figures({key: self.summary[key] for key in _MEANS})
        blocks: list[Block] = [overlaps, Figures(accuracies), self._coverage()]
        if (name := self.settings.get("foreground")) is not None:
            own = self.figures({key: self.summary[key] for key in ("dice", "iou")})
            blocks[:0] = own, _("Dice and IoU are those of the foreground, “{name}”.", name=name)
        if self._of_volumes:
            # A table for a paper takes the sections by their keys.
            yield self.cases_section("summary")
        title = _("All voxels together") if self._of_volumes else _("Summary")
        yield Section("summary", title, blocks)
        yield from self.best_threshold_section()
        # At beta 1, the F-score is Dice.
        keys = ["support", "iou", "dice", "precision", "recall"]
        table = self.class_table(keys + ["f_score"] * (self.settings["beta"] != 1))
        remark = _(_IN_PIXELS[self._of_volumes])
        yield Section("classes", _("Classes"), [table, *self._footnotes()], remark)
        if "cases" in self.document and not self._of_volumes:
            yield self.cases_section("classes")
        yield Section("matrix", "", [matrix])
        if details and not self._of_volumes:
            yield self.worst_images_section(self.document["worst_images"])
        if details and "cases" in self.document:
            yield self.worst_cases_section()

    def tiles(self) -> Iterator[Tile]:
        on_either_side, with_truth = (
            ngettext("mean of {count:,} class", "mean of {count:,} classes", classes)
            for classes in self._class_counts()
        )
        summary = {key: format_rate(value) for key, value in self.summary.items()}
        if self._of_volumes:
            yield from self._case_tiles()
            yield Tile("mIoU", summary["miou"], _("of all voxels, with the background"))
            return
        if (name := self.settings.get("foreground")) is not None:
            whose = _("of the foreground, “{name}”", name=name)
            yield from (Tile(self.title_of(key), summary[key], whose) for key in ("dice", "iou"))
        yield Tile("mIoU", summary["miou"], on_either_side)
        yield Tile(_("Mean Dice"), summary["mean_dice"], on_either_side)
        yield Tile(_("Pixel accuracy"), format_rate(self.document["accuracy"]), _("of all pixels"))
        yield Tile(_("Mean accuracy"), summary["mean_accuracy"], with_truth)
        weighted = summary["frequency_weighted_iou"]
        yield Tile(_("Weighted IoU"), weighted, _("by each class's true pixels"))
        if "cases" in self.document:
            yield from islice(self._case_tiles(), 2)

    def terms(self) -> dict[str, Term]:
        by_case = _CASE_TERMS if "cases" in self.document else {}
        return super().terms() | as_terms(_TERMS | by_case)

    def mistake_sentences(self) -> dict[str, str]:
        own = {"missed": _(_MISSED[self._of_volumes]), "confused": _(_CONFUSED[self._of_volumes])}
        return super().mistake_sentences() | own

    def average_metrics(self, average: str) -> Mapping[str, float | None]:
        return {key: self.summary[name] for key, name in _AVERAGES.get(average, {}).items()}

    def best_threshold_section(self) -> Iterator[Section]:
        if best := self.document["best_threshold"]:
            metric = "Dice" if self.settings["beta"] == 1 else self.title_of("f_score")
            title = _(
                "Best {metric} at the mask threshold {threshold}",
                metric=metric,
                threshold=best["score_text"],
            )
            remark = _("in use: {threshold}", threshold=f"{self.settings['mask_threshold']:g}")
            yield Section("best_threshold", title, [rates_there(best, metric)], remark)

    def worst_images_section(self, images: Iterable[Mapping[str, Any]]) -> Section:
        rows = [
            [
                str(row["image"]),
                *("-" if row[side] is None else str(row[side]) for side in ("truth", "predicted")),
                format_count(row["errors"]),
                *(format_rate(row[key]) for key in ("accuracy", "miou")),
            ]
            for row in images
        ]
        keys = ("image", "truth", "predicted", "errors", "accuracy", "miou")
        table = TextTable(list(map(self.title_of, keys)), rows, names=3)
        remark = _("with the largest mistake of each")
        return Section("worst_images", _("Images with the most wrong pixels"), [table], remark)

    def cases_section(self, key: str) -> Section:
        """Give the means by case, and each class's spread over the cases."""
        rows = [row for row in self.document["case_classes"] if row["cases"]]
        dice: dict[str, list[float]] = {}
        for case in self.document["cases"]:
            dice.setdefault(case["class"], []).append(case["dice"])

        def table(counts: Sequence[str], main: str, others: Sequence[str]) -> TextTable:
            keys = main, f"{main}_sd", f"{main}_median", *others
            texts = [
                [
                    row["class"],
                    *(format_count(row[key]) for key in counts),
                    *(_case_text(key, row[key]) for key in keys),
                ]
                for row in rows
            ]
            header = ("class", *counts, main, "sd", "median", *others)
            spreads = [dice[row["class"]] for row in rows if main == "dice"]
            return TextTable(list(map(self.title_of, header)), texts, spreads=spreads)

        notes = [
            _("Each class has its mean over the cases that hold it on either side."),
            _(_UNITS[self.settings["unit"]], tolerance=self.settings["tolerance"]),
        ]
        missed, invented = (self.document[f"{kind}_structures"] for kind in ("missed", "invented"))
        if missed or invented:
            notes.append(
                _(
                    "Structures that are missed: {missed:,}, or invented: {invented:,}. Each has "
                    "Dice 0, and the whole case's diagonal as its distances.",
                    missed=missed,
                    invented=invented,
                )
            )
        blocks: list[Block] = [
            Figures({tile.title: tile.value for tile in self._case_tiles()}),
            table(("cases", "missed", "invented"), "dice", ["iou"]),
            table((), "hd95", ("hd", "assd", "nsd")),
            sentences(notes),
        ]
        return Section(key, _("Case by case"), blocks)

    def worst_cases_section(self, *pictures: Block) -> Section:
        keys = ("dice", "hd95", "nsd", "truth_volume", "predicted_volume")
        rows = [
            [row["case"], row["class"], *(_case_text(key, row[key]) for key in keys)]
            for row in self.document["worst_cases"]
        ]
        header = ("case", "class", *keys[:3], "truth", "predicted")
        unit = "ml" if self._of_volumes else "mm²" if self.settings["unit"] == "mm" else _("pixels")
        remark = _("lowest Dice first; sizes in {unit}", unit=unit)
        table = TextTable(list(map(self.title_of, header)), rows, names=2)
        return Section("worst_cases", _("Worst cases"), [*pictures, table], remark)

    def box_plot(self, cases: Cases, key: str) -> Bars:
        measure = self.title_of(key) + f" ({self._unit})" * (key in _DISTANCES)
        title = _("{metric} of each case", metric=self.title_of(key))
        return Bars(title, measure, cases.names, cases.grid(key), per_class=key not in _DISTANCES)

    @property
    def _unit(self) -> str:
        return "mm" if self.settings["unit"] == "mm" else _("px")

    def _case_tiles(self) -> Iterator[Tile]:
        classes = sum(row["cases"] > 0 for row in self.document["case_classes"])
        note = ngettext("mean of {count:,} class", "mean of {count:,} classes", classes)
        for key in MAIN_FIGURES:
            value = self.summary[f"case_{key}"]
            unit = f" {self._unit}" if key in _DISTANCES and value is not None else ""
            yield Tile(self.title_of(f"case_{key}"), _case_text(key, value) + unit, note)

    def _sizes(self) -> list[str]:
        images, pixels = (self.document["inputs"][key] for key in ("images", "pixels"))
        classes = ngettext("{count:,} class", "{count:,} classes", len(self.document["classes"]))
        if self._of_volumes:
            cases = ngettext("{count:,} case", "{count:,} cases", images)
            return [cases, ngettext("{count:,} voxel", "{count:,} voxels", pixels), classes]
        return [
            ngettext("{count:,} image", "{count:,} images", images),
            ngettext("{count:,} pixel", "{count:,} pixels", pixels),
            classes,
        ]

    def _class_counts(self) -> tuple[int, int]:
        """Count the classes on either side, and those in the truth."""
        with_truth = sum(row["support"] > 0 for row in self.document["classes"])
        return self.document["macro"]["classes"], with_truth

    def _coverage(self) -> str:
        on_either_side, with_truth = self._class_counts()
        total = len(self.document["classes"])
        overlaps = _(
            "mIoU and mean Dice cover the classes in the truth or the predictions: {covered:,} of "
            "{total:,}.",
            covered=on_either_side,
            total=total,
        )
        accuracy = _("Mean accuracy covers those in the truth: {covered:,}.", covered=with_truth)
        return sentences([overlaps, accuracy * (with_truth < on_either_side)])

    def _footnotes(self) -> Iterator[Block]:
        inputs, classes = self.document["inputs"], self.document["classes"]
        if any((row["precision"] is None) != (row["recall"] is None) for row in classes):
            yield self.dash_note()
        if ignored := inputs["ignored_pixels"]:
            yield _(_LEFT_OUT[self._of_volumes], pixels=ignored)
        if missed := inputs["missed_pixels"]:
            yield _(_WITHOUT_CLASS[self._of_volumes], pixels=missed)


def _case_text(key: str, value: float | None) -> str:
    is_rate = key.partition("_")[0] in ("dice", "iou", "nsd")
    return format_rate(value, 3 if is_rate else 2)
