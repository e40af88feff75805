"""Running COCO documents through hitmiss and pycocotools, and what must hold for any geometry."""

import contextlib
import copy
import io
import json

import numpy as np

import hitmiss as hm


def evaluate(folder, truth, results, **options):
    paths = folder / "truth.json", folder / "results.json"
    for path, document in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(document))
    # Random areas have nothing to do with their boxes.
    return hm.evaluate_detection(*paths, **{"allow": "area-mismatch"} | options)


def pycocotools_stats(truth_document, results, kind, **params):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **copy.deepcopy(truth_document)}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), kind)
        vars(evaluation.params).update(params)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats.tolist()


def document(images, annotations, classes=(1, 2)):
    """`images` maps each id to its width and height."""
    return {
        "images": [{"id": key, "width": w, "height": h} for key, (w, h) in images.items()],
        "categories": [{"id": label, "name": f"c{label}"} for label in classes],
        "annotations": [{"id": number, **each} for number, each in enumerate(annotations, 1)],
    }


def assert_matrix_identities(result):
    """At any score, a class's row and column of the matrix are a point on its PR curve."""
    for score in (0, 0.3, 0.6):
        counts = result.confusion(score).counts
        for index, label in enumerate(result.labels):
            point = result.curve(label).at(score)
            assert counts[index, index] == point.tp
            assert counts[index].sum() == point.support
            assert counts[:, index].sum() == point.tp + point.fp
        outcomes = result.outcomes(score)
        in_cells = np.isin(outcomes["outcome"], ["hit", "confused", "missed", "false alarm"])
        assert in_cells.sum() == counts.sum()
    assert result.error_types()["count"][:-1].sum() == result.curve().at(-np.inf).fp
