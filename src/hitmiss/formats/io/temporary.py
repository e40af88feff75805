"""Temporary files: a scratch folder, and the copies that let a pipe be read like a file."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_UNPACKED_BYTES
from hitmiss.base.workers import run_uninterrupted

_COPY_BYTES = 1 << 20
# Even where these stand for a regular file, macOS opens them at the position of the last read.
_DESCRIPTORS = ("/dev/stdin", "/dev/fd/")


class _Copies(NamedTuple):
    by_name: dict[str, Path | InputError]
    """A failure is kept too, since a second try would read only the rest of the pipe."""
    cleanup: ExitStack


_COPIES: ContextVar[_Copies | None] = ContextVar("copies", default=None)


@contextmanager
def copying_pipes() -> Iterator[None]:
    """Let a pipe be opened any number of times in the block, under the user's name for it.

    The first use copies it to a temporary file, which the functions of this package then read.
    Blocks may nest, and the copies go when the outermost ends.
    """
    with ExitStack() as cleanup:
        token = _COPIES.set(_COPIES.get() or _Copies({}, cleanup))
        try:
            yield
        finally:
            _COPIES.reset(token)


def regular_file(path: Path | str, *, check: bool = True) -> Path | str:
    """Give the path to open: `path` itself, or inside `copying_pipes` a pipe's copy.

    Without `check`, the system is not asked, so only a pipe that has its copy already is found.
    """
    copies, name = _COPIES.get(), os.fspath(path)
    if copies is None:
        return path
    if name not in copies.by_name:
        if not (check and is_pipe(name)):
            return path
        try:
            copies.by_name[name] = _copy(Path(name), copies.cleanup.enter_context(scratch_folder()))
        except InputError as error:
            copies.by_name[name] = error
    if isinstance(copy := copies.by_name[name], InputError):
        raise copy
    return copy


def is_pipe(name: str) -> bool:
    """Whether a path may give its content only once: it is no regular file, and no folder."""
    mode = Path(name).stat().st_mode
    return not stat.S_ISDIR(mode) and (not stat.S_ISREG(mode) or name.startswith(_DESCRIPTORS))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a folder that only this user can open, and that goes however the block ends."""
    import shutil
    import tempfile

    with _writing_in("TMPDIR"):
        # Named before it is made, so that no interruption can come between making and knowing it.
        folder = Path(tempfile.gettempdir()) / f"hitmiss-{os.urandom(8).hex()}"
    try:
        with _writing_in(folder.parent):
            folder.mkdir(mode=0o700)
        yield folder
    finally:
        run_uninterrupted(partial(shutil.rmtree, folder, ignore_errors=True))


@contextmanager
def scratch_file(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a new file in a `scratch_folder`, for UTF-8 text or with "wb" for bytes."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    with _writing_in(path.parents[1]), path.open(mode, **text) as file:
        yield file


def _copy(pipe: Path, folder: Path) -> Path:
    with pipe.open("rb") as source, scratch_file(folder / "pipe", "wb") as copy:
        while block := source.read(_COPY_BYTES):
            if copy.tell() + len(block) > MAX_UNPACKED_BYTES:
                raise InputError(
                    "{path}: is over the limit of {limit} GB for a pipe. Save it as a file.",
                    path=pipe,
                    limit=MAX_UNPACKED_BYTES >> 30,
                )
            copy.write(block)
    return folder / "pipe"


@contextmanager
def _writing_in(folder: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            "{folder}: a temporary file cannot be written there ({cause}). Free some space, or "
            "name another folder in the environment variable TMPDIR.",
            folder=folder,
            cause=error.strerror or error,
        ) from None
