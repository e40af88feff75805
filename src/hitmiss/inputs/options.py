"""Declaring an option once: its type, default, help, flag, check and line in the heading.

Each task has a frozen dataclass of such fields. The functions, the accumulators, the cluster, the
command, the report's `settings` and its heading all come from it.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import partial, wraps
from pathlib import Path
from typing import (
    Any,
    ClassVar,
    Concatenate,
    NamedTuple,
    ParamSpec,
    Self,
    TypeAlias,
    TypeVar,
    dataclass_transform,
)

import numpy as np

from hitmiss.base.arrays import to_number
from hitmiss.base.categorical import encode
from hitmiss.base.errors import InputError
from hitmiss.base.language import N_, Message, _, first_few, option, sentences
from hitmiss.formats.class_map import ClassMap, read_class_map
from hitmiss.formats.class_names import read_names
from hitmiss.formats.io.decoding import find_encoding
from hitmiss.formats.io.temporary import copying_pipes
from hitmiss.formats.origin import Names, PathLike
from hitmiss.inputs.evidence import checked_codes
from hitmiss.metrics.rates import checked_beta

Keywords = ParamSpec("Keywords")
AnyOptions = TypeVar("AnyOptions", bound="Options")
Returned = TypeVar("Returned")
Group = TypeVar("Group")
Owner = TypeVar("Owner")

Score: TypeAlias = float | Mapping[Any, float]
"""One threshold, or one per class."""

REQUIRED: Any = MISSING
FILE, FOLDER = (Path, "FILE"), (Path, "DIR")
READING, SCORING = N_("Reading the input"), N_("Scoring")


class Declaration(NamedTuple):
    help: str
    """For the docstring and for `--help`."""
    flag: tuple[Any, str] | None = None
    """The type and the placeholder of the flag's value. A switch, whose default is False, needs
    none. Any other option without it is for the library alone."""
    panel: str = SCORING
    """The flag's part of `--help`."""
    check: Callable[[Any], Any] | None = None
    """Gives any value but None as a plain one, or raises `InputError`. It takes its own result."""
    read: Callable[[Any, str], Any] | None = None
    """The same for a value that may be a file, given the encoding."""
    heading: str | Callable[[Any], list[str]] | None = None
    """What reports say of a setting: a template with `{value}`, or a function that gives lines."""
    setting: Callable[[Any], Any] | None = None
    """Gives the value as the JSON report has it. With this or `heading`, it is in `settings`."""
    shared: bool = False
    """Whether results that differ in it cannot be compared."""


def declare(default: Any, help: str, **details: Any) -> Any:
    """Declare a field of `Options`. `details` are the fields of `Declaration`."""
    return field(default=default, metadata={"declaration": Declaration(help, **details)})


@dataclass_transform(kw_only_default=True, frozen_default=True)
def option_group(kind: type[Group]) -> type[Group]:
    """Make a frozen dataclass of keywords. Methods that it does not need would slow the import."""
    return dataclass(frozen=True, kw_only=True, eq=False, repr=False)(kind)


@option_group
class Options:
    always_in_settings: ClassVar[tuple[str, ...]] = ()
    """The options that `settings` holds even at their default."""

    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        return {each.name: each.metadata["declaration"] for each in fields(cls)}

    def checked(self) -> Self:
        """Check every value, and read those that are files."""
        values, encoding = dict(vars(self)), getattr(self, "encoding", "utf-8")
        for name, declared in self.declarations().items():
            if _default(type(self), name) is False:
                values[name] = _checked_switch(name, values[name])
            elif values[name] is not None and declared.read:
                values[name] = declared.read(values[name], encoding)
            elif values[name] is not None and declared.check:
                values[name] = declared.check(values[name])
        return type(self)(**values)

    def given(self) -> dict[str, Any]:
        """List the options that differ from their defaults."""
        defaults = {name: _default(type(self), name) for name in self.declarations()}
        return {
            name: value
            for name, value in vars(self).items()
            if name in defaults and not _is_default(value, defaults[name])
        }

    def as_type(self, kind: type[AnyOptions], **changes: Any) -> AnyOptions:
        """Copy the options that `kind` has too, without checking them again."""
        own = {name: getattr(self, name) for name in kind.declarations().keys() & vars(self)}
        return kind(**own | changes)

    def settings(self) -> dict[str, Any]:
        """Give the options that change a figure, for the JSON report."""
        settings = {name: _default(type(self), name) for name in self.always_in_settings}
        given = self.given()
        for name, declared in self.declarations().items():
            if name in given and (declared.heading or declared.setting):
                settings[name] = declared.setting(given[name]) if declared.setting else given[name]
        return settings

    @classmethod
    def heading(cls, settings: Mapping[str, Any]) -> Iterator[str]:
        """Put a report's settings into sentences."""
        for name, declared in cls.declarations().items():
            value = settings.get(name)
            if declared.heading is None or value is None or value is False:
                continue
            if callable(declared.heading):
                yield from declared.heading(value)
            else:
                shown = first_few(value) if isinstance(value, list) else value
                yield _(declared.heading, value=shown)

    @classmethod
    def shared(cls) -> tuple[str, ...]:
        return tuple(name for name, declared in cls.declarations().items() if declared.shared)


def with_options(
    arguments: Callable[Keywords, AnyOptions],
) -> Callable[[Callable[[AnyOptions], Returned]], Callable[Keywords, Returned]]:
    """Make a function of checked options into one whose parameters are their fields."""

    def decorate(function: Callable[[AnyOptions], Returned]) -> Callable[Keywords, Returned]:
        @wraps(function)
        def public(*positional: Keywords.args, **keywords: Keywords.kwargs) -> Returned:
            with copying_pipes():
                return function(arguments(*positional, **keywords).checked())

        _describe(public, arguments)
        return public

    return decorate


