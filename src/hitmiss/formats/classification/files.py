"""Reading a classifier's files: choosing the reader, and checking what it gives."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Categorical, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import Message, option
from hitmiss.base.names import is_image_name
from hitmiss.formats.classification import tables
from hitmiss.formats.classification.class_folders import read_class_folders
from hitmiss.formats.classification.columns import (
    MASKS_HINT,
    Labels,
    ReadRequest,
    SampleColumns,
    SampleFile,
    side_from_numbers,
)
from hitmiss.formats.classification.lines import read_lines
from hitmiss.formats.classification.matrices import is_npy, read_npy
from hitmiss.formats.classification.roles import (
    EITHER_SIDE,
    ColumnRoles,
    ReaderOptions,
    expected_names,
)
from hitmiss.formats.io.decoding import is_binary_table
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables import Sheet, is_frame, read_sheet
from hitmiss.formats.tables.cells import normalize_column_name
from hitmiss.metrics.chance import BEYOND_CHANCE, agreement_surprise

_TRUTH_KEYWORDS = ("truth_column", "weight_column")
_PREDICTION_KEYWORDS = ("pred_column", "score_columns", "confidence_column")
_TOTAL = re.compile(
    r"(grand|sub)?(totals?|sum|count|all|overall|average|avg|mean|accuracy)(samples|rows|count)?\d*"
    r"|(合计|总计|总数|小计|总和|汇总|平均值?|准确率)\d*"
)
_MIN_ROWS = 20
"""With fewer rows, a suspicious pattern may well be chance."""


def read_table(source: Any, options: ReaderOptions) -> SampleColumns:
    """Read a file or a data frame that holds both sides."""
    if not is_frame(source) and Path(source).is_dir():
        raise InputError(
            "{path}: a folder per class is only the truth. Give the predictions too.", path=source
        )
    if not is_frame(source) and is_npy(Path(source)):
        raise InputError(
            "{path}: holds one array. Give the truth and the predictions as two files, or add "
            "--matrix=True if it is a confusion matrix.",
            path=source,
        )
    return columns_from_sheet(_open_sheet(source, options), options)


def columns_from_sheet(sheet: Sheet, options: ReaderOptions) -> SampleColumns:
    """Find both sides in a table that is open."""
    roles = _roles(sheet, options)
    roles.require_chosen_ids()
    truth, predictions = tables.find_both_sides(roles)
    warnings = [*_truth_column_warnings(truth, predictions), *totals_warnings(truth, options)]
    return join_sides(truth, predictions, roles.likeliest_id_column()).with_warnings(warnings)


def read_side(source: Any, request: ReadRequest) -> SampleFile:
    """Read the truth or the predictions from a file, a folder or a data frame."""
    is_path = isinstance(source, str | os.PathLike)
    if is_path and (side := _read_unless_table(Path(source), request)):
        _refuse_chosen_columns(side, request)
        return side
    roles = _roles(_open_sheet(source, request.options), request.options)
    if request.truth is None:
        return tables.find_truth(roles, alone=True)
    return tables.find_predictions(roles, request.truth)


def join_sides(truth: SampleFile, predictions: SampleFile, id_column: str | None) -> SampleColumns:
    """Put two sides together row by row. `id_column` is for a truth that is a table."""
    ids = truth.ids
    assigned = [side.roles.assigned for side in (truth, predictions) if side.roles]
    columns = {role: names for of_side in assigned for role, names in of_side.items()}
    if truth.roles and id_column:
        ids, columns["ids"] = truth.roles.sheet.values(id_column), [id_column]
    headers = {
        "truth": truth.label_header,
        "predicted": predictions.label_header,
        "scores": predictions.score_header,
    }
    first, second = truth.origin.name, predictions.origin.name
    both = Message("{first} and {second}", first=first, second=second)
    return SampleColumns(
        truth=cast("Labels", truth.labels),
        predicted=predictions.labels,
        scores=predictions.scores,
        confidence=predictions.confidence,
        weights=truth.weights,
        ids=ids,
        pictures=truth.pictures,
        origin=None if truth.folders else truth.origin,
        truth_has_names=bool(truth.folders),
        headers={side: header for side, header in headers.items() if header},
        source=first if first == second else both,
        settings={
            "truth_format": truth.origin.format,
            "pred_format": predictions.origin.format,
            "columns": columns,
        },
        warnings=(*truth.warnings, *predictions.warnings),
    )


def totals_warnings(truth: SampleFile, options: ReaderOptions) -> list[InputWarning]:
    """Look for a row of totals under the samples, which would make a class of its own.

    Where it is clearly one, that is an error.
    """
    labels, sheet = truth.labels, truth.roles and truth.roles.sheet
    if not isinstance(labels, Categorical) or truth.rows < 3 or truth.folders:
        return []
    is_lone = np.count_nonzero(labels.codes == labels.codes[-1]) == 1
    if not is_lone or options.label_separator is not None:
        return []
    label, place = labels.values[labels.codes[-1]], truth.origin.place(truth.rows - 1)
    # Such a word stands at the start of its row.
    cells = [sheet.values(at)[-1] for at in range(min(len(sheet.columns), 2))] if sheet else []
    words = (cell for cell in (label, *cells) if _TOTAL.fullmatch(normalize_column_name(str(cell))))
    word = next(words, None)
    numbers = sum(isinstance(key, int) for key in labels.values)
    if word is not None and len(labels.values) - 1 <= numbers <= truth.rows // 2:
        raise InputError(
            "{place}: {word!r} marks a row of totals, not a sample. Remove the row.",
            place=place,
            word=word,
        )
    if word is None and not (numbers == len(labels.values) and _ends_in_sum(labels)):
        return []
    warning = InputWarning(
        "totals-row",
        "{place}: {label!r} occurs only in this last row, and counts as a class. If the row holds "
        "totals, remove it.",
        place=place,
        label=label,
    )
    return [warning]


def _open_sheet(source: Any, options: ReaderOptions) -> Sheet:
    return read_sheet(source, options.encoding, expected=expected_names(options))


def _roles(sheet: Sheet, options: ReaderOptions) -> ColumnRoles:
    if not len(sheet):
        raise InputError("{file}: has no rows under its header.", file=sheet.origin.name)
    return ColumnRoles(sheet, options)


def _read_unless_table(path: Path, request: ReadRequest) -> SampleFile | None:
    """Read class folders, an array or lines of text. Gives None for a table."""
    if path.is_dir():
        return read_class_folders(path, are_predictions=request.truth is not None)
    if is_image_name(path.name):
        raise InputError(
            "{path}: is an image, not a list of labels. {hint}", path=path, hint=MASKS_HINT
        )
    if is_npy(path):
        return _read_array(path, request)
    return None if is_binary_table(path) else read_lines(path, request)


def _read_array(path: Path, request: ReadRequest) -> SampleFile:
    array = read_npy(path)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    origin = Origin(str(path), "npy", "index", numbers=range(len(array)))
    if array.dtype.kind != "U":
        return side_from_numbers(array, origin, request)
    if array.ndim > 1:
        raise InputError(
            "{path}: holds several columns of text. Save one label per sample.", path=path
        )
    return SampleFile(origin=origin, rows=len(array), labels=encode(array, str(path), origin.place))


def _refuse_chosen_columns(side: SampleFile, request: ReadRequest) -> None:
    """Refuse a column that was asked of a file without named columns."""
    own = _TRUTH_KEYWORDS if request.truth is None else _PREDICTION_KEYWORDS
    for keyword, choice in request.options.chosen_columns().items():
        applies = keyword in own or (keyword == "id_column" and side.ids is None)
        if not applies or normalize_column_name(str(choice)) == normalize_column_name(side.title):
            continue
        if side.title:
            raise InputError(
                "{file}: has only the column {title!r}, so {option} names nothing in it. Leave "
                "that out, or give a table with that column.",
                file=side.origin.name,
                title=side.title,
                option=option(keyword, choice),
            )
        raise InputError(
            "{file}: has no header, so {option} names nothing in it. Leave that out, or give a "
            "table with that column.",
            file=side.origin.name,
            option=option(keyword, choice),
        )


def _ends_in_sum(labels: Categorical) -> bool:
    """Whether the last number is the sum of those above it, or their count, and far larger."""
    *others, last = map(int, labels.values)
    if len(labels) < _MIN_ROWS or labels.codes[-1] < len(others):
        return False
    uses = np.bincount(labels.codes[:-1], minlength=len(others)).tolist()
    total = sum(label * times for label, times in zip(others, uses, strict=True))
    return last > 2 * others[-1] + 1 and last in (total, len(labels) - 1)


def _truth_column_warnings(truth: SampleFile, predictions: SampleFile) -> Iterator[InputWarning]:
    """Look for the model's answer under the name `Label`, where some tools put it."""
    roles, labels, scores = truth.roles, truth.labels, predictions.scores
    if not roles or not isinstance(labels, Categorical) or scores is None:
        return
    column = roles.assigned["truth"][0]
    is_guess = "truth" not in roles.chosen and normalize_column_name(column) in EITHER_SIDE
    if not is_guess or predictions.labels is not None or len(labels.values) < 2:
        return
    if truth.rows < _MIN_ROWS or not (evidence := _sign_of_predictions(labels, scores)):
        return
    others = {name: encode(roles.sheet.texts(name), name) for name in roles.free()}
    agreement = {
        name: agreement_surprise(labels.codes, other.codes)
        for name, other in others.items()
        if len(other.values) == len(labels.values) and not np.array_equal(other.codes, labels.codes)
    }
    # Any two columns of numbers may have the same values, but not of names.
    agreement = {
        name: surprise
        for name, surprise in agreement.items()
        if surprise > BEYOND_CHANCE / 2 or others[name].values == labels.values
    }
    if agreement:
        yield InputWarning(
            "truth-column",
            "{file}: the column {column!r} was taken for the truth, but {other!r} also looks like "
            "labels. {evidence} If {column!r} is the model's answer, add --truth-column={other} "
            "and --pred-column={column}.",
            file=truth.origin.name,
            column=column,
            other=max(agreement, key=agreement.__getitem__),
            evidence=evidence,
        )


def _sign_of_predictions(labels: Categorical, scores: Floats) -> str:
    """Say why the labels seem to come from the scores, or give nothing."""
    if scores.ndim > 1:
        pairs = np.unique(labels.codes * scores.shape[1] + scores.argmax(axis=1))
        follows = len(pairs) == len(labels.values) == len(set(pairs % scores.shape[1]))
    elif len(labels.values) != 2:
        follows = False
    elif 0.5 <= scores.min() <= scores.max() <= 1:
        return Message("No score is under 0.5, as if each were the confidence in a prediction.")
    else:
        first, second = (scores[labels.codes == code] for code in (0, 1))
        follows = first.max() <= second.min() or second.max() <= first.min()
    return Message("That truth follows the scores exactly.") if follows else ""
