"""A stand-in mask for a picture that has none: regions of similar colour."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.tensors import view_as_dtype, view_as_signed

# Clustering sees a copy with at most this many pixels and values, so its cost does not grow with the picture.
_MOST_PIXELS = 512 * 512
_MOST_VALUES = 16 * _MOST_PIXELS
_FITTED_PIXELS = 8192
_ROUNDS = 20
# Regions are smoothed over about this share of the picture's side.
_SMOOTHING = 1 / 128


def cluster_mask(sample: Sample, count: int = 5) -> Sample:
    """The sample with a uint8 mask of at most `count` colour clusters, numbered from dark to light.

    The clusters are not objects: they only give the mask's side of a pipeline something to show. The same
    picture always gives the same mask. A picture with fewer colours gets fewer clusters.
    """
    if not isinstance(count, int) or not 1 <= count <= 255:
        raise InputError(f"The number of clusters must be a whole number from 1 to 255, not {count!r}.")
    if sample.image.ndim != 3:
        raise InputError(f"{sample.name or 'The sample'} is a volume. Cluster one of its slices instead.")
    colours = _unit_scaled(_thinned(sample.image.detach()))
    pixels = colours.flatten(1).T
    ids = _nearest(pixels, _centres(pixels, count)).view(colours.shape[1:])
    ids = _smoothed(ids)
    is_used = ids.flatten().bincount() > 0
    ids = (is_used.cumsum(0) - 1)[ids]
    rows, columns = (_spaced(*sides) for sides in zip(ids.shape, sample.size, strict=True))
    mask = ids.to(torch.uint8)[:, columns].index_select(0, rows)
    classes = {id_: f"cluster {id_ + 1}" for id_ in range(int(is_used.sum()))}
    return sample.replace(mask=mask.to(sample.image.device), classes=classes, ignore=None)


def _thinned(image: Tensor) -> Tensor:
    """Evenly spaced pixels, as float64 on the host, so that the device changes nothing."""
    channels, height, width = image.shape
    scale = min(1.0, math.sqrt(min(_MOST_PIXELS, _MOST_VALUES / channels) / (height * width)))
    rows, columns = (_spaced(side, math.ceil(side * scale)).to(image.device) for side in (height, width))
    return view_as_dtype(view_as_signed(image)[:, rows[:, None], columns], image.dtype).cpu().double()


def _spaced(length: int, count: int) -> Tensor:
    return (2 * torch.arange(count) + 1) * length // (2 * count)


def _unit_scaled(image: Tensor) -> Tensor:
    """Each band over 0..1, whatever its units, hot pixels and NaN."""
    bands = []
    for band in image:
        finite = band[band.isfinite()]
        if not len(finite):
            continue
        ordered = finite[:: len(finite) // _FITTED_PIXELS + 1].sort().values
        low, high = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
        if low == high:  # small objects on a plain ground
            low, high = finite.min(), finite.max()
        bands.append(((band - low) / (high - low)).nan_to_num(0).clamp(0, 1))
    return torch.stack(bands).float() if bands else torch.zeros(1, *image.shape[1:])


def _centres(pixels: Tensor, count: int) -> Tensor:
    """k-means from a k-means++ start with a fixed seed, sorted from dark to light."""
    generator = torch.Generator().manual_seed(0)
    pixels = pixels[torch.randperm(len(pixels), generator=generator)[:_FITTED_PIXELS]]
    centres = pixels[:1]
    gaps = (pixels - centres[0]).square().sum(1)
    while len(centres) < count and gaps.any():
        chosen = pixels[torch.multinomial(gaps, 1, generator=generator)]
        centres = torch.cat([centres, chosen])
        gaps = gaps.minimum((pixels - chosen).square().sum(1))
    for _ in range(_ROUNDS):
        ids = _nearest(pixels, centres)
        sizes = ids.bincount(minlength=len(centres))[:, None]
        sums = torch.zeros_like(centres).index_add_(0, ids, pixels)
        centres = torch.where(sizes > 0, sums / sizes, centres)
    return centres[centres.sum(1).argsort(stable=True)]


def _nearest(pixels: Tensor, centres: Tensor) -> Tensor:
    # A matrix product would round differently with the number of threads.
    return torch.cdist(pixels, centres, compute_mode="donot_use_mm_for_euclid_dist").argmin(1)


def _smoothed(ids: Tensor) -> Tensor:
    """Each pixel takes the commonest id around it, twice over, which turns speckle into regions."""
    radius = max(1, round(math.sqrt(ids.numel()) * _SMOOTHING))
    for _ in range(2):
        best, most = ids, torch.zeros_like(ids, dtype=torch.int32)
        for id_ in range(int(ids.max()) + 1):
            is_member = ids == id_
            votes = 2 * _window_counts(is_member, radius) + is_member  # a tie leaves the pixel as it is
            best, most = torch.where(votes > most, id_, best), most.maximum(votes)
        ids = best
    return ids


def _window_counts(flags: Tensor, radius: int) -> Tensor:
    side = 2 * radius + 1
    for _ in range(2):
        totals = F.pad(flags.int(), (radius + 1, radius)).cumsum(1, dtype=torch.int32)
        flags = (totals[:, side:] - totals[:, :-side]).T
    return flags
