"""Keypoints that trade places in a mirror image, such as the left and the right eye."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from vizaug.core.move import Move
from vizaug.core.uploads import constant
from vizaug.pipeline.gathering import grouped
from vizaug.pipeline.lane import Lane


def is_mirror(moves: Sequence[Move]) -> bool:
    """Whether the moves together make a mirror image. Two mirrors make a rotation."""
    return sum(bool(np.linalg.det(move.matrix) < 0) for move in moves) % 2 == 1


def swap_keypoints(flip_idx: Mapping[Lane, tuple[int, ...]]) -> None:
    """Reorders each lane's keypoints, with one kernel for all that share an order."""
    tables = [
        (lane, lane.origin, lane.origin.keypoints)
        for lane in flip_idx
        if lane.origin is not None and lane.origin.keypoints is not None and lane.origin.object_count
    ]
    for alike in grouped(tables, lambda entry: (flip_idx[entry[0]], entry[2].dtype, entry[2].device)):
        points = torch.cat([own for _, _, own in alike])
        order = constant(flip_idx[alike[0][0]], points.device, torch.int64)
        swapped = points.index_select(1, order).split_with_sizes([len(own) for _, _, own in alike])
        for (lane, origin, _), keypoints in zip(alike, swapped, strict=True):
            lane.origin = origin._with(keypoints=keypoints)
