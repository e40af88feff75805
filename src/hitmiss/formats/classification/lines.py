"""Text with a label or scores on each line, alone or after a file's name."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, first_row
from hitmiss.base.categorical import Categorical, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import option
from hitmiss.base.names import IMAGE_SUFFIXES, is_image_name
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.columns import SampleFile, are_flags, side_of_numbers
from hitmiss.formats.classification.roles import TableOptions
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
from hitmiss.formats.tables.rows import HEAD_ROWS, MAX_TITLE_ROWS, Row, named_header

ANY_SEPARATOR = re.compile(r"[,;|\s]+")
DECIMAL_COMMA = re.compile(r"-?[01](,[0-9]+([eE][-+]?[0-9]+)?)?")
_NOT_FINITE = ("nan", "inf", "-inf")


def one_column(
    lines: list[str], origin: Origin, truth: SampleFile | None, is_score: bool
) -> SampleFile:
    if truth is not None and (is_score or _are_scores(lines, truth)):
        scores, _ = numbers_of(np.array(lines, object), origin.place, decimal_comma=True)
        return side_of_numbers(scores, origin, truth, are_scores=True)
    labels = keys_of(encode(lines, origin.name, origin.place), origin.place)
    return SampleFile(origin=origin, rows=len(labels), labels=labels)


def are_label_lists(values: Sequence[str], options: TableOptions, truth: SampleFile | None) -> bool:
    """With a separator, only numbers with a decimal point are scores."""
    if options.label_separator is None:
        return False
    head = values[:HEAD_ROWS]
    are_scores = options.expects_scores or ("." in "".join(head) and all(map(is_numeric, head)))
    return truth is None or not are_scores


def are_rows_of_numbers(head: Sequence[str]) -> bool:
    """Lines such as `0,73` hold one number each, unless all are flags such as `0,1`."""
    if not all(map(is_numeric, head)) or not any(map(ANY_SEPARATOR.search, head)):
        return False
    if not all(map(DECIMAL_COMMA.fullmatch, head)):
        return True
    return all(re.fullmatch("[01],[01]", line) for line in head)


def is_numeric(line: str) -> bool:
    cells = ANY_SEPARATOR.split(line.replace('"', ""))
    return all(is_number(cell) or cell.lower() in ("", *_NOT_FINITE) for cell in cells)


def unquoted(line: str) -> str:
    inner = line[1:-1]
    is_one_cell = (
        len(line) > 1 and line[0] == line[-1] == '"' and '"' not in inner.replace('""', "")
    )
    return inner.replace('""', '"').strip() if is_one_cell else line


def _are_scores(lines: Sequence[str], truth: SampleFile) -> bool:
    """Whether there is a fraction that is none of the truth's labels."""
    known = set(truth.classes)
    keys = (key_of(line) for line in dict.fromkeys(lines))
    return any(isinstance(key, str) and key not in known and is_fraction(key) for key in keys)


_NO_COMMA = re.compile(r",?[;|\s]+")
_LABEL_AND_NUMBER = re.compile(r"(.*?[^,;|\s])[,;|\s]{1,9}([0-9]+(?:[.,][0-9]+)?(?:[eE]-[0-9]+)?)")
_SEPARATORS = ",;|\t"
_AFTER = r"\"?(?: *(?P<mark>[,;|\t])\s*|\s+|$)(?P<value>.*)"
_IMAGE = "|".join(map(re.escape, IMAGE_SUFFIXES))
# An image's path may hold spaces, since its extension shows where it ends.
_LINES = (
    re.compile(rf"\"?(?P<path>[^\t]*?(?:{_IMAGE})){_AFTER}", re.IGNORECASE),
    re.compile(rf"\"?(?P<path>[^\s,;|]*\.[a-z][a-z0-9]{{1,3}}){_AFTER}", re.IGNORECASE),
)


class PathLine(NamedTuple):
    path: str
    mark: str
    """What parts the two, unless it is spaces."""
    value: str


def first_path_line(head: Sequence[str], lists_labels: bool) -> int | None:
    """How many lines of title stand above such a list. None for any other text."""
    lines = list(map(_parsed, head))
    start = next((index for index, line in enumerate(lines[: MAX_TITLE_ROWS + 1]) if line), None)
    found = [line for line in lines if line]
    if start is None or 2 * len(found) <= len(lines) - start:
        return None
    # A header, or more cells than two, makes it a table.
    if any(mark in title for title in head[:start] for mark in _SEPARATORS if title[0] != "#"):
        return None
    if not lists_labels and any(map(_has_further_cells, found)):
        return None
    if all(is_image_name(line.path) for line in found):
        return start
    # A label such as `Node.js tools` comes again, and a file does not.
    are_files = len({line.path for line in found}) == len(found) > 1
    return start if are_files and all(line.value for line in found) else None


