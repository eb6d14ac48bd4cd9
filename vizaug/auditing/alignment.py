"""Measures how well the edges in a probe's image line up with those in its mask.

Edges are compared by direction, with the angle doubled, so that no change of tone or colour matters, not even
an inversion. Noise and erased parts favour no direction, so they only weaken the match.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.sample_stats import Array, as_array, centre_slices, tensors_equal
from vizaug.core.sample import Sample

_WINDOW = 384  # px; only this much of the middle of a larger output is measured
_SEARCH_RADIUS = 5  # px; the longest offset that is measured to a fraction of a pixel
_MIN_EDGE_PIXELS = 120
_MIN_QUADRANT_PIXELS = 600
_MIN_FAR_CORRELATION = 0.75  # for a long shift to count as the explanation of a mismatch
_MIN_CLEAR_PIXELS = 150  # those that plainly show the pattern
MISALIGNED_BELOW, _ALIGNED_ABOVE = 0.35, 0.5  # limits on the agreement; in between, it is unclear
_WARPED_BELOW = 0.8  # a worse fit than this, after the best shift, means a warp


class EdgeAlignment(NamedTuple):
    agreement: float  # 1 where the image's edges all follow the mask's, about 0 by chance
    shows_pattern: bool  # whether the image has the probe's edges anywhere
    offset: Array | None = None  # px from the image to the mask, along each axis
    local_offset: Array | None = None  # its median length over the quadrants, along each axis
    fit: float = 0.0  # how well the edges match once the offset is undone; 1 after a pure shift
    is_far_shifted: bool = False  # they match, but only after a shift too long to measure finely
    is_warped: bool = False  # the edges lie near the mask's, but no single shift fits them

    @property
    def is_misaligned(self) -> bool | None:
        """None if too little of the pattern is left to tell."""
        if self.is_far_shifted or self.agreement > _ALIGNED_ABOVE:
            return self.is_far_shifted
        return True if self.agreement < MISALIGNED_BELOW and self.shows_pattern else None


def measure_alignment(sample: Sample, ids: tuple[int, int] | None) -> EdgeAlignment | None:
    """None if the mask has too few edges. A volume is measured on its three middle planes."""
    if sample.mask is None:
        return None
    rank = len(sample.size)
    planes = {}
    for axes in itertools.combinations(range(rank), 2):
        centre = centre_slices(sample.size, _WINDOW)
        window = tuple(centre[axis] if axis in axes else side // 2 for axis, side in enumerate(sample.size))
        image = as_array(sample.image[(slice(None), *window)]).mean(0, dtype=np.float32)
        mask = _mask_as_image(sample.mask[(..., *window)], ids)
        if min(image.shape) >= 16 and (plane := _measure_plane(np.nan_to_num(image, False, 0, 0, 0), mask)):
            planes[axes] = plane
    if not planes:
        return None
    worst = min(planes.values(), key=lambda plane: (not plane.is_far_shifted, plane.agreement))
    if any(plane.offset is None for plane in planes.values()):
        return worst._replace(offset=None, local_offset=None)
    sums, counts = np.zeros((2, rank)), np.zeros(rank)
    for axes, plane in planes.items():
        sums[:, axes] += np.array([plane.offset, plane.local_offset])
        counts[list(axes)] += 1
    offset, local_offset = sums / np.maximum(counts, 1)
    return worst._replace(offset=offset, local_offset=local_offset)


def measure_overlap(sample: Sample, inverted: Sample, ids: tuple[int, int] | None) -> float | None:
    """Correlates the pattern's areas with the mask's: 0 by chance, 1 at best. None if it is too blurred.

    `inverted` is the same draw with the probe's two greys swapped. Noise, erasing and padding are equal in
    both, so the difference shows the pattern alone, even in a few pixels.
    """
    if sample.mask is None or sample.size != inverted.size or not tensors_equal(sample.mask, inverted.mask):
        return None
    rank = len(sample.size)
    width = _WINDOW if rank == 2 else _WINDOW // 6
    window: tuple[Any, ...] = (..., *centre_slices(sample.size, width))
    first, second = (as_array(run.image[window]).mean(0, dtype=np.float32) for run in (sample, inverted))
    difference = np.nan_to_num(first - second, False, 0, 0, 0)
    mask = _mask_as_image(sample.mask[window], ids, rank)
    strength = np.abs(difference) / (np.quantile(np.abs(difference), 0.9) or np.inf)
    clear = strength > 0.5
    if clear.sum() < _MIN_CLEAR_PIXELS or np.sum(strength > 0.8) < 0.5 * np.sum(strength > 0.1):
        return None
    bright, inside = difference > 0, mask > (mask.min() + mask.max()) / 2
    if not 0.15 < bright[clear].mean() < 0.85 or not 0.15 < inside[clear].mean() < 0.85:
        return None
    # Blur leaves fewer borders than the mask has, and noise more.
    known = strength > 0.1
    if not 0.7 < _count_borders(bright, known) / (_count_borders(inside, known) or np.inf) < 1.5:
        return None
    return abs(float(np.corrcoef(bright[clear], inside[clear])[0, 1]))


def _count_borders(areas: Array, where: Array) -> int:
    pairs = ((np.moveaxis(areas, axis, 0), np.moveaxis(where, axis, 0)) for axis in range(areas.ndim))
    return sum(int(np.sum((area[2:] != area[:-2]) & known[2:] & known[:-2])) for area, known in pairs)


def moves_mask(before: Sample, after: Sample, ids: tuple[int, int] | None) -> bool:
    """Whether the borders between a mask's classes changed. New ids, or one-hot planes, keep them."""
    if before.mask is None or after.mask is None or before.size != after.size:
        return True
    if before.mask is after.mask:
        return False
    rank = len(after.size)
    old, new = (_mask_as_image(mask, ids, rank) for mask in (before.mask, after.mask))
    return not np.array_equal(np.diff(old) != 0, np.diff(new) != 0)


