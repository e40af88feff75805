"""Reports as text."""

import errno
import io
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from hitmiss.base.table import Table
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.tally import Tally
from hitmiss.report.terminal import classification, detection
from hitmiss.report.terminal.answers import answer_lines
from hitmiss.report.terminal.comparison import comparison_lines
from hitmiss.report.terminal.grid import Lines, View, listing, sentence
from hitmiss.report.terminal.matrix import matrix_lines
from hitmiss.report.terminal.sections import Document

__all__ = ["View", "as_text", "show"]


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with the status of a failed `--require`."""
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


def show(subject: Any, document: Document, answers: Mapping[str, Table], view: View) -> None:
    """Print the command's report on standard output."""
    console = _Console(highlight=False)
    view = view._replace(width=console.width)
    _print(console, _report_lines(subject, document, view))
    _print(console, answer_lines(answers, subject.beta, view))


def as_text(subject: Any) -> str:
    """What `print` shows for a result, a comparison, a matrix, a curve or a table."""
    view, file = View(), io.StringIO()
    console = Console(file=file, width=view.width, color_system=None, force_jupyter=False)
    _print(console, _object_lines(subject, view))
    return file.getvalue().strip("\n")


def _object_lines(subject: Any, view: View) -> Lines:
    if isinstance(subject, Table):
        return listing(subject, view)
    if isinstance(subject, ConfusionMatrix):
        return matrix_lines(subject, view)
    if isinstance(subject, Tally):
        return listing(subject._counts_table(), view, None)
    if hasattr(subject, "to_table"):
        return [sentence(repr(subject)), *listing(subject.to_table(), view)]
    return [
        *_report_lines(subject, subject._document(), view),
        *(sentence(f"warning [{notice.code}]: {notice.message}") for notice in subject.warnings),
    ]


def _report_lines(subject: Any, document: Document, view: View) -> Lines:
    if document["task"] == "comparison":
        return comparison_lines(document, view)
    task = detection if document["task"] == "detection" else classification
    lines: Lines = task.report_lines(document, subject.confusion(), view)
    return lines


def _print(console: Console, lines: Lines) -> None:
    for line in lines:
        # Tables are laid out already, and laying them out again is slow.
        console.print(line, soft_wrap=bool(line.no_wrap))
