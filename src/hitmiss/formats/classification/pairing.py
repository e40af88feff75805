"""Which row of the predictions belongs to which row of the truth."""

from collections.abc import Container, Iterable, Sequence
from itertools import product
from typing import NamedTuple, NoReturn

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.file_names import stem_of
from hitmiss.base.name_pairs import NameList, pair_names
from hitmiss.base.options import option
from hitmiss.formats.classification.sides import SampleFile
from hitmiss.formats.tables import Sheet
from hitmiss.formats.tables.cells import is_number, key_of, simplified


class Pairing(NamedTuple):
    rows: Ints | None
    """For each true row its partner; or None, for row by row."""
    id_column: str | None
    """The truth's column that says so."""
    notices: Sequence[Notice]


class _Ids(NamedTuple):
    """One file's ids, and the column that holds them if it is a table."""

    file: SampleFile
    column: str | None

    def keys(self) -> list[Key]:
        if self.file.roles and self.column:
            return list(map(key_of, self.file.roles.sheet.texts(self.column)))
        return [] if self.file.ids is None else self.file.ids.tolist()

    def place(self, row: int) -> str:
        if self.file.roles and self.column:
            return self.file.roles.sheet.place(self.column, row)
        return self.file.origin.name if self.file.folders else self.file.origin.place(row)


def pair(truth: SampleFile, predictions: SampleFile) -> Pairing:
    if ids := _ids_of_both(truth, predictions):
        return _by_id(*ids)
    _require_equal_lines(truth, predictions)
    notices = _position_notices(truth, predictions) + _zero_header_notices(truth, predictions)
    return Pairing(None, None, notices)


def column_with_ids(sheet: Sheet, columns: Iterable[str], ids: Iterable[Key]) -> str | None:
    """A column of the samples' names, whatever it is called. Numbers would fit by chance."""
    stems = {stem_of(key) for key in ids if isinstance(key, str) and not is_number(key)}
    for column in columns if stems else ():
        texts = sheet.texts(column)
        fitting = {text for text in texts if not is_number(text) and stem_of(text) in stems}
        if 2 * len(fitting) > min(len(stems), len(texts)):
            return column
    return None


def _ids_of_both(truth: SampleFile, predictions: SampleFile) -> tuple[_Ids, _Ids] | None:
    """A column that both tables have; otherwise each file's likeliest."""
    own, other = _candidates(truth), _candidates(predictions)
    if own and not other:
        other = _holding(predictions, own[0])
    elif other and not own:
        own = _holding(truth, other[0])
    for ids in product(own, other):
        if simplified(ids[0].column or "") == simplified(ids[1].column or ""):
            return ids
    if len(other) > 1 and own:
        other = _holding(predictions, own[0]) or other
    if len(own) > 1 and other:
        own = _holding(truth, other[0]) or own
    return (own[0], other[0]) if own and other else None


def _candidates(file: SampleFile) -> list[_Ids]:
    if not file.roles:
        return [] if file.ids is None else [_Ids(file, None)]
    if (chosen := file.roles.options.id_column) is not None:
        file.roles.sheet.require(chosen)
    return [_Ids(file, column) for column in file.roles.id_columns()]


def _holding(file: SampleFile, ids: _Ids) -> list[_Ids]:
    roles = file.roles
    column = roles and column_with_ids(roles.sheet, roles.id_columns() + roles.free(), ids.keys())
    return [_Ids(file, column)] if column else []


