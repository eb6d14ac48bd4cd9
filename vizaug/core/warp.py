"""A chain of moves, and the way of points, boxes and polygons through it."""

import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.borders import apply_border
from vizaug.core.errors import InputError
from vizaug.core.move import Matrix, Move, prepare_forward_map
from vizaug.core.polygons import Polygons
from vizaug.core.transfer import TransferBuffer, cached_constant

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
        precise = points.to(_precise_dtype(points.device))
        inside = _on_canvas(precise, _extent(self.size, precise))
        for move in reversed(self._moves):
            precise = move.to_source(precise)
            extent = _extent(move.source_size, precise)
            if move.border == "constant":
                inside &= _on_canvas(precise, extent)
            else:
                precise = apply_border(precise / extent, move.border, extent) * extent
        return _like(precise, points), inside

    def to_output(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Where source points land, and which of them were never cut off."""
        landed, inside = prepare_point_warp([self], TransferBuffer(points.device))(
            points.reshape(1, -1, points.shape[-1])
        )
        return landed.reshape(points.shape), inside.reshape(points.shape[:-1])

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
        return prepare_box_warp([self], TransferBuffer(boxes.device))(boxes[None])[0]

    def _box_way(self) -> tuple[Sequence[Move], list[Bounds]]:
        """The moves that boxes go through, and what of the output shows.

        Unless axes stay axes, that is followed by two boxes on the source: around what the first crops
        kept, and around what the output reads.
        """
        moves = self._moves
        straight = next((count for count, move in enumerate(moves) if move.axes is None), len(moves))
        merged = moves if self._bends() else [Move(self.source_size, self.size, self._linear_part())]
        # While axes stay axes a box stays a box, so it can be clipped exactly.
        kept = _surviving(_whole(self.source_size), moves[:straight])
        if straight == len(moves):
            return merged, [kept]
        shown = _surviving(_whole(moves[straight].source_size), moves[straight:])
        return merged, [shown, _read_by(kept, moves[:straight]), _read_by(shown, merged)]

    def _batch_key(self) -> Hashable:
        """Warps of one kind can carry their objects together."""
        fields = tuple(move.field.shape for move in self._moves if move.field is not None)
        return fields, all(move.axes is not None for move in self._moves)

    def _bends(self) -> bool:
        return any(move.field is not None for move in self._moves)

    def _output_affine(self, affine: Tensor) -> Tensor:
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


def prepare_point_warp(
    warps: Sequence[Warp], transfer: TransferBuffer
) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """`Warp.to_output` for (B, P, rank) points and B warps of one kind."""
    dtype = _precise_dtype(transfer.device)
    columns = list(_side_by_side([warp._moves for warp in warps], warps))
    landings = [prepare_forward_map(column, transfer, dtype) for column in columns]
    sizes = [[warp.source_size for warp in warps], *([move.size for move in column] for column in columns)]
    extents = transfer.add(np.array(sizes)[:, :, None, ::-1].copy(), dtype)

    def carry(points: Tensor) -> tuple[Tensor, Tensor]:
        precise, (first, *later) = points.to(dtype), extents().unbind()
        inside = _on_canvas(precise, first)
        for land, extent in zip(landings, later, strict=True):
            precise = land(precise)
            inside &= _on_canvas(precise, extent)
        return _like(precise, points), inside

    return carry


def prepare_box_warp(warps: Sequence[Warp], transfer: TransferBuffer) -> Callable[[Tensor], Tensor]:
    """Takes (B, N, 2 * rank) boxes through B warps of one kind.

    Each is enclosed once, after the whole chain. One that is cut off entirely keeps no area.
    """
    dtype, rank = _precise_dtype(transfer.device), len(warps[0].size)
    chains, bounds = zip(*(warp._box_way() for warp in warps), strict=True)
    landings = [prepare_forward_map(column, transfer, dtype) for column in _side_by_side(chains, warps)]
    limits = transfer.add(np.array(bounds).transpose(1, 3, 0, 2)[:, :, :, None, None], dtype)
    count = _POINTS_ON_A_BENT_SIDE if warps[0]._bends() else 2

    def enclosed(points: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """The (B, N, 2, rank) ends of the boxes around where (B, N, P, rank) points land."""
        flat = points.flatten(1, 2)
        for land in landings:
            flat = land(flat)
        points = flat.reshape(points.shape)
        return torch.stack([points.amin(2), points.amax(2)], dim=2).clamp(low, high)

    def carry(boxes: Tensor) -> Tensor:
        ends, (shown, *on_source) = boxes.to(dtype).unflatten(-1, (2, rank)), limits().unbind()
        if not on_source:
            return _like(enclosed(ends, *shown.unbind()).flatten(2), boxes)
        kept, read = on_source
        ends = ends.clamp(*kept.unbind())
        result = enclosed(_lattice_in(ends, count), *shown.unbind())
        # A turned box's enclosure can reach into the picture although the box itself does not.
        starts, stops = ends.clamp(*read.unbind()).chunk(2, dim=2)
        is_seen = (starts != stops).all(-1, keepdim=True)
        return _like(torch.where(is_seen, result, result[:, :, :1]).flatten(2), boxes)

    return carry


def _side_by_side(chains: Sequence[Sequence[Move]], warps: Sequence[Warp]) -> Iterator[list[Move]]:
    """A move of each chain at a time. A chain stands still until all have reached their next field."""
    queues, sizes = [deque(chain) for chain in chains], [warp.source_size for warp in warps]
    while any(queues):
        plain = [bool(queue) and queue[0].field is None for queue in queues]
        at_fields = not any(plain)
        column = [
            queue.popleft() if is_plain or at_fields else Move.flip(size, [])
            for queue, is_plain, size in zip(queues, plain, sizes, strict=True)
        ]
        sizes = [move.size for move in column]
        yield column


def _carry_polygons(
    shapes: Polygons, move: Move, carry: Callable[[Tensor], Tensor], size: tuple[int, ...]
) -> Polygons:
    if len(shapes.corners) == 0:
        return shapes
    if move.field is not None:
        shapes = shapes.subdivide(_BENDABLE_SIDE)
    return Polygons(carry(torch.from_numpy(shapes.corners)).numpy(), shapes.polygon_ids).clipped(size)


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


def _lattice_in(ends: Tensor, count: int) -> Tensor:
    """`count` points along each axis of every box."""
    unit = cached_constant(_unit_lattice(ends.shape[-1], count), ends.device, ends.dtype)
    starts, stops = ends.chunk(2, dim=-2)
    return starts.lerp(stops, unit)


@cache
def _unit_lattice(rank: int, count: int) -> Matrix:
    return np.indices((count,) * rank).reshape(rank, -1).T / (count - 1)


def _extent(size: tuple[int, ...], like: Tensor) -> Tensor:
    return cached_constant(size[::-1], like.device, like.dtype)


def _on_canvas(points: Tensor, extent: Tensor) -> Tensor:
    slack = 1e-4  # a point on the very edge survives rounding
    return ((points >= -slack) & (points <= extent + slack)).all(-1)


def _precise_dtype(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def _like(precise: Tensor, original: Tensor) -> Tensor:
    return precise.to(original.dtype if original.is_floating_point() else torch.float32)
