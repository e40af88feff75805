"""Makes the example's panoptic files: drawn streets, and two simulated segmenters' output.

No real model or photograph is involved. Run `python examples/simulate_panoptic.py [FOLDER]`.
"""

import json
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw
from simulate_segmentation import CLASSES, COLOURS, HEIGHT, WIDTH, draw, predict, street

IMAGES, THINGS = 10, ("tree", "car", "person")


def segments(shapes, path):
    """Give each thing an id of its own, and each class of stuff one for all its parts."""
    ids, class_of = Image.new("RGB", (WIDTH, HEIGHT), (1, 0, 0)), {1: 1}
    for number, (name, shape, points) in enumerate(shapes, 100):
        category = CLASSES.index(name) + 1
        segment = number if name in THINGS else category
        class_of[segment] = category
        getattr(ImageDraw.Draw(ids), shape)(points, (segment, 0, 0))
    path.parent.mkdir(parents=True, exist_ok=True)
    ids.save(path)
    visible = sorted((colour[0], area) for area, colour in ids.getcolors())
    return [
        {"id": one, "category_id": class_of[one], "iscrowd": 0, "area": area}
        for one, area in visible
    ]


def main(folder):
    rng = random.Random(5)
    documents = {side: {"annotations": []} for side in ("truth", "predictions", "baseline")}
    documents["truth"]["images"] = []
    documents["truth"]["categories"] = [
        {"id": number, "name": name, "isthing": int(name in THINGS)}
        for number, name in enumerate(CLASSES, 1)
    ]
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number in range(1, IMAGES + 1):
        light, name, shapes = rng.choice(["day", "night"]), f"{number:02}.png", street(rng)
        documents["truth"]["images"].append({"id": number, "file_name": name, "light": light})

        def shade(label, light=light):
            brightness = rng.uniform(0.8, 1) * (1 if light == "day" else 0.45)
            return tuple(int(channel * brightness) for channel in COLOURS[label])

        draw(shapes, "RGB", shade).save(folder / "images" / name, optimize=True)
        sides = {"truth": shapes}
        for model, skill in (("predictions", 0.88), ("baseline", 0.68)):
            sides[model] = [
                (rng.choice(THINGS) if label in THINGS and rng.random() > skill else label, *rest)
                for label, *rest in predict(rng, shapes, light, skill)
            ]
        for side, drawn in sides.items():
            listed = segments(drawn, folder / side / name)
            row = {"image_id": number, "file_name": name, "segments_info": listed}
            documents[side]["annotations"].append(row)
    for side, document in documents.items():
        text = json.dumps(document, separators=(",", ":")) + "\n"
        (folder / f"{side}.json").write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "panoptic")
