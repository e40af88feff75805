"""From columns as they were given to samples that share one list of classes."""

import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats
from hitmiss.base.categorical import Categorical, Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option
from hitmiss.base.names import canonical_spellings
from hitmiss.classification import checks
from hitmiss.classification.arrays import code_type
from hitmiss.classification.classes import (
    Declared,
    classes_by_position,
    classes_of_columns,
    classes_of_flags,
    classes_option,
    classes_seen,
    relabelled,
    scores_option,
)
from hitmiss.classification.samples import MultiLabel, Samples, SingleLabel
from hitmiss.formats.classification.columns import SampleColumns


def assemble(
    columns: SampleColumns, declared: Declared
) -> tuple[Samples, tuple[InputWarning, ...]]:
    require_consistent(columns)
    if not len(columns.truth):
        raise InputError("There are no samples to evaluate.")
    if isinstance(columns.truth, Categorical):
        samples, warnings = _single_label(columns, columns.truth, declared)
    else:
        samples, warnings = _multi_label(columns, columns.truth, declared)
    return samples, (*columns.warnings, *warnings)


def require_consistent(columns: SampleColumns) -> None:
    """The columns must make up one task."""
    truth, predicted, scores = columns.truth, columns.predicted, columns.scores
    if predicted is None and columns.confidence is not None:
        raise InputError(
            "A confidence is the score of the predicted class, so it needs the predicted labels. "
            "Give those too; or give the positive class's score with "
            f"{scores_option()}."
        )
    if predicted is None and scores is None:
        raise InputError("There is only the truth. Give predicted labels, scores, or both.")
    if predicted is not None and isinstance(truth, Categorical) != isinstance(
        predicted, Categorical
    ):
        several, one = (
            ("predicted", "true") if isinstance(truth, Categorical) else ("true", "predicted")
        )
        raise InputError(
            f"The {several} labels have a column per class, but the {one} ones have one column. "
            f"If they are one-hot, add {option('single_label', True)}."
        )
    if isinstance(truth, Categorical):
        return
    if columns.confidence is not None:
        raise InputError("With several labels per sample, give a score per class, no confidence.")
    for side, values in (("predicted labels", predicted), ("scores", scores)):
        if isinstance(values, np.ndarray) and values.shape != truth.shape:
            raise InputError(
                f"The true labels have {truth.shape[1]:,} columns, but the {side} have "
                f"{values.shape[1] if values.ndim > 1 else 1:,}. Give one per class in each; for "
                f"sets of labels, list all classes in {classes_option()}."
            )


def _single_label(
    columns: SampleColumns, truth: Categorical, declared: Declared
) -> tuple[Samples, list[InputWarning]]:
    given, rows = columns.predicted, columns.left_out and columns.left_out.kept_rows
    truth, predicted = _spelled_alike(truth, given if isinstance(given, Categorical) else None)
    truth = declared.by_id(truth, "true", rows)
    predicted = None if predicted is None else declared.by_id(predicted, "predicted", rows)
    checks.refuse_scores_as_labels(truth, predicted)
    seen = classes_seen(truth, predicted)
    classes, scores = declared.classes, columns.scores
    warnings: list[InputWarning] = []
    if scores is not None and scores.ndim == 2:
        classes, scores, warnings = _score_columns(columns, scores, seen, declared)
    elif scores is not None:
        classes = declared.as_pair(classes or seen)
    classes = classes or seen
    samples = SingleLabel(
        labels=tuple(declared.shown(classes)),
        truth=_positions(truth, classes),
        predicted=None if predicted is None else _positions(predicted, classes),
        scores=scores,
        confidence=columns.confidence,
        positive=declared.find_positive(classes),
        **_shared(columns),
    )
    checks.require_positive(samples)
    warnings += checks.label_warnings(truth, predicted) + checks.score_warnings(samples)
    return samples, warnings


