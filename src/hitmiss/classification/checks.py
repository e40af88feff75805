"""Mistakes in a classifier's input that would otherwise be scored without a word."""

import re
from collections.abc import Sequence

import numpy as np

from hitmiss.base.arrays import Flags, Floats
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option, option_name
from hitmiss.base.names import spelling_warnings
from hitmiss.classification.classes import classes_option, confidence_option, scores_option
from hitmiss.classification.samples import DEFAULT_SCORE, Samples, SingleLabel
from hitmiss.formats.classification.columns import FOR_MASKS
from hitmiss.metrics.calibration import are_probabilities

_FRACTION = re.compile(r"[-+]?[0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?|[-+]?[0-9]+[eE]-[0-9]+")
_LIST_SEPARATOR = re.compile(r"\s*[,;|，；、]\s*")

# With fewer samples than this, a suspicious pattern may well be chance.
_TELLING_ROWS = 30
_MIN_MASK_SIDE = 16


def refuse_scores_as_labels(truth: Categorical, predicted: Categorical | None) -> None:
    """Text such as `2.1` is a class only if the two sides share such labels."""
    if predicted is None:
        return
    true, guessed = (
        {key for key in side.values if isinstance(key, str) and _FRACTION.fullmatch(key)}
        for side in (truth, predicted)
    )
    if len(true & guessed) * 4 < len(true | guessed):
        side, values = ("predicted", guessed) if len(guessed) >= len(true) else ("true", true)
        raise InputError(
            f"The {side} labels hold continuous numbers ({format_some(sorted(values), 3)}), not "
            f"classes. If these are scores, give them with {scores_option()}."
        )


def require_positive(samples: SingleLabel) -> None:
    if samples.scores is not None and samples.scores.ndim == 1 and samples.positive is None:
        raise InputError(
            f"One column of scores is one class's score, among {format_some(samples.labels, 10)}. "
            f"Name that class with {option('positive')}. If it is the score of whichever class was "
            f"predicted, give it with {confidence_option()}."
        )


def label_warnings(truth: Categorical, predicted: Categorical | None) -> list[InputWarning]:
    warnings = _list_warnings({*truth.values, *(predicted.values if predicted else ())})
    warnings += _spelling_warnings(truth.values)
    warnings += mark_warnings(truth, predicted)
    if predicted is None:
        return warnings
    true, guessed = set(truth.values), set(predicted.values)
    plainly = {_plainly(key): key for key in truth.values}
    twins = [key for key in predicted.values if key not in true and _plainly(key) in plainly]
    if twins:
        message = (
            f"The predicted label {twins[0]!r} and the true label {plainly[_plainly(twins[0])]!r} "
            "differ only in case, spaces or leading zeros, and count as two classes. Spell them "
            "alike if they are one."
        )
        warnings.append(InputWarning("similar-labels", message))
    elif true.isdisjoint(guessed) and len(true) > 1:
        message = (
            f"No predicted label ({format_some(predicted.values)}) is among the true ones "
            f"({format_some(truth.values)}). Check that both sides name the classes alike."
        )
        warnings.append(InputWarning("disjoint-labels", message))
    elif len(guessed - true) > max(_TELLING_ROWS, 4 * len(true)):
        message = (
            f"There are {len(guessed):,} different predicted labels, for {len(true):,} true ones. "
            f"If they are scores, give them with {scores_option()}."
        )
        warnings.append(InputWarning("scores-as-labels", message))
    elif offset := _offset(truth.values, predicted.values):
        message = (
            f"The true labels run from {truth.values[0]} to {truth.values[-1]}, and the predicted "
            f"ones from {predicted.values[0]} to {predicted.values[-1]}. If the two sides count "
            f"from different numbers, add {offset} to the predictions."
        )
        warnings.append(InputWarning("class-offset", message))
    return warnings


