"""The flags of `hitmiss detection`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hitmiss.base.errors import InputError, Notice
from hitmiss.cli.flags import READING, Common, option, switch
from hitmiss.detection.protocols.options import DEFAULT_CAP

if TYPE_CHECKING:
    from hitmiss.detection.image_level.result import ImageLevelResult
    from hitmiss.detection.result import DetectionResult

_MATCHING = "Matching boxes"


def _typed_cap(context: typer.Context, cap: int) -> int:
    """A typed 100 is 100, but the default is the protocol's own cap."""
    source = context.get_parameter_source("max_detections")
    return DEFAULT_CAP if source and source.name == "DEFAULT" else cap


@dataclass(frozen=True)
class DetectionFlags:
    """Each field but `image_level` is the keyword of `evaluate_detection` that has its name."""

    geometry: Annotated[
        str | None, option(_MATCHING, "NAME", "box (default), mask, rotated or keypoints.")
    ] = None
    sigmas: Annotated[
        str | None, option(_MATCHING, "S,S,...", "How far off each joint may be (COCO's for 17).")
    ] = None
    protocol: Annotated[
        str,
        option(
            _MATCHING, "NAME", "coco (default), voc, voc07, dota, lvis, lvis-fixed or openimages."
        ),
    ] = "coco"
    iou: Annotated[
        float, option(_MATCHING, "T", "The IoU behind the matrix, counts and curves (0.5).")
    ] = 0.5
    max_detections: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="The protocol's cap; COCO's is 100 per image and class.",
            rich_help_panel=_MATCHING,
            show_default=False,
            callback=_typed_cap,
        ),
    ] = DEFAULT_CAP
    classes: Annotated[
        str | None, option(_MATCHING, "A,B,...", "Keep only these, or with `truth` the truth's.")
    ] = None
    class_agnostic: Annotated[
        bool,
        switch(_MATCHING, "--class-agnostic", "Count all classes as one."),
    ] = False
    min_size: Annotated[
        float | None, option(_MATCHING, "PX", "Ignore objects with less area than PX by PX.")
    ] = None
    image_level: Annotated[
        bool, switch(_MATCHING, "--image-level", "Judge whole images: OK or NG.")
    ] = False
    image_labels: Annotated[
        Path | None, option(_MATCHING, "FILE", "For openimages: the classes checked on each image.")
    ] = None
    hierarchy: Annotated[
        Path | None, option(_MATCHING, "FILE", "For openimages: the tree of classes.")
    ] = None
    truth_format: Annotated[
        str | None,
        option(
            READING,
            "F",
            "coco, yolo, voc, text, cvat, labelme, labelstudio, table, openimages, json, "
            "visdrone, kitti or dota. By default it is recognised.",
        ),
    ] = None
    pred_format: Annotated[str | None, option(READING, "F", "The same for predictions.")] = None
    truth_boxes: Annotated[
        str | None,
        option(READING, "B", "xyxy, xywh, cxcywh, yxyx or xyxyxyxy (add n for 0-1), or xywhr."),
    ] = None
    pred_boxes: Annotated[str | None, option(READING, "B", "The same for predictions.")] = None
    truth_fields: Annotated[
        str | None,
        option(
            READING,
            "F",
            'What the columns hold: "image=Photo,class=Kind", or in order: image,x,y,w,h,class,-',
        ),
    ] = None
    pred_fields: Annotated[str | None, option(READING, "F", "The same for predictions.")] = None
    class_offset: Annotated[
        int | None, option(READING, "N", "Add this to the predictions' class ids.")
    ] = None
    images: Annotated[
        Path | None, option(READING, "DIR", "The images, for their sizes and for --html.")
    ] = None
    image_size: Annotated[
        str | None, option(READING, "WxH", "For images of unknown size, such as 640x480.")
    ] = None
    split: Annotated[str | None, option(READING, "NAME", "The split of a data.yaml (val).")] = None
    subset: Annotated[
        Path | None, option(READING, "FILE", "Evaluate only the images in this list.")
    ] = None

    def evaluate(self, paths: list[Path], common: Common) -> "DetectionResult | ImageLevelResult":
        from hitmiss.detection.evaluate import evaluate_detection

        if self.image_level and common.threshold_per_class:
            raise InputError(
                "--threshold-per-class cannot be used with --image-level, which judges an image by "
                "its best score of any class. Leave out one or the other."
            )
        truth, predictions = paths
        result = evaluate_detection(
            truth,
            predictions,
            beta=common.beta,
            names=common.names,
            class_map=common.class_map,
            encoding=common.encoding,
            **{name: value for name, value in asdict(self).items() if name != "image_level"},
        )
        return result.image_level() if self.image_level else result

    def group(
        self, result: "DetectionResult", table: Path, attribute: str, common: Common
    ) -> tuple[dict[str | None, "DetectionResult"], list[Notice]]:
        """A result for each value that `table` gives the images in its column `attribute`."""
        from hitmiss.formats.attributes import read_image_attribute

        return result.group_by(read_image_attribute(table, attribute, common.encoding)), []
