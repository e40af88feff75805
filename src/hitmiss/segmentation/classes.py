"""What the options say of each value, and which class of the matrix it then stands for."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Key, sort_keys
from hitmiss.base.errors import InputError, format_range, format_some
from hitmiss.base.language import Message
from hitmiss.formats.segmentation.arrays import SHADES, STRAY_COLOUR, UNLABELLED, WHITE, slabs
from hitmiss.formats.segmentation.names import BACKGROUND, as_bgr
from hitmiss.formats.segmentation.sides import TruthFacts
from hitmiss.inputs.classes import ClassRenamer
from hitmiss.segmentation.options import AUTO, PixelOptions

_NO_CLASS = re.compile(r"_*(void|ignored?|ignore.(label|index)|unlabell?ed|忽略)_*", re.IGNORECASE)
_TRAIN_IDS = 19

PlaceOf: TypeAlias = Callable[[int, int], str]
"""Names a map that holds a value, given its side and the value as it is stored."""


class PixelRules:
    """What checked options, and the truth's files, say of each stored value.

    A `side` is 0 for the truth and 1 for the predictions, and each pair is in that order.
    """

    def __init__(self, options: PixelOptions, facts: TruthFacts | None = None) -> None:
        self.options, self.facts = options, facts or TruthFacts()
        self.names: dict[int, str] = options.names.names or dict(self.facts.classes)
        self.colours: dict[int, int] = options.names.colours
        self.class_map: Any = options.class_map or {}
        self.side_maps: list[Any] = [options.truth_class_map or {}, options.pred_class_map or {}]
        counts_from_one = 1 in self.names and _NO_CLASS.fullmatch(self.names.get(0, "void"))
        if options.reduce_zero_label and counts_from_one and not self.colours:
            # The names are those of the truth's values, as in ADE20K's table, and drop with them.
            self.names = {one - (one != WHITE): name for one, name in self.names.items() if one}

    @cached_property
    def side_colours(self) -> list[dict[int, int]]:
        sides = self.options.truth_bgr, self.options.pred_bgr
        return [as_bgr(self.colours) if is_bgr else self.colours for is_bgr in sides]

    @cached_property
    def ignored(self) -> list[set[int]]:
        """Each side's values that are no class, unless the maps show that 255 is one."""
        if (given := self.options.ignore_label) != AUTO:
            return [set(given if isinstance(given, tuple) else ())] * 2
        name = self.names.get(WHITE, self.class_map.get(WHITE))
        # PyTorch ignores -100. LabelMe's -1 could also be a background, unless 0 has a name.
        usual = {-100, *[-1] * (0 in self.names)} - self.names.keys() - self.class_map.keys()
        usual |= {WHITE} if name is None or _NO_CLASS.fullmatch(str(name)) else set()
        return [usual - side_map.keys() for side_map in self.side_maps]

    @cached_property
    def may_be_mask(self) -> list[bool]:
        """Whether the options leave it open that a side's bytes are shades of two classes."""
        if self.options.mask_threshold is not None:
            return [True, True]
        is_open = self.options.ignore_label == AUTO and not self.options.reduce_zero_label
        is_open &= len(self.names) <= 2 and (
            self.ignores_by_default or WHITE not in self.ignored[0]
        )
        greys = [key for key in self.class_map if key in range(2, WHITE)]
        return [
            is_open and not greys and not any(key in range(2, WHITE + 1) for key in side_map)
            for side_map in self.side_maps
        ]

    @property
    def ignores_by_default(self) -> bool:
        """Whether no option says what 255 is."""
        is_mentioned = WHITE in self.names or WHITE in self.class_map
        return self.options.ignore_label == AUTO and not is_mentioned

    @property
    def foreground(self) -> int:
        """The value of a mask's white pixels."""
        return max(self.labels, default=0) or (WHITE if WHITE in self.class_map else 1)

    @cached_property
    def labels(self) -> dict[int, str]:
        """The names of the classes. Those that several have get their value added."""
        names = {one: name for one, name in self.names.items() if one not in self.ignored[0]}
        uses = Counter(names.values())
        return {
            value: name if uses[name] == 1 else f"{name} ({value})" for value, name in names.items()
        }

    @property
    def tolerance(self) -> float:
        return 1.0 if self.options.tolerance is None else self.options.tolerance

    def is_by_case(self, spacing: tuple[float, ...] | None) -> bool:
        """Whether a map with this spacing gets the figures by case."""
        options = self.options
        return bool(spacing or options.details or options.regions) or options.tolerance is not None

    def label_ids(self, predicted: Collection[int]) -> tuple[bool, bool]:
        """Tell which sides hold Cityscapes' label ids, and are to be read as its train ids."""
        kind = "labelIds" if self.options.cityscapes else self.facts.cityscapes_kind
        # Those who name, map or count all of its 34 classes have chosen their own.
        has_own = len(self.names) > _TRAIN_IDS + 1 or self.options.ignore_label is None
        has_own |= any(isinstance(key, int) for key in (*self.class_map, *self.side_maps[0]))
        if kind not in ("labelIds", "labelTrainIds") or (has_own and not self.options.cityscapes):
            return False, False
        # Some models predict 19 for the pixels of no class.
        are_ids = any(_TRAIN_IDS < one < 34 for one in predicted) and not self.side_maps[1]
        return kind == "labelIds", are_ids

    def open_values(self, side: int, stored: Iterable[int]) -> set[int]:
        """Keep the values that may be classes or shades. 255 may, unless an option ignores it."""
        no_class = self.ignored[side] - ({WHITE} if self.options.ignore_label == AUTO else set())
        return set(stored) - no_class - {STRAY_COLOUR, UNLABELLED}

    def value(self, side: int, stored: int, ignored: Collection[int]) -> int | None:
        """Read a class number. None is for pixels that are left out, or were given no class."""
        if stored in ignored or stored in (STRAY_COLOUR, UNLABELLED):
            return None
        if side == 0 and self.options.reduce_zero_label:
            return None if stored == 0 or stored - 1 in ignored else stored - 1
        return stored

    def require_known_values(self, counts: Ints, place_of: PlaceOf) -> None:
        """Check one image's values, but for those whose reading all images decide together."""
        for side in (0, 1):
            is_open = self.may_be_mask[side] or self.label_ids(range(34))[1]
            for stored in np.unique(counts[side]).tolist():
                if stored not in SHADES and not (is_open and 0 <= stored <= WHITE):
                    value = self.value(side, stored, self.ignored[side])
                    self.require_class(side, stored, value, place_of)

    def require_class(self, side: int, stored: int, value: int | None, place_of: PlaceOf) -> None:
        """Refuse a stored value that was read as a `value` for which there is no class."""
        if value is None or value in self.class_map or value in self.side_maps[side]:
            return
        if value in self.names or (value >= 0 and not self.names):
            return
        found: object = stored
        if value != stored:
            found = Message("{stored}, read as {value}", stored=stored, value=value)
        if not self.names:
            raise InputError(
                "{place}: holds the value {found}. Classes count from 0. To leave such pixels out, "
                "give --ignore-label={stored}.",
                place=place_of(side, stored),
                found=found,
                stored=stored,
            )
        hint = ""
        if value in (0, max(self.names) + 1) and not self.options.reduce_zero_label:
            hint = Message(
                "If the truth counts from 1 and keeps 0 for unlabelled pixels, give "
                "--reduce-zero-label=True."
            )
        raise InputError(
            "{place}: holds the value {found}, but the classes are {classes}. Name that class too "
            "in --names. To leave such pixels out, give --ignore-label={stored}. {hint}",
            place=place_of(side, stored),
            found=found,
            classes=format_range(sorted(self.names)),
            stored=stored,
            hint=hint,
        )


