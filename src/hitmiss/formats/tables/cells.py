"""What the text in a cell means: a label, or a number."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, first_row
from hitmiss.base.categorical import Categorical, Key, SourceLocation, sort_keys
from hitmiss.base.errors import InputError

_WHOLE = re.compile(r"(-?[1-9][0-9]{0,18}|0)(\.0+|,00?)?")
_SCIENTIFIC = re.compile(r"-?[0-9](\.[0-9]+)?[eE]\+(0[0-9]|1[0-4])")
_WITH_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)? ?%?")
_MISSING_NUMBERS = {"nan", "NaN", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "-"}
_FAILED_FORMULAS = ("#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!")
_BOOLEANS = {"true": True, "false": False}


def normalize_column_name(name: str) -> str:
    """Strip a column's name of case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or str(cell) in ("nan", "<NA>", "NaT")


def parse_label(text: str) -> Key:
    """Read a label or an id: a whole number however a program wrote it, or else trimmed text."""
    text = text.strip()
    if not text.isascii() and text.isdecimal():
        # Chinese input methods type full-width digits.
        text = unicodedata.normalize("NFKC", text)
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return text


def parse_labels(coded: Categorical, place: SourceLocation) -> Categorical:
    """Read each text of a column as a key. A column of true and false is boolean."""
    keys = [parse_label(value) if isinstance(value, str) else value for value in coded.values]
    # Among numbers, what programs write for a missing one is no label.
    numbers = {key for key in keys if not isinstance(key, str)}
    missing = {
        "",
        *_FAILED_FORMULAS,
        *(_MISSING_NUMBERS if numbers and set(keys) - numbers <= _MISSING_NUMBERS else ()),
    }
    if not missing.isdisjoint(keys):
        row = first_row(np.array([key in missing for key in keys])[coded.codes])
        raise InputError(
            "{place}: the value is missing. Fill it in, or remove the row.", place=place(row)
        )
    if all(str(key).lower() in _BOOLEANS for key in keys):
        keys = [_BOOLEANS[str(key).lower()] for key in keys]
    values = sort_keys(set(keys))
    return Categorical(Categorical(coded.codes, tuple(keys)).positions_in(values), tuple(values))


def is_number(text: str) -> bool:
    """Whether the text is written in digits, unlike `nan` or `true`."""
    return bool(_NUMBER.fullmatch(text.strip()))


def is_fraction(text: str) -> bool:
    return is_number(text) and not _number_of(text).is_integer()


def parse_numbers(
    values: Array, place: SourceLocation, decimal_comma: bool
) -> tuple[Floats, Flags]:
    """Read cells as numbers, and tell which of them are empty (NaN among the numbers)."""
    if values.dtype.kind in "biuf" and values.ndim == 1:
        return values.astype(np.float64), np.isnan(values)
    cells = values.tolist()
    with suppress(TypeError, ValueError, OverflowError):
        plain = np.fromiter(map(float, cells), np.float64, len(cells))
        if not np.isnan(plain).any():
            return plain, np.zeros(len(cells), bool)
    blank = np.fromiter(map(is_blank, cells), bool, len(cells))
    numbers = np.full(len(cells), math.nan)
    for row in np.flatnonzero(~blank).tolist():
        cell = cells[row]
        try:
            numbers[row] = _number_of(cell) if isinstance(cell, str) else float(cell)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                "{place}: {cell!r:.80} is not a number. Write it plainly, like 1250.5.",
                place=place(row),
                cell=cell,
            ) from None
    if not decimal_comma:
        refuse_thousands(cells, place)
    return numbers, blank


def require_finite(numbers: Array, place: SourceLocation) -> None:
    if (finite := np.isfinite(numbers)).all():
        return
    row = first_row(~finite)
    if np.isnan(numbers[row]).any():
        raise InputError(
            "{place}: a number is missing or NaN. Correct it, or remove the row.", place=place(row)
        )
    raise InputError(
        "{place}: a number is infinite. Correct it, or remove the row.", place=place(row)
    )


def refuse_thousands(cells: list[Any], place: SourceLocation) -> None:
    """Refuse cells such as `1,250`, unless another cell shows that the comma marks decimals."""
    commas = [row for row, cell in enumerate(cells) if isinstance(cell, str) and "," in cell]
    if commas and all(_WITH_THOUSANDS.fullmatch(cells[row].strip()) for row in commas):
        raise InputError(
            "{place}: the comma in {cell!r} may mark thousands or decimals. Save the numbers "
            "without thousands separators, and with a decimal point.",
            place=place(commas[0]),
            cell=cells[commas[0]],
        )


def _number_of(text: str) -> float:
    """Read a number with a decimal point or comma, or a percentage. Raises ValueError."""
    text = text.strip().replace("−", "-").replace(",", ".")
    if text.lower() in _BOOLEANS:
        return float(_BOOLEANS[text.lower()])
    return float(text[:-1].rstrip() + "e-2" if text.endswith("%") else text)
