"""A cluster's result: counts and figures, with none of the rows behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn

from hitmiss.base.arrays import Array
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.results.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClusterResult(Result):
    """The report of a run on Dask, at the one threshold for which it was made."""

    _on_one_machine: ClassVar[type[Result]]
    """The same task's result on a single machine."""

    _labels: tuple[Key, ...]
    _described: Mapping[str, Any]
    _summary: Mapping[str, float] = field(default_factory=dict)
    _per_class: Mapping[str, Array] = field(default_factory=dict)

    @property
    def labels(self) -> list[Key]:
        return list(self._labels)

    @property
    def summary(self) -> dict[str, float]:
        return dict(self._summary)

    def __getattr__(self, name: str) -> Any:
        """Whatever only a single machine's result offers says so when it is used."""
        member = None if name.startswith("_") else getattr(self._on_one_machine, name, None)
        if member is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise InputError(
                f"result.{name} needs a single machine: a cluster's result holds the summary, the "
                "per-class figures and the matrix, but not the rows. Use result.confusion(), or "
                "evaluate a sample without a cluster."
            )

        return refuse if callable(member) else refuse()

    def _settings(self) -> dict[str, Any]:
        return dict(self._described)

    def _class_metrics(self) -> dict[str, Array]:
        return dict(self._per_class)
