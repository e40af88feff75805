"""A detector on Dask: one machine's steps on each part, which is a run of whole images.

The steps first run on a sample of the images. That run decides what the options leave open, and
weighs the evidence. Each part then gets the decisions as stated options.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Flags, Ints, running_total, starts_run
from hitmiss.base.categorical import Categorical, Key, keys_at, sort_keys
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.names import canonical_spellings, normalize_path
from hitmiss.detection.analysis.curves import assemble_summary, found_within_caps, size_ranges_of
from hitmiss.detection.analysis.verdicts import accumulate_ranges, find_hits, side_by_side, verdicts
from hitmiss.detection.checks import (
    check_values,
    inverted_warning,
    require_few_boxes,
    require_scores,
)
from hitmiss.detection.diagnosis.result_warnings import (
    cap_warnings,
    merge_repeats,
    unknown_class_warnings,
)
from hitmiss.detection.evaluate import prepare_sources
from hitmiss.detection.image_pairing import pair_images, with_one_spelling
from hitmiss.detection.image_sizes import ImageFacts
from hitmiss.detection.matching import with_lifted_cap
from hitmiss.detection.options import DetectionOptions
from hitmiss.detection.reading import SideSource
from hitmiss.detection.result import DetectionResult, count_inputs, evaluate_scene
from hitmiss.detection.scene import Scene
from hitmiss.distributed.dask.merging import (
    ClusterResult,
    add_up,
    by_score_range,
    first_of_each_code,
    of_a_part,
)
from hitmiss.distributed.dask.tasks import (
    Frame,
    TableOptions,
    Task,
    as_sheet,
    extreme_rows,
    fetch,
    keep,
    open_table,
    reduce,
    require_supported,
    running_on,
    shuffle,
    stacked,
    task,
    unzip,
)
from hitmiss.formats.class_names import names_by_id
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.registry import apply_options
from hitmiss.formats.detection.table import from_sheet
from hitmiss.formats.origin import Origin
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES
from hitmiss.inputs.evidence import OUTCOMES, Outcome
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.metrics.rates import ratio
from hitmiss.report.table import Table

_SAMPLE_ROWS = 20_000
_IMAGE = "__hitmiss_image"
"""A column for each row's image: its position in its partition's list, and later in the index."""
_NO_ROWS = np.zeros(0, np.int64)
_NO_KEYS = Categorical(_NO_ROWS, ())


@dataclass(frozen=True)
class DetectionArguments(TableOptions, DetectionOptions):
    truth: Any = declare(
        REQUIRED,
        "A Parquet file, a folder or glob of them, or a Dask data frame, with a row per object. An "
        "image's rows may lie in any partitions.",
    )
    predictions: Any = declare(REQUIRED, "The same, with scores.")


@with_options(DetectionArguments)
def evaluate_detection(arguments: DetectionArguments) -> ClusterResult:
    """Evaluate a detector on Dask. An option that needs a single machine is refused by name.

    Returns:
        A result with the summary, the per-class figures and the matrix, but not the objects.
    """
    options = arguments.as_type(DetectionOptions)
    require_supported(options)
    with running_on(arguments.client):
        sides, index = _list_images(arguments)
        overview, *frames = fetch(
            task(getattr)(index, "overview"),
            *(reduce(stacked, [task(_in_sample)(each, index) for each in side]) for side in sides),
        )
        scene, options = prepare_sources(*_sides(frames, overview.sample, overview.tables), options)
        _require_no_whole_input(scene, options)
        sample = evaluate_scene(scene, options.rules(), score=options.score, beta=options.beta)
        anchors = [frame[frame[_IMAGE].isin(overview.anchors)] for frame in frames]
        parts = _evaluate_parts(sides, index, overview.parts, (options, anchors))
        # The workers can now drop each partition as soon as they have moved it.
        del sides, index
        result = _merged(parts, sample, overview, arguments.rows_per_task)
    return result._settled(options)


def _require_no_whole_input(scene: Scene, options: DetectionOptions) -> None:
    """Refuse what one machine would decide, and a sample cannot stand for."""
    if (rules := options.rules()).verified_by:
        raise InputError(
            "The truth has the classes of {name}, whose protocol needs a single machine. Evaluate "
            "without a cluster, or give --protocol=coco.",
            name=rules.name,
        )
    is_partly_given = isinstance(options.score, Mapping) and len(options.score) < len(scene.labels)
    if not scene.has_probabilities and (options.score is None or is_partly_given):
        raise InputError(
            "The scores lie outside 0-1, and a cluster cannot choose the threshold with the best "
            "F1. Give --score on their scale, for every class."
        )


# Listing each table's images and classes.


class _Listing(NamedTuple):
    """What is known of some partitions, without their objects."""

    table: ObjectColumns
    """With no rows and no list of images, but with all classes, names, sizes and warnings."""
    rows_on: Mapping[Key, int]
    """For every listed image. A partition's own stand in the order of its column `_IMAGE`."""
    image_with: Mapping[Key, Key]
    """For each class, an image that has it."""
    extremes: Frame
    """The `extreme_rows`, with their images' ids."""
    inverted: int
    example: ObjectColumns
    """The first inverted box, or else the first object, if there is one."""


