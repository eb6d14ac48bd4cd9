"""An image pyramid, and attention sampling from a window of one level into the next finer level."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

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

    @property
    def group(self) -> str:
        """Names the patch's outlines and thumbnails, for hovering and clicks."""
        return f"patch {self.number} of level {self.level}"

    def cells(self, along_longer_side: int) -> Pair:
        """The sample space: cells as square as can be, and none smaller than a pixel."""
        share = min(along_longer_side / max(self.size), 1)
        return max(round(self.size[0] * share), 1), max(round(self.size[1] * share), 1)


class Pyramid:
    """A picture and its class ids at several resolutions, coarsest first."""

    def __init__(self, sample: Sample, levels: int, factor: int) -> None:
        images = va.build_pyramid(sample.image[None], levels, factor)
        self.tensors = va.FromTensors(images)
        plain = Sample(sample.image, classes=sample.classes, name=sample.name, value_range=sample.value_range)
        self.levels = [plain.replace(image=image[0]) for image in images]
        self.top = LevelWindow(0, (0, 0), (images[0].shape[2], images[0].shape[3]))
        if sample.mask is not None:
            ids, ignore = _ids_and_padding(sample)
            for number, mask in enumerate(va.build_pyramid(ids[None, None], levels, factor, "nearest")):
                self.levels[number] = self.levels[number].replace(mask=mask[0, 0], ignore=ignore)

    def scale_box(self, box: Box, source: int, target: int) -> Box:
        """A box of one level in the pixels of another."""
        (old_rows, old_columns), (rows, columns) = self.levels[source].size, self.levels[target].size
        x0, y0, x1, y1 = box
        left, right = x0 * columns / old_columns, x1 * columns / old_columns
        return left, y0 * rows / old_rows, right, y1 * rows / old_rows

    def cut(self, *windows: LevelWindow) -> list[Sample]:
        """Patches of one level and size. In their masks, what lies outside is ignored."""
        whole, size = self.levels[windows[0].level], windows[0].size
        starts = torch.tensor([[window.offset for window in windows]])
        images = va.extract_patches(whole.image[None], starts, size)[0]
        if whole.mask is None:
            return [whole._replace_unchecked(image=image) for image in images]
        masks = va.extract_patches(whole.mask[None, None], starts, size, whole.ignore or 0)[0, :, 0]
        return [whole._replace_unchecked(image=image, mask=masks[n]) for n, image in enumerate(images)]


def _ids_and_padding(sample: Sample) -> tuple[Tensor, int]:
    """The mask as ids, and the id for padding: the sample's ignored one, or else an unused one."""
    ids, ignore = class_id_map(sample)
    if ignore is None:
        ignore = max(254, int(ids.max()), *sample.classes) + 1
    if not np.iinfo(ids.dtype).min <= ignore <= np.iinfo(ids.dtype).max:
        ids = ids.astype(np.int32 if ids.itemsize < 4 and abs(ignore) < 2**31 else np.int64)
    return as_tensor(ids, "mask").to(sample.image.device), ignore


def crop_view(sample: Sample, rows: slice, columns: slice) -> Sample:
    """A part of the image and the mask, without a copy."""
    mask = None if sample.mask is None else sample.mask[..., rows, columns]
    return sample._replace_unchecked(image=sample.image[:, rows, columns], mask=mask)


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
    pyramid: Pyramid, window: LevelWindow, attention: NDArray[np.float32], side: int, k: int, **options: Any
) -> SampledPatches:
    """The `options` are those of `va.sample_attention`."""
    level, size, space = window.level + 1, (side, side), (attention.shape[0], attention.shape[1])
    cells, shares = va.sample_attention(torch.from_numpy(attention)[None], k, index=window.level, **options)
    offsets = torch.tensor(window.offset).expand_as(cells)
    placement = pyramid.tensors._place(cells, offsets, space, window.size, size, window.level, level)
    starts = enumerate(placement.starts[0].tolist(), start=1)
    windows = [LevelWindow(level, (top, left), size, number) for number, (top, left) in starts]
    patches = pyramid.cut(*windows)
    return SampledPatches(window, space, cells[0].tolist(), shares[0].tolist(), placement, windows, patches)


def covered_fraction(boxes: list[Box], size: tuple[int, ...]) -> float:
    """The share of a picture under at least one box."""
    ends = np.array(boxes).reshape(-1, 2, 2).clip(0, size[::-1])
    xs, ys = np.unique(ends[..., 0]), np.unique(ends[..., 1])
    covered = np.zeros((len(ys) - 1, len(xs) - 1), bool)
    for (x0, y0), (x1, y1) in ends:
        covered[ys.searchsorted(y0) : ys.searchsorted(y1), xs.searchsorted(x0) : xs.searchsorted(x1)] = True
    return float(np.diff(ys) @ covered @ np.diff(xs)) / math.prod(size)
