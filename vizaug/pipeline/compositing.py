"""Pastes or blends one sample's pixels over another's, for the steps that mix samples."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.ops.cutout import select
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.grouping import gather_in_order
from vizaug.pipeline.state import SampleState, map_batches, run_pending


def overlay(
    layers: Mapping[SampleState, SampleState], cover: Callable[[Batch, list[SampleState]], Tensor]
) -> None:
    """Composites `layers[state]`, a cloned state of the same size, over each `state`.

    `cover(batch, its states)` returns the layer's opacity, which broadcasts against the images. A bool one
    replaces pixels and masks. A float one blends images and one-hot planes, and leaves class ids alone.
    """
    run_pending(layers.values())
    for state, layer in layers.items():
        if _mixing_key(state.batch) != _mixing_key(layer.batch):
            raise InputError(
                "Samples can be mixed only if they agree in channels, dtype, device and kind of mask, "
                "and these do not. Convert them first, or batch like with like."
            )
        _share_ignore(state, layer)

    def composite(batch: Batch, states: list[SampleState]) -> Batch:
        top, opacity = _gather_layers([layers[state] for state in states], batch), cover(batch, states)
        if opacity.dtype == torch.bool:
            batch = batch._replace(stored=select(opacity, top.images(), batch.images()))
            if batch.mask is None or top.mask is None:
                return batch
            return batch._replace(mask=select(opacity, top.mask, batch.mask))
        batch = batch.with_values(torch.lerp(batch.values(), top.values(), opacity), in_range=True)
        if batch.mask is None or top.mask is None or not (batch.planes or batch.has_unnamed_planes):
            return batch
        if not batch.mask.is_floating_point():
            raise InputError("Integer one-hot planes cannot hold a blend. Make them float32.")
        return batch._replace(mask=torch.lerp(batch.mask, top.mask, opacity.to(batch.mask.dtype)))

    map_batches(list(layers), composite)


def _share_ignore(state: SampleState, layer: SampleState) -> None:
    """Keeps the layer's ignored pixels ignored in the mix, even if `state` had no ignore id."""
    state.mask_fills += tuple(fill for fill in layer.mask_fills if fill not in state.mask_fills)
    if state.base_sample is None or layer.ignore in (None, state.ignore):
        return
    if state.ignore is not None or layer.ignore in state.base_sample.classes:
        raise InputError(
            f"One sample ignores the id {layer.ignore}, and another that it is mixed with does not. "
            "Give them the same `ignore`."
        )
    state.base_sample = state.base_sample._replace_unchecked(ignore=layer.ignore)


def _mixing_key(batch: Batch) -> tuple[object, ...]:
    mask = None if batch.mask is None else (batch.mask.shape[1], batch.mask.dtype, batch.planes)
    return batch.channels, batch.dtype, batch.device, len(batch.size), mask


def _gather_layers(layers: list[SampleState], like: Batch) -> Batch:
    # Only the layers' pixels are used, so their ranges and layouts need not agree.
    plain = {
        id(layer.batch): like._replace(stored=layer.batch.stored, mask=layer.batch.mask, black=0.0, white=1.0)
        for layer in layers
    }
    clones = [layer.clone() for layer in layers]
    for clone in clones:
        clone.batch = plain[id(clone.batch)]
    return gather_in_order(clones)
