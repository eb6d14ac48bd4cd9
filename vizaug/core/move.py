"""`Move`: one map of coordinates, which is all that a geometric step returns.

A "canvas" is a pixel grid: the source's, the output's, or one between two moves, which is never computed.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.borders import Border
from vizaug.core.errors import InputError
from vizaug.core.point_maps import displace, prepare_field_inversion, prepare_projection
from vizaug.core.signatures import plain_signature
from vizaug.core.transfer import TransferBuffer

Matrix = NDArray[np.float64]
# For each output coordinate: (the input coordinate that it reads, scale, offset).
AxisMap = list[tuple[int, float, float]]
Interpolation = Literal["nearest", "bilinear", "bicubic"]

# How far from 0 or a whole number a computed coefficient may be, and still count as one.
EPSILON = 1e-9
POSITION_SLACK = 1e-6  # px: the rounding noise in a float64 position
_MAX_ZOOM = 1e7  # beyond it, coefficients fall below EPSILON, and positions overflow
_NOT_FINITE = "The move's {} holds NaN or infinity. Check the step's arguments for extreme values."
_NUMBERS = (int, float)
_IDENTITY: AxisMap = [(coordinate, 1.0, 0.0) for coordinate in range(3)]


@plain_signature
class Move:
    """A geometric operation, as the map from output positions to the input positions that they read.

    Output position p reads `matrix @ (p + field(p))`. Positions are (x, y) or (x, y, z) in pixels from the
    top left corner. `window`, `resize`, `flip`, `swap` and `planar` make the common moves, and pass their
    `options` on to this constructor.

    Args:
        source_size: The input's size, (H, W) or (D1, D2, D3): what `moves` gets, or the last Move's `size`.
        size: The output's size.
        mapping: A homogeneous (rank + 1, rank + 1) NumPy matrix, which may be projective. Or for each
            output coordinate a tuple: (the input coordinate that it reads, scale, offset).
        field: Displacements in pixels, (rank, *nodes), on nodes spread from edge to edge of the output.
            Keep its slope near 0.5 at most, or boxes and keypoints cannot follow it.
        interpolation: "nearest", "bilinear" or "bicubic". None if it only rearranges whole pixels.
        antialias: Whether to filter when shrinking.
        fill: The value outside the input: one, or one for each channel, or () for each channel's minimum.
            A move that can read there needs one, or the mask does not get its padding id.
        border: What lies outside the input: "constant" (`fill`), "edge", "reflect" or "symmetric".

    Raises:
        InputError: If `mapping` or `field` holds NaN or infinity.

    Attributes:
        matrix: `mapping` as a matrix.
        axes: `mapping` as a list of tuples. None unless the move is axis-aligned, and has no field.

    Example:
        >>> from vizaug.plugins import Move
        >>> crop = Move.window((100, 100), start=(10, 20), size=(50, 50))
        >>> crop.to_source(torch.tensor([0.0, 0.0]))
        tensor([20., 10.])
    """

    # Not a dataclass: several moves are made for every sample, and most never need their matrix.
    __slots__ = (
        "_mapping",
        "antialias",
        "axes",
        "border",
        "field",
        "fill",
        "interpolation",
        "may_pad",
        "size",
        "source_size",
    )
    convention: tuple[str, str] | None = None  # see LibraryResizeMove

    def __init__(
        self,
        source_size: tuple[int, ...],
        size: tuple[int, ...],
        mapping: Matrix | AxisMap,
        *,
        field: NDArray[np.float32] | None = None,
        interpolation: Interpolation | None = None,
        antialias: bool = True,
        fill: float | tuple[float, ...] | None = None,
        border: Border = "constant",
    ) -> None:
        self.axes: AxisMap | None
        rank = len(source_size)
        if len(size) != rank or min(size) < 1:
            raise InputError(f"A Move's size must have {rank} sides of at least 1, but is {size}.")
        if isinstance(mapping, list):
            unread = set(range(rank))
            for old, scale, offset in mapping:
                unread.discard(old)
                if not math.isfinite(scale + offset):
                    raise InputError(_NOT_FINITE.format("scale or offset"))
            if unread or len(mapping) != rank:
                raise InputError(f"A Move must read each of its {rank} coordinates once.")
            self.axes = mapping if field is None else None
        else:
            if mapping.shape != (rank + 1, rank + 1):
                raise InputError(f"A Move's matrix must be {(rank + 1,) * 2}, but is {mapping.shape}.")
            rows = mapping.tolist()
            if not math.isfinite(sum(map(sum, rows))):
                raise InputError(_NOT_FINITE.format("matrix"))
            self.axes = _as_axis_map(rows) if field is None else None
        if field is not None and not (field.ndim - 1 == len(field) == rank and field.size):
            raise InputError(f"A Move's field must be ({rank}, *nodes), but is {field.shape}.")
        if field is not None and not np.isfinite(field).all():
            raise InputError(_NOT_FINITE.format("field"))
        self.source_size = tuple(source_size)
        self.size = tuple(size)
        self._mapping = mapping
        self.field = field
        self.interpolation = interpolation
        self.antialias = antialias
        self.fill = fill if fill is None or not isinstance(fill, _NUMBERS) else (fill,)
        self.border = border
        self.may_pad = True  # False only saves planning, for moves that are known to stay on their source

    @classmethod
    def window(
        cls, source_size: tuple[int, ...], start: Sequence[int], size: Sequence[int], **options: Any
    ) -> "Move":
        """Crops or pads the last axes to `size` pixels from `start`, (top, left). `fill` is 0 by default."""
        axes, new_size = _IDENTITY[: len(source_size)], source_size[: -len(size)] + tuple(size)
        for coordinate, offset in enumerate(start[::-1]):
            axes[coordinate] = (coordinate, 1.0, offset)
        for coordinate, _, shift in axes:
            if not 0 <= shift <= source_size[-1 - coordinate] - new_size[-1 - coordinate]:
                return cls(source_size, new_size, axes, **{"fill": (0,), **options})
        return cls(source_size, new_size, axes, **options)._never_pads()

    @classmethod
    def resize(cls, source_size: tuple[int, ...], size: Sequence[int], **options: Any) -> "Move":
        """Stretches the last axes to `size`. Without an `interpolation`, it takes the nearest pixel."""
        axes = _IDENTITY[: len(source_size)]
        for coordinate, side in enumerate(size[::-1]):
            axes[coordinate] = (coordinate, source_size[-1 - coordinate] / side, 0.0)
        return cls(source_size, source_size[: -len(size)] + tuple(size), axes, **options)._never_pads()

    @classmethod
    def flip(cls, size: tuple[int, ...], flipped: Sequence[int]) -> "Move":
        """Reverses the `flipped` axes, which are negative: -1 is a horizontal flip."""
        axes = _IDENTITY[: len(size)]
        for axis in flipped:
            axes[-1 - axis] = (-1 - axis, -1.0, size[axis])
        return cls(size, size, axes)._never_pads()

    @classmethod
    def swap(cls, source_size: tuple[int, ...], first: int, second: int) -> "Move":
        """Transposes two axes, which are negative: -2 and -1 are rows and columns."""
        size, axes = list(source_size), _IDENTITY[: len(source_size)]
        size[first], size[second] = size[second], size[first]
        axes[-1 - first], axes[-1 - second] = axes[-1 - second], axes[-1 - first]
        return cls(source_size, tuple(size), axes)._never_pads()

    @classmethod
    def planar(
        cls, source_size: tuple[int, ...], size: Sequence[int], plane: Matrix, **options: Any
    ) -> "Move":
        """Maps the last two axes to `size` by the 3 × 3 matrix `plane`. A volume's slices all move alike."""
        if len(source_size) == 2:
            return cls(source_size, tuple(size), plane, **options)
        matrix = np.eye(4)
        matrix[np.ix_((0, 1, 3), (0, 1, 3))] = plane
        return cls(source_size, (source_size[0], *size), matrix, **options)

    def _never_pads(self) -> "Move":
        self.may_pad = self.field is not None
        return self

    @property
    def matrix(self) -> Matrix:
        if isinstance(self._mapping, list):
            return np.array(self.entries(), np.float64).reshape(len(self.size) + 1, -1)
        return self._mapping

    def entries(self) -> list[float]:
        """Those of `matrix`, row by row."""
        if not isinstance(self._mapping, list):
            return self._mapping.ravel().tolist()
        width = len(self.size) + 1
        entries = [0.0] * (width * width - 1) + [1.0]
        for new, (old, scale, offset) in enumerate(self._mapping):
            entries[old * width + new], entries[old * width + width - 1] = scale, offset
        return entries

    def area_scale(self) -> float:
        """Output pixels for each input pixel, ignoring perspective and the field."""
        if self.axes is not None:
            return 1 / abs(math.prod([scale for _, scale, _ in self.axes]))
        *rows, last = self.matrix.tolist()
        return 1 / max(abs(_determinant(rows) / (math.prod([last[-1]] * len(rows)) or 1.0)), EPSILON)

    def to_source(self, points: Tensor) -> Tensor:
        """Maps (..., rank) output points to the input."""
        mapped, transfer = _as_batch(points), TransferBuffer(points.device)
        if self.field is not None:
            mapped = displace(mapped, self.field[None], np.array([self.size[::-1]], float), transfer)
        return _from_batch(prepare_projection(self.matrix[None], transfer)(mapped), points.shape)

    def to_output(self, points: Tensor) -> Tensor:
        """Maps (..., rank) input points to the output."""
        transfer = TransferBuffer(points.device)
        maps = [prepare_projection(np.linalg.inv(self.matrix[None]), transfer)]
        if self.field is not None:
            maps.append(
                prepare_field_inversion(self.field[None], np.array([self.size[::-1]], float), transfer)
            )
        mapped = _as_batch(points)
        for to_output in maps:
            mapped = to_output(mapped)
        return _from_batch(mapped, points.shape)


