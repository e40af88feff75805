"""Signs that a classifier's scores stand for other classes, or other samples, than it seems."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, ends_run
from hitmiss.base.errors import InputWarning, format_some
from hitmiss.base.language import Message, option
from hitmiss.classification.checks import MIN_SAMPLES
from hitmiss.classification.classes import either_option
from hitmiss.classification.samples import Samples
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.inputs.options import Options
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.metrics.chance import BEYOND_CHANCE, agreement_surprise, auc_surprise, count_surprise
from hitmiss.metrics.confusion import Cells, ConfusionMatrix, count_cells, sum_by
from hitmiss.metrics.rates import ratio

_SHOWN_CLASSES = 3
_STATE_AN_ORDER = {"labels", "names", "truth_class_map", "pred_class_map"}


class Tallies(NamedTuple):
    """What the checks need of all samples, where they are given only some of them."""

    best_columns: ConfusionMatrix
    roc_auc: Floats
    """Of each class."""
    sizes: Floats
    """Each class's `effective_sizes`."""


def score_warnings(
    samples: Samples,
    given: SampleColumns,
    options: Options,
    by_position: bool,
    whole: Tallies | None,
) -> Iterator[InputWarning]:
    """Look for a column that is not the score of the class that it was taken for.

    Evidence speaks only against a default, and never against what the options state.
    """
    if samples.scores is None:
        return
    stated = options.given().keys()
    if samples.scores.ndim == 1:
        position = samples.require_positive()
        if "score_columns" not in stated and (warning := _confidence_warning(samples)):
            yield warning
        elif "positive" not in stated and _is_inverted(samples, position, whole, 0.5):
            yield InputWarning(
                "positive-class",
                "The scores are taken as those of the class {label!r}, but its samples have the "
                "lower ones. If they are the other class's, give --positive={other}.",
                label=samples.labels[position],
                other=samples.labels[position - 1],
            )
        return
    is_assumed = (by_position or "scores" not in given.headers) and not stated & _STATE_AN_ORDER
    # Predicted labels must agree with the columns, whatever order was stated.
    has_answers = samples.predicted is not None and samples.predicted.ndim == 1
    if not (has_answers or is_assumed):
        return
    if samples.kind == "binary" and not has_answers:
        column_of = {0: 1, 1: 0} if _is_inverted(samples, 1, whole, 1 / 3) else {}
    else:
        column_of = _other_order((whole.best_columns if whole else best_columns(samples))._cells)
    if column_of:
        yield _column_order_warning(samples, column_of, is_assumed, "truth" in given.widths())


def class_number_warnings(samples: Samples) -> Iterator[InputWarning]:
    """Check predicted class numbers that were named after the truth's folders."""
    if samples.predicted is None:
        return
    cells = count_cells(samples.truth.astype(np.int64), samples.predicted, len(samples.labels))
    if number_of := _other_order(cells):
        yield InputWarning(
            "folder-order",
            "The class numbers are taken to follow the sorted folders, but another order fits far "
            "better: {pairs}. Give --names a file that lists the classes in the model's order.",
            pairs=_format_order(samples, number_of),
        )


def index_warnings(
    by_position: Samples, by_index: Samples, keywords: Sequence[str]
) -> Iterator[InputWarning]:
    """Compare two ways to pair pandas objects, whose indexes list one set in different orders."""
    if _skill(by_index) > max(BEYOND_CHANCE, 4 * _skill(by_position)):
        yield InputWarning(
            "index-order",
            "Rows pair by position, but the predictions fit the truth far better by their pandas "
            "index, which is in another order. To pair them by index, give {aligned}.",
            aligned=", ".join(f"{name}={name}.loc[y_true.index]" for name in keywords),
        )


def best_columns(samples: Samples) -> ConfusionMatrix:
    """Count which column is best for each predicted class, or else for each true one."""
    classes = best = np.zeros(0, np.int64)
    if samples.scores is not None and samples.scores.ndim > 1:
        best, classes = samples.scores.argmax(axis=1), samples.truth
        if samples.predicted is not None and samples.predicted.ndim == 1:
            classes = samples.predicted
        elif classes.ndim > 1:
            has_one_label = classes.sum(axis=1) == 1
            best, classes = best[has_one_label], classes[has_one_label].argmax(axis=1)
    cells = count_cells(classes.astype(np.int64), best, len(samples.labels))
    return ConfusionMatrix._from_cells(cells, samples.labels)


def squared_support(samples: Samples) -> Array:
    """Sum the squares of each class's weights."""
    weights = None if samples.weights is None else samples.weights.astype(np.float64) ** 2
    return replace(samples, weights=weights).support()


def effective_sizes(support: Array, squares: Array) -> Floats:
    """Give Kish's number of equal samples that each class's weighted ones are worth."""
    return np.nan_to_num(ratio(support.astype(np.float64) ** 2, squares))


def _is_inverted(samples: Samples, position: int, whole: Tallies | None, limit: float) -> bool:
    """Whether the AUC of one of two classes is under the limit, and under 0.5 beyond chance."""
    if len(samples.labels) != 2:
        return False
    auc = (whole.roc_auc if whole else samples.class_areas["roc_auc"])[position]
    if not auc < limit:
        return False
    sizes = whole.sizes if whole else effective_sizes(samples.support(), squared_support(samples))
    return auc_surprise(1 - auc, *sizes) > BEYOND_CHANCE


