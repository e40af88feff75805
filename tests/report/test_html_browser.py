"""The page's figures and controls in Chromium."""

import io
import re
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from pypdf import PdfReader

import hitmiss as hm
from hitmiss.base.wording import count, figure
from tests.report.subjects import AWKWARD, EVERY_KIND, detector, multilabel

small = cache(detector)
thirty = cache(lambda: detector(range(30), objects=900))


@pytest.fixture(scope="module")
def coco(data):
    folder = data / "coco-500"
    return {
        size: hm.evaluate_detection(folder / "truth.json", folder / f"yolov8n_pytorch_{size}.json")
        for size in (320, 640)
    }


@pytest.fixture(scope="module")
def comparison(coco):
    return hm.compare(coco[320], coco[640], names=["small", "large"], resamples=20)


def classifier(data, name):
    truth, scores = (
        np.load(data / f"classifiers/{name}_{side}.npy") for side in ("labels", "scores")
    )
    return hm.evaluate_classification(truth, y_score=scores)


def test_the_slider_moves_matrix_table_and_curves_to_the_library_s_numbers(show, coco):
    result = coco[640]
    page = show(result)
    page.choose("#limit", "100")
    for stop in (25, 51, 88):
        score = page.slide(stop)
        matrix = result.confusion(score)
        assert np.array_equal(page.counts(), matrix.counts)
        assert [row[:8] for row in page.table("#classes")] == [
            [name, *map(count, (own.support, own.tp, own.fp, own.fn))]
            + [figure(rate) for rate in (own.precision, own.recall, own.f1)]
            for name, own in ((name, matrix[name]) for name in matrix)
        ]
        micro, roc = matrix.micro, result.roc()
        last = np.count_nonzero(roc.thresholds >= score) - 1
        expected = [
            (micro.recall, micro.precision),
            (score, micro.precision),
            (roc.false_positive_rate[last], roc.recall[last]),
            (micro.fp / 500, micro.recall),
        ]
        assert np.allclose([page.dot(chart) for chart in range(4)], expected, rtol=0, atol=1e-4)


def test_it_opens_with_the_verdict(show, coco):
    result = coco[640]
    page = show(result)
    assert page.texts(".figures dt + dd")[:2] == ["0.330", "0.438"]
    assert page.locator(".problems li").count() == 3
    assert "“person” is missed in 358 of 1,159 cases." in page.inner_text(".problems")
    assert "scores-truncated" in page.inner_text(".warnings")
    assert "20 most confused of 80 classes" in page.inner_text("#left-out")
    assert page.counts()[0].sum() == 1159
    page.click(page.locator(".problems button").last)
    assert page.texts("#cell-title, #cell-count") == ["chair → (missed)", "20 of 103"]
    page.click(page.get_by_role("button", name="Try it"))
    best = result.confusion(result.best_threshold())
    assert np.array_equal(result.confusion(float(page.input_value("#typed"))).counts, best.counts)
    assert figure(best.micro.precision) in page.inner_text("#live")


def test_every_figure_follows_the_threshold_or_names_its_own(show, data):
    result = classifier(data, "imdb")
    page = show(result)
    given = result.confusion()[1]
    assert page.input_value("#typed") == "0.5"
    assert page.dot(0) == pytest.approx((given.recall, given.precision), abs=1e-4)
    page.type_score("0,92")
    matrix = result.confusion(0.92)
    rates = list(map(figure, (matrix.accuracy, matrix[1].precision, matrix[1].recall)))
    assert page.texts(".figures dt + dd")[:3] == rates
    assert page.texts("#live b")[:2] == rates[1:]
    assert f"MCC{figure(matrix.mcc)}" in page.texts("#all-figures div")
    assert f"in {count(matrix[1].fn)} of 12,500 cases" in page.texts("#problems li")[0]
    assert page.texts("#problems-setting, #figures-setting") == ["At score ≥ 0.92."] * 2
    page.click("#problems button")
    assert page.input_value("#typed") == "0.92"
    assert page.inner_text("#cell-count").startswith(f"20 of {count(matrix[1].fn)}")


def test_a_file_says_when_it_holds_only_a_threshold_near_the_typed_one(show):
    page = show(small())
    page.type_score(0.7013)
    assert page.inner_text("#nearest") == "This file holds 0.7, and not 0.7013."
    assert np.array_equal(page.counts(), small().confusion(0.7).counts)
    page.type_score("soon")
    assert page.input_value("#typed") == "0.7"
    page.click(page.get_by_role("button", name="Reset"))
    assert (page.input_value("#typed"), page.is_hidden("#nearest")) == ("0.25", True)


