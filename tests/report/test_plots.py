import io
import warnings
from html.parser import HTMLParser
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from pypdf import PdfReader

import hitmiss as hm
from hitmiss.report.csv_files import write_csv
from hitmiss.report.files import Staging
from hitmiss.report.plots import fonts
from hitmiss.report.plots.catalogue import plots_of
from hitmiss.report.terminal import matrix_section
from hitmiss.report.views import CsvFile, Layout
from tests.report.subjects import (
    AWKWARD,
    EVERY_KIND,
    binary,
    detector,
    multiclass,
    multilabel,
    one_object,
)

COUNTS = [[5, 1, 2], [0, 3, 1], [4, 6, 0]]


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def numbers(ax):
    """(row name, column name) to the text in that cell."""
    rows, columns = (texts(labels) for labels in (ax.get_yticklabels(), ax.get_xticklabels()))
    cells = [text for text in ax.texts if text.get_gid() != "notes"]
    return {
        (rows[y], columns[x]): text.get_text() for text in cells for x, y in [text.get_position()]
    }


def texts(artists):
    return [artist.get_text() for artist in artists]


def notes(ax):
    return next(text.get_text() for text in ax.texts if text.get_gid() == "notes")


def lines(ax, gid="series"):
    return [line for line in ax.lines if line.get_gid() == gid]


def cat_and_dog():
    return hm.ConfusionMatrix(COUNTS, labels=["cat", "dog"], background=True)


def test_the_matrix_names_its_axes_and_leaves_the_corner_blank(ax):
    assert cat_and_dog().plot(ax) is ax
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("True class", "Predicted class")
    assert numbers(ax) == {
        ("cat", "cat"): "5",
        ("cat", "dog"): "1",
        ("cat", "(missed)"): "2",
        ("dog", "dog"): "3",
        ("dog", "(missed)"): "1",
        ("(false alarm)", "cat"): "4",
        ("(false alarm)", "dog"): "6",
    }


@pytest.mark.parametrize(("by", "share"), [("truth", "12%"), ("predicted", "10%"), ("all", "5%")])
def test_the_matrix_turns_and_normalises(ax, by, share):
    cat_and_dog().plot(ax, rows="predicted", normalize=by)
    assert ax.get_ylabel() == "Predicted class"
    assert numbers(ax)["dog", "cat"] == share
    assert ("(missed)", "(false alarm)") not in numbers(ax)


def test_the_background_line_has_counts_on_screen_and_shares_in_csv(ax, tmp_path):
    cat_and_dog().plot(ax, normalize="truth")
    assert (numbers(ax)["(false alarm)", "dog"], numbers(ax)["cat", "(missed)"]) == ("6", "25%")
    assert "False alarms have no true class" in notes(ax)
    matrix, layout = cat_and_dog()._view(), Layout(normalize="truth")
    table, note = matrix_section(matrix, layout, 80).blocks
    assert table.rows[1:] == [
        ["dog", "0.000", "0.750", "0.250"],
        ["(false alarm)", "4", "6", "n/a"],
    ]
    assert note in notes(ax)
    with Staging() as staging:
        write_csv([CsvFile("confusion", matrix)], tmp_path, staging, layout)
    assert (tmp_path / "confusion.csv").read_text("utf-8-sig").endswith(",0.4,0.6,\n")


def test_a_rare_mistake_is_not_rounded_away(ax):
    hm.ConfusionMatrix([[9999, 1], [0, 5]]).plot(ax, normalize="truth")
    assert numbers(ax) == {("0", "0"): ">99%", ("0", "1"): "<1%", ("1", "1"): "100%"}


def test_a_thousand_classes_show_the_most_confused_and_their_rows_add_up(ax):
    counts = np.eye(1000, dtype=int) * 50 + np.eye(1000, k=3, dtype=int)
    counts[700, 20] = 9
    hm.ConfusionMatrix(counts).plot(ax)
    cells = numbers(ax)
    assert cells["700", "20"] == "9"
    assert sum(int(text) for (row, _), text in cells.items() if row == "700") == counts[700].sum()
    assert texts(ax.get_xticklabels())[-1] == "(970 others)"
    others = [label for label in range(1000) if (str(label), str(label)) not in cells]
    among = counts[np.ix_(others, others)]
    assert cells["(970 others)", "(970 others)"] == str(among.sum() - among.trace())
    assert "30 most confused of 1,000 classes" in notes(ax)


def test_no_text_of_a_large_matrix_overlaps(data):
    folder = data / "coco-500"
    ax = hm.evaluate_detection(folder / "truth.json", folder / "yolov8n_pytorch_640.json").plot()
    matplotlib.pyplot.close(ax.figure)
    ax.figure.draw_without_rendering()
    shown = [*ax.texts, *ax.get_yticklabels()]
    assert min(text.get_fontsize() for text in shown) >= 7
    extents = [text.get_window_extent() for text in shown]
    assert not any(one.overlaps(other) for one, other in combinations(extents, 2))


