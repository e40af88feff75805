"""Mistakes in label maps that would otherwise be scored without a word."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from hitmiss.base.arrays import Flags, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning, counted, format_some
from hitmiss.base.language import N_, Message
from hitmiss.formats.segmentation.arrays import FAINT, MIDDLE, STRAY_COLOUR, WHITE, along_rows
from hitmiss.formats.segmentation.names import as_bgr
from hitmiss.metrics.confusion import sum_by
from hitmiss.segmentation.classes import Classes, PixelRules
from hitmiss.segmentation.counts import CountedImage, ImageCells
from hitmiss.segmentation.options import AUTO
from hitmiss.segmentation.pairs import MapPair
from hitmiss.segmentation.values import CITYSCAPES_LABEL_IDS, Reading, grey_steps, levels_of

_SMALLEST_REGION = 10
"""In pixels. Smaller ones overlap by chance."""
_BITS_BEYOND_CHANCE = 12
"""The evidence for another numbering must be as unlikely as so many coin tosses that all agree."""
_USUAL_IGNORE_LABELS = {*range(250, WHITE), 65_535}
_SIDES = Message("the truth"), Message("the predictions")
_BGR = N_(
    "Red and blue seem to be exchanged, as OpenCV saves them. Give --pred-bgr=True for such "
    "predictions, or --truth-bgr=True for such truth."
)
_ZERO = N_("If the truth's 0 is unlabelled, give --reduce-zero-label=True.")
_CITYSCAPES = N_("If these are Cityscapes' train ids and label ids, give --cityscapes=True.")
_OWN_PAIRS = N_("Save the right pairs as JSON, and give that file to --pred-class-map.")


@dataclass(frozen=True, eq=False)
class Checks:
    """All images' counts, how they were read, and the cells that came of it."""

    images: Sequence[CountedImage]
    counts: Ints
    rules: PixelRules
    reading: Reading
    cells: ImageCells

    def warnings(self) -> Iterator[InputWarning]:
        """Give the notes, and the first cause to stop, since it would explain the later ones."""
        yield from self._stray_colours()
        checks = (
            self._palettes,
            self._instances,
            self._shades,
            self._faint_mask,
            self._ignore_label,
            self._other_reading,
            self._numbering,
            self._greys_against_numbers,
        )
        first_of_code: dict[str, InputWarning] = {}
        for warning in (warning for check in checks for warning in check()):
            first_of_code.setdefault(warning.code, warning)
            if warning.code not in (self.rules.options.allow or ()):
                break
        yield from first_of_code.values()

    @cached_property
    def _values(self) -> list[set[int]]:
        """Each side's stored values that are read as class numbers, and that no option explains."""
        rules = self.rules
        return [
            set()
            if self.reading.is_mask[side]
            else rules.open_values(side, self.reading.values[side]).difference(
                rules.names, rules.class_map, rules.side_maps[side]
            )
            for side in (0, 1)
        ]

    @cached_property
    def _matches(self) -> Ints:
        """The rows of the cells in which an image's true and predicted class are one region."""
        cells = self.cells
        (image, label, counts), size = cells.regions, len(cells.labels)
        rows = np.flatnonzero((cells.predicted < size) & (cells.pixels >= _SMALLEST_REGION))
        true, predicted = (
            np.searchsorted(image * size + label, cells.image[rows] * size + side[rows])
            for side in (cells.truth, cells.predicted)
        )
        both = (counts.tp + counts.fn)[true] + (counts.tp + counts.fp)[predicted]
        return rows[_overlap_mostly(cells.pixels[rows], both)]

    def _stray_colours(self) -> Iterator[InputWarning]:
        if pixels := int(self.counts[2][(self.counts[:2] == STRAY_COLOUR).any(axis=0)].sum()):
            keys = (one.key for one in self.images if STRAY_COLOUR in one.counts[:2])
            yield InputWarning(
                "stray-pixels",
                "Some pixels have a colour that no class of --names has: {pixels:,}, in {images}. "
                "In the truth they are left out, and in the predictions they are misses.",
                pixels=pixels,
                images=format_some(list(keys), 3),
            )

    def _palettes(self) -> Iterator[InputWarning]:
        for side, name in enumerate(_SIDES):
            pairs = {pair for image in self.images for pair in image.palettes[side]}
            if all(len({pair[part] for pair in pairs}) < len(pairs) for part in (0, 1)):
                yield InputWarning(
                    "colour-order",
                    "The files of {side} each list the colours in a palette of their own, so an "
                    "index is no class. Give --names a file with a line such as `road 128 64 128` "
                    "for each colour.",
                    side=name,
                )

    def _instances(self) -> Iterator[InputWarning]:
        """Look for maps that count their objects from 1, and give the same ones other numbers."""
        cells, counts = self.cells, self.counts
        if self.rules.names or any(self.rules.side_maps) or len(cells.labels) < 6:
            return
        are_counted = [self._counts_objects(side) for side in (0, 1)]
        if not any(are_counted):
            return
        rows = self._matches[cells.truth[self._matches] > 0]
        crossed = int((cells.truth[rows] != cells.predicted[rows]).sum())
        differ = all(are_counted) and crossed >= max(8, len(rows) / 4)
        is_one_binary = min(len(np.unique(side)) for side in counts[:2]) == 2
        if differ or (is_one_binary and _agree(counts[0] > 0, counts[1] > 0, counts[2])):
            yield InputWarning(
                "instance-maps",
                "In {side}, each object seems to have a number of its own, and each number would "
                "count as a class. To match such instances one by one, use hitmiss detection. To "
                "score their pixels, save all objects of a class with one value.",
                side=_SIDES[are_counted.index(True)],
            )

    def _counts_objects(self, side: int) -> bool:
        """Whether each map's values run from 1 to a number that differs between the maps."""
        maps = [np.unique(image.counts[side]) for image in self.images]
        objects, highest = np.array([((one > 0).sum(), one[-1]) for one in maps]).T
        # Classes that are all there in every image also run from 1 without a gap.
        varies = len(set(highest)) >= max(2, min(3, len(maps))) or highest.max() >= 30
        is_dense = objects.sum() >= 0.9 * highest.sum() or np.median(highest) > 1000
        return bool(objects.mean() >= 4 and varies and is_dense)

    def _shades(self) -> Iterator[InputWarning]:
        """Look for probabilities, smoothed edges and grey levels that were misread."""
        true = self._values[0]
        has_two_classes = self.reading.is_mask[0] or true - {0} in ({1}, {WHITE}, {1, WHITE})
        for values, name in zip(self._values, _SIDES, strict=True):
            # No usual data set has classes between 200 and 250 but none above 255.
            is_smooth = (
                len(values) > 16 and max(values) <= WHITE and len(values & {*range(201, 250)}) > 1
            )
            if is_smooth or (has_two_classes and len(values) > FAINT):
                yield InputWarning(
                    "grey-levels",
                    "There are {count:,} different values in {side}, and each would count as a "
                    "class. If they are shades of two classes, give --mask-threshold={half}. If "
                    "maps of more classes were resized, resize them again by nearest neighbour.",
                    half=0.5,
                    count=len(values),
                    side=name,
                )
                return

    def _faint_mask(self) -> Iterator[InputWarning]:
        """Look for class numbers or percentages that were read as shades."""
        if not self.reading.is_mask[1] or self.rules.options.mask_threshold is not None:
            return
        true_levels, levels = map(levels_of, self.counts[:2])
        is_object = true_levels >= MIDDLE if self.reading.is_mask[0] else self.counts[0] > 0
        lowest = 50 if (highest := levels.max()) == 100 else 1
        is_faint = highest < 2 * FAINT or highest == 100
        if is_faint and _agree(is_object, levels >= lowest, self.counts[2]):
            yield InputWarning(
                "grey-levels",
                "The predictions are read as shades from 0 to 255, but end at {highest}, so no "
                "pixel is the foreground. If it begins at {lowest}, give "
                "--mask-threshold={threshold}.",
                highest=highest,
                lowest=lowest,
                threshold=math.floor(1000 * lowest / WHITE) / 1000,
            )

    def _ignore_label(self) -> Iterator[InputWarning]:
        true, predicted = self._values
        if self.rules.options.ignore_label != AUTO:
            return
        unused = true & _USUAL_IGNORE_LABELS - predicted
        if unused and max(true - unused - {WHITE}, default=0) < min(unused) - 50:
            yield InputWarning(
                "ignore-label",
                "The truth holds {values}, far from its other values and never predicted. To leave "
                "such pixels out, give --ignore-label={labels}.",
                values=format_some(sorted(unused)),
                labels=",".join(map(str, sorted(unused | true & {WHITE}))),
            )
        if not self.rules.ignores_by_default:
            return
        is_missed = WHITE in predicted and self.reading.values[1][WHITE] is None
        if is_missed and ((self.counts[1] == WHITE) & (self.counts[0] != WHITE)).any():
            hint = Message("The truth has no 255, so the arguments may be swapped: it comes first.")
            yield InputWarning(
                "ignore-label",
                "The predictions hold 255 among class numbers. If it stands for no class, give "
                "--ignore-label=255. If it is a class, give --ignore-label=none, or its number in "
                "--pred-class-map. {hint}",
                hint="" if WHITE in true else hint,
            )
        elif WHITE in true and WHITE in self.reading.ignored and self._has_grey_levels():
            yield InputWarning(
                "grey-levels",
                "The truth's values are {values}, which look like grey levels. If 255 is a class "
                "too, give --ignore-label=none. To leave it out, give --ignore-label=255.",
                values=format_some(sorted(true), 12),
            )

    def _has_grey_levels(self) -> bool:
        """Whether the values lie far apart and recur between images, as stray classes do not."""
        true, predicted = self._values
        if 0 not in true or grey_steps(true | predicted) is None:
            return False
        images = Counter(value for one in self.images for value in set(one.counts[0].tolist()))
        return bool(np.median([images[value] for value in true - {0, WHITE}] or 0) >= 2)

    def _greys_against_numbers(self) -> Iterator[InputWarning]:
        true, predicted = self._values
        are_greys = WHITE in true and WHITE not in self.reading.ignored and max(true) == WHITE
        if are_greys and 0 < max(predicted, default=0) < min(len(true), *true - {0}):
            yield InputWarning(
                "grey-levels",
                "The truth holds the grey levels {greys}, but the predictions hold {numbers}. Pair "
                "them with --pred-class-map, or for two classes give --mask-threshold={half}.",
                greys=format_some(sorted(true), 12),
                numbers=format_some(sorted(predicted), 12),
                half=0.5,
            )

    def _numbering(self) -> Iterator[InputWarning]:
        """Look for two sides that draw the same regions, and give most of them other numbers."""
        size = len(self.cells.labels)
        truth, predicted, pixels = self.cells.matrix()._cells
        true_pixels, said_pixels = (sum_by(side, pixels, size + 1) for side in (truth, predicted))
        is_match = _overlap_mostly(pixels, true_pixels[truth] + said_pixels[predicted])
        is_match &= predicted < size
        true_of = dict(zip(predicted[is_match].tolist(), truth[is_match].tolist(), strict=True))
        crossed = {old: new for old, new in true_of.items() if old != new}
        if len(true_of) < 2 or not crossed:
            return
        usual = self._usual_readings.items()
        remedy = next((remedy for remedy, pairs in usual if true_of.items() <= pairs.items()), "")
        are_apart = not any(true_pixels[old] or said_pixels[new] for old, new in crossed.items())
        # The background is often 0 on both sides, so it proves no agreement.
        agreeing = len(true_of.keys() - crossed.keys() - {0})
        if not remedy and len(crossed) <= max(agreeing, int(not are_apart)):
            return
        # A region is evidence for its pair of classes, unless the pair was chosen to fit it.
        fitted = 0 if remedy else len(crossed)
        image = self._images_of_matches(crossed)
        repeats = len(image) - fitted
        bits = repeats * math.log2(size) if 2 * repeats >= fitted else 0
        # Several regions that fit in one image add to that, and so does a pair for every class.
        if remedy or crossed.keys() == set(crossed.values()):
            bits += 2 * (len(image) - len(np.unique(image)))
        if bits and are_apart and len(true_of) == np.count_nonzero(true_pixels):
            bits += 8 * (len(image) > len(crossed))
        if bits >= _BITS_BEYOND_CHANCE:
            yield self._numbering_warning(crossed, remedy)

    def _images_of_matches(self, true_of: dict[int, int]) -> Ints:
        """Give the image of each region that is one of these pairs of predicted and true class."""
        cells, rows = self.cells, self._matches
        wanted = np.full(len(cells.labels), -1)
        wanted[list(true_of)] = list(true_of.values())
        return cells.image[rows].compress(wanted[cells.predicted[rows]] == cells.truth[rows])

    @cached_property
    def _usual_readings(self) -> dict[str, dict[int, int]]:
        """The advice on each flag, with the true class that it gives each predicted one."""
        rules = self.rules
        value_of: dict[Key, Any] = {label: value for value, label in rules.labels.items()}
        position = {value_of.get(label, label): row for row, label in enumerate(self.cells.labels)}
        exchanged = as_bgr(rules.colours).items()
        readings: dict[str, Any] = {_BGR: {old: rules.colours.get(one) for one, old in exchanged}}
        if not rules.options.reduce_zero_label:
            readings[_ZERO] = {old: old + 1 for old in position if isinstance(old, int)}
        if not any(self.reading.has_label_ids):
            readings[_CITYSCAPES] = dict(enumerate(CITYSCAPES_LABEL_IDS))
        return {
            remedy: {
                position[old]: position[new]
                for old, new in pairs.items()
                if old in position and new in position
            }
            for remedy, pairs in readings.items()
        }

    def _other_reading(self) -> Iterator[InputWarning]:
        """Try the usual readings on each region's commonest prediction, which suits weak models."""
        cells, size = self.cells, len(self.cells.labels)
        rows = np.argsort(-cells.pixels, kind="stable")
        rows = rows[(cells.pixels[rows] >= _SMALLEST_REGION) & (cells.predicted[rows] < size)]
        rows = rows[np.unique((cells.image * size + cells.truth)[rows], return_index=True)[1]]
        truth, predicted = cells.truth[rows], cells.predicted[rows]
        shares = np.bincount(predicted, minlength=size) / max(len(rows), 1)
        for remedy, true_of in self._usual_readings.items():
            crossed = {old: new for old, new in true_of.items() if old != new}
            wanted = np.full(size, -1)
            wanted[list(crossed.values())] = list(crossed)
            is_moved = wanted[truth] >= 0
            fits = (predicted == wanted[truth])[is_moved]
            if fits.sum() <= 3 * (predicted == truth)[is_moved].sum():
                continue
            rate, chance = fits.mean(), shares[wanted[truth[is_moved]]].mean()
            # How much likelier these regions are at their own rate than at that of chance.
            ratios = [rate / chance if fit else (1 - rate) / (1 - chance) for fit in fits]
            if rate > 2 * chance and np.log2(ratios).sum() >= 1.5 * _BITS_BEYOND_CHANCE:
                yield self._numbering_warning(crossed, remedy)

    def _numbering_warning(self, crossed: dict[int, int], remedy: str) -> InputWarning:
        labels = self.cells.labels
        pairs = {str(labels[old]): str(labels[new]) for old, new in crossed.items()}
        return InputWarning(
            "colour-order" if remedy == _BGR else "other-numbering",
            "The two sides seem to number their classes differently. These predicted classes "
            "mostly lie on another true one: {pairs}. {remedy}",
            pairs=json.dumps(dict(islice(pairs.items(), 4 if remedy else 30)), ensure_ascii=False),
            remedy=Message(remedy or _OWN_PAIRS),
        )


