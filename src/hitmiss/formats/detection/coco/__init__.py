"""COCO: a document of images, annotations and categories, or results as an array or lines."""

from array import array
from functools import partial
from itertools import chain

from hitmiss.base.progress import track
from hitmiss.formats.detection.coco.document import read_document
from hitmiss.formats.detection.coco.packing import fields_in_text
from hitmiss.formats.detection.coco.results import read_results
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.json_records import LongArray, decode_array, decode_lines
from hitmiss.formats.origin import Origin


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    if options.second_process is not None:
        from hitmiss.formats.detection.coco.pieces import read_shared

        if (columns := read_shared(options.second_process)) is not None:
            return columns
    name = folder.only_file(".json", ".jsonl", ".json.gz", ".jsonl.gz")
    path, blocks = folder.root / name, folder.blocks(name)
    start = next((block for block in blocks if block), "")
    first_line = start.lstrip().partition("\n")[0]
    blocks = track(chain([start], blocks), f"Reading {path.name}", None)
    fields = fields_in_text(start)
    if first_line.startswith("["):
        origin = Origin(str(path), "coco")
        return read_results(partial(decode_array, blocks, path=path), fields, origin, options)
    if _is_one_record(first_line):
        lines = array("q")
        records = partial(decode_lines, blocks, path=path, numbers=lines)
        return read_results(
            records, fields, Origin(str(path), "coco", "line", numbers=lines), options
        )
    text = LongArray(blocks, path, "annotations")
    return read_document(text, fields, Origin(str(path), "coco", "annotation"), options)


def _is_one_record(line: str) -> bool:
    is_whole = line.rstrip().endswith("}") and '"image_id"' in line
    return is_whole and '"annotations"' not in line
