"""Pairing each true map with its prediction, and counting their pixels."""

from collections.abc import Iterable, Iterator, Sized
from itertools import count, zip_longest
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints, strips
from hitmiss.base.categorical import Key, encode
from hitmiss.base.errors import InputError, counted, format_some
from hitmiss.base.language import option
from hitmiss.base.limits import MAX_VALUE_PAIRS
from hitmiss.base.names import stem_of
from hitmiss.formats.segmentation.files import image_name
from hitmiss.inputs.images import NameList, pair_by_name, pair_names
from hitmiss.metrics.confusion import count_cells
from hitmiss.segmentation.classes import PixelRules
from hitmiss.segmentation.maps import MapSource, Side, resized, to_label_map

# How many pixels of an image have each pair of values.
# Real maps are made of regions, so along a row both values stay the same for long runs. Finding
# where
# a run ends is a comparison of neighbours, which NumPy does for many pixels in one instruction.
# Only
# the runs then go through the slow step, which adds to a scattered counter.

_SHORTEST_RUN = 8
"""Where runs are shorter on average, counting each pixel is faster."""


def count_pixels(truth: Array, predicted: Array, place: str) -> Ints:
    """For two integer maps of one size. Its three rows hold true values, predicted ones and pixels.

    >>> count_pixels(np.array([[0, 0, 7]]), np.array([[0, 0, 0]]), "a.png").T.tolist()
    [[0, 0, 2], [7, 0, 1]]
    """
    parts: list[Ints] = []
    pairs = 0
    for rows in strips(truth.shape):
        parts.append(_count_strip(truth[rows].ravel(), predicted[rows].ravel()))
        pairs += parts[-1].shape[1]
        if pairs > 2 * MAX_VALUE_PAIRS:
            parts = [_summed(parts, place)]
            pairs = parts[0].shape[1]
    return _summed(parts, place)


def _count_strip(truth: Array, predicted: Array) -> Ints:
    is_last = np.ones(len(truth), bool)
    np.not_equal(truth[1:], truth[:-1], out=is_last[:-1])
    is_last[:-1] |= predicted[1:] != predicted[:-1]
    if np.count_nonzero(is_last) * _SHORTEST_RUN > len(truth):
        return _count_pairs(truth, predicted, None)
    ends = np.flatnonzero(is_last)
    return _count_pairs(truth[ends], predicted[ends], np.diff(ends, prepend=-1))


def _count_pairs(truth: Array, predicted: Array, pixels: Ints | None) -> Ints:
    lowest_true, lowest_predicted = int(truth.min()), int(predicted.min())
    height, width = int(truth.max()) - lowest_true + 1, int(predicted.max()) - lowest_predicted + 1
    if height * width > 1 << 16 or width == 1 << 16:
        return _count_scattered(truth, predicted, pixels)
    # Steps that overflow 16 bits do no harm, since the result fits.
    cells = truth.astype(np.uint16)
    cells *= width
    cells += predicted.astype(np.uint16)
    cells -= (lowest_true * width + lowest_predicted) % (1 << 16)
    amounts = np.bincount(cells, pixels)
    filled = np.flatnonzero(amounts)
    rows, columns = np.divmod(filled, width)
    return np.array([rows + lowest_true, columns + lowest_predicted, amounts[filled].astype(int)])


def _count_scattered(truth: Array, predicted: Array, pixels: Ints | None) -> Ints:
    """For values far apart, such as an ignore label of 65,535."""
    rows, columns = encode(truth, "truth"), encode(predicted, "predictions")
    size = max(len(rows.values), len(columns.values))
    cells = count_cells(rows.codes, columns.codes, size, pixels)
    values = np.array(rows.values)[cells.truth], np.array(columns.values)[cells.predicted]
    return np.array([*values, cells.amount], np.int64)


def _summed(parts: list[Ints], place: str) -> Ints:
    truth, predicted, pixels = np.concatenate(parts, axis=1)
    counts = parts[0] if len(parts) == 1 else _count_pairs(truth, predicted, pixels)
    if counts.shape[1] > MAX_VALUE_PAIRS:
        raise InputError(
            f"{place}: the two maps have over {MAX_VALUE_PAIRS:,} different pairs of values, which "
            "is the limit. Are they photographs or depth maps? Give maps of class numbers."
        )
    return counts


class CountedImage(NamedTuple):
    """All that is kept of an image. Its values are as stored, before any rule applies."""

    key: Key | None
    shape: tuple[int, ...]
    was_resized: bool
    counts: Ints
    """True values, predicted values and pixels, in three rows."""


class MapPair(NamedTuple):
    key: Key
    truth: MapSource
    predicted: MapSource

    def read(self, rules: PixelRules) -> tuple[Array, Array, bool]:
        """Both maps at the truth's size, and whether that took resizing."""
        truth = self.read_truth(rules)
        place = self.predicted.place
        predicted = to_label_map(self.predicted.load(), place, rules.colours, truth.shape)
        if predicted.shape == truth.shape:
            return truth, predicted, False
        if not rules.options.resize:
            raise InputError(
                f"{place} is {_size(predicted)}, but {self.truth.place} is {_size(truth)}. To "
                f"scale predictions to their truth by nearest neighbour, give "
                f"{option('resize', True)}."
            )
        return truth, resized(predicted, truth.shape), True

    def read_truth(self, rules: PixelRules) -> Array:
        return to_label_map(self.truth.load(), self.truth.place, rules.colours)

    def counted(self, rules: PixelRules) -> CountedImage:
        truth, predicted, was_resized = self.read(rules)
        counts = count_pixels(truth, predicted, self.truth.place)
        rules.require_known_values(counts, self.truth.place, self.predicted.place)
        return CountedImage(self.key, truth.shape, was_resized, counts)


