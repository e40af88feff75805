"""Matching predictions to truths, once for every IoU threshold and size range."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitmiss.base.arrays import (
    Flags,
    Floats,
    Ints,
    as_int32,
    count_earlier_equals,
    falling_order,
    inverse,
    ranks_in_runs,
    read_only,
    running_total,
    stable_order,
    starts_run,
)
from hitmiss.base.errors import InputError
from hitmiss.base.progress import track
from hitmiss.base.workers import THREADED_ROWS, map_on_threads
from hitmiss.detection.protocols import ALL_SIZES, Protocol
from hitmiss.detection.scene import (
    AnyRows,
    LeftOut,
    Objects,
    Predictions,
    Rows,
    Scene,
    Truths,
    find_pairs,
)
from hitmiss.geometry.search import concatenated_ranges
from hitmiss.geometry.shapes import Pairs, are_most

Bits: TypeAlias = NDArray[np.uint64]
NEAR_IOU = 0.1
"""Below this, a prediction has nothing to do with an object."""

_BLOCK_ROWS = 1 << 17


@dataclass(frozen=True, eq=False)
class Ranking:
    """The predictions in order of falling score: overall, by class, and by image and class."""

    order: Ints
    """All rows, best first."""
    by_class: Ints
    """The rows of one class after another, each best first."""
    class_starts: Ints
    """Where each class starts in `by_class`, and where the last one ends."""
    place: Ints
    """Each row's place, from 0, among those of its image and class."""

    @cached_property
    def position(self) -> Ints:
        """Where each row stands in `by_class`."""
        return as_int32(inverse(self.by_class))

    @cached_property
    def overall(self) -> Ints:
        """Where each row stands in `order`."""
        return as_int32(inverse(self.order))

    def within(self, cap: int | None) -> Flags:
        """Mark the rows that a cap per image and class keeps."""
        return self.place < min(cap or len(self.place), len(self.place))

    def best_first(self, chosen: Flags) -> Ints:
        """List the chosen rows by falling score."""
        return self.order[chosen[self.order]]


