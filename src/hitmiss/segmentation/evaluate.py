"""The entry point for segmenters: read two sides, pair them, count, and make the result."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any
from warnings import catch_warnings, filterwarnings

import numpy as np

from hitmiss.base.errors import InputError, InputWarning, emit_warnings, format_some
from hitmiss.base.progress import shows_progress, track
from hitmiss.base.workers import map_on_threads
from hitmiss.formats.segmentation.files import image_name
from hitmiss.formats.segmentation.sides import SideReader
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.inputs.pictures import PictureFolder
from hitmiss.segmentation.checks import cityscapes_warnings, numbering_warnings, value_warnings
from hitmiss.segmentation.classes import Classes, PixelRules, decide_classes
from hitmiss.segmentation.counts import CountedImage, ImageCells
from hitmiss.segmentation.examples import MapSources
from hitmiss.segmentation.options import SegmentationOptions
from hitmiss.segmentation.pairs import MapPair, pair_maps
from hitmiss.segmentation.result import SegmentationResult


@dataclass(frozen=True)
class SegmentationArguments(SegmentationOptions):
    """The parameters of `evaluate_segmentation`."""

    truth: Any = declare(
        REQUIRED,
        "The true label maps: a folder, a zip or tar archive or one file; an array or tensor of "
        "(H, W) or (N, H, W); a list or an iterator of maps or files; or a dict of image name to "
        "map. Named maps pair by name, and others by position.",
    )
    predictions: Any = declare(
        REQUIRED,
        "The predicted maps in any of those forms, or class scores: (N, C, H, W), or (C, H, W) for "
        "each image.",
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
    rules = PixelRules(options)
    pictures = None if options.images is None else PictureFolder(options.images)
    with ExitStack() as opened, catch_warnings():
        # Pillow warns of odd metadata, and NumPy of old headers. Neither changes a pixel.
        filterwarnings("ignore", module="PIL|hitmiss")
        reader = SideReader(rules.colours, options.encoding, opened)
        true_side = reader.read(arguments.truth, "truth")
        pairs = pair_maps(
            true_side, reader.read(arguments.predictions, "predictions", true_side), options.subset
        )
        counted = _count_pairs(pairs, rules)
    if not counted:
        raise InputError("There are no label maps to evaluate.")
    kept: list[MapPair] = pairs if isinstance(pairs, list) else []

    def place(row: int, side: int) -> str:
        if kept:
            return (kept[row].predicted if side else kept[row].truth).place
        return f"{'predictions' if side else 'truth'}[{row}]"

    result, classes = evaluate_counts(counted, rules, place)
    if kept or pictures:
        sources = MapSources({pair.key: pair for pair in kept}, rules, classes)
        result = _with_sources(result, sources, pictures)
    if kept and (kind := kept[0].truth.cityscapes_kind):
        result = replace(
            result,
            _input_settings=result._settings() | {"cityscapes_files": kind},
            warnings=(*result.warnings, *cityscapes_warnings(kind, rules)),
        )
    emit_warnings(result.warnings)
    return result


def evaluate_counts(
    images: Sequence[CountedImage], rules: PixelRules, place: Callable[[int, int], str]
) -> tuple[SegmentationResult, Classes]:
    """Decide the classes, and make the result of images that have been counted.

    `place` names a map in messages, given its image's position, and 0 for the truth or else 1.
    """

    def place_of_value(side: int, value: int) -> str:
        return place(next(row for row, one in enumerate(images) if value in one.counts[side]), side)

    counts = np.concatenate([image.counts for image in images], axis=1)
    classes = decide_classes(counts, rules, place_of_value)
    cells = ImageCells.of(images, counts, classes)
    if not len(cells.pixels):
        raise InputError(
            "Every pixel of the truth is left out, so there is nothing to evaluate. Check "
            "--ignore-label, and that the truth comes first."
        )
    settings = rules.options.settings() | {
        "ignore_label": None if classes.is_black_and_white else rules.ignored_value,
        "black_and_white": classes.is_black_and_white,
    }
    result = SegmentationResult(
        _cells=cells,
        _input_settings=settings,
        beta=rules.options.beta,
        warnings=(*value_warnings(counts, classes, rules), *numbering_warnings(cells.matrix())),
    )
    return result, classes


def _count_pairs(pairs: Iterable[MapPair], rules: PixelRules) -> list[CountedImage]:
    """Count files on threads. Arrays gain little from them, and tensors mind their thread."""
    listed = pairs if isinstance(pairs, list) else []
    are_files = bool(listed) and all(one.truth.file and one.predicted.file for one in listed)
    counted = (map_on_threads if are_files else map)(lambda pair: pair.count_pixels(rules), pairs)
    return list(track(counted, "Counting pixels", len(listed) or None))


def _with_sources(
    result: SegmentationResult, sources: MapSources, pictures: PictureFolder | None
) -> SegmentationResult:
    """Let reports draw the maps, each over the picture of its name or else of its position."""
    if pictures is None:
        return replace(result, _sources=sources)
    files, warnings = pictures.find(result.images, image_name), result.warnings
    if not files:
        warning = InputWarning(
            "images-not-found",
            "{folder} holds no picture named like a map, such as {names}. Its images are: {files}.",
            folder=pictures.name,
            names=format_some(result.images, 3),
            files=format_some(pictures.files, 3),
        )
        warnings += (warning,)
    sources = sources._replace(picture_folder=pictures.path, picture_files=files)
    return replace(result, _sources=sources, warnings=warnings)
