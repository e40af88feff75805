"""Results, matrices, comparisons and tables as HTML for a notebook: no script, no style sheet."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from hitmiss.base.errors import Notice
from hitmiss.base.table import Table
from hitmiss.base.wording import figure, metric_title, printable
from hitmiss.metrics.tally import Tally
from hitmiss.report.heatmap import Heatmap, lay_out
from hitmiss.report.terminal.grid import _cell as cell_text
from hitmiss.report.views import operating_point
from hitmiss.results.document import AVERAGES
from hitmiss.results.result import Result

_ROWS = 20
_CLASS_ROWS = 100
_MATRIX_CLASSES = 20
_CLASS_COLUMNS = ("support", "tp", "fp", "fn", "precision", "recall", "f_score", "ap", "roc_auc")
_RIGHT, _WRONG = "0, 114, 178", "213, 94, 0"


def as_html(subject: Any) -> str:
    # These classes keep MathJax from reading a name with dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(_parts(subject))}</div>'


def _parts(subject: Any) -> Iterable[str]:
    if isinstance(subject, Table):
        return _listing(subject)
    if isinstance(subject, Tally):
        return _matrix(subject)
    if isinstance(subject, Result):
        return _result(subject)
    if hasattr(subject, "to_table"):
        return [_tag("p", repr(subject)), *_listing(subject.to_table())]
    return _comparison(subject)


def _result(result: Result) -> Iterator[str]:
    document = result.to_dict(details=False)
    if summary := document["summary"]:
        yield _table(list(map(metric_title, summary)), [map(figure, summary.values())])
    classes = document["classes"]
    columns = [name for name in _CLASS_COLUMNS if classes and name in classes[0]]
    averages = [{**document[name], "name": f"({name})"} for name in AVERAGES]
    rows = [
        [row["name"], *(cell_text(name, row[name]) if name in row else "" for name in columns)]
        for row in (*classes[:_CLASS_ROWS], *averages)
    ]
    if setting := operating_point(result):
        yield _tag("p", f"At {setting}:")
    yield _table(["class", *(metric_title(name, result.beta) for name in columns)], rows)
    if len(classes) > _CLASS_ROWS:
        yield _tag("p", f"The first {_CLASS_ROWS} of {len(classes):,} classes.")
    yield from _matrix(result.confusion())
    yield from _warnings(result.warnings)


def _comparison(comparison: Any) -> Iterator[str]:
    yield from (_tag("p", text) for text in comparison.verdicts["text"])
    rows = [
        [
            row["model"],
            metric_title(row["metric"], comparison.beta),
            *(figure(row[name]) for name in ("baseline_value", "model_value")),
            *(figure(row[name], signed=True) for name in ("value", "low", "high")),
        ]
        for row in comparison.differences
    ]
    yield _table(["", "metric", "baseline", "model", "difference", "low", "high"], rows)
    yield from _warnings(comparison.warnings)


def _matrix(matrix: Tally) -> Iterator[str]:
    heatmap = lay_out(matrix, rows="truth", normalize=None, max_classes=_MATRIX_CLASSES)
    corner = f"{heatmap.rows.title} ↓ {heatmap.columns.title} →"
    header = "".join(_tag("th", name) for name in (corner, *heatmap.columns.names))
    body = "".join(_shaded(heatmap))
    yield f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    if heatmap.left_out:
        yield _tag("p", heatmap.left_out)


def _shaded(heatmap: Heatmap) -> Iterator[str]:
    """Translucent, so that the notebook's own text colour reads in a light or a dark theme."""
    shades = heatmap.shades()
    for row, name in enumerate(heatmap.rows.names):
        yield f"<tr>{_tag('th', name)}"
        for column, shade in enumerate(shades[row]):
            colour = f"rgba({_RIGHT if heatmap.right[row, column] else _WRONG}, {0.6 * shade:.2f})"
            yield f'<td style="background: {colour}">{escape(heatmap.text(row, column))}</td>'
        yield "</tr>"


def _listing(table: Table) -> Iterator[str]:
    rows = [[cell_text(name, value) for name, value in row.items()] for row in table[:_ROWS]]
    yield _table(table.columns, rows)
    if len(table) > _ROWS:
        yield _tag("p", f"The first {_ROWS} of {len(table):,} rows.")


def _warnings(notices: Iterable[Notice]) -> Iterator[str]:
    return (_tag("p", f"Warning [{notice.code}]: {notice.message}") for notice in notices)


def _table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    head = "".join(_tag("th", name) for name in header)
    body = "".join(f"<tr>{''.join(_tag('td', cell) for cell in row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>"
