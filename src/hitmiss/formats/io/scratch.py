"""Temporary files that a reader needs. A failure to write one is no fault of the input."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from hitmiss.base.errors import InputError
from hitmiss.base.interruptions import finish


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that only this user can open, and that goes however the block ends."""
    with _blaming_scratch("The temporary folder"):
        # Named before it is made, so that no interruption can come between making and knowing it.
        folder = Path(tempfile.gettempdir()) / f"hitmiss-{secrets.token_hex(8)}"
    try:
        with _blaming_scratch(folder.parent):
            folder.mkdir(mode=0o700)
        yield folder
    finally:
        finish(partial(shutil.rmtree, folder, ignore_errors=True))


@contextmanager
def scratch_text(path: Path) -> Iterator[TextIO]:
    """A new file in a `scratch_folder`, open for writing."""
    with _blaming_scratch(path.parents[1]), path.open("w", encoding="utf-8", newline="") as file:
        yield file


@contextmanager
def _blaming_scratch(place: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{place}: a temporary file cannot be written there ({error.strerror or error}). Free "
            "some space, or name another folder in the environment variable TMPDIR."
        ) from None
