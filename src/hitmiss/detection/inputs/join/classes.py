"""Which of the truth's classes each predicted class is. No box is looked at."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints, first_row
from hitmiss.base.coded import Key, sort_keys
from hitmiss.base.errors import InputError, Notice, sample, span, text_id_hint
from hitmiss.base.options import option, option_name
from hitmiss.base.spellings import class_name, plain_text, spelling_notices, usual_spellings
from hitmiss.detection.inputs.narrowing import NO_NARROWING, Narrowing
from hitmiss.detection.inputs.scene import TruthClasses
from hitmiss.formats.detection.columns import GIVEN_NAMES, ObjectColumns

# COCO numbers its 80 classes from 1 to 90, with these left out.
_COCO_GAPS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
_COCO_IDS = [label for label in range(1, 91) if label not in _COCO_GAPS]


class ClassPairs(NamedTuple):
    labels: tuple[Key, ...]
    """The classes as reports show them."""
    of_truth: Ints
    """For each value of the truth's label column, its position in `labels`; -1 if unused."""
    of_predictions: Ints
    offset: int
    """What was added to the predictions' class numbers."""
    notices: tuple[Notice, ...]


def pair_classes(
    truth: ObjectColumns,
    predictions: ObjectColumns,
    offset: int | None,
    narrowing: Narrowing = NO_NARROWING,
) -> ClassPairs:
    """Names win where both sides carry them; otherwise ids.

    Nothing is narrowed here, but a class that `narrowing` covers need not fit the truth's.
    """
    catalogue = _Catalogue(truth)
    numbering = _numbering(catalogue, predictions, 0 if narrowing.ignores_classes else offset)
    true = {label: catalogue.of_truth(label) for label in truth.labels.values}
    predicted: dict[Key, Key | _Other] = {}
    for written, label in numbering.labels.items():
        try:
            predicted[written] = catalogue.of_prediction(predictions, written, label)
        except InputError:
            if not narrowing.covers(label):
                raise
            predicted[written] = _Other(label)
    if not narrowing.class_map and not narrowing.class_agnostic:
        _require_shared_name(catalogue, predictions, predicted.values())
    keys = catalogue.with_others(set(predicted.values()))
    position: dict[Key | _Other | None, int] = {key: index for index, key in enumerate(keys)}
    return ClassPairs(
        _shown(keys, catalogue.names or _borrowed_names(catalogue, predictions)),
        np.array([position[key] for key in true.values()], np.int64),
        np.array(
            [position.get(predicted.get(label), -1) for label in predictions.labels.values],
            np.int64,
        ),
        numbering.offset,
        (*numbering.notices, *_spelling_notices(catalogue, narrowing)),
    )


def named_classes(
    truth: ObjectColumns, predictions: ObjectColumns
) -> tuple[TruthClasses, list[Key]]:
    """The classes that each side declares or uses, by the names that reports show."""
    catalogue = _Catalogue(truth)
    names = catalogue.names or _borrowed_names(catalogue, predictions)
    true = frozenset(class_name(names.get(key, key)) for key in catalogue.ids)
    predicted: list[Key] = [label for label in predictions.labels.values if isinstance(label, str)]
    if predictions.names and predictions.has_class_names:
        predicted = [*predictions.names.values(), *set(predicted).difference(predictions.names)]
    return TruthClasses(true, catalogue.is_declared), predicted


