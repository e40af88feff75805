"""Pairing the answers of two classifiers, or of two people, sample by sample."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from hitmiss.base.arrays import to_floats
from hitmiss.base.categorical import Categorical, Key, sort_keys
from hitmiss.base.errors import InputError
from hitmiss.classification.arrays import read_predictions
from hitmiss.classification.classes import DeclaredClasses, classes_by_name, map_labels
from hitmiss.classification.options import ClassificationOptions
from hitmiss.classification.pairing import pair_rows
from hitmiss.classification.samples import DEFAULT_SCORE
from hitmiss.comparison.pairs import (
    CHANGED_CLASS,
    CROSSED_THRESHOLD,
    MARGIN,
    ONLY_A,
    ONLY_B,
    SAME,
    AgreementOptions,
    Partners,
    disjoint_warnings,
    side_by_side,
)
from hitmiss.formats.classification.columns import ReadRequest, SampleFile, are_whole
from hitmiss.formats.classification.files import read_side
from hitmiss.formats.classification.roles import ColumnRoles
from hitmiss.formats.classification.tables import _shares
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables import is_frame, read_sheet
from hitmiss.metrics.calibration import are_probabilities

_NO_TRUTH = SampleFile(origin=Origin(""), rows=0, labels=Categorical(np.zeros(0, np.int64), ()))


def pair_samples(a: Any, b: Any, options: AgreementOptions) -> Partners:
    """Read both sides, and pair their rows by id where both have ids, or else by position."""
    reading = options.as_type(ClassificationOptions)
    first, second = _read_side(a, "A", reading), _read_side(b, "B", reading)
    second, ids, warnings = pair_rows(first, second)
    sides = first, second
    warnings += tuple(
        each for side in sides for each in side.warnings if each.code != "unused-columns"
    )
    items = ids.keys() if ids else range(first.rows)
    scores = [side.scores for side in sides if side.scores is not None]
    usual = DEFAULT_SCORE if all(map(are_probabilities, scores)) else 0.0
    threshold = usual if options.score is None else options.score
    names: Any = options.names or {}
    if options.multi_label or any(map(_has_several_labels, sides)):
        partners = _pair_label_sets(sides, items, names, threshold)
        return replace(partners, warnings=warnings)

    by_threshold = [
        side.scores is not None
        and side.scores.ndim == 1
        and (side.labels is None or options.score is not None)
        for side in sides
    ]
    if options.score is not None and not any(by_threshold):
        raise InputError("--score needs one column of scores, or --multi-label=True. Leave it out.")
    seen = sort_keys({*first.classes, *second.classes})
    answers = [
        map_labels(
            _answers(side, seen, names, threshold if cuts else None),
            lambda key: names.get(key, key),
        )
        for side, cuts in zip(sides, by_threshold, strict=True)
    ]
    labels = sort_keys({key for side in answers for key in side.values})
    label = side_by_side(side.positions_in(labels) for side in answers)
    return Partners(
        items=items,
        labels=labels,
        item=np.arange(len(items)),
        outcome=np.where(label[:, 0] == label[:, 1], SAME, CHANGED_CLASS),
        label=label,
        score=side_by_side(_scores_shown(side, any(by_threshold)) for side in sides),
        settings={"score": threshold if any(by_threshold) else None},
        warnings=(*warnings, *disjoint_warnings(*(side.used() for side in answers))),
    )


def _read_side(source: Any, name: str, options: ClassificationOptions) -> SampleFile:
    if not (isinstance(source, str | PathLike) or is_frame(source)):
        are_scores = False
        with suppress(InputError, TypeError, ValueError):
            numbers = to_floats([*source.values()] if isinstance(source, Mapping) else source, name)
            are_scores = not are_whole(numbers)
        declared = DeclaredClasses(options)
        return read_predictions(source, name, _NO_TRUTH, declared, are_scores=are_scores)
    try:
        side = read_side(source, ReadRequest(options, _NO_TRUTH))
    except InputError as error:
        with suppress(InputError):
            return _read_other_table(source, options)
        raise error from None
    # Beside scores, a column `label` is the truth, unless they are the confidence in it.
    if side.may_repeat_truth and side.scores is not None:
        is_confidence = side.scores.ndim == 1 and side.scores.min() >= DEFAULT_SCORE
        return side if is_confidence else replace(side, labels=None)
    return side


def _read_other_table(source: Any, options: ClassificationOptions) -> SampleFile:
    """Read probabilities whose classes no label shows, or a person's labels named as the truth."""
    roles = ColumnRoles(read_sheet(source, options.encoding), options)
    free = [name for name in roles.free() if name not in roles.id_columns()]
    shares = [name for name in free if _shares(roles.sheet, name) is not None]
    if len(shares) > 1 and not (options.score_columns or options.pred_column):
        return read_side(source, ReadRequest(replace(options, score_columns=shares), _NO_TRUTH))
    # With further columns, the truth may stand beside a model's answers, and be alike in both.
    side = read_side(source, ReadRequest(options)) if len(free) == 1 else None
    return side or read_side(source, ReadRequest(options, _NO_TRUTH))


