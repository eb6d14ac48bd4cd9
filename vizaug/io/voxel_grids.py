"""Aligns volumes that belong together, such as a scan and its mask, without resampling."""

import itertools
import math
from dataclasses import replace

import numpy as np

from vizaug.core.limits import check_allocation
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import NumpyArray, Volume, VoxelGrid


def max_corner_shift(grid_affine: NumpyArray, affine: NumpyArray, size: tuple[int, ...]) -> float:
    """The largest distance along an axis between a corner under the two affines, in voxels of the first."""
    corners = np.array([(*corner, 1) for corner in itertools.product(*((0, side) for side in size))]).T
    return float(np.abs(np.linalg.solve(grid_affine, affine @ corners) - corners).max())


def reorient(volume: Volume, grid: VoxelGrid) -> Volume:
    """Permutes and flips the volume's axes to match the grid, if the volume then lies on the grid.

    Scripts often save a mask with a dummy affine, such as the identity, and with its voxels already in the
    scan's order. No flip puts such a mask on the grid, so it is left unchanged.
    """
    if volume.affine is None or not (volume.is_oriented and grid.is_oriented):
        return volume
    from nibabel import orientations

    axes = orientations.io_orientation(np.linalg.solve(grid.affine, volume.affine))  # type: ignore[no-untyped-call]
    if np.isnan(axes).any():
        return volume
    if axes.tolist() == [[0, 1], [1, 1], [2, 1]]:
        return _uncrop(volume, grid) or volume
    flipped = np.flip(volume.voxels, tuple(1 + np.flatnonzero(axes[:, 1] < 0)))
    voxels = flipped.transpose(0, *(1 + np.argsort(axes[:, 0])))
    affine = volume.affine @ orientations.inv_ornt_aff(axes, volume.voxels.shape[1:])  # type: ignore[no-untyped-call]
    if uncropped := _uncrop(replace(volume, voxels=voxels, affine=affine), grid):
        return uncropped
    if voxels.shape[1:] != grid.size or max_corner_shift(grid.affine, affine, grid.size) > min(grid.size) / 4:
        return volume
    note = "It is stored in another orientation than the image, and was reoriented to match."
    return replace(volume, voxels=voxels, affine=affine, notes=(*volume.notes, note))


def _uncrop(volume: Volume, grid: VoxelGrid) -> Volume | None:
    """Puts 3D Slicer's segments, which are saved within their bounding box, back on the scan's grid."""
    if not volume.segments or volume.affine is None:
        return None
    size, shift = volume.voxels.shape[1:], np.eye(4)
    shift[:3, 3] = np.linalg.solve(grid.affine, volume.affine)[:3, 3].round()
    start = shift[:3, 3].astype(np.int64)
    if (size == grid.size and not start.any()) or max_corner_shift(
        grid.affine @ shift, volume.affine, size
    ) > 0.05:
        return None
    check_allocation(math.prod(grid.size) * volume.voxels.itemsize, "The mask")
    voxels = np.zeros((1, *grid.size), volume.voxels.dtype)
    low, high = np.clip([start, start + size], 0, grid.size)
    if (low < high).all():
        voxels[:, *map(slice, low, high)] = volume.voxels[:, *map(slice, low - start, high - start)]
    notes = volume.notes
    if lost := np.count_nonzero(volume.voxels) - np.count_nonzero(voxels):
        notes += (ReadWarning(f"{lost:,} voxels of its segments lie outside the scan, and are left out."),)
    return replace(volume, voxels=voxels, affine=grid.affine, notes=notes)