class _Other(NamedTuple):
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
            set(written) - usual_spellings(written, plain_text).keys()
            if truth.names is None
            else truth.names
        )
        self.is_named = bool(self.names) or any(isinstance(key, str) for key in self.ids)
        self.is_numbered = any(isinstance(key, int) for key in self.ids)
        self._known = set(self.ids)
        self._by_text = {str(key): key for key in self.ids}
        self._by_name: dict[str, list[Key]] = defaultdict(list)
        for key in self.ids:
            self._by_name[plain_text(self.names.get(key, str(key)))].append(key)

    def __contains__(self, key: Key) -> bool:
        return key in self._known

    def of_truth(self, label: Key) -> Key:
        if label in self._known:
            return label
        if isinstance(label, str) and len(keys := self._by_name.get(plain_text(label), [])) == 1:
            return keys[0]
        raise InputError(
            f"{_first_use(self.truth, label)}: the class {label!r} is not among those of "
            f"{_names_source(self.truth)}: {span(self.ids)}. Add it there, or correct the label."
            + text_id_hint(label, self._known)
        )

    def of_prediction(self, side: ObjectColumns, written: Key, label: Key) -> Key | _Other:
        """`label` is what was `written`, after any offset."""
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
            return _Other(label)
        raise InputError(
            f"{_first_use(side, written)}: the class is {written!r}, but {self.truth.origin.name} "
            f"has {sample(self.ids)}. Say which number is which name with {option('names')}."
        )

    def with_others(self, predicted: set[Key | _Other]) -> list[Key | _Other]:
        """Declared classes keep their order. Otherwise all are sorted together."""
        others = {key.label: key for key in predicted if isinstance(key, _Other)}
        if self.is_declared:
            return [*self.ids, *(others[label] for label in sort_keys(others))]
        return [others.get(label, label) for label in sort_keys({*self.ids, *others})]

    def _named(self, name: str, side: ObjectColumns, written: Key) -> Key | _Other:
        keys = self._by_name.get(plain_text(name), [])
        if len(keys) < 2:
            return keys[0] if keys else _Other(plain_text(name))
        if written in keys and all((side.names or {}).get(key) == name for key in keys):
            return written
        # Roboflow adds an unused parent category, which may share a class's name.
        if len(used := set(keys).intersection(self.truth.labels.values)) == 1:
            return used.pop()
        raise InputError(
            f"{_first_use(side, written)}: the truth has several classes named {name!r}, with the "
            f"ids {sample(keys)}. Rename all but one, or predict by id."
        )


class _Numbering(NamedTuple):
    labels: dict[Key, Key]
    """Each class as written, to what it stands for."""
    offset: int
    notices: tuple[Notice, ...] = ()


def _numbering(catalogue: _Catalogue, predictions: ObjectColumns, offset: int | None) -> _Numbering:
    written = predictions.labels.values
    numbers = [label for label in written if isinstance(label, int)]
    if offset is None and numbers and len(numbers) == len(written):
        is_ultralytics = (catalogue.truth.origin.format, predictions.origin.format) == (
            "yolo",
            "coco",
        )
        if is_ultralytics and (predictions.names is None or predictions.names_source):
            return _inferred_numbering(catalogue, predictions, numbers)
    if offset and written and not numbers:
        raise InputError(
            f"{option_name('class_offset')} shifts class numbers, but {predictions.origin.name} "
            "has names."
        )
    shift = offset or 0
    return _Numbering(
        {label: label + shift if isinstance(label, int) else label for label in written}, shift
    )


def _inferred_numbering(
    catalogue: _Catalogue, predictions: ObjectColumns, numbers: list[int]
) -> _Numbering:
    """Ultralytics counts from 0 or from 1 by version, and by COCO's ids for COCO."""
    declared = predictions.names or catalogue.truth.names
    true_ids = (*catalogue.ids, *catalogue.truth.earlier_labels)
    highest = max((key for key in true_ids if isinstance(key, int)), default=0)
    valid = declared or range(highest + 1)
    readings: dict[str, tuple[int, Callable[[int], int]]] = {
        "from 0": (0, lambda label: label),
        "from 1": (-1, lambda label: label - 1),
    }
    if len(valid) == len(_COCO_IDS):
        position = {label: index for index, label in enumerate(_COCO_IDS)}
        readings["by COCO's ids"] = (0, lambda label: position.get(label, -1))
    # A filter may have removed the classes that tell, or else the ones that fit no numbering.
    earlier = (label for label in predictions.earlier_labels if isinstance(label, int))
    for telling in sorted({*numbers, *earlier}), numbers:
        if fitting := [
            way
            for way, (_, convert) in readings.items()
            if all(convert(number) in valid for number in telling)
        ]:
            break
    facts = (
        f"{predictions.origin.name} uses the classes {span(telling)}, and the truth has "
        f"{span(sort_keys(declared) if declared else catalogue.ids)}"
    )
    if len(fitting) != 1:
        cause = f"They may count {' or '.join(fitting)}" if fitting else "No usual numbering fits"
        raise InputError(
            f"{facts}. {cause}. Give {option('class_offset', 0)} if they count from 0, or "
            f"{option('class_offset', -1)} if from 1, as recent Ultralytics versions do. For any "
            f"other ids, give {option('class_offset', 0)} and {option('names')} with a file of ids "
            "and names."
        )
    offset, convert = readings[fitting[0]]
    message = f"{facts}. They were read as counting {fitting[0]}, the only numbering that fits."
    return _Numbering(
        {label: convert(label) for label in numbers}, offset, (Notice("class-numbering", message),)
    )


