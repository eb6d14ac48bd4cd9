"""The device that the app starts on, and the way back to the CPU when a GPU's memory runs out."""

import re

import streamlit as st
import torch

from vizaug.core.devices import available as available
from vizaug.core.devices import resolve_device
from vizaug.ui.device_check import check_device

SELECTOR_KEY = "device"

_RAN_OUT, _UNTOLD = "device:ran-out", "device:untold"
_TOLD_REFUSAL = "device:told-refusal"
# Only CUDA's own allocator raises OutOfMemoryError: its libraries and Apple's GPUs say it in words.
_OUT_OF_MEMORY = re.compile(r"(CUDA|HIP|MPS)\b.*out of memory|_ALLOC_FAILED")

_preferred: str | None = None


def default_device() -> str:
    return "cpu" if gpu_problem() else _preferred or next(iter(available()))


def gpu_problem() -> str | None:
    """Why the app does not start on the best GPU. A device that the user asked for is never refused."""
    best = next(iter(available()))
    if _preferred or best == "cpu" or (fault := check_device(best)) is None:
        return None
    return f"The app starts on the CPU: in a test of the GPU, {fault}."


def trusted_devices() -> list[str]:
    """The devices that the app may use unasked."""
    return ["cpu"] if gpu_problem() else list(available())


def set_default_device(name: str) -> None:
    """Makes `name` the device that every visitor starts on."""
    global _preferred
    _preferred = resolve_device(name)


def is_out_of_memory(error: Exception) -> bool:
    """Whether a GPU had no room."""
    in_words = isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error))
    return isinstance(error, torch.OutOfMemoryError) or bool(in_words)


def fall_back_to_cpu() -> None:
    """Starts the page again on the CPU. It returns only if that is where the visitor is."""
    if (device := st.session_state.get(SELECTOR_KEY, "cpu")) != "cpu":
        st.session_state[_RAN_OUT] = st.session_state[_UNTOLD] = device
        st.rerun()


def init_selector() -> None:
    """Call it before the selector is shown: afterwards its value cannot be set."""
    st.session_state.setdefault(SELECTOR_KEY, default_device())
    if st.session_state.pop(_RAN_OUT, None):
        st.session_state[SELECTOR_KEY] = "cpu"


def pop_notice() -> str | None:
    """Why this visitor is on the CPU, once."""
    if full := st.session_state.pop(_UNTOLD, None):
        return f"The memory of {full} ran out, so the CPU has taken over. Your data and recipe are kept."
    if _TOLD_REFUSAL in st.session_state:
        return None
    st.session_state[_TOLD_REFUSAL] = True
    return gpu_problem()
