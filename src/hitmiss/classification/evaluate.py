"""The entry point for classifiers, which takes arrays, files, a data frame or a matrix."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_, Message, option_name
from hitmiss.base.progress import shows_progress
from hitmiss.classification.arrays import (
    SideKeywords,
    aligned_by_index,
    read_arrays,
    read_predictions,
)
from hitmiss.classification.assemble import assemble_samples
from hitmiss.classification.checks import ignore_label_warnings
from hitmiss.classification.class_maps import has_unnamed_scores
from hitmiss.classification.classes import DeclaredClasses, map_labels
from hitmiss.classification.counts import totals_from_matrix
from hitmiss.classification.label_rules import apply_label_rules
from hitmiss.classification.options import ClassificationOptions, LabelOptions
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import Samples
from hitmiss.classification.score_checks import (
    Tallies,
    class_number_warnings,
    index_warnings,
    score_warnings,
)
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.formats.origin import PathLike
from hitmiss.inputs.evidence import OUTCOMES, Outcome
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.metrics.confusion import ConfusionMatrix

_KEYWORDS = SideKeywords("y_true", "y_pred", "y_score")
_ARRAYS = ("y_pred", "y_score", "confidence", "sample_weight", "ids")
_MATRIX_OPTIONS = (
    "matrix",
    "rows",
    "labels",
    "names",
    "positive",
    "score",
    "beta",
    "encoding",
    "allow",
)

_NOT_WITH_A_MATRIX = N_("{options} cannot be used with a ready-made matrix.")
_ONLY_WITH_A_MATRIX = N_("{options} cannot be used with labels or scores, only with --matrix=True.")
_NOT_WITH_ARRAYS = N_("{options} cannot be used with arrays, only with a table.")
_NOT_WITH_FILES = N_(
    "{options} cannot be used with a file or a table, whose own columns hold that."
)


@dataclass(frozen=True)
class ClassificationArguments(ClassificationOptions):
    """The parameters of `evaluate_classification`."""

    y_true: Any = declare(
        REQUIRED,
        "The true labels, (N,); for several labels per sample, 0 and 1 in (N, classes) or a set "
        "each; for tokens, (N, T). Or a dict of sample to label, a file, or a folder with a folder "
        "per class; or, alone, a table with both sides or a `ConfusionMatrix`.",
    )
    y_pred: Any = declare(
        None,
        "The predicted labels, in the same form; a file of labels or scores; or what a Hugging "
        "Face pipeline or an Ultralytics model returns.",
    )
    y_score: Any = declare(
        None,
        "The positive class's score, (N,), or one per class, (N, classes) or (N, T, classes). "
        "Without `y_pred` the prediction is the best class, or else what reaches `score`.",
    )
    _: KW_ONLY
    confidence: Any = declare(None, "The score of whichever class was predicted, (N,).")
    sample_weight: Any = declare(None, "How much each sample counts, (N,).")
    ids: Any = declare(
        None, "What `examples`, `outcomes` and `slice` call each sample; by default its row."
    )


@with_options(ClassificationArguments)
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
        unused = {name: True for name in options.given() if name not in _MATRIX_OPTIONS}
        _refuse_given(arrays | unused, _NOT_WITH_A_MATRIX)
        totals = totals_from_matrix(truth, options.rows, DeclaredClasses(options))
        result = ClassificationResult._from_totals(totals, options)
    else:
        _refuse_given({"rows": options.rows}, _ONLY_WITH_A_MATRIX)
        columns = _read(truth, arrays, options)
        if options.images is not None:
            columns = _with_pictures(columns, options.images)
        result = evaluate_columns(columns, options)
        if aligned := aligned_by_index(truth, arrays):
            other = evaluate_columns(_read(truth, arrays | aligned, options), options, checks=False)
            found = index_warnings(result._samples, other._samples, list(aligned))
            result = replace(result, warnings=(*found, *result.warnings))
    return result._settled(options)


def evaluate_columns(
    columns: SampleColumns,
    options: LabelOptions,
    *,
    checks: bool | Tallies = True,
    in_training: bool = False,
) -> ClassificationResult:
    """Evaluate samples that have been read. The result has not been `_settled`.

    `checks` says whether to weigh the evidence about the scores, or gives the tallies to weigh.
    """
    given = columns
    columns, declared = _with_implied_names(columns, DeclaredClasses(options))
    try:
        columns, declared = apply_label_rules(columns, declared, in_training=in_training)
        samples, warnings, by_position = assemble_samples(columns, declared)
    except InputError as error:
        raise InputError(_in_context(error.message, given, options)) from None
    if by_position and _is_order_unusual(columns, samples):
        columns = columns.with_settings(column_order="position")
    by_column = by_position or has_unnamed_scores(columns)
    columns = columns.with_settings(class_ids=declared.model_numbers(samples.labels, by_column))
    if checks:
        whole = None if checks is True else checks
        warnings += score_warnings(samples, given, options, by_position, whole)
        if "class_numbers" in columns.settings:
            warnings += class_number_warnings(samples)
    if not options.raw_scores and (scores := _scores_from_confidence(given, samples)) is not None:
        samples = replace(samples, scores=scores)
        columns = columns.with_settings(scores_from="confidence")
    return ClassificationResult(
        _source=samples,
        _input_settings=columns.settings,
        _score=options.score,
        beta=options.beta,
        warnings=(*columns.warnings, *(_with_files(each, columns.source) for each in warnings)),
    )


def _is_order_unusual(columns: SampleColumns, samples: Samples) -> bool:
    """Whether the columns have other names than the classes, or the labels are text or lack 0."""
    if "scores" in columns.headers:
        return True
    seen = {key for side in columns.single_labels().values() for key in side.values}
    if any(isinstance(key, str) for key in seen):
        return True
    return bool(seen) and 0 not in seen and len(samples.labels) > max(len(seen), 2)


def _scores_from_confidence(given: SampleColumns, samples: Samples) -> Floats | None:
    """Give both of two classes a score: the one not predicted has what the confidence leaves."""
    confidence, answers = samples.confidence, given.single_labels().get("predicted")
    if samples.scores is not None or confidence is None or answers is None:
        return None
    # More answers than two, before a class map, or a confidence under 0.5, show a third class.
    is_binary = len(samples.labels) == 2 and len(answers.values) <= 2 and confidence.min() >= 0.5
    if not is_binary or not are_probabilities(confidence):
        return None
    is_chosen = np.equal.outer(cast(Any, samples.predicted), [0, 1])
    return np.where(is_chosen, confidence[:, None], 1 - confidence[:, None])


@shows_progress("Reading")
def _read(truth: Any, arrays: dict[str, Any], options: ClassificationOptions) -> SampleColumns:
    chosen = options.chosen_columns()
    alone = arrays["y_pred"] is None and arrays["y_score"] is None
    is_table = hasattr(type(truth), "columns") and (alone or chosen)
    if not (is_table or isinstance(truth, str | os.PathLike)):
        _refuse_given(chosen, _NOT_WITH_ARRAYS)
        return read_arrays({"y_true": truth, **arrays}, _KEYWORDS, DeclaredClasses(options))
    # Arrays need none of the readers.
    from hitmiss.classification.pairing import read_two_files
    from hitmiss.formats.classification.files import read_table

    other = "y_score" if arrays["y_pred"] is None else "y_pred"
    _refuse_given(arrays | {other: None}, _NOT_WITH_FILES)
    if alone:
        return read_table(truth, options)
    source, are_scores = arrays[other], other == "y_score"
    if not (isinstance(source, str | os.PathLike) or hasattr(type(source), "columns")):
        declared = DeclaredClasses(options)
        source = partial(read_predictions, source, other, declared=declared, are_scores=are_scores)
    return read_two_files(truth, source, options, expects_scores=are_scores)


def _refuse_given(values: Mapping[str, Any], template: str) -> None:
    if given := [option_name(name) for name, value in values.items() if value is not None]:
        raise InputError(template, options=", ".join(given))


def _with_pictures(columns: SampleColumns, folder: PathLike) -> SampleColumns:
    """Find each sample's picture by its id, or else by its row, as in `0.png`."""
    from hitmiss.inputs.pictures import PictureFolder

    pictures, rows = PictureFolder(folder), range(len(columns.truth))
    ids: list[Key] = list(rows) if columns.ids is None else columns.ids.tolist()
    hint = Message("Name the column of file names with --id-column.")
    found, warnings = pictures.find_with_warning(ids, hint=hint)
    paths = [str(pictures.path / found[key]) if key in found else "" for key in ids]
    return replace(columns, pictures=np.array(paths, object)).with_warnings(warnings)


