"""Makes the example data: drawn shapes, and the output of two simulated detectors.

No real model or photograph is involved. Run `python examples/simulate.py [FOLDER]`.
"""

import json
import math
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

WIDTH, HEIGHT, IMAGES = 400, 300, 60
CORNERS = {"circle": 48, "hexagon": 6, "square": 4, "triangle": 3, "star": 10}
CLASSES = list(CORNERS)
SHARES = [5, 3, 4, 3, 1.5]
LOOKALIKES = {"circle": "hexagon", "hexagon": "circle", "star": "triangle"}
COLOURS = [(230, 159, 0), (86, 180, 233), (0, 158, 115), (213, 94, 0), (204, 121, 167)]
BACKDROPS = {"day": (232, 236, 240), "night": (38, 44, 60)}


def outline(name, centre, radius, turn):
    corners = CORNERS[name]
    radii = [radius * (0.45 if name == "star" and index % 2 else 1) for index in range(corners)]
    angles = [turn + 2 * math.pi * index / corners for index in range(corners)]
    return [
        (centre[0] + reach * math.cos(angle), centre[1] + reach * math.sin(angle))
        for reach, angle in zip(radii, angles, strict=True)
    ]


def draw_scene(rng, light):
    """A picture, and the class and xywh box of each shape in it."""
    picture = Image.new("RGB", (2 * WIDTH, 2 * HEIGHT), BACKDROPS[light])
    shapes, circles = [], []
    for name in rng.choices(CLASSES, SHARES, k=rng.randint(3, 8)):
        radius = 11 + 60 * rng.random() ** 2
        centre = (rng.uniform(radius, WIDTH - radius), rng.uniform(radius, HEIGHT - radius))
        if any(math.dist(centre, other) < 0.8 * (radius + reach) for other, reach in circles):
            continue
        circles.append((centre, radius))
        points = outline(name, centre, radius, rng.uniform(0, math.pi))
        colour = tuple(
            int(channel * (1 if light == "day" else 0.6)) for channel in rng.choice(COLOURS)
        )
        ImageDraw.Draw(picture).polygon([(2 * x, 2 * y) for x, y in points], colour)
        xs, ys = zip(*points, strict=True)
        shapes.append((name, [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]))
    return picture.reduce(2), shapes


def detect(rng, shapes, light, skill):
    """Class, box and score. Small shapes and night are hard, and some classes look alike."""
    for name, box in shapes:
        ease = skill - 0.2 * (light == "night") - 0.2 * (box[2] < 32)
        if rng.random() > ease + 0.12:
            continue
        confused = name in LOOKALIKES and rng.random() > ease + 0.05
        score = rng.betavariate(3, 3) if confused else rng.betavariate(7 * ease, 1.6)
        yield LOOKALIKES[name] if confused else name, shake(rng, box, 0.11 - 0.08 * ease), score
        if rng.random() < 0.3:
            yield name, shake(rng, box, 0.16), score * rng.betavariate(1.5, 3)
    for _ in range(rng.randint(1, 4)):
        side = rng.uniform(20, 80)
        box = [rng.uniform(0, WIDTH - side), rng.uniform(0, HEIGHT - side), side, side]
        yield rng.choice(CLASSES), box, rng.betavariate(1, 7)


def shake(rng, box, noise):
    return [value + rng.gauss(0, noise) * box[2 + index % 2] for index, value in enumerate(box)]


def record(image, name, box, **more):
    bbox = [round(value, 1) for value in box]
    return {"image_id": image, "category_id": CLASSES.index(name) + 1, "bbox": bbox, **more}


def main(folder):
    rng = random.Random(7)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    images, annotations, models = [], [], {"predictions": [], "baseline": []}
    for image in range(1, IMAGES + 1):
        light, file_name = rng.choices(list(BACKDROPS), [2, 1])[0], f"{image:03}.png"
        picture, shapes = draw_scene(rng, light)
        picture.save(folder / "images" / file_name, optimize=True)
        images.append(
            {"id": image, "file_name": file_name, "width": WIDTH, "height": HEIGHT, "light": light}
        )
        for name, box in shapes:
            truth = record(image, name, box, id=len(annotations) + 1, iscrowd=0)
            annotations.append({**truth, "area": round(box[2] * box[3], 1)})
        for found, skill in zip(models.values(), (0.88, 0.76), strict=True):
            for name, box, score in detect(rng, shapes, light, skill):
                found.append(record(image, name, box, score=round(score, 4)))
    truth = {
        "info": {"description": "Simulated by examples/simulate.py"},
        "images": images,
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)],
        "annotations": annotations,
    }
    for stem, content in {"truth": truth, **models}.items():
        text = json.dumps(content).replace("}, {", "},\n{") + "\n"
        (folder / f"{stem}.json").write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
