"""The torch backend: the reference. It runs a batch in a fixed number of kernels, on any device."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from vizaug.backends.plan import Plan, Resample
from vizaug.backends.torch.grid import GridResampler
from vizaug.backends.torch.pixel_ops import prepare_ops
from vizaug.backends.torch.separable import prepare_separable
from vizaug.backends.warp_plan import GridWarp
from vizaug.core.tensors import channel_minima, round_to_dtype, working_dtype
from vizaug.core.transfer import TransferBuffer

# From images and masks to the same. Integer images may come and go as rounded floats, which saves kernels.
Runner = Callable[[Tensor, Tensor | None], tuple[Tensor, Tensor | None]]


def prepare(plan: Plan, transfer: TransferBuffer, *, with_masks: bool) -> Runner:
    """Adds the plan's tables to `transfer`, and returns a function that runs it."""
    resample = plan.resample and _prepare_resample(plan.resample, plan.dtype, transfer, with_masks)
    working = torch.promote_types(working_dtype(plan.dtype), working_dtype(plan.output_dtype))
    apply_ops = prepare_ops(plan.ops, plan.dtype, working, transfer)

    def run(images: Tensor, masks: Tensor | None) -> tuple[Tensor, Tensor | None]:
        if resample:
            images, masks = resample(images, masks)
        if plan.ops:
            images = apply_ops(images)
        return images.to(plan.output_dtype) if plan.output_dtype.is_floating_point else images, masks

    return run


def _prepare_resample(
    resample: Resample, dtype: torch.dtype, transfer: TransferBuffer, with_masks: bool
) -> Runner:
    warp, working = resample.warp, working_dtype(dtype)
    prepare_one = (
        GridResampler(warp, working, transfer).prepare
        if isinstance(warp, GridWarp)
        else partial(prepare_separable, warp, working, transfer)
    )
    resample_images = prepare_one(resample.interpolation, resample.antialias)
    resample_masks = prepare_one("nearest", False) if with_masks else None

    def run(images: Tensor, masks: Tensor | None) -> tuple[Tensor, Tensor | None]:
        result = resample_images(images, resample.fill or channel_minima(images))
        result = round_to_dtype(result, dtype, in_range=resample.interpolation != "bicubic")
        return result, None if masks is None or resample_masks is None else resample_masks(
            masks, resample.mask_fill
        )

    return run
