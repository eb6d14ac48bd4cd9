"""Smooth random displacement fields. They are made on the CPU, on a coarse grid, so all devices agree."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

# Boxes and keypoints need a field's inverse, whose fixed-point iteration diverges as the slope nears 1.
MAX_SLOPE = 0.6
_AXIS_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], dtype=np.uint64)


def blurred_noise(
    seed: int, size: Sequence[int], sigmas: Sequence[float], gaps: Sequence[float]
) -> NDArray[np.float64]:
    """White noise blurred by `sigmas` pixels, with standard deviation 1, on nodes about `gaps` apart.

    It is a sum of cosines whose weights are hashed from their frequencies, so changing a sigma changes
    the field smoothly instead of drawing another.
    """
    bases = [_cosine_basis(*axis) for axis in zip(size, sigmas, gaps, strict=True)]
    words = np.array(seed, dtype=np.uint64)
    for basis, multiplier in zip(bases, _AXIS_MULTIPLIERS, strict=False):
        words = words[..., None] + np.arange(basis.shape[0], dtype=np.uint64) * multiplier
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64's mixer
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    # Not in NumPy: a DataLoader worker limits only torch's threads, and NumPy's would compete for cores.
    field = torch.from_numpy(words.view(np.int64) * (math.sqrt(3) / 2**63))
    for basis in bases:
        field = field.movedim(0, -1) @ torch.from_numpy(basis)
    return field.numpy()


def limit_slope(field: NDArray[np.float64], size: Sequence[int]) -> NDArray[np.float32]:
    """Scales a (rank, *nodes) displacement field down if it is anywhere steeper than `MAX_SLOPE`."""
    cell = (slice(None), *(slice(nodes - 1) for nodes in field.shape[1:]))
    squares = 0.0
    for axis, side in enumerate(size, start=1):
        slopes = np.diff(field, axis=axis)[cell] * ((field.shape[axis] - 1) / side)
        squares = squares + np.square(slopes).sum(0)
    steepest = math.sqrt(np.max(squares))
    return (field * (MAX_SLOPE / max(steepest, MAX_SLOPE))).astype(np.float32)


@lru_cache(maxsize=32)
def _cosine_basis(side: int, sigma: float, gap: float) -> NDArray[np.float64]:
    """(frequencies, nodes): the cosines that survive a Gaussian blur, weighted by its response."""
    frequencies = np.arange(min(math.ceil(3 * side / (math.pi * sigma)) + 1, side))
    # At least 48, or the linear pieces between the nodes would be visible.
    nodes = min(max(math.ceil(side / gap), 48), side) + 1
    weights = np.exp(-0.5 * np.square(sigma * math.pi * frequencies / side))
    weights[1:] *= math.sqrt(2)
    basis = weights[:, None] * np.cos(math.pi * frequencies[:, None] * np.linspace(0, 1, nodes))
    first, second = basis[:, :-1], basis[:, 1:]
    # The variance of the interpolated field.
    variance = (first * first + first * second + second * second).sum(0).mean() / 3
    return np.asarray(basis / math.sqrt(variance))
