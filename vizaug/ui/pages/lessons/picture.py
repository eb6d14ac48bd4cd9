"""Any picture in one plain form, so that no lesson has to think of dtypes, bands or sizes."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.sample import Sample
from vizaug.render import DisplaySettings, class_id_map
from vizaug.render.class_stats import class_shares_from_ids
from vizaug.render.display import resize_nearest

T = TypeVar("T")

_LEAST_LONGER_SIDE = 384
_LEAST_SIDE = 128
_MOST_CLASSES = 32


class LessonPicture:
    """
    Attributes:
        original: The sample as it was read.
        sample: It as shown, in 8-bit RGB, from 384 to `side` pixels long and at least 128 across. With a
            mask, that holds ids, `classes` are those that occur in it, and `ignore` is set.
        notes: How `sample` differs from the original.
    """

    def __init__(self, original: Sample, display: DisplaySettings, side: int, with_mask: bool) -> None:
        self.original, self.display = original, display
        self.notes: list[str] = []
        self._derived: dict[object, Any] = {}
        longer = max(original.size)
        scale = min(side, max(longer, _LEAST_LONGER_SIDE)) / longer
        height, width = self.size = tuple(max(round(each * scale), _LEAST_SIDE) for each in original.size)
        rgb = display.to_rgb(original, side)
        planes = [resize_nearest(rgb[..., channel], (height, width)) for channel in range(3)]
        self.image = torch.from_numpy(np.stack(planes))
        if (self.image.shape, self.image.dtype) != (original.image.shape, original.image.dtype):
            self.notes.append(f"On a copy of the picture: {format_size(self.size)}, 8-bit RGB.")
        self.sample = Sample(self.image, name=original.name)
        if with_mask:
            ids, ignore = class_id_map(original)
            self._add_mask(resize_nearest(ids, (height, width)).astype(np.int64), ignore)

    @property
    def mask(self) -> Tensor:
        assert self.sample.mask is not None, "The lesson lacks needs_mask=True."
        return self.sample.mask

    @property
    def ignore(self) -> int:
        assert self.sample.ignore is not None, "The lesson lacks needs_mask=True."
        return self.sample.ignore

    def cached(self, derive: Callable[["LessonPicture"], T]) -> T:
        """`derive(self)`, computed only the first time: for what no control changes."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        result: T = self._derived[derive]
        return result

    def _add_mask(self, ids: NDArray[np.int64], ignore: int | None) -> None:
        shares = class_shares_from_ids(self.sample.replace(classes=self.original.classes), ids, ignore)
        present = [each for each in shares if each.share and not each.ignored]
        if not present:
            raise InputError(f"{self.original.name}: all of its mask is ignored. Choose another picture.")
        if ignore is None:
            taken = {each.id for each in shares}
            ignore = next(
                id_ for id_ in itertools.chain(range(255, 0, -1), itertools.count(256)) if id_ not in taken
            )
        kept = sorted(sorted(present, key=lambda each: -each.share)[:_MOST_CLASSES])
        if len(kept) < len(present):
            ids[~np.isin(ids, [each.id for each in kept])] = ignore
            self.notes.append(f"It keeps the {len(kept)} largest of {len(present):,} classes.")
        fits_a_byte = all(0 <= id_ <= 255 for id_ in (kept[0].id, kept[-1].id, ignore))
        mask = torch.from_numpy(ids.astype(np.uint8) if fits_a_byte else ids)
        self.sample = self.sample.replace(
            mask=mask, classes={each.id: each.name for each in kept}, ignore=ignore
        )
