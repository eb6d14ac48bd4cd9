"""Reads an image or volume with its mask as stored, and checks that they line up."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.io.decoding import read_raster
from vizaug.io.images import infer_value_range, raster_to_tensor
from vizaug.io.masks.raw_mask import RawMask, read_mask, volume_to_raw_mask
from vizaug.io.notes import ReadWarning, prefix_notes
from vizaug.io.raster import NumpyArray, Raster, Volume
from vizaug.io.source import File, file_name, file_path, prefix_errors
from vizaug.io.volumes import is_volume_file, read_raw_volume, read_voxel_grid, volume_to_tensor
from vizaug.io.voxel_grids import max_corner_shift, reorient

# Allowed difference between affines. Headers hold float32, and tools round them further.
_TOLERANCE_IN_VOXELS = 0.05


@dataclass(frozen=True, eq=False)
class RawSample:
    """A sample before its mask values are mapped to class ids. See `LoadResult` for the attributes."""

    image: Tensor
    raster: Raster
    affine: NumpyArray | None = None
    is_oriented: bool = False
    mask: RawMask | None = None
    notes: tuple[str, ...] = ()

    def infer_value_range(self) -> tuple[float, float]:
        return infer_value_range(self.raster)


def read_raw_sample(
    channels: Sequence[File], mask: File | None = None, *, expect_2d: bool = False
) -> RawSample:
    """Reads one image, or several files that are its channels.

    With `expect_2d`, an axis that the file does not name is read as channels, and not as slices.
    """
    is_volume = not expect_2d and is_volume_file(channels[0])
    try:
        return _read_as(channels, mask, is_volume)
    except InputError:
        # An array with three unnamed axes may be an image or a volume, so try the other reading.
        if mask is not None or expect_2d:
            with contextlib.suppress(InputError):
                return _read_as(channels, mask, not is_volume)
        raise


def read_any_mask(file: File, image: File | None = None) -> RawMask:
    """Reads a 2D or 3D mask. Only the header of `image` is read, to match its orientation."""
    if is_volume_file(file):
        return volume_to_raw_mask(_read_reoriented(image, file), file_path(file))
    return read_mask(file)


def add_mask(raw: RawSample, image: File, file: File) -> RawSample:
    """Adds the mask in `file` to what was read from `image`, and checks that they line up."""
    return (_add_volume_mask if raw.image.ndim == 4 else _add_image_mask)(raw, image, file)


def read_aligned(raw: RawSample, image: File, file: File) -> RawSample:
    """Reads a further picture, or a further volume in the orientation of `raw`, which came from `image`."""
    if raw.image.ndim == 3:
        return _read_image(file)
    other = _read_volume(file, image)
    warnings = _check_alignment(raw.affine, other.affine, tuple(raw.image.shape[1:]), image, file)
    return replace(other, notes=(*warnings, *other.notes))


def _read_as(channels: Sequence[File], mask: File | None, is_volume: bool) -> RawSample:
    raw = _read_volume(channels[0]) if is_volume else _read_image(channels[0])
    if channels[1:]:
        check_allocation(len(channels) * raw.image.nbytes, f"{file_path(channels[0])} with its channels")
        first, *rest = channels
        others = [_read_volume(file, first) if is_volume else _read_image(file) for file in rest]
        raw = _stack_channels([raw, *others], channels)
    return raw if mask is None else add_mask(raw, channels[0], mask)


def _read_image(file: File) -> RawSample:
    raster = read_raster(file)
    with prefix_errors(file_path(file)):
        raster = raster.with_nan()
        return RawSample(raster_to_tensor(raster), raster, notes=_prefix_notes(file, raster.notes))


def _read_reoriented(reference: File | None, file: File) -> Volume:
    volume = read_raw_volume(file)
    grid = read_voxel_grid(reference) if reference is not None and volume.is_oriented else None
    return volume if grid is None else reorient(volume, grid)


def _read_volume(file: File, reference: File | None = None) -> RawSample:
    volume = _read_reoriented(reference, file)
    image = volume_to_tensor(volume)
    raster = Raster(image.numpy(), alpha=volume.alpha)
    notes = _prefix_notes(file, volume.notes)
    return RawSample(image, raster, volume.affine, volume.is_oriented, notes=notes)


def _stack_channels(parts: list[RawSample], files: Sequence[File]) -> RawSample:
    first, size = parts[0], tuple(parts[0].image.shape[1:])
    warnings = []
    for raw, file in zip(parts, files, strict=True):
        if raw.image.shape[1:] != size:
            raise InputError(
                f"{file_path(file)}: This channel is {format_size(tuple(raw.image.shape[1:]))}, but "
                f"{file_name(files[0])} is {format_size(size)}. Resample them to one grid."
            )
        warnings += _check_alignment(first.affine, raw.affine, size, files[0], file)
    voxels = np.concatenate([raw.image.numpy() for raw in parts])
    notes = (*warnings, *(note for raw in parts for note in raw.notes))
    missing = [raw.raster.missing for raw in parts if raw.raster.missing is not None]
    raster = Raster(
        voxels, alpha=parts[-1].raster.alpha, missing=np.any(missing, axis=0) if missing else None
    )
    return replace(first, image=torch.from_numpy(voxels), raster=raster, notes=notes)


def _add_image_mask(raw: RawSample, image: File, file: File) -> RawSample:
    name, mask, size = file_name(image), read_mask(file), tuple(raw.image.shape[1:])
    if mask.values.shape != size:
        if mask.values.shape != size[::-1]:
            advice = "Check that they belong together, or resize the mask with nearest."
        elif raw.raster.orientation >= 5:
            advice = (
                "The picture's EXIF tag turns it upright, and the mask was drawn without that. Turn it too."
            )
        else:
            advice = "Its height and width are swapped: turn or transpose it."
        raise InputError(
            f"{mask.name}: The mask is {format_size(mask.values.shape)} (height × width), but {name} is "
            f"{format_size(size)}. {advice}"
        )
    notes = [*raw.notes, *_prefix_notes(file, mask.notes)]
    if raw.raster.orientation not in (1, mask.orientation):
        note = (
            f"{name}: It was turned upright by its EXIF tag, and its mask has no such tag. If the two do not "
            "line up, the mask was drawn on the picture as stored."
        )
        sizes_confirm = raw.raster.orientation >= 5 and size[0] != size[1]
        notes.append(note if sizes_confirm else ReadWarning(note))
    return replace(raw, mask=mask, notes=tuple(notes))


def _add_volume_mask(raw: RawSample, image: File, file: File) -> RawSample:
    name, volume, size = file_name(image), _read_reoriented(image, file), tuple(raw.image.shape[1:])
    mask = volume_to_raw_mask(volume, file_path(file))
    if mask.values.shape != size:
        is_permuted = sorted(mask.values.shape) == sorted(size)
        advice = "Its axes are in another order: transpose it" if is_permuted else "Resample it with nearest"
        raise InputError(
            f"{mask.name}: The mask is {format_size(mask.values.shape)}, but {name} is {format_size(size)}. "
            f"{advice}, or check that they belong together."
        )
    warnings = _check_alignment(raw.affine, volume.affine, size, name, file)
    return replace(raw, mask=mask, notes=(*warnings, *raw.notes, *_prefix_notes(file, mask.notes)))


def _check_alignment(
    affine: NumpyArray | None, other: NumpyArray | None, size: tuple[int, ...], first: File, file: File
) -> list[str]:
    """Returns a warning if the two affines put a corner of the volume in different places."""
    shift = 0.0 if affine is None or other is None else max_corner_shift(affine, other, size)
    if shift <= _TOLERANCE_IN_VOXELS:
        return []
    message = (
        f"{file_name(file)}: Its affine differs from that of {file_name(first)}, by up to {shift:.3g} "
        "voxels. They were laid on each other voxel by voxel. If they do not line up, resample it to the "
        "image's grid."
    )
    return [ReadWarning(message)]


def _prefix_notes(file: File, notes: Sequence[str]) -> tuple[str, ...]:
    return prefix_notes(file_name(file), notes) if notes else ()
