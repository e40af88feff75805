"""Merging the accumulators of all torch.distributed ranks."""

import pickle
import sys
from typing import Any, TypeVar

from hitmiss.base.errors import InputError
from hitmiss.inputs.batches import Accumulator

State = TypeVar("State", bound=Accumulator)


def gather(state: State, *, group: Any = None) -> State:
    """Every rank's accumulator, merged in rank order into a new one that each rank receives.

    This is the only collective call, so every rank must make it, also one that saw no data.

    Args:
        state: This rank's accumulator, which stays as it is.
        group: The process group whose ranks are merged; by default, all ranks.

    Returns:
        The merged accumulator. Outside torch.distributed it is a copy of `state`, so that one
        script serves any number of processes.

    Examples:
        >>> import hitmiss as hm
        >>> state = hm.ClassificationAccumulator()
        >>> state.update(targets=[0, 1], predictions=[0, 0])
        >>> gather(state).compute().confusion().accuracy
        0.5
    """
    if not isinstance(state, Accumulator):
        raise InputError("gather takes an accumulator, not a {kind}.", kind=type(state).__name__)
    # Each rank opens the same bytes in the same order, so an error is raised on all or on none.
    states = map(pickle.loads, _from_every_rank(pickle.dumps(state), group))
    merged: State = next(states)
    for other in states:
        merged.merge(other)
    return merged


def _from_every_rank(own: bytes, group: Any) -> list[bytes]:
    # A process group cannot exist unless the program has imported torch.
    ranks = sys.modules.get("torch.distributed")
    if ranks is None or not ranks.is_available() or not ranks.is_initialized():
        return [own]
    if ranks.get_rank(group) < 0:
        raise InputError("This rank is not in the group. Call gather on the group's ranks only.")
    everyone = [b""] * ranks.get_world_size(group)
    ranks.all_gather_object(everyone, own, group=group)
    return everyone
