"""Both ends of a call: validates the input and wraps it in `SampleState`s, and stacks the results again."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.extra import Extra
from vizaug.core.nodata import ignore_nodata_in_mask, nodata_to_nan
from vizaug.core.sample import Sample
from vizaug.core.sample_checks import check_image_and_mask
from vizaug.core.seeds import Seed, require_int, resolve_seed
from vizaug.core.tensors import dtype_name
from vizaug.core.value_range import DefaultRange
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.grouping import gather_in_order
from vizaug.pipeline.state import SampleState


def states_from_samples(samples: Sequence[Sample], seed: Seed, index: int) -> list[SampleState]:
    seed_value, first = _seed_and_index(seed, index)
    states, has_nodata = [], False
    for position, sample in enumerate(samples):
        if not isinstance(sample, Sample):
            raise InputError(
                f"Expected a Sample, not {type(sample).__name__}. Wrap it as Sample(image, mask), "
                "or stack tensors into one for .batch()."
            )
        _check_dtype(sample.image)
        if sample.nodata is not None:
            # The mask is marked now, since JPEG and conversion to integers erase the NaN.
            sample, has_nodata = nodata_to_nan(ignore_nodata_in_mask(sample)), True
        batch = Batch.of(
            sample.image[None], None if sample.mask is None else sample.mask[None], plain_tensors=False
        )
        black, white = sample.value_range
        if isinstance(black, Tensor) and isinstance(white, Tensor):
            shape = (1, -1, *(1,) * len(batch.size))
            black, white = black.reshape(shape), white.reshape(shape)
        checks = batch.range_checks if isinstance(sample.value_range, DefaultRange) else ()
        batch = batch._replace(
            black=black, white=white, planes=sample.planes, alpha=sample.alpha, range_checks=checks
        )
        states.append(SampleState(batch, 0, sample, seed_value, first + position))
        if sample.extras:
            _add_extras(states[-1], sample)
    if has_nodata:  # for all, since a mixing step can pass it on
        for state in states:
            state.has_nodata = True
    return states


def _add_extras(state: SampleState, sample: Sample) -> None:
    images, others = {}, {}
    for name, extra in sample.extras.items():
        if extra.kind == "image":
            (images[name],) = states_from_samples([extra_as_sample(extra, sample)], state.seed, state.index)
        elif extra.kind == "ids" or extra.data.is_floating_point():
            others[name] = extra
        else:  # only floats have NaN, and the dtype must not depend on whether a draw happens to pad
            others[name] = extra._replace_unchecked(data=extra.data.to(torch.float32))
    state.extra_images, state.extras = images, others


def extra_as_sample(extra: Extra, sample: Sample) -> Sample:
    """An extra image of `sample` as a Sample of its own, with the range and alpha that apply to it."""
    has_same_channels = len(extra.data) == len(sample.image)
    value_range = extra.value_range
    is_per_channel = isinstance(sample.value_range[0], Tensor)
    if (
        value_range is None
        and extra.data.dtype == sample.image.dtype
        and (has_same_channels or not is_per_channel)
    ):
        value_range = sample.value_range
    return Sample(extra.data, value_range=value_range, alpha=sample.alpha and has_same_channels)  # type: ignore[arg-type]


def state_from_tensor(image: Tensor, mask: Tensor | None, seed: Seed, index: int) -> SampleState:
    check_image_and_mask(image, mask)
    _check_dtype(image)
    batch = Batch.of(image[None], None if mask is None else mask[None], plain_tensors=True)
    return SampleState(batch, 0, None, *_seed_and_index(seed, index))


def states_from_batch(images: Tensor, masks: Tensor | None, seed: Seed, index: int) -> list[SampleState]:
    if images.ndim < 3 or len(images) == 0:
        raise InputError(f"A batch must be (B, C, H, W) and not empty, but is {tuple(images.shape)}.")
    if masks is not None and masks.shape[:1] != images.shape[:1]:
        raise InputError(f"There are {len(images)} images, but the masks are {tuple(masks.shape)}.")
    check_image_and_mask(images[0], None if masks is None else masks[0])
    _check_dtype(images)
    seed_value, first = _seed_and_index(seed, index)
    batch = Batch.of(images, masks, plain_tensors=True)
    return [SampleState(batch, row, None, seed_value, first + row) for row in range(len(images))]


def states_from_labelled_batch(images: Tensor, labels: Tensor, seed: Seed, index: int) -> list[SampleState]:
    """`labels` are (B,) class ids or (B, classes) weights."""
    states = states_from_batch(images, None, seed, index)
    if labels.shape[:1] != images.shape[:1]:
        raise InputError(
            f"There are {len(images)} images, but the second argument is {tuple(labels.shape)}. "
            "Give (B, H, W) masks, (B,) class ids or (B, classes) weights."
        )
    for state, label in zip(states, labels.unbind(), strict=True):
        state.label = label
    return states


def stack_states(states: Sequence[SampleState]) -> Batch:
    """The finished samples as one batch, in order."""
    # Plain tensors are returned without their value ranges, so those need not agree.
    batches = {id(state.batch): state.batch for state in states}
    plain = {key: batch._replace(black=0.0, white=1.0, range_checks=()) for key, batch in batches.items()}
    for state in states:
        state.batch = plain[id(state.batch)]
    distinct = list({batch.batch_key(): batch for batch in plain.values()}.values())
    if len(distinct) > 1:
        kinds = " and as ".join(_describe(batch) for batch in distinct[:2])
        raise InputError(
            f"The samples end as {kinds}, so they cannot be stacked. End the pipeline with steps that make "
            "them alike, or pass a list of Samples."
        )
    return gather_in_order(states)


def stack_labels(states: Sequence[SampleState]) -> Tensor:
    """The finished samples' labels, which by now are all ids or all weights."""
    return torch.stack([torch.as_tensor(state.label) for state in states])


def _describe(batch: Batch) -> str:
    tensors = (tensor for tensor in batch.to_user_layout() if tensor is not None)
    parts = (f"{dtype_name(tensor.dtype)} {format_size(tuple(tensor.shape[1:]))}" for tensor in tensors)
    return " with a mask of ".join(parts)


def _seed_and_index(seed: Seed, index: int) -> tuple[int, int]:
    return resolve_seed(seed), require_int(index, "`index` must be an integer")


def _check_dtype(image: Tensor) -> None:
    if image.dtype == torch.bool:
        raise InputError("The image is bool. Convert it with .float(), or pass it as the mask.")
