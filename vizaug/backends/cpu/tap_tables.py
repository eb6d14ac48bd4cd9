"""Resizes by tables of taps that were made elsewhere, such as those of another library's convention."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from vizaug.backends.cpu.image import Image
from vizaug.backends.cpu.resize import has_dense_rows, resize
from vizaug.ops.resizing.taps import TapTable


def apply_taps(images: Tensor, tables: Mapping[int, TapTable]) -> Tensor:
    """Resizes each axis in `tables` of (B, C, *size) images by its table, into float32."""
    axes = [
        tables.get(dim) or (np.arange(side)[None], np.ones((1, side)))
        for dim, side in enumerate((1, 1, *images.shape[2:])[-3:], start=images.ndim - 3)
    ]
    size = [pixels.shape[1] for pixels, _ in axes[2 - images.ndim :]]
    output = images.new_empty((*images.shape[:2], *size), dtype=torch.float32)
    z, y, x = [(pixels.astype(np.uint32, "C"), weights.astype(np.float32, "C")) for pixels, weights in axes]
    for source, target in zip(images.split(1), output.split(1), strict=True):
        image, result = Image.from_tensor(source), Image.from_tensor(target)
        if not has_dense_rows(image):
            image = Image.from_tensor(source.clone(memory_format=torch.contiguous_format))
        resize(image, z, y, x, result, in_floats=True)
    return output
