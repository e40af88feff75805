"""What every adapter gives: one image's objects, under the names that torchvision uses."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hitmiss.base.coded import Key


class Output(NamedTuple):
    """The values are still the caller's own, and unchecked."""

    fields: Mapping[str, Any]
    """`masks` may be an iterator, which costs nothing where masks are not scored."""
    format: str = "dicts"
    box_format: str | None = None
    """Where the source fixes it."""
    names: Mapping[Key, str] | None = None
    size: tuple[float, float] | None = None
    """The image's width and height."""
    path: str | None = None
