"""A picture or volume with its mask as stored, checked against each other."""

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
from vizaug.io.notes import ReadWarning, filter_warnings, prefix_notes
from vizaug.io.raster import NumpyArray, Raster, Volume
from vizaug.io.source import File, file_name, file_path, prefix_errors
from vizaug.io.volumes import is_volume_file, read_raw_volume, read_voxel_grid, volume_to_tensor
from vizaug.io.voxel_grids import max_corner_shift, reorient

# Headers hold float32, and tools round them further.
_SLACK_IN_VOXELS = 0.05


@dataclass(frozen=True, eq=False)
class RawSample:
    """What the files hold, before any meaning is given to the mask. See `Loaded` for the attributes."""

    image: Tensor
    raster: Raster
    affine: Tensor | None = None
    is_oriented: bool = False
    mask: RawMask | None = None
    mask_affine: Tensor | None = None
    notes: tuple[str, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return filter_warnings(self.notes)

    def infer_value_range(self) -> tuple[float, float]:
        return infer_value_range(self.raster)


def read_raw_sample(
    channels: Sequence[File], mask: File | None = None, *, expect_2d: bool = False
) -> RawSample:
    """Reads one image, or several files that are its channels.

    With `expect_2d`, an axis that the file does not name holds bands, and not slices.
    """
    is_volume = not expect_2d and is_volume_file(channels[0])
    try:
        return _read(channels, mask, is_volume)
    except InputError:
        # Three unnamed axes may be bands or slices, and then the mask's shape decides.
        if mask is not None or expect_2d:
            with contextlib.suppress(InputError):
                return _read(channels, mask, not is_volume)
        raise


def read_any_mask(file: File, image: File | None = None) -> RawMask:
    """A picture's or a volume's mask. Of `image`, only the header is read, for its orientation."""
    if is_volume_file(file):
        return volume_to_raw_mask(_oriented_like(image, file), file_path(file))
    return read_mask(file)


def _read(channels: Sequence[File], mask: File | None, is_volume: bool) -> RawSample:
    add_mask = _with_volume_mask if is_volume else _with_picture_mask
    scene = _volume(channels[0]) if is_volume else _picture(channels[0])
    if channels[1:]:
        check_allocation(len(channels) * scene.image.nbytes, f"{file_path(channels[0])} with its channels")
        others = [_volume(file, channels[0]) if is_volume else _picture(file) for file in channels[1:]]
        scene = _stacked([scene, *others], channels)
    return scene if mask is None else add_mask(scene, channels[0], mask)


def _picture(file: File) -> RawSample:
    raster = read_raster(file)
    with prefix_errors(file_path(file)):
        return RawSample(raster_to_tensor(raster), raster, notes=_named(file, raster.notes))


def _oriented_like(reference: File | None, file: File) -> Volume:
    volume = read_raw_volume(file)
    grid = read_voxel_grid(reference) if reference is not None and volume.is_oriented else None
    return volume if grid is None else reorient(volume, grid)


def _volume(file: File, reference: File | None = None) -> RawSample:
    volume = _oriented_like(reference, file)
    image = volume_to_tensor(volume)
    affine = None if volume.affine is None else torch.from_numpy(volume.affine)
    raster = Raster(image.numpy(), alpha=volume.alpha)
    return RawSample(image, raster, affine, volume.is_oriented, notes=_named(file, volume.notes))


def _stacked(scenes: list[RawSample], files: Sequence[File]) -> RawSample:
    first, size = scenes[0], tuple(scenes[0].image.shape[1:])
    doubts = []
    for scene, file in zip(scenes, files, strict=True):
        if scene.image.shape[1:] != size:
            raise InputError(
                f"{file_path(file)}: This channel is {format_size(tuple(scene.image.shape[1:]))}, but "
                f"{file_name(files[0])} is {format_size(size)}. Resample them to one grid."
            )
        if first.affine is not None and scene.affine is not None:
            doubts += _misalignment(first.affine.numpy(), scene.affine.numpy(), size, files[0], file)
    voxels = np.concatenate([scene.image.numpy() for scene in scenes])
    notes = (*doubts, *(note for scene in scenes for note in scene.notes))
    raster = Raster(voxels, alpha=scenes[-1].raster.alpha)
    return replace(first, image=torch.from_numpy(voxels), raster=raster, notes=notes)


def _with_picture_mask(scene: RawSample, image: File, file: File) -> RawSample:
    name, mask, size = file_name(image), read_mask(file), tuple(scene.image.shape[1:])
    if mask.values.shape != size:
        if mask.values.shape != size[::-1]:
            way_out = "Check that they belong together, or resize the mask with nearest."
        elif scene.raster.orientation >= 5:
            way_out = (
                "The picture's EXIF tag turns it upright, and the mask was drawn without that. Turn it too."
            )
        else:
            way_out = "Its height and width are swapped: turn or transpose it."
        raise InputError(
            f"{mask.name}: The mask is {format_size(mask.values.shape)} (height × width), but {name} is "
            f"{format_size(size)}. {way_out}"
        )
    notes = [*scene.notes, *_named(file, mask.notes)]
    if scene.raster.orientation not in (1, mask.orientation):
        note = (
            f"{name}: It was turned upright by its EXIF tag, and its mask has no such tag. If the two do not "
            "line up, the mask was drawn on the picture as stored."
        )
        sizes_would_tell = scene.raster.orientation >= 5 and size[0] != size[1]
        notes.append(note if sizes_would_tell else ReadWarning(note))
    return replace(scene, mask=mask, notes=tuple(notes))


def _with_volume_mask(scene: RawSample, image: File, file: File) -> RawSample:
    name, volume, size = file_name(image), _oriented_like(image, file), tuple(scene.image.shape[1:])
    mask = volume_to_raw_mask(volume, file_path(file))
    if mask.values.shape != size:
        is_permuted = sorted(mask.values.shape) == sorted(size)
        way_out = "Its axes are in another order: transpose it" if is_permuted else "Resample it with nearest"
        raise InputError(
            f"{mask.name}: The mask is {format_size(mask.values.shape)}, but {name} is {format_size(size)}. "
            f"{way_out}, or check that they belong together."
        )
    scene = replace(scene, mask=mask, notes=(*scene.notes, *_named(file, mask.notes)))
    if scene.affine is None or volume.affine is None:
        return scene
    if doubts := _misalignment(scene.affine.numpy(), volume.affine, size, name, file):
        return replace(scene, mask_affine=torch.from_numpy(volume.affine), notes=(*doubts, *scene.notes))
    return scene


def _misalignment(
    affine: NumpyArray, other: NumpyArray, size: tuple[int, ...], first: File, file: File
) -> list[str]:
    """A warning, if the two affines put some corner of the volume in different places."""
    shift = max_corner_shift(affine, other, size)
    if shift <= _SLACK_IN_VOXELS:
        return []
    return [
        ReadWarning(
            f"{file_name(file)}: Its affine differs from that of {file_name(first)}, by up to {shift:.3g} "
            "voxels. They were laid on each other voxel by voxel. If they do not line up, resample it to the "
            "image's grid."
        )
    ]


def _named(file: File, notes: Sequence[str]) -> tuple[str, ...]:
    return prefix_notes(file_name(file), notes)
