"""One change of coordinates: all that a geometric step has to say."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, cast

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.borders import Border
from vizaug.core.errors import InputError
from vizaug.core.tensors import upload
from vizaug.core.transfer import TransferBuffer

Matrix = NDArray[np.float64]
# For each new coordinate: (the old coordinate that it reads, scale, offset).
AxisMap = list[tuple[int, float, float]]
Interpolation = Literal["nearest", "bilinear", "bicubic"]

# How far from 0 or a whole number a computed coefficient may be, and still count as one.
EPSILON = 1e-9
# Each round multiplies the error by at most the field's slope.
_INVERSION_ROUNDS = 20
_MOST_ZOOM = 1e7  # beyond it, coefficients pass for zero, and positions overflow
_IDENTITY: AxisMap = [(coordinate, 1.0, 0.0) for coordinate in range(3)]


class Move:
    """Where each position of a new canvas reads from the previous one.

    Sizes are in array order. Coordinates are (x, y) or (x, y, z) on pixel edges: last axis first.
    Position p reads `matrix @ (p + field(p))`.

    Attributes:
        matrix: Homogeneous, (rank + 1, rank + 1). It may be projective.
        axes: The same map axis by axis, or None unless axes stay axes. A move is made from either.
        field: Displacements in pixels, (rank, *nodes), on nodes spread from edge to edge of the new canvas.
            Keep its slope near 0.5 at most, or points cannot be carried through it.
        interpolation: None when the move only rearranges whole pixels, and so suits any stage.
        fill: The image's value beyond the previous canvas; None when the move never reads there,
            and empty for each channel's least value.
    """

    # Not a dataclass: several moves are made for every sample, and most never need their matrix.
    __slots__ = (
        "_matrix",
        "antialias",
        "axes",
        "border",
        "field",
        "fill",
        "interpolation",
        "size",
        "source_size",
    )
    convention: tuple[str, str] | None = None  # see ConventionMove

    def __init__(
        self,
        source_size: tuple[int, ...],
        size: tuple[int, ...],
        mapping: Matrix | AxisMap,
        *,
        field: NDArray[np.float32] | None = None,
        interpolation: Interpolation | None = None,
        antialias: bool = True,
        fill: tuple[float, ...] | None = None,
        border: Border = "constant",
    ) -> None:
        self.source_size = source_size
        self.size = size
        self._matrix = mapping
        self.axes = None if field is not None else mapping if isinstance(mapping, list) else _axes_of(mapping)
        self.field = field
        self.interpolation = interpolation
        self.antialias = antialias
        self.fill = fill
        self.border = border

    @classmethod
    def window(
        cls, source_size: tuple[int, ...], start: Sequence[int], size: Sequence[int], **options: Any
    ) -> "Move":
        """A crop or a pad of the last axes: `size` pixels from `start`, which may lie outside."""
        axes = _IDENTITY[: len(source_size)]
        for coordinate, offset in enumerate(reversed(start)):
            axes[coordinate] = (coordinate, 1.0, offset)
        return cls(source_size, source_size[: -len(size)] + tuple(size), axes, **options)

    @classmethod
    def resize(cls, source_size: tuple[int, ...], size: Sequence[int], **options: Any) -> "Move":
        """Stretches the last axes to `size`."""
        axes = _IDENTITY[: len(source_size)]
        for coordinate, side in enumerate(reversed(size)):
            axes[coordinate] = (coordinate, source_size[-1 - coordinate] / side, 0.0)
        return cls(source_size, source_size[: -len(size)] + tuple(size), axes, **options)

    @classmethod
    def flip(cls, size: tuple[int, ...], flipped: Sequence[int]) -> "Move":
        """Reverses some axes, which count back from the last: -1 is the columns."""
        axes = _IDENTITY[: len(size)]
        for axis in flipped:
            axes[-1 - axis] = (-1 - axis, -1.0, size[axis])
        return cls(size, size, axes)

    @classmethod
    def swap(cls, source_size: tuple[int, ...], first: int, second: int) -> "Move":
        """Exchanges two axes, which count back from the last."""
        size, axes = list(source_size), _IDENTITY[: len(source_size)]
        size[first], size[second] = size[second], size[first]
        axes[-1 - first], axes[-1 - second] = axes[-1 - second], axes[-1 - first]
        return cls(source_size, tuple(size), axes)

    @classmethod
    def planar(
        cls, source_size: tuple[int, ...], size: Sequence[int], plane: Matrix, **options: Any
    ) -> "Move":
        """A 3 × 3 map of the last two axes. In a volume every slice moves alike."""
        if len(source_size) == 2:
            return cls(source_size, tuple(size), plane, **options)
        matrix = np.eye(4)
        matrix[np.ix_((0, 1, 3), (0, 1, 3))] = plane
        return cls(source_size, (source_size[0], *size), matrix, **options)

    @property
    def matrix(self) -> Matrix:
        if isinstance(self._matrix, list):
            matrix = np.zeros((len(self.size) + 1,) * 2)
            matrix[-1, -1] = 1
            for new, (old, scale, offset) in enumerate(self._matrix):
                matrix[old, new], matrix[old, -1] = scale, offset
            self._matrix = matrix
        return self._matrix

    def area_scale(self) -> float:
        """New pixels for each old one, leaving out perspective and field."""
        if self.axes is not None:
            return 1 / abs(math.prod(scale for _, scale, _ in self.axes))
        return 1 / max(abs(float(np.linalg.det(self.matrix[:-1, :-1] / (self.matrix[-1, -1] or 1)))), EPSILON)

    def to_source(self, points: Tensor) -> Tensor:
        """Where (..., rank) points of the new canvas read from."""
        flat = points.reshape(1, -1, points.shape[-1])
        if self.field is not None:
            field = upload(self.field, points.device, points.dtype)
            unit = flat / upload(self.size[::-1], points.device, points.dtype)
            offsets = sample_field(field[None], _as_grid(unit).movedim(-1, 1))
            flat = flat + offsets.movedim(1, -1).reshape(flat.shape)
        return _projecting(self.matrix[None], TransferBuffer(points.device), points.dtype)(flat).reshape(
            points.shape
        )

    def to_output(self, points: Tensor) -> Tensor:
        """Where (..., rank) points of the previous canvas land."""
        land = prepare_forward_map([self], TransferBuffer(points.device), points.dtype)
        return land(points.reshape(1, -1, points.shape[-1])).reshape(points.shape)


class LibraryResizeMove(Move):
    """A resize whose pixels are those of another library. It shares its stage with no other move.

    Attributes:
        convention: The mode and the convention's name, as `vizaug.resize` takes them.
    """

    __slots__ = ("convention",)

    def __init__(
        self, source_size: tuple[int, ...], size: tuple[int, ...], axes: AxisMap, convention: tuple[str, str]
    ) -> None:
        # Some conventions put their last pixels beyond the source, where they repeat its edge.
        overhangs = any(
            scale * (side - 0.5) + offset > source_side - 1e3 * EPSILON
            for (_, scale, offset), side, source_side in zip(axes, size[::-1], source_size[::-1], strict=True)
        )
        interpolation = cast("Interpolation", convention[0].removesuffix("-exact"))
        border: Border = "edge" if overhangs else "constant"
        super().__init__(source_size, size, axes, interpolation=interpolation, border=border)
        self.convention = convention


def prepare_forward_map(
    moves: Sequence[Move], transfer: TransferBuffer, dtype: torch.dtype
) -> Callable[[Tensor], Tensor]:
    """Takes (B, P, rank) points through each sample's move. Their fields, if any, have one shape."""
    project = _projecting(np.linalg.inv(np.array([move.matrix for move in moves])), transfer, dtype)
    if moves[0].field is None:
        return project
    # In `grid_sample`'s own coordinates, from -1 to 1, which leaves three kernels in a round.
    halves = np.array([move.size[::-1] for move in moves]) / 2
    scaled = np.array([move.field for move in moves]) / halves[..., *(None,) * halves.shape[1]]
    fields, half = transfer.add(scaled, dtype), transfer.add(halves[:, None], dtype)

    def land(points: Tensor) -> Tensor:
        points, field = project(points), fields()
        target = grid = _as_grid(points / half() - 1)
        for _ in range(_INVERSION_ROUNDS):
            grid = target - F.grid_sample(field, grid.clamp(-1, 1), align_corners=True).movedim(1, -1)
        return torch.addcmul(points, (grid - target).reshape(points.shape), half())

    return land


