"""Expanding `*` and `?` in the paths of a command line, which no shell of Windows does."""

import os
from glob import glob
from itertools import islice

import typer

from hitmiss.base.errors import InputError
from hitmiss.cli.commands import app


def expanded(arguments: list[str]) -> list[str]:
    """Put the sorted matches in place of each pattern. The values of flags stay as they are."""
    # A cluster reads all the files of a pattern as one table.
    on_cluster = any(word.partition("=")[0] == "--scheduler" for word in arguments)
    if on_cluster or not any(map(_is_pattern, arguments)):
        return arguments
    value_counts = {
        flag: parameter.nargs
        for command in typer.main.get_group(app).commands.values()
        for parameter in command.params
        for flag in parameter.opts
        if flag.startswith("-") and not getattr(parameter, "is_flag", False)
    }
    words, result = iter(arguments), []
    for word in words:
        if word.startswith("-") or not _is_pattern(word):
            result += [word, *islice(words, value_counts.get(word, 0))]
        # A bracket is no wildcard on Windows, and is common in the names of folders.
        elif matches := sorted(glob(word.replace("[", "[[]"), recursive=True)):  # noqa: PTH207
            result += matches
        else:
            raise InputError("{pattern}: no file or folder matches this pattern.", pattern=word)
    return result


def _is_pattern(word: str) -> bool:
    is_wild = ("*" in word or "?" in word) and "://" not in word
    return is_wild and not os.path.lexists(word)
