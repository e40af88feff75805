"""Pairing the rows of two files: the truth with the predictions, or samples with attributes."""

import os
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import N_, Message
from hitmiss.base.names import stem_of
from hitmiss.classification.options import ClassificationOptions, ColumnOptions
from hitmiss.classification.outputs import origin_in_memory
from hitmiss.formats.classification.class_folders import (
    folder_order_warnings,
    names_of_class_numbers,
)
from hitmiss.formats.classification.columns import ReadRequest, SampleColumns, SampleFile, take_rows
from hitmiss.formats.classification.files import join_sides, read_side, totals_warnings
from hitmiss.formats.classification.lines import header_warnings
from hitmiss.formats.classification.roles import USUAL_NAMES, ColumnRoles
from hitmiss.formats.tables import Sheet, is_frame, read_sheet
from hitmiss.formats.tables.cells import is_number, normalize_column_name, parse_label
from hitmiss.inputs.attributes import can_group
from hitmiss.inputs.images import KeyList, pair_names, values_by_key

_MISSING_ID = N_(
    "{place}: the id is missing, so the two files cannot be joined. Correct the row. {hint}"
)
_REPEATED_ID = N_(
    "{place}: the id {key!r:.80} came before, in this or another spelling, so the two files cannot "
    "be joined. Correct the row. {hint}"
)
_UNPAIRED_ID = N_(
    "{place}: the id {key!r:.80} is not in {other} ({ids} in all), which has {examples}. Both must "
    "list the same samples. {hint}"
)


def read_two_files(
    truth_source: Any, pred_source: Any, options: ClassificationOptions, *, expects_scores: bool
) -> SampleColumns:
    """Read both sides, and pair their rows by id where both have ids, or else by position.

    `pred_source` is a path, a data frame, or a function that reads the predictions for a truth.
    """
    truth, predictions = _read_sides(truth_source, pred_source, options, expects_scores)
    warnings, settings = totals_warnings(truth, options), {}
    predictions, ids, guesses = pair_rows(truth, predictions)
    warnings += guesses
    if ids is None:
        warnings += header_warnings(truth, predictions)
        if truth.may_have_header and predictions.may_have_header and not warnings:
            settings["first_line"] = "sample"
    if predictions.may_repeat_truth and predictions.roles and _same_labels(truth, predictions):
        del predictions.roles.assigned["predictions"]
        predictions = replace(predictions, labels=None)
    likeliest = truth.roles.likeliest_id_column() if truth.roles else None
    columns = join_sides(truth, predictions, ids.column if ids else likeliest)
    if truth.folders:
        columns = replace(columns, names=names_of_class_numbers(truth, predictions))
        warnings += () if options.class_spellings() else folder_order_warnings(truth, predictions)
    return columns.with_warnings(warnings).with_settings(**settings)


def pair_rows(
    truth: SampleFile, predictions: SampleFile
) -> tuple[SampleFile, "_Ids | None", tuple[InputWarning, ...]]:
    """Give the predictions in the truth's order, its ids if those join them, and any warnings."""
    if (ids := _find_ids(truth, predictions)) is None:
        _require_equal_lines(truth, predictions)
        return predictions, None, tuple(_position_warnings(truth, predictions))
    rows, warnings = _pair_by_id(*ids)
    names = ("labels", "scores", "confidence")
    reordered = {name: take_rows(getattr(predictions, name), rows) for name in names}
    return replace(predictions, **reordered), ids[0], warnings


def pair_keys(truth: tuple[str, Array], predictions: tuple[str, Array]) -> list[int]:
    """Give each of the truth's keys its row among the predictions'. Each side has a name too."""
    own, other = (
        _Ids(SampleFile(origin=origin_in_memory(name, len(ids)), rows=len(ids), ids=ids), None)
        for name, ids in (truth, predictions)
    )
    rows: list[int] = _pair_by_id(own, other)[0].tolist()
    return rows


