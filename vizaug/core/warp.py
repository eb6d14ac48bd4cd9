"""`Warp`: one sample's chain of moves, and how points and polygons go through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from vizaug.core.borders import apply_border
from vizaug.core.errors import InputError
from vizaug.core.move import Matrix, Move
from vizaug.core.move_arrays import identity_move
from vizaug.core.point_maps import precise_dtype
from vizaug.core.polygons import Polygons
from vizaug.core.transfer import TransferBuffer, cached_constant
from vizaug.core.warp_boxes import prepare_box_warp
from vizaug.core.warp_oriented_boxes import prepare_oriented_box_warp
from vizaug.core.warp_points import EDGE_SLACK, prepare_point_warp

# A displacement field bends straight lines, so they are sampled this finely first.
_MAX_POLYGON_SIDE = 4.0  # px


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
        precise = points.to(precise_dtype(points.device))
        inside = _on_canvas(precise, _extent(self.size, precise))
        for move in reversed(self._moves):
            precise = move.to_source(precise)
            extent = _extent(move.source_size, precise)
            if move.border == "constant":
                inside &= _on_canvas(precise, extent)
            else:
                precise = apply_border(precise / extent, move.border, extent) * extent
        return precise.to(points.dtype if points.is_floating_point() else torch.float32), inside

    def to_output(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Maps source `points` to the output. Also returns which of them were never cropped away."""
        warp_points = prepare_point_warp([self._chain], TransferBuffer(points.device))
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

    @property
    def _chain(self) -> tuple[Move, ...]:
        """The moves, of which there is at least one."""
        return self._moves or (identity_move(self.source_size),)

    def _polygons_to_output(self, polygons: Sequence[Tensor]) -> Sequence[Tensor]:
        """Maps and clips polygons. One that is cropped away entirely has no corners."""
        if not polygons:
            return ()
        shapes = Polygons.of([polygon.detach().numpy() for polygon in polygons]).clipped(self.source_size)
        for move in self._moves:
            shapes = _map_polygons(shapes, move, move.to_output, move.size)
        corners = torch.from_numpy(shapes.corners).to(polygons[0].dtype)
        return corners.split_with_sizes(shapes.lengths(len(polygons)))

    def _oriented_boxes_to_output(self, corners: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        warp_boxes = prepare_oriented_box_warp([self._chain], TransferBuffer(corners.device))
        corners, boxes = warp_boxes(corners[None], boxes[None])
        return corners[0], boxes[0]

    def _boxes_to_output(self, boxes: Tensor) -> Tensor:
        return prepare_box_warp([self._chain], TransferBuffer(boxes.device))(boxes[None])[0]

    def _visible_shares(self, corners: Tensor, boxes: Tensor) -> Tensor:
        """The fraction of each of (N, 4, 2) polygons that lies in its upright box and is never cropped."""
        whole = Polygons.of(list(corners.detach().cpu().double().numpy()))
        visible = whole.clipped_to_boxes(boxes.detach().cpu().double().numpy()).clipped(self.source_size)
        for move in self._moves:
            whole = _map_polygons(whole, move, move.to_output, None)
            visible = _map_polygons(visible, move, move.to_output, move.size)
        return torch.from_numpy(visible.areas(len(boxes)) / whole.areas(len(boxes)).clip(min=1e-12))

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


def _map_polygons(
    shapes: Polygons, move: Move, map_points: Callable[[Tensor], Tensor], size: tuple[int, ...] | None
) -> Polygons:
    """Maps the polygons, and clips them to `size` if there is one."""
    if len(shapes.corners) == 0:
        return shapes
    if move.field is not None:
        shapes = shapes.subdivide(_MAX_POLYGON_SIDE)
    shapes = Polygons(map_points(torch.from_numpy(shapes.corners)).numpy(), shapes.polygon_ids)
    return shapes if size is None else shapes.clipped(size)


def _extent(size: tuple[int, ...], like: Tensor) -> Tensor:
    return cached_constant(size[::-1], like.device, like.dtype)


def _on_canvas(points: Tensor, extent: Tensor) -> Tensor:
    return ((points >= -EDGE_SLACK) & (points <= extent + EDGE_SLACK)).all(-1)
