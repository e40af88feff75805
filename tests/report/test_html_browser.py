"""The report in Chromium. Every test also fails on a console error or a network request."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import hitmiss as hm
from benchmarks.browser import CHROMIUM, chromium
from hitmiss.base.wording import count, figure
from tests.report.subjects import AWKWARD, EVERY_KIND, detector, multilabel

pytest.importorskip("playwright", reason="Playwright is not installed")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    page, path, faults = browser.new_page(), tmp_path / "report.html", []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))

    def open_report(subject, **options):
        subject.to_html(path, **options)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def coco(data):
    folder = data / "coco-500"
    return {
        size: hm.evaluate_detection(folder / "truth.json", folder / f"yolov8n_pytorch_{size}.json")
        for size in (320, 640)
    }


@pytest.fixture(scope="module")
def blood(data):
    folder = data / "yolo-blood"
    return hm.evaluate_detection(folder / "data.yaml", folder / "predictions.json", split="test")


def slide(page, stop):
    """Moves the slider, and returns the threshold as the page prints it."""
    page.locator("#score").fill(str(stop))
    return float(page.inner_text("#score-text"))


def table(page, selector):
    rows = page.locator(f"{selector} tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(at => at.textContent))")


def matrix_counts(page):
    rows = table(page, "#matrix")
    return np.array([[int(text.replace(",", "") or 0) for text in row[1:]] for row in rows])


def cell(page, row, column):
    return page.locator(f"#matrix [data-row='{row}'][data-column='{column}']")


def dot(page, chart):
    shape = page.locator("#charts .chart").nth(chart).evaluate("node => node.layout.shapes[0]")
    return shape["xanchor"], shape["yanchor"]


def test_the_slider_moves_matrix_table_and_curves_to_the_library_s_numbers(show, coco):
    result = coco[640]
    page = show(result)
    page.select_option("#limit", label="all")
    for stop in (25, 51, 88):
        score = slide(page, stop)
        matrix = result.confusion(score)
        assert np.array_equal(matrix_counts(page), matrix.counts)
        assert [row[:8] for row in table(page, "#classes")] == [
            [name, *map(count, (at.support, at.tp, at.fp, at.fn))]
            + [figure(rate) for rate in (at.precision, at.recall, at.f1)]
            for name, at in ((name, matrix[name]) for name in matrix)
        ]
        micro, roc = matrix.micro, result.roc()
        last = np.count_nonzero(roc.thresholds >= score) - 1
        expected = [
            (micro.recall, micro.precision),
            (score, micro.precision),
            (roc.false_positive_rate[last], roc.recall[last]),
            (micro.fp / 500, micro.recall),
        ]
        assert np.allclose([dot(page, chart) for chart in range(4)], expected, rtol=0, atol=1e-4)


def test_it_opens_with_the_verdict(show, coco):
    result = coco[640]
    page = show(result)
    assert page.locator(".figures dt + dd").all_inner_texts()[:2] == ["0.330", "0.438"]
    assert page.locator(".problems li").count() == 3
    assert "“person” is missed in 358 of 1,159 cases." in page.inner_text(".problems")
    assert "scores-truncated" in page.inner_text(".warnings")
    assert "20 most confused of 80 classes" in page.inner_text("#left-out")
    assert matrix_counts(page)[0].sum() == 1159
    page.get_by_role("button", name="Try it").click()
    typed = float(page.inner_text("#score-text"))
    best = result.confusion(result.best_threshold())
    assert np.array_equal(result.confusion(typed).counts, best.counts)
    assert figure(best.micro.precision) in page.inner_text("#live")
    page.locator(".problems button").last.click()
    assert page.inner_text("#cell-title") == "chair → (missed)"
    assert page.inner_text("#cell-count") == "20 of 103"


def test_a_cell_shows_its_own_crops_which_open_to_the_whole_image(show, blood):
    page = show(blood)
    names = [*blood.labels, None]
    for stop, row, column in ((25, 3, 1), (25, 0, 1), (60, 1, 3), (60, 2, 2)):
        score = slide(page, stop)
        cell(page, row, column).click()
        examples = blood.examples(truth=names[row], predicted=names[column], score=score)
        assert page.inner_text("#cell-count").startswith(f"{len(examples[:20])} of {len(examples)}")
        cards = page.locator("#examples button")
        files = cards.evaluate_all("cards => cards.map(card => card.title)")
        assert files == examples["file_name"][:20].tolist()
        tags = [f"true: {names[row]}"] * (row < 3)
        tags += [f"{names[column]} {figure(examples[0]['score'])}"] * (column < 3)
        assert cards.first.locator(".tag").all_inner_texts() == tags
    cards.first.click()
    picture = page.locator("#whole img").first
    width, height = picture.evaluate(
        "at => at.decode().then(() => [at.naturalWidth, at.naturalHeight])"
    )
    frame, box = picture.bounding_box(), page.locator("#whole .box.truth").bounding_box()
    corner = [(box["x"] - frame["x"]) / frame["width"], (box["y"] - frame["y"]) / frame["height"]]
    assert np.multiply(corner, (width, height)) == pytest.approx(
        examples[0]["truth_box"][:2], abs=1
    )


def test_the_class_table_sorts_filters_and_chooses_curves(show, coco):
    result = coco[640]
    page = show(result)
    page.locator("#classes").get_by_role("button", name="FN").click()
    misses = [int(row[4]) for row in table(page, "#classes")]
    assert misses == sorted(misses, reverse=True)
    page.fill("#filter", "SHEE")
    assert [row[0] for row in table(page, "#classes")] == ["sheep"]
    page.locator("#classes").get_by_role("button", name="sheep").click()
    sheep = result.confusion()["sheep"]
    assert "sheep" in page.inner_text("#curves-title")
    assert dot(page, 0) == pytest.approx((sheep.recall, sheep.precision), abs=1e-4)
    assert {"sheep", "cow"} <= {row[0] for row in table(page, "#matrix")}


def test_the_matrix_turns_and_normalises(show):
    result = detector()
    page = show(result, rows="predicted", normalize="truth")
    shares = result.confusion().normalized("truth").T
    assert table(page, "#matrix")[0] == ["cat", *(f"{share:.0%}" for share in shares[0])]
    page.select_option("#normalize", "")
    assert np.array_equal(matrix_counts(page), result.confusion().counts.T)
    assert table(page, "#matrix")[-1][::3] == ["(missed)", ""]


def test_it_works_by_keyboard(show):
    result = detector()
    page = show(result)
    page.focus("#score")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#score-text") == "0.26"
    for _ in ("Reset", "Show", "Rows", "the matrix"):
        page.keyboard.press("Tab")
    for key in ("ArrowUp", "ArrowUp", "ArrowLeft", "ArrowLeft", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#cell-title") == "cat → dog"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("#whole .box.predicted").is_visible()
    page.keyboard.press("Escape")
    assert page.locator("#whole").is_hidden()


def test_it_fits_a_phone_follows_the_theme_and_prints(show, coco):
    page = show(coco[640])
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_viewport_size({"width": 720, "height": 1000})
    page.emulate_media(media="print")
    assert page.locator("#score").is_hidden()
    clipped = "all => all.filter(at => at.scrollHeight > at.clientHeight + 1).length"
    assert page.locator(".scroll").evaluate_all(clipped) == 0


def test_a_classifier_s_cell_lists_its_samples(show, data):
    truth, scores = (np.load(data / f"classifiers/cifar10_{at}.npy") for at in ("labels", "scores"))
    result = hm.evaluate_classification(truth, y_score=scores)
    page = show(result)
    assert np.array_equal(matrix_counts(page), result.confusion().counts)
    assert page.locator("#score").is_hidden()
    cell(page, 5, 3).click()
    examples = result.examples(truth=5, predicted=3)
    assert page.inner_text("#cell-count").startswith(f"20 of {len(examples)}")
    assert [int(row[0]) for row in table(page, "#examples")] == examples["sample"][:20].tolist()


def test_several_labels_each_have_their_four_counts(show):
    result = multilabel()
    page = show(result)
    matrices = result.confusion(slide(page, 40))
    assert np.array_equal(matrix_counts(page), matrices.counts.reshape(-1, 4)[:, ::-1])
    page.select_option("#normalize", "truth")
    assert table(page, "#matrix")[0][1] == f"{matrices['a'].recall:.0%}"


def test_a_comparison_gives_its_verdict_and_each_model_s_detail(show, coco):
    comparison = hm.compare(coco[320], coco[640], names=["small", "large"], resamples=20)
    page = show(comparison)
    assert page.inner_text(".lead") == comparison.verdicts[0]["text"]
    assert table(page, ".differences")[0][:4] == ["AP", "0.240", "0.330", "+0.090"]
    assert table(page, "details .differences")[0][:3] == ["toaster (1)", "0.000", "0.900"]
    page.get_by_text(f"What it broke: {len(comparison.broken())} (20 shown)").click()
    first = page.locator("[data-changes=broken] button").first
    assert first.get_attribute("title") == comparison.broken()[0]["file_name"]
    page.select_option("#model", label="large")
    assert matrix_counts(page)[0, 0] == coco[640].confusion().counts[0, 0]
    assert page.locator("#charts .key").first.locator("span").all_inner_texts() == [
        "small",
        "large",
    ]


def test_names_stay_text(show):
    results = (detector(AWKWARD), detector(AWKWARD, seed=1))
    page = show(hm.compare(*results, names=AWKWARD[:2], resamples=20))
    assert sorted(row[0] for row in table(page, "#classes")) == sorted(AWKWARD)
    assert page.inner_text(".pair h2") == "$a^$ against </script><b>"
    page.locator("#classes").get_by_role("button", name=AWKWARD[0]).click()
    assert AWKWARD[0] in page.inner_text("#curves-title")
    assert page.locator("b").all_inner_texts() == page.locator("#live b").all_inner_texts()


@pytest.mark.parametrize(
    "kind",
    [
        "threshold per class",
        "no predictions",
        "nothing at all",
        "weighted",
        "labels beside scores",
        "labels only",
        "counts only",
        "two classifiers",
    ],
)
def test_unusual_results_open_and_answer(show, kind):
    subject = EVERY_KIND[kind]()
    page = show(subject)
    labels = next(iter(getattr(subject, "results", {"": subject}).values())).labels
    assert [row[0] for row in table(page, "#classes")] == list(map(str, labels))
    page.evaluate(
        """() => {
          const slider = document.getElementById("score");
          for (slider.value of [0, slider.max]) slider.dispatchEvent(new Event("input"));
          for (const at of document.querySelectorAll("#matrix td")) at.click();
          document.querySelector("#classes tbody button")?.click();
        }"""
    )
    words = page.inner_text("main").replace("A dash is undefined", "")
    assert not re.search(r"\b(undefined|NaN|nan|null|None$)\b", words, re.MULTILINE)


def test_the_averages_of_the_class_table_have_their_areas(show):
    result = detector()
    macro = show(result).locator("#classes tfoot tr").nth(1).locator("td").all_inner_texts()
    assert macro[-2:] == [figure(result.summary[name]) for name in ("ap", "ap50")]
    result = EVERY_KIND["multiclass"]()
    areas = show(result).locator("#classes tfoot td:last-child").all_inner_texts()
    assert areas == [figure(result.summary[name]) for name in ("ap_micro", "ap", "ap_weighted")]


def test_notes_fit_the_result(show, blood):
    text = show(detector(score=0.4)).inner_text("main")
    assert "at score ≥ 0.4, IoU ≥ 0.5. Below the diagonal" in text
    assert "The slider does not" in text
    assert "--images" in text
    assert "--images" not in show(blood).inner_text("main")
    assert "slider" not in show(EVERY_KIND["multiclass"]()).inner_text("main")


def test_no_width_strands_a_chart_or_hides_an_interval(show):
    page = show(EVERY_KIND["two detectors"]())
    rows = "all => new Set(all.map(at => at.offsetTop)).size"
    for width, expected in ((1400, 1), (1200, 1), (1199, 2), (950, 2), (700, 2), (360, 4)):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.locator("#charts figure").evaluate_all(rows) == expected
    assert page.locator(".pair > .scroll").evaluate("at => at.scrollWidth <= at.clientWidth")
    assert (
        page.locator("#classes tfoot").evaluate("at => getComputedStyle(at).position") == "static"
    )


@pytest.mark.parametrize("width", [1000, 1200])
def test_the_column_of_misses_is_not_cut_off(show, coco, width):
    page = show(coco[640])
    page.set_viewport_size({"width": width, "height": 700})
    page.reload()
    assert page.locator("#explorer .scroll").evaluate("at => at.scrollWidth - at.clientWidth") == 0


def test_the_best_threshold_is_not_recommended_over_the_chosen_one(show):
    result = detector(beta=2)
    text = show(result.at(0.9)).inner_text(".verdict")
    best = result.to_dict()["best_threshold"]
    assert f"Threshold with the best F2: {best['score_text']}" in text
    assert f"There F2 is {figure(best['f_score'])}" in text


@pytest.mark.parametrize("normalize", [None, "truth", "predicted", "all"])
def test_the_page_folds_its_matrix_as_the_plot_does(show, normalize):
    result = detector(range(30), objects=900)
    page = show(result, normalize=normalize)
    ax = result.plot(Figure().add_subplot(), normalize=normalize, max_classes=20)
    drawn = {text.get_position(): text.get_text() for text in ax.texts if not text.get_gid()}
    rows = table(page, "#matrix")
    assert [row[0] for row in rows] == [label.get_text() for label in ax.get_yticklabels()]
    assert drawn == {
        (x, y): text for y, row in enumerate(rows) for x, text in enumerate(row[1:]) if text
    }


def test_a_cell_of_the_others_keeps_its_count_and_examples_when_a_class_is_chosen(show):
    page = show(detector(range(30), objects=900))
    missed = page.locator("#matrix tr", has_text="(10 others)").last.locator("td").last
    missed.click()
    expected = f"20 of {missed.inner_text()}"
    assert page.inner_text("#cell-count") == expected
    hidden = set(map(str, range(30))) - {row[0] for row in table(page, "#matrix")}
    tags = page.locator("#examples .tag").all_inner_texts()
    assert {tag.removeprefix("true: ") for tag in tags} <= hidden
    page.locator("#classes").get_by_role("button", name=min(hidden), exact=True).click()
    assert min(hidden) in {row[0] for row in table(page, "#matrix")}
    assert page.inner_text("#cell-count") == expected
