"""Compiles the everyday CPU kernels as the server starts, and tells a visitor who has to wait for one."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

import streamlit as st
import torch
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import ScriptRunContext, add_script_run_ctx, get_script_run_ctx

import vizaug as va
from vizaug.backends import compiling
from vizaug.backends.select import compiled_runner

_NOTICE_KEY = "kernels:notice"
_NOTICE = "Preparing these steps for this computer. That takes a few seconds, and only the first time."
_DELAY_S = 0.5  # loading a kernel from the cache is over by then


def prepare_backend() -> None:
    """Imports Numba now, and not within a visitor's time limit, and turns the notice on."""
    compiled_runner(torch.empty(0), None, torch.float32)
    compiling.wait_hooks.append(_show_notice)


def warm_up_in_background() -> None:
    threading.Thread(target=_warm_up, name="vizaug warm-up", daemon=True).start()


def place_notice() -> None:
    """Makes room for the notice, which `shell.css` floats above the page."""
    st.session_state[_NOTICE_KEY] = _Notice(st.container(key="preparing").empty())


@dataclass
class _Notice:
    place: DeltaGenerator
    hidden_at: float = -math.inf

    def show_until(self, done: threading.Event, context: ScriptRunContext) -> None:
        """Call it in a thread of its own, since a fragment may not write outside itself."""
        add_script_run_ctx(ctx=context)
        follows_another = time.monotonic() - self.hidden_at < _DELAY_S
        if not done.wait(0 if follows_another else _DELAY_S):
            self.place.html(f'<p role="status">{_NOTICE}</p>')
            done.wait()
            self.place.empty()
            self.hidden_at = time.monotonic()


@contextlib.contextmanager
def _show_notice() -> Iterator[None]:
    context = get_script_run_ctx(suppress_warning=True)
    if context is None or (notice := st.session_state.get(_NOTICE_KEY)) is None:
        yield
        return
    done = threading.Event()
    thread = threading.Thread(target=notice.show_until, args=(done, context), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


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
