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
from vizaug.io.grids import corner_shift, reoriented
from vizaug.io.images import fitting_range, image_tensor
from vizaug.io.masks.stored import StoredMask, read_mask, stored_volume_mask
from vizaug.io.notes import Doubt, doubts_among, named
from vizaug.io.raster import Pixels, Raster, Volume
from vizaug.io.source import File, file_name, file_path, naming
from vizaug.io.volumes import holds_volume, read_grid, read_stored_volume, volume_tensor

# Headers hold float32, and tools round them further.
_SLACK_IN_VOXELS = 0.05


@dataclass(frozen=True, eq=False)
class Scene:
    """What the files hold, before any meaning is given to the mask. See `Loaded` for the attributes."""

    image: Tensor
    raster: Raster
    affine: Tensor | None = None
    is_oriented: bool = False
    mask: StoredMask | None = None
    mask_affine: Tensor | None = None
    notes: tuple[str, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return doubts_among(self.notes)

    def fitting_range(self) -> tuple[float, float]:
        return fitting_range(self.raster)


def read_scene(channels: Sequence[File], mask: File | None = None, *, expect_picture: bool = False) -> Scene:
    """Reads one image, or several files that are its channels.

    With `expect_picture`, an axis that the file does not name holds bands, and not slices.
    """
    is_volume = not expect_picture and holds_volume(channels[0])
    try:
        return _read(channels, mask, is_volume)
    except InputError:
        # Three unnamed axes may be bands or slices, and then the mask's shape decides.
        if mask is not None or expect_picture:
            with contextlib.suppress(InputError):
                return _read(channels, mask, not is_volume)
        raise


def read_any_mask(file: File, image: File | None = None) -> StoredMask:
    """A picture's or a volume's mask. Of `image`, only the header is read, for its orientation."""
    if holds_volume(file):
        return stored_volume_mask(_oriented_like(image, file), file_path(file))
    return read_mask(file)


def _read(channels: Sequence[File], mask: File | None, is_volume: bool) -> Scene:
    add_mask = _with_volume_mask if is_volume else _with_picture_mask
    scene = _volume(channels[0]) if is_volume else _picture(channels[0])
    if channels[1:]:
        check_allocation(len(channels) * scene.image.nbytes, f"{file_path(channels[0])} with its channels")
        others = [_volume(file, channels[0]) if is_volume else _picture(file) for file in channels[1:]]
        scene = _stacked([scene, *others], channels)
    return scene if mask is None else add_mask(scene, channels[0], mask)


def _picture(file: File) -> Scene:
    raster = read_raster(file)
    with naming(file_path(file)):
        return Scene(image_tensor(raster), raster, notes=_named(file, raster.notes))


def _oriented_like(reference: File | None, file: File) -> Volume:
    volume = read_stored_volume(file)
    grid = read_grid(reference) if reference is not None and volume.is_oriented else None
    return volume if grid is None else reoriented(volume, grid)


def _volume(file: File, reference: File | None = None) -> Scene:
    volume = _oriented_like(reference, file)
    image = volume_tensor(volume)
    affine = None if volume.affine is None else torch.from_numpy(volume.affine)
    raster = Raster(image.numpy(), alpha=volume.alpha)
    return Scene(image, raster, affine, volume.is_oriented, notes=_named(file, volume.notes))


def _stacked(scenes: list[Scene], files: Sequence[File]) -> Scene:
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


def _with_picture_mask(scene: Scene, image: File, file: File) -> Scene:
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
        notes.append(note if sizes_would_tell else Doubt(note))
    return replace(scene, mask=mask, notes=tuple(notes))


def _with_volume_mask(scene: Scene, image: File, file: File) -> Scene:
    name, volume, size = file_name(image), _oriented_like(image, file), tuple(scene.image.shape[1:])
    mask = stored_volume_mask(volume, file_path(file))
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


def _misalignment(affine: Pixels, other: Pixels, size: tuple[int, ...], first: File, file: File) -> list[str]:
    """A warning, if the two affines put some corner of the volume in different places."""
    shift = corner_shift(affine, other, size)
    if shift <= _SLACK_IN_VOXELS:
        return []
    return [
        Doubt(
            f"{file_name(file)}: Its affine differs from that of {file_name(first)}, by up to {shift:.3g} "
            "voxels. They were laid on each other voxel by voxel. If they do not line up, resample it to the "
            "image's grid."
        )
    ]


def _named(file: File, notes: Sequence[str]) -> tuple[str, ...]:
    return named(file_name(file), notes)
