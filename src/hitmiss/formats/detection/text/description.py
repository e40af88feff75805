"""What a YOLO data set's `data.yaml` says."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.formats.io.yaml_files import parse_yaml
from hitmiss.formats.names import names_in_document


@dataclass(frozen=True)
class Description:
    names: dict[Key, str]
    keypoint_numbers: int
    fields: dict[str, Any]


def parse_description(text: str, path: Path) -> Description:
    fields = parse_yaml(text, path)
    if not isinstance(fields, dict) or not {"names", "nc"} & fields.keys():
        raise InputError(f"{path}: is not a YOLO data set's description, which has `names`.")
    match fields.get("kpt_shape") or ["0", "0"]:
        case [str(points), str(each)] if (points + each).isdecimal() and len(points + each) < 8:
            numbers = int(points or 0) * int(each or 0)
        case _:
            raise InputError(f"{path}: `kpt_shape` must be two whole numbers, like [17, 3].")
    return Description(names_in_document(fields, path), numbers, fields)
