"""What transforms share to draw random values and to change pixel values."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar

import torch
from torch import Tensor

from vizaug.backends.plan import OnChannels, PixelOp
from vizaug.core.errors import InputError
from vizaug.core.seeds import Dice
from vizaug.core.tensors import can_hold, dtype_name, view_as_dtype, view_as_signed
from vizaug.ops.histograms import LEVELS
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Flag
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, Ints, as_tuple, broadcast_to_channels

UINT8_MAX = LEVELS - 1
Clip = Annotated[bool, Flag("Keep the result within the value range. Integers never wrap around.")]


class ColourTransform(Pixelwise):
    """A step that changes colours. It keeps alpha, and treats any other fourth channel as a grey image."""

    _needs_rgb: ClassVar[bool] = False  # if so, a grey image passes unchanged

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp] | None:
        """The ops of `_plan_change` for a batch without alpha, or None if it needs `_apply_colour`."""
        return None

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        """`apply` for a batch without alpha."""
        raise NotImplementedError

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange | None:
        ops: list[PixelOp] = []
        for channels in self._colour_channels(batch):
            is_all = channels.stop - channels.start == batch.channels
            planned = self._plan_colour(batch if is_all else _select_channels(batch, channels), drawn)
            if planned is None:
                return None
            ops += planned if is_all else [OnChannels(channels, planned)]
        return PlannedChange(ops)

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        if change := self._plan_change(batch, drawn):
            return change.run_in_torch(batch)
        groups = self._colour_channels(batch)
        if groups == [slice(0, batch.channels)]:
            return self._apply_colour(batch, drawn)
        parts = [self._apply_colour(_select_channels(batch, channels), drawn) for channels in groups]
        parts.append(_select_channels(batch, slice(groups[-1].stop, None)))
        joined = torch.cat([view_as_signed(part.images()) for part in parts], dim=1)
        return batch._replace(stored=view_as_dtype(joined, batch.dtype))

    def _colour_channels(self, batch: Batch) -> list[slice]:
        """The groups of channels that the step changes, each as an image of its own. They start at 0."""
        count = batch.channels - batch.alpha
        if count == 4 and batch.stored.ndim == 4:
            return [slice(0, 3)] if self._needs_rgb else [slice(0, 3), slice(3, 4)]
        if not self._needs_rgb or count == 3:
            return [slice(0, count)]
        if count == 1:
            return []
        raise InputError(
            f"This step needs RGB, but the image has {count} channels. "
            "Remove the step, or keep three of the channels."
        )


def _select_channels(batch: Batch, which: slice) -> Batch:
    black, white = (
        level[:, which] if isinstance(level, Tensor) else level for level in (batch.black, batch.white)
    )
    return batch._replace(stored=batch.stored[:, which], black=black, white=white, alpha=False)


def is_uint8(batch: Batch) -> bool:
    """Whether the images are uint8 from 0 to 255. Many steps need no floats for those."""
    return (
        batch.dtype == torch.uint8 and not isinstance(batch.black, Tensor) and batch.value_range() == (0, 255)
    )


def apply_on_255_scale(batch: Batch, change: Callable[[Tensor], Tensor]) -> Batch:
    """Runs `change` on values from 0 to 255: uint8 if the image is, else floats. It must not be in place."""
    if is_uint8(batch):
        return batch.with_values(change(batch.images().contiguous()))
    return batch.recoloured(
        lambda values, white: (
            change((values * (UINT8_MAX / white)).clamp_(0, UINT8_MAX)) * (white / UINT8_MAX)
        )
    )


def float_dtype(batch: Batch) -> torch.dtype:
    return batch.dtype if batch.dtype.is_floating_point else torch.float32


def drawn_tensors(batch: Batch, drawn: Sequence[Drawn], *names: str) -> tuple[Tensor, ...]:
    """The drawn numbers of these names, each as (B, 1, 1, ...)."""
    return batch.per_sample([[params[name] for name in names] for params in drawn])


def fill_values(batch: Batch, name: str, fill: Floats) -> tuple[float, ...]:
    """A fill argument in pixel values, for each channel."""
    values = broadcast_to_channels(name, fill, batch.channels)
    for value in values:
        if not can_hold(batch.dtype, value):
            raise InputError(
                f"A {dtype_name(batch.dtype)} image cannot hold {value:g}. "
                f"`{name}` is in the image's own values."
            )
    return tuple(values)


def axis_scales(scene: Scene) -> tuple[float, ...]:
    """For each axis, how many of its pixels are as long as one of the finest axis: 1 at most."""
    spacing = scene.spacing
    finest = min(spacing)
    return tuple(finest / step for step in spacing)


def draw_integer(dice: Dice, name: str, span: Ints) -> int:
    """A uniform integer from a `Span` argument, both ends included."""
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
    signed = 2 * dice.unit(name) - 1
    return float(1 + signed * (high - 1 if signed > 0 else 1 - low))


def draw_seed(dice: Dice) -> int:
    """A seed for a pattern that has too many numbers for a trace to list."""
    return dice.bits("pattern") % 2**32