def _by_id(truth: _Ids, predictions: _Ids) -> Pairing:
    wanted, offered = _rows_by_id(truth), _rows_by_id(predictions)
    notices: Sequence[Notice] = ()
    if wanted.keys() != offered.keys():
        known, given = (
            NameList(wanted, truth.file.origin.name),
            NameList(offered, predictions.file.origin.name),
        )
        known_of, notices = pair_names(known, given, "sample")
        partners: dict[Key, int] = {}
        for key, row in offered.items():
            if key in known_of and partners.setdefault(known_of[key], row) != row:
                _refuse_id(predictions, row, f"the id {key!r:.80} came before in another spelling")
        _require_listed(truth, wanted, partners, given)
        _require_listed(predictions, offered, known_of, known)
        offered = partners
    rows = np.fromiter(map(offered.__getitem__, wanted), np.int64, len(wanted))
    return Pairing(rows, truth.column, notices)


def _rows_by_id(ids: _Ids) -> dict[Key, int]:
    rows: dict[Key, int] = {}
    for row, key in enumerate(ids.keys()):
        if rows.setdefault(key, row) != row or key == "":
            _refuse_id(
                ids, row, "the id is missing" if key == "" else f"the id {key!r:.80} came before"
            )
    return rows


def _refuse_id(ids: _Ids, row: int, fault: str) -> NoReturn:
    other = f", or name a column that tells samples apart with {option('id_column')}"
    raise InputError(
        f"{ids.place(row)}: {fault}, so the two files cannot be joined. Correct the row"
        f"{other if ids.column else ''}."
    )


def _require_listed(
    ids: _Ids, rows: dict[Key, int], paired: Container[Key], partner: NameList
) -> None:
    if alone := [key for key in rows if key not in paired]:
        other = f"; {option('id_column')} names another column" if ids.column else ""
        raise InputError(
            f"{ids.place(rows[alone[0]])}: the id {alone[0]!r:.80} is not in {partner.source} "
            f"({counted(len(alone), 'id')} in all), which has {sample(partner.keys, 3)}. Both must "
            f"list the same samples{other}."
        )


def _require_equal_lines(truth: SampleFile, predictions: SampleFile) -> None:
    """A blank line in one file may be a missing label, which would shift all later ones."""
    gaps = [_gaps(side) for side in (truth, predictions)]
    if truth.rows != predictions.rows:
        longer, shorter = sorted((truth, predictions), key=lambda side: -side.rows)
        after = _gaps(shorter)[:1]
        hint = f" Is a value missing after {shorter.origin.place(after[0])}?" if after else ""
        if longer.may_have_header and longer.rows == shorter.rows + 1:
            hint += f" Is the 0 in {longer.origin.place(0)} a header?"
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
    """Where the order may differ. Plain arrays and lists have no ids, so their order is meant."""
    if truth.folders:
        message = (
            f"{predictions.origin.name} has no file names, so its rows are paired with the files "
            f"of {truth.origin.name} sorted by class and name, as a loader without shuffling gives "
            "them. If the order may differ, save each file's name with its prediction."
        )
        return [Notice("paired-by-position", message)]
    files = (truth, predictions)
    if not all(file.roles or file.ids is not None for file in files):
        return []
    own, other = (file.roles.free() if file.roles else [] for file in files)
    if not any(map(_candidates, files)) and set(own).isdisjoint(other):
        return []
    message = (
        f"{truth.origin.name} and {predictions.origin.name} are paired row by row, since they do "
        "not both have an id column. If their order may differ, name one with "
        f"{option('id_column')}."
    )
    return [Notice("paired-by-position", message)]


def _zero_header_notices(truth: SampleFile, predictions: SampleFile) -> list[Notice]:
    """If only one file had that header, their lengths would differ."""
    if not (truth.may_have_header and predictions.may_have_header):
        return []
    if any(notice.code == "possible-header" for notice in (*truth.notices, *predictions.notices)):
        return []
    other = "pred_column" if predictions.scores is None else "score_columns"
    message = (
        f"{truth.origin.name} and {predictions.origin.name} both start with 0, which counts as a "
        "sample. If it is the header that pandas gives a column without a name, add "
        f"{option('truth_column', '0')} and {option(other, '0')}. If not, a header such as "
        "`label` ends this doubt."
    )
    return [Notice("possible-header", message)]
