import re
from itertools import permutations

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.inputs.evidence import OUTCOMES, Outcome
from tests.detection.helpers import mentions
from tests.formats.helpers import stop_of, warnings_of, write, write_all

BOX_LAYOUTS = [layout + n for n in ("", "n") for layout in ("xyxy", "xywh", "cxcywh", "yxyx")]
SIZE = (640, 480)
NAMES = [f"class{label}" for label in range(8)]
STOPS = [code for code, outcome in OUTCOMES.items() if outcome is not Outcome.NOTE]


def random_boxes(generator, count, large=False):
    sides = generator.uniform(*((250, 420) if large else (20, 120)), (count, 2))
    return np.hstack([generator.uniform(0, 1, (count, 2)) * (SIZE - sides), sides])


def written_as(xywh, layout):
    start, sides = xywh[:, :2], xywh[:, 2:]
    pairs = {"xywh": (start, sides), "xyxy": (start, start + sides)}
    pairs["yxyx"] = start[:, ::-1], (start + sides)[:, ::-1]
    boxes = np.hstack(pairs.get(layout.removesuffix("n"), (start + sides / 2, sides)))
    return (
        boxes / ((SIZE[::-1] if layout == "yxyxn" else SIZE) * 2) if layout.endswith("n") else boxes
    )


class World:
    def __init__(self, seed=0, count=300, noise=3, large=False):
        self.generator = generator = np.random.default_rng(seed)
        self.images = np.arange(count) // 3
        self.labels = generator.integers(1, 7, count)
        self.true = random_boxes(generator, count, large)
        self.found = np.abs(self.true + generator.normal(0, noise, (count, 4)))
        self.scores = generator.uniform(0, 1, count)

    def truth(self, layout="xywh", read_as="xywh"):
        boxes = written_as(self.true, layout)
        columns = {"images": self.images, "labels": self.labels, "boxes": boxes}
        return hm.Boxes(**columns, box_format=read_as, names=NAMES)

    def predictions(self, layout="xywh", labels=None, read_as="xywh"):
        return hm.Boxes(
            images=self.images,
            labels=self.labels if labels is None else labels,
            boxes=written_as(self.found, layout),
            scores=self.scores,
            box_format=read_as,
        )


def alarms(*sides, **options):
    """The evidence that stops a run. Allowing it gives the same as warnings."""
    found = warnings_of(hm.evaluate_detection(*sides, allow=STOPS, **options))
    found = {code: message for code, message in found.items() if code in STOPS}
    if found:
        assert list(stop_of(hm.evaluate_detection, *sides, **options)) == list(found)[:1]
    return found


@pytest.mark.parametrize(
    ("actual", "read_as"),
    [pair for pair in permutations(BOX_LAYOUTS, 2) if not pair[1].startswith(("xyxy", "yxyx"))],
)
def test_every_wrong_layout_is_named(actual, read_as):
    world = World()
    found = alarms(world.truth(), world.predictions(actual, read_as=read_as), image_size=SIZE)
    assert list(found) == ["box-format"]
    assert f'box_format="{actual}"' in found["box-format"]


@pytest.mark.parametrize("protocol", ["coco", "voc"])
@pytest.mark.parametrize("layout", ["yxyx", "yxyxn"])
def test_y_first_boxes_give_the_figures_of_the_same_corners(layout, protocol):
    world, options = World(noise=8), {"protocol": protocol, "image_size": SIZE}

    def summaries(written):
        true, found = world.truth(written), world.predictions(written)
        return (
            hm.evaluate_detection(
                true, world.predictions(), truth_boxes=written, **options
            ).summary,
            hm.evaluate_detection(world.truth(), found, pred_boxes=written, **options).summary,
        )

    assert summaries(layout) == summaries(layout.replace("yxyx", "xyxy"))
    misread = alarms(world.truth(), world.predictions(layout, read_as="xyxy"), image_size=SIZE)
    assert f'"{layout}"' in misread["box-format"]


def test_the_truth_may_be_the_wrong_side():
    world = World()
    message = alarms(world.truth("xyxy"), world.predictions())["box-format"]
    assert mentions(message, 'box_format="xyxy"', "truth")


def test_corners_in_a_coco_bbox_name_the_flag_and_the_gain(tmp_path):
    record = {"image_id": 1, "category_id": 1, "bbox": [20, 20, 10, 10]}
    truth = write(tmp_path / "t.json", {"annotations": [record]})
    predictions = write(tmp_path / "p.json", [{**record, "bbox": [20, 20, 30, 30], "score": 0.9}])
    assert re.search(r"pred_boxes=.xyxy.\D+1\D+1\D", alarms(truth, predictions)["box-format"])
    assert hm.evaluate_detection(truth, predictions, pred_boxes="xywh").summary["ap"] == 0
    assert hm.evaluate_detection(truth, predictions, pred_boxes="xyxy").summary["ap"] > 0.99


