"""Groups of flags as dataclasses, so that several commands share one declaration of each."""

import functools
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and call `command` with instances."""
    own = signature(command).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in own if is_dataclass(one.annotation)
    }

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{flag.name: values.pop(flag.name) for flag in fields(group)})
        command(**values)

    parameters = [flag for parameter in own for flag in _flattened(parameter)]
    flat.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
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


def given_flags(group: Any) -> list[str]:
    """The flags of a group that differ from their defaults, as typed."""
    return [
        "--" + flag.name.replace("_", "-")
        for flag in fields(group)
        if getattr(group, flag.name) != flag.default
    ]
