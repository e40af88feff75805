"""What a result, a comparison, an agreement and a summary share, so that all are written alike."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning
from hitmiss.base.progress import shows_progress
from hitmiss.report.display import Tabular
from hitmiss.report.paths import short_item_names, without_folders
from hitmiss.report.table import Table, with_short_names
from hitmiss.report.titles import warning_line
from hitmiss.report.views import CsvFile, Section
from hitmiss.results.document import Document, table_file


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Tabular):
    """A JSON report, printed sections and tables. None of them names the user's folders."""

    warnings: tuple[InputWarning, ...]

    @shows_progress("Analysing")
    def to_dict(self, *, details: bool = True) -> dict[str, Any]:
        """The JSON report.

        Args:
            details: Whether to add the analyses that cost extra time, such as calibration.

        Returns:
            Plain dicts, lists, text and numbers. An undefined figure is None.
        """
        return self._document(details=details, cells=True)

    @abstractmethod
    def _sections(self, document: Document, details: bool) -> list[Section]:
        """The printed report, without the warnings."""

    def _tables(self) -> Iterator[tuple[str, Table | Iterator[Table]]]:
        """The CSV files by name. A long table may come in parts."""
        return iter(())

    def _item_names(self) -> list[Iterable[Key]]:
        """The names of all images or samples, in each way that tables name them."""
        return []

    def _printed_sections(self) -> list[Section]:
        return [*self._sections(self._document(), False), self._warning_section()]

    def _warning_section(self) -> Section:
        return Section("warnings", "", list(map(warning_line, self._report_warnings)))

    @property
    def _report_warnings(self) -> list[InputWarning]:
        return without_folders(self.warnings)

    def _csv_files(self, document: Document, normalize: str | None) -> Iterator[CsvFile]:
        for name, table in self._tables():
            parts = [table] if isinstance(table, Table) else table
            yield table_file(name, map(self._for_report, parts))

    def _for_report(self, table: Table) -> Table:
        """Name a table's images or samples as reports do."""
        return with_short_names(table, lambda: self._short_names)

    @cached_property
    def _short_names(self) -> dict[str, str]:
        return short_item_names(*self._item_names())
