"""`evaluate_segmentation`: read two sides, pair them, and count."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from warnings import catch_warnings, filterwarnings

from hitmiss.base.errors import InputError, emit_warnings
from hitmiss.base.progress import shows_progress, track
from hitmiss.base.workers import map_on_threads
from hitmiss.formats.segmentation.files import cityscapes_kind
from hitmiss.inputs.options import REQUIRED, declare, takes
from hitmiss.segmentation.classes import PixelRules, cityscapes_warning
from hitmiss.segmentation.examples import find_pictures, list_pictures
from hitmiss.segmentation.maps import SideReader
from hitmiss.segmentation.options import SegmentationOptions
from hitmiss.segmentation.pairs import CountedImage, MapPair, pair_maps
from hitmiss.segmentation.result import SegmentationResult, assemble


@dataclass(frozen=True)
class SegmentationArguments(SegmentationOptions):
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


@takes(SegmentationArguments)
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
    rules, images = PixelRules(options), options.images
    picture_files = [] if images is None else list_pictures(Path(images))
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

    keys = [image.key for image in counted if image.key is not None]
    pictures = None if images is None else find_pictures(keys, Path(images), picture_files)
    result = assemble(counted, rules, place, kept, pictures)
    settings, warnings = result._settings(), result.warnings
    if kind := cityscapes_kind(place(0, 0)):
        settings["cityscapes_files"] = kind
        if kind == "labelIds" and not rules.class_map:
            warnings += (cityscapes_warning(),)
    emit_warnings(warnings)
    return replace(result, _reading=settings, warnings=warnings)


def _count_pairs(pairs: Iterable[MapPair], rules: PixelRules) -> list[CountedImage]:
    """Files are decoded on threads. Arrays gain little from them, and tensors mind their thread."""
    listed = pairs if isinstance(pairs, list) else []
    are_files = bool(listed) and all(one.truth.is_file and one.predicted.is_file for one in listed)
    counted = (map_on_threads if are_files else map)(lambda pair: pair.counted(rules), pairs)
    return list(track(counted, "Counting pixels", len(listed) or None))