def test_controls_and_figures_agree_after_back_and_forward(show, comparison, coco):
    page = show(comparison)
    for control, value in (("#model", "1"), ("#show", "all"), ("#rows", "predicted")):
        page.choose(control, value)
    page.type_score(0.6)
    before = page.table("#matrix")
    page.goto("about:blank")
    page.go_back()
    page.settle()
    controls = [page.input_value(name) for name in ("#model", "#show", "#rows", "#typed")]
    assert controls == ["1", "all", "predicted", "0.6"]
    assert page.table("#matrix") == before
    assert page.texts("#live b")[0] == figure(coco[640].confusion(0.6).micro.precision)


def test_a_mistyped_address_opens_the_first_state(show):
    page = show(small())
    first = page.inner_text("main")
    wrong = "model=9&score=x&show=constructor&limit=q&class=77&cell=9,9&sort=z&open=cell:99&a=b"
    page.evaluate(
        "hash => new Promise(done => { onhashchange = done; location.hash = hash })", wrong
    )
    assert page.settle().inner_text("main") == first
    assert page.is_hidden("#viewer")


def test_choosing_a_class_brings_its_row_its_partners_and_its_examples_into_view(show, coco):
    result = coco[640]
    page = show(result)
    page.fill("#filter", "SHEE")
    assert [row[0] for row in page.table("#classes")] == ["sheep"]
    page.choose_class("sheep")
    assert {"sheep", "cow"} <= {row[0] for row in page.table("#matrix")}
    assert page.texts("#matrix th.chosen") == ["sheep"] * 2
    assert "sheep" in page.inner_text("#cell-title")
    for part in ("#matrix tbody th.chosen", "#matrix [aria-selected]", "#examples button"):
        assert page.is_in_view(part), part
    sheep = result.confusion()["sheep"]
    assert "sheep" in page.inner_text("#curves-title")
    assert page.dot(0) == pytest.approx((sheep.recall, sheep.precision), abs=1e-4)


@pytest.mark.parametrize(("title", "column", "sign"), [("FN", 4, -1), ("recall", 6, 1)])
def test_the_first_sort_puts_the_worst_first(show, coco, title, column, sign):
    page = show(coco[640])
    for direction in (sign, -sign):
        page.click(page.locator("#classes thead").get_by_role("button", name=title))
        values = [float(row[column]) for row in page.table("#classes") if row[column] != "-"]
        assert values == sorted(values, reverse=direction < 0)


def test_shares_have_a_caption_and_counts_in_the_background_line(show):
    result = small()
    page = show(result, rows="predicted", normalize="truth")
    counts, shares = result.confusion().counts.T, result.confusion().normalized("truth").T
    assert page.table("#matrix")[0] == [
        "cat",
        *(f"{one:.0%}" for one in shares[0, :2]),
        str(counts[0, 2]),
    ]
    page.emulate_media(media="print")
    assert "share of its true class. False alarms have no true" in page.inner_text("#matrix-card")
    page.emulate_media(media="screen")
    page.choose("#show", "predicted")
    assert page.table("#matrix")[-1] == ["(missed)", *map(str, counts[2, :2]), ""]
    page.choose("#show", "counts")
    assert np.array_equal(page.counts(), counts)


@pytest.mark.parametrize("normalize", [None, "truth", "predicted", "all"])
def test_the_page_folds_its_matrix_as_the_plot_does(show, normalize):
    page = show(thirty())
    page.choose("#show", normalize or "counts")
    ax = thirty().plot(Figure().add_subplot(), normalize=normalize, max_classes=20)
    drawn = {text.get_position(): text.get_text() for text in ax.texts if not text.get_gid()}
    rows = page.table("#matrix")
    assert [row[0] for row in rows] == [label.get_text() for label in ax.get_yticklabels()]
    assert drawn == {
        (x, y): text for y, row in enumerate(rows) for x, text in enumerate(row[1:]) if text
    }


def test_the_others_show_their_mix_ups_and_agree_with_their_examples(show):
    page = show(thirty())
    hidden = sorted(set(range(30)) - {int(row[0]) for row in page.table("#matrix")[:20]})
    among = thirty().confusion().counts[np.ix_(hidden, hidden)]
    mix_ups = among.sum() - among.trace()
    page.click(page.cell(32, 32))
    assert page.cell(32, 32).inner_text() == str(mix_ups)
    assert page.inner_text("#cell-count").startswith(f"{min(20, mix_ups)} of {mix_ups}")
    assert {int(tag.removeprefix("true: ")) for tag in page.texts("#examples .tag.truth")} <= set(
        hidden
    )
    page.choose_class(str(hidden[0]))
    total = int(page.inner_text("#matrix [aria-selected]"))
    assert page.inner_text("#cell-count").startswith(f"{min(20, total)} of {total}")
    assert page.cards().count() == min(20, total)


