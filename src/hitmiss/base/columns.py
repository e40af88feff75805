"""The contract between readers and the evaluator: one side's boxes, as plain columns."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import Notice

GIVEN_NAMES = "--names"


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
    kept: Ints | None = None
    """After a filter: where each row stood at first."""

    def take(self, rows: Ints) -> "Origin":
        return replace(self, kept=rows if self.kept is None else self.kept[rows])

    def place(self, row: int) -> str:
        row = row if self.kept is None else int(self.kept[row])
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
    names_source: str = ""
    """The file that `names` came from, or `GIVEN_NAMES`, if not the source itself."""
    file_names: Mapping[Key, str] = field(default_factory=dict)
    sizes: Mapping[Key, tuple[float, float]] = field(default_factory=dict)
    """Image to width and height, where known."""
    default_size: tuple[float, float] | None = None
    """For the images whose size nothing else gives."""
    image_folder: Path | None = None
    image_files: Mapping[Key, str] = field(default_factory=dict)
    """The files that were found for the images, relative to `image_folder`."""
    keypoint_numbers: int = 0
    """How many numbers follow each box in the rows of a YOLO pose data set."""
    notices: tuple[Notice, ...] = ()

    @cached_property
    def has_class_names(self) -> bool:
        """False where classes are declared by number alone, or not at all."""
        return any(name != str(label) for label, name in (self.names or {}).items())

    def take(self, rows: Ints) -> "BoxColumns":
        """Some of the rows, with the same list of images."""
        labels = Coded(self.labels.codes[rows], self.labels.values)
        used = tuple(labels.used())
        numbers: dict[str, Any] = {
            name: column[rows]
            for name in ("boxes", "scores", "iscrowd", "difficult", "area")
            if (column := getattr(self, name)) is not None
        }
        return replace(
            self,
            origin=self.origin.take(rows),
            images=Coded(self.images.codes[rows], self.images.values),
            labels=Coded(labels.positions_in(used), used),
            **numbers,
        )
