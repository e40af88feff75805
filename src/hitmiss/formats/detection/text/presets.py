"""The text formats that are only a list of fields, and a mark for the regions to ignore."""

from dataclasses import replace

import numpy as np

from hitmiss.base.coded import Key
from hitmiss.base.errors import Notice
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.images import with_images_beside
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.text.by_position import RowLayout, read_rows
from hitmiss.formats.io.folders import Folder

_VISDRONE = RowLayout(["x", "y", "w", "h", "score", "class", "-", "-"], "visdrone", optional=2)
_KITTI = RowLayout(["class", *"---", "x1", "y1", "x2", "y2", *"-------", "score"], "kitti", 1)
_DOTA = RowLayout(
    ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4", "class", "difficult"],
    "dota",
    optional=1,
    header="imagesource|gsd",
)


def read_visdrone(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """In the truth, the class 0 is a region, and an object with the score 0 is not counted."""
    columns = with_images_beside(
        read_rows(folder, _VISDRONE, options), folder, options, "../images"
    )
    scores = columns.scores
    if options.predictions or scores is None or not np.isin(scores, (0, 1)).all():
        return columns
    return _with_regions(replace(columns, scores=None, difficult=scores == 0), 0)


def read_kitti(folder: Folder, options: ReadOptions) -> ObjectColumns:
    columns = with_images_beside(read_rows(folder, _KITTI, options), folder, options, "../image_2")
    if options.predictions:
        return columns
    notice = Notice(
        "protocol",
        f"{folder.path} holds KITTI labels, of which the 2D boxes were scored. KITTI's difficulty "
        "levels, similar classes and IoU per class are not applied, so its own kit will differ.",
    )
    return _with_regions(replace(columns, notices=(*columns.notices, notice)), "dontcare")


def read_dota(folder: Folder, options: ReadOptions) -> ObjectColumns:
    return with_images_beside(read_rows(folder, _DOTA, options), folder, options, "../images")


def _with_regions(columns: ObjectColumns, mark: Key) -> ObjectColumns:
    labels = columns.labels
    is_region = np.array([str(label).lower() == str(mark) for label in labels.values], bool)
    if not is_region.any():
        return columns
    regions, objects = (np.flatnonzero(each[labels.codes]) for each in (is_region, ~is_region))
    return replace(columns.take(objects), ignored_regions=columns.take(regions))