def test_each_label_of_several_gets_a_row(ax):
    result = multilabel()
    result.plot(ax)
    counts = result.confusion()["b"]
    row = [text for (name, _), text in numbers(ax).items() if name == "b"]
    assert row == [str(count) for count in (counts.tp, counts.fn, counts.fp, counts.tn)]


def test_the_dot_on_a_pr_curve_is_the_matrix_s_precision_and_recall(ax):
    result = detector(score={"cat": 0.6, "dog": 0.1})
    result.plot(ax, kind="pr")
    matrix = result.confusion()
    dots = {tuple(dot.get_xydata()[0]) for dot in lines(ax, "operating point")}
    assert dots == {(matrix[name].recall, matrix[name].precision) for name in ("cat", "dog")}


def test_curves_overlay_in_styles_that_differ(ax):
    first, second = binary(), binary(seed=1)
    first.curve().plot(ax, label="old")
    second.curve().plot(ax, label="new")
    old, new = lines(ax)
    assert texts(ax.get_legend().get_texts()) == ["old", "new"]
    assert old.get_color() != new.get_color()
    assert old.get_linestyle() != new.get_linestyle()
    assert np.array_equal(new.get_xydata().T, [second.curve().recall, second.curve().precision])


def test_the_area_under_the_drawn_roc_curve_is_its_auc(ax):
    roc = binary().roc()
    x, y = lines(roc.plot(ax))[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(roc.auc)


def test_a_long_curve_is_thinned_to_its_own_points(ax):
    random = np.random.default_rng(0)
    truth = random.random(50_000) < 0.5
    curve = hm.evaluate_classification(truth, y_score=random.random(50_000) + truth / 3).curve()
    drawn = set(map(tuple, lines(curve.plot(ax))[0].get_xydata()))
    assert 1000 < len(drawn) <= 2000
    assert drawn <= set(zip(curve.recall, curve.precision, strict=True))


def test_ap_per_class_keeps_the_weakest(ax):
    result = multiclass(classes=6)
    result.plot(ax, kind="ap", max_classes=2)
    weakest = sorted(row["ap"] for row in result.to_dict()["classes"])[:2]
    assert sorted(bar.get_width() for bar in ax.patches) == weakest
    assert "2 weakest of 6" in notes(ax)


@pytest.mark.slow
@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_plot_of_every_kind_of_result_is_drawn_and_leaves_global_style_alone(kind):
    # Reading every setting settles the lazy backend, which copy() would leave unsettled.
    subject, before = EVERY_KIND[kind](), dict(matplotlib.rcParams.items())
    with warnings.catch_warnings(action="error", category=UserWarning):
        for name in plots_of(subject._view()):
            assert subject.plot(Figure().add_subplot(), kind=name).get_title("left")
    assert dict(matplotlib.rcParams.items()) == before


@pytest.mark.parametrize("kind", ["matrix", "pr", "ap"])
def test_names_stay_text(ax, kind):
    detector(AWKWARD).plot(ax, kind=kind, max_classes=len(AWKWARD))
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    assert set(AWKWARD) <= {text.lstrip("\u200b") for text in text_of(file.getvalue())}


def test_chinese_names_get_a_font(ax):
    if fonts._family_with("猫") is None:
        pytest.skip("no CJK font is installed")
    with warnings.catch_warnings(action="error", category=UserWarning):
        detector(["猫", "狗"]).plot(ax)
        ax.figure.draw_without_rendering()
    assert {"猫", "狗"} <= set(texts(ax.get_yticklabels()))


def test_without_a_font_there_is_one_warning_and_no_empty_box(ax, monkeypatch):
    monkeypatch.setattr(fonts, "_family_with", lambda character: None)
    with pytest.warns(hm.InputWarning, match="missing-font.*fonts-noto-cjk") as caught:
        detector(["猫", "狗"]).plot(ax).figure.draw_without_rendering()
    assert len(caught) == 1
    assert r"\u732b" in texts(ax.get_yticklabels())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "matrix, pr, score, roc, froc, ap, errors, reliability"),
        ({"normalise": "all"}, "normalize"),
        ({"normalize": True}, "truth, predicted, all"),
        ({"max_classes": 0}, "from 1 up"),
        ({"digits": -1}, "from 0 to 10"),
        ({"digits": "2"}, "from 0 to 10"),
        ({"cmap": "greens"}, "Greens"),
    ],
)
def test_a_wrong_option_lists_the_right_ones(ax, options, message):
    with pytest.raises(hm.InputError, match=message):
        detector().plot(ax, **options)


