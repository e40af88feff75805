"""Reports in Chinese: nothing is left in English, and only the words change."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from rich.cells import cell_len
from rich.text import Text as PrintedText

import hitmiss as hm
from hitmiss.base.language import in_language
from hitmiss.report.plots import fonts
from hitmiss.report.plots.catalogue import plots_of
from hitmiss.report.terminal import as_text, wrapped
from tests.report.subjects import AWKWARD, EVERY_KIND, detector, multiclass
from tests.report.words import english_in
from tests.segmentation.helpers import random_pairs


def one_pose():
    pose = {"images": [1], "labels": ["cat"], "boxes": [[0, 0, 9, 9]], "keypoints": [[[1, 1, 2]]]}
    sides = hm.Boxes(**pose), hm.Boxes(**pose, scores=[1])
    return hm.evaluate_detection(*sides, geometry="keypoints", sigmas=[0.1])


def label_maps(seed=0):
    return hm.evaluate_segmentation(
        random_pairs(0)[0], [np.roll(one, seed) for one in random_pairs(0)[1]]
    )


SUBJECTS = EVERY_KIND | {
    "options": lambda: detector(min_size=8, class_map={"dog": "cat"}).at(miss_cost=3),
    "over the cap": lambda: detector(max_detections=1),
    "rotated": lambda: detector(protocol="dota"),
    "keypoints": one_pose,
    "label maps": label_maps,
    "two segmenters": lambda: hm.compare(label_maps(), label_maps(seed=1), resamples=20),
    "many classes": lambda: multiclass(classes=40),
    "four models": lambda: hm.compare(*(detector(seed=seed) for seed in range(4)), resamples=20),
}


def words_for_the_page(report):
    yield from (report.title, *report.facts, as_text(report.sections()))
    for model in report.models.values():
        verdict = model.verdict_at(None)
        yield from (model.in_use.text, verdict.setting, *verdict.all_figures)
        yield from (text for tile in verdict.tiles for text in tile)
        yield from (re.sub(r"\{\w+\}", "", text) for text in model.mistakes.values())
        yield from (text for text in model.advice or () if isinstance(text, str))
        yield from (text for term in model.terms.values() for text in term)
        yield from (average.title for average in model.counts_at(None).averages)
        yield as_text([*model.choices, *model.sections()])


def test_english_is_noticed():
    assert english_in("mAP 和 IoU：A dash is 无定义。cat") == {"dash", "is"}
    assert {"Summary", "recall"} <= english_in(str(detector()))


@pytest.mark.parametrize("kind", SUBJECTS)
def test_no_report_has_a_stray_english_word(kind):
    subject = SUBJECTS[kind]()
    with in_language("zh"):
        details = as_text(subject._sections(subject._document(details=True), True))
        in_notebook = re.sub("<[^>]*>", " ", subject._repr_html_())
        for_page = " ".join(words_for_the_page(subject._view()))
    for text in (subject.to_text(lang="zh"), details, in_notebook, for_page):
        assert not english_in(text, subject), text


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["detector", "no truth", "multilabel", "many classes", "four models", "label maps"]
)
def test_plots_are_in_chinese_with_a_font_for_every_character(kind):
    if fonts._family_with("猫") is None:
        pytest.skip("no CJK font is installed")
    subject = SUBJECTS[kind]()
    for name in plots_of(subject._view()):
        if re.fullmatch("matrix_[2-9]", name):
            continue
        ax = subject.plot(Figure().add_subplot(), kind=name, lang="zh")
        texts = [text for text in ax.findobj(Text) if text.get_text()]
        assert not english_in(" ".join(text.get_text() for text in texts))
        for text in texts:
            files = map(fonts._font_file, text.get_fontfamily())
            drawable = frozenset().union(*map(fonts._characters, files))
            assert set(map(ord, text.get_text().replace("\n", ""))) <= drawable, text


def test_without_a_font_plots_are_in_english_and_say_why(monkeypatch):
    monkeypatch.setattr(fonts, "_family_with", lambda character: None)
    with pytest.warns(hm.InputWarning, match="missing-font.*in English.*fonts-noto-cjk") as caught:
        ax = detector().plot(Figure().add_subplot(), lang="zh")
    assert len(caught) == 1
    assert ax.get_title("left") == "Confusion matrix at score ≥ 0.25, IoU ≥ 0.5"


def test_the_json_report_is_english_whatever_is_being_written():
    models = [detector(seed=seed, max_detections=4) for seed in range(5)]
    comparison = hm.compare(*models, resamples=20)
    english = comparison.to_dict()
    assert "'B', 'C'" in str(english["warnings"])
    with in_language("zh"):
        assert hm.compare(*models, resamples=20).to_dict() == english


def test_a_summary_of_runs_names_its_averages_in_chinese():
    text = hm.summarize([detector(), detector(seed=1)]).to_text(lang="zh")
    assert "微平均" in text
    assert not re.search("micro|precision|recall", text)


def test_wide_characters_line_up():
    text = detector(["猫", "golden 猎犬"]).to_text(lang="zh")
    matrix = text[text.index("真值 \\ 预测") :].partition("\n\n")[0].splitlines()
    assert len(matrix) == 4
    assert len(set(map(cell_len, matrix))) == 1


@pytest.mark.parametrize("width", range(20, 60, 3))
def test_chinese_fills_its_lines_and_none_starts_with_a_full_stop(width):
    sentence = "最佳模型是 yolo，AP 为 0.330。其他模型（“甲”）都显著更差。共 1,200 个目标。" * 3
    with in_language("zh"):
        lines = wrapped(PrintedText(sentence), width).plain.splitlines()
    assert "".join(lines).replace(" ", "") == sentence.replace(" ", "")
    assert all(width - 12 <= cell_len(line) <= width for line in lines[:-1])
    assert not any(line[0] in "，。）”个" or line[-1] in "（“" for line in lines)


def test_names_are_neither_translated_nor_filled_in():
    names = ["precision", "class", "missed", "Summary", "{name}", "{0}", "%s", "猫 狗", *AWKWARD]
    result = hm.evaluate_classification(names + names[:1], names + names[4:5])
    rows = result.to_text(lang="zh").splitlines()
    assert all(any(row.startswith(f"{name} ") for row in rows) for name in names)
    row = result.outcomes()[2:3].to_text(lang="zh").splitlines()[1]
    assert row.split()[:3] == ["命中", "missed", "missed"]


def test_a_space_stands_only_beside_latin_words_and_numbers():
    boxes, labels = (EVERY_KIND[kind]() for kind in ("two detectors", "two classifiers"))
    assert "按 AP 排名" in boxes.to_text(lang="zh")
    assert "按准确率排名" in labels.to_text(lang="zh")


def test_show_prints_or_displays(capsys, monkeypatch):
    result, shown = detector(), []
    result.show(lang="zh")
    assert capsys.readouterr().out == result.to_text(lang="zh") + "\n"
    assert str(result) == result.to_text() != result.to_text(lang="zh")
    monkeypatch.setattr("hitmiss.report.terminal.in_notebook", lambda: True)
    ipython = SimpleNamespace(display=lambda forms, raw: shown.append(forms))
    monkeypatch.setitem(sys.modules, "IPython.display", ipython)
    result.show(lang="zh")
    assert "<th>精确率</th>" in shown[0]["text/html"]
    assert not capsys.readouterr().out


def test_another_language_is_refused_by_name():
    with pytest.raises(hm.InputError, match=r"lang.*'cn'"):
        detector().plot(lang="cn")
