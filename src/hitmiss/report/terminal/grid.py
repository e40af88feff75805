"""Headings, sentences and tables of plain text. Nothing that passes through is markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from rich.cells import cell_len, chop_cells
from rich.text import Text

from hitmiss.base.table import Table
from hitmiss.base.wording import count, figure, is_undefined, metric_title, printable

Lines: TypeAlias = Iterable[Text]

_GAP = "  "
_NARROWEST_NAME = 8
_COUNT_COLUMNS = frozenset({"count", "support", "tp", "fp", "fn", "tn", "negatives"})


class View(NamedTuple):
    """How the user wants a report shown."""

    rows: str = "truth"
    normalize: str | None = None
    details: bool = False
    width: int = 80


def heading(title: str, remark: str = "") -> Text:
    """Starts with a blank line."""
    text = Text("\n").append(printable(title), "bold")
    return text.append(f" ({printable(remark)})") if remark else text


def sentence(text: str) -> Text:
    return Text(printable(text))


def grid(header: Sequence[str], rows: Iterable[Sequence[str]], view: View, names: int = 1) -> Lines:
    """A table whose first `names` columns are text, and the rest numbers.

    No number is ever cut. Names fold when the table is too wide, and past that its columns
    continue in a second table.
    """
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    while table_width(widths) > view.width and max(widths[:names], default=0) > _NARROWEST_NAME:
        widest = max(widths[:names])
        widths[widths.index(widest)] = min(widest - 1, view.width)
    if table_width(widths) > view.width and len(header) > names + 1:
        middle = (names + len(header)) // 2
        for part in (slice(names, middle), slice(middle, None)):
            first, *rest = ([*row[:names], *row[part]] for row in cells)
            yield from grid(first, rest, view, names)
        return
    yield from (Text(line, "bold", no_wrap=True) for line in _row_lines(cells[0], widths, names))
    if body := [line for row in cells[1:] for line in _row_lines(row, widths, names)]:
        yield Text("\n".join(body), no_wrap=True)


def table_width(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _row_lines(row: Sequence[str], widths: Sequence[int], names: int) -> Iterable[str]:
    folded = [
        chop_cells(cell, width) if cell_len(cell) > width else [cell]
        for cell, width in zip(row, widths, strict=True)
    ]
    for line in range(max(map(len, folded))):
        padded = []
        for column, (pieces, width) in enumerate(zip(folded, widths, strict=True)):
            piece = pieces[line] if line < len(pieces) else ""
            padding = " " * (width - cell_len(piece))
            padded.append(piece + padding if column < names else padding + piece)
        yield _GAP.join(padded).rstrip()


def figure_row(figures: Mapping[str, Any], view: View, beta: float = 1.0) -> Lines:
    """Named figures side by side."""
    titles = [metric_title(name, beta) for name in figures]
    return grid(titles, [[figure(value) for value in figures.values()]], view, names=0)


def listing(table: Table, view: View, limit: int | None = 20, beta: float = 1.0) -> Lines:
    """Any table: text columns first, and only its first rows."""
    rows = list(table[:limit])
    text = [name for name in table.columns if any(_is_text(row[name]) for row in rows)]
    columns = text + [name for name in table.columns if name not in text]
    cells = [[_cell(name, row[name]) for name in columns] for row in rows]
    yield from grid([metric_title(name, beta) for name in columns], cells, view, len(text))
    if len(rows) < len(table):
        yield sentence(f"The first {len(rows)} of {len(table):,} rows.")


def _is_text(value: Any) -> bool:
    return isinstance(value, str | tuple)


def _cell(column: str, value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(f"{number:.{0 if max(value) > 2 else 2}f}" for number in value)
    if is_undefined(value) or isinstance(value, float):
        return count(value) if column in _COUNT_COLUMNS else figure(value)
    return count(value) if column in _COUNT_COLUMNS else str(value)
