"""The hand-over from objects that users hold to the code that shows them."""

from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Printable:
    """Prints as a table in a terminal and in a notebook."""

    def __str__(self) -> str:
        from hitmiss.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from hitmiss.report.notebook import as_html

        return as_html(self)


class Plottable(Printable):
    """Also draws itself with matplotlib."""

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes. Curves on one `ax` overlay.

        Options:
            kind: Which plot of a result, a comparison or a curve, such as "pr" or "errors".
            normalize: A matrix as shares of each "truth" class, each "predicted" one, or "all".
            rows: Whether a matrix's rows are the "truth" or the "predicted" classes.
            max_classes: How many classes a plot shows at most. It says what it left out.
            label: A curve's name in the legend.
        """
        from hitmiss.report.plots import plot

        return plot(self, ax, options)


class Reportable(Plottable):
    """Also writes the HTML report."""

    def to_html(
        self, path: str | PathLike[str], *, rows: str = "truth", normalize: str | None = None
    ) -> None:
        """Write the report as one file that opens offline.

        `rows` and `normalize` say how its matrix is shown at first, as in `plot`.
        """
        from hitmiss.report.html import save_html

        save_html(self, path, rows=rows, normalize=normalize)
