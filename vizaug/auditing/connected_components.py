"""A mask's objects: its connected regions of one class."""

import math

import numpy as np

from vizaug.auditing.sample_stats import Array

_MOST_RUNS = 300_000  # beyond this a mask is texture, and each class counts as one object


def label_components(ids: Array) -> Array:
    """Numbers the regions from 0. Pixels that touch at a corner of a plane are joined."""
    starts = np.ones(ids.shape, bool)
    starts[..., 1:] = ids[..., 1:] != ids[..., :-1]
    count = int(np.count_nonzero(starts))
    if count > _MOST_RUNS:
        return np.searchsorted(np.unique(ids[starts]), ids).astype(np.int32)
    runs = starts.cumsum(dtype=np.int32).reshape(ids.shape) - 1
    first, second = _touching(ids, runs, starts)
    root = np.arange(count, dtype=np.int32)
    while (apart := root[first] != root[second]).any():
        first, second = first[apart], second[apart]
        np.minimum.at(root, np.maximum(root[first], root[second]), np.minimum(root[first], root[second]))
        for _ in range(math.ceil(math.log2(count))):
            root = root[root]
    numbers: Array = np.unique(root, return_inverse=True)[1].astype(np.int32)[runs]
    return numbers


def _touching(ids: Array, runs: Array, starts: Array) -> tuple[Array, Array]:
    """Pairs of runs of one class in neighbouring rows. Where two first meet, one of them starts."""
    whole, head, tail = slice(None), slice(None, -1), slice(1, None)
    firsts, seconds = [], []
    for axis in range(ids.ndim - 1):
        for columns in ((whole, whole), (head, tail), (tail, head)):
            here, there = (
                (*(rows if each == axis else whole for each in range(ids.ndim - 1)), side)
                for rows, side in zip((head, tail), columns, strict=True)
            )
            meet = (ids[here] == ids[there]) & (starts[here] | starts[there])
            firsts.append(runs[here][meet])
            seconds.append(runs[there][meet])
    return np.concatenate(firsts), np.concatenate(seconds)
