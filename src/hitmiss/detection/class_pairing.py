"""Putting both sides on one list of classes, by name or by id."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints, first_row
from hitmiss.base.categorical import Categorical, Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, format_range, format_some, text_id_hint
from hitmiss.base.language import N_, Message, option, option_name
from hitmiss.base.names import canonical_spellings, class_name, normalize_name, spelling_warnings
from hitmiss.detection.options import ScoringOptions
from hitmiss.detection.scene import TruthClasses
from hitmiss.formats.class_names import parse_id
from hitmiss.formats.detection.columns import GIVEN_NAMES, ObjectColumns
from hitmiss.inputs.classes import ClassRenamer

# COCO numbers its 80 classes from 1 to 90, with these left out.
_COCO_GAPS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
_COCO_IDS = [label for label in range(1, 91) if label not in _COCO_GAPS]
_STRAY_SHARE, _STRAY_SCORE = 0.1, 0.25

NUMBERINGS: dict[str, str] = {
    "0": Message("from 0"),
    "1": Message("from 1"),
    "coco": Message("by COCO's ids"),
}
"""The ways in which tools count the predictions' classes."""


class ClassPairs(NamedTuple):
    labels: tuple[Key, ...]
    """The classes as reports show them."""
    of_truth: Ints
    """For each value of the truth's label column, its position in `labels`; -1 if unused."""
    of_predictions: Ints
    offset: int
    """What was added to the predictions' class numbers."""
    numbering: str
    """A key of `NUMBERINGS`, if one was chosen by the numbers' range."""
    has_strays: bool
    """Whether a few predictions have a number that is no class, even after a stated offset."""
    numbers: dict[int, int]
    """The position in `labels` for each number that the predictions use, or would use."""
    warnings: tuple[InputWarning, ...]


def pair_classes(
    truth: ObjectColumns, predictions: ObjectColumns, options: ScoringOptions
) -> ClassPairs:
    """Pair the classes by name where both sides carry names, and otherwise by id.

    No class is renamed here, but one that the class map covers need not fit the truth's.
    """
    catalogue = _Catalogue(truth)
    maps: Any = options.class_map, options.truth_class_map, options.pred_class_map
    for_both, for_truth, for_predictions = (each or {} for each in maps)
    new_true = (new for new in for_truth.values() if new is not None)
    mapped = set(map(class_name, [*for_both, *for_predictions, *new_true]))
    offset = 0 if options.ignores_classes else options.class_offset
    # A map of the predictions' numbers says itself how they count.
    is_stated = any(isinstance(parse_id(str(key)), int) for key in for_predictions)
    numbering = _numbering(catalogue, predictions, (offset or 0) if is_stated else offset)
    true = {label: catalogue.of_truth(label) for label in truth.labels.values}
    predicted: dict[Key, Key | _PredictedOnly] = {}
    unknown: dict[Key, InputError] = {}
    for written, label in numbering.labels.items():
        try:
            predicted[written] = catalogue.of_prediction(predictions, written, label)
        except InputError as error:
            if not options.ignores_classes and class_name(label) not in mapped:
                unknown[written] = error
            predicted[written] = _PredictedOnly(label)
    if unknown and (offset is None or not _are_strays(predictions, unknown)):
        raise next(iter(unknown.values()))
    if not any(maps) and not options.class_agnostic:
        _require_shared_name(catalogue, predictions, predicted.values())
    keys = catalogue.with_others(set(predicted.values()))
    position: dict[Key | _PredictedOnly | None, int] = {
        key: index for index, key in enumerate(keys)
    }
    numbers = {one: position[key] for one, key in predicted.items() if isinstance(one, int)}
    for number, label in _unused_numbers(catalogue, predictions, numbering).items():
        with suppress(InputError, KeyError):
            numbers[number] = position[catalogue.of_prediction(predictions, number, label)]
    return ClassPairs(
        _display_labels(keys, catalogue.names_with(predictions)),
        np.array([position[key] for key in true.values()], np.int64),
        np.array(
            [position.get(predicted.get(label), -1) for label in predictions.labels.values],
            np.int64,
        ),
        numbering.offset,
        numbering.way,
        bool(unknown),
        numbers,
        _spelling_warnings(catalogue, options),
    )


class NamedClasses(NamedTuple):
    """The label and the id of each class that a side declares or uses."""

    of_truth: TruthClasses
    true: list[tuple[Key, Key]]
    predicted: list[tuple[Key, Key]]
    """Those that the predictions name themselves."""


