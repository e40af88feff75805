"""Groups of flags as dataclasses, so that several commands share one declaration of each."""

import functools
import re
from collections.abc import Callable, Collection
from dataclasses import fields, is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError


def with_groups(command: Callable[..., None], without: Collection[str] = ()) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and call `command` with instances.

    Fields of one name are one flag, which the first group describes. Those named in `without` are
    no flags, and keep their defaults.
    """
    own = signature(command).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in own if is_dataclass(one.annotation)
    }

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        for name, value in values.items():
            if isinstance(value, Path | str) and re.fullmatch("--[a-z-]+", str(value)):
                raise InputError(f"{_as_typed(name)} needs a value, but {value} comes next.")
        for name, group in groups.items():
            flags = (flag.name for flag in fields(group) if flag.name not in without)
            values[name] = group(**{flag: values[flag] for flag in flags})
        command(**{one.name: values[one.name] for one in own})

    parameters: dict[str, Parameter] = {}
    for flag in (flag for parameter in own for flag in _flattened(parameter)):
        if flag.name not in without:
            parameters.setdefault(flag.name, flag)
    flat.__signature__ = Signature(list(parameters.values()))  # type: ignore[attr-defined]
    flat.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return flat


def _flattened(parameter: Parameter) -> list[Parameter]:
    if not is_dataclass(parameter.annotation):
        return [parameter.replace(kind=Parameter.KEYWORD_ONLY)]
    return [
        Parameter(flag.name, Parameter.KEYWORD_ONLY, default=flag.default, annotation=flag.type)
        for flag in fields(parameter.annotation)
    ]


def given_paths(*groups: Any) -> list[Path]:
    """Every file or folder that a flag of these groups names."""
    values = (getattr(group, flag.name) for group in groups for flag in fields(group))
    return [value for value in values if isinstance(value, Path)]


def given_flags(group: Any, besides: Collection[str] = ()) -> list[str]:
    """The flags of a group that differ from their defaults, as typed. `besides` names fields."""
    return [
        _as_typed(flag.name)
        for flag in fields(group)
        if getattr(group, flag.name) != flag.default and flag.name not in besides
    ]


def _as_typed(field: str) -> str:
    return "--" + field.replace("_", "-")