def read_attributes(
    source: Any, ids: Array | None, options: ColumnOptions, skip: Container[str], only: str | None
) -> tuple[dict[str, list[str | None]], bool]:
    """Read the `only` column, or else every one but ids, labels and scores.

    Also say whether there is a value for each of the `ids`. Otherwise there is one for each row.
    """
    sheet = read_sheet(source, options.encoding, expected=[*USUAL_NAMES, *filter(None, [only])])
    roles = ColumnRoles(sheet, ClassificationOptions(id_column=options.id_column))
    usual, own_ids = set(map(normalize_column_name, USUAL_NAMES)), roles.likeliest_id_column()
    if only is not None:
        texts = {(name := sheet.require(only)): sheet.texts(name)}
    else:
        # An id such as `camera_id` may be an attribute.
        texts = {
            name: column
            for name in (*roles.free(), *roles.id_columns())
            if name != own_ids and name not in skip and normalize_column_name(name) not in usual
            if can_group(column := sheet.texts(name), name)
        }
    if not texts:
        return {}, True
    records = list(zip(*texts.values(), strict=True))
    rows, is_by_id = _for_samples(roles, next(iter(texts)), records, ids)
    return {name: [row and row[at] for row in rows] for at, name in enumerate(texts)}, is_by_id


def _for_samples(
    roles: ColumnRoles, column: str, values: list[Any], ids: Array | None
) -> tuple[list[Any], bool]:
    if ids is None or not len(ids):
        return values, False
    sheet = roles.sheet
    id_texts = list(map(str, ids.tolist()))
    # The samples' own table is the usual one, and its ids need no reading as keys.
    if (likeliest := roles.likeliest_id_column()) and sheet.texts(likeliest) == id_texts:
        return values, True
    wanted = list(map(parse_label, id_texts))
    if (id_column := _best_id_column(roles, wanted)) is None:
        return values, False
    listed = _keys_in(sheet, id_column)
    if listed == wanted:
        return values, True
    value_of: dict[Key, Any] = {}
    for row, (key, value) in enumerate(zip(listed, values, strict=True)):
        if value_of.setdefault(key, value) != value:
            raise InputError(
                "{place}: {key!r} had another value before.",
                place=sheet.place(column, row),
                key=key,
            )
    known = KeyList(dict.fromkeys(wanted), Message("the result"))
    value_of = values_by_key(known, value_of, sheet.origin.name, "sample")
    return [value_of.get(key) for key in wanted], True


def _read_sides(
    truth_source: Any, pred_source: Any, options: ClassificationOptions, expects_scores: bool
) -> tuple[SampleFile, SampleFile]:
    """Read both sides. A first line such as `gold` is a label, unless their lengths say no."""
    truth = read_side(truth_source, ReadRequest(options))
    request = ReadRequest(options, truth, expects_scores)
    if isinstance(pred_source, str | os.PathLike) or is_frame(pred_source):
        predictions = read_side(pred_source, request)
    else:
        predictions = pred_source(truth)
    both = truth.title_may_be_label and predictions.title_may_be_label
    gap = predictions.rows - truth.rows
    if truth.title_may_be_label and (gap == 1 or (both and not gap)):
        truth = read_side(truth_source, ReadRequest(options, has_no_title=True))
    if predictions.title_may_be_label and (gap == -1 or (both and not gap)):
        predictions = read_side(pred_source, request._replace(truth=truth, has_no_title=True))
    return truth, predictions


def _same_labels(truth: SampleFile, predictions: SampleFile) -> bool:
    own, other = truth.labels, predictions.labels
    if not isinstance(own, Categorical) or not isinstance(other, Categorical):
        return False
    return own.values == other.values and np.array_equal(own.codes, other.codes)


# Pairing by id.


class _Ids(NamedTuple):
    """One file's ids, and the column that holds them if it is a table."""

    file: SampleFile
    column: str | None

    def keys(self) -> list[Key]:
        if self.file.roles and self.column:
            return _keys_in(self.file.roles.sheet, self.column)
        return [] if self.file.ids is None else self.file.ids.tolist()

    def error(self, template: str, row: int, **values: object) -> InputError:
        origin, hint = self.file.origin, ""
        if self.file.roles and self.column:
            place = self.file.roles.sheet.place(self.column, row)
            hint = Message("If another column tells the samples apart, name it with --id-column.")
        else:
            place = origin.name if self.file.folders else origin.place(row)
        return InputError(template, place=place, hint=hint, **values)


