"""Steps that add, swap or remove axes. Axis numbers refer to the tensor that the caller passed."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.extra import Extra, refuse_extras
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload, view_as_dtype, view_as_signed
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Choice, Flag, Number
from vizaug.pipeline.keypoint_flip import swap_mirrored_keypoints
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene, map_batches, queue_moves, resample_extras
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise, Transform

_MASK_IS_NO_VOLUME = "The mask must be a volume of the same size as the image."

AxisNumber = Annotated[int, Number(low=-4, high=3, whole=True, slider=(-2, -1))]


@transform("Axes")
class AddChannel(Pixelwise):
    """Inserts an axis of length 1 in the image and the mask: (H, W) becomes (1, H, W).

    A Sample already has a channel axis, and passes unchanged.

    Args:
        axis: The position of the new axis.

    Example:
        >>> va.AddChannel()(torch.zeros(4, 6)).shape
        torch.Size([1, 4, 6])
    """

    axis: Annotated[int, Number(low=-4, high=3, whole=True, advanced=True)] = 0
    _: KW_ONLY
    p: Chance = 1.0

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        if not batch.plain_tensors:
            return batch
        images, masks = batch.to_user_layout()
        if images.ndim > 4:
            raise InputError("The image has four axes already, as many as a volume with channels.")
        images = images.unsqueeze(_wrap_axis(self.axis, images.ndim) + 1)
        if masks is not None:
            masks = masks.unsqueeze(min(_wrap_axis(self.axis, images.ndim - 1) + 1, masks.ndim))
        return batch.from_user_layout(images, masks)


@transform("Axes", example={"dim1": -2, "dim2": -1})
class Transpose(Transform):
    """Swaps two axes of the image and the mask. If both are spatial, boxes and keypoints follow.

    Args:
        dim1: An axis of the image. If it has channels, they are axis 0.
        dim2: The axis to swap it with.

    Example:
        >>> va.Transpose(-2, -1)(torch.zeros(3, 4, 6)).shape
        torch.Size([3, 6, 4])
    """

    dim1: AxisNumber
    dim2: AxisNumber

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        swaps = {}
        for state in drawn:
            first, second = self._negative_axes(len(state.size) + state.batch.image_has_channels)
            if first == second:
                first = second = -1
            if min(first, second) >= -len(state.size):
                swaps[state] = (Move.swap(state.size, first, second),)
        queue_moves(swaps)
        swap_mirrored_keypoints(swaps)
        map_batches([state for state in drawn if state not in swaps], self._swap_channels, moves_pixels=True)

    def _negative_axes(self, ndim: int) -> tuple[int, int]:
        return _wrap_axis(self.dim1, ndim) - ndim, _wrap_axis(self.dim2, ndim) - ndim

    def _swap_channels(self, batch: Batch, states: list[SampleState]) -> Batch:
        if not batch.plain_tensors and batch.mask is not None:
            raise InputError(
                "Swapping the channel axis would part a Sample's image from its mask. "
                "Swap two spatial axes, such as -2 and -1."
            )
        for state in states:
            refuse_extras([*state.extra_images, *state.extras])
        axes = self._negative_axes(batch.stored.ndim - 1)
        masks = None if batch.mask is None else batch.mask.transpose(*axes)
        return batch.from_user_layout(batch.images().transpose(*axes), masks)


@transform("Axes")
class Slice2D(Pixelwise):
    """Takes one random slice of a volume, which removes that axis.

    A plain tensor with three axes is read as a volume without channels.

    Args:
        axis: The spatial axis to remove: 0, 1 or 2.
        reject_zeros: Pick only slices with a non-zero value, in the mask if there is one. This reads the
            data.

    Example:
        >>> va.Slice2D(axis=0)(torch.zeros(1, 4, 6, 8)).shape
        torch.Size([1, 6, 8])
    """

    axis: Annotated[int, Choice(options=(0, 1, 2), aliases={-3: 0, -2: 1, -1: 2})] = 0
    reject_zeros: Annotated[bool, Flag()] = False

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        assert isinstance(scene, SampleState)
        shape = _volume_shape(scene.batch, scene.size)
        if not self.reject_zeros:
            return {"index": dice.integer("index", 0, shape[self.axis] - 1)}
        sample = scene.sample()
        volume = sample.image if sample.mask is None else sample.mask
        if tuple(volume.shape[-3:]) != shape:
            raise InputError(_MASK_IS_NO_VOLUME)
        filled = (view_as_signed(volume) != 0).movedim(self.axis - 3, 0).flatten(1).any(1)
        candidates = filled.nonzero().flatten().tolist()
        if not candidates:
            raise InputError(
                f"Every slice of the {'image' if sample.mask is None else 'mask'} is zero, so there is none "
                "to pick. Turn `reject_zeros` off."
            )
        return {"index": candidates[dice.integer("index", 0, len(candidates) - 1)]}

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        resample_extras(list(drawn))
        sliced = {state: self._slice_extras(state, drawn[state]["index"]) for state in drawn if state.extras}
        for state in sliced:
            state.extras = {}  # or they would be refused, as by any step that changes the size without a Move
        super()._apply_batch(drawn, key)
        for state, extras in sliced.items():
            state.extras = extras

    def _change_images(self, drawn: dict[SampleState, Drawn]) -> None:
        map_batches(
            list(drawn),
            lambda batch, states: self.apply(batch, [drawn[state] for state in states]),
            moves_pixels=True,
        )

    def _slice_extras(self, state: SampleState, index: int) -> dict[str, Extra]:
        sliced = {}
        for name, extra in state.extras.items():
            if extra.kind == "flow":
                raise InputError(
                    f"The flow {name!r} cannot follow this step, since its vectors lead to other slices. "
                    'Remove it first, or give it the kind "values".'
                )
            sliced[name] = extra._replace_unchecked(data=extra.data.select(self.axis - 3, index).clone())
        return sliced

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        images, masks = batch.to_user_layout()
        if masks is not None and (masks.ndim < 4 or masks.shape[-3:] != images.shape[-3:]):
            raise InputError(_MASK_IS_NO_VOLUME)
        rows, indices = upload(
            [range(batch.count), [params["index"] for params in drawn]], batch.device, torch.int64
        )

        def take_slices(volumes: Tensor) -> Tensor:
            return view_as_dtype(
                view_as_signed(volumes).movedim(self.axis - 3, 1)[rows, indices], volumes.dtype
            )

        return batch.from_user_layout(take_slices(images), None if masks is None else take_slices(masks))


def _volume_shape(batch: Batch, size: tuple[int, ...]) -> tuple[int, ...]:
    if len(size) == 3:
        return size
    if batch.plain_tensors and batch.image_has_channels:
        return (batch.channels, *size)
    raise InputError("This step needs a volume, but the image is 2D.")


def _wrap_axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise InputError(f"There is no axis {axis}: the axes are {-ndim} to {ndim - 1}.")
    return axis % ndim
