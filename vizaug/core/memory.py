"""Turns the many ways in which memory runs out into one clear error."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, ParamSpec, TypeVar

import numpy as np
import torch

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample, SampleBatch

P = ParamSpec("P")
T = TypeVar("T")
Memory = Literal["machine", "GPU"]

# Only CUDA's allocator has a class for this. Its libraries, MPS and the CPU raise a RuntimeError.
_ON_THE_MACHINE = re.compile(r"The machine's memory ran out|DefaultCPUAllocator: |std::bad_alloc")
_ON_A_GPU = re.compile(r"(CUDA|HIP|MPS)\b.*out of memory|_ALLOC_FAILED")
_REMEDIES = {
    "machine": "Use a smaller input, output size or batch, or run less at the same time.",
    "GPU": "Use a smaller input, output size or batch, or the CPU.",
}


class OutOfMemoryError(torch.OutOfMemoryError, MemoryError):
    """Says which memory ran out, on what input, and what to do. Its second line is the original message.

    It is no `InputError`, so that code which skips bad files does not skip the large ones unnoticed.
    """


def exhausted_memory(error: BaseException) -> Memory | None:
    """Which memory ran out, or None if the error is about something else."""
    if isinstance(error, RuntimeError):
        if _ON_THE_MACHINE.search(str(error)):
            return "machine"
        if isinstance(error, torch.OutOfMemoryError) or _ON_A_GPU.search(str(error)):
            return "GPU"
    return "machine" if isinstance(error, MemoryError) else None


def out_of_memory_message(error: BaseException, arguments: Iterable[object] = ()) -> str | None:
    """One line for the user, or None if memory did not run out. `arguments` are those of the failed call."""
    if isinstance(error, OutOfMemoryError):
        return str(error).partition("\n")[0]
    if (memory := exhausted_memory(error)) is None:
        return None
    return f"The {memory}'s memory ran out{next(_describe_inputs(arguments), '')}. {_REMEDIES[memory]}"


def explains_out_of_memory(function: Callable[P, T]) -> Callable[P, T]:
    """Makes `function` raise `OutOfMemoryError`, whichever allocator fails."""

    @functools.wraps(function)
    def explained(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except (MemoryError, RuntimeError) as error:
            message = out_of_memory_message(error, (*args, *kwargs.values()))
            if message is None or isinstance(error, OutOfMemoryError):
                raise
            # Code that retries with a smaller batch looks for words such as "CUDA out of memory".
            raise OutOfMemoryError(f"{message}\n{error}".strip()) from error

    return explained


def _describe_inputs(arguments: Iterable[object]) -> Iterator[str]:
    for argument in arguments:
        if isinstance(argument, SampleBatch | list | tuple):
            if images := [each.image for each in argument if isinstance(each, Sample)]:
                largest = _describe_array(max(images, key=torch.numel))
                yield f" on {f'{len(images):,} samples of up to' if images[1:] else 'an input of'} {largest}"
        elif isinstance(argument, Sample | torch.Tensor | np.ndarray):
            image = argument.image if isinstance(argument, Sample) else argument
            yield f" on an input of {_describe_array(image)}"


def _describe_array(array: torch.Tensor | np.ndarray) -> str:
    return f"{format_size(tuple(array.shape))} {str(array.dtype).removeprefix('torch.')}"
