"""The Patches mode: every patch's box on the source, and the selected patch below."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vizaug.core.errors import InputError
from vizaug.core.text import pluralise
from vizaug.core.warp import Warp
from vizaug.patches.class_sampling import ClassPixelSampler
from vizaug.patches.validation import check_patch_memory
from vizaug.pipeline.controls import Choice, Flag, Number, Size
from vizaug.render.orthogonal_views import OrthogonalView, VisibleRegion
from vizaug.views.controls import SEED_CONTROL, ControlGroup, Controls, ControlSpec
from vizaug.views.viewer import Gallery, Panel, PanelShape
from vizaug.views.volumes import patching
from vizaug.views.volumes.crosshair import Voxel
from vizaug.views.volumes.steps import scaled_crop_size
from vizaug.views.volumes.views import HIGHLIGHT_COLOUR, VolumeViews, box_shapes, linked_views
from vizaug.views.widgets import Alert, Column, Text, Widget, Widgets

_RANDOM, _CLASSES, _GRID = "anywhere", "on the classes", "grid"
_THUMBNAILS = 12
_OVERLAP = Number("The share of a patch's side that its neighbour also holds.", 0, 0.9, step=0.05)
_GRID_SETTINGS = {"overlap": ControlSpec(_OVERLAP, 0.25)}
_RANDOM_SETTINGS = {
    "count": ControlSpec(Number("How many patches.", 1, 64, whole=True, step=1), 6),
    "seed": ControlSpec(SEED_CONTROL, 40),  # with 40, the first patch lies well inside the bundled brain
}


@dataclass
class _ChosenPatch:
    index: int = 0


@dataclass(frozen=True, eq=False)
class _Patches:
    """`corners` is (K, 3), each patch's first voxel. `fill` is their value outside the volume."""

    corners: NDArray[np.int64]
    size: tuple[int, ...]
    fill: float

    def index_at(self, voxel: Voxel, default: int) -> int:
        """The patch that contains a voxel most centrally, or `default` if none contains it."""
        depths = np.abs((np.add(voxel, 0.5) - self.corners) / self.size - 0.5).max(1)
        return int(depths.argmin()) if depths.min() < 0.5 else default


