"""What every task's accumulator shares: merging, and the state that a pickle stores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, ClassVar, ParamSpec, Self

from hitmiss.base.errors import InputError

Arguments = ParamSpec("Arguments")


class WrongCall(InputError, TypeError):
    """Arguments that do not fit, for which Python itself raises TypeError."""


def showing_call(example: str) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """For `update`, which torchmetrics' users call by position, with the predictions first."""

    def decorate(update: Callable[Arguments, None]) -> Callable[Arguments, None]:
        bind = signature(update).bind

        @wraps(update)
        def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
            try:
                bind(*arguments, **keywords)
            except TypeError as cause:
                raise WrongCall(
                    f"update: {cause}. It takes each side by name, so that they cannot be "
                    f"swapped: {example}."
                ) from None
            update(*arguments, **keywords)

        return checked

    return decorate


class Accumulator(ABC):
    """Collects batches. A pickle names only the subclass, and holds plain values and arrays."""

    _task: ClassVar[str]
    _state_version: ClassVar[int] = 1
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
        return {"version": self._state_version, "options": self._options, **self._contents()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > self._state_version:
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
