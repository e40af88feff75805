"""Which class each of several columns belongs to, going by its name."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NoReturn

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, counted, sample
from hitmiss.classification.classes import Declared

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
        raise InputError(f"Two columns of the true labels have one name: {sample(named, 10)}.")
    if len(classes) != width:
        raise InputError(
            f"The true labels have {counted(width, 'column')}, but there are {len(classes):,} "
            f"classes ({sample(classes)}). List one class per column."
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
        f"The columns {sample(header, 10)} are named after classes, but {fault}. Give one column "
        "per class, named as the labels are."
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
