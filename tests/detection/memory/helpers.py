"""Random images whose objects have boxes, masks and joints, in the shapes that users hold."""

import re
from pathlib import Path

import numpy as np
from pycocotools import mask as mask_api
from pycocotools.coco import COCO

import hitmiss as hm

WIDTH, HEIGHT = 160, 120
NAMES = {1: "cat", 2: "dog", 5: "猫头鹰"}
IOU_TYPES = {"box": "bbox", "mask": "segm", "keypoints": "keypoints"}


def random_scene(seed, images=9):
    """Image id to a target and an output, as torchvision has them, with ties in score."""
    rng = np.random.default_rng(seed)
    return {int(key): _image(rng, key) for key in 3 + rng.permutation(images) * 7}


def _image(rng, key):
    count = 0 if key == 10 else rng.integers(1, 5)
    corner = rng.integers(2, 40, (count, 2))
    boxes = np.hstack([corner, corner + rng.choice([12, 30, 50, 78], (count, 1)) * [1.5, 1]])
    joints = boxes[:, None, :2] + rng.random((count, 17, 2)) * (boxes[:, 2:] - corner)[:, None]
    seen = rng.integers(0, 3, (count, 17, 1)) * (rng.random((count, 1, 1)) < 0.9)
    target = {
        "image_id": int(key),
        "boxes": boxes,
        "labels": rng.choice(list(NAMES), count),
        "masks": _ellipses(boxes).astype(np.uint8),
        "keypoints": np.concatenate([joints.round() * (seen > 0), seen], axis=2),
        "iscrowd": (rng.random(count) < 0.15).astype(np.int64),
    }
    target["area"] = target["masks"].sum(axis=(1, 2)).astype(float)
    rows = rng.integers(0, max(count, 1), 0 if key == 17 else 2 * count)
    found = (boxes[rows] + rng.integers(-8, 9, (len(rows), 4)) / 4).astype(np.float32)
    moved = ((joints[rows] + rng.normal(0, 1.5, (len(rows), 17, 2))) * 4).round() / 4
    return target, {
        "boxes": found,
        "labels": np.where(rng.random(len(rows)) < 0.8, target["labels"][rows], 1),
        "scores": (rng.integers(1, 9, len(rows)) / 8).astype(np.float32),
        "masks": (0.3 + 0.4 * _ellipses(found))[:, None].astype(np.float32),
        "keypoints": np.dstack([moved, np.ones((len(rows), 17))]).astype(np.float32),
    }


def _ellipses(boxes):
    left, top, right, bottom = boxes.T[:, :, None, None]
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    across, down = (2 * x - left - right) / (right - left), (2 * y - top - bottom) / (bottom - top)
    return across**2 + down**2 < 1


def as_coco(scene, geometry):
    """The truth with every shape, and results with one, as torchvision's reference writes them."""
    truth = [record for target, _ in scene.values() for record in _records(target)]
    for number, record in enumerate(truth, 1):
        record |= {"id": number, "num_keypoints": int(np.count_nonzero(record["keypoints"][2::3]))}
    shape = {"box": "bbox", "mask": "segmentation", "keypoints": "keypoints"}[geometry]
    results = [
        {name: record[name] for name in ("image_id", "category_id", "score", shape)}
        for key, (_, output) in scene.items()
        for record in _records(output | {"image_id": key})
    ]
    images = [
        {"id": key, "file_name": f"photo{key}.jpg", "width": WIDTH, "height": HEIGHT}
        for key in scene
    ]
    categories = [{"id": key, "name": name} for key, name in NAMES.items()]
    return {"images": images, "annotations": truth, "categories": categories}, results


def as_lvis(scene):
    truth, _ = as_coco(scene, "mask")
    for image in truth["images"]:
        image |= {"neg_category_ids": [], "not_exhaustive_category_ids": [2] * (image["id"] % 2)}
    for category, frequency in zip(truth["categories"], "fcr", strict=True):
        category["frequency"] = frequency
    return truth


def _records(side):
    for row, (left, top, right, bottom) in enumerate(side["boxes"].tolist()):
        pixels = side["masks"][row].reshape(HEIGHT, WIDTH) > 0.5
        more = {"score": "scores", "area": "area", "iscrowd": "iscrowd"}
        yield {
            "image_id": side["image_id"],
            "category_id": side["labels"][row].item(),
            "bbox": [left, top, right - left, bottom - top],
            "segmentation": mask_api.encode(np.asfortranarray(pixels, np.uint8)),
            "keypoints": side["keypoints"][row].ravel().tolist(),
        } | {name: side[key][row].item() for name, key in more.items() if key in side}


def coco_of(document):
    coco = COCO()
    coco.dataset = document
    coco.createIndex()
    return coco


def figures(result):
    """The report, without what says how the input was given."""
    report = result.to_dict()
    for image in report["worst_images"]:
        del image["file_name"]
    for row in report["classes"]:
        del row["id"]
    return {name: part for name, part in report.items() if name not in ("settings", "warnings")}


def targets_of(scene):
    return {key: target for key, (target, _) in scene.items()}


def outputs_of(scene, *, without=()):
    return {
        key: {name: values for name, values in output.items() if name not in without}
        for key, (_, output) in scene.items()
    }


def as_boxes(side, **more):
    """The same objects as columns, which no adapter has touched."""
    images = [key for key, image in side.items() for _ in image["labels"]]
    names = set(next(iter(side.values()))) - {"image_id"}
    columns = {name: np.concatenate([image[name] for image in side.values()]) for name in names}
    return hm.Boxes(images=images, all_images=list(side), **columns | more)


def turned(scene):
    """The scene with a rotated box in place of each upright one."""

    def turn(side):
        corner, size = side["boxes"][:, :2], side["boxes"][:, 2:] - side["boxes"][:, :2]
        boxes = np.column_stack([corner + size / 2, size, size[:, 0] / 64])
        kept = {name: side[name] for name in side.keys() - {"masks", "keypoints", "area"}}
        return kept | {"boxes": boxes.astype(np.float32)}

    return {key: (turn(target), turn(output)) for key, (target, output) in scene.items()}


def codes(result):
    return [warning.code for warning in result.warnings]


def recipe(heading):
    """The names that the manual's code under a heading defines."""
    page = (Path(__file__).parents[3] / "docs/objects.md").read_text("utf-8")
    code = re.search(rf"^## {heading}\n.*?^```py\w*\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    namespace = {"hm": hm}
    exec(code[1], namespace)
    return namespace
