"""One small scene, written in every format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.geometry.boxes import to_xyxy

NAMES = ["cat", "stop sign"]
SIZE = (200, 100)
# Image, class, corners.
OBJECTS = [
    ("a", "cat", [10, 20, 50, 60]),
    ("a", "stop sign", [100, 10, 150, 85]),
    ("b", "cat", [60, 30, 120, 90]),
]
IMAGES = ["a", "b"]
ARCHIVES = ("zip", "tar", "gztar", "xztar", "bztar")


def write(path, content):
    """Text, bytes or JSON; returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_all(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def write_image(path, size=SIZE, orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", size).save(path, exif=exif)


def slow(*values):
    """A case of a parametrised test that only the full run takes."""
    return pytest.param(*values, marks=pytest.mark.slow)


def refusal(call, *arguments, **options):
    with pytest.raises(hm.InputError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def assert_refusal(facts, call, *arguments, **options):
    """The error must give each of the facts: a place, a value, an option."""
    message = refusal(call, *arguments, **options)
    assert [fact for fact in facts if fact not in message] == [], message


def warnings_of(result):
    return {warning.code: warning.message for warning in result.warnings}


def reading_warnings(boxes):
    return {warning.code: warning.message for warning in boxes._columns.warnings}


def corners(boxes):
    return np.round(to_xyxy(boxes.boxes, boxes.box_format), 6).tolist()


def exact_predictions():
    images, labels, boxes = zip(*OBJECTS, strict=True)
    return hm.Boxes(images=images, labels=labels, boxes=boxes, scores=[0.9] * 3)


def _on(image):
    return [(label, box) for name, label, box in OBJECTS if name == image]


def _xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def _relative(box):
    return [value / SIZE[index % 2] for index, value in enumerate(box)]


def _words(*values):
    return " ".join(map(str, values)) + "\n"


def coco(folder, scored=False):
    score = {"score": 0.9} if scored else {}
    document = {
        "images": [
            {"id": index + 7, "file_name": f"{name}.jpg", "width": SIZE[0], "height": SIZE[1]}
            for index, name in enumerate(IMAGES)
        ],
        "categories": [{"id": index + 1, "name": name} for index, name in enumerate(NAMES)],
        "annotations": [
            {
                "id": index + 1,
                "image_id": IMAGES.index(image) + 7,
                "category_id": NAMES.index(label) + 1,
                "bbox": _xywh(box),
                **score,
            }
            for index, (image, label, box) in enumerate(OBJECTS)
        ],
    }
    return write(folder / "coco.json", document)


def results(scored=True):
    score = {"score": 0.9} if scored else {}
    return [
        {"image_id": image, "category_id": label, "bbox": _xywh(box), **score}
        for image, label, box in OBJECTS
    ]


def coco_results(folder, scored=False):
    return write(folder / "results.json", results(scored))


def coco_lines(folder, scored=False):
    return write(folder / "results.jsonl", "\n".join(map(json.dumps, results(scored))))


def voc_xml(objects, more=""):
    shapes = "".join(
        f"<object><name>{label}</name>{more}<bndbox><xmin>{box[0]}</xmin><ymin>{box[1]}</ymin>"
        f"<xmax>{box[2]}</xmax><ymax>{box[3]}</ymax></bndbox></object>\n"
        for label, box in objects
    )
    size = f"<size><width>{SIZE[0]}</width><height>{SIZE[1]}</height></size>"
    return f"<annotation><filename>old.jpg</filename>{size}\n{shapes}</annotation>"


def voc(folder, scored=False):
    more = "<score>0.9</score>" * scored
    return write_all(folder, {f"{image}.xml": voc_xml(_on(image), more) for image in IMAGES})


def comp4(folder, scored=True):
    files = {
        f"comp4_det_test_{name}.txt": "".join(
            _words(image, 0.9, *box) for image, label, box in OBJECTS if label == name
        )
        for name in NAMES
    }
    return write_all(folder, files)


def text(folder, scored=False):
    files = {
        f"{image}.txt": "".join(_words(label, *[0.9] * scored, *box) for label, box in _on(image))
        for image in IMAGES
    }
    return write_all(folder, files)


def _yolo_lines(image, scored):
    for label, box in _on(image):
        x, y, width, height = _relative(_xywh(box))
        centre = x + width / 2, y + height / 2
        yield _words(NAMES.index(label), *centre, width, height, *[0.9] * scored)


def yolo(folder, scored=False):
    files = {f"{image}.txt": "".join(_yolo_lines(image, scored)) for image in IMAGES}
    return write_all(folder, {**files, "classes.txt": "\n".join(NAMES)})


def yolo_dataset(folder, scored=False):
    for image in IMAGES:
        write(folder / f"labels/val/{image}.txt", "".join(_yolo_lines(image, scored)))
        write_image(folder / f"images/val/{image}.jpg")
    return write(folder / "data.yaml", f"val: images/val\nnc: 2\nnames: {NAMES}\n")


def cvat_xml(images):
    elements = "".join(
        f'<image name="{name}" width="{SIZE[0]}" height="{SIZE[1]}">\n{shapes}</image>\n'
        for name, shapes in images.items()
    )
    labels = "".join(f"<label><name>{name}</name></label>" for name in NAMES)
    return f"<annotations><meta><job><labels>{labels}</labels></job></meta>{elements}</annotations>"


def cvat(folder, scored=False):
    score = '<attribute name="score">0.9</attribute>' * scored
    images = {
        f"{image}.jpg": "".join(
            f'<box label="{label}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}">{score}</box>\n'
            for label, (x1, y1, x2, y2) in _on(image)
        )
        for image in IMAGES
    }
    return write(folder / "annotations.xml", cvat_xml(images))


def labelme(folder, scored=False):
    score = {"score": 0.9} if scored else {}
    for image in IMAGES:
        shapes = [
            {"label": label, "points": [box[2:], box[:2]], "shape_type": "rectangle", **score}
            for label, box in _on(image)
        ]
        size = {"imageWidth": SIZE[0], "imageHeight": SIZE[1]}
        write(folder / f"{image}.json", {"shapes": shapes, "imagePath": f"..\\{image}.jpg", **size})
    return folder


def region(kind="rectanglelabels", id=None, **value):
    size = {"original_width": SIZE[0], "original_height": SIZE[1]}
    return {"type": kind, "id": id, "value": value, **size}


def _rectangle(label, box):
    percent = (100 * value for value in _relative(_xywh(box)))
    sides = dict(zip(("x", "y", "width", "height"), percent, strict=True))
    return region(rectanglelabels=[label], **sides)


def labelstudio(folder, scored=False):
    tasks = [
        {
            "data": {"image": f"/data/upload/3/0a1b2c3d-{image}.jpg"},
            "predictions" if scored else "annotations": [
                {"result": [_rectangle(*shape) for shape in _on(image)]}
                | ({"score": 0.9} if scored else {})
            ],
        }
        for image in IMAGES
    ]
    return write(folder / "export.json", tasks)


def _csv(header, rows, scored):
    lines = [[*header, *["Score"] * scored], *([*row, *[0.9] * scored] for row in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def openimages(folder, scored=False):
    rows = [[image, label, *np.take(_relative(box), [0, 2, 1, 3])] for image, label, box in OBJECTS]
    header = ["ImageID", "LabelName", "XMin", "XMax", "YMin", "YMax"]
    return write(folder / "boxes.csv", _csv(header, rows, scored))


def table(folder, scored=False):
    rows = [[f"{image}.jpg", label, *box] for image, label, box in OBJECTS]
    header = ["filename", "class", "xmin", "ymin", "xmax", "ymax"]
    return write(folder / "boxes.csv", _csv(header, rows, scored))


def objects_per_image(folder, scored=False):
    """As Ultralytics' `to_json`."""
    score = {"confidence": 0.9} if scored else {}
    for image in IMAGES:
        objects = [
            {"name": label, **score, "box": dict(zip(("x1", "y1", "x2", "y2"), box, strict=True))}
            for label, box in _on(image)
        ]
        write(folder / f"{image}.json", objects)
    return folder


def lists_per_image(folder, scored=False):
    """As MMDetection, but in one file."""
    entries = []
    for image in IMAGES:
        labels, boxes = zip(*_on(image), strict=True)
        score = {"scores": [0.9] * len(boxes)} if scored else {}
        entries.append({"file_name": f"{image}.jpg", "labels": labels, "bboxes": boxes, **score})
    return write(folder / "objects.json", entries)


def kitti(folder, scored=False):
    files = {
        f"{image}.txt": "".join(
            _words(label, 0, 0, -1.5, *box, *[-1] * 7, *[0.9] * scored) for label, box in _on(image)
        )
        for image in IMAGES
    }
    return write_all(folder, files)


def visdrone(folder, scored=False):
    """Its classes are numbers from 1."""
    rows = {
        image: [
            [*_xywh(box), 0.9 if scored else 1, NAMES.index(label) + 1, 0, 0]
            for label, box in _on(image)
        ]
        for image in IMAGES
    }
    files = {
        f"{image}.txt": "".join(_words(*row).replace(" ", ",") for row in rows[image])
        for image in IMAGES
    }
    return write_all(folder, files)


def _ring(box):
    return np.take(box, [0, 1, 2, 1, 2, 3, 0, 3]).tolist()


def dota(folder, scored=False):
    if scored:
        files = {
            f"Task1_{name}.txt": "".join(
                _words(image, 0.9, *_ring(box)) for image, label, box in OBJECTS if label == name
            )
            for name in NAMES
        }
        return write_all(folder, files)
    header = "imagesource:GoogleEarth\ngsd:0.28\n"
    files = {
        f"{image}.txt": header + "".join(_words(*_ring(box), label, 0) for label, box in _on(image))
        for image in IMAGES
    }
    return write_all(folder, files)


def packed(kind):
    """A writer of VOC's files in an archive of one of `shutil`'s kinds."""

    def archive(folder, scored=False):
        inner = voc(folder.with_name(f"{folder.name}-unpacked"), scored)
        return Path(shutil.make_archive(folder / "voc", kind, inner))

    archive.__name__ = kind
    return archive


# Each writer, and the format that it should be recognised as.
WRITERS = {
    coco: "coco",
    coco_results: "coco",
    coco_lines: "coco",
    voc: "voc",
    comp4: "voc",
    text: "text",
    yolo: "yolo",
    yolo_dataset: "yolo",
    cvat: "cvat",
    labelme: "labelme",
    labelstudio: "labelstudio",
    openimages: "openimages",
    table: "table",
    objects_per_image: "json",
    lists_per_image: "json",
}
# These give a warning, or have classes of their own.
PRESETS = {kitti: "kitti", visdrone: "visdrone", dota: "dota"}


def stop_of(call, *arguments, **options):
    """The code and the message with which a run stops on evidence."""
    with pytest.raises(hm.InputError) as caught:
        call(*arguments, **options)
    return {caught.value.code: str(caught.value)}


def decided(result):
    return result.to_dict(details=False)["settings"]["decided"]