def _has_several_labels(side: SampleFile) -> bool:
    """Whether it has a flag per class, or probabilities that are often far from a sum of 1."""
    if side.labels is not None or side.scores is None or side.scores.ndim == 1:
        return isinstance(side.labels, np.ndarray)
    is_far = np.abs(side.scores.sum(axis=1) - 1) > 0.25
    return are_probabilities(side.scores) and bool(is_far.mean() > 0.01)


def _columns(header: Sequence[Key], width: int, seen: Sequence[Key], names: Any) -> tuple[Key, ...]:
    named = classes_by_name(header, seen or [*names] or range(width), names, complete=False)
    return tuple(named or header or range(width))


def _answers(
    side: SampleFile, seen: Sequence[Key], names: Any, threshold: float | None
) -> Categorical:
    """Give each sample's class: by the threshold, or as given, or that of the best score."""
    if threshold is None and isinstance(side.labels, Categorical):
        return side.labels
    assert side.scores is not None
    if threshold is not None:
        return Categorical((side.scores >= threshold).astype(np.int64), (0, 1))
    classes = _columns(side.score_header, side.scores.shape[1], seen, names)
    return Categorical(side.scores.argmax(axis=1), classes)


def _scores_shown(side: SampleFile, is_binary: bool) -> Any:
    """Give the score of the positive class, or else of the best."""
    if side.scores is None:
        return np.full(side.rows, np.nan) if side.confidence is None else side.confidence
    scores = side.scores.reshape(side.rows, -1)
    return scores[:, -1] if is_binary else scores.max(axis=1)


def _pair_label_sets(
    sides: Sequence[SampleFile], items: Sequence[Key], names: Any, threshold: float
) -> Partners:
    """Take each label of each sample as one object."""
    flags, scores, classes = [], [], []
    for side in sides:
        has_flags = isinstance(side.labels, np.ndarray)
        table: Any = side.labels if has_flags else side.scores
        if np.ndim(table) != 2:
            raise InputError(
                "{name} has one label per sample, and not a column per class. Give both sides in "
                "the same form.",
                name=side.origin.name,
            )
        header = side.label_header if has_flags else side.score_header
        own = [names.get(key, key) for key in _columns(header, table.shape[1], (), names)]
        classes.append(sort_keys(own))
        table = table[:, [own.index(key) for key in classes[-1]]]
        flags.append(table if has_flags else table >= threshold)
        scores.append(np.full(table.shape, np.nan) if has_flags else table)
    if classes[0] != classes[1]:
        raise InputError("A and B have different columns of classes. Give both the same.")
    item, label = np.nonzero(flags[0] | flags[1])
    is_kept, score = (side_by_side(side[item, label] for side in each) for each in (flags, scores))
    is_present = is_kept | (score >= threshold - MARGIN)
    return Partners(
        items=items,
        labels=classes[0],
        item=item,
        outcome=np.select(
            [is_kept.all(axis=1), is_present.all(axis=1), is_kept[:, 0]],
            [SAME, CROSSED_THRESHOLD, ONLY_A],
            ONLY_B,
        ),
        label=np.where(is_present, label[:, None], -1),
        score=score,
        settings={"score": None if np.isnan(score).all() else threshold, "multi_label": True},
    )
