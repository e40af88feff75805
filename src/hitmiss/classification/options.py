"""The options of a classifier's evaluation."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from hitmiss.base.categorical import Key, to_key
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import N_, option, option_name
from hitmiss.formats.origin import PathLike
from hitmiss.inputs.options import (
    FOLDER,
    READING,
    CommonOptions,
    Score,
    checked_picture_folder,
    checked_score,
    declare,
    option_group,
)
from hitmiss.metrics.confusion import ordered_labels

_COLUMN = {"flag": (str, "COLUMN"), "panel": READING}


def _checked_label(keyword: str, label: Any) -> Key:
    try:
        return to_key(label)
    except ValueError as cause:
        raise InputError("{option}: {cause}", option=option(keyword), cause=cause) from None


def _checked_labels(labels: Any) -> list[Key]:
    ordered = ordered_labels(labels)
    if not ordered or len(set(map(str, ordered))) < len(ordered):
        raise InputError(
            "--labels must list each class once, not {labels}.", labels=format_some(ordered, 10)
        )
    return ordered


def _checked_separator(separator: Any) -> str:
    if not isinstance(separator, str) or not separator:
        raise InputError(
            "--label-separator cannot be {given!r}. Give the text between two labels, such as "
            "--label-separator={space}.",
            given=separator,
            space=" ",
        )
    return separator


@option_group
class LabelOptions(CommonOptions):
    """What applies to samples that have been read."""

    labels: Sequence[Key] | None = declare(
        None,
        "Every class, in the order of the matrix and of unnamed columns of scores.",
        check=_checked_labels,
    )
    positive: Key | None = declare(
        None,
        "The class that one column of scores and a threshold are about. Between two classes it is "
        "by default 1 or True.",
        flag=(str, "LABEL"),
        check=partial(_checked_label, "positive"),
        shared=True,
    )
    score: Score | None = declare(
        None,
        "The threshold, which overrides predicted labels: a number, or a dict of class to number. "
        "Where the predictions need one, it is by default 0.5 for probabilities, 0 for scores of "
        "both signs, and otherwise that of the best F-score.",
        check=checked_score,
    )
    raw_scores: bool = declare(
        False,
        "Use the scores as they are, such as an SVM's margins, and never take them for logits.",
        heading=N_("Scores are used as they are."),
    )
    single_label: bool = declare(
        False,
        "Columns of 0 and 1 are one-hot, and not several labels per sample.",
        heading=N_("Columns of 0 and 1 are read as one label per sample."),
    )
    multi_label: bool = declare(
        False,
        "Columns of 0 and 1 are several labels per sample, even if each row has just one.",
        heading=N_("Columns of 0 and 1 are read as several labels per sample."),
    )
    label_separator: str | None = declare(
        None,
        'The text between the labels of a sample that has several, such as " ".',
        flag=(str, "S"),
        check=_checked_separator,
        heading=N_("A sample's labels are split at {value!r}."),
    )
    ignore_label: Key | None = declare(
        None,
        "Leave out the samples with this true label, as well as those with -100.",
        flag=(str, "LABEL"),
        check=partial(_checked_label, "ignore_label"),
        heading=N_("Samples whose true label is {value} are left out."),
        setting=str,
    )
    keep_unlabelled: bool = declare(
        False,
        "Count the true label -100 as a class. By default it marks a sample without a label.",
        heading=N_("The true label -100 counts as a class."),
    )

    def checked(self) -> Self:
        if self.single_label and (self.multi_label or self.label_separator is not None):
            raise InputError(
                "--single-label says that a sample has one label, and {option} that it has "
                "several. Leave one out.",
                option=option_name("multi_label" if self.multi_label else "label_separator"),
            )
        return super().checked()

    def class_maps(self) -> dict[str, Any]:
        """Give the class maps in use by keyword, in the order in which they apply."""
        keywords = ("truth_class_map", "pred_class_map", "class_map")
        return {keyword: given for keyword in keywords if (given := getattr(self, keyword))}

    def class_spellings(self) -> set[str]:
        """List the ids and names of the declared classes, to find columns named after them."""
        names: Any = self.names or {}
        return {str(key) for key in (*(self.labels or ()), *names, *names.values())}


@option_group
class ColumnOptions(CommonOptions):
    """Which column of a table holds what. Columns with usual names are found without these."""

    truth_column: str | Sequence[str] | None = declare(
        None, "The column of true labels; for multi-label, a 0/1 column per class: a,b.", **_COLUMN
    )
    pred_column: str | Sequence[str] | None = declare(
        None, "The column of predicted labels, or a 0/1 column per class.", **_COLUMN
    )
    score_columns: str | Sequence[str] | None = declare(
        None,
        'The positive class\'s column of scores, or one per class: names, or a pattern like "p_*".',
        **_COLUMN,
    )
    confidence_column: str | None = declare(
        None, "The column with the score of whichever class was predicted.", **_COLUMN
    )
    weight_column: str | None = declare(
        None, "The column that says how much each row counts.", **_COLUMN
    )
    id_column: str | None = declare(
        None, "The column of the samples' ids, on which two tables join.", **_COLUMN
    )

    def chosen_columns(self) -> dict[str, Any]:
        """Give the columns that the user named, by the option's keyword."""
        own = ColumnOptions.declarations().keys() - CommonOptions.declarations().keys()
        return {name: value for name, value in self.given().items() if name in own}


@option_group
class ClassificationOptions(ColumnOptions, LabelOptions):
    """Every option of `evaluate_classification` and its command."""

    images: PathLike | None = declare(
        None,
        "The folder of the samples' images, named like their ids, for pictures in reports.",
        flag=FOLDER,
        panel=READING,
        check=checked_picture_folder,
    )
    matrix: bool = declare(False, "The input is a ready-made confusion matrix.", panel=READING)
    rows: str | None = declare(
        None,
        "What that matrix's rows are: truth (the default) or predicted.",
        flag=(str, "AXIS"),
        panel=READING,
    )
