"""The options of a segmenter's evaluation."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import to_floats, to_number
from hitmiss.base.categorical import to_key
from hitmiss.base.errors import InputError, require_choice
from hitmiss.base.language import N_, _, first_few, option_name
from hitmiss.formats.class_names import parse_id
from hitmiss.formats.origin import PathLike
from hitmiss.formats.segmentation.arrays import format_size
from hitmiss.formats.segmentation.names import ClassNames, read_class_names
from hitmiss.formats.segmentation.regions import read_dataset, read_regions
from hitmiss.inputs.images import read_subset
from hitmiss.inputs.options import (
    FILE,
    FOLDER,
    READING,
    CommonOptions,
    checked_picture_folder,
    declare,
    option_group,
)

AUTO = "auto"

_RUN_ORDERS = {
    "columns": N_("The truth's runs go down the columns."),
    "rows": N_("The truth's runs go along the rows."),
}


def _read_names(names: Any, encoding: str) -> ClassNames:
    if isinstance(names, ClassNames):
        return names
    is_json = isinstance(names, str | os.PathLike) and Path(names).suffix.lower() == ".json"
    return (is_json and read_dataset(Path(names), encoding)) or read_class_names(names, encoding)


def checked_spacing(given: Any) -> tuple[float, ...]:
    sides = re.split(r"\s*[,，x×]\s*|\s+", given.strip()) if isinstance(given, str) else given
    spacing = to_floats(sides, option_name("spacing")).squeeze()
    if spacing.shape not in ((2,), (3,)) or not ((spacing > 1e-12) & (spacing < 1e12)).all():
        raise InputError(
            "--spacing cannot be {given!r:.80}. Give the millimetres along each axis: two numbers "
            "above 0 for flat maps, or three for volumes.",
            given=given,
        )
    return tuple(spacing.tolist())


def _spacing_heading(spacing: list[float]) -> list[str]:
    if len(spacing) == 3:
        return [_("A voxel is {size} mm.", size=format_size(spacing))]
    return [
        _("A pixel is {high:g} mm high and {wide:g} mm wide.", high=spacing[0], wide=spacing[1])
    ]


def _checked_tolerance(given: Any) -> float:
    if not 0 <= (tolerance := to_number(given, option_name("tolerance"))) < np.inf:
        raise InputError(
            "--tolerance must be a distance from 0 up, not {value:g}.", value=tolerance
        )
    return tolerance


def _regions_heading(regions: list[dict[str, Any]]) -> list[str]:
    unions = [f"{one['name']} = {' + '.join(map(str, one['classes']))}" for one in regions]
    return [_("The figures by case are those of regions: {regions}.", regions=first_few(unions))]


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
class PixelOptions(CommonOptions):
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
        heading=N_("A prediction of {value:g} or more is the foreground."),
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

    spacing: str | Iterable[float] | None = declare(
        None,
        "The millimetres along each axis of an array; for a picture, down and then across. With "
        "three, arrays are volumes. By default a NIfTI header's.",
        flag=(str, "MM,MM[,MM]"),
        check=checked_spacing,
        heading=_spacing_heading,
        shared=True,
    )
    tolerance: float | None = declare(
        None,
        "For surface Dice (NSD), how far a surface may lie from the other, in mm or else in "
        "pixels. By default 1.",
        flag=(float, "MM"),
        check=_checked_tolerance,
        setting=float,
        shared=True,
    )
    regions: Any = declare(
        None,
        "Give the figures by case for these unions of classes, in place of the classes: a file or "
        "a dict of name to list of classes. By default those of nnU-Net's dataset.json.",
        flag=FILE,
        read=read_regions,
        heading=_regions_heading,
        setting=lambda regions: [{"name": name, "classes": one} for name, one in regions.items()],
        shared=True,
    )
    details: bool = declare(
        False,
        "Also give flat maps the figures by case, such as HD95, and print the worst images.",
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
        if ignored == AUTO and named.ignored:
            ignored = _checked_ignore_labels(named.ignored, named.names)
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
        regions, named = options.regions or named.regions, ClassNames(named.names, named.colours)
        return replace(options, names=named, ignore_label=ignored, regions=regions)

    @classmethod
    def heading(cls, settings: Mapping[str, Any]) -> Iterator[str]:
        if settings.get("volumes") and (ignored := settings.get("ignore_label")) is not None:
            values = first_few(np.ravel(ignored).tolist())
            yield _("Voxels whose true value is {value} are left out.", value=values)
            settings = {**settings, "ignore_label": None}
        yield from super().heading(settings)

    @property
    def voxel_size(self) -> tuple[float, ...] | None:
        """The checked `spacing`."""
        return self.spacing if isinstance(self.spacing, tuple) else None

    @property
    def axes(self) -> int:
        """How many one map has, unless it is NIfTI."""
        return len(self.voxel_size or (1, 1))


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
        check=checked_picture_folder,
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
