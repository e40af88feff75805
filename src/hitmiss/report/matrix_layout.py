"""A confusion matrix as named rows and columns, for the reports that write it as text."""

from typing import Any, NamedTuple

from hitmiss.base.errors import require_choice
from hitmiss.base.wording import FALSE_ALARM, MISSED
from hitmiss.metrics.confusion import ORIENTATIONS, ConfusionMatrix


class MatrixLayout(NamedTuple):
    row_axis: str
    column_axis: str
    row_names: list[str]
    column_names: list[str]
    values: list[list[Any]]
    """Background against background is None."""

    @property
    def corner(self) -> str:
        return f"{self.row_axis} \\ {self.column_axis}"


def lay_out(matrix: ConfusionMatrix, rows: str, normalize: str | None) -> MatrixLayout:
    require_choice("rows", rows, ORIENTATIONS)
    dense = matrix.counts if normalize is None else matrix.normalized(normalize)
    values = (dense if rows == "truth" else dense.T).tolist()
    truth, predicted = list(map(str, matrix.labels)), list(map(str, matrix.labels))
    if matrix.background:
        truth.append(background_name(FALSE_ALARM, truth))
        predicted.append(background_name(MISSED, predicted))
        values[-1][-1] = None
    if rows == "truth":
        return MatrixLayout("truth", "predicted", truth, predicted, values)
    return MatrixLayout("predicted", "truth", predicted, truth, values)


def background_name(meaning: str, classes: list[str]) -> str:
    """In as many brackets as it takes to be no class's name."""
    name = f"({meaning})"
    return background_name(name, classes) if name in classes else name
