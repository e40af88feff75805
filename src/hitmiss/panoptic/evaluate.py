"""The entry point for panoptic segmenters: read two sides, pair them, count, and match."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.base.progress import shows_progress, track
from hitmiss.base.workers import map_on_threads
from hitmiss.formats.segmentation.files import image_name
from hitmiss.formats.segmentation.panoptic import Category, PanopticSide, read_panoptic
from hitmiss.inputs.images import KeyList, find_keys, pair_names
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.inputs.pictures import PictureFolder
from hitmiss.panoptic.classes import decide_classes
from hitmiss.panoptic.examples import SegmentSources
from hitmiss.panoptic.matching import match_segments
from hitmiss.panoptic.options import PanopticOptions, SegmentOptions
from hitmiss.panoptic.overlaps import Overlaps, count_overlaps
from hitmiss.panoptic.result import PanopticResult
from hitmiss.segmentation.pairs import MapPair, pair_maps

_LARGE_BLOCK = 30 << 20


@dataclass(frozen=True)
class PanopticArguments(PanopticOptions):
    """The parameters of `evaluate_panoptic`."""

    truth: Any = declare(
        REQUIRED,
        "The path of a COCO panoptic JSON file. Or one image, a list or an iterator of images, or "
        "a dict of image id to image. An image is (map of ids, `segments_info`), or a dict of "
        "`segmentation` and `segments_info`, or one with that pair as `panoptic_seg`. A segment "
        "has an `id` and a `category_id` or `label_id`, and may have `iscrowd` and `isthing`.",
    )
    predictions: Any = declare(REQUIRED, "The predicted segments, in any of those forms.")


@with_options(PanopticArguments)
@shows_progress("Evaluating")
def evaluate_panoptic(arguments: PanopticArguments) -> PanopticResult:
    """Evaluate a panoptic segmenter, which gives every pixel a segment and each segment a class.

    Returns:
        The result. It refers to the maps without copying them, to draw them in the HTML report.

    Examples:
        >>> segments = [{"id": 1, "category_id": 0}, {"id": 2, "category_id": 0}]
        >>> truth = np.array([[1, 1, 1, 1, 2, 2]]), segments
        >>> result = evaluate_panoptic(truth, (np.array([[1, 1, 1, 0, 2, 2]]), segments))
        >>> result.summary["pq"], result.summary["rq"]
        (0.875, 1.0)
    """
    options, encoding = arguments.as_type(PanopticOptions), arguments.encoding
    pictures = None if options.images is None else PictureFolder(options.images)
    truth = read_panoptic(arguments.truth, "truth", options.truth_maps, "truth_maps", encoding)
    predicted = read_panoptic(
        arguments.predictions, "predictions", options.pred_maps, "pred_maps", encoding
    )
    pairs = _pair_images(truth, predicted, options.subset)
    kept = pairs if isinstance(pairs, list) else []
    # Once glibc has freed a large block, it stops handing each map's memory back to the system.
    np.empty(_LARGE_BLOCK, np.uint8)
    # Only files are worth threads. Arrays gain little, and a tensor may be tied to its thread.
    each = map_on_threads if truth.file_names and predicted.file_names else map
    counted = each(lambda pair: (pair.key, count_overlaps(pair)), pairs)
    images = dict(track(counted, "Counting pixels", len(kept) or None))
    if not images:
        raise InputError("There are no label maps to evaluate.")
    result = evaluate_overlaps(images, options, (truth.categories, predicted.categories))
    names = {key: truth.file_names.get(key, key) for key in images}
    files, warnings = (
        pictures.find_with_warning([*names.values()], image_name) if pictures else ({}, ())
    )
    sources = SegmentSources(
        {pair.key: pair for pair in kept},
        images,
        pictures.path if pictures else None,
        {key: files[name] for key, name in names.items() if name in files},
    )
    return replace(
        result, _file_names=truth.file_names, _sources=sources if kept else None, warnings=warnings
    )._settled(options)


def evaluate_overlaps(
    images: Mapping[Key, Overlaps],
    options: SegmentOptions,
    categories: Sequence[list[Category]] = ([], []),
    *,
    in_training: bool = False,
) -> PanopticResult:
    """Decide the classes, and make the result of images that have been counted."""
    listed = list(images.values())
    true = np.hstack([one.truth for one in listed])
    predicted = np.hstack([one.predicted for one in listed])
    classes = decide_classes((true, predicted), categories, options, in_training)
    if not classes.labels:
        raise InputError("There are no segments to evaluate.")
    outcomes, left_out = match_segments(listed, classes)
    return PanopticResult(
        _outcomes=outcomes,
        _classes=classes,
        _keys=list(images),
        _left_out=left_out,
        _input_settings=options.settings(),
        _file_names={},
        beta=options.beta,
        warnings=(),
    )


def _pair_images(
    truth: PanopticSide, predicted: PanopticSide, subset: list[Key] | None
) -> Iterable[MapPair]:
    """Pair by image id. A dict of predictions and a subset may also give the truth's file names."""
    side = predicted.side
    if truth.file_names:
        known = KeyList(truth.file_names, truth.side.title, truth.file_names)
        if side.names:
            id_of = pair_names(known, KeyList(side.names, side.title)).known_of
            if len(set(id_of.values())) == len(id_of):
                side = side._replace(names=[id_of.get(name, name) for name in side.names])
        subset = subset and find_keys(known, KeyList(subset, Message("the subset")))
    return pair_maps(truth.side, side, subset)
