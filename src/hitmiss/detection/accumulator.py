"""A detector's evaluation, fed batch by batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hitmiss.base.categorical import Categorical, Key, keys_at, sort_keys
from hitmiss.base.errors import (
    InputError,
    InputWarning,
    counted,
    emit_warnings,
    format_some,
    require_choice,
)
from hitmiss.base.language import Message
from hitmiss.base.progress import shows_progress
from hitmiss.detection.boxes import Boxes
from hitmiss.detection.checks import check_columns
from hitmiss.detection.evaluate import evaluate_sources
from hitmiss.detection.federated import for_protocol, protocol_of_truth
from hitmiss.detection.frameworks import GivenImage, common_geometries, given_images
from hitmiss.detection.image_pairing import image_list
from hitmiss.detection.options import DetectionOptions, ScoringOptions
from hitmiss.detection.packed import PackedImage, PackedSide, RowReader, SideFacts, row_type
from hitmiss.detection.prepare import in_geometry
from hitmiss.detection.protocols import geometries_of
from hitmiss.detection.reading import read_boxes
from hitmiss.detection.result import DEFAULT_SCORE, DetectionResult
from hitmiss.detection.stored_state import is_same_truth, truth_from_state, truth_to_state, upgraded
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES, PREFERRED_GEOMETRIES
from hitmiss.inputs.batches import Accumulator, ItemStore, requires_keywords
from hitmiss.inputs.evidence import stop_on_evidence
from hitmiss.inputs.images import KeyList, pair_names
from hitmiss.inputs.options import declare, init_with_options, option_group

_SIDES = ("targets", "predictions")
_RENAMING = ("class_offset", "class_map", "pred_class_map", "class_agnostic")


class ImagePair(NamedTuple):
    truth: PackedImage
    predictions: PackedImage


class _Kept(NamedTuple):
    """The images so far, packed in the preferred one of the `shared` geometries."""

    shared: frozenset[str]
    facts: tuple[SideFacts, SideFacts]
    items: dict[Key, ImagePair]

    def sides(self) -> Iterator[PackedSide]:
        for side, facts in enumerate(self.facts):
            images = {key: pair[side] for key, pair in self.items.items()}
            yield PackedSide(images, facts, predictions=bool(side))


@option_group
class BatchOptions(ScoringOptions):
    """What an accumulator keeps of its arguments."""

    box_format: str = declare("xyxy", "How the dicts of both sides write a box, as for `Boxes`.")


@option_group
class AccumulatorArguments(BatchOptions):
    truth: Any = declare(
        None,
        "The whole truth, from `read_truth` or as anything that it reads. `update` then takes "
        "predictions alone, and the images that it has seen are evaluated.",
    )


class DetectionAccumulator(Accumulator):
    """Collects a detector's batches, and evaluates them as `evaluate_detection` would.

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
    _state_version = 3
    _options: BatchOptions

    @init_with_options(AccumulatorArguments)
    def __init__(self, arguments: AccumulatorArguments) -> None:
        """Start with no images. Each class that an option names must have come by `compute`, or be
        declared by `names` or `truth`."""
        if (images := arguments.images) is not None and not Path(images).is_dir():
            raise InputError("--images must be a folder, and there is none at {path}.", path=images)
        folder = None if images is None else str(Path(images).absolute())
        options, truth = arguments.as_type(BatchOptions, images=folder), arguments.truth
        if truth is not None:
            is_open = options.chosen_geometry is None
            truth = read_boxes(truth, options.for_side("truth"), is_open=is_open)
        self._start(options, truth)

    def _start(
        self, options: BatchOptions, truth: Boxes | None, kept_rules: dict[str, Any] | None = None
    ) -> None:
        """Check the options against the truth, and start with no images.

        `kept_rules` are an earlier release's protocol fields. Such a state never stops on evidence.
        """
        require_choice("box_format", options.box_format, NUMBERS_IN_LAYOUT)
        self._options, self._truth, self._kept_rules = options, truth, kept_rules
        geometry = options.chosen_geometry or DEFAULT_GEOMETRY
        own = None if truth is None else protocol_of_truth(truth._columns, geometry)
        self._rules = rules = replace(options, protocol=options.protocol or own).rules()
        if rules.verified_by == "labels file":
            raise InputError(
                "The {name} protocol needs to know which classes were checked on each image, which "
                "an accumulator does not take. Use evaluate_detection, or --protocol=coco.",
                name=rules.name,
            )
        if rules.verified_by and truth is None:
            raise InputError(
                "The {name} protocol needs to know which classes were checked on each image, which "
                "targets do not say. Give the LVIS file as --truth.",
                name=rules.name,
            )
        self.reset()
        # A truth that lacks what is needed is refused now, and not after an epoch.
        self._facts = SideFacts(geometry), SideFacts(geometry)
        true, _found = in_geometry(*self._columns(), geometry, options)
        self.reset()
        true = for_protocol(true, rules, options.as_type(DetectionOptions))
        if kept_rules is None:
            stop_on_evidence(true.warnings, tuple(options.allow or ()), in_training=True)

    def reset(self) -> None:
        """Forget every image, and keep the options and the truth."""
        self._store = ItemStore[ImagePair](attrgetter("truth"), self._predicted_content)
        self._codes: dict[Key, int] = {}
        options = self._options
        self._shared = frozenset(() if options.chosen_geometry else geometries_of(options.protocol))
        """Unless one is chosen: the geometries that the truth and all images with objects have."""
        if self._truth is not None:
            self._shared &= self._truth._columns.geometries
        facts = SideFacts(self._geometry_among(self._shared))
        self._facts = facts, facts

    @requires_keywords("update(targets=target, predictions=preds)")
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
        true_images = [] if targets is None else list(given_images(targets, "targets"))
        images = list(given_images(predictions, "predictions"))
        kept = self._kept_with(common_geometries(true_images + images, self._options.box_format))
        codes = dict(self._codes)
        true, found = (self._reader(side, kept.facts[side], codes) for side in range(2))
        if self._truth is None:
            is_keyed = isinstance(targets, Mapping) or isinstance(predictions, Mapping)
            batch = list(_read_batch(true_images, images, is_keyed, (true, found)))
        else:
            batch = []
            for image in images:
                key = image.required_key()
                packed = found.read(image.output, image.place(key))
                batch.append((key, ImagePair(PackedImage(), packed)))
            if not self._store.has_ids:
                # The first batch shows a wrong kind of id. To ask for each would cost too much.
                ids = [key for key, _pair in batch if key is not None]
                _seen_images(self._truth._columns, ids)
            if found.facts.layout and not self._facts[1].layout:
                # The truth's file may be gone by the end of the epoch.
                self._truth._in_geometry(found.facts.geometry)
        self._add(batch, kept._replace(facts=(true.facts, found.facts)), codes)

    @shows_progress("Evaluating")
    def compute(self) -> DetectionResult:
        """Evaluate the images so far. The state stays, and no other rank is asked.

        Returns:
            The same result as `evaluate_detection` gives.
        """
        options = self._options.as_type(DetectionOptions)
        true, found = self._columns()
        warnings: tuple[InputWarning, ...] = ()
        if options.images is not None and not Path(options.images).is_dir():
            gone = Message("The folder of images, {path}, is no longer there.", path=options.images)
            warnings += (InputWarning("images-not-found", gone),)
            options = replace(options, images=None)
        truth = self._truth
        if truth is None:
            truth, options = Boxes._from_columns(true), replace(options, names=None)
        elif len(seen := _seen_images(true, found.images.values)) < len(true.images.values):
            warnings += (unseen_warning(true, seen, "gather"),)
            options = replace(options, subset=sort_keys(found.images.values) or None)
            if not seen:
                none = np.zeros(0, np.int64)
                truth = Boxes._from_columns(replace(true.take(none), images=Categorical(none, ())))
        predictions = Boxes._from_columns(replace(found, warnings=(*found.warnings, *warnings)))
        result = evaluate_sources(truth, predictions, options, **self._kept_rules or {})
        if self._kept_rules is None:
            return result._settled(options, in_training=True)
        emit_warnings(result.warnings)
        return result

    def __repr__(self) -> str:
        return f"<DetectionAccumulator: {counted(len(self._store), 'image')}, {self._rules.name}>"

    def _merge_conditions(self) -> dict[str, Any]:
        rules, score = self._rules, self._options.score
        return super()._merge_conditions() | {
            "geometry": rules.geometry,
            "protocol": rules.name,
            "max_detections": rules.max_detections,
            "score": DEFAULT_SCORE if score is None else score,
        }

    def _merge(self, other: Self) -> None:
        truths = (None if each._truth is None else each._truth._columns for each in (self, other))
        if not is_same_truth(*truths):
            raise InputError("The accumulators differ in truth. Create them with the same one.")
        kept, added = self._kept_with(other._shared), other._kept_with(self._shared)
        true, found = (
            own.joined(theirs, f"other.{name}")
            for own, theirs, name in zip(kept.facts, added.facts, _SIDES, strict=True)
        )
        codes = dict(self._codes)
        recoded = np.array([codes.setdefault(key, len(codes)) for key in other._codes], np.int32)
        pairs = map(ImagePair, *(side.recoded(recoded) for side in added.sides()))
        batch = zip((key for key, _pair in other._store), pairs, strict=True)
        self._add(list(batch), kept._replace(facts=(true, found)), codes, other._store.disputed)
        ours, theirs = (getattr(each._truth, "_reopener", None) for each in (self, other))
        if ours and theirs:
            ours.read |= theirs.read

    def _geometry_among(self, shared: frozenset[str]) -> str:
        """Choose the geometry in which images are kept."""
        preferred = (geometry for geometry in PREFERRED_GEOMETRIES if geometry in shared)
        return self._options.chosen_geometry or next(preferred, DEFAULT_GEOMETRY)

    def _kept_with(self, common: frozenset[str] | None) -> _Kept:
        """Give what is kept if further images have only these geometries. Nothing changes yet."""
        shared = self._shared if common is None else self._shared & common
        if (geometry := self._geometry_among(shared)) == self._facts[0].geometry:
            return _Kept(shared, self._facts, self._store.items)
        if GEOMETRIES[geometry].field and any(facts.layout for facts in self._facts):
            raise InputError(
                "Earlier images were kept for their {earlier}, but later ones have only {later}. "
                "Create the accumulator with --geometry={geometry}.",
                earlier=GEOMETRIES[self._facts[0].geometry].title,
                later=GEOMETRIES[geometry].title,
                geometry=geometry,
            )
        true, found = (side.as_boxes() for side in self._sides())
        facts = true.facts._replace(geometry=geometry), found.facts._replace(geometry=geometry)
        items = {key: ImagePair(true.images[key], found.images[key]) for key in true.images}
        return _Kept(shared, facts, items)

    def _contents(self) -> dict[str, Any]:
        return {
            "ids": list(self._store.items),
            "has_ids": self._store.has_ids,
            "labels": list(self._codes),
            "sides": [side.to_state() for side in self._sides()],
            "disputed": sort_keys(self._store.disputed),
            **truth_to_state(self._truth),
            "shared_geometries": sorted(self._shared),
            "kept_rules": self._kept_rules,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        self._start(BatchOptions(**state["options"]), truth_from_state(state), state["kept_rules"])
        geometry = self._geometry_among(shared := frozenset(state["shared_geometries"]))
        true, found = (
            PackedSide.from_state(side, state["ids"], geometry, predictions=bool(index))
            for index, side in enumerate(state["sides"])
        )
        ids = state["ids"] if state["has_ids"] else [None] * len(state["ids"])
        batch = zip(ids, map(ImagePair, true.images.values(), found.images.values()), strict=True)
        codes = {label: code for code, label in enumerate(state["labels"])}
        self._add(batch, _Kept(shared, (true.facts, found.facts), {}), codes, state["disputed"])

    def _reader(self, side: int, facts: SideFacts, codes: dict[Key, int]) -> RowReader:
        options = self._options
        names: Any = options.names
        is_renamed = side and any(getattr(options, name) for name in _RENAMING)
        return RowReader(
            predictions=bool(side),
            box_format=options.box_format,
            facts=facts,
            codes=codes,
            names=None if is_renamed or self._truth is not None else names,
        )

    def _add(
        self,
        batch: Iterable[tuple[Key | None, ImagePair]],
        kept: _Kept,
        codes: dict[Key, int],
        disputed: Iterable[Key] = (),
    ) -> None:
        """Add all of the batch to what is kept, or on an error change nothing."""
        earlier = self._shared, self._facts, self._store.items, self._codes
        self._shared, self._facts, self._store.items, self._codes = *kept, codes
        try:
            self._store.add(batch, disputed)
        except InputError:
            self._shared, self._facts, self._store.items, self._codes = earlier
            raise

    def _predicted_content(self, pair: ImagePair) -> tuple[Any, ...]:
        """Give an image's predictions in a form that does not depend on the codes of labels."""
        image = pair.predictions
        rows = np.frombuffer(image.rows, row_type(self._facts[1].width, predictions=True))
        classes = repr(keys_at(list(self._codes), rows["label"]).tolist())
        numbers = rows["box"].tobytes(), rows["score"].tobytes()
        return *numbers, classes, image.masks, image.size or ()

    def _sides(self) -> Iterator[PackedSide]:
        return _Kept(self._shared, self._facts, self._store.items).sides()

    def _columns(self) -> tuple[ObjectColumns, ObjectColumns]:
        labels, layout = list(self._codes), self._options.box_format
        true, found = (
            check_columns(side.to_columns(name, "arrays", labels, layout))
            for side, name in zip(self._sides(), _SIDES, strict=True)
        )
        found = replace(found, warnings=(*found.warnings, *self._store.warnings()))
        if self._truth is not None:
            # A cap over the whole data set keeps equal scores by row, so arrival must not decide.
            by_image = found.images.positions_in(sort_keys(found.images.values))
            return self._truth._columns, found.take(np.argsort(by_image, kind="stable"))
        names: Any = true.names or self._options.names
        return replace(true, names=names), found


def unseen_warning(truth: ObjectColumns, seen: set[Key], gathering: str) -> InputWarning:
    """Say which of the truth's images no batch held. `gathering` is the call that joins ranks."""
    unseen = [key for key in truth.images.values if key not in seen]
    return InputWarning(
        "images-not-seen",
        "The figures cover {seen:,} of the truth's {total:,} images. No batch held the others "
        "({unseen}). Give every image to update, also those with no predictions; on several ranks, "
        "call {gathering} first.",
        seen=len(seen),
        total=len(truth.images.values),
        unseen=format_some(unseen),
        gathering=gathering,
    )


def _read_batch(
    true: list[GivenImage], found: list[GivenImage], is_keyed: bool, readers: Sequence[RowReader]
) -> Iterator[tuple[Key | None, ImagePair]]:
    """Pack a batch of both sides, image by image.

    An output's path is no id here: Ultralytics calls every batch's first array `image0.jpg`.
    """
    if len(true) != len(found):
        raise InputError(
            "There are {targets} but predictions for {images}. Give one dict per image on both "
            "sides.",
            targets=counted(len(true), "target"),
            images=counted(len(found), "image"),
        )
    by_key = {image.key: image for image in found}
    if is_keyed and len(by_key) == len(found) and by_key.keys() == {image.key for image in true}:
        found = [by_key[image.key] for image in true]
    for target, predicted in zip(true, found, strict=True):
        key = _image_id(target, predicted)
        sides = zip(readers, (target, predicted), strict=True)
        yield key, ImagePair(*(reader.read(one.output, one.place(key)) for reader, one in sides))


def _image_id(target: GivenImage, predicted: GivenImage) -> Key | None:
    if None not in (target.key, predicted.key) and target.key != predicted.key:
        raise InputError(
            "{target} has the image_id {key!r}, but {prediction} has {other!r}. Give both sides "
            "the same images in the same order.",
            target=target.position,
            key=target.key,
            prediction=predicted.position,
            other=predicted.key,
        )
    return predicted.key if target.key is None else target.key


def _seen_images(truth: ObjectColumns, ids: Iterable[Key]) -> set[Key]:
    """Find the truth's images that these ids or file names mean."""
    known, given = image_list(truth), KeyList(dict.fromkeys(ids), "predictions")
    truth_of = pair_names(known, given).known_of
    if unknown := [key for key in given.keys if key not in truth_of]:
        raise InputError(
            "There are predictions for {images} that {truth} does not list: {unknown}. Give each "
            "image's id or file name as the truth has it: {known}.",
            images=counted(len(unknown), "image"),
            truth=truth.origin.name,
            unknown=format_some(unknown),
            known=format_some(known.keys),
        )
    return set(truth_of.values())
