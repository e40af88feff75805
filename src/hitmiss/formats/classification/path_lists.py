"""Lines such as `val/a.jpg 3`: a file, then its label or its scores, with no header."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, first_row
from hitmiss.base.coded import encode
from hitmiss.base.errors import InputError
from hitmiss.base.file_names import IMAGE_SUFFIXES, is_image_name
from hitmiss.base.options import option
from hitmiss.formats.classification.line_values import (
    ANY_SEPARATOR,
    DECIMAL_COMMA,
    are_label_lists,
    are_rows_of_numbers,
    is_numeric,
    one_column,
    unquoted,
)
from hitmiss.formats.classification.roles import TableOptions
from hitmiss.formats.classification.sides import SampleFile, are_flags, side_of_numbers
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import (
    is_fraction,
    is_number,
    key_of,
    numbers_of,
)
from hitmiss.formats.tables.layout import HEAD_ROWS, MAX_TITLE_ROWS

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
