"""Clips: the frames run as a batch in which every step takes the first frame's draw."""

import random
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.seeds import Seed
from vizaug.pipeline.inputs import states_from_batch
from vizaug.pipeline.state import SampleState


def states_from_clip(frames: Tensor, masks: Tensor | None, seed: Seed, index: int) -> list[SampleState]:
    if frames.ndim < 4 or len(frames) == 0:
        raise InputError(f"A clip must be (T, C, H, W) and not empty, but is {tuple(frames.shape)}.")
    if masks is not None and (masks.ndim < 3 or len(masks) != len(frames)):
        raise InputError(
            f"There are {len(frames)} frames, but the masks are {tuple(masks.shape)}. Give one per frame."
        )
    first, *others = states = states_from_batch(frames, masks, seed, index)
    for state in others:
        state.index, state.first_frame = first.index, first
    return states


def save_global_generators() -> Callable[[], None]:
    """Returns a function that rewinds torch's, NumPy's and Python's generators to where they are now."""
    states = torch.get_rng_state(), np.random.get_state(), random.getstate()

    def rewind() -> None:
        torch.set_rng_state(states[0])
        np.random.set_state(states[1])
        random.setstate(states[2])

    return rewind
