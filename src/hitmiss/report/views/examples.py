"""What a cell counts: objects or pixels on their images, or samples."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeAlias

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.coded import Key

Box: TypeAlias = tuple[float, ...]
"""Left, top, right and bottom."""
Size: TypeAlias = tuple[float, float]
Cell: TypeAlias = tuple[int, int]
"""A row and a column of a `MatrixView`."""
Role: TypeAlias = Literal["truth", "predicted", "baseline"]


class Outline(Protocol):
    """What `Shapes.outline` returns: closed lines, or joints and the bones between them."""

    @property
    def rings(self) -> Sequence[Floats]: ...
    @property
    def joints(self) -> Floats | None: ...
    @property
    def bones(self) -> Sequence[tuple[int, int]]: ...


Tracer: TypeAlias = Callable[[], Outline | None]
"""Tracing a mask takes time, so it waits for the call. Equal tracers are called once."""


class Shape(NamedTuple):
    role: Role
    label: Key
    bounds: Box
    outline: Tracer | None = None
    """None where the bounds say it all."""
    score: float | None = None
    model: str = ""
    """Whose prediction it is, where two models' stand together."""


class Regions(NamedTuple):
    """Pixels to colour. They are stretched over the whole image."""

    codes: Array
    """(height, width): class positions, each of which has its colour. Or flags to highlight."""
    names: Mapping[int, str] = {}
    """The legend. Pixels of any other position stay clear."""


class Layer(NamedTuple):
    title: str
    read: Callable[[], Regions]
    """Called only if the layer is shown, and once for functions that are equal."""


class Example(NamedTuple):
    """With an image it is shown as a picture, and without one as a row of its fields."""

    image: int | None = None
    """A position among the report's `Images`."""
    shapes: Sequence[Shape] = ()
    layers: Sequence[Layer] = ()
    """Each is shown on its own copy of the image. A small card shows only the last."""
    fields: Mapping[str, str] = {}
    """Title to text, such as the IoU."""
    reason: str = ""
    """What became of it and why, in a word or two."""


class Members(NamedTuple):
    """Examples and the cells that count them, in any order."""

    rows: Ints
    columns: Ints
    keys: Ints
    """From 0 up. One stands for the same example, in the same cell, at every threshold."""
    ranks: Floats
    """The lowest is shown first, and of equal ones the lower key."""
    images: Ints | None = None
    amounts: Array | None = None
    """What each adds to its cell, such as its pixels. By default 1."""

    def take(self, rows: Array) -> "Members":
        return Members._make(None if column is None else column[rows] for column in self)


class ImageObjects(NamedTuple):
    """The objects on some images, whatever the threshold. Those of one image stand together."""

    images: Ints
    is_truth: Flags
    labels: Ints
    bounds: Floats
    scores: Floats
    """A prediction's own, and for a truth that of the prediction that finds it.

    A threshold above it drops the prediction, or misses the truth.
    """
    is_wrong: Flags
    """While the threshold keeps it."""
    reasons: Array
    """Likewise: what became of it, in a word or two."""
    outline: Callable[[int], Tracer | None]
    """Of one row."""
    totals: Ints
    """How many objects each image that was asked for has, with those left out."""


class Examples(ABC):
    """Answers for any threshold. Members are cheap, so a report describes only those it shows."""

    @abstractmethod
    def members(self, score: float | None, limit: int | None) -> Members:
        """At least the first `limit` of each cell, or else all. None is the threshold in use."""

    @abstractmethod
    def describe(self, keys: Ints) -> Sequence[Example]: ...

    def order(self) -> str:
        """Which come first, such as "most confident first"."""
        return ""

    def objects(self, images: Ints, near: Ints, limit: int) -> ImageObjects | None:
        """What else lies on some images, which are given in rising order.

        About `limit` in all, and first those that bear on the examples with the keys `near`.
        """
        return None


class ImageView(NamedTuple):
    name: Key
    file: str
    """Its path inside the folder, or nothing."""
    size: Size | None = None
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