def _spelled_alike(
    truth: Categorical, predicted: Categorical | None
) -> tuple[Categorical, Categorical | None]:
    """An accent may be stored with its letter or apart from it, which no one can see."""
    labels = (*truth.values, *(() if predicted is None else predicted.values))
    if not (usual := canonical_spellings(labels, partial(unicodedata.normalize, "NFC"))):
        return truth, predicted

    def respelled(column: Categorical) -> Categorical:
        return relabelled(column, lambda label: usual.get(label, label))

    return respelled(truth), None if predicted is None else respelled(predicted)


def _score_columns(
    columns: SampleColumns, scores: Floats, seen: Sequence[Key], declared: Declared
) -> tuple[list[Key], Floats, list[InputWarning]]:
    """The classes, and the scores in their order."""
    classes, header, width = declared.classes, columns.headers.get("scores"), scores.shape[1]
    if classes and len(classes) != width:
        raise InputError(
            f"There are {width:,} columns of scores, but the classes listed number "
            f"{len(classes):,} ({format_some(declared.shown(classes))}). Give one column per class."
        )
    named = classes_of_columns(header, classes or seen, declared.names) if header else None
    if named and classes:
        return classes, _in_order(scores, named, classes), []
    if known := named or classes:
        return known, scores, []
    classes = classes_by_position(seen, width)
    return classes, scores, checks.column_order_warnings(classes, seen, header)


def _multi_label(
    columns: SampleColumns, truth: Flags, declared: Declared
) -> tuple[Samples, list[InputWarning]]:
    if declared.positive is not None:
        raise InputError("With several labels per sample, no class is the positive one. Omit it.")
    own = classes_of_flags(columns.headers.get("truth", ()), truth.shape[1], declared)
    classes = declared.classes or own
    if strays := sort_keys(set(own) - set(classes)):
        raise InputError(
            f"The true labels have the column {strays[0]!r}, which is not among the classes listed "
            f"({format_some(classes)}). List every class."
        )
    # Named columns of labels may leave a declared class out, but scores may not.
    if len(classes) != len(own) and columns.scores is not None:
        raise InputError(
            f"The true labels have {counted(len(own), 'column')}, but there are "
            f"{len(classes):,} classes ({format_some(classes)}). List one class per column."
        )

    def arranged(side: str, values: Any) -> Any:
        names = columns.headers.get(side)
        if values is None:
            return None
        named = classes_of_columns(names, own, declared.names) if names else None
        return _in_order(values, named or own, classes)

    samples = MultiLabel(
        labels=tuple(declared.shown(classes)),
        truth=_in_order(truth, own, classes),
        predicted=arranged("predicted", columns.predicted),
        scores=arranged("scores", columns.scores),
        positive=None,
        **_shared(columns),
    )
    is_named = "truth" in columns.headers or bool(declared.classes)
    return samples, checks.multi_label_warnings(samples) + (
        [] if is_named else checks.mask_warnings(truth)
    )


def _in_order(values: Array, own: Sequence[Key], classes: Sequence[Key]) -> Array:
    """Columns that stand for the classes `own`, in the order of `classes`."""
    if list(own) == list(classes):
        return values
    arranged = np.zeros((len(values), len(classes)), values.dtype)
    arranged[:, Categorical(np.arange(len(own)), tuple(own)).positions_in(classes)] = values
    return arranged


def _positions(column: Categorical, classes: Sequence[Key]) -> Array:
    if column.values == tuple(classes):
        return column.codes
    positions = Categorical(np.arange(len(column.values)), column.values).positions_in(classes)
    return positions.astype(code_type(len(classes)))[column.codes]


def _shared(columns: SampleColumns) -> dict[str, Any]:
    weights = None if columns.weights is None else usable_weights(columns.weights)
    return {
        "weights": weights,
        "ids": columns.ids,
        "pictures": columns.pictures,
        "left_out": columns.left_out,
    }


def usable_weights(weights: Floats) -> Array:
    """Whole weights stay whole, and so do the counts."""
    with np.errstate(over="ignore"):
        total = weights.sum()
    if not 1e-100 < total < 1e100:
        raise InputError(f"The weights add up to {total:g}. Scale them so that a usual one is 1.")
    whole = total < 2**53 and (weights == np.floor(weights)).all()
    return weights.astype(np.int64) if whole else weights
