"""Renaming, merging and dropping a classifier's classes, in its labels and in its scores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import InputError, Notice, sample
from hitmiss.base.options import option, option_name
from hitmiss.base.spellings import class_name
from hitmiss.classification.classes import Declared, classes_by_position, classes_seen, relabelled
from hitmiss.classification.headers import classes_of_flags, read_header
from hitmiss.formats.classification.columns import SampleColumns

_SIDES = ("truth", "predicted")


class _Renamer:
    """A class map, for classes given by id or by name. `7` and `"7"` are one class."""

    def __init__(self, class_map: Mapping[Key, Key | None], declared: Declared) -> None:
        self._new_of = {class_name(old): new for old, new in class_map.items()}
        self._name_of = dict(zip(declared.names, declared.shown(list(declared.names)), strict=True))
        self._spelling = {class_name(name): name for name in self._name_of.values()}
        self._kept: set[Key] = set()

    def name(self, key: Key) -> Key:
        return self._name_of.get(key, key)

    def keep(self, keys: Iterable[Key]) -> None:
        """Where the map drops one of these classes, it stays under its old name."""
        self._kept.update(map(self.name, keys))

    def __call__(self, key: Key) -> Key | None:
        name = self.name(key)
        new = self._new_of.get(class_name(name), name)
        if new is None:
            return name if name in self._kept else None
        return self._spelling.setdefault(class_name(new), new)

    def distinct(self, keys: Iterable[Key]) -> list[Key]:
        return list(dict.fromkeys(new for new in map(self, keys) if new is not None))


def apply_class_map(
    columns: SampleColumns, declared: Declared, class_map: Mapping[Key, Key | None]
) -> tuple[SampleColumns, Declared]:
    """Both sides under the new names. What comes back has no class ids any more."""
    from hitmiss.formats.class_map import require_known_classes

    rename, is_single_label = _Renamer(class_map, declared), isinstance(columns.truth, Coded)
    old_columns = _classes_of_each_column(columns, declared, class_map)
    labels = [side.values for side in (columns.truth, columns.predicted) if isinstance(side, Coded)]
    lists = (*labels, *old_columns.values(), declared.classes or ())
    old = list(dict.fromkeys(rename.name(key) for keys in lists for key in keys))
    require_known_classes(class_map, old)
    positive = _new_positive(columns, declared, rename) if is_single_label else declared.positive
    if isinstance(truth := columns.truth, Coded):
        if dropped := [key for key in truth.values if rename(key) is None]:
            columns = columns.without_truths(dropped)
        # Answering with a dropped class is still an error, and needs a column in the matrix.
        rename.keep(columns.predicted.values if isinstance(columns.predicted, Coded) else ())
    changed: dict[str, Any] = {
        side: relabelled(column, rename)
        for side in _SIDES
        if isinstance(column := getattr(columns, side), Coded)
    }
    headers, notices = {}, list(columns.notices)
    for side, classes in old_columns.items():
        values, headers[side] = getattr(columns, side), tuple(rename.distinct(classes))
        # Of several labels per sample, a merged one is there if any of its parts is.
        adds_up = side == "scores" and is_single_label
        changed[side] = _merged(values, list(map(rename, classes)), headers[side], adds_up)
        notices += _sum_notices(values, list(map(rename, classes))) if adds_up else []
    declared = Declared(rename.distinct(declared.classes or ()) or None, positive=positive)
    return replace(columns, **changed, headers=headers, notices=tuple(notices)), declared


def _classes_of_each_column(
    columns: SampleColumns, declared: Declared, class_map: Mapping[Key, Key | None]
) -> dict[str, list[Key]]:
    """For each side that has a column per class, those classes under their old names."""
    found: dict[str, list[Key]] = {}
    truth, predicted = columns.truth, columns.predicted
    if isinstance(truth, Coded):
        seen = [*truth.values, *(predicted.values if isinstance(predicted, Coded) else ())]
    else:
        seen = classes_of_flags(columns.headers.get("truth", ()), truth.shape[1], declared)
        found["truth"] = seen
    mapped = [key for pair in class_map.items() for key in pair if key is not None]
    known = dict.fromkeys([*mapped, *(declared.classes or ()), *seen])
    for side in ("predicted", "scores"):
        values, header = getattr(columns, side), columns.headers.get(side)
        if not isinstance(values, np.ndarray) or values.ndim == 1:
            continue
        width = values.shape[1]
        named = read_header(header, known, declared.names) if header else None
        unnamed = found.get("truth") or declared.classes
        found[side] = named or unnamed or _by_position(columns, width, class_map)
        if len(found[side]) != width:
            raise InputError(
                f"The predictions have {width:,} columns, but before {option_name('class_map')} "
                f"there are {len(found[side]):,} classes ({sample(found[side])}). Name the columns "
                "after their classes."
            )
    return found


def _by_position(
    columns: SampleColumns, width: int, class_map: Mapping[Key, Key | None]
) -> list[Key]:
    """Unnamed columns are the model's classes, which the map may give by number."""
    sides = [side for side in (columns.truth, columns.predicted) if isinstance(side, Coded)]
    is_numbered = all(isinstance(key, int) and 0 <= key < width for key in class_map)
    if is_numbered and all(isinstance(key, str) for key in sides[0].values):
        return list(range(width))
    return classes_by_position(classes_seen(*sides), width)


def _new_positive(columns: SampleColumns, declared: Declared, rename: _Renamer) -> Key | None:
    truth, scores = columns.truth, columns.scores
    assert isinstance(truth, Coded)
    old = declared.classes or list(truth.values)
    if declared.positive is None:
        position = declared.find_positive(old)
        positive = None if position is None else old[position]
    else:
        spellings = declared.spellings(declared.positive)
        positive = next((key for key in old if str(key) in spellings), declared.positive)
    if positive is None or (new := rename(positive)) is None:
        return declared.positive
    merged = {rename.name(key) for key in truth.values if rename(key) == new}
    is_renamed = positive in old and len(merged) > 1
    if is_renamed and scores is not None and scores.ndim == 1:
        raise InputError(
            f"The one column of scores is that of {rename.name(positive)!r} alone, but "
            f"{option_name('class_map')} merges {sample(sorted(merged, key=str))}. Give a score "
            f"per class, or map them all to a new name and give that with {option('positive')}."
        )
    return new


def _merged(
    values: Array, targets: list[Key | None], classes: Sequence[Key], adds_up: bool
) -> Array:
    if not classes:
        raise InputError(f"No class is left after {option_name('class_map')}.")
    merged = np.zeros((len(values), len(classes)), values.dtype)
    position, filled = {key: index for index, key in enumerate(classes)}, set()
    combine = np.add if adds_up else np.maximum
    for column, target in zip(values.T, targets, strict=True):
        if target is not None:
            index = position[target]
            merged[:, index] = combine(merged[:, index], column) if index in filled else column
            filled.add(index)
    return merged


def _sum_notices(scores: Array, targets: list[Key | None]) -> list[Notice]:
    kept = [target for target in targets if target is not None]
    if len(set(kept)) == len(kept) or scores.min(initial=0) >= 0:
        return []
    message = (
        f"{option_name('class_map')} adds up the scores of merged classes, which suits "
        "probabilities. Some of these scores are negative. If they are logits, apply softmax first."
    )
    return [Notice("merged-scores", message)]
