"""This machine's devices, and which dtypes they support."""

import functools

import torch

from vizaug.core.errors import InputError
from vizaug.core.tensors import dtype_name, working_dtype


@functools.cache
def available() -> dict[str, str]:
    """Maps torch's name for each device to a label for display, best device first."""
    cards = list(range(torch.cuda.device_count()))
    cards.sort(key=lambda card: -torch.cuda.get_device_properties(card).total_memory)
    labels = {f"cuda:{card}": f"cuda:{card} · {torch.cuda.get_device_name(card)}" for card in cards}
    if torch.backends.mps.is_available():
        labels["mps"] = "Apple GPU (MPS)"
    return {**labels, "cpu": "CPU"}


def resolve_device(name: str) -> str:
    """Validates a device's name, and spells it as `available` does."""
    device = "cuda:0" if name == "cuda" else name
    if device not in available():
        raise InputError(f"This machine has no device {name!r}. Choose from: {', '.join(available())}.")
    return device


def supports_dtype(device: torch.device, dtype: torch.dtype) -> bool:
    return dtype != torch.float64 or device.type != "mps"


def check_dtype_support(device: torch.device, dtype: torch.dtype) -> None:
    if not supports_dtype(device, dtype):
        raise InputError("Apple's GPUs have no float64. Use float32, or run on the CPU.")


def check_working_dtype(images: torch.Tensor, dtype: torch.dtype) -> None:
    """Refuses images of `dtype` if their device lacks the float type that they are computed in."""
    if working_dtype(dtype) is torch.float64 and images.is_mps:
        raise InputError(
            f"An {dtype_name(dtype)} image needs float64, which Apple's GPUs lack. "
            "Use float32, or run on the CPU."
        )
