"""An open image: what is drawn on it and listed beside it, in each browser."""

from functools import cache
from itertools import combinations

import numpy as np

import hitmiss as hm
from tests.report.browser.kinds import example_detector

_BOUNDS = """node => {
  const {left, top, right, bottom} = node.getBoundingClientRect();
  return [left, top, right, bottom];
}"""
_LOOK = """node => {
  const {stroke, strokeWidth, opacity} = getComputedStyle(node);
  return [stroke, parseFloat(strokeWidth), Number(opacity)];
}"""


@cache
def crowd():
    """Of 100 cells in a grid, 6 are missed and 1 is ignored. 3 false alarms lie below them."""
    corners = np.array([(x, y) for y in range(0, 500, 50) for x in range(0, 500, 50)], float)
    boxes = np.hstack([corners, corners + 40])
    truth = hm.Boxes(
        images=[1] * 100,
        labels=["cell"] * 100,
        boxes=boxes,
        difficult=np.arange(100) == 99,
        sizes={1: (500, 600)},
    )
    alarms = [[470, 470, 500, 500], [100, 540, 140, 580], [300, 540, 340, 580]]
    found = np.vstack([boxes[6:99], alarms, [[200, 540, 240, 580]]])
    scores = [*[0.5] * 93, 0.9, 0.8, 0.7, 0.1]
    predictions = hm.Boxes(images=[1] * 97, labels=["cell"] * 97, boxes=found, scores=scores)
    return hm.evaluate_detection(truth, predictions)


def opened(show, number=0):
    page = show(crowd())
    page.go_to(f"cell=1,0&open=cell:{number}")
    return page


def part_in_view(page):
    return np.array(
        page.each("#stage svg", "node => node.getAttribute('viewBox')")[0].split(), float
    )


def meet(one, other):
    return all(
        one[axis] + 1 < other[axis + 2] and other[axis] + 1 < one[axis + 2] for axis in (0, 1)
    )


def test_mistakes_stand_out_and_keep_their_names_in_a_crowd(show_in_each):
    page = opened(show_in_each, 1)
    for role in ("truth", "predicted"):
        (wrong,), (right,) = (
            page.each(f".others .shape.{role}.{state}", _LOOK) for state in ("wrong", "right")
        )
        assert (wrong[0] != right[0], wrong[1] >= 2 * right[1], wrong[2] > right[2]) == (True,) * 3
    assert sorted(page.texts(".names text")) == ["cell"] * 6 + ["cell 0.700", "cell 0.900"]
    taken = page.each(".names text, #stage svg > .shape", _BOUNDS)
    assert not any(meet(*pair) for pair in combinations(taken, 2))
    page.click("#draws-mistakes")
    assert page.texts(".others .right, .others .ignored") == []
    assert len(page.texts("#objects button")) == len(page.texts("#objects .wrong")) == 9


def test_names_of_wide_letters_do_not_cover_each_other(show_in_each):
    boxes = [[x, 100, x + 4, 110] for x in range(0, 500, 5)]
    objects = {"images": [1] * 100, "labels": ["WWMM"] * 100, "boxes": boxes}
    found = hm.Boxes(images=[1], labels=["WWMM"], boxes=boxes[:1], scores=[0.9])
    page = show_in_each(hm.evaluate_detection(hm.Boxes(**objects, sizes={1: (500, 200)}), found))
    page.go_to("cell=0,1&open=cell:0")
    names = page.each(".names text", _BOUNDS)
    # The outline around the letters may touch.
    assert len(names) > 10
    assert not any(meet(*pair) for pair in combinations(np.add(names, (2, 2, -2, -2)), 2))


def test_a_false_alarm_beside_an_ignored_object_says_so_and_shows_it(show_in_each):
    page = opened(show_in_each)
    assert page.texts("#examples .reason") == ["near an ignored object", *["no object there"] * 2]
    assert page.texts("#viewer-captions .ignored") == ["ignored: cell"]
    assert page.texts("#objects .ignored small") == ["ignored"]
    page.press("ArrowRight")
    (ignored,), (found,) = (
        page.each(f".others .shape.truth.{state}", _LOOK) for state in ("ignored", "right")
    )
    assert ignored[0] != found[0]


