"""A classifier's classes: their order, their names, their columns, and the positive one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.categorical import Categorical, Key, KeyIndex, encode, sort_keys
from hitmiss.base.errors import InputError, counted, format_some, text_id_hint
from hitmiss.base.language import Message, option
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.classification.options import LabelOptions

SIDE_NAMES = {
    "truth": Message("the truth"),
    "predicted": Message("the predictions"),
    "scores": Message("the scores"),
}

_OPTION_FOR_FILES = {
    "y_score": "score_columns",
    "confidence": "confidence_column",
    "labels": "names",
}
_LONGEST_AFFIX = 30


@dataclass(frozen=True)
class DeclaredClasses:
    """What checked options say about the classes. A class is known by its id, if it has one."""

    options: LabelOptions
    mapped_numbers: Mapping[str, int] | None = None
    """What `model_numbers` gives, once a class map has changed the predictions."""

    @cached_property
    def names(self) -> Mapping[Key, str]:
        names: Any = self.options.names
        return names or {}

    @cached_property
    def classes(self) -> list[Key] | None:
        """The ids of `labels`, or else of `names`."""
        labels = self.options.labels
        return self.ids_of(labels) if labels else list(self.names) or None

    def with_options(self, **changes: Any) -> Self:
        """Declare other classes, as folders, one-hot columns and a class map do."""
        return replace(self, options=replace(self.options, **changes))

    def ids_of(self, keys: Sequence[Key]) -> list[Key]:
        """Give the id of each class, which may be given by its id or by its name."""
        return [key if key in self.names else self._id_of_name.get(key, key) for key in keys]

    def display_names(self, classes: Sequence[Key]) -> list[Key]:
        """Name the classes as reports do. Two of one name are told apart by id."""
        return [self._name_of_id.get(key, key) for key in classes]

    def model_numbers(self, labels: Sequence[Key], by_column: bool = False) -> dict[str, int]:
        """Give the model's own number for each class that has one, by the class's name.

        `by_column` says that unnamed columns of scores stand in the order of `labels`.
        """
        if self.mapped_numbers is not None:
            return dict(self.mapped_numbers)
        ids = [self._id_of_name.get(label, label) for label in labels]
        if by_column and all(isinstance(key, str) for key in ids):
            ids = list(range(len(labels)))
        return {str(label): key for label, key in zip(labels, ids, strict=True) if type(key) is int}

    def spellings(self, label: Key) -> set[str]:
        """Give a class's id and name as text, from either one. On a command line all is text."""
        named = (pair for pair in self.names.items() if str(label) in map(str, pair))
        return {str(label), *map(str, next(named, ()))}

    def with_ids(self, column: Categorical, side: str, rows: Ints | None = None) -> Categorical:
        """Replace names with ids, and refuse a label outside the declared classes.

        `side` names the column in errors. `rows` gives each label's row in the user's input.
        """
        ids = self.ids_of(column.values)
        known = set(self.classes or ids)
        if unknown := [code for code, key in enumerate(ids) if key not in known]:
            label, first = ids[unknown[0]], (column.codes == unknown[0]).argmax()
            hint = "" if self.options.labels else Message("A list of names counts from 0.")
            raise InputError(
                "The label {label!r}, first at index {row} of {side}, is not in {option}: "
                "{classes}. List every class. {hint}",
                label=label,
                row=first if rows is None else rows[first],
                side=side,
                option=option("labels" if self.options.labels else "names"),
                classes=format_some(self.classes or (), 10),
                hint=text_id_hint(label, known) or hint,
            )
        return Categorical(column.codes, tuple(ids))

    def find_positive(self, classes: Sequence[Key]) -> int | None:
        """Find the class that was named positive; between two classes, by default 1 or True."""
        if self.options.positive is None:
            ones = [index for index, key in enumerate(classes) if str(key) in ("1", "True")]
            return ones[0] if ones and len(classes) <= 2 else None
        position = self._position_of_positive(classes)
        if position is None:
            raise InputError(
                "The positive class {label!r} is not among the classes: {classes}. If no sample "
                "has it, list it in {option}.",
                label=self.options.positive,
                classes=format_some(self.display_names(classes), 20),
                option=either_option("labels"),
            )
        return position

    def complete_pair(self, classes: Sequence[Key]) -> list[Key]:
        """Give a binary task's two classes, also when the samples show only one of them."""
        if len(classes) != 1:
            return list(classes)
        (only,), positive = classes, self.options.positive
        if isinstance(only, int) and only in (0, 1, -1):
            pair = (False, True) if isinstance(only, bool) else (min(only, 0), 1)
            if positive is None or self._position_of_positive(pair) is not None:
                return list(pair)
        if positive is None:
            return [only]
        if self._position_of_positive(classes) is None:
            return [only, positive]
        return [name_of_rest(self.display_names(classes)[0]), only]

    @cached_property
    def _name_of_id(self) -> dict[Key, Key]:
        uses = Counter(self.names.values())
        return {
            key: f"{name} (id {key})" if uses[name] > 1 else name
            for key, name in self.names.items()
        }

    @cached_property
    def _id_of_name(self) -> dict[Key, Key]:
        return {name: key for key, name in self._name_of_id.items()}

    def _position_of_positive(self, classes: Sequence[Key]) -> int | None:
        # On a command line every class is text, and True may be typed as true.
        aliases = dict(zip(classes, map(str, self.display_names(classes)), strict=True))
        aliases |= {key: str(key).lower() for key in classes if aliases[key] in ("True", "False")}
        return KeyIndex(classes, "class", aliases).get(self.options.positive)


