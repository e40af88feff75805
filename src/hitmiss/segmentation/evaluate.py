"""`evaluate_segmentation`: read two sides, pair them, and count."""

import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hitmiss.base.errors import InputError, announce
from hitmiss.base.progress import shows_progress, track
from hitmiss.base.threads import map_on_threads
from hitmiss.formats.options import PathLike
from hitmiss.formats.segmentation.files import cityscapes_kind
from hitmiss.formats.subset import read_subset
from hitmiss.metrics.rates import checked_beta
from hitmiss.segmentation.assemble import assemble
from hitmiss.segmentation.notices import cityscapes_notice
from hitmiss.segmentation.pairs import CountedImage, MapPair, pair_maps
from hitmiss.segmentation.result import SegmentationResult
from hitmiss.segmentation.rules import PixelRules
from hitmiss.segmentation.sides import SideReader
from hitmiss.segmentation.sources import find_pictures, list_pictures

if TYPE_CHECKING:
    from hitmiss.formats.class_map import ClassMap


@shows_progress("Evaluating")
def evaluate_segmentation(
    truth: Any,
    predictions: Any,
    *,
    names: Any = None,
    ignore_label: int | str | None = "auto",
    reduce_zero_label: bool = False,
    resize: bool = False,
    class_map: "ClassMap | None" = None,
    subset: Any = None,
    images: PathLike | None = None,
    beta: float = 1.0,
    encoding: str = "utf-8",
) -> SegmentationResult:
    """Evaluate a semantic segmenter, which gives every pixel a class.

    Args:
        truth: The true label maps: a folder, a zip or tar archive or one file; an array or tensor
            of (H, W) or (N, H, W); a list or an iterator of maps or files; or a dict of image name
            to map. Named maps pair by name, and others by position.
        predictions: The predicted maps in any of those forms, or class scores: (N, C, H, W), or
            (C, H, W) for each image.
        names: A list of names for the values 0, 1, 2..., a dict of value to name, or a file of
            either. Any other value is then an error. For colour-coded maps, a dict of name to
            (red, green, blue), or a file of that.
        ignore_label: Pixels with this true value are left out, and predicting it is a miss. None
            counts every pixel. "auto" is 255, unless that has a name or the maps are black and
            white.
        reduce_zero_label: Whether the truth's 0 is left out, and its other values drop by one.
        resize: Whether to scale a prediction of another size to its truth, by nearest neighbour.
        class_map: Old class to new class, or a file of that. Classes with one new name merge. None
            drops a class, which then acts as the ignore label does.
        subset: The names of the images to evaluate, or a file with one on each line.
        images: The folder of the pictures, for the HTML report.
        beta: How much more recall matters than precision in the F-score.
        encoding: Of text files without a byte-order mark, and of the names in a zip.

    Returns:
        The result. It refers to the maps without copying them, to draw them in the HTML report.

    Examples:
        >>> truth = [[0, 0, 1], [0, 1, 255]]
        >>> result = evaluate_segmentation(truth, [[0, 1, 1], [0, 1, 1]], names=["sky", "road"])
        >>> round(result.summary["miou"], 4), result.confusion().accuracy
        (0.6667, 0.8)
    """
    beta = checked_beta(beta)
    rules = PixelRules.checked(names, ignore_label, reduce_zero_label, resize, class_map, encoding)
    chosen = None if subset is None else read_subset(subset, encoding)
    picture_files = [] if images is None else list_pictures(Path(images))
    with ExitStack() as opened, warnings.catch_warnings():
        # Pillow warns of odd metadata, and NumPy of old headers. Neither changes a pixel.
        warnings.filterwarnings("ignore", module="PIL|hitmiss")
        reader = SideReader(rules.colours, encoding, opened)
        true_side = reader.read(truth, "truth")
        pairs = pair_maps(true_side, reader.read(predictions, "predictions", true_side), chosen)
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
    result = assemble(counted, rules, beta, place, kept, pictures)
    settings, notices = result._settings(), result.warnings
    if chosen is not None:
        settings["subset"] = True
    if kind := cityscapes_kind(place(0, 0)):
        settings["cityscapes_files"] = kind
        if kind == "labelIds" and not rules.class_map:
            notices += (cityscapes_notice(),)
    announce(notices)
    return replace(result, _reading=settings, warnings=notices)


def _count_pairs(pairs: Iterable[MapPair], rules: PixelRules) -> list[CountedImage]:
    """Files are decoded on threads. Arrays gain little from them, and tensors mind their thread."""
    listed = pairs if isinstance(pairs, list) else []
    are_files = bool(listed) and all(one.truth.is_file and one.predicted.is_file for one in listed)
    counted = (map_on_threads if are_files else map)(lambda pair: pair.counted(rules), pairs)
    return list(track(counted, "Counting pixels", len(listed) or None))
