"""Building shapes of any geometry: from arrays, from stored states, and from other shapes."""

from collections.abc import Mapping, Sequence
from typing import Any

from hitmiss.base.arrays import Floats, first_row, to_floats
from hitmiss.base.categorical import SourceLocation
from hitmiss.base.errors import InputError, InputWarning, counted, require_choice
from hitmiss.base.language import Message, option
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.shapes import GEOMETRIES, Coordinates, Shapes, shapes_class

GEOMETRY_OF_READING = {way: name for name, each in GEOMETRIES.items() for way in each.readings}
NUMBERS_IN_LAYOUT = {
    layout: width for each in GEOMETRIES.values() for layout, width in each.layouts.items()
} | dict.fromkeys(GEOMETRY_OF_READING, 4)
"""Each layout that a side can be given, and how many numbers its boxes then have."""
GEOMETRY_OF_FIELD = {each.field: name for name, each in GEOMETRIES.items() if each.field}

_GEOMETRY_OF_LAYOUT = {layout: name for name, each in GEOMETRIES.items() for layout in each.layouts}


def shapes_from_arrays(
    boxes: Any, box_format: str, fields: Mapping[str, Any], prefix: str = ""
) -> list[Shapes]:
    """Build a column from `boxes`, then from each of the geometries' `fields`, unless it is None.

    `prefix` stands before a field's name in errors.
    """
    require_choice("box_format", box_format, _GEOMETRY_OF_LAYOUT)
    held: dict[str, Shapes] = {}
    if boxes is not None:
        coordinates = to_coordinates(boxes, f"{prefix}boxes", box_format)
        held["boxes"] = boxes_from_numbers(coordinates, box_format)
    for field, given in fields.items():
        if given is not None:
            kind = shapes_class(GEOMETRY_OF_FIELD[field])
            held[field] = kind.from_arrays(given, prefix + field, held.get("boxes"), box_format)
    if not held:
        raise InputError("{what} is None. Give boxes, masks or keypoints.", what=f"{prefix}boxes")
    (first, shapes), *others = held.items()
    for field, other in others:
        if len(other) != len(shapes):
            raise InputError(
                "{what} has the length {length:,}, but {other} has {other_length:,}. Give one of "
                "each per object.",
                what=prefix + first,
                length=len(shapes),
                other=field,
                other_length=len(other),
            )
    return list(held.values())


def to_coordinates(boxes: Any, what: str, box_format: str, keyword: str = "box_format") -> Floats:
    """Copy a caller's boxes as rows of numbers. `keyword` is the option that sets the layout."""
    coordinates, width = to_floats(boxes, what), NUMBERS_IN_LAYOUT[box_format]
    if not coordinates.size or (width == 8 and coordinates.shape[1:] == (4, 2)):
        return coordinates.reshape(-1, width)
    if coordinates.shape[1:] != (width,):
        raise InputError(
            "{what} must have the shape (N, {width}), not {shape}. {hint}",
            what=what,
            width=width,
            shape=coordinates.shape,
            hint=_layout_hint(
                (8,) if coordinates.shape[1:] == (4, 2) else coordinates.shape[1:], keyword
            ),
        )
    return coordinates


def boxes_from_numbers(coordinates: Floats, layout: str) -> Coordinates:
    """Build shapes of the geometry that has this layout."""
    require_choice("box_format", layout, _GEOMETRY_OF_LAYOUT)
    kind = shapes_class(_GEOMETRY_OF_LAYOUT[layout])
    assert issubclass(kind, Coordinates)
    return kind(coordinates, layout)


def shapes_from_state(state: Mapping[str, Any]) -> Shapes:
    """Undo `Shapes.to_state`. A state does not name its geometry, so each is asked in turn."""
    opened = (shapes_class(geometry).from_state(state) for geometry in GEOMETRIES)
    return next(shapes for shapes in opened if shapes is not None)


def upright(shapes: Shapes) -> UprightBoxes:
    """Give the upright box that came with each shape, or else the one around it."""
    return UprightBoxes.from_shapes(shapes)


def boxes_of(*held: Shapes) -> Coordinates:
    """Give the first numbers that these columns have, or else the boxes around the first column."""
    for shapes in held:
        if (boxes := shapes.own_boxes()) is not None:
            return boxes
    return upright(held[0])


def choose_shapes(
    held: Sequence[Shapes], geometry: str, place: SourceLocation, *, may_convert: bool
) -> Shapes | None:
    """Pick or convert one of a side's columns for a geometry, or give None if none will do."""
    for shapes in held:
        if shapes.geometry == geometry:
            return shapes
    for shapes in held if may_convert else ():
        if (converted := shapes_class(geometry).from_shapes(shapes)) is not None:
            converted.check(place)
            return converted
    return None


def fill_outlines(
    shapes: Shapes, held: Sequence[Shapes], source: str, place: SourceLocation
) -> tuple[Shapes, InputWarning]:
    """Give each object that lacks an outline that of its box among `held`, and say so."""
    lacking = shapes.lacks_outline()
    first = place(first_row(lacking))
    boxes = next((each for each in held if isinstance(each, UprightBoxes)), None)
    if boxes is None:
        raise no_outline_error(first)
    return shapes.filled_with(boxes), InputWarning(
        "missing-outline",
        "{source} has {objects} with no outline, such as {place}. Each counts as its filled box.",
        source=source,
        objects=counted(int(lacking.sum()), "object"),
        place=first,
    )


def no_outline_error(place: str) -> InputError:
    return InputError(
        "{place}: has neither an outline nor an upright box. Give it one, or remove it.",
        place=place,
    )


def _layout_hint(row_shape: tuple[int, ...], keyword: str) -> str:
    for layout, width in NUMBERS_IN_LAYOUT.items():
        if row_shape == (width,):
            title = GEOMETRIES[_GEOMETRY_OF_LAYOUT[layout]].title
            return Message(
                "For {shapes}, give {option}.", shapes=title, option=option(keyword, layout)
            )
    return ""
