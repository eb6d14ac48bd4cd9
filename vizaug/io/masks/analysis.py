"""Tells a mask's classes from the values left by antialiased edges ("blends") or lossy compression.

Merging a real class is worse than showing a false one, so values count as artefacts only on strong evidence.
`points` are values in the space of `to_colour_space`, and `centres` are the points of classes. `class_map` is
(H, W): each pixel's index in `centres`, or -1.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.masks.colour_distance import (
    NOISE_TOLERANCE,
    distance_to_blends,
    distance_to_segments,
    find_nearest,
    find_uniform_blocks,
    scan_neighbourhood,
    to_channels,
    to_colour_space,
    vector_norm,
)
from vizaug.io.masks.raw_mask import RawMask
from vizaug.io.raster import NumpyArray

MaskArtefact = Literal["smoothed", "noisy"]

PHOTO_WARNING = "It has hardly any even areas: is it a picture rather than a mask?"

_MAX_DAMAGED_CLASSES = 64
_MAX_SOLID_VALUES = 2048
_MAX_EXAMINED_PIXELS = 100_000
# How far rounding, or a third class, can move a blend off the line between two classes.
_BLEND_TOLERANCE = 8.0


@dataclass(frozen=True)
class MaskAnalysis:
    """The classes found in one mask.

    Attributes:
        classes: The stored values that are classes.
        solid: The classes that fill an area, and so cannot be blends.
        damage: The cause of the other values.
        doubt: A warning about a mask that was accepted although it looks wrong.
    """

    classes: frozenset[int]
    solid: frozenset[int]
    damage: MaskArtefact | None = None
    doubt: str = ""


def analyse_mask(mask: RawMask) -> MaskAnalysis:
    if mask.lossy:
        return _analyse_noisy(mask)
    values, counts = mask.distinct, mask.counts
    is_solid = _are_solid(mask)
    as_stored = MaskAnalysis(frozenset(values.tolist()), frozenset(values[is_solid].tolist()))
    if len(values) > _MAX_DAMAGED_CLASSES and counts[is_solid].sum() < 0.3 * counts.sum():
        if mask.is_colour:
            raise _photograph_error(mask)
        return MaskAnalysis(as_stored.classes, as_stored.solid, doubt=PHOTO_WARNING)
    if (~is_solid).sum() < 3 or not 0 < is_solid.sum() <= _MAX_SOLID_VALUES:
        return as_stored

    points = to_colour_space(values, mask.is_colour)
    centres = points[is_solid]
    class_map = mask.lookup(np.where(is_solid, is_solid.cumsum() - 1, -1).astype(np.int16))
    is_blend = _are_blends(mask, class_map, centres, points)
    is_other = ~is_solid & ~is_blend
    # Ids may differ by 1, even when stored as colours. Values chosen for display are far apart.
    are_apart = are_separated(centres, 8 if mask.is_colour else NOISE_TOLERANCE)
    # JPEG subsamples chroma, so its noise forms small solid areas.
    may_be_noise = are_apart or (mask.is_colour and is_other.sum() > 256)
    if may_be_noise and is_other.sum() >= max(12, 4 * len(centres)) and _is_speckled(mask, class_map, points):
        # Blends lie on the lines between a few classes, while noise needs many classes to explain it.
        thin = _find_thin(points[is_other], counts[is_other], centres, _BLEND_TOLERANCE) if are_apart else []
        classes = np.concatenate([centres, points[is_other][thin]])
        if not (
            mask.is_colour and are_apart and are_separated(classes, NOISE_TOLERANCE) and len(classes) < 20
        ):
            return _analyse_noisy(mask)
        if len(values) < 4 * len(classes):  # too few to be blends: these are many small classes
            return as_stored
        thin_values = values[is_other][thin].tolist()
        return MaskAnalysis(as_stored.solid.union(thin_values), as_stored.solid, "smoothed")
    if is_blend.sum() < max(3, 2 * is_other.sum()):
        return as_stored
    is_widespread = counts[is_blend].sum() >= (0.1 if mask.is_colour else 0.3) * _count_hard_edges(class_map)
    if not is_widespread and is_blend.sum() < 8:
        return as_stored
    if not (are_apart and is_widespread):
        doubt = (
            f"{is_blend.sum()} of its values occur only where classes meet: was it smoothed, or resized "
            "with interpolation? Masks need nearest."
        )
        return MaskAnalysis(as_stored.classes, as_stored.solid, doubt=doubt)
    off_line = distance_to_blends(points[is_blend], centres) > NOISE_TOLERANCE / 2
    if counts[is_blend][off_line].sum() > 0.3 * counts[is_blend].sum():
        return as_stored
    thin = _find_thin(points[is_other], counts[is_other], centres, NOISE_TOLERANCE / 2)
    return MaskAnalysis(as_stored.solid.union(values[is_other][thin].tolist()), as_stored.solid, "smoothed")


def are_separated(points: NumpyArray, distance: float) -> bool:
    """Whether no two points are closer than `distance`."""
    return all((vector_norm(points - point) < distance).sum() == 1 for point in points)


def _are_solid(mask: RawMask) -> NumpyArray:
    """For each distinct value, whether it fills areas rather than lines and specks."""
    inside = RawMask(mask.name, mask.values[1:, 1:][find_uniform_blocks(mask.values)])
    blocks = np.zeros(len(mask.distinct))
    if inside.values.size:
        blocks[np.searchsorted(mask.distinct, inside.distinct)] = inside.counts
    is_solid: NumpyArray = blocks >= 0.25 * mask.counts
    return is_solid


def _are_blends(mask: RawMask, class_map: NumpyArray, centres: NumpyArray, points: NumpyArray) -> NumpyArray:
    """For each distinct value, whether it mostly occurs between solid classes that could mix to it."""
    positions = np.flatnonzero(class_map < 0)
    positions = positions[:: len(positions) // _MAX_EXAMINED_PIXELS + 1]
    indices = np.searchsorted(mask.distinct, mask.values.reshape(-1)[positions])
    is_between = scan_neighbourhood(class_map, centres, positions, points[indices]).is_between
    votes: NumpyArray = np.bincount(indices, np.where(is_between, 1, -1), len(points))
    return votes > 0


def _count_hard_edges(class_map: NumpyArray) -> int:
    """Counts neighbouring pixels of different solid classes, which have no blend between them."""
    pairs = ((class_map[1:], class_map[:-1]), (class_map[:, 1:], class_map[:, :-1]))
    return sum(int(((first != second) & (first >= 0) & (second >= 0)).sum()) for first, second in pairs)


def _is_speckled(mask: RawMask, class_map: NumpyArray, points: NumpyArray) -> bool:
    """Whether non-solid pixels mostly touch others of different values, like noise and unlike lines."""
    values, is_stray = mask.values, class_map < 0
    changes = (is_stray[1:] & is_stray[:-1] & (values[1:] != values[:-1])).sum()
    changes += (is_stray[:, 1:] & is_stray[:, :-1] & (values[:, 1:] != values[:, :-1])).sum()
    # If only the background is solid, greys are instance ids, unless they are white lines on black.
    is_eight_bit = points.min() >= 0 and points.max() <= 255
    is_drawing = is_eight_bit and (class_map.max() > 0 or np.ptp(points) > 255 - NOISE_TOLERANCE)
    has_contrast = np.ptp(points, axis=0).max() > 2 * NOISE_TOLERANCE
    return bool((mask.is_colour or is_drawing) and has_contrast and changes > 0.6 * is_stray.sum())


def _find_thin(
    points: NumpyArray, counts: NumpyArray, centres: NumpyArray, tolerance: float, min_count: int = 3
) -> list[int]:
    """Finds classes that are only lines or specks: the indices of points that are no blend of `centres`."""
    thin: list[int] = []
    remaining, distances = np.arange(len(points)), distance_to_blends(points, centres)
    while len(thin) < _MAX_DAMAGED_CLASSES:
        remaining, distances = remaining[distances > tolerance], distances[distances > tolerance]
        if counts[remaining].sum() < min_count:
            break
        # A line's true colour is the commonest value at the far end of its blends.
        farthest = points[remaining[distances.argmax()]]
        end = remaining[vector_norm(points[remaining] - farthest) < NOISE_TOLERANCE]
        thin.append(int(end[counts[end].argmax()]))
        centres = np.concatenate([centres, points[thin[-1:]]])
        distances = np.minimum(distances, distance_to_segments(points[remaining], centres[-1], centres))
    return thin


def _analyse_noisy(mask: RawMask) -> MaskAnalysis:
    values, counts = mask.distinct, mask.counts
    points = to_colour_space(values, mask.is_colour)
    indices = mask.lookup(np.arange(len(values), dtype=np.int32))
    bands = mask.lookup(to_channels(values, mask.is_colour))
    roughness = (_filter_3x3(np.maximum, bands) - _filter_3x3(np.minimum, bands)).max(axis=2)

    # Large areas are flat inside. Small ones are noisy throughout, but far from the classes so far.
    weights = np.bincount(indices[roughness <= 2], minlength=len(values))
    solid = _find_peaks(points, weights, NOISE_TOLERANCE, min_count=4) or [int(counts.argmax())]
    for far, rough, min_count in (
        (NOISE_TOLERANCE, NOISE_TOLERANCE, 12),
        (1.5 * NOISE_TOLERANCE, 2.5 * NOISE_TOLERANCE, 4),
    ):
        is_far = _filter_3x3(np.minimum, (find_nearest(points, points[solid])[1] > far)[indices])
        weights = np.bincount(indices[is_far & (roughness <= rough)], minlength=len(values))
        solid += _find_peaks(points, weights, far + NOISE_TOLERANCE / 2, min_count)
    if len(solid) >= _MAX_DAMAGED_CLASSES:
        raise _photograph_error(mask)
    solid = [index for index in solid if not _is_on_ramp(index, solid, points, counts)]
    class_indices = solid + _find_thin(points, counts, points[solid], 2 * NOISE_TOLERANCE)

    distances = find_nearest(points, points[class_indices])[1]
    is_flat = roughness <= NOISE_TOLERANCE / 2
    drifting = (is_flat & (distances > NOISE_TOLERANCE / 4)[indices]).sum()
    if counts[distances <= 4].sum() < 0.35 * counts.sum() or drifting > 0.1 * counts.sum():
        raise _photograph_error(mask)
    if (len(class_indices) == 1 and len(values) > 1) or _has_close_areas(indices, points):
        raise InputError(
            "It went through lossy compression, such as JPEG, and its values are too close together to "
            "tell the classes from the noise. Export it again from the labelling tool as PNG: converting "
            "this file would not help."
        )
    classes = _snap_extremes(values[class_indices], mask.is_colour)
    # JPEG halves the resolution of colour, so a thin coloured line looks like noise.
    may_have_merged = len(class_indices) > len(solid) or (mask.is_colour and len(class_indices) > 2)
    doubt = "Classes that are only lines or specks may have merged with others." if may_have_merged else ""
    return MaskAnalysis(frozenset(classes), frozenset(classes[: len(solid)]), "noisy", doubt)


def _is_on_ramp(index: int, classes: list[int], points: NumpyArray, counts: NumpyArray) -> bool:
    """Whether a value is part of a feathered edge: between two classes, and no peak in the histogram."""
    others = points[[other for other in classes if other != index]]
    if distance_to_blends(points[[index]], others)[0] > _BLEND_TOLERANCE:
        return False
    distances = vector_norm(points - points[index])
    near = counts[distances <= _BLEND_TOLERANCE].sum()
    next_to = counts[distances <= 2 * _BLEND_TOLERANCE].sum()
    return bool(near < 0.65 * next_to)


def _filter_3x3(reduce: np.ufunc, array: NumpyArray) -> NumpyArray:
    """The minimum or maximum of each pixel's 3 × 3 window."""
    for _ in range(2):
        result = array.copy(order="K")
        reduce(result[1:], array[:-1], out=result[1:])
        reduce(result[:-1], array[1:], out=result[:-1])
        array = result.swapaxes(0, 1)
    return array


