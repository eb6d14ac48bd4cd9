"""An image pyramid, and attention sampling from a window of one level into the next finer level."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import vizaug as va
from vizaug.core.sample import Sample
from vizaug.core.tensors import as_tensor
from vizaug.patches.levels import PatchPlacement
from vizaug.render import class_id_map

Pair = tuple[int, int]  # rows before columns
Box = tuple[float, float, float, float]  # x0, y0, x1, y1


class LevelWindow(NamedTuple):
    """The part of a level that is divided into cells: all of level 0, or a patch that the user entered."""

    level: int
    offset: Pair
    size: Pair
    number: int = 0  # the number of the patch that was entered

    @property
    def box(self) -> Box:
        (top, left), (height, width) = self.offset, self.size
        return left, top, left + width, top + height

    def cells(self, along_longer_side: int) -> Pair:
        """The sample space: cells as square as can be, and none smaller than a pixel."""
        share = min(along_longer_side / max(self.size), 1)
        return max(round(self.size[0] * share), 1), max(round(self.size[1] * share), 1)


class Pyramid:
    """A picture and its class ids at several resolutions, coarsest first."""

    def __init__(self, sample: Sample, levels: int, factor: int) -> None:
        self.ignore: int | None = None
        images = va.build_pyramid(sample.image[None], levels, factor)
        self.tensors = va.FromTensors(images)
        self.levels = [
            Sample(
                image[0],
                None if mask is None else mask[0, 0],
                classes=sample.classes,
                ignore=self.ignore,
                name=sample.name,
                value_range=sample.value_range,
            )
            for image, mask in zip(images, self._masks(sample, levels, factor), strict=True)
        ]

    def _masks(self, sample: Sample, levels: int, factor: int) -> list[Tensor] | list[None]:
        """The mask of each level. Also sets `ignore`, the id for padding: the sample's, or an unused one."""
        if sample.mask is None:
            return [None] * levels
        ids, self.ignore = class_id_map(sample)
        if self.ignore is None:
            self.ignore = max(254, int(ids.max()), *sample.classes) + 1
        if not np.iinfo(ids.dtype).min <= self.ignore <= np.iinfo(ids.dtype).max:
            ids = ids.astype(np.int32 if ids.itemsize < 4 and abs(self.ignore) < 2**31 else np.int64)
        mask = as_tensor(ids, "mask").to(sample.image.device)
        return va.build_pyramid(mask[None, None], levels, factor, "nearest")

    @property
    def top(self) -> LevelWindow:
        height, width = self.levels[0].size
        return LevelWindow(0, (0, 0), (height, width))

    def scale_box(self, box: Box, source: int, target: int) -> Box:
        """A box of one level in the pixels of another."""
        (old_height, old_width), (height, width) = self.levels[source].size, self.levels[target].size
        x0, y0, x1, y1 = box
        return (
            x0 * width / old_width,
            y0 * height / old_height,
            x1 * width / old_width,
            y1 * height / old_height,
        )

    def cut(self, level: int, starts: Tensor, size: Pair) -> list[Sample]:
        """Patches of a level at (1, K, 2) starts. In their masks, what lies outside is ignored."""
        whole = self.levels[level]
        images = va.extract_patches(whole.image[None], starts, size)[0]
        if whole.mask is None:
            return [whole._replace_unchecked(image=image) for image in images]
        masks = va.extract_patches(whole.mask[None, None], starts, size, self.ignore or 0)[0, :, 0]
        return [
            whole._replace_unchecked(image=image, mask=mask)
            for image, mask in zip(images, masks, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class SampledPatches:
    """Patches of `window.level + 1`, drawn by attention.

    Attributes:
        cells: Each patch's cell.
        shares: Each cell's share of the attention.
        placement: The terms of the start formula.
    """

    window: LevelWindow
    space: Pair
    cells: list[list[int]]
    shares: list[float]
    placement: PatchPlacement
    windows: list[LevelWindow]
    patches: list[Sample]

    @property
    def level(self) -> int:
        return self.window.level + 1


def sample_patches(
    pyramid: Pyramid,
    window: LevelWindow,
    attention: NDArray[np.float32],
    *,
    side: int,
    k: int,
    replace: bool,
    temperature: float,
    seed: int,
) -> SampledPatches:
    level, size, (rows, columns) = window.level + 1, (side, side), attention.shape
    maps = torch.from_numpy(attention)[None]
    cells, shares = va.sample_attention(
        maps, k, replace, temperature=temperature, seed=seed, index=window.level
    )
    offsets = torch.tensor(window.offset).expand_as(cells)
    placement = pyramid.tensors._place(
        cells, offsets, (rows, columns), window.size, size, window.level, level
    )
    starts = placement.starts
    windows = [
        LevelWindow(level, (top, left), size, n) for n, (top, left) in enumerate(starts[0].tolist(), start=1)
    ]
    patches = pyramid.cut(level, starts, size)
    return SampledPatches(
        window, (rows, columns), cells[0].tolist(), shares[0].tolist(), placement, windows, patches
    )


def covered_fraction(boxes: list[Box], size: tuple[int, ...]) -> float:
    """The share of a picture under at least one box."""
    ends = np.array(boxes).reshape(-1, 2, 2).clip(0, size[::-1])
    xs, ys = np.unique(ends[..., 0]), np.unique(ends[..., 1])
    covered = np.zeros((len(ys) - 1, len(xs) - 1), bool)
    for (x0, y0), (x1, y1) in ends:
        covered[ys.searchsorted(y0) : ys.searchsorted(y1), xs.searchsorted(x0) : xs.searchsorted(x1)] = True
    return float(np.diff(ys) @ covered @ np.diff(xs)) / math.prod(size)