def init_with_options(
    arguments: Callable[Keywords, AnyOptions],
) -> Callable[[Callable[[Owner, AnyOptions], None]], Callable[Concatenate[Owner, Keywords], None]]:
    """Do what `with_options` does, for an `__init__`."""

    def decorate(
        method: Callable[[Owner, AnyOptions], None],
    ) -> Callable[Concatenate[Owner, Keywords], None]:
        @wraps(method)
        def public(self: Owner, /, *positional: Keywords.args, **keywords: Keywords.kwargs) -> None:
            with copying_pipes():
                method(self, arguments(*positional, **keywords).checked())

        _describe(public, arguments, inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY))
        return public

    return decorate


def checked_score(score: Score) -> Score:
    """Check a threshold, or one per class. The classes are checked once the labels are known."""
    if not isinstance(score, Mapping):
        return checked_threshold(score)
    labels = encode(list(score), "score").decode()
    return dict(zip(labels, map(checked_threshold, score.values()), strict=True))


def checked_threshold(score: Any) -> float:
    if isinstance(score, str) and score == "best":
        raise InputError("A score threshold must be a number. Use at(result.best_threshold()).")
    threshold = to_number(score, Message("A score threshold"))
    if np.isinf(threshold):
        raise InputError("A score threshold must be finite, not {score}.", score=threshold)
    return threshold


def checked_picture_folder(folder: PathLike) -> PathLike:
    if not Path(folder).is_dir():
        raise InputError("{path}: is not a folder. Give --images the images' folder.", path=folder)
    return folder


def _checked_encoding(name: str) -> str:
    find_encoding(name)
    return name


def _class_map_setting(class_map: Mapping[Any, Any]) -> dict[str, str | None]:
    return {str(old): None if new is None else str(new) for old, new in class_map.items()}


def _class_map_heading(class_map: Mapping[str, str | None]) -> list[str]:
    renamed = [
        _("{old} to {new}", old=old, new=new) for old, new in class_map.items() if new is not None
    ]
    dropped = [old for old, new in class_map.items() if new is None]
    lines = [_("Classes renamed: {classes}.", classes=first_few(renamed))] if renamed else []
    return lines + [_("Classes dropped: {classes}.", classes=first_few(dropped))] * bool(dropped)


def _side_map_heading(template: str, class_map: Mapping[str, str | None]) -> list[str]:
    return [_(template, changes=sentences(_class_map_heading(class_map)))]


@option_group
class ReadingOptions(Options):
    """What every reader takes."""

    names: Names | None = declare(
        None,
        "The names of the class ids: a file, a list for the ids 0, 1, 2..., or a dict.",
        flag=FILE,
        panel=READING,
        read=read_names,
    )
    encoding: str = declare(
        "utf-8",
        "The encoding of text files that have no byte-order mark, such as gbk.",
        flag=(str, "NAME"),
        panel=READING,
        check=_checked_encoding,
    )


@option_group
class CommonOptions(ReadingOptions):
    """What every task takes."""

    class_map: ClassMap | None = declare(
        None,
        "Renames classes on both sides: a file or a dict of old name or number to new name. "
        "Classes with one new name merge, and null (None) drops one.",
        flag=FILE,
        read=read_class_map,
        heading=_class_map_heading,
        setting=_class_map_setting,
    )
    beta: float = declare(
        1.0,
        "How much more recall matters than precision in the F-score.",
        flag=(float, "B"),
        check=checked_beta,
    )
    truth_class_map: ClassMap | None = declare(
        None,
        "A class map for the truth alone. It applies before the one for both sides.",
        flag=FILE,
        read=partial(read_class_map, keyword="truth_class_map"),
        heading=partial(_side_map_heading, N_("In the truth only: {changes}")),
        setting=_class_map_setting,
    )
    pred_class_map: ClassMap | None = declare(
        None,
        "A class map for the predictions alone. It applies before the one for both sides.",
        flag=FILE,
        read=partial(read_class_map, keyword="pred_class_map"),
        heading=partial(_side_map_heading, N_("In the predictions only: {changes}")),
        setting=_class_map_setting,
    )
    allow: str | Iterable[str] | None = declare(
        None,
        "Go on where the run would stop with this code, since the input is right as it is.",
        flag=(list[str], "CODE"),
        panel=READING,
        check=checked_codes,
        setting=list,
    )


def _describe(function: Any, arguments: Any, *first: inspect.Parameter) -> None:
    """Give a function the signature of a dataclass, and list the fields in its docstring."""
    parameters = inspect.signature(arguments).parameters
    returned = function.__annotations__["return"]
    function.__signature__ = inspect.Signature(
        [*first, *parameters.values()], return_annotation=returned
    )
    helps = (f"{name}: {arguments.declarations()[name].help}" for name in parameters)
    lines = "".join(textwrap.indent(text, "    ") + "\n" for text in helps)
    text = inspect.cleandoc(function.__doc__ or "") + "\n\n"
    starts = (text.find(f"\n\n{title}:\n") for title in ("Returns", "Examples"))
    end = min((start for start in starts if start >= 0), default=len(text) - 2)
    function.__doc__ = f"{text[:end]}\n\nArgs:\n{lines}{text[end + 1 :]}".rstrip()


def _default(kind: type[Options], name: str) -> Any:
    return kind.__dataclass_fields__[name].default


def _is_default(value: Any, default: Any) -> bool:
    """Arrays and data frames cannot be compared with `==`."""
    return value is default or (isinstance(value, str | float) and value == default)


def _checked_switch(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_ | None):
        raise InputError("{option} must be True or False.", option=option(name))
    return bool(value)
