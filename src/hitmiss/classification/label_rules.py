"""What changes the labels and scores before they are evaluated, by an option or by a decision.

In this order: one-hot columns, ignored labels, lists of labels, logits, and the class maps.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Flags, first_row
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option_name
from hitmiss.classification.checks import MIN_SAMPLES
from hitmiss.classification.class_maps import Changed, apply_class_maps, without_classes
from hitmiss.classification.classes import (
    SIDE_NAMES,
    DeclaredClasses,
    class_positions,
    classes_by_name,
    classes_by_position,
    classes_of_flags,
    require_column_per_class,
    unique_labels,
)
from hitmiss.classification.options import LabelOptions
from hitmiss.classification.scales import (
    are_distributions,
    are_logits,
    sigmoid,
    softmax,
    suits_probabilities,
)
from hitmiss.formats.classification.columns import UNLABELLED, SampleColumns, split_labels
from hitmiss.formats.tables.cells import is_number

MAX_LABEL_CELLS = 2_000_000_000

_RULES = ("single_label", "ignore_label", "label_separator")


def apply_label_rules(
    columns: SampleColumns, declared: DeclaredClasses, *, in_training: bool = False
) -> Changed:
    """Apply every rule, and add the options and the decisions to the columns' settings."""
    options = declared.options
    columns, declared = apply_batch_rules(columns, declared)
    columns = _with_probabilities(columns, options)
    columns, declared = apply_class_maps(columns, declared, in_training=in_training)
    if columns.ignored is not None and not len(columns.truth):
        given = ["ignore_label"] * (options.ignore_label is not None) + list(options.class_maps())
        if not given:
            raise InputError("Every true label is -100, which marks a sample without a label.")
        raise InputError(
            "No sample is left after {options}.", options=", ".join(map(option_name, given))
        )
    return columns.with_settings(**options.settings()), declared


def apply_batch_rules(columns: SampleColumns, declared: DeclaredClasses) -> Changed:
    """Apply the rules that change the form of the labels. They need no other batch."""
    options = declared.options
    if not options.single_label and is_one_hot(columns, options):
        columns, declared = _decode_one_hot(columns.with_settings(one_hot=True), declared)
    elif options.single_label:
        columns, declared = _decode_one_hot(columns, declared)
    truth = columns.truth
    if isinstance(truth, Categorical) and UNLABELLED in truth.values and drops_unlabelled(declared):
        columns = columns.without_truths([UNLABELLED])
        if str(options.ignore_label) != str(UNLABELLED):
            columns = columns.with_settings(unlabelled=UNLABELLED)
    if options.ignore_label is not None:
        columns, declared = _ignore_label(columns, declared, options.ignore_label)
    if options.label_separator is not None and len(columns.truth):
        columns = _split_label_lists(columns, declared, options.label_separator)
    return columns, declared


def changes_labels(options: LabelOptions) -> bool:
    return bool(options.class_maps()) or not options.given().keys().isdisjoint(_RULES)


def drops_unlabelled(declared: DeclaredClasses) -> bool:
    """Whether -100 marks a sample without a label: unless the user has made it a class."""
    options = declared.options
    mapped = (key for class_map in options.class_maps().values() for key in class_map)
    return not options.keep_unlabelled and UNLABELLED not in (*(declared.classes or ()), *mapped)


def dropped_truths(declared: DeclaredClasses) -> set[str]:
    """List every way to write the true labels whose samples are left out."""
    options = declared.options
    own, shared = (options.class_maps().get(name, {}) for name in ("truth_class_map", "class_map"))
    dropped = [old for old, new in shared.items() if new is None]
    dropped += [old for old, new in own.items() if new is None or new in dropped]
    dropped += [] if options.ignore_label is None else [options.ignore_label]
    dropped += [UNLABELLED] * drops_unlabelled(declared)
    return {text for label in dropped for text in declared.spellings(label)}


def is_one_hot(columns: SampleColumns, options: LabelOptions) -> bool:
    """Whether the truth has one label in each row, and the model chooses among the classes."""
    truth, predicted, scores = columns.truth, columns.predicted, columns.scores
    if options.multi_label or not isinstance(truth, np.ndarray):
        return False
    if scores is None or scores.shape != truth.shape or truth.shape[1] < 2:
        return False
    # One threshold for many classes, with none of them positive, asks for several labels.
    if isinstance(options.score, float) and options.positive is None and truth.shape[1] > 2:
        return False
    sides = (side for side in (truth, predicted) if isinstance(side, np.ndarray))
    if not all((side.sum(axis=1) == 1).all() for side in sides):
        return False
    # Logits suit both kinds of task, so there the truth alone must show it.
    return are_distributions(scores) or (are_logits(scores) and len(truth) >= MIN_SAMPLES)


