"""Pairing images or samples by id or file name: two sides, a subset, groups, or pictures."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hitmiss.base.categorical import Key, encode, to_key
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.names import (
    Found,
    NameIndex,
    extension_of,
    name_parts,
    stem_of,
    with_extensions,
    without_extension,
)
from hitmiss.formats.class_names import as_key
from hitmiss.formats.io.decoding import read_text

# The one way to join two lists of images or samples, by their ids or their file names.
# It serves the two sides, subsets, tables of attributes, slices and groups.

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class NameList:
    """Distinct ids or file names, and what messages call their source."""

    keys: Collection[Key]
    source: str
    file_names: Mapping[Key, str] = field(default_factory=dict)
    """For those keys that are ids with a file name beside them."""

    def names(self) -> Mapping[Key, Key]:
        return {key: self.file_names.get(key, key) for key in self.keys}


class NamePairs(NamedTuple):
    known_of: dict[Key, Key]
    """Each given key that fits a known one, to that one. Two spellings may fit the same."""
    warnings: tuple[InputWarning, ...] = ()


def pair_names(known: NameList, given: NameList, noun: str = "image") -> NamePairs:
    """Which known key each given key means. Names that cannot be told apart are an error.

    File names win where both lists carry them beside their ids. Otherwise ids do, but numbers are
    read as the stems of file names if more of them fit that way.

    >>> known = NameList(["day/1.jpg", "night/1.jpg", "b.jpg"], "the truth")
    >>> pair_names(known, NameList(["D:/x/day/1.png", "b", "c"], "the list")).known_of
    {'D:/x/day/1.png': 'day/1.jpg', 'b': 'b.jpg'}
    """
    if known.file_names and given.file_names:
        return NamePairs(pair_by_name(known, given, noun))
    by_id = _by_id(known.keys, given.keys)
    if len(by_id) == len(given.keys):
        return NamePairs(by_id)
    maybe_ids = {key for key in given.keys if key in by_id or str(key).isdecimal()}
    try:
        by_name = pair_by_name(known, given, noun)
    except InputError:
        if not by_id or not known.file_names:
            raise
        # Where ids fit, it does no harm that they would be unclear as stems.
        rest = [key for key in given.keys if key not in maybe_ids]
        by_name = pair_by_name(known, replace(given, keys=rest), noun)
    stems = len(maybe_ids.intersection(by_name))
    if stems <= len(by_id):
        return NamePairs({key: by_name[key] for key in by_name if key not in maybe_ids} | by_id)
    if all(by_name.get(key) == found for key, found in by_id.items()):
        return NamePairs(by_name)
    message = (
        f"The {noun} numbers in {given.source} were read as file names, since {stems:,} fit those "
        f"of {known.source} and only {len(by_id):,} fit its {noun} ids."
    )
    return NamePairs(by_name, (InputWarning("image-numbering", message),))


def find_keys(known: NameList, given: NameList, noun: str = "image") -> list[Key]:
    """The known key for each given one, as for a slice. One that fits none is an error."""
    known_of = _pair_surely(known, given, noun)
    if unknown := [key for key in given.keys if key not in known_of]:
        raise InputError(
            f"There is no {noun} {format_some(unknown)}. Use one of: {format_some(known.keys, 20)}."
        )
    return [known_of[key] for key in given.keys]


def values_by_key(
    known: NameList, values: Mapping[Any, Value], source: str, noun: str = "image"
) -> dict[Key, Value]:
    """A table of name to value under the known keys. It may cover more of them, or fewer.

    >>> values_by_key(NameList(["a.jpg", "b.jpg"], "the truth"), {"x/a.JPG": 1, "c": 2}, "groups")
    {'a.jpg': 1}
    """
    given: dict[Key, Value] = {}
    for name, value in values.items():
        # A data frame's empty row has NaN for a name, and is about nothing that was evaluated.
        with suppress(ValueError):
            given[to_key(name)] = value
    known_of = _pair_surely(known, NameList(given, source), noun)
    if not known_of:
        raise InputError(
            f"{source}: none of the {noun}s ({format_some(values)}) was evaluated. Those of "
            f"{known.source} are {format_some(known.keys)}."
        )
    first_names: dict[Key, Key] = {}
    for name, key in known_of.items():
        first = first_names.setdefault(key, name)
        if first != name and str(given[first]) != str(given[name]):
            raise InputError(
                f"{source}: {first!r} and {name!r} are the same {noun}, but have the values "
                f"{given[first]!r} and {given[name]!r}. Give each {noun} one value."
            )
    return {key: given[name] for key, name in first_names.items()}


def pair_by_name(known: NameList, given: NameList, noun: str = "image") -> dict[Key, Key]:
    """As `pair_names`, but a number is always the stem of a file name."""
    known_names, names = known.names(), given.names()
    known_names, names = with_extensions(known_names, names), with_extensions(names, known_names)
    if quick := _one_to_one(known_names, names):
        return quick
    index = NameIndex(known_names)
    claims: dict[Key, list[_Claim]] = defaultdict(list)
    unclear: dict[tuple[Key, int, int], tuple[Key, Found]] = {}
    for key, name in names.items():
        fitting, depth = found = index.find(name)
        if len(fitting) == 1:
            claims[fitting[0]].append(_Claim(key, name, depth))
        elif isinstance(key, int) and name != key and key in fitting:
            claims[key].append(_Claim(key, name, depth))
        elif fitting:
            unclear.setdefault((fitting[0], len(fitting), depth), (name, found))
    for name, (fitting, depth) in unclear.values():
        # If closer names have taken them all, this one is of some other file.
        if not all(any(claim.depth > depth for claim in claims.get(key, ())) for key in fitting):
            raise InputError(
                f"{given.source}: the {noun} {name!r} fits several of {known.source}: "
                f"{format_some([known_names[key] for key in fitting])}. Keep enough of each path "
                "to tell them apart."
            )
    known_of: dict[Key, Key] = {}
    for key, rivals in claims.items():
        closest = _closest(rivals, known_names[key])
        if len(closest) > 1 and _are_several_files([claim.name for claim in closest]):
            raise InputError(
                f"{given.source}: the {noun} {known_names[key]!r} may be any of "
                f"{format_some([claim.name for claim in closest])}. Give {known.source} enough of "
                "each path to tell them apart."
            )
        known_of.update((claim.key, key) for claim in closest)
    return known_of


class _Claim(NamedTuple):
    """A given name that fits a known one in `depth` parts of its path."""

    key: Key
    name: Key
    depth: int


def _pair_surely(known: NameList, given: NameList, noun: str) -> dict[Key, Key]:
    """For callers that keep no warnings, and so cannot tell of a guess."""
    known_of, guesses = pair_names(known, given, noun)
    if guesses:
        raise InputError(
            f"{given.source}: some numbers fit the {noun} ids of {known.source}, and more fit its "
            "file names. Write file names with their extension, such as 1.jpg, or give only the "
            f"ids of {noun}s that were evaluated."
        )
    return known_of


def _by_id(known: Collection[Key], given: Collection[Key]) -> dict[Key, Key]:
    ids = set(known)
    by_id = {key: key for key in given if key in ids}
    if len(by_id) == len(given):
        return by_id
    # A table cannot tell the id "7" from 7, and some scripts quote their numbers.
    written = {str(key): key for key in known}
    return {key: written[str(key)] for key in given if str(key) in written} | by_id


def _one_to_one(known: Mapping[Key, Key], given: Mapping[Key, Key]) -> dict[Key, Key]:
    """The quick ways, where whole names or stems tell all the files apart. Otherwise empty."""
    if any(isinstance(name, int) for names in (given, known) for name in names.values()):
        return {}
    for shortened in without_extension, stem_of:
        known_keys, given_keys = (
            dict(zip(map(shortened, map(str, names.values())), names, strict=True))
            for names in (known, given)
        )
        if len(known_keys) < len(known) or len(given_keys) < len(given):
            break
        pairs = {key: known_keys[name] for name, key in given_keys.items() if name in known_keys}
        if len(pairs) == len(given) or shortened is stem_of:
            return pairs
    return {}


def _closest(rivals: list[_Claim], known_name: Key) -> list[_Claim]:
    """Of `day/1.jpg`, `day/1.png` and `night/1.jpg`, only one can be the known `day/1.jpg`."""
    if len(rivals) == 1:
        return rivals
    extension = extension_of(known_name)
    ranks = [
        (claim.depth, not extension or extension_of(claim.name) in ("", extension))
        for claim in rivals
    ]
    best = max(ranks)
    return [claim for claim, rank in zip(rivals, ranks, strict=True) if rank == best]


def _are_several_files(names: list[Key]) -> bool:
    return len(set(map(name_parts, names))) > 1 or len(set(map(extension_of, names)) - {""}) > 1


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
