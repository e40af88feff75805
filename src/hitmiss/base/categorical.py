"""Columns of image ids or class labels, stored as small integers."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set, ValuesView
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Ints, to_numpy
from hitmiss.base.errors import NOUNS, InputError, format_some
from hitmiss.base.language import Message

Key: TypeAlias = int | str
SourceLocation: TypeAlias = Callable[[int], str]
"""Says where a row stands in its source, as a `Message` for errors."""


@dataclass(frozen=True, eq=False)
class Categorical:
    """A column in which row `i` holds `values[codes[i]]`.

    The values are distinct, and some may be unused.
    """

    codes: Ints
    values: tuple[Key, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def decode(self) -> Array:
        return keys_at(self.values, self.codes)

    def take(self, rows: Array) -> "Categorical":
        """Some of the rows, with all the values."""
        return Categorical(self.codes[rows], self.values)

    def used(self) -> list[Key]:
        counts = np.bincount(self.codes, minlength=len(self.values))
        return [self.values[code] for code in np.flatnonzero(counts).tolist()]

    def without_unused(self) -> "Categorical":
        used = self.used()
        return Categorical(self.positions_in(used), tuple(used))

    def with_values(self, more: Iterable[Key]) -> "Categorical":
        """The same rows, with further values that no row need use."""
        return Categorical(self.codes, tuple(dict.fromkeys((*self.values, *more))))

    def positions_in(self, keys: Sequence[Key]) -> Ints:
        """For each row, where its value stands in `keys`, or -1."""
        index = {key: position for position, key in enumerate(keys)}
        return np.array([index.get(value, -1) for value in self.values], np.int64)[self.codes]


def encode(values: Any, what: str, place: SourceLocation | None = None) -> Categorical:
    """Make a `Categorical` of integers, strings or booleans, with its values sorted.

    Whole floats are integers. `what` names the column in errors, and `place` names a row.
    """
    place = place or (lambda row: Message("{what}, index {row}", what=what, row=row))
    if isinstance(values, list | tuple):
        # np.asarray would turn [1, "a"] into strings.
        return _encode_objects(values, place)
    array = to_numpy(list(values) if isinstance(values, Set | ValuesView | range) else values)
    if array.ndim != 1:
        raise InputError(
            "{what} must hold one value per row, but its shape is {shape}.",
            what=what,
            shape=array.shape,
        )
    if array.dtype.kind == "f":
        is_whole = (np.floor(array) == array) & (np.abs(array) < np.float64(2.0**63))
        if is_whole.all():
            return _encode_integers(array.astype(np.int64))
        # This refuses a column of scores at once. A float past 64 bits is a whole number.
        _key_of_row(array[row := int(np.argmin(is_whole))], row, place)
    if array.dtype.kind == "b":
        coded = _encode_integers(array.astype(np.int64))
        return Categorical(coded.codes, tuple(map(bool, coded.values)))
    if np.can_cast(array.dtype, np.int64):
        return _encode_integers(array.astype(np.int64, copy=False))
    return _encode_objects(array.tolist(), place)


def to_key(value: Any) -> Key:
    """Convert one label or id to a plain int or str.

    The `InputError` gives only the cause, for the caller to put after the place.
    """
    if getattr(value, "ndim", None) == 0 or getattr(value, "shape", None) == (1,):
        value = value.item()
    if isinstance(value, int | str):
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        raise InputError(
            "the value is missing ({value}). Fill it in, or remove the row.", value=value
        )
    raise InputError(
        "{value!r:.80} is neither a whole number nor text. {hint}",
        value=value,
        hint=Message("Is this a column of scores?") if isinstance(value, float) else "",
    )


def keys_at(keys: Sequence[Key | None], positions: Ints) -> Array:
    """The keys at these positions, as objects. -1, or one past the end, gives None."""
    return np.array([*keys, None], dtype=object)[positions]


def sort_keys(keys: Iterable[Key]) -> list[Key]:
    """Sort numbers by value, then strings by code point."""
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


class KeyIndex:
    """Finds a class or an image by its key, by that key as reports print it, or by an alias."""

    def __init__(
        self, keys: Sequence[Key], noun: str, aliases: Mapping[Key, str] | None = None
    ) -> None:
        self._keys, self._noun = keys, noun
        self._positions: dict[Key, int] = {}
        if aliases:
            self._positions.update(
                (aliases[key], index) for index, key in enumerate(keys) if key in aliases
            )
        self._positions.update((str(key), index) for index, key in enumerate(keys))
        self._positions.update((key, index) for index, key in enumerate(keys))

    def get(self, key: Any) -> int | None:
        try:
            return self._positions.get(to_key(key))
        except ValueError:
            return None

    def __call__(self, key: Any) -> int:
        position = self.get(key)
        if position is None:
            raise InputError(
                "There is no {noun} {key!r}. Use one of: {known}.",
                noun=NOUNS[self._noun],
                key=key,
                known=format_some(self._keys, 20),
            )
        return position


def _key_of_row(value: Any, row: int, place: SourceLocation) -> Key:
    try:
        return to_key(value)
    except ValueError as cause:
        raise InputError("{place}: {cause}", place=place(row), cause=cause) from None


def _encode_integers(array: Ints) -> Categorical:
    """Count into a table where the values lie close together, and sort where they do not."""
    low, high = (int(array.min()), int(array.max())) if len(array) else (0, 0)
    if high - low > 4 * len(array) + 1024:
        values, codes = np.unique(array, return_inverse=True)
        return Categorical(codes, tuple(values.tolist()))
    offsets = array - low
    present = np.zeros(high - low + 1, bool)
    present[offsets] = True
    found = np.flatnonzero(present)
    if len(found) < len(present):
        code_of = np.empty(len(present), np.int64)
        code_of[found] = np.arange(len(found))
        offsets = code_of[offsets]
    return Categorical(offsets, tuple((found + low).tolist()))


def _encode_objects(items: Sequence[Any], place: SourceLocation) -> Categorical:
    try:
        keys = {item: to_key(item) for item in dict.fromkeys(items)}
    except (TypeError, ValueError):
        # Row by row, to convert items that have no hash and to name the row at fault.
        items = [_key_of_row(item, row, place) for row, item in enumerate(items)]
        keys = {item: item for item in items}
    values = sort_keys(set(keys.values()))
    position = {key: code for code, key in enumerate(values)}
    code_of = {item: position[key] for item, key in keys.items()}
    return Categorical(
        np.fromiter(map(code_of.__getitem__, items), np.int64, len(items)), tuple(values)
    )
