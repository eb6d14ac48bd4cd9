"""The step that `Compose` wraps around a plain callable."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.extra import refuse_extras
from vizaug.core.sample_checks import check_image_and_mask
from vizaug.core.tensors import as_tensor
from vizaug.core.value_range import DefaultRange, finite_min_max
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.clips import save_global_generators
from vizaug.pipeline.state import SampleState, map_batches
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Transform


@dataclass(frozen=True)
class Lambda(Transform):
    """Calls `function(x)` or `function(x, y)` for each sample. The pipeline's seed does not reach it.

    It may move pixels in unknown ways, so boxes, keypoints, outlines and extras cannot follow it. For each
    frame of a clip it finds the global random generators in the same state.
    """

    function: Callable[..., Any]

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for state in drawn:
            refuse_extras([*state.extra_images, *state.extras])
        rewind = save_global_generators() if any(state.first_frame for state in drawn) else lambda: None

        def call(batch: Batch, _: list[SampleState]) -> Batch:
            rewind()
            return self._call(batch)

        map_batches(list(drawn), call, batch_key=lambda state: state, moves_pixels=True)

    def _call(self, batch: Batch) -> Batch:
        # Copies, since the function may work in place.
        tensors = [tensor[0].clone() for tensor in batch.to_user_layout() if tensor is not None]
        bases = type(self.function).__mro__
        if any(base.__module__.startswith("torchvision.transforms.v2") for base in bases):
            # Given two plain tensors, torchvision would transform only the first.
            tv = importlib.import_module("torchvision.tv_tensors")
            tensors = [wrap(tensor) for wrap, tensor in zip((tv.Image, tv.Mask), tensors, strict=False)]
        result = self.function(*tensors)
        if batch.mask is None:
            result = (result, None)
        elif not isinstance(result, tuple | list) or len(result) != 2:
            raise InputError("With a mask, a function in a pipeline must return (image, mask).")
        image = as_tensor(result[0], "returned image")
        mask = None if batch.mask is None else as_tensor(result[1], "returned mask")
        check_image_and_mask(image, mask)
        changed = batch.from_user_layout(image[None], None if mask is None else mask[None])
        if not _keeps_range(batch, image):
            changed = changed.with_default_range(changed.stored)
        return changed if batch.plain_tensors else changed._replace(image_has_channels=True)


def _keeps_range(batch: Batch, result: Tensor) -> bool:
    """Whether the batch's value range still holds for a function's result, which may be rescaled."""
    if result.dtype != batch.dtype or isinstance(batch.value_range(), DefaultRange):
        return False
    if not result.is_floating_point():
        return True
    bounds = [torch.as_tensor(bound).flatten().cpu() for bound in batch.value_range()]
    levels: list[float] = torch.cat(bounds).tolist()
    before, (low, high) = finite_min_max(batch.stored), finite_min_max(result)
    if low < high and max(-low, high) < max(map(abs, before)) / 16:  # as after dividing by 255 or z-scoring
        return False
    margin = (max(levels) - min(levels)) / 4  # more than interpolation overshoots by
    return min(*levels, *before) - margin <= low and high <= max(*levels, *before) + margin