def _borrowed_names(catalogue: _Catalogue, predictions: ObjectColumns) -> Mapping[Key, str]:
    return {} if catalogue.is_named or not predictions.has_class_names else predictions.names or {}


def _shown(keys: Sequence[Key | _Other], names: Mapping[Key, str]) -> tuple[Key, ...]:
    """Each class by its name, with its id where two share one."""
    labels = [key.label if isinstance(key, _Other) else key for key in keys]
    shown = [names.get(label, label) for label in labels]
    uses = Counter(map(str, shown))
    return tuple(
        f"{name} (id {label!r})" if uses[str(name)] > 1 else name
        for label, name in zip(labels, shown, strict=True)
    )


def _spelling_notices(catalogue: _Catalogue, narrowing: Narrowing) -> tuple[Notice, ...]:
    used = map(catalogue.of_truth, catalogue.truth.labels.values)
    names = (narrowing.renamed(catalogue.names.get(key, key)) for key in used)
    kept = [] if narrowing.class_agnostic else [name for name in names if name is not None]
    remedy = f"If they are one, merge them with {option('class_map')}."
    return spelling_notices(kept, catalogue.truth.origin.name, remedy)


def _require_shared_name(
    catalogue: _Catalogue, predictions: ObjectColumns, predicted: Iterable[Key | _Other]
) -> None:
    others = [
        key.label for key in predicted if isinstance(key, _Other) and isinstance(key.label, str)
    ]
    names = [catalogue.names.get(key, key) for key in catalogue.ids]
    given = (predictions.names or {}).values() if predictions.names_source == GIVEN_NAMES else ()
    if others and given and catalogue.is_declared and set(names).isdisjoint(given):
        raise InputError(
            f"{option_name('names')} gives the predictions the classes {sample(others)}, but none "
            f"of its names is among the truth's: {sample(names)}. Spell them as the truth does, or "
            f"rename them with {option('class_map')}."
        )


def _unknown_class(
    side: ObjectColumns, written: Key, label: Key, ids: list[Key], owner: ObjectColumns
) -> InputError:
    numbers = [number for number in side.labels.values if isinstance(number, int)]
    known = set(ids)
    fits = [shift for shift in (0, 1, -1) if all(number + shift in known for number in numbers)]
    remedy = (
        f"With {option('class_offset', fits[0])}, every class would be there."
        if fits
        else f"If the model has its own class numbers, give their names with {option('names')}."
    )
    shifted = "" if label == written else f" ({label!r} after {option_name('class_offset')})"
    return InputError(
        f"{_first_use(side, written)}: category {written!r}{shifted} is not among those of "
        f"{_names_source(owner)}: {span(ids)}.{text_id_hint(label, known) or ' ' + remedy}"
    )


def _names_source(side: ObjectColumns) -> str:
    is_given = side.names_source == GIVEN_NAMES
    return option_name("names") if is_given else side.names_source or side.origin.name


def _first_use(side: ObjectColumns, label: Key) -> str:
    rows = side.labels.codes == side.labels.values.index(label)
    return side.origin.place(first_row(rows)) if rows.any() else side.origin.name
