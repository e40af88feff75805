"""A class row's `id` is the number that the predictions use."""

import hitmiss as hm


def ids(result):
    return {row["name"]: row["id"] for row in result.to_dict()["classes"]}


def test_a_detectors_numbers_survive_an_offset_and_a_new_name():
    box, names = [[0, 0, 9, 9]], ["cat", "dog", "cow"]
    truth = hm.Boxes(images=[1, 2, 3], labels=[0, 1, 2], boxes=box * 3)
    found = hm.Boxes(images=[1, 2], labels=[1, 2], boxes=box * 2, scores=[0.9, 0.8])

    def evaluate(**options):
        return hm.evaluate_detection(truth, found, names=names, class_offset=-1, **options)

    assert ids(evaluate()) == {"cat": 1, "dog": 2, "cow": 3}
    assert ids(evaluate(class_map={"cat": "pet", "cow": "dog"})) == {"pet": 1, "dog": None}


def test_label_maps_give_the_predicted_values():
    result = hm.evaluate_segmentation([[0, 1, 2]], [[0, 1, 2]], names=["sky", "road", "car"])
    assert ids(result) == {"sky": 0, "road": 1, "car": 2}
