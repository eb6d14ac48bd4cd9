"""Samples as one batch, which is what a `DataLoader` makes of them."""

import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.tensors import dtype_name

if TYPE_CHECKING:
    from vizaug.core.sample import Sample

_STACKED = ("image", "mask", "label")


class SampleBatch:
    """Several Samples. `image`, `mask` and `label` are stacked, and `classes` and `ignore` are shared.

    Every other field of a Sample is a list with an entry for each: `batch.boxes[i]`. Indexing and iterating
    give the Samples, and `Transform.batch` takes the whole, also where their sizes differ.
    """

    def __init__(self, samples: Sequence["Sample"]) -> None:
        if not samples:
            raise InputError("A batch needs at least one Sample.")
        self._sample_type = type(samples[0])
        # Stacked at once, so that a loader's worker does the copying, and hands over few tensors.
        self._columns: dict[str, Any] = {}
        for name in vars(samples[0]):
            values = [getattr(sample, name) for sample in samples]
            self._columns[name] = torch.stack(values) if name in _STACKED and _are_alike(values) else values

    @property
    def image(self) -> Tensor:
        """(B, C, *size)."""
        return self._stacked("image")

    @property
    def mask(self) -> Tensor | None:
        """(B, *size) ids, or (B, K, *size) planes. None if no sample has a mask."""
        return None if self._is_missing("mask") else self._stacked("mask")

    @functools.cached_property
    def label(self) -> Tensor | None:
        """(B,) class ids or (B, classes) weights, on the images' device. None if no sample has a label."""
        if self._is_missing("label"):
            return None
        labels = self._columns["label"]
        if isinstance(labels, list) and all(isinstance(label, int) for label in labels):
            return torch.tensor(labels, device=self._columns["image"][0].device)
        return self._stacked("label")

    @property
    def classes(self) -> Mapping[int, str]:
        """Class id to name, for all samples."""
        return dict(sorted(item for classes in self._columns["classes"] for item in classes.items()))

    @property
    def ignore(self) -> int | None:
        """The mask id that belongs to no class: the loss's `ignore_index`."""
        ids = set(self._columns["ignore"]) - {None}
        if len(ids) > 1:
            raise InputError(f"The samples ignore different ids: {sorted(ids)}. Give Compose a `mask_fill`.")
        return next(iter(ids), None)

    def __getattr__(self, name: str) -> list[Any]:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(f"A SampleBatch has no attribute {name!r}.")
        return list(self._columns[name])

    def __len__(self) -> int:
        return len(self._columns["image"])

    def __getitem__(self, index: int) -> "Sample":
        index = operator.index(index)  # a slice would cut the columns, and give no valid Sample
        sample = object.__new__(self._sample_type)  # its fields were checked when it was first made
        vars(sample).update({name: column[index] for name, column in self._columns.items()})
        return sample

    def __iter__(self) -> Iterator["Sample"]:
        return (self[index] for index in range(len(self)))

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Self:
        """A copy with its tensors on `device`. Affines and polygons stay on the host, as in `Sample.to`."""
        return self._mapped(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> Self:
        """What `DataLoader(pin_memory=True)` calls."""
        return self._mapped(Tensor.pin_memory)

    def __repr__(self) -> str:
        return f"SampleBatch of {len(self)}, starting with {self[0]!r}"

    def _mapped(self, change: Callable[[Tensor], Tensor]) -> Self:
        copy = object.__new__(type(self))
        copy._sample_type, copy._columns = self._sample_type, dict(self._columns)
        for name, column in self._columns.items():
            if isinstance(column, Tensor):
                copy._columns[name] = change(column)
            elif name != "affine":
                copy._columns[name] = [map_tensors(value, change) for value in column]
        return copy

    def _is_missing(self, name: str) -> bool:
        column = self._columns[name]
        return isinstance(column, list) and all(value is None for value in column)

    def _stacked(self, name: str) -> Tensor:
        column = self._columns[name]
        if isinstance(column, Tensor):
            return column
        kinds = " and as ".join(list(dict.fromkeys(map(_describe, column)))[:2])
        raise InputError(
            f"The samples' `{name}` comes as {kinds}, so it cannot be stacked. End the pipeline with steps "
            "that make them alike, or iterate over the batch."
        )


def map_tensors(value: object, change: Callable[[Tensor], Tensor]) -> object:
    """Changes one field of a Sample: a tensor, or the tensors directly within a tuple."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, tuple) and any(isinstance(part, Tensor) for part in value):
        return tuple(change(part) if isinstance(part, Tensor) else part for part in value)
    return value


def _are_alike(values: Sequence[object]) -> bool:
    kinds = {(each.shape, each.dtype, each.device) if isinstance(each, Tensor) else None for each in values}
    return len(kinds) == 1 and None not in kinds


def _describe(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{dtype_name(value.dtype)} {format_size(tuple(value.shape))} on {value.device}"
    return "None" if value is None else type(value).__name__
