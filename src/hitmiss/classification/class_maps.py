"""Renaming, merging and dropping a classifier's classes, on one side or on both."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.categorical import Categorical, Key
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import option_name
from hitmiss.classification.classes import (
    DeclaredClasses,
    classes_by_name,
    classes_by_position,
    classes_of_flags,
    map_labels,
    unique_labels,
)
from hitmiss.classification.scales import are_logits
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.inputs.classes import ClassRenamer

Changed: TypeAlias = tuple[SampleColumns, DeclaredClasses]

_ClassMap: TypeAlias = Mapping[Key, Key | None]


def apply_class_maps(
    columns: SampleColumns, declared: DeclaredClasses, *, in_training: bool
) -> Changed:
    """Apply the truth's map, the predictions', and then the one for both sides."""
    class_maps = declared.options.class_maps()
    if class_map := class_maps.get("truth_class_map"):
        columns, declared = _map_truth(columns, declared, class_map)
    if class_map := class_maps.get("pred_class_map"):
        columns, declared = _map_predictions(columns, declared, class_map, in_training)
    if "class_map" in class_maps:
        columns, declared = _map_both_sides(columns, declared)
    return columns, declared


def without_classes(
    columns: SampleColumns, declared: DeclaredClasses, dropped: list[Key]
) -> Changed:
    """Leave out the samples with these true labels."""
    true_labels, width = columns.single_labels()["truth"].values, columns.widths().get("scores", 0)
    is_no_class = any(isinstance(key, int) and not 0 <= key < width for key in dropped)
    is_unnamed = not declared.classes and "scores" not in columns.headers
    if dropped and is_unnamed and len(true_labels) == width and not is_no_class:
        # A real class keeps its column of scores, unlike a mark such as 255.
        declared = declared.with_options(labels=true_labels)
    return columns.without_truths(dropped), declared


class _IdRenamer:
    """A `ClassRenamer` for classes that are given by id."""

    def __init__(self, keyword: str, declared: DeclaredClasses, *lists: Iterable[Key]) -> None:
        self._declared, self._keyword = declared, keyword
        ids = dict.fromkeys(key for keys in (*lists, declared.classes or ()) for key in keys)
        classes = ((self.old_name(key), key) for key in ids)
        self._rename = ClassRenamer(getattr(declared.options, keyword), classes, keyword)
        self.require_known_keys = self._rename.require_known_keys
        self._kept: set[Key] = set()

    def __call__(self, key: Key) -> Key | None:
        name = self.old_name(key)
        new = self._rename(name)
        new = name if new is None and name in self._kept else new
        if new is None or self._keyword == "class_map":
            return new
        # After one side's map, the other side still has its ids.
        return self._declared.ids_of([new])[0]

    def old_name(self, key: Key) -> Key:
        return self._declared.display_names([key])[0]

    def keep(self, keys: Iterable[Key]) -> None:
        """Let these classes stay under their old names where the map drops them."""
        self._kept.update(map(self.old_name, keys))

    def new_classes(self, keys: Iterable[Key]) -> list[Key]:
        return list(dict.fromkeys(new for new in map(self, keys) if new is not None))

    def new_numbers(self, keys: Iterable[Key], by_column: bool) -> dict[str, int]:
        """Let the model's numbers follow its classes to their new names. Merged ones have none."""
        new_of = {self.old_name(key): self(key) for key in keys}
        numbers = self._declared.model_numbers(list(new_of), by_column)
        uses = Counter(new_of.values())
        return {
            str(self.old_name(new)): numbers[str(old)]
            for old, new in new_of.items()
            if new is not None and uses[new] == 1 and str(old) in numbers
        }


