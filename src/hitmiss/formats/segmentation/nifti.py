"""NIfTI volumes, and the place in space that their headers give them."""

import gzip
import logging
import math
import os
import zlib
from itertools import product
from typing import IO, Any

import numpy as np
from nibabel import Nifti1Header, Nifti2Header, affines, orientations
from nibabel.spatialimages import HeaderDataError

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.formats.segmentation.arrays import (
    Grid,
    Picture,
    as_numbers,
    format_size,
    require_map_size,
)

_MILLIMETRES_OF_UNIT = {1: 1000.0, 3: 0.001}
"""By NIfTI's codes for metres and microns. Without a unit, it is millimetres."""
_MAX_SHIFT = 0.1
"""Of the smallest spacing. Tools round origins and directions in their own ways."""
_BEST_GZIP_RATIO = 1032
_BLOCK_BYTES = 1 << 20
_SILENT = logging.Logger("nifti", logging.CRITICAL + 1)
_DAMAGE_ERRORS = (HeaderDataError, OSError, EOFError, zlib.error, ValueError, OverflowError)


@np.errstate(all="ignore")
def decode_nifti(file: IO[bytes], place: str) -> Picture:
    """Read a volume in its stored type. One that is too large is refused by its header alone.

    The usual limit on unpacking cannot apply, since sound label volumes pack a thousand to one.
    """
    try:
        is_packed = file.read(2) == b"\x1f\x8b"
        file_size = file.seek(0, os.SEEK_END)
        file.seek(0)
        stream = gzip.GzipFile(fileobj=file) if is_packed else file
        header = _read_header(stream.read(Nifti2Header.sizeof_hdr), place)
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        require_map_size(_volume_shape(shape), place)
        if dtype.kind not in "iuf" or dtype.itemsize > 8:
            raise InputError(
                "{place}: must hold class numbers, not {dtype}.", place=place, dtype=dtype
            )
        stream.seek(max(header.get_data_offset(), header.single_vox_offset))
        size = math.prod(shape) * dtype.itemsize
        if size > file_size * (_BEST_GZIP_RATIO if is_packed else 1):
            raise EOFError(f"{file_size:,} bytes")
        data = np.empty(size, np.uint8)
        # By blocks, since gzip would hold a second copy of all that is asked for.
        for block in np.split(data, range(_BLOCK_BYTES, size, _BLOCK_BYTES)):
            block[:] = np.frombuffer(stream.read(len(block)), np.uint8).reshape(block.shape)
        voxels = data.view(dtype)
        # gzip checks its sum at the end.
        stream.read(_BLOCK_BYTES)
        voxels = _scaled(voxels, *header.get_slope_inter()).reshape(_volume_shape(shape), order="F")
        return Picture(voxels, grid=_grid(header.get_best_affine(), header, place))
    except InputError:
        raise
    except _DAMAGE_ERRORS as error:
        raise InputError(
            "{place}: the volume is truncated or damaged ({cause!s:.100}). Save it again.",
            place=place,
            cause=error,
        ) from None


def voxels_of_image(image: Any, place: str) -> Picture:
    """Read a volume that is open in nibabel."""
    require_map_size(shape := _volume_shape(image.shape), place)
    affine = image.header.get_best_affine() if image.affine is None else image.affine
    voxels = as_numbers(image.dataobj, place).reshape(shape)
    return Picture(voxels, grid=_grid(affine, image.header, place))


def aligned(volume: Picture, truth: Picture, place: str, true_place: str) -> tuple[Picture, bool]:
    """Flip and swap a volume's axes to be the truth's, and say whether that changed anything.

    Grids that still differ are refused. Resampling them would change the figures.
    """
    assert volume.grid
    assert truth.grid
    affine, true_affine, voxels = volume.grid.affine, truth.grid.affine, volume.pixels
    turn = orientations.io_orientation(np.linalg.solve(true_affine, affine))
    affine = affine @ orientations.inv_ornt_aff(turn, voxels.shape[:3])
    voxels = orientations.apply_orientation(voxels, turn)
    corners = np.array([*product(*((0, side - 1) for side in truth.pixels.shape), [1])])
    shift = np.linalg.norm(corners @ (affine - true_affine).T, axis=1).max()
    spacing, true_spacing = map(affines.voxel_sizes, (affine, true_affine))
    is_same_shape = voxels.shape[:3] == truth.pixels.shape
    if is_same_shape and shift <= _MAX_SHIFT * true_spacing.min():
        return Picture(voxels, grid=truth.grid), turn.tolist() != [[0, 1], [1, 1], [2, 1]]
    remedy = Message("Resample the prediction to the truth's grid, by nearest neighbour.")
    if is_same_shape:
        remedy = Message(
            "Their voxels lie up to {shift:.3g} mm apart. If the prediction only lost its header, "
            "save it with the truth's affine. If not, resample it to the truth's grid, by nearest "
            "neighbour.",
            shift=shift,
        )
    raise InputError(
        "The grids differ: {place} has {size} voxels of {spacing} mm, and {truth} has {true_size} "
        "of {true_spacing} mm. {remedy}",
        place=place,
        size=format_size(voxels.shape[:3]),
        spacing=format_size(spacing),
        truth=true_place,
        true_size=format_size(truth.pixels.shape),
        true_spacing=format_size(true_spacing),
        remedy=remedy,
    )


def _read_header(start: bytes, place: str) -> Any:
    kinds: Any = (kind for kind in (Nifti1Header, Nifti2Header) if kind.may_contain_header(start))
    if (kind := next(kinds, None)) is None:
        raise InputError("{place}: is no NIfTI volume. Save it again.", place=place)
    header = kind(start[: kind.sizeof_hdr], check=False)
    header.check_fix(_SILENT)
    return header


def _volume_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Give three axes of space, and then any channels."""
    return (*(*shape, 1, 1)[:3], *(side for side in shape[3:] if side != 1))


def _scaled(voxels: Array, slope: float | None, intercept: float | None) -> Array:
    if slope is None or (slope, intercept) == (1, 0):
        return voxels
    values: Array = voxels * np.float32(slope) + np.float32(intercept or 0)
    # nibabel stretches floats over the range of a whole-number type, and 1 comes back as 1.004.
    whole: Array = values.round()
    return whole if abs(values - whole).max() <= abs(slope) < 0.5 else values


def _grid(affine: Floats, header: Any, place: str) -> Grid:
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(
            "{place}: its header gives the voxels no size. Save it again, with its scan's affine.",
            place=place,
        )
    unit = _MILLIMETRES_OF_UNIT.get(int(header.get("xyzt_units", np.int8(0))) % 8, 1)
    return Grid(affine, tuple((unit * affines.voxel_sizes(affine)).tolist()))
