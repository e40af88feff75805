"""A detector's evaluation, fed batch by batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hitmiss.base.coded import Key, keys_at, sort_keys
from hitmiss.base.errors import InputError, Notice, counted, require_choice, sample
from hitmiss.base.progress import shows_progress
from hitmiss.detection.evaluate import checked_offset, evaluate_detection, read_truth
from hitmiss.detection.inputs.batches import ImagePair, read_batch, read_predicted_batch
from hitmiss.detection.inputs.boxes import Boxes
from hitmiss.detection.inputs.checks import check_columns
from hitmiss.detection.inputs.federated import for_protocol
from hitmiss.detection.inputs.geometries import Sigmas, checked_sigmas, in_geometry
from hitmiss.detection.inputs.memory.rows import PackedImage, RowReader, SideFacts, row_type
from hitmiss.detection.inputs.memory.side import PackedSide
from hitmiss.detection.inputs.narrowing import Classes, make_narrowing
from hitmiss.detection.inputs.seen_images import seen_images, unseen_notice, without_images
from hitmiss.detection.inputs.stored_truth import are_same, from_plain, to_plain
from hitmiss.detection.protocols.options import DEFAULT_CAP, DEFAULT_SCORE, make_protocol
from hitmiss.detection.protocols.rules import Protocol, SizeRange
from hitmiss.detection.result import DetectionResult
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.images import parse_size
from hitmiss.formats.names import read_names
from hitmiss.formats.options import Names, PathLike
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT
from hitmiss.metrics.rates import checked_beta
from hitmiss.results.accumulator import Accumulator, disputed_notices, showing_call
from hitmiss.results.result import Score, plain_score

_SIDES = ("targets", "predictions")


class DetectionAccumulator(Accumulator):
    """Collects a detector's batches, and evaluates them as `evaluate_detection` would.

    Args:
        truth: The whole truth, from `read_truth` or as anything that it reads. `update` then
            takes predictions alone, and the images that it has seen are evaluated.
        box_format: How the dicts of both sides write a box, as for `Boxes`.
        names: Class id to name, a list of names for the ids 0, 1, 2..., or a file of them.
        images: The folder of images, for their sizes and for pictures in reports. The images'
            ids must be their file names, unless `truth` has those.
        class_map: As in `evaluate_detection`. Its old names, like those of `classes`, must have
            come by `compute`, or be declared by `names` or `truth`.
        geometry: What is scored: "box", "mask", "rotated" or "keypoints".
        sigmas: For keypoints, how far off each joint may be. By default COCO's for 17 joints.
        protocol: The rules of matching and of AP, as in `evaluate_detection`.
        iou: The IoU threshold of the matrix, counts and curves.
        max_detections: The protocol's cap. None lifts it.
        iou_thresholds: The thresholds that AP averages over, in place of the protocol's.
        size_ranges: Name to (low, high) area, in place of COCO's small, medium and large.
        classes: The only classes to keep. "truth" keeps those that the truth has.
        class_agnostic: Whether all classes count as one, named "object".
        min_size: Objects with less area than a square of this side, in pixels, are ignored.
        score: The score threshold of the report: a number (by default 0.25), or class to number.
        beta: How much more recall matters than precision in the F-score.
        class_offset: Added to the predictions' class numbers.
        image_size: (width, height) or "640x480", for images whose size nothing else gives.

    Examples:
        >>> state = DetectionAccumulator(protocol="voc")
        >>> state.update(
        ...     targets=[{"boxes": [[0, 0, 9, 9], [20, 0, 29, 9]], "labels": [1, 1]}],
        ...     predictions=[{"boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [0.9]}],
        ... )
        >>> state.compute().summary
        {'ap': 0.5}
    """

    _task = "detection"
    _state_version = 2

    def __init__(
        self,
        *,
        truth: Any = None,
        geometry: str | None = None,
        sigmas: Sigmas | None = None,
        box_format: str = "xyxy",
        names: Names | None = None,
        protocol: str = "coco",
        iou: float = 0.5,
        max_detections: int | None = DEFAULT_CAP,
        iou_thresholds: Sequence[float] | None = None,
        size_ranges: Mapping[str, SizeRange] | None = None,
        class_map: PathLike | Mapping[Any, Any] | None = None,
        classes: Classes | None = None,
        class_agnostic: bool = False,
        min_size: float | None = None,
        score: Score = DEFAULT_SCORE,
        beta: float = 1.0,
        class_offset: int | None = None,
        images: PathLike | None = None,
        image_size: tuple[float, float] | str | None = None,
    ) -> None:
        require_choice("box_format", box_format, NUMBERS_IN_LAYOUT)
        rules = make_protocol(
            protocol,
            iou,
            max_detections,
            iou_thresholds,
            size_ranges,
            geometry=geometry,
            min_size=min_size,
        )
        _require_supported(rules, has_truth=truth is not None)
        if images is not None and not Path(images).is_dir():
            raise InputError(f"images must be a folder, and there is none at {images}.")
        narrowing = make_narrowing(class_map, classes, class_agnostic)
        cap = rules.max_detections or max_detections
        self._options = {
            "geometry": rules.geometry,
            "sigmas": None if sigmas is None else checked_sigmas(sigmas),
            "box_format": box_format,
            "names": None if names is None else read_names(names),
            "protocol": protocol,
            "iou": rules.iou,
            "max_detections": None if cap is None else int(cap),
            "iou_thresholds": None if iou_thresholds is None else rules.ap_ious,
            "size_ranges": None if size_ranges is None else dict(rules.named_sizes),
            "class_map": narrowing.class_map or None,
            "classes": narrowing.classes or None,
            "class_agnostic": narrowing.class_agnostic,
            "min_size": None if min_size is None else float(min_size),
            "score": plain_score(score),
            "beta": checked_beta(beta),
            "class_offset": checked_offset(class_offset),
            "image_size": None if image_size is None else parse_size(image_size),
        }
        # These two change no figure, so states that differ in them still merge.
        self._chosen_geometry = geometry
        self._image_folder = None if images is None else str(Path(images).absolute())
        self._truth: ObjectColumns | None = None
        if truth is not None:
            read = read_truth(truth, geometry=rules.geometry, names=names, images=images)
            self._truth = read._columns
        self.reset()
        # A truth that lacks what is needed is refused now, and not after an epoch.
        true, found = self._columns()
        for_protocol(in_geometry(true, found, rules.geometry, sigmas)[0], rules)

    def reset(self) -> None:
        """Forget every image, and keep the options and the truth."""
        self._sides = PackedSide(predictions=False), PackedSide(predictions=True)
        self._codes: dict[Key, int] = {}
        self._has_ids = False
        self._disputed: set[Key] = set()

    @showing_call("update(targets=target, predictions=preds)")
    def update(self, *, targets: Any = None, predictions: Any) -> None:
        """Add a batch, copying what is needed. A batch that is refused changes nothing.

        Each side is a list with an item for each image, or a dict from image id to that item.
        An item is a dict, or an object of Hugging Face, Ultralytics or supervision.

        Args:
            targets: For each image `boxes` (N, 4) and `labels` (N,); `masks` or `keypoints` for
                those geometries; optionally `image_id`, and `iscrowd`, `difficult` and `area`,
                each (N,). Left out if the accumulator has its `truth`.
            predictions: For the same images `boxes` (M, 4), `labels` (M,) and `scores` (M,), and
                `masks` or `keypoints`.
        """
        if (targets is None) == (self._truth is None):
            raise InputError(
                "Give the truth once: to each update(targets=, predictions=), or as a whole to "
                "DetectionAccumulator(truth=)."
            )
        codes = dict(self._codes)
        true, found = (self._reader(side, codes) for side in range(2))
        if self._truth is None:
            batch = list(read_batch(targets, predictions, (true, found)))
        else:
            batch = list(read_predicted_batch(predictions, found))
            if not self._has_ids:
                # The first batch shows a wrong kind of id. To ask for each would cost too much.
                seen_images(self._truth, [pair.key for pair in batch if pair.key is not None])
        self._add(batch, (true.facts, found.facts), codes)

    @shows_progress("Evaluating")
    def compute(self) -> DetectionResult:
        """Evaluate the images so far. The state stays, and no other rank is asked.

        Returns:
            The same result as `evaluate_detection` gives.
        """
        options: dict[str, Any] = self._options | {"geometry": self._chosen_geometry}
        del options["box_format"]
        true, found = self._columns()
        notices: tuple[Notice, ...] = ()
        if self._image_folder is None or Path(self._image_folder).is_dir():
            options["images"] = self._image_folder
        else:
            message = f"The folder of images, {self._image_folder}, is no longer there."
            notices += (Notice("images-not-found", message),)
        if self._truth is None:
            del options["names"]
        elif len(seen := seen_images(true, found.images.values)) < len(true.images.values):
            notices += (unseen_notice(true, seen, "gather"),)
            options["subset"] = found.images.values or None
            true = true if seen else without_images(true)
        found = replace(found, notices=(*found.notices, *notices))
        return evaluate_detection(Boxes._from_columns(true), Boxes._from_columns(found), **options)

    def __repr__(self) -> str:
        images = counted(len(self._sides[0]), "image")
        return f"<DetectionAccumulator: {images}, {self._options['protocol']}>"

    def _merge(self, other: Self) -> None:
        if not are_same(self._truth, other._truth):
            raise InputError("The accumulators differ in truth. Create them with the same one.")
        true, found = (
            own.facts.joined(theirs.facts, f"The other accumulator's {name}")
            for own, theirs, name in zip(self._sides, other._sides, _SIDES, strict=True)
        )
        codes = dict(self._codes)
        recoded = np.array([codes.setdefault(key, len(codes)) for key in other._codes], np.int32)
        ids = [key if other._has_ids else None for key in other._sides[0].ids]
        batch = map(ImagePair, ids, *(side.recoded(recoded) for side in other._sides))
        self._add(list(batch), (true, found), codes)
        self._disputed |= other._disputed

    def _contents(self) -> dict[str, Any]:
        return {
            "ids": self._sides[0].ids,
            "has_ids": self._has_ids,
            "labels": list(self._codes),
            "sides": [side.to_state() for side in self._sides],
            "disputed": sort_keys(self._disputed),
            "chosen_geometry": self._chosen_geometry,
            "image_folder": self._image_folder,
            "truth": to_plain(self._truth),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        state = _from_version_1(state) if state["version"] == 1 else state
        truth = state["truth"] and Boxes._from_columns(from_plain(state["truth"]))
        DetectionAccumulator.__init__(self, truth=truth, **state["options"])
        self._chosen_geometry, self._image_folder = state["chosen_geometry"], state["image_folder"]
        true, found = state["sides"]
        self._sides = (
            PackedSide.from_state(true, state["ids"], predictions=False),
            PackedSide.from_state(found, state["ids"], predictions=True),
        )
        self._codes = {label: code for code, label in enumerate(state["labels"])}
        self._has_ids, self._disputed = state["has_ids"], set(state["disputed"])

    def _reader(self, side: int, codes: dict[Key, int]) -> RowReader:
        changes = "class_offset", "class_map", "class_agnostic"
        is_renamed = side and any(self._options[name] for name in changes)
        return RowReader(
            predictions=bool(side),
            geometry=self._options["geometry"],
            box_format=self._options["box_format"],
            facts=self._sides[side].facts,
            codes=codes,
            names=None if is_renamed or self._truth is not None else self._options["names"],
        )

    def _add(
        self, batch: list[ImagePair], facts: tuple[SideFacts, SideFacts], codes: dict[Key, int]
    ) -> None:
        """All of the batch, or on an error none of it."""
        true, found = self._sides
        added: dict[Key, tuple[PackedImage, PackedImage]] = {}
        disputed = set()
        for key, (_, truth, predictions) in zip(self._ids_for(batch), batch, strict=True):
            first_truth, first = added.get(key) or (true.get(key), found.get(key))
            if first_truth is not None and first_truth != truth:
                raise InputError(
                    f"The image_id {key!r} came twice, with different targets. Give each image its "
                    "own id across all batches and ranks, and leave random transforms out of "
                    "validation."
                )
            if first is not None and first != predictions:
                predictions = _one_of(first, predictions, facts[1], list(codes))
                disputed.add(key)
            added[key] = truth, predictions
        for key, (truth, predictions) in added.items():
            true.put(key, truth)
            found.put(key, predictions)
        (true.facts, found.facts), self._codes = facts, codes
        self._disputed |= disputed
        self._has_ids = self._has_ids or any(pair.key is not None for pair in batch)

    def _ids_for(self, batch: list[ImagePair]) -> Sequence[Key]:
        """Images without ids are numbered as they arrive."""
        ids, count = [pair.key for pair in batch if pair.key is not None], len(self._sides[0])
        some_have = ids or self._has_ids
        some_lack = len(ids) < len(batch) or (count and not self._has_ids)
        if some_have and some_lack:
            raise InputError(
                f"Some images have an image_id ({sample(ids or self._sides[0].ids)}) and some have "
                "none. Give one for every image, or for none."
            )
        return ids or range(count, count + len(batch))

    def _columns(self) -> tuple[ObjectColumns, ObjectColumns]:
        true, found = (
            check_columns(
                side.to_columns(name, "arrays", list(self._codes), self._options["box_format"])
            )
            for side, name in zip(self._sides, _SIDES, strict=True)
        )
        found = replace(found, notices=(*found.notices, *disputed_notices(self._disputed)))
        if self._truth is not None:
            # A cap over the whole data set keeps equal scores by row, so arrival must not decide.
            by_image = found.images.positions_in(sort_keys(found.images.values))
            return self._truth, found.take(np.argsort(by_image, kind="stable"))
        return replace(true, names=true.names or self._options["names"]), found


def _require_supported(protocol: Protocol, *, has_truth: bool) -> None:
    needs = f"The {protocol.name} protocol needs to know which classes were checked on each image"
    if protocol.verified_by == "labels file":
        raise InputError(f"{needs}, which an accumulator does not take. Use evaluate_detection.")
    if protocol.verified_by and not has_truth:
        raise InputError(f"{needs}, which targets do not say. Give the LVIS file as truth=.")


def _from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Upright boxes alone, in the one layout of the options."""
    images, layout = state["images"], state["options"]["box_format"]
    has_ids = any(key is not None for key in images["ids"])
    sides = (("truths", "truth_counts"), ("predictions", "prediction_counts"))
    return state | {
        "ids": images["ids"] if has_ids else range(len(images["ids"])),
        "has_ids": has_ids,
        "labels": images["labels"],
        "sides": [
            {"rows": images[rows], "counts": images[counts], "layout": layout}
            for rows, counts in sides
        ],
        **dict.fromkeys(("chosen_geometry", "image_folder", "truth")),
    }


def _one_of(
    first: PackedImage, second: PackedImage, facts: SideFacts, labels: Sequence[Key]
) -> PackedImage:
    """Of two runs on one image, the same one whichever came first."""

    def content(image: PackedImage) -> tuple[bytes, bytes, str, bytes]:
        rows = np.frombuffer(image.rows, row_type(facts.width, predictions=True))
        classes = keys_at(labels, rows["label"]).tolist()
        return rows["box"].tobytes(), rows["score"].tobytes(), repr(classes), image.masks

    return max(first, second, key=content)
