"""A classifier's classes: their order, their names, their columns, and the positive one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, Self

from hitmiss.base.arrays import Ints
from hitmiss.base.categorical import Categorical, Key, KeyIndex, encode, sort_keys
from hitmiss.base.errors import InputError, counted, format_some, text_id_hint
from hitmiss.base.language import option
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.classification.options import LabelOptions


def scores_option() -> str:
    return _either("y_score", "score_columns")


def confidence_option() -> str:
    return _either("confidence", "confidence_column")


def classes_option() -> str:
    return _either("labels", "names")


def _either(keyword: str, flagged: str) -> str:
    """`y_score= or score_columns=` in the library, and `--score-columns` for the command."""
    spellings = [option(keyword, flag=option(flagged)), option(flagged)]
    return " or ".join(dict.fromkeys(spellings))


@dataclass(frozen=True)
class Declared:
    """What the user said about the classes."""

    labels: Sequence[Key] | None = None
    names: Mapping[Key, str] = field(default_factory=dict)
    positive: Key | None = None

    @classmethod
    def of(cls, options: LabelOptions) -> Self:
        names: Any = options.names
        return cls(options.labels, names or {}, options.positive)

    @cached_property
    def classes(self) -> list[Key] | None:
        """The ids of `labels`, or else of `names`."""
        return self.ids_of(self.labels) if self.labels else list(self.names) or None

    @property
    def column_hints(self) -> dict[str, Any]:
        """The `TableOptions` that help to find columns which are named after classes."""
        return {
            "classes": [str(key) for key in (*(self.classes or ()), *self.names.values())],
            "positive": None if self.positive is None else str(self.positive),
        }

    def ids_of(self, keys: Sequence[Key]) -> list[Key]:
        """A class may be given by its id or by its name."""
        return [key if key in self.names else self._id_of_name.get(key, key) for key in keys]

    def spellings(self, label: Key) -> set[str]:
        """A class's id and name as text, given either one. On a command line all is text."""
        named = (pair for pair in self.names.items() if str(label) in map(str, pair))
        return {str(label), *map(str, next(named, ()))}

    def by_id(self, column: Categorical, side: str, rows: Ints | None = None) -> Categorical:
        """The column with ids for names. A label outside the declared classes is never dropped.

        `rows` gives each label's sample, where a sample may have several.
        """
        ids = self.ids_of(column.values)
        for code, key in enumerate(ids if self.classes else ()):
            if key not in self._class_set:
                source = "labels" if self.labels else "the names (a list of them counts from 0)"
                first = (column.codes == code).argmax()
                first = first if rows is None else rows[first]
                raise InputError(
                    f"The {side} label {key!r}, first at index {first}, "
                    f"is not in {source}: {format_some(self.classes or (), 10)}. List every class. "
                    f"{text_id_hint(key, self._class_set)}".strip()
                )
        return Categorical(column.codes, tuple(ids))

    def shown(self, classes: Sequence[Key]) -> list[Key]:
        """The classes as reports name them. Two of one name are told apart by id."""
        uses = Counter(self.names.values())
        names = {
            key: f"{name} (id {key})" if uses[name] > 1 else name
            for key, name in self.names.items()
        }
        return [names.get(key, key) for key in classes]

    def find_positive(self, classes: Sequence[Key]) -> int | None:
        """The class that was named; between two classes, by default 1 or True."""
        if self.positive is None:
            ones = [index for index, key in enumerate(classes) if str(key) in ("1", "True")]
            return ones[0] if ones and len(classes) <= 2 else None
        position = self._position_of_positive(classes)
        if position is None:
            raise InputError(
                f"The positive class {self.positive!r} is not among the classes: "
                f"{format_some(self.shown(classes), 20)}. If no sample has it, list it in "
                f"{classes_option()}."
            )
        return position

    def as_pair(self, classes: Sequence[Key]) -> list[Key]:
        """A binary task's two classes, also when the samples show only one of them."""
        if len(classes) != 1:
            return list(classes)
        (only,) = classes
        if isinstance(only, int) and only in (0, 1, -1):
            pair = (False, True) if isinstance(only, bool) else (min(only, 0), 1)
            if self.positive is None or self._position_of_positive(pair) is not None:
                return list(pair)
        if self.positive is None:
            return [only]
        if self._position_of_positive(classes) is None:
            return [only, self.positive]
        return [rest_of(self.shown(classes)[0]), only]

    @cached_property
    def _class_set(self) -> set[Key]:
        return set(self.classes or ())

    @cached_property
    def _id_of_name(self) -> dict[Key, Key]:
        return dict(zip(self.shown(list(self.names)), self.names, strict=True))

    def _position_of_positive(self, classes: Sequence[Key]) -> int | None:
        # On a command line every class is text, and True may be typed as true.
        aliases = dict(zip(classes, map(str, self.shown(classes)), strict=True))
        aliases |= {key: str(key).lower() for key in classes if aliases[key] in ("True", "False")}
        return KeyIndex(classes, "class", aliases).get(self.positive)


def relabelled(column: Categorical, new_label: Callable[[Key], Any]) -> Categorical:
    """The same rows under other labels, several of which may become one."""
    new = encode(list(map(new_label, column.values)), "labels")
    return Categorical(new.codes[column.codes], new.values)