def patch_mode(volume: VolumeViews, controls: list[Widget]) -> Widgets:
    source, group = volume.source, _control_group(volume)
    controls.append(Controls(group))
    try:
        patches = volume.cache.cached("patches", group.values, lambda: _place_patches(volume, group))
    except InputError as error:
        controls.append(Alert("warning", str(error)))
        yield from linked_views(volume, "volume-patch-views", Warp(source.size))
        return
    count = pluralise(len(patches.corners), "patch")
    controls.append(Text(f"{count}. Click a box or a thumbnail to open its patch.", style="caption"))
    if volume.crosshair.centred_for != (placement := (patches.corners.tobytes(), patches.size)):
        volume.crosshair.centred_for = placement
        middle = patches.index_at(tuple(side // 2 for side in source.size), 0)
        _open_patch(volume, patches, middle if group["sampler"] == _GRID else 0)
    chosen = volume.workspace.state(_ChosenPatch)
    yield from _rows(volume, patches, chosen)
    yield Column(_thumbnails(volume, patches, chosen.index), frozen=volume.workspace.moving)


def _control_group(volume: VolumeViews) -> ControlGroup:
    shape = volume.source.size
    samplers = (_RANDOM, _GRID) if volume.source.mask is None else (_CLASSES, _RANDOM, _GRID)
    size = Size("Along axes 0, 1 and 2, in voxels.", lengths=(3,), slider=(1, max(*shape, 8)), unit="")
    settings = {
        "sampler": ControlSpec(Choice("Where the patches fall.", samplers), samplers[0], label="place them"),
        "size": ControlSpec(size, scaled_crop_size(shape, 0.35), label="patch size"),
    }
    group = volume.workspace.controls("volume-patches", settings)
    settings |= _GRID_SETTINGS if group["sampler"] == _GRID else _RANDOM_SETTINGS
    least = Flag("What overhangs the volume takes its least value, and not 0. In CT, 0 is water.")
    group.settings = settings | {"least": ControlSpec(least, True, label="pad with the minimum")}
    return group


def _place_patches(volume: VolumeViews, group: ControlGroup) -> _Patches:
    source, size, cached = volume.source, group["size"], volume.cache.cached
    if group["sampler"] == _GRID:
        corners = patching.grid_corners(source.size, size, group["overlap"])
    elif group["sampler"] == _CLASSES:
        pixels = cached("classes", source, lambda: ClassPixelSampler(source))
        corners = patching.class_corners(pixels, size, group["count"], group["seed"])
    else:
        corners = patching.random_corners(source.size, size, group["count"], group["seed"])
    check_patch_memory(len(corners), size, source.image[None])
    fill = cached("least", source, lambda: patching.finite_min(source)) if group["least"] else 0
    return _Patches(corners.numpy(), size, fill)


def _open_patch(volume: VolumeViews, patches: _Patches, index: int) -> None:
    volume.workspace.state(_ChosenPatch).index = index
    volume.crosshair.move_to([side // 2 for side in patches.size], patches.size, in_output=True)


def _rows(volume: VolumeViews, patches: _Patches, chosen: _ChosenPatch) -> Widgets:
    source, corner, size = volume.source, patches.corners[chosen.index].tolist(), patches.size
    inputs = (source, corner, size, patches.fill)
    patch = volume.cache.cached("patch", inputs, lambda: patching.extract_patch(*inputs))
    warp = patching.patch_warp(source, corner, size)
    region = VisibleRegion(warp)

    def boxes(view: OrthogonalView, index: int) -> list[PanelShape]:
        depths = index - patches.corners[:, view.slice_axis]
        crossing = np.flatnonzero((depths >= 0) & (depths < size[view.slice_axis]))
        extents = (patches.corners[crossing, None] + np.array([(0, 0, 0), size])).clip(0, source.size)
        ends = np.sort(view.to_screen(extents, source.size), axis=1)
        others = [
            PanelShape.box(pair.ravel().tolist(), str(number + 1), HIGHLIGHT_COLOUR, group=f"patch {number}")
            for number, pair in zip(crossing.tolist(), ends, strict=True)
            if number != chosen.index
        ]
        own = box_shapes(region, view, index, label=str(chosen.index + 1), group=f"patch {chosen.index}")
        return others + own

    def choose_at(voxel: Voxel) -> None:
        chosen.index = patches.index_at(voxel, chosen.index)

    row = functools.partial(volume.row, f"Patch {chosen.index + 1}", patch)
    return linked_views(volume, "volume-patch-views", warp, boxes, row, choose_at)


def _thumbnails(volume: VolumeViews, patches: _Patches, chosen: int) -> Widgets:
    """The middle slices of the chosen patch and its neighbours in the list."""
    view, channel, first = volume.views[2], volume.window.channel, chosen // _THUMBNAILS * _THUMBNAILS
    numbers = range(len(patches.corners))[first : first + _THUMBNAILS]
    aspect = view.aspect(volume.orientation(volume.source))

    def thumbnail(number: int) -> Panel:
        start, size = patches.corners[number].tolist(), list(patches.size)
        start[view.slice_axis] += size[view.slice_axis] // 2
        size[view.slice_axis] = 1
        middle = view.slice(patching.extract_patch(volume.source, start, size, patches.fill), 0, channel)
        return Panel(f"Patch {number + 1}", middle, aspect=aspect, group=f"patch {number}")

    yield Gallery(
        "volume-patch-gallery",
        volume.cache.cached("thumbnails", (patches, first, channel), lambda: list(map(thumbnail, numbers))),
        columns=_THUMBNAILS,
        height=72,
        selected=chosen - first,
        display=volume.window.display,
        on_click=lambda click: _open_patch(volume, patches, numbers[click.panel]),
    )
