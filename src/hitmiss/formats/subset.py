"""A list of images to evaluate on."""

import os
from pathlib import Path
from typing import Any

from hitmiss.base.coded import Key, encode
from hitmiss.base.errors import InputError
from hitmiss.formats.io.decoding import read_text
from hitmiss.formats.names import as_key


def read_subset(source: Any, encoding: str) -> list[Key]:
    """Image ids or file names, from a file with one on each line, or from a collection."""
    if not isinstance(source, str | os.PathLike):
        keys, name = list(encode(source, "subset").values), "subset"
    else:
        lines = (line.strip().strip('"') for line in read_text(Path(source), encoding).splitlines())
        keys, name = [as_key(line) for line in dict.fromkeys(lines) if line], str(source)
    if not keys:
        raise InputError(f"{name}: lists no images.")
    return keys
