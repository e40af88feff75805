"""Text with a label or a row of numbers on each line, alone or after a file's name."""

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
from hitmiss.formats.classification.line_values import (
    ANY_SEPARATOR,
    are_label_lists,
    are_rows_of_numbers,
    is_numeric,
    one_column,
    unquoted,
)
from hitmiss.formats.classification.path_lists import first_path_line, path_side
from hitmiss.formats.classification.roles import TableOptions
from hitmiss.formats.classification.sides import SampleFile, are_flags, side_of_numbers
from hitmiss.formats.io.decoding import read_text, read_text_blocks
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables import read_sheet
from hitmiss.formats.tables.cells import (
    simplified,
)
from hitmiss.formats.tables.files import MAX_LINE_BYTES, MAX_ROWS, MAX_TEXT_BYTES, refuse_over
from hitmiss.formats.tables.layout import HEAD_ROWS, MAX_TITLE_ROWS, Row, named_header

_SEPARATOR = re.compile(r"[,;|\t]")
_JSON = re.compile(r"""[\[{]\s*($|["'{\[])|\[[-0-9.e]+(,? +[-0-9.e]+|,[-0-9.e]+)+\]""")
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
    lists_labels = options.label_separator is not None
    if _has_header(head[:HEAD_ROWS], numbers, names):
        return None
    first_path = first_path_line(head[:HEAD_ROWS], lists_labels)
    if first_path is None and _is_table(head, lists_labels):
        return None
    lines, numbers = _filled_lines(read_text(path, options.encoding), path)
    if first_path is not None:
        origin = Origin(str(path), "text", "line", numbers=_packed(numbers[first_path:]))
        return path_side(lines[first_path:], origin, options, truth)
    chosen = [options.pred_column, options.score_columns] if truth else [options.truth_column]
    start = 1 if lines and lines[0] in chosen else _after_header(lines, numbers, names)
    if start == len(lines):
        raise InputError(f"{path}: holds no labels.")
    title, lines = lines[start - 1] if start else "", lines[start:]
    origin = Origin(str(path), "text", "line", numbers=_packed(numbers[start:]))
    is_score = simplified(title) in _SCORE_NAMES or title == options.score_columns
    if are_label_lists(lines, options, truth):
        return replace(_with_empty_lists(lines, origin), title=title)
    if not is_score and are_rows_of_numbers(lines[:HEAD_ROWS]):
        rows = _rows_of_numbers(path, origin, options, truth)
        return side_of_numbers(rows, origin, truth, options.expects_scores)
    side = one_column(lines, origin, truth, is_score or options.expects_scores)
    if start:
        return replace(side, title=title)
    may_have_header = lines[0] == "0" and path.suffix.lower() == ".csv"
    return replace(side, may_have_header=may_have_header, notices=_header_notices(side))


def _with_empty_lists(lines: Sequence[str], origin: Origin) -> SampleFile:
    """Between lists of labels, a blank line is a sample that has none."""
    value_of = dict(zip(origin.numbers or (), lines, strict=True))
    numbers = range(min(value_of), max(value_of) + 1)
    labels = encode([value_of.get(number, "") for number in numbers], origin.name)
    return SampleFile(origin=replace(origin, numbers=numbers), rows=len(labels), labels=labels)


def _refuse_lists(head: Sequence[str], path: Path) -> None:
    """Read line by line, brackets and whole lists would pass for labels."""
    remedy = "Save one label on each line, or a table such as CSV."
    if head and _JSON.match(head[0]):
        raise InputError(f"{path}: holds JSON or a printed list. {remedy}")
    if len(head) == 1:
        cells = (ANY_SEPARATOR if is_numeric(head[0]) else _SEPARATOR).split(head[0])
        if len(cells) > 2:
            raise InputError(f"{path}: has {len(cells):,} values on its only line. {remedy}")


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
    lines = list(map(unquoted, lines)) if '"' in text else lines
    numbers = np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines))) + 1
    return list(filter(None, lines)), numbers


def _has_header(head: Sequence[str], numbers: Ints, names: set[str]) -> bool:
    """Whether a line near the top names several columns."""
    # What pandas writes above a series and its index.
    if head[:1] == [",0"]:
        return True
    rows = [Row(int(numbers[index]), _cells(line, names)) for index, line in enumerate(head)]
    # Below any title, since a table that is read as labels would give wrong figures.
    headers = (named_header(rows[title:], names) for title in range(MAX_TITLE_ROWS + 1))
    for position in (rows.index(header) for header in headers if header and header.extent > 1):
        line, following = head[position], head[position + 1 : position + 2]
        # A label such as "target, moving" comes again, or has no separator in the next line.
        is_alone = head.count(line) == 1 and any(map(_SEPARATOR.search, following))
        if is_alone or (following and not _SEPARATOR.search(line)):
            return True
    return False


def _is_table(lines: Sequence[str], lists_labels: bool) -> bool:
    """Whether numbers stand under some header, or every line has a label beside an id."""
    head = lines[:HEAD_ROWS]
    if lists_labels and "." not in "".join(head):
        return False
    if len(head) < 2 or all(map(is_numeric, head)):
        return len(head) > 1 and _counts_up(head[0]) and "." in "".join(head[1:])
    if all(is_numeric(line) and _SEPARATOR.search(line) for line in head[1:]):
        return bool(_SEPARATOR.search(head[0]))
    return not lists_labels and all(map(_is_pair, head)) and len(set(lines)) == len(lines)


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
    cells = [cell for cell in ANY_SEPARATOR.split(line.replace('"', "")) if cell]
    return len(cells) > 1 and cells == list(map(str, range(len(cells))))


def _after_header(lines: Sequence[str], numbers: Ints, names: set[str]) -> int:
    """How many lines are a title and the name of the only column, or comments above numbers."""
    top = lines[: MAX_TITLE_ROWS + 1]
    texts = next((index for index, line in enumerate(top) if is_numeric(line)), 0)
    is_above_numbers = bool(texts) and all(map(is_numeric, set(lines[texts:])))
    rows = [Row(int(numbers[index]), [line]) for index, line in enumerate(lines[:HEAD_ROWS])]
    if is_above_numbers and (
        named_header(rows[texts - 1 : texts], names) or all(line[0] == "#" for line in top[:texts])
    ):
        return texts
    header = named_header(rows, names - set(_ALSO_LABELS))
    start = rows.index(header) + 1 if header else 0
    # A name that comes again further down is a label.
    return start if all(lines.count(title) == 1 for title in lines[:start]) else 0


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


def _header_notices(side: SampleFile) -> tuple[Notice, ...]:
    """A header of an unknown name cannot be told from a rare class."""
    if not isinstance(labels := side.labels, Coded):
        return ()
    uses = np.bincount(labels.codes)
    first = labels.values[labels.codes[0]]
    # pandas heads a series that has no name with 0.
    lone_kind = sum(type(key) is type(first) for key in labels.values) == 1 and len(labels) > 2
    lone_use = len(labels) >= _TELLING_ROWS and np.count_nonzero(uses == 1) == 1
    stands_out = (lone_kind or lone_use) and (isinstance(first, str) or first == 0)
    if uses[labels.codes[0]] > 1 or not stands_out:
        return ()
    message = (
        f"{side.origin.place(0)}: {first!r:.80} occurs only there, and counts as a class. If it is "
        f"a header, remove it, or name it with {option('truth_column')} or {option('pred_column')}."
    )
    return (Notice("possible-header", message),)
