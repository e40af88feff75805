"""Reading a classifier's two sides from files, and pairing their rows."""

import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option
from hitmiss.base.names import is_image_name, stem_of
from hitmiss.formats.classification.class_folders import (
    folder_names,
    folder_side,
    numbering_warnings,
)
from hitmiss.formats.classification.columns import (
    FOR_MASKS,
    Labels,
    SampleColumns,
    SampleFile,
    rows_of,
)
from hitmiss.formats.classification.lines import line_side
from hitmiss.formats.classification.matrices import is_npy, is_text, npy_side
from hitmiss.formats.classification.roles import KNOWN, Roles, TableOptions
from hitmiss.formats.classification.tables import (
    both_sides,
    open_sheet,
    prediction_side,
    read_predictions,
    read_truth,
    roles_in,
    totals_warnings,
    truth_column_warnings,
    truth_side,
)
from hitmiss.formats.tables import Sheet, is_frame, read_sheet
from hitmiss.formats.tables.cells import is_number, key_of, simplified
from hitmiss.inputs.images import NameList, pair_names, values_by_key


class Pairing(NamedTuple):
    rows: Ints | None
    """For each true row its partner; or None, for row by row."""
    id_column: str | None
    """The truth's column that says so."""
    warnings: Sequence[InputWarning]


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
    warnings = _position_warnings(truth, predictions) + _zero_header_warnings(truth, predictions)
    return Pairing(None, None, warnings)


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
    warnings: Sequence[InputWarning] = ()
    if wanted.keys() != offered.keys():
        known, given = (
            NameList(wanted, truth.file.origin.name),
            NameList(offered, predictions.file.origin.name),
        )
        known_of, warnings = pair_names(known, given, "sample")
        partners: dict[Key, int] = {}
        for key, row in offered.items():
            if key in known_of and partners.setdefault(known_of[key], row) != row:
                _refuse_id(predictions, row, f"the id {key!r:.80} came before in another spelling")
        _require_listed(truth, wanted, partners, given)
        _require_listed(predictions, offered, known_of, known)
        offered = partners
    rows = np.fromiter(map(offered.__getitem__, wanted), np.int64, len(wanted))
    return Pairing(rows, truth.column, warnings)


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
            f"({counted(len(alone), 'id')} in all), which has {format_some(partner.keys, 3)}. Both "
            f"must list the same samples{other}."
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


def _position_warnings(truth: SampleFile, predictions: SampleFile) -> list[InputWarning]:
    """Where the order may differ. Plain arrays and lists have no ids, so their order is meant."""
    if truth.folders:
        message = (
            f"{predictions.origin.name} has no file names, so its rows are paired with the files "
            f"of {truth.origin.name} sorted by class and name, as a loader without shuffling gives "
            "them. If the order may differ, save each file's name with its prediction."
        )
        return [InputWarning("paired-by-position", message)]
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
    return [InputWarning("paired-by-position", message)]


def _zero_header_warnings(truth: SampleFile, predictions: SampleFile) -> list[InputWarning]:
    """If only one file had that header, their lengths would differ."""
    if not (truth.may_have_header and predictions.may_have_header):
        return []
    if any(
        warning.code == "possible-header" for warning in (*truth.warnings, *predictions.warnings)
    ):
        return []
    other = "pred_column" if predictions.scores is None else "score_columns"
    message = (
        f"{truth.origin.name} and {predictions.origin.name} both start with 0, which counts as a "
        "sample. If it is the header that pandas gives a column without a name, add "
        f"{option('truth_column', '0')} and {option(other, '0')}. If not, a header such as "
        "`label` ends this doubt."
    )
    return [InputWarning("possible-header", message)]


def read_table(source: Any, options: TableOptions) -> SampleColumns:
    if not is_frame(source) and Path(source).is_dir():
        raise InputError(
            f"{source}: a folder per class is only the truth. Give the predictions too."
        )
    if not is_frame(source) and is_npy(Path(source), options.encoding):
        raise InputError(
            f"{source}: holds one array. Give the truth and the predictions as two files, or add "
            f"{option('matrix', True)} if it is a confusion matrix."
        )
    return from_sheet(open_sheet(source, options), options)


def from_sheet(sheet: Sheet, options: TableOptions) -> SampleColumns:
    """A table that holds both sides."""
    roles = roles_in(sheet, options)
    if options.id_column is not None:
        roles.sheet.require(options.id_column)
    truth, predictions = both_sides(roles)
    warnings = truth_column_warnings(truth, predictions) + _totals_warnings(truth, options)
    return _columns(truth, predictions, next(iter(roles.id_columns()), None), warnings)


def from_known_columns(
    sheet: Sheet, columns: dict[str, list[str]], options: TableOptions
) -> SampleColumns:
    """A part of a table whose columns already have their roles."""
    roles = Roles(sheet, options, columns)
    return _columns(read_truth(roles), read_predictions(roles), None, [])


def read_pair(truth_source: Any, pred_source: Any, options: TableOptions) -> SampleColumns:
    truth = _read_side(truth_source, options, None)
    totals = _totals_warnings(truth, options)
    predictions = _read_side(pred_source, options, truth)
    rows, id_column, warnings = pair(truth, predictions)
    if rows is not None:
        moved = {
            name: rows_of(getattr(predictions, name), rows)
            for name in ("labels", "scores", "confidence")
        }
        predictions = replace(predictions, **moved)
    if predictions.may_repeat_truth and predictions.roles and _same_labels(truth, predictions):
        del predictions.roles.taken["predictions"]
        predictions = replace(predictions, labels=None)
    ids = id_column or next(iter(truth.roles.id_columns() if truth.roles else ()), None)
    warnings = [*totals, *warnings]
    if not truth.folders:
        return _columns(truth, predictions, ids, warnings)
    warnings += [] if options.classes else numbering_warnings(truth, predictions)
    return replace(
        _columns(truth, predictions, ids, warnings), names=folder_names(truth, predictions)
    )


