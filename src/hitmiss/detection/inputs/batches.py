"""From the per-image dicts of a training loop to packed rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, first_row, to_floats
from hitmiss.base.coded import Key, encode, to_key
from hitmiss.base.errors import InputError, counted, sample
from hitmiss.detection.inputs.shape_arrays import to_coordinates

# Pickled states hold these fields by name, so a field can be added but never renamed.
TRUTH_ROW = np.dtype(
    [("box", "<f8", 4), ("label", "<i4"), ("area", "<f8"), ("iscrowd", "?"), ("difficult", "?")]
)
PREDICTION_ROW = np.dtype([("box", "<f8", 4), ("label", "<i4"), ("score", "<f8")])


class Batch(NamedTuple):
    """Some images' rows, laid end to end. A row's label is a position in `labels`."""

    ids: Sequence[Key | None]
    labels: Sequence[Key]
    truths: Array
    truth_counts: Array
    predictions: Array
    prediction_counts: Array

    def first_use(self, label: Key) -> str:
        """The side and the image on which a label first occurs, for a message."""
        code = self.labels.index(label)
        side, rows, counts = "targets", self.truths, self.truth_counts
        if code not in rows["label"]:
            side, rows, counts = "predictions", self.predictions, self.prediction_counts
        index = first_row(np.cumsum(counts) > first_row(rows["label"] == code))
        return _place(side, index, self.ids[index])


def read_batch(targets: Any, predictions: Any) -> Batch:
    """Copy and check one batch. An error names the side, the image and the field."""
    targets, predictions = _images(targets, "targets"), _images(predictions, "predictions")
    if len(targets) != len(predictions):
        raise InputError(
            f"There are {counted(len(targets), 'target')} but predictions for "
            f"{counted(len(predictions), 'image')}. Give one dict per image on both sides."
        )
    codes: dict[Key, int] = {}
    ids, true_rows, predicted_rows = [], [], []
    for index, (target, predicted) in enumerate(zip(targets, predictions, strict=True)):
        image = _image_id(target, predicted, index)
        ids.append(image)
        true_rows.append(_truth_rows(_Fields(target, _place("targets", index, image)), codes))
        fields = _Fields(predicted, _place("predictions", index, image))
        predicted_rows.append(_prediction_rows(fields, codes))
    return Batch(
        ids,
        list(codes),
        *end_to_end(true_rows, TRUTH_ROW),
        *end_to_end(predicted_rows, PREDICTION_ROW),
    )


def end_to_end(images: Sequence[bytes], row: np.dtype[Any]) -> tuple[Array, Array]:
    """The rows of all images, and how many each has."""
    lengths = np.fromiter(map(len, images), np.int64, len(images))
    return np.frombuffer(bytearray().join(images), row), lengths // row.itemsize


def _place(side: str, index: int, image: Key | None) -> str:
    return f"{side}[{index}]" + ("" if image is None else f" (image {image!r})")


def _images(side: Any, name: str) -> list[Mapping[str, Any]]:
    single = isinstance(side, Mapping) or not hasattr(side, "__iter__")
    images = [side] if single else list(side)
    strays = [type(image).__name__ for image in images if not isinstance(image, Mapping)]
    if single or strays:
        found = f"one {type(side).__name__}" if single else f"a list that holds a {strays[0]}"
        raise InputError(f"{name} must be a list with one dict per image, not {found}.")
    return images


def _image_id(target: Mapping[str, Any], predicted: Mapping[str, Any], index: int) -> Key | None:
    given = (side.get("image_id") for side in (target, predicted))
    try:
        ids = [to_key(image) for image in given if image is not None]
    except ValueError as cause:
        raise InputError(f"targets[{index}] and predictions[{index}], image_id: {cause}") from None
    if len(set(ids)) > 1:
        raise InputError(
            f"targets[{index}] has the image_id {ids[0]!r}, but predictions[{index}] has "
            f"{ids[1]!r}. Give both sides in the same order."
        )
    return ids[0] if ids else None


class _Fields:
    """One image's dict, whose fields come out with one value per box."""

    def __init__(self, fields: Mapping[str, Any], place: str) -> None:
        self._fields, self.place = fields, place
        blank = fields.keys() <= {"image_id"}
        boxes = to_coordinates(() if blank else self._required("boxes"), f"{place}, boxes")
        self.boxes = self._finite("boxes", boxes)

    def has(self, name: str) -> bool:
        return self._fields.get(name) is not None

    def labels(self, codes: dict[Key, int]) -> Array:
        """Each box's code. Labels that `codes` lacks are added to it."""
        labels = encode(self._column("labels"), f"{self.place}, labels")
        known = np.array([codes.setdefault(key, len(codes)) for key in labels.values], np.int32)
        return self._per_box("labels", known[labels.codes])

    def numbers(self, name: str) -> Array:
        values = to_floats(self._column(name), f"{self.place}, {name}")
        return self._finite(name, self._per_box(name, values))

    def flags(self, name: str) -> Array:
        values = self.numbers(name)
        self._refuse(name, values, (values != 0) & (values != 1), "is neither 0 nor 1")
        return values

    def _column(self, name: str) -> Any:
        return self._required(name) if len(self.boxes) or self.has(name) else ()

    def _required(self, name: str) -> Any:
        if not self.has(name):
            hint = " Are targets and predictions swapped?" if name == "scores" else ""
            raise InputError(
                f"{self.place} has no {name!r}. Its keys are: {sample(self._fields, 10)}.{hint}"
            )
        return self._fields[name]

    def _per_box(self, name: str, values: Array) -> Array:
        if values.shape != (len(self.boxes),) and (values.size or len(self.boxes)):
            raise InputError(
                f"{self.place}, {name} has the shape {values.shape}, but the image has "
                f"{counted(len(self.boxes), 'box', 'boxes')}. Give one value per box."
            )
        return values.ravel()

    def _finite(self, name: str, values: Array) -> Array:
        self._refuse(name, values, ~np.isfinite(values), "is NaN or infinite. Mend or remove it")
        return values

    def _refuse(self, name: str, values: Array, faulty: Array, cause: str) -> None:
        if faulty.any():
            row = first_row(faulty)
            raise InputError(f"{self.place}, {name}, index {row}: {values[row].tolist()} {cause}.")


def _truth_rows(fields: _Fields, codes: dict[Key, int]) -> bytes:
    rows = np.zeros(len(fields.boxes), TRUTH_ROW)
    rows["box"], rows["label"] = fields.boxes, fields.labels(codes)
    rows["area"] = fields.numbers("area") if fields.has("area") else np.nan
    for name in filter(fields.has, ("iscrowd", "difficult")):
        rows[name] = fields.flags(name)
    return rows.tobytes()


def _prediction_rows(fields: _Fields, codes: dict[Key, int]) -> bytes:
    rows = np.zeros(len(fields.boxes), PREDICTION_ROW)
    rows["box"], rows["label"] = fields.boxes, fields.labels(codes)
    rows["score"] = fields.numbers("scores")
    return rows.tobytes()
