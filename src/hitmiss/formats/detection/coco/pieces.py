"""A large file of results, cut between records into pieces that two processes can share."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import msgspec

from hitmiss.base.errors import InputError
from hitmiss.base.progress import track
from hitmiss.formats.detection.coco.packing import BadRecord, fields_in_text
from hitmiss.formats.detection.coco.results import ResultPacker
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.decoding import BLOCK_BYTES
from hitmiss.formats.io.growing import GrowingColumns, Packed
from hitmiss.formats.origin import Origin

MIN_SHARED_BYTES = 16 << 20
"""A smaller file is read before a second process has started."""

_PIECE_BYTES = 1 << 18
_BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")


@dataclass(frozen=True)
class _Pieces(Sequence[Packed]):
    """A cut in a wrong place leaves a piece that does not decode."""

    path: Path
    size: int
    piece_bytes: int
    fields: frozenset[str]
    options: ReadOptions

    def __len__(self) -> int:
        return -(-self.size // self.piece_bytes)

    def __getitem__(self, number: Any) -> Any:
        with self.path.open("rb", buffering=0) as file:
            start = self._cut(file, number * self.piece_bytes)
            end = self._cut(file, (number + 1) * self.piece_bytes)
            # Past the comma, or the bracket that opens the file.
            file.seek(start + 1)
            records = file.read(max(end - start - 1, 0))
        closing = b"" if start < end == self.size else b"]"
        return self.packer.pack(self._decoder.decode(b"".join([b"[", records, closing])))

    @cached_property
    def packer(self) -> ResultPacker:
        return ResultPacker(self.fields, self.options)

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Any]:
        kind: Any = list[self.packer.record]  # type: ignore[name-defined]
        return msgspec.json.Decoder(kind, strict=False)

    def _cut(self, file: IO[bytes], offset: int) -> int:
        """The first comma between records from an offset on."""
        window = 1 << 12
        while 0 < offset < self.size:
            file.seek(offset)
            if found := _BETWEEN_RECORDS.search(file.read(window)):
                return offset + found.start(1)
            if offset + window >= self.size:
                return self.size
            window *= 4
        return min(offset, self.size)


@contextmanager
def decoding_ahead(source: Any, options: ReadOptions) -> Iterator[ReadOptions]:
    """Starts on the predictions while the truth is read. The options lead the reader to it."""
    pieces, helper = _pieces_of(source, options), None
    if pieces is not None:
        from hitmiss.base.second_process import SecondProcess

        helper = SecondProcess.start(pieces)
    try:
        yield replace(options, second_process=helper)
    finally:
        if helper is not None:
            helper.stop()


def read_shared(helper: Any) -> ObjectColumns | None:
    """None at any fault, which the usual reader will then name, or knows how to read."""
    pieces, columns = helper.pieces, GrowingColumns()
    try:
        for batch in track(helper.outcomes(), f"Reading {pieces.path.name}", len(pieces)):
            columns.append(batch)
    except (msgspec.DecodeError, BadRecord, InputError, RecursionError, UnicodeError):
        return None
    finally:
        helper.stop()
    packer: ResultPacker = pieces.packer
    return packer.finish(columns.arrays(), Origin(str(pieces.path), "coco"))


def _pieces_of(source: Any, options: ReadOptions) -> _Pieces | None:
    """For a large JSON array of COCO results, in plain UTF-8."""
    may_be_coco = options.format in (None, "coco") and options.fields is None
    if not (may_be_coco and isinstance(source, str | os.PathLike) and options.encoding == "utf-8"):
        return None
    with suppress(OSError, ValueError):
        if (size := Path(source).stat().st_size) >= MIN_SHARED_BYTES:
            with Path(source).open("rb") as file:
                start = file.read(BLOCK_BYTES).decode(errors="replace")
            if start.startswith("[") and '"category_id"' in start:
                fields = frozenset(fields_in_text(start))
                # Names are left out, since a user's mapping may not pickle.
                for_shapes = replace(options, names=None, images=None, image_size=None)
                return _Pieces(Path(source), size, _PIECE_BYTES, fields, for_shapes)
    return None
