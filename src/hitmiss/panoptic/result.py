"""A panoptic result: views of what became of every segment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import Key, keys_at
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message, _
from hitmiss.inputs.images import KeyList
from hitmiss.inputs.options import Score
from hitmiss.metrics.confusion import ConfusionMatrix, count_cells
from hitmiss.metrics.rates import average
from hitmiss.metrics.resampling import ClassVerdictRule, Metric, Resampler
from hitmiss.metrics.weak_spots import Feature, Items
from hitmiss.panoptic.classes import Classes
from hitmiss.panoptic.examples import SegmentExamples, SegmentImages, SegmentSources
from hitmiss.panoptic.matching import Outcomes
from hitmiss.panoptic.views import QUALITIES, PanopticViews
from hitmiss.report.table import Table
from hitmiss.report.views import Bars, Example, ModelView
from hitmiss.results import weak_spots
from hitmiss.results.itemized import ImageResult
from hitmiss.results.views import TaskViews

_WORST_IMAGES = 20
_OUTCOMES = {
    "hit": "hits",
    "confused": "confused",
    "missed": "missed",
    "false alarm": "false_alarms",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PanopticResult(ImageResult):
    """What `evaluate_panoptic` returns. Its counts are segments.

    Attributes:
        beta: The beta of the F-scores that it reports.
        warnings: What may be wrong with the input, each with a `code` and a `message`.
    """

    task: ClassVar[str] = "panoptic"
    _views: ClassVar[type[TaskViews]] = PanopticViews

    _outcomes: Outcomes
    _classes: Classes
    _keys: list[Key]
    _left_out: Mapping[str, Ints]
    """How many segments of each image are in no cell, by the reason."""
    _input_settings: Mapping[str, Any]
    _file_names: Mapping[Key, Key]
    _sources: SegmentSources | None = None

    @property
    def labels(self) -> list[Key]:
        return list(self._classes.labels)

    @property
    def images(self) -> list[Key]:
        """The images' ids, or their positions from 0 if they have none."""
        return list(self._keys)

    @property
    def summary(self) -> dict[str, float]:
        """`pq`, `sq` and `rq`, and then each with `_things` and `_stuff`.

        Each is a mean over the classes with a hit, a miss or a false alarm, and NaN without any.
        """
        return self._summary(self._qualities)

    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> ConfusionMatrix:
        """Count the segments by true and predicted class. Each class's F1 is its RQ.

        Args:
            score: Only None, since segments have no threshold.
            zero_division: What an undefined rate counts as inside an average: 0, 1, or NaN to
                leave its class out.

        Returns:
            The matrix, with a background for the misses and the false alarms.
        """
        if score is not None:
            self._checked_score(score)
        return ConfusionMatrix._from_cells(
            count_cells(self._outcomes.truth, self._outcomes.predicted, len(self.labels) + 1),
            self.labels,
            background=True,
            zero_division=zero_division,
            averaged=~np.isnan(self._qualities["pq"]),
        )

    def per_class(self) -> Table:
        """List each class's figures. One that neither side has is NaN.

        Returns:
            The columns `class`, `tp`, `fp`, `fn`, `pq`, `sq`, `rq`, and `kind`, which is "things",
            "stuff", or None where nothing says.
        """
        counts = dict(zip(("tp", "fp", "fn"), self.confusion()._per_class, strict=False))
        return Table({"class": self.labels, **counts, **self._class_metrics()})

    def outcomes(self) -> Table:
        """List what became of each segment, but for crowds and ignored predictions.

        Returns:
            The columns `image`, `file_name`, `outcome` ("hit", "confused", "missed" or "false
            alarm"), `truth`, `predicted`, the segments' `truth_id` and `predicted_id`, `pixels`
            (the truth's, or else the prediction's) and `iou`. Without a partner, `iou` is the best
            with any segment of the same class.
        """
        outcomes, labels = self._outcomes, self.labels
        return Table(
            {
                **self._image_columns(outcomes.image),
                "outcome": keys_at(list(_OUTCOMES), self._kinds),
                "truth": keys_at(labels, outcomes.truth),
                "predicted": keys_at(labels, outcomes.predicted),
                "truth_id": _or_none(outcomes.truth_id, outcomes.truth < len(labels)),
                "predicted_id": _or_none(outcomes.predicted_id, outcomes.predicted < len(labels)),
                "pixels": outcomes.pixels,
                "iou": outcomes.iou,
            }
        )

    def per_image(self) -> Table:
        """List each image's counts, most errors first.

        Returns:
            The columns `image`, `file_name`, `errors`, `hits`, `confused`, `missed` and
            `false_alarms`.
        """
        counts = np.zeros((len(_OUTCOMES), len(self._keys)), np.int64)
        np.add.at(counts, (self._kinds, self._outcomes.image), 1)
        columns = self._image_columns(np.arange(len(self._keys))) | {"errors": counts[1:].sum(0)}
        table = Table(columns | dict(zip(_OUTCOMES.values(), counts, strict=True)))
        return table[np.argsort(-table["errors"], kind="stable")]

    def examples(self, *, truth: Key | None, predicted: Key | None) -> Table:
        """List the segments in one cell of the matrix, largest first.

        Args:
            truth: The cell's true class, or None for the false alarms.
            predicted: The cell's predicted class, or None for the misses.

        Returns:
            Those rows of `outcomes`.
        """
        row, column = (
            len(self.labels) if label is None else self._find_class(label)
            for label in (truth, predicted)
        )
        outcomes = self._outcomes
        rows = np.flatnonzero((outcomes.truth == row) & (outcomes.predicted == column))
        return self.outcomes()[rows[np.argsort(-outcomes.pixels[rows], kind="stable")]]

    def __getstate__(self) -> dict[str, Any]:
        """Keep the outcomes, without the caller's maps."""
        return super().__getstate__() | {"_sources": None}

    @cached_property
    def _qualities(self) -> dict[str, Floats]:
        return self._outcomes.qualities(len(self.labels))

    @cached_property
    def _kinds(self) -> Ints:
        """Each outcome's position among the `_OUTCOMES`."""
        rows, columns, background = self._outcomes.truth, self._outcomes.predicted, len(self.labels)
        return np.select([rows == columns, columns == background, rows == background], [0, 2, 3], 1)

    def _summary(self, qualities: Mapping[str, Floats]) -> dict[str, float]:
        is_thing = self._classes.is_thing
        kinds: dict[str, Any] = {"": ..., "_things": is_thing == 1, "_stuff": is_thing == 0}
        return {
            key + kind: average(values[chosen])
            for kind, chosen in kinds.items()
            for key, values in qualities.items()
        }

    def _image_columns(self, images: Ints) -> dict[str, Array]:
        files = [self._file_names.get(key, "") for key in self._keys]
        return {"image": keys_at(self._keys, images), "file_name": keys_at(files, images)}

    def _checked_score(self, score: Score) -> Score:
        raise InputError("A panoptic result has no threshold, since each pixel has one segment.")

    @cached_property
    def _image_names(self) -> KeyList:
        return KeyList(dict.fromkeys(self._keys), Message("the truth"), self._file_names)

    def _on_items(self, positions: list[int]) -> Self:
        """Take some images. The warnings about the input stay with the whole."""
        outcomes = self._outcomes.take(np.flatnonzero(np.isin(self._outcomes.image, positions)))
        return replace(
            self,
            _outcomes=outcomes._replace(image=np.searchsorted(positions, outcomes.image)),
            _keys=[self._keys[position] for position in positions],
            _left_out={key: counts[positions] for key, counts in self._left_out.items()},
            warnings=(),
        )

    def _settings(self) -> dict[str, Any]:
        return dict(self._input_settings)

    def _class_metrics(self) -> dict[str, Array]:
        return {**self._qualities, "kind": keys_at(["stuff", "things"], self._classes.is_thing)}

    def _task_keys(self, matrix: Any, details: bool) -> dict[str, Any]:
        inputs = {key: counts.sum() for key, counts in self._left_out.items()}
        worst = {"worst_images": self.per_image()[:_WORST_IMAGES]} if details else {}
        return {"inputs": {"images": len(self._keys), **inputs}, **worst}

    def _tables(self) -> Iterator[tuple[str, Table]]:
        yield "outcomes", self.outcomes()
        yield "images", self.per_image()

    def _resampler(self) -> Resampler:
        outcomes, labels = self._outcomes, self.labels
        # Without things or without stuff, their figures are undefined in every resample.
        keys = [key for key, value in self.summary.items() if key in QUALITIES or value == value]

        def measure(uses: Ints) -> Floats:
            qualities = outcomes.qualities(len(labels), uses)
            summary = self._summary(qualities)
            return np.concatenate([[summary[key] for key in keys], *qualities.values()])

        metrics: list[Metric] = [(key, None) for key in keys]
        metrics += [(key, label) for key in QUALITIES for label in labels]
        present = np.unique(outcomes.image * (len(labels) + 1) + outcomes.truth) % (len(labels) + 1)
        images = dict(zip(labels, np.bincount(present, None, len(labels)).tolist(), strict=False))
        judging = ClassVerdictRule("pq", images, ("sq", "rq"))
        return Resampler(len(self._keys), metrics, measure, judging, len(outcomes.image))

    def _truth_items(self) -> tuple[Table, Flags]:
        rows, table = np.flatnonzero(self._outcomes.truth < len(self.labels)), self.outcomes()
        items = {key: table[key] for key in ("image", "file_name", "truth", "pixels")}
        return Table(items | {"truth_id": self._outcomes.truth_id})[rows], self._kinds[rows] == 0

    def _weak_spot_outcomes(self) -> list[weak_spots.Outcomes]:
        """Give the true segments, whose rows come first."""
        true = self._outcomes.take(np.flatnonzero(self._outcomes.truth < len(self.labels)))
        size, objects = Feature(np.sqrt(true.pixels)), weak_spots.objects_per_image(true.image)
        is_hit = (true.truth == true.predicted).astype(float)
        items = Items(is_hit, true.truth, true.image, {"size": size, "objects": objects})
        return [weak_spots.Outcomes("recall", items, weak_spots.OBJECTS, self._truth_examples)]

    def _truth_examples(self, rows: Ints) -> list[Example]:
        return list(self._examples.describe(rows))

    @cached_property
    def _examples(self) -> SegmentExamples:
        return SegmentExamples(self._outcomes, self._keys, self._classes, self._sources)

    def _images(self) -> SegmentImages | None:
        return self._sources and SegmentImages(self._keys, self._file_names, self._sources)

    def _model_view(self, views: TaskViews) -> ModelView:
        bars = partial(Bars, _("PQ per class"), "PQ", self.labels, self._qualities["pq"], True)
        model = super()._model_view(views)
        return model._replace(
            examples=self._examples,
            bars={"pq": bars},
            sections=lambda: [views.worst_images_section(self.per_image()[:_WORST_IMAGES])],
        )


def _or_none(ids: Ints, is_given: Flags) -> Array:
    return np.where(is_given, ids.astype(object), np.array(None))
