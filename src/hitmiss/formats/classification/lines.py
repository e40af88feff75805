"""Text with a label or scores on each line, alone or after a file's name."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, first_row
from hitmiss.base.categorical import Categorical, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import option
from hitmiss.base.limits import MAX_LINE_BYTES, MAX_ROWS, MAX_TEXT_BYTES, check_limit
from hitmiss.base.names import IMAGE_SUFFIXES, is_image_name
from hitmiss.formats.classification.columns import (
    ReadRequest,
    SampleFile,
    are_flags,
    are_whole,
    look_like_scores,
    side_from_numbers,
)
from hitmiss.formats.classification.roles import PREDICTED, SCORE, USUAL_NAMES, expected_names
from hitmiss.formats.io.decoding import file_size, read_text, read_text_blocks
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables import read_sheet
from hitmiss.formats.tables.cells import (
    is_fraction,
    is_number,
    normalize_column_name,
    parse_label,
    parse_labels,
    parse_numbers,
)
from hitmiss.formats.tables.rows import HEAD_ROWS, MAX_TITLE_ROWS, Row, named_header

_MARK = re.compile(r"[,;|\t]")
_MARKS_OR_SPACES = re.compile(r"[,;|\s]+")
_MORE_THAN_A_COMMA = re.compile(r",?[;|\s]+")
_DECIMAL_COMMA = re.compile(r"-?[01](,[0-9]+([eE][-+]?[0-9]+)?)?")
_NOT_FINITE = ("nan", "inf", "-inf")
_JSON = re.compile(r"""[\[{]\s*($|["'{\[])|\[[-0-9.e]+(,? +[-0-9.e]+|,[-0-9.e]+)+\]""")
_LABEL_AND_NUMBER = re.compile(r"(.*?[^,;|\s])[,;|\s]{1,9}([0-9]+(?:[.,][0-9]+)?(?:[eE]-[0-9]+)?)")

_AFTER_PATH = r"\"?(?: *(?P<mark>[,;|\t])\s*|\s+|$)(?P<value>.*)"
_IMAGE_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
# An image's path may hold spaces, since its extension shows where it ends.
_IMAGE_LINE = re.compile(rf"\"?(?P<path>[^\t]*?(?:{_IMAGE_SUFFIX})){_AFTER_PATH}", re.IGNORECASE)
_FILE_LINE = re.compile(
    rf"\"?(?P<path>[^\s,;|]*\.[a-z][a-z0-9]{{1,3}}){_AFTER_PATH}", re.IGNORECASE
)

_SCORE_NAMES = set(map(normalize_column_name, SCORE))
_NAMES_THAT_ARE_LABELS_TOO = {"true", "y"}
_NAMES_ONLY = {
    "label",
    "labels",
    "gt",
    *PREDICTED,
    *(name for name in USUAL_NAMES if not name.isascii()),
}
_NAMES_IN_CSV = {"class", "category", "truth"}
_HEAD_BLOCKS = 16
_MIN_ROWS = 30
"""With fewer rows, a label that occurs once is nothing unusual."""


def read_lines(path: Path, request: ReadRequest) -> SampleFile | None:
    """Read a text file's lines. Gives None if it is a table with several named columns."""
    options = request.options
    check_limit(path, file_size(path), MAX_TEXT_BYTES, "bytes")
    names = set(map(normalize_column_name, expected_names(options)))
    head, numbers = _filled_lines(_read_head(path, options.encoding), path)
    _refuse_printed_lists(head, path)
    lists_labels = options.label_separator is not None
    if _has_header(head[:HEAD_ROWS], numbers, names):
        return None
    start = _first_path_line(head[:HEAD_ROWS], lists_labels)
    if start is None and _is_table(head, lists_labels):
        return None
    lines, numbers = _filled_lines(read_text(path, options.encoding), path)
    if start is not None:
        return _read_path_lines(lines[start:], _origin(path, numbers[start:]), request)
    return _read_bare_lines(path, lines, numbers, names, request)


def _read_head(path: Path, encoding: str) -> str:
    """Read the first whole lines, or all of a short file."""
    blocks = list(islice(read_text_blocks(path, encoding), _HEAD_BLOCKS))
    text = "".join(blocks)
    return text if len(blocks) < _HEAD_BLOCKS else text[: max(map(text.rfind, "\r\n"))]


def _filled_lines(text: str, path: Path) -> tuple[list[str], Ints]:
    """Give each line that holds anything, and its number. A spreadsheet's padding and quotes go."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    check_limit(path, text.count("\n"), MAX_ROWS, "lines")
    lines = text.split("\n")
    check_limit(path, max(map(len, lines)), MAX_LINE_BYTES, "characters in a line")
    lines = [line.strip().rstrip(",;\t ") for line in lines]
    lines = list(map(_unquoted, lines)) if '"' in text else lines
    numbers = np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines))) + 1
    return list(filter(None, lines)), numbers


def _unquoted(line: str) -> str:
    inner = line[1:-1]
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    is_one_cell = is_quoted and '"' not in inner.replace('""', "")
    return inner.replace('""', '"').strip() if is_one_cell else line


def _origin(path: Path, numbers: Ints) -> Origin:
    return Origin(str(path), "text", "line", numbers=array("q", numbers.astype(np.int64).tobytes()))


# Telling lines of labels from tables and printed lists.


def _refuse_printed_lists(head: Sequence[str], path: Path) -> None:
    """Refuse brackets and whole lists, which line by line would pass for labels."""
    if head and _JSON.match(head[0]):
        raise InputError(
            "{path}: holds JSON or a printed list. Save one label on each line, or a table such as "
            "CSV.",
            path=path,
        )
    if len(head) == 1:
        cells = (_MARKS_OR_SPACES if _is_numeric(head[0]) else _MARK).split(head[0])
        if len(cells) > 2:
            raise InputError(
                "{path}: has {count:,} values on its only line. Save one label on each line, or a "
                "table such as CSV.",
                path=path,
                count=len(cells),
            )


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
        is_alone = head.count(line) == 1 and any(map(_MARK.search, following))
        if is_alone or (following and not _MARK.search(line)):
            return True
    return False


def _cells(line: str, names: set[str]) -> list[str]:
    """Split a line into cells. Spaces part only usual names, since labels have spaces too."""
    words = line.split()
    are_names = normalize_column_name(line) not in names and names.issuperset(
        map(normalize_column_name, words)
    )
    return words if are_names else _MARK.split(line)


def _is_table(lines: Sequence[str], lists_labels: bool) -> bool:
    """Whether numbers stand under some header, or every line has a label beside an id."""
    head = lines[:HEAD_ROWS]
    if lists_labels and "." not in "".join(head):
        return False
    if len(head) < 2 or all(map(_is_numeric, head)):
        return len(head) > 1 and _counts_up(head[0]) and "." in "".join(head[1:])
    if all(_is_numeric(line) and _MARK.search(line) for line in head[1:]):
        return bool(_MARK.search(head[0]))
    return not lists_labels and all(map(_has_two_cells, head)) and len(set(lines)) == len(lines)


def _has_two_cells(line: str) -> bool:
    after_image = any(map(is_image_name, line.split()[:-1]))
    return after_image or bool(_MARK.search(line) or re.search(r"\s[0-9.]+$", line))


def _counts_up(line: str) -> bool:
    """Whether this is the header that pandas writes for columns without names."""
    cells = [cell for cell in _MARKS_OR_SPACES.split(line.replace('"', "")) if cell]
    return len(cells) > 1 and cells == list(map(str, range(len(cells))))


def _is_numeric(line: str) -> bool:
    cells = _MARKS_OR_SPACES.split(line.replace('"', ""))
    return all(is_number(cell) or cell.lower() in ("", *_NOT_FINITE) for cell in cells)


# Lines without file names.


def _read_bare_lines(
    path: Path, lines: list[str], numbers: Ints, names: set[str], request: ReadRequest
) -> SampleFile:
    chosen = request.options.chosen_columns()
    keywords = ("pred_column", "score_columns") if request.truth else ("truth_column",)
    has_chosen_title = bool(lines) and lines[0] in map(chosen.get, keywords)
    start = 1 if has_chosen_title else _count_title_lines(lines, numbers, names)
    # A pipe has no suffix.
    may_be_csv = path.suffix.lower() in (".csv", "")
    is_doubtful = start == 1 and not has_chosen_title and _may_be_label(lines, path)
    start = 0 if request.has_no_title else start
    if start == len(lines):
        raise InputError("{path}: holds no labels.", path=path)
    title, lines = lines[start - 1] if start else "", lines[start:]
    origin = _origin(path, numbers[start:])
    is_score_name = normalize_column_name(title) in _SCORE_NAMES and not is_doubtful
    if _are_label_lists(lines, request):
        side = _with_empty_lists(lines, origin)
    elif is_score_name or title == chosen.get("score_columns"):
        side = _one_column(lines, origin, request._replace(expects_scores=True))
    elif _are_rows_of_numbers(lines[:HEAD_ROWS]):
        return side_from_numbers(_read_rows_of_numbers(path, origin, request), origin, request)
    else:
        side = _one_column(lines, origin, request)
    may_have_header = not start and lines[0] == "0" and may_be_csv
    return replace(
        side, title=title, title_may_be_label=is_doubtful, may_have_header=may_have_header
    )


def _may_be_label(lines: Sequence[str], path: Path) -> bool:
    """Whether a column's usual name is an everyday word too, and stands above other words."""
    name = lines[0].casefold()
    is_sure = name in _NAMES_ONLY or (name in _NAMES_IN_CSV and path.suffix.lower() == ".csv")
    return name.isalpha() and not is_sure and not all(map(_is_numeric, lines[1:HEAD_ROWS]))


def _count_title_lines(lines: Sequence[str], numbers: Ints, names: set[str]) -> int:
    """Count the lines of a title and the only column's name, or of comments above numbers."""
    top = lines[: MAX_TITLE_ROWS + 1]
    texts = next((index for index, line in enumerate(top) if _is_numeric(line)), 0)
    is_above_numbers = bool(texts) and all(map(_is_numeric, set(lines[texts:])))
    rows = [Row(int(numbers[index]), [line]) for index, line in enumerate(lines[:HEAD_ROWS])]
    if is_above_numbers and (
        named_header(rows[texts - 1 : texts], names) or all(line[0] == "#" for line in top[:texts])
    ):
        return texts
    header = named_header(rows, names - _NAMES_THAT_ARE_LABELS_TOO)
    start = rows.index(header) + 1 if header else 0
    # A name that comes again further down is a label.
    return start if all(lines.count(title) == 1 for title in lines[:start]) else 0


def _are_label_lists(values: Sequence[str], request: ReadRequest) -> bool:
    """Whether each value lists labels. With a separator, only decimal points show scores."""
    if request.options.label_separator is None:
        return False
    head = values[:HEAD_ROWS]
    are_scores = request.expects_scores or ("." in "".join(head) and all(map(_is_numeric, head)))
    return request.truth is None or not are_scores


def _with_empty_lists(lines: Sequence[str], origin: Origin) -> SampleFile:
    """Read lists of labels, between which a blank line is a sample that has none."""
    value_of = dict(zip(origin.numbers or (), lines, strict=True))
    numbers = range(min(value_of), max(value_of) + 1)
    labels = encode([value_of.get(number, "") for number in numbers], origin.name)
    return SampleFile(origin=replace(origin, numbers=numbers), rows=len(labels), labels=labels)


def _are_rows_of_numbers(head: Sequence[str]) -> bool:
    """Whether lines hold several numbers. `0,73` is one, unless all are flags such as `0,1`."""
    if not all(map(_is_numeric, head)) or not any(map(_MARKS_OR_SPACES.search, head)):
        return False
    if not all(map(_DECIMAL_COMMA.fullmatch, head)):
        return True
    return all(re.fullmatch("[01],[01]", line) for line in head)


def _read_rows_of_numbers(path: Path, origin: Origin, request: ReadRequest) -> Floats:
    sheet = read_sheet(path, request.options.encoding, header=False)
    if len(sheet) != len(origin.numbers or ()):
        raise InputError(
            "{place}: holds fewer numbers than the lines below it.", place=origin.place(0)
        )
    width = len(sheet.columns) - (not any(sheet.texts(len(sheet.columns) - 1)))
    rows = np.stack([sheet.numbers(column) for column in range(width)], axis=1)
    first = rows[:, 0]
    starts_with_ids = len(first) > 2 and are_whole(first) and len(set(first)) == len(first)
    if starts_with_ids or (request.truth is not None and are_whole(rows) and not are_flags(rows)):
        raise InputError(
            "{place}: has several numbers and no header, and they do not look like scores. Add a "
            "header, such as id,label, or keep one label per line.",
            place=origin.place(0),
        )
    return rows if width > 1 else first


def _one_column(values: list[str], origin: Origin, request: ReadRequest) -> SampleFile:
    """Read one label or one score for each sample."""
    truth = request.truth
    if truth is None or not (
        request.expects_scores or look_like_scores(map(parse_label, dict.fromkeys(values)), truth)
    ):
        return _single_labels(values, origin)
    scores, _ = parse_numbers(np.array(values, object), origin.place, decimal_comma=True)
    return side_from_numbers(scores, origin, request._replace(expects_scores=True))


def _single_labels(values: list[str], origin: Origin) -> SampleFile:
    labels = parse_labels(encode(values, origin.name, origin.place), origin.place)
    return SampleFile(origin=origin, rows=len(labels), labels=labels)


def header_warnings(truth: SampleFile, predictions: SampleFile) -> Iterator[InputWarning]:
    """Look for a header above each of two bare lists. With just one, their lengths would differ."""
    sides = (truth, predictions)
    if any(side.origin.format != "text" or side.title or side.ids is not None for side in sides):
        return
    own, other = map(_lone_first_line, sides)
    # pandas heads a series that has no name with 0. A pipe need not come from a CSV file.
    are_csv = all(Path(side.origin.name).suffix for side in sides)
    if truth.may_have_header and predictions.may_have_header and (are_csv or other):
        own = other = "0"
    if own and other:
        yield InputWarning(
            "possible-header",
            "The first lines of {truth} and {predictions} count as a sample, but may be "
            "headers. If they are, add --truth-column={first} and {option}.",
            truth=truth.origin.name,
            predictions=predictions.origin.name,
            first=own,
            option=option("pred_column" if predictions.scores is None else "score_columns", other),
        )


def _lone_first_line(side: SampleFile) -> str:
    """Give the first line, if it is unlike all others in a way that a header would be."""
    if not isinstance(labels := side.labels, Categorical):
        is_lone = side.may_have_header and side.scores is not None and side.scores[1:].all()
        return "0" if is_lone else ""
    uses, first = np.bincount(labels.codes), labels.values[labels.codes[0]]
    lone_type = sum(type(key) is type(first) for key in labels.values) == 1 and len(labels) > 2
    lone_use = len(labels) >= _MIN_ROWS and np.count_nonzero(uses == 1) == 1
    could_be_name = isinstance(first, str) or side.may_have_header or (first == 0 and lone_type)
    is_odd = side.title_may_be_label or (could_be_name and (lone_type or lone_use))
    return str(first) if uses[labels.codes[0]] == 1 and is_odd else ""


# Lines that start with a file name.


class _PathLine(NamedTuple):
    path: str
    mark: str
    """What parts the two, unless it is spaces."""
    value: str

    def has_further_cells(self) -> bool:
        """Whether the value is several cells, other than numbers, which are scores."""
        if not self.mark or self.value[:1] == self.value[-1:] == '"':
            return False
        return not all(is_number(cell.strip('" ')) for cell in self.value.split(self.mark)[1:])


def _parse_path_line(text: str) -> _PathLine | None:
    found = _IMAGE_LINE.fullmatch(text) or _FILE_LINE.fullmatch(text)
    return found and _PathLine(found["path"], found["mark"] or "", found["value"])


def _first_path_line(head: Sequence[str], lists_labels: bool) -> int | None:
    """Find where a list of files starts, below any title. Gives None for other text."""
    lines = list(map(_parse_path_line, head))
    start = next((index for index, line in enumerate(lines[: MAX_TITLE_ROWS + 1]) if line), None)
    found = [line for line in lines if line]
    if start is None or 2 * len(found) <= len(lines) - start:
        return None
    # A header, or more cells than two, makes it a table.
    if any(_MARK.search(title) for title in head[:start] if title[0] != "#"):
        return None
    if not lists_labels and any(line.has_further_cells() for line in found):
        return None
    if all(is_image_name(line.path) for line in found):
        return start
    # A label such as `Node.js tools` comes again, and a file does not.
    are_files = len({line.path for line in found}) == len(found) > 1
    return start if are_files and all(line.value for line in found) else None


def _read_path_lines(lines: list[str], origin: Origin, request: ReadRequest) -> SampleFile:
    paths, values = _split_paths(lines, origin, request.options.label_separator is not None)
    if _are_label_lists(values, request):
        side = SampleFile(origin=origin, rows=len(values), labels=encode(values, origin.name))
    elif request.truth is not None and _end_in_confidence(values, request.truth):
        side = _labels_with_confidence(values, origin, request.truth)
    elif _are_mostly_rows_of_numbers(values[:HEAD_ROWS]):
        side = side_from_numbers(_numbers_after_paths(values, origin), origin, request)
    else:
        side = _one_column(values, origin, request)
    return replace(side, ids=np.array(paths, object))


def _split_paths(
    lines: Sequence[str], origin: Origin, lists_labels: bool
) -> tuple[list[str], list[str]]:
    """Give each line's file, and what follows it. Only a list of labels may be empty."""
    paths, values = [], []
    for row, text in enumerate(lines):
        line = _parse_path_line(text)
        if not line or not (lists_labels or (line.value and not line.has_further_cells())):
            raise InputError(
                "{place}: {text!r:.100} must be a file name and then its label, such as "
                "`val/a.jpg cat`. For any other layout, add a header that names the columns.",
                place=origin.place(row),
                text=text,
            )
        paths.append(line.path)
        values.append(_unquoted(line.value))
    return paths, values


def _end_in_confidence(values: Sequence[str], truth: SampleFile) -> bool:
    """Whether a score follows a label or a class number, as in `cat 0.93`."""
    known = set(truth.classes)
    head = [_LABEL_AND_NUMBER.fullmatch(value) for value in values[:HEAD_ROWS]]
    are_whole_labels = not known.isdisjoint(map(parse_label, values[:HEAD_ROWS]))
    if are_whole_labels or 2 * head.count(None) >= len(head):
        return False
    labels, numbers = zip(*(found.groups() for found in head if found), strict=True)
    are_labels = all(label.isdecimal() or not _is_numeric(label) for label in labels)
    is_decimal_comma = all(_DECIMAL_COMMA.fullmatch(found[0]) for found in head if found)
    return are_labels and not is_decimal_comma and any(map(is_fraction, numbers))


def _labels_with_confidence(values: Sequence[str], origin: Origin, truth: SampleFile) -> SampleFile:
    found = [_LABEL_AND_NUMBER.fullmatch(value) for value in values]
    numbers = np.array([match and match[2] for match in found], object)
    confidence, missing = parse_numbers(numbers, origin.place, decimal_comma=True)
    doubtful = missing | ~np.isfinite(confidence) | ((len(truth.classes) <= 2) & (confidence < 0.5))
    if doubtful.any():
        raise InputError(
            "{place}: does not end in the predicted class's score. Add a header that names the "
            "columns, such as `path pred score`.",
            place=origin.place(first_row(doubtful)),
        )
    side = _single_labels([match[1] for match in found if match], origin)
    return replace(side, confidence=confidence)


def _are_mostly_rows_of_numbers(head: Sequence[str]) -> bool:
    """Allow for a damaged number, which must give an error and not turn rows into labels."""
    sound = list(filter(_is_numeric, head))
    return 2 * len(sound) > len(head) and _are_rows_of_numbers(sound)


def _numbers_after_paths(values: Sequence[str], origin: Origin) -> Floats:
    # Where anything else parts the numbers, a comma is a decimal comma.
    separator = _MORE_THAN_A_COMMA if _MORE_THAN_A_COMMA.search(values[0]) else _MARKS_OR_SPACES
    rows = [separator.split(value.replace('"', "")) for value in values]
    width = len(rows[0])
    uneven = next((row for row, cells in enumerate(rows) if len(cells) != width), None)
    if uneven is None:
        cells = np.array(rows, object).ravel()
        numbers, _ = parse_numbers(cells, lambda index: origin.place(index // width), True)
        if are_flags(numbers) or not are_whole(numbers):
            return numbers.reshape(-1, width)
    raise InputError(
        "{place}: its numbers are neither a score nor a 0 or 1 for each class. If they list the "
        "sample's classes, add --label-separator={space}.",
        place=origin.place(uneven or 0),
        space=" ",
    )
