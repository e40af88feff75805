"""The entry point for classifiers, which takes arrays, files, a data frame or a matrix."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import InputError, announce
from hitmiss.base.options import option, option_name
from hitmiss.base.progress import shows_progress
from hitmiss.classification.arrays import Keywords, read_arrays
from hitmiss.classification.assemble import assemble
from hitmiss.classification.checks import mark_notices
from hitmiss.classification.classes import Declared, relabelled
from hitmiss.classification.images import with_images
from hitmiss.classification.label_rules import LabelRules
from hitmiss.classification.ready_made import totals_of_matrix
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import DEFAULT_SCORE
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.formats.options import Names
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.results.result import Score

if TYPE_CHECKING:
    from hitmiss.formats.class_map import ClassMap

_KEYWORDS = Keywords("y_true", "y_pred", "y_score")


@shows_progress("Evaluating")
def evaluate_classification(
    y_true: Any,
    y_pred: Any = None,
    y_score: Any = None,
    *,
    confidence: Any = None,
    positive: Key | None = None,
    labels: Sequence[Key] | None = None,
    sample_weight: Any = None,
    ids: Any = None,
    names: Names | None = None,
    score: Score | None = None,
    beta: float = 1.0,
    ignore_label: Key | None = None,
    single_label: bool = False,
    label_separator: str | None = None,
    class_map: "ClassMap | None" = None,
    images: "str | os.PathLike[str] | None" = None,
    truth_column: str | Sequence[str] | None = None,
    pred_column: str | Sequence[str] | None = None,
    score_columns: str | Sequence[str] | None = None,
    confidence_column: str | None = None,
    weight_column: str | None = None,
    id_column: str | None = None,
    matrix: bool = False,
    rows: str | None = None,
    encoding: str = "utf-8",
) -> ClassificationResult:
    """Evaluate a binary, multi-class or multi-label classifier.

    Args:
        y_true: The true labels, (N,); for several labels per sample, 0 and 1 in (N, classes) or
            a set each. Or a file, or a folder with a folder per class; or, alone, a table with
            both sides or a `ConfusionMatrix`.
        y_pred: The predicted labels, in the same form; or a file of labels or scores.
        y_score: The positive class's score, (N,), or one per class, (N, classes). Without
            `y_pred` the prediction is the best class, or else what reaches `score`.
        confidence: The score of whichever class was predicted, (N,).
        positive: The class that one column of scores and a threshold are about. Between two
            classes it is by default 1 or True.
        labels: Every class, in the order of the matrix and of unnamed columns of scores.
        sample_weight: How much each sample counts, (N,).
        ids: What `examples`, `outcomes` and `slice` call each sample; by default its row, from 0.
        names: Class id to name, a list of names for the ids 0, 1, 2..., or a file of them.
        score: The threshold, which overrides `y_pred`: a number, or class to number. Where the
            predictions need one, it is by default 0.5.
        beta: How much more recall matters than precision in the F-score.
        ignore_label: Samples with this true label, such as -100, are left out.
        single_label: Whether columns of 0 and 1 are one-hot, and not several labels per sample.
        label_separator: The text between the labels of a sample that has several, such as `" "`.
        class_map: Old class name to new name, or a file of that. Classes with one new name merge,
            and their scores add up. None drops a class, and the samples that have it.
        images: The folder of the samples' images, for pictures in reports. A sample's id is its
            file's name, with or without the extension. A folder per class needs none.
        truth_column: A table's column of true labels; for multi-label, a 0/1 column per class.
            Columns with usual names are found without this keyword and the next five.
        pred_column: The same for predicted labels.
        score_columns: The positive class's column of scores, or one per class: a list, names
            with commas between them, or a pattern such as `"p_*"`.
        confidence_column: The column with the score of whichever class was predicted.
        weight_column: The column that says how much each row counts.
        id_column: The column of the samples' ids, on which two tables join.
        matrix: Whether `y_true` is a ready-made confusion matrix: a file, or a square array.
        rows: Whether that matrix's rows are the `"truth"` (the default) or the `"predicted"`.
        encoding: That of text files without a byte-order mark, such as `"gbk"`.

    Returns:
        The result. Print it for the report, or ask it for `summary`, `confusion()` and more.

    Raises:
        InputError: The input cannot be evaluated. The message gives place, cause and remedy.

    Examples:
        >>> result = evaluate_classification([0, 0, 1, 1], y_score=[0.1, 0.6, 0.4, 0.9])
        >>> result.summary["roc_auc"], result.confusion().counts.tolist()
        (0.75, [[1, 1], [1, 1]])
    """
    declared = declare(labels, names, positive, encoding)
    rules = LabelRules.checked(ignore_label, single_label, label_separator, class_map, encoding)
    arrays = {"y_pred": y_pred, "y_score": y_score, "confidence": confidence}
    arrays |= {"sample_weight": sample_weight, "ids": ids}
    choices: dict[str, Any] = {"truth_column": truth_column, "pred_column": pred_column}
    choices |= {"score_columns": score_columns, "confidence_column": confidence_column}
    choices |= {"weight_column": weight_column, "id_column": id_column}
    if matrix or isinstance(y_true, ConfusionMatrix):
        _refuse(arrays | choices | rules.given | {"images": images}, "a ready-made matrix")
        totals, notices = totals_of_matrix(y_true, rows, declared, encoding)
        result = ClassificationResult(_source=totals, _score=score, beta=beta, warnings=notices)
    else:
        _refuse({"rows": rows}, f"labels or scores, only with {option('matrix', True)}")
        columns = _read(y_true, arrays, choices, declared, rules, encoding)
        if images is not None:
            columns = with_images(columns, Path(images))
        result = evaluate_columns(columns, declared, rules, score=score, beta=beta)
    announce(result.warnings)
    return result


def declare(labels: Any, names: Names | None, positive: Any, encoding: str = "utf-8") -> Declared:
    if names is None:
        return Declared.checked(labels, None, positive)
    from hitmiss.formats.names import read_names

    return Declared.checked(labels, read_names(names, encoding), positive)


def evaluate_columns(
    columns: SampleColumns,
    declared: Declared,
    rules: LabelRules,
    *,
    score: Score | None,
    beta: float,
) -> ClassificationResult:
    if columns.settings.get("truth_format") == "folders":
        columns, declared = _with_folder_names(columns, declared, rules)
    try:
        columns, declared = rules.apply(columns, declared)
        samples, notices = assemble(columns, declared)
    except InputError as error:
        # A mark such as -100 upsets the count of classes before anything warns of it.
        marks = mark_notices(columns.truth, None) if isinstance(columns.truth, Coded) else []
        is_about_classes = "class" in str(error) and rules.ignore_label is None
        message = " ".join([str(error), *(mark.message for mark in marks if is_about_classes)])
        raise InputError(f"{columns.source}: {message}" if columns.source else message) from None
    if score is not None:
        notices = tuple(notice for notice in notices if notice.code != "score-range")
    elif samples.predicted is None and (samples.truth.ndim > 1 or len(samples.scored) == 1):
        score = DEFAULT_SCORE
    return ClassificationResult(
        _source=samples, _reading=columns.settings, _score=score, beta=beta, warnings=notices
    )


def _with_folder_names(
    columns: SampleColumns, declared: Declared, rules: LabelRules
) -> tuple[SampleColumns, Declared]:
    """For a folder per class, whose model gives class numbers."""
    # A class map may give those numbers a meaning of its own.
    maps_numbers = any(isinstance(key, int) for key in rules.class_map or ())
    if columns.names and not declared.classes and not maps_numbers:
        declared = replace(declared, names=columns.names)
        columns = replace(columns, settings={**columns.settings, "class_numbers": "sorted folders"})
    truth = columns.truth
    if isinstance(truth, Coded) and set(map(str, truth.values)) <= set(declared.names.values()):
        # The folder `10` is then a name, and not the id 10.
        columns = replace(columns, truth=relabelled(truth, str))
    return columns, declared


@shows_progress("Reading")
def _read(
    truth: Any,
    arrays: dict[str, Any],
    choices: dict[str, Any],
    declared: Declared,
    rules: LabelRules,
    encoding: str,
) -> SampleColumns:
    alone = arrays["y_pred"] is None and arrays["y_score"] is None
    chooses = any(choice is not None for choice in choices.values())
    if not (_is_path(truth) or (hasattr(type(truth), "columns") and (alone or chooses))):
        _refuse(choices, "arrays, only with a table")
        return read_arrays({"y_true": truth, **arrays}, _KEYWORDS, declared)
    from hitmiss.formats.classification.roles import TableOptions
    from hitmiss.formats.classification.samples import read_pair, read_table

    other = "y_score" if arrays["y_pred"] is None else "y_pred"
    _refuse(arrays | {other: None}, "a file or a table, whose own columns hold that")
    options = TableOptions(
        **choices,
        encoding=encoding,
        expects_scores=other == "y_score",
        label_separator=rules.label_separator,
        **declared.column_hints,
    )
    return read_table(truth, options) if alone else read_pair(truth, arrays[other], options)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _refuse(options: Mapping[str, Any], reason: str) -> None:
    if given := [option_name(name) for name, value in options.items() if value is not None]:
        raise InputError(f"{', '.join(given)} cannot be used with {reason}.")
