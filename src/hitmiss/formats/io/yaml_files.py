"""YAML with every value kept as text, so that classes named `no` or `007` survive."""

from pathlib import Path
from typing import Any

import yaml

from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_NESTING, MAX_YAML_CHARACTERS
from hitmiss.formats.io.decoding import read_text


class _TextLoader(yaml.SafeLoader):
    """Of all the values that YAML would interpret, only the merge key `<<` is."""

    yaml_implicit_resolvers: Any = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012
    _merged_keys = 0

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # A short text can merge many keys many times.
        self._merged_keys += len(node.value)
        if self._merged_keys > MAX_YAML_CHARACTERS:
            raise ValueError("its merge keys repeat too much")


def _whatever_its_tag(loader: yaml.SafeLoader, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    return node.value


_TextLoader.yaml_constructors = {None: _whatever_its_tag}


def read_yaml(path: Path, encoding: str) -> Any:
    return parse_yaml(read_text(path, encoding), path)


def parse_yaml(text: str, path: Path) -> Any:
    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(f"{path}: is over the limit of {MAX_YAML_CHARACTERS:,} YAML characters.")
    try:
        _limit_nesting(text, path)
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: is not valid YAML ({error.problem}).") from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: is not valid YAML ({str(error).splitlines()[0]}).") from None


def _limit_nesting(text: str, path: Path) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise InputError(f"{path}: is nested deeper than the limit of {MAX_NESTING} levels.")
