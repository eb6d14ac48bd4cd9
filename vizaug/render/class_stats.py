"""A mask's class id at each pixel, and the fraction of the mask that each class covers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.render.display import to_numpy

_NO_CLASS = -1
_COUNT_CHUNK = 1 << 20


class MaskClassShare(NamedTuple):
    """One class of a mask. `share` is its fraction of all pixels, ignored ones included."""

    id: int
    name: str
    share: float
    ignored: bool


def class_name(sample: Sample, class_id: int) -> str:
    return str(sample.classes.get(class_id, f"class {class_id}"))


def label_weights(sample: Sample) -> dict[int, float]:
    """The weight of each class that the picture's own label has."""
    label = sample.label
    if isinstance(label, Tensor) and label.ndim:
        return {id_: weight for id_, weight in enumerate(label.flatten().tolist()) if weight > 0}
    return {} if label is None else {int(label): 1}


def describe_label(sample: Sample) -> str:
    """The picture's class; or its several classes; or its class weights, from the largest."""
    if sample.label is None:
        return ""
    weights = label_weights(sample)
    ids = sorted(weights, key=lambda id_: -weights[id_])
    if all(weights[id_] == 1 for id_ in ids):
        names = ", ".join(class_name(sample, id_) for id_ in ids)
        return f"label: {names}" if len(ids) == 1 else f"labels: {names or 'none'}"
    return "label: " + " · ".join(f"{class_name(sample, id_)} {weights[id_]:.2f}" for id_ in ids)


def class_id_map(sample: Sample) -> tuple[NDArray[Any], int | None]:
    """The mask as integer ids of the image's size, and the id among them that means "ignored".

    A one-hot mask gives the id of its largest plane, and "ignored" where all planes are zero. Float ids are
    rounded, and ignored where they are not finite.
    """
    if sample.mask is None:
        raise InputError(f"{sample.name or 'The sample'} has no mask. Load it with its labels.")
    mask = to_numpy(sample.mask)
    ignore = _NO_CLASS if sample.ignore is None else sample.ignore
    if _is_one_hot(sample):
        table = np.array([*(sample.planes or range(len(mask))), ignore])
        return table.take(_argmax_planes(mask)), ignore
    mask = mask.reshape(sample.size)
    if mask.dtype.kind == "f":
        usable = np.abs(mask) < 2**53
        ids = np.where(usable, mask.round(), ignore).astype(np.int64)
        return ids, sample.ignore if usable.all() else ignore
    return mask.view(np.uint8) if mask.dtype == bool else mask, sample.ignore


def class_shares(sample: Sample) -> list[MaskClassShare]:
    """The sample's classes in their order, other ids that its mask holds, then any ignored pixels."""
    return class_shares_from_ids(sample, *class_id_map(sample))


def class_shares_from_ids(sample: Sample, ids: NDArray[Any], ignore: int | None) -> list[MaskClassShare]:
    """`class_shares`, for a caller that already has the result of `class_id_map`."""
    counts = count_ids(ids.ravel())
    if sample.mask is not None and _is_one_hot(sample):
        class_ids = list(sample.planes or range(len(sample.mask)))
    else:
        class_ids = [*sample.classes, *sorted(counts.keys() - sample.classes.keys())]
    shares = [
        MaskClassShare(int(class_id), class_name(sample, class_id), counts.get(class_id, 0) / ids.size, False)
        for class_id in class_ids
        if class_id != ignore
    ]
    if ignore is not None and ignore in counts:
        shares.append(MaskClassShare(ignore, "ignored", counts[ignore] / ids.size, True))
    return shares


def largest_classes(shares: list[MaskClassShare], count: int) -> list[MaskClassShare]:
    """The `count` classes with the most pixels, in their original order."""
    largest = set(sorted(shares, key=lambda entry: -entry.share)[:count])
    return [entry for entry in shares if entry in largest]


def _is_one_hot(sample: Sample) -> bool:
    mask = sample.mask
    return mask is not None and mask.ndim == sample.image.ndim and (len(mask) > 1 or bool(sample.planes))


def _argmax_planes(planes: NDArray[Any]) -> NDArray[Any]:
    """A faster `planes.argmax(0)`, which gives len(planes) where no plane is above zero."""
    best = np.zeros_like(planes[0])
    index = np.full(best.shape, len(planes), np.min_scalar_type(len(planes)))
    for number, plane in enumerate(planes):
        np.putmask(index, plane > best, number)
        np.fmax(best, plane, out=best)
    return index


def count_ids(ids: NDArray[Any]) -> dict[int, int]:
    """The number of pixels of each id. It sums runs of equal ids, since a mask has far fewer of those."""
    counts: dict[int, int] = {}
    for start in range(0, len(ids), _COUNT_CHUNK):
        values, lengths = run_lengths(ids[start : start + _COUNT_CHUNK])
        present, inverse = np.unique(values, return_inverse=True)
        for class_id, count in zip(present.tolist(), np.bincount(inverse, lengths).tolist(), strict=True):
            counts[class_id] = counts.get(class_id, 0) + int(count)
    return counts


def run_lengths(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The value and length of each run of equal values in a flat array."""
    starts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1])
    return values[starts], np.diff(starts, append=len(values))
