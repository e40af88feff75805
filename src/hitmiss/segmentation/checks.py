"""Mistakes in label maps that would otherwise be scored without a word."""

from collections.abc import Iterator

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import Message
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.segmentation.classes import WHITE, Classes, PixelRules

_MANY_GREY_LEVELS = 32


def value_warnings(counts: Ints, classes: Classes, rules: PixelRules) -> Iterator[InputWarning]:
    """Check how the stored values were read."""
    true_values, predicted_values = classes.truth.values, classes.predicted.values
    if classes.is_black_and_white:
        if rules.ignored_value == WHITE or 1 in true_values or 1 in predicted_values:
            yield InputWarning(
                "black-and-white",
                "The maps are black and white, so they were read as two classes: 0 is the "
                "background, and 255 is the class {label!r}. If 255 marks pixels to leave out, "
                "give --ignore-label=255.",
                label=classes.labels[-1],
            )
        return
    if not rules.names and len(true_values) <= 3 and len(predicted_values) > _MANY_GREY_LEVELS:
        yield InputWarning(
            "grey-levels",
            "The predictions hold {predicted:,} different values and the truth only {truth}, and "
            "each value counts as a class. If they are probabilities or have smoothed edges, "
            "compare them with a threshold first.",
            predicted=len(predicted_values),
            truth=len(true_values),
        )
    if rules.ignores_by_default and (evidence := _sign_that_white_is_a_class(counts)):
        hint = Message("The truth has no 255, so the arguments may be swapped: it comes first.")
        yield InputWarning(
            "ignore-label",
            "255 was taken for the ignore label. {evidence} If it is a class, give "
            "--ignore-label=none, and look for other values that smoothed edges have left. If not, "
            "give --ignore-label=255. {hint}",
            evidence=evidence,
            hint="" if WHITE in true_values else hint,
        )


def numbering_warnings(matrix: ConfusionMatrix) -> Iterator[InputWarning]:
    """Look for two sides that draw the same regions, and give most of them other numbers."""
    truth, predicted, pixels = matrix._cells
    labels = matrix.labels
    totals = (np.bincount(side, pixels)[side] for side in (truth, predicted))
    # Such a cell is most of both its row and its column.
    is_match = (pixels > 0.5 * np.maximum(*totals)) & (predicted < len(labels))
    crossed = np.flatnonzero(is_match & (truth != predicted))
    agreeing = np.flatnonzero(is_match & (truth == predicted))
    # The background is often 0 on both sides, so its many pixels prove no agreement.
    agreeing_pixels = pixels[agreeing[truth[agreeing] > 0]].sum()
    if len(crossed) <= max(len(agreeing), 1) or pixels[crossed].sum() <= agreeing_pixels:
        return
    largest = crossed[np.argsort(-pixels[crossed], kind="stable")[:3]]
    pairs = (f"{labels[truth[cell]]!r} -> {labels[predicted[cell]]!r}" for cell in largest)
    remedy = Message("Number the classes alike on both sides.")
    if (truth[crossed] == predicted[crossed] + 1).all():
        remedy = Message("If the truth's 0 is unlabelled, give --reduce-zero-label=True.")
    yield InputWarning(
        "other-numbering",
        "The two sides seem to number their classes differently: {count:,} true classes are mostly "
        "predicted as another one each, such as {pairs}. {remedy}",
        count=len(crossed),
        pairs=", ".join(pairs),
        remedy=remedy,
    )


def cityscapes_warnings(kind: str, rules: PixelRules) -> Iterator[InputWarning]:
    """Point out Cityscapes' full list of classes, given which of its files the truth is."""
    if kind == "labelIds" and not rules.class_map:
        yield InputWarning(
            "cityscapes-ids",
            "The truth is Cityscapes' labelIds, of whose 34 classes the benchmark scores 19, so "
            "these figures are not the benchmark's. Give the labelTrainIds files, or drop the "
            "other classes with --class-map.",
        )


def _sign_that_white_is_a_class(counts: Ints) -> str:
    truth, predicted, pixels = counts
    white = int(pixels[truth == WHITE].sum())
    if (predicted == WHITE).any():
        return Message("But the predictions hold it.")
    if white > pixels[truth != 0].sum() - white:
        return Message("But it covers more of the truth than all values other than 0.")
    return Message("But the truth also has higher values.") if white and truth.max() > WHITE else ""
