"""Which class each of several columns belongs to, going by its name."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, sample

_LONGEST_AFFIX = 30


def classes_of_columns(
    header: Sequence[Key], required: Collection[Key], names: Mapping[Key, str]
) -> list[Key] | None:
    """A class per column, or None if the header names none of the `required` classes.

    >>> classes_of_columns(["p_cow", "p_cat"], ["cat"], {})
    ['cow', 'cat']
    """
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
    lacking = [key for key in required if key not in found]
    if lacking or len(found) < len(best):
        fault = f"none is for the class {lacking[0]!r}" if lacking else "two are for one class"
        raise InputError(
            f"The columns {sample(header, 10)} are named after classes, but {fault}. Give one "
            "column per class, named as the labels are."
        )
    return best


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
