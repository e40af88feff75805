"""How an object that users hold is shown: it builds views, and hands them to a report.

The reports load on first use, since their libraries are slow to import.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hitmiss.base.errors import InputError, InputWarning, emit_warnings, require_choice
from hitmiss.base.language import LANGUAGES, in_language
from hitmiss.base.progress import shows_progress
from hitmiss.report.views import (
    CsvFile,
    CurveView,
    Layout,
    MatrixView,
    Reliability,
    ReportView,
    Section,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Printable(ABC):
    """Prints as tables in a terminal and in a notebook."""

    @abstractmethod
    def _printed_sections(self) -> Sequence[Section]: ...

    def _markup_sections(self) -> Sequence[Section]:
        """What goes into Markdown and LaTeX."""
        return self._printed_sections()

    def to_text(self, *, lang: str | None = None) -> str:
        """The text that `print` shows, in a language of your choice.

        Args:
            lang: The language: "en", or "zh" for Chinese. By default `HITMISS_LANG`, or English.

        Returns:
            Plain text, 80 columns wide.
        """
        from hitmiss.report.terminal import as_text

        with _in_checked_language(lang):
            return as_text(self._printed_sections())

    def show(self, *, lang: str | None = None) -> None:
        """Display as tables in a notebook, and print anywhere else.

        Args:
            lang: The language: "en", or "zh" for Chinese. By default `HITMISS_LANG`, or English.
        """
        from hitmiss.report.terminal import as_text, in_notebook

        with _in_checked_language(lang):
            sections = self._printed_sections()
            if not in_notebook():
                print(as_text(sections))
                return
            from hitmiss.report.templates import as_notebook_html

            forms = {"text/html": as_notebook_html(sections), "text/plain": as_text(sections)}
            # A notebook has IPython, and hitmiss does not depend on it.
            import_module("IPython.display").display(forms, raw=True)

    def to_markdown(self, *, lang: str | None = None) -> str:
        """GitHub's Markdown, for a pull request or a CI summary.

        A result gives its summary and class table, a comparison its ranking and differences, and a
        table all its rows.

        Args:
            lang: The language: "en", or "zh" for Chinese. By default `HITMISS_LANG`, or English.

        Returns:
            The text, in which no name is read as markup.
        """
        from hitmiss.report.markup import as_markdown

        with _in_checked_language(lang):
            return as_markdown(self._markup_sections(), Layout())

    def to_latex(self, *, lang: str | None = None) -> str:
        """The tables of `to_markdown` for a paper, which must load the booktabs package.

        Args:
            lang: The language: "en", or "zh" for Chinese. By default `HITMISS_LANG`, or English.

        Returns:
            The text, in which no name is read as a command. A `Table` gives a bare `tabular`, and
            anything else floats with captions.
        """
        from hitmiss.report.markup import as_latex

        with _in_checked_language(lang):
            return as_latex(self._markup_sections(), Layout())

    def __str__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from hitmiss.report.templates import as_notebook_html

        return as_notebook_html(self._printed_sections())


class Tabular(Printable):
    """Also writes its tables for a spreadsheet."""

    @abstractmethod
    def _document(self, *, details: bool = False, cells: bool = False) -> dict[str, Any]: ...

    @abstractmethod
    def _csv_files(self, document: dict[str, Any], normalize: str | None) -> Iterator[CsvFile]: ...

    def to_csv(
        self, folder: str | PathLike[str], *, rows: str = "truth", normalize: str | None = None
    ) -> None:
        """Write each table as a CSV file, as `--csv` does: all of them, or none.

        Args:
            folder: Where to write them. It is made if need be.
            rows: Whether the matrix has the "truth" or the "predicted" classes as rows.
            normalize: Write the matrix as shares of each "truth" class, of each "predicted" class,
                or of "all". By default it holds counts.
        """
        from hitmiss.report.csv_files import write_csv

        if Path(folder).suffix.lower() == ".csv" and not Path(folder).is_dir():
            raise InputError(
                "{path}: names a file, but to_csv writes several. Give a folder.", path=folder
            )
        self._write_tables(write_csv, Path(folder), Layout(rows, normalize))

    def to_excel(
        self, path: str | PathLike[str], *, rows: str = "truth", normalize: str | None = None
    ) -> None:
        """Write the tables of `to_csv` as the sheets of one workbook, with the matrix shaded.

        Args:
            path: The `.xlsx` file to write. An earlier one is replaced once the new one is whole.
            rows: Whether the matrix has the "truth" or the "predicted" classes as rows.
            normalize: Write the matrix as shares of each "truth" class, of each "predicted" class,
                or of "all". By default it holds counts.
        """
        from hitmiss.report.workbook import write_workbook

        self._write_tables(write_workbook, Path(path), Layout(rows, normalize))

    @shows_progress("Writing the tables")
    def _write_tables(
        self, write: Callable[..., list[InputWarning]], path: Path, layout: Layout
    ) -> None:
        from hitmiss.report.files import Staging

        tables = self._csv_files(self._document(details=True), layout.normalize)
        with Staging() as staging:
            warnings = write(tables, path, staging, layout)
        emit_warnings(warnings)


class Plottable(Printable):
    """Also draws itself with matplotlib."""

    @abstractmethod
    def _view(self) -> ReportView | MatrixView | CurveView | Reliability: ...

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw with matplotlib. Curves that are drawn on one `ax` overlay.

        Args:
            ax: The axes to draw on. By default those of a new figure.
            **options: Any of these keywords.

                - `kind`: which plot of a result, a comparison or a curve, such as "pr" or
                  "errors". A wrong one gets the list of all.
                - `normalize`: show a matrix as shares of each "truth" class, of each "predicted"
                  class, or of "all".
                - `rows`: whether a matrix's rows are the "truth" or the "predicted" classes.
                - `max_classes`: how many classes to show at most. The plot says what it left out.
                - `label`: a curve's name in the legend.
                - `digits`: the decimal places of rates, and of a matrix's percentages.
                - `cmap`: a colour map for a matrix, or its name, such as "Greens".
                - `lang`: "en", or "zh" for Chinese. By default `HITMISS_LANG`, or English.

        Returns:
            The axes. `ax.figure.savefig("plot.pdf")` saves the plot.
        """
        from hitmiss.report.plots.catalogue import plot

        with _in_checked_language(options.pop("lang", None)):
            return plot(self._view, ax, options)