def sample_field(fields: Tensor, unit: Tensor) -> Tensor:
    """(B, rank, *nodes) fields at (B, rank, *size) positions that run from 0 to 1 across the canvas."""
    # Clamped here, since Apple's GPUs lack the "border" padding in older torch.
    grid = (unit * 2).sub_(1).clamp_(-1, 1)
    return F.grid_sample(fields, grid.movedim(1, -1), align_corners=True)


def is_perspective(last_row: Sequence[float]) -> bool:
    """Whether a homogeneous matrix that ends with this row needs a division."""
    return any(last_row[:-1]) or last_row[-1] != 1


def _axes_of(matrix: Matrix) -> AxisMap | None:
    *rows, last = matrix.tolist()
    if is_perspective(last):
        return None
    if not all(1 / _MOST_ZOOM <= math.hypot(*row[:-1]) <= _MOST_ZOOM for row in rows):
        raise InputError("This zooms in or out over ten million times. Choose a scale nearer to 1.")
    found = [
        (old, row[new], row[-1])
        for new in range(len(rows))
        for old, row in enumerate(rows)
        if abs(row[new]) > EPSILON
    ]
    return found if len(found) == len(rows) else None


def _as_grid(points: Tensor) -> Tensor:
    """(B, P, rank) points with the spatial axes that `grid_sample` wants."""
    return points[:, *(None,) * (points.shape[-1] - 1)]


def _projecting(matrices: Matrix, transfer: TransferBuffer, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """Takes (B, P, rank) points through each sample's matrix."""
    is_projective = any(map(is_perspective, matrices[:, -1].tolist()))
    table = transfer.add(
        (matrices if is_projective else matrices[:, :-1]).transpose(2, 0, 1)[:, :, None], dtype
    )

    def project(points: Tensor) -> Tensor:
        *columns, mapped = table().unbind()
        # Products and sums, not a matmul: autocast and TF32 would cost whole pixels.
        for coordinate, column in zip(points.chunk(len(columns), -1), columns, strict=True):
            mapped = torch.addcmul(mapped, coordinate, column)
        return mapped[..., :-1] / mapped[..., -1:] if is_projective else mapped

    return project