def mask_as_sample(sample: Sample, ids: tuple[int, int] | None) -> Sample:
    """A sample whose image shows the mask, so that the mask can be measured like an image."""
    assert sample.mask is not None
    return Sample(torch.from_numpy(_mask_as_image(sample.mask, ids, len(sample.size)))[None])


def find_global_shift(sample: Sample, ids: tuple[int, int] | None) -> Array | None:
    """The shift, of any length, that aligns a 2D mask with its image. None if there is none."""
    if sample.mask is None or len(sample.size) != 2 or min(sample.size) < 16:
        return None
    image = _double_angles(_gradients(np.nan_to_num(as_array(sample.image).mean(0, dtype=np.float32))))
    mask = _double_angles(_gradients(_mask_as_image(sample.mask, ids)))
    return _best_shift(image, mask, 0.5)


def _best_shift(image_edges: Array, mask_edges: Array, least_match: float) -> Array | None:
    match = np.fft.ifft2(np.fft.fft2(mask_edges) * np.fft.fft2(image_edges).conj()).real
    if not match.max() > least_match * np.linalg.norm(image_edges) * np.linalg.norm(mask_edges):
        return None
    size = np.array(match.shape)
    offset: Array = (np.array(np.unravel_index(match.argmax(), match.shape)) + size // 2) % size - size // 2
    return offset


def _mask_as_image(tensor: Tensor, ids: tuple[int, int] | None, rank: int = 2) -> Array:
    mask = as_array(tensor).astype(np.float32)
    if mask.ndim > rank:
        return np.asarray(mask[0] if len(mask) == 1 else mask[-1] - mask[0])
    # The id of padding may lie far from the classes, and its edges would then outweigh theirs.
    if ids is not None and (mask == ids[0]).any() and (mask == ids[1]).any():
        return mask.clip(*ids)
    return np.nan_to_num(mask)


def _measure_plane(image: Array, mask: Array) -> EdgeAlignment | None:
    image_gradients, mask_gradients = _gradients(image), _gradients(mask)
    image_edges, mask_edges = _double_angles(image_gradients), _double_angles(mask_gradients)
    margin = (slice(_SEARCH_RADIUS, -_SEARCH_RADIUS),) * 2
    edges = np.zeros(mask_edges.shape, bool)
    edges[margin] = np.abs(mask_edges[margin]) > 0.35
    edge_indices = np.flatnonzero(edges)
    if len(edge_indices) < _MIN_EDGE_PIXELS:
        return None
    weights, flat_edges = mask_edges.ravel()[edge_indices].conj(), image_edges.ravel()
    matched = flat_edges[edge_indices] * weights
    parallel = float(matched.real.sum() / (np.abs(matched).sum() + 1e-6))
    # Strong edges from erasing swamp the correlation, but not a vote on each edge's brighter side.
    products = image_gradients.ravel()[edge_indices] * mask_gradients.ravel()[edge_indices].conj()
    votes = np.sign(products.real)[np.abs(products.real) > 2 * np.abs(products.imag) + 1e-3]
    vote = abs(float(votes.mean())) if len(votes) else 0.0
    agreement = max(vote, parallel) if parallel > _ALIGNED_ABOVE else vote

    def correlate_shifts(step: int) -> Array:
        counts = range(-_SEARCH_RADIUS, _SEARCH_RADIUS + 1)
        return np.stack([(flat_edges.take(edge_indices - count * step) * weights).real for count in counts])

    def is_far_shifted() -> bool:
        # Edges a few pixels apart are still parallel, so the agreement misses such a shift.
        shift = _best_shift(image_edges, mask_edges, _MIN_FAR_CORRELATION)
        return shift is not None and bool(np.abs(shift).max() >= _SEARCH_RADIUS - 2)

    if agreement <= _ALIGNED_ABOVE:
        shows_pattern = _shows_pattern(image, image_edges, mask_edges)
        return EdgeAlignment(agreement, shows_pattern, is_far_shifted=is_far_shifted())
    height, width = mask_edges.shape
    quadrant = (edge_indices // width >= height / 2) * 2 + (edge_indices % width >= width / 2)
    groups = [group for group in quadrant == np.arange(4)[:, None] if group.sum() >= _MIN_QUADRANT_PIXELS]
    profiles = [correlate_shifts(width), correlate_shifts(1)]
    offset = np.array([_subpixel_peak(profile.sum(1)) for profile in profiles])
    local_offset = [[abs(_subpixel_peak(profile @ group)) for group in groups] for profile in profiles]
    if np.isnan(offset).any() or len(edge_indices) < 3 * _MIN_EDGE_PIXELS:
        is_warped = parallel < _WARPED_BELOW and _shows_pattern(image, image_edges, mask_edges)
        return EdgeAlignment(agreement, True, is_far_shifted=is_far_shifted(), is_warped=is_warped)
    undone = flat_edges[edge_indices - round(offset[0]) * width - round(offset[1])] * weights
    fit = float(undone.real.sum() / (np.abs(undone).sum() + 1e-6))
    scores = np.nan_to_num(np.median(local_offset, axis=1)) if groups else abs(offset)
    is_warped = max(fit, parallel) < _WARPED_BELOW and _shows_pattern(image, image_edges, mask_edges)
    return EdgeAlignment(agreement, True, offset, scores, fit, is_warped=is_warped)


def _subpixel_peak(profile: Array) -> float:
    """The peak of a Gaussian through the highest three values, in px from the profile's centre."""
    top = int(profile.argmax())
    if top in (0, len(profile) - 1) or profile[top - 1 : top + 2].min() <= 0:
        return math.nan
    left, middle, right = np.log(profile[top - 1 : top + 2].astype(float))
    return float(top - _SEARCH_RADIUS + (right - left) / (2 * (2 * middle - left - right) + 1e-12))


def _smooth(plane: Array) -> Array:
    for _ in range(2):
        plane = plane[:-2] + 2 * plane[1:-1] + plane[2:]
        plane = plane[:, :-2] + 2 * plane[:, 1:-1] + plane[:, 2:]
    return plane / 256


def _gradients(plane: Array) -> Array:
    """Each pixel's gradient as a complex number, of length 1 on a clear edge and never more."""
    smooth = _smooth(plane - plane[::4, ::4].mean())
    gradient = np.empty((len(smooth) - 2, smooth.shape[1] - 2), np.complex64)
    gradient.real, gradient.imag = smooth[1:-1, 2:] - smooth[1:-1, :-2], smooth[2:, 1:-1] - smooth[:-2, 1:-1]
    length = np.abs(gradient)
    edge_length = max(float(np.quantile(length[::3, ::3], 0.97)), 0.05 * float(length.max()))
    if not edge_length > 1e-5 * np.abs(plane[::4, ::4]).max():
        return np.zeros_like(gradient)
    gradient *= 1 / np.maximum(length, edge_length)
    return gradient


def _double_angles(gradients: Array) -> Array:
    doubled: Array = gradients * gradients * (1 / (np.abs(gradients) + 1e-12))
    return doubled


def _shows_pattern(image: Array, image_edges: Array, mask_edges: Array) -> bool:
    """Whether the image has about as many edges as the mask, and they are not noise or erased rectangles."""
    strong = np.abs(image_edges) > 0.35
    amount = strong.mean() / (np.abs(mask_edges) > 0.35).mean()
    if not 0.4 < amount < 1.8:
        return False
    is_smooth = _smooth(image).var() > 0.45 * image.var()
    # With the angles doubled again, all sides of rectangles point one way, however they are rotated.
    boxiness = abs(np.mean(np.square(image_edges[strong] / np.abs(image_edges[strong]))))
    return bool(is_smooth and boxiness < 0.42)
