"""For the Resampling page: measures what a resize does to an image and to its mask."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vizaug.ops.resizing.conventions import NEAREST_METHODS, get_resize_method
from vizaug.ops.resizing.taps import axis_taps, cached_taps
from vizaug.resizing.functions import resize_with_method


class ImageDifference(NamedTuple):
    """Between two (C, H, W) float images. Values that are not finite count as equal."""

    image: Tensor  # absolute
    largest: float
    where: tuple[int, int]  # the row and column of the largest
    psnr: float  # dB; infinite for equal images


def compare_images(first: Tensor, second: Tensor, span: float) -> ImageDifference:
    """`span` is the distance from black to white."""
    image = (first - second).abs_().nan_to_num_(0, 0, 0)
    worst = image.amax(0)
    row = int(worst.amax(1).argmax())
    column = int(worst[row].argmax())
    # In float64, since squares can overflow float32, and on the CPU, since MPS has no float64.
    rms = float(torch.linalg.vector_norm(image.cpu(), dtype=torch.float64)) / math.sqrt(image.numel())
    psnr = 20 * (math.log10(span) - math.log10(rms)) if rms else math.inf
    return ImageDifference(image, float(worst[row, column]), (row, column), psnr)


def nearest_shifts(source: int, length: int) -> dict[str, Tensor]:
    """For each nearest rule, each label's offset from an image that is resized with half-pixel centres.

    In output pixels: positive is to the right, or down.
    """
    centres = torch.arange(length) + 0.5
    return {
        rule: centres - (axis_taps(source, length, method).pixels[:, 0] + 0.5) * length / source
        for rule, method in NEAREST_METHODS.items()
    }


def resize_mask_bilinear(
    ids: Tensor, size: tuple[int, int], convention: str = "torch"
) -> tuple[Tensor, Tensor]:
    """An (H, W) mask resized bilinearly and rounded, and the pixels whose id none of their sources had."""
    method = get_resize_method("bilinear", convention)
    ids = ids.long().cpu()
    blended = resize_with_method(ids[None, None], size, method)[0, 0].round().long()
    # In these tables, a tap of weight 0 repeats another tap's pixel, so it does not count as a source.
    rows, columns = (cached_taps(*lengths, method, True)[0] for lengths in zip(ids.shape, size, strict=True))
    found = np.zeros(size, dtype=bool)
    for row in rows:
        found |= (ids.numpy()[row].take(columns, 1) == blended.numpy()[:, None]).any(1)
    return blended, torch.from_numpy(~found)
