"""The device that the app starts on, and the way back to the CPU when a GPU's memory runs out."""

import re

import streamlit as st
import torch

from vizaug.core.devices import available as available
from vizaug.core.devices import checked

SELECTOR = "device"

_RAN_OUT, _UNTOLD = "device:ran-out", "device:untold"
# Only CUDA's own allocator raises OutOfMemoryError: its libraries and Apple's GPUs say it in words.
_OUT_OF_MEMORY = re.compile(r"(CUDA|HIP|MPS)\b.*out of memory|_ALLOC_FAILED")

_preferred: str | None = None


def default() -> str:
    return _preferred or next(iter(available()))


def prefer(name: str) -> None:
    """Makes `name` the device that every visitor starts on."""
    global _preferred
    _preferred = checked(name)


def is_out_of_memory(error: Exception) -> bool:
    """Whether a GPU had no room."""
    in_words = isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error))
    return isinstance(error, torch.OutOfMemoryError) or bool(in_words)


def fall_back_to_cpu() -> None:
    """Starts the page again on the CPU. It returns only if that is where the visitor is."""
    if (device := st.session_state.get(SELECTOR, "cpu")) != "cpu":
        st.session_state[_RAN_OUT] = st.session_state[_UNTOLD] = device
        st.rerun()


def preset_selector() -> None:
    """Call it before the selector is shown: afterwards its value cannot be set."""
    st.session_state.setdefault(SELECTOR, default())
    if st.session_state.pop(_RAN_OUT, None):
        st.session_state[SELECTOR] = "cpu"


def untold_fallback() -> str | None:
    """The device whose memory ran out, once."""
    device: str | None = st.session_state.pop(_UNTOLD, None)
    return device