class ClassLookup(NamedTuple):
    """One side's stored values in order, and where the class of each stands among the labels."""

    values: Ints
    positions: Ints
    """One past the last label for a value that is no class."""

    def __call__(self, stored: Array) -> Ints:
        positions: Ints = self.positions[np.searchsorted(self.values[:-1], stored)]
        return positions

    def of_map(self, stored: Array) -> Array:
        """Look up a whole map, into a small type."""
        positions = np.empty_like(stored, np.min_scalar_type(self.positions.max() + 1))
        source, target = (stored.T, positions.T) if stored.flags.fnc else (stored, positions)
        for rows in slabs(source.shape):
            lowest, highest = int((part := source[rows]).min()), int(part.max())
            if highest - lowest < min(part.size, 1 << 16):
                table = self(np.arange(lowest, highest + 1)).astype(positions.dtype)
                table.take(np.subtract(part, lowest, dtype=np.intp), out=target[rows], mode="clip")
            else:
                target[rows] = self(part)
        return positions


class Classes(NamedTuple):
    """The classes of the matrix, and each side's way to them."""

    labels: list[Key]
    truth: ClassLookup
    predicted: ClassLookup
    foreground: int | None
    """Of two classes, where the one that is not the background stands."""
    structures: dict[Key, list[int]]
    """What the figures by case are of, each with where its classes stand: the regions, or else
    every class but the background."""

    def structure_tables(self) -> list[Array]:
        """Give look-ups from a class's position to its structure's, counted from 1, or else to 0.

        Regions that overlap need one each.
        """
        tables = [np.zeros(len(self.labels) + 1, np.min_scalar_type(len(self.structures)))]
        for number, positions in enumerate(self.structures.values(), 1):
            if tables[-1][positions].any():
                tables.append(np.zeros_like(tables[0]))
            tables[-1][positions] = number
        return tables


