"""The options that say what a map's values mean."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.coded import Key, to_key
from hitmiss.base.errors import InputError, span
from hitmiss.base.options import option, option_name
from hitmiss.formats.class_map import read_class_map
from hitmiss.formats.names import as_key
from hitmiss.formats.segmentation.colours import ClassNames, read_class_names

AUTO = "auto"
WHITE = 255
"""The usual ignore label, and the foreground of a black-and-white mask."""

_NO_CLASS = re.compile(r"_*(void|ignored?|ignore.(label|index)|unlabell?ed|忽略)_*", re.IGNORECASE)


@dataclass(frozen=True)
class PixelRules:
    """Its fields are plain values, which an accumulator's pickle stores."""

    names: dict[int, str]
    colours: dict[int, int]
    ignore_label: int | str | None
    """A value, None or `AUTO`."""
    reduce_zero_label: bool
    resize: bool
    class_map: dict[Key, Key | None]

    @classmethod
    def checked(
        cls,
        names: Any,
        ignore_label: Any,
        reduce_zero_label: bool,
        resize: bool,
        class_map: Any,
        encoding: str = "utf-8",
    ) -> Self:
        named = ClassNames({}, {}) if names is None else read_class_names(names, encoding)
        ignored = _checked_ignore_label(ignore_label, named.names)
        if reduce_zero_label and ignored == 0:
            raise InputError(
                f"{option_name('reduce_zero_label')} already ignores the truth's 0, and makes 0 a "
                f"class. Leave out {option('ignore_label', 0)}."
            )
        mapped = {} if class_map is None else read_class_map(class_map, encoding)
        return cls(*named, ignored, bool(reduce_zero_label), bool(resize), mapped)

    @cached_property
    def ignored_value(self) -> int | None:
        """Unless the maps turn out to be black and white. A 255 that has a name is a class."""
        if not isinstance(self.ignore_label, str):
            return self.ignore_label
        name = self.names.get(WHITE, self.class_map.get(WHITE))
        return WHITE if name is None or _NO_CLASS.fullmatch(str(name)) else None

    @cached_property
    def may_be_black_and_white(self) -> bool:
        is_open = self.ignores_by_default or (self.ignore_label == AUTO and not self.ignored_value)
        return is_open and not self.reduce_zero_label and len(self.names) <= 2

    @property
    def ignores_by_default(self) -> bool:
        """Whether no option says what 255 is."""
        is_mentioned = WHITE in self.names or WHITE in self.class_map
        return self.ignore_label == AUTO and not is_mentioned

    @cached_property
    def labels(self) -> dict[int, str]:
        """The names of the classes. Those that several have get their value added."""
        names = {value: name for value, name in self.names.items() if value != self.ignored_value}
        uses = Counter(names.values())
        return {
            value: name if uses[name] == 1 else f"{name} ({value})" for value, name in names.items()
        }

    def true_value(self, stored: int) -> int | None:
        """None for pixels that are left out."""
        if stored == self.ignored_value or (self.reduce_zero_label and stored == 0):
            return None
        return self.predicted_value(stored - self.reduce_zero_label)

    def predicted_value(self, stored: int) -> int | None:
        """None for pixels that were given no class."""
        return None if stored == self.ignored_value else stored

    def require_known_values(self, counts: Ints, true_place: str, predicted_place: str) -> None:
        """For one image, which cannot show whether all maps are black and white."""
        open_values = (1, WHITE) if self.may_be_black_and_white else ()
        for stored in np.unique(counts[0]).tolist():
            if stored not in open_values:
                self.require_known(self.true_value(stored), stored, true_place)
        for stored in np.unique(counts[1]).tolist():
            if stored not in open_values:
                self.require_known(self.predicted_value(stored), stored, predicted_place)

    def require_known(self, value: int | None, stored: int, place: str) -> None:
        if self.is_known(value):
            return
        found = f"{stored}" if value == stored else f"{stored}, read as {value}"
        ignore = f"To leave such pixels out, give {option('ignore_label', stored)}."
        if not self.names:
            raise InputError(f"{place}: holds the value {found}. Classes count from 0. {ignore}")
        if value == max(self.names) + 1 and not self.reduce_zero_label:
            ignore += (
                " If the truth counts from 1 and keeps 0 for unlabelled pixels, give "
                f"{option('reduce_zero_label', True)}."
            )
        raise InputError(
            f"{place}: holds the value {found}, but {option_name('names')} has only the classes "
            f"{span(sorted(self.names))}. Name that class too. {ignore}"
        )

    def is_known(self, value: int | None) -> bool:
        if value is None or value in self.class_map:
            return True
        return value in self.names if self.names else value >= 0


def _checked_ignore_label(given: Any, names: dict[int, str]) -> int | str | None:
    try:
        label = None if given is None else to_key(given)
    except ValueError:
        label = ""
    label = as_key(label.strip()) if isinstance(label, str) else label
    if label is None or (isinstance(label, int) and not isinstance(label, bool)):
        return label
    if named := [value for value, name in names.items() if name == label]:
        return named[0]
    if str(label).lower() in (AUTO, "none"):
        return AUTO if str(label).lower() == AUTO else None
    raise InputError(
        f"{option_name('ignore_label')} cannot be {given!r:.80}. Give one whole number such as "
        '255, a class\'s name, or "none" to count every pixel.'
    )
