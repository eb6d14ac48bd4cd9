"""Work outside a pipeline's plans that either backend can do."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from vizaug.backends.plan import Plan, Resample
from vizaug.backends.select import compiled_runner
from vizaug.backends.torch import prepare, separable
from vizaug.backends.warp_plan import align_moves, plan_warp
from vizaug.core.move import Interpolation, Move
from vizaug.core.tensors import view_as_dtype, view_as_signed, working_dtype
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.colour import first_mean_std
from vizaug.ops.resizing.taps import TapTable


def resample_images(
    images: Tensor,
    chains: Sequence[Sequence[Move]],
    interpolation: Interpolation = "nearest",
    *,
    antialias: bool = True,
    fill: float = 0,
) -> Tensor:
    """Resamples (B, C, *size) images by chains with equal `AlignedMoves.batch_key`s."""

    def plan(rows: Sequence[Sequence[Move]]) -> Plan:
        warp = plan_warp([align_moves(moves) for moves in rows])
        return Plan(Resample(warp, interpolation, antialias, (fill,)), (), images.dtype, images.dtype)

    run = compiled_runner(images, None, None if interpolation == "nearest" else images.dtype)
    if run is None:
        resample = prepare(plan(chains), TransferBuffer(images.device), with_masks=False)
        return resample(images, None)[0].to(images.dtype)
    results = [
        run(plan([moves]), image, None)[0] for moves, image in zip(chains, images.split(1), strict=True)
    ]
    if len(results) == 1:
        return results[0]
    return view_as_dtype(torch.cat([view_as_signed(result) for result in results]), images.dtype)


def channel_statistics(images: Tensor, dtype: torch.dtype) -> Sequence[Any]:
    """`ops.colour.first_mean_std` of images of `dtype`: as arrays from the CPU backend, else tensors."""
    if len(images) == 1 and compiled_runner(images, None, dtype):
        from vizaug.backends.cpu.run import first_mean_std as compiled

        return compiled(images)
    return first_mean_std(images.to(working_dtype(dtype)))


def apply_taps(images: Tensor, tables: Mapping[int, TapTable]) -> Tensor:
    """Resizes some spatial axes of (B, C, *size) images, each by its table, into `working_dtype` floats."""
    if compiled_runner(images, None, images.dtype) is None:
        return separable.apply_taps(images, tables)
    from vizaug.backends.cpu import tap_tables  # not at the top, since it needs Numba

    return tap_tables.apply_taps(images, tables)