@dataclass(frozen=True, eq=False)
class Match:
    """Which prediction took which truth, at every IoU threshold and in every size range.

    The scene's rows stay as they were given.
    """

    scene: Scene
    protocol: Protocol
    ranking: Ranking
    pairs: Pairs
    """The pairs matched in any setting, by class and then by the prediction's rank."""
    matched: Bits
    """(size ranges, pairs): bit `t` is set where the pair is matched at `protocol.ious[t]`."""
    absorbed: Flags
    """The pairs of a group with a prediction other than its hit."""

    @property
    def place(self) -> Ints:
        return self.ranking.place

    @property
    def by_class(self) -> tuple[Ints, Ints]:
        return self.ranking.by_class, self.ranking.class_starts

    @cached_property
    def within_cap(self) -> Flags:
        """The predictions that the matrix and the curves can count."""
        return self.ranking.within(self.protocol.cap_on_counts)

    @property
    def capped(self) -> "Match":
        """The match that AP and AR read. Matching goes by score, so a cap changes no other pair."""
        cap = self.protocol.cap_per_image_and_class
        if cap is None or self.protocol.caps_counts or self.place.max(initial=0) < cap:
            return self
        return self._capped

    @cached_property
    def _capped(self) -> "Match":
        rows = np.flatnonzero(
            self.place[self.pairs.prediction] < (self.protocol.max_detections or 0)
        )
        return replace(
            self,
            protocol=replace(self.protocol, caps_counts=True),
            pairs=self.pairs.take(rows),
            matched=self.matched[:, rows],
            absorbed=self.absorbed[rows],
        )

    @cached_property
    def ignored_truths(self) -> Flags:
        """(size ranges, truths): those that count neither when found nor when missed."""
        return _ignored_truths(self.scene.truths, self.protocol)

    @cached_property
    def false_if_unmatched(self) -> Flags:
        """(size ranges, predictions): those that are false, not ignored, if they take no truth."""
        predictions = self.scene.predictions
        judged = self.within_cap & ~predictions.ignored
        return _in_size_ranges(predictions.area, self.protocol) & judged

    def support(self, size: int = ALL_SIZES) -> Ints:
        """Count each class's truths that are not ignored."""
        return self._supports[size]

    @cached_property
    def _supports(self) -> list[Ints]:
        labels, classes = self.scene.truths.label, len(self.scene.labels)
        return [
            read_only(np.bincount(labels[~ignored], minlength=classes))
            for ignored in self.ignored_truths
        ]

    def matched_at(self, iou: float, size: int = ALL_SIZES) -> Ints:
        """List the rows of `pairs` that are matched at one threshold, in one size range."""
        bit = np.uint64(1 << self.protocol.ious.index(iou))
        return np.flatnonzero(self.matched[size] & bit != 0)

    @cached_property
    def hits(self) -> Pairs:
        """The true positives at the protocol's `iou`, with no score threshold."""
        rows = self.matched_at(self.protocol.iou)
        return self.pairs.take(rows[self.counts_as_hit()[rows]])

    def counts_as_hit(self, size: int = ALL_SIZES) -> Flags:
        """Mark the pairs that are hits where they are matched. The other matches are ignored."""
        counts: Flags = ~(self.ignored_truths[size][self.pairs.truth] | self.absorbed)
        return counts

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

    @cached_property
    def near_pairs(self) -> Pairs:
        """Each hit or false positive with the truths that count and lie near it, of any class.

        They stand by the prediction's row, and then by preference. Blocks bound the memory.
        """
        rows = np.flatnonzero(self.is_hit | self.is_false)
        truth_rows = np.flatnonzero(~self.ignored_truths[ALL_SIZES])
        truths, blocks = self.scene.truths.take(truth_rows), []
        parts = np.array_split(rows, 1 + len(rows) // _BLOCK_ROWS)
        for part in track(parts, "Finding overlaps", len(parts)):
            pairs = find_pairs(
                self.scene.predictions.take(part),
                truths,
                min(NEAR_IOU, self.protocol.iou),
                inclusive=self.protocol.inclusive_pixels,
            )
            pairs = by_preference(pairs)
            blocks.append(Pairs(part[pairs.prediction], truth_rows[pairs.truth], pairs.iou))
        return Pairs._make(map(np.concatenate, zip(*blocks, strict=True)))


def match_scene(scene: Scene, protocol: Protocol) -> Match:
    """Match the scene's predictions to its truths, by the protocol's rules."""
    if (protocol.inclusive_pixels or protocol.min_size) and not scene.in_pixels:
        if protocol.min_size:
            raise InputError(
                "--min-size counts pixels, but the coordinates are in 0-1. Give the image sizes "
                "with --images or --image-size."
            )
        raise InputError(
            "The {name} protocol counts pixels, but the coordinates are in 0-1. Give the image "
            "sizes with --images or --image-size.",
            name=protocol.name,
        )
    if not scene.has_scores:
        protocol = _without_cap(protocol)
    elif protocol.lifts_cap and _exceeds_cap(scene, protocol):
        scene, protocol = with_lifted_cap(scene, protocol)
    scene = _select(scene, protocol)
    ranking, pairs = _ranking_and_pairs(scene, protocol)
    pairs = _in_order_of_trial(pairs, ranking, scene.truths, protocol)
    matched = _match_in_every_setting(pairs, scene.truths, protocol)
    pairs = pairs._replace(prediction=ranking.by_class[pairs.prediction])
    absorbed = np.zeros(len(pairs.iou), bool)
    if protocol.crowds == "groups":
        pairs, matched, absorbed = _split_groups(scene, pairs, matched)
    used = np.flatnonzero(np.bitwise_or.reduce(matched))
    return Match(
        scene, protocol, ranking, pairs.take(used), matched.take(used, axis=1), absorbed[used]
    )


def with_lifted_cap(scene: Scene, protocol: Protocol) -> tuple[Scene, Protocol]:
    """Lift the cap, if that is still to do, and record it for the heading."""
    if protocol.max_detections is None:
        return scene, protocol
    scene = scene.with_decisions({"lifted_cap": protocol.max_detections})
    return scene, replace(protocol, max_detections=None)


def by_preference(pairs: Pairs, *, later_wins: bool = False) -> Pairs:
    """Sort pairs by prediction, then by falling IoU, then by the truth's row."""
    order = stable_order(pairs.prediction)
    first = starts_run(pairs.prediction[order])
    # Most predictions have one pair, and nothing to choose.
    choosing = np.flatnonzero(~(first & np.roll(first, -1)))
    rows = order[choosing]
    rows = rows[stable_order(pairs.truth[rows])[:: -1 if later_wins else 1]]
    rows = rows[falling_order(pairs.iou[rows])]
    order[choosing] = rows[stable_order(pairs.prediction[rows])]
    return pairs.take(order)


def match_greedily(pairs: Pairs, allowed: Bits, reusable: Flags | None = None) -> Bits:
    """Give the bits in which each pair is matched, trying the pairs in the order given.

    In each bit, a pair that is allowed is matched unless an earlier one took its prediction or its
    truth. So a pair only waits for the one before it with the same prediction and the one before
    it with the same truth, and each round settles all pairs that wait for nothing.
    """
    waits = np.zeros(len(allowed) + 1, np.int8)
    # The predictions mostly stand in order, which a merge sort sees at once.
    orders = np.argsort(pairs.prediction, kind="stable"), stable_order(pairs.truth)
    chains = list(map(_next_with_same, (pairs.prediction, pairs.truth), orders))
    if reusable is not None:
        chains[1][reusable] = len(allowed)
    for following in chains:
        waits[following] += 1
    # For each chain, the bits that earlier pairs have used up. The last slot ends every chain.
    used = [np.zeros(len(waits), np.uint64) for _ in chains]
    matched = np.zeros(len(allowed), np.uint64)
    ready = np.flatnonzero(waits[:-1] == 0)
    while len(ready):
        before = [bits[ready] for bits in used]
        matched[ready] = won = allowed[ready] & ~(before[0] | before[1])
        released = []
        for following, bits, earlier in zip(chains, used, before, strict=True):
            successors = following[ready]
            bits[successors] = earlier | won
            waits[successors] -= 1
            waits[-1] = 2
            released.append(successors[waits[successors] == 0])
        ready = np.concatenate(released)
    return matched


def verified_groups(scene: Scene) -> Ints:
    """List each image and class for which the truth has an object or a label."""
    known: list[Rows] = [scene.truths]
    if (labels := scene.image_labels) is not None:
        known.append(labels.take(np.flatnonzero(~labels.incomplete)))
    return np.unique(np.concatenate([scene.groups(rows) for rows in known]))


class Slicer:
    """Cuts a match to some of its images, in time for their own rows only."""

    def __init__(self, match: Match) -> None:
        scene, images = match.scene, len(match.scene.images)
        self._match = match
        self._truths = _RowsByImage(scene.truths.image, images)
        self._predictions = _RowsByImage(scene.predictions.image, images)
        self._pairs = _RowsByImage(scene.truths.image[match.pairs.truth], images)
        labelled = np.zeros(0, np.int64) if scene.image_labels is None else scene.image_labels.image
        self._image_labels = _RowsByImage(labelled, images)

    def on_images(self, images: Ints) -> Match:
        """Give the match on the images at these rising positions. Rows are numbered anew."""
        match, scene = self._match, self._match.scene

        def taken(side: AnyRows, rows: Ints) -> AnyRows:
            side = side.take(rows)
            return replace(side, image=images.searchsorted(side.image))

        truths, predictions = self._truths.on(images), self._predictions.on(images)
        labels, left_out = scene.image_labels, scene.left_out
        scene = replace(
            scene,
            truths=taken(scene.truths, truths),
            predictions=taken(scene.predictions, predictions),
            images=tuple(map(scene.images.__getitem__, images.tolist())),
            image_labels=None if labels is None else taken(labels, self._image_labels.on(images)),
            left_out=left_out and LeftOut(*(counts[images] for counts in left_out)),
        )
        ranking = Ranking(
            match.ranking.overall[predictions].argsort(),
            match.ranking.position[predictions].argsort(),
            running_total(np.bincount(scene.predictions.label, minlength=len(scene.labels))),
            match.place[predictions],
        )
        rows = self._pairs.on(images)
        prediction, truth, iou = match.pairs.take(rows)
        pairs = Pairs(predictions.searchsorted(prediction), truths.searchsorted(truth), iou)
        return Match(
            scene, match.protocol, ranking, pairs, match.matched[:, rows], match.absorbed[rows]
        )


def _without_cap(protocol: Protocol) -> Protocol:
    if protocol.caps_counts and protocol.max_detections:
        raise InputError(
            "--max-detections keeps the best predictions, but these have no scores. Leave it out."
        )
    return replace(protocol, max_detections=None)


def _exceeds_cap(scene: Scene, protocol: Protocol) -> bool:
    """Whether some image has more objects of a class than a model may predict."""
    truths, cap = scene.truths, protocol.cap_per_image_and_class
    if cap is None or np.bincount(truths.image).max(initial=0) <= cap:
        return False
    groups = scene.groups(truths)[~_ignored_truths(truths, protocol)[ALL_SIZES]]
    return bool(np.unique(groups, return_counts=True)[1].max(initial=0) > cap)


def _select(scene: Scene, protocol: Protocol) -> Scene:
    """Remove and count the rows that the protocol drops, of which LVIS has millions."""
    truths, predictions = scene.truths, scene.predictions
    if protocol.crowds == "ordinary":
        truths = replace(truths, iscrowd=np.zeros(len(truths), bool))
    if protocol.honours_ignore:
        truths = replace(truths, difficult=truths.difficult | truths.ignore)
    if protocol.drops == "no area":
        truths = truths.take(np.flatnonzero(truths.area > 0))
    scene = replace(scene, truths=truths)
    if protocol.cap_scope == "image and class" and not protocol.verified_by and not protocol.drops:
        return scene
    over_cap = _over_cap(scene, protocol)
    rows = np.flatnonzero(_is_verified(scene) & ~over_cap if protocol.verified_by else ~over_cap)
    kept = predictions.take(rows)
    if protocol.drops:
        bounds = kept.shapes.bounds() if protocol.drops == "no sides" else None
        is_filled = kept.area > 0 if bounds is None else (bounds[:, :2] < bounds[:, 2:]).all(axis=1)
        kept = kept.take(np.flatnonzero(is_filled))
    if (labels := scene.image_labels) is not None:
        incomplete = scene.groups(labels.take(np.flatnonzero(labels.incomplete)))
        kept = replace(kept, ignored=kept.ignored | np.isin(scene.groups(kept), incomplete))
    given, cut, judged = (
        np.bincount(image, minlength=len(scene.images))
        for image in (predictions.image, predictions.image[over_cap], kept.image)
    )
    return replace(scene, predictions=kept, left_out=LeftOut(cut, given - cut - judged))


def _is_verified(scene: Scene) -> Flags:
    return np.isin(scene.groups(scene.predictions), verified_groups(scene))


def _over_cap(scene: Scene, protocol: Protocol) -> Flags:
    """Mark what a cap per image or per class cuts. Equal scores keep the order of the file."""
    predictions, cap = scene.predictions, protocol.max_detections
    over_cap = np.zeros(len(predictions), bool)
    if cap is not None and protocol.cap_scope != "image and class":
        keys = predictions.image if protocol.cap_scope == "image" else predictions.label
        rows = np.flatnonzero((np.bincount(keys) > cap)[keys])
        rows = rows[falling_order(predictions.score[rows])]
        over_cap[rows] = count_earlier_equals(keys[rows]) >= cap
    return over_cap


def _rank(predictions: Predictions, classes: int) -> Ranking:
    """Rank the predictions. Each sort is stable, so it keeps the order of the one before."""
    if (predictions.image[1:] >= predictions.image[:-1]).all():
        order = falling_order(predictions.score)
    else:
        by_image = stable_order(predictions.image)
        order = by_image[falling_order(predictions.score[by_image])]
    # Narrow columns stay in the cache while they are read out of order.
    image, label = (
        column.astype(np.min_scalar_type(column.max(initial=0)))
        for column in (predictions.image, predictions.label)
    )
    by_class = order[stable_order(label[order])]
    by_group = by_class[stable_order(image[by_class])]
    place = ranks_in_runs(starts_run(image[by_group]) | starts_run(label[by_group]), by_group)
    class_starts = running_total(np.bincount(predictions.label, minlength=classes))
    return Ranking(order, by_class, class_starts, as_int32(place))


def _ranking_and_pairs(scene: Scene, protocol: Protocol) -> tuple[Ranking, Pairs]:
    """Rank the predictions and find their pairs: at the same time, unless a cap ties the two."""
    rank = partial(_rank, scene.predictions, len(scene.labels))
    if protocol.cap_on_counts is not None:
        ranking = rank()
        return ranking, _same_class_pairs(scene, protocol, ranking.within(protocol.cap_on_counts))
    each = map_on_threads if len(scene.predictions) >= THREADED_ROWS else map
    steps: list[Any] = [rank, partial(_same_class_pairs, scene, protocol)]
    ranking, pairs = each(call, steps)
    return ranking, pairs


def _same_class_pairs(scene: Scene, protocol: Protocol, chosen: Flags | bool = True) -> Pairs:
    """Find the pairs that the protocol may match, among the chosen predictions."""
    predictions, may_pair = scene.predictions, _class_may_be_there(scene)
    # A copy of most rows would cost more than it saves.
    rows = np.flatnonzero(chosen & (may_pair | are_most(may_pair)))
    objects = Objects(predictions.image, predictions.label, predictions.shapes)
    pairs = find_pairs(
        objects if len(rows) == len(objects) else objects.take(rows),
        scene.truths,
        protocol.min_iou(min(protocol.ious)),
        inclusive=protocol.inclusive_pixels,
        classes=len(scene.labels),
        regions=scene.truths.iscrowd if protocol.crowds in ("regions", "groups") else None,
    )
    return pairs._replace(prediction=rows[pairs.prediction])


def _in_order_of_trial(pairs: Pairs, ranking: Ranking, truths: Truths, protocol: Protocol) -> Pairs:
    """Sort pairs as the protocol prefers them. A prediction becomes its place in `by_class`."""
    pairs = pairs._replace(prediction=ranking.position[pairs.prediction])
    pairs = by_preference(pairs, later_wins=protocol.later_truth_wins)
    if protocol.second_choice:
        return pairs
    # One try at an ordinary truth, and then one at a group.
    is_group = truths.iscrowd[pairs.truth] & (protocol.crowds == "groups")
    turn = 2 * pairs.prediction + is_group
    order = stable_order(turn)
    return pairs.take(order[starts_run(turn[order])])


def _class_may_be_there(scene: Scene) -> Flags:
    """Rule out most predictions whose image has no truth of their class, and no others."""
    bit_of_class = 1 << (np.arange(len(scene.labels)) % 63)
    classes_on_image = np.zeros(len(scene.images), np.int64)
    np.bitwise_or.at(classes_on_image, scene.truths.image, bit_of_class[scene.truths.label])
    shared = classes_on_image[scene.predictions.image]
    shared &= bit_of_class[scene.predictions.label]
    return shared.astype(bool)


def _match_in_every_setting(pairs: Pairs, truths: Truths, protocol: Protocol) -> Bits:
    """Give, for each size range, the IoU thresholds at which each pair is matched."""
    width = len(protocol.ious)
    reached = np.zeros(len(pairs.iou), np.uint64)
    for bit, iou in enumerate(protocol.ious):
        reached |= (pairs.iou >= protocol.min_iou(iou)) * np.uint64(1 << bit)
    ignored = _ignored_truths(truths, protocol)
    reusable = truths.iscrowd if protocol.second_choice else truths.iscrowd | ignored[ALL_SIZES]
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
    order = np.argsort(pairs.prediction[rows], kind="stable")
    tries = pairs.take(rows[order])
    matched = np.empty(len(rows), np.uint64)
    matched[order] = match_greedily(
        tries, np.append(allowed, second_try)[order], reusable[tries.truth]
    )
    matched[retried] |= matched[len(allowed) :]
    by_range: Bits = (matched[: len(allowed)] >> shifts) & one_range
    return by_range


def _split_groups(scene: Scene, pairs: Pairs, matched: Bits) -> tuple[Pairs, Bits, Flags]:
    """List each pair twice: as a hit, and as absorbed. A group's first prediction is its hit."""
    is_group = scene.truths.iscrowd[pairs.truth]
    rows = np.flatnonzero(is_group & (scene.predictions.score[pairs.prediction] > 0))
    hits = matched * ~is_group
    hits[:, rows] = [match_greedily(pairs.take(rows), bits[rows]) for bits in matched]
    both = np.stack([hits, matched ^ hits], axis=2).reshape(len(matched), -1)
    twice = np.arange(2 * len(is_group))
    return pairs.take(twice // 2), both, twice % 2 == 1


def _next_with_same(keys: Ints, order: Ints) -> Ints:
    """Find each row's next row with the same key, or give the number of rows."""
    following = np.full(len(keys), len(keys))
    ordered = keys[order]
    following[order[:-1]] = np.where(ordered[1:] == ordered[:-1], order[1:], len(keys))
    return following


def _ignored_truths(truths: Truths, protocol: Protocol) -> Flags:
    marked = truths.difficult if protocol.crowds == "groups" else truths.difficult | truths.iscrowd
    return ~_in_size_ranges(truths.area, protocol) | marked


def _in_size_ranges(area: Floats, protocol: Protocol) -> Flags:
    return np.array([(low <= area) & (area <= high) for low, high in protocol.size_ranges])


class _RowsByImage:
    def __init__(self, image: Ints, images: int) -> None:
        self._order, self._counts = stable_order(image), np.bincount(image, minlength=images)
        self._starts = running_total(self._counts)

    def on(self, images: Ints) -> Ints:
        """List the rows of these images, in their own order."""
        rows = self._order[concatenated_ranges(self._starts[images], self._counts[images])]
        # A merge sort only has to join the images' runs.
        rows.sort(kind="stable")
        return rows
