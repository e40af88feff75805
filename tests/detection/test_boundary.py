import json
import pickle

import numpy as np
import pytest

import hitmiss as hm
from tests.detection.helpers import seeds
from tests.detection.shape_oracle import assert_matrix_identities, document, evaluate
from tests.detection.test_masks import pixels_of, random_polygons, rle_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SQUARE = [[10, 10, 90, 10, 90, 90, 10, 90]]
MOVED = [[12, 10, 92, 10, 92, 90, 12, 90]]


def band(pixels):
    height, width = pixels.shape
    reach = max(round(0.02 * (height**2 + width**2) ** 0.5), 1)
    padded, inner = np.pad(pixels, reach), pixels.copy()
    for y in range(2 * reach + 1):
        for x in range(2 * reach + 1):
            inner &= padded[y : y + height, x : x + width]
    return pixels & ~inner


def boundary_iou(first, second):
    pairs = (first, second), (band(first), band(second))
    return min((one & other).sum() / (one | other).sum() for one, other in pairs)


@pytest.mark.parametrize("seed", seeds(20, 3))
def test_the_overlap_equals_a_plain_loop(tmp_path, seed):
    """On images of several sizes, with holes, and with masks that fill whole columns."""
    rng = np.random.default_rng(seed)
    images, annotations, results, expected = {}, [], [], {}
    for image, size in enumerate([(3, 200), (75, 100), *rng.integers(4, 260, (14, 2)).tolist()]):
        polygons = random_polygons(rng, *size)
        true = pixels_of(polygons, *size).astype(bool)
        is_inverse = rng.random() < 0.4 or not true.any()
        true = ~true if is_inverse else true
        found = np.roll(true, rng.integers(-1, 2, 2), (0, 1)) & (rng.random(true.shape) > 0.001)
        place, images[image] = {"image_id": image, "category_id": 1}, size
        annotations.append(place | {"segmentation": rle_of(true) if is_inverse else polygons})
        results.append(place | {"segmentation": rle_of(found), "score": 0.9})
        if true.any() and (iou := boundary_iou(true, found)) >= 0.1:
            expected[image] = iou
    result = evaluate(
        tmp_path, document(images, annotations), results, geometry="boundary", iou=0.1
    )
    rows = result.outcomes()
    hits = zip(rows["image"], rows["outcome"], rows["iou"], strict=True)
    assert len(expected) > 8
    assert {image: iou for image, outcome, iou in hits if outcome == "hit"} == expected
    assert_matrix_identities(result)


@pytest.mark.parametrize(
    ("results", "stored"),
    [
        ("masks-blood/results.json", "expected.json"),
        ("coco-100/simulated_masks.json", "expected_masks.json"),
    ],
)
def test_the_summary_equals_the_reference(data, cli, tmp_path, results, stored):
    folder, path = (data / results).parent, tmp_path / "results.json"
    records = json.loads((data / results).read_bytes())
    path.write_text(
        json.dumps([{k: v for k, v in each.items() if k != "bbox"} for each in records])
    )
    flags = "--geometry", "boundary", "--json", "-"
    report = cli("detection", folder / "truth.json", path, *flags).json
    expected = json.loads((folder / stored).read_bytes())[
        "boundary 0.02, bbox removed from results"
    ]
    assert list(report["summary"].values()) == pytest.approx(list(expected.values()), abs=1e-6)
    assert report["settings"]["geometry"] == "boundary"


def sides(**options):
    truth = hm.Boxes(images=["a"], labels=["cell"], masks=[SQUARE])
    found = hm.Boxes(images=["a"], labels=["cell"], masks=[MOVED], scores=[0.9])
    return hm.evaluate_detection(truth, found, **options)


def test_it_is_scored_only_when_asked_for():
    assert sides(image_size="100x100").summary["ap"] == pytest.approx(1)
    assert sides(image_size="100x100", geometry="boundary").summary["ap"] == pytest.approx(0.1)


def test_an_image_of_unknown_size_is_refused():
    with pytest.raises(hm.InputError, match="image_size"):
        sides(geometry="boundary")


def test_an_accumulator_gives_the_same_and_merges_only_with_its_like():
    accumulator = hm.DetectionAccumulator(geometry="boundary")
    true, found = ({"labels": ["cell"], "masks": [pixels_of(m, 100, 100)]} for m in (SQUARE, MOVED))
    accumulator.update(targets=[true], predictions=[found | {"scores": [0.9]}])
    result = pickle.loads(pickle.dumps(accumulator)).compute()
    assert result.summary["ap"] == sides(image_size="100x100", geometry="boundary").summary["ap"]
    with pytest.raises(hm.InputError, match="geometry"):
        accumulator.merge(hm.DetectionAccumulator(geometry="mask"))