def _find_ids(truth: SampleFile, predictions: SampleFile) -> tuple[_Ids, _Ids] | None:
    """Choose each file's ids: a column that both tables have, or else each file's likeliest."""
    own, other = _id_candidates(truth), _id_candidates(predictions)
    if own and not other:
        other = _ids_like(own[0], predictions)
    elif other and not own:
        own = _ids_like(other[0], truth)
    for ids in product(own, other):
        if normalize_column_name(ids[0].column or "") == normalize_column_name(ids[1].column or ""):
            return ids
    if len(other) > 1 and own:
        other = _ids_like(own[0], predictions) or other
    if len(own) > 1 and other:
        own = _ids_like(other[0], truth) or own
    return (own[0], other[0]) if own and other else None


def _id_candidates(file: SampleFile) -> list[_Ids]:
    if not file.roles:
        return [] if file.ids is None else [_Ids(file, None)]
    file.roles.require_chosen_ids()
    return [_Ids(file, column) for column in file.roles.id_columns()]


def _ids_like(ids: _Ids, file: SampleFile) -> list[_Ids]:
    column = file.roles and _column_with_names(file.roles, ids.keys())
    return [_Ids(file, column)] if column else []


def _best_id_column(roles: ColumnRoles, wanted: list[Key]) -> str | None:
    """Choose the id column that fits best. If none fits, take any that holds the names."""
    fits = {
        name: len(set(_keys_in(roles.sheet, name)).intersection(wanted))
        for name in roles.id_columns()
    }
    best = max(fits, key=fits.__getitem__, default=None)
    if best is not None and (fits[best] or "ids" in roles.chosen):
        return best
    return _column_with_names(roles, wanted) or best


def _column_with_names(roles: ColumnRoles, ids: Iterable[Key]) -> str | None:
    """Find a column of the samples' names, whatever it is called. Numbers would fit by chance."""
    stems = {stem_of(key) for key in ids if isinstance(key, str) and not is_number(key)}
    for column in roles.id_columns() + roles.free() if stems else ():
        texts = roles.sheet.texts(column)
        fitting = {text for text in texts if not is_number(text) and stem_of(text) in stems}
        if 2 * len(fitting) > min(len(stems), len(texts)):
            return column
    return None


def _keys_in(sheet: Sheet, column: str) -> list[Key]:
    return list(map(parse_label, sheet.texts(column)))


def _pair_by_id(truth: _Ids, predictions: _Ids) -> tuple[Ints, tuple[InputWarning, ...]]:
    """Give each true row its row among the predictions, with warnings of any guess."""
    wanted, offered = _rows_by_id(truth), _rows_by_id(predictions)
    warnings: tuple[InputWarning, ...] = ()
    if wanted.keys() != offered.keys():
        known = KeyList(wanted, truth.file.origin.name)
        given = KeyList(offered, predictions.file.origin.name)
        known_of, warnings = pair_names(known, given, "sample")
        partners: dict[Key, int] = {}
        for key, row in offered.items():
            if key in known_of and partners.setdefault(known_of[key], row) != row:
                raise predictions.error(_REPEATED_ID, row, key=key)
        _require_paired(truth, wanted, partners, given)
        _require_paired(predictions, offered, known_of, known)
        offered = partners
    return np.fromiter(map(offered.__getitem__, wanted), np.int64, len(wanted)), warnings


def _rows_by_id(ids: _Ids) -> dict[Key, int]:
    rows: dict[Key, int] = {}
    for row, key in enumerate(ids.keys()):
        if rows.setdefault(key, row) != row or key == "":
            raise ids.error(_MISSING_ID if key == "" else _REPEATED_ID, row, key=key)
    return rows


