"""Each image's true map with its predicted one, and the counts of their pixels."""

from collections.abc import Iterable, Iterator, Sized
from itertools import count, zip_longest
from typing import NamedTuple

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, counted, sample
from hitmiss.base.file_names import stem_of
from hitmiss.base.name_pairs import NameList, pair_by_name, pair_names
from hitmiss.base.options import option
from hitmiss.formats.segmentation.files import image_name
from hitmiss.segmentation.counting import count_pixels
from hitmiss.segmentation.label_maps import resized, to_label_map
from hitmiss.segmentation.rules import PixelRules
from hitmiss.segmentation.sides import MapSource, Side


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
        if not rules.resize:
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
            f"The subset lists {sample(unknown)}, but {known.source} has no such map. Its images "
            f"are {sample(known.keys)}."
        )
    chosen = set(image_of.values())
    return [key for key in known.keys if key in chosen]


def _places(places: list[str]) -> str:
    """Whole and unquoted, since a path ends in what matters, and may have backslashes."""
    more = f" and {len(places) - 3:,} more" if len(places) > 3 else ""
    return ", ".join(places[:3]) + more


def _size(labels: Array) -> str:
    return f"{labels.shape[1]}x{labels.shape[0]}"
