"""The command line itself: declared options as Typer's flags, `--help`, and usage errors.

Typer parses. Its own help and errors are in English only, so both are written here.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from copy import copy
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from hitmiss.base.errors import InputError, format_some, require_choice
from hitmiss.base.language import N_, Message, _, flag_of, sentences
from hitmiss.cli.flags import NEED_SCORES, WITHOUT_SCORES

_UsageError: Any = typer.BadParameter.__base__
"""What Typer raises for a command line that it cannot parse. It does not export this class."""

_OTHER_NAMES_OF_SCORE = ("--conf", "--conf-thres", "--confidence", "--threshold")


def with_flags(command: Callable[..., None], without: Collection[str] = ()) -> Callable[..., None]:
    """Show Typer a flag for each option of the parameters that are `Options`.

    The command gets them unchecked. Options of one name are one flag, which the first describes.
    Those named in `without` are no flags.
    """
    own = signature(command).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in own if is_dataclass(one.annotation)
    }
    flags = {
        group: [flag for flag in _flags_of(kind) if flag.name not in without]
        for group, kind in groups.items()
    }

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        arguments = {one.name: values.get(one.name) for one in own}
        for group, kind in groups.items():
            given = (flag.name for flag in flags[group] if values[flag.name] is not None)
            arguments[group] = kind(**{name: _value(kind, name, values[name]) for name in given})
        command(**arguments)

    parameters: dict[str, Parameter] = {}
    for parameter in own:
        for flag in flags.get(parameter.name, [parameter.replace(kind=Parameter.KEYWORD_ONLY)]):
            parameters.setdefault(flag.name, flag)
    flat.comma_lists = {  # type: ignore[attr-defined]
        name
        for kind in groups.values()
        for name, declared in kind.declarations().items()
        if declared.flag and ",..." in declared.flag[1]
    }
    flat.__signature__ = Signature(list(parameters.values()))  # type: ignore[attr-defined]
    flat.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return flat


class _Translated:
    """Gives help and errors in the language in use."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            extra: list[str] = super().parse_args(ctx, list(args))  # type: ignore[misc]
        except _UsageError as error:
            raise _refusal(error, ctx) from None
        _keep_repeated_flags(ctx, args)
        if extra and not isinstance(self, Group):
            raise InputError(
                "There are too many arguments: {extra}. The usage is: {usage}",
                extra=" ".join(extra),
                usage=_usage(ctx),
            )
        return extra

    def get_help(self, ctx: Any) -> str:
        return _help(ctx)


class Command(_Translated, TyperCommand):
    allow_extra_args = True


