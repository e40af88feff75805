"""The matrix and the class table."""

import re
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure

import hitmiss as hm
from hitmiss.base.text import format_rate
from tests.report.browser.kinds import LONG_NAMES, example_detector, small_detector
from tests.report.browser.shown import EXAMPLE
from tests.report.subjects import EVERY_KIND, detector, multilabel

thirty = cache(lambda: detector(range(30), objects=900))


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


def test_a_class_that_the_matrix_left_out_is_brought_in_and_marked(show, many):
    page, counts = show(many.report), many.result.confusion().counts
    shown = page.row_names()
    name = next(name for name in reversed(LONG_NAMES) if name not in shown)
    page.choose_class(name)
    position = LONG_NAMES.index(name)
    partners = np.flatnonzero(counts[position, :70] + counts[:70, position])
    assert {LONG_NAMES[partner] for partner in partners} <= set(page.row_names())
    marked = page.locator("#matrix th.chosen").evaluate_all("all => all.map(one => one.title)")
    assert marked == [name] * 2
    assert name in page.inner_text("#cell-title")
    for part in ("#matrix tbody th.chosen", "#matrix [aria-selected]", EXAMPLE):
        assert page.is_in_view(part), part
    total = int(page.inner_text("#matrix [aria-selected]"))
    assert page.inner_text("#cell-count").startswith(f"{total} of {total}")
    assert page.locator(EXAMPLE).count() == total


@pytest.mark.parametrize(("title", "sign"), [("FN", -1), ("recall", 1)])
def test_the_first_sort_puts_the_worst_first(show, many, title, sign):
    page = show(many.report)
    column = page.texts("#classes thead th").index(title)
    for direction in (sign, -sign):
        page.click(page.locator("#classes thead").get_by_role("button", name=title))
        values = [float(row[column]) for row in page.table("#classes") if row[column] != "-"]
        assert values == sorted(values, reverse=direction < 0)


def test_shares_have_a_caption_and_counts_in_the_background_line(show):
    result = small_detector()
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


def test_shares_of_each_true_class_say_so_in_print_too(show, pictured):
    page, matrix = show(pictured.report), pictured.result.confusion()
    page.choose("#show", "truth")
    rows = page.table("#matrix")
    assert rows[0][1] == f"{matrix[matrix.labels[0]].recall:.0%}"
    if matrix.background:
        assert rows[-1][1:-1] == list(map(str, matrix.counts[-1, :-1]))
    page.emulate_media(media="print")
    assert page.is_visible("#matrix-caption")
    assert page.inner_text("#matrix-caption").startswith("Each cell is a share of its true class.")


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


def test_each_cell_of_the_others_agrees_with_its_examples(show, many):
    page, counts = show(many.report), many.result.confusion().counts
    shown = [LONG_NAMES.index(name) for name in page.row_names()[:20]]
    hidden, others = np.setdiff1d(range(70), shown), 72
    among = counts[np.ix_(hidden, hidden)]
    in_row, in_column = counts[np.ix_(hidden, shown)].sum(0), counts[np.ix_(shown, hidden)].sum(1)
    expected = {
        (others, others): among.sum() - among.trace(),
        (others, shown[in_row.argmax()]): in_row.max(),
        (shown[in_column.argmax()], others): in_column.max(),
    }
    for cell, total in expected.items():
        page.click(page.cell(*cell))
        assert page.cell(*cell).inner_text() == str(total)
        assert page.inner_text("#cell-count").startswith(f"{min(20, total)} of {total}")
        assert page.locator(EXAMPLE).count() == min(20, total)


