"""What a user may tell the readers of a detector's files."""

from dataclasses import dataclass
from typing import Any

from hitmiss.base.options import option, option_name
from hitmiss.formats.options import Fields, Names, PathLike


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    predictions: bool
    """Which side is being read."""
    geometry: str = "box"
    """The one to be scored. A reader gives it if the source has it, and else what there is."""
    format: str | None = None
    box_format: str | None = None
    fields: Fields | None = None
    names: Names | None = None
    images: PathLike | None = None
    image_size: tuple[float, float] | str | None = None
    split: str | None = None
    encoding: str = "utf-8"
    keypoint_shape: tuple[int, int] = (0, 0)
    """The truth's, since the rows of pose predictions look like polygons."""
    second_process: Any = None
    """One that has begun to decode the predictions."""

    @property
    def side(self) -> str:
        """As the flags spell it."""
        return "pred" if self.predictions else "truth"

    def option(self, name: str, value: object = None) -> str:
        """How to give this side's `format`, `boxes` or `fields`, for a message."""
        keyword = f"{self.side}_{name}"
        return option_name(keyword) if value is None else option(keyword, value)

    @property
    def conversion_advice(self) -> str:
        """For a file that may be in a format that has no reader."""
        columns = "image, class, x1, y1, x2, y2" + ", score" * self.predictions
        return f"Any other format must be converted to COCO JSON, or to a table of {columns}."