def test_the_command_names_files_by_kind_whatever_the_classes_are(cli, tmp_path):
    table = tmp_path / "labels.csv"
    rows = "".join(f"{name},{AWKWARD[0]}\n" for name in AWKWARD)
    table.write_text(f"truth,predicted\n{rows}", encoding="utf-8")
    assert cli("classification", table, "--plots", tmp_path / "plots").code == 0
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    assert written == {"labels.csv", *(f"plots/matrix.{end}" for end in ("png", "svg", "pdf"))}
    with Image.open(tmp_path / "plots" / "matrix.png") as picture:
        assert min(picture.size) > 500
    assert "$a^$" in PdfReader(tmp_path / "plots" / "matrix.pdf").pages[0].extract_text()


def text_of(markup):
    parser, found = HTMLParser(), []
    parser.handle_data = found.append
    parser.feed(markup)
    return found


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_kind_of_result_is_a_table_in_a_notebook(kind):
    assert "<table>" in EVERY_KIND[kind]()._repr_html_()


def test_notebook_tables_hold_the_figures_and_names_as_text():
    result = detector(AWKWARD)
    assert f"{result.summary['ap']:.3f}" in text_of(result._repr_html_())
    for shown in (result, result.confusion(), result.confusion().cells()[::3], result.curve()):
        assert "<script" not in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
    assert set(AWKWARD) <= set(text_of(result.confusion()._repr_html_()))
    assert text_of(cat_and_dog()._repr_html_())[4:8] == ["cat", "5", "1", "2"]


def test_a_detector_s_reliability_names_its_threshold():
    assert "At score ≥ 0.4, IoU ≥ 0.5." in notes(
        detector(score=0.4).plot(Figure().subplots(), kind="reliability")
    )


def test_compared_models_share_the_room_for_bars(ax):
    labels = [f"class {number}" for number in range(30)]
    hm.compare(detector(labels), detector(labels, seed=1), resamples=20).plot(ax, kind="ap")
    assert (len(ax.patches), "20 weakest of 30" in notes(ax)) == (40, True)


def test_a_rare_mistake_is_paler_than_the_diagonal(ax):
    hm.ConfusionMatrix([[990, 10], [0, 1000]], ["a", "b"]).plot(ax)
    (hit, mistake), (empty, _hit) = 255 - ax.images[0].get_array()[..., :3].min(axis=2).astype(int)
    assert empty < mistake < hit / 5


@pytest.mark.parametrize(
    ("kind", "word"),
    [("binary", "“1”"), ("image level", "“NG”"), ("multilabel", "label"), ("multiclass", "right")],
)
def test_the_reliability_plot_says_what_came_true(ax, kind, word):
    assert word in EVERY_KIND[kind]().plot(ax, kind="reliability").get_ylabel()


def test_digits_of_shares_never_round_a_rare_mistake_away(ax):
    matrix = hm.ConfusionMatrix([[99_999, 1], [1, 2]], labels=["a", "b"])
    shown = numbers(matrix.plot(ax, normalize="truth", digits=1))
    assert list(shown.values()) == [">99.9%", "<0.1%", "33.3%", "66.7%"]


def test_digits_of_rates(ax):
    result = multiclass()
    legend = texts(result.roc(0).plot(ax, digits=5).get_legend().get_texts())
    assert f"AUC {result.roc(0).auc:.5f}" in legend[0]
    bars = result.plot(Figure().add_subplot(), kind="ap", digits=1)
    shown = {text.get_text() for text in bars.texts if text.get_gid() != "notes"}
    assert shown == {f"{row['ap']:.1f}" for row in result.to_dict()["classes"]}


@pytest.mark.parametrize(("cmap", "ink"), [("Greens", "white"), (matplotlib.cm.viridis, "black")])
def test_a_colour_map_keeps_the_numbers_legible(ax, cmap, ink):
    cat_and_dog().plot(ax, cmap=cmap)
    full = matplotlib.colormaps.get_cmap(cmap)(1.0, bytes=True)
    assert tuple(ax.images[0].get_array()[2, 1]) == full
    assert [text.get_color() for text in ax.texts if text.get_text() == "6"] == [ink]
    assert "Blue" not in notes(ax)


@pytest.mark.parametrize("sizes", [[9], [600], [60, 600], [600, 60]])
def test_the_froc_axis_ends_with_its_data(ax, sizes):
    for objects in sizes:
        detector(objects=objects).froc().plot(ax)
    most = max(line.get_xdata().max() for line in lines(ax))
    ends = (ax.transData - ax.transAxes).transform([(0, 0), (most, 0)])[:, 0]
    assert ends == pytest.approx([0.02, 0.98], abs=0.005)


def test_without_false_positives_the_froc_axis_has_no_negative_half(ax):
    assert one_object().froc().plot(ax).get_xlim() == pytest.approx((-0.02, 1.02))
