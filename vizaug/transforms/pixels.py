"""What the steps that work on pixels share."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.seeds import Dice
from vizaug.core.tensors import can_hold, dtype_name, upload, view_as_dtype, view_as_signed, working_dtype
from vizaug.core.transfer import cached_constant
from vizaug.ops.chunking import map_row_chunks
from vizaug.ops.histograms import LEVELS, apply_lut_uint8
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Flag
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, Ints, as_tuple, broadcast_to_channels

UINT8_MAX = LEVELS - 1
Clip = Annotated[bool, Flag("Keep the result within the value range. Integers never wrap around.")]


class ColourTransform(Pixelwise):
    """A step on a picture's colours. Alpha is kept, and a fourth band goes through it as a grey picture."""

    _needs_rgb: ClassVar[bool] = False  # and leaves a grey picture as it is

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        """`apply` for a batch without alpha."""
        raise NotImplementedError

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        if batch.alpha or (batch.channels == 4 and len(batch.size) == 2):
            first, last = _channels(batch, slice(-1)), _channels(batch, slice(-1, None))
            parts = [self.apply(first, drawn), last if batch.alpha else self.apply(last, drawn)]
            joined = torch.cat([view_as_signed(part.images()) for part in parts], dim=1)
            return batch._replace(stored=view_as_dtype(joined, batch.dtype))
        if not self._needs_rgb or batch.channels == 3:
            return self._apply_colour(batch, drawn)
        if batch.channels == 1:
            return batch
        raise InputError(
            f"This step needs RGB, but the image has {batch.channels} channels. "
            "Remove the step, or keep three of the channels."
        )


def _channels(batch: Batch, which: slice) -> Batch:
    black, white = (
        each[:, which] if isinstance(each, Tensor) else each for each in (batch.black, batch.white)
    )
    return batch._replace(stored=batch.stored[:, which], black=black, white=white, alpha=False)


def is_uint8(batch: Batch) -> bool:
    """Whether the images are uint8 from 0 to 255. Many steps need no floats for those."""
    return (
        batch.dtype == torch.uint8 and not isinstance(batch.black, Tensor) and batch.value_range() == (0, 255)
    )


def apply_tone_curve(batch: Batch, curve: Callable[[Tensor, float], Tensor]) -> Batch:
    """`Batch.recoloured` for a costly curve of each value alone. For bytes it is worked out once a level."""
    if not is_uint8(batch):
        return batch.recoloured(curve)
    levels = torch.arange(LEVELS, device=batch.device).expand(
        batch.count, 1, *(1,) * (len(batch.size) - 1), -1
    )
    tables = batch._replace(stored=levels).recoloured(curve).stored.flatten(2)
    return batch._replace(stored=apply_lut_uint8(tables[:, 0].byte(), batch.images()))


def recolour_in_strips(batch: Batch, change: Callable[[Tensor, float], Tensor]) -> Batch:
    """`Batch.recoloured` for a change of each pixel alone that takes many passes."""
    if batch.dtype != torch.uint8 or batch.count > 1:  # joining larger strips costs what they save
        return batch.recoloured(change)

    def recoloured(strip: Tensor) -> Tensor:
        return batch._replace(stored=strip).recoloured(change).images()

    return batch._replace(stored=map_row_chunks(recoloured, batch.stored, finer=2))


def apply_on_255_scale(batch: Batch, change: Callable[[Tensor], Tensor]) -> Batch:
    """Runs `change` on levels from 0 to 255, which are uint8 for bytes. It returns a new tensor."""
    if is_uint8(batch):
        return batch.with_values(change(batch.images().contiguous()))
    return batch.recoloured(
        lambda values, white: (
            change((values * (UINT8_MAX / white)).clamp_(0, UINT8_MAX)) * (white / UINT8_MAX)
        )
    )


def drawn_tensors(batch: Batch, drawn: Sequence[Drawn], *names: str) -> tuple[Tensor, ...]:
    """The drawn numbers of these names, each as (B, 1, 1, ...)."""
    return batch.per_sample([[own[name] for name in names] for own in drawn])


def per_channel_tensor(batch: Batch, rows: Sequence[Sequence[float]]) -> Tensor:
    """A number for each sample and channel, as (B, C, 1, ...)."""
    table = upload(rows, batch.device, working_dtype(batch.dtype))
    return table.view(*table.shape, *(1,) * len(batch.size))


def fill_tensor(batch: Batch, name: str, fill: Floats) -> Tensor:
    """An argument in the image's own values, as (1, C, 1, ...) floats."""
    values = broadcast_to_channels(name, fill, batch.channels)
    for value in values:
        if not can_hold(batch.dtype, value):
            raise InputError(
                f"A {dtype_name(batch.dtype)} image cannot hold {value:g}. "
                f"`{name}` is in the image's own values."
            )
    return cached_constant(values, batch.device, working_dtype(batch.dtype)).view(
        1, -1, *(1,) * len(batch.size)
    )


def axis_scales(scene: Scene) -> tuple[float, ...]:
    """For each axis, how many of its pixels are as long as one of the finest axis: 1 at most."""
    spacing = scene.spacing
    finest = min(spacing)
    return tuple(finest / step for step in spacing)


def draw_integer(dice: Dice, name: str, span: Ints) -> int:
    """Uniform on the whole numbers of a `Span` argument."""
    return dice.integer(name, *as_tuple(span))


def draw_log_uniform(dice: Dice, name: str, span: Floats) -> float:
    """A value of a `Span` argument whose logarithm is uniform, so that halving is as likely as doubling."""
    low, high = as_tuple(span)
    return float(low * (high / low) ** dice.unit(name))


def draw_balanced(dice: Dice, name: str, span: Floats) -> float:
    """A value of a `Span` argument that is as often below 1 as above, if the range reaches both ways."""
    low, high = as_tuple(span)
    if not low < 1 < high:
        return dice.uniform(name, span)
    way = 2 * dice.unit(name) - 1
    return float(1 + way * (high - 1 if way > 0 else 1 - low))


def draw_seed(dice: Dice) -> int:
    """A seed for a pattern that has too many numbers for a trace to list."""
    return dice.bits("pattern") % 2**32