def test_0_1_against_pixels_is_named_without_any_size():
    world = World()
    assert '"xywhn"' in alarms(world.truth(), world.predictions("xywhn"))["box-format"]


def test_both_sides_in_0_1_taken_for_pixels():
    world = World()
    assert '"xywhn"' in alarms(world.truth("xywhn"), world.predictions("xywhn"))["box-format"]


def test_a_leading_score_in_0_1_is_told_from_yolo(tmp_path):
    write_all(tmp_path, {"t/a.txt": "0 .3 .6 .2 .1", "p/a.txt": "0 .9 .3 .6 .2 .1"})
    message = alarms(tmp_path / "t", tmp_path / "p")["box-format"]
    assert mentions(message, 'pred_format="text"', 'pred_boxes="cxcywhn"')


@pytest.mark.parametrize("shift", [1, -1])
def test_shifted_classes_name_the_offset_that_fixes_them(shift):
    world = World()
    sides = world.truth(), world.predictions(labels=world.labels + shift)
    assert f"class_offset={-shift}," in alarms(*sides)["class-offset"]
    assert hm.evaluate_detection(*sides, class_offset=0).summary["ap"] < 0.05
    assert not alarms(*sides, class_offset=-shift)


@pytest.mark.parametrize("size", [None, SIZE])
@pytest.mark.parametrize("count", [12, 300])
@pytest.mark.parametrize(
    ("scale", "shift", "told"),
    [
        ((0.65, 416 / 480), (0, 0), "0.867y+0"),
        ((2, 2), (0, 160), "2y+160"),
        ((1.1, 1.1), (0, 0), "1.1x+0"),
    ],
)
def test_a_resized_frame_is_named(scale, shift, told, count, size):
    world = World(count=count, noise=0)
    world.found = world.found * (scale * 2) + (*shift, 0, 0)
    found = alarms(world.truth(), world.predictions(), image_size=size)
    assert list(found) == ["resized-frame"]
    assert told in found["resized-frame"]


@pytest.mark.parametrize("geometry", ["rotated", "keypoints"])
def test_a_resized_frame_is_named_for_other_shapes(geometry):
    world = World()
    diamond = np.array([[0.5, 0], [1, 0.5], [0.5, 1], [0, 0.5]])
    points = world.true[:, None, :2] + diamond * world.true[:, None, 2:]

    def side(scale, **more):
        shapes = {"boxes": scale * points.reshape(-1, 8), "box_format": "xyxyxyxy"}
        if geometry == "keypoints":
            shapes = {"keypoints": scale * points}
        return hm.Boxes(images=world.images, labels=world.labels, **shapes, **more)

    options = {"sigmas": 0.1} if geometry == "keypoints" else {}
    assert not alarms(side(1), side(1, scores=world.scores), **options)
    found = alarms(side(1), side(0.5, scores=world.scores), **options)
    assert list(found) == ["resized-frame"]


def test_padding_alone_is_a_frame_but_a_model_that_aims_to_one_side_is_not():
    world = World()
    world.found += (0, 80, 0, 0)
    assert list(alarms(world.truth(), world.predictions(), image_size=SIZE)) == ["resized-frame"]
    world.found += (15, -65, 0, 0)
    assert not warnings_of(
        hm.evaluate_detection(world.truth(), world.predictions(), image_size=SIZE)
    )


@pytest.mark.parametrize(
    ("layout", "size"), [("xyxy", None), ("xyxy", SIZE), ("yxyx", SIZE), ("xyxyn", None)]
)
def test_corners_read_as_sizes_on_both_sides(layout, size):
    world, read_as = World(), "xywhn" if layout == "xyxyn" else "xywh"
    sides = world.truth(layout, read_as), world.predictions(layout, read_as=read_as)
    message = alarms(*sides, image_size=size)["box-format"]
    assert "both sides" in message
    assert f'box_format="{layout}"' in message
    assert not alarms(*sides, truth_boxes=layout, pred_boxes=layout, image_size=size)


@pytest.mark.parametrize("size", [None, SIZE])
def test_large_objects_are_not_taken_for_corners(size):
    world = World()
    sides = world.generator.uniform(300, 420, (300, 2))
    world.true = world.found = np.hstack([(SIZE - sides) / 2, sides])
    assert not alarms(world.truth(), world.predictions(), image_size=size)


