"""The options of a segmenter's evaluation."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

from hitmiss.base.categorical import to_key
from hitmiss.base.errors import InputError
from hitmiss.base.language import N_
from hitmiss.formats.class_names import parse_id
from hitmiss.formats.origin import PathLike
from hitmiss.formats.segmentation.names import ClassNames, read_class_names
from hitmiss.inputs.images import read_subset
from hitmiss.inputs.options import FILE, FOLDER, READING, CommonOptions, declare, option_group

AUTO = "auto"


def _read_names(names: Any, encoding: str) -> ClassNames:
    return names if isinstance(names, ClassNames) else read_class_names(names, encoding)


def _checked_picture_folder(folder: PathLike) -> PathLike:
    if not Path(folder).is_dir():
        raise InputError("{path}: is not a folder. Give --images the images' folder.", path=folder)
    return folder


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
    ignore_label: int | str | None = declare(
        AUTO,
        'Leave out the pixels with this true value; predicting it is a miss. "none" counts every '
        "pixel. By default 255, unless that has a name or the maps are black and white.",
        flag=(str, "N|none"),
        heading=N_("Pixels whose true value is {value} are left out."),
        shared=True,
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

    def checked(self) -> Self:
        options = super().checked()
        named = options.names or ClassNames({}, {})
        ignored = _checked_ignore_label(options.ignore_label, named.names)
        if options.reduce_zero_label and ignored == 0:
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
    images: PathLike | None = declare(
        None,
        "The folder of images, for pictures in reports.",
        flag=FOLDER,
        panel=READING,
        check=_checked_picture_folder,
    )


def _checked_ignore_label(given: Any, names: dict[int, str]) -> int | str | None:
    try:
        label = None if given is None else to_key(given)
    except ValueError:
        label = ""
    label = parse_id(label.strip()) if isinstance(label, str) else label
    if label is None or (isinstance(label, int) and not isinstance(label, bool)):
        return label
    if named := [value for value, name in names.items() if name == label]:
        return named[0]
    if str(label).lower() in (AUTO, "none"):
        return AUTO if str(label).lower() == AUTO else None
    raise InputError(
        "--ignore-label cannot be {given!r:.80}. Give one whole number such as 255, a class's "
        'name, or "none" to count every pixel.',
        given=given,
    )
