"""A detector's evaluation, fed batch by batch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Array, running_total
from hitmiss.base.coded import Coded, Key, keys_at, sort_keys
from hitmiss.base.errors import InputError, Notice, announce, counted, require_choice, sample
from hitmiss.detection.inputs.batches import (
    PREDICTION_ROW,
    TRUTH_ROW,
    Batch,
    end_to_end,
    read_batch,
)
from hitmiss.detection.inputs.checks import check_columns
from hitmiss.detection.inputs.diagnosis import diagnose
from hitmiss.detection.inputs.join import join
from hitmiss.detection.inputs.scene import Scene
from hitmiss.detection.protocols.options import DEFAULT_CAP, make_protocol
from hitmiss.detection.protocols.rules import SizeRange
from hitmiss.detection.result import DEFAULT_SCORE, DetectionResult, evaluate_scene
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.names import read_names
from hitmiss.formats.options import Names
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.layouts import BOX_FORMATS
from hitmiss.metrics.rates import checked_beta
from hitmiss.results.accumulator import Accumulator
from hitmiss.results.result import Score, plain_score


class _Image(NamedTuple):
    """Packed rows. As bytes they cost little per image, and compare in one step."""

    truths: bytes
    predictions: bytes


class DetectionAccumulator(Accumulator):
    """Collects a detector's batches, and evaluates them as `evaluate_detection` would.

    Args:
        box_format: How both sides write a box, as for `Boxes`.
        names: Class id to name, a list of names for the ids 0, 1, 2..., or a file of them.

    The other keywords are those of `evaluate_detection`.

    >>> state = DetectionAccumulator(protocol="voc")
    >>> state.update(
    ...     targets=[{"boxes": [[0, 0, 9, 9], [20, 0, 29, 9]], "labels": [1, 1]}],
    ...     predictions=[{"boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [0.9]}],
    ... )
    >>> state.compute().summary
    {'ap': 0.5}
    """

    _task = "detection"

    def __init__(
        self,
        *,
        box_format: str = "xyxy",
        names: Names | None = None,
        protocol: str = "coco",
        iou: float = 0.5,
        max_detections: int | None = DEFAULT_CAP,
        iou_thresholds: Sequence[float] | None = None,
        size_ranges: Mapping[str, SizeRange] | None = None,
        score: Score = DEFAULT_SCORE,
        beta: float = 1.0,
    ) -> None:
        require_choice("box_format", box_format, BOX_FORMATS)
        rules = make_protocol(protocol, iou, max_detections, iou_thresholds, size_ranges)
        self._protocol = rules
        self._options = {
            "box_format": box_format,
            "names": None if names is None else read_names(names),
            "protocol": protocol,
            "iou": rules.iou,
            "max_detections": None if max_detections is None else int(max_detections),
            "iou_thresholds": None if iou_thresholds is None else rules.ap_ious,
            "size_ranges": None if size_ranges is None else dict(rules.named_sizes),
            "score": plain_score(score),
            "beta": checked_beta(beta),
        }
        self.reset()

    def reset(self) -> None:
        """Forget every image, and keep the options."""
        self._images: dict[Key, _Image] = {}
        self._codes: dict[Key, int] = {}
        self._has_ids = False
        self._disputed: set[Key] = set()

    def update(
        self, *, targets: Iterable[Mapping[str, Any]], predictions: Iterable[Mapping[str, Any]]
    ) -> None:
        """Add a batch, copying what is needed. A batch that is refused changes nothing.

        Args:
            targets: For each image `boxes` (N, 4) and `labels` (N,); optionally `image_id`,
                and `iscrowd`, `difficult` and `area`, each (N,).
            predictions: For the same images `boxes` (M, 4), `labels` (M,) and `scores` (M,).
        """
        batch = read_batch(targets, predictions)
        self._require_named(batch)
        self._add(batch)

    def compute(self) -> DetectionResult:
        """The full result for the images so far. The state stays, and no other rank is asked."""
        score, beta = self._options["score"], self._options["beta"]
        result = evaluate_scene(self._scene(), self._protocol, score=score, beta=beta)
        announce(result.warnings)
        return result

    def __repr__(self) -> str:
        images = counted(len(self._images), "image")
        return f"<DetectionAccumulator: {images}, {self._protocol.name}>"

    def _merge(self, other: Self) -> None:
        self._add(other._as_batch())
        self._disputed |= other._disputed

    def _contents(self) -> dict[str, Any]:
        return {
            "images": self._as_batch()._asdict(),
            "disputed": sort_keys(self._disputed),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        DetectionAccumulator.__init__(self, **state["options"])
        self._add(Batch(**state["images"]))
        self._disputed.update(state["disputed"])

    def _require_named(self, batch: Batch) -> None:
        names = self._options["names"]
        new = [label for label in batch.labels if label not in self._codes]
        unnamed = [at for at in new if names and at not in names and at not in names.values()]
        if unnamed:
            raise InputError(
                f"{batch.first_use(unnamed[0])}, labels: {unnamed[0]!r} is not among the names, "
                f"whose ids are {sample(names, 10)}. A list of names counts from 0; give a dict "
                "to number the classes otherwise."
            )

    def _add(self, batch: Batch) -> None:
        """All of the batch, or on an error none of it."""
        ids = self._ids_for(batch)
        new_labels = [label for label in batch.labels if label not in self._codes]
        codes = self._codes | {key: at for at, key in enumerate(new_labels, len(self._codes))}
        recoded = np.array([codes[label] for label in batch.labels], np.int32)
        truths = _per_image(batch.truths, batch.truth_counts, recoded)
        predictions = _per_image(batch.predictions, batch.prediction_counts, recoded)
        added: dict[Key, _Image] = {}
        disputed = set()
        for key, image in zip(ids, map(_Image, truths, predictions), strict=True):
            earlier = added.get(key) or self._images.get(key, image)
            if earlier != image:
                image = _one_of(key, earlier, image, list(codes))
                disputed.add(key)
            added[key] = image
        self._images |= added
        self._disputed |= disputed
        self._codes, self._has_ids = codes, self._has_ids or any(at is not None for at in batch.ids)

    def _ids_for(self, batch: Batch) -> Sequence[Key]:
        """Images without ids are numbered as they arrive."""
        ids = [key for key in batch.ids if key is not None]
        some_have = ids or self._has_ids
        some_lack = len(ids) < len(batch.ids) or (self._images and not self._has_ids)
        if some_have and some_lack:
            raise InputError(
                f"Some images have an image_id ({sample(ids or self._images)}) and some have none. "
                "Give one for every image, or for none."
            )
        return ids or range(len(self._images), len(self._images) + len(batch.ids))

    def _as_batch(self) -> Batch:
        images = self._images.values()
        return Batch(
            list(self._images) if self._has_ids else [None] * len(images),
            list(self._codes),
            *end_to_end([image.truths for image in images], TRUTH_ROW),
            *end_to_end([image.predictions for image in images], PREDICTION_ROW),
        )

    def _scene(self) -> Scene:
        batch, names = self._as_batch(), self._options["names"]
        marks = {name: batch.truths[name].copy() for name in ("area", "iscrowd", "difficult")}
        scores = batch.predictions["score"].copy()
        true = self._columns("targets", batch.truths, batch.truth_counts, names=names, **marks)
        found = self._columns(
            "predictions", batch.predictions, batch.prediction_counts, scores=scores
        )
        scene = join(true, found)
        notices = (
            *diagnose(scene, true, found),
            *scene.notices,
            *_disputed_notices(self._disputed),
        )
        return replace(scene, notices=notices)

    def _columns(self, side: str, rows: Array, counts: Array, **more: Any) -> ObjectColumns:
        ids = tuple(self._images)
        origin = Origin(
            side,
            unit="box",
            files=[f"{side}, image {key!r}" for key in ids],
            first_rows=running_total(counts)[:-1].tolist(),
        )
        columns = ObjectColumns(
            origin=origin,
            images=Coded(np.repeat(np.arange(len(ids)), counts), ids),
            labels=_used_labels(rows["label"], list(self._codes)),
            shapes=UprightBoxes(rows["box"].copy(), self._options["box_format"]),
            **more,
        )
        return check_columns(columns)


def _per_image(rows: Array, counts: Array, recoded: Array) -> list[bytes]:
    rows = rows.copy()
    rows["label"] = recoded[rows["label"]]
    return [rows[start:end].tobytes() for start, end in pairwise(running_total(counts).tolist())]


def _used_labels(codes: Array, labels: Sequence[Key]) -> Coded:
    """The same column whatever the order in which the labels first came."""
    column = Coded(codes.astype(np.int64), tuple(labels))
    used = sort_keys(column.used())
    return Coded(column.positions_in(used), tuple(used))


def _one_of(key: Key, first: _Image, second: _Image, labels: Sequence[Key]) -> _Image:
    """Of two runs on one image, the same one whichever came first."""
    if first.truths != second.truths:
        raise InputError(
            f"The image_id {key!r} came twice, with different targets. Give each image its own "
            "id across all batches and ranks, and leave random transforms out of validation."
        )

    def content(image: _Image) -> tuple[bytes, bytes, str]:
        rows = np.frombuffer(image.predictions, PREDICTION_ROW)
        classes = keys_at(labels, rows["label"]).tolist()
        return rows["box"].tobytes(), rows["score"].tobytes(), repr(classes)

    return max(first, second, key=content)


def _disputed_notices(images: set[Key]) -> tuple[Notice, ...]:
    message = (
        f"{counted(len(images), 'image')} came more than once with different predictions "
        f"({sample(sort_keys(images))}), and one set counts for each. That is harmless where a "
        "sampler pads its shards; between epochs, call reset()."
    )
    return (Notice("repeated-image", message),) if images else ()
