"""A panoptic evaluation, fed batch by batch."""

from dataclasses import replace
from typing import Any, Self

from hitmiss.base.categorical import sort_keys
from hitmiss.base.errors import InputError, counted
from hitmiss.formats.segmentation.panoptic import side_in_memory
from hitmiss.inputs.batches import Accumulator, ItemStore, requires_keywords
from hitmiss.inputs.options import init_with_options
from hitmiss.metrics.confusion import sum_by
from hitmiss.panoptic.evaluate import evaluate_overlaps
from hitmiss.panoptic.options import SegmentOptions
from hitmiss.panoptic.overlaps import Overlaps, count_overlaps
from hitmiss.panoptic.result import PanopticResult
from hitmiss.segmentation.accumulator import checked_ids
from hitmiss.segmentation.pairs import pair_maps


class PanopticAccumulator(Accumulator):
    """Collects a panoptic segmenter's batches, and evaluates them as `evaluate_panoptic` would.

    It keeps the segments' overlaps and no pixel, so its HTML report lists them without pictures.

    Examples:
        >>> import numpy as np
        >>> image = np.array([[1, 1, 0]]), [{"id": 1, "category_id": 0}]
        >>> state = PanopticAccumulator(names=["person"])
        >>> state.update(targets=[image], predictions=[image])
        >>> state.compute().summary["pq"]
        1.0
    """

    _task = "panoptic"

    _options: SegmentOptions

    @init_with_options(SegmentOptions)
    def __init__(self, options: SegmentOptions) -> None:
        """Start with no images."""
        self._options = options
        self.reset()

    def reset(self) -> None:
        """Forget every image, and keep the options."""
        self._store = ItemStore[Overlaps](_true_segments, _predicted_content)

    @requires_keywords("update(targets=truth, predictions=outputs)")
    def update(self, *, targets: Any, predictions: Any, ids: Any = None) -> None:
        """Count a batch. One that is refused changes nothing.

        Args:
            targets: One image, a list of images or a dict of id to image. An image is a map of
                segment ids with its `segments_info`, as `evaluate_panoptic` takes it.
            predictions: The predicted images, in any of those forms.
            ids: A number or a text per image. An id that comes again counts once.
        """
        truth = side_in_memory(targets, "targets")
        pairs = list(pair_maps(truth, side_in_memory(predictions, "predictions")))
        keys: list[Any] = [None if truth.names is None else pair.key for pair in pairs]
        keys = keys if ids is None else checked_ids(ids, len(pairs))
        self._store.add(zip(keys, map(count_overlaps, pairs), strict=True))

    def compute(self) -> PanopticResult:
        """Evaluate the images so far. The state stays, and no other rank is asked.

        Returns:
            What `evaluate_panoptic` gives for all batches together. Images with ids are sorted.
        """
        if not (items := self._store.items):
            raise InputError("There are no label maps to evaluate. Call update first.")
        images = {key: items[key] for key in sort_keys(items)}
        result = evaluate_overlaps(images, self._options, in_training=True)
        result = replace(result, warnings=self._store.warnings())
        return result._settled(self._options, in_training=True)

    def __repr__(self) -> str:
        return f"<PanopticAccumulator: {counted(len(self._store), 'image')}>"

    def _merge(self, other: Self) -> None:
        self._store.add(list(other._store), other._store.disputed)

    def _contents(self) -> dict[str, Any]:
        images = [(key, tuple(image)) for key, image in self._store]
        return {"images": images, "disputed": sort_keys(self._store.disputed)}

    def _restore(self, state: dict[str, Any]) -> None:
        PanopticAccumulator.__init__(self, **state["options"])
        images = ((key, Overlaps(*image)) for key, image in state["images"])
        self._store.add(images, state["disputed"])


def _true_segments(image: Overlaps) -> tuple[bytes, bytes]:
    return image.truth.tobytes(), sum_by(image.counts[0] + 1, image.counts[2], 0).tobytes()


def _predicted_content(image: Overlaps) -> tuple[bytes, bytes]:
    return image.predicted.tobytes(), image.counts.tobytes()
