"""Sending one evaluation to every output that was asked for."""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TextIO

import msgspec
import typer

from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import _
from hitmiss.base.progress import progress_stage
from hitmiss.base.text import printable, without_stray_bytes
from hitmiss.cli.flags import Outputs, Thresholds
from hitmiss.cli.questions import answer_sections, with_advice
from hitmiss.cli.requirements import (
    Requirement,
    as_current,
    baseline_sections,
    check_all,
    check_verdicts,
    requirement_line,
)
from hitmiss.report.display import Reportable
from hitmiss.report.files import Staging
from hitmiss.report.table import Table
from hitmiss.report.titles import warning_line
from hitmiss.report.views import Check, CsvFile, Layout, ReportView, Section
from hitmiss.results.document import plain, table_file
from hitmiss.results.itemized import ItemizedResult
from hitmiss.results.result import Result
from hitmiss.results.stored import Stored, changes, read_report
from hitmiss.results.weak_spots import WeakSpots

if TYPE_CHECKING:
    from hitmiss.comparison.result import Comparison
    from hitmiss.comparison.summary import Summary


class _Report(NamedTuple):
    """What is to be written."""

    subject: "Result | Comparison | Summary"
    document: dict[str, Any]
    answers: Mapping[str, Table]
    grouped_by: str | None
    baseline: Stored | None
    search: Callable[[], WeakSpots] | None

    def weak_spot_sections(self, details: bool = False) -> list[Section]:
        """The page has a card of its own instead."""
        is_asked = "weak_spots" in self.answers
        return (
            [self.search().section(whole=is_asked)] if self.search and (is_asked or details) else []
        )

    def answer_sections(self, dash: str = "-") -> list[Section]:
        sections = list(baseline_sections(self.document, self.baseline)) if self.baseline else []
        # A comparison takes no further questions.
        if isinstance(self.subject, Result):
            sections += answer_sections(self.answers, self.subject, self.grouped_by, dash)
        return sections

    @property
    def checks(self) -> list[Check]:
        rows = self.document.get("requirements", ())
        return [Check(requirement_line(row), row["passed"]) for row in rows]

    def tables(self, layout: Layout) -> Iterator[CsvFile]:
        yield from self.subject._csv_files(self.document, layout.normalize)
        yield from starmap(table_file, self.answers.items())

    def view(self) -> ReportView:
        if isinstance(self.subject, ItemizedResult):
            return self.subject._view(self.search)
        # A cluster's result has none, and has refused the flags that need it before it ran.
        assert isinstance(self.subject, Reportable)
        return self.subject._view()


