"""A picture or volume with everything that must travel with it."""

import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils.data._utils.collate import default_collate_fn_map

from vizaug.core.collate import SampleBatch, map_tensors
from vizaug.core.errors import InputError, format_size
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.seeds import require_int
from vizaug.core.tensors import as_tensor, default_range, dtype_name
from vizaug.core.value_range import DefaultRange

# One object's own shape: a mask of the picture's size, polygons of (x, y) corners, or nothing.
Outline = Tensor | Sequence[Tensor] | None
# One number for all channels, or a (C,) tensor.
RangeBound = float | Tensor
# The fields of a Sample that have a row for each object.
OBJECT_FIELDS = ("boxes", "box_labels", "keypoints", "instances", "crowd", "difficult")


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """An image and its labels. NumPy arrays become tensors; nothing is copied.

    Row i of `boxes`, `box_labels`, `keypoints`, `instances`, `crowd` and `difficult` describes object i.
    Coordinates are (x, y) on pixel edges, so the centre of the first pixel is (0.5, 0.5); in a volume they
    run over the axes from last to first.

    Attributes:
        image: (C, H, W) or (C, D1, D2, D3). An (H, W) image gains its channel axis.
        mask: Class ids with the image's spatial size, or planes with one more axis in front.
        boxes: (N, 4) as x0, y0, x1, y1; (N, 6) in a volume.
        box_labels: (N,) class ids.
        keypoints: (N, K, 3) as x, y, visible; (N, K, 4) in a volume.
        instances: Each object's own outline: a mask, a sequence of (P, 2) polygons, or None.
        crowd: (N,) bool: the row stands for many objects, as COCO's `iscrowd` says.
        difficult: (N,) bool, as Pascal VOC's flag of that name.
        flip_idx: For each of the K keypoints, the one that takes its place in a mirror image.
        label: The picture's class, or its class weights.
        classes: Class id to name.
        ignore: The mask id that belongs to no class.
        name: Where the sample came from, as a relative path.
        value_range: The values of black and white. Without one, uint8 runs from 0 to 255 and floats from 0
            to 1; steps that need a range refuse other integers, and floats outside 0..1.
        alpha: Whether the image's last channel is opacity, which colour steps leave alone.
        affine: A volume's (4, 4) map from voxel indices to world coordinates.
        planes: The class id of each plane of a one-hot mask.
    """

    image: Tensor
    mask: Tensor | None = None
    _: KW_ONLY
    boxes: Tensor | None = None
    box_labels: Tensor | None = None
    keypoints: Tensor | None = None
    instances: Sequence[Outline] | None = None
    crowd: Tensor | None = None
    difficult: Tensor | None = None
    flip_idx: Sequence[int] | None = None
    label: int | Tensor | None = None
    classes: Mapping[int, str] = dataclasses.field(default_factory=dict)
    ignore: int | None = None
    name: str = ""
    value_range: tuple[RangeBound, RangeBound] = None  # type: ignore[assignment]  # None asks for the default
    alpha: bool = False
    affine: Tensor | None = None
    planes: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        try:
            vars(self).update(_checked(self))
        except InputError as error:
            raise InputError(f"{self.name}: {error}" if self.name else str(error)) from None

    @property
    def size(self) -> tuple[int, ...]:
        """The spatial size: (H, W) or (D1, D2, D3)."""
        return tuple(self.image.shape[1:])

    @property
    def object_count(self) -> int:
        parts = (getattr(self, name) for name in OBJECT_FIELDS)
        return next((len(part) for part in parts if part is not None), 0)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. An image of another dtype gets that dtype's `value_range`.

        Boxes that are selected, reordered or added to keep their `crowd` and `difficult` flags.
        """
        if "image" in changes:
            image = as_tensor(changes["image"], "image")
            if image.dtype != self.image.dtype:
                changes.setdefault("value_range", None)
            if image.ndim == 2 or len(image) != len(self.image):
                changes.setdefault("alpha", False)
        if "mask" in changes:
            changes.setdefault("planes", None)
        if "boxes" in changes:
            changes = self._flags_for(changes["boxes"]) | changes
        return dataclasses.replace(self, **changes)

    @locked_on_mps
    def to(self, device: torch.device | str | int) -> Self:
        """A copy with its tensors on `device`. Affine and polygons stay on the host, which plans geometry."""
        fields = {name: value for name, value in vars(self).items() if name != "affine"}
        return self._replace_unchecked(
            **{name: map_tensors(value, lambda tensor: tensor.to(device)) for name, value in fields.items()}
        )

    def _flags_for(self, boxes: object) -> dict[str, Tensor | None]:
        flags = {name: own for name in ("crowd", "difficult") if (own := getattr(self, name)) is not None}
        if boxes is None or self.boxes is None or not flags:
            return dict.fromkeys(flags) if boxes is None else {}
        new = _table(boxes, "boxes", ("N", self.boxes.shape[1])).tolist()
        old = {tuple(box): row for row, box in enumerate(self.boxes.tolist())}
        if new == self.boxes.tolist() or (
            len(new) == len(self.boxes) and any(tuple(box) not in old for box in new)
        ):
            return {}  # the same objects, which have moved at most
        rows = [old.get(tuple(box), -1) for box in new]  # a new box takes the False that is appended
        return {name: torch.cat([own, own.new_zeros(1)])[rows] for name, own in flags.items()}

    def _replace_unchecked(self, **changes: Any) -> Self:
        """`replace` without the checks, for values that the library itself made."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def _can_mix_with(self, other: "Sample") -> bool:
        def kind(sample: Sample) -> tuple[object, ...]:
            mask = None if sample.mask is None else (sample.mask.dtype, sample.mask.ndim)
            return len(sample.image), sample.image.dtype, mask, sample.label is None

        return kind(self) == kind(other)

    def __repr__(self) -> str:
        parts = [repr(self.name)] if self.name else []
        for field, tensor in (("image", self.image), ("mask", self.mask)):
            if tensor is not None:
                parts.append(f"{field}={dtype_name(tensor.dtype)}{list(tensor.shape)}")
        if self.object_count:
            parts.append(f"objects={self.object_count}")
        return f"Sample({', '.join(parts)})"


