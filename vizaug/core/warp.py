"""`Warp`: a chain of moves, and how points, boxes and polygons go through it. Pixels are left to `ops`."""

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

# A box, as the (minimum, maximum) of each coordinate.
Bounds = list[tuple[float, float]]

# A displacement field bends straight lines, so they are sampled this finely first.
_MAX_POLYGON_SIDE = 4.0  # px
_BOX_POINTS_PER_AXIS = 17


@dataclass(frozen=True, eq=False, repr=False)
class Warp:
    """The geometry between a source image and an output, as `Run.warp` and `StepTrace.warp` give it.

    Points are (..., 2) as (x, y) in pixels from the top left corner, or (..., 3) in a volume. What a crop
    removed stays removed, whatever steps follow it.

    Attributes:
        source_size: The source's spatial size.

    Example:
        >>> warp = va.CenterCrop(4).run(va.Sample(torch.rand(3, 8, 8))).warp
        >>> warp.to_source(torch.tensor([[0.0, 1.0]]))
        (tensor([[2., 3.]]), tensor([True]))
    """

    source_size: tuple[int, ...]
    _moves: tuple[Move, ...] = ()

    @property
    def size(self) -> tuple[int, ...]:
        """The output's spatial size."""
        return self._moves[-1].size if self._moves else self.source_size

    @property
    def matrix(self) -> Matrix | None:
        """The homogeneous map from output to source. None with a field or a non-constant border."""
        if any(move.field is not None or move.border != "constant" for move in self._moves):
            return None
        return self._linear_part()

    def to_source(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Maps output `points` to the source. Also returns which of them show the source, not padding."""
        precise = points.to(_precise_dtype(points.device))
        inside = _on_canvas(precise, _extent(self.size, precise))
        for move in reversed(self._moves):
            precise = move.to_source(precise)
            extent = _extent(move.source_size, precise)
            if move.border == "constant":
                inside &= _on_canvas(precise, extent)
            else:
                precise = apply_border(precise / extent, move.border, extent) * extent
        return _cast_like(precise, points), inside

    def to_output(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Maps source `points` to the output. Also returns which of them were never cropped away."""
        warp_points = prepare_point_warp([self], TransferBuffer(points.device))
        mapped, inside = warp_points(points.reshape(1, -1, points.shape[-1]))
        return mapped.reshape(points.shape), inside.reshape(points.shape[:-1])

    def outline(self) -> Tensor:
        """The (P, 2) polygon around the part of the source that the output shows. It may be empty."""
        if len(self.size) != 2:
            raise InputError("Only a picture's warp has an outline. For a volume, use to_source().")
        height, width = self.size
        shape = Polygons.of([np.array([[0.0, 0], [width, 0], [width, height], [0, height]])])
        for move in reversed(self._moves):
            shape = _map_polygons(shape, move, move.to_source, move.source_size)
        return torch.from_numpy(shape.corners).float()

    def _polygons_to_output(self, polygons: Sequence[Tensor]) -> Sequence[Tensor]:
        """Maps and clips polygons. One that is cropped away entirely has no corners."""
        if not polygons:
            return ()
        shapes = Polygons.of([polygon.detach().numpy() for polygon in polygons]).clipped(self.source_size)
        for move in self._moves:
            shapes = _map_polygons(shapes, move, move.to_output, move.size)
        corners = torch.from_numpy(shapes.corners).to(polygons[0].dtype)
        return corners.split_with_sizes(shapes.lengths(len(polygons)))

    def _boxes_to_output(self, boxes: Tensor) -> Tensor:
        return prepare_box_warp([self], TransferBuffer(boxes.device))(boxes[None])[0]

    def _plan_boxes(self) -> tuple[Sequence[Move], list[Bounds]]:
        """The moves to map boxes by, and a list that starts with the output's visible bounds.

        Unless the warp is axis-aligned, two bounds on the source follow: of what the leading crops kept, and
        of what the output reads.
        """
        moves = self._moves
        aligned = next((count for count, move in enumerate(moves) if move.axes is None), len(moves))
        merged = moves if self._has_field() else [Move(self.source_size, self.size, self._linear_part())]
        # Under axis-aligned moves a box stays a box, so it can be clipped exactly.
        kept = _visible_bounds(_canvas_bounds(self.source_size), moves[:aligned])
        if aligned == len(moves):
            return merged, [kept]
        visible = _visible_bounds(_canvas_bounds(moves[aligned].source_size), moves[aligned:])
        return merged, [visible, _source_bounds(kept, moves[:aligned]), _source_bounds(visible, merged)]

    def _batch_key(self) -> Hashable:
        """Warps with equal keys can map their objects in one batch."""
        fields = tuple(move.field.shape for move in self._moves if move.field is not None)
        return fields, all(move.axes is not None for move in self._moves)

    def _has_field(self) -> bool:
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
    """Returns `Warp.to_output` for (B, P, rank) points and B warps with equal keys."""
    dtype = _precise_dtype(transfer.device)
    columns = list(_align_chains([warp._moves for warp in warps], warps))
    maps = [prepare_forward_map(column, transfer, dtype) for column in columns]
    sizes = [[warp.source_size for warp in warps], *([move.size for move in column] for column in columns)]
    extents = transfer.add(np.array(sizes)[:, :, None, ::-1].copy(), dtype)

    def warp_points(points: Tensor) -> tuple[Tensor, Tensor]:
        precise, (first, *later) = points.to(dtype), extents().unbind()
        inside = _on_canvas(precise, first)
        for to_output, extent in zip(maps, later, strict=True):
            precise = to_output(precise)
            inside &= _on_canvas(precise, extent)
        return _cast_like(precise, points), inside

    return warp_points


def prepare_box_warp(warps: Sequence[Warp], transfer: TransferBuffer) -> Callable[[Tensor], Tensor]:
    """Returns a function that maps (B, N, 2 * rank) boxes by B warps with equal keys.

    A box is enclosed once, after all moves, so repeated rotations do not inflate it. One that is cropped away
    entirely has no area.
    """
    dtype, rank = _precise_dtype(transfer.device), len(warps[0].size)
    chains, bounds = zip(*(warp._plan_boxes() for warp in warps), strict=True)
    maps = [prepare_forward_map(column, transfer, dtype) for column in _align_chains(chains, warps)]
    limits = transfer.add(np.array(bounds).transpose(1, 3, 0, 2)[:, :, :, None, None], dtype)
    count = _BOX_POINTS_PER_AXIS if warps[0]._has_field() else 2

    def enclose(points: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """Maps (B, N, P, rank) points, and returns their (B, N, 2, rank) minima and maxima."""
        flat = points.flatten(1, 2)
        for to_output in maps:
            flat = to_output(flat)
        points = flat.reshape(points.shape)
        return torch.stack([points.amin(2), points.amax(2)], dim=2).clamp(low, high)

    def warp_boxes(boxes: Tensor) -> Tensor:
        ends, (visible, *on_source) = boxes.to(dtype).unflatten(-1, (2, rank)), limits().unbind()
        if not on_source:
            return _cast_like(enclose(ends, *visible.unbind()).flatten(2), boxes)
        kept, read = on_source
        ends = ends.clamp(*kept.unbind())
        result = enclose(_box_lattice(ends, count), *visible.unbind())
        # The box around a rotated box can overlap the output even though the object does not.
        starts, stops = ends.clamp(*read.unbind()).chunk(2, dim=2)
        is_seen = (starts != stops).all(-1, keepdim=True)
        return _cast_like(torch.where(is_seen, result, result[:, :, :1]).flatten(2), boxes)

    return warp_boxes


def _align_chains(chains: Sequence[Sequence[Move]], warps: Sequence[Warp]) -> Iterator[list[Move]]:
    """Yields one move from each chain at a time, padded with identities so that their fields line up."""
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


def _map_polygons(
    shapes: Polygons, move: Move, map_points: Callable[[Tensor], Tensor], size: tuple[int, ...]
) -> Polygons:
    if len(shapes.corners) == 0:
        return shapes
    if move.field is not None:
        shapes = shapes.subdivide(_MAX_POLYGON_SIDE)
    return Polygons(map_points(torch.from_numpy(shapes.corners)).numpy(), shapes.polygon_ids).clipped(size)


def _canvas_bounds(size: tuple[int, ...]) -> Bounds:
    return [(0.0, float(side)) for side in size[::-1]]


def _bounds(coordinates: Iterable[Sequence[float]]) -> Bounds:
    return [(min(values), max(values)) for values in coordinates]


def _visible_bounds(bounds: Bounds, moves: Sequence[Move]) -> Bounds:
    """Maps `bounds` forwards through the moves, and clips them to each canvas."""
    for move in moves:
        if move.axes is None:
            bounds = _map_bounds(bounds, np.linalg.inv(move.matrix))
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


def _source_bounds(bounds: Bounds, moves: Sequence[Move]) -> Bounds:
    """Maps `bounds` backwards through the moves."""
    if all(move.field is None for move in moves):
        return reduce(_map_bounds, (move.matrix for move in reversed(moves)), bounds)
    points = _box_lattice(torch.tensor([bounds], dtype=torch.float64).mT, _BOX_POINTS_PER_AXIS)[0]
    for move in reversed(moves):
        points = move.to_source(points)
    return _bounds(points.T.tolist())


def _map_bounds(bounds: Bounds, matrix: NDArray[np.floating[Any]]) -> Bounds:
    corners = np.array([(*corner, 1.0) for corner in itertools.product(*bounds)])
    mapped = matrix @ corners.T
    return _bounds((mapped[:-1] / mapped[-1]).tolist())


def _box_lattice(ends: Tensor, count: int) -> Tensor:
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


def _cast_like(precise: Tensor, original: Tensor) -> Tensor:
    return precise.to(original.dtype if original.is_floating_point() else torch.float32)
