"""Which of a mask's values are classes, and which come from smoothed edges or lossy compression.

Merging a real class is worse than showing a false one, so values count as damage only on strong evidence.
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

_MOST_DAMAGED_CLASSES = 64
_MOST_SOLID_VALUES = 2048
_MOST_EXAMINED_PIXELS = 100_000
# How far rounding, and the mixing of three classes, move a blend off its line.
_ROUNDING = 8.0
_LOSSLESS_ADVICE = "Export it again from the labelling tool as PNG: converting this file would not help."


@dataclass(frozen=True)
class MaskAnalysis:
    """One mask's classes.

    Attributes:
        classes: The stored values that are classes.
        solid: Those that fill an area, and so are no blend whatever their value.
        damage: What made the other values.
        doubt: Why the user should distrust a mask that was nevertheless taken as it is.
    """

    classes: frozenset[int]
    solid: frozenset[int]
    damage: MaskArtefact | None = None
    doubt: str = ""


def analyse_mask(mask: RawMask) -> MaskAnalysis:
    if mask.lossy:
        return _survey_noisy(mask)
    values, counts = mask.distinct, mask.counts
    is_solid = _are_solid(mask)
    as_stored = MaskAnalysis(frozenset(values.tolist()), frozenset(values[is_solid].tolist()))
    if len(values) > _MOST_DAMAGED_CLASSES and counts[is_solid].sum() < 0.3 * counts.sum():
        if mask.is_colour:
            raise _photograph_error(mask)
        return MaskAnalysis(as_stored.classes, as_stored.solid, doubt=PHOTO_WARNING)
    if (~is_solid).sum() < 3 or not 0 < is_solid.sum() <= _MOST_SOLID_VALUES:
        return as_stored

    shades = to_colour_space(values, mask.is_colour)
    keys = shades[is_solid]
    known = mask.lookup(np.where(is_solid, is_solid.cumsum() - 1, -1).astype(np.int16))
    is_blend = _are_blends(mask, known, keys, shades)
    is_loose = ~is_solid & ~is_blend
    # Ids, even those stored as colours, may differ by 1. Shades chosen for the eye lie well apart.
    are_apart = _are_apart(keys, 8 if mask.is_colour else NOISE_TOLERANCE)
    # JPEG shares chroma between pixels, so its noise makes small solid areas of its own.
    may_be_noise = are_apart or (mask.is_colour and is_loose.sum() > 256)
    if may_be_noise and is_loose.sum() >= max(12, 4 * len(keys)) and _is_speckled(mask, known, shades):
        # Smoothing is exact, so a few lines explain all its values, and noise needs many.
        thin = _thin_classes(shades[is_loose], counts[is_loose], keys, _ROUNDING) if are_apart else []
        classes = np.concatenate([keys, shades[is_loose][thin]])
        if not (mask.is_colour and are_apart and _are_apart(classes, NOISE_TOLERANCE) and len(classes) < 20):
            return _survey_noisy(mask)
        if len(values) < 4 * len(classes):  # too few to be blends: these are many small classes
            return as_stored
        return MaskAnalysis(
            as_stored.solid | set(values[is_loose][thin].tolist()), as_stored.solid, "smoothed"
        )
    if is_blend.sum() < max(3, 2 * is_loose.sum()):
        return as_stored
    is_widespread = counts[is_blend].sum() >= (0.1 if mask.is_colour else 0.3) * _hard_edges(known)
    if not is_widespread and is_blend.sum() < 8:
        return as_stored
    if not (are_apart and is_widespread):
        doubt = (
            f"{is_blend.sum()} of its values occur only where classes meet: was it smoothed, or resized "
            "with interpolation? Masks need nearest."
        )
        return MaskAnalysis(as_stored.classes, as_stored.solid, doubt=doubt)
    off_line = distance_to_blends(shades[is_blend], keys) > NOISE_TOLERANCE / 2
    if counts[is_blend][off_line].sum() > 0.3 * counts[is_blend].sum():
        return as_stored
    thin = _thin_classes(shades[is_loose], counts[is_loose], keys, NOISE_TOLERANCE / 2)
    return MaskAnalysis(
        as_stored.solid | frozenset(values[is_loose][thin].tolist()), as_stored.solid, "smoothed"
    )


def _are_apart(shades: NumpyArray, distance: float) -> bool:
    return all((vector_norm(shades - shade) < distance).sum() == 1 for shade in shades)


def _are_solid(mask: RawMask) -> NumpyArray:
    """For each distinct value, whether it fills areas rather than lines and specks."""
    inside = RawMask(mask.name, mask.values[1:, 1:][find_uniform_blocks(mask.values)])
    blocks = np.zeros(len(mask.distinct))
    if inside.values.size:
        blocks[np.searchsorted(mask.distinct, inside.distinct)] = inside.counts
    is_solid: NumpyArray = blocks >= 0.25 * mask.counts
    return is_solid


def _are_blends(mask: RawMask, known: NumpyArray, keys: NumpyArray, shades: NumpyArray) -> NumpyArray:
    """For each distinct value, whether it mostly occurs between solid classes that could mix to it."""
    positions = np.flatnonzero(known < 0)
    positions = positions[:: len(positions) // _MOST_EXAMINED_PIXELS + 1]
    indices = np.searchsorted(mask.distinct, mask.values.reshape(-1)[positions])
    is_between = scan_neighbourhood(known, keys, positions, shades[indices]).is_between
    votes: NumpyArray = np.bincount(indices, np.where(is_between, 1, -1), len(shades))
    return votes > 0


def _hard_edges(known: NumpyArray) -> int:
    pairs = ((known[1:], known[:-1]), (known[:, 1:], known[:, :-1]))
    return sum(int(((one != other) & (one >= 0) & (other >= 0)).sum()) for one, other in pairs)


def _is_speckled(mask: RawMask, known: NumpyArray, shades: NumpyArray) -> bool:
    """Whether stray pixels touch strays of other values, unlike dots and lines that have an id each."""
    values, is_stray = mask.values, known < 0
    changes = (is_stray[1:] & is_stray[:-1] & (values[1:] != values[:-1])).sum()
    changes += (is_stray[:, 1:] & is_stray[:, :-1] & (values[:, 1:] != values[:, :-1])).sum()
    # Greys with nothing solid but their ground are ids, unless they are white lines.
    is_drawing = (
        shades.min() >= 0
        and shades.max() <= 255
        and (known.max() > 0 or np.ptp(shades) > 255 - NOISE_TOLERANCE)
    )
    has_contrast = np.ptp(shades, axis=0).max() > 2 * NOISE_TOLERANCE
    return bool((mask.is_colour or is_drawing) and has_contrast and changes > 0.6 * is_stray.sum())


def _thin_classes(
    shades: NumpyArray, counts: NumpyArray, keys: NumpyArray, slack: float, least: int = 3
) -> list[int]:
    """The indices of the shades that no mixture of the keys explains: lines and specks of further classes."""
    found: list[int] = []
    left, distances = np.arange(len(shades)), distance_to_blends(shades, keys)
    while len(found) < _MOST_DAMAGED_CLASSES:
        left, distances = left[distances > slack], distances[distances > slack]
        if counts[left].sum() < least:
            break
        # A line's own colour is the far end of its blends, and the commonest value there.
        end = left[vector_norm(shades[left] - shades[left[distances.argmax()]]) < NOISE_TOLERANCE]
        found.append(int(end[counts[end].argmax()]))
        keys = np.concatenate([keys, shades[found[-1:]]])
        distances = np.minimum(distances, distance_to_segments(shades[left], keys[-1], keys))
    return found


def _survey_noisy(mask: RawMask) -> MaskAnalysis:
    values, counts = mask.distinct, mask.counts
    shades = to_colour_space(values, mask.is_colour)
    indices = mask.lookup(np.arange(len(values), dtype=np.int32))
    bands = mask.lookup(to_channels(values, mask.is_colour))
    roughness = (_over_windows(np.maximum, bands) - _over_windows(np.minimum, bands)).max(axis=2)

    # Large areas keep one value inside. Small ones are rough all over, but far from the classes so far.
    solid = _peaks(
        shades, np.bincount(indices[roughness <= 2], minlength=len(values)), NOISE_TOLERANCE, least=4
    )
    solid = solid or [int(counts.argmax())]
    for far, rough, least in (
        (NOISE_TOLERANCE, NOISE_TOLERANCE, 12),
        (1.5 * NOISE_TOLERANCE, 2.5 * NOISE_TOLERANCE, 4),
    ):
        is_far = _over_windows(np.minimum, (find_nearest(shades, shades[solid])[1] > far)[indices])
        weights = np.bincount(indices[is_far & (roughness <= rough)], minlength=len(values))
        solid += _peaks(shades, weights, far + NOISE_TOLERANCE / 2, least)
    if len(solid) >= _MOST_DAMAGED_CLASSES:
        raise _photograph_error(mask)
    solid = [index for index in solid if not _is_on_ramp(index, solid, shades, counts)]
    found = solid + _thin_classes(shades, counts, shades[solid], 2 * NOISE_TOLERANCE)

    distances = find_nearest(shades, shades[found])[1]
    is_calm = roughness <= NOISE_TOLERANCE / 2
    drifting = (is_calm & (distances > NOISE_TOLERANCE / 4)[indices]).sum()
    if counts[distances <= 4].sum() < 0.35 * counts.sum() or drifting > 0.1 * counts.sum():
        raise _photograph_error(mask)
    if (len(found) == 1 and len(values) > 1) or _has_close_areas(indices, shades):
        raise InputError(
            "It went through lossy compression, such as JPEG, and its values are too close together to "
            f"tell the classes from the noise. {_LOSSLESS_ADVICE}"
        )
    classes = _rounded(values[found], mask.is_colour)
    # JPEG keeps colour at half the resolution, so a sliver of one colour is much like noise.
    may_have_merged = len(found) > len(solid) or (mask.is_colour and len(found) > 2)
    doubt = "Classes that are only lines or specks may have merged with others." if may_have_merged else ""
    return MaskAnalysis(frozenset(classes), frozenset(classes[: len(solid)]), "noisy", doubt)


def _is_on_ramp(index: int, classes: list[int], shades: NumpyArray, counts: NumpyArray) -> bool:
    """Whether a shade is a step of a feathered edge: between two classes, and no commoner than the next."""
    others = shades[[other for other in classes if other != index]]
    if distance_to_blends(shades[[index]], others)[0] > _ROUNDING:
        return False
    distances = vector_norm(shades - shades[index])
    near, next_to = counts[distances <= _ROUNDING].sum(), counts[distances <= 2 * _ROUNDING].sum()
    return bool(near < 0.65 * next_to)


def _over_windows(reduce: np.ufunc, array: NumpyArray) -> NumpyArray:
    """The minimum or maximum of each pixel's 3 × 3 window."""
    for _ in range(2):
        result = array.copy(order="K")
        reduce(result[1:], array[:-1], out=result[1:])
        reduce(result[:-1], array[1:], out=result[:-1])
        array = result.swapaxes(0, 1)
    return array


