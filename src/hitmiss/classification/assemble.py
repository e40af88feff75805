"""From columns as they were given to samples that share one list of classes."""

import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.names import canonical_spellings
from hitmiss.classification import checks
from hitmiss.classification.classes import (
    SIDE_NAMES,
    DeclaredClasses,
    class_positions,
    classes_by_name,
    classes_by_position,
    classes_of_flags,
    code_dtype,
    either_option,
    map_labels,
    require_column_per_class,
    unique_labels,
)
from hitmiss.classification.samples import MultiLabel, Samples, SingleLabel
from hitmiss.formats.classification.columns import SampleColumns, are_whole


class Assembled(NamedTuple):
    samples: Samples
    warnings: list[InputWarning]
    """About the labels."""
    by_position: bool = False
    """Whether the columns of scores got their classes from neither their names nor a list."""


def assemble_samples(
    columns: SampleColumns, declared: DeclaredClasses, repeats: Array | None = None
) -> Assembled:
    """Settle the classes. `repeats` says for how many samples each row stands, if not for one."""
    require_one_task(columns)
    if not len(columns.truth):
        raise InputError("There are no samples to evaluate.")
    if isinstance(columns.truth, Categorical):
        return _single_label(columns, declared, repeats)
    return _multi_label(columns, columns.truth, declared)


def require_one_task(columns: SampleColumns) -> None:
    """Refuse columns that are neither a single-label task nor a multi-label one."""
    truth, predicted, scores = columns.truth, columns.predicted, columns.scores
    if predicted is None and columns.confidence is not None:
        raise InputError(
            "A confidence is the score of the predicted class, so it needs the predicted labels. "
            "Give those too; or give the positive class's score with {option}.",
            option=either_option("y_score"),
        )
    if predicted is None and scores is None:
        raise InputError("There is only the truth. Give predicted labels, scores, or both.")
    if predicted is not None and len(single := columns.single_labels()) == 1:
        raise InputError(
            "There is a column per class in {several}, but one column in {one}. If the labels are "
            "one-hot, add --single-label=True.",
            several=SIDE_NAMES["predicted" if "truth" in single else "truth"],
            one=SIDE_NAMES[next(iter(single))],
        )
    if isinstance(truth, Categorical):
        return
    if columns.confidence is not None:
        raise InputError("With several labels per sample, give a score per class, no confidence.")
    for side, values in (("predicted", predicted), ("scores", scores)):
        if isinstance(values, np.ndarray) and values.shape != truth.shape:
            raise InputError(
                "The true labels have {width:,} columns, but {side} have {other:,}. Give one per "
                "class in each; for sets of labels, list all classes in {option}.",
                width=truth.shape[1],
                side=SIDE_NAMES[side],
                other=values.shape[1] if values.ndim > 1 else 1,
                option=either_option("labels"),
            )


def usable_weights(weights: Floats) -> Array:
    """Refuse weights whose sums would vanish or overflow. Whole weights give whole counts."""
    with np.errstate(over="ignore"):
        total = weights.sum()
    if not 1e-100 < total < 1e100:
        raise InputError(
            "The weights add up to {total:g}. Scale them so that a usual one is 1.", total=total
        )
    return weights.astype(np.int64) if total < 2**53 and are_whole(weights) else weights


def _single_label(
    columns: SampleColumns, declared: DeclaredClasses, repeats: Array | None
) -> Assembled:
    rows = columns.ignored and columns.ignored.kept_rows
    sides = {
        side: declared.with_ids(labels, SIDE_NAMES[side], rows)
        for side, labels in _with_accents_alike(columns.single_labels()).items()
    }
    truth, predicted = sides["truth"], sides.get("predicted")
    checks.refuse_scores_as_labels(truth, predicted)
    classes, scores = declared.classes or unique_labels(truth, predicted), columns.scores
    by_position = False
    if scores is not None and scores.ndim == 2:
        classes, scores, by_position = _arrange_scores(columns, scores, classes, declared)
    elif scores is not None:
        classes = declared.complete_pair(classes)
    samples = SingleLabel(
        labels=tuple(declared.display_names(classes)),
        truth=_positions(truth, classes, "truth"),
        predicted=None if predicted is None else _positions(predicted, classes, "predicted"),
        scores=scores,
        confidence=columns.confidence,
        positive=declared.find_positive(classes),
        **_common_fields(columns),
    )
    checks.require_positive(samples)
    warnings = list(checks.class_spelling_warnings(truth.values))
    if not declared.classes:
        warnings += checks.label_warnings(truth, predicted, repeats, "scores" in columns.widths())
    return Assembled(samples, warnings, by_position)