def rest_of(positive: Key) -> str:
    """The name of all the other classes together."""
    return f"not {positive}"


def classes_seen(truth: Categorical, predicted: Categorical | None = None) -> list[Key]:
    """The labels of both sides, which must be of one type."""
    other = () if predicted is None else predicted.values
    keys = {*truth.values, *other}
    if len(keys) > MAX_CLASSES:
        raise InputError(
            f"There are {len(keys):,} different labels, over the limit of {MAX_CLASSES:,} classes. "
            "Is one of the columns of labels a column of ids or scores?"
        )
    types = [{isinstance(key, str) for key in side} for side in (truth.values, other)]
    if len(set(map(str, keys))) < len(keys) or (all(types) and types[0].isdisjoint(types[1])):
        raise InputError(
            f"The true labels are {_described(truth.values)}, but the predicted ones are "
            f"{_described(other)}. Give both sides one type, or name the classes with "
            f"{option('names')}."
            if other
            else f"The true labels mix {_described(truth.values)}. Give them one type."
        )
    if not all(isinstance(key, bool) for key in (*truth.values, *other)):
        keys = {key if isinstance(key, str) else int(key) for key in keys}
    return sort_keys(keys)


def classes_by_position(seen: Sequence[Key], columns: int) -> list[Key]:
    """The classes of unnamed columns of scores: the labels in sorted order, or 0, 1, 2..."""
    if len(seen) == columns:
        return list(seen)
    if columns == 2 and all(isinstance(key, bool) for key in seen):
        return [False, True]
    if all(isinstance(key, int) and 0 <= key < columns for key in seen):
        return list(range(columns))
    raise InputError(
        f"There are {columns:,} columns of scores, but {counted(len(seen), 'class', 'classes')} "
        f"among the labels ({format_some(seen)}). List the classes in the order of the columns, "
        f"with {classes_option()}."
    )


def _described(keys: Sequence[Key]) -> str:
    types = sorted({type(key).__name__ for key in keys})
    return f"{' and '.join(types)} ({format_some(keys, 4)})"


_LONGEST_AFFIX = 30


def classes_of_columns(
    header: Sequence[Key], required: Collection[Key], names: Mapping[Key, str]
) -> list[Key] | None:
    """A class per column, or None if the header names none of the `required` classes.

    >>> classes_of_columns(["p_cow", "p_cat"], ["cat"], {})
    ['cow', 'cat']
    """
    if (best := read_header(header, required, names)) is None:
        return None
    found = set(best)
    if lacking := [key for key in required if key not in found]:
        _refuse(header, f"none is for the class {lacking[0]!r}")
    return best


def classes_of_flags(header: Sequence[Key], width: int, declared: Declared) -> list[Key]:
    """The class of each of the truth's columns: by its name, or else by its position."""
    named = declared.ids_of(header)
    is_by_name = not set(named).isdisjoint(declared.classes or named)
    classes = named if is_by_name else declared.classes or list(range(width))
    if len(set(map(str, named))) < len(named):
        raise InputError(f"Two columns of the true labels have one name: {format_some(named, 10)}.")
    if len(classes) != width:
        raise InputError(
            f"The true labels have {counted(width, 'column')}, but there are {len(classes):,} "
            f"classes ({format_some(classes)}). List one class per column."
        )
    return classes


def read_header(
    header: Sequence[Key], required: Collection[Key], names: Mapping[Key, str]
) -> list[Key] | None:
    """As `classes_of_columns`, but any of the `required` classes may lack a column."""
    spellings = [(name, key) for key, name in names.items()]
    spellings += [(str(key), key) for key in (*names, *required)]
    known = {text.casefold(): key for text, key in spellings} | dict(spellings)
    numbered = all(isinstance(key, int) for key in required)

    def class_of(text: str) -> Key:
        unknown = int(text) if numbered and text.isdecimal() and len(text) < 19 else text
        return known.get(text, known.get(text.casefold(), unknown))

    readings = ([class_of(text) for text in texts] for texts in _without_affixes(header))
    best = max(readings, key=lambda classes: len(set(classes).intersection(required)))
    found = set(best)
    if found.isdisjoint(required):
        return None
    if len(found) < len(best):
        _refuse(header, "two are for one class")
    return best


def _refuse(header: Sequence[Key], fault: str) -> NoReturn:
    raise InputError(
        f"The columns {format_some(header, 10)} are named after classes, but {fault}. Give one "
        "column per class, named as the labels are."
    )


def _without_affixes(header: Sequence[Key]) -> Iterator[list[str]]:
    """The names as they are, then with ever more of what they share cut off either end."""
    texts = list(map(str, header))
    start = _shared_length(texts)
    end = _shared_length([text[::-1] for text in texts])
    for suffix in range(end + 1):
        for prefix in range(start + 1):
            yield [text[prefix : len(text) - suffix] for text in texts]


def _shared_length(texts: Sequence[str]) -> int:
    """How many characters all the texts start with, up to the longest likely affix."""
    first, last = min(texts)[:_LONGEST_AFFIX], max(texts)
    return next((index for index, letter in enumerate(first) if letter != last[index]), len(first))
