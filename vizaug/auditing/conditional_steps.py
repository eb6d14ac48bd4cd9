"""Tells a step that is broken from one that acts only if needed, such as `PadIfNeeded`.

The step is run alone on inputs of other sizes, types and orientations, and on boxes outside the image.
"""

from collections.abc import Iterator

import torch
from torch.nn.functional import pad

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.draws import changes_values, changes_values_or_dtype
from vizaug.core.sample import Sample

_SEEDS_TO_TRY = 3
_SMALL_SIZE = (19, 23, 29)
_BLANK_MARGIN = (64, 64)


def is_conditional_step(adapter: Adapter, step: StepRecord) -> bool:
    """Whether a step that changed no value would act on some other input."""
    assert step.name is not None
    single_step, original = adapter.single_step(step.name), step.before
    # A random warp with zero range still converts to float and clamps boxes, but that is not its purpose.
    is_random = single_step.uses_rng(original)
    has_effect = changes_values if is_random else changes_values_or_dtype

    def acts(sample: Sample, seed: int = 0) -> bool:
        return any(map(has_effect, single_step.trace(sample, seed).steps))

    if has_effect(step) or (not is_random and single_step.converts_raw_input()):
        return True
    # A step that acts on this input when run alone gets it from the pipeline in a form that it ignores.
    if single_step.trace(original, 0).failure or any(acts(original, seed) for seed in range(_SEEDS_TO_TRY)):
        return False
    if any(map(acts, _different_samples(original))):
        return True
    if is_random:
        return False
    return any(map(acts, _out_of_bounds_samples(original))) or _replaces_nan(single_step, original)


def _random_sample(original: Sample, size: tuple[int, ...], channels: int, dtype: torch.dtype) -> Sample:
    noise = torch.randint(100, (channels, *size), generator=torch.Generator().manual_seed(0))
    image = noise / 100 if dtype.is_floating_point else noise
    mask = None if original.mask is None else (noise[0] % 2).to(original.mask.dtype)
    alpha = original.alpha and channels == len(original.image)
    white = 1 if dtype.is_floating_point else 255
    return Sample(image.to(dtype), mask, value_range=(0, white), alpha=alpha)


def _small_sample(original: Sample, dtype: torch.dtype) -> Sample:
    return _random_sample(original, _SMALL_SIZE[-len(original.size) :], len(original.image), dtype)


def _different_samples(original: Sample) -> Iterator[Sample]:
    """Samples of another size, type, number of channels or orientation. The costly ones come last."""
    channels, dtype = len(original.image), original.image.dtype
    yield (small := _small_sample(original, dtype))
    yield _small_sample(original, torch.uint8 if dtype.is_floating_point else torch.float32)
    yield _random_sample(original, small.size, 3 if channels == 1 else 1, dtype)
    if small.mask is not None:
        mask_dtype = torch.int16 if small.mask.dtype == torch.uint8 else torch.uint8
        yield small._replace_unchecked(mask=small.mask.to(mask_dtype))
    spacing = torch.tensor([-1.7] * len(original.size) + [1.0], dtype=torch.float64)
    yield small._replace_unchecked(affine=torch.diag(spacing))
    yield _random_sample(original, (*small.size[:-1], 4 * max(original.size) + 1), channels, dtype)
    yield _random_sample(original, tuple(side + 9 for side in original.size), channels, dtype)


def _out_of_bounds_samples(original: Sample) -> Iterator[Sample]:
    """Extreme values inside a wide blank margin, and objects that leave the image."""
    small, rank = _small_sample(original, torch.float32), len(original.size)
    mask = None if small.mask is None else pad(small.mask.byte(), _BLANK_MARGIN)
    yield Sample(pad(small.image * 2e4 - 1e4, _BLANK_MARGIN), mask, value_range=(0, 1), alpha=small.alpha)
    boxes = torch.tensor([[4.0, 40.0], [50.0, 50.0]]).repeat_interleave(rank, dim=1)
    points = torch.cat([boxes[:, None, rank:], torch.ones(2, 1, 1)], dim=-1)
    outline = torch.tensor([[6.0, 6.0], [12.0, 6.0], [12.0, 12.0]])
    outlines = ((outline,), (outline + 46,)) if rank == 2 else None
    yield small._replace_unchecked(
        boxes=boxes, box_labels=torch.arange(2), keypoints=points, instances=outlines
    )


def _replaces_nan(single_step: Adapter, original: Sample) -> bool:
    with_nan = _small_sample(original, torch.float32)
    with_nan.image[..., 9] = torch.nan
    return not single_step.trace(with_nan, 0).last.image.isnan().any()
