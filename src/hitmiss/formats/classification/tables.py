"""Labels and scores from a table with a row per sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError, Notice, sample
from hitmiss.base.options import option
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.columns import Labels, checked_weights, split_labels, to_flags
from hitmiss.formats.classification.roles import Roles, TableOptions
from hitmiss.formats.classification.sides import SampleFile, are_flags
from hitmiss.formats.tables import Sheet, read_sheet
from hitmiss.formats.tables.cells import is_blank, is_fraction, key_of, simplified

_NO_PREDICTIONS = set(map(simplified, (*usual.TRUTH, *usual.CONFIDENCE, *usual.WEIGHT)))


def open_sheet(source: Any, options: TableOptions) -> Sheet:
    return read_sheet(source, options.encoding, expected=[*usual.KNOWN, *options.named])


def roles_in(sheet: Sheet, options: TableOptions) -> Roles:
    if not len(sheet):
        raise InputError(f"{sheet.origin.name}: has no rows under its header.")
    return Roles(sheet, options)


def both_sides(roles: Roles) -> tuple[SampleFile, SampleFile]:
    _claim_predictions(roles)
    truth = truth_side(roles, alone=False)
    return truth, _predictions(roles, truth, alone=False)


def truth_side(roles: Roles, *, alone: bool) -> SampleFile:
    """`alone` says that the predictions come from another file."""
    options, sheet = roles.options, roles.sheet
    roles.claim("truth", options.truth_column)
    roles.claim("weights", options.weight_column)
    columns = roles.recognise("truth", usual.TRUTH, usual.EITHER_SIDE)
    roles.recognise("weights", usual.WEIGHT)
    columns = columns or (_only_column(roles) if alone else [])
    if not columns:
        raise _lacking(sheet, "true labels, such as 'y_true' or 'label'", option("truth_column"))
    roles.taken["truth"] = columns
    return replace(read_truth(roles), notices=(*sheet.notices, *_unused_weights(roles)))


def read_truth(roles: Roles) -> SampleFile:
    """From the columns that have their roles."""
    sheet, taken = roles.sheet, roles.taken
    return SampleFile(
        origin=sheet.origin,
        rows=len(sheet),
        labels=_labels(roles, taken["truth"]),
        weights=_weights(sheet, taken["weights"][0]) if "weights" in taken else None,
        label_header=_header(taken["truth"]),
        roles=roles,
    )


def prediction_side(roles: Roles, truth: SampleFile) -> SampleFile:
    """From a table of its own."""
    _claim_predictions(roles)
    return replace(_predictions(roles, truth, alone=True), notices=roles.sheet.notices)


def _claim_predictions(roles: Roles) -> None:
    """Chosen columns come first, so that none is recognised as something else."""
    roles.claim("predictions", roles.options.pred_column)
    roles.claim("scores", roles.options.score_columns)
    roles.claim("confidence", roles.options.confidence_column)


def _predictions(roles: Roles, truth: SampleFile, alone: bool) -> SampleFile:
    taken = roles.taken
    either = not roles.recognise("predictions", usual.PREDICTED) and alone
    if either:
        roles.recognise("predictions", usual.EITHER_SIDE)
    if "predictions" not in taken and "scores" not in taken and alone:
        _recognise_flags(roles, truth)
    labels = _labels(roles, taken["predictions"]) if "predictions" in taken else None
    if "scores" not in taken:
        _recognise_scores(roles, truth, labels)
    if labels is None and "scores" not in taken:
        labels = _under_another_name(roles, truth, alone)
    if isinstance(labels, Coded):
        roles.recognise("confidence", usual.CONFIDENCE)
    side = read_predictions(roles, labels)
    return replace(side, may_repeat_truth=either and "scores" in taken)


def read_predictions(roles: Roles, labels: Labels | None = None) -> SampleFile:
    """From the columns that have their roles. `labels` saves reading those again."""
    sheet, taken = roles.sheet, roles.taken
    if labels is None and "predictions" in taken:
        labels = _labels(roles, taken["predictions"])
    return SampleFile(
        origin=sheet.origin,
        rows=len(sheet),
        labels=labels,
        scores=_numbers(sheet, taken["scores"]) if "scores" in taken else None,
        confidence=sheet.numbers(taken["confidence"][0]) if "confidence" in taken else None,
        label_header=_header(taken.get("predictions", ())),
        score_header=_header(taken.get("scores", ())),
        roles=roles,
    )


def _recognise_flags(roles: Roles, truth: SampleFile) -> None:
    """For multi-label, columns that are named like the truth's and hold only 0 and 1."""
    columns = roles.bare_class_columns(truth.label_header, alone=False)
    if truth.label_header and columns and are_flags(_numbers(roles.sheet, columns)):
        roles.taken["predictions"] = columns