class LibraryResizeMove(Move):
    """A resize that reproduces another library's pixels. It is never fused with other moves.

    Attributes:
        convention: The mode and the convention's name, as `vizaug.resize` takes them.
    """

    __slots__ = ("convention",)

    def __init__(
        self, source_size: tuple[int, ...], size: tuple[int, ...], axes: AxisMap, convention: tuple[str, str]
    ) -> None:
        # Some conventions put their last pixels beyond the source, where they repeat its edge.
        overhangs = any(
            scale * (side - 0.5) + offset > source_side - POSITION_SLACK
            for (_, scale, offset), side, source_side in zip(axes, size[::-1], source_size[::-1], strict=True)
        )
        interpolation = cast("Interpolation", convention[0].removesuffix("-exact"))
        border: Border = "edge" if overhangs else "constant"
        super().__init__(source_size, size, axes, interpolation=interpolation, border=border)
        self.convention = convention


def sample_field(fields: Tensor, unit: Tensor) -> Tensor:
    """Interpolates (B, rank, *nodes) fields at (B, rank, *size) positions, which span 0..1."""
    # Clamped here, since Apple's GPUs lack the "border" padding in older torch.
    grid = (unit * 2).sub_(1).clamp_(-1, 1)
    return F.grid_sample(fields, grid.movedim(1, -1), align_corners=True)


