"""Compiles the everyday CPU kernels as the server starts, and tells a visitor who has to wait for one."""

import contextlib
import threading
from collections.abc import Iterator

import torch

import vizaug as va
from vizaug.backends import compiling
from vizaug.backends.select import compiled_runner
from vizaug.views.progress import report_progress

_NOTICE = "Preparing these steps for this computer. That takes a few seconds, and only the first time."


def prepare_backend() -> None:
    """Imports Numba now, and not within a visitor's time limit, and turns the notice on."""
    compiled_runner(torch.empty(0), None, torch.float32)
    compiling.wait_hooks.append(_show_notice)


def warm_up_in_background() -> None:
    threading.Thread(target=_warm_up, name="vizaug warm-up", daemon=True).start()


@contextlib.contextmanager
def _show_notice() -> Iterator[None]:
    report_progress(None, _NOTICE)
    yield


def _warm_up() -> None:
    """The commonest first. Kernels are compiled for each dtype, and photos and their masks are uint8."""
    image = torch.zeros(3, 48, 48, dtype=torch.uint8)
    steps = [
        va.RandomResizedCrop(24),
        va.RandomRotation((10, 20)),
        va.RandomHorizontalFlip(p=1),
        va.ColorJitter(0.2, 0.2, 0.2, 0.1),
        va.Normalize(0.5, 0.5),
        va.GaussianBlur(3, 1.0),
    ]
    for step in steps:
        step(image, image[0], seed=0)
