import json
import tracemalloc

import numpy as np
import pytest
from pycocotools import mask as reference

import hitmiss as hm
from hitmiss.geometry import masks as column
from hitmiss.geometry import rle as strings
from hitmiss.geometry.masks import Masks
from tests.detection.helpers import seeds
from tests.detection.oracle import as_stats
from tests.detection.shape_oracle import (
    assert_matrix_identities,
    document,
    evaluate,
    pycocotools_stats,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SQUARE = [[2, 2, 8, 2, 8, 8, 2, 8]]


def random_polygons(rng, width, height):
    """Crossing and in several parts, partly off the image, and on a grid so that steps tie."""
    step = rng.choice([1, 0.5, 0.1, 0.01])
    rings = []
    for _ in range(rng.choice([1, 1, 2, 3])):
        centre, reach = rng.random(2) * (width, height), rng.choice([0.1, 0.4, 0.9]) * width
        points = centre + rng.uniform(-reach, reach, (rng.integers(3, 9), 2))
        rings.append(((points / step).round() * step).ravel().tolist())
    return rings


def pixels_of(polygons, width, height):
    return reference.decode(reference.merge(reference.frPyObjects(polygons, height, width)))


def rle_of(pixels):
    rle = reference.encode(np.asfortranarray(pixels, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def plain_counts(pixels):
    edges = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=0))
    return {"size": pixels.shape, "counts": np.diff(edges, prepend=0, append=pixels.size).tolist()}


def random_documents(seed, with_boxes):
    rng = np.random.default_rng(seed)
    images = {key: tuple(rng.integers(20, 220, 2).tolist()) for key in (3, 1, 8)}
    annotations, results = [], []
    for _ in range(14):
        image = int(rng.choice(list(images)))
        polygons, is_crowd = random_polygons(rng, *images[image]), rng.random() < 0.15
        pixels, place = pixels_of(polygons, *images[image]), {"image_id": image}
        annotations.append(
            place
            | {
                "category_id": int(rng.integers(1, 3)),
                "area": int(pixels.sum()),
                "bbox": [0, 0, 9, 9],
            }
            | {
                "segmentation": plain_counts(pixels) if is_crowd else polygons,
                "iscrowd": int(is_crowd),
            }
        )
        for _ in range(rng.integers(4)):
            moved = np.roll(pixels, rng.integers(-3, 4, 2), (0, 1)) * (rng.random() > 0.08)
            label = annotations[-1]["category_id"] if rng.random() < 0.8 else 1
            rle = rle_of(moved)
            box = {"bbox": (reference.toBbox(rle) + 0.5).tolist()} if with_boxes else {}
            score = rng.integers(1, 9) / 9
            results.append(
                place | box | {"category_id": label, "segmentation": rle, "score": score}
            )
    return document(images, annotations), results


@pytest.mark.parametrize("seed", seeds(40, quick=2))
def test_figures_equal_pycocotools_bit_for_bit(tmp_path, monkeypatch, seed):
    if seed % 3 == 0:
        monkeypatch.setattr(column, "_BLOCK", 300)
    truth, results = random_documents(seed, with_boxes=seed % 2)
    result = evaluate(tmp_path, truth, results, geometry="mask")
    assert as_stats(result) == pycocotools_stats(truth, results, "segm")
    assert_matrix_identities(result)


@pytest.mark.parametrize("seed", seeds(5, quick=2))
def test_results_without_boxes_get_those_of_their_masks(tmp_path, seed):
    truth, results = random_documents(seed, with_boxes=False)
    for annotation, found in zip(truth["annotations"], results, strict=False):
        annotation["bbox"] = reference.toBbox(found["segmentation"]).tolist()
    result = evaluate(tmp_path, truth, results, geometry="box")
    assert as_stats(result) == pycocotools_stats(truth, results, "bbox")
    assert as_stats(evaluate(tmp_path, truth, results)) == pycocotools_stats(truth, results, "segm")


@pytest.mark.parametrize("seed", seeds(6, quick=2))
def test_polygons_cover_the_very_pixels_that_pycocotools_gives(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 90, (300, 2))
    polygons = [random_polygons(rng, *size) for size in sizes]
    expected = [pixels_of(rings, *size) for rings, size in zip(polygons, sizes, strict=True)]
    # Where pycocotools covers no pixel, the whole image must overlap nothing.
    masks = [rle_of(pixels if pixels.any() else 1 - pixels) for pixels in expected]
    columns = {"images": range(300), "labels": [1] * 300}
    sides = hm.Boxes(**columns, masks=polygons), hm.Boxes(**columns, masks=masks, scores=[1] * 300)
    hits = hm.evaluate_detection(*sides, geometry="mask", iou=1e-9).examples(truth=1, predicted=1)
    assert hits["image"].tolist() == [row for row, pixels in enumerate(expected) if pixels.any()]
    assert (hits["iou"] == 1).all()


@pytest.mark.parametrize("seed", seeds(4, quick=2))
def test_arrays_strings_bounds_and_outlines_agree(seed):
    rng = np.random.default_rng(seed)
    arrays = [rng.random(rng.integers(3, 12, 2)) < share for share in rng.random(60) * 1.2 - 0.1]
    masks = Masks.of(arrays, str)
    assert masks.areas().tolist() == [array.sum() for array in arrays]
    for row, array in enumerate(arrays):
        x, y, width, height = reference.toBbox(rle_of(array))
        assert masks.bounds()[row].tolist() == [x, y, x + width, y + height]
        ours = {"size": array.shape, "counts": masks.encoded[row]}
        assert (reference.decode(ours) == array).all()
        filled = np.zeros(array.shape, np.uint8)
        for ring in masks.outline(row).rings:
            filled ^= pixels_of([ring.ravel().tolist()], *array.shape[::-1])
        assert (filled == array).all()


def test_long_counts_survive_a_string():
    counts = np.array([0, 1, 1_900_000_000, 33, 2, 90_000_000, 15, 16, 0, 17])
    assert strings.decode([strings.encode(counts)] * 2).pairs.ravel().tolist() == [*counts] * 2


def test_every_way_to_hold_a_mask_gives_the_same():
    pixels = pixels_of(SQUARE, 12, 10)
    truth = hm.Boxes(images=[1], labels=[1], masks=[SQUARE])
    soft = np.where(pixels, 0.51, 0.5)[None, None]
    points = np.reshape(SQUARE, (4, 2))
    for masks in (
        *([mask] for mask in (rle_of(pixels), plain_counts(pixels), pixels * 255, SQUARE[0])),
        *([reference.encode(pixels)], pixels[None] > 0, soft, [points], [points.tolist()]),
    ):
        found = hm.Boxes(images=[1], labels=[1], masks=masks, scores=[0.9])
        assert hm.evaluate_detection(truth, found, geometry="mask").outcomes()["iou"] == [1]


def test_polygons_in_0_1_take_the_size_of_the_other_sides_masks():
    truth = hm.Boxes(images=[1], labels=[1], masks=[np.divide(SQUARE[0], 10)], box_format="xyxyn")
    found = hm.Boxes(images=[1], labels=[1], masks=[pixels_of(SQUARE, 10, 10)], scores=[0.9])
    assert hm.evaluate_detection(truth, found, geometry="mask").outcomes()["iou"] == [1]
    found = hm.Boxes(images=[1], labels=[1], masks=[SQUARE], scores=[0.9])
    with pytest.raises(hm.InputError, match=r"1 image.*image_size="):
        hm.evaluate_detection(truth, found, geometry="mask")


def one_image(*segmentations, size=(12, 10)):
    record = {"image_id": 1, "category_id": 1, "bbox": [2, 2, 6, 6]}
    truth = document({1: size}, [record | {"segmentation": SQUARE}])
    return truth, [record | {"segmentation": each, "score": 0.9} for each in segmentations]


def test_an_object_without_an_outline_counts_as_its_box(tmp_path):
    result = evaluate(
        tmp_path, *one_image([], [[0, 0, 1, 0, 1, 1]], [[1, 1, 5, 5]]), geometry="mask"
    )
    assert result.outcomes()["iou"][0] == 1
    assert "2 objects" in {each.code: each.message for each in result.warnings}["missing-outline"]


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ({"size": [10, 12], "counts": "f0 6"}, "`counts`"),
        ({"size": [10, 12], "counts": "6f"}, "`counts`"),
        ({"size": [10, 12], "counts": "猫"}, "`counts`"),
        ({"size": [10, 12], "counts": ""}, "`counts`"),
        ({"size": [10, 12], "counts": "m3K"}, "`counts`"),
        ({"size": [10, 12], "counts": "oooooooooo0"}, "`counts`"),
        ({"size": [10, 12], "counts": "55"}, " 10 pixels.*120"),
        ({"size": [10, 12], "counts": [100, 30]}, "130 pixels.*120"),
        ({"size": [10, 12], "counts": [130, -10]}, "`counts`"),
        ({"size": [12, 10], "counts": [100, 20]}, "10x12.*12x10"),
        ({"size": [50_000, 50_000], "counts": "0"}, "2,000,000,000 pixels"),
        ([[0, 0, 5, 0, 5, 5, 1]], "7 coordinates"),
        ([[0, 0, 5, 0, 5, float("nan")]], "NaN"),
    ],
)
def test_a_bad_mask_is_one_error_that_names_its_record(tmp_path, segmentation, cause):
    sound = rle_of(pixels_of(SQUARE, 12, 10))
    truth, results = one_image(sound, sound, segmentation, sound)
    # No truth is of this class, so matching alone would never look at the mask.
    results[2]["category_id"] = 2
    with pytest.raises(hm.InputError, match=f"results.json, record 3: .*{cause}"):
        evaluate(tmp_path, truth, results, geometry="mask")


