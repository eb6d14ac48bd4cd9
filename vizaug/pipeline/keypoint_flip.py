"""Swaps left and right keypoints, such as the eyes, when a geometric step mirrors the image."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from vizaug.core.move import Move
from vizaug.core.transfer import cached_constant
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.state import SampleState


def is_mirror(moves: Sequence[Move]) -> bool:
    """Whether the moves together mirror the image. Two mirrors make a rotation."""
    return sum(bool(np.linalg.det(move.matrix) < 0) for move in moves) % 2 == 1


def swap_mirrored_keypoints(moves: Mapping[SampleState, Sequence[Move]]) -> None:
    """Reorders the keypoints by the sample's `flip_idx` wherever its moves mirror it."""
    flip_idx = {state: order for state in moves if (order := state.flip_idx) and is_mirror(moves[state])}
    if flip_idx:
        swap_keypoints(flip_idx)


def swap_keypoints(flip_idx: Mapping[SampleState, tuple[int, ...]]) -> None:
    """Reorders each sample's keypoints, with one kernel for all samples that share an order."""
    entries = [
        (state, sample, sample.keypoints)
        for state in flip_idx
        if (sample := state.base_sample) is not None and sample.keypoints is not None and sample.object_count
    ]
    for group in group_by(entries, lambda entry: (flip_idx[entry[0]], entry[2].dtype, entry[2].device)):
        states, samples, tables = zip(*group, strict=True)
        order = cached_constant(flip_idx[states[0]], tables[0].device, torch.int64)
        swapped = torch.cat(tables).index_select(1, order).split_with_sizes([len(table) for table in tables])
        for state, sample, keypoints in zip(states, samples, swapped, strict=True):
            state.base_sample = sample._replace_unchecked(keypoints=keypoints)
