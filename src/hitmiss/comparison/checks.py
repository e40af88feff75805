"""What results must share for their difference to mean anything."""

import numpy as np

from hitmiss.base.errors import InputError
from hitmiss.base.options import option
from hitmiss.report.table import Table
from hitmiss.results.itemized import ItemizedResult


def require_comparable(
    baseline: tuple[str, ItemizedResult], model: tuple[str, ItemizedResult]
) -> None:
    (first_name, first), (name, result) = baseline, model
    both = f"{first_name!r} and {name!r}"
    ours, theirs = (
        {"task": side.task, "beta": side.beta, "miss_cost": getattr(side, "_miss_cost", None)}
        | {key: side._settings().get(key) for key in first._views.shared_settings}
        for side in (first, result)
    )
    for key, value in ours.items():
        if value != theirs[key]:
            remedy = "Evaluate them alike."
            if key == "positive":
                remedy = f"Name the same class for both, with {option('positive')}."
            raise InputError(f"{both} differ in {key}: {value!r} and {theirs[key]!r}. {remedy}")
    if {side._settings().get("ap_average") for side in (first, result)} == {"macro", "positive"}:
        raise InputError(
            f"Of {both}, one has the AP and ROC AUC of the positive class, and the other the means "
            "over all classes. Give both the same columns of scores."
        )
    same_images = getattr(first, "images", None) == getattr(result, "images", None)
    if not same_images or not _equal(first._truth_items()[0], result._truth_items()[0]):
        raise InputError(
            f"{both} were evaluated on different truth. A paired comparison needs the same "
            "images or samples, in the same order."
        )


def _equal(first: Table, second: Table) -> bool:
    return first.columns == second.columns and all(
        np.array_equal(first[name], second[name]) for name in first.columns
    )