def column_order_warnings(
    classes: Sequence[Key], seen: Sequence[Key], header: Sequence[Key] | None
) -> list[InputWarning]:
    """For columns of scores that were given their classes by position."""
    if header:
        cause = f"The columns of scores ({format_some(header)}) are not named after the classes"
    elif len(seen) < len(classes) and 0 not in seen and len(classes) > 2:
        cause = "No label is 0"
    else:
        return []
    message = (
        f"{cause}, and the columns are taken to stand for {format_some(classes)} in that order. "
        f"Otherwise list the classes with {classes_option()}."
    )
    return [InputWarning("score-columns", message)]


def score_warnings(samples: SingleLabel) -> list[InputWarning]:
    if samples.scores is None:
        return []
    warnings = _range_warnings(samples) if samples.scores.ndim == 1 else []
    if len(samples.labels) == 2 and samples.positive is None:
        message = (
            f"Neither of {format_some(samples.labels)} is named as positive, so AP and ROC AUC are "
            f"the means over both. Name one with {option('positive')}."
        )
        warnings.append(InputWarning("positive-class", message))
    if len(samples) >= _TELLING_ROWS:
        one_column = samples.scores.ndim == 1
        warnings += _one_column_warnings(samples) if one_column else _disagreement_warnings(samples)
    return warnings


def multi_label_warnings(samples: Samples) -> list[InputWarning]:
    warnings = [*_range_warnings(samples), *_spelling_warnings(samples.labels)]
    if len(samples) >= _TELLING_ROWS and (samples.truth.sum(axis=1) == 1).all():
        message = (
            "Every sample has exactly one true label, yet a column per class is judged as "
            f"multi-label. For one matrix of all classes, add {option('single_label', True)}."
        )
        warnings.append(InputWarning("one-hot", message))
    return warnings


def mask_warnings(truth: Flags) -> list[InputWarning]:
    """In a mask, neighbouring pixels are mostly equal both across and down. Labels are not."""
    share = truth.mean()
    by_chance = 2 * share * (1 - share)
    if min(truth.shape) < _MIN_MASK_SIDE or not by_chance:
        return []
    if any(np.diff(truth, axis=axis).mean() > by_chance / 3 for axis in (1, 0)):
        return []
    message = (
        f"The truth was taken for {truth.shape[0]:,} samples with {truth.shape[1]:,} labels each, "
        f"but looks like the pixels of one mask. {FOR_MASKS}"
    )
    return [InputWarning("masks-as-labels", message)]


def mark_warnings(truth: Categorical, predicted: Categorical | None) -> list[InputWarning]:
    """Training code marks samples without a label by -100, -1 or 255."""
    numbers = {key for key in truth.values if isinstance(key, int)}
    classes = numbers - {-100, -1, 255}
    marks = numbers - classes - set(() if predicted is None else predicted.values)
    # -1 beside 1 is a class, and so is 255 beside 0 alone or among hundreds.
    if not classes or min(classes) < 0 or (-100 not in marks and len(classes) < 2):
        return []
    if not (marks := marks - ({255} if max(classes) > 200 else set())):
        return []
    message = (
        f"The true label {min(marks)} counts as a class. If it marks samples that have no label, "
        f"add {option('ignore_label', min(marks))}."
    )
    return [InputWarning("ignore-label", message)]


def _spelling_warnings(classes: Sequence[Key]) -> tuple[InputWarning, ...]:
    return spelling_warnings(classes, "The input", f"To merge them, use {option('class_map')}.")


def _list_warnings(labels: set[Key]) -> list[InputWarning]:
    texts = set(map(str, labels))
    marked = [(text, found[0]) for text in sorted(texts) if (found := _LIST_SEPARATOR.search(text))]
    spaced = [(text, " ") for text in sorted(texts) if " " in text]
    lists = [
        (text, separator.strip() or " ")
        for text, separator in marked + spaced
        if _is_list([part.strip() for part in text.split(separator.strip() or None)], texts)
    ]
    if not lists:
        return []
    label, separator = lists[0]
    message = (
        f"The label {label!r} is made of other labels, and counts as a class of its own. For "
        f"several labels per sample, add {option('label_separator', separator)}."
    )
    return [InputWarning("label-lists", message)]


