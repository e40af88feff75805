"""The contract between readers and the evaluator: one side's boxes, as plain columns."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hitmiss.base.arrays import Flags, Floats
from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import Notice


@dataclass(frozen=True, eq=False)
class Origin:
    """Where rows came from, so that an error can name the file and the place in it."""

    name: str
    format: str = "arrays"
    unit: str = "record"
    files: Sequence[str] = ()
    """For a folder: its files, in row order."""
    first_rows: Sequence[int] = (0,)
    """The first row of each file."""
    numbers: Sequence[int] | None = None
    """Each row's line or record number. By default rows count from 1 in each file."""

    def place(self, row: int) -> str:
        file = bisect_right(self.first_rows, row) - 1
        number = row - self.first_rows[file] + 1 if self.numbers is None else self.numbers[row]
        return f"{self.files[file] if self.files else self.name}, {self.unit} {number}"


@dataclass(frozen=True, eq=False, kw_only=True)
class BoxColumns:
    """Coordinates stand exactly as written; `box_format` says how to read them."""

    origin: Origin
    images: Coded
    """Its values list every image, also those without boxes."""
    labels: Coded
    boxes: Floats
    box_format: str
    scores: Floats | None = None
    iscrowd: Flags | None = None
    difficult: Flags | None = None
    area: Floats | None = None
    """NaN where a row has none."""
    names: Mapping[Key, str] | None = None
    """The classes that the source declares: label to name."""
    file_names: Mapping[Key, str] = field(default_factory=dict)
    sizes: Mapping[Key, tuple[float, float]] = field(default_factory=dict)
    """Image to width and height, where known."""
    image_folder: Path | None = None
    """The folder that `file_names` are relative to, where known."""
    notices: tuple[Notice, ...] = ()
