"""Figures as the bytes of PNG, SVG and PDF files.

Drawing holds the interpreter's lock, so a second process shares it. The first would stand still if
the second loaded matplotlib while it takes the figures. So they stay pickled until they are drawn,
and this module imports matplotlib late.
"""

import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hitmiss.base.workers import SecondProcess

PNG_DPI = 150
SIGNATURE = "hitmiss, with Matplotlib"
"""The maker in each file's metadata."""


_MARGIN_INCHES = 0.1

# Fewer are drawn before a second process has started.
_SHARED_FIGURES = 4

_FORMATS: dict[str, dict[str, Any]] = {
    # The usual compression takes twice as long, and saves a tenth of the bytes.
    "png": {"pil_kwargs": {"compress_level": 3}, "metadata": {"Software": SIGNATURE}},
    "svg": {"metadata": {"Creator": SIGNATURE}},
    "pdf": {"metadata": {"Creator": SIGNATURE, "CreationDate": None}},
}


def rendered(figures: Iterable[Any]) -> Iterator[dict[str, bytes]]:
    """Yield each figure's files, by suffix."""
    pieces = _Renderings(figures)
    second = SecondProcess.start(pieces) if len(pieces) >= _SHARED_FIGURES else None
    try:
        yield from pieces if second is None else second.outcomes()
    finally:
        if second is not None:
            second.stop()


class _Renderings(Sequence[dict[str, bytes]]):
    def __init__(self, figures: Iterable[Any]) -> None:
        from matplotlib import rcParams
        from matplotlib.font_manager import fontManager

        self._figures = list(map(pickle.dumps, figures))
        # The figures may use fonts and a style that a new process would not find.
        style = {key: rcParams[key] for key in rcParams if key != "backend"}
        self._surroundings = pickle.dumps((fontManager.ttflist, style))

    def __len__(self) -> int:
        return len(self._figures)

    def __getitem__(self, number: Any) -> Any:
        from matplotlib import rc_context
        from matplotlib.font_manager import fontManager

        fontManager.ttflist, style = pickle.loads(self._surroundings)
        with rc_context(style):
            return self._files(number)

    def _files(self, number: int) -> dict[str, bytes]:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.layout_engine import ConstrainedLayoutEngine

        figure = FigureCanvasAgg(pickle.loads(self._figures[number])).figure
        # Left to `savefig`, every text would be measured several times for each format.
        ConstrainedLayoutEngine().execute(figure)
        bounds, files = figure.get_tightbbox().padded(_MARGIN_INCHES), {}
        for suffix, options in _FORMATS.items():
            file = io.BytesIO()
            figure.savefig(file, format=suffix, dpi=PNG_DPI, bbox_inches=bounds, **options)
            files[suffix] = file.getvalue()
        return files
