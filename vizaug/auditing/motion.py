"""Measures how far a step moved an image, to a fraction of a pixel, by registering output to input."""

import itertools
from typing import NamedTuple

import numpy as np

from vizaug.auditing.sample_stats import Array, as_array, centre_slices, without_alpha
from vizaug.core.sample import Sample

_WINDOW = {2: 128, 3: 48}  # px, by number of axes: the side of the central part that is measured
_MARGIN = 5  # px left out at the window's border, where padding comes in
_SIGMA = 1.5  # px of Gaussian smoothing, which suppresses noise and lets the fit reach a few pixels
_POINTS = 3000  # the number of pixels that are fitted
_DEGREE = 3  # of the polynomial displacement field: affine warps and smooth elastic ones fit
_ITERATIONS = 6
_MIN_CHANGE = 1e-4  # share of the variance; below it the step changed only brightness and contrast
# What tells a move from an off-centre filter, such as motion blur or downscaling: the share
# of the change left unexplained, and the variance in px² of any blur beyond linear interpolation's.
_EXACT_RESIDUAL, _EXACT_BLUR = 0.01, 0.03
# Looser for rotating and zooming out, which no such filter imitates, so that any interpolation is recognised.
_WARP_RESIDUAL, _WARP_BLUR = 0.12, (-0.25, 0.05)
_SHRINK_BLUR = 1.0  # zooming out may average pixels
_ZOOM_CORRELATION = 0.3  # between displacement and position, from which a move counts as a zoom


class Motion(NamedTuple):
    distance: float  # px by which the edges that moved most did so
    is_pure: bool  # the move explains the change, unlike that of an off-centre blur or of coarser pixels


def may_move_image(before: Sample, after: Sample) -> bool:
    """False if the centre of the image changed at most in brightness and contrast."""
    if before.size != after.size:
        return True
    old, new = _standardised_centre(before), _standardised_centre(after)
    return bool(1 - np.mean(old * new) ** 2 > _MIN_CHANGE)


def measure_motion(before: Sample, after: Sample) -> Motion | None:
    """Registers two images of one size by the Lucas-Kanade method. None if no move can be made out."""
    from scipy import ndimage

    rank = len(after.size)
    if min(after.size) < 2:
        return None
    old, new = (ndimage.gaussian_filter(_standardised_centre(sample), _SIGMA) for sample in (before, after))
    size = np.array(new.shape)
    margin = np.minimum(_MARGIN, size // 5)
    points = np.random.default_rng(0).integers(margin, size - margin, (_POINTS, rank)).T
    index = tuple(points)
    change = 1 - np.corrcoef(old[index], new[index])[0, 1] ** 2
    if not change > _MIN_CHANGE:
        return None

    # A linear model of `old` near each point: gain and offset, blur (second derivatives), and displacement.
    slopes = np.gradient(new)
    gradient = np.stack([slope[index] for slope in slopes])
    axis_pairs = list(itertools.combinations_with_replacement(range(rank), 2))
    curvatures = [np.gradient(slopes[first], axis=second)[index] for first, second in axis_pairs]
    basis = _polynomial_terms(2 * points / size[:, None] - 1)
    model = np.vstack([new[index], np.ones(_POINTS), *curvatures, *(gradient[:, None] * basis)])
    solver = np.linalg.pinv(model @ model.T, 1e-9, hermitian=True) @ model
    displacement = np.zeros(points.shape)
    for _ in range(_ITERATIONS):
        warped = ndimage.map_coordinates(old, points + displacement, order=1, mode="nearest")
        weights = solver @ warped
        displacement -= weights[2 + len(axis_pairs) :].reshape(rank, -1) @ basis / weights[0]
        if not np.isfinite(displacement).all():
            return None

    blur = np.zeros((rank, rank))
    blur[np.triu_indices(rank)] = -weights[2 : 2 + len(axis_pairs)] / weights[0]
    residual = np.var(warped - weights @ model) / warped.var() / change
    variance = np.linalg.eigvalsh(blur + blur.T).max()
    # Only the part of a move that crosses an edge can be seen.
    strength = np.linalg.norm(gradient, axis=0)
    on_edge = strength > 0.5 * np.quantile(strength, 0.99)
    if not on_edge.any():
        return None
    across = np.abs((displacement * gradient).sum(0))[on_edge] / strength[on_edge]
    distance = float(np.quantile(across, 0.98))
    is_exact = bool(residual < _EXACT_RESIDUAL and abs(variance) < _EXACT_BLUR)
    zoom = -np.corrcoef(displacement.ravel(), (points - size[:, None] / 2).ravel())[0, 1]
    if zoom > _ZOOM_CORRELATION:
        # A slight zoom in looks like zoom blur, so only a clear case counts either way.
        is_clear = (is_exact and distance > 1) or variance > _EXACT_BLUR
        return Motion(distance, is_exact) if is_clear else None
    if np.linalg.norm(np.median(displacement[:, on_edge], axis=1)) > distance / 2:  # mainly a shift
        return Motion(distance, is_exact)
    max_blur = _SHRINK_BLUR if zoom < -_ZOOM_CORRELATION else _WARP_BLUR[1]
    return Motion(distance, bool(residual < _WARP_RESIDUAL and _WARP_BLUR[0] < variance < max_blur))


def _standardised_centre(sample: Sample) -> Array:
    """The centre of the middle channel, standardised. Chromatic aberration leaves that channel in place."""
    window = centre_slices(sample.size, _WINDOW[len(sample.size)])
    image = without_alpha(sample)
    grey = as_array(image[len(image) // 2][window]).astype(np.float64)
    return np.asarray(np.nan_to_num((grey - grey.mean()) / grey.std(), False, 0, 0, 0))


def _polynomial_terms(coords: Array) -> Array:
    """(terms, N): the monomials of (axes, N) coordinates, up to `_DEGREE`."""
    factors = itertools.combinations_with_replacement([np.ones(coords.shape[1]), *coords], _DEGREE)
    return np.asarray(np.prod(list(factors), axis=1))
