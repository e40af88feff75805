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
from hitmiss.base.names import normalize_name
from hitmiss.formats.class_names import NULL_WORDS, parse_id
from hitmiss.formats.io.decoding import YAML_SUFFIXES, ZIP_MARK, first_bytes, read_text
from hitmiss.formats.io.json_files import decode_document
from hitmiss.formats.io.temporary import copying_pipes
from hitmiss.formats.origin import error_at, place_in
from hitmiss.formats.tables.cells import normalize_column_name
from hitmiss.formats.tables.rows import Row, find_separator, split_rows

ClassMap: TypeAlias = str | os.PathLike[str] | Mapping[Any, Any]
"""Old name to new name, or to None for a class to drop; or a file of that."""

_HEADER = re.compile(
    "(from|to|old|new|source|target|src|dst|original|mapped|model|truth|predicted|key|value"
    "|class|label|category|name|id|原|旧|新|源|目标|类别|标签|名称){1,3}"
)
_NEW = re.compile("to|new|dst|新", re.IGNORECASE)
_YAML_ENTRY = re.compile(r"^[^#,;\t\n]+: [^\t\n]", re.MULTILINE)


_Entry: TypeAlias = tuple[Any, Any, int | None]
"""A key, its value, and their line if that is known."""


def read_class_map(
    source: ClassMap, encoding: str = "utf-8", keyword: str = "class_map"
) -> dict[Key, Key | None]:
    """Map each old name to its new one, or to None. A new name may also list its old ones.

    >>> read_class_map({"airplane": "aeroplane", "kite": None, "vehicle": ["car", "bus"]})
    {'airplane': 'aeroplane', 'kite': None, 'car': 'vehicle', 'bus': 'vehicle'}
    """
    if isinstance(source, str | os.PathLike):
        with copying_pipes():
            return _checked(_entries_in_file(Path(source), encoding), str(source))
    if not hasattr(source, "items"):
        raise InputError(
            "{option} must be a file, or a dict of old name to new name, not a {kind}.",
            option=option_name(keyword),
            kind=type(source).__name__,
        )
    return _checked(((old, new, None) for old, new in source.items()), option_name(keyword))


def _checked(entries: Iterable[_Entry], name: str) -> dict[Key, Key | None]:
    class_map: dict[Key, Key | None] = {}
    for old, new, line in _one_class_each(entries):
        try:
            key, target = _as_name(old), None if new is None else _as_name(new)
            if class_map.setdefault(key, target) != target:
                raise InputError(
                    "the class {key!r} becomes both {first!r} and {second!r}. Keep one.",
                    key=key,
                    first=class_map[key],
                    second=target,
                )
        except InputError as cause:
            raise error_at(place_in(name, "line", line) if line else name, cause) from None
    if not 0 < len(class_map) <= MAX_CLASSES:
        raise InputError(
            "{path}: must map 1 to {limit:,} classes, not {count:,}.",
            path=name,
            limit=MAX_CLASSES,
            count=len(class_map),
        )
    return class_map


def _one_class_each(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    for key, value, line in entries:
        if isinstance(value, list | tuple | set | frozenset):
            yield from ((old, None if key in NULL_WORDS else key, line) for old in value)
        else:
            yield key, value, line


def _as_name(value: Any) -> Key:
    try:
        key = to_key(value)
    except ValueError:
        key = ""
    if isinstance(key, str) and not key.strip():
        raise InputError(
            "{value!r:.80} is no class name. Map each old name to a new one, or to null to drop "
            "the class.",
            value=value,
        )
    return parse_id(normalize_name(key)) if isinstance(key, str) else key


def _entries_in_file(path: Path, encoding: str) -> Iterator[_Entry]:
    suffix = path.suffix.lower()
    if first_bytes(path).startswith(ZIP_MARK):
        from hitmiss.formats.tables.files import workbook_rows

        return _from_rows(workbook_rows(path), path)
    text = read_text(path, encoding)
    if suffix not in YAML_SUFFIXES and (suffix == ".json" or text.lstrip().startswith("{")):
        return _from_json(text, path)
    # A pipe has no suffix.
    if suffix in YAML_SUFFIXES or (not suffix and _YAML_ENTRY.search(text)):
        return _from_yaml(text, path)
    lines = ["" if line.startswith("#") else line for line in text.splitlines()]
    return _from_rows(list(split_rows(lines, find_separator(lines), str(path))), path)


def _from_json(text: str, path: Path) -> Iterator[_Entry]:
    decode_document(text, dict[str, str | int | list[str | int] | None], path)
    # Read again as pairs, since a dict keeps only the last of a repeated key.
    try:
        return ((old, new, None) for old, new in json.loads(text, object_pairs_hook=list))
    except json.JSONDecodeError as error:
        raise error_at(place_in(path, "line", error.lineno), f"{error.msg}.") from None


def _from_yaml(text: str, path: Path) -> Iterator[_Entry]:
    import yaml

    from hitmiss.formats.io.yaml_files import parse_yaml

    if not isinstance(parse_yaml(text, path), dict):
        raise InputError(
            "{path}: must have a line such as `airplane: aeroplane` for each class.", path=path
        )
    # Nodes keep repeated keys and lines, and tell `null` from a class named `"null"`.
    mapping: Any = yaml.compose(text, yaml.BaseLoader)
    for key, value in mapping.value:
        line = key.start_mark.line + 1
        if isinstance(value, yaml.ScalarNode):
            is_null = not value.style and value.value and value.value in NULL_WORDS
            yield key.value, None if is_null else value.value, line
        elif all(isinstance(item, yaml.ScalarNode) for item in value.value):
            yield key.value, [item.value for item in value.value], line
        else:
            raise InputError(
                "{place}: a nested list or mapping is no class name.",
                place=place_in(path, "line", line),
            )


def _from_rows(rows: list[Row], path: Path) -> Iterator[_Entry]:
    header, titles = next(filter(_is_header, rows[:5]), Row(0, ()))
    is_new_first = [bool(_NEW.match(title.strip())) for title in titles[:2]] == [True, False]
    for row in rows:
        if row.line <= header and (row.line == header or row.extent == 1):
            continue
        if len(row.cells) < 2 or row.extent > 2:
            raise InputError(
                "{place}: has {cells}. A row must hold an old name and a new one, such as "
                "`airplane,aeroplane`, or `kite,null` to drop a class.",
                place=place_in(path, "line", row.line),
                cells=counted(row.extent, "cell"),
            )
        old, new = (cell.strip() for cell in row.cells[:2][:: -1 if is_new_first else 1])
        yield old, None if new and new in NULL_WORDS else new, row.line


def _is_header(row: Row) -> bool:
    """Tell a header such as `from,to`. Any other names no class, and so ends in an error."""
    titles = map(normalize_column_name, row.cells[:2])
    return row.extent == 2 and all(map(_HEADER.fullmatch, titles))
