"""Seeded inputs with masks, poses, rotated boxes and LVIS's fields: a document and its results."""

import numpy as np

from benchmarks.workloads import (
    HEIGHT,
    WIDTH,
    Workload,
    coco_sized,
    detect,
    ellipse,
    make_truth,
    random_boxes,
    result_records,
    truth_document,
)


def masks(with_boxes=True):
    """The COCO-sized input, with an ellipse in each box. Results and crowds are RLE."""
    from pycocotools import mask

    workload, random = coco_sized(), np.random.default_rng(1)
    document = truth_document(workload)
    for annotation in document["annotations"]:
        if annotation["iscrowd"]:
            pixels = mask.decode(mask.frPyObjects(annotation["segmentation"], HEIGHT, WIDTH))
            edges = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=0))
            counts = np.diff(edges, prepend=0, append=pixels.size).tolist()
            annotation["segmentation"] = {"counts": counts, "size": [HEIGHT, WIDTH]}

    def results():
        for record in result_records(workload):
            box = record["bbox"] if with_boxes else record.pop("bbox")
            (rle,) = mask.frPyObjects([ellipse(random, box)], HEIGHT, WIDTH)
            yield record | {"segmentation": rle | {"counts": rle["counts"].decode()}}

    return document, results()


def poses(images=5000):
    """About 2.2 people and 20 poses per image, with 17 joints that keep their place in the box."""
    random = np.random.default_rng(0)
    image = np.repeat(np.arange(1, images + 1), random.geometric(1 / 3.2, images) - 1)
    boxes = random_boxes(random, len(image), 110, 0.6)
    truth = make_truth(random, image, np.ones_like(image), boxes, 0.02)
    workload = Workload(images, 1, truth, detect(truth, images, 20, np.ones(1), (110, 0.6), 1))
    body = random.random((17, 2))

    def pose(box, third):
        points = box[:2] + (body + random.normal(0, 0.02, body.shape)) * box[2:]
        return np.column_stack([points.round(2), third]).ravel().tolist()

    document = truth_document(workload)
    for annotation in document["annotations"]:
        visibility = random.integers(3, size=17) * (random.random() < 0.7)
        annotation["keypoints"] = pose(annotation["bbox"], visibility)
        annotation["num_keypoints"] = int(np.count_nonzero(visibility))

    def results():
        for record in result_records(workload):
            joints = pose(record.pop("bbox"), random.random(17).round(3))
            yield record | {"keypoints": joints}

    return document, results()


def rotated(images=400):
    """Aerial tiles of 3 classes, each with about 250 truths and 500 predictions."""
    random, size, shares = np.random.default_rng(0), (1024, 1024), np.array([0.7, 0.2, 0.1])
    image = np.repeat(np.arange(1, images + 1), random.poisson(250, images))
    label = random.choice(3, len(image), p=shares) + 1
    truth = make_truth(random, image, label, random_boxes(random, len(image), 28, 0.3, size), 0)
    workload = Workload(
        images, 3, truth, detect(truth, images, 500, shares, (28, 0.3, size), 1), size
    )

    def turned(record):
        """Neighbours point the same way, as in a car park."""
        x, y, width, height = record["bbox"]
        x, y = x + width / 2, y + height / 2
        angle = (record["image_id"] + (x + y) / 400 + random.normal(0, 0.04)) % np.pi
        cos, sin = abs(np.cos(angle)), abs(np.sin(angle))
        across, down = width * cos + height * sin, width * sin + height * cos
        bounds = np.round([x - across / 2, y - down / 2, across, down], 2).tolist()
        record.pop("segmentation", None)
        return record | {"bbox": bounds, "obb": np.round([x, y, width, height, angle], 3).tolist()}

    document = truth_document(workload)
    document["annotations"] = list(map(turned, document["annotations"]))
    return document, map(turned, result_records(workload))


def lvis_sized(images=20_000, classes=1203):
    """Long-tailed classes, with about 12 truths, 8 absent classes and 300 boxes per image."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, classes + 1)
    shares /= shares.sum()
    image = np.repeat(
        np.arange(1, images + 1), np.minimum(random.geometric(1 / 13, images) - 1, 100)
    )
    on_image = random.choice(classes, (images + 1, 4), p=shares)
    label = on_image[image, random.integers(4, size=len(image))] + 1
    truth = make_truth(random, image, label, random_boxes(random, len(image), 40, 1.0), 0)
    workload = Workload(images, classes, truth, detect(truth, images, 300, shares, (40, 1.0), 1))
    document = truth_document(workload)
    for entry, present in zip(document["images"], on_image[1:] + 1, strict=True):
        absent = set(random.integers(1, classes + 1, 8).tolist()) - set(present.tolist())
        entry["neg_category_ids"] = sorted(absent)
        entry["not_exhaustive_category_ids"] = present[: int(random.random() < 0.3)].tolist()
    for index, category in enumerate(document["categories"]):
        category["frequency"] = "fcr"[index * 3 // classes]
    return document, result_records(workload)
