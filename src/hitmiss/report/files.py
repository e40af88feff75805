"""Writing a run's outputs whole or not at all."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from hitmiss.base.errors import InputError


class Staging:
    """Hands out a temporary path for each output, and moves all into place if none fails.

    The files in `keep` are inputs, which no output may replace.
    """

    def __init__(self, keep: Iterable[Path] = ()) -> None:
        self._keep = {path.resolve() for path in keep}
        self._staged: dict[Path, Path] = {}
        self._new_folders: list[Path] = []
        self._current = Path()

    def path(self, target: Path) -> Path:
        """Where to write what should become `target`. It has the same suffix."""
        self._current, real = target, target.resolve()
        if real in self._keep or real in self._staged:
            role = "an input" if real in self._keep else "another output"
            raise InputError(f"{target}: cannot be written, as it is {role}. Choose another name.")
        if target.exists():
            if not target.is_file():
                raise InputError(f"{target}: is a folder or a device. Give the name of a file.")
            # Fails now, and not halfway through the moves, if Excel holds the file open.
            target.open("ab").close()
        self._new_folders[:0] = [folder for folder in real.parents if not folder.exists()]
        real.parent.mkdir(parents=True, exist_ok=True)
        self._staged[real] = real.with_name(f".hitmiss-{secrets.token_hex(6)}{target.suffix}")
        return self._staged[real]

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
                for target, temporary in self._staged.items():
                    self._current = target
                    temporary.replace(target)
        except OSError as failure:
            raise InputError(
                f"{self._current}: cannot be written ({failure.strerror or failure}). "
                "Close it if a program has it open, or choose another place."
            ) from None
        finally:
            self._remove_leftovers()

    def _remove_leftovers(self) -> None:
        for temporary in self._staged.values():
            with suppress(OSError):
                temporary.unlink()
        for folder in self._new_folders:
            # Only an empty one goes.
            with suppress(OSError):
                folder.rmdir()
