"""The flags of `hitmiss segmentation`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from hitmiss.base.errors import Notice
from hitmiss.cli.flags import READING, Common, option, switch

if TYPE_CHECKING:
    from hitmiss.segmentation.result import SegmentationResult

_MAPS = "Label maps"

NEED_SCORES = (
    *("score", "min_precision", "min_recall", "miss_cost", "threshold_per_class"),
    *("label_issues", "image_level"),
)
"""The other tasks' flags that label maps cannot answer."""


@dataclass(frozen=True)
class SegmentationFlags:
    """Each field is the keyword of `evaluate_segmentation` that has its name."""

    ignore_label: Annotated[
        str | None, option(_MAPS, "N|none", "Leave out pixels with this true value (255).")
    ] = None
    reduce_zero_label: Annotated[
        bool, switch(_MAPS, "--reduce-zero-label", "The truth's 0 is unlabelled, and 1 is class 0.")
    ] = False
    resize: Annotated[
        bool, switch(_MAPS, "--resize", "Scale predictions to their truth, by nearest neighbour.")
    ] = False
    images: Annotated[Path | None, option(READING, "DIR", "The pictures, for --html.")] = None
    subset: Annotated[
        Path | None, option(READING, "FILE", "Evaluate only the images in this list.")
    ] = None

    def evaluate(self, paths: list[Path], common: Common) -> "SegmentationResult":
        from hitmiss.segmentation.evaluate import evaluate_segmentation

        return evaluate_segmentation(
            *paths,
            beta=common.beta,
            names=common.names,
            class_map=common.class_map,
            encoding=common.encoding,
            **{name: value for name, value in asdict(self).items() if value is not None},
        )

    def group(
        self, result: "SegmentationResult", table: Path, attribute: str, common: Common
    ) -> tuple[dict[str | None, "SegmentationResult"], list[Notice]]:
        """A result for each value that `table` gives the images in its column `attribute`."""
        from hitmiss.formats.attributes import read_image_attribute

        return result.group_by(read_image_attribute(table, attribute, common.encoding)), []
