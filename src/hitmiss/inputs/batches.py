"""What every accumulator shares: its store of batches, merging, a lock, and its pickle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from inspect import signature
from threading import RLock
from typing import Any, ClassVar, Generic, ParamSpec, Self, TypeVar

from hitmiss.base.categorical import Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import Message
from hitmiss.inputs.options import Options

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")

_CHANGE_NO_FIGURE = ("allow", "encoding", "images")


class Accumulator(ABC):
    """Collects batches. A pickle names only the subclass, and holds plain values and arrays.

    Threads may share one: a subclass's `update`, `compute` and `reset` take turns.
    """

    _task: ClassVar[str]
    _state_version: ClassVar[int] = 1
    _options: Options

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
            raise InputError(
                "A {own} cannot merge a {other}.",
                own=type(self).__name__,
                other=type(other).__name__,
            )
        ours, theirs = self._merge_conditions(), other._merge_conditions()
        for name, own in ours.items():
            if own != theirs[name] and name not in _CHANGE_NO_FIGURE:
                raise InputError(
                    "The accumulators differ in {name}: {own!r:.200} and {other!r:.200}. Create "
                    "them with the same options.",
                    name=name,
                    own=own,
                    other=theirs[name],
                )
        # Always in one order, or two threads that merge each into the other could both wait.
        first, second = sorted((self._lock, other._lock), key=id)
        with first, second:
            self._merge(other)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            options = dict(vars(self._options))
            return {"version": self._state_version, "options": options, **self._contents()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > self._state_version:
            raise InputError("This state was saved by a later hitmiss. Upgrade to open it.")
        self._restore(state)

    def _merge_conditions(self) -> dict[str, Any]:
        """Give what two accumulators must share to be merged."""
        return dict(vars(self._options))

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


class ItemStore(Generic[Item]):
    """Images or samples by id, with the one rule for an id that comes again.

    It must have the same truth, and counts once. Of different predictions, the greatest in a fixed
    order counts, so that the order of batches and merges changes nothing.

    Args:
        truth_of: Gives an item's truth, as a value that compares.
        predictions_of: Gives an item's predictions, as a value that sorts.
    """

    def __init__(
        self, truth_of: Callable[[Item], Any], predictions_of: Callable[[Item], Any]
    ) -> None:
        self._truth_of, self._predictions_of = truth_of, predictions_of
        self.items: dict[Key, Item] = {}
        """In the order of arrival. Items without ids are numbered from 0."""
        self.has_ids = False
        self.disputed: set[Key] = set()
        """The ids that came with different predictions."""

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[tuple[Key | None, Item]]:
        """Give the items as `add` takes them."""
        return ((key if self.has_ids else None, item) for key, item in self.items.items())

    def add(self, batch: Iterable[tuple[Key | None, Item]], disputed: Iterable[Key] = ()) -> None:
        """Add all items with their ids, or on an error none. `disputed` is another store's."""
        added: dict[Key, Item] = {}
        has_ids, disputed = self.has_ids, set(disputed)
        for key, item in batch:
            if not self.items and not added:
                has_ids = key is not None
            if has_ids != (key is not None):
                raise InputError(
                    "Some images have an id and some have none. Give one for every image, or for "
                    "none."
                )
            key = len(self.items) + len(added) if key is None else key
            if (first := added.get(key, self.items.get(key))) is not None:
                if self._truth_of(first) != self._truth_of(item):
                    raise InputError(
                        "The id {key!r} came twice, with different targets. Give each image or "
                        "sample its own id across all batches and ranks, and leave random "
                        "transforms out of validation.",
                        key=key,
                    )
                if self._predictions_of(first) != self._predictions_of(item):
                    disputed.add(key)
                item = max(first, item, key=self._predictions_of)
            added[key] = item
        self.items |= added
        self.has_ids = has_ids
        self.disputed |= disputed

    def warnings(self, *, of_samples: bool = False) -> tuple[InputWarning, ...]:
        if not (count := len(self.disputed)):
            return ()
        message = Message(
            "{items} came more than once with different predictions ({ids}), and one set counts "
            "for each. That is harmless where a sampler pads its shards; between epochs, call "
            "reset().",
            items=counted(count, "sample") if of_samples else counted(count, "image"),
            ids=format_some(sort_keys(self.disputed)),
        )
        if of_samples:
            return (InputWarning("repeated-sample", message),)
        return (InputWarning("repeated-image", message),)


class WrongCall(InputError, TypeError):
    """Arguments that do not fit, for which Python itself raises TypeError."""


def requires_keywords(
    example: str,
) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """Make a wrong call of `update` show an example of a right one.

    torchmetrics' users call it by position, with the predictions first.
    """

    def decorate(update: Callable[Arguments, None]) -> Callable[Arguments, None]:
        bind = signature(update).bind

        @wraps(update)
        def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
            try:
                bind(*arguments, **keywords)
            except TypeError as cause:
                raise WrongCall(
                    "update: {cause}. It takes each side by name, so that they cannot be "
                    "swapped: {example}.",
                    cause=cause,
                    example=example,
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