def _list_images(arguments: DetectionArguments) -> tuple[list[list[Task]], Task]:
    """Give each side's partitions, which are computed once, and the index of all images."""
    sides, listings = [], []
    for keyword, options in (
        ("truth", arguments.for_side("truth")),
        ("predictions", arguments.for_side("pred")),
    ):
        (name, frames), shared = open_table(getattr(arguments, keyword), keyword), task(options)
        sides.append(
            keep([task(_list)(frame, name, number, shared) for number, frame in enumerate(frames)])
        )
        listings.append(reduce(_merge_listings, unzip(sides[-1])[1]))
    (index,) = keep([task(_ImageIndex)(*listings, arguments.rows_per_task)])
    placed = [
        [task(_placed)(partition, index, side) for partition in partitions]
        for side, partitions in enumerate(sides)
    ]
    return placed, index


def _list(frame: Frame, name: str, number: int, options: ReadOptions) -> tuple[Frame, _Listing]:
    """Check a partition, and give its rows that are objects, and its listing."""
    # Shapes that stand beside a box take long to read, and the parts will read them.
    has_field = bool(GEOMETRIES[options.geometry].field)
    options = replace(options, geometry=DEFAULT_GEOMETRY) if has_field else options
    columns = from_sheet(as_sheet(frame, name, number), options)
    check_values(columns)
    images, labels, kept = columns.images, columns.labels, columns.origin.kept
    frame = frame if kept is None else frame.take(kept)
    inverted = _NO_ROWS if has_field else columns.shapes.inverted_rows()
    extremes, image_of_label = extreme_rows(frame), np.zeros(len(labels.values), np.int64)
    image_of_label[labels.codes] = images.codes
    counts = np.bincount(images.codes, minlength=len(images.values))
    return frame.assign(**{_IMAGE: images.codes}), _Listing(
        replace(columns.take(_NO_ROWS), origin=Origin(name, "table"), images=_NO_KEYS),
        dict(zip(images.values, counts.tolist(), strict=True)),
        dict(zip(labels.values, keys_at(images.values, image_of_label), strict=True)),
        frame.take(extremes).assign(**{_IMAGE: keys_at(images.values, images.codes[extremes])}),
        len(inverted),
        columns.take(inverted[:1] if len(inverted) else np.arange(min(len(columns), 1))),
    )


def _merge_listings(parts: Sequence[_Listing]) -> _Listing:
    tables, rows_on = [part.table for part in parts], Counter[Key]()
    for part in parts:
        rows_on.update(part.rows_on)

    def merged_names(field: str, noun: str) -> dict[Key, str]:
        pairs = chain.from_iterable((getattr(table, field) or {}).items() for table in tables)
        return names_by_id(pairs, noun, tables[0].origin.name)

    table = replace(
        tables[0],
        names=merged_names("names", "class") or None,
        file_names=merged_names("file_names", "image"),
        sizes={key: size for table in reversed(tables) for key, size in table.sizes.items()},
        warnings=first_of_each_code(chain.from_iterable(table.warnings for table in tables)),
    )
    _require_one_type([label for part in parts for label in part.image_with])
    extremes = stacked([part.extremes for part in parts])
    return _Listing(
        table,
        rows_on,
        {label: image for part in parts for label, image in part.image_with.items()},
        extremes.take(extreme_rows(extremes)),
        sum(part.inverted for part in parts),
        max(parts, key=lambda part: (part.inverted > 0, len(part.example))).example,
    )


