"""Stacks the fields of several Samples, and maps a function over the tensors in a field."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.extra import Extra
from vizaug.core.instances import Instances


@dataclass(frozen=True)
class StackedExtras:
    """The `extras` of a batch's samples, with one tensor for each name. Indexing gives one sample's."""

    data: dict[str, Tensor]
    rows: list[dict[str, Extra]]  # each sample's own, without their data

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Extra]]) -> Self | None:
        """None if the samples' extras differ in their names, kinds or shapes."""
        if len({frozenset((name, extra.kind) for name, extra in row.items()) for row in rows}) > 1:
            return None
        columns = {name: [row[name].data for row in rows] for name in rows[0]}
        if not all(map(can_stack, columns.values())):
            return None
        bare = [{name: extra._replace_unchecked(data=None) for name, extra in row.items()} for row in rows]
        return cls({name: torch.stack(column) for name, column in columns.items()}, bare)

    def __getitem__(self, index: int) -> dict[str, Extra]:
        extras = self.rows[index].items()
        return {name: extra._replace_unchecked(data=self.data[name][index]) for name, extra in extras}

    def stacked(self) -> dict[str, Extra]:
        extras = {}
        for name, data in self.data.items():
            ids = {row[name].ignore for row in self.rows} - {None}
            if len(ids) > 1:
                raise InputError(
                    f"The samples ignore different ids in {name!r}. Give each the same `ignore`."
                )
            extras[name] = self.rows[0][name]._replace_unchecked(
                data=data,
                ignore=next(iter(ids), None),
                value_range=None,  # each sample has its own range
            )
        return extras

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        rows = [map_tensors(row, change) for row in self.rows]
        return type(self)({name: change(data) for name, data in self.data.items()}, rows)


def map_tensors(value: object, change: Callable[[Tensor], Tensor]) -> Any:
    """Applies `change` to one field of a Sample: a tensor, instance masks, extras or a tuple's tensors."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, Instances):
        return value.map_masks(change)
    if isinstance(value, Extra):
        return value._replace_unchecked(**{name: map_tensors(v, change) for name, v in vars(value).items()})
    if isinstance(value, dict) and isinstance(next(iter(value.values()), None), Extra):
        return {name: map_tensors(extra, change) for name, extra in value.items()}
    if isinstance(value, tuple) and any(isinstance(part, Tensor) for part in value):
        return tuple(change(part) if isinstance(part, Tensor) else part for part in value)
    return value


def can_stack(values: Sequence[object]) -> bool:
    kinds = {(v.shape, v.dtype, v.device) if isinstance(v, Tensor) else None for v in values}
    return len(kinds) == 1 and None not in kinds
