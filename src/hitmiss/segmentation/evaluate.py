"""The entry point for segmenters: read two sides, pair them, count, and make the result."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from warnings import catch_warnings, filterwarnings

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.base.progress import shows_progress, track
from hitmiss.base.workers import map_on_threads
from hitmiss.formats.segmentation.arrays import SHADES, WHITE
from hitmiss.formats.segmentation.files import image_name, is_nifti
from hitmiss.formats.segmentation.regions import find_dataset
from hitmiss.formats.segmentation.sides import RUN_LENGTHS, Side, SideReader
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.inputs.pictures import PictureFolder
from hitmiss.metrics.confusion import sum_by
from hitmiss.results.document import class_ids
from hitmiss.segmentation.cases import Cases, measure_surfaces
from hitmiss.segmentation.checks import Checks, run_order_warnings
from hitmiss.segmentation.classes import Classes, PixelRules, decide_classes
from hitmiss.segmentation.counts import CountedImage, ImageCells, Measured, require_one_kind
from hitmiss.segmentation.examples import MapSources
from hitmiss.segmentation.options import SegmentationOptions
from hitmiss.segmentation.pairs import MapPair, pair_maps
from hitmiss.segmentation.result import SegmentationResult
from hitmiss.segmentation.scans import ScanFolder
from hitmiss.segmentation.values import Reading, decide_reading, levels_of


@dataclass(frozen=True)
class SegmentationArguments(SegmentationOptions):
    """The parameters of `evaluate_segmentation`."""

    truth: Any = declare(
        REQUIRED,
        "The true label maps: a folder, a zip or tar archive or one file; an array or tensor of "
        "(H, W) or (N, H, W); a list or an iterator of maps or files; or a dict of image name to "
        "map. Named maps pair by name, and others by position. Or the path of polygons (COCO, "
        "LabelMe, YOLO, CVAT) or of a table of run lengths. Volumes are NIfTI files, nibabel's "
        "images, or arrays with a `spacing` of three numbers.",
    )
    predictions: Any = declare(
        REQUIRED,
        "The predicted maps in any of those forms, one class's probabilities, or class scores: (N, "
        "C, H, W), or (C, H, W) for each image.",
    )


@with_options(SegmentationArguments)
@shows_progress("Evaluating")
def evaluate_segmentation(arguments: SegmentationArguments) -> SegmentationResult:
    """Evaluate a semantic segmenter, which gives every pixel a class.

    Returns:
        The result. It refers to the maps without copying them, to draw them in the HTML report.

    Examples:
        >>> truth = [[0, 0, 1], [0, 1, 255]]
        >>> result = evaluate_segmentation(truth, [[0, 1, 1], [0, 1, 1]], names=["sky", "road"])
        >>> round(result.summary["miou"], 4), result.confusion().accuracy
        (0.6667, 0.8)
    """
    options = arguments.as_type(SegmentationOptions)
    pictures = None if options.images is None else PictureFolder(options.images)
    with ExitStack() as opened, catch_warnings():
        # Pillow warns of odd metadata, and NumPy of old headers. Neither changes a pixel.
        filterwarnings("ignore", module="PIL|hitmiss")
        pairs, rules = open_pairs(arguments.truth, arguments.predictions, options, opened)
        counted = _count_images(pairs, rules)
    if not counted:
        raise InputError("There are no label maps to evaluate.")
    kept: list[MapPair] = pairs if isinstance(pairs, list) else []

    result, classes = evaluate_counts(counted, rules, kept)
    warnings = list(result.warnings)
    if rules.facts.format == RUN_LENGTHS and options.truth_runs is None:
        warnings[:0] = run_order_warnings(kept, rules, classes)
    sources = MapSources({pair.key: pair for pair in kept}, rules, classes)
    if pictures:
        pictures = ScanFolder(pictures.name) if result._cells.are_volumes else pictures
        files, not_found = pictures.find_with_warning(result.images, image_name)
        sources = replace(sources, picture_folder=pictures.path, picture_files=files)
        warnings += not_found
    result = replace(result, _sources=sources if kept or pictures else None, warnings=(*warnings,))
    return result._settled(options)


def open_pairs(
    truth: Any, predictions: Any, options: SegmentationOptions, opened: ExitStack
) -> tuple[Iterable[MapPair], PixelRules]:
    """Pair both sides' maps without reading them. Archives stay open until `opened` is closed."""

    def read_shapes(path: Path) -> Side:
        from hitmiss.formats.segmentation import shapes

        return shapes.read_shapes(path, options)

    reader = SideReader(options.names.colours, options.encoding, opened, options.axes, read_shapes)
    true_side = reader.read(truth, "truth")
    if options.truth_runs is not None and true_side.facts.format not in (RUN_LENGTHS, "coco"):
        raise InputError(
            "--truth-runs is for run lengths in a table or in COCO, which {truth} is not. Leave it "
            "out.",
            truth=true_side.title,
        )
    predicted = reader.read(predictions, "predictions", true_side)
    pairs, facts = pair_maps(true_side, predicted, options.subset), true_side.facts
    is_path = isinstance(truth, str | os.PathLike)
    are_nifti = is_path and any(is_nifti(source.file) for source in true_side.maps)
    needs_names = are_nifti and not options.names.names
    if needs_names and (dataset := find_dataset(Path(truth), options.encoding)):
        options = replace(options, names=dataset).checked()
        facts = facts._replace(has_dataset_json=True)
    return pairs, PixelRules(options, facts)


