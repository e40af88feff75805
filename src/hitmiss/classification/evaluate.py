"""The entry point for classifiers, which takes arrays, files, a data frame or a matrix."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, announce
from hitmiss.base.options import option, option_name
from hitmiss.classification.arrays import Keywords, read_arrays
from hitmiss.classification.assemble import assemble
from hitmiss.classification.classes import Declared
from hitmiss.classification.ready_made import totals_of_matrix
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import DEFAULT_SCORE
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.formats.options import Names
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.results.result import Score

_KEYWORDS = Keywords("y_true", "y_pred", "y_score")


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
            a set each. Or a file; or, alone, a table with both sides or a `ConfusionMatrix`.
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

    Example:
        >>> result = evaluate_classification([0, 0, 1, 1], y_score=[0.1, 0.6, 0.4, 0.9])
        >>> result.summary["roc_auc"], result.confusion().counts.tolist()
        (0.75, [[1, 1], [1, 1]])
    """
    declared = declare(labels, names, positive, encoding)
    arrays = {"y_pred": y_pred, "y_score": y_score, "confidence": confidence}
    arrays |= {"sample_weight": sample_weight, "ids": ids}
    choices: dict[str, Any] = {"truth_column": truth_column, "pred_column": pred_column}
    choices |= {"score_columns": score_columns, "confidence_column": confidence_column}
    choices |= {"weight_column": weight_column, "id_column": id_column}
    if matrix or isinstance(y_true, ConfusionMatrix):
        _refuse(arrays | choices, "a ready-made matrix")
        totals, notices = totals_of_matrix(y_true, rows, declared, encoding)
        result = ClassificationResult(_source=totals, _score=score, beta=beta, warnings=notices)
    else:
        _refuse({"rows": rows}, f"labels or scores, only with {option('matrix', True)}")
        columns = _read(y_true, arrays, choices, declared, encoding)
        result = evaluate_columns(columns, declared, score=score, beta=beta)
    announce(result.warnings)
    return result


def declare(labels: Any, names: Names | None, positive: Any, encoding: str = "utf-8") -> Declared:
    if names is None:
        return Declared.checked(labels, None, positive)
    from hitmiss.formats.names import read_names

    return Declared.checked(labels, read_names(names, encoding), positive)


def evaluate_columns(
    columns: SampleColumns, declared: Declared, *, score: Score | None, beta: float
) -> ClassificationResult:
    try:
        samples, notices = assemble(columns, declared)
    except InputError as error:
        raise InputError(f"{columns.source}: {error}" if columns.source else str(error)) from None
    if score is not None:
        notices = tuple(notice for notice in notices if notice.code != "score-range")
    elif samples.predicted is None and (samples.truth.ndim > 1 or len(samples.scored) == 1):
        score = DEFAULT_SCORE
    return ClassificationResult(
        _source=samples, _reading=columns.settings, _score=score, beta=beta, warnings=notices
    )


def _read(
    truth: Any, arrays: dict[str, Any], choices: dict[str, Any], declared: Declared, encoding: str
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
        **declared.column_hints,
    )
    return read_table(truth, options) if alone else read_pair(truth, arrays[other], options)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _refuse(options: Mapping[str, Any], reason: str) -> None:
    if given := [option_name(name) for name, value in options.items() if value is not None]:
        raise InputError(f"{', '.join(given)} cannot be used with {reason}.")
