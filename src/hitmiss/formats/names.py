"""Class names: from a file with one per line, a YAML or JSON file, a list or a mapping."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hitmiss.base.coded import Key, to_key
from hitmiss.base.errors import InputError, counted
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.formats.decoding import read_text
from hitmiss.formats.json_records import decode_document
from hitmiss.formats.options import Names

YAML_SUFFIXES = (".yaml", ".yml")

_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")


def read_names(source: Names, encoding: str = "utf-8") -> dict[Key, str]:
    """Class id to name. A list, or the lines of a file, count from 0.

    >>> read_names(["cat", "dog"])
    {0: 'cat', 1: 'dog'}
    """
    if not isinstance(source, str | os.PathLike):
        return _from_collection(source, "names")
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix in YAML_SUFFIXES:
        from hitmiss.formats.yaml_files import read_yaml

        return names_in_document(read_yaml(path, encoding), path)
    text = read_text(path, encoding)
    if suffix == ".json":
        return names_in_document(decode_document(text, object, path), path)
    return names_in_text(text, path)


def names_in_text(text: str, path: Path) -> dict[Key, str]:
    parse = _pairs if path.suffix.lower() == ".csv" else _lines
    return _from_collection(parse(text, path), str(path))


def names_in_document(document: Any, path: Path) -> dict[Key, str]:
    """The `names` of a data set's description, or a document that is only the names."""
    count = None
    if isinstance(document, dict) and isinstance(document.get("categories"), list):
        document = _categories(document["categories"], path)
    if isinstance(document, dict) and {"names", "nc", "train", "val"} & document.keys():
        count = as_key(str(document["nc"])) if isinstance(document.get("nc"), int | str) else None
        document = document.get("names")
        if not document and isinstance(count, int) and 0 < count <= MAX_CLASSES:
            return {label: str(label) for label in range(count)}
    if isinstance(document, dict):
        document = {as_key(label): name for label, name in document.items()}
    names = _from_collection(document or [], str(path))
    if isinstance(count, int) and count != len(names):
        listed = counted(len(names), "class", "classes")
        raise InputError(f"{path}: `nc` is {count}, but `names` lists {listed}. Make them agree.")
    return names


def as_key(text: str) -> Key:
    """`12` is a number; `012` and `cat` stay text."""
    return int(text) if _INTEGER.fullmatch(text) else text


def _categories(categories: list[Any], path: Path) -> dict[str, Any]:
    try:
        return {str(category["id"]): category["name"] for category in categories}
    except (KeyError, TypeError):
        raise InputError(f"{path}: each of `categories` needs an `id` and a `name`.") from None


def _lines(text: str, path: Path) -> list[str]:
    names = [line.strip() for line in text.strip().splitlines()]
    if "" in names:
        above = names[names.index("") - 1]
        raise InputError(
            f"{path}: the line after {above[:80]!r} is blank, so the numbers of the later classes "
            "are unclear. Remove the line, or give that class a name."
        )
    return names


def _pairs(text: str, path: Path) -> dict[Key, str] | list[str]:
    """`id,name` rows, as in Open Images' class descriptions, or names alone."""
    try:
        rows = [row for row in csv.reader(text.splitlines()) if any(row)]
    except csv.Error as error:
        raise InputError(f"{path}: is not a CSV file ({error}).") from None
    if all(len(row) == 1 for row in rows):
        return _lines(text, path)
    if any(len(row) != 2 for row in rows):
        raise InputError(f"{path}: every row must hold a class id and a name, such as `0,cat`.")
    is_header = rows[0][1].strip().lower() in ("name", "displayname", "class", "label")
    return {as_key(label.strip()): name.strip() for label, name in rows[is_header:]}


def _from_collection(names: Any, where: str) -> dict[Key, str]:
    if isinstance(names, str | bytes | set) or not isinstance(names, Iterable):
        raise InputError(f"{where}: the class names must be a list or a mapping of id to name.")
    try:
        pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
        found = {to_key(label): _name(name) for label, name in pairs}
    except ValueError as cause:
        raise InputError(f"{where}: among the class names, {cause}") from None
    if not 0 < len(found) <= MAX_CLASSES:
        raise InputError(f"{where}: must name 1 to {MAX_CLASSES:,} classes, not {len(found):,}.")
    return found


def _name(name: Any) -> str:
    if isinstance(name, list | dict):
        raise ValueError("one is a list or a mapping, not a name.")
    return str(name)
