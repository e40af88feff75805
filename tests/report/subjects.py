"""Small results of every kind that the plots and the HTML report must show."""

import numpy as np

import hitmiss as hm

AWKWARD = ["</script><b>", "$a^$", "[red]", "=1+1", "_hidden", "../up", "<!--<script>", "{{ 7*7 }}"]


def detector(labels=("cat", "dog"), seed=0, objects=60, **options):
    """Simulated: most objects are found, some under another name, and some boxes are far off."""
    corners = np.random.default_rng(0).uniform(0, 400, (objects, 2))
    boxes, images = np.hstack([corners, corners + 40]), np.arange(objects) % 7
    random, names = np.random.default_rng(seed), np.array(labels, object)
    true = np.arange(objects) % len(labels)
    said = np.where(random.random(objects) < 0.3, random.permutation(true), true)
    moved = boxes + 60 * (random.random((objects, 1)) < 0.2)
    return hm.evaluate_detection(
        hm.Boxes(images=images, labels=names[true], boxes=boxes),
        hm.Boxes(images=images, labels=names[said], boxes=moved, scores=random.random(objects)),
        **options,
    )


def one_object(predictions=1, truths=1):
    box = [[0, 0, 9, 9]]
    truth = {"images": [1] * truths, "labels": ["cat"] * truths, "boxes": box * truths}
    found = {"images": [1] * predictions, "labels": ["cat"] * predictions}
    return hm.evaluate_detection(
        hm.Boxes(**truth, all_images=[1]),
        hm.Boxes(**found, boxes=box * predictions, scores=[0.9] * predictions),
    )


def scored(classes, seed=0, samples=300):
    """Truth, and scores with ties that lean towards it."""
    truth = np.arange(samples) % classes
    scores = np.random.default_rng(seed).random((samples, classes))
    return truth, (0.7 * scores + 0.3 * (truth[:, None] == np.arange(classes))).round(2)


def binary(seed=0, **options):
    truth, scores = scored(2, seed)
    return hm.evaluate_classification(truth, y_score=scores[:, 1], **options)


def multiclass(classes=4, seed=0, samples=300, **options):
    truth, scores = scored(classes, seed, samples)
    return hm.evaluate_classification(truth, y_score=scores, **options)


def multilabel():
    random = np.random.default_rng(0)
    truth = random.random((200, 3)) < 0.4
    scores = (0.3 * truth + 0.7 * random.random(truth.shape)).round(2)
    return hm.evaluate_classification(truth, y_score=scores, labels=["a", "b", "c"])


def segmenter(labels=("cat", "dog", "star"), seed=0, **options):
    """Blocks of classes, some of them ignored, taken for another, or given no class."""
    values = [*range(len(labels)), 255]
    truth = np.random.default_rng(0).choice(values, (5, 4, 6))
    random = np.random.default_rng(seed + 1)
    said = np.where(random.random(truth.shape) < 0.3, random.choice(values, truth.shape), truth)
    maps = (side.repeat(8, 1).repeat(8, 2) for side in (truth, said))
    return hm.evaluate_segmentation(*maps, names=labels, ignore_label=255, **options)


def _logits():
    truth, scores = scored(2)
    return hm.evaluate_classification(truth, y_score=40 * scores[:, 1] - 17)


def _labels_beside_scores():
    truth, scores = scored(2)
    return hm.evaluate_classification(truth, y_pred=scores.argmax(axis=1), y_score=scores[:, 1])


def _counts_only():
    state = hm.ClassificationAccumulator()
    state.update(targets=[0, 1, 1, 2], predictions=[0, 1, 2, 2])
    return state.compute()


EVERY_KIND = {
    "detector": detector,
    "voc": lambda: detector(protocol="voc"),
    "threshold per class": lambda: detector(score={"cat": 0.6, "dog": 0.1}),
    "one hit": one_object,
    "no predictions": lambda: one_object(predictions=0),
    "no truth": lambda: one_object(truths=0),
    "nothing at all": lambda: one_object(0, 0),
    "image level": lambda: detector(objects=9, classes=["cat"]).image_level(),
    "binary": binary,
    "weighted": lambda: binary(sample_weight=np.linspace(0.1, 2, 300)),
    "logits": _logits,
    "labels beside scores": _labels_beside_scores,
    "multiclass": multiclass,
    "one class of many": lambda: multiclass(positive=2),
    "multiclass per class": lambda: multiclass().at({0: 0.4, 1: 0.6}),
    "multilabel": multilabel,
    "labels only": lambda: hm.evaluate_classification(["a", "b", "b"], ["a", "a", "b"]),
    "confidence": lambda: hm.evaluate_classification(
        [0, 1, 2], [0, 2, 2], confidence=[1, 0.4, 0.7]
    ),
    "counts only": _counts_only,
    "segmenter": segmenter,
    "two segmenters": lambda: hm.compare(segmenter(), segmenter(seed=1), resamples=20),
    "two detectors": lambda: hm.compare(detector(), detector(seed=1), resamples=20),
    "two classifiers": lambda: hm.compare(multiclass(), multiclass(seed=1), resamples=20),
}
