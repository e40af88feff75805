"""The HTML page of an agreement or a summary, which has no model to explore."""

from os import PathLike
from pathlib import Path
from typing import ClassVar

from hitmiss.base.language import _
from hitmiss.report.display import _in_checked_language
from hitmiss.report.files import Staging
from hitmiss.report.views import Section
from hitmiss.results.report import Report


class PlainPage(Report):
    """A report whose page holds its printed sections, and no script."""

    _title: ClassVar[str]
    """In English, and marked with `N_`."""

    def to_html(
        self, path: str | PathLike[str], *, lang: str | None = None, title: str | None = None
    ) -> None:
        """Write the tables as one offline page. An agreement of objects draws its worst images.

        Args:
            path: The file to write. An earlier one is replaced only once the new one is whole.
            lang: The language: "en", or "zh" for Chinese. By default `HITMISS_LANG`, or English.
            title: Words for the heading, such as the model's name.
        """
        with _in_checked_language(lang), Staging() as staging:
            staging.path(Path(path)).write_bytes(self._page(title))

    def _page(self, title: str | None) -> bytes:
        from hitmiss.report.html.page import page_of_tables

        heading, *others = self._page_sections()
        sections = [one for one in (heading, self._warning_section(), *others) if one.blocks]
        return page_of_tables(_(self._title), title or "", sections).encode()

    def _page_sections(self) -> list[Section]:
        return self._sections(self._document(), False)
