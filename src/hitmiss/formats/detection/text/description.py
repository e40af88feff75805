"""What a YOLO data set's `data.yaml` says."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.formats.io.yaml_files import parse_yaml
from hitmiss.formats.names import NULL_WORDS, names_in_document


@dataclass(frozen=True)
class Description:
    names: dict[Key, str]
    keypoint_shape: tuple[int, int]
    """The joints of a pose, and the numbers for each. Both are 0 in other data sets."""
    fields: dict[str, Any]


def parse_description(text: str, path: Path) -> Description:
    fields = parse_yaml(text, path)
    if not isinstance(fields, dict) or not {"names", "nc"} & fields.keys():
        raise InputError(f"{path}: is not a YOLO data set's description, which has `names`.")
    fields = {name: value for name, value in fields.items() if value not in NULL_WORDS}
    match fields.get("kpt_shape") or ["0", "0"]:
        case [str(joints), "0" | "2" | "3" as each] if joints.isdecimal() and len(joints) < 7:
            shape = (int(joints), int(each)) if int(joints) and int(each) else (0, 0)
        case _:
            raise InputError(f"{path}: `kpt_shape` must be the joints, and 2 or 3, like [17, 3].")
    return Description(names_in_document({"names": None} | fields, path), shape, fields)
