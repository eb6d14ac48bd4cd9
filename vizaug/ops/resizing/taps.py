"""Which source pixels each output pixel reads along one axis, and with what weights.

Tables are made on the host, in the arithmetic of the library that they copy: on long axes its rounding shows.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.ops.resizing.conventions import ResizeMethod
from vizaug.ops.resizing.kernels import kernel_taps, renormalize_taps

_TABLE_STEPS = 1024


class Taps(NamedTuple):
    """One axis of a resize: output pixel i is `(weights[i] * source[pixels[i]]).sum()`."""

    positions: Tensor  # (length,): where each output pixel reads, with source centres at whole numbers
    indices: Tensor  # (length, taps): the places under the kernel, those beyond the edge as well
    pixels: Tensor  # (length, taps): the source pixel that stands in for each of them
    weights: Tensor  # (length, taps), float64. A tap that the edge rule drops weighs 0


def axis_taps(source: int, length: int, method: ResizeMethod, *, double: bool = False) -> Taps:
    """The taps from `source` pixels to `length`. `double` says that the image is computed in float64."""
    positions = _positions(source, length, method, double)
    if method.rule is not None:
        indices = torch.from_numpy(nearest_indices(source, length, method))[:, None]
        return Taps(torch.from_numpy(positions).double(), indices, indices, torch.ones_like(indices).double())
    if method.table:
        whole = np.floor(positions)
        positions = whole.astype(np.float64) + np.rint((positions - whole) * _TABLE_STEPS) / _TABLE_STEPS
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


# Arrays, not tensors: one that was made in inference mode could not be used in training afterwards.
@lru_cache(maxsize=64)
def cached_taps(
    source: int, length: int, method: ResizeMethod, double: bool
) -> tuple[NDArray[np.int64], NDArray[np.floating[Any]]]:
    """Pixels and weights as `filter_axis` takes them."""
    _, _, pixels, weights = axis_taps(source, length, method, double=double)
    # A tap without weight reads the heaviest one's pixel, so that it cannot carry a NaN any further.
    pixels = torch.where(weights == 0, pixels.gather(1, weights.argmax(1, keepdim=True)), pixels)
    weights = weights if double else weights.float()
    return pixels.contiguous().numpy().T[:, None], weights.contiguous().numpy().T[:, None]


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
