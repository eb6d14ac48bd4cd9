"""Steps that remap or one-hot encode class ids."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.transfer import cached_constant
from vizaug.labels.class_list import all_classes
from vizaug.labels.onehot import as_class_ids, one_hot_batch
from vizaug.labels.remapping import remap_ids
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, IntPairs, Number, Numbers
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, map_batches
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Transform
from vizaug.transforms.arguments import DTYPES, Ints, as_pairs, as_tuple, dtype_choice


@dataclass(frozen=True, eq=False)
class ClassIdNumbers(Numbers):
    """Distinct class ids. A single number n means 0..n-1."""

    def coerce(self, value: Any) -> Any:
        return as_class_ids(value)


@transform("Labels")
class OneHot(Transform):
    """Turns the mask's ids into one plane for each class. Ignored pixels are zero in every plane.

    Args:
        classes: The id of each plane, or n for 0..n-1. By default the sample's classes.
        ignore: An id to ignore, besides the sample's `ignore` and a `mask_fill` that is not a class.
        dtype: The planes' dtype.

    Example:
        >>> image, planes = va.OneHot(2, ignore=255)(torch.rand(3, 1, 3), torch.tensor([[0, 1, 255]]))
        >>> planes.tolist()
        [[[1.0, 0.0, 0.0]], [[0.0, 1.0, 0.0]]]
    """

    classes: Annotated[Ints | None, ClassIdNumbers(whole=True, optional=True)] = None
    ignore: Annotated[int | None, Number(whole=True, optional=True)] = None
    _: KW_ONLY
    dtype: Annotated[str | torch.dtype, dtype_choice()] = "float32"
    p: Chance = 1.0

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        resolved = {state: self._resolve_ids(state) for state in drawn}
        map_batches(
            list(drawn), lambda batch, states: self._encode(batch, *resolved[states[0]]), resolved.get
        )

    def _resolve_ids(self, state: SampleState) -> tuple[tuple[int, ...], frozenset[int]]:
        """The planes' ids, and the ids to ignore."""
        if state.batch.mask is None:
            raise InputError("There is no mask to encode. Pass one with the image.")
        if state.batch.planes is not None or state.batch.mask.shape[1] > 1:
            raise InputError(
                "The mask has planes already. One-hot encoding needs one class id for each pixel."
            )
        ignored = {class_id for class_id in (self.ignore, state.ignore) if class_id is not None}
        if self.classes is not None:
            ids = as_tuple(self.classes)
        elif state.base_sample is not None and state.base_sample.classes:
            ids = as_class_ids(
                class_id for class_id in all_classes(state.base_sample.classes) if class_id not in ignored
            )
        else:
            raise InputError("The classes are not known. Give `classes` here, or to the Sample.")
        return ids, frozenset(ignored | (set(state.mask_fills) - set(ids)))

    def _encode(self, batch: Batch, ids: tuple[int, ...], ignored: frozenset[int]) -> Batch:
        assert batch.mask is not None
        planes = one_hot_batch(batch.mask, ids, ignored, DTYPES[str(self.dtype)])
        return batch._replace(mask=planes, planes=ids, mask_has_channels=True)


@transform("Labels", example={"mapping": {2: 1}})
class RemapIds(Transform):
    """Changes class ids in the mask, the objects' labels and the class list, all at once.

    Args:
        mapping: {old: new} ids, or a list of such pairs. Ids that are not listed stay.

    Example:
        >>> va.RemapIds({2: 1})(torch.rand(3, 1, 3), torch.tensor([[0, 1, 2]]))[1]
        tensor([[0, 1, 1]])
    """

    mapping: Annotated[Mapping[int, int] | Sequence[Any], IntPairs()]
    _: KW_ONLY
    p: Chance = 1.0

    def __post_init__(self) -> None:
        if len(dict(as_pairs(self.mapping))) < len(as_pairs(self.mapping)):
            raise ValueError("`mapping` gives an id two new ones.")

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        mapping = dict(as_pairs(self.mapping))
        if any(state.batch.planes is not None or state.batch.has_unnamed_planes for state in drawn):
            raise InputError("The mask is one-hot already. Move this step before the one-hot step.")
        remap_class_ids(list(drawn), mapping)
        for state in drawn:
            if state.base_sample is not None:
                old = all_classes(state.base_sample.classes)
                # A class that others merge into keeps its name.
                classes = {class_id: name for class_id, name in old.items() if class_id not in mapping}
                for class_id, name in old.items():
                    classes.setdefault(mapping.get(class_id, class_id), name)
                ignore = None if state.ignore is None else mapping.get(state.ignore, state.ignore)
                kept = {class_id: classes[class_id] for class_id in sorted(classes) if class_id != ignore}
                state.base_sample = state.base_sample._replace_unchecked(classes=kept, ignore=ignore)


def remap_class_ids(states: Sequence[SampleState], mapping: Mapping[int, int]) -> None:
    """Changes the ids in masks and labels. One-hot planes can only be permuted."""

    def remap_masks(batch: Batch, _: list[SampleState]) -> Batch:
        assert batch.mask is not None
        planes = range(batch.mask.shape[1]) if batch.has_unnamed_planes else batch.planes
        if planes is None:
            return batch._replace(mask=remap_ids(batch.mask, mapping))
        old = {mapping.get(class_id, class_id): plane for plane, class_id in enumerate(planes)}
        if set(old) != set(planes):
            raise InputError("Both classes of a pair need a one-hot plane.")
        order = cached_constant([old[class_id] for class_id in planes], batch.device, torch.int64)
        return batch._replace(mask=batch.mask.index_select(1, order))

    map_batches([state for state in states if state.batch.mask is not None], remap_masks)
    for state in states:
        state.label = _remap_label(state.label, mapping)
        if state.base_sample is not None and state.base_sample.box_labels is not None:
            state.base_sample = state.base_sample._replace_unchecked(
                box_labels=remap_ids(state.base_sample.box_labels, mapping)
            )


def _remap_label(label: int | Tensor | None, mapping: Mapping[int, int]) -> int | Tensor | None:
    if not isinstance(label, Tensor):
        return None if label is None else mapping.get(label, label)
    if not label.ndim:
        return remap_ids(label, mapping)
    new_ids = [mapping.get(class_id, class_id) for class_id in range(len(label))]
    if not all(0 <= new_id < len(label) for new_id in new_ids):
        raise InputError(
            f"The label has weights for the classes 0 to {len(label) - 1}, and a new id is not among them. "
            "Change the ids before the labels are mixed."
        )
    merged = torch.zeros_like(label).index_add_(0, cached_constant(new_ids, label.device, torch.int64), label)
    return merged.clamp(max=1)  # of several labels, two that merge are still one
