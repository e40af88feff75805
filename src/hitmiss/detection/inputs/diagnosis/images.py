"""Predictions that are on other images than they were meant for, or on too few."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hitmiss.base.errors import Notice
from hitmiss.base.options import option
from hitmiss.detection.inputs.diagnosis.sample import Sample, Trial
from hitmiss.detection.inputs.join.images import pair_by_stem, positions_of


def numbering_notices(sample: Sample, now: Trial) -> Iterator[Notice]:
    """Numbers that fit the truth's ids may still be the stems of its files."""
    scene, (truth, predictions) = sample.scene, sample.sides
    if predictions.file_names or not truth.file_names:
        return
    # COCO's own files are named after their ids, and pairing them all again takes long.
    if all(name.lstrip("0") == f"{key}.jpg" for key, name in truth.file_names.items()):
        return
    image = positions_of(predictions.images, pair_by_stem(truth, predictions), scene.images)
    if (image < 0).any() or (image == scene.predictions.image).all():
        return
    moved = replace(scene, predictions=replace(scene.predictions, image=image))
    other = Sample(moved, truth, predictions, sample.class_groups).as_read()
    if other.hits >= max(other.confident / 2, 2 * now.hits + 3):
        yield Notice(
            "image-numbering",
            f"The image numbers in {predictions.origin.name} were read as the truth's ids, but "
            f"seem to be its file names: in a sample, {now.hits:,} confident predictions are hits, "
            f"and {other.hits:,} would be. Write each with its extension, such as 1.jpg.",
        )


def coverage_notices(sample: Sample, now: Trial, is_healthy: bool) -> Iterator[Notice]:
    """A model that has much to say on some images and nothing on the rest has not seen those."""
    listed, images = len(sample.predictions.images.values), len(sample.scene.images)
    if listed > 0.7 * images or not now.confident:
        return
    scores, with_truth = sample.predicted.score, np.count_nonzero(sample.truths_per_image)
    # A good model that keeps its weak guesses says something on nearly every image that it saw.
    keeps_guesses = is_healthy and len(scores) >= 3 * len(sample.images) and scores.min() < 0.1
    is_talkative = len(scores) >= len(sample.true) / 2
    if (keeps_guesses and listed <= images - 20) or (
        is_talkative and listed <= min(0.4 * with_truth, with_truth - 5)
    ):
        yield Notice(
            "images-without-predictions",
            f"{sample.predictions.origin.name} covers {listed:,} of the truth's {images:,} images, "
            "and every object on the others counts as missed. If the model ran on one split "
            f"only, list its images with {option('subset')}.",
        )
