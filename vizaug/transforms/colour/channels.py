"""Steps that shuffle or drop channels, however many there are."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, ClassVar

import numpy as np
import torch
from torch import Tensor

from vizaug.backends.plan import ColourMatrix
from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload, view_as_dtype, view_as_signed
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Chance, Numbers, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, Ints
from vizaug.transforms.pixels import draw_integer, fill_values


@transform("Colour")
class RandomChannelPermutation(Pixelwise):
    """Puts all the channels in a random order.

    Example:
        >>> va.RandomChannelPermutation()(torch.tensor([10, 20, 30]).view(3, 1, 1), seed=1).flatten()
        tensor([20, 10, 30])
    """

    _draws_channels: ClassVar[bool] = True
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"order": _draw_permutation(dice, scene.channels)}

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        rows = [
            row * batch.channels + channel for row, params in enumerate(drawn) for channel in params["order"]
        ]
        index = upload(rows, batch.device, torch.int64)

        def permute(tensor: Tensor) -> Tensor:
            planes = view_as_signed(tensor).flatten(0, 1).contiguous().index_select(0, index)
            return view_as_dtype(planes, tensor.dtype).view(tensor.shape)

        black, white = (
            permute(level) if isinstance(level, Tensor) else level for level in (batch.black, batch.white)
        )
        return batch._replace(stored=permute(batch.stored), black=black, white=white, alpha=False)


@transform("Colour")
class ChannelDropout(Pixelwise):
    """Fills random channels with a constant. One is always kept, so a grey image is unchanged.

    Args:
        channel_drop_range (low, high): The number of channels to fill.
        fill: Their value: one number, or one for each channel.

    Example:
        >>> va.ChannelDropout(1)(torch.ones(3, 1, 1), seed=0).flatten()
        tensor([0., 1., 1.])
    """

    _draws_channels: ClassVar[bool] = True
    channel_drop_range: Annotated[Ints, Span(low=0, whole=True, slider=(0, 8))] = 1
    fill: Annotated[Floats, Numbers(advanced=True)] = 0
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        candidates = _draw_permutation(dice, scene.channels)[:-1]
        return {"dropped": tuple(sorted(candidates[: draw_integer(dice, "count", self.channel_drop_range)]))}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        channels = range(batch.channels)
        dropped = np.array([[channel in params["dropped"] for channel in channels] for params in drawn])
        return PlannedChange([ColourMatrix(~dropped, dropped * fill_values(batch, "fill", self.fill))])


def _draw_permutation(dice: Dice, count: int) -> tuple[int, ...]:
    return tuple(sorted(range(count), key=lambda channel: dice.bits(f"channel {channel}")))
