"""Labels and scores from a table with a row per sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import option
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.columns import (
    Labels,
    SampleFile,
    are_flags,
    checked_weights,
    split_labels,
    to_flags,
)
from hitmiss.formats.classification.roles import Roles, TableOptions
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
    return replace(read_truth(roles), warnings=(*sheet.warnings, *_unused_weights(roles)))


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
    return replace(_predictions(roles, truth, alone=True), warnings=roles.sheet.warnings)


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
    if isinstance(labels, Categorical):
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
    classes = {*truth.classes, *(labels.values if isinstance(labels, Categorical) else ())}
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
    if isinstance(labels, Categorical) and is_single and _are_fractions(labels, truth):
        roles.taken["scores"] = columns
        return None
    roles.taken["predictions"] = columns
    return labels


def _are_fractions(labels: Categorical, truth: SampleFile) -> bool:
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
        f"{format_some(sheet.columns, 30)}. Name it with {flags}, or add a header if there is "
        f"none; for a ready-made matrix, add {option('matrix', True)}."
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


def _unused_weights(roles: Roles) -> list[InputWarning]:
    """A column of this name is as likely to hold kilograms."""
    column = roles.sheet.find("weight", "weights", "权重")
    if column is None or "weights" in roles.taken or column not in roles.free():
        return []
    message = (
        f"{roles.sheet.origin.name}: every row counts once. If the column {column!r} holds sample "
        f"weights, add {option('weight_column', column)}."
    )
    return [InputWarning("unused-weights", message)]


_TOTAL = re.compile(
    r"(grand|sub)?(totals?|sum|count|all|overall|average|avg|mean|accuracy)(samples|rows|count)?\d*"
    r"|(合计|总计|总数|小计|总和|汇总|平均值?|准确率)\d*"
)
# With fewer rows than this, a suspicious pattern may well be chance.
_TELLING_ROWS = 20


def totals_warnings(side: SampleFile) -> list[InputWarning]:
    """A row of totals under the samples would make a class of its own."""
    labels, sheet = side.labels, side.roles and side.roles.sheet
    if not isinstance(labels, Categorical) or side.rows < 3 or side.folders:
        return []
    if np.count_nonzero(labels.codes == labels.codes[-1]) > 1:
        return []
    label, place = labels.values[labels.codes[-1]], side.origin.place(side.rows - 1)
    # Such a word stands at the start of its row.
    cells = (
        [sheet.values(column)[-1] for column in range(min(len(sheet.columns), 2))] if sheet else []
    )
    word = next((cell for cell in (label, *cells) if _TOTAL.fullmatch(simplified(str(cell)))), None)
    numbers = [key for key in labels.values if isinstance(key, int)]
    if (
        word is not None
        and len(numbers) >= len(labels.values) - 1
        and len(numbers) <= side.rows // 2
    ):
        raise InputError(f"{place}: {word!r} marks a row of totals, not a sample. Remove the row.")
    if word is None and not (len(numbers) == len(labels.values) and _ends_in_sum(labels)):
        return []
    message = (
        f"{place}: {label!r} occurs only in this last row, and counts as a class. If the row holds "
        "totals, remove it."
    )
    return [InputWarning("totals-row", message)]


def truth_column_warnings(truth: SampleFile, predictions: SampleFile) -> list[InputWarning]:
    """Some tools call their own answer `Label`, and leave the truth under the data's name."""
    roles, labels, scores = truth.roles, truth.labels, predictions.scores
    if (
        not roles
        or not isinstance(labels, Categorical)
        or scores is None
        or truth.rows < _TELLING_ROWS
    ):
        return []
    column = roles.taken["truth"][0]
    is_guess = roles.options.truth_column is None and simplified(column) in usual.EITHER_SIDE
    if not is_guess or predictions.labels is not None or len(labels.values) < 2:
        return []
    if not (cause := _how_scores_give(labels, scores)):
        return []
    others = {name: encode(roles.sheet.texts(name), name) for name in roles.free()}
    agreeing = {
        name: abs(np.mean(other.codes == labels.codes) - 1 / len(labels.values))
        for name, other in others.items()
        if len(other.values) == len(labels.values) and not np.array_equal(other.codes, labels.codes)
    }
    if not agreeing:
        return []
    other = max(agreeing, key=agreeing.__getitem__)
    message = (
        f"{truth.origin.name}: the column {column!r} was taken for the truth, but {cause}, and "
        f"{other!r} also looks like labels. If {column!r} is the model's answer, add "
        f"{option('truth_column', other)} and {option('pred_column', column)}."
    )
    return [InputWarning("truth-column", message)]


def _ends_in_sum(labels: Categorical) -> bool:
    """Whether the last number is the sum of those above it, or their count, and far larger."""
    *usual_labels, last = map(int, labels.values)
    if len(labels) < _TELLING_ROWS or labels.codes[-1] < len(usual_labels):
        return False
    uses = np.bincount(labels.codes[:-1], minlength=len(usual_labels)).tolist()
    total = sum(label * times for label, times in zip(usual_labels, uses, strict=True))
    return last > 2 * usual_labels[-1] + 1 and last in (total, len(labels) - 1)


def _how_scores_give(labels: Categorical, scores: Floats) -> str:
    if scores.ndim > 1:
        pairs = np.unique(labels.codes * scores.shape[1] + scores.argmax(axis=1))
        follows = len(pairs) == len(labels.values) == len(set(pairs % scores.shape[1]))
    elif len(labels.values) != 2:
        follows = False
    elif 0.5 <= scores.min() <= scores.max() <= 1:
        return "no score is under 0.5, as if each were the confidence in it"
    else:
        first, second = (scores[labels.codes == code] for code in (0, 1))
        follows = first.max() <= second.min() or second.max() <= first.min()
    return "it follows the scores exactly" if follows else ""