def pair_maps(truth: Side, predicted: Side, subset: list[Key] | None = None) -> Iterable[MapPair]:
    """A list, unless a side is an iterator. Every image needs both maps."""
    if truth.names is None and predicted.names is None:
        truth, predicted = _named_by_files(truth, predicted)
    are_named = truth.names is not None and predicted.names is not None
    if are_named and not (truth.is_one_map and predicted.is_one_map):
        return _by_name(truth, predicted, subset)
    for side, other in ((truth, predicted), (predicted, truth)):
        if side.names is not None and not side.is_one_map:
            raise InputError(
                f"The maps of {side.title} have names, and those of {other.title} have none, so "
                "they cannot be paired. Give a dict of image name to map."
            )
    if subset is not None:
        raise InputError(
            f"{option('subset')} lists images by name, and these maps pair by position. Give "
            "folders or dicts, or only the maps to evaluate."
        )
    if not (isinstance(truth.maps, Sized) and isinstance(predicted.maps, Sized)):
        return _by_position(truth, predicted)
    if len(truth.maps) != len(predicted.maps):
        raise InputError(
            f"{truth.title} has {counted(len(truth.maps), 'map')}, but {predicted.title} has "
            f"{len(predicted.maps):,}. Give one prediction for each true map, in the same order."
        )
    return list(_by_position(truth, predicted))


def _named_by_files(truth: Side, predicted: Side) -> tuple[Side, Side]:
    """Two lists of the same files' names pair by name, since `glob` lists in no fixed order."""
    sides = truth, predicted
    if not all(side.lists_files for side in sides):
        return sides
    known, given = ([stem_of(image_name(one.place)) for one in side.maps] for side in sides)
    if not len(known) == len(given) == len(set(known) & set(given)):
        return sides
    return truth._replace(names=[*known]), predicted._replace(names=[*given])


def _by_position(truth: Side, predicted: Side) -> Iterator[MapPair]:
    keys = iter(truth.names or count())
    for first, second in zip_longest(truth.maps, predicted.maps):
        if first is None or second is None:
            raise InputError(
                f"{(first or second).place} has no map on the other side. Give one prediction for "
                "each true map, in the same order."
            )
        yield MapPair(next(keys), first, second)


def _by_name(truth: Side, predicted: Side, subset: list[Key] | None) -> list[MapPair]:
    true_maps, predicted_maps = (
        dict(zip(side.names or (), side.maps, strict=True)) for side in (truth, predicted)
    )
    known = NameList(true_maps, truth.title)
    found: dict[Key, MapSource] = {}
    image_of = _images_of(predicted_maps, predicted.title, known)
    for name, key in image_of.items():
        if (first := found.setdefault(key, predicted_maps[name])) is not predicted_maps[name]:
            raise InputError(
                f"{first.place} and {predicted_maps[name].place} are both predictions for "
                f"{true_maps[key].place}. Keep one."
            )
    unpaired = [one.place for name, one in predicted_maps.items() if name not in image_of]
    wanted = list(true_maps) if subset is None else _listed(subset, known)
    if missing := [true_maps[key].place for key in wanted if key not in found]:
        cause = f" No true map fits {_places(unpaired)}." if unpaired else ""
        raise InputError(
            f"{predicted.title} has no prediction for {counted(len(missing), 'image')}: "
            f"{_places(missing)}.{cause} Maps pair by name. To evaluate only some images, list "
            f"them with {option('subset')}."
        )
    if unpaired and subset is None:
        raise InputError(
            f"{truth.title} has no true map for {counted(len(unpaired), 'prediction')}: "
            f"{_places(unpaired)}. Maps pair by name. To evaluate only some images, list them with "
            f"{option('subset')}."
        )
    return [MapPair(key, true_maps[key], found[key]) for key in wanted]


def _images_of(names: Iterable[Key], title: str, known: NameList) -> dict[Key, Key]:
    """The true image that each name means, with or without an ending such as `_mask`."""
    given = NameList(list(names), title)
    image_of = pair_names(known, given).known_of
    rest = {name: image_name(str(name)) for name in given.keys if name not in image_of}
    if not rest:
        return image_of
    bare = NameList(known.keys, known.source, {key: image_name(str(key)) for key in known.keys})
    return image_of | pair_by_name(bare, NameList(rest, title, rest))


def _listed(subset: list[Key], known: NameList) -> list[Key]:
    image_of = _images_of(subset, "the subset", known)
    if unknown := [name for name in subset if name not in image_of]:
        raise InputError(
            f"The subset lists {format_some(unknown)}, but {known.source} has no such map. Its "
            f"images are {format_some(known.keys)}."
        )
    chosen = set(image_of.values())
    return [key for key in known.keys if key in chosen]


def _places(places: list[str]) -> str:
    """Whole and unquoted, since a path ends in what matters, and may have backslashes."""
    more = f" and {len(places) - 3:,} more" if len(places) > 3 else ""
    return ", ".join(places[:3]) + more


def _size(labels: Array) -> str:
    return f"{labels.shape[1]}x{labels.shape[0]}"
