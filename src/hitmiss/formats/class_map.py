"""A map that renames, merges and drops classes: JSON, YAML, a two-column table or a dict."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from hitmiss.base.categorical import Key, to_key
from hitmiss.base.errors import InputError, counted
from hitmiss.base.language import option_name
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.formats.class_names import NULL_WORDS, as_key
from hitmiss.formats.io.decoding import YAML_SUFFIXES, read_text, reading
from hitmiss.formats.io.json_files import decode_document

ClassMap: TypeAlias = str | os.PathLike[str] | Mapping[Any, Any]
"""Old name to new name, or to None for a class to drop; or a file of that."""

_Entry: TypeAlias = tuple[str, Any, Any]
"""Its place, the old name and the new one."""

_HEADER = re.compile(
    "(from|to|old|new|source|target|src|dst|original|mapped|model|truth|predicted|key|value"
    "|class|label|category|name|id|原|旧|新|源|目标|类别|标签|名称){1,3}"
)


def read_class_map(source: ClassMap, encoding: str = "utf-8") -> dict[Key, Key | None]:
    """Each old name to its new one, or to None. A new name may also list its old ones.

    >>> read_class_map({"airplane": "aeroplane", "kite": None, "vehicle": ["car", "bus"]})
    {'airplane': 'aeroplane', 'kite': None, 'car': 'vehicle', 'bus': 'vehicle'}
    """
    if isinstance(source, str | os.PathLike):
        name, entries = str(source), _entries_in_file(Path(source), encoding)
    elif hasattr(source, "items"):
        name = option_name("class_map")
        entries = ((name, old, new) for old, new in source.items())
    else:
        raise InputError(
            f"{option_name('class_map')} must be a file, or a dict of old name to new name, not a "
            f"{type(source).__name__}."
        )
    class_map: dict[Key, Key | None] = {}
    for place, old, new in _one_class_each(entries):
        key, target = _checked_name(old, place), None if new is None else _checked_name(new, place)
        if class_map.setdefault(key, target) != target:
            raise InputError(
                f"{place}: the class {key!r} becomes both {class_map[key]!r} and {target!r}. "
                "Keep one."
            )
    if not 0 < len(class_map) <= MAX_CLASSES:
        raise InputError(f"{name}: must map 1 to {MAX_CLASSES:,} classes, not {len(class_map):,}.")
    return class_map


def _one_class_each(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    for place, key, value in entries:
        if not isinstance(value, list | tuple | set | frozenset):
            yield place, key, value
        else:
            yield from ((place, old, None if key in NULL_WORDS else key) for old in value)


def _checked_name(value: Any, place: str) -> Key:
    try:
        key = to_key(value)
    except ValueError:
        key = ""
    if isinstance(key, str) and not key.strip():
        raise InputError(
            f"{place}: {value!r:.80} is no class name. Map each old name to a new one, or "
            "to null to drop the class."
        )
    return as_key(key.strip()) if isinstance(key, str) else key


def _entries_in_file(path: Path, encoding: str) -> Iterator[_Entry]:
    if path.suffix.lower() == ".xlsx":
        from hitmiss.formats.tables.rows import read_workbook, worksheet_rows

        with reading(path, encoding):
            return _from_rows(list(worksheet_rows(read_workbook(path, ())[0])), path, "row")
    text = read_text(path, encoding)
    if path.suffix.lower() in YAML_SUFFIXES:
        return _from_yaml(text, path)
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return _from_json(text, path)
    from hitmiss.formats.tables.rows import find_separator, split_rows

    lines = ["" if line.startswith("#") else line for line in text.splitlines()]
    return _from_rows(list(split_rows(lines, find_separator(lines), str(path))), path, "line")


def _from_json(text: str, path: Path) -> Iterator[_Entry]:
    decode_document(text, dict[str, str | int | list[str | int] | None], path)
    # Read again as pairs, since a dict keeps only the last of a repeated key.
    return ((str(path), old, new) for old, new in json.loads(text, object_pairs_hook=list))


def _from_yaml(text: str, path: Path) -> Iterator[_Entry]:
    """Nodes keep repeated keys and lines, and tell `null` from a class named `"null"`."""
    import yaml

    from hitmiss.formats.io.yaml_files import parse_yaml

    if not isinstance(parse_yaml(text, path), dict):
        raise InputError(f"{path}: must have a line such as `airplane: aeroplane` for each class.")
    mapping: Any = yaml.compose(text, yaml.BaseLoader)
    for key, value in mapping.value:
        place = f"{path}, line {key.start_mark.line + 1}"
        if isinstance(value, yaml.ScalarNode):
            is_null = not value.style and value.value in NULL_WORDS
            yield place, key.value, None if is_null else value.value
        elif all(isinstance(item, yaml.ScalarNode) for item in value.value):
            yield place, key.value, [item.value for item in value.value]
        else:
            raise InputError(f"{place}: a nested list or mapping is no class name.")


def _from_rows(rows: list[Any], path: Path, unit: str) -> Iterator[_Entry]:
    header = next((row.line for row in rows[:5] if _is_header(row.cells[: row.extent])), 0)
    for row in rows:
        place = f"{path}, {unit} {row.line}"
        if row.line <= header and (row.line == header or row.extent == 1):
            continue
        if len(row.cells) < 2 or row.extent > 2:
            raise InputError(
                f"{place}: has {counted(row.extent, 'cell')}. A row must hold an old name and a "
                "new one, such as `airplane,aeroplane`, or `kite,null` to drop a class."
            )
        old, new = (cell.strip() for cell in row.cells[:2])
        yield place, old, None if new in NULL_WORDS else new


def _is_header(cells: list[str]) -> bool:
    """Such as `from,to` or `Old class,New class`. Any other header names no class: an error."""
    from hitmiss.formats.tables.cells import simplified

    return len(cells) == 2 and all(_HEADER.fullmatch(simplified(cell)) for cell in cells)