@pytest.mark.parametrize("width", [1280, 700])
def test_a_low_cell_on_a_short_window_shows_its_examples(show, coco, width):
    page = show(coco[640])
    page.set_viewport_size({"width": width, "height": 420})
    page.click(page.cell(80, 0))
    assert page.is_in_view("#cell-title")
    assert page.is_in_view("#examples .picture")


def test_it_works_by_keyboard(show):
    page = show(small())
    page.focus("#score")
    page.press("ArrowRight")
    assert page.input_value("#typed") == "0.26"
    page.focus("#rows")
    page.press("Tab", "ArrowUp", "ArrowUp", "ArrowLeft", "ArrowLeft", "ArrowRight", "Enter")
    assert page.inner_text("#cell-title") == "cat → dog"
    page.press("Tab", "Enter")
    assert page.locator("#stage > figure > svg > .shape.predicted").is_visible()
    page.press("Escape")
    page.wait_for_selector("#viewer", state="hidden")
    assert page.cards().first.evaluate("card => card === document.activeElement")


def test_focus_is_never_behind_a_pinned_part(show, coco):
    page = show(coco[640])
    page.locator("#classes tbody button").first.focus()
    for key in ["Tab"] * 16 + ["Shift+Tab"] * 16:
        page.keyboard.press(key)
        assert page.is_in_view(":focus")


