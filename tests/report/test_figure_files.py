"""Plots as files, whichever process draws them."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

from hitmiss.base.workers import SecondProcess
from hitmiss.report.plots.canvas import Canvas
from hitmiss.report.plots.catalogue import _windowless_axes, plots_of
from hitmiss.report.plots.rendering import PNG_DPI, _Renderings
from tests.report.subjects import EVERY_KIND, detector


@pytest.mark.slow
def test_the_second_process_draws_the_same_with_a_font_and_style_that_only_the_first_knows(
    monkeypatch,
):
    serif = next(font for font in fontManager.ttflist if font.name == "DejaVu Serif")
    monkeypatch.setattr(fontManager, "ttflist", [*fontManager.ttflist, replace(serif, name="New")])
    monkeypatch.setitem(rcParams, "savefig.facecolor", "red")
    ax = _windowless_axes((2, 2))
    ax.set_title("Title", fontfamily="New")
    pieces = _Renderings([ax.figure])
    own, helper = pieces[0], SecondProcess(pieces)
    try:
        helper._counter.join()
        monkeypatch.delattr(_Renderings, "__getitem__")
        (theirs,) = helper.outcomes()
    finally:
        helper.stop()
    assert (theirs["png"], theirs["svg"][:5]) == (own["png"], b"<?xml")


@pytest.mark.slow
def test_a_file_has_the_pixels_of_matplotlib_s_own_layout():
    draw = plots_of(detector()._view())["matrix"]
    (files,) = _Renderings([draw(Canvas(make_axes=_windowless_axes)).figure])
    usual = draw(Canvas(make_axes=lambda size: Figure(size, layout="constrained").add_subplot()))
    usual.figure.savefig(file := io.BytesIO(), dpi=PNG_DPI, bbox_inches="tight")
    assert np.array_equal(Image.open(io.BytesIO(files["png"])), Image.open(file))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["detector", "image level", "segmenter", "two detectors"])
def test_every_plot_can_go_to_another_process(kind):
    canvas = Canvas(make_axes=_windowless_axes)
    for draw in plots_of(EVERY_KIND[kind]()._view()).values():
        ax = draw(canvas)
        assert pickle.loads(pickle.dumps(ax)).get_title("left") == ax.get_title("left") != ""
