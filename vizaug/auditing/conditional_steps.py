"""Tells a dead step from a guard, which makes sure of a size, a type or a limit that may already hold."""

from collections.abc import Iterator

import torch
from torch.nn.functional import pad

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.draws import changes_values, changes_values_or_dtype
from vizaug.core.sample import Sample

_TRIES = 3
_SMALL = (19, 23, 29)
_RIM = (64, 64)


def is_conditional_step(adapter: Adapter, step: StepRecord) -> bool:
    """For a step that changed no value: whether, by itself, it acts on something unlike what it got."""
    assert step.name is not None
    single_step, given = adapter.single_step(step.name), step.before
    # A random warp by nothing still makes floats and clamps boxes, which is not what it is there for.
    is_random = single_step.uses_rng(given)
    effect = changes_values if is_random else changes_values_or_dtype

    def acts(sample: Sample, seed: int = 0) -> bool:
        return any(map(effect, single_step.trace(sample, seed).steps))

    if effect(step) or (not is_random and single_step.converts_raw_input()):
        return True
    # If it acts alone, the pipeline hands it the data in a form that it passes by.
    if single_step.trace(given, 0).failure or any(acts(given, seed) for seed in range(_TRIES)):
        return False
    if any(map(acts, _unlike(given))):
        return True
    return not is_random and (any(map(acts, _unruly(given))) or _fills_gaps(single_step, given))


def _made(given: Sample, size: tuple[int, ...], channels: int, dtype: torch.dtype) -> Sample:
    noise = torch.randint(100, (channels, *size), generator=torch.Generator().manual_seed(0))
    image = noise / 100 if dtype.is_floating_point else noise
    mask = None if given.mask is None else (noise[0] % 2).to(given.mask.dtype)
    alpha = given.alpha and channels == len(given.image)
    return Sample(
        image.to(dtype), mask, value_range=(0, 1) if dtype.is_floating_point else (0, 255), alpha=alpha
    )


def _small(given: Sample, dtype: torch.dtype) -> Sample:
    return _made(given, _SMALL[-len(given.size) :], len(given.image), dtype)


def _unlike(given: Sample) -> Iterator[Sample]:
    """Samples of another size, type, number of channels or orientation. The costly ones come last."""
    channels, dtype = len(given.image), given.image.dtype
    yield (small := _small(given, dtype))
    yield _small(given, torch.uint8 if dtype.is_floating_point else torch.float32)
    yield _made(given, small.size, 3 if channels == 1 else 1, dtype)
    if small.mask is not None:
        yield small._replace_unchecked(
            mask=small.mask.to(torch.int16 if small.mask.dtype == torch.uint8 else torch.uint8)
        )
    yield small._replace_unchecked(
        affine=torch.diag(torch.tensor([-1.7] * len(given.size) + [1.0], dtype=torch.float64))
    )
    yield _made(given, (*small.size[:-1], 4 * max(given.size) + 1), channels, dtype)
    yield _made(given, tuple(side + 9 for side in given.size), channels, dtype)


def _unruly(given: Sample) -> Iterator[Sample]:
    """Values out of all bounds within a wide blank rim, and objects that leave the picture."""
    small, rank = _small(given, torch.float32), len(given.size)
    mask = None if small.mask is None else pad(small.mask.byte(), _RIM)
    yield Sample(pad(small.image * 2e4 - 1e4, _RIM), mask, value_range=(0, 1), alpha=small.alpha)
    boxes = torch.tensor([[4.0, 40.0], [50.0, 50.0]]).repeat_interleave(rank, dim=1)
    points = torch.cat([boxes[:, None, rank:], torch.ones(2, 1, 1)], dim=-1)
    outline = torch.tensor([[6.0, 6.0], [12.0, 6.0], [12.0, 12.0]])
    outlines = ((outline,), (outline + 46,)) if rank == 2 else None
    yield small._replace_unchecked(
        boxes=boxes, box_labels=torch.arange(2), keypoints=points, instances=outlines
    )


def _fills_gaps(single_step: Adapter, given: Sample) -> bool:
    gappy = _small(given, torch.float32)
    gappy.image[..., 9] = torch.nan
    return not single_step.trace(gappy, 0).last.image.isnan().any()
