"""The options of a panoptic evaluation."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hitmiss.base.categorical import Key, encode
from hitmiss.base.language import N_
from hitmiss.formats.origin import PathLike
from hitmiss.inputs.options import FOLDER, READING, CommonOptions, declare, option_group
from hitmiss.segmentation.options import SegmentationOptions


def _checked_stuff(given: Any) -> list[Key]:
    is_list = np.iterable(given) and not isinstance(given, str)
    return list(encode(list(given) if is_list else [given], "stuff").values)


def _as_for_label_maps(name: str, **changes: Any) -> Any:
    return declare(None, **SegmentationOptions.declarations()[name]._asdict() | changes)


@option_group
class SegmentOptions(CommonOptions):
    """What the classes of segments are."""

    stuff: Iterable[Key] | None = declare(
        None,
        "The names or ids of the classes that are stuff. All others are then things. By default "
        "`isthing` says.",
        check=_checked_stuff,
        heading=N_("These classes are stuff: {value}."),
        shared=True,
    )


@option_group
class PanopticOptions(SegmentOptions):
    """Every option of `evaluate_panoptic` and its command."""

    truth_maps: PathLike | None = declare(
        None,
        "The folder of the truth's PNG files. By default the JSON file's name without .json.",
        flag=FOLDER,
        panel=READING,
    )
    pred_maps: PathLike | None = declare(
        None, "The same for the predictions' PNG files.", flag=FOLDER, panel=READING
    )
    subset: Any = _as_for_label_maps("subset")
    images: PathLike | None = _as_for_label_maps(
        "images", help=N_("The folder of images, for pictures in reports.")
    )
