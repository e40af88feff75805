"""Sending one evaluation to every output that was asked for."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import msgspec
import typer

from hitmiss.base.errors import InputError, Notice
from hitmiss.base.table import Table
from hitmiss.base.wording import printable
from hitmiss.cli.flags import Outputs
from hitmiss.cli.requirements import Requirement
from hitmiss.report.files import Staging
from hitmiss.results.document import plain
from hitmiss.results.result import Result

if TYPE_CHECKING:
    from hitmiss.comparison.result import Comparison


class Publisher:
    """Made before the evaluation, so that a mistyped `--require` costs no waiting."""

    def __init__(self, outputs: Outputs, inputs: Iterable[Path | None]) -> None:
        self._outputs = outputs
        self._inputs = [path for path in inputs if path is not None]
        self._requirements = [Requirement.parse(text) for text in outputs.require or ()]

    def publish(
        self, subject: "Result | Comparison", answers: Mapping[str, Table], *, details: bool = False
    ) -> None:
        """Raises `typer.Exit(1)` at the end if a requirement failed."""
        outputs = self._outputs
        document = subject._document(
            details=details or bool(outputs.json or outputs.csv), cells=bool(outputs.json)
        )
        if outputs.json:
            document |= plain(answers)
        checks = self._check(document)
        if checks:
            document["requirements"] = checks
        notices = self._write_files(subject, document, answers)
        with _until_closed(sys.stdout):
            if outputs.json == "-":
                sys.stdout.flush()
                sys.stdout.buffer.write(_as_json(document))
            else:
                from hitmiss.report.terminal import View, show

                view = View(outputs.show_rows, outputs.normalize, details)
                show(subject, document, answers, view)
        with _until_closed(sys.stderr):
            for line in self._closing_lines([*subject.warnings, *notices], checks):
                print(printable(line), file=sys.stderr)
        if not all(check["passed"] for check in checks):
            raise typer.Exit(1)

    def _check(self, document: Mapping[str, Any]) -> list[dict[str, Any]]:
        """In a comparison, every model must pass."""
        return [
            requirement.check(report) | ({} if report is document else {"model": report["name"]})
            for report in document.get("models", [document])
            for requirement in self._requirements
        ]

    def _write_files(
        self, subject: "Result | Comparison", document: dict[str, Any], answers: Mapping[str, Table]
    ) -> list[Notice]:
        outputs, notices = self._outputs, []
        layout: dict[str, Any] = {"rows": outputs.show_rows, "normalize": outputs.normalize}
        with Staging(keep=self._inputs) as staging:
            if outputs.json not in (None, "-"):
                staging.path(Path(str(outputs.json))).write_bytes(_as_json(document))
            if outputs.csv is not None:
                from hitmiss.report.csv_files import write_csv

                write_csv(subject, document, answers, outputs.csv, staging, **layout)
            if outputs.plots is not None:
                from hitmiss.report.plots import write_plots

                notices += write_plots(subject, outputs.plots, staging, **layout)
            if outputs.html is not None:
                from hitmiss.report.html import write_html

                notices += write_html(subject, outputs.html, staging, **layout)
        return notices

    def _closing_lines(self, notices: list[Notice], checks: list[dict[str, Any]]) -> Iterable[str]:
        for notice in dict.fromkeys(notices):
            yield f"warning [{notice.code}]: {notice.message}"
        outputs = self._outputs
        for path in (outputs.json, outputs.csv, outputs.plots, outputs.html):
            if path not in (None, "-"):
                yield f"wrote {Path(str(path)).absolute()}"
        for check in checks:
            value = "undefined" if check["value"] is None else check["value"]
            model = f" for {check['model']}" if "model" in check else ""
            verdict = "passed" if check["passed"] else "FAILED"
            yield f"requirement {verdict}{model}: {check['test']} (it is {value})"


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
