"""Converts a mask's ids to one-hot planes and back by argmax, with the library's functions.

Those work pixel by pixel. So they run only on the distinct values, and a lookup maps the results onto
the mask. A thousand classes then cost no more than two.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import format_list
from vizaug.io.masks import LabelScheme, RawMask
from vizaug.io.masks.conventions import HISDB_BACKGROUND
from vizaug.io.raster import NumpyArray
from vizaug.labels.class_list import all_classes
from vizaug.labels.ground_truth import argmax_onehot, gt_to_one_hot_hisdb
from vizaug.labels.onehot import as_class_ids, one_hot
from vizaug.render.display import to_numpy

_BLUE, _RED = 0xFF, 0xFF0000
_CHUNK_SIZE = 1024


@dataclass(frozen=True, eq=False)
class RoundTrip:
    """The result of one-hot encoding a mask and taking the argmax.

    Attributes:
        encoded: (H, W), the id of the plane that holds each pixel, or the ignore id.
        restored: (H, W), `class_encodings[argmax]`.
        differs: (H, W), true where `restored` is not the mask's id.
        changed: How many pixels that is.
    """

    encoded: Tensor
    restored: Tensor
    differs: Tensor
    changed: int


@dataclass(frozen=True, eq=False)
class MaskEncoder:
    """Encodes the mask of a sample on the CPU. `stored` is the mask file, or None if there is no file."""

    sample: Sample
    stored: RawMask | None = None
    scheme: LabelScheme | None = None

    @cached_property
    def ids(self) -> Tensor:
        assert self.sample.mask is not None
        return self.sample.mask

    @cached_property
    def is_hisdb(self) -> bool:
        """Once a user has remapped or ignored a code, the ids are no longer what HisDB's functions read."""
        scheme = self.scheme
        if scheme is None or scheme.kind != "hisdb" or self.stored is None or scheme.ignore is not None:
            return False
        return all(id_ == (colour[2] or HISDB_BACKGROUND) for colour, id_ in scheme.colors.items())

    @cached_property
    def boundary(self) -> Tensor:
        """(H, W), true at HisDB's boundary pixels."""
        return torch.from_numpy(self._raw.lookup(self._raw.distinct & _RED != 0))

    @cached_property
    def counts(self) -> dict[int, int]:
        """Pixels by id."""
        counts: dict[int, int] = {}
        for id_, count in zip(self._distinct_ids.tolist(), self._raw.counts.tolist(), strict=True):
            counts[id_] = counts.get(id_, 0) + int(count)
        return counts

    @cached_property
    def default_encodings(self) -> tuple[int, ...]:
        present = sorted(self.counts.keys() - {self.sample.ignore})
        ids = tuple(dict.fromkeys([*all_classes(self.sample.classes), *present]))
        return ids or (0 if self.sample.ignore != 0 else 1,)

    def check(self, encodings: Sequence[int]) -> None:
        needed = self.counts.keys() - {self.sample.ignore}
        if self.is_hisdb:
            needed.add(HISDB_BACKGROUND)
        if missing := sorted(needed - set(encodings)):
            raise InputError(f"The list lacks {format_list(missing)}. Every id of the mask needs a plane.")
        if self.sample.ignore in encodings:
            raise InputError(f"{self.sample.ignore} is the ignore id, which has no plane. Take it out.")

    def round_trip(self, encodings: Sequence[int], boundary_rule: bool) -> RoundTrip:
        codes, encoded, restored = np.array(encodings), [], []
        for start in range(0, len(self._distinct_ids), _CHUNK_SIZE):
            chunk = self._raw.distinct[None, start : start + _CHUNK_SIZE]
            planes = self._planes(chunk, encodings, boundary_rule)
            restored.append(codes[argmax_onehot(planes)[0].numpy()])
            encoded.append(np.where(planes.amax(0)[0].numpy(), restored[-1], self.sample.ignore or 0))
        in_plane, after = np.concatenate(encoded), np.concatenate(restored)
        differs = after != self._distinct_ids
        # Masks that are equal are one tensor, which the viewer then sends only once.
        encoded_mask = self._lookup(in_plane) if (in_plane != self._distinct_ids).any() else self.ids
        return RoundTrip(
            encoded_mask,
            self._lookup(after) if (after != in_plane).any() else encoded_mask,
            torch.from_numpy(self._raw.lookup(differs)),
            int(self._raw.counts[differs].sum()),
        )

    def planes(self, encodings: Sequence[int], boundary_rule: bool) -> Tensor:
        """(K, H, W) uint8, of the whole picture."""
        return self._planes(self._raw.values, encodings, boundary_rule)

    @cached_property
    def _raw(self) -> RawMask:
        """The values that decide each pixel's plane: HisDB's colours, or else the ids."""
        if self.is_hisdb and self.stored is not None:
            return self.stored.as_colours()
        return RawMask(self.sample.name, to_numpy(self.ids))

    @cached_property
    def _distinct_ids(self) -> NumpyArray:
        distinct = self._raw.distinct
        return np.maximum(distinct & _BLUE, HISDB_BACKGROUND) if self.is_hisdb else distinct

    def _planes(self, values: NumpyArray, encodings: Sequence[int], boundary_rule: bool) -> Tensor:
        if self.is_hisdb:
            return gt_to_one_hot_hisdb(unpack_rgb(values), encodings, boundary_rule, dtype=torch.uint8)
        return one_hot(values, encodings, self.sample.ignore, torch.uint8)

    def _lookup(self, ids: NumpyArray) -> Tensor:
        fits_a_byte = ids.min() >= 0 and ids.max() <= 255
        return torch.from_numpy(self._raw.lookup(ids.astype(np.uint8) if fits_a_byte else ids))


def unpack_rgb(packed: NumpyArray) -> Tensor:
    """(H, W) packed colours as a (3, H, W) picture."""
    return torch.from_numpy(np.stack([(packed >> shift).astype(np.uint8) for shift in (16, 8, 0)]))


def parse_encodings(text: str) -> tuple[int, ...]:
    words = re.findall(r"[^\s,;\[\]()]+", text)
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,18}", word):
            raise InputError(f"{word[:20]!r} is not an id. Write whole numbers with commas between them.")
    return as_class_ids(map(int, words))
