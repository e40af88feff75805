"""The options of a segmenter's evaluation."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import to_number
from hitmiss.base.categorical import to_key
from hitmiss.base.errors import InputError, require_choice
from hitmiss.base.language import N_, _, option_name
from hitmiss.formats.class_names import parse_id
from hitmiss.formats.origin import PathLike
from hitmiss.formats.segmentation.names import ClassNames, read_class_names
from hitmiss.inputs.images import read_subset
from hitmiss.inputs.options import FILE, FOLDER, READING, TaskOptions, declare, option_group

AUTO = "auto"

_RUN_ORDERS = {
    "columns": N_("The truth's runs go down the columns."),
    "rows": N_("The truth's runs go along the rows."),
}


def _read_names(names: Any, encoding: str) -> ClassNames:
    return names if isinstance(names, ClassNames) else read_class_names(names, encoding)


def _checked_picture_folder(folder: PathLike) -> PathLike:
    if not Path(folder).is_dir():
        raise InputError("{path}: is not a folder. Give --images the images' folder.", path=folder)
    return folder


def _checked_mask_threshold(given: Any) -> float:
    if not 0 < (threshold := to_number(given, option_name("mask_threshold"))) <= 1:
        raise InputError(
            "--mask-threshold must be above 0 and at most 1, not {value:g}. Divide a grey level by "
            "255.",
            value=threshold,
        )
    return threshold


def _checked_run_order(order: str) -> str:
    require_choice(option_name("truth_runs"), order, _RUN_ORDERS)
    return order


@option_group
class PixelOptions(TaskOptions):
    """What the values of two label maps mean."""

    always_in_settings: ClassVar = ("reduce_zero_label", "resize")

    names: Any = declare(
        None,
        "The names of the values: a file, a list for 0, 1, 2..., or a dict. Any other value is "
        "then an error. For colour-coded maps, each name with its red, green and blue.",
        flag=FILE,
        panel=READING,
        read=_read_names,
    )
    ignore_label: int | str | Iterable[int | str] | None = declare(
        AUTO,
        'Leave out the pixels with these true values; predicting one is a miss. "none" counts '
        "every pixel. By default 255, where the other values are class numbers.",
        flag=(str, "N,...|none"),
        heading=N_("Pixels whose true value is {value} are left out."),
        shared=True,
    )
    mask_threshold: float | None = declare(
        None,
        "The maps have two classes, and a predicted probability or grey level from this share of "
        "white up is the foreground. By default 0.5, where the maps show that.",
        flag=(float, "T"),
        check=_checked_mask_threshold,
        heading=N_("A predicted pixel is the foreground from {value:g} up."),
    )
    reduce_zero_label: bool = declare(
        False,
        "Leave out the truth's 0, and lower its other values by one.",
        heading=N_("The truth's 0 is left out, and its other values drop by one."),
        shared=True,
    )
    resize: bool = declare(
        False,
        "Scale a prediction of another size to its truth, by nearest neighbour.",
        setting=bool,
    )

    cityscapes: bool = declare(
        False,
        "The truth holds Cityscapes' label ids: score the benchmark's 19 classes. Files named "
        "labelIds need no flag.",
        panel=READING,
    )
    truth_bgr: bool = declare(
        False,
        "The truth's colours are in the order blue, green, red, as OpenCV has them.",
        panel=READING,
        heading=N_("The truth's colours are read as blue, green, red."),
    )
    pred_bgr: bool = declare(
        False,
        "The same for the predictions' colours.",
        panel=READING,
        heading=N_("The predictions' colours are read as blue, green, red."),
    )

    def checked(self) -> Self:
        options = super().checked()
        named = options.names or ClassNames({}, {})
        ignored = _checked_ignore_labels(options.ignore_label, named.names)
        if (options.truth_bgr or options.pred_bgr) and not named.colours:
            raise InputError(
                "--truth-bgr and --pred-bgr are for maps in colour. Give each class its colour in "
                "--names."
            )
        if options.reduce_zero_label and isinstance(ignored, tuple) and 0 in ignored:
            raise InputError(
                "--reduce-zero-label already ignores the truth's 0, and makes 0 a class. Leave out "
                "--ignore-label=0."
            )
        return replace(options, names=named, ignore_label=ignored)


@option_group
class SegmentationOptions(PixelOptions):
    """Every option of `evaluate_segmentation` and its command."""

    subset: Any = declare(
        None,
        "The only images to evaluate: a file with an id or a file name on each line, or a list.",
        flag=FILE,
        panel=READING,
        read=read_subset,
        heading=N_("Only the images of a subset are evaluated."),
        setting=bool,
    )
    truth_runs: str | None = declare(
        None,
        "Whether the truth's run lengths go down the columns, as by default, or along the rows.",
        flag=(str, "columns|rows"),
        panel=READING,
        check=_checked_run_order,
        heading=lambda order: [_(_RUN_ORDERS[order])],
    )
    images: PathLike | None = declare(
        None,
        "The folder of images, for pictures in reports and the sizes of polygons.",
        flag=FOLDER,
        panel=READING,
        check=_checked_picture_folder,
    )


def _checked_ignore_labels(given: Any, names: dict[int, str]) -> tuple[int, ...] | str | None:
    if isinstance(given, str) and given not in names.values():
        if (word := given.strip().lower()) in (AUTO, "none"):
            return AUTO if word == AUTO else None
        given = given.replace("，", ",").split(",")
    if given is None:
        return None
    listed = [given] if isinstance(given, str) or not np.iterable(given) else given
    return tuple(sorted({_ignored_value(one, names) for one in listed})) or None


def _ignored_value(given: Any, names: dict[int, str]) -> int:
    try:
        label = to_key(given)
    except ValueError:
        label = ""
    label = parse_id(label.strip()) if isinstance(label, str) else label
    if isinstance(label, int) and not isinstance(label, bool):
        return label
    if named := [value for value, name in names.items() if name == label]:
        return named[0]
    raise InputError(
        "--ignore-label cannot be {given!r:.80}. Give whole numbers such as 255, classes' names, "
        'or "none" to count every pixel.',
        given=given,
    )