def named_classes(truth: ObjectColumns, predictions: ObjectColumns) -> NamedClasses:
    catalogue = _Catalogue(truth)
    names = catalogue.names_with(predictions)
    true = frozenset(class_name(names.get(key, key)) for key in catalogue.ids)
    declared = predictions.names if predictions.names and predictions.has_class_names else {}
    used = (
        key for key in predictions.labels.values if isinstance(key, str) and key not in declared
    )
    return NamedClasses(
        TruthClasses(true, catalogue.is_declared),
        list(zip(_display_labels(catalogue.ids, names), catalogue.ids, strict=True)),
        [*((name, key) for key, name in declared.items()), *((key, key) for key in used)],
    )


def with_only_class(side: ObjectColumns, other: ObjectColumns, keyword: str) -> ObjectColumns:
    """Give a side that names no class the other side's, if that has only one.

    `keyword` is the option that names the side's fields.
    """
    used = other.labels.used()
    if not side.origin.lacks_classes or other.origin.lacks_classes or not used:
        return side
    if len(used) > 1 and len(side):
        raise InputError(
            "{name} has no column such as 'class', but {other} has the classes {classes}. Say "
            "which it is, as in {option}. To disregard classes, give --class-agnostic=True.",
            name=side.origin.name,
            other=other.origin.name,
            classes=format_some(used),
            option=option(keyword, "class=Kind"),
        )
    labels = Categorical(side.labels.codes, tuple(used[: len(side.labels.values)]))
    return replace(side, labels=labels, names=other.names, names_source=other.names_source)


class _PredictedOnly(NamedTuple):
    """A class that only the predictions have."""

    label: Key


class _Catalogue:
    """The truth's classes, by id and by name."""

    def __init__(self, truth: ObjectColumns) -> None:
        self.truth = truth
        self.is_declared = truth.names is not None
        self.names: Mapping[Key, str] = (truth.names or {}) if truth.has_class_names else {}
        written = truth.labels.values
        self.ids = sort_keys(
            set(written) - canonical_spellings(written, normalize_name).keys()
            if truth.names is None
            else truth.names
        )
        self.is_named = bool(self.names) or any(isinstance(key, str) for key in self.ids)
        self.is_numbered = any(isinstance(key, int) for key in self.ids)
        self._known = set(self.ids)
        self._by_text = {str(key): key for key in self.ids}
        self._by_name: dict[str, list[Key]] = defaultdict(list)
        for key in self.ids:
            self._by_name[normalize_name(self.names.get(key, str(key)))].append(key)

    def names_with(self, predictions: ObjectColumns) -> Mapping[Key, str]:
        """Give the names to show: the predictions', if the truth has none of its own."""
        borrows = not self.is_named and predictions.has_class_names
        return (predictions.names or {}) if borrows else self.names

    def of_truth(self, label: Key) -> Key:
        if label in self._known:
            return label
        keys = self._by_name.get(normalize_name(label), []) if isinstance(label, str) else []
        if len(keys) == 1:
            return keys[0]
        raise InputError(
            "{place}: the class {label!r} is not among those of {source}: {ids}. Add it there, or "
            "correct the label. {hint}",
            place=_first_use(self.truth, label),
            label=label,
            source=_names_source(self.truth),
            ids=format_range(self.ids),
            hint=text_id_hint(label, self._known),
        )

    def of_prediction(self, side: ObjectColumns, written: Key, label: Key) -> Key | _PredictedOnly:
        """Find the truth's class for a predicted one. `label` is `written` after any offset."""
        if side.names and self.is_named and side.has_class_names:
            if label not in side.names and not isinstance(label, str):
                raise _unknown_class(side, written, label, sort_keys(side.names), side)
            if label in side.names or label not in self._known:
                return self._named(side.names.get(label, str(label)), side, written)
        if label in self._known:
            return label
        if str(label) in self._by_text and str(label) not in self._by_name:
            return self._by_text[str(label)]
        if isinstance(label, str) or (not self.is_numbered and str(label) in self._known):
            if self.is_named or not self.ids or str(label) in self._by_name:
                return self._named(str(label), side, written)
        elif self.is_declared and self.is_numbered:
            raise _unknown_class(side, written, label, self.ids, self.truth)
        elif self.is_numbered or not self.ids or all(str(key).isdecimal() for key in self.ids):
            return _PredictedOnly(label)
        raise InputError(
            "{place}: the class is {label!r}, but {truth} has {ids}. Say which number is which "
            "name with --names.",
            place=_first_use(side, written),
            label=written,
            truth=self.truth.origin.name,
            ids=format_some(self.ids),
        )

    def with_others(self, predicted: set[Key | _PredictedOnly]) -> list[Key | _PredictedOnly]:
        """List all classes. Declared ones keep their order; otherwise all are sorted together."""
        others = {key.label: key for key in predicted if isinstance(key, _PredictedOnly)}
        if self.is_declared:
            return [*self.ids, *(others[label] for label in sort_keys(others))]
        return [others.get(label, label) for label in sort_keys({*self.ids, *others})]

    def _named(self, name: str, side: ObjectColumns, written: Key) -> Key | _PredictedOnly:
        keys = self._by_name.get(normalize_name(name), [])
        if len(keys) < 2:
            return keys[0] if keys else _PredictedOnly(normalize_name(name))
        if written in keys and all((side.names or {}).get(key) == name for key in keys):
            return written
        # Roboflow adds an unused parent category, which may share a class's name.
        if len(used := set(keys).intersection(self.truth.labels.values)) == 1:
            return used.pop()
        raise InputError(
            "{place}: the truth has several classes named {name!r}, with the ids {ids}. Rename "
            "all but one, or predict by id.",
            place=_first_use(side, written),
            name=name,
            ids=format_some(keys),
        )


