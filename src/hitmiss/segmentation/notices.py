"""Warnings about maps that were evaluated, but may not mean what their owner thinks."""

from collections.abc import Iterator

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import Notice
from hitmiss.base.options import option, option_name
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.segmentation.classes import Classes
from hitmiss.segmentation.rules import WHITE, PixelRules

_MANY_LEVELS = 32


def value_notices(counts: Ints, classes: Classes, rules: PixelRules) -> Iterator[Notice]:
    true_values, predicted_values = classes.truth.values, classes.predicted.values
    if classes.is_black_and_white:
        if rules.ignored_value == WHITE or 1 in true_values or 1 in predicted_values:
            yield Notice(
                "black-and-white",
                f"The maps are black and white, so they were read as two classes: 0 is the "
                f"background, and 255 is the class {classes.labels[-1]!r}. If 255 marks pixels to "
                f"leave out, give {option('ignore_label', WHITE)}.",
            )
        return
    if not rules.names and len(true_values) <= 3 and len(predicted_values) > _MANY_LEVELS:
        yield Notice(
            "grey-levels",
            f"The predictions hold {len(predicted_values):,} different values and the truth only "
            f"{len(true_values)}, and each value counts as a class. If they are probabilities or "
            "have smoothed edges, compare them with a threshold first.",
        )
    if rules.ignores_by_default and (sign := _sign_of_a_class(counts)):
        yield Notice(
            "ignore-label",
            f"255 was taken for the ignore label, but {sign}. If it is a class, give "
            f"{option('ignore_label', 'none')}, and look for other values that smoothed edges have "
            f"left. If not, give {option('ignore_label', WHITE)}."
            + " The truth has no 255, so the arguments may be swapped: it comes first."
            * (WHITE not in true_values),
        )


def _sign_of_a_class(counts: Ints) -> str:
    truth, predicted, pixels = counts
    white = int(pixels[truth == WHITE].sum())
    if (predicted == WHITE).any():
        return "the predictions hold it"
    if white > pixels[truth != 0].sum() - white:
        return "it covers more of the truth than all values other than 0"
    return "the truth also has higher values" if white and truth.max() > WHITE else ""


def numbering_notices(matrix: ConfusionMatrix) -> Iterator[Notice]:
    """Where the two sides draw the same regions, and give most of them other numbers."""
    truth, predicted, pixels = matrix._cells
    classes = len(matrix.labels)
    totals = (np.bincount(side, pixels)[side] for side in (truth, predicted))
    # Such a cell is most of both its row and its column.
    is_match = (pixels > 0.5 * np.maximum(*totals)) & (predicted < classes)
    crossed = np.flatnonzero(is_match & (truth != predicted))
    agreeing = np.flatnonzero(is_match & (truth == predicted))
    # The background is often 0 on both sides, so its many pixels prove no agreement.
    agreeing_pixels = pixels[agreeing[truth[agreeing] > 0]].sum()
    if len(crossed) <= max(len(agreeing), 1) or pixels[crossed].sum() <= agreeing_pixels:
        return
    largest = crossed[np.argsort(-pixels[crossed], kind="stable")[:3]]
    labels = matrix.labels
    pairs = ", ".join(f"{labels[truth[cell]]!r} as {labels[predicted[cell]]!r}" for cell in largest)
    remedy = "Number the classes alike on both sides."
    if (truth[crossed] == predicted[crossed] + 1).all():
        remedy = f"If the truth's 0 is unlabelled, give {option('reduce_zero_label', True)}."
    yield Notice(
        "other-numbering",
        f"The two sides seem to number their classes differently: {len(crossed):,} true classes "
        f"are mostly predicted as another one each, such as {pairs}. {remedy}",
    )


def cityscapes_notice() -> Notice:
    return Notice(
        "cityscapes-ids",
        "The truth is Cityscapes' labelIds, of whose 34 classes the benchmark scores 19, so these "
        "figures are not the benchmark's. Give the labelTrainIds files, or drop the other classes "
        f"with {option_name('class_map')}.",
    )
