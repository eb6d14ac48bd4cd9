"""Laying other samples over a lane's own: what the mixing steps are made of."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import as_dtype, as_signed
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.gathering import in_order
from vizaug.pipeline.lane import Lane, apply, resample


def overlay(layers: Mapping[Lane, Lane], cover: Callable[[Batch, list[Lane]], Tensor]) -> None:
    """Lays a forked lane of the same size over each lane.

    `cover(batch, its lanes)` says how much of the layer shows, and broadcasts against the images. Where it is
    bool, pixels and masks are replaced. Where it is float, images and one-hot planes are blended, and ids,
    which cannot be, stay.
    """
    resample(layers.values())
    for lane, layer in layers.items():
        if _traits(lane.batch) != _traits(layer.batch):
            raise InputError(
                "Samples can be mixed only if they agree in channels, dtype, device and kind of mask, "
                "and these do not. Convert them first, or batch like with like."
            )
        _share_ignore(lane, layer)

    def lay(batch: Batch, lanes: list[Lane]) -> Batch:
        top, share = _stacked([layers[lane] for lane in lanes], batch), cover(batch, lanes)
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

    apply(list(layers), lay)


def _share_ignore(lane: Lane, layer: Lane) -> None:
    """What was ignored in the layer must stay so in the mix, also where the lane had no ignore id."""
    lane.fills += tuple(fill for fill in layer.fills if fill not in lane.fills)
    if lane.origin is None or layer.ignore in (None, lane.ignore):
        return
    if lane.ignore is not None or layer.ignore in lane.origin.classes:
        raise InputError(
            f"One sample ignores the id {layer.ignore}, and another that it is mixed with does not. "
            "Give them the same `ignore`."
        )
    lane.origin = lane.origin._with(ignore=layer.ignore)


def _traits(batch: Batch) -> tuple[object, ...]:
    mask = None if batch.mask is None else (batch.mask.shape[1], batch.mask.dtype, batch.planes)
    return batch.channels, batch.dtype, batch.device, len(batch.size), mask


def _stacked(layers: list[Lane], like: Batch) -> Batch:
    # Only their pixels are used, so the rest need not agree.
    plain = {
        id(layer.batch): like._replace(stored=layer.batch.stored, mask=layer.batch.mask, black=0.0, white=1.0)
        for layer in layers
    }
    forks = [layer.fork() for layer in layers]
    for fork in forks:
        fork.batch = plain[id(fork.batch)]
    return in_order(forks)


def _where(region: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
    if outside.is_cpu and outside.dtype == torch.uint8:  # `where` is not vectorised there
        return (inside ^ outside).mul_(region.view(torch.uint8)).bitwise_xor_(outside)
    return as_dtype(torch.where(region, as_signed(inside), as_signed(outside)), outside.dtype)
