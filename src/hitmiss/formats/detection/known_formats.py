"""The table of formats. A new one is a reader, and a row here that says how its files look."""

from itertools import permutations

from hitmiss.formats.detection.recognition import Format, Suffixes
from hitmiss.formats.io.suffixes import JSON_SUFFIXES as JSON
from hitmiss.formats.io.suffixes import TABLE_SUFFIXES as TABLE
from hitmiss.formats.io.suffixes import TEXT_SUFFIXES as TEXT
from hitmiss.formats.io.suffixes import XML_SUFFIXES as XML


def _keys(*keys: str) -> str:
    return rf'"({"|".join(keys)})"\s*:'


_COCO = "|".join(
    [
        _keys("images", "iscrowd"),
        _keys("categories") + r"\s*\[\s*\{",
        *(f'(?s:"{one}_id"(?=.*"{two}_id"))' for one, two in permutations(("image", "category"))),
        r'"annotations"\s*:\s*\[\s*\{[^{]{0,200}"(bbox|segmentation)"',
    ]
)
_LABEL_STUDIO = _keys(
    "result", "from_name", "(rectangle|polygon)labels", "completed_by", "annotation_id"
)
_ANY_BOX = "(?i)" + _keys(
    r"(pred_|detection_|bounding_?|b)?box(es)?",
    "xyxy|x_?min|x1|left|cx|relative_coordinates|confidence|predictions|objects|detections",
)

_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"
_NOT_YOLO = r"\A(?!\d+([ \t]+-?([01](\.\d*)?|\.\d+|\d[\d.]*e-\d+)(?![\d.])){4})"
_VISDRONE = rf"(?m)^({_NUMBER}[,;\t] ?){{5}}\d+(\.0+)?([,;\t] ?-?[012](\.0+)?){{2}}[,;\t ]*$"
_KITTI = rf"(?m)^[^\W\d]\S*([ \t]+{_NUMBER}){{14,15}}[ \t]*$"
_DOTA = rf"(?m)^(imagesource:|gsd:|({_NUMBER}[ \t,]+){{8}}[^\W\d])"

# Of each kind of file, the first row is the one to try when no row's pattern is found.
FORMATS = (
    Format("coco", "coco.read", JSON, _COCO),
    # Their numbers tell `yolo` from `text`, and its columns tell `openimages` from `table`.
    Format("yolo", "text.folder.read", TEXT),
    Format("voc", "voc.read", XML, r"<annotation[\s>]"),
    Format("voc", "text.per_class.read_voc", TEXT, file_name=r"comp\d+(_|.*_det_)[^_]*_."),
    Format(
        "voc",
        "text.per_class.read_voc",
        TEXT,
        _NOT_YOLO,
        r"det_(test|val|train)[^_]*_.|[Tt]ask2_\D",
    ),
    Format("text", "text.folder.read", TEXT),
    Format("cvat", "cvat.read", XML, r"<annotations[\s>]", holds_splits=True),
    Format("labelme", "labelme.read", JSON, _keys("shapes", "imagePath", "imageData")),
    Format("labelstudio", "labelstudio.read", JSON, _LABEL_STUDIO),
    Format("table", "table.read", TABLE),
    Format("openimages", "table.read", TABLE),
    Format("json", "json_objects.read", JSON, _ANY_BOX, is_last_resort=True),
    Format("visdrone", "text.presets.read_visdrone", TEXT, _VISDRONE),
    Format("kitti", "text.presets.read_kitti", TEXT, _KITTI),
    Format("dota", "text.presets.read_dota", TEXT, _DOTA),
    Format("dota", "text.per_class.read_dota", TEXT, _NOT_YOLO, r"[Tt]ask1_\D"),
)
FORMAT_NAMES = tuple(dict.fromkeys(format.name for format in FORMATS))

READERS_OF_FIELDS: dict[Suffixes, str] = {
    JSON: "json_objects.read",
    TEXT: "text.by_position.read",
    TABLE: "text.by_position.read",
}
"""For each kind of file, the reader to use when the user names the fields."""
FORMATS_WITH_FIELDS = ("table", "openimages", "text", "json")
