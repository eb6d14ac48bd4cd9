"""A volume as three orthogonal views: which way its axes point, its slices, and what a warp keeps of them.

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
from vizaug.core.sample import RangeBound, Sample
from vizaug.core.tensors import view_as_dtype, view_as_signed
from vizaug.core.warp import Warp

# Of the world's x, y and z, as NIfTI has them.
_PLANES = ("sagittal", "coronal", "axial")
_ENDS = ("LR", "PA", "IS")
_DIRECTIONS = ("left–right", "front–back", "head–foot")


@dataclass(frozen=True)
class Orientation:
    """What an affine says about each axis of the array.

    Attributes:
        spacing: A voxel's length.
        world: The world axis that it runs nearest to. None if the volume is not oriented.
        rising: Whether it runs towards right, anterior or superior.
    """

    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    world: tuple[int, ...] | None = None
    is_positive: tuple[bool, ...] = (True, True, True)

    @classmethod
    def from_affine(cls, affine: Tensor | None, is_oriented: bool = True) -> Self:
        """Without `is_oriented`, the affine gives the spacing alone. A degenerate one gives nothing."""
        if affine is None:
            return cls()
        steps = affine[:3, :3].numpy()
        if not np.isfinite(steps).all() or np.linalg.matrix_rank(steps) < 3:
            return cls()
        lengths = np.linalg.norm(steps, axis=0)
        if not is_oriented:
            return cls(tuple(lengths.tolist()))
        left, _, right = np.linalg.svd(steps / lengths)
        turn = left @ right  # the nearest map without shear
        closeness, world = np.abs(turn), [0, 0, 0]
        for _ in range(3):
            towards, axis = divmod(int(closeness.argmax()), 3)
            world[axis] = towards
            closeness[towards] = closeness[:, axis] = -1
        return cls(tuple(lengths.tolist()), tuple(world), tuple((turn[world, range(3)] > 0).tolist()))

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
        """Sagittal, coronal and axial, as radiologists hang them. Without an orientation, as stored."""
        if self.world is None:
            return OrthogonalView(0, 1, 2), OrthogonalView(1, 0, 2), OrthogonalView(2, 0, 1)
        x, y, z = (self.world.index(towards) for towards in range(3))
        # Right, anterior and superior all lie at the left or the top.
        mirrored = frozenset(axis for axis in range(3) if self.is_positive[axis])
        return (
            OrthogonalView(x, z, y, mirrored),
            OrthogonalView(y, z, x, mirrored),
            OrthogonalView(z, y, x, mirrored),
        )


@dataclass(frozen=True)
class OrthogonalView:
    """Which of the array's axes runs through the screen, down it and along it; and which run backwards."""

    slice_axis: int
    rows: int
    columns: int
    mirrored: frozenset[int] = frozenset()

    def slice(self, volume: Sample, index: int, channel: int | None = None) -> Sample:
        """One slice as a picture. Nothing but its own voxels is read."""
        bands = slice(None) if channel is None else slice(channel, channel + 1)
        black, white = (_of_bands(level, bands) for level in volume.value_range)
        return Sample(
            self._cut(volume.image[bands], index),
            None if volume.mask is None else self._cut(volume.mask, index),
            classes=volume.classes,
            ignore=volume.ignore,
            name=volume.name,
            alpha=volume.alpha and channel is None,
            planes=volume.planes,
        )._replace_unchecked(value_range=(black, white))

    def to_screen(self, points: Matrix | Sequence[float], size: Sequence[int]) -> Matrix:
        """(..., 3) points of a volume of this size as (..., 2) x and y of its slices."""
        axes = [self.columns, self.rows]
        flat = np.asarray(points, dtype=np.float64)[..., axes]
        return np.where([axis in self.mirrored for axis in axes], np.take(size, axes) - flat, flat)

    def voxel_at(self, x: int, y: int, index: int, size: Sequence[int]) -> tuple[int, ...]:
        """The voxel that a pixel of a slice shows."""
        voxel = [index] * 3
        for axis, at in ((self.columns, x), (self.rows, y)):
            voxel[axis] = size[axis] - 1 - at if axis in self.mirrored else at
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

    def _cut(self, values: Tensor, index: int) -> Tensor:
        plane = view_as_signed(values).movedim(
            (self.slice_axis - 3, self.rows - 3, self.columns - 3), (0, -2, -1)
        )
        backwards = [place for place, axis in ((-2, self.rows), (-1, self.columns)) if axis in self.mirrored]
        return view_as_dtype(plane[index].flip(backwards).contiguous(), values.dtype)


class VisibleRegion:
    """The part of a volume that survives a warp: what lies on every canvas along the way.

    An elastic field moves content within its canvas, and is left out.
    """

    def __init__(self, warp: Warp) -> None:
        self._size = warp.source_size
        self._walls: list[Matrix] = []  # point p is inside while wall @ (p, 1) >= 0
        self.bounds = np.array([(0, 0, 0), self._size], dtype=np.float64)
        to_source = np.eye(4)[[2, 1, 0, 3]]  # a move's coordinates run from the last axis to the first
        for move in warp._moves:
            to_source = to_source @ move.matrix
            to_canvas, sides = np.linalg.inv(to_source), move.size[::-1]
            for row, side in zip(to_canvas, sides, strict=False):
                self._walls += [row, side * to_canvas[3] - row]
            corners = np.array([(*corner, 1) for corner in itertools.product(*((0, s) for s in sides))])
            reached = (corners @ to_source.T)[:, :3]
            self.bounds = np.array([reached.min(0), reached.max(0)]).clip(*self.bounds)

    def section(self, view: OrthogonalView, index: int) -> Matrix:
        """The (P, 2) polygon that it cuts from a slice, on the screen; empty if it misses the slice."""
        corners = np.ones((4, 4))
        corners[:, view.slice_axis] = index + 0.5
        corners[:, view.rows] = np.multiply((0, 0, 1, 1), self._size[view.rows])
        corners[:, view.columns] = np.multiply((0, 1, 1, 0), self._size[view.columns])
        for wall in self._walls:
            corners = _clipped(corners, wall)
        polygon = view.to_screen(corners[:, :3], self._size)
        top_left = int(polygon.sum(1).argmin()) if len(polygon) else 0  # where a label goes
        return np.roll(polygon, -top_left, axis=0)


def nonzero_fractions(volume: Sample, axis: int) -> list[float]:
    """Each slice's share of non-zero voxels: in the mask if there is one, as `Slice2D` judges them."""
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


def _of_bands(level: RangeBound, bands: slice) -> RangeBound:
    return level[bands] if isinstance(level, Tensor) else level


def _clipped(corners: Matrix, wall: Matrix) -> Matrix:
    """The part of a convex polygon on the inner side of a wall."""
    depths = (corners @ wall).tolist()
    if all(depth >= 0 for depth in depths):
        return corners
    kept = []
    for at, depth in enumerate(depths):
        before = depths[at - 1]
        if before * depth < 0:
            kept.append(corners[at] + (corners[at - 1] - corners[at]) * depth / (depth - before))
        if depth >= 0:
            kept.append(corners[at])
    return np.array(kept).reshape(-1, 4)