def evaluate_counts(
    images: Sequence[CountedImage],
    rules: PixelRules,
    pairs: Sequence[MapPair] = (),
    *,
    in_training: bool = False,
) -> tuple[SegmentationResult, Classes]:
    """Decide the classes, and make the result of images that have been counted.

    `pairs` are their maps, if those can be read again. The result has not been `_settled`.
    """

    def place(row: int, side: int) -> str:
        if pairs:
            return (pairs[row].predicted if side else pairs[row].truth).place
        if side:
            return Message("The prediction of the image {key!r}", key=images[row].key)
        return Message("The target of the image {key!r}", key=images[row].key)

    def measure_again(row: int) -> Measured:
        if not pairs:
            raise InputError(
                "{place}: its surfaces were measured before other maps showed what its values "
                "mean. Say that with --ignore-label or --mask-threshold.",
                place=place(row, 0),
            )
        truth, predicted = (side.pixels for side in pairs[row].read(rules)[:2])
        return measure_surfaces(images[row], truth, predicted, classes, rules.tolerance)

    def place_of_value(side: int, value: int) -> str:
        rows = (row for row, one in enumerate(images) if value in one.counts[side])
        return place(next(rows, 0), side)

    require_one_kind(images, lambda row: place(row, 0))
    counts = np.concatenate([image.counts for image in images], axis=1)
    edge_pixels = sum(image.edge_pixels for image in images)
    reading = decide_reading(counts, edge_pixels, rules, place_of_value)
    classes = decide_classes(reading.values, counts, rules, place_of_value, in_training)
    if reading.is_mask[1] and len(classes.labels) > 2:
        raise InputError(
            "{place}: is read as one class's probabilities, for --mask-threshold or since it is a "
            "JPEG or holds fractions. But the classes are {classes}. Give maps of class numbers, "
            "or make two classes of the truth with --truth-class-map.",
            place=place_of_value(1, int(counts[1].min())),
            classes=format_some(classes.labels),
        )
    cells = ImageCells.of(images, counts, classes)
    if not len(cells.pixels):
        raise InputError(
            "Every pixel of the truth is left out, so there is nothing to evaluate. Check "
            "--ignore-label, and that the truth comes first."
        )
    levels = _pixels_by_level(counts, classes) if reading.is_mask[1] else None
    settings, cases = _settings(rules, reading, classes, has_shades=levels is not None), None
    if rules.is_by_case(images[0].spacing):
        cases = Cases.of(images, cells, classes, measure_again)
        unit = "mm" if images[0].spacing else "pixels"
        settings |= {"volumes": cells.are_volumes, "unit": unit, "tolerance": rules.tolerance}
    result = SegmentationResult(
        _cells=cells,
        _cases=cases,
        _input_settings=settings,
        _pixels_by_level=levels,
        beta=rules.options.beta,
        warnings=(*rules.facts.warnings, *Checks(images, counts, rules, reading, cells).warnings()),
    )
    return result, classes


def _settings(
    rules: PixelRules, reading: Reading, classes: Classes, *, has_shades: bool
) -> dict[str, Any]:
    """Give the options, with what was decided in their place."""
    ignored, foreground = reading.ignored, classes.foreground
    sides = zip(("truth", "predictions"), reading.has_label_ids, strict=True)
    counts_white = WHITE in rules.ignored[0].difference(ignored) and not reading.is_mask[0]
    # Shades and colours are no class numbers.
    is_picture = reading.is_mask[1] or bool(rules.colours)
    stored, position = (column.tolist() for column in classes.predicted)
    positions = dict(zip(stored, position, strict=True))
    decided = {
        "white_is_a_class": counts_white or None,
        "mask_threshold": (rules.options.mask_threshold or 0.5) if has_shades else None,
        "foreground": None if foreground is None else str(classes.labels[foreground]),
        "truth_format": rules.facts.format,
        "dataset_json": rules.facts.has_dataset_json or None,
        "cityscapes_files": rules.facts.cityscapes_kind,
        "cityscapes_label_ids": [side for side, has_ids in sides if has_ids] or None,
    }
    return rules.options.settings() | {
        "ignore_label": ignored[0] if len(ignored) == 1 else ignored or None,
        "black_and_white": any(reading.is_mask),
        "class_ids": {} if is_picture else class_ids(classes.labels, positions),
        **{name: value for name, value in decided.items() if value is not None},
    }


def _pixels_by_level(counts: Ints, classes: Classes) -> Ints | None:
    """Count the true background and foreground by predicted level, if there are shades."""
    levels, truth = levels_of(counts[1]), classes.truth(counts[0])
    is_white_the_object = classes.predicted(np.array(SHADES[-1])) == classes.foreground
    if not is_white_the_object or not ((levels > 0) & (levels < WHITE)).any():
        return None
    rows = (truth < len(classes.labels)) & (levels >= 0)
    cells = (truth == classes.foreground) * len(SHADES) + levels
    return sum_by(cells[rows], counts[2][rows], 2 * len(SHADES)).reshape(2, -1)


def _count_images(pairs: Iterable[MapPair], rules: PixelRules) -> list[CountedImage]:
    """Count files on threads. Arrays gain little from them, and tensors mind their thread.

    Volumes take too much memory for that.
    """
    listed = pairs if isinstance(pairs, list) else []
    are_files = bool(listed) and all(
        one.predicted.file and (one.truth.file or rules.facts.format) for one in listed
    )
    are_volumes = rules.options.axes == 3 or any(is_nifti(one.truth.file) for one in listed)
    each = map_on_threads if are_files and not are_volumes else map
    counted = each(lambda pair: pair.count_pixels(rules), pairs)
    return list(track(counted, "Counting pixels", len(listed) or None))
