"""Ignored regions: the parts of an image in which the truth's makers labelled nothing."""

from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, stable_order, starts_run
from hitmiss.detection.image_sizes import size_table, with_covering_sizes
from hitmiss.detection.scene import Objects, Scene
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.building import upright
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Pairs, Search, Shapes

_INSIDE = 0.5
_TOUCHING = 0.01


def apply_regions(scene: Scene, truth: ObjectColumns) -> Scene:
    """Ignore the predictions that are half inside. VisDrone drops those, and such truths too."""
    if (regions := truth.ignored_regions) is None:
        return scene
    image = regions.images.positions_in(scene.images)
    regions, image = regions.take(np.flatnonzero(image >= 0)), image[image >= 0]
    inside = _inside(scene.predictions, regions, image, scene)
    if not regions.facts.drops_in_regions:
        return replace(scene, predictions=replace(scene.predictions, ignored=inside))
    true_inside = _inside(scene.truths, regions, image, scene)
    counts = {"truths": int(true_inside.sum()), "predictions": int(inside.sum())}
    return replace(
        scene,
        truths=scene.truths.where(~true_inside),
        predictions=scene.predictions.where(~inside),
    ).with_decisions({"dropped_in_regions": counts})


def _inside(objects: Objects, regions: ObjectColumns, image: Ints, scene: Scene) -> Flags:
    """Mark the objects that are half inside one box, or half inside all outlines together."""
    boxes = _covered(upright(objects.shapes), objects.image, regions.shapes, image)
    inside = np.zeros(len(objects), bool)
    if not regions.more_shapes and not regions.facts.drops_in_regions:
        inside[boxes.prediction[boxes.iou >= _INSIDE]] = True
        return inside
    # The boxes rule out nearly all, before any pixels are counted.
    least = _TOUCHING if objects.shapes.has_outlines else _INSIDE
    rows = np.flatnonzero(np.bincount(boxes.prediction, boxes.iou, len(objects)) >= least)
    if len(rows):
        inside[rows] = _shares_of_pixels(objects.take(rows), regions, image, scene) >= _INSIDE
    return inside


def _shares_of_pixels(
    objects: Objects, regions: ObjectColumns, image: Ints, scene: Scene
) -> Floats:
    """Give the share of each object that the regions on its image cover together."""
    from hitmiss.geometry.masks import Masks

    sides = objects, Objects(image, regions.labels.codes, regions.shapes)
    sizes = with_covering_sizes(size_table(scene.images, scene.sizes), sides)
    if (stated := objects.shapes.stated_image_sizes()) is not None:
        sizes[objects.image] = stated
    name = regions.origin.name
    drawn = Masks.around((*regions.more_shapes, regions.shapes)[0], regions.shapes)
    order = stable_order(image)
    order = order[np.isin(image[order], objects.image)]
    starts = np.flatnonzero(starts_run(image[order]))
    images = image[order[starts]]
    unions = [
        drawn.take(rows).united(sizes[on], lambda _row: name)
        for on, rows in zip(images, np.split(order, starts[1:]), strict=True)
    ]
    own = Masks.around(objects.shapes, upright(objects.shapes))
    own = own.on_images(sizes[objects.image], lambda _row: name)
    pairs = _covered(own, objects.image, Masks.of(unions, str), images)
    return np.bincount(pairs.prediction, pairs.iou, len(objects)).astype(np.float64)


def _covered(shapes: Shapes, image: Ints, regions: Shapes, regions_image: Ints) -> Pairs:
    """Find the share of each shape that each region on its image covers."""
    every = np.ones(len(regions), bool)
    search = Search(image, regions_image, np.zeros(len(regions)), _TOUCHING, regions=every)
    return overlapping_pairs(shapes, regions, search)