def _require_one_type(labels: Sequence[Key]) -> None:
    texts = sorted({label for label in labels if isinstance(label, str)})
    if texts and any(isinstance(label, bool) for label in labels):
        raise InputError(
            "A part of the table whose only classes are true and false reads as boolean, but "
            "others hold text ({labels}). Rename those two classes.",
            labels=format_some(texts),
        )


class _Images(NamedTuple):
    """Some images of the index."""

    positions: Ints
    ids: list[Key]
    is_predicted: Flags
    """Whether the predictions list each."""
    sizes: Mapping[Key, tuple[float, float]]
    file_names: Mapping[Key, str]


class _Overview(NamedTuple):
    """All that the client learns of the index."""

    tables: list[ObjectColumns]
    """Each side's classes, names and warnings."""
    images: int
    parts: int
    sample: _Images
    anchors: Ints
    """A few images of the sample that are read with every part, so that all are read alike."""


class _ImageIndex:
    """The truth's images in their sorted order, paired with the predicted ones and cut in parts."""

    def __init__(self, true: _Listing, predicted: _Listing, rows_per_task: int) -> None:
        truth, predictions = _whole_side(true, False), _whole_side(predicted, True)
        require_scores(true.example, predicted.example)
        truth = with_one_spelling(replace(truth, images=Categorical(_NO_ROWS, tuple(true.rows_on))))
        self._ids = sort_keys(truth.images.values)
        truth_of, warnings = pair_images(truth, predictions)
        self._sizes = ImageFacts(truth, predictions, truth_of).declared
        self._file_names = truth.file_names
        position = {key: index for index, key in enumerate(self._ids)}
        spellings = canonical_spellings(true.rows_on, normalize_path)
        self.position_of = (
            position | {key: position[usual] for key, usual in spellings.items()},
            {key: position[image] for key, image in truth_of.items()},
        )
        self._is_predicted = np.zeros(len(position), bool)
        self._is_predicted[list(self.position_of[1].values())] = True

        true_rows, true_anchors = self._rows_and_anchors(true, self.position_of[0])
        rows, anchors = self._rows_and_anchors(predicted, self.position_of[1])
        total, anchors = running_total(true_rows + rows), np.union1d(true_anchors, anchors)
        firsts = np.flatnonzero(starts_run(total[:-1] // rows_per_task))
        self.starts = np.append(firsts, len(position))
        is_drawn = np.random.default_rng(0).random(len(position)) * total[-1] < _SAMPLE_ROWS
        is_drawn[anchors] = True

        predictions = replace(predictions, warnings=(*predictions.warnings, *warnings))
        blank: dict[str, Any] = {"images": _NO_KEYS, "file_names": {}, "sizes": {}}
        tables = [
            replace(side, labels=Categorical(_NO_ROWS, tuple(sort_keys(own.image_with))), **blank)
            for side, own in ((truth, true), (predictions, predicted))
        ]
        sample = self.images(np.flatnonzero(is_drawn))
        self.overview = _Overview(tables, len(position), len(firsts), sample, anchors)

    def _rows_and_anchors(
        self, side: _Listing, position_of: Mapping[Key, int]
    ) -> tuple[Ints, Ints]:
        """Count one side's rows on each image, and find the images that tell how it is read."""
        rows, positions = np.zeros(len(self._ids), np.int64), np.fromiter(position_of.values(), int)
        np.add.at(rows, positions, [side.rows_on[key] for key in position_of])
        # Two classes show that there are several, and one unknown size that some are unknown.
        ids = (*side.extremes[_IMAGE], *list(side.image_with.values())[:2])
        unsized = np.argmax((rows > 0) & [key not in self._sizes for key in self._ids])
        return rows, np.array([*(position_of[key] for key in ids), unsized])

    def images(self, positions: Ints) -> _Images:
        ids = [self._ids[position] for position in positions.tolist()]
        sizes = {key: self._sizes[key] for key in ids if key in self._sizes}
        file_names = {key: self._file_names[key] for key in ids if key in self._file_names}
        return _Images(positions, ids, self._is_predicted[positions], sizes, file_names)


def _whole_side(listing: _Listing, is_predicted: bool) -> ObjectColumns:
    """Check what no one partition shows, and give the table the list of its images."""
    table, counts = listing.table, np.fromiter(listing.rows_on.values(), np.int64)
    if not is_predicted and not len(counts):
        raise InputError(
            "{name}: holds no images and no boxes, so no truth.", name=table.origin.name
        )
    images, total = Categorical(np.flatnonzero(counts), tuple(listing.rows_on)), int(counts.sum())
    require_few_boxes(table.origin.name, images.values, counts)
    if listing.inverted:
        warning = inverted_warning(listing.example, 0, listing.inverted, total, is_predicted)
        table = replace(table, warnings=(*table.warnings, warning))
    return replace(table, images=images)


def _placed(partition: tuple[Frame, _Listing], index: _ImageIndex, side: int) -> Frame:
    """Give a partition's rows, with the position that each one's image has in the index."""
    (frame, listing), position_of = partition, index.position_of[side]
    positions = np.array([position_of.get(key, -1) for key in listing.rows_on], np.int64)
    return frame.assign(**{_IMAGE: positions[frame[_IMAGE]]})


def _in_sample(frame: Frame, index: _ImageIndex) -> Frame:
    return frame[frame[_IMAGE].isin(index.overview.sample.positions)]


# One machine's steps, on the sample or on a part.


@dataclass(frozen=True)
class _Side(SideSource):
    """One side's rows on some images."""

    frame: Frame
    images: _Images
    table: ObjectColumns

    def read(self, options: ReadOptions) -> ObjectColumns:
        """Read the rows, under the truth's image ids and with the whole table's classes."""
        images, table, positions = self.images, self.table, self.frame[_IMAGE].to_numpy()
        own = from_sheet(as_sheet(self.frame.drop(columns=_IMAGE), table.origin.name), options)
        _require_one_type([*own.labels.values, *table.labels.values])
        positions = positions if own.origin.kept is None else positions[own.origin.kept]
        listed = np.flatnonzero(images.is_predicted | (not options.predictions))
        ids = tuple(keys_at(images.ids, listed))
        columns = replace(
            own,
            images=Categorical(images.positions[listed].searchsorted(positions), ids),
            labels=replace(table.labels, codes=own.labels.positions_in(table.labels.values)),
            names=table.names,
            file_names={} if options.predictions else images.file_names,
            sizes=images.sizes,
            warnings=table.warnings,
        )
        check_values(columns := apply_options(columns, options))
        return columns


def _sides(
    frames: Sequence[Frame], images: _Images, tables: Sequence[ObjectColumns]
) -> tuple[_Side, _Side]:
    return _Side(frames[0], images, tables[0]), _Side(frames[1], images, tables[1])


def _evaluate_parts(sides: list[list[Task]], index: Task, parts: int, job: Any) -> list[Task]:
    moved = (shuffle([task(_to_parts)(frame, index) for frame in side], parts) for side in sides)
    shared, pairs = task(job), enumerate(zip(*moved, strict=True))
    return keep([task(_evaluate_part)(list(pair), index, part, shared) for part, pair in pairs])


def _to_parts(frame: Frame, index: _ImageIndex) -> tuple[Frame, Ints]:
    return frame, index.starts.searchsorted(frame[_IMAGE], "right") - 1


def _evaluate_part(
    frames: list[Frame], index: _ImageIndex, part: int, job: tuple[DetectionOptions, list[Frame]]
) -> tuple[Frame, dict[str, Any]]:
    """Give a part's ranking, which needs no shapes any more, and its counts."""
    import pandas as pd

    (options, anchors), own = job, np.arange(*index.starts[part : part + 2])
    images = index.images(np.union1d(own, index.overview.anchors))
    frames = [
        stacked([rows, more[~more[_IMAGE].isin(own)]])
        for rows, more in zip(frames, anchors, strict=True)
    ]
    sides = _sides(frames, images, index.overview.tables)
    scene, options = prepare_sources(*sides, options, diagnoses=False)
    is_own = np.isin(images.positions, own)
    scene = replace(
        scene,
        truths=scene.truths.where(is_own[scene.truths.image]),
        predictions=scene.predictions.where(is_own[scene.predictions.image]),
    )
    result = evaluate_scene(scene, options.rules(), score=options.score)
    match, cap = result._match, options.rules().cap_per_image_and_class
    counts = {
        "lifts_cap": int(match.protocol.cap_per_image_and_class != cap),
        "matrix": result.confusion(),
        "support": np.array([match.support(size) for size in size_ranges_of(match)]),
        "found_early": found_within_caps(match),
        "inputs": count_inputs(match, result._thresholds()) | {"images": len(own)},
        "predicted": np.diff(match.ranking.class_starts),
        "repeats": [result._analyses.repeats],
        "joints": [result.joints()] if scene.truths.shapes.has_joints else [],
        "notes": [each for each in scene.warnings if OUTCOMES.get(each.code) is Outcome.NOTE],
    }
    return pd.DataFrame(verdicts(match, cap) | {"tie": np.int32(part)}, copy=False), counts


def _merged(
    parts: list[Task], sample: DetectionResult, overview: _Overview, rows_per_task: int
) -> ClusterResult:
    rankings, counts = unzip(parts)
    (total,) = fetch(reduce(add_up, counts))
    match, support = sample._match, total["support"]
    if total["lifts_cap"]:
        # One image is enough, and the sample may not hold it.
        scene, protocol = with_lifted_cap(match.scene, match.protocol)
        match = replace(match, scene=scene, protocol=protocol)
        sample = replace(sample, _analyses=replace(sample._analyses, match=match))
        total["inputs"]["over_cap"] = 0
    protocol = sample._match.protocol
    rules, groups = task(protocol), []
    for classes, ranges in by_score_range(rankings, len(sample.labels), rows_per_task):
        hits = [task(find_hits)(rows, classes, len(support), rules) for rows in ranges]
        groups.append(task(accumulate_ranges)(hits, classes, support[:, classes], rules))
    by_size = list(map(side_by_side, zip(*fetch(*groups), strict=True)))
    summary = assemble_summary(protocol, by_size, support[0], total["found_early"])
    keys = {"inputs": total["inputs"]}
    if total["joints"]:
        keys["joints"] = _merged_joints(total["joints"])
    return ClusterResult.like(
        sample,
        _matrix=total["matrix"],
        _summary=summary.metrics,
        _per_class=summary.per_class,
        _keys=keys,
        warnings=_warnings(sample, overview, total),
    )


def _merged_joints(parts: Sequence[Table]) -> Table:
    counts = sum(part["count"] for part in parts)
    sums = sum(np.nan_to_num(part["similarity"]) * part["count"] for part in parts)
    return Table({"joint": parts[0]["joint"], "count": counts, "similarity": ratio(sums, counts)})


def _warnings(
    sample: DetectionResult, overview: _Overview, total: Mapping[str, Any]
) -> tuple[InputWarning, ...]:
    """Give the sample's warnings, any note that only a part has, and those of the counts."""
    scene, protocol = sample._match.scene, sample._match.protocol
    is_whole = len(scene.images) == overview.images
    exact = [warning for table in overview.tables for warning in table.warnings]
    codes = {warning.code for warning in scene.warnings}
    return (
        *(each if is_whole or each in exact else of_a_part(each) for each in scene.warnings),
        *(of_a_part(each) for each in first_of_each_code(total["notes"]) if each.code not in codes),
        *unknown_class_warnings(scene, total["predicted"], total["matrix"]._cells, sample.score),
        *merge_repeats(total["repeats"]).warnings(),
        *cap_warnings(total["inputs"]["over_cap"], protocol),
        *(each for each in sample.warnings if each.code == "threshold-range"),
    )
