"""Reads a sample's further files: masks of single classes or objects, numbered objects, and extras."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.extra import Extra
from vizaug.core.instance_mask import InstanceMask, MaskCrop
from vizaug.core.limits import check_allocation
from vizaug.core.sample import Sample
from vizaug.core.tensors import dtype_name
from vizaug.io.datasets.entries import Part
from vizaug.io.datasets.roles import EXTRA_KINDS
from vizaug.io.masks import RawMask
from vizaug.io.masks.binary import foreground, is_binary
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import NumpyArray
from vizaug.io.raw_samples import RawSample, add_mask, read_aligned
from vizaug.io.source import File, file_path, prefix_errors

# Cityscapes stores an object as its label id times this plus its number, and other pixels as the label id.
_CITYSCAPES_FACTOR = 1000


@dataclass(frozen=True, eq=False)
class ObjectsMask(RawMask):
    """A mask together with the pixels of each of its objects."""

    objects: tuple[MaskCrop, ...] = ()


def add_mask_parts(
    raw: RawSample, image: File, parts: Sequence[Part], open_file: Callable[[str], File]
) -> RawSample:
    """Paints the parts into one mask. Where classes overlap, the smaller is on top, so none is lost."""
    size = tuple(raw.image.shape[1:])
    notes, plain, nbytes = list(raw.notes), None, 0
    regions: list[tuple[MaskCrop, int]] = []
    objects: list[MaskCrop] = []
    object_classes = np.zeros(size, np.uint8)
    for part in parts:
        read = add_mask(replace(raw, notes=()), image, open_file(part.file))
        mask = read.mask
        assert mask is not None
        notes += read.notes
        if part.role == "mask":
            plain = mask
            continue
        if part.role == "instance_ids":
            object_classes, numbers = _split_instance_ids(mask)
            crops = _crop_each(numbers)
        else:
            if not is_binary(mask):
                notes.append(ReadWarning(f"{part.file}: It is read as binary, but has further values."))
            crops = _crop_each(foreground(mask).view(np.uint8))
        for crop in crops:
            nbytes += crop.pixels.nbytes
            check_allocation(nbytes, f"{file_path(image)}: The total of its masks")
            if part.role == "class_mask":
                regions.append((crop, part.number))
            else:
                objects.append(crop)
                if part.role == "object_mask":
                    object_classes[crop.slices][crop.pixels.numpy()] = 1
    if plain is None and any(part.role == "class_mask" for part in parts):
        plain = RawMask(parts[0].file, _paint_classes(regions, size, notes))
    mask = plain or RawMask(parts[0].file, object_classes)
    if any(part.role in ("instance_ids", "object_mask") for part in parts):
        fields = {name: getattr(mask, name) for name in RawMask.__dataclass_fields__}
        mask = ObjectsMask(**fields, objects=tuple(objects))
    return replace(raw, mask=mask, notes=tuple(dict.fromkeys(notes)))


def add_objects(sample: Sample, objects: Sequence[MaskCrop]) -> Sample:
    """Gives each object its box and the class that most of its pixels have. Ignored objects are dropped."""
    assert sample.mask is not None
    classes = [int(sample.mask[crop.slices][crop.pixels].mode().values) for crop in objects]
    kept = [(crop, id_) for crop, id_ in zip(objects, classes, strict=True) if id_ != sample.ignore]
    boxes = [[*crop.start[::-1], *crop.stop[::-1]] for crop, _ in kept]
    return sample.replace(
        boxes=torch.tensor(boxes, dtype=torch.float32).reshape(-1, 2 * len(sample.size)),
        box_labels=torch.tensor([id_ for _, id_ in kept], dtype=torch.int64),
        instances=[InstanceMask(sample.size, torch.bool, torch.device("cpu"), (crop,)) for crop, _ in kept],
    )


def read_extras(
    raw: RawSample,
    image: File,
    parts: Sequence[Part],
    open_file: Callable[[str], File],
    value_ranges: Mapping[str, tuple[float, float]],
) -> tuple[dict[str, Extra], list[str], bool]:
    """Returns `Sample.extras`, notes on how they were read, and whether an image marks missing data."""
    marks_missing = False
    extras: dict[str, Extra] = {}
    notes: list[str] = []
    for part in parts:
        kind, file, value_range = EXTRA_KINDS[part.role], open_file(part.file), None
        if kind == "ids":
            read = add_mask(replace(raw, notes=()), image, file)
            assert read.mask is not None
            data = _ids_to_tensor(read.mask.values)
        else:
            read = read_aligned(raw, image, file)
            data = read.image
            marks_missing |= kind == "image" and read.raster.missing is not None
            if kind == "image" and data.dtype != raw.image.dtype:
                value_range = value_ranges.get(dtype_name(data.dtype)) or read.infer_value_range()
        notes += read.notes
        with prefix_errors(part.file):
            if data.shape[-len(raw.image.shape[1:]) :] != raw.image.shape[1:]:
                sizes = format_size(tuple(data.shape[1:])), format_size(tuple(raw.image.shape[1:]))
                raise InputError(f"It is {sizes[0]}, but {file_path(image)} is {sizes[1]}. Resize it.")
            extras[part.name] = Extra(data, kind, value_range=value_range)
    return extras, notes, marks_missing


def has_cityscapes_instances(name: str) -> bool:
    return "instanceids" in name.casefold()


def _ids_to_tensor(values: NumpyArray) -> Tensor:
    """Copies to a dtype that torch has operations for."""
    dtype = np.uint8 if values.dtype == np.uint8 else np.promote_types(values.dtype, np.int32)
    return torch.from_numpy(values.astype(np.int64 if dtype == np.float64 else dtype))


def _split_instance_ids(mask: RawMask) -> tuple[NumpyArray, NumpyArray]:
    """Returns each pixel's class, and its object counted from 1."""
    values = mask.distinct.astype(np.int64)
    if has_cityscapes_instances(mask.name):
        is_object = values >= _CITYSCAPES_FACTOR
        classes = np.where(is_object, values // _CITYSCAPES_FACTOR, values)
    else:
        # With a palette, 255 outlines the objects in Pascal VOC's way.
        is_object = (values > 0) & ((values != 255) | (mask.palette is None))
        classes = is_object
    numbers = np.where(is_object, is_object.cumsum(), 0)
    return mask.lookup(classes.astype(np.uint8)), mask.lookup(numbers.astype(np.int32))


def _crop_each(numbers: NumpyArray) -> Iterator[MaskCrop]:
    """The pixels of each number from 1 that occurs, within their bounding box."""
    from scipy import ndimage

    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        if box:
            yield MaskCrop(tuple(axis.start for axis in box), torch.from_numpy(numbers[box] == number))


def _paint_classes(
    regions: list[tuple[MaskCrop, int]], size: tuple[int, ...], notes: list[str]
) -> NumpyArray:
    values = np.zeros(size, np.uint8 if all(number < 255 for _, number in regions) else np.int32)
    overlap = 0
    for crop, number in sorted(regions, key=lambda region: -int(region[0].pixels.sum())):
        window, pixels = values[crop.slices], crop.pixels.numpy()
        overlap += int(np.count_nonzero(window[pixels]))
        window[pixels] = number
    if overlap:
        notes.append(f"The masks of its classes overlap in {overlap:,} pixels, which go to the smaller one.")
    return values