def decide_classes(
    values: Sequence[Mapping[int, int | None]],
    counts: Ints,
    rules: PixelRules,
    place_of: PlaceOf,
    in_training: bool,
) -> Classes:
    """Find the classes, given what each side's stored `values` were read as."""
    for side in (0, 1):
        for stored in np.unique(counts[side]).tolist():
            rules.require_class(side, stored, values[side][stored], place_of)
    found = {value for side in values for value in side.values() if value is not None}
    regions = rules.options.regions or {}
    found |= {one for members in regions.values() for one in members if isinstance(one, int)}
    common, *by_side = _labels_by_value(found, rules, in_training)
    truth, predicted = (
        {one: label_of[value] for one, value in side.items() if value in label_of}
        for side, label_of in zip(values, by_side, strict=True)
    )
    # What was predicted only where the truth is ignored is no class of the matrix.
    counted = np.unique(counts[1][np.isin(counts[0], list(truth))]).tolist()
    # A mask has both of its classes, also where it is all black.
    counted += SHADES[0], SHADES[-1]
    used = {*truth.values(), *(predicted[one] for one in counted if one in predicted)}
    used.update(side[value] for side in by_side for value in side.keys() & rules.labels)
    in_order = dict.fromkeys(label for side in (common, *by_side) for label in side.values())
    labels = [label for label in in_order if label in used]
    if not rules.names and all(isinstance(label, int) for label in labels):
        labels = sort_keys(labels)
    named = (label for label in labels if BACKGROUND.fullmatch(str(label)))
    background = next(named, common.get(0, 0))
    structures = {label: [row] for row, label in enumerate(labels) if label != background}
    return Classes(
        labels,
        _lookup(sorted(values[0]), truth, labels),
        _lookup(sorted(values[1]), predicted, labels),
        1 - labels.index(background) if len(labels) == 2 and background in labels else None,
        _find_regions(labels, common, rules, in_training) if regions else structures,
    )


def _find_regions(
    labels: list[Key], label_of: Mapping[int, Key], rules: PixelRules, in_training: bool
) -> dict[Key, list[int]]:
    """Find each region's classes, which it gives by value or by name."""
    position = {str(label): row for row, label in enumerate(labels)}
    for name, members in rules.options.regions.items():
        for one in members:
            # Without names, a class may be absent from these maps.
            may_be_absent = not rules.names and (isinstance(one, int) or in_training)
            if not (may_be_absent or one in position or one in rules.names):
                raise InputError(
                    "The region {name!r} holds {member!r}, but there is no such class. The classes "
                    "are {classes}.",
                    name=name,
                    member=one,
                    classes=format_some(labels, 20),
                )
    return {
        name: [position[key] for one in members if (key := str(label_of.get(one, one))) in position]
        for name, members in rules.options.regions.items()
    }


def _labels_by_value(found: set[int], rules: PixelRules, in_training: bool) -> list[dict[int, Key]]:
    """Label each value after the class map alone, then after each side's map and the class map."""
    labels: dict[int, Key] = {
        value: rules.labels.get(value, value) for value in sorted(found.union(rules.labels))
    }
    if not (rules.class_map or any(rules.side_maps)):
        return [labels] * 3
    ignored = (rules.ignored[0] | rules.ignored[1]) - found
    numbered: list[tuple[Key, Key]] = [(label, value) for value, label in labels.items()]
    numbered += [(value, value) for value in ignored]

    def renamed(old: dict[int, Key], class_map: Any, keyword: str) -> dict[int, Key]:
        # A side's map is a whole table, and in training a class may be still to come.
        may_lack = in_training or keyword != "class_map"
        unseen = [
            (key, key) for key in class_map - labels.keys() if may_lack and isinstance(key, int)
        ]
        rename = ClassRenamer(class_map, numbered + unseen, keyword)
        rename.require_known_keys()
        new = {value: rename(label) for value, label in old.items()}
        return {
            value: label
            for value, label in new.items()
            if label is not None and (label not in ignored or label == value)
        }

    keywords = "truth_class_map", "pred_class_map"
    sides = [renamed(labels, *one) for one in zip(rules.side_maps, keywords, strict=True)]
    numbered += [(label, label) for side in sides for label in side.values()]
    sides = [renamed(side, rules.class_map, "class_map") for side in (labels, *sides)]
    return [{one: str(new) if rules.names else new for one, new in side.items()} for side in sides]


def _lookup(stored: list[int], label_of: Mapping[int, Key], labels: list[Key]) -> ClassLookup:
    position: dict[Key | None, int] = {label: index for index, label in enumerate(labels)}
    positions = [position.get(label_of.get(value), len(labels)) for value in stored]
    return ClassLookup(np.array(stored, np.int64), np.array(positions, np.int64))