# `default_collate` documents this table as the way to teach it a type.
default_collate_fn_map[Sample] = lambda samples, *, collate_fn_map=None: SampleBatch(samples)


def check_image_and_mask(image: Tensor, mask: Tensor | None) -> None:
    """Refuses an image that is not channels first, or a mask that does not lie on it."""
    shape = tuple(image.shape)
    if not 2 <= image.ndim <= 4 or 0 in shape:
        raise InputError(
            f"The image must be (H, W), (C, H, W) or (C, D1, D2, D3) and not empty, but is {shape}. "
            "A stack of images goes to .batch()."
        )
    if image.is_complex():
        raise InputError("The image must hold real numbers, but is complex.")
    if mask is None:
        return
    if mask.ndim < 2:
        raise InputError(
            f"The second argument is the mask, but its shape is {tuple(mask.shape)}. A picture's class goes "
            "in Sample(image, label=...). Several go to .batch(), as (images, labels) or a list of Samples."
        )
    size = shape if image.ndim == 2 else shape[1:]
    if tuple(mask.shape[-len(size) :]) != size or mask.ndim > len(size) + 1:
        looks_channels_last = image.ndim == 3 and shape[:2] == tuple(mask.shape[:2])
        way_out = (
            "Images are channels first: pass image.permute(2, 0, 1)."
            if looks_channels_last
            else "Give them the same spatial size."
        )
        raise InputError(
            f"The mask is {format_size(tuple(mask.shape))}, but the image's size is {format_size(size)}. "
            + way_out
        )
    if mask.device != image.device:
        raise InputError(f"The image is on {image.device} and the mask on {mask.device}. Move one of them.")


def _checked(sample: Sample) -> dict[str, Any]:
    image = as_tensor(sample.image, "image")
    mask = None if sample.mask is None else as_tensor(sample.mask, "mask")
    check_image_and_mask(image, mask)
    image = image[None] if image.ndim == 2 else image
    if sample.planes is not None and (mask is None or mask.shape[: 1 - image.ndim] != (len(sample.planes),)):
        raise InputError("`planes` must give one class id for each plane of the mask.")
    if sample.alpha and len(image) < 2:
        raise InputError("`alpha` says that the last channel is opacity, but the image has no other channel.")
    return {
        "image": image,
        "mask": mask,
        "classes": _checked_classes(sample.classes),
        "ignore": None
        if sample.ignore is None
        else require_int(sample.ignore, "`ignore` must be an integer"),
        "value_range": _checked_range(sample.value_range, image),
        "affine": None if sample.affine is None else _checked_affine(sample.affine),
        **_checked_objects(sample, tuple(image.shape[1:])),
    }


def _checked_classes(classes: object) -> Mapping[int, str]:
    if classes is None:
        return {}
    if not isinstance(classes, Mapping):
        raise InputError("`classes` must map class ids to names, such as {0: 'background', 1: 'cat'}.")
    return classes


