"""Writing a run's output files: all of them or none."""

import os
import re
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.workers import run_uninterrupted


class Staging:
    """Hands out a temporary path for each output, and moves all into place if none fails.

    The files in `keep` are inputs, which no output may replace.
    """

    def __init__(self, keep: Iterable[Path] = ()) -> None:
        self._keep = set(map(_behind_links, keep))
        self._staged: dict[Path, Path] = {}
        self._new_folders: list[Path] = []
        self._current = Path()

    def path(self, target: Path) -> Path:
        """Where to write what should become `target`. It has the same suffix."""
        self._current, real = target, _behind_links(target)
        if self.uses(real):
            role = "an input" if real in self._keep else "another output"
            raise InputError(f"{target}: cannot be written, as it is {role}. Choose another name.")
        earlier = _earlier_file(target)
        self._new_folders[:0] = [folder for folder in real.parents if not folder.exists()]
        real.parent.mkdir(parents=True, exist_ok=True)
        self._staged[real] = real.with_name(f".hitmiss-{secrets.token_hex(6)}{target.suffix}")
        if earlier is not None:
            _create_like(self._staged[real], real, earlier)
        return self._staged[real]

    def uses(self, path: Path) -> bool:
        """Whether this is one of the run's inputs or outputs."""
        real = _behind_links(path)
        return real in self._keep or real in self._staged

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
                run_uninterrupted(self._move_into_place)
        except OSError as failure:
            remedy = "Choose another place."
            if isinstance(failure, PermissionError):
                remedy = "Close it if a program has it open, or choose another place."
            raise InputError(
                f"{self._current}: cannot be written ({failure.strerror or failure}). {remedy}"
            ) from None
        finally:
            run_uninterrupted(self._remove_leftovers)

    def _require_all_written(self) -> None:
        for target, temporary in self._staged.items():
            self._current = target
            temporary.stat()

    def _move_into_place(self) -> None:
        for target, temporary in self._staged.items():
            self._current = target
            # After an interruption, some have been moved already.
            if temporary.exists():
                temporary.replace(target)

    def _remove_leftovers(self) -> None:
        for temporary in self._staged.values():
            with suppress(OSError):
                temporary.unlink()
        for folder in self._new_folders:
            # Only an empty one goes.
            with suppress(OSError):
                folder.rmdir()


def _behind_links(path: Path) -> Path:
    """`Path.resolve` raises RuntimeError at a loop of links, before Python 3.13."""
    return Path(os.path.realpath(path))


def _earlier_file(target: Path) -> os.stat_result | None:
    try:
        earlier = target.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(earlier.st_mode):
        raise InputError(f"{target}: is a folder or a device. Give the name of a file.")
    # Fails now, and not halfway through the moves, if Excel holds the file open.
    target.open("ab").close()
    return earlier


def _create_like(new: Path, old: Path, earlier: os.stat_result) -> None:
    """An empty file that is open to the same people as the one it will replace, and no others."""
    if sys.platform == "win32":
        # There a file has no mode, and takes its folder's permissions.
        return
    new.touch(mode=0o600, exist_ok=False)
    # Where the group cannot be kept, or the disk knows no modes, the file stays private.
    with suppress(OSError):
        os.chown(new, earlier.st_uid if os.geteuid() == 0 else -1, earlier.st_gid)
        shutil.copystat(old, new)


# What an earlier run left in a folder of CSV files or plots.
# Nothing is removed: a file with such a name may be the user's own, or wanted beside the new ones.

_TABLES = (
    "summary|classes|confusion|cells|curves|roc|outcomes|calibration|images|error_types|froc|joints"
    "|overkill|examples|groups|label_issues|intervals|models|ranking|differences|class_differences"
    "|verdicts|class_verdicts|changes"
)
_PLOTS = r"matrix(_\d+)?|pr|score|roc|froc|overkill|ap|iou|errors|reliability|differences|ranking"
_OUTPUT_NAME = re.compile(rf"({_TABLES})\.csv|({_PLOTS})\.(png|svg)")
_NAMED_FILES = 40


def stale_warnings(folder: Path, staging: Staging) -> list[InputWarning]:
    """Names the files that look like outputs, but that this run neither writes nor reads."""
    stale = sorted(
        path.name
        for path in folder.glob("*")
        if _OUTPUT_NAME.fullmatch(path.name) and not staging.uses(path)
    )
    message = (
        f"{folder}: this run did not write {format_some(stale, _NAMED_FILES)}. Such files are "
        "stale, and may describe another model. Delete them, or use an empty folder."
    )
    return [InputWarning("stale-files", message)] if stale else []