def test_a_side_without_masks_is_an_error(tmp_path):
    with pytest.raises(hm.InputError, match=r"results\.json.*masks"):
        evaluate(tmp_path, *one_image(None), geometry="mask")
    assert evaluate(tmp_path, *one_image(), geometry="mask").summary["ap"] == 0


def test_logits_and_label_maps_are_no_masks():
    for pixels in ([[-3.0, 0.3, 2]], [[0, 1, 2]]):
        with pytest.raises(hm.InputError, match=r"masks, index 0.* to 2"):
            hm.Boxes(images=[1], labels=[1], masks=[np.array(pixels)])


def test_a_huge_image_costs_only_its_runs(tmp_path):
    side = 20_000
    truth, results = one_image(
        {"size": [side, side], "counts": [0, side * side]}, size=(side, side)
    )
    truth["annotations"][0]["segmentation"] = [[0, 0, side, 0, side, 15_000, 0, 15_000]]
    tracemalloc.start()
    result = evaluate(tmp_path, truth, results, geometry="mask")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.outcomes()["iou"] == [0.75]
    assert peak < 20e6


@pytest.mark.parametrize("counts", ["", "5~", "55", "0O"])
def test_a_damaged_string_is_named_once_a_figure_depends_on_it(tmp_path, counts):
    images = dict.fromkeys(range(5), (10, 10))
    truth = document(images, [{"image_id": 0, "category_id": 1, "segmentation": SQUARE}])
    sound = {"category_id": 1, "bbox": [2, 2, 6, 6], "score": 0.9}
    sound["segmentation"] = rle_of(pixels_of(SQUARE, 10, 10))
    # The damaged one lies between those that are sampled for the order of their runs.
    results = [sound | {"image_id": min(number, 4)} for number in range(60)]
    damaged = {"segmentation": {"size": [10, 10], "counts": counts}}
    clean = evaluate(tmp_path, truth, results).summary["ap"]
    results[58] |= damaged
    result = evaluate(tmp_path, truth, results)
    assert result.summary["ap"] == clean
    with pytest.raises(hm.InputError, match=r"results\.json, record 59"):
        result.outcomes()
    results[58]["image_id"] = 0
    with pytest.raises(hm.InputError, match=r"results\.json, record 59"):
        evaluate(tmp_path, truth, results)


