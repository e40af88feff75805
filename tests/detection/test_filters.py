"""Filters by class and by size. Each gives what the same data gives when it is edited by hand."""

import json
import math
import pickle

import numpy as np
import pytest

import hitmiss as hm
from tests.detection import oracle
from tests.detection.helpers import mentions, seeds
from tests.detection.shape_oracle import assert_matrix_identities
from tests.formats.helpers import refusal, warnings_of, write

TRUE_CLASSES = ["aeroplane", "bus", "car", "dog"]
MODEL_CLASSES = ["airplane", "bus", "car", "dog", "kite", "truck"]
MAP = {"airplane": "aeroplane", "truck": "car", "bus": "car", "kite": None}
OPTIONS = ("class_map", "classes", "class_agnostic")

EDITS = {
    "map": ({"class_map": MAP}, lambda name: MAP.get(name, name)),
    "swap": (
        {"class_map": {"bus": "car", "car": "bus", "dog": None}},
        lambda name: {"bus": "car", "car": "bus", "dog": None}.get(name, name),
    ),
    "classes": ({"classes": "dog， kite"}, lambda name: name if name in ("dog", "kite") else None),
    "truth": ({"classes": ["truth"]}, lambda name: name if name in TRUE_CLASSES else None),
    "agnostic": ({"class_agnostic": True}, lambda name: "object"),
    "map, then truth": (
        {"class_map": {"truck": "lorry", "bus": "lorry"}, "classes": "truth"},
        lambda name: {"truck": "lorry", "bus": "lorry", "airplane": None, "kite": None}.get(
            name, name
        ),
    ),
    "all three": (
        {"class_map": MAP, "classes": ["car", "aeroplane"], "class_agnostic": True},
        lambda name: None if name in ("dog", "kite") else "object",
    ),
}


