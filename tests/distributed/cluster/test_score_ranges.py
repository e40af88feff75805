import numpy as np
import pytest

from hitmiss.distributed.dask.score_ranges import count_rows, plan_groups, to_score_ranges


@pytest.mark.parametrize("distinct_scores", [1, 10, 10**6])
def test_no_task_gets_a_whole_large_class(distinct_scores):
    rng = np.random.default_rng(0)
    label = np.repeat(np.arange(5), [300, 0, 50_000, 400, 500])
    rows = {
        "label": label,
        "score": rng.integers(0, distinct_scores, len(label)) / distinct_scores,
        "image": rng.integers(0, 5000, len(label)),
    }
    groups = plan_groups(count_rows(rows, 5, 2000, seed=0), 2000)
    range_of_row = to_score_ranges(rows, groups)[1]
    assert [list(group.classes) for group in groups] == [[0, 1], [2], [3, 4]]
    assert np.bincount(range_of_row).max() < 3000
    assert (np.diff(range_of_row[np.lexsort((rows["image"], -rows["score"], label))]) >= 0).all()
