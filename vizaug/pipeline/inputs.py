"""From what a caller passes to lanes, and from finished lanes to what the caller gets."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.sample import Sample, check_image_and_mask
from vizaug.core.seeds import Seed, require_int, resolve_seed
from vizaug.core.tensors import dtype_name
from vizaug.core.value_range import DefaultRange
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.grouping import gather_in_order
from vizaug.pipeline.state import SampleState


def states_from_samples(samples: Sequence[Sample], seed: Seed, index: int) -> list[SampleState]:
    number, first = _counters(seed, index)
    states = []
    for position, sample in enumerate(samples):
        if not isinstance(sample, Sample):
            raise InputError(
                f"Expected a Sample, not {type(sample).__name__}. Wrap it as Sample(image, mask), "
                "or stack tensors into one for .batch()."
            )
        _check_dtype(sample.image)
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
        states.append(SampleState(batch, 0, sample, number, first + position))
    return states


def state_from_tensor(image: Tensor, mask: Tensor | None, seed: Seed, index: int) -> SampleState:
    check_image_and_mask(image, mask)
    _check_dtype(image)
    batch = Batch.of(image[None], None if mask is None else mask[None], plain_tensors=True)
    return SampleState(batch, 0, None, *_counters(seed, index))


def states_from_batch(images: Tensor, masks: Tensor | None, seed: Seed, index: int) -> list[SampleState]:
    if images.ndim < 3 or len(images) == 0:
        raise InputError(f"A batch must be (B, C, H, W) and not empty, but is {tuple(images.shape)}.")
    if masks is not None and masks.shape[:1] != images.shape[:1]:
        raise InputError(f"There are {len(images)} images, but the masks are {tuple(masks.shape)}.")
    check_image_and_mask(images[0], None if masks is None else masks[0])
    _check_dtype(images)
    number, first = _counters(seed, index)
    batch = Batch.of(images, masks, plain_tensors=True)
    return [SampleState(batch, row, None, number, first + row) for row in range(len(images))]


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
    """Finished lanes as one batch, in their order."""
    # Bare tensors are returned without their value ranges, so those need not agree.
    batches = {id(state.batch): state.batch for state in states}
    plain = {key: batch._replace(black=0.0, white=1.0, range_checks=()) for key, batch in batches.items()}
    for state in states:
        state.batch = plain[id(state.batch)]
    unlike = list({batch.batch_key(): batch for batch in plain.values()}.values())
    if len(unlike) > 1:
        kinds = " and as ".join(_describe(each) for each in unlike[:2])
        raise InputError(
            f"The samples end as {kinds}, so they cannot be stacked. End the pipeline with steps that make "
            "them alike, or pass a list of Samples."
        )
    return gather_in_order(states)


def stack_labels(states: Sequence[SampleState]) -> Tensor:
    """Finished lanes' labels, which are all ids or all weights by now."""
    return torch.stack([torch.as_tensor(state.label) for state in states])


def _describe(batch: Batch) -> str:
    tensors = (each for each in batch.to_user_layout() if each is not None)
    parts = (f"{dtype_name(each.dtype)} {format_size(tuple(each.shape[1:]))}" for each in tensors)
    return " with a mask of ".join(parts)


def _counters(seed: Seed, index: int) -> tuple[int, int]:
    return resolve_seed(seed), require_int(index, "`index` must be an integer")


def _check_dtype(image: Tensor) -> None:
    if image.dtype == torch.bool:
        raise InputError("The image is bool. Convert it with .float(), or pass it as the mask.")
