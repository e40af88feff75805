"""Other libraries' outputs, image by image. They are read by their attributes alone."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, to_numpy
from hitmiss.base.categorical import Key, to_key
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.formats.origin import error_at
from hitmiss.geometry.building import GEOMETRY_OF_FIELD
from hitmiss.geometry.shapes import GEOMETRIES

KINDS_OF_OUTPUT = Message(
    "a dict of torchvision or Hugging Face, Ultralytics' Results, or supervision's Detections"
)

STRETCHED = 0.0

_TORCHVISION_LAYOUTS = {
    **{name: name.lower() for name in ("XYXY", "XYWH", "CXCYWH", "XYXYXYXY")},
    **dict.fromkeys(("CXCYWHR", "XYWHR"), "xywhd-ccw"),
}
_PLACEHOLDER_PATH = re.compile(r"image\d+\.jpg")
"""What Ultralytics calls the arrays of each batch. The path of a file is absolute."""
_FRAME_TOLERANCE = 0.02
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class Output(NamedTuple):
    """One image's objects. The values are still the caller's own, and unchecked."""

    fields: Mapping[str, Any]
    """`masks` may be an iterator, which costs nothing where masks are not scored."""
    format: str = "dicts"
    box_format: str | None = None
    """Where the source fixes it."""
    names: Mapping[Key, str] | None = None
    size: tuple[float, float] | None = None
    """The image's width and height."""
    path: str | None = None
    frame: float | None = None
    """Where boxes are in a frame of another shape than the image, which may be padded: its width
    over its height. `STRETCHED` if a box lies where the padding would be."""


class GivenImage(NamedTuple):
    """An output, with its image's id and its place in what the caller gave."""

    key: Key | None
    output: Output
    position: str
    """As Python would write it: `predictions[3]`."""
    is_in_mapping: bool = False

    def place(self, key: Key | None) -> str:
        return self.position + ("" if key is None or self.is_in_mapping else f" (image_id {key!r})")

    def required_key(self) -> Key:
        key = self.output.path if self.key is None else self.key
        if key is None:
            raise InputError(
                "{place} does not say which image it is. Give a dict from each image's id "
                "or file name to its objects, such as dict(zip(images, outputs)).",
                place=self.position,
            )
        return key


def given_images(side: Any, name: str) -> Iterator[GivenImage]:
    """Yield a side's images one at a time, so that a stream of outputs is never held whole."""
    if isinstance(side, Mapping) and all(map(is_output, side.values())):
        for image, given in side.items():
            image = _image_key(image, f"{name}.keys()")
            position = f"{name}[{image!r}]"
            yield GivenImage(image, _to_output(given, position), position, is_in_mapping=True)
        return
    is_single = is_output(side) and not isinstance(side, list)
    if is_single or isinstance(side, str) or not hasattr(side, "__iter__"):
        raise _not_a_side(name, _what_it_is(side))
    for index, given in enumerate(side):
        if not is_output(given):
            raise _not_a_side(name, Message("It holds a {type}.", type=type(given).__name__))
        position = f"{name}[{index}]"
        output = _to_output(given, position)
        image = output.fields.get("image_id")
        key = None if image is None else _image_key(image, f"{position}, image_id")
        yield GivenImage(key, output, position)


def common_geometries(images: Iterable[GivenImage], layout: str | None) -> frozenset[str] | None:
    """List the geometries that every image with objects has. None if there is no such image."""
    common = None
    for image in images:
        fields = image.output.fields
        own = {name for key, name in GEOMETRY_OF_FIELD.items() if fields.get(key) is not None}
        # A model that finds nothing still shows its kind by the fields that it leaves empty.
        is_telling = own and fields.get("scores") is not None
        if not is_telling and all(_is_empty(fields.get(key)) for key in ("labels", "boxes")):
            continue
        if fields.get("boxes") is not None:
            written = image.output.box_format or layout
            own |= {"rotated" if written in GEOMETRIES["rotated"].layouts else "box"}
        common = frozenset(own) if common is None else common & own
    return common


def _is_empty(values: Any) -> bool:
    is_list = isinstance(values, list | tuple)
    return not values if is_list else values is None or 0 in getattr(values, "shape", ())


def is_output(given: Any) -> bool:
    """Whether this is one image's objects, from a library that has an adapter here."""
    return _adapter(given) is not None


def _to_output(given: Any, place: str) -> Output:
    """Convert what `is_output` has accepted."""
    adapter = _adapter(given)
    assert adapter is not None
    try:
        return adapter(given)
    except KeyError as key:
        raise InputError("{place}: has no {key}.", place=place, key=key) from None
    except (TypeError, ValueError) as cause:
        raise error_at(place, cause) from None


