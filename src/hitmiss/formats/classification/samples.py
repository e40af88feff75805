"""From one table, or from a file for each side, to columns."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import Coded
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.file_names import is_image_name
from hitmiss.base.options import option
from hitmiss.formats.classification import npy, tables
from hitmiss.formats.classification.class_folders import (
    folder_names,
    folder_side,
    numbering_notices,
)
from hitmiss.formats.classification.columns import FOR_MASKS, Labels, SampleColumns, rows_of
from hitmiss.formats.classification.lines import line_side
from hitmiss.formats.classification.notices import totals_notices, truth_column_notices
from hitmiss.formats.classification.pairing import pair
from hitmiss.formats.classification.roles import Roles, TableOptions
from hitmiss.formats.classification.sides import SampleFile
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.tables import Sheet, is_frame
from hitmiss.formats.tables.cells import simplified

_BINARY_TABLES = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".npz")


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
    return from_sheet(tables.open_sheet(source, options), options)


def from_sheet(sheet: Sheet, options: TableOptions) -> SampleColumns:
    """A table that holds both sides."""
    roles = tables.roles_in(sheet, options)
    if options.id_column is not None:
        roles.sheet.require(options.id_column)
    truth, predictions = tables.both_sides(roles)
    notices = truth_column_notices(truth, predictions) + _totals_notices(truth, options)
    return _columns(truth, predictions, next(iter(roles.id_columns()), None), notices)


def from_known_columns(
    sheet: Sheet, columns: dict[str, list[str]], options: TableOptions
) -> SampleColumns:
    """A part of a table whose columns already have their roles."""
    roles = Roles(sheet, options, columns)
    return _columns(tables.read_truth(roles), tables.read_predictions(roles), None, [])


def read_pair(truth_source: Any, pred_source: Any, options: TableOptions) -> SampleColumns:
    truth = _read_side(truth_source, options, None)
    totals = _totals_notices(truth, options)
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
    notices = [*totals, *notices]
    if not truth.folders:
        return _columns(truth, predictions, ids, notices)
    notices += [] if options.classes else numbering_notices(truth, predictions)
    return replace(
        _columns(truth, predictions, ids, notices), names=folder_names(truth, predictions)
    )


def _totals_notices(truth: SampleFile, options: TableOptions) -> list[Notice]:
    return totals_notices(truth) if options.label_separator is None else []


def is_npy(path: Path, encoding: str) -> bool:
    if path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(
            f"{path}: pickles and archives of arrays are not read. Save each array with np.save, "
            "or the whole as CSV or Parquet."
        )
    return path.suffix.lower() == ".npy" or _first_bytes(path, encoding).startswith(npy.MAGIC)


def is_text(path: Path, encoding: str) -> bool:
    return not _first_bytes(path, encoding).startswith(_BINARY_TABLES)


def _first_bytes(path: Path, encoding: str) -> bytes:
    with reading(path, encoding), path.open("rb") as file:
        return file.read(8)


def _read_side(source: Any, options: TableOptions, truth: SampleFile | None) -> SampleFile:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        side = None
        if path.is_dir():
            side = folder_side(path) if truth is None else _sorted_into_folders(path)
        elif is_image_name(path.name):
            raise InputError(f"{path}: is an image, not a list of labels. {FOR_MASKS}")
        elif is_npy(path, options.encoding):
            side = npy.npy_side(path, truth, options.expects_scores)
        elif is_text(path, options.encoding):
            side = line_side(path, options, truth)
        if side is not None:
            _refuse_columns(side, options, truth is None)
            return side
    roles = tables.roles_in(tables.open_sheet(source, options), options)
    return tables.prediction_side(roles, truth) if truth else tables.truth_side(roles, alone=True)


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
        ids=truth.roles.sheet.values(ids) if truth.roles and ids else truth.ids,
        pictures=truth.pictures,
        headers={side: header for side, header in headers.items() if header},
        source=" and ".join(dict.fromkeys([truth.origin.name, predictions.origin.name])),
        settings={
            "truth_format": truth.origin.format,
            "pred_format": predictions.origin.format,
            "columns": used | ({"ids": [ids]} if ids else {}),
        },
        notices=(*truth.notices, *predictions.notices, *more),
    )
