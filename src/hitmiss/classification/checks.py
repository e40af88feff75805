"""Mistakes in a classifier's labels that would otherwise be scored without a word."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from hitmiss.base.arrays import Array, Flags
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import Message
from hitmiss.base.names import spelling_warnings
from hitmiss.classification.classes import SIDE_NAMES, either_option
from hitmiss.classification.samples import SingleLabel
from hitmiss.formats.classification.columns import MASKS_HINT
from hitmiss.metrics.chance import BEYOND_CHANCE, agreement_surprise, count_surprise

MIN_SAMPLES = 30
"""With fewer samples, a suspicious pattern may well be chance."""

_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?|[-+]?[0-9]+[eE]-[0-9]+")
_LIST_SEPARATOR = re.compile(r"\s*[,;|，；、]\s*")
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


def label_warnings(
    truth: Categorical, predicted: Categorical | None, repeats: Array | None, has_columns: bool
) -> Iterator[InputWarning]:
    """Check the labels of a single-label task, whose classes the user has not listed.

    `repeats` says for how many samples each row stands, if not for one. `has_columns` says that
    each class has a column of scores.
    """
    yield from _list_warnings({*truth.values, *(predicted.values if predicted else ())})
    if predicted is None:
        # With a column of its own, -1 is a class.
        yield from ignore_label_warnings(truth.values, [-1] if has_columns else [])
        return
    samples = len(truth) if repeats is None else repeats.sum()
    # Beside 0 and 1, -1 may be a class that a weak model never answers.
    if truth.values != (-1, 0, 1) or _marks_no_label(truth, predicted, repeats):
        yield from ignore_label_warnings(truth.values, predicted.values)
    if warning := (
        _spelling_mismatch(truth.values, predicted.values)
        or _offset_warning(truth, predicted, repeats)
        or _foreign_labels_warning(truth, predicted, samples)
    ):
        yield warning


def _marks_no_label(truth: Categorical, predicted: Categorical, repeats: Array | None) -> bool:
    """Whether the model is good on the labels 0 and 1, and does not set the label -1 apart."""
    true, answers = (side.positions_in([0, 1]) + 1 for side in (truth, predicted))
    weights = np.ones(len(true)) if repeats is None else repeats
    counted = (true > 0) * weights
    if not counted.any() or np.average(true == answers, weights=counted) <= 0.7:
        return False
    marked, usual = (np.bincount(answers, part, 3) for part in (weights - counted, counted))
    # A class of its own may always be taken for one neighbour. Unlabelled samples are a mixture.
    is_one_sided = count_surprise(marked, marked.sum(), usual / usual.sum()) > BEYOND_CHANCE
    if (is_one_sided & (marked == marked.sum())).any():
        return False
    return agreement_surprise(true, answers, counted) > BEYOND_CHANCE


def ignore_label_warnings(
    true: Sequence[Key], predicted: Sequence[Key] = ()
) -> Iterator[InputWarning]:
    """Look for -1 or 255, which training code gives the samples that have no label."""
    classes = {key for key in true if isinstance(key, int)} - {-1, 255}
    # -1 beside 1 is a class, and so is 255 beside 0 alone or among hundreds.
    if len(classes) < 2 or min(classes) < 0:
        return
    marks = {-1} if max(classes) > 200 else {-1, 255}
    if found := marks.intersection(true).difference(predicted):
        yield InputWarning(
            "ignore-label",
            "The true label {label} counts as a class. If it marks samples that have no label, add "
            "--ignore-label={label}.",
            label=min(found),
        )


def multi_label_warnings(truth: Flags, has_names: bool) -> Iterator[InputWarning]:
    """Look for columns that are one-hot or, unless they have names, the pixels of a mask."""
    if len(truth) >= MIN_SAMPLES and (truth.sum(axis=1) == 1).all():
        yield InputWarning(
            "one-hot",
            "Every sample has exactly one true label, yet a column per class is judged as "
            "multi-label. For one matrix of all classes, add --single-label=True.",
        )
    by_chance = 2 * truth.mean() * (1 - truth.mean())
    if has_names or min(truth.shape) < _MIN_MASK_SIDE or not by_chance:
        return
    # In a mask, neighbours are mostly equal both across and down.
    if all(np.diff(truth, axis=axis).mean() <= by_chance / 3 for axis in (1, 0)):
        yield InputWarning(
            "masks-as-labels",
            "The truth was taken for {rows:,} samples with {columns:,} labels each, but looks like "
            "the pixels of one mask. {hint}",
            rows=truth.shape[0],
            columns=truth.shape[1],
            hint=MASKS_HINT,
        )


def class_spelling_warnings(classes: Sequence[Key]) -> tuple[InputWarning, ...]:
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


def _spelling_mismatch(true: Sequence[Key], predicted: Sequence[Key]) -> InputWarning | None:
    known, true_of = set(true), {_loose_spelling(key): key for key in true}
    similar = [key for key in predicted if key not in known and _loose_spelling(key) in true_of]
    letters = "".join(key for key in true if isinstance(key, str) and len(key) == 1)
    if letters not in (letters.lower(), letters.upper()):
        # Among characters of both cases, `a` is another class than `A`.
        similar = [key for key in similar if len(str(key)) > 1]
    if not similar:
        return None
    return InputWarning(
        "similar-labels",
        "The predicted label {predicted!r} and the true label {truth!r} differ only in spelling, "
        "and count as two classes. If they are one, rename it with --pred-class-map.",
        predicted=similar[0],
        truth=true_of[_loose_spelling(similar[0])],
    )


def _loose_spelling(key: Key) -> str:
    text = "".join(str(key).casefold().split())
    return (text.rstrip(".。") or text).lstrip("0")


def _offset_warning(
    truth: Categorical, predicted: Categorical, repeats: Array | None
) -> InputWarning | None:
    """Look for numbers that are the truth's, and agree with it, only when shifted by one."""
    known, numbers = set(truth.values), [key for key in predicted.values if type(key) is int]
    if len(numbers) < len(predicted.values) or known.issuperset(numbers):
        return None
    for shift in (1, -1):
        shifted = Categorical(predicted.codes, tuple(key + shift for key in numbers))
        if not known.issuperset(shifted.values):
            continue
        positions = shifted.positions_in(truth.values)
        right = [positions == truth.codes, predicted.positions_in(truth.values) == truth.codes]
        if_shifted, as_given = np.average(right, axis=1, weights=repeats)
        surprise = agreement_surprise(truth.codes, positions, repeats)
        if surprise > BEYOND_CHANCE and if_shifted > as_given:
            return InputWarning(
                "label-offset",
                "The true labels run from {first} to {last}, and the predicted ones from "
                "{first_predicted} to {last_predicted}. They agree far better with {shift:+} on "
                "each prediction. If the sides count from different numbers, give --pred-class-map "
                "each predicted number with its true one.",
                first=truth.values[0],
                last=truth.values[-1],
                first_predicted=numbers[0],
                last_predicted=numbers[-1],
                shift=shift,
            )
    return None


