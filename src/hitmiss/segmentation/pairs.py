"""Pairing each true map with its prediction."""

from collections.abc import Iterable, Iterator, Sized
from itertools import count, zip_longest
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, counted, format_some
from hitmiss.base.language import N_, Message
from hitmiss.base.names import stem_of
from hitmiss.formats.segmentation.arrays import (
    FAINT,
    MIDDLE,
    SHADES,
    WHITE,
    Picture,
    format_size,
    resize_nearest,
    to_label_map,
)
from hitmiss.formats.segmentation.files import image_name
from hitmiss.formats.segmentation.sides import MapSource, Side
from hitmiss.inputs.images import KeyList, pair_by_name, pair_names
from hitmiss.segmentation.cases import measure_surfaces
from hitmiss.segmentation.classes import PixelRules, decide_classes
from hitmiss.segmentation.counts import CountedImage, Palette, count_pairs, count_pixels
from hitmiss.segmentation.options import AUTO
from hitmiss.segmentation.values import (
    count_edge_pixels,
    decide_reading,
    is_mostly_edges,
    levels_of,
)

_EMPTY_IMAGES = N_("An image without objects needs an empty file or row too.")
_RESIZE = N_("To scale predictions to their truth by nearest neighbour, give --resize=True.")
_SAME_GRID = N_("Volumes are never resampled. Give the truth's grid, with its order of axes.")


class MapPair(NamedTuple):
    """One image's two maps, which have not been read yet."""

    key: Key
    truth: MapSource
    predicted: MapSource

    def count_pixels(self, rules: PixelRules) -> CountedImage:
        truth, predicted, was_fitted = self.read(rules)
        shape, place = truth.pixels.shape, self.truth.place
        counts = count_pixels(truth.pixels, predicted.pixels, place)
        rules.require_known_values(counts, lambda side, _: (self.truth, self.predicted)[side].place)
        may_have_edges = rules.may_be_mask[0] and len(shape) == 2
        edge_pixels = count_edge_pixels(truth.pixels, counts) if may_have_edges else 0
        palettes = _in_use(truth.palette, counts[0]), _in_use(predicted.palette, counts[1])
        if edge_pixels and rules.options.ignore_label == AUTO:
            counts = _with_fewer_greys(counts, edge_pixels)
        spacing = rules.options.voxel_size or (truth.grid.spacing if truth.grid else None)
        image = CountedImage(self.key, shape, was_fitted, counts, edge_pixels, palettes, spacing)
        if not rules.is_by_case(spacing):
            return image
        # The maps are gone once all are counted, so measure now, as this case alone is read.
        try:
            reading = decide_reading(counts, edge_pixels, rules, lambda *_: place)
            classes = decide_classes(reading.values, counts, rules, lambda *_: place, True)
        except InputError:
            return image
        measured = measure_surfaces(image, truth.pixels, predicted.pixels, classes, rules.tolerance)
        return image._replace(measured=measured)

    def read(self, rules: PixelRules) -> tuple[Picture, Picture, bool]:
        """Read both maps on the truth's grid, and say whether the prediction had another."""
        if self.truth.needs_shape:
            predicted = self._prediction(rules, Picture(np.empty((0, 0))))[0]
            return Picture(self.truth.load(predicted.pixels.shape)), predicted, False
        truth = self._truth(rules)
        (predicted, was_turned), shape = self._prediction(rules, truth), truth.pixels.shape
        if predicted.pixels.shape == shape:
            return truth, predicted, was_turned
        if len(shape) == 3 or not rules.options.resize:
            is_flat = len(shape) == 2
            raise InputError(
                "{place} is {size}, but {truth} is {true_size}. {remedy}",
                place=self.predicted.place,
                size=format_size(predicted.pixels.shape[:: -1 if is_flat else 1]),
                truth=self.truth.place,
                true_size=format_size(shape[:: -1 if is_flat else 1]),
                remedy=Message(_RESIZE if is_flat else _SAME_GRID),
            )
        return truth, predicted._replace(pixels=resize_nearest(predicted.pixels, shape)), True

    def _truth(self, rules: PixelRules) -> Picture:
        options, place, colours = rules.options, self.truth.place, rules.side_colours[0]
        given = self.truth.load()
        given = given.by_colour(colours) if isinstance(given, Picture) else given
        picture = given if isinstance(given, Picture) else Picture(given)
        if picture.grid and len(options.voxel_size or picture.grid.spacing) != 3:
            raise InputError(
                "{place}: is a volume. Give --spacing three numbers, or leave it out.", place=place
            )
        axes, threshold = 3 if picture.grid else options.axes, options.mask_threshold and 0.5
        return picture._replace(pixels=to_label_map(given, place, colours, None, threshold, axes))

    def _prediction(self, rules: PixelRules, truth: Picture) -> tuple[Picture, bool]:
        given, place, colours = self.predicted.load(), self.predicted.place, rules.side_colours[1]
        shape, was_turned = truth.pixels.shape, False
        if isinstance(given, Picture) and given.grid and truth.grid:
            from hitmiss.formats.segmentation.nifti import aligned

            given, was_turned = aligned(given, truth, place, self.truth.place)
        elif isinstance(given, Picture) and given.grid and len(shape) == 2:
            raise InputError(
                "{place} is a volume, but {truth} is a flat map. If that is a volume too, give "
                "--spacing three numbers.",
                place=place,
                truth=self.truth.place,
            )
        elif isinstance(given, Picture):
            given = given.by_colour(colours)
            # Greys say nothing: a palette of them may be all 256.
            if any(one % 0x010101 for one in given.palette) and given.palette != truth.palette:
                given = given.by_colour(truth.index_of_colour())
        threshold = rules.options.mask_threshold
        labels = to_label_map(given, place, colours, shape, threshold, len(shape))
        return Picture(labels, given.palette if isinstance(given, Picture) else ()), was_turned


