"""What a segmenter's reports say."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hitmiss.base.language import N_, Message, _, ngettext, phrases, sentences
from hitmiss.base.text import format_count, format_rate
from hitmiss.report.views import Block, Figures, MatrixView, Section, Term, TextTable, Tile
from hitmiss.results.views import TaskViews, as_terms, rates_there
from hitmiss.segmentation.options import SegmentationOptions

_TERMS = {
    "support": (N_("How many pixels truly have a class."), "TP + FN"),
    "iou": (N_("How much a class's true and predicted pixels overlap."), "TP / (TP + FP + FN)"),
    "dice": (N_("The same overlap on a kinder scale. It equals F1."), "2·TP / (2·TP + FP + FN)"),
    "miou": (
        N_("The mean IoU of the classes in the truth or the predictions; likewise mean Dice."),
        N_("Σ IoU / classes"),
    ),
    "frequency_weighted_iou": (
        N_("The mean IoU in which classes with more pixels count more."),
        N_("Σ IoU · support / Σ support"),
    ),
    "mean_accuracy": (
        N_("The mean recall of the classes in the truth."),
        N_("Σ recall / classes"),
    ),
}
_DECISIONS = {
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
_MEANS = ("miou", "mean_dice", "frequency_weighted_iou")
_AVERAGES = {
    "macro": {"iou": "miou", "dice": "mean_dice"},
    "weighted": {"iou": "frequency_weighted_iou"},
}


class SegmentationViews(TaskViews):
    """The heading, tables and tiles of a segmenter's report."""

    title = N_("Segmentation report")
    options = SegmentationOptions
    missed_sentence = N_("“{name}” gets no class in {amount} of {total} pixels.")
    confused_sentence = N_("“{name}” is taken for “{other}” in {amount} of {total} pixels.")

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
        if settings["resize"]:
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
            _("pixel accuracy"): format_rate(self.document["accuracy"]),
            self.title_of("mean_accuracy"): format_rate(self.summary["mean_accuracy"]),
        }
        overlaps = self.figures({key: self.summary[key] for key in _MEANS})
        blocks: list[Block] = [overlaps, Figures(accuracies), self._coverage()]
        if (name := self.settings.get("foreground")) is not None:
            own = self.figures({key: self.summary[key] for key in ("dice", "iou")})
            blocks[:0] = own, _("Dice and IoU are those of the foreground, “{name}”.", name=name)
        yield Section("summary", _("Summary"), blocks)
        yield from self.best_threshold_section()
        # At beta 1, the F-score is Dice.
        keys = ["support", "iou", "dice", "precision", "recall"]
        table = self.class_table(keys + ["f_score"] * (self.settings["beta"] != 1))
        yield Section("classes", _("Classes"), [table, *self._footnotes()], _("in pixels"))
        yield Section("matrix", "", [matrix])
        if details:
            yield self.worst_images_section(self.document["worst_images"])

    def tiles(self) -> Iterator[Tile]:
        on_either_side, with_truth = (
            ngettext("mean of {count:,} class", "mean of {count:,} classes", classes)
            for classes in self._class_counts()
        )
        summary = {key: format_rate(value) for key, value in self.summary.items()}
        if (name := self.settings.get("foreground")) is not None:
            for key in ("dice", "iou"):
                yield Tile(
                    self.title_of(key), summary[key], _("of the foreground, “{name}”", name=name)
                )
        yield Tile("mIoU", summary["miou"], on_either_side)
        yield Tile(_("Mean Dice"), summary["mean_dice"], on_either_side)
        yield Tile(_("Pixel accuracy"), format_rate(self.document["accuracy"]), _("of all pixels"))
        yield Tile(_("Mean accuracy"), summary["mean_accuracy"], with_truth)
        weighted = summary["frequency_weighted_iou"]
        yield Tile(_("Weighted IoU"), weighted, _("by each class's true pixels"))

    def terms(self) -> dict[str, Term]:
        return super().terms() | as_terms(_TERMS)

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

    def _sizes(self) -> list[str]:
        inputs = self.document["inputs"]
        return [
            ngettext("{count:,} image", "{count:,} images", inputs["images"]),
            ngettext("{count:,} pixel", "{count:,} pixels", inputs["pixels"]),
            ngettext("{count:,} class", "{count:,} classes", len(self.document["classes"])),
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
            yield _("A dash is undefined, and counts as 0 in an average of precision or recall.")
        if ignored := inputs["ignored_pixels"]:
            yield _("Pixels that are left out, and in no cell: {pixels:,}.", pixels=ignored)
        if missed := inputs["missed_pixels"]:
            yield _("Pixels with no predicted class, which are misses: {pixels:,}.", pixels=missed)
