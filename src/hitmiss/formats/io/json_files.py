"""Typed JSON. A long array is decoded block by block."""

import re
from collections.abc import Iterable, Iterator, MutableSequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hitmiss.base.errors import InputError
from hitmiss.formats.io.decoding import BLOCK_BYTES, read_text, read_text_blocks
from hitmiss.formats.origin import error_at, place_in

Decoded = TypeVar("Decoded")

_BETWEEN_RECORDS = re.compile(r"\}\s*,\s*\{")
_STRING_OR_BARE_WORD = re.compile(r'("(?:[^"\\]|\\.)*+")|-?Infinity|NaN')
_INDEX = re.compile(r"\[(\d+)\]")
_ANY_OBJECT = msgspec.defstruct("AnyObject", [])


def decode_document(text: str, kind: type[Decoded], path: Path) -> Decoded:
    """Decode a whole JSON text as a type. `path` is for messages."""
    try:
        return _decode(text, kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise _explain(error, path, text) from None


def read_json(path: Path, encoding: str, kind: Any = object) -> Any:
    """Read a whole JSON file as a type, or as plain lists and dicts."""
    return decode_document(read_text(path, encoding), kind, path)


def read_without(key: str, path: Path, encoding: str, kind: type[Decoded]) -> Decoded:
    """Read a JSON object as a type that lacks `key`, and never hold that long array whole."""
    text = LongArray(read_text_blocks(path, encoding), path, key)
    for _batch in text.batches(_ANY_OBJECT):
        pass
    return text.rest(kind)


def decode_array(
    blocks: Iterable[str], record: type[Decoded], path: Path
) -> Iterator[list[Decoded]]:
    """Yield the records of one JSON array, a few at a time."""
    array = LongArray(blocks, path)
    yield from array.batches(record)
    yield array.rest(list[record])  # type: ignore[valid-type]


def decode_lines(
    blocks: Iterable[str], record: type[Decoded], path: Path, numbers: MutableSequence[int]
) -> Iterator[list[Decoded]]:
    """Yield the records of JSON Lines in the same way, and add their line numbers to `numbers`."""
    unfinished: list[str] = []
    number = 0
    for block in chain(blocks, "\n"):
        unfinished.append(block)
        if "\n" not in block:
            continue
        *lines, rest = "".join(unfinished).split("\n")
        unfinished, records = [rest], []
        for line in lines:
            number += 1
            if line.strip():
                try:
                    records.append(_decode(line, record))
                except (msgspec.DecodeError, RecursionError) as error:
                    raise error_at(place_in(path, "line", number), f"{error}.") from None
                numbers.append(number)
        yield records


class LongArray:
    """A JSON text that is one long array, or an object that holds one under `key`.

    `batches` takes most records out of it a few at a time, so that they never all exist at once.
    `rest` then decodes what is left: the same text, with only its last records.
    """

    def __init__(self, blocks: Iterable[str], path: Path, key: str | None = None) -> None:
        self._blocks: Iterator[str] = iter(blocks)
        self._path, self._key = path, key
        self._head = self._pending = ""
        self._records = self._lines = 0

    def start(self) -> str:
        """Give a block or so of text from the start of the array under `key`, if it is found."""
        if not self._has_array:
            return ""
        following = next(self._blocks, "")
        self._blocks = chain([following], self._blocks)
        return "" if self._pending[1:].lstrip().startswith("]") else self._pending + following

    def batches(self, record: type[Decoded]) -> Iterator[list[Decoded]]:
        """Yield the records, cutting the text where one seems to end.

        A cut in a wrong place fails to decode, and the next try waits for twice as much text.
        """
        if self._key is not None and not self._has_array:
            return
        kind: Any = list[record]  # type: ignore[valid-type]
        pending, wanted = self._pending, BLOCK_BYTES // 2
        for block in self._blocks:
            pending += block
            if len(pending) < wanted:
                continue
            cut = _BETWEEN_RECORDS.search(pending, max(len(pending) - wanted // 16, 0))
            decoded = cut and self._decode_if_whole(pending[: cut.start() + 1] + "]", kind)
            if not cut or not decoded:
                wanted = 2 * len(pending)
                continue
            yield decoded
            self._records += len(decoded)
            if "\n" in pending:
                self._lines += pending.count("\n", 0, cut.end())
            pending, wanted = "[" + pending[cut.end() - 1 :], BLOCK_BYTES // 2
        self._pending = pending

    def rest(self, kind: type[Decoded]) -> Decoded:
        """Decode all that `batches` has left."""
        text = "".join([self._head, self._pending, *self._blocks])
        try:
            return _decode(text, kind)
        except (msgspec.DecodeError, RecursionError) as error:
            in_array = self._key is None or f"`$.{self._key}[" in str(error)
            raise _explain(error, self._path, text, self._records * in_array, self._lines) from None

    @cached_property
    def _has_array(self) -> bool:
        """Read up to the array. Where the key first turns up deeper, `rest` takes it all."""
        start = re.compile(rf'"{self._key}"\s*:\s*(?=\[)')
        before: list[str] = []
        for block in self._blocks:
            if found := start.search(block):
                self._head = "".join([*before, block[: found.end()]])
                self._pending = block[found.end() :]
                return self._decode_if_whole(self._head + "[]}", _ANY_OBJECT) is not None
            before.append(block)
        self._head = "".join(before)
        return False

    def _decode_if_whole(self, text: str, kind: Any) -> Any:
        try:
            return _decode(text, kind)
        except (msgspec.ValidationError, RecursionError) as error:
            raise _explain(error, self._path, text, self._records, within=self._key) from None
        except msgspec.DecodeError:
            return None


def _decode(text: str, kind: type[Decoded]) -> Decoded:
    try:
        return msgspec.json.decode(text, type=kind, strict=False)
    except msgspec.DecodeError:
        if "NaN" not in text and "Infinity" not in text:
            raise
    # Python writes NaN bare, which is not JSON. Quoted, it reaches the check that names its record.
    quoted = _STRING_OR_BARE_WORD.sub(lambda found: found[1] or f'"{found[0]}"', text)
    return msgspec.json.decode(quoted, type=kind, strict=False)


def _explain(
    error: Exception,
    path: Path,
    text: str,
    records: int = 0,
    lines: int = 0,
    within: str | None = None,
) -> InputError:
    """Place msgspec's error in the whole file.

    `records` and `lines` say how much of the file was taken out, and `within` names its array.
    """
    if isinstance(error, RecursionError):
        return InputError("{path}: the JSON is nested too deeply to be annotations.", path=path)
    if not text.strip():
        return InputError("{path}: is empty.", path=path)
    cause, _, location = str(error).partition(" - at `$")
    if isinstance(error, msgspec.ValidationError):
        index = _INDEX.search(location)
        place = place_in(path, "record", records + int(index[1]) + 1) if index else path
        if field := _INDEX.sub("", (within or "") + location).strip(".`"):
            return InputError(
                "{place}: {cause} (in {field}).", place=place, cause=cause, field=field
            )
        return error_at(place, f"{cause}.")
    if offset := re.search(r" \(byte (\d+)\)", cause):
        line = lines + text.encode().count(b"\n", 0, int(offset[1])) + 1
        return error_at(place_in(path, "line", line), f"{cause[: offset.start()]}.")
    return InputError("{path}: the JSON is truncated. Was the file written to its end?", path=path)
