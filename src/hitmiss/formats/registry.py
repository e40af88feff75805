"""The table of box formats, and recognising which one a path holds."""

from pathlib import Path

from hitmiss.base.columns import BoxColumns
from hitmiss.base.errors import InputError
from hitmiss.formats import coco
from hitmiss.formats.decoding import read_text_blocks
from hitmiss.formats.options import PathLike, ReadOptions


def read_boxes(source: PathLike, options: ReadOptions) -> BoxColumns:
    path = Path(source)
    start = next(read_text_blocks(path, options.encoding), "").lstrip()[:1]
    if start not in ("[", "{"):
        raise InputError(f"{path}: is {'not COCO JSON' if start else 'empty'}.")
    return (coco.read_results if start == "[" else coco.read_document)(path, options)
