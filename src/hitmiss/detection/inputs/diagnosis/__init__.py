"""When confident predictions match far too little: which usual mix-up would explain it.

A sample of images is read again in other ways. A reading is named only if it matches clearly
more, so a model that is merely bad raises no alarm. No result is ever changed.
"""

from collections.abc import Iterator
from dataclasses import replace

from hitmiss.base.errors import InputError, Notice
from hitmiss.base.options import option
from hitmiss.detection.inputs.diagnosis.classes import class_notices
from hitmiss.detection.inputs.diagnosis.layouts import box_notices, tiny_notices
from hitmiss.detection.inputs.diagnosis.sample import HEALTHY_SHARE, Sample, Trial
from hitmiss.detection.inputs.join.images import pair_by_stem, positions_of
from hitmiss.detection.inputs.scene import Scene
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.boxes import UprightBoxes


def diagnose(scene: Scene, truth: ObjectColumns, predictions: ObjectColumns) -> tuple[Notice, ...]:
    """`scene` is the join of the two sides."""
    if not len(scene.truths) or not len(scene.predictions):
        return ()
    has_layouts = isinstance(truth.shapes, UprightBoxes)
    if tiny := tuple(tiny_notices(truth, predictions) if has_layouts else ()):
        return tiny
    sample = Sample(scene, truth, predictions)
    try:
        now = sample.as_read()
        if now.hits >= HEALTHY_SHARE * now.confident:
            return tuple(_coverage_notices(sample))
        return (
            tuple(_image_notices(sample, now))
            or tuple(box_notices(sample, now) if has_layouts else ())
            or tuple(class_notices(sample, now))
        )
    except InputError:
        # Too many overlaps, or an unreadable image: a guess is no reason to stop an evaluation.
        return ()


def _image_notices(sample: Sample, now: Trial) -> Iterator[Notice]:
    """Numbers that fit the truth's ids may still be the stems of its files."""
    scene, (truth, predictions) = sample.scene, sample.sides
    if predictions.file_names or not truth.file_names:
        return
    image = positions_of(predictions.images, pair_by_stem(truth, predictions), scene.images)
    if (image < 0).any() or (image == scene.predictions.image).all():
        return
    moved = replace(scene, predictions=replace(scene.predictions, image=image))
    other = Sample(moved, truth, predictions).as_read()
    if other.hits >= max(other.confident / 2, 2 * now.hits + 3):
        yield Notice(
            "image-numbering",
            f"The image numbers in {predictions.origin.name} were read as the truth's ids, but "
            f"seem to be its file names: in a sample, {now.hits:,} confident predictions are hits, "
            f"and {other.hits:,} would be. Write each with its extension, such as 1.jpg.",
        )


def _coverage_notices(sample: Sample) -> Iterator[Notice]:
    """A good model that keeps its weak guesses says something on nearly every image it saw."""
    listed, images = len(sample.predictions.images.values), len(sample.scene.images)
    scores = sample.predicted.score
    keeps_guesses = len(scores) >= 3 * len(sample.images) > 0 and scores.min() < 0.1
    if keeps_guesses and listed <= min(0.7 * images, images - 20):
        yield Notice(
            "images-without-predictions",
            f"{sample.predictions.origin.name} covers {listed:,} of the truth's {images:,} images, "
            "and every object on the others counts as missed. If the model ran on one split "
            f"only, list its images with {option('subset')}.",
        )
