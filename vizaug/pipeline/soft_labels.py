"""Image labels as class weights (soft labels), the form in which `MixUp` and `CutMix` can blend them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import upload
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.state import SampleState


def to_soft_labels(states: Sequence[SampleState], count: int) -> list[Tensor]:
    """Each sample's label as (count,) float32 weights, on its image's device."""
    weights: dict[SampleState, Tensor] = {}
    for group in group_by(states, lambda state: (state.batch.device, _label_key(state.label))):
        labels = [torch.as_tensor(state.label) for state in group]
        table = _as_weights(torch.stack(labels), count, group[0].batch.device)
        weights.update(zip(group, table.unbind(), strict=True))
    return [weights[state] for state in states]


def soften_remaining_labels(states: Sequence[SampleState]) -> None:
    """Once a step has mixed some labels, the others become weights too, so that all can be stacked."""
    if count := max((state.soft_label_size for state in states), default=0):
        plain = [state for state in states if not state.soft_label_size and state.label is not None]
        for state, weights in zip(plain, to_soft_labels(plain, count), strict=True):
            state.label = weights


def _label_key(label: int | Tensor | None) -> object:
    return (label.shape, label.dtype, label.device) if isinstance(label, Tensor) else None


def _as_weights(labels: Tensor, count: int, device: torch.device) -> Tensor:
    if labels.ndim > 1:
        if labels.shape[1:] != (count,):
            raise InputError(
                f"A label of shape {tuple(labels.shape[1:])} is not one weight for each of {count} classes. "
                "Give each sample one class id, or as many weights as there are classes."
            )
        return labels.to(device, torch.float32)
    if not count:
        raise InputError(
            "The number of classes is not known. Give `num_classes` here, or `classes` to the Samples."
        )
    if labels.is_cpu:  # on a GPU, this check would block
        for label in labels.tolist():
            if label % 1:
                raise InputError(f"The label {label:g} is no class id. Give ids, or a row of class weights.")
            if not 0 <= label < count:
                raise InputError(f"The label {label} is not among the {count} classes. Raise `num_classes`.")
        labels = upload(labels, device, torch.int64)
    return (torch.arange(count, device=device) == labels.to(device)[:, None]).float()