class OutputWriter:
    """Writes a run's outputs. Its block shows progress until the report is printed.

    It is made before the evaluation, so that a mistyped `--require` or a busy port costs no time.

    Args:
        outputs: What to write.
        inputs: The files that no output may replace.
        thresholds: How the threshold was chosen, for the page to say.
        predictions: Names the page, unless `--title` does. None in a comparison.
    """

    def __init__(
        self,
        outputs: Outputs,
        inputs: Iterable[Path],
        thresholds: Thresholds,
        predictions: Path | None = None,
    ) -> None:
        self._outputs, self._inputs = (
            outputs,
            [*inputs, *filter(None, [outputs.baseline, thresholds.thresholds])],
        )
        self._thresholds, self._predictions = thresholds, predictions
        self._layout = Layout(outputs.show_rows, outputs.normalize)
        self._requirements = [Requirement.parse(text) for text in outputs.require or ()]
        self._baseline = None if outputs.baseline is None else read_report(outputs.baseline, "")
        if self._baseline is None and any(one.uses_baseline for one in self._requirements):
            raise InputError("--require names a baseline. Give its JSON report with --baseline.")
        if outputs.port is not None:
            from hitmiss.report.html.server import listen

            listen(outputs.port).close()

    def __enter__(self) -> Self:
        self._progress = ExitStack()
        self._stage = self._progress.enter_context(progress_stage("Evaluating"))
        return self

    def __exit__(self, *_error: object) -> None:
        self._progress.close()

    def write(
        self,
        subject: "Result | Comparison | Summary",
        answers: Mapping[str, Table],
        grouped_by: str | None = None,
        search: Callable[[], WeakSpots] | None = None,
        *,
        details: bool = False,
        fail_if_worse: bool = False,
    ) -> None:
        """Write every output, and then raise `typer.Exit(1)` if a requirement failed."""
        outputs = self._outputs
        self._stage.description = _("Making the report")
        document = subject._document(
            details=details or bool(outputs.json or outputs.csv or outputs.xlsx),
            cells=bool(outputs.json),
        )
        if outputs.json:
            document |= plain(answers) | ({} if grouped_by is None else {"grouped_by": grouped_by})
        if self._baseline is not None:
            answers = {**answers, "baseline": _changes(subject, document, self._baseline)}
            document["baseline"] = plain(answers["baseline"])
        checks = check_all(self._requirements, document, self._baseline)
        if checks := checks + (list(check_verdicts(document)) if fail_if_worse else []):
            document["requirements"] = checks
        report = _Report(subject, document, answers, grouped_by, self._baseline, search)
        texts = self._texts(report)
        warnings = self._write_files(report, texts)
        self._print(report, [text for path, text in texts if path == "-"], details)
        with _until_closed(sys.stderr):
            for line in self._closing_lines([*subject.warnings, *warnings], report.checks):
                print(printable(line), file=sys.stderr)
        if outputs.serve:
            from hitmiss.report.html.server import serve

            serve(self._page(report), self._layout, outputs.port, sys.stderr)
        if not all(check.passed for check in report.checks):
            raise typer.Exit(1)

    def _texts(self, report: _Report) -> list[tuple[str, bytes]]:
        """Make the JSON, Markdown and LaTeX that were asked for, each with its path or `-`."""
        outputs = self._outputs
        texts = [] if outputs.json is None else [(outputs.json, _as_json(report.document))]
        if (outputs.markdown, outputs.latex) == (None, None):
            return texts
        from hitmiss.report.markup import as_latex, as_markdown

        sections = [
            Section("title", "", list(filter(None, [outputs.title]))),
            *report.subject._markup_sections(),
            *report.weak_spot_sections(),
            *report.answer_sections(),
            Section("requirements", _("Requirements"), [check.text for check in report.checks]),
        ]
        return texts + [
            (path, as_format(sections, self._layout).encode())
            for path, as_format in ((outputs.markdown, as_markdown), (outputs.latex, as_latex))
            if path is not None
        ]

    def _write_files(self, report: _Report, texts: list[tuple[str, bytes]]) -> list[InputWarning]:
        outputs, layout, warnings = self._outputs, self._layout, []
        with Staging(keep=self._inputs) as staging:
            for path, text in texts:
                if path != "-":
                    staging.path(Path(path)).write_bytes(text)
            if outputs.csv is not None:
                from hitmiss.report.csv_files import write_csv

                warnings += write_csv(report.tables(layout), outputs.csv, staging, layout)
            if outputs.xlsx is not None:
                from hitmiss.report.workbook import write_workbook

                warnings += write_workbook(report.tables(layout), outputs.xlsx, staging, layout)
            if outputs.plots is not None:
                from hitmiss.report.plots.catalogue import write_plots

                warnings += write_plots(report.view, outputs.plots, staging, layout)
            if outputs.html is not None and hasattr(report.subject, "_page"):
                staging.path(outputs.html).write_bytes(report.subject._page(outputs.title))
            elif outputs.html is not None:
                from hitmiss.report.html.stored import write_html

                with progress_stage("Writing the page"):
                    warnings += write_html(self._page(report), outputs.html, staging, layout)
        return warnings

    def _print(self, report: _Report, piped: list[bytes], details: bool) -> None:
        """End the progress, and print what was sent to `-`, or else the text report."""
        if not piped:
            sections = [
                *report.subject._sections(report.document, details),
                *report.weak_spot_sections(details),
                *report.answer_sections(),
            ]
        self._progress.close()
        with _until_closed(sys.stdout):
            if piped:
                sys.stdout.flush()
                sys.stdout.buffer.writelines(piped)
            else:
                from hitmiss.report.terminal import show

                show(sections, self._layout)

    def _page(self, report: _Report) -> ReportView:
        view, path = report.view(), self._predictions
        name = view.subject if path is None else without_stray_bytes(path.name)
        # Every page has a card of suspect labels already.
        answers = [
            one for one in report.answer_sections("\N{EN DASH}") if one.key != "label_issues"
        ]
        return view._replace(
            subject=name if self._outputs.title is None else self._outputs.title,
            models={name: with_advice(one, self._thresholds) for name, one in view.models.items()},
            checks=report.checks,
            answers=answers,
        )

    def _closing_lines(self, warnings: list[InputWarning], checks: list[Check]) -> Iterator[str]:
        yield from map(warning_line, dict.fromkeys(warnings))
        outputs = self._outputs
        files = outputs.csv, outputs.xlsx, outputs.plots, outputs.html
        for path in (*outputs.texts.values(), *files):
            if path not in (None, "-"):
                yield _("wrote {path}", path=Path(str(path)).absolute())
        yield from (check.text for check in checks)


def _changes(subject: Any, document: dict[str, Any], baseline: Stored) -> Table:
    """Set a result, or each model of a comparison, against the baseline."""

    def of(result: Any, report: dict[str, Any]) -> Table:
        checksum = {"truth_checksum": getattr(result, "_truth_checksum", None)}
        return changes(as_current(report | checksum), baseline, result._views.options)

    if isinstance(subject, Result):
        return of(subject, document)
    return Table._from_rows(
        [
            {"model": model["name"], **row}
            for model in document["models"]
            for row in of(subject.results[model["name"]], model)
        ]
    )


@contextmanager
def _until_closed(stream: TextIO) -> Iterator[None]:
    """Let a reader stop early, as `head` does, without a change to the warnings or the status."""
    try:
        yield
        stream.flush()
    except OSError as error:
        # Python would fail again on what is still buffered, as it exits.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        # Windows calls a closed pipe an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise InputError(
                "The report cannot be printed ({cause}). Send it to another place.",
                cause=error.strerror,
            ) from None


def _as_json(document: Mapping[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"
