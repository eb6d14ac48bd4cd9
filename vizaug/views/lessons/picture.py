"""Converts any image to one standard form, so that no lesson has to handle dtypes, bands or odd sizes."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from vizaug.core.errors import InputError, format_size
from vizaug.core.sample import Sample
from vizaug.io.masks import RawMask
from vizaug.render import DisplaySettings, class_id_map
from vizaug.render.class_stats import class_shares_from_ids, largest_classes
from vizaug.render.display import resize_nearest

T = TypeVar("T")
MaskReader = Callable[[], RawMask | None]

_MIN_LONGER_SIDE = 384
_MIN_SIDE = 128
_MAX_CLASSES = 32


class LessonPicture:
    """The image that a lesson works on.

    Attributes:
        original: The sample as it was read.
        sample: A uint8 RGB copy, from 384 to `side` pixels long and at least 128 across. If it has a mask,
            that holds class ids, `classes` are those that occur in it, and `ignore` is set.
        notes: How `sample` differs from the original.
        read_mask: Reads the original's mask file as stored, or gives None if there is no such file.
    """

    def __init__(
        self, original: Sample, display: DisplaySettings, side: int, with_mask: bool, read_mask: MaskReader
    ) -> None:
        self.original, self.display, self.read_mask = original, display, read_mask
        self.notes: list[str] = []
        self._derived: dict[object, Any] = {}
        longer = max(original.size)
        scale = min(side, max(longer, _MIN_LONGER_SIDE)) / longer
        height, width = (max(round(length * scale), _MIN_SIDE) for length in original.size)
        self.size = (height, width)
        rgb = resize_nearest(display.to_rgb(original, side), self.size)
        self.image = torch.from_numpy(rgb.transpose(2, 0, 1).copy())
        if (self.image.shape, self.image.dtype) != (original.image.shape, original.image.dtype):
            self.notes.append(f"On a copy of the picture: {format_size(self.size)}, 8-bit RGB.")
        self.sample = Sample(self.image, name=original.name)
        if with_mask:
            ids, ignore = class_id_map(original)
            self._add_mask(resize_nearest(ids, self.size).astype(np.int64), ignore)

    @property
    def mask(self) -> Tensor:
        assert self.sample.mask is not None, "The lesson lacks needs_mask=True."
        return self.sample.mask

    @property
    def ignore(self) -> int:
        assert self.sample.ignore is not None, "The lesson lacks needs_mask=True."
        return self.sample.ignore

    @functools.cached_property
    def grey(self) -> Tensor:
        return self.image.float().mean(0)

    @functools.cached_property
    def class_edges(self) -> Tensor:
        """True at the pixels on either side of a boundary between two ids."""
        ids = functional.pad(self.mask[None], (1, 1, 1, 1), "replicate")[0]
        neighbours = torch.stack([ids[:-2, 1:-1], ids[2:, 1:-1], ids[1:-1, :-2], ids[1:-1, 2:]])
        return (neighbours != self.mask).any(0)

    def class_counts(self, ids: Tensor) -> Tensor:
        """The number of pixels of `ids` in each of the picture's classes."""
        return torch.tensor([int((ids.numpy() == id_).sum()) for id_ in self.sample.classes])

    def class_shares(self, ids: Tensor) -> Tensor:
        """Each class's share of the pixels that are not ignored."""
        counts = self.class_counts(ids)
        return counts / counts.sum().clamp(min=1)

    def cached(self, derive: Callable[["LessonPicture"], T]) -> T:
        """`derive(self)`, computed only the first time. Use it for whatever no control changes."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        result: T = self._derived[derive]
        return result

    def _add_mask(self, ids: NDArray[np.int64], ignore: int | None) -> None:
        shares = class_shares_from_ids(self.sample.replace(classes=self.original.classes), ids, ignore)
        present = [entry for entry in shares if entry.share and not entry.ignored]
        if not present:
            raise InputError(f"{self.original.name}: all of its mask is ignored. Choose another picture.")
        if ignore is None:
            taken = {entry.id for entry in shares}
            candidates = itertools.chain(range(255, 0, -1), itertools.count(256))
            ignore = next(id_ for id_ in candidates if id_ not in taken)
        kept = sorted(largest_classes(present, _MAX_CLASSES))
        if len(kept) < len(present):
            ids[~np.isin(ids, [entry.id for entry in kept])] = ignore
            self.notes.append(f"It keeps the {len(kept)} largest of {len(present):,} classes.")
        fits_uint8 = all(0 <= id_ <= 255 for id_ in (kept[0].id, kept[-1].id, ignore))
        mask = torch.from_numpy(ids.astype(np.uint8) if fits_uint8 else ids)
        classes = {entry.id: entry.name for entry in kept}
        self.sample = self.sample.replace(mask=mask, classes=classes, ignore=ignore)
