"""How each side's stored values are read. It is decided once, when all images are counted.

A side holds class numbers, or grey levels that each stand for a class, or it is a mask: black and
white, perhaps with shades between them, which is cut into two classes.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.base.limits import MAX_CLASSES
from hitmiss.formats.segmentation.arrays import (
    FAINT,
    MIDDLE,
    SHADES,
    SMALLEST_PICTURE,
    WHITE,
    lowest_shade,
)
from hitmiss.formats.segmentation.files import lossy_error
from hitmiss.segmentation.classes import PixelRules, PlaceOf
from hitmiss.segmentation.options import AUTO

CITYSCAPES_LABEL_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
"""Of the classes that the benchmark scores. A class's position is its train id."""

_TRAIN_ID: dict[int | None, int] = {one: row for row, one in enumerate(CITYSCAPES_LABEL_IDS)}
_JPEG_NOISE = 8
_MIN_EDGE_SHARE = 0.9
_MAX_STRAY_PIXELS = 20
_SAMPLE_PIXELS = 1024


class Reading(NamedTuple):
    """What was decided. Each pair is for the truth, then the predictions."""

    values: list[dict[int, int | None]]
    """Stored value to a class's value, or to None for no class."""
    is_mask: tuple[bool, bool]
    has_label_ids: tuple[bool, bool]
    """Whether a side holds Cityscapes' label ids."""
    ignored: list[int]
    """The true values that are left out, for the heading."""


def decide_reading(counts: Ints, edge_pixels: int, rules: PixelRules, place_of: PlaceOf) -> Reading:
    """Read the values in all images' counts. `edge_pixels` sums `count_edge_pixels`."""
    stored = [np.unique(values).tolist() for values in counts[:2]]
    if max(map(len, stored)) > MAX_CLASSES:
        raise InputError(
            "The maps hold over {limit:,} different values, which is the limit on classes. Give "
            "maps of classes, not of instances.",
            limit=MAX_CLASSES,
        )
    true, predicted = (rules.open_values(side, stored[side]) for side in (0, 1))
    is_true_mask = _is_true_mask(true, counts, edge_pixels, rules)
    if not is_true_mask and (shades := [value for value in true if value in SHADES]):
        hint = Message(
            "If it has two classes all the same, give --mask-threshold={half}.", half=0.5
        )
        raise lossy_error(place_of(0, max(shades)), hint if max(shades) >= SHADES[MIDDLE] else "")
    is_mask = is_true_mask, _is_predicted_mask(true, predicted, is_true_mask, rules)
    has_label_ids = rules.label_ids(predicted)
    ignored = list(rules.ignored)
    if rules.ignores_by_default and _is_white_a_class(true, predicted):
        ignored = [one - {WHITE} for one in ignored]
    values = [
        {one: rules.value(side, one, ignored[side]) for one in stored[side]} for side in (0, 1)
    ]
    for side in np.flatnonzero(has_label_ids):
        values[side] = {one: _TRAIN_ID.get(value) for one, value in values[side].items()}
    objects = set() if is_true_mask else set(values[0].values()) - {0, None}
    foreground = (objects.pop() if len(objects) == 1 else None) or rules.foreground
    if is_mask[0]:
        values[0] = _cut(true, MIDDLE, foreground) | dict.fromkeys(set(stored[0]) - true)
    if is_mask[1]:
        lowest = lowest_shade(rules.options.mask_threshold or 0.5)
        values[1] = _cut(stored[1], lowest, foreground)
    left_out = rules.ignored[0]
    if rules.options.ignore_label == AUTO:
        # It follows the truth alone, so that models can be compared.
        left_out = {one for one in left_out & {WHITE, *stored[0]} if values[0].get(one) is None}
    return Reading(values, is_mask, has_label_ids, sorted(left_out))


def levels_of(values: Array) -> Ints:
    """Give a mask's values as levels from 0 to 255. Where whole numbers end at 1, that is white."""
    values = values.astype(np.int64)
    is_shade = (values >= SHADES.start) & (values < SHADES.stop)
    scale = WHITE if values[~is_shade].max(initial=0) == 1 else 1
    return np.where(is_shade, values - SHADES.start, values * scale)


