"""Sagittal, coronal and axial views of a volume: its orientation, its slices, and what a warp keeps of them.

Points are in the order of the array's axes and lie on voxel edges, so a voxel's centre is at +0.5.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from vizaug.core.move import Matrix
from vizaug.core.sample import Sample
from vizaug.core.tensors import view_as_dtype, view_as_signed
from vizaug.core.warp import Warp

# For the world axes x, y and z, in NIfTI's RAS convention.
_PLANES = ("sagittal", "coronal", "axial")
_ENDS = ("LR", "PA", "IS")
_DIRECTIONS = ("left–right", "front–back", "head–foot")


@dataclass(frozen=True)
class Orientation:
    """The spacing and anatomical direction of each array axis, from the volume's affine.

    Attributes:
        spacing: A voxel's length along the axis.
        world: The closest world axis (0, 1, 2 for x, y, z). None if the volume is not oriented.
        is_positive: Whether the axis runs towards right, anterior or superior.
    """

    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    world: tuple[int, ...] | None = None
    is_positive: tuple[bool, ...] = (True, True, True)

    @classmethod
    def from_affine(cls, affine: Tensor | None, is_oriented: bool = True) -> Self:
        """Without `is_oriented`, only the spacing is read. A singular affine gives the defaults."""
        if affine is None:
            return cls()
        steps = affine[:3, :3].numpy()
        if not np.isfinite(steps).all() or np.linalg.matrix_rank(steps) < 3:
            return cls()
        lengths = np.linalg.norm(steps, axis=0)
        if not is_oriented:
            return cls(tuple(lengths.tolist()))
        left, _, right = np.linalg.svd(steps / lengths)
        rotation = left @ right  # the closest orthogonal matrix, which removes any shear
        closeness, world = np.abs(rotation), [0, 0, 0]
        for _ in range(3):
            world_axis, axis = divmod(int(closeness.argmax()), 3)
            world[axis] = world_axis
            closeness[world_axis] = closeness[:, axis] = -1
        return cls(tuple(lengths.tolist()), tuple(world), tuple((rotation[world, range(3)] > 0).tolist()))

    @property
    def code(self) -> str:
        """Where the axes point, such as "RAS"; empty if that is unknown."""
        return "".join(self.ends(axis)[1] for axis in range(3)) if self.world else ""

    def ends(self, axis: int) -> str:
        """The letters at an axis's first and last voxel."""
        return _ENDS[self.world[axis]][:: 1 if self.is_positive[axis] else -1] if self.world else ""

    def plane(self, axis: int) -> str:
        """The name of the slices across an axis."""
        return _PLANES[self.world[axis]] if self.world else f"axis {axis}"

    def direction(self, axis: int) -> str:
        """An axis in words, such as "left–right (axis 0)"."""
        return f"{_DIRECTIONS[self.world[axis]]} (axis {axis})" if self.world else f"axis {axis}"

    def views(self) -> tuple["OrthogonalView", ...]:
        """Sagittal, coronal and axial, in radiological convention. Without an orientation, as stored."""
        if self.world is None:
            return OrthogonalView(0, 1, 2), OrthogonalView(1, 0, 2), OrthogonalView(2, 0, 1)
        x, y, z = (self.world.index(world_axis) for world_axis in range(3))
        # Right, anterior and superior all lie at the left or the top.
        mirrored = frozenset(axis for axis in range(3) if self.is_positive[axis])
        return (
            OrthogonalView(x, z, y, mirrored),
            OrthogonalView(y, z, x, mirrored),
            OrthogonalView(z, y, x, mirrored),
        )


