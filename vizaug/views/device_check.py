"""Compares a GPU with the CPU on a few steps, before the app relies on it."""

import functools
import logging

import torch
from torch import Tensor

import vizaug as va
from vizaug.core.sample import Sample
from vizaug.pipeline.transform import Transform

_CLASSES = 4
# Rounding may change any value by one grey level, and may pick another neighbour for a few pixels.
_IMAGE_TOLERANCE, _OUTLIER_SHARE = 1.5, 0.005
_BOX_TOLERANCE = 0.05  # in pixels


@functools.cache
def check_device(device: str) -> str | None:
    """What went wrong on the device, or None if it gave the CPU's results."""
    for step, sample in _trials():
        name, expected = type(step).__name__, step(sample, seed=0)
        try:
            result = step(sample.to(device), seed=0).to("cpu")
        except Exception as error:  # drivers and kernels raise errors of any type
            logging.getLogger("vizaug").warning("%s failed on %s", name, device, exc_info=error)
            return f"{name} failed"
        if not _samples_match(result, expected):
            return f"{name} gave another result"
    return None


def _trials() -> list[tuple[Transform, Sample]]:
    """Steps and samples that cover the main kernels: gathers, grid sampling, FFTs, scatters and casts."""
    picture = _random_sample(3, (48, 64), torch.uint8).replace(boxes=torch.tensor([[9.0, 8.0, 40.0, 30.0]]))
    affine = va.RandomAffine((20, 30), scale=(1.1, 1.2))
    steps = [
        affine,
        affine.replace(interpolation="bicubic"),
        va.Resize((29, 37)),
        va.ElasticTransform(),
        va.ColorJitter(0.4, 0.4, 0.4, 0.1),
        va.GaussianBlur(5, (1, 2)),
        va.MotionBlur(p=1),
        va.ZoomBlur(p=1),
        va.RandomEqualize(p=1),
        va.OneHot(_CLASSES),
    ]
    return [*((step, picture) for step in steps), (affine, _random_sample(1, (12, 24, 24), torch.uint16))]


def _random_sample(channels: int, size: tuple[int, ...], dtype: torch.dtype) -> Sample:
    generator = torch.Generator().manual_seed(0)
    image = torch.randint(256, (channels, *size), generator=generator).to(dtype)
    mask = torch.randint(_CLASSES, size, generator=generator, dtype=torch.uint8)
    return Sample(image, mask, value_range=(0, 255))


def _samples_match(result: Sample, expected: Sample) -> bool:
    return (
        _is_close(result.image, expected.image, _IMAGE_TOLERANCE)
        and _is_close(result.mask, expected.mask, 0)
        and _is_close(result.boxes, expected.boxes, _BOX_TOLERANCE)
    )


def _is_close(first: Tensor | None, second: Tensor | None, tolerance: float) -> bool:
    if first is None or second is None:
        return first is second
    if first.shape != second.shape:
        return False
    close = torch.isclose(first.float(), second.float(), rtol=0, atol=tolerance)
    return float((~close).float().mean()) <= _OUTLIER_SHARE