def path_side(
    lines: list[str], origin: Origin, options: TableOptions, truth: SampleFile | None
) -> SampleFile:
    paths, values = _split_paths(lines, origin, options.label_separator is not None)
    values = list(map(unquoted, values))
    if are_label_lists(values, options, truth):
        side = SampleFile(origin=origin, rows=len(values), labels=encode(values, origin.name))
    elif truth is not None and _end_in_confidence(values, truth):
        side = _with_confidence(values, origin, truth)
    elif _are_mostly_rows_of_numbers(values[:HEAD_ROWS]):
        side = side_of_numbers(
            _numbers_after_paths(values, origin), origin, truth, options.expects_scores
        )
    else:
        side = one_column(values, origin, truth, truth is not None and options.expects_scores)
    return replace(side, ids=np.array(paths, object))


def _are_mostly_rows_of_numbers(head: Sequence[str]) -> bool:
    """One damaged number must give an error, and not turn every row into a label."""
    sound = list(filter(is_numeric, head))
    return 2 * len(sound) > len(head) and are_rows_of_numbers(sound)


def _end_in_confidence(values: Sequence[str], truth: SampleFile) -> bool:
    """As in `cat 0.93`, where a score follows one of the truth's labels or a class number."""
    known = set(truth.classes)
    head = [_LABEL_AND_NUMBER.fullmatch(value) for value in values[:HEAD_ROWS]]
    if 2 * head.count(None) >= len(head) or not known.isdisjoint(map(key_of, values[:HEAD_ROWS])):
        return False
    labels, numbers = zip(*(found.groups() for found in head if found), strict=True)
    are_labels = all(label.isdecimal() or not is_numeric(label) for label in labels)
    is_decimal_comma = all(DECIMAL_COMMA.fullmatch(found[0]) for found in head if found)
    return are_labels and not is_decimal_comma and any(map(is_fraction, numbers))


def _with_confidence(values: Sequence[str], origin: Origin, truth: SampleFile) -> SampleFile:
    found = [_LABEL_AND_NUMBER.fullmatch(value) for value in values]
    numbers = np.array([match and match[2] for match in found], object)
    confidence, missing = numbers_of(numbers, origin.place, decimal_comma=True)
    doubtful = missing | ~np.isfinite(confidence) | ((len(truth.classes) <= 2) & (confidence < 0.5))
    if doubtful.any():
        raise InputError(
            f"{origin.place(first_row(doubtful))}: does not end in the predicted class's score. "
            "Add a header that names the columns, such as `path pred score`."
        )
    side = one_column([match[1] for match in found if match], origin, None, is_score=False)
    return replace(side, confidence=confidence)


def _numbers_after_paths(values: Sequence[str], origin: Origin) -> Floats:
    # Where anything else parts the numbers, a comma is a decimal comma.
    separator = _NO_COMMA if _NO_COMMA.search(values[0]) else ANY_SEPARATOR
    rows = [separator.split(value.replace('"', "")) for value in values]
    width = len(rows[0])
    uneven = next((row for row, cells in enumerate(rows) if len(cells) != width), None)
    if uneven is None:
        cells = np.array(rows, object).ravel()
        numbers, _ = numbers_of(cells, lambda index: origin.place(index // width), True)
        if are_flags(numbers) or (numbers != np.floor(numbers)).any():
            return numbers.reshape(-1, width)
    raise InputError(
        f"{origin.place(uneven or 0)}: its numbers are neither a score nor a 0 or 1 for each "
        f"class. If they list the sample's classes, add {option('label_separator', ' ')}."
    )


def _split_paths(
    lines: Sequence[str], origin: Origin, lists_labels: bool
) -> tuple[list[str], list[str]]:
    """Each line's file, and what follows it. Only a list of labels may be empty."""
    paths, values = [], []
    for row, text in enumerate(lines):
        line = _parsed(text)
        if not line or not (lists_labels or (line.value and not _has_further_cells(line))):
            raise InputError(
                f"{origin.place(row)}: {text!r:.100} must be a file name and then its label, such "
                "as `val/a.jpg cat`. For any other layout, add a header that names the columns."
            )
        paths.append(line.path)
        values.append(line.value)
    return paths, values


def _parsed(text: str) -> PathLine | None:
    found = _LINES[0].fullmatch(text) or _LINES[1].fullmatch(text)
    return found and PathLine(found["path"], found["mark"] or "", found["value"])


def _has_further_cells(line: PathLine) -> bool:
    """Other than numbers, which are scores."""
    if not line.mark or line.value[:1] == line.value[-1:] == '"':
        return False
    return not all(is_number(cell.strip('" ')) for cell in line.value.split(line.mark)[1:])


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
    return replace(side, may_have_header=may_have_header, warnings=_header_warnings(side))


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


def _header_warnings(side: SampleFile) -> tuple[InputWarning, ...]:
    """A header of an unknown name cannot be told from a rare class."""
    if not isinstance(labels := side.labels, Categorical):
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
    return (InputWarning("possible-header", message),)