def _peaks(shades: NumpyArray, weights: NumpyArray, radius: float, least: int) -> list[int]:
    """The indices of the heaviest shades, each of which stands for all within `radius`."""
    found: list[int] = []
    left = np.flatnonzero(weights)
    for _ in range(4 * _MOST_DAMAGED_CLASSES):
        if not len(left):
            break
        top = left[weights[left].argmax()]
        is_near = vector_norm(shades[left] - shades[top]) <= radius
        group, left = left[is_near], left[~is_near]
        if weights[group].sum() >= least:
            centre = np.average(shades[group], axis=0, weights=weights[group])
            stands_out = weights[top] > 0.3 * weights[group].sum()
            found.append(int(top if stands_out else group[vector_norm(shades[group] - centre).argmin()]))
    return found


def _has_close_areas(indices: NumpyArray, shades: NumpyArray) -> bool:
    """Whether two values that noise could confuse each fill whole 16 × 16 blocks, which noise never does."""
    rows, columns = (side // 16 for side in indices.shape)
    blocks = indices[: 16 * rows, : 16 * columns].reshape(rows, 16, columns, 16)
    low, high = blocks.min(axis=(1, 3)), blocks.max(axis=(1, 3))
    even = shades[np.unique(low[low == high])]
    return not _are_apart(even, NOISE_TOLERANCE)


def _rounded(values: NumpyArray, is_colour: bool) -> list[int]:
    """Compression shifts even a large area by a few levels; black and white are what was meant."""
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
