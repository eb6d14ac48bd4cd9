"""Chooses the device that the app starts on, and falls back to the CPU when a GPU's memory runs out."""

import streamlit as st

from vizaug.core.devices import available as available
from vizaug.core.devices import resolve_device
from vizaug.ui.device_check import check_device

SELECTOR_KEY = "device"

_RESET_KEY, _NOTICE_KEY = "device:reset", "device:notice"
_WARNED_KEY = "device:warned"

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
    """The devices that the app may use without the user having chosen them."""
    return ["cpu"] if gpu_problem() else list(available())


def set_default_device(name: str) -> None:
    """Makes `name` the device that every visitor starts on."""
    global _preferred
    _preferred = resolve_device(name)


def fall_back_to_cpu() -> None:
    """Reruns the page on the CPU. Returns only if the visitor is on the CPU already."""
    if (device := st.session_state.get(SELECTOR_KEY, "cpu")) != "cpu":
        st.session_state[_RESET_KEY] = st.session_state[_NOTICE_KEY] = device
        st.rerun()


def init_selector() -> None:
    """Sets the device selector's value. Streamlit allows that only before the widget is shown."""
    st.session_state.setdefault(SELECTOR_KEY, default_device())
    if st.session_state.pop(_RESET_KEY, None):
        st.session_state[SELECTOR_KEY] = "cpu"


def pop_notice() -> str | None:
    """Why this visitor is on the CPU. Each reason is returned only once."""
    if device := st.session_state.pop(_NOTICE_KEY, None):
        return f"The memory of {device} ran out, so the CPU has taken over. Your data and recipe are kept."
    if _WARNED_KEY in st.session_state:
        return None
    st.session_state[_WARNED_KEY] = True
    return gpu_problem()