def _adapter(given: Any) -> Callable[[Any], Output] | None:
    if isinstance(given, Output):
        return lambda output: output
    if isinstance(given, Mapping):
        if "segments_info" in given and "segmentation" in given:
            return from_hugging_face_segments
        is_processed = "class_labels" in given and "labels" not in given
        return from_hugging_face_labels if is_processed else from_dict
    if isinstance(given, list):
        if all(isinstance(each, Mapping) and "label" in each for each in given):
            return from_hugging_face_pipeline
        # Models answer with a list, also for a single image.
        adapter = _adapter(given[0]) if len(given) == 1 else None
        return adapter and (lambda outputs: adapter(outputs[0]))
    if hasattr(given, "orig_shape") and hasattr(given, "names"):
        return from_ultralytics
    if hasattr(given, "class_id") and hasattr(given, "data"):
        return from_supervision if hasattr(given, "xyxy") else from_supervision_keypoints
    return None


def from_dict(given: Mapping[str, Any]) -> Output:
    """Read a plain dict, with what torchvision's `BoundingBoxes` and a grounded model add to it."""
    if given.get("text_labels") is not None:
        # Its `labels` are positions among that image's own queries.
        given = {**given, "labels": given["text_labels"]}
    format = getattr(getattr(given.get("boxes"), "format", None), "name", "")
    if format == "XYWHR":
        # It starts at the corner about which the box turns.
        x, y, width, height, degrees = to_numpy(given["boxes"]).reshape(-1, 5).T
        centre = x + 1j * y + (width + 1j * height) / 2 * np.exp(-1j * np.radians(degrees))
        boxes = np.column_stack([centre.real, centre.imag, width, height, degrees])
        given = {**given, "boxes": boxes}
    return Output(given, box_format=_TORCHVISION_LAYOUTS.get(format))


def from_hugging_face_labels(labels: Mapping[str, Any]) -> Output:
    """Read a processor's targets, without their `area`: it is that of the resized image."""
    kept = ("image_id", "boxes", "iscrowd", "masks")
    fields = {name: labels.get(name) for name in kept} | {"labels": labels["class_labels"]}
    if labels.get("mask_labels") is not None:
        # Padding holds the processor's `ignore_index`.
        fields["masks"] = (to_numpy(mask) == 1 for mask in labels["mask_labels"])
    if labels.get("orig_size") is None:
        return Output(fields, "huggingface", "cxcywhn")
    height, width = to_numpy(labels["orig_size"]).tolist()
    return Output(
        fields, "huggingface", "cxcywhn", size=(width, height), frame=_padded_aspect(labels)
    )


def _padded_aspect(labels: Mapping[str, Any]) -> float | None:
    """Give `Output.frame`. Padding lies right or below, and holds no box."""
    if labels.get("size") is None or labels.get("boxes") is None:
        return None
    boxes = to_numpy(labels["boxes"])
    with np.errstate(all="ignore"):
        shares = (to_numpy(labels["orig_size"]) / to_numpy(labels["size"]))[::-1]
        shares /= shares.max()
    if boxes.shape[1:] != (4,) or not len(boxes) or not shares.min() < 1 - 2 * _FRAME_TOLERANCE:
        return None
    is_beyond = boxes[:, :2] + boxes[:, 2:] / 2 > shares + _FRAME_TOLERANCE
    height, width = to_numpy(labels["size"]).tolist()
    return STRETCHED if is_beyond.any() else round(width / height, 3)


def from_hugging_face_segments(output: Mapping[str, Any]) -> Output:
    """Read what `post_process_instance_segmentation` gives: a map of ids, or a mask for each."""
    segments = output["segments_info"]
    if segments and not hasattr(output["segmentation"], "shape"):
        raise InputError("its `segmentation` is no array. Give return_coco_annotation=False.")
    pixels = to_numpy(output["segmentation"]) if segments else np.zeros((0, 0))
    fields = {
        "image_id": output.get("image_id"),
        "labels": [segment["label_id"] for segment in segments],
        "scores": [segment["score"] for segment in segments],
        "masks": pixels if pixels.ndim == 3 else (pixels == each["id"] for each in segments),
    }
    return Output(fields, "huggingface", "xyxy")


def from_hugging_face_pipeline(objects: Sequence[Mapping[str, Any]]) -> Output:
    """Read a pipeline's answer: a dict for each object, with a `box` or a `mask`."""
    fields: dict[str, Any] = {
        "labels": [each["label"] for each in objects],
        "scores": [each.get("score") for each in objects],
    }
    if objects and "mask" in objects[0]:
        fields["masks"] = (np.asarray(each["mask"]) for each in objects)
    else:
        fields["boxes"] = [[each["box"][corner] for corner in _CORNERS] for each in objects]
    return Output(fields, "huggingface", "xyxy")


def from_supervision(detections: Any) -> Output:
    data = detections.data
    fields = {
        "boxes": data.get("xyxyxyxy", detections.xyxy),
        "scores": detections.confidence,
        "masks": detections.mask,
        "keypoints": _unpacked_joints(data) if "keypoints_xy" in data else None,
    }
    layout = "xyxyxyxy" if "xyxyxyxy" in data else "xyxy"
    return _with_supervision_classes(detections, fields, layout)


def from_supervision_keypoints(poses: Any) -> Output:
    joints = _with_visibility(poses.xy[..., :2], getattr(poses, "visible", None))
    fields = {
        "boxes": poses.data.get("xyxy"),
        "scores": getattr(poses, "detection_confidence", None),
        "keypoints": joints,
    }
    return _with_supervision_classes(poses, fields, "xyxy")