def rows(seed=0, count=200):
    random = np.random.default_rng(seed)
    boxes = np.hstack([random.uniform(0, 150, (count, 2)), random.uniform(20, 120, (count, 2))])
    labels, guessed = random.integers(0, 4, count), random.integers(0, 6, count)
    shared = {"images": np.arange(count) // 8}
    return shared | {
        "labels": np.array(TRUE_CLASSES)[labels],
        "boxes": boxes,
        "iscrowd": random.random(count) < 0.05,
    }, shared | {
        "labels": np.array(MODEL_CLASSES)[np.where(random.random(count) < 0.6, labels, guessed)],
        "boxes": boxes + random.normal(0, 4, (count, 4)),
        "scores": random.random(count).round(1),
    }


def sides(edit=lambda name: name):
    for side in rows():
        labels = np.array([edit(name) for name in side["labels"].tolist()], object)
        kept = np.array([label is not None for label in labels])
        columns = {name: column[kept] for name, column in (side | {"labels": labels}).items()}
        yield hm.Boxes(**columns, box_format="xywh", all_images=np.unique(side["images"]))


def report(result):
    document = result.to_dict()
    settings = {name: value for name, value in document["settings"].items() if name not in OPTIONS}
    return document | {"settings": settings}


@pytest.mark.parametrize("protocol", ["coco", "voc"])
@pytest.mark.parametrize("case", EDITS)
def test_as_if_edited_by_hand(case, protocol):
    options, edit = EDITS[case]
    filtered = hm.evaluate_detection(*sides(), protocol=protocol, **options)
    assert report(filtered) == report(hm.evaluate_detection(*sides(edit), protocol=protocol))


@pytest.mark.parametrize("case", EDITS)
def test_an_accumulator_filters_too_and_stores_it(case):
    options, edit = EDITS[case]
    state = hm.DetectionAccumulator(box_format="xywh", **options)
    targets, predictions = (
        [
            {
                name: column[side["images"] == image]
                for name, column in side.items()
                if name != "images"
            }
            for image in range(25)
        ]
        for side in rows()
    )
    state.update(targets=targets, predictions=predictions)
    result, edited = (
        pickle.loads(pickle.dumps(state)).compute(),
        hm.evaluate_detection(*sides(edit)),
    )
    assert (result.labels, result.summary["ap"]) == (edited.labels, edited.summary["ap"])
    assert "class" in refusal(state.merge, hm.DetectionAccumulator(box_format="xywh"))


@pytest.mark.parametrize("case", ["map", "map, then truth", "all three"])
@pytest.mark.slow
def test_a_cluster_filters_too(case):
    dask, pandas = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    from hitmiss.distributed import evaluate_detection

    frames = []
    for side in rows():
        columns = dict(zip("xywh", side.pop("boxes").T, strict=True))
        names = {"images": "image", "labels": "label", "scores": "score"}
        frames.append(pandas.DataFrame(columns | side).rename(columns=names))
    alone = hm.evaluate_detection(*frames, **EDITS[case][0])
    parts = [dask.from_pandas(frame, npartitions=3) for frame in frames]
    shared = evaluate_detection(*parts, rows_per_task=150, **EDITS[case][0])
    assert (shared.labels, shared.warnings) == (alone.labels, alone.warnings)
    assert shared.summary["ap"] == alone.summary["ap"]
    assert shared.confusion().counts.tolist() == alone.confusion().counts.tolist()


def boxes(labels, images=None, *, scored=False, **more):
    corners = [[20 * place, 0, 20 * place + 10, 10] for place in range(len(labels))]
    scores = [0.9] * len(labels) if scored else None
    images = images or [1] * len(labels)
    return hm.Boxes(images=images, labels=labels, boxes=corners, scores=scores, **more)


def hits(*sides, **options):
    return int(hm.evaluate_detection(*sides, **options).confusion().counts.trace())


@pytest.mark.parametrize(
    ("options", "facts"),
    [
        ({"class_map": {"plane": "aeroplane"}}, ["class_map", "'plane'"]),
        ({"classes": ["cat"]}, ["classes", "'cat'"]),
        ({"class_map": MAP, "classes": ["truck"]}, ["classes", "'truck'", "class_map"]),
        ({"class_map": dict.fromkeys([*TRUE_CLASSES, *MODEL_CLASSES])}, ["class_map", "'bus'"]),
        ({"classes": " , "}, ["classes="]),
        ({"class_agnostic": "no"}, ["class_agnostic", "True"]),
    ],
)
def test_names_that_fit_nothing_are_refused(options, facts):
    assert mentions(refusal(hits, *sides(), **options), *facts)


def test_the_truths_classes_are_those_before_the_subset():
    truth = boxes(["cat", "dog"], [1, 2])
    predictions = boxes(["cat", "dog", "ant", "bee"], [1, 1, 1, 2], scored=True)
    options = {"subset": [1], "class_map": {"bee": "cat"}, "classes": "truth"}
    assert hm.evaluate_detection(truth, predictions, **options).labels == ["cat", "dog"]


def test_declared_classes_count_though_unused_and_keep_their_order():
    truth = boxes([1], names=["dog", "cat", "ant"])
    predictions = boxes([0, 1], names=["kitten", "bee", "puppy"], scored=True)
    options = {"class_map": {"kitten": "cat", "puppy": "dog"}, "classes": "truth"}
    result = hm.evaluate_detection(truth, predictions, **options)
    assert (result.labels, result.confusion().counts.trace()) == (["dog", "cat", "ant"], 1)


def test_classes_that_share_a_name_follow_it_together():
    truth = boxes([1, 2], names={1: "cat", 2: "cat"})
    predictions = boxes([2, 1], scored=True)
    assert hits(truth, predictions, class_map={"cat": "pet"}) == 2
    assert len(hm.evaluate_detection(truth, predictions, classes="truth").labels) == 2


def test_classes_need_not_join_where_the_options_settle_them():
    named, declared = boxes(["cat", "dog"]), boxes([1, 2], names={1: "cat", 2: "dog"})
    numbered = boxes([0, 7], scored=True)
    for truth in named, declared:
        assert hits(truth, numbered, class_agnostic=True) == 2
        assert hits(truth, numbered, class_map={0: "cat", "7": "dog"}) == 2
        assert "7" in refusal(hits, truth, numbered, class_map={0: "cat"})
    chinese = {"names": ["猫", "狗"], "class_map": {"猫": "cat", "狗": "dog"}}
    assert hits(declared, boxes([0, 1], scored=True), **chinese) == 2


def test_a_map_that_puts_all_right_leaves_no_warning():
    truth = boxes(["cat", "Cat", "dog"] * 20)
    predictions = boxes(["猫", "猫", "狗"] * 20, scored=True)
    assert {"class-spelling", "unknown-class"} <= set(
        warnings_of(hm.evaluate_detection(truth, predictions))
    )
    class_map = {"Cat": "cat", "猫": "cat", "狗": "dog"}
    assert not hm.evaluate_detection(truth, predictions, class_map=class_map).warnings


def test_lvis_lists_follow_the_map(tmp_path):
    def evaluate(names, ids, **options):
        lists = {"neg_category_ids": [], "not_exhaustive_category_ids": []}
        box = {"bbox": [0, 0, 9, 9], "area": 81}
        truth = {
            "images": [{"id": 1, **lists}, {"id": 2, **lists, "neg_category_ids": [ids[1]]}],
            "categories": [
                {"id": key, "name": name, "frequency": rating}
                for key, (name, rating) in names.items()
            ],
            "annotations": [
                {"id": key, "image_id": 1, "category_id": ids[key - 1], "bbox": [20 * key, 0, 9, 9]}
                for key in (1, 2)
            ],
        }
        found = [
            {"image_id": 1, "category_id": ids[0], "bbox": [20, 0, 9, 9], "score": 0.5},
            {"image_id": 2, "category_id": ids[0], **box, "score": 0.9},
        ]
        paths = write(tmp_path / "t.json", truth), write(tmp_path / "p.json", found)
        return hm.evaluate_detection(*paths, protocol="lvis", **options).to_dict()["summary"]

    mapped = evaluate({1: ("car", "r"), 2: ("bus", "f")}, (1, 2), class_map={"bus": "car"})
    assert mapped == evaluate({1: ("car", "f")}, (1, 1))
    assert mapped["ap_frequent"] == pytest.approx(0.5 * 51 / 101)


@pytest.mark.slow
def test_the_flags_reach_the_settings_the_heading_and_a_comparison(tmp_path, cli):
    header = "image,class,xmin,ymin,xmax,ymax"
    truth = write(tmp_path / "t.csv", f"{header}\na,aeroplane,0,0,9,9\na,dog,20,0,29,9\n")
    found = write(tmp_path / "p.csv", f"{header},score\na,airplane,0,0,9,9,1\n")
    class_map = write(tmp_path / "map.yaml", "airplane: aeroplane\n")
    flags = "--class-map", class_map, "--classes", "aeroplane", "--class-agnostic"
    document = cli("detection", truth, found, *flags, "--json", "-").json
    assert document["summary"]["ap50"] == pytest.approx(1)
    assert [document["settings"][name] for name in OPTIONS] == [
        {"airplane": "aeroplane"},
        ["aeroplane"],
        True,
    ]
    # Only one of the two models has the class that is renamed.
    renamed = write(tmp_path / "q.csv", f"{header},score\na,aeroplane,0,0,9,9,1\n")
    for run in (
        cli("detection", truth, found, *flags),
        cli("compare", truth, found, renamed, *flags),
    ):
        assert run.code == 0, run.err
        assert "airplane to aeroplane" in " ".join(run.out.split())
    misspelt = write(tmp_path / "other.yaml", "airplane: aeroplane\nplane: aeroplane\n")
    assert "'plane'" in cli("compare", truth, found, renamed, "--class-map", misspelt).err
    assert cli("detection", truth, found, *flags, "--json", class_map).code == 2


def test_detr_against_voc(data, tmp_path, cli):
    folder = data / "voc-100"
    command = (
        *("detection", folder / "gts/pascalvoc_format"),
        *(folder / "detr/predictions.json", "--names", folder / "detr/config.json"),
        *("--subset", folder / "detr/images.txt", "--json", "-"),
    )
    plain = cli(*command).json
    assert round(plain["summary"]["ap"], 6) == 0.562853
    (message,) = [each["message"] for each in plain["warnings"] if each["code"] == "unknown-class"]
    proposed = json.loads(message[message.index("{") : message.index("}") + 1])
    assert {"airplane": "aeroplane", "tv": "tvmonitor"}.items() <= proposed.items()
    six = {"airplane": "aeroplane", "couch": "sofa", "motorcycle": "motorbike", "tv": "tvmonitor"}
    six |= {"dining table": "diningtable", "potted plant": "pottedplant"}
    for class_map, more, false in (
        (six, (), 340),
        (six, ("--classes", "truth"), 182),
        (proposed, (), None),
    ):
        mapped = cli(*command, "--class-map", write(tmp_path / "m.json", class_map), *more).json
        assert round(mapped["summary"]["ap"], 6) == 0.648823
        assert false in (None, sum(row["fp"] for row in mapped["classes"]))


@pytest.mark.parametrize("seed", seeds(15, quick=4))
def test_96_pixels_gives_pycocotools_ap_large(seed):
    sample = oracle.random_sample(seed)
    stats = oracle.run_pycocotools(*oracle.coco_documents(sample)).stats
    result = sample.evaluate(min_size=96)
    ours = dict(zip(result.summary, oracle.as_stats(result), strict=True))
    assert (ours["ap"], ours["ap_large"], ours["ar"]) == (stats[5], stats[5], stats[11])
    assert math.isnan(result.summary["ap_small"])
    assert_matrix_identities(result)


@pytest.mark.parametrize("seed", seeds(15, quick=4))
def test_under_voc_a_minimum_size_equals_the_same_data_edited_by_hand(seed):
    sample, side = oracle.random_sample(seed, distinct_scores=True), 40
    marked = [box._replace(difficult=box.area < side**2) for box in sample.truths]
    outcomes = oracle.match(sample._replace(truths=marked), "voc", 0.5)
    kept = [box for box, row in outcomes if row != "false" or box.xywh[2] * box.xywh[3] >= side**2]
    edited = sample._replace(truths=marked, predictions=kept).evaluate(protocol="voc")
    result = sample.evaluate(protocol="voc", min_size=side)
    assert oracle.as_stats(result) == oracle.as_stats(edited)
    assert oracle.cells_of(result.confusion()) == oracle.cells_of(edited.confusion())
    assert result.to_dict()["settings"]["min_size"] == side


def test_a_small_false_alarm_is_in_no_curve():
    truth = hm.Boxes(images=[1], labels=[1], boxes=[[0, 0, 50, 50]], all_images=[1, 2])
    found = hm.Boxes(
        images=[1, 2], labels=[1, 1], boxes=[[0, 0, 50, 50], [0, 0, 5, 5]], scores=[0.5, 0.9]
    )
    assert hm.evaluate_detection(truth, found).roc().auc == 0
    assert hm.evaluate_detection(truth, found, min_size=6).roc().auc == 1


def test_a_minimum_size_needs_pixels_and_a_side():
    side = hm.Boxes(
        images=[1], labels=[1], boxes=[[0, 0, 0.5, 0.5]], box_format="xyxyn", scores=[1]
    )
    for value, message in ((8, "min_size.*image_size="), (-1, "min_size.*-1")):
        with pytest.raises(hm.InputError, match=message):
            hm.evaluate_detection(side, side, min_size=value)
