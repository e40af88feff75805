"""Writing a run's output files: all of them or none."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import Message
from hitmiss.base.workers import run_uninterrupted

_HEAD_BYTES = 2048
_MAX_NAMED_FILES = 40


class Staging:
    """Hands out a temporary path for each output, and moves all into place if none fails.

    The files in `keep` are inputs, which no output may replace.
    """

    def __init__(self, keep: Iterable[Path] = ()) -> None:
        self._keep = set(map(_identity, keep))
        self._staged: dict[Path, Path] = {}
        self._new_folders: list[Path] = []
        self._current = Path()

    def path(self, target: Path) -> Path:
        """Where to write what should become `target`. It has the same suffix."""
        self._current, real = target, _real_path(target)
        if _identity(real) in self._keep:
            raise InputError(
                "{path}: cannot be written, as it is an input. Choose another name.", path=target
            )
        # Neither may exist yet, so the disk cannot say whether it ignores case.
        if str(real).casefold() in (str(other).casefold() for other in self._staged):
            raise InputError(
                "{path}: cannot be written, as it is another output. Choose another name.",
                path=target,
            )
        earlier = _earlier_file(target)
        self._new_folders[:0] = [folder for folder in real.parents if not folder.exists()]
        real.parent.mkdir(parents=True, exist_ok=True)
        self._staged[real] = real.with_name(f".hitmiss-{secrets.token_hex(6)}{target.suffix}")
        if earlier is not None:
            _create_like(self._staged[real], real, earlier)
        return self._staged[real]

    def stale_warnings(
        self, folder: Path, suffixes: Collection[str], signature: bytes
    ) -> list[InputWarning]:
        """Warn of the outputs of an earlier run, which have `signature` near their start.

        Nothing is removed: such a file may be the user's own, or wanted beside the new ones.
        """
        in_use = self._keep | set(map(_identity, [*self._staged, *self._staged.values()]))
        stale = sorted(
            path.name
            for path in folder.glob("*")
            if path.suffix in suffixes
            and _identity(path) not in in_use
            # A PDF names its maker near its end, so it goes by the SVG that was written with it.
            and signature in _head_of(path.with_suffix(".svg") if path.suffix == ".pdf" else path)
        )
        warning = InputWarning(
            "stale-files",
            "{folder}: this run did not write {files}. Such files are stale, and may describe "
            "another model. Delete them, or use an empty folder.",
            folder=folder,
            files=format_some(stale, _MAX_NAMED_FILES),
        )
        return [warning] if stale else []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if isinstance(error, OSError):
                raise error
            if error is None:
                self._require_all_written()
                self._replace_all()
        except OSError as failure:
            remedy = Message("Choose another place.")
            if isinstance(failure, PermissionError):
                remedy = Message("Close it if a program has it open, or choose another place.")
            raise InputError(
                "{path}: cannot be written ({cause}). {remedy}",
                path=self._current,
                cause=failure.strerror or failure,
                remedy=remedy,
            ) from None
        finally:
            run_uninterrupted(self._remove_leftovers)

    def _require_all_written(self) -> None:
        for target, temporary in self._staged.items():
            self._current = target
            temporary.stat()

    def _replace_all(self) -> None:
        """Windows replaces no file that a program has open, so any move may fail."""
        try:
            run_uninterrupted(self._move_into_place)
        except OSError:
            run_uninterrupted(self._move_back)
            raise

    def _move_into_place(self) -> None:
        for number, (target, temporary) in enumerate(self._staged.items(), 1):
            self._current = target
            # After an interruption, some have been moved already.
            if temporary.exists():
                if number < len(self._staged) and target.exists():
                    target.replace(_set_aside(temporary))
                temporary.replace(target)
        for temporary in self._staged.values():
            with suppress(OSError):
                _set_aside(temporary).unlink()

    def _move_back(self) -> None:
        for target, temporary in self._staged.items():
            with suppress(OSError):
                if not temporary.exists():
                    target.replace(temporary)
                _set_aside(temporary).replace(target)

    def _remove_leftovers(self) -> None:
        for temporary in self._staged.values():
            with suppress(OSError):
                temporary.unlink()
        for folder in self._new_folders:
            # Only an empty one goes.
            with suppress(OSError):
                folder.rmdir()


def _real_path(path: Path) -> Path:
    """Follow links. `Path.resolve` raises RuntimeError at a loop of them, before Python 3.13."""
    return Path(os.path.realpath(path))


def _identity(path: Path) -> object:
    """The same for every name of one file, as on a disk that ignores case."""
    with suppress(OSError):
        # Some network drives number no files.
        if (found := path.stat()).st_ino:
            return found.st_dev, found.st_ino
    return _real_path(path)


def _set_aside(temporary: Path) -> Path:
    """Where the file that `temporary` replaces waits until all outputs are in place."""
    return temporary.with_name(f"{temporary.name}.old")


def _head_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_HEAD_BYTES)
    return b""


def _earlier_file(target: Path) -> os.stat_result | None:
    try:
        earlier = target.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(earlier.st_mode):
        raise InputError("{path}: is a folder or a device. Give the name of a file.", path=target)
    # Fails before the work of writing, if the file is read-only or open in Excel.
    target.open("ab").close()
    return earlier


def _create_like(new: Path, old: Path, earlier: os.stat_result) -> None:
    """Create an empty file with the owner, group and mode of the one that it will replace."""
    if sys.platform == "win32":
        # There a file has no mode, and takes its folder's permissions.
        return
    new.touch(mode=0o600, exist_ok=False)
    # Where the group cannot be kept, or the disk knows no modes, the file stays private.
    with suppress(OSError):
        os.chown(new, earlier.st_uid if os.geteuid() == 0 else -1, earlier.st_gid)
        shutil.copystat(old, new)
