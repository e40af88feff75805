"""Makes the example volumes: drawn abdomens in nnU-Net's layout, and two simulated segmenters.

No real model or scan is involved. Run `python examples/simulate_volumes.py [FOLDER]`.
"""

import json
import sys
from pathlib import Path

import nibabel
import numpy as np

SHAPE, CASES = (112, 88, 20), 12
# Centre, radii and CT value. Lengths are mm toward the right, the front and the head.
ORGANS = {
    "liver": ((62, 12, 8), (62, 52, 48), 90),
    "spleen": ((-92, -26, 14), (26, 32, 30), 120),
    "kidney": ((-48, -50, -18), (20, 22, 30), 180),
    "tumour": ((66, 18, 8), (14, 12, 14), 30),
}
BODY = ((0, 0, 0), (150, 112, 900), 0), ((0, -72, 0), (17, 17, 900), 320)


def draw(shapes, affine, outside=0):
    """Fill ellipsoids, each with its value. A later one covers an earlier one."""
    points = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(SHAPE), 0, -1))
    volume = np.full(SHAPE, outside, np.int16)
    for centre, radii, value in shapes:
        volume[(((points - centre) / radii) ** 2).sum(-1) < 1] = value
    return volume


def vary(random, shapes, shift, stretch):
    return [
        (centre + random.normal(0, shift, 3), radii * random.normal(1, stretch, 3), value)
        for centre, radii, value in shapes
    ]


def predict(random, organs, error):
    """Borders move, tumours are sometimes missed, and a speck of spleen may lie far off."""
    found = [one for one in organs if one[2] < 4 or random.random() > error / 12]
    speck = [((-20, 70, 0), np.array([12, 12, 12]), 2)] * (random.random() < error / 12)
    return vary(random, found + speck, error, error / 40)


def main(folder):
    random = np.random.default_rng(1)
    usual = [(*np.array(one[:2]), label) for label, one in enumerate(ORGANS.values(), 1)]
    values = [value for _centre, _radii, value in ORGANS.values()]
    for case in range(1, CASES + 1):
        spacing = np.array([3, 3, random.choice([5, 6])])
        affine = nibabel.affines.from_matvec(np.diag(spacing), -spacing * SHAPE / 2)
        organs = vary(random, usual[: 3 + (random.random() < 0.8)], 4, 0.1)
        tissues = [*BODY, *((centre, radii, values[label - 1]) for centre, radii, label in organs)]
        volumes = {f"imagesTs/case_{case:02}_0000": draw(tissues, affine, -1000)}
        sides = {"labelsTs": organs}
        sides["predictions"], sides["baseline"] = (predict(random, organs, one) for one in (2, 3.5))
        for side, shapes in sides.items():
            volumes[f"{side}/case_{case:02}"] = draw(shapes, affine).astype(np.uint8)
        for name, volume in volumes.items():
            (path := folder / f"{name}.nii.gz").parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(volume, affine), path)
    labels = {name: label for label, name in enumerate(["background", *ORGANS])}
    regions = {"whole liver": ["liver", "tumour"], "tumour": ["tumour"]}
    for name, document in (("dataset.json", {"labels": labels}), ("regions.json", regions)):
        (folder / name).write_text(json.dumps(document) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "volumes")
