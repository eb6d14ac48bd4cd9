"""Converts between the two forms of missing data: `Sample.nodata`, and NaN in the image.

Interpolation, filters and statistics treat NaN as missing, so readers and pipelines use it. One NaN ruins a
network's weights, so the Samples that they return hold a finite number there.
"""

import math
from typing import Any

import torch
from torch import Tensor

from vizaug.core.extra import Extra
from vizaug.core.sample import Sample
from vizaug.core.tensors import can_hold_id, view_as_dtype, view_as_signed
from vizaug.core.value_range import RangeBound


def nodata_to_nan(sample: Sample) -> Sample:
    """Puts NaN into the images where `nodata` is set, and clears that field."""
    if sample.nodata is None:
        return sample
    extras = {
        name: extra._replace_unchecked(data=extra.data.masked_fill(sample.nodata, math.nan))
        for name, extra in _float_images(sample).items()
    }
    image = sample.image.masked_fill(sample.nodata, math.nan)
    return sample._replace_unchecked(image=image, extras={**sample.extras, **extras}, nodata=None)


def nan_to_nodata(sample: Sample) -> Sample:
    """Adds the pixels with NaN in any image to `nodata`, makes them finite, and ignores them in the mask.

    An integer image beside a float one becomes float, since they share `nodata`.
    """
    if not sample.image.is_floating_point():
        if not _float_images(sample):
            return sample._replace_unchecked(nodata=None)
        sample = _with_float_image(sample)
    nodata = sample.image.isnan().any(0)
    if sample.nodata is not None:
        nodata |= sample.nodata
    for extra in _float_images(sample).values():
        nodata |= extra.data.isnan().any(0)
    extras = {
        name: extra._replace_unchecked(
            data=_fill(extra.data, nodata, extra.value_range or sample.value_range)
        )
        for name, extra in _float_images(sample).items()
    }
    return sample._replace_unchecked(
        image=_fill(sample.image, nodata, sample.value_range),
        extras={**sample.extras, **extras},
        nodata=nodata,
        **_ignore_in_mask(sample, nodata),
    )


def ignore_nodata_in_mask(sample: Sample) -> Sample:
    """Gives the mask its ignore id where `nodata` is set."""
    return (
        sample
        if sample.nodata is None
        else sample._replace_unchecked(**_ignore_in_mask(sample, sample.nodata))
    )


def _with_float_image(sample: Sample) -> Sample:
    image = sample.image.to(torch.float32 if sample.image.dtype.itemsize <= 2 else torch.float64)
    black, white = sample.value_range  # unpacked, or a dtype's default range would pass for that of floats
    return sample._replace_unchecked(image=image, value_range=(black, white))


def _float_images(sample: Sample) -> dict[str, Extra]:
    extras = sample.extras.items()
    return {name: extra for name, extra in extras if extra.kind == "image" and extra.data.is_floating_point()}


def _fill(image: Tensor, nodata: Tensor, value_range: tuple[RangeBound, RangeBound]) -> Tensor:
    """Fills with the value in range that is nearest to 0. After normalising, that is the mean."""
    black, white = (
        torch.as_tensor(level, dtype=image.dtype, device=image.device).view(-1, *[1] * nodata.ndim)
        for level in value_range
    )
    return torch.where(nodata, black.minimum(white).clamp(min=0).minimum(black.maximum(white)), image)


def _ignore_in_mask(sample: Sample, nodata: Tensor) -> dict[str, Any]:
    mask = sample.mask
    if mask is None:
        return {}
    if sample.planes is not None or (mask.ndim > nodata.ndim and len(mask) > 1):  # one-hot: in no plane
        return {"mask": view_as_dtype(view_as_signed(mask).masked_fill(nodata, 0), mask.dtype)}
    unused = (id_ for id_ in (255, -1, *range(254, 1, -1)) if id_ not in sample.classes)
    candidates = unused if sample.ignore is None else [sample.ignore]
    if (ignore := next((id_ for id_ in candidates if can_hold_id(mask.dtype, id_)), None)) is None:
        return {}  # as in a bool mask
    fill = view_as_signed(torch.tensor([ignore], dtype=mask.dtype)).item()
    return {
        "mask": view_as_dtype(view_as_signed(mask).masked_fill(nodata, fill), mask.dtype),
        "ignore": ignore,
    }
