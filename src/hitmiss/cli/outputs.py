"""Sending one evaluation to every output that was asked for."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

import msgspec
import typer

from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import _, in_language
from hitmiss.base.progress import progress_stage
from hitmiss.base.text import printable
from hitmiss.cli.flags import Outputs
from hitmiss.cli.questions import Asked, answer_sections
from hitmiss.cli.requirements import Requirement
from hitmiss.report.display import Reportable
from hitmiss.report.files import Staging, stale_warnings
from hitmiss.report.table import Table, table_file
from hitmiss.report.titles import warning_line
from hitmiss.report.views import Check, Layout, ReportView, Section
from hitmiss.results.document import plain
from hitmiss.results.result import Result

if TYPE_CHECKING:
    from hitmiss.comparison.result import Comparison


class OutputWriter:
    """Made before the evaluation, so that a mistyped `--require` or a busy port costs no time.

    No output may replace one of the `inputs`. Its block shows progress until the report is printed.
    """

    def __init__(self, outputs: Outputs, inputs: Iterable[Path], asked: Asked) -> None:
        self._outputs, self._asked = outputs, asked
        self._layout = Layout(outputs.show_rows, outputs.normalize)
        self._inputs = list(inputs)
        self._requirements = [Requirement.parse(text) for text in outputs.require or ()]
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
        self, subject: "Result | Comparison", answers: Mapping[str, Table], *, details: bool = False
    ) -> None:
        """Raises `typer.Exit(1)` at the end if a requirement failed."""
        outputs = self._outputs
        self._stage.description = "Making the report"
        document = subject._document(
            details=details or bool(outputs.json or outputs.csv), cells=bool(outputs.json)
        )
        if outputs.json:
            document |= plain(answers)
        checks = self._check(document)
        if checks:
            document["requirements"] = checks
        with in_language(outputs.lang):
            texts = self._texts(subject, document, answers)
            warnings = self._write_files(subject, document, answers, texts)
            piped = [text for path, text in texts if path == "-"]
            if not piped:
                sections = subject._sections(document, details)
                sections += answer_sections(answers, subject.beta)
        self._progress.close()
        with _until_closed(sys.stdout), in_language(outputs.lang):
            if piped:
                sys.stdout.flush()
                sys.stdout.buffer.writelines(piped)
            else:
                from hitmiss.report.terminal import show

                show(sections, self._layout)
        with _until_closed(sys.stderr), in_language(outputs.lang):
            for line in self._closing_lines([*subject.warnings, *warnings], checks):
                print(printable(line), file=sys.stderr)
        if outputs.serve:
            from hitmiss.report.html.server import serve

            with in_language(outputs.lang):
                serve(
                    self._page(subject, document, answers), self._layout, outputs.port, sys.stderr
                )
        if not all(check["passed"] for check in checks):
            raise typer.Exit(1)

    def _page(
        self, subject: "Result | Comparison", document: dict[str, Any], answers: Mapping[str, Table]
    ) -> ReportView:
        checks = [
            Check(_requirement_line(check), check["passed"])
            for check in document.get("requirements", ())
        ]
        return self._asked.added_to(_reportable(subject)._view(), answers, checks)

    def _check(self, document: Mapping[str, Any]) -> list[dict[str, Any]]:
        """In a comparison, every model must pass."""
        return [
            requirement.check(report) | ({} if report is document else {"model": report["name"]})
            for report in document.get("models", [document])
            for requirement in self._requirements
        ]

    def _texts(
        self, subject: "Result | Comparison", document: dict[str, Any], answers: Mapping[str, Table]
    ) -> list[tuple[str, bytes]]:
        """The JSON, Markdown and LaTeX that were asked for, each with its path or `-`."""
        outputs = self._outputs
        texts = [] if outputs.json is None else [(outputs.json, _as_json(document))]
        if (outputs.markdown, outputs.latex) == (None, None):
            return texts
        from hitmiss.report.markup import as_latex, as_markdown

        checks = list(map(_requirement_line, document.get("requirements", ())))
        sections = [
            *subject._markup_sections(),
            *answer_sections(answers, subject.beta),
            Section("requirements", _("Requirements"), checks),
        ]
        return texts + [
            (path, as_format(sections, self._layout).encode())
            for path, as_format in ((outputs.markdown, as_markdown), (outputs.latex, as_latex))
            if path is not None
        ]

    def _write_files(
        self,
        subject: "Result | Comparison",
        document: dict[str, Any],
        answers: Mapping[str, Table],
        texts: list[tuple[str, bytes]],
    ) -> list[InputWarning]:
        outputs, layout, warnings = self._outputs, self._layout, []
        with Staging(keep=self._inputs) as staging:
            for path, text in texts:
                if path != "-":
                    staging.path(Path(path)).write_bytes(text)
            if outputs.csv is not None:
                from hitmiss.report.csv_files import write_csv

                files = subject._csv_files(document, layout.normalize)
                answer_files = starmap(table_file, answers.items())
                write_csv(chain(files, answer_files), outputs.csv, staging, layout)
            if outputs.plots is not None:
                from hitmiss.report.plots.catalogue import write_plots

                warnings += write_plots(_reportable(subject)._view, outputs.plots, staging, layout)
            if outputs.html is not None:
                from hitmiss.report.html.stored import write_html

                with progress_stage("Writing the page"):
                    page = self._page(subject, document, answers)
                    warnings += write_html(page, outputs.html, staging, layout)
            for folder in filter(None, (outputs.csv, outputs.plots)):
                warnings += stale_warnings(folder, staging)
        return warnings

    def _closing_lines(
        self, warnings: list[InputWarning], checks: list[dict[str, Any]]
    ) -> Iterable[str]:
        yield from map(warning_line, dict.fromkeys(warnings))
        outputs = self._outputs
        for path in (*outputs.texts.values(), outputs.csv, outputs.plots, outputs.html):
            if path not in (None, "-"):
                yield _("wrote {path}", path=Path(str(path)).absolute())
        yield from map(_requirement_line, checks)


def _reportable(subject: "Result | Comparison") -> Reportable:
    """A cluster's result is not, and has refused the flags that need it before it ran."""
    assert isinstance(subject, Reportable)
    return subject


def _requirement_line(check: dict[str, Any]) -> str:
    values = check | {"value": _("undefined")} if check["value"] is None else check
    if "model" in check and check["passed"]:
        return _("requirement passed for {model}: {test} (it is {value})", **values)
    if "model" in check:
        return _("requirement FAILED for {model}: {test} (it is {value})", **values)
    if check["passed"]:
        return _("requirement passed: {test} (it is {value})", **values)
    return _("requirement FAILED: {test} (it is {value})", **values)


@contextmanager
def _until_closed(stream: TextIO) -> Iterator[None]:
    """A reader that stops early, as `head` does, changes neither the warnings nor the status."""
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
                f"The report cannot be printed ({error.strerror}). Send it to another place."
            ) from None


def _as_json(document: Mapping[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"