def _checked_range(
    levels: tuple[RangeBound, RangeBound] | None, image: Tensor
) -> tuple[RangeBound, RangeBound]:
    # Of the defaults, only that of bytes says something about a copy in another dtype.
    if levels is None or (
        isinstance(levels, DefaultRange) and (levels != (0, 255) or image.dtype == torch.uint8)
    ):
        return DefaultRange(*default_range(image.dtype))
    if not isinstance(levels, Sequence) or len(levels) != 2:
        raise InputError(f"`value_range` must be (black, white), not {levels!r}.")
    black, white = levels
    if isinstance(black, Tensor) or isinstance(white, Tensor):
        pair = [_numbers(level, "value_range").to(image.device).flatten() for level in levels]
        if any(len(level) not in (1, len(image)) for level in pair):
            raise InputError(f"`value_range` needs one value, or one for each of {len(image)} channels.")
        return pair[0].expand(len(image)), pair[1].expand(len(image))
    if (
        not all(isinstance(level, numbers.Real) for level in levels)
        or not 0 < abs(float(white) - float(black)) < math.inf
    ):
        raise InputError(f"`value_range` must hold two different numbers, not {levels!r}.")
    return float(black), float(white)


def _checked_affine(affine: object) -> Tensor:
    # To the host first: Apple's GPUs have no float64.
    matrix = _numbers(affine.cpu() if isinstance(affine, Tensor) else affine, "affine", torch.float64)
    if matrix.shape != (4, 4):
        raise InputError(f"`affine` must be (4, 4), but is {tuple(matrix.shape)}.")
    return matrix


def _checked_objects(sample: Sample, size: tuple[int, ...]) -> dict[str, Any]:
    rank = len(size)
    rows: dict[str, Any] = {}
    if sample.boxes is not None:
        rows["boxes"] = _table(sample.boxes, "boxes", ("N", 2 * rank))
    if sample.box_labels is not None:
        rows["box_labels"] = _table(sample.box_labels, "box_labels", ("N",), torch.int64)
    if sample.keypoints is not None:
        rows["keypoints"] = _table(sample.keypoints, "keypoints", ("N", "K", rank + 1))
    if sample.instances is not None:
        rows["instances"] = tuple(_checked_outline(outline, size) for outline in sample.instances)
    for name in ("crowd", "difficult"):
        if (flags := getattr(sample, name)) is not None:
            rows[name] = _table(flags, name, ("N",), torch.bool)
    if len({len(part) for part in rows.values()}) > 1:
        counts = ", ".join(f"{name} has {len(part)}" for name, part in rows.items())
        raise InputError(f"Every object needs one row in each of its fields, but {counts}.")
    return {**rows, "flip_idx": _checked_flip_idx(sample.flip_idx, rows.get("keypoints"))}


def _checked_flip_idx(flip_idx: Sequence[int] | None, keypoints: Tensor | None) -> tuple[int, ...] | None:
    if flip_idx is None:
        return None
    order = tuple(_table(flip_idx, "flip_idx", ("K",), torch.int64).tolist())
    count = keypoints.shape[1] if keypoints is not None and len(keypoints) else len(order)
    if sorted(order) != list(range(count)):
        raise InputError(f"`flip_idx` must name each of the {count} keypoints once, but is {list(order)}.")
    return order


def _checked_outline(outline: object, size: tuple[int, ...]) -> Outline:
    if outline is None:
        return None
    if isinstance(outline, Sequence):
        return tuple(_table(polygon, "polygon", ("P", 2)).cpu() for polygon in outline)
    mask = as_tensor(outline, "instance mask")
    if tuple(mask.shape) != size:
        raise InputError(
            f"An instance mask is {format_size(tuple(mask.shape))}, but the image's size is "
            f"{format_size(size)}. An object's polygons go in a list, even if there is only one."
        )
    return mask


def _numbers(value: object, what: str, dtype: torch.dtype | None = None) -> Tensor:
    """`value` as a tensor of `dtype`; by default, of floats."""
    if isinstance(value, Tensor):
        tensor = as_tensor(value, what)
        return tensor.to(dtype or (tensor.dtype if tensor.is_floating_point() else torch.float32))
    try:
        return torch.tensor(value, dtype=dtype or torch.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"`{what}` must be a regular array of numbers ({error}).") from None


def _table(
    value: object, what: str, shape: tuple[str | int, ...], dtype: torch.dtype | None = None
) -> Tensor:
    """`value` as a tensor of `shape`, in which a letter stands for any length."""
    tensor = _numbers(value, what, dtype)
    if tensor.shape == (0,):
        return tensor.reshape([side if isinstance(side, int) else 0 for side in shape])
    if tensor.ndim != len(shape) or (isinstance(shape[-1], int) and tensor.shape[-1] != shape[-1]):
        wanted = ", ".join(str(side) for side in shape)
        raise InputError(f"`{what}` must be ({wanted}), but is {tuple(tensor.shape)}.")
    return tensor
