"""Labels and scores from a table with a row per sample."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import N_, Message
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.columns import (
    Labels,
    SampleFile,
    are_flags,
    checked_weights,
    look_like_scores,
    split_labels,
    to_flags,
)
from hitmiss.formats.classification.roles import ColumnRoles
from hitmiss.formats.tables import Sheet
from hitmiss.formats.tables.cells import is_blank, normalize_column_name, parse_label
from hitmiss.metrics.calibration import are_probabilities

_PREDICTION_ROLES = ("predictions", "scores", "confidence")
_NEVER_PREDICTIONS = set(
    map(normalize_column_name, (*usual.TRUTH, *usual.CONFIDENCE, *usual.WEIGHT))
)
_PROBABILITY = re.compile(r"prob(?!lem|e|ation)|概率", re.IGNORECASE)
_MODEL_OUTPUT = re.compile(
    f"{_PROBABILITY.pattern}|score|logit|confidence|得分|置信度", re.IGNORECASE
)
_FEW_COLUMNS = 20
_MIN_EACH = 5
_NO_TRUTH = N_(
    "{file}: has no column of true labels, such as 'y_true' or 'label'. Its columns{header} are "
    "{columns}. Name it with --truth-column, or add a header if there is none; for a ready-made "
    "matrix, add --matrix=True."
)
_NO_PREDICTIONS = N_(
    "{file}: has no column of predicted labels or scores, such as 'y_pred' or 'score'. Its "
    "columns{header} are {columns}. Name it with --pred-column or --score-columns, or add a header "
    "if there is none; for a ready-made matrix, add --matrix=True."
)


def find_both_sides(roles: ColumnRoles) -> tuple[SampleFile, SampleFile]:
    """Find and read the truth and the predictions in one table."""
    # Chosen columns come first, so that none is recognised as something else.
    roles.assign_chosen(*_PREDICTION_ROLES)
    truth = find_truth(roles, alone=False)
    return truth, _find_predictions(roles, truth, alone=False)


def find_truth(roles: ColumnRoles, *, alone: bool) -> SampleFile:
    """Find and read the truth. `alone` says that the predictions are in another file."""
    roles.assign_chosen("truth", "weights")
    columns = roles.assign_by_name("truth", usual.TRUTH, usual.EITHER_SIDE)
    roles.assign_by_name("weights", usual.WEIGHT)
    columns = columns or (_only_column(roles) if alone else [])
    if not columns:
        raise _missing_column(_NO_TRUTH, roles.sheet)
    roles.assigned["truth"] = columns
    return replace(read_truth(roles), warnings=(*roles.sheet.warnings, *_weight_warnings(roles)))


def find_predictions(roles: ColumnRoles, truth: SampleFile) -> SampleFile:
    """Find and read the predictions in a table of their own."""
    roles.assign_chosen(*_PREDICTION_ROLES)
    side = _find_predictions(roles, truth, alone=True)
    return replace(side, warnings=(*roles.sheet.warnings, *side.warnings))


def read_truth(roles: ColumnRoles) -> SampleFile:
    """Read the truth from columns that have their roles."""
    sheet, assigned = roles.sheet, roles.assigned
    return SampleFile(
        origin=sheet.origin,
        rows=len(sheet),
        labels=_labels(roles, assigned["truth"]),
        weights=_weights(sheet, assigned["weights"][0]) if "weights" in assigned else None,
        label_header=_header(assigned["truth"]),
        roles=roles,
    )


def read_predictions(roles: ColumnRoles, labels: Labels | None = None) -> SampleFile:
    """Read the predictions from columns that have their roles. `labels` are any read already."""
    sheet, assigned = roles.sheet, roles.assigned
    if labels is None and "predictions" in assigned:
        labels = _labels(roles, assigned["predictions"])
    return SampleFile(
        origin=sheet.origin,
        rows=len(sheet),
        labels=labels,
        scores=_numbers(sheet, assigned["scores"]) if "scores" in assigned else None,
        confidence=sheet.numbers(assigned["confidence"][0]) if "confidence" in assigned else None,
        label_header=_header(assigned.get("predictions", ())),
        score_header=_header(assigned.get("scores", ())),
        roles=roles,
    )


def _find_predictions(roles: ColumnRoles, truth: SampleFile, alone: bool) -> SampleFile:
    assigned = roles.assigned
    takes_either_name = not roles.assign_by_name("predictions", usual.PREDICTED) and alone
    if takes_either_name:
        roles.assign_by_name("predictions", usual.EITHER_SIDE)
    if "predictions" not in assigned and "scores" not in assigned and alone:
        _assign_flags(roles, truth)
    labels = _labels(roles, assigned["predictions"]) if "predictions" in assigned else None
    if "scores" not in assigned:
        _assign_scores(roles, truth, labels)
    if isinstance(labels, Categorical):
        roles.assign_by_name("confidence", usual.CONFIDENCE)
    warnings: tuple[InputWarning, ...] = ()
    if assigned.keys().isdisjoint(("scores", "confidence")):
        warnings = _assign_probabilities(roles, truth, labels)
    if labels is None and "scores" not in assigned:
        labels, warnings = _assign_unusual_column(roles, truth, alone), ()
        if isinstance(labels, Categorical):
            roles.assign_by_name("confidence", usual.CONFIDENCE)
    side = read_predictions(roles, labels)
    repeats = takes_either_name and "scores" in assigned
    return replace(side, may_repeat_truth=repeats, warnings=warnings)


def _assign_flags(roles: ColumnRoles, truth: SampleFile) -> None:
    """For multi-label, take the columns that are named like the truth's and hold only 0 and 1."""
    columns = roles.bare_class_columns(truth.label_header, alone=False)
    if truth.label_header and columns and are_flags(_numbers(roles.sheet, columns)):
        roles.assigned["predictions"] = columns


