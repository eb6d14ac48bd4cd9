"""Pastes or blends one sample's pixels over another's, for the steps that mix samples."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.extra import Extra, naming_extra
from vizaug.core.tensors import dtype_name
from vizaug.ops.cutout import select
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.grouping import gather_in_order
from vizaug.pipeline.state import SampleState, extra_images_by_name, map_batches, resample_extras, run_pending

Cover = Callable[[Batch, list[SampleState]], Tensor]


def overlay(layers: Mapping[SampleState, SampleState], cover: Cover) -> None:
    """Composites `layers[state]`, a cloned state of the same size, over each `state`.

    `cover(batch, its states)` returns the layer's opacity, which broadcasts against the images. A bool one
    replaces pixels, masks and extras. A float one blends images, extra images and one-hot planes, and leaves
    ids, values and flow alone.
    """
    for state, layer in layers.items():
        if (own := _describe_extras(state)) != (other := _describe_extras(layer)):
            raise InputError(
                f"Samples can be mixed only if their extras agree, but one has {own or 'none'} and another "
                f"{other or 'none'}. Batch like with like."
            )
    _overlay_images(layers, cover)
    for name, owners in extra_images_by_name(layers).items():
        with naming_extra(name):
            tops = {image: layers[state].extra_images[name] for image, state in owners.items()}
            _overlay_images(tops, _cover_of_owners(cover, owners))
    if states := [state for state in layers if state.extras]:
        resample_extras([*states, *(layers[state] for state in states)])
        for state in states:
            if (region := cover(state.batch.row(state.row), [state])).dtype == torch.bool:
                top = layers[state].extras
                state.extras = {
                    name: _paste(name, top[name], own, region[0, 0]) for name, own in state.extras.items()
                }


def _cover_of_owners(cover: Cover, owners: Mapping[SampleState, SampleState]) -> Cover:
    return lambda batch, images: cover(batch, [owners[image] for image in images])


def _describe_extras(state: SampleState) -> str:
    rank = len(state.size)
    parts = [f"{name!r} (image)" for name in state.extra_images]
    for name, extra in state.extras.items():
        channels = "".join(f", {count} channels" for count in extra.data.shape[:-rank])
        parts.append(f"{name!r} ({extra.kind}, {dtype_name(extra.data.dtype)}{channels})")
    return ", ".join(sorted(parts))


def _paste(name: str, top: Extra, own: Extra, region: Tensor) -> Extra:
    if len(ignored := {own.ignore, top.ignore} - {None}) > 1:
        raise InputError(
            f"The samples ignore different ids in the extra {name!r}. Give each the same `ignore`."
        )
    return own._replace_unchecked(data=select(region, top.data, own.data), ignore=next(iter(ignored), None))


def _overlay_images(layers: Mapping[SampleState, SampleState], cover: Cover) -> None:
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
