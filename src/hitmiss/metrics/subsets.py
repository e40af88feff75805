"""What `slice` and `group_by` take, for images and samples alike."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from hitmiss.base.coded import Coded, encode
from hitmiss.base.errors import InputError
from hitmiss.base.progress import track

Subset = TypeVar("Subset")


def listed(wanted: Any, noun: str, available: int) -> Coded:
    """The ids, or the mask, that `slice` was given."""
    if isinstance(wanted, str) or not np.iterable(wanted):
        raise InputError(f"slice takes a list of {noun}s, not {wanted!r:.80}.")
    chosen = encode(wanted if hasattr(wanted, "shape") else list(wanted), f"{noun}s")
    if all(key is False for key in chosen.values):
        raise InputError(f"The slice holds no {noun}.")
    if len(chosen) == available > 2 and set(chosen.values) <= {0, 1} and not is_mask(chosen):
        raise InputError(
            f"slice got a 0 or 1 for every {noun}, which looks like a mask but would choose the "
            f"{noun}s 0 and 1. List the {noun}s to keep."
        )
    return chosen


def is_mask(chosen: Coded) -> bool:
    return all(isinstance(key, bool) for key in chosen.values)


def by_group(groups: Iterable[Any], take: Callable[[list[int]], Subset]) -> dict[Any, Subset]:
    """What `take` makes of each value's positions."""
    members, subsets = _positions_by_group(groups), {}
    for group, positions in track(members.items(), "Grouping", len(members)):
        subsets[group] = take(positions)
    return subsets


def _positions_by_group(groups: Iterable[Any]) -> dict[Hashable, list[int]]:
    """Where each value occurs. Missing values form the group None."""
    members: dict[Hashable, list[int]] = {}
    for position, group in enumerate(groups):
        try:
            members.setdefault(group, []).append(position)
        except TypeError:
            raise InputError(
                f"A group cannot be {group!r:.80}. Give a number, a text or a tuple."
            ) from None
    # No NaN or tensor hashes like another, so each has become a group of its own.
    merged: dict[Hashable, list[int]] = {}
    for group, positions in members.items():
        merged.setdefault(_plain(group), []).extend(positions)
    return {group: sorted(positions) for group, positions in merged.items()}


def _plain(group: Any) -> Any:
    if hasattr(group, "detach") and group.numel() == 1:
        group = group.item()
    return None if not isinstance(group, str) and str(group) in ("nan", "<NA>", "NaT") else group
