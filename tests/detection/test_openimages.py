import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from tests.detection import oracle
from tests.detection.helpers import seeds
from tests.detection.shape_oracle import assert_matrix_identities


def node(label, *below, **more):
    return {"LabelName": f"c{label}", "Subcategory": list(below), **more}


# 4 has two parents, and 1 is also a part of 3, which counts for nothing.
TREE = node(0, node(2, node(1, node(4))), node(3, node(4), Part=[node(1)]))
ANCESTORS = {1: [2], 2: [], 3: [], 4: [1, 2, 3]}


def plain_outcomes(sample, labels, ancestors):
    """Each class's scores and hits, its number of objects, and the cells at score 0."""
    truths = [(box, False) for box in sample.truths]
    truths += [
        (box._replace(label=up), True) for box in sample.truths for up in ancestors[box.label]
    ]
    checked = {box[:2] for box, _ in truths}
    for image, label, present in labels:
        below = [other for other in ancestors if label in ancestors[other]]
        checked |= {(image, other) for other in (label, *(ancestors[label] if present else below))}
    taken, judged = set(), []
    for found in sorted(sample.predictions, key=lambda box: (-box.score, box.image)):
        if found[:2] not in checked or min(found.xywh[2:]) <= 0:
            continue
        outcome = "false"
        for is_group in (False, True):
            near = [
                (oracle.overlap(found, box, "coco"), row)
                for row, (box, _) in enumerate(truths)
                if box[:2] == found[:2] and box.crowd == is_group
            ]
            overlap, row = max(near, key=lambda pair: pair[0], default=(0, None))
            if overlap >= 0.5 and row not in taken and (found.score > 0 or not is_group):
                taken.add(row)
                outcome = "hit"
                break
            if overlap >= 0.5 and is_group:
                outcome = "absorbed"
        judged += [(found, outcome == "hit")] * (outcome != "absorbed")
    cells = Counter((found.label,) * 2 for found, hit in judged if hit)
    left = [each for row, each in enumerate(truths) if row not in taken]
    for found in (found for found, hit in judged if not hit):
        others = [
            (box, is_copy)
            for box, is_copy in left
            if box.image == found.image
            and box.label != found.label
            and not box.crowd
            and not is_copy
        ]
        best = max(others, key=lambda each: oracle.overlap(found, each[0], "coco"), default=None)
        is_confused = best is not None and oracle.overlap(found, best[0], "coco") >= 0.5
        cells[best[0].label if is_confused else None, found.label] += 1
        if is_confused:
            left.remove(best)
    cells.update((box.label, None) for box, _ in left)
    return judged, Counter(box.label for box, _ in truths), cells


def all_point_ap(hits, support):
    precisions = [sum(hits[:count]) / count for count in range(1, len(hits) + 1)]
    return sum(max(precisions[index:]) for index, hit in enumerate(hits) if hit) / support


def label_table(labels):
    rows = [(image, f"c{label}", int(present)) for image, label, present in labels]
    return pd.DataFrame(rows, columns=["ImageID", "LabelName", "Confidence"])


@pytest.mark.parametrize("with_tree", [False, True])
@pytest.mark.parametrize("seed", seeds(30, quick=5))
def test_ap_and_the_matrix_agree_with_plain_loops(seed, with_tree):
    rng, sample = random.Random(seed), oracle.random_sample(seed)
    truths = [box._replace(crowd=rng.random() < 0.25) for box in sample.truths]
    found = [
        box._replace(label=rng.choice([box.label] * 2 + [2, 4]), score=box.score - 0.125)
        for box in sample.predictions
    ]
    found[0] = found[0]._replace(xywh=(*found[0].xywh[:3], 0))
    sample = sample._replace(truths=truths, predictions=found, labels=[1, 2, 3, 4])
    labels = [(rng.choice(sample.images), rng.randint(1, 4), rng.random() < 0.5) for _ in range(5)]
    result = sample.evaluate(
        protocol="openimages",
        image_labels=label_table(labels),
        hierarchy=TREE if with_tree else None,
    )
    ancestors = ANCESTORS if with_tree else {label: [] for label in ANCESTORS}
    judged, support, cells = plain_outcomes(sample, labels, ancestors)
    by_class = [
        all_point_ap([hit for box, hit in judged if box.label == label], count)
        for label, count in support.items()
    ]
    assert result.summary["ap"] == pytest.approx(np.mean(by_class), abs=1e-12)
    named = {tuple(label and f"c{label}" for label in cell): count for cell, count in cells.items()}
    assert oracle.cells_of(result.confusion(0)) == named
    assert_matrix_identities(result)
    assert result.intervals(resamples=20)[0]["value"] == pytest.approx(result.summary["ap"])


def one_class(images, **more):
    return hm.Boxes(
        images=images, labels=["c1"] * len(images), boxes=[[0, 0, 9, 9]] * len(images), **more
    )


def test_an_image_with_labels_alone_is_part_of_the_truth():
    labels = label_table([("a", 1, True), ("b", 1, False), ("c", 2, False)])
    sides = one_class(["a"]), one_class(["a", "b", "c"], scores=[0.5, 0.9, 0.9])
    result = hm.evaluate_detection(*sides, protocol="openimages", image_labels=labels)
    assert (result.summary["ap"], result.images, result.labels) == (0.5, ["a", "b", "c"], ["c1"])
    assert result.to_dict()["inputs"]["dropped_predictions"] == 1
    assert result.roc().negatives == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hierarchy": node(0, node(1, node(2, node(1))))}, "cycle"),
        ({"hierarchy": node(0, node(7))}, "hierarchy.*'c7'.*'c1'"),
        ({"hierarchy": {"name": "x"}}, "hierarchy"),
        ({"hierarchy": node(0, {"name": "x"})}, "LabelName"),
        ({"image_labels": label_table([("z", 1, True)])}, "images.*'z'.*'a'"),
        ({"image_labels": label_table([("a", 5, True)])}, "classes.*'c5'.*'c1'"),
        ({"image_labels": label_table([("a", 1, True)]).assign(Confidence=0.8)}, "0 or 1"),
        ({"hierarchy": TREE, "class_agnostic": True}, "hierarchy.*'c2'"),
        ({"hierarchy": TREE, "class_map": {"c1": "c2"}}, "hierarchy.*'c2'"),
        ({"hierarchy": TREE, "protocol": "voc"}, 'hierarchy.*protocol="openimages"'),
    ],
)
def test_refusals(options, message):
    with pytest.raises(hm.InputError, match=message):
        hm.evaluate_detection(
            one_class(["a"]), one_class(["a"], scores=[1]), **{"protocol": "openimages", **options}
        )


@pytest.mark.parametrize(("with_tree", "ap"), [(False, 0.642252), (True, 0.407917)])
def test_public_data(data, cli, with_tree, ap):
    folder = data / "openimages-1000"
    sides = "detection", folder / "boxes.csv", folder / "results.csv", "--json", "-"
    flags = (
        "--image-labels",
        folder / "labels.csv",
        *("--hierarchy", folder / "hierarchy.json") * with_tree,
    )
    assert cli(*sides, "--protocol", "openimages", *flags).json["summary"]["ap"] == pytest.approx(
        ap, abs=1e-6
    )
    for flags in ((), ("--protocol", "openimages")):
        assert "[image-labels]" in cli(*sides, *flags).err
