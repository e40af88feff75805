"""The one match from which every figure is derived."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, frozen, running_total
from hitmiss.base.errors import InputError
from hitmiss.base.options import option
from hitmiss.base.sorting import stable_order, starts_run
from hitmiss.detection.inputs.scene import Scene, Truths, find_pairs
from hitmiss.detection.matching.greedy import Bits, by_preference, match_greedily
from hitmiss.detection.matching.ranking import PredictionOrder, rank
from hitmiss.detection.protocols.rules import ALL_SIZES, Protocol
from hitmiss.geometry.shapes import Pairs


@dataclass(frozen=True, eq=False)
class Match:
    """Which prediction took which truth, at every IoU threshold and in every size range.

    The scene's rows stay as they were given.
    """

    scene: Scene
    protocol: Protocol
    ranking: PredictionOrder
    pairs: Pairs
    """The pairs matched in any setting, by class and then by the prediction's rank."""
    matched: Bits
    """(size ranges, pairs): bit `t` is set where the pair is matched at `protocol.ious[t]`."""

    @property
    def place(self) -> Ints:
        return self.ranking.place

    @property
    def by_class(self) -> tuple[Ints, Ints]:
        return self.ranking.by_class, self.ranking.class_starts

    @cached_property
    def within_cap(self) -> Flags:
        return self.ranking.within(self.protocol.max_detections)

    @cached_property
    def ignored_truths(self) -> Flags:
        """(size ranges, truths)."""
        return _ignored_truths(self.scene.truths, self.protocol)

    @cached_property
    def false_if_unmatched(self) -> Flags:
        """(size ranges, predictions): the others are ignored when they take no truth."""
        predictions = self.scene.predictions
        judged = self.within_cap & ~predictions.excused
        return _in_size_ranges(predictions.area, self.protocol) & judged

    def support(self, size: int = ALL_SIZES) -> Ints:
        """Each class's truths that count."""
        return self._supports[size]

    @cached_property
    def _supports(self) -> list[Ints]:
        labels, classes = self.scene.truths.label, len(self.scene.labels)
        return [
            frozen(np.bincount(labels[~ignored], minlength=classes))
            for ignored in self.ignored_truths
        ]

    def matched_at(self, iou: float, size: int = ALL_SIZES) -> Ints:
        """The rows of `pairs` that are matched in one setting."""
        bit = np.uint64(1 << self.protocol.ious.index(iou))
        return np.flatnonzero(self.matched[size] & bit != 0)

    @cached_property
    def hits(self) -> Pairs:
        """The true positives at the protocol's `iou`, with no score threshold."""
        pairs = self.pairs.take(self.matched_at(self.protocol.iou))
        return pairs.take(~self.ignored_truths[ALL_SIZES][pairs.truth])

    @cached_property
    def is_hit(self) -> Flags:
        is_hit = np.zeros(len(self.place), bool)
        is_hit[self.hits.prediction] = True
        return is_hit

    @cached_property
    def is_false(self) -> Flags:
        """The false positives at the protocol's `iou`. What is neither is ignored."""
        is_false: Flags = self.false_if_unmatched[ALL_SIZES].copy()
        is_false[self.pairs.prediction[self.matched_at(self.protocol.iou)]] = False
        return is_false

    def on_images(self, chosen: Flags) -> "Match":
        """The match of some images alone. Images are matched apart, so nothing is redone."""
        scene = self.scene
        kept_truths, kept = chosen[scene.truths.image], chosen[scene.predictions.image]
        truths = scene.truths.take(np.flatnonzero(kept_truths))
        predictions = scene.predictions.take(np.flatnonzero(kept))
        kept_pairs = kept[self.pairs.prediction]
        pairs = self.pairs.take(kept_pairs)
        new_image, new_truth, new_prediction = map(running_total, (chosen, kept_truths, kept))
        scene = replace(
            scene,
            truths=replace(truths, image=new_image[truths.image]),
            predictions=replace(predictions, image=new_image[predictions.image]),
            images=tuple(scene.images[index] for index in np.flatnonzero(chosen).tolist()),
        )
        pairs = Pairs(new_prediction[pairs.prediction], new_truth[pairs.truth], pairs.iou)
        return Match(
            scene, self.protocol, self.ranking.of_rows(kept), pairs, self.matched[:, kept_pairs]
        )