def run_order_warnings(
    pairs: Sequence[MapPair], rules: PixelRules, classes: Classes
) -> Iterator[InputWarning]:
    """Try on some images whether the truth's runs fit the predictions far better along the rows."""
    maps = ([side.pixels for side in pair.read(rules)[:2]] for pair in pairs[:200])
    wrong, area, tried = np.zeros(2, np.int64), 0, 0
    for truth, predicted in islice((both for both in maps if both[0].any()), 12):
        is_object = classes.predicted(predicted) > 0
        wrong += [((one > 0) != is_object).sum() for one in (truth, along_rows(truth))]
        area, tried = area + int(np.count_nonzero(truth)), tried + 1
    if tried > 1 and 2 * wrong[1] < min(wrong[0], 1.5 * area):
        yield InputWarning(
            "run-order",
            "The truth's run lengths seem to go along the rows: in {images}, {other:,} pixels are "
            "then wrong, in place of {wrong:,}. Give --truth-runs=rows, or else "
            "--truth-runs=columns.",
            images=counted(tried, "image"),
            other=wrong[1],
            wrong=wrong[0],
        )


def _overlap_mostly(shared: Ints, both: Ints) -> Flags:
    """Whether the IoU is over a half, given the sum of both areas."""
    return 3 * shared > both


def _agree(is_true: Flags, is_predicted: Flags, pixels: Ints) -> bool:
    """Whether two masks of some size overlap mostly, and so do their backgrounds."""
    wrong = pixels[is_true != is_predicted].sum()
    shared = (pixels[(is_true == kind) & (is_predicted == kind)].sum() for kind in (False, True))
    return bool(min(shared) > max(wrong, 100))