def _find_peaks(points: NumpyArray, weights: NumpyArray, radius: float, min_count: int) -> list[int]:
    """Returns the indices of the histogram's peaks. Each absorbs the points within `radius`."""
    peaks: list[int] = []
    remaining = np.flatnonzero(weights)
    for _ in range(4 * _MAX_DAMAGED_CLASSES):
        if not len(remaining):
            break
        top = remaining[weights[remaining].argmax()]
        is_near = vector_norm(points[remaining] - points[top]) <= radius
        group, remaining = remaining[is_near], remaining[~is_near]
        if weights[group].sum() >= min_count:
            centre = np.average(points[group], axis=0, weights=weights[group])
            stands_out = weights[top] > 0.3 * weights[group].sum()
            peaks.append(int(top if stands_out else group[vector_norm(points[group] - centre).argmin()]))
    return peaks


def _has_close_areas(indices: NumpyArray, points: NumpyArray) -> bool:
    """Whether two values that noise could confuse each fill whole 16 × 16 blocks, which noise never does."""
    rows, columns = (side // 16 for side in indices.shape)
    blocks = indices[: 16 * rows, : 16 * columns].reshape(rows, 16, columns, 16)
    low, high = blocks.min(axis=(1, 3)), blocks.max(axis=(1, 3))
    uniform = points[np.unique(low[low == high])]
    return not are_separated(uniform, NOISE_TOLERANCE)


def _snap_extremes(values: NumpyArray, is_colour: bool) -> list[int]:
    """Snaps channels to black or white, since compression shifts even large areas by a few levels."""
    bands = to_channels(values, is_colour).copy()
    bands[bands <= 8] = 0
    bands[(bands >= 243) & (bands <= 255)] = 255
    return [int(value) for value in (bands.view("<u4") if is_colour else bands)[:, 0]]


def _photograph_error(mask: RawMask) -> InputError:
    return InputError(
        f"It has {len(mask.distinct):,} shades and few even areas, so it looks like a photograph, or a mask "
        "ruined by blurring or lossy compression. Check that picture and mask are not swapped, or export "
        "the mask again as PNG."
    )
