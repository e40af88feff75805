"""What a user may tell the readers of a detector's files."""

from dataclasses import dataclass

from hitmiss.formats.options import Names, PathLike


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    predictions: bool
    """Which side is being read."""
    geometry: str = "box"
    """The one to be scored. A reader gives it if the source has it, and else what there is."""
    format: str | None = None
    box_format: str | None = None
    names: Names | None = None
    images: PathLike | None = None
    image_size: tuple[float, float] | str | None = None
    split: str | None = None
    encoding: str = "utf-8"
    keypoint_numbers: int = 0
    """The truth's, since the rows of pose predictions look like polygons."""

    @property
    def side(self) -> str:
        """As the flags spell it."""
        return "pred" if self.predictions else "truth"
