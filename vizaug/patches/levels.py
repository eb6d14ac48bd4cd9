"""Patches across the levels of a pyramid, placed as Idiap's attention-sampling places them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.seeds import require_int
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, upload
from vizaug.patches.extraction import extract_patches
from vizaug.patches.validation import Positions, SizeLike, as_batch, as_positions, as_size

# The largest float32 that an int32 holds.
_MAX_START = 2**31 - 128


class PatchPlacement(NamedTuple):
    """The float32 terms of the formula in `FromTensors.patches`. The first two are (n,) arrays."""

    ratio: NDArray[np.float32]
    step: NDArray[np.float32]
    unrounded: Tensor  # (B, K, n)

    @property
    def starts(self) -> Tensor:
        # Devices disagree on what a value beyond int32 becomes. Any of these lies outside the picture.
        return self.unrounded.round().nan_to_num(-_MAX_START).clamp(-_MAX_START, _MAX_START).int()


@plain_signature
class FromTensors:
    """An image pyramid for attention sampling: cuts patches of one level at cells of another.

    Args:
        xs: One (B, C, *spatial) batch for each level, coarsest first, as `build_pyramid` returns them.
        y: Anything, such as the labels. `targets` returns it.

    Example:
        >>> levels = va.FromTensors(va.build_pyramid(torch.rand(1, 3, 64, 64), 2))
        >>> patches, starts = levels.patches([[[1, 2]]], [[[0, 0]]], (4, 4), (32, 32), (8, 8), 0, 1)
        >>> patches.shape, starts.tolist()
        (torch.Size([1, 1, 3, 8, 8]), [[[20, 36]]])
    """

    def __init__(self, xs: Sequence[Array], y: Any = None) -> None:
        if not isinstance(xs, Sequence) or not xs:
            raise InputError("FromTensors takes a list with one batch for each level, coarsest first.")
        self._levels = [as_batch(x, f"batch of level {level}") for level, x in enumerate(xs)]
        self._targets = y
        if len({(len(x), x.ndim) for x in self._levels}) > 1:
            shapes = ", ".join(str(tuple(x.shape)) for x in self._levels)
            raise InputError(f"All levels need the same batch size and number of axes, but are {shapes}.")

    def targets(self) -> Any:
        """The `y` that was passed."""
        return self._targets

    def inputs(self) -> list[Tensor]:
        """Always empty. Idiap's class returns the inputs of its TensorFlow graph here."""
        return []

    def data(self, level: int) -> Tensor:
        """The (B, C, *spatial) batch of a `level`. 0 is the coarsest, and -1 the finest."""
        count = len(self._levels)
        if not -count <= require_int(level, "A level must be an integer") < count:
            raise InputError(f"There is no level {level}: the levels are 0 to {count - 1}.")
        return self._levels[level]

    def patches(
        self,
        samples: Positions,
        offsets: Positions,
        sample_space: SizeLike,
        previous_patch_size: float | Sequence[float],
        patch_size: SizeLike,
        fromlevel: int,
        tolevel: int,
        *,
        fill: float = 0,
    ) -> tuple[Tensor, Tensor]:
        """Divides a window of `fromlevel` into cells, and cuts patches of `tolevel` centred on some of them.

        As in Idiap's attention-sampling, in float32, with `r = shape[tolevel] / shape[fromlevel]` and
        `step = previous_patch_size * r / sample_space`, a patch starts at
        `rint(offset * r + sample * step + step / 2 - patch_size / 2)`.

        Args:
            samples: (B, K, n) cells, rows before columns.
            offsets: (B, K, n) top left corners of the window, in `fromlevel` pixels. They may be fractional.
            sample_space: The number of cells along each axis.
            previous_patch_size: The window's sides, in `fromlevel` pixels.
            patch_size: A patch's sides, in `tolevel` pixels.
            fromlevel: The level that the window is on.
            tolevel: The level to cut from.
            fill: The value outside the image.

        Returns:
            The (B, K, C, *patch_size) patches, and their (B, K, n) int32 corners in `tolevel` pixels, which
            may lie outside. To descend further, pass those as `offsets`, and this `patch_size` as
            `previous_patch_size`.
        """
        window = offsets, sample_space, previous_patch_size
        starts = self._place(samples, *window, patch_size, fromlevel, tolevel).starts
        return extract_patches(self.data(tolevel), starts, patch_size, fill), starts

    def _place(
        self,
        samples: Positions,
        offsets: Positions,
        sample_space: SizeLike,
        previous_patch_size: float | Sequence[float],
        patch_size: SizeLike,
        fromlevel: int,
        tolevel: int,
    ) -> PatchPlacement:
        batch = self.data(tolevel)
        rank = batch.ndim - 2
        cells = as_positions(samples, "samples", batch, rank, whole=False)
        corners = as_positions(offsets, "offsets", batch, rank, whole=False)
        if cells.shape != corners.shape:
            raise InputError(
                f"Each sample needs an offset, but `samples` is {tuple(cells.shape)} and `offsets` is "
                f"{tuple(corners.shape)}."
            )
        space = np.array(as_size(sample_space, rank, "sample_space"), dtype=np.float32)
        patch = np.array(as_size(patch_size, rank, "patch_size"), dtype=np.float32)
        # Exact halves are common, so matching Idiap needs float32 and this order of operations. The divisions
        # are done on the CPU, since a GPU may multiply by the reciprocal.
        ratio = self._scale(self._shape(fromlevel), self._shape(tolevel))
        step = (_checked_window(previous_patch_size, rank) * ratio) / space
        r, stride, half_step, half_patch = upload(np.stack([ratio, step, step / 2, patch / 2]), batch.device)
        return PatchPlacement(ratio, step, ((corners * r + cells * stride) + half_step) - half_patch)

    def _shape(self, level: int) -> tuple[int, ...]:
        return tuple(self.data(level).shape[2:])

    def _scale(self, shape_from: Sequence[int], shape_to: Sequence[int]) -> NDArray[np.float32]:
        return np.asarray(np.array(shape_to, np.float32) / np.array(shape_from, np.float32), np.float32)


def _checked_window(sides: object, rank: int) -> NDArray[np.float32]:
    try:
        window = torch.as_tensor(sides, dtype=torch.float32, device="cpu")
    except (TypeError, ValueError, RuntimeError):
        window = torch.tensor(math.nan)
    if window.shape not in ((), (rank,)) or not (window.isfinite() & (window > 0)).all():
        raise InputError(
            f"`previous_patch_size` must have a positive number for each of {rank} axes, but is {sides!r}."
        )
    return np.asarray(window.detach().expand(rank))
