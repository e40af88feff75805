"""Pairing images or samples by id or file name: two sides, a subset, groups, or pictures."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hitmiss.base.categorical import Key, encode, to_key
from hitmiss.base.errors import NOUNS, InputError, InputWarning, format_some
from hitmiss.base.names import (
    NameIndex,
    NameMatch,
    extension_of,
    name_parts,
    stem_of,
    with_extensions,
    without_constant_endings,
    without_extension,
)
from hitmiss.formats.class_names import parse_id
from hitmiss.formats.io.decoding import read_text

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class KeyList:
    """Distinct ids or file names, and what messages call their source."""

    keys: Collection[Key]
    source: str
    """A path, a keyword, or a `Message`."""
    file_names: Mapping[Key, Key] = field(default_factory=dict)
    """For those keys that are ids with a file name beside them."""

    def names(self) -> Mapping[Key, Key]:
        return {key: self.file_names.get(key, key) for key in self.keys}


class NamePairs(NamedTuple):
    known_of: dict[Key, Key]
    """Each given key that fits a known one, to that one. Two spellings may fit the same."""
    warnings: tuple[InputWarning, ...] = ()


def pair_names(known: KeyList, given: KeyList, noun: str = "image") -> NamePairs:
    """Find the known key that each given key means. Names that cannot be told apart are an error.

    File names win where both lists carry them beside their ids. Otherwise ids do, but numbers are
    read as the stems of file names if more of them fit that way. `noun` is one of `NOUNS`.

    >>> known = KeyList(["day/1.jpg", "night/1.jpg", "b.jpg"], "the truth")
    >>> pair_names(known, KeyList(["D:/x/day/1.png", "b", "c"], "the list")).known_of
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
    warning = InputWarning(
        "numbers-as-names",
        "The {noun} numbers in {given} were read as file names, since {stems:,} fit those of "
        "{known} and only {ids:,} fit its {noun} ids.",
        noun=NOUNS[noun],
        given=given.source,
        known=known.source,
        stems=stems,
        ids=len(by_id),
    )
    return NamePairs(by_name, (warning,))


def pair_by_name(known: KeyList, given: KeyList, noun: str = "image") -> dict[Key, Key]:
    """Do what `pair_names` does, but always read a number as the stem of a file name.

    Where no name fits, each side may lose an ending that all its names have.

    >>> pair_by_name(KeyList(["a_gt.png", "b_gt.png"], "x"), KeyList(["a-out", "b-out"], "y"))
    {'a-out': 'a_gt.png', 'b-out': 'b_gt.png'}
    """
    if pairs := _pair_whole_names(known, given, noun):
        return pairs
    bare = without_constant_endings(known.names(), given.names())
    if bare is None:
        return {}
    known, given = replace(known, file_names=bare[0]), replace(given, file_names=bare[1])
    return _pair_whole_names(known, given, noun)


def _pair_whole_names(known: KeyList, given: KeyList, noun: str) -> dict[Key, Key]:
    known_names, names = known.names(), given.names()
    known_names, names = with_extensions(known_names, names), with_extensions(names, known_names)
    if quick := _one_to_one(known_names, names):
        return quick
    index = NameIndex(known_names)
    candidates: dict[Key, list[_Candidate]] = defaultdict(list)
    unclear: dict[tuple[Key, int, int], tuple[Key, NameMatch]] = {}
    for key, name in names.items():
        fitting, depth = found = index.find(name)
        if len(fitting) == 1:
            candidates[fitting[0]].append(_Candidate(key, name, depth))
        elif isinstance(key, int) and name != key and key in fitting:
            candidates[key].append(_Candidate(key, name, depth))
        elif fitting:
            unclear.setdefault((fitting[0], len(fitting), depth), (name, found))
    for name, (fitting, depth) in unclear.values():
        # If closer names have taken them all, this one is of some other file.
        if not all(
            any(candidate.depth > depth for candidate in candidates.get(key, ())) for key in fitting
        ):
            raise InputError(
                "{given}: the {noun} {name!r} fits several of {known}: {names}. Keep enough of "
                "each path to tell them apart.",
                given=given.source,
                noun=NOUNS[noun],
                name=name,
                known=known.source,
                names=format_some([known_names[key] for key in fitting]),
            )
    known_of: dict[Key, Key] = {}
    for key, rivals in candidates.items():
        closest = _closest(rivals, known_names[key])
        if len(closest) > 1 and _are_several_files([candidate.name for candidate in closest]):
            raise InputError(
                "{given}: the {noun} {name!r} may be any of {names}. Give {known} enough of each "
                "path to tell them apart.",
                given=given.source,
                noun=NOUNS[noun],
                name=known_names[key],
                names=format_some([candidate.name for candidate in closest]),
                known=known.source,
            )
        known_of.update((candidate.key, key) for candidate in closest)
    return known_of