def match_scene(scene: Scene, protocol: Protocol) -> Match:
    if protocol.inclusive_pixels and not scene.in_pixels:
        raise InputError(
            f"The {protocol.name} protocol counts pixels, but the coordinates are in 0-1. "
            f"Give the image sizes with {option('images')} or {option('image_size')}."
        )
    ranking = rank(scene.predictions, len(scene.labels))
    pairs = _same_class_pairs(scene, protocol, ranking)
    matched = _match_in_every_setting(pairs, scene.truths, protocol)
    used = np.flatnonzero(np.bitwise_or.reduce(matched))
    pairs = pairs.take(used)
    pairs = pairs._replace(prediction=ranking.by_class[pairs.prediction])
    return Match(scene, protocol, ranking, pairs, matched.take(used, axis=1))


def _same_class_pairs(scene: Scene, protocol: Protocol, ranking: PredictionOrder) -> Pairs:
    """The pairs that the protocol may match, in its order of preference.

    A prediction is given by its position in `ranking.by_class`.
    """
    rows = np.flatnonzero(ranking.within(protocol.max_detections) & _class_may_be_there(scene))
    pairs = find_pairs(
        scene.predictions.take(rows),
        scene.truths,
        protocol.min_iou(min(protocol.ious)),
        inclusive=protocol.inclusive_pixels,
        classes=len(scene.labels),
        regions=scene.truths.iscrowd if protocol.crowds == "regions" else None,
    )
    pairs = pairs._replace(prediction=ranking.position[rows[pairs.prediction]])
    pairs = by_preference(pairs, later_wins=protocol.later_truth_wins)
    return pairs if protocol.second_choice else pairs.take(starts_run(pairs.prediction))


def _class_may_be_there(scene: Scene) -> Flags:
    """False for most predictions whose image has no truth of their class, and for no others."""
    bit_of_class = 1 << (np.arange(len(scene.labels)) % 63)
    classes_on_image = np.zeros(len(scene.images), np.int64)
    np.bitwise_or.at(classes_on_image, scene.truths.image, bit_of_class[scene.truths.label])
    shared = classes_on_image[scene.predictions.image]
    shared &= bit_of_class[scene.predictions.label]
    return shared.astype(bool)


def _match_in_every_setting(pairs: Pairs, truths: Truths, protocol: Protocol) -> Bits:
    """For each size range, the IoU thresholds at which each pair is matched."""
    width = len(protocol.ious)
    reached = np.zeros(len(pairs.iou), np.uint64)
    for bit, iou in enumerate(protocol.ious):
        reached |= (pairs.iou >= protocol.min_iou(iou)) * np.uint64(1 << bit)
    ignored = _ignored_truths(truths, protocol)
    reusable = truths.iscrowd if protocol.second_choice else ignored[ALL_SIZES]
    per_word = 64 // width
    words = [
        _match_size_ranges(pairs, reached, ignored[start : start + per_word], reusable, width)
        for start in range(0, len(ignored), per_word)
    ]
    return np.vstack(words)


def _match_size_ranges(
    pairs: Pairs, reached: Bits, ignored: Flags, reusable: Flags, width: int
) -> Bits:
    """Match in several size ranges at once, each in its own `width` bits of the word.

    A prediction prefers any truth that counts to an ignored one, and which are ignored depends
    on the range. So one that has a choice tries its pairs twice: in the bits where the truth
    counts, and then in the others.
    """
    shifts = np.arange(len(ignored), dtype=np.uint64)[:, None] * np.uint64(width)
    one_range = np.uint64((1 << width) - 1)
    allowed = reached * (np.uint64(1) << shifts).sum()
    ignored_bits = (ignored * (one_range << shifts)).sum(axis=0)[pairs.truth]
    first = starts_run(pairs.prediction)
    retried = np.flatnonzero(~(first & np.roll(first, -1)) & (ignored_bits != 0))
    second_try = allowed[retried] & ignored_bits[retried]
    allowed[retried] ^= second_try
    rows = np.concatenate([np.arange(len(allowed)), retried])
    order = stable_order(pairs.prediction[rows])
    tries = pairs.take(rows[order])
    matched = np.empty(len(rows), np.uint64)
    matched[order] = match_greedily(
        tries, np.append(allowed, second_try)[order], reusable[tries.truth]
    )
    matched[retried] |= matched[len(allowed) :]
    by_range: Bits = (matched[: len(allowed)] >> shifts) & one_range
    return by_range


def _ignored_truths(truths: Truths, protocol: Protocol) -> Flags:
    return ~_in_size_ranges(truths.area, protocol) | truths.iscrowd | truths.difficult


def _in_size_ranges(area: Floats, protocol: Protocol) -> Flags:
    return np.array([(low <= area) & (area <= high) for low, high in protocol.size_ranges])
