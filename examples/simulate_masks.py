"""Makes example masks: drawn shapes, and two simulated models whose edges are sharp or coarse.

No real model or photograph is involved. Run `python examples/simulate_masks.py [FOLDER]`.
"""

import json
import math
import random
import sys
from pathlib import Path

WIDTH, HEIGHT, IMAGES, CORNERS = 400, 300, 12, 24
LOBES = {"leaf": 2, "clover": 3}


def outline(centre, radius, lobes, turn, depth=0.25):
    numbers = []
    for corner in range(CORNERS):
        angle = 2 * math.pi * corner / CORNERS
        reach = radius * (1 + depth * math.cos(lobes * (angle - turn)))
        numbers += centre[0] + reach * math.cos(angle), centre[1] + reach * math.sin(angle)
    return [[round(number, 1) for number in numbers]]


def main(folder):
    rng, annotations, models = random.Random(3), [], {"sharp": [], "coarse": []}
    for image in range(1, IMAGES + 1):
        for centre in ((100, 150), (300, 150)):
            label, lobes = rng.choice(list(enumerate(LOBES.values(), 1)))
            radius, turn = rng.uniform(20, 78), rng.uniform(0, math.pi)
            place = {"image_id": image, "category_id": label}
            true = outline(centre, radius, lobes, turn)
            annotations.append({"id": len(annotations) + 1, **place, "segmentation": true})
            # A coarse model finds the object as well, but rounds its lobes off.
            for found, depth in zip(models.values(), (0.24, 0.14), strict=True):
                moved = [value + rng.gauss(0, 1) for value in centre]
                mask, score = outline(moved, radius, lobes, turn, depth), rng.betavariate(6, 2)
                found.append({**place, "score": round(score, 3), "segmentation": mask})
    truth = {
        "info": {"description": "Simulated by examples/simulate_masks.py"},
        "images": [{"id": n, "width": WIDTH, "height": HEIGHT} for n in range(1, IMAGES + 1)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(LOBES, 1)],
        "annotations": annotations,
    }
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    for stem, content in {"truth": truth, **models}.items():
        text = json.dumps(content).replace("}, {", "},\n{") + "\n"
        (folder / "masks" / f"{stem}.json").write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
