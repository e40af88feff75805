"""Makes the example label maps: drawn streets, and the output of two simulated segmenters.

No real model or photograph is involved. Run `python examples/simulate_segmentation.py [FOLDER]`.
"""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

WIDTH, HEIGHT, IMAGES, IGNORED = 320, 200, 16, 255
COLOURS = {
    "sky": (150, 195, 235),
    "building": (175, 150, 130),
    "tree": (70, 135, 75),
    "road": (85, 85, 95),
    "pavement": (150, 150, 155),
    "car": (200, 60, 50),
    "person": (240, 200, 60),
}
CLASSES = list(COLOURS)
LOOKALIKES = {"pavement": "road", "tree": "building", "person": "pavement", "car": "road"}


def street(rng):
    """From back to front: each thing's class, its kind of shape, and its points."""
    horizon, middle = rng.uniform(85, 115), rng.uniform(120, 200)
    things = []
    for left in range(0, WIDTH, 55):
        top = horizon - rng.uniform(15, 75)
        things.append(("building", "rectangle", [(left, top), (left + 50, horizon)]))
    things.append(("pavement", "rectangle", [(0, horizon), (WIDTH, HEIGHT)]))
    road = [(middle - 25, horizon), (middle + 25, horizon), (middle + 150, HEIGHT)]
    things.append(("road", "polygon", [*road, (middle - 150, HEIGHT)]))
    for name, shape, most, (width, height), (across, down) in (
        ("tree", "ellipse", 3, (40, 52), (150, 5)),
        ("car", "rectangle", 2, (46, 26), (35, 70)),
        ("person", "ellipse", 3, (10, 28), (140, 45)),
    ):
        for _ in range(rng.randint(1, most)):
            x, y = middle + rng.uniform(-across, across), horizon + rng.uniform(down / 3, down)
            things.append((name, shape, [(x - width / 2, y - height), (x + width / 2, y)]))
    return things


def predict(rng, things, light, skill):
    """Borders move, night is hard, and some classes look alike, wholly or in a patch."""
    ease = skill - 0.2 * (light == "night")
    for name, shape, points in things:
        dx, dy = (rng.gauss(0, 7 * (1 - ease)) for _ in range(2))
        is_confused = name in LOOKALIKES and name != "pavement" and rng.random() > ease + 0.1
        yield (
            LOOKALIKES[name] if is_confused else name,
            shape,
            [(x + dx, y + dy) for x, y in points],
        )
        if name == "pavement" and rng.random() > ease - 0.4:
            x, y = rng.uniform(0, WIDTH - 70), points[0][1] + rng.uniform(5, 30)
            yield "road", "ellipse", [(x, y), (x + 70, y + 35)]


def draw(things, mode, fill_of):
    picture = Image.new(mode, (WIDTH, HEIGHT), fill_of("sky"))
    for name, shape, points in things:
        getattr(ImageDraw.Draw(picture), shape)(points, fill_of(name))
    return picture


def label_map(things):
    labels = draw(things, "P", CLASSES.index)
    palette = [channel for colour in COLOURS.values() for channel in colour]
    labels.putpalette(palette + [0] * (768 - len(palette)))
    return labels


def main(folder):
    rng = random.Random(3)
    rows = ["file_name,light"]
    for number in range(1, IMAGES + 1):
        light, name, things = rng.choice(["day", "day", "night"]), f"{number:02}.png", street(rng)
        rows.append(f"{name},{light}")

        def shade(label, light=light):
            brightness = rng.uniform(0.8, 1) * (1 if light == "day" else 0.45)
            return tuple(int(channel * brightness) for channel in COLOURS[label])

        pictures = {"images": draw(things, "RGB", shade), "truth": label_map(things)}
        # The bonnet of the car that holds the camera is not labelled.
        for side, fill in (("images", (20, 20, 25)), ("truth", IGNORED)):
            ImageDraw.Draw(pictures[side]).ellipse((40, HEIGHT - 12, 280, HEIGHT + 30), fill)
        for model, skill in (("predictions", 0.85), ("baseline", 0.68)):
            pictures[model] = label_map(predict(rng, things, light, skill))
        for side, picture in pictures.items():
            (folder / side).mkdir(parents=True, exist_ok=True)
            picture.save(folder / side / name, optimize=side == "images")
    for name, lines in (("names.txt", CLASSES), ("images.csv", rows)):
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "segmentation")