def count_edge_pixels(truth: Array, counts: Ints) -> int:
    """Estimate how many of a true map's grey pixels are no class: they lie on edges, or are stray.

    The pixels of a class form regions, in which they are like their neighbours. Those of an edge
    lie between a darker and a lighter one.
    """
    are_shades = int(counts[0, 0]) in SHADES
    levels = levels_of(counts[0]) if are_shades else counts[0]
    is_grey = (levels > 0) & (levels < WHITE)
    greys, white = int(counts[2][is_grey].sum()), int(counts[2][levels >= MIDDLE].sum())
    # No numbering of classes crowds below white.
    is_smooth = are_shades or len(np.unique(levels[is_grey & (levels > 200)])) > 2
    # In a tiny map, any region is as thin as an edge.
    if not is_smooth and (2 * greys > truth.size or max(truth.shape) < SMALLEST_PICTURE):
        return 0
    if not greys or min(truth.shape) < 3:
        return 0
    if are_shades and np.ptp(levels) == 0 and levels[0] < _JPEG_NOISE:
        return greys
    are_few = 100 * greys <= white
    if levels.max() > WHITE or (levels[is_grey].max() < FAINT and not are_few):
        # Class numbers, however thin their regions.
        return 0
    black, step = int(counts[0, 0] - levels[0]), truth.size // (1 << 20) + 1
    inner = truth[1:-1:step, 1:-1]

    def sample(positions: Ints) -> Ints:
        """Give some pixels' levels, and in four more rows their neighbours'."""
        y, x = np.divmod(positions[:: len(positions) // _SAMPLE_PIXELS + 1], inner.shape[1])
        y, x = y * step + 1, x + 1
        return truth[[y, y - 1, y + 1, y, y], [x, x, x, x - 1, x + 1]].astype(np.int64) - black

    pixels = sample(np.flatnonzero((inner > black) & (inner < black + WHITE)))
    own, around = pixels[0], pixels[1:]
    margin = np.minimum(own, WHITE - own)
    # JPEG leaves noise in a grey region. Near black and white, the noise is all there is.
    is_in_region = (abs(around - own) <= margin // 8).all(axis=0)
    is_in_region &= margin >= _JPEG_NOISE * is_smooth
    if not is_smooth:
        is_between = ((around.min(axis=0) < own) & (own < around.max(axis=0)))[margin >= FAINT]
        anywhere = sample(np.arange(0, inner.size, inner.size // _SAMPLE_PIXELS + 1))
        # In noise, nothing forms regions.
        has_regions = (np.ptp(anywhere, axis=0) == 0).mean() >= 0.25
        are_edges = len(own) > 0 and 2 * is_between.sum() >= len(is_between)
        if not (has_regions and (are_few or are_edges)):
            return 0
    return greys - greys * int(is_in_region.sum()) // max(len(own), 1)


def is_mostly_edges(edge_pixels: int, grey_pixels: int) -> bool:
    return edge_pixels >= _MIN_EDGE_SHARE * grey_pixels


def grey_steps(values: Collection[int]) -> Ints | None:
    """Give the steps from 0 over the values to 255, if they are far apart as grey levels are."""
    levels = sorted({0, *values, WHITE})
    steps = np.diff(levels)
    are_greys = levels[0] == 0 and levels[-1] == WHITE and levels[-2] >= 50 and steps.min() >= 16
    return steps if are_greys else None


def _is_true_mask(values: set[int], counts: Ints, edge_pixels: int, rules: PixelRules) -> bool:
    has_shades = any(value in SHADES for value in values)
    highest = max(values, default=0)
    has_white = highest >= MIDDLE or (highest == 1 and rules.labels.keys() == {0, WHITE})
    if not has_shades and not (rules.may_be_mask[0] and has_white):
        return False
    rows = np.isin(counts[0], list(values))
    levels = levels_of(counts[0][rows])
    is_grey = (levels > 0) & (levels < WHITE)
    greys = set(levels[is_grey].tolist())
    if levels.min() < 0 or levels.max() > WHITE or (greys and levels.max() < MIDDLE):
        return False
    if rules.options.mask_threshold is not None and (has_shades or max(greys, default=0) >= FAINT):
        return True
    # A thin border of one grey is a class, if the model draws it too.
    is_border = len(greys) == 1 and min(greys) >= FAINT and {0, *greys, WHITE} == {*counts[1]}
    grey, white = (int(counts[2][rows][kind].sum()) for kind in (is_grey, levels >= MIDDLE))
    # Greys on a map without white could not be judged there, so a few may remain.
    are_stray = grey - edge_pixels <= min(_MAX_STRAY_PIXELS, white // 500)
    return (are_stray or is_mostly_edges(edge_pixels, grey)) and not is_border


def _is_predicted_mask(
    true: set[int], values: set[int], is_true_mask: bool, rules: PixelRules
) -> bool:
    if any(value in SHADES for value in values):
        return True
    if min(values, default=0) < 0 or max(values, default=0) > WHITE:
        return False
    if rules.options.mask_threshold is not None:
        return True
    if not rules.may_be_mask[1] or values <= rules.labels.keys():
        return False
    if is_true_mask:
        return True
    # Beside class numbers, a true 255 is left out. A prediction may then have copied it.
    is_bright = max(values - (true & {WHITE}), default=0) >= FAINT
    has_two_classes = true - {WHITE} <= (rules.labels.keys() or {0, 1})
    return is_bright and has_two_classes and bool(true - {0, WHITE} or WHITE in values)


def _is_white_a_class(true: set[int], predicted: set[int]) -> bool:
    """Whether 255 is one of many class numbers, or the last of some grey levels."""
    if max(true, default=0) > WHITE:
        return max(true) < 65_535 or max(true - {65_535}, default=0) > WHITE
    if WHITE not in true:
        return max(predicted, default=0) > WHITE or grey_steps(true | predicted) is not None
    if (steps := grey_steps(true)) is None:
        return False
    if WHITE in predicted:
        return True
    if max(predicted, default=0) >= FAINT and grey_steps(true | predicted) is None:
        # The model predicts many classes, of which the truth's lie far apart by chance.
        return False
    greys = true - {WHITE}
    are_round = max(greys) >= 100 and 0 in true
    are_round &= any(all(grey % unit == 0 for grey in greys) for unit in (10, 32))
    return are_round or bool(np.ptp(steps) <= 1)


def _cut(stored: Collection[int], lowest: int, foreground: int) -> dict[int, int | None]:
    """Read every level, since reports draw pixels that the counts may have merged."""
    plain = (0, 1) if max(stored, default=0) == 1 else range(WHITE + 1)
    values = np.array([*SHADES, *plain])
    classes = foreground * (levels_of(values) >= lowest)
    return dict.fromkeys(stored) | dict(zip(values.tolist(), classes.tolist(), strict=True))
