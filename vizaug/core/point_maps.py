"""Maps batches of points by matrices and displacement fields, in NumPy or in torch.

For a few boxes NumPy is several times faster, but only torch has GPUs and gradients. So `load_points` picks
one, and everything else takes either. Its layout is (B, rank, K, N): K points of each of N objects.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.eager import is_plain_cpu
from vizaug.core.transfer import TransferBuffer

Points: TypeAlias = Any  # a NumPy array or a tensor
PointMap = Callable[[Points], Points]
Matrices = NDArray[np.floating[Any]]  # homogeneous, one for each sample

# Of the fixed-point iteration that inverts a field. Each multiplies the error by at most the field's slope.
_INVERSION_ROUNDS = 20
_NUMPY_DTYPES = {torch.float32: np.float32, torch.float64: np.float64}
_AFFINE_LAST_ROWS = {side: np.eye(side)[-1] for side in (3, 4)}
_NUMPY_AS_TORCH = SimpleNamespace(
    amax=lambda values, dim, keepdim: np.maximum.reduce(values, dim, keepdims=keepdim),
    amin=lambda values, dim, keepdim: np.minimum.reduce(values, dim, keepdims=keepdim),
    cat=np.concatenate,
    lerp=lambda start, stop, weight: start + (stop - start) * weight,
    where=np.where,
)


def functions_for(points: Points) -> Any:
    """`torch` for a tensor. For an array, NumPy's functions under torch's names."""
    return _NUMPY_AS_TORCH if isinstance(points, np.ndarray) else torch


def precise_dtype(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def load_points(values: Tensor, shape: tuple[int, int, int, int]) -> Points:
    """`values`, read as (B, N, K, rank), in this module's layout and the most precise dtype."""
    if values.dtype in _NUMPY_DTYPES and is_plain_cpu(values):
        return values.numpy().reshape(shape).swapaxes(1, 3).astype(np.float64, order="C")
    return values.reshape(shape).swapaxes(1, 3).to(precise_dtype(values.device))


def store_points(points: Points, like: Tensor) -> Tensor:
    """Undoes `load_points(like, ...)`. Integers become float32."""
    points, dtype = points.swapaxes(1, 3), like.dtype if like.is_floating_point() else torch.float32
    if isinstance(points, np.ndarray):
        return torch.from_numpy(points.astype(_NUMPY_DTYPES[dtype], order="C").reshape(like.shape))
    stored: Tensor = points.to(dtype, memory_format=torch.contiguous_format, copy=True)
    return stored.view(like.shape)


def add_table(values: NDArray[Any], transfer: TransferBuffer) -> PointMap:
    """Returns a function that gives `values` in the library, device and dtype of the points it is given."""
    tensor = transfer.add(values, precise_dtype(transfer.device))
    return lambda points: values if isinstance(points, np.ndarray) else tensor().to(points.dtype)


def has_perspective(matrices: Matrices) -> bool:
    """Whether any of a stack of homogeneous matrices needs a division."""
    return bool(np.count_nonzero(matrices[..., -1, :] != _AFFINE_LAST_ROWS[matrices.shape[-1]]))


def prepare_projection(matrices: Matrices, transfer: TransferBuffer) -> PointMap:
    """Returns a function that maps points by their sample's homogeneous matrix."""
    is_projective = has_perspective(matrices)
    table = add_table(matrices if is_projective else matrices[:, :-1], transfer)

    def project(points: Points) -> Points:
        mapped = _multiply(table(points), points)
        return mapped[:, :-1] / mapped[:, -1:] if is_projective else mapped

    return project


def prepare_field_inversion(
    fields: NDArray[np.float32], extents: NDArray[np.float64], transfer: TransferBuffer
) -> PointMap:
    """Returns a function that undoes `displace`."""
    # It works in `grid_sample`'s coordinates, -1 to 1, so that a round takes only three kernels.
    halves = extents / 2
    field_table = add_table(fields / halves[..., *(None,) * halves.shape[1]], transfer)
    half_table = add_table(halves[..., None, None], transfer)

    def invert(points: Points) -> Points:
        if isinstance(points, np.ndarray):
            return invert(torch.from_numpy(points)).numpy()
        field, half = field_table(points), half_table(points)
        target = unit = points / half - 1
        for _ in range(_INVERSION_ROUNDS):
            unit = target - _sample(field, unit)
        return torch.addcmul(points, unit - target, half)

    return invert


def displace(
    points: Points, fields: NDArray[np.float32], extents: NDArray[np.float64], transfer: TransferBuffer
) -> Points:
    """Moves points by their sample's (rank, *nodes) field, which spans a canvas of (rank,) `extents`."""
    if isinstance(points, np.ndarray):
        return displace(torch.from_numpy(points), fields, extents, transfer).numpy()
    field, half = add_table(fields, transfer), add_table(extents[..., None, None] / 2, transfer)
    return points + _sample(field(points), points / half(points) - 1)


def _multiply(matrices: Points, points: Points) -> Points:
    """(B, rows, rank + 1) matrices times homogeneous points."""
    if isinstance(points, np.ndarray):
        count, rank, length, objects = points.shape
        product = matrices[..., :-1] @ points.reshape(count, rank, length * objects) + matrices[..., -1:]
        return product.reshape(count, matrices.shape[1], length, objects)
    # Not a matmul, which autocast and TF32 would round by whole pixels.
    *columns, mapped = matrices[:, :, None, None].unbind(-1)
    for coordinate, column in zip(points.split(1, dim=1), columns, strict=True):
        mapped = torch.addcmul(mapped, coordinate, column)
    return mapped


def _sample(fields: Tensor, unit: Tensor) -> Tensor:
    """Interpolates fields at points that span -1..1."""
    # Clamped here, since Apple's GPUs lack the "border" padding in older torch.
    grid = unit.clamp(-1, 1).movedim(1, -1)
    if fields.ndim == 4:
        return F.grid_sample(fields, grid, align_corners=True)
    return F.grid_sample(fields, grid[:, None], align_corners=True)[:, :, 0]