def _foreign_labels_warning(
    truth: Categorical, predicted: Categorical, samples: float
) -> InputWarning | None:
    """Look for predictions that are mostly none of the truth's classes, and not by chance."""
    known = set(truth.values)
    unknown = [key for key in predicted.values if key not in known]
    are_numbers = all(isinstance(key, int) for key in unknown)
    could_be_scores = len(known) <= 2 and len(unknown) > MIN_SAMPLES and are_numbers
    if could_be_scores and np.mean(predicted.positions_in(truth.values) < 0) > 0.5:
        return InputWarning(
            "scores-as-labels",
            "There are {predicted:,} different predicted labels, for {truth:,} true ones. If "
            "they are scores, give them with {option}.",
            predicted=len(predicted.values),
            truth=len(known),
            option=either_option("y_score"),
        )
    if len(unknown) < len(predicted.values) or len(known) < 2:
        return None
    # A few samples, or a model with few answers, may miss the truth's classes by chance.
    has_enough = samples >= max(MIN_SAMPLES, 5 * len(known)) and len(unknown) > len(known) / 2
    numbered = [{str(key)[-1:].isdecimal() for key in side} for side in (known, unknown)]
    if not has_enough and not numbered[0].isdisjoint(numbered[1]):
        return None
    return InputWarning(
        "disjoint-labels",
        "No predicted label ({predicted}) is among the true ones ({truth}). Give --pred-class-map "
        "each predicted label with its true name.",
        predicted=format_some(predicted.values),
        truth=format_some(truth.values),
    )