def from_ultralytics(results: Any) -> Output:
    height, width = results.orig_shape
    is_rotated = results.obb is not None
    found = results.obb if is_rotated else results.boxes
    if found is None:
        raise InputError("has no boxes. Only a model that detects objects gives what is needed.")
    boxes = found.xywhr if is_rotated else found.xyxy
    fields = {"boxes": boxes, "labels": found.cls, "scores": found.conf}
    if results.masks is not None:
        fields["masks"] = (_on_image(mask, width, height) for mask in results.masks.data)
    if results.keypoints is not None:
        fields["keypoints"] = results.keypoints.data
    layout = "xywhr" if is_rotated else "xyxy"
    path = None if _PLACEHOLDER_PATH.fullmatch(str(results.path)) else str(results.path)
    return Output(fields, "ultralytics", layout, results.names, (width, height), path)


def _with_supervision_classes(objects: Any, fields: dict[str, Any], layout: str) -> Output:
    """Add what `Detections` and `KeyPoints` hold in the same way."""
    ids, given, names = objects.class_id, objects.data.get("class_name"), None
    if ids is not None and given is not None:
        pairs = set(zip(ids.tolist(), map(str, given), strict=True))
        if len(names := dict(pairs)) < len(pairs):
            raise InputError(
                "one class_id has several class names. Give each class an id of its own."
            )
    marks = {name: objects.data.get(name) for name in ("iscrowd", "area")}
    labels = given if ids is None else ids
    return Output(fields | {"labels": labels} | marks, "supervision", layout, names)


def _unpacked_joints(data: Mapping[str, Any]) -> Array:
    """Put the joints of `Detections` in order. There they lead the row, each with its number."""
    packed = _with_visibility(np.asarray(data["keypoints_xy"]), data.get("keypoints_visible"))
    if "keypoints_class_id" not in data or not packed.size:
        return packed
    rows, columns = np.nonzero(np.asarray(data["keypoints_class_name"]) != "")
    numbers = np.asarray(data["keypoints_class_id"])[rows, columns]
    joints = np.zeros((len(packed), max(packed.shape[1], numbers.max(initial=0) + 1), 3))
    joints[rows, numbers] = packed[rows, columns]
    return joints


def _with_visibility(points: Array, visible: Any) -> Array:
    """Add each joint's visibility. supervision writes a missing joint as (0, 0)."""
    if not points.size:
        return np.zeros((len(points), 0, 3))
    return np.dstack([points, points.any(axis=2) & (True if visible is None else visible)])


def _on_image(mask: Any, width: int, height: int) -> Any:
    """Encode a mask of Ultralytics at the size of its image.

    Without `retina_masks`, a mask covers the model's input: the image, scaled and padded. The
    padding is cut off, and only the part around the object is scaled back, bilinearly.
    """
    from hitmiss.geometry.mask_encoding import rle_from_pixels

    pixels = to_numpy(mask)
    if pixels.shape == (height, width):
        return rle_from_pixels(pixels)
    scale = min(pixels.shape[0] / height, pixels.shape[1] / width)
    top, above, below, down = _samples(pixels.any(axis=1), height, scale)
    left, before, after, across = _samples(pixels.any(axis=0), width, scale)
    rows = pixels[above] * (1 - down[:, None]) + pixels[below] * down[:, None]
    scaled = rows[:, before] * (1 - across) + rows[:, after] * across
    return rle_from_pixels(scaled > 0.5, left, top, (width, height))


def _samples(is_filled: Any, length: int, scale: float) -> tuple[int, Array, Array, Array]:
    """Plan the scaling along one axis.

    Gives the image's first pixel near the object; then for each pixel near it, the two of the mask
    between which it lies, and the second one's weight.
    """
    inside = max(round(length * scale), 1)
    padding = (len(is_filled) - inside) // 2
    position = ((np.arange(length) + 0.5) * (inside / length) - 0.5).clip(0, inside - 1) + padding
    low, high = np.floor(position).astype(np.int64), np.ceil(position).astype(np.int64)
    near = np.flatnonzero(is_filled[low] | is_filled[high])
    span = slice(int(near[0]), int(near[-1]) + 1) if len(near) else slice(0, 0)
    return span.start, low[span], high[span], (position - low)[span].astype(np.float32)


def _image_key(image: Any, place: str) -> Key:
    try:
        return to_key(os.fspath(image) if isinstance(image, os.PathLike) else image)
    except ValueError as cause:
        raise error_at(place, cause) from None


def _not_a_side(name: str, finding: str) -> InputError:
    return InputError(
        "{name} must be a list or a dict that holds, for each image, {kinds}. {finding}",
        name=name,
        kinds=KINDS_OF_OUTPUT,
        finding=finding,
    )


def _what_it_is(side: Any) -> str:
    if not isinstance(side, Mapping):
        return Message("It is one {type}.", type=type(side).__name__)
    key = next(key for key, given in side.items() if not is_output(given))
    return Message(
        "It is one dict whose {key!r:.80} is a {type}.", key=key, type=type(side[key]).__name__
    )
