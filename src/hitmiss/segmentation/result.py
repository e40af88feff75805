"""A segmenter's result: views of every image's pixel counts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import Key, keys_at
from hitmiss.base.errors import InputError
from hitmiss.base.language import N_, Message, _
from hitmiss.formats.segmentation.files import image_name
from hitmiss.inputs.images import KeyList
from hitmiss.inputs.options import Score
from hitmiss.metrics import rates
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.resampling import ClassVerdictRule, Metric, Resampler
from hitmiss.metrics.weak_spots import Feature, Items
from hitmiss.report.table import Table
from hitmiss.report.views import Bars, Example, ExampleList, ModelView, Section
from hitmiss.results.itemized import ImageResult
from hitmiss.results.views import TaskViews
from hitmiss.results.weak_spots import Outcomes
from hitmiss.segmentation.cases import Cases
from hitmiss.segmentation.counts import ImageCells
from hitmiss.segmentation.examples import MapImages, MapSources, PixelExamples
from hitmiss.segmentation.views import SegmentationViews

_WORST_IMAGES = 20
_FOUND_ABOVE_IOU = 0.5
_CLASS_METRICS: dict[str, rates.Formula] = {
    "iou": rates.iou,
    "dice": rates.f_score,
    "precision": rates.precision,
    "recall": rates.recall,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SegmentationResult(ImageResult):
    """What `evaluate_segmentation` returns. Its counts are pixels.

    Attributes:
        beta: The beta of the F-scores that it reports.
        warnings: What may be wrong with the input, each with a `code` and a `message`.

    Examples:
        >>> import hitmiss as hm
        >>> result = hm.evaluate_segmentation([[0, 0, 1, 1]], [[0, 1, 1, 1]])
        >>> result.confusion().counts.tolist()
        [[1, 1], [0, 2]]
        >>> result.per_class()["iou"].round(3).tolist()
        [0.5, 0.667]
    """

    task: ClassVar[str] = "segmentation"
    _views: ClassVar[type[TaskViews]] = SegmentationViews

    _cells: ImageCells
    _cases: Cases | None = None
    _input_settings: Mapping[str, Any]
    """The settings that say how the maps were read."""
    _sources: MapSources | None = None
    _pixels_by_level: Ints | None = None
    """For probabilities: the true background's and foreground's pixels by predicted level."""

    @property
    def labels(self) -> list[Key]:
        return list(self._cells.labels)

    @property
    def images(self) -> list[Key]:
        """The images' names, or their positions from 0 if they have none."""
        return list(self._cells.images)

    @property
    def summary(self) -> dict[str, float]:
        """`miou`, `mean_dice`, `frequency_weighted_iou` and `mean_accuracy`.

        With two classes, the foreground's `dice` and `iou` come before them. The pixel accuracy is
        `confusion().accuracy`.

        Volumes lead with `case_dice`, `case_hd95`, `case_assd` and `case_nsd`: each class's mean
        over the cases, and then the mean of those. Flat maps that have `per_case` end with them.
        """
        return self._summary(self._matrix._per_class)

    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> ConfusionMatrix:
        """Count the pixels of all images, by true and predicted class.

        Args:
            score: Only None, since label maps have no threshold.
            zero_division: What an undefined rate counts as inside an average: 0, 1, or NaN to
                leave its class out.

        Returns:
            The matrix. It has a background only if the model gave some pixels no class.
        """
        if score is not None:
            self._checked_score(score)
        return self._matrix if zero_division == 0 else self._cells.matrix(zero_division)

    def per_class(self) -> Table:
        """List each class's figures. One that neither side has is NaN.

        Returns:
            The columns `class`, `support` (its true pixels), `iou`, `dice`, `precision` and
            `recall`. If the classes have figures by case, also their means, such as `case_dice`.
        """
        counts = self._matrix._per_class
        metrics = {name: formula(counts) for name, formula in _CLASS_METRICS.items()}
        metrics |= self._case_means()
        return Table({"class": self.labels, "support": counts.tp + counts.fn, **metrics})

    def per_case(self) -> Table:
        """List the figures of each class or region in each case that has it on either side.

        Volumes always have them. Flat maps need `details`, `spacing`, `tolerance` or `regions`.

        Returns:
            The columns `case`, `class`, `dice`, `iou`, `hd`, `hd95`, `assd`, `nsd`, `truth_volume`
            and `predicted_volume`. Distances are in mm, and volumes in ml. Flat maps have areas in
            mm² instead, and without a spacing both are in pixels.
        """
        if self._cases is None:
            raise InputError(
                "These maps were not measured case by case. Evaluate them with --details=True."
            )
        return self._cases.case_table(self.images)

    def per_image(self) -> Table:
        """List each image's figures, most wrong pixels first.

        Returns:
            The columns `image`, `errors` (its wrong pixels), `pixels`, `accuracy`, `miou` (over the
            classes that it has on either side), and `truth` and `predicted` of its largest mistake.
        """
        table = self._cells.image_table()
        return table[np.argsort(-table["errors"], kind="stable")]

    def examples(self, *, truth: Key | None, predicted: Key | None) -> Table:
        """List the images with pixels in one cell of the matrix, most such pixels first.

        Args:
            truth: The cell's true class.
            predicted: The cell's predicted class, or None for the pixels that got no class.

        Returns:
            The columns `image`, `count`, and `share` of the image's pixels of that true class.
        """
        cells = self._cells
        row, column = (
            len(cells.labels) if label is None else self._find_class(label)
            for label in (truth, predicted)
        )
        rows = np.flatnonzero((cells.truth == row) & (cells.predicted == column))
        rows = rows[np.argsort(-cells.pixels[rows], kind="stable")]
        images = keys_at(cells.images, cells.image[rows])
        shares = cells.shares_of_truth(rows)
        return Table({"image": images, "count": cells.pixels[rows], "share": shares})

    def __getstate__(self) -> dict[str, Any]:
        """Keep the counts, without the caller's maps."""
        return super().__getstate__() | {"_sources": None}

    @cached_property
    def _matrix(self) -> ConfusionMatrix:
        return self._cells.matrix()

    def _summary(self, counts: rates.Counts, uses: Ints | None = None) -> dict[str, float]:
        """Average over the classes on either side; for the accuracy, over those in the truth."""
        overlaps, dice, pooled = rates.iou(counts), rates.f_score(counts), {}
        if (foreground := self._cells.foreground) is not None:
            # These come first, since the means flatter a foreground with the background's figures.
            pooled = {"dice": float(dice[foreground]), "iou": float(overlaps[foreground])}
        pooled |= {
            "miou": rates.average(overlaps),
            "mean_dice": rates.average(dice),
            "frequency_weighted_iou": rates.average(overlaps, counts.tp + counts.fn),
            "mean_accuracy": rates.average(rates.recall(counts)),
        }
        by_case = self._cases.summary(uses) if self._cases else {}
        return by_case | pooled if self._cells.are_volumes else pooled | by_case

    def _case_means(self, uses: Ints | None = None) -> dict[str, Floats]:
        """Give each class its means by case, unless regions have them. The background has NaN."""
        if self._cases is None or "regions" in self._input_settings:
            return {}
        position = {name: row for row, name in enumerate(self._cases.names)}
        rows = [position.get(label, -1) for label in self._cells.labels]
        return {key: np.append(one, np.nan)[rows] for key, one in self._cases.means(uses).items()}

    def _checked_score(self, score: Score) -> Score:
        raise InputError(
            "A segmenter's result has no threshold, since each pixel has one class. For one "
            "class's probabilities, evaluate again with --mask-threshold."
        )

    def _describe_best_threshold(self) -> dict[str, Any] | None:
        if self._pixels_by_level is None or not self._pixels_by_level[1].any():
            return None
        # From the level 255 down to 1, so that of equals the highest wins.
        fp, tp = self._pixels_by_level[:, :0:-1].cumsum(axis=1)
        counts = rates.Counts(tp, fp, self._pixels_by_level[1].sum() - tp)
        best = int(np.argmax(f_scores := rates.f_score(counts, self.beta)))
        score = 1 - best / len(tp)
        return {
            "score": score,
            # Rounded down, it still keeps this level and no lower one.
            "score_text": f"{math.floor(1000 * score + 1e-6) / 1000:g}",
            "precision": rates.precision(counts)[best],
            "recall": rates.recall(counts)[best],
            "f_score": f_scores[best],
        }

    @cached_property
    def _image_names(self) -> KeyList:
        bare: dict[Key, str] = {key: image_name(key) for key in self.images if isinstance(key, str)}
        return KeyList(dict.fromkeys(self.images), Message("the truth"), bare)

    def _holds_attributes(self, truth: Path) -> bool:
        return False

    def _canonical_name(self, name: Any) -> Any:
        is_own = not isinstance(name, str) or name in self._image_names.keys
        return name if is_own else image_name(name)

    def _on_items(self, positions: list[int]) -> Self:
        """Take some images. The warnings about the input stay with the whole."""
        cells, cases = self._cells.on_images(positions), self._cases
        cases = cases and cases.on_images(positions)
        return replace(self, _cells=cells, _cases=cases, _pixels_by_level=None, warnings=())

    def _settings(self) -> dict[str, Any]:
        return dict(self._input_settings)

    def _class_metrics(self) -> dict[str, Array]:
        table = self.per_class()
        return {"iou": table["iou"], "dice": table["dice"], **self._case_means()}

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        cells = self._cells
        inputs = {
            "images": len(cells.images),
            "pixels": matrix.total,
            "ignored_pixels": cells.sizes.prod(axis=1).sum() - matrix.total,
            "missed_pixels": cells.pixels[cells.predicted == len(cells.labels)].sum(),
            "reoriented" if cells.are_volumes else "resized": cells.was_fitted.sum(),
        }
        keys: dict[str, Any] = {"inputs": inputs}
        if self._cases is not None:
            classes = self._cases.structure_table()
            keys |= {f"{key}_structures": classes[key].sum() for key in ("missed", "invented")}
            keys |= {"case_classes": classes, "cases": self.per_case()}
            keys["worst_cases"] = keys["cases"][self._cases.worst()[:_WORST_IMAGES]]
        return keys | ({"worst_images": self._worst_images()} if details else {})

    def _worst_images(self) -> Table:
        return self.per_image()[:_WORST_IMAGES]

    def _tables(self) -> Iterator[tuple[str, Table]]:
        yield "images", self.per_image()
        if self._cases is not None:
            yield "cases", self.per_case()
            yield "case_classes", self._cases.structure_table()

    def _resampler(self) -> Resampler:
        """Judge a volume's structures by case, and a flat map's classes by all their pixels."""
        cells = self._cells
        cases = self._cases if cells.are_volumes else None

        def measure(uses: Ints) -> Floats:
            counts = cells.class_counts(uses)
            accuracy = rates.ratio(counts.tp.sum(), counts.tp.sum() + counts.fn.sum())
            pooled = (formula(counts) for formula in _CLASS_METRICS.values())
            by_class = cases.means(uses).values() if cases else pooled
            return np.concatenate([[*self._summary(counts, uses).values(), accuracy], *by_class])

        keys, labels = (cases.means(), cases.names) if cases else (_CLASS_METRICS, self.labels)
        metrics: list[Metric] = [(name, None) for name in (*self.summary, "accuracy")]
        metrics += [(name, label) for name in keys for label in labels]
        main, beside = ("case_dice", ["case_hd95"]) if cases else ("iou", ["precision", "recall"])
        held = (
            cases.structure[cases.has_truth] if cases else cells.regions.label[self._true_regions]
        )
        images = np.bincount(held, minlength=len(labels)).tolist()
        judging = ClassVerdictRule(main, dict(zip(labels, images, strict=True)), beside)
        return Resampler(len(cells.images), metrics, measure, judging)

    @cached_property
    def _true_regions(self) -> Ints:
        """The regions with true pixels, in an order that does not depend on the predictions."""
        image, label, counts = self._cells.regions
        rank = np.argsort(np.argsort(np.array(list(map(str, self.labels))), kind="stable"))
        rows = np.flatnonzero(counts.tp + counts.fn)
        return rows[np.lexsort((rank[label[rows]], image[rows]))]

    def _truth_items(self) -> tuple[Table, Flags]:
        """List each class on each image. It is found if most of it overlaps, as an object is."""
        cells, rows = self._cells, self._true_regions
        image, label, counts = cells.regions
        items = {
            "image": keys_at(cells.images, image[rows]),
            "truth": keys_at(cells.labels, label[rows]),
            "pixels": (counts.tp + counts.fn)[rows],
        }
        return Table(items), rates.iou(counts)[rows] > _FOUND_ABOVE_IOU

    def _weak_spot_outcomes(self) -> list[Outcomes]:
        """Give the IoU of each class on each image that has it. Of two, the foreground's alone."""
        cells, (image, label, counts) = self._cells, self._cells.regions
        rows = self._true_regions
        rows = rows if cells.foreground is None else rows[label[rows] == cells.foreground]
        size = Feature((counts.tp + counts.fn)[rows] ** (1 / cells.sizes.shape[1]))
        items = Items(rates.iou(counts)[rows], label[rows], image[rows], {"size": size})
        show = PixelExamples(cells, self._sources).of_regions
        amount = N_("{count:,} regions on {images:,} images")
        return [Outcomes("iou", items, amount, lambda some: show(rows[some]))]

    def _truth_examples(self, rows: Ints) -> list[Example]:
        return PixelExamples(self._cells, self._sources).of_regions(self._true_regions[rows])

    def _images(self) -> MapImages | None:
        return None if self._sources is None else MapImages(self._cells, self._sources)

    def _model_view(self, views: TaskViews) -> ModelView:
        assert isinstance(views, SegmentationViews)
        model, overlaps = super()._model_view(views), self.per_class()["iou"]
        examples, cases = PixelExamples(self._cells, self._sources), self._cases
        bars = {"iou": lambda: Bars(_("IoU per class"), "IoU", self.labels, overlaps, True)}
        if cases is not None and len(cases.image):
            bars |= {f"case_{key}": partial(views.box_plot, cases, key) for key in ("dice", "hd95")}

        def sections() -> Iterator[Section]:
            yield from views.best_threshold_section()
            if cases is not None:
                rows, caption = cases.worst(), _("Look at them, lowest Dice first")
                listed = ExampleList(
                    "cases", caption, len(rows), lambda part: examples.of_cases(cases, rows[part])
                )
                yield views.cases_section("cases")
                yield views.worst_cases_section(listed)
            if not self._cells.are_volumes:
                yield views.worst_images_section(self._worst_images())

        return model._replace(examples=examples, bars=bars, sections=lambda: list(sections()))