def pair_maps(truth: Side, predicted: Side, subset: list[Key] | None = None) -> Iterable[MapPair]:
    """Pair by name, or else by position. Gives a list, unless a side is an iterator."""
    if truth.names is None and predicted.names is None:
        truth, predicted = _named_by_files(truth, predicted)
    are_named = truth.names is not None and predicted.names is not None
    if are_named and not (truth.is_one_map and predicted.is_one_map):
        return _pair_by_name(truth, predicted, subset)
    for side, other in ((truth, predicted), (predicted, truth)):
        if side.names is not None and not side.is_one_map:
            raise InputError(
                "The maps of {named} have names, and those of {unnamed} have none, so they cannot "
                "be paired. Give a dict of image name to map.",
                named=side.title,
                unnamed=other.title,
            )
    if subset is not None:
        raise InputError(
            "--subset lists images by name, and these maps pair by position. Give "
            "folders or dicts, or only the maps to evaluate."
        )
    if not (isinstance(truth.maps, Sized) and isinstance(predicted.maps, Sized)):
        return _pair_by_position(truth, predicted)
    if len(truth.maps) != len(predicted.maps):
        raise InputError(
            "{truth} has {maps}, but {predictions} has {count:,}. Give one prediction for each "
            "true map, in the same order.",
            truth=truth.title,
            maps=counted(len(truth.maps), "map"),
            predictions=predicted.title,
            count=len(predicted.maps),
        )
    return list(_pair_by_position(truth, predicted))


def _in_use(palette: tuple[int, ...], values: Ints) -> Palette:
    indices = np.unique(values[values < len(palette)]).tolist() if palette else []
    return tuple((index, palette[index]) for index in indices)


def _with_fewer_greys(counts: Ints, edge_pixels: int) -> Ints:
    """Keep of a smooth edge's many greys only their side of the middle.

    Against probabilities, they would take thousands of rows for each image.
    """
    levels = levels_of(counts[0])
    is_grey = (levels > 0) & (levels < WHITE)
    are_many = len(np.unique(levels)) > FAINT
    if not (are_many and is_mostly_edges(edge_pixels, counts[2][is_grey].sum())):
        return counts
    true = np.where(is_grey, SHADES[MIDDLE] - (levels < MIDDLE), counts[0])
    return count_pairs(true, counts[1], counts[2])


