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
_SPLITMIX_ROUNDS = np.array([(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)], dtype=np.uint64)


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
    for shift, factor in _SPLITMIX_ROUNDS:
        words ^= words >> shift
        words *= factor
    # Not in NumPy: a DataLoader worker limits only torch's threads, and NumPy's would compete for cores.
    # Not in float32: autocast and `set_float32_matmul_precision` would change the field.
    field = torch.from_numpy(words.view(np.int64) * (math.sqrt(3) / 2**63))
    for basis in bases:
        field = field.view(len(basis), -1).T @ torch.from_numpy(basis)
    return field.numpy().reshape([basis.shape[1] for basis in bases])


def limit_slope(field: NDArray[np.float32], size: Sequence[int], gain: float = 1.0) -> None:
    """Scales a (rank, *nodes) field in place: by `gain`, or less if it would be steeper than `MAX_SLOPE`."""
    nodes = field.shape[1:]
    # Flat, since contiguous rows are several times faster. Differences that wrap around are dropped below.
    flat = field.reshape(len(field), -1)
    squares = np.zeros(flat.shape[1], np.float32)
    for axis, side in enumerate(size):
        stride = math.prod(nodes[axis + 1 :])
        for shifts in flat:
            slopes = shifts[stride:] - shifts[:-stride]
            slopes *= (nodes[axis] - 1) / side
            squares[:-stride] += np.square(slopes, out=slopes)
    steepest = math.sqrt(squares.reshape(nodes)[(slice(-1),) * len(nodes)].max())
    field *= min(gain, MAX_SLOPE / max(steepest, 1e-30))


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