def _totals_warnings(truth: SampleFile, options: TableOptions) -> list[InputWarning]:
    return totals_warnings(truth) if options.label_separator is None else []


def _read_side(source: Any, options: TableOptions, truth: SampleFile | None) -> SampleFile:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        side = None
        if path.is_dir():
            side = folder_side(path) if truth is None else _sorted_into_folders(path)
        elif is_image_name(path.name):
            raise InputError(f"{path}: is an image, not a list of labels. {FOR_MASKS}")
        elif is_npy(path, options.encoding):
            side = npy_side(path, truth, options.expects_scores)
        elif is_text(path, options.encoding):
            side = line_side(path, options, truth)
        if side is not None:
            _refuse_columns(side, options, truth is None)
            return side
    roles = roles_in(open_sheet(source, options), options)
    return prediction_side(roles, truth) if truth else truth_side(roles, alone=True)


def _sorted_into_folders(path: Path) -> SampleFile:
    """Predictions as folders: a file's folder is the model's answer, and no part of its id."""
    side = folder_side(path)
    names = [name.partition("/")[2] for name in cast("Array", side.ids).tolist()]
    return replace(side, ids=np.array(names, object))


def _refuse_columns(side: SampleFile, options: TableOptions, is_truth: bool) -> None:
    """A file without named columns cannot supply one that was asked for."""
    own = ("truth_column", "weight_column")
    other = ("pred_column", "score_columns", "confidence_column")
    ids = ("id_column",) if side.ids is None else ()
    for name in (*(own if is_truth else other), *ids):
        choice = getattr(options, name)
        if choice is not None and simplified(str(choice)) != simplified(side.title):
            held = f"only the column {side.title!r}" if side.title else "no header"
            raise InputError(
                f"{side.origin.name}: has {held}, so {option(name, choice)} names "
                "nothing in it. Leave that out, or give a table with that column."
            )


def _same_labels(truth: SampleFile, predictions: SampleFile) -> bool:
    own, other = truth.labels, predictions.labels
    if not isinstance(own, Categorical) or not isinstance(other, Categorical):
        return False
    return own.values == other.values and np.array_equal(own.codes, other.codes)


def _columns(
    truth: SampleFile, predictions: SampleFile, ids: str | None, more: list[InputWarning]
) -> SampleColumns:
    headers = {
        "truth": truth.label_header,
        "predicted": predictions.label_header,
        "scores": predictions.score_header,
    }
    used = {
        role: names
        for side in (truth, predictions)
        if side.roles
        for role, names in side.roles.taken.items()
    }
    return SampleColumns(
        truth=cast("Labels", truth.labels),
        predicted=predictions.labels,
        scores=predictions.scores,
        confidence=predictions.confidence,
        weights=truth.weights,
        ids=truth.roles.sheet.values(ids) if truth.roles and ids else truth.ids,
        pictures=truth.pictures,
        headers={side: header for side, header in headers.items() if header},
        source=" and ".join(dict.fromkeys([truth.origin.name, predictions.origin.name])),
        settings={
            "truth_format": truth.origin.format,
            "pred_format": predictions.origin.format,
            "columns": used | ({"ids": [ids]} if ids else {}),
        },
        warnings=(*truth.warnings, *predictions.warnings, *more),
    )


class Attribute(NamedTuple):
    values: list[str | None]
    is_by_id: bool
    """Whether there is a value for each of the given ids. Otherwise there is one for each row."""


def read_attribute(
    path: Path, attribute: str, ids: Array | None, options: TableOptions
) -> Attribute:
    """By id where both have ids, and otherwise row by row."""
    sheet = read_sheet(path, options.encoding, expected=[*KNOWN, attribute])
    column = sheet.require(attribute)
    values = [text or None for text in sheet.texts(column)]
    if ids is None or not len(ids):
        return Attribute(values, is_by_id=False)
    roles, id_texts = Roles(sheet, options), list(map(str, ids.tolist()))
    # The samples' own table is the usual one, and its ids need no reading as keys.
    if any(sheet.texts(name) == id_texts for name in roles.id_columns()[:1]):
        return Attribute(values, is_by_id=True)
    wanted = list(map(key_of, id_texts))
    if (id_column := _id_column(roles, wanted)) is None:
        return Attribute(values, is_by_id=False)
    listed = _keys(sheet, id_column)
    if listed == wanted:
        return Attribute(values, is_by_id=True)
    value_of: dict[Key, str | None] = {}
    for row, (key, value) in enumerate(zip(listed, values, strict=True)):
        if value_of.setdefault(key, value) != value:
            raise InputError(f"{sheet.place(column, row)}: {key!r} had another value before.")
    known = NameList(dict.fromkeys(wanted), "the result")
    value_of = values_by_key(known, value_of, str(path), "sample")
    return Attribute([value_of.get(key) for key in wanted], is_by_id=True)


def _id_column(roles: Roles, wanted: list[Key]) -> str | None:
    """Of those named as ids, the one that fits best; but better, any that holds the names."""
    fits = {
        name: len(set(_keys(roles.sheet, name)).intersection(wanted)) for name in roles.id_columns()
    }
    best = max(fits, key=fits.__getitem__, default=None)
    if best is not None and (fits[best] or roles.options.id_column):
        return best
    return column_with_ids(roles.sheet, [*fits, *roles.free()], wanted) or best


def _keys(sheet: Sheet, column: str) -> list[Key]:
    return list(map(key_of, sheet.texts(column)))