@dataclass(frozen=True)
class OrthogonalView:
    """The array axes that run through, down and across the screen, and those that are drawn reversed."""

    slice_axis: int
    rows: int
    columns: int
    mirrored: frozenset[int] = frozenset()

    def slice(self, volume: Sample, index: int, channel: int | None = None) -> Sample:
        """One slice as a 2D sample. The rest of the volume is not read or copied."""
        bands = slice(None) if channel is None else slice(channel, channel + 1)
        black, white = (end[bands] if isinstance(end, Tensor) else end for end in volume.value_range)
        return Sample(
            self._extract_plane(volume.image[bands], index),
            None if volume.mask is None else self._extract_plane(volume.mask, index),
            classes=volume.classes,
            ignore=volume.ignore,
            name=volume.name,
            alpha=volume.alpha and channel is None,
            planes=volume.planes,
        )._replace_unchecked(value_range=(black, white))

    def to_screen(self, points: Matrix | Sequence[float], size: Sequence[int]) -> Matrix:
        """Projects (..., 3) points in a volume of this size to (..., 2) x and y in a slice."""
        axes = [self.columns, self.rows]
        flat = np.asarray(points, dtype=np.float64)[..., axes]
        return np.where([axis in self.mirrored for axis in axes], np.take(size, axes) - flat, flat)

    def voxel_at(self, x: int, y: int, index: int, size: Sequence[int]) -> tuple[int, ...]:
        """The voxel that a pixel of a slice shows."""
        voxel = [index] * 3
        for axis, position in ((self.columns, x), (self.rows, y)):
            voxel[axis] = size[axis] - 1 - position if axis in self.mirrored else position
        return tuple(voxel)

    def edge_labels(self, orientation: Orientation) -> tuple[str, str, str, str] | None:
        """The letters at the left, right, top and bottom."""
        if orientation.world is None:
            return None
        along, down = (
            orientation.ends(axis)[:: -1 if axis in self.mirrored else 1]
            for axis in (self.columns, self.rows)
        )
        return along[0], along[1], down[0], down[1]

    def aspect(self, orientation: Orientation) -> float:
        """A pixel's height over its width."""
        return orientation.spacing[self.rows] / orientation.spacing[self.columns]

    def _extract_plane(self, values: Tensor, index: int) -> Tensor:
        plane = view_as_signed(values).movedim(
            (self.slice_axis - 3, self.rows - 3, self.columns - 3), (0, -2, -1)
        )
        backwards = [dim for dim, axis in ((-2, self.rows), (-1, self.columns)) if axis in self.mirrored]
        return view_as_dtype(plane[index].flip(backwards).contiguous(), values.dtype)


class VisibleRegion:
    """The part of a volume that is still in the output of a warp, after all its crops and rotations.

    Elastic displacement is left out, since it only moves content within the canvas.
    """

    def __init__(self, warp: Warp) -> None:
        self.source_size = warp.source_size
        self._half_spaces: list[Matrix] = []  # point p is inside if half_space @ (p, 1) >= 0 for all
        self.bounds = np.array([(0, 0, 0), self.source_size], dtype=np.float64)
        to_source = np.eye(4)[[2, 1, 0, 3]]  # a move's coordinates run from the last axis to the first
        for move in warp._moves:
            to_source = to_source @ move.matrix
            to_canvas, sides = np.linalg.inv(to_source), move.size[::-1]
            for row, side in zip(to_canvas, sides, strict=False):
                self._half_spaces += [row, side * to_canvas[3] - row]
            corners = np.array([(*corner, 1) for corner in itertools.product(*((0, s) for s in sides))])
            source_corners = (corners @ to_source.T)[:, :3]
            self.bounds = np.array([source_corners.min(0), source_corners.max(0)]).clip(*self.bounds)

    def section(self, view: OrthogonalView, index: int) -> Matrix:
        """The region's intersection with a slice, as a (P, 2) polygon of x and y. It may be empty."""
        corners = np.ones((4, 4))
        corners[:, view.slice_axis] = index + 0.5
        corners[:, view.rows] = np.multiply((0, 0, 1, 1), self.source_size[view.rows])
        corners[:, view.columns] = np.multiply((0, 1, 1, 0), self.source_size[view.columns])
        for half_space in self._half_spaces:
            corners = _clip_polygon(corners, half_space)
        polygon = view.to_screen(corners[:, :3], self.source_size)
        top_left = int(polygon.sum(1).argmin()) if len(polygon) else 0  # where a label goes
        return np.roll(polygon, -top_left, axis=0)


def nonzero_fractions(volume: Sample, axis: int) -> list[float]:
    """Each slice's fraction of non-zero voxels, in the mask if there is one, as `Slice2D` counts them."""
    values = view_as_signed(volume.image if volume.mask is None else volume.mask).reshape(-1, *volume.size)
    counts = torch.zeros(volume.size[axis], dtype=torch.int64, device=values.device)
    # Layer by layer, so that no copy of the whole volume is made.
    for index, layer in enumerate(values.unbind(1)):
        filled = (layer != 0).any(0)
        if axis == 0:
            counts[index] = filled.sum()
        else:
            counts += filled.sum(2 - axis)
    area = values[0].numel() // volume.size[axis]
    return [count / area for count in counts.tolist()]


def _clip_polygon(corners: Matrix, half_space: Matrix) -> Matrix:
    """Clips a convex polygon to one half-space (a step of the Sutherland-Hodgman algorithm)."""
    depths = (corners @ half_space).tolist()
    if all(depth >= 0 for depth in depths):
        return corners
    kept = []
    for position, depth in enumerate(depths):
        before = depths[position - 1]
        if before * depth < 0:
            kept.append(
                corners[position] + (corners[position - 1] - corners[position]) * depth / (depth - before)
            )
        if depth >= 0:
            kept.append(corners[position])
    return np.array(kept).reshape(-1, 4)
