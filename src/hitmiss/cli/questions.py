"""Answers that the report holds only when a flag asks for them."""

from pathlib import Path
from typing import Any

from hitmiss.base.table import Table
from hitmiss.cli.flags import Common, Questions, Resampling
from hitmiss.document import overview
from hitmiss.result import Result


def answer(
    result: Result,
    questions: Questions,
    resampling: Resampling,
    task_flags: Any,
    truth: Path,
    common: Common,
) -> dict[str, Table]:
    """Tables by name, which is their key in the JSON report and the stem of their CSV file."""
    answers = {}
    if questions.cell is not None:
        row, column = (_class_or_background(name, result) for name in questions.cell)
        answers["examples"] = result.examples(truth=row, predicted=column)
    if questions.group_by is not None:
        table = questions.attributes or truth
        groups = task_flags.group(result, table, questions.group_by, common)
        answers["groups"] = overview(groups, "group")
    if questions.intervals:
        answers["intervals"] = result.intervals(
            resamples=resampling.resamples, seed=resampling.seed
        )
    return answers


def _class_or_background(name: str, result: Result) -> str | None:
    return None if name in ("-", "") and name not in result.labels else name