def find_keys(known: KeyList, given: KeyList, noun: str = "image") -> list[Key]:
    """Find the known key for each given one, as for a slice. One that fits none is an error."""
    known_of = _pair_without_guessing(known, given, noun)
    if unknown := [key for key in given.keys if key not in known_of]:
        raise InputError(
            "There is no {noun} {keys}. Use one of: {known}.",
            noun=NOUNS[noun],
            keys=format_some(unknown),
            known=format_some(known.keys, 20),
        )
    return [known_of[key] for key in given.keys]


def values_by_key(
    known: KeyList, values: Mapping[Any, Value], source: str, noun: str = "image"
) -> dict[Key, Value]:
    """Put a table of name to value under the known keys. It may cover more of them, or fewer.

    >>> values_by_key(KeyList(["a.jpg", "b.jpg"], "the truth"), {"x/a.JPG": 1, "c": 2}, "groups")
    {'a.jpg': 1}
    """
    given: dict[Key, Value] = {}
    for name, value in values.items():
        # A data frame's empty row has NaN for a name, and is about nothing that was evaluated.
        with suppress(ValueError):
            given[to_key(name)] = value
    known_of = _pair_without_guessing(known, KeyList(given, source), noun)
    if not known_of:
        raise InputError(
            "{source}: none of the {noun}s ({keys}) was evaluated. Those of {known} are "
            "{known_keys}.",
            source=source,
            noun=NOUNS[noun],
            keys=format_some(values),
            known=known.source,
            known_keys=format_some(known.keys),
        )
    first_names: dict[Key, Key] = {}
    for name, key in known_of.items():
        first = first_names.setdefault(key, name)
        if first != name and str(given[first]) != str(given[name]):
            raise InputError(
                "{source}: {first!r} and {second!r} are the same {noun}, but have the values "
                "{first_value!r} and {second_value!r}. Give each {noun} one value.",
                source=source,
                first=first,
                second=name,
                noun=NOUNS[noun],
                first_value=given[first],
                second_value=given[name],
            )
    return {key: given[name] for key, name in first_names.items()}


def read_subset(source: Any, encoding: str) -> list[Key]:
    """Read image ids or file names from a file with one on each line, or from a collection."""
    if not isinstance(source, str | os.PathLike):
        keys, name = list(encode(source, "subset").values), "subset"
    else:
        lines = (line.strip().strip('"') for line in read_text(Path(source), encoding).splitlines())
        keys, name = [parse_id(line) for line in dict.fromkeys(lines) if line], str(source)
    if not keys:
        raise InputError("{source}: lists no images.", source=name)
    return keys


class _Candidate(NamedTuple):
    """A given name that fits a known one in `depth` parts of its path."""

    key: Key
    name: Key
    depth: int


def _pair_without_guessing(known: KeyList, given: KeyList, noun: str) -> dict[Key, Key]:
    """Pair names for callers that keep no warnings, and so cannot tell of a guess."""
    known_of, guesses = pair_names(known, given, noun)
    if guesses:
        raise InputError(
            "{given}: some numbers fit the {noun} ids of {known}, and more fit its file names. "
            "Write file names with their extension, such as 1.jpg, or give only the ids of {noun}s "
            "that were evaluated.",
            given=given.source,
            noun=NOUNS[noun],
            known=known.source,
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
    """Pair names quickly, where whole names or stems tell all files apart. Otherwise give none."""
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


def _closest(rivals: list[_Candidate], known_name: Key) -> list[_Candidate]:
    """Keep the best fits: of `day/1.jpg`, `day/1.png` and `night/1.jpg`, one is `day/1.jpg`."""
    if len(rivals) == 1:
        return rivals
    extension = extension_of(known_name)
    ranks = [
        (candidate.depth, not extension or extension_of(candidate.name) in ("", extension))
        for candidate in rivals
    ]
    best = max(ranks)
    return [candidate for candidate, rank in zip(rivals, ranks, strict=True) if rank == best]


def _are_several_files(names: list[Key]) -> bool:
    return len(set(map(name_parts, names))) > 1 or len(set(map(extension_of, names)) - {""}) > 1
