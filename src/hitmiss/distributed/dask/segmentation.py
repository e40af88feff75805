"""Label maps on Dask: an accumulator counts each part of the files, and all are merged."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.distributed.dask.merging import settled
from hitmiss.distributed.dask.tasks import (
    ClientOptions,
    fetch,
    reduce,
    require_supported,
    running_on,
    task,
)
from hitmiss.formats.origin import PathLike
from hitmiss.formats.segmentation.sides import SideReader
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.segmentation.accumulator import SegmentationAccumulator
from hitmiss.segmentation.checks import cityscapes_warnings
from hitmiss.segmentation.classes import PixelRules
from hitmiss.segmentation.options import PixelOptions, SegmentationOptions
from hitmiss.segmentation.pairs import pair_maps
from hitmiss.segmentation.result import SegmentationResult

_MAPS_PER_TASK = 32


@dataclass(frozen=True)
class SegmentationArguments(ClientOptions, SegmentationOptions):
    truth: PathLike = declare(
        REQUIRED, "The folder of true label maps, which this process and every worker can see."
    )
    predictions: PathLike = declare(REQUIRED, "The folder of predicted maps, named alike.")


@with_options(SegmentationArguments)
def evaluate_segmentation(arguments: SegmentationArguments) -> SegmentationResult:
    """Evaluate label maps on Dask. An option that needs a single machine is refused by name.

    Returns:
        A full result. Its HTML report lists the images without drawing them.
    """
    options = arguments.as_type(SegmentationOptions)
    require_supported(options)
    rules, folders = (
        PixelRules(options),
        list(map(_folder, (arguments.truth, arguments.predictions))),
    )
    reader = SideReader(rules.colours, options.encoding, ExitStack())
    truth = reader.read(folders[0], "truth")
    pairs = list(pair_maps(truth, reader.read(folders[1], "predictions", truth), options.subset))
    files = [(pair.key, pair.truth.file, pair.predicted.file) for pair in pairs]
    with running_on(arguments.client):
        keywords = task(vars(options.as_type(PixelOptions)))
        parts = [
            task(_count)(task(files[start : start + _MAPS_PER_TASK]), folders, keywords)
            for start in range(0, len(files), _MAPS_PER_TASK)
        ]
        (state,) = fetch(reduce(_merge, parts, keywords))
    with catch_warnings(action="ignore", category=InputWarning):
        result: SegmentationResult = state.compute()
    # What only the files show, and no accumulator knows.
    settings, warnings = options.settings() | result._settings(), result.warnings
    if kind := pairs[0].truth.cityscapes_kind:
        settings["cityscapes_files"] = kind
        warnings += tuple(cityscapes_warnings(kind, rules))
    return settled(replace(result, _input_settings=settings, warnings=warnings), options)


def _folder(given: object) -> Path:
    if not isinstance(given, str | os.PathLike) or not Path(given).is_dir():
        raise InputError(
            "{given!s:.200}: is no folder. On a cluster, give the label maps as two folders that "
            "every worker can see.",
            given=given if isinstance(given, str | os.PathLike) else type(given).__name__,
        )
    return Path(given).absolute()


def _count(
    files: Sequence[tuple[Key, str, str]], folders: Sequence[Path], keywords: Mapping[str, Any]
) -> SegmentationAccumulator:
    state = SegmentationAccumulator(**keywords)
    for key, true, predicted in files:
        state.update(targets={key: folders[0] / true}, predictions={key: folders[1] / predicted})
    return state


def _merge(
    parts: Sequence[SegmentationAccumulator], keywords: Mapping[str, Any]
) -> SegmentationAccumulator:
    merged = SegmentationAccumulator(**keywords)
    for part in parts:
        merged.merge(part)
    return merged
