"""Both sides in the geometry that is to be scored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from hitmiss.base.arrays import first_row, to_floats
from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.base.options import option, option_name
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.conversions import GEOMETRIES, convert
from hitmiss.geometry.shapes import Shapes

if TYPE_CHECKING:
    from hitmiss.geometry.keypoints import Keypoints
    from hitmiss.geometry.masks.column import Masks

Sigmas: TypeAlias = float | Sequence[float] | str
Sides: TypeAlias = tuple[ObjectColumns, ObjectColumns]


def in_geometry(
    truth: ObjectColumns, predictions: ObjectColumns, geometry: str | None, sigmas: Sigmas | None
) -> Sides:
    """None is upright boxes, with a warning where the input holds more."""
    if sigmas is not None and geometry != "keypoints":
        raise InputError(f"{option_name('sigmas')} needs {option('geometry', 'keypoints')}.")
    notices = () if geometry else _unused_geometry_notices(truth, predictions)
    truth, predictions = (_with_shapes(side, geometry or "box") for side in (truth, predictions))
    if geometry == "keypoints":
        truth = _with_sigmas(truth, predictions, sigmas)
    return replace(truth, notices=(*truth.notices, *notices)), predictions


def _with_shapes(side: ObjectColumns, geometry: str) -> ObjectColumns:
    held = sorted((side.shapes, *side.more_shapes), key=lambda shapes: shapes.geometry != geometry)
    converted = (convert(shapes, geometry) for shapes in held)
    shapes = next((shapes for shapes in converted if shapes is not None), None)
    # In a file, an outline that was not read may be the rotated box.
    is_file = side.origin.format != "arrays"
    sources = {geometry, "mask"} if geometry == "rotated" and is_file else {geometry}
    is_unread = held[0].geometry != geometry and not sources.isdisjoint(side.unread_geometries)
    if shapes is None or is_unread:
        raise _lacking(side, geometry)
    if shapes.geometry != held[0].geometry:
        shapes.check(side.origin.place)
    chosen = replace(side, shapes=shapes, more_shapes=())
    return _with_outlines(chosen, held) if geometry == "mask" else chosen


def _lacking(side: ObjectColumns, geometry: str) -> InputError:
    reread = " If read_truth or read_predictions read it, give them the geometry too."
    return InputError(
        f"{side.origin.name} has no {GEOMETRIES[geometry]}, which {option('geometry', geometry)} "
        f"needs on both sides. Give input that holds them, or leave {option_name('geometry')} out."
        + reread
        * (side.origin.format != "arrays" and option_name("geometry") == "geometry")
    )


def _with_outlines(side: ObjectColumns, held: Sequence[Shapes]) -> ObjectColumns:
    masks = cast("Masks", side.shapes)
    lacking = masks.lacks_outline()
    if not lacking.any():
        return side
    if lacking.all():
        raise _lacking(side, "mask")
    place = side.origin.place(first_row(lacking))
    boxes = next((shapes for shapes in held if isinstance(shapes, UprightBoxes)), None)
    if boxes is None:
        raise InputError(f"{place}: has neither an outline nor a box. Give it one, or remove it.")
    message = (
        f"{side.origin.name} has {counted(int(lacking.sum()), 'object')} with no outline, such as "
        f"{place}. Each counts as its filled box."
    )
    notices = (*side.notices, Notice("missing-outline", message))
    return replace(side, shapes=masks.filled_with(boxes), notices=notices)


def _with_sigmas(
    truth: ObjectColumns, predictions: ObjectColumns, sigmas: Sigmas | None
) -> ObjectColumns:
    from hitmiss.geometry.keypoints import COCO_SIGMAS

    true, predicted = cast("Keypoints", truth.shapes), cast("Keypoints", predictions.shapes)
    if len(true) and len(predicted) and true.joints != predicted.joints:
        raise InputError(
            f"{predictions.origin.place(0)}: has {counted(predicted.joints, 'joint')}, but "
            f"{truth.origin.place(0)} has {true.joints:,}. Give both sides the same joints."
        )
    joints, notices = true.joints or predicted.joints, truth.notices
    if sigmas is None and joints not in (0, len(COCO_SIGMAS)):
        sigmas = 1 / joints
        message = (
            f"COCO's sigmas are for 17 joints, so each of these {joints:,} has {sigmas:.4g}, as in "
            f"Ultralytics. That decides how far off a joint may be: set it with {option('sigmas')}."
        )
        notices += (Notice("default-sigmas", message),)
    values = COCO_SIGMAS if sigmas is None else checked_sigmas(sigmas)
    if joints and len(values) not in (1, joints):
        raise InputError(
            f"{option_name('sigmas')} has {len(values):,} values, but there are {joints:,} joints. "
            "Give one for each, or one for all."
        )
    shapes = replace(true, sigmas=values * joints if len(values) == 1 else values)
    return replace(truth, shapes=shapes, notices=notices)


def checked_sigmas(sigmas: Sigmas) -> tuple[float, ...]:
    given = (
        sigmas.replace("，", " ").replace(",", " ").split() if isinstance(sigmas, str) else sigmas
    )
    values = to_floats(given, option_name("sigmas")).ravel()
    if not len(values) or not (np.isfinite(values) & (values >= 1e-6)).all():
        raise InputError(f"{option_name('sigmas')} must be numbers above 0, such as 0.05.")
    return tuple(values.tolist())


def _unused_geometry_notices(
    truth: ObjectColumns, predictions: ObjectColumns
) -> tuple[Notice, ...]:
    """COCO's truth has masks and poses beside its boxes: no news to the owner of a box model."""
    usual = ("mask", "keypoints") if truth.origin.format == "coco" else ()
    sides = ((truth, [truth.shapes]), (predictions, [predictions.shapes, *predictions.more_shapes]))
    holders: dict[str, dict[str, None]] = {}
    for side, held in sides:
        unread = [each for each in side.unread_geometries if side is not truth or each not in usual]
        for geometry in (*(shapes.geometry for shapes in held), *unread):
            if geometry != "box" and len(side):
                holders.setdefault(geometry, {})[side.origin.name] = None
    return tuple(
        Notice(
            "geometry",
            f"Upright boxes were scored, but there are {GEOMETRIES[geometry]} in "
            f"{' and '.join(names)}. To score those, give {option('geometry', geometry)}. If boxes "
            f"are meant, {option('geometry', 'box')} says so.",
        )
        for geometry, names in holders.items()
    )