def _with_implied_names(
    columns: SampleColumns, declared: DeclaredClasses
) -> tuple[SampleColumns, DeclaredClasses]:
    """Name a model's class numbers after the truth's folders, unless the user has named them."""
    # A class map may give those numbers a meaning of its own.
    keys = (key for class_map in declared.options.class_maps().values() for key in class_map)
    maps_numbers = any(isinstance(key, int) for key in keys)
    if columns.names and not declared.classes and not maps_numbers:
        declared = declared.with_options(names=columns.names)
        columns = columns.with_settings(class_numbers="sorted folders")
    truth = columns.single_labels().get("truth") if columns.truth_has_names else None
    if truth is not None and set(declared.names.values()).issuperset(map(str, truth.values)):
        # The folder `10` is then a name, and not the id 10.
        columns = replace(columns, truth=map_labels(truth, str))
    return columns, declared


def _with_files(warning: InputWarning, source: str) -> InputWarning:
    """Name the files in a stop. A note stays alike for all the models of a comparison."""
    if not source or OUTCOMES[warning.code] is Outcome.NOTE:
        return warning
    return InputWarning(warning.code, "{place}: {cause}", place=source, cause=warning.message)


def _in_context(message: str, columns: SampleColumns, options: LabelOptions) -> str:
    """Add the files to an error, and any label such as 255, which upsets the count of classes."""
    if isinstance(columns.truth, Categorical) and options.ignore_label is None:
        for warning in ignore_label_warnings(columns.truth.values):
            message = Message("{cause} {hint}", cause=message, hint=warning.message)
    if not columns.source:
        return message
    return Message("{place}: {cause}", place=columns.source, cause=message)
