"""Answers that the report holds only when a flag asks for them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError
from hitmiss.base.wording import FALSE_ALARM, MISSED
from hitmiss.cli.flags import Common, Questions, Resampling
from hitmiss.report.table import Table
from hitmiss.results.itemized import ItemizedResult
from hitmiss.results.result import Result, overview


def answer(
    result: ItemizedResult,
    questions: Questions,
    resampling: Resampling,
    task_flags: Any,
    truth: Path,
    common: Common,
) -> tuple[Result, dict[str, Table]]:
    """The result with any further warnings, and tables by name.

    A name is the table's key in the JSON report, and the stem of its CSV file.
    """
    answers = {}
    if questions.cell is not None:
        row, column = (_class_or_background(name, result) for name in questions.cell)
        answers["examples"] = result.examples(truth=row, predicted=column)
    if questions.group_by is not None:
        table = questions.attributes or _as_attributes(truth, result, questions.group_by)
        groups, notices = task_flags.group(result, table, questions.group_by, common)
        # The truth's own rows cannot be in another order.
        if notices and table.resolve() != truth.resolve():
            result = replace(result, warnings=(*result.warnings, *notices))
        answers["groups"] = overview(groups, "group")
    if questions.label_issues:
        if not hasattr(result, "label_issues"):
            raise InputError(f"--label-issues cannot be used for {result.task}.")
        answers["label_issues"] = result.label_issues()
    if questions.intervals:
        answers["intervals"] = result.intervals(
            resamples=resampling.resamples, seed=resampling.seed
        )
    return result, answers


def _class_or_background(name: str, result: Result) -> str | None:
    if name in result.labels:
        return name
    if name.lower().strip("()") in ("background", "none", MISSED, FALSE_ALARM):
        raise InputError(f"--cell: there is no class {name!r}. Write - for the background.")
    return None if name in ("-", "") else name


def _as_attributes(truth: Path, result: Result, attribute: str) -> Path:
    is_table = result._settings().get("truth_format", "table") in ("coco", "openimages", "table")
    if not is_table or truth.is_dir() or result.task == "segmentation":
        raise InputError(
            f"{truth}: --group-by reads only a COCO file or a table. Give --attributes a table "
            f"with the columns file_name and {attribute}."
        )
    return truth
