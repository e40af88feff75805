"""The entry point for classifiers, which takes arrays, files, a data frame or a matrix."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from hitmiss.base.categorical import Categorical, sort_keys
from hitmiss.base.errors import InputError, InputWarning, emit_warnings, format_some
from hitmiss.base.language import option, option_name
from hitmiss.base.progress import shows_progress
from hitmiss.classification.arrays import Keywords, read_arrays
from hitmiss.classification.assemble import assemble
from hitmiss.classification.checks import mark_warnings
from hitmiss.classification.classes import Declared, relabelled
from hitmiss.classification.examples import with_images
from hitmiss.classification.label_rules import apply_label_rules
from hitmiss.classification.options import ClassificationOptions, LabelOptions
from hitmiss.classification.result import ClassificationResult, Totals
from hitmiss.classification.samples import DEFAULT_SCORE
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.inputs.options import REQUIRED, declare, takes
from hitmiss.metrics.confusion import ConfusionMatrix, count_cells


def totals_of_matrix(
    source: Any, rows: str | None, declared: Declared, encoding: str
) -> tuple[Totals, tuple[InputWarning, ...]]:
    """From a `ConfusionMatrix`, a square array or a file."""
    is_file = isinstance(source, str | os.PathLike)
    name = str(source) if is_file else "The matrix"
    if is_file or hasattr(type(source), "columns"):
        given = _read_matrix(Path(source) if is_file else source, name, rows, declared, encoding)
    elif isinstance(source, ConfusionMatrix):
        given = _checked(source, rows)
    else:
        given = ConfusionMatrix(source, declared.classes, rows=rows or "truth")
    if not given.total:
        raise InputError(f"{name} holds only zeros, so there is nothing to evaluate.")
    classes = declared.ids_of(given.labels)
    listed = declared.classes or classes
    if unknown := sort_keys(set(classes) - set(listed)):
        raise InputError(
            f"{name} has the class {unknown[0]!r}, which is not among those listed: "
            f"{format_some(declared.classes or (), 10)}."
        )
    truth, predicted = (
        Categorical(codes, tuple(classes)).positions_in(listed) for codes in given._cells[:2]
    )
    cells = count_cells(truth, predicted, len(listed), given._cells.amount)
    matrix = ConfusionMatrix._from_cells(cells, declared.shown(listed))
    whole = isinstance(matrix.total, int)
    kind = "binary" if len(listed) <= 2 else "multiclass"
    samples = int(matrix.total) if whole else None
    totals = Totals(matrix, kind, declared.find_positive(listed), samples, not whole)
    return totals, () if whole else _share_warnings(matrix)


def _checked(matrix: ConfusionMatrix, rows: str | None) -> ConfusionMatrix:
    if matrix.background:
        raise InputError("A matrix with a background is a detector's. Use its own attributes.")
    if rows is not None:
        raise InputError("A ConfusionMatrix knows its axes. Give rows= when creating it instead.")
    return matrix


def _read_matrix(
    source: Any, name: str, rows: str | None, declared: Declared, encoding: str
) -> ConfusionMatrix:
    from hitmiss.formats.classification.matrices import matrix_of_frame, read_matrix

    grid = read_matrix(source, encoding) if isinstance(source, Path) else matrix_of_frame(source)
    if rows is None and grid.suggests_predicted_rows:
        raise InputError(
            f"{name}: its labels suggest that the rows are the predictions. Say which they are, "
            f"with {option('rows', 'predicted')} or {option('rows', 'truth')}."
        )
    try:
        return ConfusionMatrix(grid.counts, grid.labels or declared.classes, rows=rows or "truth")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _share_warnings(matrix: ConfusionMatrix) -> tuple[InputWarning, ...]:
    tp, fp, fn, _ = matrix._per_class
    for side, sums in (("true", tp + fn), ("predicted", tp + fp)):
        if any(np.allclose(sums[sums > 0], whole, rtol=0.03) for whole in (1, 100)):
            message = (
                f"The matrix holds shares of each {side} class, not counts, so every such class "
                "weighs the same. Give counts, or accuracy and most rates will not be your data's."
            )
            return (InputWarning("normalized-matrix", message),)
    return ()


_KEYWORDS = Keywords("y_true", "y_pred", "y_score")
_ARRAYS = ("y_pred", "y_score", "confidence", "sample_weight", "ids")
_FOR_A_MATRIX = ("matrix", "rows", "labels", "names", "positive", "score", "beta", "encoding")


@dataclass(frozen=True)
class ClassificationArguments(ClassificationOptions):
    y_true: Any = declare(
        REQUIRED,
        "The true labels, (N,); for several labels per sample, 0 and 1 in (N, classes) or a set "
        "each. Or a file, or a folder with a folder per class; or, alone, a table with both sides "
        "or a `ConfusionMatrix`.",
    )
    y_pred: Any = declare(
        None, "The predicted labels, in the same form; or a file of labels or scores."
    )
    y_score: Any = declare(
        None,
        "The positive class's score, (N,), or one per class, (N, classes). Without `y_pred` the "
        "prediction is the best class, or else what reaches `score`.",
    )
    _: KW_ONLY
    confidence: Any = declare(None, "The score of whichever class was predicted, (N,).")
    sample_weight: Any = declare(None, "How much each sample counts, (N,).")
    ids: Any = declare(
        None, "What `examples`, `outcomes` and `slice` call each sample; by default its row."
    )


@takes(ClassificationArguments)
@shows_progress("Evaluating")
def evaluate_classification(arguments: ClassificationArguments) -> ClassificationResult:
    """Evaluate a binary, multi-class or multi-label classifier.

    Returns:
        The result. Print it for the report, or ask it for `summary`, `confusion()` and more.

    Raises:
        InputError: The input cannot be evaluated. The message gives place, cause and remedy.

    Examples:
        >>> result = evaluate_classification([0, 0, 1, 1], y_score=[0.1, 0.6, 0.4, 0.9])
        >>> result.summary["roc_auc"], result.confusion().counts.tolist()
        (0.75, [[1, 1], [1, 1]])
    """
    options, truth = arguments.as_type(ClassificationOptions), arguments.y_true
    arrays = {name: getattr(arguments, name) for name in _ARRAYS}
    if options.matrix or isinstance(truth, ConfusionMatrix):
        unused = {name: True for name in options.given() if name not in _FOR_A_MATRIX}
        _refuse(arrays | unused, "a ready-made matrix")
        declared = Declared.of(options)
        totals, warnings = totals_of_matrix(truth, options.rows, declared, options.encoding)
        result = ClassificationResult(
            _source=totals, _score=options.score, beta=options.beta, warnings=warnings
        )
    else:
        _refuse({"rows": options.rows}, f"labels or scores, only with {option('matrix', True)}")
        columns = _read(truth, arrays, options)
        if options.images is not None:
            columns = with_images(columns, Path(options.images))
        result = evaluate_columns(columns, options)
    emit_warnings(result.warnings)
    return result


def evaluate_columns(columns: SampleColumns, options: LabelOptions) -> ClassificationResult:
    declared, score = Declared.of(options), options.score
    if columns.settings.get("truth_format") == "folders":
        columns, declared = _with_folder_names(columns, declared, options)
    try:
        columns, declared = apply_label_rules(columns, declared, options)
        samples, warnings = assemble(columns, declared)
    except InputError as error:
        # A mark such as -100 upsets the count of classes before anything warns of it.
        marks = mark_warnings(columns.truth, None) if isinstance(columns.truth, Categorical) else []
        is_about_classes = "class" in str(error) and options.ignore_label is None
        message = " ".join([str(error), *(mark.message for mark in marks if is_about_classes)])
        raise InputError(f"{columns.source}: {message}" if columns.source else message) from None
    if score is not None:
        warnings = tuple(warning for warning in warnings if warning.code != "score-range")
    elif samples.predicted is None and (samples.truth.ndim > 1 or len(samples.scored) == 1):
        score = DEFAULT_SCORE
    return ClassificationResult(
        _source=samples,
        _reading=columns.settings,
        _score=score,
        beta=options.beta,
        warnings=warnings,
    )


def _with_folder_names(
    columns: SampleColumns, declared: Declared, options: LabelOptions
) -> tuple[SampleColumns, Declared]:
    """For a folder per class, whose model gives class numbers."""
    # A class map may give those numbers a meaning of its own.
    maps_numbers = any(isinstance(key, int) for key in cast(Any, options.class_map) or ())
    if columns.names and not declared.classes and not maps_numbers:
        declared = replace(declared, names=columns.names)
        columns = replace(columns, settings={**columns.settings, "class_numbers": "sorted folders"})
    truth = columns.truth
    if isinstance(truth, Categorical) and set(map(str, truth.values)) <= set(
        declared.names.values()
    ):
        # The folder `10` is then a name, and not the id 10.
        columns = replace(columns, truth=relabelled(truth, str))
    return columns, declared


@shows_progress("Reading")
def _read(truth: Any, arrays: dict[str, Any], options: ClassificationOptions) -> SampleColumns:
    declared, choices = Declared.of(options), options.chosen_columns()
    alone = arrays["y_pred"] is None and arrays["y_score"] is None
    if not (_is_path(truth) or (hasattr(type(truth), "columns") and (alone or choices))):
        _refuse(choices, "arrays, only with a table")
        return read_arrays({"y_true": truth, **arrays}, _KEYWORDS, declared)
    from hitmiss.classification.files import read_pair, read_table
    from hitmiss.formats.classification.roles import TableOptions

    other = "y_score" if arrays["y_pred"] is None else "y_pred"
    _refuse(arrays | {other: None}, "a file or a table, whose own columns hold that")
    table = TableOptions(
        **choices,
        encoding=options.encoding,
        expects_scores=other == "y_score",
        label_separator=options.label_separator,
        **declared.column_hints,
    )
    return read_table(truth, table) if alone else read_pair(truth, arrays[other], table)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _refuse(options: Mapping[str, Any], reason: str) -> None:
    if given := [option_name(name) for name, value in options.items() if value is not None]:
        raise InputError(f"{', '.join(given)} cannot be used with {reason}.")
