"""Applying a class map, by one rule for every task."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import option
from hitmiss.base.names import class_name
from hitmiss.formats.class_names import parse_id

_DEFERRED: ContextVar["list[ClassRenamer] | None"] = ContextVar("deferred", default=None)


@lru_cache(maxsize=1 << 12, typed=True)
def class_spellings(label: Key) -> tuple[str, str]:
    """Give a class's name with and without the id that tells it from others of that name."""
    name = class_name(label)
    return name, (name.endswith(")") and name.rpartition(" (id ")[0]) or name


class ClassRenamer:
    """Gives each class its label after a class map, or None if it is dropped.

    Keys and new names may be names or numbers, and `7` is `"7"`. A name wins over a number.

    Args:
        class_map: Old class to new class or None, as `read_class_map` gives it.
        classes: Each known class's label and its number, which is the label again if it has no
            other. Of classes with one number, the first has it.
        keyword: The option that gave the map, for messages.

    >>> rename = ClassRenamer({1: "cat", "c": 0, "d": None}, zip("abcd", range(4)))
    >>> [rename(label) for label in "abcd"]
    ['a', 'cat', 'a', None]
    """

    def __init__(
        self, class_map: Any, classes: Iterable[tuple[Key, Key]], keyword: str = "class_map"
    ) -> None:
        self._map: dict[Key, Key | None] = dict(class_map or {})
        self._keyword, self._classes = keyword, list(classes)
        self._by_name: dict[str, Key] = {}
        for label, _number in self._classes:
            self._by_name.setdefault(class_name(label), label)
        self._names = {name for label in self._by_name for name in class_spellings(label)}
        self._by_number: dict[str, Key] = {}
        for label, number in self._classes:
            self._by_number.setdefault(class_name(number), label)

        self._new_of: dict[str, Key | None] = {}
        new_labels = self._by_number | self._by_name
        for old, new in self._map.items():
            new = None if new is None else new_labels.setdefault(class_name(new), new)
            if (name := class_name(old)) in self._names or name not in self._by_number:
                self._new_of[name] = new
            else:
                self._new_of.setdefault(class_name(self._by_number[name]), new)

    def __call__(self, label: Key) -> Key | None:
        mapped = (self._new_of[name] for name in class_spellings(label) if name in self._new_of)
        return next(mapped, label)

    def require_known_keys(self) -> None:
        """Refuse a key that names no class, which is most likely a typing error."""
        if (deferred := _DEFERRED.get()) is not None:
            deferred.append(self)
            return
        known, shown = self._names | self._by_number.keys(), format_some(self._by_name.values(), 20)
        if unknown := [key for key in self._map if class_name(key) not in known]:
            raise InputError(
                "{option} has {keys}, but there is no such class. The classes are {classes}. Put "
                "the old name first, then the new one.",
                option=option(self._keyword),
                keys=format_some(unknown),
                classes=shown,
            )
        numbers = [n for n in self._map.values() if isinstance(n, int) and str(n) not in known]
        kept = (
            name for name in self._by_name if self._new_of.keys().isdisjoint(class_spellings(name))
        )
        if numbers and any(isinstance(parse_id(name), str) for name in kept):
            raise InputError(
                "{option} gives the number {number} as a new name, but the classes go by their "
                "names: {classes}. Give a name.",
                option=option(self._keyword),
                number=numbers[0],
                classes=shown,
            )


@contextmanager
def one_map_for_several_models() -> Iterator[None]:
    """Let a key name a class of any one of the evaluations in the block."""
    renamers: list[ClassRenamer] = []
    token = _DEFERRED.set(renamers)
    try:
        yield
    finally:
        _DEFERRED.reset(token)
    for keyword, class_map in {each._keyword: each._map for each in renamers}.items():
        classes = (pair for each in renamers if each._keyword == keyword for pair in each._classes)
        ClassRenamer(class_map, classes, keyword).require_known_keys()