def _map_truth(columns: SampleColumns, declared: DeclaredClasses, class_map: _ClassMap) -> Changed:
    """Put the truth under the model's classes, which are the declared ones."""
    truth = columns.truth
    if isinstance(truth, Categorical):
        rename = _IdRenamer("truth_class_map", declared, *_single_values(columns))
        # A table of the whole numbering may list classes that these samples lack.
        if not len(truth) or not set(truth.values) <= class_map.keys():
            rename.require_known_keys()
        dropped = [key for key in truth.values if rename(key) is None]
        if not set(map(rename, truth.values)).isdisjoint(dropped):
            columns, dropped = columns.without_truths(dropped), []
        rename.keep(dropped)
        columns = _renamed(columns, rename, ["truth"], {})
        if not dropped:
            return columns, declared
        return without_classes(columns, declared, rename.new_classes(dropped))
    old = classes_of_flags(columns.headers.get("truth", ()), truth.shape[1], declared)
    rename = _IdRenamer("truth_class_map", declared, old)
    rename.require_known_keys()
    # The model's unnamed columns must not follow the truth's to other classes.
    is_reordered = set(rename.new_classes(old)) == set(old)
    unnamed = dict.fromkeys(columns.widths(), tuple(old)) if is_reordered else {}
    columns = replace(columns, headers={**unnamed, **columns.headers})
    return _renamed(columns, rename, [], {"truth": old}), declared


def _map_predictions(
    columns: SampleColumns, declared: DeclaredClasses, class_map: _ClassMap, in_training: bool
) -> Changed:
    """Put the predicted labels and the model's columns under the truth's classes."""
    old_columns = _classes_of_each_column(columns, declared, "pred_class_map")
    true = old_columns.pop("truth", None) or declared.ids_of(_single_values(columns)[0])
    answers = columns.predicted.values if isinstance(columns.predicted, Categorical) else ()
    rename = _IdRenamer("pred_class_map", declared, true, answers, *old_columns.values())
    # A model need not have given every answer, least of all before it has learnt.
    if old_columns or not answers or not (in_training or set(answers) <= class_map.keys()):
        rename.require_known_keys()
    rename.keep(answers)
    own = [*chain(*old_columns.values()), *answers]
    # A class that the model never gave keeps its number, unless the map leads another one to it.
    given = set(rename.new_classes(own))
    others = (key for key in (*(declared.classes or ()), *true) if rename(key) not in given)
    numbers = rename.new_numbers([*own, *others], has_unnamed_scores(columns))
    declared = replace(declared, mapped_numbers=numbers)
    columns = _renamed(columns, rename, ["predicted"], old_columns)
    if not declared.classes:
        return columns, declared
    in_use = dict.fromkeys([*rename.new_classes([*declared.classes, *answers, *own]), *true])
    classes = dict.fromkeys([*filter(in_use.__contains__, declared.classes), *in_use])
    return columns, declared.with_options(labels=list(classes))


def _map_both_sides(columns: SampleColumns, declared: DeclaredClasses) -> Changed:
    """Put both sides under the new names. The classes then go by those names alone."""
    old_columns = _classes_of_each_column(columns, declared, "class_map")
    labels = _single_values(columns)
    rename = _IdRenamer("class_map", declared, *labels, *old_columns.values())
    rename.require_known_keys()
    truth, positive = columns.truth, declared.options.positive
    if isinstance(truth, Categorical):
        positive = _new_positive(truth.values, columns.scores, declared, rename)
        if dropped := [key for key in truth.values if rename(key) is None]:
            columns = columns.without_truths(dropped)
        # Answering with a dropped class is still an error, and needs a column in the matrix.
        rename.keep(columns.predicted.values if isinstance(columns.predicted, Categorical) else ())
    old = old_columns.get("scores") or chain(declared.classes or (), *labels, *old_columns.values())
    declared = replace(
        declared, mapped_numbers=rename.new_numbers(old, has_unnamed_scores(columns))
    )
    columns = _renamed(columns, rename, ["truth", "predicted"], old_columns)
    classes = rename.new_classes(declared.classes or ()) or None
    return columns, declared.with_options(labels=classes, names=None, positive=positive)


def has_unnamed_scores(columns: SampleColumns) -> bool:
    return "scores" in columns.widths() and "scores" not in columns.headers


def _single_values(columns: SampleColumns) -> list[tuple[Key, ...]]:
    return [column.values for column in columns.single_labels().values()]