def _assign_scores(roles: ColumnRoles, truth: SampleFile, labels: Labels | None) -> None:
    classes = {*truth.classes, *(labels.values if isinstance(labels, Categorical) else ())}
    if (separator := roles.options.label_separator) is not None:
        classes = {label for cell in classes for label in split_labels(cell, separator)}
    columns = roles.class_columns(classes) or roles.bare_class_columns(classes, labels is None)
    if columns:
        roles.assigned["scores"] = columns
    elif found := roles.assign_by_name("scores", usual.SCORE):
        # Among more than two classes, a lone score beside the predicted class is its confidence.
        is_of_no_class = len(classes) > 2 and roles.options.positive is None and labels is not None
        if is_of_no_class and _numbers(roles.sheet, found).ndim == 1:
            roles.assigned.setdefault("confidence", roles.assigned.pop("scores"))


def _assign_probabilities(
    roles: ColumnRoles, truth: SampleFile, labels: Labels | None
) -> tuple[InputWarning, ...]:
    """Take the one column of probabilities under an unusual name, or else point out any."""
    free, sheet = roles.free(), roles.sheet
    named = [name for name in free if _MODEL_OUTPUT.search(name)]
    # A table of many features is not searched for scores that have no such name.
    shares = {name: _shares(sheet, name) for name in (free if len(free) <= _FEW_COLUMNS else named)}
    found = {name: values for name, values in shares.items() if values is not None}
    if isinstance(truth.labels, Categorical) and roles.options.label_separator is None:
        roles_of = {name: _role_of(name, found[name], roles, truth, labels) for name in found}
        if len(fitting := [name for name, role in roles_of.items() if role]) == 1:
            roles.assigned[roles_of[fitting[0]]] = fitting
            return ()
    if not (unused := [name for name in free if name in named or name in found]):
        return ()
    warning = InputWarning(
        "unused-columns",
        "{file}: no scores were read, so there is no ROC AUC or AP. If {columns} holds the model's "
        "scores, give --score-columns or --confidence-column.",
        file=sheet.origin.name,
        columns=format_some(unused),
    )
    return (warning,)


def _shares(sheet: Sheet, column: str) -> Floats | None:
    """Give a column's numbers, if they are fractions from 0 to 1."""
    try:
        numbers = sheet.numbers(column)
    except InputError:
        return None
    return numbers if are_probabilities(numbers) and not are_flags(numbers) else None


