"""Distances between true and predicted surfaces: Hausdorff, HD95, ASSD and surface Dice."""

from collections.abc import Sequence

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints, stable_order

SURFACE_FIGURES = ("hd", "hd95", "assd", "nsd")

_ROUNDING = 1 + 1e-6
"""Headers hold the spacing as float32, and a distance of just the tolerance is within it."""
_VOXELS_PER_SEARCH = 30
"""A search for one nearest voxel takes as long as a distance transform of about so many."""


def surface_figures(
    truth: Array, predicted: Array, spacing: Sequence[float], tolerance: float
) -> dict[int, tuple[float, ...]]:
    """Give the `SURFACE_FIGURES` of each label but 0 that both maps hold, in 2D or 3D.

    >>> surface_figures(np.array([[1, 1, 0]]), np.array([[0, 1, 1]]), (1, 2), 1)
    {1: (2.0, 1.9, 1.0, 0.5)}
    """
    if truth.flags.f_contiguous:
        truth, predicted, spacing = truth.T, predicted.T, spacing[::-1]
    true, said, figures = _surfaces(truth), _surfaces(predicted), {}
    for label in true.keys() & said.keys():
        one_way = [
            _distances(start, end, truth.shape, np.array(spacing, float))
            for start, end in ((true[label], said[label]), (said[label], true[label]))
        ]
        both = np.concatenate(one_way)
        hd95 = max(np.percentile(distances, 95) for distances in one_way)
        within = both <= tolerance * _ROUNDING
        figures[label] = tuple(map(float, (both.max(), hd95, both.mean(), within.mean())))
    return figures


def _surfaces(labels: Array) -> dict[int, Ints]:
    """Give each label the flat positions of its voxels that have a face outside it."""
    is_surface = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        along, marks = labels.swapaxes(0, axis), is_surface.swapaxes(0, axis)
        differs = along[1:] != along[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
        marks[0] = marks[-1] = True
    is_surface &= labels != 0
    positions, found = np.flatnonzero(is_surface), labels[is_surface]
    order = stable_order(found)
    present, starts = np.unique(found[order], return_index=True)
    return dict(zip(present.tolist(), np.split(positions[order], starts)[1:], strict=True))


def _distances(start: Ints, end: Ints, shape: tuple[int, ...], spacing: Floats) -> Floats:
    """Measure from each voxel of one surface to the nearest of another."""
    from scipy.ndimage import distance_transform_edt
    from scipy.spatial import KDTree

    distances, is_apart = np.zeros(len(start)), end[end[:-1].searchsorted(start)] != start
    if not is_apart.any():
        return distances
    points, targets = (np.array(np.unravel_index(one, shape)) for one in (start[is_apart], end))
    corner = np.minimum(points.min(axis=1), targets.min(axis=1))[:, None]
    points, targets = points - corner, targets - corner
    box = np.maximum(points.max(axis=1), targets.max(axis=1)) + 1
    if points.shape[1] * _VOXELS_PER_SEARCH < box.prod():
        tree = KDTree(targets.T * spacing, 32, compact_nodes=False, balanced_tree=False)
        distances[is_apart] = tree.query(points.T * spacing)[0]
        return distances
    # An untrained model's surface fills the box, and searches would be slow.
    is_free = np.ones(box, bool)
    is_free[*targets] = False
    nearest = distance_transform_edt(is_free, spacing, return_distances=False, return_indices=True)
    distances[is_apart] = np.linalg.norm((nearest[:, *points] - points).T * spacing, axis=1)
    return distances
