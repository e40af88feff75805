"""What a cell counts: objects on their images, or samples."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

from hitmiss.base.arrays import Floats
from hitmiss.base.coded import Key

Box: TypeAlias = tuple[float, ...]
"""Left, top, right and bottom."""
Size: TypeAlias = tuple[float, float]
Cell: TypeAlias = tuple[int, int]
"""A row and a column of a `MatrixView`."""
ExampleKey: TypeAlias = tuple[Any, ...]
"""Stands for one example at every threshold. The more confident one sorts first."""


class Outline(Protocol):
    """What `Shapes.outline` returns: closed lines, or joints and the bones between them."""

    @property
    def rings(self) -> Sequence[Floats]: ...
    @property
    def joints(self) -> Floats | None: ...
    @property
    def bones(self) -> Sequence[tuple[int, int]]: ...


class Shape(NamedTuple):
    label: Key
    bounds: Box
    outline: Callable[[], Outline | None]
    """None where the bounds say it all. Tracing a mask takes time, so it waits for the call."""


class Example(NamedTuple):
    """With an image it is shown as a picture, and without one as a row of its fields."""

    score: float | None = None
    fields: Mapping[str, str] = {}
    image: int | None = None
    """A position among the report's `Images`."""
    truth: Shape | None = None
    predicted: Shape | None = None
    iou: float | None = None


class Examples(Protocol):
    """Answers for any threshold. Keys are cheap, so a report describes only those it shows."""

    def keys(
        self, score: float | None, cells: Sequence[Cell], limit: int
    ) -> Mapping[Cell, Sequence[ExampleKey]]:
        """Each cell's first `limit` examples. None is the threshold in use.

        The cells come most wanted first, and the last may be left out to save time.
        """

    def describe(self, keys: Sequence[ExampleKey]) -> Sequence[Example]: ...


class ImageView(NamedTuple):
    name: Key
    file: str
    """Its path inside the folder, or nothing."""
    size: Size | None
    """As annotated."""


class Images(Protocol):
    """The truth's images, which the models of a comparison share."""

    @property
    def folder(self) -> Path | None: ...

    @property
    def in_pixels(self) -> bool:
        """False where shapes are shares of their image's size."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> ImageView: ...

    def extent(self) -> Size:
        """A size that holds every shape, for the images whose own is unknown."""

    def truths(self, index: int, limit: int) -> Sequence[Shape]:
        """All of an image's true objects, or none if they are more than `limit`."""
