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
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)? ?%?")
_NO_NUMBER = {"nan", "NaN", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "-"}
_FAILED_FORMULAS = ("#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!")
_BOOLEANS = {"true": True, "false": False}


def simplified(name: str) -> str:
    """A column's name without case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or str(cell) in ("nan", "<NA>", "NaT")


def key_of(text: str) -> Key:
    """A whole number however a program wrote it, or else the text itself, trimmed."""
    text = text.strip()
    if not text.isascii() and text.isdecimal():
        # Chinese input methods type full-width digits.
        text = unicodedata.normalize("NFKC", text)
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return text


def keys_of(coded: Categorical, place: SourceLocation) -> Categorical:
    """The same rows, with each text read as a key. A column of true and false is boolean."""
    keys = [key_of(value) if isinstance(value, str) else value for value in coded.values]
    # Among numbers, what programs write for a missing one is no label.
    numbers = {key for key in keys if not isinstance(key, str)}
    missing = {
        "",
        *_FAILED_FORMULAS,
        *(_NO_NUMBER if numbers and set(keys) - numbers <= _NO_NUMBER else ()),
    }
    if not missing.isdisjoint(keys):
        row = first_row(np.array([key in missing for key in keys])[coded.codes])
        raise InputError(f"{place(row)}: the value is missing. Fill it in, or remove the row.")
    if all(str(key).lower() in _BOOLEANS for key in keys):
        keys = [_BOOLEANS[str(key).lower()] for key in keys]
    values = sort_keys(set(keys))
    return Categorical(Categorical(coded.codes, tuple(keys)).positions_in(values), tuple(values))


def number_of(text: str) -> float:
    """A number with a decimal point or comma, or a percentage. Raises ValueError."""
    text = text.strip().replace("−", "-").replace(",", ".")
    if text.lower() in _BOOLEANS:
        return float(_BOOLEANS[text.lower()])
    return float(text[:-1].rstrip() + "e-2" if text.endswith("%") else text)


def is_number(text: str) -> bool:
    """Whether the text is written in digits, unlike `nan` or `true`."""
    return bool(_NUMBER.fullmatch(text.strip()))


def is_fraction(text: str) -> bool:
    return is_number(text) and not number_of(text).is_integer()


def numbers_of(values: Array, place: SourceLocation, decimal_comma: bool) -> tuple[Floats, Flags]:
    """The cells as numbers, and which of them are empty (NaN among the numbers)."""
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
            numbers[row] = number_of(cell) if isinstance(cell, str) else float(cell)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{place(row)}: {repr(cell)[:80]} is not a number. Write it plainly, like 1250.5."
            ) from None
    if not decimal_comma:
        refuse_thousands(cells, place)
    return numbers, blank


def refuse_thousands(cells: list[Any], place: SourceLocation) -> None:
    """A comma is a decimal comma once any of the cells can be read no other way."""
    commas = [row for row, cell in enumerate(cells) if isinstance(cell, str) and "," in cell]
    if commas and all(_GROUPED.fullmatch(cells[row].strip()) for row in commas):
        raise InputError(
            f"{place(commas[0])}: the comma in {cells[commas[0]]!r} may mark thousands or "
            "decimals. Save the numbers without thousands separators, and with a decimal point."
        )