def test_nothing_fits_where_no_sharper_cause_does():
    world = World()

    def warnings():
        return warnings_of(hm.evaluate_detection(world.truth(), world.predictions()))

    world.found = random_boxes(world.generator, 300)
    assert list(warnings()) == ["nothing-fits"]
    assert "pred_boxes=" in warnings()["nothing-fits"]
    world = World(noise=30)
    assert not warnings()


def test_many_guesses_on_images_with_few_or_many_objects_are_still_chance():
    random = np.random.default_rng(0)
    images = np.repeat(np.arange(60), random.geometric(1 / 8, 60))
    shared = {"box_format": "xywh"}
    truth = hm.Boxes(
        images=images, labels=0 * images, boxes=random_boxes(random, len(images)), **shared
    )
    guesses = {
        "images": np.arange(6000) // 100,
        "labels": [0] * 6000,
        "scores": random.random(6000),
    }
    predictions = hm.Boxes(**guesses, boxes=random_boxes(random, 6000), **shared)
    assert list(warnings_of(hm.evaluate_detection(truth, predictions))) == ["nothing-fits"]


def test_joints_in_another_order_fit_nothing_though_their_boxes_do():
    points = np.random.default_rng(0).uniform(0, 200, (30, 17, 2))
    columns = {"images": range(30), "labels": [1] * 30, "boxes": [[0, 0, 200, 200]] * 30}
    truth = hm.Boxes(**columns, keypoints=points)
    predictions = hm.Boxes(**columns, keypoints=np.roll(points, 1, axis=1), scores=[1] * 30)
    result = hm.evaluate_detection(truth, predictions, geometry="keypoints")
    assert "joints" in warnings_of(result)["nothing-fits"]


def test_classes_in_another_order():
    world = World()
    found = alarms(world.truth(), world.predictions(labels=7 - world.labels))
    assert list(found) == ["class-order"]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    "count", [9, *(pytest.param(count, marks=pytest.mark.slow) for count in (40, 300))]
)
def test_a_merely_bad_model_raises_no_alarm(count, large):
    for seed in range(4):
        world = World(seed, count, large=large)
        guessed = world.generator.integers(1, 7, count)
        for labels in guessed, np.full(count, 3):
            assert not alarms(world.truth(), world.predictions(labels=labels))
        world.found = random_boxes(world.generator, count, large)
        assert not alarms(world.truth(), world.predictions(), image_size=SIZE)
        for noise in 15, 40, 120:
            world = World(seed, count, noise, large)
            assert not alarms(world.truth(), world.predictions(), image_size=SIZE)


def test_stems_that_also_fit_the_ids(tmp_path):
    boxes = random_boxes(np.random.default_rng(0), 20).tolist()
    records = [
        {"image_id": image, "category_id": 1, "bbox": box} for image, box in enumerate(boxes)
    ]
    images = [{"id": image, "file_name": f"{19 - image:04}.jpg"} for image in range(20)]
    truth = write(tmp_path / "t.json", {"images": images, "annotations": records})

    def warnings(image_of):
        found = [{**row, "image_id": image_of(row["image_id"]), "score": 0.9} for row in records]
        return warnings_of(
            hm.evaluate_detection(truth, write(tmp_path / "p.json", found), allow=STOPS)
        )

    assert " 20 " in warnings(lambda image: 19 - image)["image-numbering"]
    assert not warnings(lambda image: f"{19 - image:04}.jpg")
    assert not warnings(lambda image: image)
    assert list(warnings(lambda image: (image + 7) % 20)) == ["wrong-images"]


def test_a_stated_layout_answers_unless_the_values_are_impossible_in_it():
    world = World()
    assert not alarms(world.truth(), world.predictions("xyxy"), pred_boxes="xywh")
    assert not alarms(world.truth("xyxy"), world.predictions(), truth_boxes="xywh")
    read = hm.read_predictions(world.predictions("xyxy"), pred_boxes="xywh")
    assert not alarms(world.truth(), read)
    for written, stated in ("xywhn", "xywh"), ("xywh", "xywhn"):
        found = alarms(
            world.truth(), world.predictions(written), pred_boxes=stated, image_size=SIZE
        )
        assert f'"{written}"' in found["box-format"]


def test_a_stated_layout_is_named_beside_its_mirror_in_the_truth():
    world = World()
    found = alarms(world.truth(), world.predictions(), pred_boxes="cxcywh")["box-format"]
    assert mentions(found, '"xywh"', '"cxcywh"')
    found = alarms(world.truth("xyxy"), world.predictions(), pred_boxes="xywh")["box-format"]
    assert re.findall(r'="(\w+)"', found) == ["xyxy"]


