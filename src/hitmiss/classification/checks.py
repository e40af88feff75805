"""Mistakes in a classifier's input that would otherwise be scored without a word."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from hitmiss.base.arrays import Flags, Floats
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import Message
from hitmiss.base.names import spelling_warnings
from hitmiss.classification.classes import SIDE_NAMES, either_option
from hitmiss.classification.samples import DEFAULT_SCORE, Samples, SingleLabel
from hitmiss.formats.classification.columns import MASKS_HINT
from hitmiss.metrics.calibration import are_probabilities

_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?|[-+]?[0-9]+[eE]-[0-9]+")
_LIST_SEPARATOR = re.compile(r"\s*[,;|，；、]\s*")
_USUAL_IGNORE_LABELS = {-100, -1, 255}
_MIN_SAMPLES = 30
"""With fewer samples, a suspicious pattern may well be chance."""
_MIN_MASK_SIDE = 16


def refuse_scores_as_labels(truth: Categorical, predicted: Categorical | None) -> None:
    """Refuse labels such as `2.1`, unless the two sides share them."""
    if predicted is None:
        return
    true, guessed = (
        {key for key in side.values if isinstance(key, str) and _FRACTION.fullmatch(key)}
        for side in (truth, predicted)
    )
    if len(true & guessed) * 4 < len(true | guessed):
        side, values = ("predicted", guessed) if len(guessed) >= len(true) else ("truth", true)
        raise InputError(
            "The labels in {side} are continuous numbers ({values}), not classes. If these are "
            "scores, give them with {option}.",
            side=SIDE_NAMES[side],
            values=format_some(sorted(values), 3),
            option=either_option("y_score"),
        )


def require_positive(samples: SingleLabel) -> None:
    """Refuse one column of scores that belongs to no class."""
    if samples.scores is not None and samples.scores.ndim == 1 and samples.positive is None:
        raise InputError(
            "One column of scores is one class's score, among {classes}. Name that class with "
            "--positive. If it is the score of whichever class was predicted, give it with "
            "{option}.",
            classes=format_some(samples.labels, 10),
            option=either_option("confidence"),
        )


def label_warnings(truth: Categorical, predicted: Categorical | None) -> Iterator[InputWarning]:
    """Check the labels of a single-label task."""
    yield from _list_warnings({*truth.values, *(predicted.values if predicted else ())})
    yield from _spelling_warnings(truth.values)
    yield from ignore_label_warnings(truth, predicted)
    if predicted is not None:
        yield from _mismatch_warnings(truth.values, predicted.values)


def ignore_label_warnings(
    truth: Categorical, predicted: Categorical | None = None
) -> Iterator[InputWarning]:
    """Look for -100, -1 or 255, which training code gives the samples that have no label."""
    numbers = {key for key in truth.values if isinstance(key, int)}
    classes = numbers - _USUAL_IGNORE_LABELS
    found = numbers - classes - set(() if predicted is None else predicted.values)
    # -1 beside 1 is a class, and so is 255 beside 0 alone or among hundreds.
    if not classes or min(classes) < 0 or (-100 not in found and len(classes) < 2):
        return
    if found := found - ({255} if max(classes) > 200 else set()):
        yield InputWarning(
            "ignore-label",
            "The true label {label} counts as a class. If it marks samples that have no label, add "
            "--ignore-label={label}.",
            label=min(found),
        )


def column_order_warnings(
    classes: Sequence[Key], seen: Sequence[Key], header: Sequence[Key] | None
) -> Iterator[InputWarning]:
    """Check columns of scores that were given their classes by position."""
    if header:
        evidence = Message(
            "The columns of scores ({columns}) are not named after the classes.",
            columns=format_some(header),
        )
    elif len(seen) < len(classes) and 0 not in seen and len(classes) > 2:
        evidence = Message("No label is 0.")
    else:
        return
    yield InputWarning(
        "score-columns",
        "{evidence} The columns are taken to stand for {classes} in that order. Otherwise list the "
        "classes with {option}.",
        evidence=evidence,
        classes=format_some(classes),
        option=either_option("labels"),
    )


def score_warnings(samples: SingleLabel) -> Iterator[InputWarning]:
    """Check the scores of a single-label task."""
    if samples.scores is None:
        return
    is_one_column = samples.scores.ndim == 1
    if is_one_column:
        yield from _range_warnings(samples)
    if len(samples.labels) == 2 and samples.positive is None:
        yield InputWarning(
            "positive-class",
            "Neither of {classes} is named as positive, so AP and ROC AUC are the means over both. "
            "Name one with --positive.",
            classes=format_some(samples.labels),
        )
    if len(samples) >= _MIN_SAMPLES:
        yield from (_one_column_warnings if is_one_column else _disagreement_warnings)(samples)


def multi_label_warnings(samples: Samples) -> Iterator[InputWarning]:
    yield from _range_warnings(samples)
    yield from _spelling_warnings(samples.labels)
    if len(samples) >= _MIN_SAMPLES and (samples.truth.sum(axis=1) == 1).all():
        yield InputWarning(
            "one-hot",
            "Every sample has exactly one true label, yet a column per class is judged as "
            "multi-label. For one matrix of all classes, add --single-label=True.",
        )


def mask_warnings(truth: Flags) -> Iterator[InputWarning]:
    """Look for a mask, in which neighbours are mostly equal both across and down."""
    share = truth.mean()
    by_chance = 2 * share * (1 - share)
    if min(truth.shape) < _MIN_MASK_SIDE or not by_chance:
        return
    if all(np.diff(truth, axis=axis).mean() <= by_chance / 3 for axis in (1, 0)):
        yield InputWarning(
            "masks-as-labels",
            "The truth was taken for {rows:,} samples with {columns:,} labels each, but looks like "
            "the pixels of one mask. {hint}",
            rows=truth.shape[0],
            columns=truth.shape[1],
            hint=MASKS_HINT,
        )


def _spelling_warnings(classes: Sequence[Key]) -> tuple[InputWarning, ...]:
    remedy = Message("To merge them, use --class-map.")
    return spelling_warnings(classes, Message("The input"), remedy)


def _list_warnings(labels: set[Key]) -> Iterator[InputWarning]:
    """Look for a label that is a list of other labels."""
    texts = set(map(str, labels))
    marked = [(text, found[0]) for text in sorted(texts) if (found := _LIST_SEPARATOR.search(text))]
    spaced = [(text, " ") for text in sorted(texts) if " " in text]
    for text, separator in marked + spaced:
        parts = [part.strip() for part in text.split(separator.strip() or None)]
        are_numbers = all(map(str.isdecimal, parts))
        if texts.issuperset(parts) or (are_numbers and not texts.isdisjoint(parts)):
            yield InputWarning(
                "label-lists",
                "The label {label!r} is made of other labels, and counts as a class of its own. "
                "For several labels per sample, add --label-separator={separator}.",
                label=text,
                separator=separator.strip() or " ",
            )
            return


def _mismatch_warnings(true: Sequence[Key], predicted: Sequence[Key]) -> Iterator[InputWarning]:
    """Give the likeliest reason, if any, why the two sides have different labels."""
    known, true_of = set(true), {_loose_spelling(key): key for key in true}
    unknown = [key for key in predicted if key not in known]
    if similar := [key for key in unknown if _loose_spelling(key) in true_of]:
        yield InputWarning(
            "similar-labels",
            "The predicted label {predicted!r} and the true label {truth!r} differ only in case, "
            "spaces or leading zeros, and count as two classes. Spell them alike if they are one.",
            predicted=similar[0],
            truth=true_of[_loose_spelling(similar[0])],
        )
    elif len(unknown) == len(predicted) and len(known) > 1:
        yield InputWarning(
            "disjoint-labels",
            "No predicted label ({predicted}) is among the true ones ({truth}). Check that both "
            "sides name the classes alike.",
            predicted=format_some(predicted),
            truth=format_some(true),
        )
    elif len(set(unknown)) > max(_MIN_SAMPLES, 4 * len(known)):
        yield InputWarning(
            "scores-as-labels",
            "There are {predicted:,} different predicted labels, for {truth:,} true ones. If they "
            "are scores, give them with {option}.",
            predicted=len(set(predicted)),
            truth=len(known),
            option=either_option("y_score"),
        )
    elif offset := _offset(true, predicted):
        yield InputWarning(
            "class-offset",
            "The true labels run from {first} to {last}, and the predicted ones from "
            "{first_predicted} to {last_predicted}. If the two sides count from different numbers, "
            "add {offset} to the predictions.",
            first=true[0],
            last=true[-1],
            first_predicted=predicted[0],
            last_predicted=predicted[-1],
            offset=offset,
        )


def _loose_spelling(key: Key) -> str:
    return "".join(str(key).casefold().split()).lstrip("0")


def _offset(true: Sequence[Key], predicted: Sequence[Key]) -> int:
    """Give 1 or -1 if one side's classes are exactly the other's, shifted, and else 0."""
    numbers = [key for key in predicted if isinstance(key, int)]
    shifts = (shift for shift in (1, -1) if [key + shift for key in numbers] == list(true))
    return next(shifts, 0) if len(true) > 1 else 0


def _range_warnings(samples: Samples) -> Iterator[InputWarning]:
    scores = samples.scores
    if scores is not None and samples.predicted is None and not are_probabilities(scores):
        yield InputWarning(
            "score-range",
            "The scores run from {low:g} to {high:g}, so the default threshold of {default} may "
            "not suit them. AP and ROC AUC are unaffected. Set --score: 0 for logits, 50 for "
            "percentages.",
            low=scores.min(),
            high=scores.max(),
            default=DEFAULT_SCORE,
        )


def _one_column_warnings(samples: SingleLabel) -> Iterator[InputWarning]:
    """Look for one column of scores that is not the positive class's."""
    position = samples.require_positive()
    scores, label = samples.class_scores(position), samples.labels[position]
    members = samples.members(position)
    are_all_high = scores.min() >= 0.5 and are_probabilities(scores)
    if are_all_high and samples.predicted is not None:
        chosen = samples.predicted == position
        if scores.max(where=~chosen, initial=0) > scores.min(where=chosen, initial=1):
            yield InputWarning(
                "score-is-confidence",
                "The scores are taken as those of the class {label!r}, yet none is under 0.5. If "
                "each is that of the predicted class, give them with {option}.",
                label=label,
                option=either_option("confidence"),
            )
            return
    elif are_all_high and _are_confident(scores[members]) and _are_confident(scores[~members]):
        yield InputWarning(
            "score-is-confidence",
            "The scores are taken as those of the class {label!r}, yet none is under 0.5, so all "
            "samples are predicted as that class. If each is the predicted class's score, give "
            "the predicted labels too, and the scores with {option}.",
            label=label,
            option=either_option("confidence"),
        )
        return
    some = slice(None, None, len(samples) // 100_000 + 1)
    inside, outside = scores[some][members[some]], scores[some][~members[some]]
    if min(len(inside), len(outside)) >= 10 and np.median(inside) < np.quantile(outside, 0.1):
        yield InputWarning(
            "positive-class",
            "Samples of the positive class {label!r} mostly have the lowest scores. If the scores "
            "are another class's, name it with --positive.",
            label=label,
        )


def _are_confident(scores: Floats) -> bool:
    return len(scores) >= 10 and bool(np.median(scores) > 0.7)


def _disagreement_warnings(samples: SingleLabel) -> Iterator[InputWarning]:
    """Look for columns of scores that mostly contradict the predicted labels."""
    if samples.predicted is None or samples.scores is None:
        return
    chosen = samples.scores[np.arange(len(samples)), samples.predicted]
    differing = int(np.count_nonzero(chosen < samples.scores.max(axis=1)))
    if differing * 2 > len(samples):
        yield InputWarning(
            "score-columns",
            "In {count:,} samples of {total:,} the predicted class does not have the best score. "
            "Check that the columns are in the order {classes}.",
            count=differing,
            total=len(samples),
            classes=format_some(samples.labels),
        )