def is_perspective(last_row: Sequence[float]) -> bool:
    """Whether a homogeneous matrix that ends with this row needs a division."""
    return any(last_row[:-1]) or last_row[-1] != 1


def _determinant(rows: list[list[float]]) -> float:
    """Of the first columns of two or three rows. NumPy takes five times as long for so few."""
    if len(rows) == 2:
        return rows[0][0] * rows[1][1] - rows[0][1] * rows[1][0]
    (a, b, c, *_), (d, e, f, *_), (g, h, i, *_) = rows
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def _as_axis_map(rows: list[list[float]]) -> AxisMap | None:
    if is_perspective(rows[-1]):
        return None
    axes, is_aligned = {}, True
    for old, row in enumerate(rows[:-1]):
        if not 1 / _MAX_ZOOM <= math.hypot(*row[:-1]) <= _MAX_ZOOM:
            raise InputError("This zooms in or out over ten million times. Choose a scale nearer to 1.")
        if is_aligned:
            new, *others = [new for new, scale in enumerate(row[:-1]) if abs(scale) > EPSILON]
            axes[new], is_aligned = (old, row[new], row[-1]), not others
    return [axes[new] for new in range(len(axes))] if is_aligned and len(axes) == len(rows) - 1 else None


def _as_batch(points: Tensor) -> Tensor:
    """(..., rank) points in the layout of `point_maps`."""
    points = points if points.is_floating_point() else points.float()
    return points.reshape(1, -1, 1, points.shape[-1]).swapaxes(1, 3)


def _from_batch(points: Tensor, shape: torch.Size) -> Tensor:
    return points.swapaxes(1, 3).reshape(shape).contiguous()
