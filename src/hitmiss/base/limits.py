"""The limits on input that the manual states, all well above real data."""

from hitmiss.base.errors import InputError
from hitmiss.base.language import N_

MAX_NESTING = 100
MAX_UNPACKED_BYTES = 4 << 30
"""Of a gzip file or an archive, which must also stay under `MAX_PACKING_RATIO`."""
MAX_PACKING_RATIO = 100
ALWAYS_UNPACKED_BYTES = 64 << 20
MAX_YAML_CHARACTERS = 2_000_000
MAX_COORDINATE = 1e15
MAX_CLASSES = 100_000
MAX_BOXES_PER_IMAGE = 200_000
MAX_ANCESTORS = 100
"""Of one class in a hierarchy. Each gets a copy of the class's objects."""
MAX_MASK_PIXELS = 2_000_000_000
MAX_LABEL_MAP_PIXELS = 400_000_000
MAX_VALUE_PAIRS = 1_000_000
"""Of a true and a predicted value, in one image's label maps."""
MAX_MASK_RUNS = 10_000_000
"""Of one mask, and of all that a side draws from outlines, beyond their free runs."""
MAX_COMPARED_RUNS = 20_000_000
"""Beyond the free runs, over all pairs of masks."""
FREE_RUNS_PER_MASK = 10_000
FREE_RUNS_PER_POINT = 100
MAX_POLYGON_POINTS = 1_000_000
"""Of one object."""
MAX_POLYGON_COORDINATE = 1e8
MAX_TEXT_BYTES = 1 << 30
MAX_PRINTED_BYTES = 64 << 20
MAX_WORKBOOK_BYTES = 300 << 20
MAX_ROWS = 50_000_000
MAX_COLUMNS = 25_000
MAX_LINE_BYTES = 1 << 21
MAX_CELLS = 20_000_000
MAX_NPY_VALUES = 500_000_000
MAX_MATRIX_CLASSES = 2000

_OVER_THE_LIMIT = {
    "bytes": N_("{path}: is over the limit of {limit:,} bytes. Split it into parts."),
    "rows": N_("{path}: is over the limit of {limit:,} rows. Split it into parts."),
    "lines": N_("{path}: is over the limit of {limit:,} lines. Split it into parts."),
    "columns": N_("{path}: is over the limit of {limit:,} columns. Split it into parts."),
    "values": N_("{path}: is over the limit of {limit:,} values. Split it into parts."),
    "YAML characters": N_("{path}: is over the limit of {limit:,} YAML characters."),
    "characters in a line": N_("{path}: is over the limit of {limit:,} characters in a line."),
}


def check_limit(path: object, amount: int, limit: int, unit: str) -> None:
    """Refuse a file that has too many of a `unit`, such as "bytes" or "rows"."""
    if amount > limit:
        raise InputError(_OVER_THE_LIMIT[unit], path=path, limit=limit)