def with_a_damaged_false_alarm(folder, image=4):
    """No AP depends on record 59: its image has no object of its class."""
    objects = [{"image_id": key, "category_id": 1, "segmentation": SQUARE} for key in range(4)]
    sound = {"category_id": 1, "bbox": [2, 2, 6, 6], "score": 0.5}
    sound["segmentation"] = rle_of(pixels_of(SQUARE, 10, 10))
    results = [sound | {"image_id": min(number, 4)} for number in range(60)]
    results[58] |= {"image_id": image, "category_id": 2, "score": 0.9}
    results[58]["segmentation"] = {"size": [10, 10], "counts": "55"}
    paths = folder / "truth.json", folder / "results.json"
    paths[0].write_text(json.dumps(document(dict.fromkeys(range(5), (10, 10)), objects)))
    paths[1].write_text(json.dumps(results))
    return paths


@pytest.mark.parametrize(
    "flags",
    [
        ["--csv=new/tables"],
        ["--xlsx=new/tables.xlsx"],
        ["--html=new/page.html"],
        ["--weak-spots"],
        ["--label-issues"],
        ["--nms=0.5"],
        ["--nms=best"],
    ],
    ids=" ".join,
)
def test_a_damaged_string_that_is_met_late_leaves_no_output(tmp_path, cli, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    paths, earlier = with_a_damaged_false_alarm(tmp_path), tmp_path / "report.json"
    earlier.write_text("earlier")
    run = cli("detection", *paths, "--json", earlier, *flags)
    assert (run.code, run.out, run.err.count("record 59")) == (2, "", 1)
    assert set(tmp_path.iterdir()) == {*paths, earlier}
    assert earlier.read_text() == "earlier"


def test_a_damaged_string_does_not_switch_off_the_search_for_mix_ups(tmp_path):
    with pytest.raises(hm.InputError, match=r"results\.json, record 59"):
        hm.evaluate_detection(*with_a_damaged_false_alarm(tmp_path, image=0))


@pytest.mark.parametrize("size", [(64, 48), (48, 64), (50, 50)])
@pytest.mark.parametrize("box", [np.s_[5:30, 9:20], np.s_[7:8, 2:45], np.s_[2:45, 7:8]])
def test_rows_are_tried_for_any_mask_that_runs_along_them(size, box):
    pixels = np.zeros(size, bool)
    pixels[box] = True
    by_rows = plain_counts(pixels.T) | {"size": size}
    assert Masks.of([by_rows], str).layouts_to_try() == ("rle-rows",)


def test_rows_are_not_tried_where_they_would_shred_the_masks():
    pixels = np.zeros((480, 640), bool)
    pixels[100:200, 100:200] = True
    assert Masks.of([pixels], str).layouts_to_try() == ()


@pytest.mark.parametrize(("points", "given", "iou"), [(1, None, 1), (40_000, [2, 2, 6, 8], 0.75)])
def test_a_true_box_is_its_own_or_else_that_around_its_mask(tmp_path, points, given, iou):
    found = {"image_id": 1, "category_id": 1}
    true = found | {"segmentation": [SQUARE[0] + [2, 8] * points]}
    truth = document({1: (10, 10)}, [true | ({"bbox": given} if given else {})])
    result = evaluate(tmp_path, truth, [found | {"bbox": [2, 2, 6, 6], "score": 0.9}])
    assert result.outcomes()["iou"].tolist() == [iou]
