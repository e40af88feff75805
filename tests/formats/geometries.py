"""A rotated box, a mask and a pose, each written in every format that holds it."""

import base64
import io
import math

import numpy as np
from PIL import Image

import hitmiss as hm
from tests.formats.helpers import SIZE, cvat_xml, region

# 50 by 25 about (100, 50), turned clockwise by the angle of a 3-4-5 triangle.
RADIANS = math.atan2(3, 4)
DEGREES = math.degrees(RADIANS)
RING = np.array([[87.5, 25], [127.5, 55], [112.5, 75], [72.5, 45]])
TRIANGLE = np.array([[20.0, 10], [120, 20], [40, 90]])
JOINTS = np.array([[60.0, 30], [100, 50], [140, 70], [80, 60]])


def words(*numbers):
    return " ".join(map(str, np.concatenate([np.ravel(part) for part in numbers]).tolist()))


def task(*regions):
    return [{"data": {"image": "a.jpg"}, "annotations": [{"result": list(regions)}]}]


def labelme(*shapes):
    size = {"imageWidth": SIZE[0], "imageHeight": SIZE[1]}
    return {"shapes": [{"label": "cat", **shape} for shape in shapes], **size}


def cvat_polygon(points, more=""):
    listed = ";".join(f"{x},{y}" for x, y in points)
    return f'<polygon label="cat" points="{listed}" {more}/>'


CVAT_CORNERS = 'xtl="75" ytl="37.5" xbr="125" ybr="62.5"'
ROBNDBOX = f"<robndbox><cx>100</cx><cy>50</cy><w>50</w><h>25</h><angle>{RADIANS}</angle></robndbox>"
NAMED_CORNERS = dict(
    zip([axis + corner for corner in "1234" for axis in "xy"], RING.ravel(), strict=True)
)
ROTATED = {
    "yolo/a.txt": f"0 {words(RING / SIZE)}",
    "dota/a.txt": f"{words(RING)} cat 0",
    "cvat/a.xml": cvat_xml({"a.jpg": f'<box label="cat" {CVAT_CORNERS} rotation="{DEGREES}"/>'}),
    "rolabelimg/a.xml": f"<annotation><object><name>cat</name>{ROBNDBOX}</object></annotation>",
    "anylabeling/a.json": labelme({"shape_type": "rotation", "points": RING.tolist()}),
    "quadrilateral/a.json": labelme({"shape_type": "quadrilateral", "points": RING.tolist()}),
    "labelstudio/a.json": task(
        region(x=43.75, y=25, width=25, height=25, rotation=DEGREES, rectanglelabels=["cat"])
    ),
    "to_json/a.json": [{"name": "cat", "box": NAMED_CORNERS}],
    "corners/t.csv": f"image class {' '.join(NAMED_CORNERS)}\na cat {words(RING)}",
    "poly/t.csv": f"image,class,poly\na,cat,{words(RING)}",
    "degrees/t.csv": f"image,class,x1,y1,x2,y2,angle_deg\na,cat,75,37.5,125,62.5,{DEGREES}",
    "radians/t.csv": f"image,class,cx,cy,w,h,radians\na,cat,100,50,50,25,{RADIANS}",
}
MASKS = {
    "yolo/a.txt": f"0 {words(TRIANGLE / SIZE)}",
    "cvat/a.xml": cvat_xml({"a.jpg": cvat_polygon(TRIANGLE)}),
    "labelme/a.json": labelme({"points": TRIANGLE.tolist()}),
    "labelstudio/a.json": task(
        region("polygonlabels", points=(100 * TRIANGLE / SIZE).tolist(), polygonlabels=["cat"])
    ),
    "to_json/a.json": [
        {
            "name": "cat",
            "bbox": [20, 10, 100, 80],
            "segments": dict(zip("xy", TRIANGLE.T.tolist(), strict=True)),
        }
    ],
    "roboflow/a.json": [
        {
            "class": "cat",
            "bbox": [20, 10, 100, 80],
            "points": [{"x": x, "y": y} for x, y in TRIANGLE],
        }
    ],
    "table/t.csv": f'image,class,bbox,mask\na,cat,20 10 100 80,"{[TRIANGLE.ravel().tolist()]}"',
}
SEEN = np.column_stack([JOINTS / SIZE, [2] * 4])
POSES = {
    "flags/a.txt": f"0 .5 .5 .4 .4 {words(SEEN)}",
    "points/a.txt": f"0 .5 .5 .4 .4 {words(JOINTS / SIZE)}",
    "to_json/a.json": [
        {
            "name": "cat",
            "bbox": [60, 30, 80, 40],
            "keypoints": dict(zip("xy", JOINTS.T.tolist(), strict=True)),
        }
    ],
    "table/t.csv": f'image,class,bbox,keypoints\na,cat,60 30 80 40,"{JOINTS.tolist()}"',
}
SOURCES = {"rotated": ROTATED, "mask": MASKS, "keypoints": POSES}
CASES = [(geometry, name) for geometry, files in SOURCES.items() for name in files]


def predicted(geometry):
    shapes = {
        "rotated": {"boxes": [RING.ravel()], "box_format": "xyxyxyxy"},
        "mask": {"masks": [[TRIANGLE.ravel().tolist()]]},
        "keypoints": {"keypoints": [JOINTS]},
    }
    return hm.Boxes(images=["a"], labels=["cat"], scores=[0.9], **shapes[geometry])


def as_png(pixels):
    Image.fromarray(np.array(pixels, np.uint8)).save(png := io.BytesIO(), "PNG")
    return base64.b64encode(png.getvalue()).decode()
