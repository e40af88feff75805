"""Class names: from a file with one per line, a YAML or JSON file, a list or a mapping."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any
from unicodedata import normalize

from hitmiss.base.categorical import Key, SourceLocation, to_key
from hitmiss.base.errors import NOUNS, InputError, counted
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.formats.io.decoding import YAML_SUFFIXES, read_text
from hitmiss.formats.io.json_files import decode_document
from hitmiss.formats.io.temporary import copying_pipes
from hitmiss.formats.origin import Names, place_in
from hitmiss.formats.tables.cells import parse_label
from hitmiss.formats.tables.rows import find_separator, split_rows

DOCUMENT_SUFFIXES = (".json", *YAML_SUFFIXES)
NULL_WORDS = ("", "~", "null", "Null", "NULL")
"""How YAML writes no value."""

_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_NUMBER_THEN_NAME = re.compile(r"(0|[1-9][0-9]{0,8})(\s*[\t:,;：，]\s*|\s+)(\D.*)")
_NAME_THEN_NUMBER = re.compile(r"(.*?[^\s:,;：，=])[\s:,;：，=]+(0|[1-9][0-9]{0,8})")
_PBTXT_ITEM = re.compile(r"^\s*item\s*:?\s*\{", re.MULTILINE)
_PBTXT_PART = re.compile(r"""#.*|([{}])|(\w+)\s*:\s*(?:"([^"\n]*)"|'([^'\n]*)'|(-?\d+))""")
_CODE = re.compile(r"[{}\[\]],?|.*[=:]\s*[{\[(].*|[{\[]\s*[\"'\d].*|<.*</.*|<\?xml.*")
_HEADER = re.compile(
    r"((class|label|category|display)[ _]?)?names?|class(es)?|labels?|category|类别|名称|标签",
    re.IGNORECASE,
)
_ID_HEADER = re.compile(r"((class|label|category)[ _]?)?(id|idx|index)|编号|序号", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_SIGN_OF_SUFFIX = {
    ".json": re.compile(r"""\A\s*[{\[]\s*["']"""),
    ".yaml": re.compile(r"^(names:|nc:|- )", re.MULTILINE),
    ".csv": re.compile(r"\A.*[,;\t]\S"),
}


def read_names(source: Names, encoding: str = "utf-8") -> dict[Key, str]:
    """Map each class id to its name. A list, or the lines of a file, count from 0.

    >>> read_names(["cat", "dog"])
    {0: 'cat', 1: 'dog'}
    """
    if not isinstance(source, str | os.PathLike):
        return _from_collection(source, "names")
    with copying_pipes():
        return names_in_text(read_text(Path(source), encoding), Path(source))


def suffix_of(text: str, path: Path) -> str:
    """Give the suffix of a file of names. A pipe has none, so its content decides."""
    shown = (suffix for suffix, sign in _SIGN_OF_SUFFIX.items() if sign.search(text))
    return path.suffix.lower() or next(shown, "")


def parse_document(text: str, path: Path, suffix: str = ".yaml") -> Any:
    """Parse JSON if the suffix says so, and else YAML."""
    if suffix == ".json":
        return decode_document(text, object, path)
    from hitmiss.formats.io.yaml_files import parse_yaml

    return parse_yaml(text, path)


def names_in_text(text: str, path: Path) -> dict[Key, str]:
    """Read the names in a file's text."""
    suffix = suffix_of(text, path)
    if suffix in DOCUMENT_SUFFIXES:
        return names_in_document(parse_document(text, path, suffix), path)
    if _PBTXT_ITEM.search(text):
        return _from_collection(_from_pbtxt(text, path), str(path))
    if header := find_header(text):
        return _from_collection(_from_named_columns(text, header, path), str(path))
    parse = _from_table if suffix in (".csv", ".tsv") else _from_lines
    return _from_collection(parse(text, path), str(path))


def find_header(text: str) -> str:
    r"""Find a first line that names a column of ids and one of names, perhaps below a title.

    >>> find_header("Idx\tRatio\tName\n1\t0.16\twall")
    'Idx\tRatio\tName'
    """
    for line in text[:2000].splitlines()[:6]:
        words = [] if line.startswith("#") else _WORD.findall(line)
        if any(map(str.isdecimal, words[:1])):
            break
        if all(any(map(title.fullmatch, words)) for title in (_ID_HEADER, _HEADER)):
            titles = next(split_rows([line], find_separator([line]), ""))
            return line if _named_columns(titles.cells) else ""
    return ""


def names_in_document(document: Any, path: Path) -> dict[Key, str]:
    """Read the `names` of a data set's description, or a document that is only the names."""
    count = None
    if isinstance(document, dict) and isinstance(document.get("categories"), list):
        try:
            document = {str(one["id"]): one["name"] for one in document["categories"]}
        except (KeyError, TypeError):
            raise InputError(
                "{path}: each of `categories` needs an `id` and a `name`.", path=path
            ) from None
    if isinstance(document, dict) and isinstance(document.get("id2label"), dict):
        # Hugging Face's config.json.
        document = document["id2label"]
    if isinstance(document, dict) and {"names", "nc", "train", "val"} & document.keys():
        count = parse_id(str(document["nc"])) if isinstance(document.get("nc"), int | str) else None
        document = document.get("names")
        if not document and isinstance(count, int) and 0 < count <= MAX_CLASSES:
            return {label: str(label) for label in range(count)}
    if isinstance(document, dict):
        document = {parse_id(label): name for label, name in document.items()}
    names = _from_collection(document or [], str(path))
    if isinstance(count, int) and count != len(names):
        raise InputError(
            "{path}: `nc` is {count}, but `names` lists {classes}. Make them agree.",
            path=path,
            count=count,
            classes=counted(len(names), "class", "classes"),
        )
    return names


def names_by_id(
    pairs: Iterable[tuple[Key, str | None]], noun: str, place: SourceLocation | str
) -> dict[Key, str]:
    """Map the ids of a "class" or an "image" to names. Pairs may repeat, but not disagree."""
    names: dict[Key, str] = {}
    for index, (key, name) in enumerate(pairs):
        first = names.setdefault(key, name) if name else name
        if first != name and normalize("NFC", str(first)) != normalize("NFC", str(name)):
            raise InputError(
                "{place}: the {noun} id {key!r} stands for both {first!r} and {second!r}. Give "
                "each {noun} an id of its own.",
                place=place if isinstance(place, str) else place(index),
                noun=NOUNS[noun],
                key=key,
                first=first,
                second=name,
            )
    return names


def parse_id(text: str) -> Key:
    """Read an id: `12` is a number, while `012` and `cat` stay text."""
    return int(text) if _INTEGER.fullmatch(text) else text


def _from_lines(text: str, path: Path) -> dict[Key, str] | list[str]:
    """Read a name on each line, or on every line a number and a name in either order."""
    lines = (line for line in text.splitlines() if not line.startswith("# "))
    names = [line.strip() for line in "\n".join(lines).strip().splitlines()]
    if code := next(filter(_CODE.fullmatch, (name[:200] for name in names)), None):
        raise InputError(
            "{path}: {line!r:.80} looks like code or settings, not a class name. Write one name "
            "on each line, or give JSON or YAML that suffix.",
            path=path,
            line=code,
        )
    numbered = [_NUMBER_THEN_NAME.fullmatch(name) for name in names if name]
    if numbered and all(numbered):
        ids, marks, rest = zip(*(found.groups() for found in numbered if found), strict=True)
        # In `20 km/h` and `30 km/h`, the number is part of the name.
        counts_up = ids[0] in ("0", "1") and len(set(rest)) == len(rest) > 1
        if counts_up or all(mark.strip(" ") for mark in marks):
            return _by_id(list(zip(ids, rest, strict=True)), path)
    if pairs := _names_then_numbers(names):
        return _by_id(pairs, path)
    if "" in names:
        raise InputError(
            "{path}: the line after {name!r:.80} is blank, so the numbers of the later classes "
            "are unclear. Remove the line, or give that class a name.",
            path=path,
            name=names[names.index("") - 1],
        )
    return names


def _names_then_numbers(lines: list[str]) -> list[tuple[str, str]]:
    """Find the ids in `cat 0` and `dog 1`. In `grade 1` and `grade 2`, there are none."""
    matches = [_NAME_THEN_NUMBER.fullmatch(line[:200]) for line in lines if line]
    pairs = [(found[2], found[1]) for found in matches if found]
    ids = sorted(int(label) for label, _ in pairs)
    are_distinct = len({name for _, name in pairs}) == len(matches) > 1
    counts_up = ids in (list(range(len(ids))), list(range(1, len(ids) + 1)))
    return pairs if are_distinct and counts_up else []


def _from_pbtxt(text: str, path: Path) -> dict[Key, str]:
    """Read TensorFlow's `item { id: 1 name: "cat" }`. Deeper braces hold keypoints."""
    items: list[dict[str, str]] = []
    depth = 0
    for brace, field, *value in _PBTXT_PART.findall(text):
        depth += (brace == "{") - (brace == "}")
        if depth == 1 and brace == "{":
            items.append({})
        elif depth == 1 and field and items:
            items[-1][field] = "".join(value)
    pairs = [(item.get("id", ""), item.get("display_name", item.get("name", ""))) for item in items]
    if depth or not all(label and name for label, name in pairs):
        raise InputError(
            "{path}: each `item` needs an `id`, a `name` and its closing brace.", path=path
        )
    return _by_id(pairs, path)


def _from_table(text: str, path: Path) -> dict[Key, str] | list[str]:
    """Read `id,name` rows as in Open Images' class descriptions, `name,id` rows, or names alone."""
    lines = text.splitlines()
    # Spaces belong to names.
    separator = find_separator(lines).replace(" ", ",")
    by_line = {
        row.line: [cell.strip() for cell in row.cells[: row.extent]]
        for row in split_rows(lines, separator, str(path))
    }
    rows = list(by_line.values())
    if all(len(row) == 1 for row in rows):
        if rows and _HEADER.fullmatch(rows[0][0]):
            raise InputError(
                "{path}: {cell!r} may be a header or the class 0. Remove it, or give each "
                "class its id, such as `0,cat`.",
                path=path,
                cell=rows[0][0],
            )
        first_cells = (by_line.get(index + 1, [""])[0] for index in range(len(lines)))
        return _from_lines("\n".join(first_cells), path)
    if uneven := [line for line, row in by_line.items() if len(row) != 2]:
        raise _row_error(path, uneven[0])
    first, second = (
        sum(isinstance(parse_label(row[side]), int) for row in rows) for side in (0, 1)
    )
    if not first and second >= max(len(rows) - 1, 1):
        rows = [row[::-1] for row in rows]
    rows = [[str(parse_label(label)), name] for label, name in rows]
    is_number = [bool(_INTEGER.fullmatch(row[0])) for row in rows]
    has_header = not is_number[0] and (any(is_number) or bool(_HEADER.fullmatch(rows[0][1])))
    return _by_id(rows[has_header:], path)


def _from_named_columns(text: str, header: str, path: Path) -> dict[Key, str]:
    """Read ids and names among any other columns, as in ADE20K's objectInfo150."""
    lines = text.splitlines()
    start = lines.index(header)
    titles, *rows = split_rows([""] * start + lines[start:], find_separator([header]), str(path))
    label, name = _named_columns(titles.cells)
    # In the last column, a name may hold the separator.
    end = None if name == titles.extent - 1 else name + 1
    pairs = []
    for row in rows:
        cells = [cell.strip() for cell in row.cells[: row.extent]]
        if len(cells) <= max(label, name) or not (cells[label] and cells[name]):
            raise _row_error(path, row.line)
        pairs.append((str(parse_label(cells[label])), " ".join(cells[name:end])))
    return _by_id(pairs, path)


def _row_error(path: Path, line: int) -> InputError:
    return InputError(
        "{place}: a row must hold a class id and a name, such as `0,cat`.",
        place=place_in(path, "line", line),
    )


def _named_columns(cells: Sequence[str]) -> tuple[int, ...]:
    """Find the column of ids and that of names, or neither. `name` wins over `class`."""
    titles = [cell.strip().lower() for cell in cells]
    ids = [index for index, title in enumerate(titles) if _ID_HEADER.fullmatch(title)]
    names = [index for index, title in enumerate(titles) if _HEADER.fullmatch(title)]
    names.sort(key=lambda index: "name" not in titles[index])
    return (ids[0], names[0]) if len(ids) == 1 and names else ()


def _by_id(pairs: Sequence[Sequence[str]], path: Path) -> dict[Key, str]:
    return names_by_id(((parse_id(label), name) for label, name in pairs), "class", str(path))


def _from_collection(names: Any, where: str) -> dict[Key, str]:
    if isinstance(names, str | bytes | set) or not isinstance(names, Iterable):
        raise InputError(
            "{path}: the class names must be a list or a mapping of id to name.", path=where
        )
    try:
        found = {to_key(label): str(name) for label, name in _ids_and_names(names)}
    except ValueError as cause:
        raise InputError(
            "{path}: among the class names, {cause}", path=where, cause=cause
        ) from None
    if not 0 < len(found) <= MAX_CLASSES:
        raise InputError(
            "{path}: must name 1 to {limit:,} classes, not {count:,}.",
            path=where,
            limit=MAX_CLASSES,
            count=len(found),
        )
    return found


def _ids_and_names(names: Any) -> list[tuple[Any, Any]]:
    # A pandas series counts by its index. torchvision's `class_to_idx` has the name first.
    pairs = list(names.items() if hasattr(names, "items") else enumerate(names))
    if not hasattr(names, "items") and pairs and str(pairs[0][1]) == "__ignore__":
        # LabelMe's list counts from -1.
        pairs = [(position - 1, name) for position, name in pairs[1:]]
    if all(isinstance(first, str) and isinstance(second, Integral) for first, second in pairs):
        pairs = sorted((second, first) for first, second in pairs)
    if repeated := [key for key, uses in Counter(key for key, _ in pairs).items() if uses > 1]:
        raise InputError("the id {key!r} has several names. Keep one.", key=repeated[0])
    if any(isinstance(name, list | dict) for _, name in pairs):
        raise InputError("one is a list or a mapping, not a name.")
    return pairs