def _renamed(
    columns: SampleColumns,
    rename: _IdRenamer,
    sides: Sequence[str],
    old_columns: Mapping[str, list[Key]],
) -> SampleColumns:
    """Rename the single labels of `sides`, and merge the columns of the sides in `old_columns`."""
    changed: dict[str, Any] = {
        side: map_labels(column, rename)
        for side, column in columns.single_labels().items()
        if side in sides
    }
    headers = {side: tuple(rename.new_classes(old)) for side, old in old_columns.items()}
    for side, old in old_columns.items():
        values, targets = getattr(columns, side), list(map(rename, old))
        # Of several labels per sample, a merged one is there if any of its parts is.
        adds_up = side == "scores" and isinstance(columns.truth, Categorical)
        changed[side] = _merge_columns(values, targets, headers[side], adds_up)
        if adds_up:
            columns = columns.with_warnings(_sum_warnings(values, targets))
    return replace(columns, **changed, headers={**columns.headers, **headers})


def _classes_of_each_column(
    columns: SampleColumns, declared: DeclaredClasses, keyword: str
) -> dict[str, list[Key]]:
    """For each side that has a column per class, give those classes under their old names."""
    class_map = getattr(declared.options, keyword)
    widths, found = columns.widths(), dict[str, list[Key]]()
    if "truth" in widths:
        header = columns.headers.get("truth", ())
        seen = found["truth"] = classes_of_flags(header, widths.pop("truth"), declared)
    else:
        seen = [key for values in _single_values(columns) for key in values]
    mapped = [key for pair in class_map.items() for key in pair if key is not None]
    known = dict.fromkeys([*mapped, *(declared.classes or ()), *seen])
    for side, width in widths.items():
        named = classes_by_name(columns.headers.get(side), known, declared.names, complete=False)
        listed = found.get("truth") or declared.classes
        true = listed or _single_values(columns)[0]
        # The map knows the columns by their numbers, unless those are the truth's classes.
        is_numbered = all(isinstance(key, int) and 0 <= key < width for key in class_map)
        if keyword == "pred_class_map":
            is_numbered &= not class_map.keys() <= set(true)
        else:
            is_numbered &= not listed and all(isinstance(key, str) for key in true)
        unnamed: list[Key] | None = list(range(width)) if is_numbered else listed
        labels = columns.single_labels().values()
        found[side] = named or unnamed or classes_by_position(unique_labels(*labels), width)
        if len(found[side]) != width:
            raise InputError(
                "The predictions have {width:,} columns, but before {option} there are "
                "{count:,} classes ({classes}). Name the columns after their classes.",
                width=width,
                option=option_name(keyword),
                count=len(found[side]),
                classes=format_some(found[side]),
            )
    return found


def _new_positive(
    true_labels: Sequence[Key], scores: Array | None, declared: DeclaredClasses, rename: _IdRenamer
) -> Key | None:
    old, given = declared.classes or list(true_labels), declared.options.positive
    if given is None:
        position = declared.find_positive(old)
        positive = None if position is None else old[position]
    else:
        spellings = declared.spellings(given)
        positive = next((key for key in old if str(key) in spellings), given)
    if positive is None or (new := rename(positive)) is None:
        return given
    merged = {rename.old_name(key) for key in true_labels if rename(key) == new}
    if positive in old and len(merged) > 1 and scores is not None and scores.ndim == 1:
        raise InputError(
            "The one column of scores is that of {label!r} alone, but --class-map merges "
            "{classes}. Give a score per class, or map them all to a new name and give that with "
            "--positive.",
            label=rename.old_name(positive),
            classes=format_some(sorted(merged, key=str)),
        )
    return new


def _merge_columns(
    values: Array, targets: list[Key | None], classes: Sequence[Key], adds_up: bool
) -> Array:
    if not classes:
        raise InputError("No class is left after the class map.")
    merged = np.zeros((len(values), len(classes)), values.dtype)
    position, filled = {key: index for index, key in enumerate(classes)}, set()
    combine = np.add if adds_up else np.maximum
    for column, target in zip(values.T, targets, strict=True):
        if target is not None:
            index = position[target]
            merged[:, index] = combine(merged[:, index], column) if index in filled else column
            filled.add(index)
    return merged


def _sum_warnings(scores: Array, targets: list[Key | None]) -> Iterator[InputWarning]:
    kept = [target for target in targets if target is not None]
    if len(set(kept)) < len(kept) and are_logits(scores):
        yield InputWarning(
            "merged-scores",
            "A class map adds up the scores of merged classes, which suits probabilities, but some "
            "of these are negative. If they are logits, leave out --raw-scores=True, and any "
            "--score on their scale.",
        )
