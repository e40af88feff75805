"""The entry point for classifiers, which takes arrays, files, a data frame or a matrix."""

from collections.abc import Sequence
from typing import Any

from hitmiss.base.coded import Key
from hitmiss.base.errors import announce
from hitmiss.base.sample_columns import SampleColumns
from hitmiss.classification.arrays import Keywords, read_arrays
from hitmiss.classification.assemble import assemble
from hitmiss.classification.classes import Declared
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import DEFAULT_SCORE
from hitmiss.formats.options import Names
from hitmiss.result import Score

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
    encoding: str = "utf-8",
) -> ClassificationResult:
    """Evaluate."""
    declared = declare(labels, names, positive, encoding)
    arrays = {
        "y_true": y_true,
        "y_pred": y_pred,
        "y_score": y_score,
        "confidence": confidence,
        "sample_weight": sample_weight,
        "ids": ids,
    }
    columns = read_arrays(arrays, _KEYWORDS, declared.labels or ())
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
    samples, notices = assemble(columns, declared)
    if score is not None:
        notices = tuple(notice for notice in notices if notice.code != "score-range")
    elif samples.predicted is None and (samples.truth.ndim > 1 or len(samples.scored) == 1):
        score = DEFAULT_SCORE
    return ClassificationResult(
        _source=samples, _reading=columns.settings, _score=score, beta=beta, warnings=notices
    )
