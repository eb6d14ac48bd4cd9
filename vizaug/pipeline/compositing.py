"""Laying other samples over a lane's own: what the mixing steps are made of."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import view_as_dtype, view_as_signed
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.grouping import gather_in_order
from vizaug.pipeline.state import SampleState, map_batches, resample_pending


def overlay(
    layers: Mapping[SampleState, SampleState], cover: Callable[[Batch, list[SampleState]], Tensor]
) -> None:
    """Lays a forked lane of the same size over each lane.

    `cover(batch, its lanes)` says how much of the layer shows, and broadcasts against the images. Where it is
    bool, pixels and masks are replaced. Where it is float, images and one-hot planes are blended, and ids,
    which cannot be, stay.
    """
    resample_pending(layers.values())
    for state, layer in layers.items():
        if _traits(state.batch) != _traits(layer.batch):
            raise InputError(
                "Samples can be mixed only if they agree in channels, dtype, device and kind of mask, "
                "and these do not. Convert them first, or batch like with like."
            )
        _share_ignore(state, layer)

    def lay(batch: Batch, states: list[SampleState]) -> Batch:
        top, share = _stacked([layers[state] for state in states], batch), cover(batch, states)
        if share.dtype == torch.bool:
            batch = batch._replace(stored=_where(share, top.images(), batch.images()))
            return (
                batch
                if batch.mask is None or top.mask is None
                else batch._replace(mask=_where(share, top.mask, batch.mask))
            )
        batch = batch.with_values(torch.lerp(batch.values(), top.values(), share), in_range=True)
        if batch.mask is None or top.mask is None or not (batch.planes or batch.has_unnamed_planes):
            return batch
        if not batch.mask.is_floating_point():
            raise InputError("Integer one-hot planes cannot hold a blend. Make them float32.")
        return batch._replace(mask=torch.lerp(batch.mask, top.mask, share.to(batch.mask.dtype)))

    map_batches(list(layers), lay)


def _share_ignore(state: SampleState, layer: SampleState) -> None:
    """What was ignored in the layer must stay so in the mix, also where the lane had no ignore id."""
    state.mask_fills += tuple(fill for fill in layer.mask_fills if fill not in state.mask_fills)
    if state.base_sample is None or layer.ignore in (None, state.ignore):
        return
    if state.ignore is not None or layer.ignore in state.base_sample.classes:
        raise InputError(
            f"One sample ignores the id {layer.ignore}, and another that it is mixed with does not. "
            "Give them the same `ignore`."
        )
    state.base_sample = state.base_sample._replace_unchecked(ignore=layer.ignore)


def _traits(batch: Batch) -> tuple[object, ...]:
    mask = None if batch.mask is None else (batch.mask.shape[1], batch.mask.dtype, batch.planes)
    return batch.channels, batch.dtype, batch.device, len(batch.size), mask


def _stacked(layers: list[SampleState], like: Batch) -> Batch:
    # Only their pixels are used, so the rest need not agree.
    plain = {
        id(layer.batch): like._replace(stored=layer.batch.stored, mask=layer.batch.mask, black=0.0, white=1.0)
        for layer in layers
    }
    forks = [layer.clone() for layer in layers]
    for clone in forks:
        clone.batch = plain[id(clone.batch)]
    return gather_in_order(forks)


def _where(region: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
    if outside.is_cpu and outside.dtype == torch.uint8:  # `where` is not vectorised there
        return (inside ^ outside).mul_(region.view(torch.uint8)).bitwise_xor_(outside)
    return view_as_dtype(torch.where(region, view_as_signed(inside), view_as_signed(outside)), outside.dtype)
