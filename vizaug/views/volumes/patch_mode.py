"""The Patches mode: every patch's box on the source, and the selected patch below."""

from dataclasses import dataclass

import numpy as np
import streamlit as st
from numpy.typing import NDArray
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.errors import InputError
from vizaug.core.text import pluralise
from vizaug.core.warp import Warp
from vizaug.patches.class_sampling import ClassPixelSampler
from vizaug.patches.validation import check_patch_memory
from vizaug.pipeline.controls import Choice, Flag, Number, Size
from vizaug.render.orthogonal_views import OrthogonalView, VisibleRegion
from vizaug.views.controls import SEED_CONTROL, ControlGroup, ControlSpec, control_group, get_control_group
from vizaug.views.layout import page_fragment
from vizaug.views.text import escape_markdown
from vizaug.views.viewer import Panel, PanelShape, gallery
from vizaug.views.volumes import patching
from vizaug.views.volumes.steps import scaled_crop_size
from vizaug.views.volumes.views import (
    HIGHLIGHT_COLOUR,
    VolumePageState,
    box_shapes,
    show_views,
    slice_sliders,
)

_KEY = "volume-patches"
_RANDOM, _CLASSES, _GRID = "anywhere", "on the classes", "grid"
_THUMBNAILS = 12
_OVERLAP = Number("The share of a patch's side that its neighbour also holds.", 0, 0.9, step=0.05)
_GRID_SETTINGS = {"overlap": ControlSpec(_OVERLAP, 0.25)}
_RANDOM_SETTINGS = {
    "count": ControlSpec(Number("How many patches.", 1, 64, whole=True, step=1), 6),
    "seed": ControlSpec(SEED_CONTROL, 40),  # with 40, the first patch lies well inside the bundled brain
}


@dataclass
class _Patches:
    """`corners` is (K, 3), each patch's first voxel. `chosen` is the index of the selected patch."""

    corners: NDArray[np.int64]
    size: tuple[int, ...]
    fill: float
    chosen: int


def patch_mode(state: VolumePageState, controls_place: DeltaGenerator) -> None:
    settings, cached = _settings(state), state.cache.cached
    patches = None
    with controls_place:
        controls = control_group(settings, key=_KEY)
        try:
            patches = cached(
                "patches", (state.source, controls.values), lambda: _place_patches(state, controls)
            )
        except InputError as error:
            st.warning(escape_markdown(str(error)))
        if patches is not None:
            count = len(patches.corners)
            st.caption(f"{pluralise(count, 'patch')}. Click a box or a thumbnail to open its patch.")
    _show_rows(state, patches, controls)


def _settings(state: VolumePageState) -> dict[str, ControlSpec]:
    shape = state.source.size
    samplers = (_RANDOM, _GRID) if state.source.mask is None else (_CLASSES, _RANDOM, _GRID)
    size = Size("Along axes 0, 1 and 2, in voxels.", lengths=(3,), slider=(1, max(*shape, 8)), unit="")
    settings = {
        "sampler": ControlSpec(Choice("Where the patches fall.", samplers), samplers[0], label="place them"),
        "size": ControlSpec(size, scaled_crop_size(shape, 0.35), label="patch size"),
    }
    sampler = get_control_group(_KEY, settings | _GRID_SETTINGS | _RANDOM_SETTINGS)["sampler"]
    settings |= _GRID_SETTINGS if sampler == _GRID else _RANDOM_SETTINGS
    least = Flag("What overhangs the volume takes its least value, and not 0. In CT, 0 is water.")
    return settings | {"least": ControlSpec(least, True, label="pad with the minimum")}