def either_option(keyword: str) -> str:
    """Spell a keyword that has no flag, together with the option that does its job for files.

    >>> either_option("y_score")
    'y_score= or score_columns='
    """
    other = option(_OPTION_FOR_FILES[keyword])
    own = option(keyword, flag=other)
    return own if own == other else Message("{first} or {second}", first=own, second=other)


def unique_labels(truth: Categorical, predicted: Categorical | None = None) -> list[Key]:
    """Sort the labels of both sides, which must be of one type."""
    other = () if predicted is None else predicted.values
    keys = {*truth.values, *other}
    if len(keys) > MAX_CLASSES:
        raise InputError(
            "There are {count:,} different labels, over the limit of {limit:,} classes. Is one of "
            "the columns of labels a column of ids or scores?",
            count=len(keys),
            limit=MAX_CLASSES,
        )
    types = [{isinstance(key, str) for key in side} for side in (truth.values, other)]
    if len(set(map(str, keys))) < len(keys) or (all(types) and types[0].isdisjoint(types[1])):
        if not other:
            raise InputError(
                "The true labels mix {truth}. Give them one type.", truth=_types_of(truth.values)
            )
        raise InputError(
            "The true labels are {truth}, but the predicted ones are {predicted}. Give both sides "
            "one type, or name the classes with --names.",
            truth=_types_of(truth.values),
            predicted=_types_of(other),
        )
    if not all(isinstance(key, bool) for key in (*truth.values, *other)):
        keys = {key if isinstance(key, str) else int(key) for key in keys}
    return sort_keys(keys)


def class_positions(keys: Sequence[Key], classes: Sequence[Key], side: str) -> Ints:
    """Give each key's position among the classes. `side` names the keys' source in an error."""
    positions = Categorical(np.arange(len(keys)), tuple(keys)).positions_in(classes)
    if (positions < 0).any():
        raise InputError(
            "The label {label!r} in {side} is not among the classes: {classes}. List every class.",
            label=keys[int(positions.argmin())],
            side=side,
            classes=format_some(classes, 10),
        )
    return positions


def map_labels(column: Categorical, new_label: Callable[[Key], Any]) -> Categorical:
    """Give the same rows other labels, several of which may become one."""
    new = encode(list(map(new_label, column.values)), "labels")
    return new.take(column.codes)


def name_of_rest(positive: Key) -> str:
    """Name all the classes but the positive one."""
    return f"not {positive}"


def code_dtype(classes: int) -> Any:
    """Give the narrowest signed type that holds the position of any class."""
    return np.min_scalar_type(-classes - 1)


# The class of each column, where a side has a column per class.


