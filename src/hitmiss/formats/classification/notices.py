"""Rows and columns of a table of labels that may not be what they were taken for."""

import re

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.coded import Coded, encode
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.options import option
from hitmiss.formats.classification import roles as usual
from hitmiss.formats.classification.sides import SampleFile
from hitmiss.formats.tables.cells import simplified

_TOTAL = re.compile(
    r"(grand|sub)?(totals?|sum|count|all|overall|average|avg|mean|accuracy)(samples|rows|count)?\d*"
    r"|(合计|总计|总数|小计|总和|汇总|平均值?|准确率)\d*"
)
# With fewer rows than this, a suspicious pattern may well be chance.
_TELLING_ROWS = 20


def totals_notices(side: SampleFile) -> list[Notice]:
    """A row of totals under the samples would make a class of its own."""
    labels, sheet = side.labels, side.roles and side.roles.sheet
    if not isinstance(labels, Coded) or side.rows < 3 or side.folders:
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
    return [Notice("totals-row", message)]


def truth_column_notices(truth: SampleFile, predictions: SampleFile) -> list[Notice]:
    """Some tools call their own answer `Label`, and leave the truth under the data's name."""
    roles, labels, scores = truth.roles, truth.labels, predictions.scores
    if not roles or not isinstance(labels, Coded) or scores is None or truth.rows < _TELLING_ROWS:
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
    return [Notice("truth-column", message)]


def _ends_in_sum(labels: Coded) -> bool:
    """Whether the last number is the sum of those above it, or their count, and far larger."""
    *usual_labels, last = map(int, labels.values)
    if len(labels) < _TELLING_ROWS or labels.codes[-1] < len(usual_labels):
        return False
    uses = np.bincount(labels.codes[:-1], minlength=len(usual_labels)).tolist()
    total = sum(label * times for label, times in zip(usual_labels, uses, strict=True))
    return last > 2 * usual_labels[-1] + 1 and last in (total, len(labels) - 1)


def _how_scores_give(labels: Coded, scores: Floats) -> str:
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
