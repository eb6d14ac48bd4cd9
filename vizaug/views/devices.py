"""Chooses the device that the app starts on."""

from vizaug.core.devices import available as available
from vizaug.core.devices import resolve_device
from vizaug.views.device_check import check_device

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
