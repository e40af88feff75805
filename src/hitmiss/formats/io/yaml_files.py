"""YAML with every value kept as text, so that classes named `no` or `007` survive."""

from pathlib import Path
from typing import Any

import yaml

from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_NESTING, MAX_YAML_CHARACTERS
from hitmiss.formats.io.decoding import read_text


def read_yaml(path: Path, encoding: str) -> Any:
    return parse_yaml(read_text(path, encoding), path)


def parse_yaml(text: str, path: Path) -> Any:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{path}: is over the limit of {MAX_YAML_CHARACTERS:,} YAML characters.")
    try:
        _limit_nesting(text, path)
        return yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: is not valid YAML ({error.problem}).") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: is not valid YAML ({str(error).splitlines()[0]}).") from None


def _limit_nesting(text: str, path: Path) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise InputError(f"{path}: is nested deeper than the limit of {MAX_NESTING} levels.")