class _Numbering(NamedTuple):
    labels: dict[Key, Key]
    """Each class as written, to what it stands for."""
    offset: int
    way: str = ""


def _unused_numbers(
    catalogue: _Catalogue, predictions: ObjectColumns, numbering: _Numbering
) -> dict[int, int]:
    """Give the numbers of the classes that were never predicted, and what they stand for."""
    if not any(isinstance(written, int) for written in numbering.labels):
        return {}
    labels = [key for key in predictions.names or catalogue.ids if isinstance(key, int)]
    label_of = {label - numbering.offset: label for label in labels}
    if numbering.way == "coco":
        label_of = {number: label for label, number in enumerate(_COCO_IDS)}
    return {number: label for number, label in label_of.items() if number not in numbering.labels}


def _are_strays(predictions: ObjectColumns, labels: Iterable[Key]) -> bool:
    """Whether these classes have so few or so weak predictions that the others can be right."""
    rows = predictions.labels.positions_in(list(labels)) >= 0
    is_weak = predictions.scores is not None and (predictions.scores[rows] < _STRAY_SCORE).all()
    return bool(rows.sum() <= (0.5 if is_weak else _STRAY_SHARE) * len(rows))


def _numbering(catalogue: _Catalogue, predictions: ObjectColumns, offset: int | None) -> _Numbering:
    written = predictions.labels.values
    numbers = [label for label in written if isinstance(label, int)]
    if offset is None and numbers and len(numbers) == len(written):
        may_vary = (
            catalogue.truth.facts.classes_are_positions and predictions.facts.numbering_varies
        )
        if may_vary and (predictions.names is None or predictions.names_source):
            return _inferred_numbering(catalogue, predictions, numbers)
    if offset and written and not numbers:
        raise InputError(
            "--class-offset shifts class numbers, but {name} has names.",
            name=predictions.origin.name,
        )
    shift = offset or 0
    return _Numbering(
        {label: label + shift if isinstance(label, int) else label for label in written}, shift
    )


def _inferred_numbering(
    catalogue: _Catalogue, predictions: ObjectColumns, numbers: list[int]
) -> _Numbering:
    """Find the only numbering that fits the predicted classes.

    Ultralytics counts from 0 or from 1 by version, and by COCO's ids for COCO.
    """
    declared = predictions.names or catalogue.truth.names
    true_ids = (*catalogue.ids, *catalogue.truth.earlier_labels)
    highest = max((key for key in true_ids if isinstance(key, int)), default=0)
    valid = declared or range(highest + 1)
    readings: dict[str, Callable[[int], int]] = {"0": int, "1": lambda number: number - 1}
    if len(valid) == len(_COCO_IDS):
        readings["coco"] = lambda number: _COCO_IDS.index(number) if number in _COCO_IDS else -1
    # The classes from before a filter come first. If they fit no numbering, those that are left do.
    earlier = (label for label in predictions.earlier_labels if isinstance(label, int))
    for evidence in sorted({*numbers, *earlier}), numbers:
        fitting = [way for way, read in readings.items() if all(read(n) in valid for n in evidence)]
        if fitting:
            break
    facts = Message(
        "{name} uses the classes {predicted}, and the truth has {true}.",
        name=predictions.origin.name,
        predicted=format_range(evidence),
        true=format_range(sort_keys(declared) if declared else catalogue.ids),
    )
    if len(fitting) != 1:
        raise InputError(
            "{facts} {cause} Give --class-offset=0 if they count from 0, or --class-offset=-1 if "
            "from 1, as recent Ultralytics versions do. For any other ids, give --class-offset=0 "
            "and --names with a file of ids and names.",
            facts=facts,
            cause=Message(
                "They may count {ways}.", ways=reduce(_either, map(NUMBERINGS.__getitem__, fitting))
            )
            if fitting
            else Message("No usual numbering fits."),
        )
    (way,) = fitting
    labels: dict[Key, Key] = {number: readings[way](number) for number in numbers}
    return _Numbering(labels, -1 if way == "1" else 0, way)


