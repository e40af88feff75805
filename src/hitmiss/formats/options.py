"""The types of the options that every task's readers take."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = PathLike | Mapping[Any, str] | Sequence[str]
Fields: TypeAlias = str | Mapping[str, str] | Sequence[str]
