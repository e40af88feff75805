"""Choosing samples: by id, by row, by a mask, or by an attribute."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Ints, to_numpy
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, counted
from hitmiss.base.name_pairs import NameList, find_keys, values_by_key
from hitmiss.classification.samples import Samples
from hitmiss.metrics.subsets import is_mask, listed


def chosen_rows(samples: Samples, wanted: Any) -> Ints:
    """The rows that a mask, or a list of the samples' `numbers`, chooses."""
    chosen = listed(wanted, "sample", len(samples))
    if is_mask(chosen):
        mask = np.array(chosen.values)[chosen.codes]
        return _some(np.flatnonzero(mask[_aligned(samples, wanted, len(mask), "The mask")]))
    own = _keys(samples.numbers)
    left_out = [] if samples.left_out is None else _keys(samples.left_out.numbers)
    known = NameList(dict.fromkeys(own + left_out), "the result")
    found = set(find_keys(known, NameList(chosen.values, "the slice"), "sample"))
    return _some(np.flatnonzero([key in found for key in own]))


def group_of_each(samples: Samples, groups: Any) -> list[Any]:
    if callable(groups):
        return list(map(groups, samples.numbers.tolist()))
    if isinstance(groups, Mapping):
        keys = _keys(samples.numbers)
        known = NameList(dict.fromkeys(keys), "the result")
        return list(map(values_by_key(known, groups, "groups", "sample").get, keys))
    if isinstance(groups, str) or not np.iterable(groups):
        raise InputError(f"group_by takes a value per sample, not {groups!r:.80}.")
    values = to_numpy(groups).tolist() if hasattr(groups, "shape") else list(groups)
    return [values[row] for row in _aligned(samples, groups, len(values), "groups").tolist()]


def _keys(numbers: Array) -> list[Key]:
    return [key if isinstance(key, int | str) else str(key) for key in numbers.tolist()]


def _some(rows: Ints) -> Ints:
    if not len(rows):
        raise InputError("The slice holds only samples that were left out.")
    return rows


def _aligned(samples: Samples, given: Any, length: int, what: str) -> Ints:
    """Each sample's position among values that pair by position, with or without those left out."""
    positions = np.arange(len(samples))
    if samples.left_out is not None and length == len(samples.left_out.flags):
        positions = samples.left_out.kept_rows
    elif length != len(samples):
        raise InputError(
            f"{what} has {counted(length, 'value')} for {counted(len(samples), 'sample')}."
        )
    if samples.sorted_by_id:
        cause = "an accumulator sorts its samples by id"
    elif _indexed_in_another_order(samples, given):
        cause = "its index holds their ids in another order"
    else:
        return positions
    raise InputError(
        f"{what} would pair with the samples by position, but {cause}. Give slice the ids, and "
        "group_by a dict of id to value."
    )


def _indexed_in_another_order(samples: Samples, series: Any) -> bool:
    index: Any = getattr(series, "index", None)
    # A range is what pandas gives rows that have no names.
    if samples.ids is None or not hasattr(index, "tolist") or hasattr(index, "step"):
        return False
    ids, keys = samples.ids.tolist(), index.tolist()
    own = set(ids)
    return bool(own.issubset(keys) and ids != [key for key in keys if key in own])
