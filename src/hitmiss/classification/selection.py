"""Choosing samples: by id, by row, by a mask, or by an attribute."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hitmiss.base.arrays import Ints, to_numpy
from hitmiss.base.coded import KeyIndex, encode
from hitmiss.base.errors import InputError, counted, sample
from hitmiss.classification.samples import Samples
from hitmiss.metrics.subsets import is_mask, listed


def chosen_rows(samples: Samples, wanted: Any) -> Ints:
    """The rows that a mask, or a list of the samples' `numbers`, chooses."""
    chosen = listed(wanted, "sample", len(samples))
    if is_mask(chosen):
        _require_aligned(samples, wanted, len(chosen), "The mask")
        return np.flatnonzero(np.array(chosen.values)[chosen.codes])
    known = encode(samples.numbers, "ids")
    find = KeyIndex(known.values, "sample")
    # A table's ids are text, and may be asked for as numbers.
    wanted_codes = [find(key if find.get(str(key)) is None else str(key)) for key in chosen.values]
    return np.flatnonzero(np.isin(known.codes, wanted_codes))


def group_of_each(samples: Samples, groups: Any) -> list[Any]:
    keys = samples.numbers.tolist()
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
    _require_aligned(samples, groups, len(values), "groups")
    return values


def _require_aligned(samples: Samples, given: Any, length: int, what: str) -> None:
    """Values that pair with the samples by position must be in the samples' order."""
    if length != len(samples):
        raise InputError(
            f"{what} has {counted(length, 'value')} for {counted(len(samples), 'sample')}."
        )
    if samples.sorted_by_id:
        cause = "an accumulator sorts its samples by id"
    elif _indexed_in_another_order(samples, given):
        cause = "its index holds their ids in another order"
    else:
        return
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
    return bool(ids != keys and set(ids) == set(keys))