@pytest.mark.parametrize("order", ["xyxy", "yxyx"])
def test_thousandths_are_a_layout_and_a_frame_of_1024_pixels_is_not(order):
    world = World()

    def predictions(side):
        boxes = side * written_as(world.found, f"{order}n")
        return hm.Boxes(images=world.images, labels=world.labels, boxes=boxes, scores=world.scores)

    sides, expected = (
        (world.truth(), predictions(1000)),
        hm.evaluate_detection(world.truth(), world.predictions()),
    )
    assert f'"{order}-1000"' in alarms(*sides, image_size=SIZE)["box-format"]
    mended = hm.evaluate_detection(*sides, image_size=SIZE, pred_boxes=f"{order}-1000")
    assert mended.summary == pytest.approx(expected.summary)
    if order == "xyxy":
        assert list(alarms(world.truth(), predictions(1024), image_size=SIZE)) == ["resized-frame"]


@pytest.mark.parametrize("most", [0.4, 1.5])
def test_anticlockwise_angles_are_named_even_where_many_boxes_still_overlap(most):
    world = World()
    angles = world.generator.uniform(-most, most, (300, 1))
    numbers = np.hstack([world.true[:, :2], np.full((300, 2), (80, 35)), angles])
    columns = {"images": world.images, "labels": world.labels, "box_format": "xywhr"}
    sides = (
        hm.Boxes(**columns, boxes=numbers),
        hm.Boxes(**columns, boxes=numbers * (1, 1, 1, 1, -1), scores=world.scores),
    )
    assert mentions(alarms(*sides)["angle-format"], '"xywhr-ccw"', "anticlockwise")
    assert hm.evaluate_detection(*sides, pred_boxes="xywhr-ccw").summary["ap"] == pytest.approx(1)


def test_joints_in_the_order_of_openpose_are_named():
    points = np.random.default_rng(0).uniform(0, 200, (12, 17, 2))
    columns = {"images": range(12), "labels": [1] * 12}
    as_openpose = points[:, [0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]]
    sides = (
        hm.Boxes(**columns, keypoints=points),
        hm.Boxes(**columns, keypoints=as_openpose, scores=[1] * 12),
    )
    assert '"openpose"' in alarms(*sides)["joint-order"]
    assert hm.evaluate_detection(*sides, pred_boxes="openpose").summary["ap"] == pytest.approx(1)


def test_runs_along_rows_are_named_without_any_box():
    pixels = np.zeros((8, 30, 50), bool)
    for index, mask in enumerate(pixels):
        mask[index : index + 9, 30 + index :] = True
    edges = (np.flatnonzero(np.diff(mask.ravel(), prepend=False)) for mask in pixels)
    along_rows = [
        {"size": [30, 50], "counts": np.diff(each, prepend=0, append=1500)} for each in edges
    ]
    columns = {"images": range(8), "labels": [1] * 8}
    sides = hm.Boxes(**columns, masks=pixels), hm.Boxes(**columns, masks=along_rows, scores=[1] * 8)
    assert '"rle-rows"' in alarms(*sides)["run-order"]
    assert hm.evaluate_detection(*sides, pred_boxes="rle-rows").summary["ap"] == pytest.approx(1)


@pytest.mark.parametrize("seen", [range(55), range(90), range(0, 100, 2)])
def test_a_run_that_died_or_covered_one_split(seen):
    world = World()
    sides = world.truth(), world.predictions()[np.isin(world.images, seen)].to_pandas()
    sides[1].attrs.clear()
    assert mentions(alarms(*sides)["images-without-predictions"], 100 - len(seen), "subset=")
    assert hm.evaluate_detection(*sides, subset=seen).summary["ap50"] > 0.9
    assert not alarms(*sides, subset=range(100))
    # These still list every image.
    assert not alarms(sides[0], world.predictions()[np.isin(world.images, seen)])


def test_shuffled_images_stop_and_name_a_pair():
    world = World()
    truth, other = world.truth(), world.generator.permutation(100)
    world.images = other[world.images]
    own, fitting = map(
        int, re.findall(r"\d+", alarms(truth, world.predictions())["wrong-images"])[-2:]
    )
    assert other[fitting] == own


def test_a_class_map_for_one_side_answers_a_mix_up():
    world = World()
    sides = world.truth(), world.predictions(labels=7 - world.labels)
    mirrored = {label: 7 - label for label in range(8)}
    expected = hm.evaluate_detection(world.truth(), world.predictions())
    for keyword in "pred_class_map", "truth_class_map":
        result = hm.evaluate_detection(*sides, **{keyword: mirrored})
        assert result.summary == pytest.approx(expected.summary)