def _other_order(cells: Cells) -> dict[int, int]:
    """Give the column of each class that trades places with others, if the counts show that.

    A poor model sends several classes to one column, and another order sends each to its own.
    """
    order = np.lexsort((cells.truth == cells.predicted, cells.amount, cells.truth))
    favourites = order[ends_run(cells.truth[order])]
    moved = favourites[cells.truth[favourites] != cells.predicted[favourites]]
    classes, columns, hits = (part[moved] for part in cells)
    if (traded := len(np.intersect1d(classes, columns))) < max(2, 0.8 * len(moved)):
        return {}
    size = int(max(cells.truth.max(), cells.predicted.max())) + 1
    of_class, of_column = (sum_by(side, cells.amount, size) for side in cells[:2])
    as_read = cells.amount[(cells.truth == cells.predicted) & np.isin(cells.truth, classes)].sum()
    surprises = count_surprise(hits, of_class[classes], of_column[columns] / of_column.sum())
    # Each class had its pick of all columns.
    is_steady = surprises.sum() - len(moved) * np.log(size) > BEYOND_CHANCE
    is_far_better = count_surprise(hits.sum(), hits.sum() + as_read, 2 / 3) > BEYOND_CHANCE / 2
    # An untrained model's features can sort classes apart, but seldom well, and never many.
    recall = np.quantile(hits / of_class[classes], 0.2, method="lower")
    is_good = recall > 0.5 or traded >= 0.7 * len(moved) + 3
    if not (is_steady and is_far_better and is_good):
        return {}
    return dict(zip(classes.tolist(), columns.tolist(), strict=True))


def _format_order(samples: Samples, number_of: dict[int, int]) -> str:
    pairs = sorted((number, position) for position, number in number_of.items())
    shown = [f"{number}: {samples.labels[at]!r:.40}" for number, at in pairs[:_SHOWN_CLASSES]]
    return ", ".join(shown + ["…"] * (len(pairs) > _SHOWN_CLASSES))


def _column_order_warning(
    samples: Samples, column_of: dict[int, int], is_assumed: bool, truth_has_columns: bool
) -> InputWarning:
    # A file of names cannot list numbers, and a class map would rename predicted labels too.
    are_numbers = all(isinstance(label, int) for label in samples.labels)
    listing = option("labels", flag="--pred-class-map") if are_numbers else either_option("labels")
    # A list of the classes would name the truth's columns too, and so settle no order.
    listing = option("pred_class_map") if truth_has_columns else listing
    remedy = Message("Give the class of each column, from 0, with {option}.", option=listing)
    if samples.predicted is not None and (are_numbers or truth_has_columns or not is_assumed):
        remedy = Message("Put the columns in the classes' order, or name each after its class.")
    return InputWarning(
        "score-columns",
        "The columns of scores are taken to stand for {classes}, but another order fits far "
        "better: {pairs}. {remedy}",
        classes=format_some(samples.labels),
        pairs=_format_order(samples, column_of),
        remedy=remedy,
    )


def _confidence_warning(samples: Samples) -> InputWarning | None:
    """Look for the score of whichever of two classes was predicted, which is never under 0.5."""
    position, scores = samples.require_positive(), samples.require_scores()
    if len(samples) < MIN_SAMPLES or scores.min() < 0.5 or not are_probabilities(scores):
        return None
    if samples.predicted is not None:
        chosen = samples.predicted == position
        if scores.max(where=~chosen, initial=0) <= scores.min(where=chosen, initial=1):
            return None
        return InputWarning(
            "score-is-confidence",
            "The scores are taken as those of the class {label!r}, yet none is under 0.5. If "
            "each is that of the predicted class, give them with {option}.",
            label=samples.labels[position],
            option=either_option("confidence"),
        )
    members = samples.members(position)
    if min(members.sum(), (~members).sum()) < 10 or np.median(scores[~members]) <= 0.7:
        return None
    # A model that always leans one way thins out before it reaches 0.5. A confidence is cut there.
    middle = min(float(np.median(scores)), 0.999)
    is_cut = np.count_nonzero(scores < 1 / (1 + (1 / middle - 1) ** 0.2)) >= 8
    is_sure = middle > 0.95 and scores.min() < 0.6
    # Where most samples are positive, a class's own score is high too.
    if not (is_cut or is_sure) or middle - members.mean() < 0.1:
        return None
    return InputWarning(
        "score-is-confidence",
        "The scores are taken as those of the class {label!r}, yet none is under 0.5, so all "
        "samples are predicted as that class. If each is the predicted class's score, give "
        "the predicted labels too, and the scores with {option}.",
        label=samples.labels[position],
        option=either_option("confidence"),
    )


def _skill(samples: Samples) -> float:
    """Weigh how far the predictions are better than chance, with every sample counted once."""
    samples = replace(samples, weights=None)
    truth, predicted = samples.truth, samples.predicted
    if predicted is not None and truth.ndim == 1:
        return agreement_surprise(truth, predicted)
    if predicted is not None:
        return max(map(agreement_surprise, truth.T, predicted.T)) - float(np.log(truth.shape[1]))
    support, areas = samples.support(), samples.class_areas["roc_auc"]
    best = max(map(auc_surprise, areas, support, len(samples) - support))
    return float(best - np.log(len(samples.scored_classes)))