def _named_by_files(truth: Side, predicted: Side) -> tuple[Side, Side]:
    """Name two lists after their files, if those agree, since `glob` lists in no fixed order."""
    sides = truth, predicted
    if not all(side.lists_files for side in sides):
        return sides
    known, given = ([stem_of(image_name(one.file)) for one in side.maps] for side in sides)
    if not len(known) == len(given) == len(set(known) & set(given)):
        return sides
    return truth._replace(names=[*known]), predicted._replace(names=[*given])


def _pair_by_position(truth: Side, predicted: Side) -> Iterator[MapPair]:
    keys = iter(truth.names or count())
    for first, second in zip_longest(truth.maps, predicted.maps):
        if first is None or second is None:
            raise InputError(
                "{place} has no map on the other side. Give one prediction for each true map, in "
                "the same order.",
                place=(first or second).place,
            )
        yield MapPair(next(keys), first, second)


def _pair_by_name(truth: Side, predicted: Side, subset: list[Key] | None) -> list[MapPair]:
    true_maps, predicted_maps = (
        dict(zip(side.names or (), side.maps, strict=True)) for side in (truth, predicted)
    )
    known = KeyList(true_maps, truth.title)
    found: dict[Key, MapSource] = {}
    image_of = _images_of(predicted_maps, predicted.title, known)
    for name, key in image_of.items():
        if (first := found.setdefault(key, predicted_maps[name])) is not predicted_maps[name]:
            raise InputError(
                "{first} and {second} are both predictions for {truth}. Keep one.",
                first=first.place,
                second=predicted_maps[name].place,
                truth=true_maps[key].place,
            )
    unpaired = [one.place for name, one in predicted_maps.items() if name not in image_of]
    wanted = list(true_maps) if subset is None else _keys_in_subset(subset, known)
    if missing := [true_maps[key].place for key in wanted if key not in found]:
        hint = Message("No true map fits {places}.", places=_list_places(unpaired))
        raise InputError(
            "{predictions} has no prediction for {images}: {places}. {hint} Maps pair by name. To "
            "evaluate only some images, list them with --subset.",
            predictions=predicted.title,
            images=counted(len(missing), "image"),
            places=_list_places(missing),
            hint=hint if unpaired else "",
        )
    if unpaired and subset is None:
        raise InputError(
            "{truth} has no true map for {predictions}: {places}. Maps pair by name. {hint} To "
            "evaluate only some images, list them with --subset.",
            hint=Message(_EMPTY_IMAGES) if truth.facts.format else "",
            truth=truth.title,
            predictions=counted(len(unpaired), "prediction"),
            places=_list_places(unpaired),
        )
    return [MapPair(key, true_maps[key], found[key]) for key in wanted]


def _images_of(names: Iterable[Key], title: str, known: KeyList) -> dict[Key, Key]:
    """Find the true image that each name means, with or without an ending such as `_mask`."""
    given = KeyList(list(names), title)
    image_of = pair_names(known, given).known_of
    rest = {name: image_name(str(name)) for name in given.keys if name not in image_of}
    if not rest:
        return image_of
    bare = KeyList(known.keys, known.source, {key: image_name(str(key)) for key in known.keys})
    return image_of | pair_by_name(bare, KeyList(rest, title, rest))


def _keys_in_subset(subset: list[Key], known: KeyList) -> list[Key]:
    image_of = _images_of(subset, Message("the subset"), known)
    if unknown := [name for name in subset if name not in image_of]:
        raise InputError(
            "The subset lists {names}, but {truth} has no such map. Its images are {images}.",
            names=format_some(unknown),
            truth=known.source,
            images=format_some(known.keys),
        )
    chosen = set(image_of.values())
    return [key for key in known.keys if key in chosen]


def _list_places(places: list[str]) -> str:
    """List a few whole and unquoted, since a path ends in what matters, and has backslashes."""
    shown, more = ", ".join(places[:3]), len(places) - 3
    return Message("{names} and {count:,} more", names=shown, count=more) if more > 0 else shown
