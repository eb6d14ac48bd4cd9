"""Aligns volumes that belong together, such as a scan and its mask, without resampling."""

import itertools
from dataclasses import replace

import numpy as np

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
    if np.isnan(axes).any() or axes.tolist() == [[0, 1], [1, 1], [2, 1]]:
        return volume
    flipped = np.flip(volume.voxels, tuple(1 + np.flatnonzero(axes[:, 1] < 0)))
    voxels = flipped.transpose(0, *(1 + np.argsort(axes[:, 0])))
    affine = volume.affine @ orientations.inv_ornt_aff(axes, volume.voxels.shape[1:])  # type: ignore[no-untyped-call]
    if voxels.shape[1:] != grid.size or max_corner_shift(grid.affine, affine, grid.size) > min(grid.size) / 4:
        return volume
    note = "It is stored in another orientation than the image, and was reoriented to match."
    return replace(volume, voxels=voxels, affine=affine, notes=(*volume.notes, note))