def _with_probabilities(columns: SampleColumns, options: LabelOptions) -> SampleColumns:
    """Turn rows of logits into probabilities. One column stays as it is, and is cut at 0."""
    scores = columns.scores
    if options.raw_scores or scores is None or scores.ndim == 1 or not are_logits(scores):
        return columns
    if not suits_probabilities(options.score):
        return columns.with_settings(scores_from="margins")
    transform = softmax if isinstance(columns.truth, Categorical) else sigmoid
    return replace(columns, scores=transform(scores)).with_settings(scores_from=transform.__name__)


def _decode_one_hot(columns: SampleColumns, declared: DeclaredClasses) -> Changed:
    truth, predicted = columns.truth, columns.predicted
    if not isinstance(truth, Categorical):
        classes = classes_of_flags(columns.headers.get("truth", ()), truth.shape[1], declared)
        truth = _marked_classes(truth, classes, "truth")
        # Unnamed columns of scores follow the truth's.
        declared = declared if declared.classes else declared.with_options(labels=classes)
    if isinstance(predicted, np.ndarray):
        named = classes_by_name(columns.headers.get("predicted"), truth.values, declared.names)
        classes = named or declared.classes or classes_by_position(truth.values, predicted.shape[1])
        predicted = _marked_classes(predicted, classes, "predicted")
    headers = {side: header for side, header in columns.headers.items() if side == "scores"}
    return replace(columns, truth=truth, predicted=predicted, headers=headers), declared


def _marked_classes(flags: Flags, classes: list[Key], side: str) -> Categorical:
    require_column_per_class(side, flags.shape[1], classes)
    if ((marks := flags.sum(axis=1)) != 1).any():
        row = first_row(marks != 1)
        raise InputError(
            "The sample at index {row} has {labels} in {side}, but --single-label=True needs "
            "exactly one. Correct it, or leave that out.",
            row=row,
            labels=counted(marks[row], "label"),
            side=SIDE_NAMES[side],
        )
    return Categorical(flags.argmax(axis=1), tuple(classes))


def _ignore_label(columns: SampleColumns, declared: DeclaredClasses, label: Key) -> Changed:
    truth = columns.truth
    if not isinstance(truth, Categorical):
        raise InputError(
            "--ignore-label leaves out samples by their one true label, but the truth has a column "
            "per class. To drop a class, use --class-map."
        )
    spellings = declared.spellings(label)
    ignored = [key for key in truth.values if str(key) in spellings]
    if not ignored and not is_number(str(label)):
        warning = InputWarning(
            "unused-label",
            "No true label is {label!r}, so --ignore-label leaves nothing out. The labels are "
            "{labels}.",
            label=label,
            labels=format_some(truth.values, 10),
        )
        columns = columns.with_warnings([warning])
    return without_classes(columns, declared, ignored)


def _split_label_lists(
    columns: SampleColumns, declared: DeclaredClasses, separator: str
) -> SampleColumns:
    """Turn cells that list labels into a column of flags per class."""
    if not (cells := columns.single_labels()):
        return columns
    lists = {
        side: [declared.ids_of(split_labels(cell, separator)) for cell in column.values]
        for side, column in cells.items()
    }
    used = {side: [key for labels in lists[side] for key in labels] for side in lists}
    classes = declared.classes or _classes_of_lists(columns, declared, used)
    if not 0 < len(columns.truth) * len(classes) <= MAX_LABEL_CELLS:
        raise InputError(
            "The lists hold {labels:,} different labels for {samples:,} samples, and their product "
            "must be 1 to {limit:,}. Check --label-separator.",
            labels=len(classes),
            samples=len(columns.truth),
            limit=MAX_LABEL_CELLS,
        )
    flags: dict[str, Any] = {}
    for side, listed in lists.items():
        of_cell = np.zeros((len(listed), len(classes)), bool)
        codes = np.repeat(np.arange(len(listed)), list(map(len, listed)))
        of_cell[codes, class_positions(used[side], classes, SIDE_NAMES[side])] = True
        flags[side] = of_cell[cells[side].codes]
    headers = {**columns.headers, **dict.fromkeys(flags, tuple(classes))}
    return replace(columns, **flags, headers=headers)


def _classes_of_lists(
    columns: SampleColumns, declared: DeclaredClasses, used: Mapping[str, list[Key]]
) -> list[Key]:
    """Give the classes of a side that has a column per class, or else the labels that occur."""
    classes = unique_labels(*(encode(keys, side) for side, keys in used.items()))
    for side, width in columns.widths().items():
        named = classes_by_name(columns.headers.get(side), classes, declared.names)
        return named or classes_by_position(classes, width)
    return classes
