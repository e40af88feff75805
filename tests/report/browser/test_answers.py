"""The page answers what the command asked."""

import pytest

from hitmiss.base.text import format_rate
from tests.report.browser.kinds import example_detector
from tests.report.pages import EXAMPLES


def test_the_page_answers_what_the_command_asked(show, cli, tmp_path):
    groups = "".join(
        f"{number:03}.png,{'day' if number % 2 else 'night'}\n" for number in range(1, 61)
    )
    (tmp_path / "light.csv").write_text(f"file_name,light\n{groups}", encoding="utf-8")
    files = ["detection", EXAMPLES / "truth.json", EXAMPLES / "predictions.json"]
    asked = ["--min-precision", 0.9, "--intervals", "--resamples", 20, "--require", "ap>=0.9"]
    asked += ["--group-by", "light", "--attributes", tmp_path / "light.csv"]
    assert cli(*files, *asked, "--html", tmp_path / "floor.html").code == 1
    page = show((tmp_path / "floor.html").as_uri())
    assert page.title() == "predictions.json · Detection report · hitmiss"
    assert page.inner_text(".checks .failed").startswith("requirement FAILED: ap>=0.9")
    chosen = example_detector().confusion(float(page.inner_text(".advice .best"))).micro
    assert chosen.precision >= 0.9
    assert page.inner_text(".advice p").startswith(
        "It has the most recall. Precision had to be 0.9"
    )
    assert f"precision {format_rate(chosen.precision)}" in page.inner_text(".advice")
    assert sorted(row[0] for row in page.table(".groups")) == ["day", "night"]
    assert page.table(".intervals")[0][:2] == ["AP", format_rate(example_detector().summary["ap"])]
    assert "The slider does not change this" in page.inner_text(".intervals")
    run = cli(*files, "--threshold-per-class", "--html", tmp_path / "each.html", "--json", "-")
    page = show((tmp_path / "each.html").as_uri())
    expected = [[row["name"], row["threshold_text"]] for row in run.json["classes"]]
    assert [row[:2] for row in page.table("#classes")] == expected
    assert page.inner_text(".advice h2") == "Threshold chosen: per class"


@pytest.mark.parametrize("kind", ["masks", "classifier", "comparison"])
def test_other_kinds_of_report_do_too(show, cli, pictured_of, tmp_path, kind):
    subject, asked = pictured_of(kind), ["--min-precision", 0.9, "--resamples", 20]
    if kind != "comparison":
        names = subject.result.outcomes()["sample" if kind == "classifier" else "file_name"]
        rows = [f"{name},{'AB'[row % 2]}" for row, name in enumerate(sorted(set(names)))]
        (tmp_path / "lines.csv").write_text("\n".join(["file,line", *rows]), encoding="utf-8")
        asked += ["--intervals", "--group-by", "line", "--attributes", tmp_path / "lines.csv"]
    run = cli(*subject.command, *asked, "--require", "ap>=0.999", "--html", tmp_path / "page.html")
    assert run.code == 1, run.err
    page = show((tmp_path / "page.html").as_uri())
    assert subject.command[2].stem in page.title()
    assert page.locator(".checks .failed").count() == len(subject.results)
    for model, result in enumerate(subject.results):
        if model:
            page.choose("#model", str(model))
        chosen = subject.headline(float(page.inner_text(".advice:visible .best")), model)
        best = subject.headline(result.best_threshold(min_precision=0.9), model)
        assert (chosen.tp, chosen.fp) == (best.tp, best.fp)
        assert page.texts("#live b")[0] == format_rate(chosen.precision)
    if kind != "comparison":
        assert [row[0] for row in page.table(".groups")] == ["A", "B"]
        assert ["AP", format_rate(result.summary["ap"])] in [
            row[:2] for row in page.table(".intervals")
        ]
