"""Places 3D patches in a volume, and extracts them."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import cast

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.move import Move
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice
from vizaug.core.warp import Warp
from vizaug.patches.class_sampling import ClassPixelSampler
from vizaug.patches.extraction import extract_patches
from vizaug.patches.grid import _grid_layout, grid_offsets
from vizaug.pipeline.state import Scene
from vizaug.render.display import to_numpy
from vizaug.transforms.crop_and_pad.crops import RandomCrop
from vizaug.transforms.crop_and_pad.samplers import RandomClassCrop
from vizaug.views.volumes.steps import padding_id

MAX_PATCHES = 4096
_CORNER = ("front", "top", "left")


def grid_corners(shape: tuple[int, ...], size: tuple[int, ...], overlap: float) -> Tensor:
    """(K, 3) corners of a grid of patches. `overlap` is a fraction of each side of the patch."""
    shared = [int(side * overlap) for side in size]
    count = math.prod(_grid_layout(shape, size, shared)[0])
    if count > MAX_PATCHES:
        raise InputError(
            f"This grid has {count:,} patches of {format_size(size)}, and the page draws up to "
            f"{MAX_PATCHES:,}. Make the patches larger, or the overlap smaller."
        )
    return grid_offsets(shape, size, shared)


def random_corners(shape: tuple[int, ...], size: tuple[int, ...], count: int, seed: int) -> Tensor:
    """Patch k is what `RandomCrop(size, pad_if_needed=True)` cuts with this seed and `index=k`."""
    step = RandomCrop(size, pad_if_needed=True)
    scene = cast("Scene", SimpleNamespace(size=shape))  # all that a crop's draw reads
    draws = [step.draw(Dice(seed, index, "RandomCrop-1"), scene) for index in range(count)]
    return torch.tensor([[drawn[side] for side in _CORNER] for drawn in draws])


def class_corners(pixels: ClassPixelSampler, size: tuple[int, ...], count: int, seed: int) -> Tensor:
    """Patch k is what `RandomClassCrop(size, pad=True)` cuts with this seed and `index=k`."""
    step = RandomClassCrop(size, pad=True)
    draws = [step._draw_from_pixels(Dice(seed, index, "RandomClassCrop-1"), pixels) for index in range(count)]
    return torch.tensor([[drawn[side] for side in _CORNER] for drawn in draws])


def finite_min(volume: Sample) -> float:
    """The least finite value, or 0 if there is none."""
    values = to_numpy(volume.image)
    minimum = values.min().item()
    if not math.isfinite(minimum):
        finite = values[abs(values) < math.inf]
        minimum = finite.min().item() if finite.size else 0
    return float(minimum) if values.dtype.kind == "f" else int(minimum)


def patch_warp(volume: Sample, corner: Sequence[int], size: Sequence[int]) -> Warp:
    return Warp(volume.size, (Move.window(volume.size, corner, size),))


def extract_patch(volume: Sample, corner: Sequence[int], size: Sequence[int], fill: float) -> Sample:
    """The patch as a sample. Voxels outside the volume are `fill`, and are ignored in the mask."""
    offsets, ignore = torch.tensor([[list(corner)]]), padding_id(volume)
    image, mask = extract_patches(volume.image[None], offsets, size, fill)[0, 0], volume.mask
    if mask is not None:
        planes = mask.reshape(1, -1, *volume.size)
        mask = extract_patches(planes, offsets, size, 0 if volume.planes else ignore or 0)
        mask = mask[0, 0] if volume.planes else mask[0, 0, 0]
    affine = volume.affine
    affine = None if affine is None else patch_warp(volume, corner, size)._output_affine(affine)
    return Sample(
        image,
        mask,
        classes=volume.classes,
        ignore=ignore,
        name=volume.name,
        value_range=volume.value_range,
        affine=affine,
        planes=volume.planes,
    )
