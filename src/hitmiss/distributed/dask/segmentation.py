"""Label maps on Dask: each part of the files is counted, and the counts are evaluated here."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.distributed.dask.tasks import (
    ClientOptions,
    fetch,
    require_supported,
    running_on,
    task,
)
from hitmiss.formats.origin import PathLike
from hitmiss.formats.segmentation.files import is_nifti
from hitmiss.formats.segmentation.sides import SideReader
from hitmiss.inputs.options import REQUIRED, declare, with_options
from hitmiss.segmentation.classes import PixelRules
from hitmiss.segmentation.counts import CountedImage
from hitmiss.segmentation.evaluate import evaluate_counts, open_pairs
from hitmiss.segmentation.options import SegmentationOptions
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
    folders = list(map(_folder, (arguments.truth, arguments.predictions)))
    paired, rules = open_pairs(folders[0], folders[1], options, ExitStack())
    if rules.facts.format is not None:
        raise _no_folder(folders[0])
    pairs = list(paired)
    files = [(pair.key, pair.truth.file, pair.predicted.file) for pair in pairs]
    are_volumes = options.axes == 3 or is_nifti(files[0][1])
    step = 1 if are_volumes else _MAPS_PER_TASK
    with running_on(arguments.client):
        shared = task(rules)
        parts = fetch(
            *(
                task(_count)(task(files[start : start + step]), folders, shared)
                for start in range(0, len(files), step)
            )
        )
    images = [image for part in parts for image in part]
    return evaluate_counts(images, rules, pairs)[0]._settled(options)


def _folder(given: object) -> Path:
    if not isinstance(given, str | os.PathLike) or not Path(given).is_dir():
        raise _no_folder(given if isinstance(given, str | os.PathLike) else type(given).__name__)
    return Path(given).absolute()


def _no_folder(name: object) -> InputError:
    return InputError(
        "{name}: is no folder of label maps. On a cluster, give two such folders that every worker "
        "can see.",
        name=name,
    )


def _count(
    files: Sequence[tuple[Key, str, str]], folders: Sequence[Path], rules: PixelRules
) -> list[CountedImage]:
    reader = SideReader(rules.colours, rules.options.encoding, ExitStack(), rules.options.axes)
    truth = reader.read({key: folders[0] / file for key, file, _other in files}, "truth")
    predicted = {key: folders[1] / file for key, _other, file in files}
    pairs = pair_maps(truth, reader.read(predicted, "predictions", truth))
    return [pair.count_pixels(rules) for pair in pairs]
