"""How well the edges in a probe's image lie on those in its mask.

Edges are compared by direction, with the angle doubled, so no change of tone or colour matters, not even an
inversion. Noise and erased parts add to no direction, and so only weaken the match.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from vizaug.auditing.draws import tensors_equal
from vizaug.auditing.sample_stats import Array, as_array
from vizaug.core.sample import Sample

_WINDOW = 384  # px; of larger outputs, the middle is measured
_REACH = 5  # px within which an offset is sought
_FEWEST_EDGE_PIXELS = 120
_EDGE_PIXELS_A_QUARTER = 600
_FAR_MATCH = 0.75
_FEWEST_CLEAR = 150  # pixels
MISALIGNED_BELOW, _TOGETHER = 0.35, 0.5
_LOOSE_FIT = 0.8


class EdgeAlignment(NamedTuple):
    agreement: float  # 1 where the image's edges all follow the mask's, about 0 by chance
    shows_pattern: bool  # whether the image has the probe's edges anywhere
    offset: Array | None  # of the mask from the image, along each axis
    local_offset: Array | None  # the offset's median length over the output's quarters, along each axis
    fit: float = 0.0  # how well the edges match once the offset is undone; 1 after a pure shift
    is_far_shifted: bool = False  # they match, but only after a shift too long to measure finely
    is_warped: bool = False  # the image has the probe's own edges near the mask's, but no one shift fits them

    @property
    def is_misaligned(self) -> bool | None:
        """None if too little of the pattern is left to tell."""
        if self.is_far_shifted or self.agreement > _TOGETHER:
            return self.is_far_shifted
        return True if self.agreement < MISALIGNED_BELOW and self.shows_pattern else None


def measure_alignment(sample: Sample, ids: tuple[int, int] | None) -> EdgeAlignment | None:
    """None if the mask has too few edges. A volume is measured on its three middle planes."""
    if sample.mask is None:
        return None
    rank = len(sample.size)
    found = {}
    for axes in itertools.combinations(range(rank), 2):
        window = tuple(
            slice(max(0, side - _WINDOW) // 2, (side + _WINDOW) // 2) if axis in axes else side // 2
            for axis, side in enumerate(sample.size)
        )
        image = as_array(sample.image[(slice(None), *window)]).mean(0, dtype=np.float32)
        mask = _levels(as_array(sample.mask[(..., *window)]).astype(np.float32), ids)
        if min(image.shape) >= 16 and (plane := _of_plane(np.nan_to_num(image, False, 0, 0, 0), mask)):
            found[axes] = plane
    if not found:
        return None
    worst = min(found.values(), key=lambda plane: (not plane.is_far_shifted, plane.agreement))
    if any(plane.offset is None for plane in found.values()):
        return worst._replace(offset=None, local_offset=None)
    sums, counts = np.zeros((2, rank)), np.zeros(rank)
    for axes, plane in found.items():
        sums[:, axes] += np.array([plane.offset, plane.local_offset])
        counts[list(axes)] += 1
    offset, local_offset = sums / np.maximum(counts, 1)
    return worst._replace(offset=offset, local_offset=local_offset)


def measure_overlap(sample: Sample, inverse: Sample, ids: tuple[int, int] | None) -> float | None:
    """How well the pattern's areas lie on the mask's, from 0 by chance to 1. None if it is not crisp.

    `inverse` is the same draw with the image's two greys traded. Noise, erasing and padding are alike in
    both, so their difference shows the pattern alone, even in a few pixels.
    """
    if sample.mask is None or sample.size != inverse.size or not tensors_equal(sample.mask, inverse.mask):
        return None
    rank = len(sample.size)
    reach = _WINDOW if rank == 2 else _WINDOW // 6
    window: tuple[Any, ...] = (
        ...,
        *(slice(max(0, side - reach) // 2, (side + reach) // 2) for side in sample.size),
    )
    first, second = (as_array(each.image[window]).mean(0, dtype=np.float32) for each in (sample, inverse))
    seen = np.nan_to_num(first - second, False, 0, 0, 0)
    told = _levels(as_array(sample.mask[window]).astype(np.float32), ids, rank)
    strength = np.abs(seen) / (np.quantile(np.abs(seen), 0.9) or np.inf)
    clear = strength > 0.5
    if clear.sum() < _FEWEST_CLEAR or np.sum(strength > 0.8) < 0.5 * np.sum(strength > 0.1):
        return None
    bright, inside = seen > 0, told > (told.min() + told.max()) / 2
    if not 0.15 < bright[clear].mean() < 0.85 or not 0.15 < inside[clear].mean() < 0.85:
        return None
    # Blur leaves fewer borders than the mask has, and noise more.
    if not 0.7 < _borders(bright, strength > 0.1) / (_borders(inside, strength > 0.1) or np.inf) < 1.5:
        return None
    return abs(float(np.corrcoef(bright[clear], inside[clear])[0, 1]))


def _borders(areas: Array, where: Array) -> int:
    pairs = ((np.moveaxis(areas, axis, 0), np.moveaxis(where, axis, 0)) for axis in range(areas.ndim))
    return sum(int(np.sum((each[2:] != each[:-2]) & known[2:] & known[:-2])) for each, known in pairs)


def moves_mask(before: Sample, after: Sample, ids: tuple[int, int] | None) -> bool:
    """Whether the borders between a mask's classes changed. New ids, or one-hot planes, keep them."""
    if before.mask is None or after.mask is None or before.size != after.size:
        return True
    if before.mask is after.mask:
        return False
    rank = len(after.size)
    old, new = (_levels(as_array(mask).astype(np.float32), ids, rank) for mask in (before.mask, after.mask))
    return not np.array_equal(np.diff(old) != 0, np.diff(new) != 0)


