"""From one table, or from a file for each side, to columns."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import Coded
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.options import option
from hitmiss.formats.classification import npy, tables
from hitmiss.formats.classification.columns import Labels, SampleColumns, rows_of
from hitmiss.formats.classification.lines import line_side
from hitmiss.formats.classification.pairing import pair
from hitmiss.formats.classification.roles import KNOWN, Roles, TableOptions
from hitmiss.formats.classification.sides import SampleFile
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.tables import Sheet, is_frame, read_sheet
from hitmiss.formats.tables.cells import simplified

_BINARY_TABLES = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".npz")


def read_table(source: Any, options: TableOptions) -> SampleColumns:
    if not is_frame(source) and is_npy(Path(source), options.encoding):
        raise InputError(
            f"{source}: holds one array. Give the truth and the predictions as two files, or add "
            f"{option('matrix', True)} if it is a confusion matrix."
        )
    return from_sheet(tables.open_sheet(source, options), options)


def from_sheet(sheet: Sheet, options: TableOptions) -> SampleColumns:
    """A table that holds both sides."""
    roles = tables.roles_in(sheet, options)
    if options.id_column is not None:
        roles.sheet.require(options.id_column)
    truth, predictions = tables.both_sides(roles)
    return _columns(truth, predictions, next(iter(roles.id_columns()), None), [])


def from_known_columns(
    sheet: Sheet, columns: dict[str, list[str]], options: TableOptions
) -> SampleColumns:
    """A part of a table whose columns already have their roles."""
    roles = Roles(sheet, options, columns)
    return _columns(tables.read_truth(roles), tables.read_predictions(roles), None, [])


def read_pair(truth_source: Any, pred_source: Any, options: TableOptions) -> SampleColumns:
    truth = _read_side(truth_source, options, None)
    predictions = _read_side(pred_source, options, truth)
    rows, id_column, notices = pair(truth, predictions)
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
    return _columns(truth, predictions, ids, notices)


def read_attribute(
    path: Path, attribute: str, ids: Array | None, options: TableOptions
) -> list[str | None]:
    """Each sample's value in a column: by id where both have ids, and otherwise row by row."""
    sheet = read_sheet(path, options.encoding, expected=[*KNOWN, attribute])
    values = [text or None for text in sheet.texts(sheet.require(attribute))]
    columns = Roles(sheet, options).id_columns()
    if ids is None or not columns:
        return values
    wanted = [str(key).strip() for key in ids.tolist()]
    listed = max(map(sheet.texts, columns), key=lambda keys: len(set(keys).intersection(wanted)))
    if listed == wanted:
        return values
    if set(listed).isdisjoint(wanted):
        raise InputError(f"{path}: lists none of the samples, whose first id is {wanted[0]!r}.")
    value_of: dict[str, str | None] = {}
    for row, (key, value) in enumerate(zip(listed, values, strict=True)):
        if value_of.setdefault(key, value) != value:
            raise InputError(f"{sheet.place(attribute, row)}: {key!r} had another value before.")
    return [value_of.get(key) for key in wanted]


def is_npy(path: Path, encoding: str) -> bool:
    if path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(
            f"{path}: pickles and archives of arrays are not read. Save each array with np.save, "
            "or the whole as CSV or Parquet."
        )
    return path.suffix.lower() == ".npy" or _first_bytes(path, encoding).startswith(npy.MAGIC)


def _first_bytes(path: Path, encoding: str) -> bytes:
    with reading(path, encoding), path.open("rb") as file:
        return file.read(8)


def _read_side(source: Any, options: TableOptions, truth: SampleFile | None) -> SampleFile:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        side = None
        if is_npy(path, options.encoding):
            side = npy.npy_side(path, truth, options.expects_scores)
        elif not _first_bytes(path, options.encoding).startswith(_BINARY_TABLES):
            side = line_side(path, options, truth)
        if side is not None:
            _refuse_columns(side, options, truth is None)
            return side
    roles = tables.roles_in(tables.open_sheet(source, options), options)
    return tables.prediction_side(roles, truth) if truth else tables.truth_side(roles, alone=True)


def _refuse_columns(side: SampleFile, options: TableOptions, is_truth: bool) -> None:
    """A file without named columns cannot supply one that was asked for."""
    own = ("truth_column", "weight_column")
    other = ("pred_column", "score_columns", "confidence_column")
    for name in (*(own if is_truth else other), "id_column"):
        choice = getattr(options, name)
        if choice is not None and simplified(str(choice)) != simplified(side.title):
            held = f"only the column {side.title!r}" if side.title else "no header"
            raise InputError(
                f"{side.origin.name}: has {held}, so {option(name, choice)} names "
                "nothing in it. Leave that out, or give a table with that column."
            )


def _same_labels(truth: SampleFile, predictions: SampleFile) -> bool:
    own, other = truth.labels, predictions.labels
    if not isinstance(own, Coded) or not isinstance(other, Coded):
        return False
    return own.values == other.values and np.array_equal(own.codes, other.codes)


def _columns(
    truth: SampleFile, predictions: SampleFile, ids: str | None, more: list[Notice]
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
        ids=truth.roles.sheet.values(ids) if truth.roles and ids else None,
        headers={side: header for side, header in headers.items() if header},
        source=" and ".join(dict.fromkeys([truth.origin.name, predictions.origin.name])),
        settings={
            "truth_format": truth.origin.format,
            "pred_format": predictions.origin.format,
            "columns": used | ({"ids": [ids]} if ids else {}),
        },
        notices=(*truth.notices, *predictions.notices, *more),
    )
