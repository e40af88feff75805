"""The mailed file's data, read back and held to the library at every stop of the slider."""

import re

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base.text import format_rate
from hitmiss.report.html import stored
from hitmiss.report.html.page import _FOLDER, _SENTENCES
from hitmiss.report.html.text import rounded, short_names
from tests.report.pages import data_of, words_of
from tests.report.subjects import EVERY_KIND, binary, detector, multiclass, multilabel


@pytest.fixture
def report(tmp_path):
    """Gives each model's fixed part together with its stored answers."""

    def write(subject):
        subject.to_html(tmp_path / "report.html")
        data = data_of(tmp_path / "report.html")
        both = zip(data["models"], data["stored"]["models"], strict=True)
        return [fixed | answers for fixed, answers in both]

    return write


def cells_of(step):
    cells = step["cells"]
    return dict(zip(zip(cells["row"], cells["column"], strict=True), cells["count"], strict=True))


def cards_in(model, stop, cell):
    spans = model["cells"].get("{},{}".format(*cell), [])
    there = [model["cards"][card] for card, first, last in spans if first <= stop <= last]
    return there[: model["perCell"]]


def box_in(card, role):
    return next(shape[3] for shape in card[2] if shape[0] == role)


def test_each_stop_of_a_detector_has_the_library_s_cells_and_examples(report):
    result = detector(["cat", "dog", "pig"], objects=200)
    (model,) = report(result)
    names = [*result.labels, None]
    assert len(model["stops"]) >= 102
    for stop, step in list(enumerate(model["steps"]))[::5]:
        counts = result.confusion(step["score"]).counts
        assert cells_of(step) == {cell: n for cell, n in np.ndenumerate(counts) if n}
        for cell in cells_of(step):
            sides = {"truth": names[cell[0]], "predicted": names[cell[1]]}
            expected = result.examples(**sides, score=step["score"])[:20]
            for role in (role for role, name in sides.items() if name):
                boxes = [box_in(card, role) for card in cards_in(model, stop, cell)]
                assert boxes == expected[f"{role}_box"].round(1).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [binary, multiclass, multilabel, EVERY_KIND["logits"], EVERY_KIND["confidence"]]
)
def test_each_stop_of_a_classifier_has_the_library_s_examples(report, make):
    result = make()
    (model,) = report(result)
    for stop, step in list(enumerate(model["steps"]))[::9]:
        for cell, count in cells_of(step).items():
            truth, predicted = result.labels[cell[0]], cell[1]
            if model["perLabel"]:
                if predicted == 3:
                    continue
                truth, predicted = [(truth, truth), (truth, None), (None, truth)][predicted]
            expected = result.examples(truth=truth, predicted=predicted, score=step["score"])
            assert len(expected) == count
            shown = [int(card[4]["sample"]) for card in cards_in(model, stop, cell)]
            assert shown == expected["sample"][:20].tolist()


@pytest.mark.slow
def test_every_cell_of_the_others_has_as_many_examples_as_it_counts(report):
    (model,) = report(detector(range(45), objects=700))
    for stop in (0, model["start"], 70):
        cells = cells_of(model["steps"][stop])
        assert (46, 46) in cells
        for cell, count in cells.items():
            assert len(cards_in(model, stop, cell)) == min(20, count)


@pytest.mark.slow
def test_the_dot_on_a_thinned_curve_is_exact_at_every_stop(report):
    result = detector(objects=1500)
    (model,) = report(result)
    curve = model["curves"]["all"]["pr"]
    assert len(curve["points"]["recall"]) < len(result.curve()) / 2
    for stop, score in enumerate(model["stops"][:-1]):
        micro = result.confusion(score).micro
        dot = [curve["dots"][rate][stop] for rate in ("precision", "recall")]
        assert dot == pytest.approx([micro.precision, micro.recall], abs=5.1e-5)
    assert curve["dots"]["recall"][-1] is None


@pytest.mark.slow
def test_the_slider_stops_at_the_best_threshold_and_at_the_one_in_use(report):
    result = detector(score=0.123)
    (model,) = report(result)
    assert model["stops"][model["start"]] == 0.123
    assert result.best_threshold() in model["stops"]


@pytest.mark.slow
@pytest.mark.parametrize("near", [0, 1])
def test_scores_that_crowd_at_one_end_get_stops_among_them(report, near):
    random = np.random.default_rng(0)
    scores = np.abs(near - 10 ** random.uniform(-7, -2, 2000))
    (model,) = report(hm.evaluate_classification(random.integers(0, 2, 2000), y_score=scores))
    assert np.histogram(scores, model["stops"])[0].max() < 200
    assert sorted(map(len, map(repr, model["stops"])))[-2] <= len("0.99999985")


@pytest.mark.slow
def test_labels_as_given_open_at_the_threshold_that_gives_them(report):
    scores = np.random.default_rng(0).random(500)
    truth = scores + np.random.default_rng(1).random(500) > 1
    (model,) = report(hm.evaluate_classification(truth, y_score=np.c_[1 - scores, scores]))
    assert model["stops"][model["start"]] == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["labels beside scores", "threshold per class"])
def test_what_is_no_single_threshold_has_its_place_on_the_slider_and_its_dot(report, kind):
    (model,) = report(EVERY_KIND[kind]())
    start, dots = model["start"], model["curves"]["all"]["pr"]["dots"]["recall"]
    assert model["stops"][start] is None
    assert dots[start - 1] > dots[start] >= dots[start + 1]
    assert dots[start] == pytest.approx(model["steps"][start]["headline"]["recall"], abs=6e-4)


