"""A segmenter's evaluation, fed batch by batch."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.coded import Key, encode, sort_keys
from hitmiss.base.errors import InputError, announce, counted
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.rates import checked_beta
from hitmiss.results.accumulator import Accumulator, disputed_notices, showing_call
from hitmiss.segmentation.assemble import assemble
from hitmiss.segmentation.pairs import CountedImage, pair_maps
from hitmiss.segmentation.result import SegmentationResult
from hitmiss.segmentation.rules import PixelRules
from hitmiss.segmentation.sides import SideReader

if TYPE_CHECKING:
    from hitmiss.formats.class_map import ClassMap


class SegmentationAccumulator(Accumulator):
    """Collects a segmenter's batches, and evaluates them as `evaluate_segmentation` would.

    It keeps each image's counts and no pixel, so its HTML report lists images without drawing them.

    Args:
        names: A list of names for the values 0, 1, 2..., a dict of value to name, or a file of
            either. Any other value is then an error.
        ignore_label: Pixels with this true value are left out, and predicting it is a miss. None
            counts every pixel. "auto" is 255, unless that has a name or all maps together turn out
            to be black and white.
        reduce_zero_label: Whether the truth's 0 is left out, and its other values drop by one.
        resize: Whether to scale a prediction of another size to its truth, by nearest neighbour.
        class_map: Old class to new class, or a file of that. Classes with one new name merge. None
            drops a class, which then acts as the ignore label does.
        beta: How much more recall matters than precision in the F-score.

    Examples:
        >>> state = SegmentationAccumulator()
        >>> state.update(targets=[[[0, 1], [1, 1]]], predictions=[[[0, 0], [1, 1]]])
        >>> state.compute().confusion().accuracy
        0.75
    """

    _task = "segmentation"

    def __init__(
        self,
        *,
        names: Any = None,
        ignore_label: int | str | None = "auto",
        reduce_zero_label: bool = False,
        resize: bool = False,
        class_map: "ClassMap | None" = None,
        beta: float = 1.0,
    ) -> None:
        self._rules = PixelRules.checked(names, ignore_label, reduce_zero_label, resize, class_map)
        self._options = {**asdict(self._rules), "beta": checked_beta(beta)}
        self.reset()

    def reset(self) -> None:
        """Forget every image, and keep the options."""
        self._unnamed: list[CountedImage] = []
        self._by_id: dict[Key, CountedImage] = {}
        self._disputed: set[Key] = set()

    @showing_call("update(targets=masks, predictions=outputs)")
    def update(self, *, targets: Any, predictions: Any, ids: Any = None) -> None:
        """Count a batch. One that is refused changes nothing.

        Args:
            targets: The true label maps: an array or tensor of (N, H, W) or (H, W), a list of maps,
                or a dict of image id to map.
            predictions: The predicted maps in any of those forms, or class scores, (N, C, H, W).
            ids: A number or a text per image. An id that comes again counts once.
        """
        with ExitStack() as opened:
            reader = SideReader(self._rules.colours, "utf-8", opened)
            truth = reader.read(targets, "targets")
            pairs = pair_maps(truth, reader.read(predictions, "predictions", truth))
            images = [pair.counted(self._rules) for pair in pairs]
        if ids is None and truth.names is not None:
            self._add(images)
            return
        keys = [None] * len(images) if ids is None else _checked_ids(ids, len(images))
        self._add([image._replace(key=key) for image, key in zip(images, keys, strict=True)])

    def compute(self) -> SegmentationResult:
        """Evaluate the images so far. The state stays, and no other rank is asked.

        Returns:
            What `evaluate_segmentation` gives for all batches together. Images with ids are sorted.
        """
        images = self._unnamed + [self._by_id[key] for key in sort_keys(self._by_id)]
        if not images:
            raise InputError("There are no label maps to evaluate. Call update first.")

        def place(row: int, side: int) -> str:
            key = row if self._unnamed else images[row].key
            return f"The {'prediction' if side else 'target'} of the image {key!r}"

        result = assemble(images, self._rules, self._options["beta"], place)
        result = replace(result, warnings=(*result.warnings, *disputed_notices(self._disputed)))
        announce(result.warnings)
        return result

    def __repr__(self) -> str:
        return f"<SegmentationAccumulator: {counted(len(self._all()), 'image')}>"

    def _merge(self, other: Self) -> None:
        self._add(other._all())
        self._disputed |= other._disputed

    def _contents(self) -> dict[str, Any]:
        images = self._all()
        return {
            "ids": [image.key for image in images],
            "disputed": sort_keys(self._disputed),
            "sizes": [image.shape for image in images],
            "was_resized": [image.was_resized for image in images],
            "lengths": [image.counts.shape[1] for image in images],
            "counts": np.hstack([np.empty((3, 0), np.int64), *(one.counts for one in images)]),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._options = dict(state["options"])
        self._rules = PixelRules(
            **{key: one for key, one in self._options.items() if key != "beta"}
        )
        self.reset()
        counts = np.split(state["counts"], np.cumsum(state["lengths"], dtype=int), axis=1)[:-1]
        rows = zip(state["ids"], state["sizes"], state["was_resized"], counts, strict=True)
        self._add([CountedImage(key, size, resized, one) for key, size, resized, one in rows])
        self._disputed = set(state.get("disputed", ()))

    def _all(self) -> list[CountedImage]:
        return [*self._unnamed, *self._by_id.values()]

    def _add(self, images: Sequence[CountedImage]) -> None:
        """All of them, or on an error none."""
        unnamed = [image for image in images if image.key is None]
        new: dict[Key, CountedImage] = {}
        disputed = set()
        for image in images:
            if image.key is not None:
                first = new.setdefault(image.key, self._by_id.get(image.key, image))
                if np.array_equal(first.counts, image.counts):
                    continue
                disputed.add(image.key)
                if _true_pixels(first.counts) != _true_pixels(image.counts):
                    raise InputError(
                        f"The id {image.key!r} came twice, with different targets. Give each image "
                        "its own id across all batches and ranks."
                    )
        if (unnamed and self._by_id) or (new and self._unnamed):
            raise InputError("Some batches have ids and some have none. Give ids always, or never.")
        self._unnamed += unnamed
        self._by_id |= new
        self._disputed |= disputed


def _checked_ids(ids: Any, images: int) -> list[Any]:
    keys: list[Any] = encode(ids if np.ndim(ids) else [ids], "ids").decode().tolist()
    if len(keys) != images:
        raise InputError(f"ids has {counted(len(keys), 'value')} for {counted(images, 'image')}.")
    return keys


def _true_pixels(counts: Ints) -> dict[int, int]:
    values, position = np.unique(counts[0], return_inverse=True)
    return dict(
        zip(values.tolist(), sum_by(position, counts[2], len(values)).tolist(), strict=True)
    )
