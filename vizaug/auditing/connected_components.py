"""Splits a mask into objects: connected regions of one class."""

import numpy as np

from vizaug.auditing.sample_stats import Array

_MAX_RUNS = 300_000  # runs of equal ids along rows; with more, each class counts as one object


def label_components(ids: Array) -> Array:
    """Numbers the regions from 0. 8-connected; in a volume, within the xy and the xz planes."""
    from scipy import ndimage

    starts = np.ones(ids.shape, bool)
    starts[..., 1:] = ids[..., 1:] != ids[..., :-1]
    run_classes = np.unique(ids[starts], return_inverse=True)[1].astype(np.int32)
    classes: Array = run_classes.repeat(np.diff(np.flatnonzero(starts), append=ids.size)).reshape(ids.shape)
    if len(run_classes) > _MAX_RUNS:
        return classes
    structure = np.stack([ndimage.generate_binary_structure(ids.ndim - 1, 1)] * 3, axis=-1)
    regions, total = np.empty_like(classes), 0
    for index, box in enumerate(ndimage.find_objects(classes + 1)):
        inside = classes[box] == index
        labels, count = ndimage.label(inside, structure)
        np.copyto(regions[box], labels + (total - 1), where=inside)
        total += count
    return regions