def classes_of_flags(header: Sequence[Key], width: int, declared: DeclaredClasses) -> list[Key]:
    """Give the class of each of the truth's columns: by its name, or else by its position."""
    named = declared.ids_of(header)
    if len(set(map(str, named))) < len(named):
        raise InputError(
            "Two columns of the true labels have one name: {names}.", names=format_some(named, 10)
        )
    is_by_name = not set(named).isdisjoint(declared.classes or named)
    classes = named if is_by_name else declared.classes or list(range(width))
    require_column_per_class("truth", width, classes)
    return classes


def classes_by_name(
    header: Sequence[Key] | None,
    known: Collection[Key],
    names: Mapping[Key, str],
    *,
    complete: bool = True,
) -> list[Key] | None:
    """Give the class of each named column, or None if the header names no `known` class.

    If `complete`, every known class must have a column.

    >>> classes_by_name(["p_cow", "p_cat"], ["cat"], {})
    ['cow', 'cat']
    """
    if not header:
        return None
    classes = max(
        _readings(header, known, names), key=lambda ids: len(set(ids).intersection(known))
    )
    found = set(classes)
    if found.isdisjoint(known):
        return None
    if len(found) < len(classes):
        raise InputError(
            "The columns {columns} are named after classes, but two are for one class. Give one "
            "column per class, named as the labels are.",
            columns=format_some(header, 10),
        )
    if complete and (lacking := [key for key in known if key not in found]):
        raise InputError(
            "The columns {columns} are named after classes, but none is for the class {label!r}. "
            "Give one column per class, named as the labels are.",
            columns=format_some(header, 10),
            label=lacking[0],
        )
    return classes


def classes_by_position(labels: Sequence[Key], width: int) -> list[Key]:
    """Give the class of each unnamed column: the labels in sorted order, or 0, 1, 2..."""
    if len(labels) == width:
        return list(labels)
    if width == 2 and all(isinstance(key, bool) for key in labels):
        return [False, True]
    if all(isinstance(key, int) and 0 <= key < width for key in labels):
        return list(range(width))
    raise InputError(
        "There are {width:,} columns of scores, but {classes} among the labels ({labels}). List "
        "the classes in the order of the columns, with {option}.",
        width=width,
        classes=counted(len(labels), "class", "classes"),
        labels=format_some(labels),
        option=either_option("labels"),
    )


def require_column_per_class(side: str, width: int, classes: Sequence[Key]) -> None:
    if width != len(classes):
        raise InputError(
            "Found {columns} in {side}, but {classes} ({names}). Give one column per class.",
            columns=counted(width, "column"),
            side=SIDE_NAMES[side],
            classes=counted(len(classes), "class", "classes"),
            names=format_some(classes),
        )


def _readings(
    header: Sequence[Key], known: Collection[Key], names: Mapping[Key, str]
) -> Iterator[list[Key]]:
    """Read the names as classes: as they are, then with ever more of their shared ends cut off."""
    spellings = [(name, key) for key, name in names.items()]
    spellings += [(str(key), key) for key in (*names, *known)]
    id_of = {text.casefold(): key for text, key in spellings} | dict(spellings)
    are_numbered = all(isinstance(key, int) for key in known)

    def class_of(text: str) -> Key:
        unknown = int(text) if are_numbered and text.isdecimal() and len(text) < 19 else text
        return id_of.get(text, id_of.get(text.casefold(), unknown))

    texts = list(map(str, header))
    start, end = _prefix_length(texts), _prefix_length([text[::-1] for text in texts])
    for suffix in range(end + 1):
        for prefix in range(start + 1):
            yield [class_of(text[prefix : len(text) - suffix]) for text in texts]


def _prefix_length(texts: Sequence[str]) -> int:
    """Count the characters that all the texts start with, up to the longest likely affix."""
    first, last = min(texts)[:_LONGEST_AFFIX], max(texts)
    return next((index for index, letter in enumerate(first) if letter != last[index]), len(first))


def _types_of(keys: Sequence[Key]) -> str:
    types = ", ".join(sorted({type(key).__name__ for key in keys}))
    return Message("{text} ({remark})", text=types, remark=format_some(keys, 4))