def _role_of(
    name: str, shares: Floats, roles: ColumnRoles, truth: SampleFile, labels: Labels | None
) -> str:
    """Tell by its name and by the predicted labels what a column is. The truth plays no part."""
    is_named = bool(_PROBABILITY.search(name))
    classes = {str(key) for key in (*truth.classes, *getattr(labels, "values", ()))}
    positive = roles.options.positive
    positives = classes & ({"1", "True"} if positive is None else {str(positive)})
    words = set(re.split(r"[\W_]+", name.casefold()))
    if any(text.casefold() in words for text in classes - positives):
        return ""
    if not isinstance(labels, Categorical):
        return "scores" if is_named and positives and (len(classes) <= 2 or positive) else ""
    if len(classes) > 2 and positive is None:
        return "confidence" if is_named and shares.min() >= 1 / len(classes) - 0.01 else ""
    is_positive = np.array([str(key) in positives for key in labels.values])[labels.codes]
    if not positives or is_positive.all() or not is_positive.any():
        return "scores" if is_named and positives else ""
    inside, outside = shares[is_positive], shares[~is_positive]
    if is_named:
        return "scores" if shares.min() >= 0.5 or inside.mean() > outside.mean() else ""
    # Under any other name, a threshold on it must give the predicted labels, and not by chance.
    has_enough = min(len(inside), len(outside)) >= _MIN_EACH
    separates = inside.min() >= outside.max() and inside.mean() > outside.mean()
    return "scores" if has_enough and separates else ""


def _assign_unusual_column(roles: ColumnRoles, truth: SampleFile, alone: bool) -> Labels | None:
    """Take a column that is named like the truth's, or the only one. Gives None for scores."""
    own = truth.roles.assigned["truth"] if truth.roles else []
    same = [name for name in own if name in roles.sheet.columns]
    columns = (same if same and same == own else _only_column(roles)) if alone else []
    if not columns or normalize_column_name(columns[0]) in _NEVER_PREDICTIONS:
        raise _missing_column(_NO_PREDICTIONS, roles.sheet)
    labels = _labels(roles, columns)
    is_single = roles.options.label_separator is None
    if isinstance(labels, Categorical) and is_single and look_like_scores(labels.values, truth):
        roles.assigned["scores"] = columns
        return None
    roles.assigned["predictions"] = columns
    return labels


def _only_column(roles: ColumnRoles) -> list[str]:
    """Give the one free column, if an id or an index shows that the first row is a header."""
    free = roles.free()
    has_header = roles.id_columns() or roles.sheet.has_schema or not roles.sheet.columns[0]
    return free if len(free) == 1 and has_header else []


def _missing_column(template: str, sheet: Sheet) -> InputError:
    columns = format_some(sheet.columns, 30)
    return InputError(template, file=sheet.origin.name, columns=columns, header=sheet.header_place)


def _labels(roles: ColumnRoles, columns: Sequence[str]) -> Labels:
    sheet = roles.sheet
    if len(columns) > 1:
        remedy = Message("Scores go in --score-columns.")
        return to_flags(_numbers(sheet, columns), sheet.origin.place, remedy)
    if roles.options.label_separator is None:
        return sheet.keys(columns[0])
    # Lists of labels stay text as they are, and may be empty.
    cells = ["" if is_blank(cell) else cell for cell in sheet.values(columns[0]).tolist()]
    return encode(cells, columns[0], lambda row: sheet.place(columns[0], row))


def _numbers(sheet: Sheet, columns: Sequence[str]) -> Floats:
    if len(columns) > 1:
        return np.stack([sheet.numbers(column) for column in columns], axis=1)
    return sheet.vectors(columns[0]) if sheet.holds_lists(columns[0]) else sheet.numbers(columns[0])


def _weights(sheet: Sheet, column: str) -> Floats:
    return checked_weights(sheet.numbers(column), lambda row: sheet.place(column, row))


def _header(columns: Sequence[str]) -> tuple[Key, ...]:
    return tuple(map(parse_label, columns)) if len(columns) > 1 else ()


def _weight_warnings(roles: ColumnRoles) -> Iterator[InputWarning]:
    """Point out a column named `weight`, which is not read since it may hold kilograms."""
    column = roles.sheet.find("weight", "weights", "权重")
    if "weights" not in roles.assigned and column in roles.free():
        yield InputWarning(
            "unused-weights",
            "{file}: every row counts once. If the column {column!r} holds sample weights, add "
            "--weight-column={column}.",
            file=roles.sheet.origin.name,
            column=column,
        )
