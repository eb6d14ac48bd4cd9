"""Chooses the backend: the compiled one wherever it can run, and else torch."""

import functools
import os
import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from vizaug.backends.plan import Plan
from vizaug.core.eager import is_plain_cpu
from vizaug.core.errors import InputError

# Runs a plan on the (1, C, *size) image and mask of one sample.
CompiledRunner = Callable[[Plan, Tensor, Tensor | None], tuple[Tensor, Tensor | None]]

COMPILED_DTYPES = frozenset({torch.uint8, torch.uint16, torch.int16, torch.float32})


def compiled_runner(images: Tensor, masks: Tensor | None, dtype: torch.dtype | None) -> CompiledRunner | None:
    """The CPU backend, or None if these images and masks need the torch backend.

    `dtype` is that of the images' values. Pass None if pixels are only copied, which works for any dtype.
    """
    if (dtype is None or dtype in COMPILED_DTYPES) and is_plain_cpu(images):
        return _cpu_backend() if masks is None or is_plain_cpu(masks) else None
    return None


@functools.cache
def _cpu_backend() -> CompiledRunner | None:
    choice = os.environ.get("VIZAUG_BACKEND", "").lower() or "auto"
    if choice not in ("auto", "torch"):
        raise InputError(f'VIZAUG_BACKEND must be "auto" or "torch", not {choice!r}.')
    if choice == "torch":
        return None
    try:
        import numba
    except ImportError as error:
        if not isinstance(error, ModuleNotFoundError) or error.name != "numba":
            warnings.warn(f"Numba cannot be imported, so vizaug is slower on the CPU: {error}", stacklevel=1)
        return None
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return None
    from vizaug.backends.cpu.run import run

    return run
