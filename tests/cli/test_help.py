import re
import shlex
from pathlib import Path

import pytest
import typer
from rich.cells import cell_len

from hitmiss.cli.commands import EXAMPLES, app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_no_type_names_and_ends_with_examples(cli, command):
    text = cli(*command.split(), "--help").out
    assert not re.search(r"<\w+>|list\[|(?<!--title )\b(TEXT|INTEGER|FLOAT|BOOLEAN)\b", text)
    lines = [line.strip() for line in text.partition("Examples")[2].splitlines() if line.strip()]
    assert len(lines) >= 2
    assert all(line.startswith(f"hitmiss {command}") for line in lines)


@pytest.mark.parametrize("example", [line for lines in EXAMPLES.values() for line in lines])
def test_an_example_lacks_only_its_files(cli, tmp_path, monkeypatch, example):
    monkeypatch.chdir(tmp_path)
    _, command, first_file, *rest = shlex.split(example)
    run = cli(command, first_file, *rest)
    assert run.err.startswith(f"error: {Path(first_file)}: ")


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_every_flag_and_fits_the_terminal(cli, command, lang):
    text = cli(command, "-h", "--lang", lang).out.partition(f"\n  hitmiss {command}")[0]
    flags = {flag for each in COMMANDS[command].params for flag in each.opts if "--" in flag}
    assert set(re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE)) == flags
    assert max(map(cell_len, text.splitlines())) <= 80


def test_without_a_command_there_is_help_and_no_success(cli):
    run = cli()
    assert (run.code, run.out) == (2, cli("--help").out)