def _either(first: str, second: str) -> str:
    return Message("{first} or {second}", first=first, second=second)


def _display_labels(
    keys: Sequence[Key | _PredictedOnly], names: Mapping[Key, str]
) -> tuple[Key, ...]:
    """Label each class by its name, with its id where two share one."""
    labels = [key.label if isinstance(key, _PredictedOnly) else key for key in keys]
    shown = [names.get(label, label) for label in labels]
    uses = Counter(map(str, shown))
    return tuple(
        f"{name} (id {label!r})" if uses[str(name)] > 1 else name
        for label, name in zip(labels, shown, strict=True)
    )


def _spelling_warnings(catalogue: _Catalogue, options: ScoringOptions) -> tuple[InputWarning, ...]:
    used = map(catalogue.of_truth, catalogue.truth.labels.values)
    numbered = [(catalogue.names.get(key, key), key) for key in used]
    names: list[Any] = [label for label, _id in numbered]
    for class_map in options.truth_class_map, options.class_map:
        names = [new for new in map(ClassRenamer(class_map, numbered), names) if new is not None]
    kept = [] if options.class_agnostic else names
    remedy = Message("If they are one, merge them with --class-map.")
    return spelling_warnings(kept, catalogue.truth.origin.name, remedy)


def _require_shared_name(
    catalogue: _Catalogue, predictions: ObjectColumns, predicted: Iterable[Key | _PredictedOnly]
) -> None:
    others = [
        key.label
        for key in predicted
        if isinstance(key, _PredictedOnly) and isinstance(key.label, str)
    ]
    names = [catalogue.names.get(key, key) for key in catalogue.ids]
    given = (predictions.names or {}).values() if predictions.names_source == GIVEN_NAMES else ()
    if others and given and catalogue.is_declared and set(names).isdisjoint(given):
        raise InputError(
            "--names gives the predictions the classes {predicted}, but none of its names is among "
            "the truth's: {true}. Spell them as the truth does, or rename them with --class-map.",
            predicted=format_some(others),
            true=format_some(names),
        )


def _unknown_class(
    side: ObjectColumns, written: Key, label: Key, ids: list[Key], owner: ObjectColumns
) -> InputError:
    numbers = [number for number in side.labels.values if isinstance(number, int)]
    known = set(ids)
    fits = [shift for shift in (0, 1, -1) if all(number + shift in known for number in numbers)]
    remedy = (
        Message("With --class-offset={offset}, every class would be there.", offset=fits[0])
        if fits
        else Message(
            "If the model has its own class numbers, give their names with --names, or rename or "
            "drop them with --pred-class-map."
        )
    )
    template = (
        N_("{place}: category {written!r} is not among those of {source}: {ids}. {remedy}")
        if label == written
        else N_(
            "{place}: category {written!r} ({label!r} after --class-offset) is not among those of "
            "{source}: {ids}. {remedy}"
        )
    )
    return InputError(
        template,
        place=_first_use(side, written),
        written=written,
        label=label,
        source=_names_source(owner),
        ids=format_range(ids),
        remedy=text_id_hint(label, known) or remedy,
    )


def _names_source(side: ObjectColumns) -> str:
    is_given = side.names_source == GIVEN_NAMES
    return option_name("names") if is_given else side.names_source or side.origin.name


def _first_use(side: ObjectColumns, label: Key) -> str:
    rows = side.labels.codes == side.labels.values.index(label)
    return side.origin.place(first_row(rows)) if rows.any() else side.origin.name
