"""What every task's accumulator shares: merging, a lock, and the state that a pickle stores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from inspect import signature
from threading import RLock
from typing import Any, ClassVar, ParamSpec, Self

from hitmiss.base.coded import Key, sort_keys
from hitmiss.base.errors import InputError, Notice, counted, sample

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


def _one_thread_at_a_time(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def locked(self: "Accumulator", /, *arguments: Any, **keywords: Any) -> Any:
        with self._lock:
            return method(self, *arguments, **keywords)

    return locked


class Accumulator(ABC):
    """Collects batches. A pickle names only the subclass, and holds plain values and arrays.

    Threads may share one: a subclass's `update`, `compute` and `reset` take turns.
    """

    _task: ClassVar[str]
    _state_version: ClassVar[int] = 1
    _options: dict[str, Any]
    """The keywords as plain values: what a pickle stores, and what merged states must share."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name in vars(cls).keys() & {"update", "compute", "reset"}:
            setattr(cls, name, _one_thread_at_a_time(vars(cls)[name]))

    @property
    def _lock(self) -> RLock:
        """Made on first use, since opening a pickle calls no `__init__`."""
        lock: RLock = vars(self).setdefault("_shared_lock", RLock())
        return lock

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
        # Always in one order, or two threads that merge each into the other could both wait.
        first, second = sorted((self._lock, other._lock), key=id)
        with first, second:
            self._merge(other)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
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
        """What was collected, as plain values and arrays that every later release can open.

        A later `update` must not change them: they are written after the lock is given up.
        """

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """Initialise with `state["options"]`, and take back the stored contents."""


def disputed_notices(images: set[Key]) -> tuple[Notice, ...]:
    message = (
        f"{counted(len(images), 'image')} came more than once with different predictions "
        f"({sample(sort_keys(images))}), and one set counts for each. That is harmless where a "
        "sampler pads its shards; between epochs, call reset()."
    )
    return (Notice("repeated-image", message),) if images else ()
