"""Tables as a folder of CSV files that a spreadsheet opens safely."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.progress import track
from hitmiss.report.csv_text import CsvEncoder
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import lay_out
from hitmiss.report.locale import ENGLISH, in_language
from hitmiss.report.views.files import CsvFile
from hitmiss.report.views.matrix import Layout, MatrixView

MAX_GRID_CLASSES = 1000


@in_language(ENGLISH)
def write_csv(files: Iterable[CsvFile], folder: Path, staging: Staging, layout: Layout) -> None:
    """Programs read these files, so they are the same in every language."""
    for name, content in files:
        if not isinstance(content, MatrixView):
            blocks = _table_blocks(content)
        elif len(content.labels) <= MAX_GRID_CLASSES:
            blocks = _matrix_blocks(content, layout)
        else:
            continue
        with staging.path(folder / f"{name}.csv").open("wb") as file:
            # Without the byte-order mark, Excel misreads Chinese names.
            file.write(BOM_UTF8)
            file.writelines(track(blocks, f"Writing {name}.csv", None))


def _matrix_blocks(matrix: MatrixView, layout: Layout) -> Iterator[bytes]:
    heatmap, encoder = lay_out(matrix, layout), CsvEncoder()
    yield encoder.header([f"{heatmap.rows.key} \\ {heatmap.columns.key}", *heatmap.columns.names])
    values = heatmap.values.astype(object)
    values[heatmap.blank] = None
    yield from encoder.rows([np.array(heatmap.rows.names, object), *values.T])


def _table_blocks(parts: Iterable[Mapping[str, Array]]) -> Iterator[bytes]:
    encoder = CsvEncoder()
    for index, columns in enumerate(parts):
        if not index:
            yield encoder.header(list(columns))
        yield from encoder.rows(list(columns.values()))