class Reportable(Plottable, Tabular):
    """Also writes the HTML report, and serves it."""

    @abstractmethod
    def _view(self) -> ReportView: ...

    @shows_progress("Writing the page")
    def to_html(
        self,
        path: str | PathLike[str],
        *,
        rows: str = "truth",
        normalize: str | None = None,
        lang: str | None = None,
        title: str | None = None,
    ) -> None:
        """Write the report as one file that opens offline.

        Args:
            path: The file to write. An earlier one is replaced only once the new one is whole.
            rows: Whether the matrix opens with the "truth" or the "predicted" classes as rows.
            normalize: Open the matrix as shares of each "truth" class, of each "predicted" class,
                or of "all". By default it shows counts.
            lang: The language: "en", or "zh" for Chinese. By default `HITMISS_LANG`, or English.
            title: Words for the heading, such as the model's name.
        """
        from hitmiss.report.html.stored import save_html

        with _in_checked_language(lang):
            save_html(self._titled(title), path, Layout(rows, normalize))

    def serve(
        self,
        *,
        port: int | None = None,
        rows: str = "truth",
        normalize: str | None = None,
        lang: str | None = None,
        title: str | None = None,
    ) -> None:
        """Show the report on a local server, with any threshold and every example and image.

        It prints a link, and runs until Ctrl-C, or until a notebook's kernel is interrupted. Only
        this machine can connect, and only with that link.

        Args:
            port: The port on 127.0.0.1. By default any free one.
            rows: Whether the matrix opens with the "truth" or the "predicted" classes as rows.
            normalize: Open the matrix as shares of each "truth" class, of each "predicted" class,
                or of "all". By default it shows counts.
            lang: The language: "en", or "zh" for Chinese. By default `HITMISS_LANG`, or English.
            title: Words for the heading, such as the model's name.

        Raises:
            InputError: The port is in use.
        """
        from hitmiss.report.html.server import serve

        with _in_checked_language(lang):
            serve(self._titled(title), Layout(rows, normalize), port, sys.stdout)

    def _titled(self, title: str | None) -> ReportView:
        report = self._view()
        return report if title is None else report._replace(subject=str(title))


def _in_checked_language(lang: str | None) -> AbstractContextManager[None]:
    if lang is not None:
        require_choice("lang", lang, LANGUAGES)
    return in_language(lang)