class Group(_Translated, TyperGroup):
    """`hitmiss` itself."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        require_choice(Message("The command"), args[0], self.commands)
        return super().resolve_command(ctx, args)


def _flags_of(kind: Any) -> Iterator[Parameter]:
    """Yield a parameter for each flag.

    One that is not given is None or False, so that the option keeps its own default.
    """
    for name, declared in kind.declarations().items():
        default = kind.__dataclass_fields__[name].default
        if default is not False and declared.flag is None:
            continue
        value_type, metavar = declared.flag or (bool, "")
        flag = typer.Option(
            flag_of(name),
            metavar=metavar,
            help=declared.help,
            rich_help_panel=declared.panel,
            # The readers say what is wrong with a file.
            readable=False,
            show_default=default is not False and default not in (None, "auto") and str(default),
        )
        # Typer would refuse a wrong number in English.
        value_type = str if value_type in (int, float) else value_type
        annotation = Annotated[value_type | None, flag] if declared.flag else Annotated[bool, flag]
        unset = None if declared.flag else False
        yield Parameter(name, Parameter.KEYWORD_ONLY, default=unset, annotation=annotation)


def _value(kind: Any, name: str, given: Any) -> Any:
    """Check what was given for a flag, and convert a number."""
    if isinstance(given, Path | str) and re.fullmatch("--[a-z-]+", str(given)):
        raise InputError(
            "{flag} needs a value, but {value} comes next.", flag=flag_of(name), value=given
        )
    value_type = (kind.declarations()[name].flag or (bool,))[0]
    try:
        return value_type(given) if value_type in (int, float) else given
    except ValueError:
        template = N_("{what} must be a number, not {value!r}.")
        if value_type is int:
            template = N_("{what} must be a whole number, not {value!r}.")
        raise InputError(template, what=flag_of(name), value=given) from None


def _keep_repeated_flags(context: Any, arguments: list[str]) -> None:
    """Join the values of a flag such as `A,B,...`, and refuse any other that has two.

    Typer keeps only the last, unless the flag's type is a list.
    """
    command = copy(context.command)
    command.params = list(map(copy, command.params))
    single = [one for one in command.params if one.param_type_name == "option" and not one.multiple]
    for flag in single:
        flag.multiple = True
    given = command.make_parser(context).parse_args(arguments)[0]
    # Some flags may also stand before the command.
    before = context.parent.params if context.parent else {}
    for flag in single:
        values = [*filter(None, [before.get(flag.name)]), *given.get(flag.name, ())]
        if len(distinct := dict.fromkeys(values)) < 2:
            continue
        if flag.name not in command.callback.comma_lists:
            raise InputError(
                "{flag} takes one value, but was given {values}. Keep one.",
                flag=flag.opts[0],
                values=format_some(distinct),
            )
        context.params[flag.name] = ",".join(values)


def _refusal(error: Any, context: Any) -> InputError:
    """Put one of Typer's usage errors into words that can be translated."""
    if hasattr(error, "possibilities"):
        return _unknown_flag(error.option_name, error.possibilities, context)
    if hasattr(error, "param_type"):
        return InputError(
            "{argument} is missing. The usage is: {usage}",
            argument=error.param.metavar,
            usage=_usage(context),
        )
    if (flag := getattr(error, "option_name", None)) is None:
        return InputError("The command line cannot be read: {cause}", cause=error.format_message())
    parameter = next(each for each in context.command.get_params(context) if flag in each.opts)
    if parameter.is_flag:
        return InputError("{flag} takes no value.", flag=flag)
    return InputError("{flag} lacks a value. Write {usage}.", flag=flag, usage=_spelled(parameter))


def _unknown_flag(flag: str, similar: Collection[str] | None, context: Any) -> InputError:
    # Typer suggests flags by their spelling, which for a threshold leads to the wrong one.
    is_threshold = flag in _OTHER_NAMES_OF_SCORE
    needs_scores = is_threshold or flag in map(flag_of, NEED_SCORES)
    if needs_scores and context.command.name in WITHOUT_SCORES:
        return InputError(
            "{flag} cannot be used for segmentation: label maps have no scores.", flag=flag
        )
    if is_threshold:
        hint = Message("Give the threshold with --score.")
    elif similar:
        hint = Message("Did you mean {flags}?", flags=", ".join(sorted(similar)))
    else:
        hint = Message("{command} --help lists the flags.", command=context.command_path)
    return InputError("There is no flag {flag}. {hint}", flag=flag, hint=hint)


def _help(context: Any) -> str:
    from hitmiss.report.terminal import as_glossary

    command = context.command
    panels: dict[str, dict[str, str]] = defaultdict(dict)
    for name, each in getattr(command, "commands", {}).items():
        panels[N_("Commands")][name] = _(each.help)
    for parameter in command.params:
        default = parameter.show_default
        remark = _("The default is {value}.", value=default) if isinstance(default, str) else ""
        panel = parameter.rich_help_panel or N_("Arguments")
        panels[panel][_spelled(parameter)] = sentences([_(parameter.help), remark])
    return "\n\n".join(
        [
            _("Usage: {usage}", usage=_usage(context)),
            _(command.help),
            *(f"{_(panel)}\n{as_glossary(rows)}" for panel, rows in panels.items()),
            "\n  ".join([_("Examples"), *command.epilog.splitlines()]),
        ]
    )


def _usage(context: Any) -> str:
    parameters = context.command.params
    arguments = [each.metavar for each in parameters if each.param_type_name == "argument"]
    return " ".join([context.command_path, *(arguments or ["COMMAND"]), "[FLAGS]"])


def _spelled(parameter: Any) -> str:
    """Write a flag with the placeholder of its value, or an argument's placeholder."""
    flags = parameter.opts if parameter.param_type_name == "option" else []
    return " ".join(filter(None, [*flags, parameter.metavar]))
