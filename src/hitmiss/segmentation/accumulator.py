"""A segmenter's evaluation, fed batch by batch."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np

from hitmiss.base.categorical import encode, sort_keys
from hitmiss.base.errors import InputError, counted
from hitmiss.formats.io.temporary import copying_pipes
from hitmiss.formats.segmentation.names import ClassNames
from hitmiss.formats.segmentation.sides import SideReader
from hitmiss.inputs.batches import Accumulator, ItemStore, requires_keywords
from hitmiss.inputs.options import init_with_options
from hitmiss.metrics.confusion import sum_by
from hitmiss.segmentation.classes import PixelRules
from hitmiss.segmentation.counts import CountedImage, require_one_kind
from hitmiss.segmentation.evaluate import evaluate_counts
from hitmiss.segmentation.options import PixelOptions, checked_spacing
from hitmiss.segmentation.pairs import pair_maps
from hitmiss.segmentation.result import SegmentationResult


class SegmentationAccumulator(Accumulator):
    """Collects a segmenter's batches, and evaluates them as `evaluate_segmentation` would.

    It keeps each image's counts and no pixel, so its HTML report lists images without drawing them.

    Examples:
        >>> state = SegmentationAccumulator()
        >>> state.update(targets=[[[0, 1], [1, 1]]], predictions=[[[0, 0], [1, 1]]])
        >>> state.compute().confusion().accuracy
        0.75
    """

    _task = "segmentation"
    _state_version = 2

    _options: PixelOptions

    @init_with_options(PixelOptions)
    def __init__(self, options: PixelOptions) -> None:
        """Start with no images."""
        self._options, self._rules = options, PixelRules(options)
        self.reset()

    def reset(self) -> None:
        """Forget every image, and keep the options."""
        self._store = ItemStore[CountedImage](_true_pixels, _predicted_content)

    @requires_keywords("update(targets=masks, predictions=outputs)")
    def update(
        self, *, targets: Any, predictions: Any, ids: Any = None, spacing: Any = None
    ) -> None:
        """Count a batch. One that is refused changes nothing.

        Args:
            targets: The true label maps: an array or tensor of (N, H, W) or (H, W), a list of maps,
                or a dict of image id to map.
            predictions: The predicted maps in any of those forms, one class's probabilities, or
                class scores, (N, C, H, W).
            ids: A number or a text per image. An id that comes again counts once.
            spacing: The millimetres along each axis in this batch, in place of the accumulator's.
                With three, the maps are volumes: (N, D, H, W), and scores (N, C, D, H, W).
        """
        rules = self._rules
        if spacing is not None:
            rules = PixelRules(replace(self._options, spacing=checked_spacing(spacing)))
        with copying_pipes(), ExitStack() as opened:
            reader = SideReader(rules.colours, rules.options.encoding, opened, rules.options.axes)
            truth = reader.read(targets, "targets")
            pairs = pair_maps(truth, reader.read(predictions, "predictions", truth))
            images = [pair.count_pixels(rules) for pair in pairs]
        first = list(islice(self._store.items.values(), 1))
        require_one_kind(first + images, lambda row: f"targets[{row - len(first)}]")
        keys: list[Any] = [None if truth.names is None else image.key for image in images]
        self._store.add(
            zip(keys if ids is None else checked_ids(ids, len(images)), images, strict=True)
        )

    def compute(self) -> SegmentationResult:
        """Evaluate the images so far. The state stays, and no other rank is asked.

        Returns:
            What `evaluate_segmentation` gives for all batches together. Images with ids are sorted.
        """
        items = self._store.items
        images = [items[key]._replace(key=key) for key in sort_keys(items)]
        if not images:
            raise InputError("There are no label maps to evaluate. Call update first.")
        result, _classes = evaluate_counts(images, self._rules, in_training=True)
        result = replace(result, warnings=(*result.warnings, *self._store.warnings()))
        # What 255 seems to be depends on the batches so far, and on what an untrained model gives.
        options = replace(self._options, allow=(*(self._options.allow or ()), "ignore-label"))
        return result._settled(options, in_training=True)

    def __repr__(self) -> str:
        return f"<SegmentationAccumulator: {counted(len(self._store), 'image')}>"

    def _merge(self, other: Self) -> None:
        self._store.add(list(other._store), other._store.disputed)

    def _contents(self) -> dict[str, Any]:
        images, names = self._store.items.values(), self._options.names
        return {
            "options": vars(self._options) | {"names": names.names, "colours": names.colours},
            "ids": [key for key, _image in self._store],
            "disputed": sort_keys(self._store.disputed),
            "sizes": [image.shape for image in images],
            "was_resized": [image.was_fitted for image in images],
            "edge_pixels": [image.edge_pixels for image in images],
            "palettes": [image.palettes for image in images],
            "spacings": [image.spacing for image in images],
            "measured": [image.measured for image in images],
            "lengths": [image.counts.shape[1] for image in images],
            "counts": np.hstack([np.empty((3, 0), np.int64), *(one.counts for one in images)]),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        options = dict(state["options"])
        options["names"] = ClassNames(options["names"], options.pop("colours"))
        options["class_map"] = options["class_map"] or None
        SegmentationAccumulator.__init__(self, **options)
        counts = np.split(state["counts"], np.cumsum(state["lengths"], dtype=int), axis=1)[:-1]
        since_version_2 = "edge_pixels", "palettes", "spacings", "measured"
        later = [state[name] for name in since_version_2 if name in state]
        images = map(
            CountedImage, state["ids"], state["sizes"], state["was_resized"], counts, *later
        )
        self._store.add(zip(state["ids"], images, strict=True), state.get("disputed", ()))


def checked_ids(ids: Any, images: int) -> list[Any]:
    keys: list[Any] = encode(ids if np.ndim(ids) else [ids], "ids").decode().tolist()
    if len(keys) != images:
        raise InputError(
            "{name} has {values} for {items}.",
            name="ids",
            values=counted(len(keys), "value"),
            items=counted(images, "image"),
        )
    return keys


def _true_pixels(image: CountedImage) -> dict[int, int]:
    counts = image.counts
    values, position = np.unique(counts[0], return_inverse=True)
    return dict(
        zip(values.tolist(), sum_by(position, counts[2], len(values)).tolist(), strict=True)
    )


def _predicted_content(image: CountedImage) -> tuple[bytes, bool, list[tuple[float, ...]]]:
    return image.counts.tobytes(), image.was_fitted, sorted((image.measured or {}).values())
