"""A picture's label as class weights, which is the form that can be mixed."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import upload
from vizaug.pipeline.gathering import grouped
from vizaug.pipeline.lane import Lane


def class_weights(lanes: Sequence[Lane], count: int) -> list[Tensor]:
    """Each lane's label as (count,) float32 weights on its pixels' device, made for alike labels at once."""
    weights: dict[Lane, Tensor] = {}
    for alike in grouped(lanes, lambda lane: (lane.batch.device, _form(lane.label))):
        labels = [torch.as_tensor(lane.label) for lane in alike]
        table = _as_weights(torch.stack(labels), count, alike[0].batch.device)
        weights.update(zip(alike, table.unbind(), strict=True))
    return [weights[lane] for lane in lanes]


def weigh_all_labels(lanes: Sequence[Lane]) -> None:
    """Once a step has mixed some labels, the others become weights too, so that all can be stacked."""
    if count := max((lane.mixed_classes for lane in lanes), default=0):
        plain = [lane for lane in lanes if not lane.mixed_classes and lane.label is not None]
        for lane, weights in zip(plain, class_weights(plain, count), strict=True):
            lane.label = weights


def _form(label: int | Tensor | None) -> object:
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
    if labels.is_cpu:  # a GPU is not made to wait for this check
        for label in labels.tolist():
            if label % 1:
                raise InputError(f"The label {label:g} is no class id. Give ids, or a row of class weights.")
            if not 0 <= label < count:
                raise InputError(f"The label {label} is not among the {count} classes. Raise `num_classes`.")
        labels = upload(labels, device, torch.int64)
    return (torch.arange(count, device=device) == labels.to(device)[:, None]).float()