def _is_list(parts: list[str], labels: set[str]) -> bool:
    return labels.issuperset(parts) or (
        all(map(str.isdecimal, parts)) and not labels.isdisjoint(parts)
    )


def _plainly(key: Key) -> str:
    return "".join(str(key).casefold().split()).lstrip("0")


def _offset(true: Sequence[Key], guessed: Sequence[Key]) -> int:
    """1 or -1 if one side's classes are exactly the other's, shifted."""
    numbers = [key for key in guessed if isinstance(key, int)]
    shifts = (shift for shift in (1, -1) if [key + shift for key in numbers] == list(true))
    return next(shifts, 0) if len(true) > 1 else 0


def _range_warnings(samples: Samples) -> list[InputWarning]:
    scores = samples.scores
    if scores is None or samples.predicted is not None or are_probabilities(scores):
        return []
    message = (
        f"The scores run from {scores.min():g} to {scores.max():g}, so the default threshold of "
        f"{DEFAULT_SCORE} may not suit them. AP and ROC AUC are unaffected. Set "
        f"{option_name('score')}: 0 for logits, 50 for percentages."
    )
    return [InputWarning("score-range", message)]


def _one_column_warnings(samples: SingleLabel) -> list[InputWarning]:
    position = samples.require_positive()
    scores, label = samples.class_scores(position), samples.labels[position]
    if samples.predicted is not None and scores.min() >= 0.5 and are_probabilities(scores):
        chosen = samples.predicted == position
        if scores.max(where=~chosen, initial=0) > scores.min(where=chosen, initial=1):
            message = (
                f"The scores are taken as those of the class {label!r}, yet none is under 0.5. If "
                f"each is that of the predicted class, give them with {confidence_option()}."
            )
            return [InputWarning("score-is-confidence", message)]
    if samples.predicted is None and _are_all_confident(scores, samples.members(position)):
        message = (
            f"The scores are taken as those of the class {label!r}, yet none is under 0.5, so all "
            "samples are predicted as that class. If each is the predicted class's score, give "
            f"the predicted labels too, and the scores with {confidence_option()}."
        )
        return [InputWarning("score-is-confidence", message)]
    stride = len(samples) // 100_000 + 1
    scores, members = scores[::stride], samples.truth[::stride] == position
    inside, outside = scores[members], scores[~members]
    if min(len(inside), len(outside)) < 10 or np.median(inside) >= np.quantile(outside, 0.1):
        return []
    message = (
        f"Samples of the positive class {label!r} mostly have the lowest scores. If the scores are "
        f"another class's, name it with {option('positive')}."
    )
    return [InputWarning("positive-class", message)]


def _are_all_confident(scores: Floats, members: Flags) -> bool:
    """Whether both classes have scores from 0.5 up to nearly 1."""
    if scores.min() < 0.5 or not are_probabilities(scores):
        return False
    return all(
        len(own) >= 10 and np.median(own) > 0.7 for own in (scores[members], scores[~members])
    )


def _disagreement_warnings(samples: SingleLabel) -> list[InputWarning]:
    if samples.predicted is None or samples.scores is None:
        return []
    chosen = samples.scores[np.arange(len(samples)), samples.predicted]
    differing = int(np.count_nonzero(chosen < samples.scores.max(axis=1)))
    if differing * 2 <= len(samples):
        return []
    message = (
        f"In {counted(differing, 'sample')} of {len(samples):,} the predicted class does not have "
        f"the best score. Check that the columns are in the order {format_some(samples.labels)}."
    )
    return [InputWarning("score-columns", message)]
