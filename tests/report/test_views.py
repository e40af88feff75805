"""The seam between results and reports: a task that they have never met gets every output."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import hitmiss as hm
from hitmiss.metrics.resampling import Resampler
from hitmiss.report.csv_files import write_csv
from hitmiss.report.files import Staging
from hitmiss.report.views import Bars, Layout, Section, Term, TextTable, Tile
from hitmiss.results.itemized import ItemizedResult
from hitmiss.results.views import TaskViews
from tests.report.pages import data_of, words_of
from tests.report.subjects import detector

MAPS = np.array([[[50, 2], [6, 42]], [[70, 10], [0, 20]], [[30, 0], [10, 60]]])


class PixelViews(TaskViews):
    title = "Pixel report"

    def opening(self):
        return f"Pixels: {self.truth_size()}"

    def truth_size(self):
        return f"{self.document['inputs']['images']} images"

    def facts(self):
        return [f"Resized by {self.settings['resize']}."]

    def sections(self, matrix, details):
        yield Section("summary", "Summary", [self.figures(self.summary)])
        yield Section("classes", "Classes", [self.class_table(["support", "iou"])])
        yield Section("matrix", "", [matrix])

    def tiles(self):
        return [Tile("Mean IoU", f"{self.summary['miou']:.3f}", "over pixels")]

    def terms(self):
        return super().terms() | {"iou": Term("IoU", "Shared pixels.", "H / (T + P − H)")}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PixelResult(ItemizedResult):
    """A matrix per image, and no scores."""

    task, _views, labels = "pixels", PixelViews, property(lambda _: ["road", "sky"])
    maps: np.ndarray
    resize: str = "nearest"

    @property
    def summary(self):
        return {"miou": float(ious(self.maps.sum(axis=0)).mean())}

    def confusion(self, score=None, *, zero_division=0):
        return hm.ConfusionMatrix(self.maps.sum(axis=0), self.labels)

    def examples(self, *, truth, predicted):
        return hm.Table({"pixels": self.maps[:, *map(self._find_class, (truth, predicted))]})

    def _on_items(self, images):
        return replace(self, maps=self.maps[images])

    def _read_attributes(self, table, options, only=None):
        return {}, []

    def _settings(self):
        return {"resize": self.resize}

    def _class_metrics(self):
        return {"iou": ious(self.maps.sum(axis=0))}

    def _task_keys(self, matrix, details):
        return {"inputs": {"images": len(self.maps)}}

    def _resampler(self):
        def measure(weights):
            return ious(np.tensordot(weights, self.maps, 1)).mean(keepdims=True)

        return Resampler(len(self.maps), [("miou", None)], measure)

    def _truth_items(self):
        right = np.trace(self.maps, axis1=1, axis2=2) > 91
        return hm.Table({"image": np.arange(len(self.maps))}), right

    def _weak_spot_outcomes(self):
        return []

    def _item_paths(self):
        return list(range(len(self.maps)))

    def _group_of_each(self, groups):
        return list(groups)

    def _model_view(self, views):
        bars = Bars("IoU per class", "IoU", self.labels, self._class_metrics()["iou"], True)
        borders = Section("borders", "Borders", [TextTable(["where", "wrong"], [["<top>", "7"]])])
        model = super()._model_view(views)
        return model._replace(bars={"iou": lambda: bars}, sections=lambda: [borders])


def ious(counts):
    hits = np.diag(counts)
    return hits / (counts.sum(axis=0) + counts.sum(axis=1) - hits)


def pixels(maps=MAPS, **settings):
    return PixelResult(maps=maps, beta=1, warnings=(), **settings)


def page_of(subject, folder):
    subject.to_html(folder / "report.html")
    return words_of(folder / "report.html"), data_of(folder / "report.html")


def test_a_third_task_prints():
    text = str(pixels())
    assert text.startswith("Mean IoU 0.828.\nPixels: 3 images\nResized by nearest.\n")
    assert re.search(r"road +162 +0\.843\n", text)
    assert re.search(r"sky +16 +122", text)
    assert "<td>0.843</td>" in pixels()._repr_html_()


def test_a_third_task_has_its_own_plots_and_none_that_need_scores():
    ax = pixels().plot(Figure().add_subplot(), kind="iou")
    assert [bar.get_width() for bar in ax.patches] == [150 / 178, 122 / 150]
    with pytest.raises(hm.InputError, match=r"one of: matrix, iou\."):
        pixels().plot(kind="pr")


def test_a_third_task_has_a_page_with_its_words_and_no_threshold(tmp_path):
    words, data = page_of(pixels(), tmp_path)
    for expected in ("Pixel report", "Resized by nearest.", "&lt;top&gt;"):
        assert expected in words
    assert "Threshold with the best" not in words
    (model,) = data["models"]
    assert (len(model["stops"]), model["curves"]) == (1, None)
    assert data["stored"]["models"][0]["steps"][0]["tiles"][0]["title"] == "Mean IoU"
    assert model["classFigures"]["iou"] == [0.843, 0.813]


def test_a_third_task_writes_csv(tmp_path):
    result = pixels()
    with Staging() as staging:
        write_csv(result._csv_files(result.to_dict(), None), tmp_path, staging, Layout())
    assert {path.stem for path in tmp_path.iterdir()} == {
        "summary",
        "classes",
        "cells",
        "confusion",
    }
    assert (tmp_path / "confusion.csv").read_text("utf-8-sig").split()[-1] == "sky,16,122"


def test_a_third_task_is_compared(tmp_path):
    perfect = pixels(MAPS.sum(axis=2)[:, None] * np.eye(2, dtype=int), resize="nothing")
    comparison = hm.compare(pixels(), perfect, resamples=20)
    assert (comparison.verdicts[0]["winner"], len(comparison.fixed())) == ("B", 2)
    words, data = page_of(comparison, tmp_path)
    for report in (words, str(comparison)):
        assert "A: Resized by nearest." in report
        assert "B: Resized by nothing." in report
    fields = [card[4] for card in data["stored"]["lists"][0]["cards"]]
    assert fields == [{"image": "1"}, {"image": "2"}]


def test_a_model_answers_for_a_threshold_that_no_slider_offers():
    result, score = detector(objects=600), 0.3456
    model, expected = result._view().models["model"], result.confusion(score)
    assert model.counts_at(score).matrix.amounts.tolist() == expected.cells()["count"].tolist()
    tiles = {tile.title: tile.value for tile in model.verdict_at(score).tiles}
    assert tiles["Recall"] == f"{expected.micro.recall:.3f}"
    hits = result.examples(truth="cat", predicted="cat", score=score)
    members = model.examples.members(score, None).in_order()
    shown = model.examples.describe(members.keys[(members.rows == 0) & (members.columns == 0)])
    assert len(shown) > 20
    assert [example.shapes[1].bounds for example in shown] == [row["predicted_box"] for row in hits]
