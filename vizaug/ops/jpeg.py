"""The pixels of the `JPEG` step: a round trip through Pillow, on the CPU."""

import io

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError

_LONGEST_SIDE = 65500


def jpeg_round_trip(image: Tensor, quality: int) -> Tensor:
    """A (C, *size) uint8 image after encoding and decoding: RGB as such, other channels one by one.

    A volume goes slice by slice.
    """
    from PIL import Image  # here, so that a pipeline without JPEG does not load Pillow

    if max(image.shape[-2:]) > _LONGEST_SIDE:
        raise InputError(f"A JPEG's side is at most {_LONGEST_SIDE} pixels. Crop or resize before this step.")
    bands = 3 if len(image) == 3 else 1
    result = []
    for picture in image.reshape(bands, -1, *image.shape[-2:]).unbind(1):
        planes = [Image.fromarray(plane.numpy()) for plane in picture.contiguous()]
        file = io.BytesIO()
        Image.merge("RGB" if bands == 3 else "L", planes).save(file, "JPEG", quality=quality)
        with Image.open(file, formats=["JPEG"]) as decoded:
            result.append([np.asarray(plane) for plane in decoded.split()])
    return torch.from_numpy(np.array(result)).transpose(0, 1).reshape(image.shape)
