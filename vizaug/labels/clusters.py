"""Makes a placeholder mask for an image that has none, by k-means on its colours."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.tensors import view_as_dtype, view_as_signed

# Clustering sees a copy with at most this many pixels and values, so its cost does not grow with the picture.
_MAX_PIXELS = 512 * 512
_MAX_VALUES = 16 * _MAX_PIXELS
_FITTED_PIXELS = 8192
_ROUNDS = 20
# Regions are smoothed over about this share of the picture's side.
_SMOOTHING = 1 / 128


def cluster_mask(sample: Sample, count: int = 5) -> Sample:
    """The sample with a uint8 mask of at most `count` colour clusters, numbered from dark to light.

    The clusters are not objects: they only let the app show what a pipeline does to a mask. The same image
    always gives the same mask. An image with fewer colours gets fewer clusters.
    """
    if not isinstance(count, int) or not 1 <= count <= 255:
        raise InputError(f"The number of clusters must be a whole number from 1 to 255, not {count!r}.")
    if sample.image.ndim != 3:
        raise InputError(f"{sample.name or 'The sample'} is a volume. Cluster one of its slices instead.")
    colours = _scale_to_unit(_subsample(sample.image.detach()))
    pixels = colours.flatten(1).T
    ids = _nearest_centre(pixels, _kmeans(pixels, count)).view(colours.shape[1:])
    ids = _majority_filter(ids)
    is_used = ids.flatten().bincount() > 0
    ids = (is_used.cumsum(0) - 1)[ids]
    rows, columns = (_spaced_indices(*sides) for sides in zip(ids.shape, sample.size, strict=True))
    mask = ids.to(torch.uint8)[:, columns].index_select(0, rows)
    classes = {id_: f"cluster {id_ + 1}" for id_ in range(int(is_used.sum()))}
    return sample.replace(mask=mask.to(sample.image.device), classes=classes, ignore=None)


def _subsample(image: Tensor) -> Tensor:
    """Evenly spaced pixels, as float64 on the CPU, so that every device gives the same mask."""
    channels, height, width = image.shape
    scale = min(1.0, math.sqrt(min(_MAX_PIXELS, _MAX_VALUES / channels) / (height * width)))
    rows, columns = (
        _spaced_indices(side, math.ceil(side * scale)).to(image.device) for side in (height, width)
    )
    return view_as_dtype(view_as_signed(image)[:, rows[:, None], columns], image.dtype).cpu().double()


def _spaced_indices(length: int, count: int) -> Tensor:
    return (2 * torch.arange(count) + 1) * length // (2 * count)


def _scale_to_unit(image: Tensor) -> Tensor:
    """Scales each channel to 0..1 by percentiles, so that outliers and NaN do not matter."""
    bands = []
    for band in image:
        finite = band[band.isfinite()]
        if not len(finite):
            continue
        ordered = finite[:: len(finite) // _FITTED_PIXELS + 1].sort().values
        low, high = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
        if low == high:  # small objects on a plain background
            low, high = finite.min(), finite.max()
        bands.append(((band - low) / (high - low)).nan_to_num(0).clamp(0, 1))
    return torch.stack(bands).float() if bands else torch.zeros(1, *image.shape[1:])


def _kmeans(pixels: Tensor, count: int) -> Tensor:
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
        ids = _nearest_centre(pixels, centres)
        sizes = ids.bincount(minlength=len(centres))[:, None]
        sums = torch.zeros_like(centres).index_add_(0, ids, pixels)
        centres = torch.where(sizes > 0, sums / sizes, centres)
    return centres[centres.sum(1).argsort(stable=True)]


def _nearest_centre(pixels: Tensor, centres: Tensor) -> Tensor:
    # A matrix product would round differently with the number of threads.
    return torch.cdist(pixels, centres, compute_mode="donot_use_mm_for_euclid_dist").argmin(1)


def _majority_filter(ids: Tensor) -> Tensor:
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
