"""Text with a label, or a row of numbers, on each line."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.coded import Coded, encode
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.file_names import is_image_name
from hitmiss.base.options import option
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.roles import TableOptions
from hitmiss.formats.classification.sides import SampleFile, are_flags, side_of_numbers
from hitmiss.formats.io.decoding import read_text, read_text_blocks
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables import read_sheet
from hitmiss.formats.tables.cells import (
    is_fraction,
    is_number,
    key_of,
    keys_of,
    numbers_of,
    simplified,
)
from hitmiss.formats.tables.files import MAX_LINE_BYTES, MAX_ROWS, MAX_TEXT_BYTES, refuse_over
from hitmiss.formats.tables.layout import HEAD_ROWS, MAX_TITLE_ROWS, Row, named_header

_SEPARATOR = re.compile(r"[,;|\t]")
_SPACE = re.compile(r"\s")
_ANY_SEPARATOR = re.compile(r"[,;|\s]+")
_DECIMAL_COMMA = re.compile(r"-?[01](,[0-9]+([eE][-+]?[0-9]+)?)?")
_JSON = re.compile(r"""[\[{]\s*($|["'{\[])|\[[-0-9.e]+(,? +[-0-9.e]+|,[-0-9.e]+)+\]""")
_NOT_FINITE = ("nan", "inf", "-inf")
_ALSO_LABELS = ("true", "y")
_SCORE_NAMES = set(map(simplified, usual.SCORE))
_TELLING_ROWS = 30
_HEAD_BLOCKS = 16


def line_side(path: Path, options: TableOptions, truth: SampleFile | None) -> SampleFile | None:
    """None if the file is a table with several named columns."""
    refuse_over(path, path.stat().st_size, MAX_TEXT_BYTES, "bytes")
    names = set(map(simplified, (*usual.KNOWN, *options.named)))
    head, numbers = _filled_lines(_head(path, options.encoding), path)
    _refuse_lists(head, path)
    if _is_table(head, numbers, names):
        return None
    lines, numbers = _filled_lines(read_text(path, options.encoding), path)
    start = _after_header(lines, numbers, names)
    title = lines[start - 1] if start else ""
    origin = Origin(str(path), "text", "line", numbers=_packed(numbers[start:]))
    if start == len(lines):
        raise InputError(f"{path}: holds no labels.")
    is_score = simplified(title) in _SCORE_NAMES or title == options.score_columns
    if not is_score and _are_rows_of_numbers(lines[start : start + HEAD_ROWS]):
        rows = _rows_of_numbers(path, origin, options, truth)
        return side_of_numbers(rows, origin, truth, options.expects_scores)
    is_score |= options.expects_scores
    return replace(_one_column(lines[start:], origin, truth, is_score, bool(start)), title=title)


def _refuse_lists(head: Sequence[str], path: Path) -> None:
    """Read line by line, brackets and whole lists would pass for labels."""
    remedy = "Save one label on each line, or a table such as CSV."
    if head and _JSON.match(head[0]):
        raise InputError(f"{path}: holds JSON or a printed list. {remedy}")
    if len(head) == 1:
        cells = (_ANY_SEPARATOR if _is_numeric(head[0]) else _SEPARATOR).split(head[0])
        if len(cells) > 2:
            raise InputError(f"{path}: has {len(cells):,} values on its only line. {remedy}")


def _one_column(
    lines: list[str], origin: Origin, truth: SampleFile | None, is_score: bool, has_header: bool
) -> SampleFile:
    if truth is not None and (is_score or _are_scores(lines, truth)):
        scores, _ = numbers_of(np.array(lines, object), origin.place, decimal_comma=True)
        return side_of_numbers(scores, origin, truth, are_scores=True)
    labels = keys_of(encode(lines, origin.name, origin.place), origin.place)
    notices = [] if has_header else _header_notices(labels, origin)
    return SampleFile(origin=origin, rows=len(labels), labels=labels, notices=tuple(notices))


def _packed(numbers: Ints) -> Sequence[int]:
    return array("q", numbers.astype(np.int64).tobytes())


def _head(path: Path, encoding: str) -> str:
    """The first whole lines, or all of a short file."""
    blocks = list(islice(read_text_blocks(path, encoding), _HEAD_BLOCKS))
    text = "".join(blocks)
    return text if len(blocks) < _HEAD_BLOCKS else text[: max(map(text.rfind, "\r\n"))]


def _filled_lines(text: str, path: Path) -> tuple[list[str], Ints]:
    """Each line that holds anything, and its number. A spreadsheet's padding and quotes go."""
    if "\0" in text:
        raise InputError(
            f"{path}: is no text, table or .npy file. If it is UTF-16, add "
            f"{option('encoding', 'utf-16le')}."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    refuse_over(path, text.count("\n"), MAX_ROWS, "lines")
    lines = text.split("\n")
    refuse_over(path, max(map(len, lines)), MAX_LINE_BYTES, "characters in a line")
    lines = [line.strip().rstrip(",;\t ") for line in lines]
    lines = list(map(_unquoted, lines)) if '"' in text else lines
    numbers = np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines))) + 1
    return list(filter(None, lines)), numbers


def _unquoted(line: str) -> str:
    inner = line[1:-1]
    is_one_cell = (
        len(line) > 1 and line[0] == line[-1] == '"' and '"' not in inner.replace('""', "")
    )
    return inner.replace('""', '"').strip() if is_one_cell else line


def _is_table(lines: Sequence[str], numbers: Ints, names: set[str]) -> bool:
    """Whether a line near the top is a header, or every line has a label beside an id."""
    head = lines[:HEAD_ROWS]
    # What pandas writes above a series and its index.
    if head[:1] == [",0"]:
        return True
    rows = [Row(int(numbers[index]), _cells(line, names)) for index, line in enumerate(head)]
    header = named_header(rows, names)
    # A label such as "target, moving" comes again, and has lines without a separator around it.
    if header and header.extent > 1 and head.count(head[position := rows.index(header)]) == 1:
        following = head[position + 1 : position + 2]
        if any(
            map((_SEPARATOR if _SEPARATOR.search(head[position]) else _SPACE).search, following)
        ):
            return True
    if len(head) < 2 or all(map(_is_numeric, head)):
        return len(head) > 1 and _counts_up(head[0]) and "." in "".join(head[1:])
    if all(_is_numeric(line) and _SEPARATOR.search(line) for line in head[1:]):
        return bool(_SEPARATOR.search(head[0]))
    return all(map(_is_pair, head)) and len(set(lines)) == len(lines)


def _cells(line: str, names: set[str]) -> list[str]:
    """Spaces part cells only in a line of usual names, since labels have spaces too."""
    words = line.split()
    are_names = simplified(line) not in names and names.issuperset(map(simplified, words))
    return words if are_names else _SEPARATOR.split(line)


def _is_pair(line: str) -> bool:
    after_image = any(map(is_image_name, line.split()[:-1]))
    return after_image or bool(_SEPARATOR.search(line) or re.search(r"\s[0-9.]+$", line))


def _counts_up(line: str) -> bool:
    """Whether this is the header that pandas writes for columns without names."""
    cells = [cell for cell in _ANY_SEPARATOR.split(line.replace('"', "")) if cell]
    return len(cells) > 1 and cells == list(map(str, range(len(cells))))


def _is_numeric(line: str) -> bool:
    cells = _ANY_SEPARATOR.split(line.replace('"', ""))
    return all(is_number(cell) or cell.lower() in ("", *_NOT_FINITE) for cell in cells)


def _after_header(lines: Sequence[str], numbers: Ints, names: set[str]) -> int:
    """How many lines are a title and the name of the only column, or comments above numbers."""
    top = lines[: MAX_TITLE_ROWS + 1]
    texts = next((index for index, line in enumerate(top) if _is_numeric(line)), 0)
    is_above_numbers = bool(texts) and all(map(_is_numeric, set(lines[texts:])))
    if is_above_numbers and all(line.startswith("#") for line in top[:texts]):
        return texts
    # One plain number stands for all the rows of numbers, however they are written.
    cells = [*top[:texts], "0"] if is_above_numbers else lines[:HEAD_ROWS]
    rows = [Row(int(numbers[index]), [cell]) for index, cell in enumerate(cells)]
    header = named_header(rows, names if is_above_numbers else names - set(_ALSO_LABELS))
    start = rows.index(header) + 1 if header else 0
    # A name that comes again further down is a label.
    return start if all(lines.count(title) == 1 for title in lines[:start]) else 0


def _are_rows_of_numbers(head: Sequence[str]) -> bool:
    """Lines such as `0,73` hold one number each, unless all are flags such as `0,1`."""
    if not all(map(_is_numeric, head)) or not any(map(_ANY_SEPARATOR.search, head)):
        return False
    if not all(map(_DECIMAL_COMMA.fullmatch, head)):
        return True
    return all(re.fullmatch("[01],[01]", line) for line in head)


def _rows_of_numbers(
    path: Path, origin: Origin, options: TableOptions, truth: SampleFile | None
) -> Floats:
    sheet = read_sheet(path, options.encoding, header=False)
    if len(sheet) != len(origin.numbers or ()):
        raise InputError(f"{origin.place(0)}: holds fewer numbers than the lines below it.")
    width = len(sheet.columns) - (not any(sheet.texts(len(sheet.columns) - 1)))
    rows = np.stack([sheet.numbers(column) for column in range(width)], axis=1)
    first = rows[:, 0]
    numbered = len(first) > 2 and (first == np.floor(first)).all() and len(set(first)) == len(first)
    if numbered or (truth is not None and (rows == np.floor(rows)).all() and not are_flags(rows)):
        raise InputError(
            f"{origin.place(0)}: has several numbers and no header, and they do not look like "
            "scores. Add a header, such as id,label, or keep one label per line."
        )
    return rows if width > 1 else first


def _are_scores(lines: Sequence[str], truth: SampleFile) -> bool:
    """Whether there is a fraction that is none of the truth's labels."""
    known = set(truth.classes)
    keys = (key_of(line) for line in dict.fromkeys(lines))
    return any(isinstance(key, str) and key not in known and is_fraction(key) for key in keys)


def _header_notices(labels: Coded, origin: Origin) -> list[Notice]:
    """A header of an unknown name cannot be told from a rare class."""
    uses = np.bincount(labels.codes)
    first = labels.values[labels.codes[0]]
    # pandas heads a series that has no name with 0.
    lone_kind = sum(type(key) is type(first) for key in labels.values) == 1 and len(labels) > 2
    lone_use = len(labels) >= _TELLING_ROWS and np.count_nonzero(uses == 1) == 1
    stands_out = (lone_kind or lone_use) if isinstance(first, str) else lone_kind and first == 0
    if uses[labels.codes[0]] > 1 or not stands_out:
        return []
    message = (
        f"{origin.place(0)}: {first!r:.80} occurs only there, and counts as a class. If it is a "
        f"header, remove it, or name it with {option('truth_column')} or {option('pred_column')}."
    )
    return [Notice("possible-header", message)]
