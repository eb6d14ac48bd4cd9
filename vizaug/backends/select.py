"""Chooses the backend: the compiled one wherever it can run, and else torch."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from vizaug.backends.plan import Plan, Resample
from vizaug.backends.torch import prepare
from vizaug.backends.torch import separable as torch_backend
from vizaug.backends.warp_plan import align_moves, plan_warp
from vizaug.core.errors import InputError
from vizaug.core.move import Interpolation, Move
from vizaug.core.tensors import carries_gradient, view_as_dtype, view_as_signed, working_dtype
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.colour import first_mean_std
from vizaug.ops.resizing.taps import TapTable

# Runs a plan on the (1, C, *size) image and mask of one sample.
CompiledRunner = Callable[[Plan, Tensor, Tensor | None], tuple[Tensor, Tensor | None]]

COMPILED_DTYPES = frozenset({torch.uint8, torch.uint16, torch.int16, torch.float32})


def compiled_runner(images: Tensor, masks: Tensor | None, dtype: torch.dtype) -> CompiledRunner | None:
    """The CPU backend, or None if images of `dtype` and their masks need the torch backend."""
    if dtype in COMPILED_DTYPES and _is_plain(images) and (masks is None or _is_plain(masks)):
        return _cpu_backend()
    return None


def resample_images(
    images: Tensor, chains: Sequence[Sequence[Move]], interpolation: Interpolation = "nearest"
) -> Tensor:
    """Resamples (B, C, *size) images, antialiased, by chains with equal `AlignedMoves.batch_key`s."""

    def plan(rows: Sequence[Sequence[Move]]) -> Plan:
        warp = plan_warp([align_moves(moves) for moves in rows])
        return Plan(Resample(warp, interpolation, True), (), images.dtype, images.dtype)

    # Nearest neighbours are copied bit by bit, so any dtype will do.
    run = compiled_runner(images, None, torch.uint8 if interpolation == "nearest" else images.dtype)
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
        return torch_backend.apply_taps(images, tables)
    from vizaug.backends.cpu import tap_tables  # not at the top, since it needs Numba

    return tap_tables.apply_taps(images, tables)


def _is_plain(tensor: Tensor) -> bool:
    """Whether it is on the CPU, and carries no gradient, which only torch could pass on."""
    return type(tensor) is Tensor and tensor.is_cpu and not carries_gradient(tensor)


@functools.cache
def _cpu_backend() -> CompiledRunner | None:
    choice = os.environ.get("VIZAUG_BACKEND", "").lower() or "auto"
    if choice not in ("auto", "torch"):
        raise InputError(f'VIZAUG_BACKEND must be "auto" or "torch", not {choice!r}.')
    if choice == "torch":
        return None
    try:
        from vizaug.backends.cpu.run import run
    except ImportError:  # Numba is not installed, or does not suit this NumPy
        return None
    return run
