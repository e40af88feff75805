"""Choosing samples: by id, by row, by a mask, or by an attribute."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Ints, to_numpy
from hitmiss.base.coded import KeyIndex, encode
from hitmiss.base.errors import InputError, counted, sample


def chosen_rows(numbers: Array, wanted: Any) -> Ints:
    """The rows of the samples that a mask, or a list of their `numbers`, chooses."""
    if isinstance(wanted, str) or not np.iterable(wanted):
        raise InputError(f"slice takes a list of samples or a mask, not {wanted!r:.80}.")
    chosen = encode(wanted if hasattr(wanted, "shape") else list(wanted), "rows")
    if not len(chosen) or all(key is False for key in chosen.values):
        raise InputError("The slice holds no sample.")
    if all(isinstance(key, bool) for key in chosen.values):
        _require_one_each(len(chosen), len(numbers), "The mask")
        return np.flatnonzero(np.array(chosen.values)[chosen.codes])
    known = encode(numbers, "ids")
    find = KeyIndex(known.values, "sample")
    # A table's ids are text, and may be asked for as numbers.
    wanted_codes = [find(key if find.get(str(key)) is None else str(key)) for key in chosen.values]
    return np.flatnonzero(np.isin(known.codes, wanted_codes))


def grouped_rows(numbers: Array, groups: Any) -> dict[Hashable, list[int]]:
    members: dict[Hashable, list[int]] = {}
    for row, group in enumerate(_group_of_each(numbers, groups)):
        # No NaN equals another, so each would be a group of its own.
        members.setdefault(None if str(group) in ("nan", "<NA>") else group, []).append(row)
    return members


def _group_of_each(numbers: Array, groups: Any) -> list[Hashable]:
    keys = numbers.tolist()
    if callable(groups):
        return list(map(groups, keys))
    if isinstance(groups, Mapping):
        by_text = {str(key): group for key, group in groups.items()}
        if by_text.keys().isdisjoint(map(str, keys)):
            raise InputError(
                f"None of the grouped samples ({sample(groups)}) was evaluated. "
                f"The result has {sample(keys)}."
            )
        return [by_text.get(str(key)) for key in keys]
    if isinstance(groups, str) or not np.iterable(groups):
        raise InputError(f"group_by takes a value per sample, not {groups!r:.80}.")
    values = to_numpy(groups).tolist() if hasattr(groups, "shape") else list(groups)
    _require_one_each(len(values), len(numbers), "groups")
    return values


def _require_one_each(given: int, samples: int, what: str) -> None:
    if given != samples:
        raise InputError(f"{what} has {counted(given, 'value')} for {counted(samples, 'sample')}.")
