"""Which class each pixel of a mask has, and how much of it each class covers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.render.display import to_numpy

_NO_CLASS = -1
_COUNT_CHUNK = 1 << 20


class MaskClassShare(NamedTuple):
    """`share` is of all pixels, the ignored ones too, so the shares of a mask add up to 1."""

    id: int
    name: str
    share: float
    ignored: bool


def class_name(sample: Sample, class_id: int) -> str:
    return str(sample.classes.get(class_id, f"class {class_id}"))


def class_id_map(sample: Sample) -> tuple[NDArray[Any], int | None]:
    """The mask as integer ids of the image's size, and the id among them that means "ignored".

    Planes give the id of the strongest, and a pixel that is zero in all of them is ignored. Float ids are
    rounded, and ignored where they are not finite.
    """
    if sample.mask is None:
        raise InputError(f"{sample.name or 'The sample'} has no mask. Load it with its labels.")
    mask = to_numpy(sample.mask)
    ignore = _NO_CLASS if sample.ignore is None else sample.ignore
    if _has_planes(sample):
        table = np.array([*(sample.planes or range(len(mask))), ignore])
        return table.take(_strongest(mask)), ignore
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
    counts = _count(ids.ravel())
    if sample.mask is not None and _has_planes(sample):
        listed = list(sample.planes or range(len(sample.mask)))
    else:
        listed = [*sample.classes, *sorted(counts.keys() - sample.classes.keys())]
    shares = [
        MaskClassShare(int(class_id), class_name(sample, class_id), counts.get(class_id, 0) / ids.size, False)
        for class_id in listed
        if class_id != ignore
    ]
    if ignore is not None and ignore in counts:
        shares.append(MaskClassShare(ignore, "ignored", counts[ignore] / ids.size, True))
    return shares


def _has_planes(sample: Sample) -> bool:
    mask = sample.mask
    return mask is not None and mask.ndim == sample.image.ndim and (len(mask) > 1 or bool(sample.planes))


def _strongest(planes: NDArray[Any]) -> NDArray[Any]:
    """Each pixel's strongest plane, or len(planes) where none is above zero. Faster than argmax on axis 0."""
    best = np.zeros_like(planes[0])
    index = np.full(best.shape, len(planes), np.min_scalar_type(len(planes)))
    for number, plane in enumerate(planes):
        np.putmask(index, plane > best, number)
        np.fmax(best, plane, out=best)
    return index


def _count(ids: NDArray[Any]) -> dict[int, int]:
    """Counts runs of equal ids, of which a mask has far fewer than pixels."""
    counts: dict[int, int] = {}
    for start in range(0, len(ids), _COUNT_CHUNK):
        values, lengths = run_lengths(ids[start : start + _COUNT_CHUNK])
        present, which = np.unique(values, return_inverse=True)
        for class_id, count in zip(present.tolist(), np.bincount(which, lengths).tolist(), strict=True):
            counts[class_id] = counts.get(class_id, 0) + int(count)
    return counts


def run_lengths(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The value and length of each run of equal values in a flat array."""
    starts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1])
    return values[starts], np.diff(starts, append=len(values))