def test_voc_s_difficult_object_is_named(show, data):
    folder = data / "voc-100"
    sides = folder / "gts/pascalvoc_format", folder / "dets/abs_xywh"
    page = show(
        hm.evaluate_detection(*sides, pred_boxes="xywh", names=folder / "voc.names"), live=True
    )
    page.fill("#search", "2007_000529")
    page.click("#all-images tbody button")
    assert "near an ignored object" in page.texts("#objects .wrong small")


def test_the_list_follows_the_threshold_whichever_card_opened_it(show_in_each):
    page = opened(show_in_each)
    assert len(page.texts("#objects .predicted")) == 96
    page.click("#draws-dropped")
    assert page.texts("#objects .dropped > span") == ["cell 0.100"]
    page = show_in_each(example_detector())
    for score in (0.3, 0.9):
        page.go_to(f"score={score}&open=list0:0")
        assert f"≥ {score}" in page.texts("#viewer-setting")[0]
        listed = [float(text.split()[-1]) for text in page.texts("#objects .predicted > span")]
        assert min(listed, default=1) >= score
        assert listed or score > 0.5


def test_a_click_selects_a_box_and_the_next_example_starts_at_the_top(show_in_each):
    page = opened(show_in_each)
    left, top, right, bottom = page.each("#stage .frame", _BOUNDS)[0]
    page.click_at(left + (right - left) * 320 / 500, top + (bottom - top) * 420 / 600)
    assert page.each("#stage .pointed .shape", "node => node.getAttribute('d')") == [
        "M300 400H340V440H300Z"
    ]
    assert page.is_in_view("#objects [aria-current]")
    assert page.each("#viewer aside", "node => node.scrollTop")[0] > 0
    page.press("ArrowRight")
    assert page.texts("#viewer-position, #viewer-source") == ["2 of 3", "(false alarm) → cell"]
    assert page.each("#viewer aside", "node => node.scrollTop") == [0]
    assert page.texts("#stage .pointed .shape") == []


def test_zoom_goes_to_the_example_and_then_the_arrow_keys_pan(show_in_each):
    page = opened(show_in_each, 1)
    page.press(*"+++++")
    x, y, width, height = zoomed = part_in_view(page)
    assert np.allclose([x + width / 2, y + height / 2], [120, 560])
    page.press("ArrowRight", "ArrowUp")
    assert np.sign(part_in_view(page) - zoomed).tolist() == [1, -1, 0, 0]
    assert page.texts("#viewer-position") == ["2 of 3"]
    page.press("PageDown")
    assert page.texts("#viewer-position") == ["3 of 3"]


def test_an_image_that_is_opened_as_another_closes_stays_open(show_in_each):
    page = opened(show_in_each)
    page.evaluate(
        """async () => {
          for (const hash of ["#cell=1,0", "#cell=1,0&open=cell:1"]) {
            history.replaceState(null, "", hash);
            dispatchEvent(new PopStateEvent("popstate"));
          }
        }"""
    )
    page.settle().next_frames()
    assert page.texts("#viewer[open] #viewer-position") == ["2 of 3"]


def test_a_predicted_pose_has_the_truth_s_skeleton(show_in_each):
    pose = {"image_id": 1, "category_id": 1, "keypoints": [10, 10, 2, 50, 10, 2, 50, 50, 2]}
    truth = {
        "images": [{"id": 1, "width": 60, "height": 60}],
        "categories": [
            {"id": 1, "name": "ant", "keypoints": [*"abc"], "skeleton": [[1, 2], [2, 3]]}
        ],
        "annotations": [pose | {"id": 1, "bbox": [10, 10, 40, 40], "area": 1600}],
    }
    result = hm.evaluate_detection(
        truth, [pose | {"score": 0.9}], geometry="keypoints", sigmas=[0.1] * 3
    )
    bones = show_in_each(result).each(
        "#examples .shape:not(.joints)", "node => node.getAttribute('d')"
    )
    assert bones == ["M10 10 50 10M50 10 50 50"] * 2
