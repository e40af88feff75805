"""What the values on the lines of a text are: labels, lists of labels, or scores."""

import re
from collections.abc import Sequence

import numpy as np

from hitmiss.base.coded import encode
from hitmiss.formats.classification.roles import TableOptions
from hitmiss.formats.classification.sides import SampleFile, side_of_numbers
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import (
    is_fraction,
    is_number,
    key_of,
    keys_of,
    numbers_of,
)
from hitmiss.formats.tables.layout import HEAD_ROWS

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
