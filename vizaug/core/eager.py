"""Keeps NumPy and compiled kernels away from whatever torch must be able to follow."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor

from vizaug.core.tensors import carries_gradient

P = ParamSpec("P")
T = TypeVar("T")


def is_plain_cpu(tensor: Tensor) -> bool:
    """Whether it may be read as an array: it is on the CPU, and no gradient, trace or `vmap` follows it."""
    if type(tensor) is not Tensor or not tensor.is_cpu or carries_gradient(tensor):
        return False
    try:
        tensor.data_ptr()
    except RuntimeError:  # within `torch.func`, tensors have no memory of their own
        return False
    return not torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]


def runs_eagerly(function: Callable[P, T]) -> Callable[P, T]:
    """Leaves `function` out of `torch.compile`. `torch.compiler.disable` alone would import the compiler."""

    @functools.wraps(function)
    def eager(*args: P.args, **kwargs: P.kwargs) -> T:
        run: Callable[P, T] = torch.compiler.disable(function) if torch.compiler.is_compiling() else function
        return run(*args, **kwargs)

    return eager
