"""`Sample`: an image or volume with its labels. `SampleBatch`: several, as a `DataLoader` collates them."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils.data._utils.collate import default_collate_fn_map

from vizaug.core.errors import InputError, format_size
from vizaug.core.extra import Extra
from vizaug.core.instances import Instances, Outline, StoredOutline
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.sample_checks import as_table, validate_fields
from vizaug.core.sample_fields import StackedExtras, can_stack, map_tensors
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import as_tensor, dtype_name
from vizaug.core.value_range import RangeBound as RangeBound

# The fields of a Sample that have a row for each object.
OBJECT_FIELDS = ("boxes", "oriented_boxes", "box_labels", "keypoints", "instances", "crowd", "difficult")
_STACKED_FIELDS = ("image", "mask", "label")


@plain_signature
@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """An image and its labels. It is immutable. NumPy arrays become tensors that share their memory.

    Row i of `boxes`, `oriented_boxes`, `box_labels`, `keypoints`, `instances`, `crowd` and `difficult`
    describes object i. Coordinates are (x, y) in pixels from the top left corner, so the first pixel's centre
    is (0.5, 0.5). In a volume they run over the axes from last to first.

    Attributes:
        image: (C, H, W) or (C, D1, D2, D3). An (H, W) image gains a channel axis.
        mask: Class ids with the image's spatial size, or one-hot planes with one more axis in front.
        boxes: (N, 4) as x0, y0, x1, y1; (N, 6) in a volume.
        oriented_boxes: (N, 4, 2): each box's four corners as x, y. By default `boxes` encloses them.
        box_labels: (N,) class ids.
        keypoints: (N, K, 3) as x, y, visible; (N, K, 4) in a volume.
        instances: Each object's outline: a mask of the image's size, a sequence of (P, 2) polygons, or None.
            Only the part of a mask within its bounding box is kept, and indexing pads that to full size.
        crowd: (N,) bool: the row stands for many objects, as COCO's `iscrowd`.
        difficult: (N,) bool, as Pascal VOC's flag of that name.
        flip_idx: For each of the K keypoints, the one that takes its place in a mirror image.
        skeleton: Pairs of keypoints, counted from 0, that pictures join with a line.
        extras: Further images, depth maps, flow and masks, each an `Extra` under a name of your choice.
        label: The image's class id, or a vector: its class weights, or 0 or 1 for each of several classes.
        classes: Class id to name.
        ignore: The mask id that belongs to no class.
        name: Where the sample came from, as a relative path.
        value_range: The values of black and white. Without one, uint8 runs from 0 to 255 and floats from 0
            to 1; steps that need a range refuse other integers, and floats outside 0..1.
        alpha: Whether the image's last channel is opacity, which colour steps leave alone.
        affine: A volume's (4, 4) map from voxel indices to world coordinates.
        planes: The class id of each plane of a one-hot mask.
        nodata: (*size) bool, the pixels of a float image that have no data, as in a GeoTIFF. Steps never
            blend them into others. They come out as 0 or the nearest value in range, and ignored in the mask.

    Example:
        >>> sample = va.Sample(torch.rand(3, 8, 10), boxes=[[1, 2, 4, 6]])
        >>> va.RandomHorizontalFlip(p=1)(sample).boxes
        tensor([[6., 2., 9., 6.]])
    """

    image: Tensor
    mask: Tensor | None = None
    _: KW_ONLY
    boxes: Tensor | None = None
    oriented_boxes: Tensor | None = None
    box_labels: Tensor | None = None
    keypoints: Tensor | None = None
    instances: Sequence[Outline] | None = None
    crowd: Tensor | None = None
    difficult: Tensor | None = None
    flip_idx: Sequence[int] | None = None
    skeleton: Sequence[tuple[int, int]] | None = None
    extras: Mapping[str, Extra] = dataclasses.field(default_factory=dict)
    label: int | Tensor | None = None
    classes: Mapping[int, str] = dataclasses.field(default_factory=dict)
    ignore: int | None = None
    name: str = ""
    value_range: tuple[RangeBound, RangeBound] = None  # type: ignore[assignment]  # None asks for the default
    alpha: bool = False
    affine: Tensor | None = None
    planes: tuple[int, ...] | None = None
    nodata: Tensor | None = None

    def __post_init__(self) -> None:
        try:
            vars(self).update(validate_fields(SimpleNamespace(**vars(self))))
        except InputError as error:
            raise InputError(f"{self.name}: {error}" if self.name else str(error)) from None

    @property
    def size(self) -> tuple[int, ...]:
        """The spatial size: (H, W) or (D1, D2, D3)."""
        return tuple(self.image.shape[1:])

    @property
    def object_count(self) -> int:
        """N, the number of objects."""
        parts = (getattr(self, name) for name in OBJECT_FIELDS)
        return next((len(part) for part in parts if part is not None), 0)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed. An image of a new dtype resets `value_range`.

        When `boxes` are filtered, reordered or appended to, their `crowd` and `difficult` flags follow them.
        `oriented_boxes` follow filtered or reordered `boxes`, and must be given with any other change.
        New `oriented_boxes` bring their enclosing `boxes`, unless those are given too.
        """
        if "image" in changes:
            image = as_tensor(changes["image"], "image")
            if image.dtype != self.image.dtype:
                changes.setdefault("value_range", None)
            if image.ndim == 2 or len(image) != len(self.image):
                changes.setdefault("alpha", False)
            if image.shape[-len(self.size) :] != self.size or not image.is_floating_point():
                changes.setdefault("nodata", None)
        if "mask" in changes:
            changes.setdefault("planes", None)
        if "boxes" in changes:
            changes = self._flags_for(changes["boxes"], self.boxes, "boxes") | changes
            if "oriented_boxes" not in changes:
                changes["oriented_boxes"] = self._corners_for(changes["boxes"])
        elif (corners := changes.get("oriented_boxes")) is not None:
            changes = (
                self._flags_for(corners, self.oriented_boxes, "oriented_boxes") | changes | {"boxes": None}
            )
        return dataclasses.replace(self, **changes)

    @locked_on_mps
    def to(self, device: torch.device | str | int) -> Self:
        """A copy with its tensors on `device`. The affine and polygons always stay on the CPU."""
        fields = {name: value for name, value in vars(self).items() if name != "affine"}
        return self._replace_unchecked(
            **{name: map_tensors(value, lambda tensor: tensor.to(device)) for name, value in fields.items()}
        )

    @property
    def _on_mps(self) -> bool:
        return self.image.is_mps

    @property
    def _outlines(self) -> tuple[StoredOutline, ...]:
        """`instances` without making full-size masks. Empty if it is None."""
        return Instances(self.instances).stored if self.instances else ()

    def _corners_for(self, boxes: object) -> Tensor | None:
        """`oriented_boxes` for new boxes, matched to the old ones by their coordinates."""
        if boxes is None or self.boxes is None or self.oriented_boxes is None:
            return None
        new, old = as_table(boxes, "boxes", ("N", 4)).tolist(), self.boxes.tolist()
        if new == old:
            return self.oriented_boxes
        rows: dict[tuple[float, ...], int | None] = {}
        corners = self.oriented_boxes.tolist()
        for row, box in enumerate(map(tuple, old)):
            first = rows.setdefault(box, row)
            if first is not None and corners[first] != corners[row]:
                rows[box] = None  # two oriented boxes can have the same enclosing box
        kept = [match for box in new if (match := rows.get(tuple(box))) is not None]
        if len(kept) < len(new):
            raise InputError(
                "The new `boxes` do not tell which of the `oriented_boxes` they belong to. Pass "
                "`oriented_boxes` too, or oriented_boxes=None to drop them."
            )
        return self.oriented_boxes[kept]

    def _flags_for(self, boxes: object, previous: Tensor | None, field: str) -> dict[str, Tensor | None]:
        """`crowd` and `difficult` for new boxes of either kind, matched to `previous` by coordinates."""
        flags = {name: flag for name in ("crowd", "difficult") if (flag := getattr(self, name)) is not None}
        if boxes is None or previous is None or not flags:
            return dict.fromkeys(flags) if boxes is None else {}
        new = as_table(boxes, field, ("N", *previous.shape[1:])).flatten(1).tolist()
        before = previous.flatten(1).tolist()
        old = {tuple(box): row for row, box in enumerate(before)}
        has_moved = len(new) == len(before) and any(tuple(box) not in old for box in new)
        if has_moved or new == before:
            return {}  # still the same objects
        rows = [old.get(tuple(box), -1) for box in new]  # a new box takes the False that is appended
        return {name: torch.cat([flag, flag.new_zeros(1)])[rows] for name, flag in flags.items()}

    def _replace_unchecked(self, **changes: Any) -> Self:
        """`replace` without the checks, for values that the library itself made."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def _can_mix_with(self, other: "Sample") -> bool:
        def mixing_key(sample: Sample) -> tuple[object, ...]:
            mask = None if sample.mask is None else (sample.mask.dtype, sample.mask.ndim)
            rank = len(sample.size)
            extras = {
                name: (extra.kind, extra.data.dtype, extra.data.shape[:-rank])
                for name, extra in sample.extras.items()
            }
            return len(sample.image), sample.image.dtype, mask, extras, sample.label is None

        return mixing_key(self) == mixing_key(other)

    def __repr__(self) -> str:
        parts = [repr(self.name)] if self.name else []
        for field, tensor in (("image", self.image), ("mask", self.mask)):
            if tensor is not None:
                parts.append(f"{field}={dtype_name(tensor.dtype)}{list(tensor.shape)}")
        if self.object_count:
            parts.append(f"objects={self.object_count}")
        if self.extras:
            parts.append(f"extras={list(self.extras)}")
        return f"Sample({', '.join(parts)})"


class SampleBatch:
    """Several Samples, as a `DataLoader` yields them. `Transform.batch` takes one, even of mixed sizes.

    `image`, `mask`, `label` and each of the `extras` are stacked, and `classes` and `ignore` are shared.
    Every other field of a Sample is a list, as in `batch.boxes[i]`. Indexing and iterating give the Samples.

    Args:
        samples: At least one Sample.

    Example:
        >>> batch = va.SampleBatch([va.Sample(torch.rand(3, 8, 8), label=label) for label in (2, 0)])
        >>> batch.image.shape, batch.label
        (torch.Size([2, 3, 8, 8]), tensor([2, 0]))
    """

    def __init__(self, samples: Sequence[Sample]) -> None:
        if not samples:
            raise InputError("A batch needs at least one Sample.")
        self._sample_type = type(samples[0])
        # Stacked now, so that a loader's worker does the copying, and sends few tensors to the main process.
        self._columns: dict[str, Any] = {}
        for name in vars(samples[0]):
            values = [getattr(sample, name) for sample in samples]
            is_stacked = name in _STACKED_FIELDS and can_stack(values)
            self._columns[name] = torch.stack(values) if is_stacked else values
        if any(self._columns["extras"]):
            self._columns["extras"] = StackedExtras.of(self._columns["extras"]) or self._columns["extras"]

    @property
    def image(self) -> Tensor:
        """(B, C, *size)."""
        return self._stacked("image")

    @property
    def mask(self) -> Tensor | None:
        """(B, *size) ids, or (B, K, *size) planes. None if no sample has a mask."""
        return None if self._is_missing("mask") else self._stacked("mask")

    @property
    def extras(self) -> Mapping[str, Extra]:
        """For each name, an `Extra` whose `data` is stacked, as in `batch.extras["depth"].data`."""
        column = self._columns["extras"]
        if isinstance(column, StackedExtras):
            return column.stacked()
        if not any(column):
            return {}
        kinds = " and as ".join(list(dict.fromkeys(map(str, column)))[:2])
        raise InputError(
            f"The samples' `extras` come as {kinds}, so they cannot be stacked. End the pipeline with steps "
            "that make them alike, or iterate over the batch."
        )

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

    def __getitem__(self, index: int) -> Sample:
        index = operator.index(index)  # a slice would cut the columns, and give no valid Sample
        sample = object.__new__(self._sample_type)  # its fields were checked when it was first made
        vars(sample).update({name: column[index] for name, column in self._columns.items()})
        return sample

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Self:
        """A copy with its tensors on `device`. Affines and polygons always stay on the CPU."""
        return self._map(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> Self:
        """A copy in pinned memory. `DataLoader(pin_memory=True)` calls this."""
        return self._map(Tensor.pin_memory)

    def __repr__(self) -> str:
        return f"SampleBatch of {len(self)}, starting with {self[0]!r}"

    @property
    def _on_mps(self) -> bool:
        images = self._columns["image"]
        return images.is_mps if isinstance(images, Tensor) else any(image.is_mps for image in images)

    def _map(self, change: Callable[[Tensor], Tensor]) -> Self:
        copy = object.__new__(type(self))
        copy._sample_type, copy._columns = self._sample_type, dict(self._columns)
        for name, column in self._columns.items():
            if isinstance(column, Tensor):
                copy._columns[name] = change(column)
            elif isinstance(column, StackedExtras):
                copy._columns[name] = column.map(change)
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


# `default_collate` documents this table as the way to teach it a type.
default_collate_fn_map[Sample] = lambda samples, *, collate_fn_map=None: SampleBatch(samples)


def _describe(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{dtype_name(value.dtype)} {format_size(tuple(value.shape))} on {value.device}"
    return "None" if value is None else type(value).__name__
