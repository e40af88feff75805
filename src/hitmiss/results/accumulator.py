"""What every task's accumulator shares: merging, and the state that a pickle stores."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from hitmiss.base.errors import InputError

STATE_VERSION = 1


class Accumulator(ABC):
    """Collects batches. A pickle names only the subclass, and holds plain values and arrays."""

    _task: ClassVar[str]
    _options: dict[str, Any]
    """The keywords as plain values: what a pickle stores, and what merged states must share."""

    def merge(self, other: Self) -> None:
        """Add what another accumulator has collected to this one.

        Args:
            other: An accumulator of the same kind, created with the same options. It stays as
                it is. If it is refused, this one also stays as it is.
        """
        if not isinstance(other, Accumulator) or other._task != self._task:
            raise InputError(f"A {type(self).__name__} cannot merge a {type(other).__name__}.")
        for name, own in self._options.items():
            if own != other._options[name]:
                raise InputError(
                    f"The accumulators differ in {name}: {own!r:.200} and "
                    f"{other._options[name]!r:.200}. Create them with the same options."
                )
        self._merge(other)

    def __getstate__(self) -> dict[str, Any]:
        return {"version": STATE_VERSION, "options": self._options, **self._contents()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > STATE_VERSION:
            raise InputError("This state was saved by a later hitmiss. Upgrade to open it.")
        self._restore(state)

    @abstractmethod
    def _merge(self, other: Self) -> None:
        """Add all of the other's contents, or on an error none."""

    @abstractmethod
    def _contents(self) -> dict[str, Any]:
        """What was collected, as plain values and arrays that every later release can open."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """Initialise with `state["options"]`, and take back the stored contents."""
