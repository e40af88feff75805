"""What a model fixed and what it broke, as examples that show both models' answers."""

from collections.abc import Mapping, Sequence

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.report.phrases import labelled
from hitmiss.report.views.examples import Example
from hitmiss.results.itemized import ItemizedResult

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def spread(rows: Ints) -> Ints:
    """In an order whose first few, however few, lie evenly over the whole set."""
    return rows[np.argsort(np.arange(len(rows)) * _GOLDEN_RATIO % 1, kind="stable")]


def changed_examples(
    models: Mapping[str, ItemizedResult], rows: Ints, part: slice
) -> list[Example]:
    """`models` are the baseline and one other, and `rows` are of their `_truth_items`."""
    sides = (result._truth_examples(rows[part]) for result in models.values())
    return [_side_by_side(list(models), both) for both in zip(*sides, strict=True)]


def _side_by_side(names: Sequence[str], both: Sequence[Example]) -> Example:
    """What the two share stands once. The rest names its model."""
    before, after = both
    shapes = [shape for shape in before.shapes if shape.role == "truth"]
    layers = [layer for layer in before.layers if layer in after.layers]
    fields = {
        title: text for title, text in before.fields.items() if after.fields.get(title) == text
    }
    for name, example, is_baseline in zip(names, both, (True, False), strict=True):
        shapes += [
            shape._replace(model=name, role="baseline" if is_baseline else shape.role)
            for shape in example.shapes
            if shape.role != "truth"
        ]
        layers += [
            layer._replace(title=labelled(name, layer.title))
            for layer in example.layers
            if layer not in before.layers or layer not in after.layers
        ]
        if example.reason:
            fields[name] = example.reason
    return Example(before.image, shapes, layers, fields)