def _place_patches(state: VolumePageState, controls: ControlGroup) -> _Patches:
    source, size, cached = state.source, controls["size"], state.cache.cached
    if controls["sampler"] == _GRID:
        corners = patching.grid_corners(source.size, size, controls["overlap"])
        check_patch_memory(len(corners), size, source.image[None])
    else:
        check_patch_memory(controls["count"], size, source.image[None])
        if controls["sampler"] == _CLASSES:
            pixels = cached("classes", source, lambda: ClassPixelSampler(source))
            corners = patching.class_corners(pixels, size, controls["count"], controls["seed"])
        else:
            corners = patching.random_corners(source.size, size, controls["count"], controls["seed"])
    fill = cached("least", source, lambda: patching.finite_min(source)) if controls["least"] else 0
    patches = _Patches(corners.numpy(), size, fill, 0)
    middle = _patch_at(patches, tuple(side // 2 for side in source.size))
    _select_patch(state, patches, middle if controls["sampler"] == _GRID and middle is not None else 0)
    return patches


def _select_patch(state: VolumePageState, patches: _Patches, number: int) -> None:
    patches.chosen = number
    state.crosshair.move_to([side // 2 for side in patches.size], patches.size, in_output=True)


def _patch_at(patches: _Patches, voxel: tuple[int, ...]) -> int | None:
    """The index of the patch that contains a voxel most centrally, or None if none contains it."""
    depths = np.abs((np.add(voxel, 0.5) - patches.corners) / patches.size - 0.5).max(1)
    return int(depths.argmin()) if depths.min() < 0.5 else None


@page_fragment
def _show_rows(state: VolumePageState, patches: _Patches | None, controls: ControlGroup) -> None:
    source, cached = state.source, state.cache.cached
    if patches is None:
        whole = Warp(source.size)
        moving = slice_sliders(state, whole)
        panels = state.row("Source", source, state.crosshair.positions(whole)[0])
        show_views(state, panels, whole, key="volume-patch-views", moving=moving)
        return
    corner, size = patches.corners[patches.chosen].tolist(), patches.size
    warp = patching.patch_warp(source, corner, size)
    inputs = (source, corner, size, patches.fill)
    patch = cached("patch", inputs, lambda: patching.extract_patch(*inputs))
    box = cached("patch box", inputs, lambda: VisibleRegion(warp))
    moving = slice_sliders(state, warp) or controls.moving

    def boxes(view: OrthogonalView, index: int) -> list[PanelShape]:
        depths = index - patches.corners[:, view.slice_axis]
        crossing = np.flatnonzero((depths >= 0) & (depths < size[view.slice_axis]))
        extents = (patches.corners[crossing, None] + np.array([(0, 0, 0), size])).clip(0, source.size)
        ends = np.sort(view.to_screen(extents, source.size), axis=1)
        others = [
            PanelShape.box(pair.ravel().tolist(), str(number + 1), HIGHLIGHT_COLOUR, group=f"patch {number}")
            for number, pair in zip(crossing.tolist(), ends, strict=True)
            if number != patches.chosen
        ]
        names = (str(patches.chosen + 1), f"patch {patches.chosen}")
        return [*others, *box_shapes(box, source.size, view, index, *names)]

    def select_at(voxel: tuple[int, ...]) -> None:
        if (number := _patch_at(patches, voxel)) is not None:
            patches.chosen = number

    in_source, in_patch = state.crosshair.positions(warp)
    panels = [
        *state.row("Source", source, in_source, boxes),
        *state.row(f"Patch {patches.chosen + 1}", patch, in_patch),
    ]
    show_views(state, panels, warp, key="volume-patch-views", moving=moving, on_source_click=select_at)
    _show_thumbnails(state, patches, moving or state.window_level.moving)


def _show_thumbnails(state: VolumePageState, patches: _Patches, moving: bool) -> None:
    """Shows the middle slices of the selected patch and its neighbours in the list."""
    view, first = state.views[2], patches.chosen // _THUMBNAILS * _THUMBNAILS
    corners = patches.corners[first : first + _THUMBNAILS].tolist()
    aspect = view.aspect(state.orientation(state.source))

    def make_panels() -> list[Panel]:
        panels = []
        for number, corner in enumerate(corners, start=first):
            start, size = list(corner), list(patches.size)
            start[view.slice_axis] += size[view.slice_axis] // 2
            size[view.slice_axis] = 1
            slab = patching.extract_patch(state.source, start, size, patches.fill)
            middle = view.slice(slab, 0, state.window_level.channel)
            panels.append(Panel(f"Patch {number + 1}", middle, aspect=aspect, group=f"patch {number}"))
        return panels

    inputs = (state.source, corners, patches.size, patches.fill, state.window_level.channel)
    gallery(
        state.cache.cached("thumbnails", inputs, make_panels),
        key="volume-patch-gallery",
        columns=_THUMBNAILS,
        height=72,
        selected=patches.chosen - first,
        display=state.window_level.display,
        moving=moving,
        on_click=lambda place: _select_patch(state, patches, first + place),
    )
