"""Sending one evaluation to every output that was asked for."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple, Self, TextIO

import msgspec
import typer

from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import _
from hitmiss.base.progress import progress_stage
from hitmiss.base.text import printable, without_stray_bytes
from hitmiss.cli.baseline import baseline_sections, baseline_table
from hitmiss.cli.flags import Outputs, Thresholds
from hitmiss.cli.questions import Answers, with_advice
from hitmiss.cli.requirements import Requirement, check_all, check_verdicts, requirement_line
from hitmiss.comparison.plain_page import PlainPage
from hitmiss.report.display import Reportable
from hitmiss.report.files import Staging
from hitmiss.report.table import Table
from hitmiss.report.titles import warning_line
from hitmiss.report.views import Check, CsvFile, Layout, ReportView, Section
from hitmiss.results.document import plain, table_file
from hitmiss.results.itemized import ItemizedResult
from hitmiss.results.report import Report
from hitmiss.results.stored import Stored, read_report


class _Contents(NamedTuple):
    """What is to be written."""

    subject: Report
    document: dict[str, Any]
    answers: Answers
    baseline: Stored | None

    def further_sections(self, dash: str = "-") -> Iterator[Section]:
        """`dash` joins the ends of an interval. A console needs ASCII."""
        if self.baseline:
            yield from baseline_sections(self.document, self.baseline)
        yield from self.answers.sections(self.subject, dash)

    @property
    def checks(self) -> list[Check]:
        rows = self.document.get("requirements", ())
        return [Check(requirement_line(row), row["passed"]) for row in rows]

    def tables(self, layout: Layout) -> Iterator[CsvFile]:
        yield from self.subject._csv_files(self.document, layout.normalize)
        yield from starmap(table_file, self.answers.tables.items())
        if self.baseline:
            yield table_file("baseline", Table._from_rows(self.document["baseline"]))

    def view(self) -> ReportView:
        if isinstance(self.subject, ItemizedResult):
            return self.subject._view(self.answers.search)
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
        thresholds: Thresholds | None = None,
        predictions: Path | None = None,
    ) -> None:
        self._outputs, self._predictions = outputs, predictions
        self._thresholds = thresholds or Thresholds()
        self._inputs = [*inputs, *filter(None, [outputs.baseline, self._thresholds.thresholds])]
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
        self, subject: Report, answers: Answers | None = None, *, fail_if_worse: bool = False
    ) -> None:
        """Write every output, and then raise `typer.Exit(1)` if a requirement failed."""
        outputs, answers = self._outputs, answers or Answers()
        self._stage.description = _("Making the report")
        document = subject._document(
            details=answers.questions.details or bool(outputs.json or outputs.csv or outputs.xlsx),
            cells=bool(outputs.json),
        )
        if outputs.json:
            document |= answers.json_keys()
        if self._baseline is not None:
            document["baseline"] = plain(baseline_table(subject, self._baseline))
        checks = check_all(self._requirements, document, self._baseline)
        if checks := checks + (list(check_verdicts(document)) if fail_if_worse else []):
            document["requirements"] = checks
        report = _Contents(subject, document, answers, self._baseline)
        texts = self._texts(report)
        warnings = self._write_files(report, texts)
        self._print(report, [text for path, text in texts if path == "-"])
        with _until_closed(sys.stderr):
            for line in self._closing_lines([*subject.warnings, *warnings], report.checks):
                print(printable(line), file=sys.stderr)
        if outputs.serve:
            from hitmiss.report.html.server import serve

            serve(self._page(report), self._layout, outputs.port, sys.stderr)
        if not all(check.passed for check in report.checks):
            raise typer.Exit(1)

    def _texts(self, report: _Contents) -> list[tuple[str, bytes]]:
        """Make the JSON, Markdown and LaTeX that were asked for, each with its path or `-`."""
        outputs = self._outputs
        texts = [] if outputs.json is None else [(outputs.json, _as_json(report.document))]
        if (outputs.markdown, outputs.latex) == (None, None):
            return texts
        from hitmiss.report.markup import as_latex, as_markdown

        sections = [
            Section("title", "", list(filter(None, [outputs.title]))),
            *report.subject._markup_sections(),
            *report.answers.weak_spots(),
            *report.further_sections(),
            Section("requirements", _("Requirements"), [check.text for check in report.checks]),
        ]
        return texts + [
            (path, as_format(sections, self._layout).encode())
            for path, as_format in ((outputs.markdown, as_markdown), (outputs.latex, as_latex))
            if path is not None
        ]

    def _write_files(self, report: _Contents, texts: list[tuple[str, bytes]]) -> list[InputWarning]:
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
            if outputs.html is not None and isinstance(report.subject, PlainPage):
                staging.path(outputs.html).write_bytes(report.subject._page(outputs.title))
            elif outputs.html is not None:
                from hitmiss.report.html.stored import write_html

                with progress_stage("Writing the page"):
                    warnings += write_html(self._page(report), outputs.html, staging, layout)
        return warnings

    def _print(self, report: _Contents, piped: list[bytes]) -> None:
        """End the progress, and print what was sent to `-`, or else the text report."""
        details = report.answers.questions.details
        if not piped:
            sections = [
                *report.subject._sections(report.document, details),
                *report.answers.weak_spots(details=details),
                *report.further_sections(),
            ]
        self._progress.close()
        with _until_closed(sys.stdout):
            if piped:
                sys.stdout.flush()
                sys.stdout.buffer.writelines(piped)
            else:
                from hitmiss.report.terminal import show

                show(sections, self._layout)

    def _page(self, report: _Contents) -> ReportView:
        view, path = report.view(), self._predictions
        name = view.subject if path is None else without_stray_bytes(path.name)
        # Every page has a card of suspect labels already.
        answers = [
            one for one in report.further_sections("\N{EN DASH}") if one.key != "label_issues"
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
