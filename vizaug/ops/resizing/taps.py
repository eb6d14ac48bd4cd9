"""The taps of another library's resize, along one axis.

Positions are computed in that library's precision, since its rounding errors show on long axes.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.ops.resizing.conventions import ResizeMethod
from vizaug.ops.resizing.kernels import kernel_taps, renormalize_taps

# The source pixels that each output pixel of an axis sums, and their weights. Both are (taps, length).
TapTable = tuple[NDArray[np.int64], NDArray[np.floating[Any]]]

_TF_TABLE_STEPS = 1024


class Taps(NamedTuple):
    """One axis of a resize, from `resize_taps`. Output pixel i is `(weights[i] * source[pixels[i]]).sum()`.

    Attributes:
        positions: (length,): where each output pixel reads. Source pixel centres are at whole numbers.
        indices: (length, taps): the indices under the kernel, including those beyond the edge.
        pixels: (length, taps): those indices, clamped to the source.
        weights: (length, taps), float64. A tap that the convention drops at the edge has weight 0.

    Example:
        >>> taps = va.resize_taps(2, 4, "bilinear")
        >>> taps.indices[0].tolist(), taps.pixels[0].tolist(), taps.weights[0].tolist()
        ([-1, 0], [0, 0], [0.25, 0.75])
    """

    positions: Tensor
    indices: Tensor
    pixels: Tensor
    weights: Tensor


def axis_taps(source: int, length: int, method: ResizeMethod, *, double: bool = False) -> Taps:
    """The taps from `source` pixels to `length`. `double` says that the image is computed in float64."""
    positions = _positions(source, length, method, double)
    if method.rule is not None:
        indices = torch.from_numpy(nearest_indices(source, length, method))[:, None]
        return Taps(torch.from_numpy(positions).double(), indices, indices, torch.ones_like(indices).double())
    if method.table:
        whole = np.floor(positions)
        positions = (
            whole.astype(np.float64) + np.rint((positions - whole) * _TF_TABLE_STEPS) / _TF_TABLE_STEPS
        )
    centres = torch.from_numpy(positions).double()
    stretch = max(source / length, 1) if method.antialias else 1
    places, weights = kernel_taps(centres, method.a, stretch, stretch)
    if method.edge == "renormalize":
        weights = renormalize_taps(weights, (places >= 0) & (places < source))
    elif method.antialias:
        weights = weights / weights.sum(0)
    indices = places.T.long()
    return Taps(centres, indices, indices.clamp(0, source - 1), weights.T)


def nearest_indices(source: int, length: int, method: ResizeMethod) -> NDArray[np.int64]:
    real: Any = np.float32 if method.precision == "float32" else np.float64
    outputs, scale = np.arange(length, dtype=real), real(source) / real(length)
    match method.rule:
        case "floor":
            places = outputs * scale
        case "floor_by_inverse":
            places = outputs * (1 / (length / source))
        case "centre":
            places = (outputs + real(0.5)) * scale
        case "running_sum":
            places = np.cumsum(np.where(outputs == 0, scale / 2, scale))
        case _:
            places = _positions(source, length, method, False).astype(np.float64) + 0.5
    return np.asarray(np.minimum(places.astype(np.int64), source - 1))


# Caches arrays, since a tensor that was made in inference mode could not be used in training afterwards.
@lru_cache(maxsize=64)
def cached_taps(source: int, length: int, method: ResizeMethod, double: bool) -> TapTable:
    _, _, pixels, weights = axis_taps(source, length, method, double=double)
    # Zero-weight taps read the heaviest tap's pixel, so that they cannot spread a NaN.
    pixels = torch.where(weights == 0, pixels.gather(1, weights.argmax(1, keepdim=True)), pixels)
    weights = weights if double else weights.float()
    return pixels.contiguous().numpy().T, weights.contiguous().numpy().T


def _positions(source: int, length: int, method: ResizeMethod, double: bool) -> NDArray[np.floating[Any]]:
    single = method.precision == "float32" or (method.precision == "image" and not double)
    real: Any = np.float32 if single else np.float64
    outputs = np.arange(length, dtype=real)
    if method.coordinates == "corners":
        return np.asarray(outputs * (real(source - 1) / real(max(length - 1, 1))))
    scale = real(source) / real(length)
    if method.coordinates == "asymmetric":
        return np.asarray(outputs * scale)
    return np.asarray((outputs + real(0.5)) * scale - real(0.5))