def find_global_shift(sample: Sample, ids: tuple[int, int] | None) -> Array | None:
    """The one shift of any length that explains a picture's mask, if there is one."""
    if sample.mask is None or len(sample.size) != 2 or min(sample.size) < 16:
        return None
    image = _doubled(_slopes(np.nan_to_num(as_array(sample.image).mean(0, dtype=np.float32))))
    mask = _doubled(_slopes(_levels(as_array(sample.mask).astype(np.float32), ids)))
    return _best_shift(image, mask, 0.5)


def _best_shift(seen: Array, told: Array, least_match: float) -> Array | None:
    match = np.fft.ifft2(np.fft.fft2(told) * np.fft.fft2(seen).conj()).real
    if not match.max() > least_match * np.linalg.norm(seen) * np.linalg.norm(told):
        return None
    size = np.array(match.shape)
    offset: Array = (np.array(np.unravel_index(match.argmax(), match.shape)) + size // 2) % size - size // 2
    return offset


def _levels(mask: Array, ids: tuple[int, int] | None, rank: int = 2) -> Array:
    if mask.ndim > rank:
        return np.asarray(mask[0] if len(mask) == 1 else mask[-1] - mask[0])
    # Padding's id may be far from the others, and would outweigh them.
    if ids is not None and (mask == ids[0]).any() and (mask == ids[1]).any():
        return mask.clip(*ids)
    return np.nan_to_num(mask)


def _of_plane(image: Array, mask: Array) -> EdgeAlignment | None:
    image_slopes, mask_slopes = _slopes(image), _slopes(mask)
    seen, told = _doubled(image_slopes), _doubled(mask_slopes)
    margin = (slice(_REACH, -_REACH),) * 2
    edges = np.zeros(told.shape, bool)
    edges[margin] = np.abs(told[margin]) > 0.35
    at = np.flatnonzero(edges)
    if len(at) < _FEWEST_EDGE_PIXELS:
        return None
    weights, nearby = told.ravel()[at].conj(), seen.ravel()
    parallel = float((nearby[at] * weights).real.sum() / (np.abs(nearby[at] * weights).sum() + 1e-6))
    # Strong edges from erasing swamp that, but not a vote on which side of an edge is the brighter.
    turns = image_slopes.ravel()[at] * mask_slopes.ravel()[at].conj()
    votes = np.sign(turns.real)[np.abs(turns.real) > 2 * np.abs(turns.imag) + 1e-3]
    vote = abs(float(votes.mean())) if len(votes) else 0.0
    agreement = max(vote, parallel) if parallel > _TOGETHER else vote

    def matches(step: int) -> Array:
        counts = range(-_REACH, _REACH + 1)
        return np.stack([(nearby.take(at - count * step) * weights).real for count in counts])

    def is_far_shifted() -> bool:
        # Edges a few pixels apart still run side by side, and so seem to agree.
        shift = _best_shift(seen, told, _FAR_MATCH)
        return shift is not None and bool(np.abs(shift).max() >= _REACH - 2)

    if agreement <= _TOGETHER:
        return EdgeAlignment(
            agreement, _shows_pattern(image, seen, told), None, None, is_far_shifted=is_far_shifted()
        )
    height, width = told.shape
    quarter = (at // width >= height / 2) * 2 + (at % width >= width / 2)
    groups = [quarter == each for each in range(4) if (quarter == each).sum() >= _EDGE_PIXELS_A_QUARTER]
    profiles = [matches(width), matches(1)]
    offset = np.array([_peak(profile.sum(1)) for profile in profiles])
    local_offset = [[abs(_peak(profile @ group)) for group in groups] for profile in profiles]
    if np.isnan(offset).any() or len(at) < 3 * _FEWEST_EDGE_PIXELS:
        is_warped = parallel < _LOOSE_FIT and _shows_pattern(image, seen, told)
        return EdgeAlignment(
            agreement, True, None, None, is_far_shifted=is_far_shifted(), is_warped=is_warped
        )
    undone = nearby[at - round(offset[0]) * width - round(offset[1])] * weights
    fit = float(undone.real.sum() / (np.abs(undone).sum() + 1e-6))
    sizes = np.nan_to_num(np.median(local_offset, axis=1)) if groups else abs(offset)
    is_warped = max(fit, parallel) < _LOOSE_FIT and _shows_pattern(image, seen, told)
    return EdgeAlignment(agreement, True, offset, sizes, fit, is_warped=is_warped)


def _peak(profile: Array) -> float:
    """Where a bell through the highest three values has its top."""
    top = int(profile.argmax())
    if top in (0, len(profile) - 1) or profile[top - 1 : top + 2].min() <= 0:
        return math.nan
    left, middle, right = np.log(profile[top - 1 : top + 2].astype(float))
    return float(top - _REACH + (right - left) / (2 * (2 * middle - left - right) + 1e-12))


def _smoothed(plane: Array) -> Array:
    for _ in range(2):
        plane = plane[:-2] + 2 * plane[1:-1] + plane[2:]
        plane = plane[:, :-2] + 2 * plane[:, 1:-1] + plane[:, 2:]
    return plane / 256


def _slopes(plane: Array) -> Array:
    """Each pixel's gradient as a complex number, of length 1 on a clear edge and never more."""
    smooth = _smoothed(plane - plane[::4, ::4].mean())
    slope = np.empty((len(smooth) - 2, smooth.shape[1] - 2), np.complex64)
    slope.real, slope.imag = smooth[1:-1, 2:] - smooth[1:-1, :-2], smooth[2:, 1:-1] - smooth[:-2, 1:-1]
    length = np.abs(slope)
    clear = max(float(np.quantile(length[::3, ::3], 0.97)), 0.05 * float(length.max()))
    if not clear > 1e-5 * np.abs(plane[::4, ::4]).max():
        return np.zeros_like(slope)
    slope *= 1 / np.maximum(length, clear)
    return slope


def _doubled(slopes: Array) -> Array:
    doubled: Array = slopes * slopes * (1 / (np.abs(slopes) + 1e-12))
    return doubled


def _shows_pattern(image: Array, seen: Array, told: Array) -> bool:
    """Whether the image has about as many edges as the mask, neither noise nor the sides of boxes."""
    strong = np.abs(seen) > 0.35
    amount = strong.mean() / (np.abs(told) > 0.35).mean()
    if not 0.4 < amount < 1.8:
        return False
    is_smooth = _smoothed(image).var() > 0.45 * image.var()
    # Doubled once more, the sides of boxes all point one way, however the picture was turned.
    boxiness = abs(np.mean(np.square(seen[strong] / np.abs(seen[strong]))))
    return bool(is_smooth and boxiness < 0.42)
