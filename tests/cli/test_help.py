import re
import shlex

import pytest
import typer

from hitmiss.cli.commands import EXAMPLES, app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_no_type_names_and_ends_with_examples(cli, command):
    text = cli(*command.split(), "--help").out
    assert not re.search(r"<\w+>|list\[|\b(TEXT|INTEGER|FLOAT|BOOLEAN)\b", text)
    lines = [line.strip() for line in text.partition("Examples:")[2].splitlines() if line.strip()]
    assert len(lines) >= 2
    assert all(line.startswith(f"hitmiss {command}") for line in lines)


@pytest.mark.parametrize("example", [line for lines in EXAMPLES.values() for line in lines])
def test_an_example_lacks_only_its_files(cli, tmp_path, monkeypatch, example):
    monkeypatch.chdir(tmp_path)
    _, command, first_file, *rest = shlex.split(example)
    run = cli(command, first_file, *rest)
    assert run.err.startswith(f"error: {first_file.rstrip('/')}: ")


def test_no_output_replaces_a_file_that_a_flag_names(cli, tmp_path):
    corners = "ImageID,LabelName,XMin,XMax,YMin,YMax"
    files = {
        "boxes.csv": f"{corners},IsGroupOf\na,cat,0,0.5,0,0.5,0\n",
        "found.csv": f"{corners},Score\na,cat,0,0.5,0,0.5,0.9\n",
        "labels.csv": "ImageID,LabelName,Confidence\na,cat,1\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    boxes, found, labels = (tmp_path / name for name in files)
    flags = "--protocol", "openimages", "--image-labels", labels, "--json", labels
    assert "as it is an input" in cli("detection", boxes, found, *flags).err
    assert labels.read_text(encoding="utf-8") == files["labels.csv"]
