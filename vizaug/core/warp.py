"""A chain of moves, and the way of points, boxes and polygons through it."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.borders import fold
from vizaug.core.errors import InputError
from vizaug.core.move import Matrix, Move
from vizaug.core.polygons import Polygons
from vizaug.core.tensors import upload

# The least and the largest value of each coordinate, as plain floats.
Bounds = list[tuple[float, float]]

_BENDABLE_SIDE = 4.0  # px
_POINTS_ON_A_BENT_SIDE = 17


@dataclass(frozen=True, eq=False, repr=False)
class Warp:
    """The geometry between a source and an output.

    Points are (..., 2) as (x, y), or (..., 3) in a volume, on pixel edges. The warp remembers every canvas
    on the way, so what a crop removed stays removed whatever follows.
    """

    source_size: tuple[int, ...]
    _moves: tuple[Move, ...] = ()

    @property
    def size(self) -> tuple[int, ...]:
        """The output's size."""
        return self._moves[-1].size if self._moves else self.source_size

    @property
    def matrix(self) -> Matrix | None:
        """The homogeneous map from output to source; None if the warp bends or folds."""
        if any(move.field is not None or move.border != "constant" for move in self._moves):
            return None
        return self._linear_part()

    def to_source(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Where output points come from, and which of them show the source rather than fill."""
        precise = _precise(points)
        inside = _on_canvas(precise, self.size)
        for move in reversed(self._moves):
            precise = move.to_source(precise)
            if move.border == "constant":
                inside &= _on_canvas(precise, move.source_size)
            else:
                extent = _extent(move.source_size, precise)
                precise = fold(precise / extent, move.border, extent) * extent
        return _like(precise, points), inside

    def to_output(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Where source points land, and which of them were never cut off."""
        precise = _precise(points)
        inside = _on_canvas(precise, self.source_size)
        for move in self._moves:
            precise = move.to_output(precise)
            inside &= _on_canvas(precise, move.size)
        return _like(precise, points), inside

    def outline(self) -> Tensor:
        """The (P, 2) polygon around the part of the source that the output shows; empty if it shows none."""
        if len(self.size) != 2:
            raise InputError("Only a picture's warp has an outline. For a volume, use to_source().")
        height, width = self.size
        shape = Polygons.of([np.array([[0.0, 0], [width, 0], [width, height], [0, height]])])
        for move in reversed(self._moves):
            shape = _carry_polygons(shape, move, move.to_source, move.source_size)
        return torch.from_numpy(shape.corners).float()

    def _polygons_to_output(self, polygons: Sequence[Tensor]) -> Sequence[Tensor]:
        """Each polygon as far as it shows; one that does not has no corners."""
        if not polygons:
            return ()
        shapes = Polygons.of([polygon.detach().numpy() for polygon in polygons]).clipped(self.source_size)
        for move in self._moves:
            shapes = _carry_polygons(shapes, move, move.to_output, move.size)
        corners = torch.from_numpy(shapes.corners).to(polygons[0].dtype)
        return corners.split_with_sizes(shapes.lengths(len(polygons)))

    def _boxes_to_output(self, boxes: Tensor) -> Tensor:
        """Encloses each box once, after the whole chain. One that is cut off entirely keeps no area."""
        rank = len(self.size)
        ends = _precise(boxes).unflatten(-1, (2, rank))
        moves = self._moves
        straight = next((count for count, move in enumerate(moves) if move.axes is None), len(moves))
        merged = moves if self._bends() else [Move(self.source_size, self.size, self._linear_part())]
        # While axes stay axes a box stays a box, so it can be clipped exactly.
        kept = _surviving(_whole(self.source_size), moves[:straight])
        if straight == len(moves):
            return _like(_enclose(_carried(ends, merged), kept).flatten(1), boxes)
        ends = _held(ends, _read_by(kept, moves[:straight]))

        shown = _surviving(_whole(moves[straight].source_size), moves[straight:])
        count = _POINTS_ON_A_BENT_SIDE if self._bends() else 2
        enclosed = _enclose(_carried(_lattice_in(ends, count), merged), shown)
        # A turned box's enclosure can reach into the picture although the box itself does not.
        starts, stops = _held(ends, _read_by(shown, merged)).unbind(1)
        is_seen = (starts != stops).all(-1).view(-1, 1, 1)
        return _like(torch.where(is_seen, enclosed, enclosed[:, :1]).flatten(1), boxes)

    def _bends(self) -> bool:
        return any(move.field is not None for move in self._moves)

    def _affine_of_output(self, affine: Tensor) -> Tensor:
        """A volume's voxel-to-world map after the warp. A field moves the content, not the grid."""
        # Voxel indices run over the axes in order, with centres at whole numbers.
        to_edges = np.eye(4)
        to_edges[:3, :3] = np.eye(3)[::-1]
        to_edges[:3, 3] = 0.5
        return affine @ torch.from_numpy(np.linalg.inv(to_edges) @ self._linear_part() @ to_edges)

    def _linear_part(self) -> Matrix:
        return reduce(np.matmul, (move.matrix for move in self._moves), np.eye(len(self.source_size) + 1))

    def __repr__(self) -> str:
        return f"Warp(source_size={self.source_size}, size={self.size})"


def _carry_polygons(
    shapes: Polygons, move: Move, carry: Callable[[Tensor], Tensor], size: tuple[int, ...]
) -> Polygons:
    if len(shapes.corners) == 0:
        return shapes
    if move.field is not None:
        shapes = shapes.subdivided(_BENDABLE_SIDE)
    return Polygons(carry(torch.from_numpy(shapes.corners)).numpy(), shapes.owners).clipped(size)


def _carried(points: Tensor, moves: Sequence[Move]) -> Tensor:
    """Where points land, with no regard to canvases."""
    for move in moves:
        points = move.to_output(points)
    return points


def _whole(size: tuple[int, ...]) -> Bounds:
    return [(0.0, float(side)) for side in size[::-1]]


def _bounds(coordinates: Iterable[Sequence[float]]) -> Bounds:
    return [(min(values), max(values)) for values in coordinates]


def _surviving(bounds: Bounds, moves: Sequence[Move]) -> Bounds:
    """A box on the last canvas around all of `bounds` that no canvas has cut off."""
    for move in moves:
        if move.axes is None:
            bounds = _around(bounds, np.linalg.inv(move.matrix))
        else:
            bounds = _bounds(
                [(end - shift) / scale for end in bounds[old]] for old, scale, shift in move.axes
            )
        reach = 0.0 if move.field is None else float(np.abs(move.field).max())
        bounds = [
            (min(max(low - reach, 0.0), side), min(max(high + reach, 0.0), side))
            for (low, high), side in zip(bounds, move.size[::-1], strict=True)
        ]
    return bounds


def _read_by(bounds: Bounds, moves: Sequence[Move]) -> Bounds:
    """A box on the first canvas around all that `bounds` on the last one read."""
    if all(move.field is None for move in moves):
        return reduce(_around, (move.matrix for move in reversed(moves)), bounds)
    points = _lattice_in(torch.tensor([bounds], dtype=torch.float64).mT, _POINTS_ON_A_BENT_SIDE)[0]
    for move in reversed(moves):
        points = move.to_source(points)
    return _bounds(points.T.tolist())


def _around(bounds: Bounds, matrix: NDArray[np.floating[Any]]) -> Bounds:
    corners = np.array([(*corner, 1.0) for corner in itertools.product(*bounds)])
    landed = matrix @ corners.T
    return _bounds((landed[:-1] / landed[-1]).tolist())


def _held(points: Tensor, bounds: Bounds) -> Tensor:
    return points.clamp(*upload(list(zip(*bounds, strict=True)), points.device, points.dtype).unbind())


def _enclose(points: Tensor, bounds: Bounds) -> Tensor:
    """The (N, 2, rank) ends of the boxes around (N, P, rank) points, held within `bounds`."""
    return _held(torch.stack([points.amin(1), points.amax(1)], dim=1), bounds)


def _lattice_in(ends: Tensor, count: int) -> Tensor:
    """`count` points along each axis of every box."""
    unit = upload(_unit_lattice(ends.shape[-1], count), ends.device, ends.dtype)
    starts, stops = ends.chunk(2, dim=1)
    return starts.lerp(stops, unit)


@cache
def _unit_lattice(rank: int, count: int) -> Matrix:
    return np.indices((count,) * rank).reshape(rank, -1).T / (count - 1)


def _extent(size: tuple[int, ...], like: Tensor) -> Tensor:
    return upload(size[::-1], like.device, like.dtype)


def _on_canvas(points: Tensor, size: tuple[int, ...]) -> Tensor:
    slack = 1e-4  # a point on the very edge survives rounding
    return ((points >= -slack) & (points <= _extent(size, points) + slack)).all(-1)


def _precise(points: Tensor) -> Tensor:
    return points.float() if points.is_mps else points.double()


def _like(precise: Tensor, original: Tensor) -> Tensor:
    return precise.to(original.dtype if original.is_floating_point() else torch.float32)