def _require_paired(
    ids: _Ids, rows: dict[Key, int], paired: Container[Key], other: KeyList
) -> None:
    if unpaired := [key for key in rows if key not in paired]:
        raise ids.error(
            _UNPAIRED_ID,
            rows[unpaired[0]],
            key=unpaired[0],
            other=other.source,
            ids=counted(len(unpaired), "id"),
            examples=format_some(other.keys, 3),
        )


# Pairing by position.


def _require_equal_lines(truth: SampleFile, predictions: SampleFile) -> None:
    """Refuse files whose rows may have shifted, as after a missing label."""
    if truth.rows != predictions.rows:
        longer, shorter = sorted((truth, predictions), key=lambda side: -side.rows)
        gap_hint = header_hint = ""
        if gaps := _rows_before_blank_lines(shorter):
            gap_hint = Message(
                "Is a value missing after {place}?", place=shorter.origin.place(gaps[0])
            )
        if longer.may_have_header and longer.rows == shorter.rows + 1:
            header_hint = Message("Is the 0 in {place} a header?", place=longer.origin.place(0))
        raise InputError(
            "{truth} has {rows}, but {predictions} has {count:,}, so {place} has no partner. "
            "{gap_hint} {header_hint} Give one row per sample in each, in the same order.",
            truth=truth.origin.name,
            rows=counted(truth.rows, "row"),
            predictions=predictions.origin.name,
            count=predictions.rows,
            place=longer.origin.place(shorter.rows),
            gap_hint=gap_hint,
            header_hint=header_hint,
        )
    own, other = map(_rows_before_blank_lines, (truth, predictions))
    if own != other and len(own) == len(other):
        rows = next(rows for rows in zip(own, other, strict=True) if rows[0] != rows[1])
        raise InputError(
            "There is a blank line after {place}, and one after {other}. If they are missing "
            "values, the rows between pair wrongly. Fill them in, or remove them.",
            place=truth.origin.place(rows[0]),
            other=predictions.origin.place(rows[1]),
        )


def _rows_before_blank_lines(side: SampleFile) -> list[int]:
    if side.origin.numbers is None or isinstance(side.origin.numbers, range):
        return []
    rows: list[int] = np.flatnonzero(np.diff(side.origin.numbers) > 1).tolist()
    return rows


def _position_warnings(truth: SampleFile, predictions: SampleFile) -> Iterator[InputWarning]:
    """Warn where the order may differ. Plain arrays and lists have no ids, so theirs is meant."""
    files = (truth, predictions)
    if truth.folders:
        yield InputWarning(
            "paired-by-position",
            "{predictions} has no file names, so its rows are paired with the files of {truth} "
            "sorted by class and name, as a loader without shuffling gives them. If the order may "
            "differ, save each file's name with its prediction.",
            predictions=predictions.origin.name,
            truth=truth.origin.name,
        )
    elif all(file.roles or file.ids is not None for file in files):
        own, other = (file.roles.free() if file.roles else [] for file in files)
        shared = [column for column in own if column in other]
        if column := next((name for name in shared if _is_reordered(name, files)), None):
            yield InputWarning(
                "index-order",
                "{truth} and {predictions} are paired row by row, but their column {column!r} has "
                "the same values in another order. To join them on it, give --id-column={column}.",
                truth=truth.origin.name,
                predictions=predictions.origin.name,
                column=column,
            )
        elif any(map(_id_candidates, files)) or shared:
            yield by_position_warning(truth.origin.name, predictions.origin.name)


def _is_reordered(column: str, files: Iterable[SampleFile]) -> bool:
    """Whether a column of two tables names each sample once in each, but in different orders."""
    own, other = (file.roles.sheet.texts(column) for file in files if file.roles)
    return own != other and len(set(own)) == len(own) and set(own) == set(other)


def by_position_warning(table: object, other: str | None = None) -> InputWarning:
    """Warn that a table pairs row by row with another, or else with a result's samples."""
    return InputWarning(
        "paired-by-position",
        "{table} and {other} are paired row by row, since they do not both have an id column. If "
        "their order may differ, name one with --id-column.",
        table=table,
        other=other or Message("the samples"),
    )
