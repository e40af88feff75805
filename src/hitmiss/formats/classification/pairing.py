"""Which row of the predictions belongs to which row of the truth."""

from itertools import product

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.options import option
from hitmiss.formats.classification.roles import Roles
from hitmiss.formats.classification.sides import SampleFile
from hitmiss.formats.tables import Sheet
from hitmiss.formats.tables.cells import key_of, simplified


def pair(
    truth: SampleFile, predictions: SampleFile
) -> tuple[Ints | None, str | None, list[Notice]]:
    """For each true row its partner, and the id column that says so; or None, for row by row."""
    own, other = truth.roles, predictions.roles
    if own and other and (columns := _id_columns(own, other)):
        return _by_id(own, other, *columns), columns[0], []
    _require_equal_lines(truth, predictions)
    return None, None, _position_notices(truth, predictions)


def _id_columns(truth: Roles, predictions: Roles) -> tuple[str, str] | None:
    """One that both tables have; otherwise each table's likeliest."""
    if (chosen := truth.options.id_column) is not None:
        return truth.sheet.require(chosen), predictions.sheet.require(chosen)
    own, other = truth.id_columns(), predictions.id_columns()
    shared = [names for names in product(own, other) if len(set(map(simplified, names))) == 1]
    return next(iter(shared), (own[0], other[0]) if own and other else None)


def _by_id(truth: Roles, predictions: Roles, own: str, other: str) -> Ints:
    wanted, offered = _rows_by_id(truth.sheet, own), _rows_by_id(predictions.sheet, other)
    if wanted.keys() != offered.keys():
        _require_listed(truth.sheet, own, wanted, predictions.sheet, offered)
        _require_listed(predictions.sheet, other, offered, truth.sheet, wanted)
    return np.fromiter(map(offered.__getitem__, wanted), np.int64, len(wanted))


def _rows_by_id(sheet: Sheet, column: str) -> dict[Key, int]:
    rows: dict[Key, int] = {}
    for row, key in enumerate(map(key_of, sheet.texts(column))):
        if rows.setdefault(key, row) != row or key == "":
            fault = "the id is missing" if key == "" else f"the id {key!r:.80} came before"
            raise InputError(
                f"{sheet.place(column, row)}: {fault}, so the two files cannot be joined. Correct "
                f"the row, or name a column that tells samples apart with {option('id_column')}."
            )
    return rows


def _require_listed(
    sheet: Sheet, column: str, rows: dict[Key, int], partner: Sheet, theirs: dict[Key, int]
) -> None:
    if alone := [key for key in rows if key not in theirs]:
        raise InputError(
            f"{sheet.place(column, rows[alone[0]])}: the id {alone[0]!r:.80} is not in "
            f"{partner.origin.name} ({counted(len(alone), 'id')} in all), which has "
            f"{sample(theirs, 3)}. Both files must list the same samples; "
            f"{option('id_column')} names another column."
        )


def _require_equal_lines(truth: SampleFile, predictions: SampleFile) -> None:
    """A blank line in one file may be a missing label, which would shift all later ones."""
    gaps = [_gaps(side) for side in (truth, predictions)]
    if truth.rows != predictions.rows:
        longer, shorter = sorted((truth, predictions), key=lambda side: -side.rows)
        after = _gaps(shorter)[:1]
        hint = f" Is a value missing after {shorter.origin.place(after[0])}?" if after else ""
        raise InputError(
            f"{truth.origin.name} has {counted(truth.rows, 'row')}, but {predictions.origin.name} "
            f"has {predictions.rows:,}, so {longer.origin.place(shorter.rows)} has no partner."
            f"{hint} Give one row per sample in each, in the same order."
        )
    if all(gaps) and gaps[0] != gaps[1] and len(gaps[0]) == len(gaps[1]):
        own, other = next(rows for rows in zip(*gaps, strict=True) if rows[0] != rows[1])
        raise InputError(
            f"There is a blank line after {truth.origin.place(own)}, and one after "
            f"{predictions.origin.place(other)}. If they are missing values, the rows between "
            "pair wrongly. Fill them in, or remove them."
        )


def _gaps(side: SampleFile) -> list[int]:
    """The rows that a blank line follows."""
    if side.origin.numbers is None or isinstance(side.origin.numbers, range):
        return []
    gaps: list[int] = np.flatnonzero(np.diff(side.origin.numbers) > 1).tolist()
    return gaps


def _position_notices(truth: SampleFile, predictions: SampleFile) -> list[Notice]:
    """For two tables that have columns which could tell samples apart."""
    if not truth.roles or not predictions.roles:
        return []
    ids = truth.roles.id_columns() + predictions.roles.id_columns()
    shared = [name for name in truth.roles.free() if name in predictions.roles.free()]
    if not (ids or shared):
        return []
    message = (
        f"{truth.origin.name} and {predictions.origin.name} are paired row by row, since they do "
        "not both have an id column. If their order may differ, name one with "
        f"{option('id_column')}."
    )
    return [Notice("paired-by-position", message)]