def test_a_phone_shows_names_beside_their_rates_in_either_theme(show, coco):
    page = show(coco[640])
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.set_viewport_size({"width": 390, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")
    for row in ("#classes tbody tr:nth-child(3)", "#matrix tbody tr:nth-child(3)"):
        page.locator(f"{row} > :last-child").evaluate("td => td.scrollIntoView({block: 'center'})")
        assert page.is_in_view(f"{row} > :last-child")
        assert page.is_in_view(f"{row} > :first-child")


def test_each_printed_page_of_the_class_table_has_its_headings(show, coco):
    page = show(coco[640])
    page.emulate_media(media="print")
    clipped = "all => all.filter(one => one.scrollHeight > one.clientHeight + 1).length"
    assert page.locator(".scroll").evaluate_all(clipped) == 0
    texts = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages]
    with_rows = [
        text for text in texts if re.search(r"(\d\.\d{3} ){4}\d\.\d{3}\n.* \d+ \d+ \d", text)
    ]
    assert len(with_rows) >= 2
    assert all("support TP FP FN" in text for text in with_rows)


def test_long_and_similar_names_keep_their_score_and_what_differs(show):
    names = [f"surface_defect_type_{kind}_scratch_on_the_large_panel" for kind in "AB"]
    page = show(detector(names))
    page.set_viewport_size({"width": 390, "height": 700})
    page.click(page.cell(0, 1))
    assert ["_A_" in row[0] for row in page.table("#matrix")] == [True, False, False]
    truth, predicted = page.cards().first.locator(".tag").all_text_contents()
    assert ("_A_" in truth, bool(re.search(r"_B_.*\d\.\d{3}$", predicted))) == (True, True)
    is_cut = "all => all.some(one => one.scrollWidth > one.clientWidth + 1)"
    assert not page.locator("#examples .tag, #examples .tag *, #matrix th span").evaluate_all(
        is_cut
    )


def test_a_classifier_s_cell_lists_its_samples(show, data):
    result = classifier(data, "cifar10")
    page = show(result)
    assert np.array_equal(page.counts(), result.confusion().counts)
    assert page.is_hidden("#bar")
    assert "slider" not in page.inner_text("main")
    page.click(page.cell(5, 3))
    examples = result.examples(truth=5, predicted=3)
    assert page.inner_text("#cell-count").startswith(f"20 of {len(examples)}")
    assert [int(row[0]) for row in page.table("#examples")] == examples["sample"][:20].tolist()
    areas = page.texts("#classes tfoot td:last-child")
    assert areas == [figure(result.summary[name]) for name in ("ap_micro", "ap", "ap_weighted")]


def test_several_labels_each_have_their_four_counts(show):
    result = multilabel()
    page = show(result)
    matrices = result.confusion(page.slide(40))
    assert np.array_equal(page.counts(), matrices.counts.reshape(-1, 4)[:, ::-1])
    page.choose("#show", "truth")
    assert page.table("#matrix")[0][1] == f"{matrices['a'].recall:.0%}"


def test_a_comparison_leads_with_its_ranking_and_names_the_model_in_view(show, comparison, coco):
    page = show(comparison)
    assert page.inner_text("h1") == "Comparison small, large"
    assert page.inner_text("main > section:first-of-type .lead").startswith("The best is large")
    assert page.inner_text(".pair .lead") == comparison.verdicts[0]["text"]
    assert page.table(".pair .differences")[0][:4] == ["AP", "0.240", "0.330", "+0.090"]
    page.type_score(0.6)
    page.choose("#model", "1")
    assert page.counts()[0, 0] == coco[640].confusion(0.6).counts[0, 0]
    page.locator("#curves").scroll_into_view_if_needed()
    assert page.is_in_view("#model")
    assert page.locator("#charts .key").first.locator("span").all_inner_texts() == [
        "small",
        "large",
    ]


def test_a_comparison_s_class_table_sorts_and_has_a_key(show, comparison):
    page, table = show(comparison), ".pair details:has(.differences)"
    page.click(f"{table} summary")
    page.click(page.locator(table).get_by_role("button", name="Difference"))
    changes = [float(row[3]) for row in page.table(table) if row[3] != "-"]
    assert changes == sorted(changes)
    assert changes[0] < 0 < changes[-1]
    assert "clearly worse" in page.inner_text(f"{table} .interval-key")


def test_many_models_fold_their_pairs_and_draw_no_two_curves_alike(show):
    models = [detector(seed=seed, objects=12) for seed in range(8)]
    page = show(hm.compare(*models, resamples=20))
    assert page.locator("details.pair:not([open])").count() == 7
    styles = page.locator("#charts .chart").first.evaluate(
        "node => node.data.map(({line}) => line.color + line.dash)"
    )
    assert len(set(styles)) == 8


def test_names_stay_text(show):
    results = (detector(AWKWARD), detector(AWKWARD, seed=1))
    page = show(hm.compare(*results, names=AWKWARD[:2], resamples=20))
    assert sorted(row[0] for row in page.table("#classes")) == sorted(AWKWARD)
    assert page.inner_text(".pair h2") == "$a^$ against </script><b>"
    page.choose_class(AWKWARD[0])
    assert AWKWARD[0] in page.inner_text("#curves-title")
    page.click(page.cards().first)
    assert AWKWARD[0] in page.inner_text("#objects")
    assert page.texts("b:not(.reason, figcaption b)") == page.texts("#live b")


@pytest.mark.parametrize(
    "kind",
    [
        *("threshold per class", "no predictions", "nothing at all", "weighted"),
        *("labels beside scores", "labels only", "counts only", "two classifiers"),
    ],
)
def test_unusual_results_open_and_answer(show, kind):
    subject = EVERY_KIND[kind]()
    page = show(subject)
    labels = next(iter(getattr(subject, "results", {"": subject}).values())).labels
    assert [row[0] for row in page.table("#classes")] == list(map(str, labels))
    page.evaluate(
        """async () => {
          const slider = document.getElementById("score");
          const parts = "#matrix td, #classes tbody button, summary";
          for (slider.value of [0, slider.max]) {
            slider.dispatchEvent(new Event("input"));
            for (const part of document.querySelectorAll(parts)) await new Promise(
              (done) => setTimeout(done, part.click() ?? 0));
          }
        }"""
    )
    words = page.settle().inner_text("main").replace("is undefined", "")
    assert not re.search(r"\b(undefined|NaN|nan|null|None)\b", words)


def test_notes_fit_the_result(show):
    page = show(small())
    macro = page.texts("#classes tfoot tr:nth-child(2) td")
    assert macro[-2:] == [figure(small().summary[name]) for name in ("ap", "ap50")]
    page.slide(80)
    text = page.inner_text("main")
    assert "too confident. At score ≥ 0.25, IoU ≥ 0.5. The slider does not change this." in text
    assert "counts it as 0, and any other average leaves it out" in text
    assert "give their folder with images=" in text
    assert "missed" not in page.inner_text(".error_types")


def test_no_width_strands_a_chart_or_hides_an_interval(show, comparison):
    page = show(comparison)
    rows = "all => new Set(all.map(one => one.offsetTop)).size"
    for width, expected in ((1400, 1), (1200, 1), (1199, 2), (950, 2), (700, 2), (360, 4)):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.locator("#charts figure").evaluate_all(rows) == expected
    assert page.locator(".pair > .scroll").evaluate("one => one.scrollWidth <= one.clientWidth")


@pytest.mark.parametrize("width", [1000, 1200])
def test_the_column_of_misses_is_not_cut_off(show, coco, width):
    page = show(coco[640])
    page.set_viewport_size({"width": width, "height": 700})
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert page.locator("#matrix-room").evaluate("one => one.scrollWidth - one.clientWidth") == 0