def _recognise_scores(roles: Roles, truth: SampleFile, labels: Labels | None) -> None:
    classes = {*truth.classes, *(labels.values if isinstance(labels, Coded) else ())}
    if (separator := roles.options.label_separator) is not None:
        classes = {label for cell in classes for label in split_labels(cell, separator)}
    columns = roles.class_columns(classes) or roles.bare_class_columns(classes, labels is None)
    if columns:
        roles.taken["scores"] = columns
    elif found := roles.recognise("scores", usual.SCORE):
        # Among more than two classes, a lone score beside the predicted class is its confidence.
        unclaimed = len(classes) > 2 and roles.options.positive is None and labels is not None
        if unclaimed and _numbers(roles.sheet, found).ndim == 1:
            roles.taken.setdefault("confidence", roles.taken.pop("scores"))


def _under_another_name(roles: Roles, truth: SampleFile, alone: bool) -> Labels | None:
    """A file of predictions may name its column as the truth does, or have only one."""
    own = truth.roles.taken["truth"] if truth.roles else []
    same = [name for name in own if name in roles.sheet.columns]
    columns = (same if same and same == own else _only_column(roles)) if alone else []
    if not columns or simplified(columns[0]) in _NO_PREDICTIONS:
        wanted = "predicted labels or scores, such as 'y_pred' or 'score'"
        raise _lacking(roles.sheet, wanted, f"{option('pred_column')} or {option('score_columns')}")
    labels = _labels(roles, columns)
    is_single = roles.options.label_separator is None
    if isinstance(labels, Coded) and is_single and _are_fractions(labels, truth):
        roles.taken["scores"] = columns
        return None
    roles.taken["predictions"] = columns
    return labels


def _are_fractions(labels: Coded, truth: SampleFile) -> bool:
    known = set(truth.classes)
    return any(
        isinstance(key, str) and key not in known and is_fraction(key) for key in labels.values
    )


def _only_column(roles: Roles) -> list[str]:
    """Unless an id or an unnamed index shows a header, the first row may be a sample."""
    free = roles.free()
    has_header = roles.id_columns() or roles.sheet.is_typed or not roles.sheet.columns[0]
    return free if len(free) == 1 and has_header else []


def _lacking(sheet: Sheet, what: str, flags: str) -> InputError:
    return InputError(
        f"{sheet.origin.name}: has no column of {what}. Its columns{sheet.header_place} are "
        f"{sample(sheet.columns, 30)}. Name it with {flags}, or add a header if there is none; "
        f"for a ready-made matrix, add {option('matrix', True)}."
    )


def _labels(roles: Roles, columns: Sequence[str]) -> Labels:
    sheet = roles.sheet
    if len(columns) == 1 and roles.options.label_separator is None:
        return sheet.keys(columns[0])
    if len(columns) == 1:
        cells = ["" if is_blank(cell) else cell for cell in sheet.values(columns[0]).tolist()]
        return encode(cells, columns[0], lambda row: sheet.place(columns[0], row))
    remedy = f"Scores go in {option('score_columns')}."
    return to_flags(_numbers(sheet, columns), sheet.origin.place, remedy)


def _numbers(sheet: Sheet, columns: Sequence[str]) -> Floats:
    if len(columns) > 1:
        return np.stack([sheet.numbers(column) for column in columns], axis=1)
    return sheet.vectors(columns[0]) if sheet.holds_lists(columns[0]) else sheet.numbers(columns[0])


def _weights(sheet: Sheet, column: str) -> Floats:
    return checked_weights(sheet.numbers(column), lambda row: sheet.place(column, row))


def _header(columns: Sequence[str]) -> tuple[Key, ...]:
    return tuple(map(key_of, columns)) if len(columns) > 1 else ()


def _unused_weights(roles: Roles) -> list[Notice]:
    """A column of this name is as likely to hold kilograms."""
    column = roles.sheet.find("weight", "weights", "权重")
    if column is None or "weights" in roles.taken or column not in roles.free():
        return []
    message = (
        f"{roles.sheet.origin.name}: every row counts once. If the column {column!r} holds sample "
        f"weights, add {option('weight_column', column)}."
    )
    return [Notice("unused-weights", message)]
