"""Keypoints that trade places in a mirror image, such as the left and the right eye."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from vizaug.core.move import Move
from vizaug.core.transfer import cached_constant
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.state import SampleState


def is_mirror(moves: Sequence[Move]) -> bool:
    """Whether the moves together make a mirror image. Two mirrors make a rotation."""
    return sum(bool(np.linalg.det(move.matrix) < 0) for move in moves) % 2 == 1


def swap_keypoints(flip_idx: Mapping[SampleState, tuple[int, ...]]) -> None:
    """Reorders each lane's keypoints, with one kernel for all that share an order."""
    tables = [
        (state, state.base_sample, state.base_sample.keypoints)
        for state in flip_idx
        if state.base_sample is not None
        and state.base_sample.keypoints is not None
        and state.base_sample.object_count
    ]
    for alike in group_by(tables, lambda entry: (flip_idx[entry[0]], entry[2].dtype, entry[2].device)):
        points = torch.cat([own for _, _, own in alike])
        order = cached_constant(flip_idx[alike[0][0]], points.device, torch.int64)
        swapped = points.index_select(1, order).split_with_sizes([len(own) for _, _, own in alike])
        for (state, base_sample, _), keypoints in zip(alike, swapped, strict=True):
            state.base_sample = base_sample._replace_unchecked(keypoints=keypoints)