@pytest.mark.parametrize("kind", EVERY_KIND)
@pytest.mark.usefixtures("few_stops")
def test_every_kind_of_result_opens_at_its_own_figures(report, kind):
    subject = EVERY_KIND[kind]()
    document = subject.to_dict(details=False)
    for model, expected in zip(report(subject), document.get("models", [document]), strict=True):
        shown = model["steps"][model["start"]]["classes"]
        for name in ("tp", "fp", "fn"):
            assert shown[name] == [row[name] for row in expected["classes"]]


@pytest.mark.usefixtures("few_stops")
def test_each_mistake_has_its_reason(report):
    truths = {
        "found twice": [("cat", 0, 0.9), ("cat", 1, 0.8)],
        "faint": [("cat", 0, 0.1)],
        "shifted": [("cat", 20, 0.7)],
        "misnamed": [("dog", 0, 0.1)],
        "unseen": [("cat", 300, 0.6)],
        "both": [("dog", 20, 0.5)],
        "side by side": [("cat", 0, 0.4)],
    }
    images = [*truths, "side by side"]
    boxes = [[0, 0, 40, 40]] * len(truths) + [[4, 0, 44, 40]]
    found = [(image, *row) for image, rows in truths.items() for row in rows]
    names, labels, shifts, scores = zip(*found, strict=True)
    shifted = [[shift, 0, shift + 40, 40] for shift in shifts]
    result = hm.evaluate_detection(
        hm.Boxes(images=images, labels=["cat"] * 8, boxes=boxes),
        hm.Boxes(images=names, labels=labels, boxes=shifted, scores=scores),
    )
    (model,) = report(result)

    def reasons(*cell):
        cards = cards_in(model, model["start"], cell)
        return {result.images[card[0]]: (card[5], *card[4].values()) for card in cards}

    assert reasons(2, 0) | reasons(2, 1) == {
        "found twice": ("duplicate", "0.951"),
        "shifted": ("badly placed", "0.333"),
        "unseen": ("no object there",),
        "both": ("wrong class and place", "0.333"),
    }
    assert reasons(0, 2) == {
        "faint": ("score too low", "1.000"),
        "shifted": ("badly placed", "0.333"),
        "misnamed": ("wrong class", "1.000"),
        "unseen": ("no prediction",),
        "both": ("no prediction",),
        "side by side": ("merged with a neighbour", "0.818"),
    }


@pytest.mark.usefixtures("few_stops")
def test_a_full_file_keeps_the_objects_near_its_examples_and_counts_the_rest(report, monkeypatch):
    monkeypatch.setattr(stored, "_OBJECTS", 7 * 150)
    monkeypatch.setattr(stored, "_EXAMPLES", 150)
    (model,) = report(detector(objects=700))
    objects = model["objects"]
    assert [(end - start, total) for start, end, total in objects["images"].values()] == [
        (150, 200)
    ] * 7
    assert sum(objects["isTruth"]) > 600
    for image, _window, shapes, *_rest in model["cards"]:
        start, end, _total = objects["images"][str(image)]
        boxes = np.reshape(objects["box"], (-1, 4))[start:end].tolist()
        assert all(shape[3] in boxes for shape in shapes)


def test_too_many_examples_become_fewer_per_cell(report, monkeypatch):
    monkeypatch.setattr(stored, "_EXAMPLES", 50)
    (model,) = report(multiclass())
    assert model["perCell"] == 2
    cells = cells_of(model["steps"][0])
    assert all(len(cards_in(model, 0, cell)) == min(2, count) for cell, count in cells.items())


@pytest.mark.usefixtures("few_stops")
def test_when_one_example_each_is_too_many_the_largest_cells_keep_theirs(report, monkeypatch):
    monkeypatch.setattr(stored, "_EXAMPLES", 8)
    (model,) = report(detector(range(5), objects=200, score=0.7))
    cells = cells_of(model["steps"][model["start"]])
    assert cards_in(model, model["start"], max(cells, key=cells.get))


@pytest.mark.slow
def test_many_classes_get_fewer_stops(report):
    (model,) = report(detector(range(2000), objects=2000))
    assert 5 <= len(model["stops"]) <= 30


@pytest.mark.usefixtures("few_stops")
def test_a_model_without_a_threshold_has_no_card_for_one(tmp_path):
    for result, has_card in ((multiclass(), False), (binary(), True)):
        result.to_html(tmp_path / "report.html", title="run <7>")
        assert ("Threshold with the best" in words_of(tmp_path / "report.html")) == has_card
    assert "<title>run &lt;7&gt; · Classification report" in words_of(tmp_path / "report.html")


@pytest.mark.parametrize("place", range(0, 41, 4))
def test_short_names_keep_the_part_that_differs(place):
    names = [f"{'x' * place}{mark}{'y' * (40 - place)}" for mark in "AB"]
    for mark, short in zip("AB", short_names(names, 22).values(), strict=True):
        assert (mark in short, len(short)) == (True, 22)


def test_figures_are_rounded_as_the_terminal_prints_them():
    values = np.append(np.arange(-20_000, 20_000) / 10_000, [1e300, 0.0625, 1 / 3])
    assert list(map(format_rate, rounded(values, 3))) == list(map(format_rate, values.tolist()))


def test_the_script_and_python_agree_on_the_words():
    script = "".join(module.read_text("utf-8") for module in (_FOLDER / "script").iterdir())
    used = set(re.findall(r'"(\w+)"', script))
    assert set(re.findall(r'say\(\s*"(\w+)"', script)) <= _SENTENCES.keys() <= used


@pytest.mark.usefixtures("few_stops")
def test_a_failure_leaves_the_earlier_report_as_it_was(tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_bytes(b"earlier")

    def fill_the_disk(self, content):
        self.write_text("half", encoding="utf-8")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(hm.InputError, match="No space left"):
        detector().to_html(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"