def test_a_classifier_s_cell_lists_its_samples(show, data):
    truth, scores = (
        np.load(data / f"classifiers/cifar10_{side}.npy") for side in ("labels", "scores")
    )
    result = hm.evaluate_classification(truth, y_score=scores)
    page = show(result)
    assert np.array_equal(page.counts(), result.confusion().counts)
    assert page.is_hidden("#bar")
    assert not page.locator(".advice").count()
    assert "slider" not in page.inner_text("main")
    page.click(page.cell(5, 3))
    examples = result.examples(truth=5, predicted=3)
    assert page.inner_text("#cell-count").startswith(f"20 of {len(examples)}")
    assert [int(row[0]) for row in page.table("#examples")] == examples["sample"][:20].tolist()
    areas = page.texts("#classes tfoot td:last-child")
    assert areas == [
        format_rate(result.summary[name]) for name in ("ap_micro", "ap", "ap_weighted")
    ]


def test_several_labels_each_have_their_four_counts(show):
    result = multilabel()
    page = show(result)
    matrices = result.confusion(page.slide(40))
    assert np.array_equal(page.counts(), matrices.counts.reshape(-1, 4)[:, ::-1])
    page.choose("#show", "truth")
    assert page.table("#matrix")[0][1] == f"{matrices['a'].recall:.0%}"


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
    words = page.settle().inner_text("main").replace("is undefined", "").replace("None found", "")
    assert not re.search(r"\b(undefined|NaN|nan|null|None)\b", words)


@pytest.mark.parametrize("kind", ["detector", "classifier"])
def test_a_chosen_class_s_mistakes_are_put_into_words(show_in_each, pictured_of, kind):
    result = pictured_of(kind).result
    page, counts = show_in_each(result), result.confusion().counts
    page.click("#classes tbody button")
    assert page.is_in_view("#class-sides")
    names = [*result.labels, None]
    for side, line in (("first", counts[0]), ("last", counts[:, 0])):
        others = [other for other in np.argsort(-line, kind="stable") if other and line[other]]
        texts = page.texts(f"#class-sides ul:{side}-of-type li")
        assert others
        for other, text in zip(others[:4], texts, strict=False):
            pair = [names[0], names[other]][:: 1 if side == "first" else -1]
            assert re.findall("“(.+?)”", text) == [name for name in pair if name]
            assert f" {line[other]} of " in text
    page.click("#class-sides ul:last-of-type button")
    assert page.texts("#cell-title")[0].endswith(f"→ {names[0]}")


def test_an_empty_cell_gives_way_to_one_that_has_examples(show_in_each):
    result = example_detector()
    page = show_in_each(result)
    row, column = np.argwhere(
        (result.confusion().counts > 0) & (result.confusion(0.9).counts == 0)
    )[0]
    page.click(f"#matrix [data-row='{row}'][data-column='{column}']")
    chosen = page.texts("#cell-title")
    page.type_score(0.9)
    assert page.texts("#cell-title") != chosen
    assert page.texts("#matrix [aria-selected]") != [""]
    assert page.texts(EXAMPLE)
    page.type_score(0.25)
    assert page.texts("#cell-title") == chosen


def test_sorting_returns_to_the_top_and_the_caption_names_the_column(show_in_each, coco_comparison):
    page = show_in_each(coco_comparison)
    page.each(".pair details:has(.differences)", "node => { node.open = true }")
    for table in ("#classes", ".pair details .differences"):
        assert page.each(
            table, "({parentNode: room}) => { room.scrollTop = 500; return room.scrollTop }"
        )[0]
        page.each(f"{table} thead th:nth-child(3) button", "node => node.click()")
        assert page.settle().each(table, "node => node.parentNode.scrollTop") == [0]
    assert page.texts(".pair details .order") == ["Sorted by Model."]


def test_a_rare_mistake_is_paler_than_the_diagonal(show_in_each):
    truth = np.arange(2000) % 2
    page = show_in_each(hm.evaluate_classification(truth, np.append(1 - truth[:40], truth[40:])))
    colours = page.each(
        "#matrix tbody tr:first-child td", "node => getComputedStyle(node).backgroundColor"
    )
    hit, mistake = (float(colour.rpartition(",")[2][:-1]) for colour in colours)
    assert 0.1 < mistake < hit / 4