def _with_accents_alike(sides: dict[str, Categorical]) -> dict[str, Categorical]:
    """Join labels that differ only in whether an accent is stored with its letter or apart."""
    labels = (label for column in sides.values() for label in column.values)
    if not (usual := canonical_spellings(labels, partial(unicodedata.normalize, "NFC"))):
        return sides
    return {
        side: map_labels(column, lambda label: usual.get(label, label))
        for side, column in sides.items()
    }


def _arrange_scores(
    columns: SampleColumns, scores: Floats, seen: Sequence[Key], declared: DeclaredClasses
) -> tuple[list[Key], Floats, bool]:
    """Give the classes, the columns of scores in their order, and whether that is assumed."""
    classes, header, width = declared.classes, columns.headers.get("scores"), scores.shape[1]
    if classes:
        require_column_per_class("scores", width, declared.display_names(classes))
    named = classes_by_name(header, classes or seen, declared.names)
    if named and classes:
        return classes, _reorder(scores, named, classes, "scores"), False
    if known := named or classes:
        return known, scores, False
    return classes_by_position(seen, width), scores, True


def _multi_label(columns: SampleColumns, truth: Flags, declared: DeclaredClasses) -> Assembled:
    if declared.options.positive is not None:
        raise InputError("With several labels per sample, no class is the positive one. Omit it.")
    own = classes_of_flags(columns.headers.get("truth", ()), truth.shape[1], declared)
    classes = declared.classes or own
    # Named columns of labels may leave a declared class out, but scores may not.
    if columns.scores is not None:
        require_column_per_class("truth", len(own), classes)
    named = {
        side: classes_by_name(columns.headers.get(side), own, declared.names)
        for side in ("predicted", "scores")
    }
    arranged: dict[str, Any] = {
        side: _reorder(getattr(columns, side), named.get(side) or own, classes, side)
        for side in columns.widths()
    }
    samples = MultiLabel(
        labels=tuple(declared.display_names(classes)), **arranged, **_common_fields(columns)
    )
    warnings, options = list(checks.class_spelling_warnings(samples.labels)), declared.options
    if not options.multi_label and options.label_separator is None:
        has_names = "truth" in columns.headers or bool(declared.classes)
        warnings += checks.multi_label_warnings(truth, has_names)
    return Assembled(samples, warnings, columns.scores is not None and not named["scores"])


def _reorder(values: Array, own: Sequence[Key], classes: Sequence[Key], side: str) -> Array:
    """Put columns that stand for the classes `own` in the order of `classes`."""
    if list(own) == list(classes):
        return values
    arranged = np.zeros((len(values), len(classes)), values.dtype)
    arranged[:, class_positions(own, classes, SIDE_NAMES[side])] = values
    return arranged


def _positions(column: Categorical, classes: Sequence[Key], side: str) -> Array:
    """Give each row's position among the classes, in a narrow type."""
    if column.values == tuple(classes):
        return column.codes
    positions = class_positions(column.values, classes, SIDE_NAMES[side])
    return positions.astype(code_dtype(len(classes)))[column.codes]


def _common_fields(columns: SampleColumns) -> dict[str, Any]:
    return {
        "weights": None if columns.weights is None else usable_weights(columns.weights),
        "ids": columns.ids,
        "pictures": columns.pictures,
        "origin": columns.origin,
        "ignored": columns.ignored,
    }
