"""YAML with every value kept as text, so that classes named `no` or `007` survive."""

from pathlib import Path
from typing import Any, ClassVar

import yaml

from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.base.limits import MAX_NESTING, MAX_YAML_CHARACTERS, check_limit
from hitmiss.formats.origin import place_in


def parse_yaml(text: str, path: Path) -> Any:
    """Parse YAML into dicts, lists and text, within the limits."""
    check_limit(path, len(text), MAX_YAML_CHARACTERS, "YAML characters")
    place: object = path
    try:
        if not _is_too_deep(text):
            return yaml.load(text, _TextLoader)
        cause: object = Message("it is nested deeper than {limit} levels", limit=MAX_NESTING)
    except yaml.MarkedYAMLError as error:
        mark, cause = error.problem_mark, error.problem
        place = place_in(path, "line", mark.line + 1) if mark else path
    except InputError as error:
        cause = error
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
    raise InputError("{place}: cannot be read as YAML ({cause}).", place=place, cause=cause)


def _is_too_deep(text: str) -> bool:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            return True
    return False


class _TextLoader(yaml.SafeLoader):
    """A loader that interprets no value and no tag, except the merge key `<<`."""

    _merged_keys = 0

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # A short text can merge many keys many times.
        self._merged_keys += len(node.value)
        if self._merged_keys > MAX_YAML_CHARACTERS:
            raise InputError("its merge keys repeat too much")

    def _construct_untagged(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node, deep=True)
        return node.value

    yaml_implicit_resolvers: Any = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012
    yaml_constructors: ClassVar[Any] = {None: _construct_untagged}
