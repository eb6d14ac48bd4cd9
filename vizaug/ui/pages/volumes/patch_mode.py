"""3D patches: every box on the source, and one patch opened beneath it."""

from dataclasses import dataclass

import numpy as np
import streamlit as st
from numpy.typing import NDArray
from streamlit.delta_generator import DeltaGenerator
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.mps_lock import lock_each_call
from vizaug.core.text import pluralise
from vizaug.core.warp import Warp
from vizaug.patches.class_sampling import ClassPixelSampler
from vizaug.patches.validation import check_patch_memory
from vizaug.pipeline.controls import Choice, Flag, Number, Size
from vizaug.render.orthogonal_views import OrthogonalView, VisibleRegion
from vizaug.ui.controls import SEED_CONTROL, ControlGroup, ControlSpec, control_group, get_control_group
from vizaug.ui.pages.volumes import patching
from vizaug.ui.pages.volumes.steps import scaled_crop_size
from vizaug.ui.pages.volumes.views import (
    HIGHLIGHT_COLOUR,
    VolumePageState,
    box_shapes,
    show_views,
    slice_sliders,
)
from vizaug.ui.text import escape_markdown, show_errors
from vizaug.ui.viewer import Panel, PanelShape, gallery

_KEY = "volume-patches"
_RANDOM, _CLASSES, _GRID = "anywhere", "on the classes", "grid"
_THUMBNAILS = 12
_OPENING_SEED = 40  # the first patch lies well inside the bundled brain


@dataclass
class _Patches:
    """The (K, 3) first corners, and which patch is open."""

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
            patches = cached("patches", (state.source, controls.values), lambda: _place(state, controls))
        except InputError as error:
            st.warning(escape_markdown(str(error)))
        if patches is not None:
            count = len(patches.corners)
            st.caption(f"{pluralise(count, 'patch')}. Click a box or a thumbnail to open its patch.")
    _views(state, patches, controls)


def _settings(state: VolumePageState) -> dict[str, ControlSpec]:
    shape = state.source.size
    samplers = (_RANDOM, _GRID) if state.source.mask is None else (_CLASSES, _RANDOM, _GRID)
    size = Size("Along axes 0, 1 and 2, in voxels.", lengths=(3,), slider=(1, max(*shape, 8)), unit="")
    settings = {
        "sampler": ControlSpec(Choice("Where the patches fall.", samplers), samplers[0], label="place them"),
        "size": ControlSpec(size, scaled_crop_size(shape, 0.35), label="patch size"),
    }
    if (
        get_control_group(_KEY, settings | _sampler_settings(True) | _sampler_settings(False))["sampler"]
        == _GRID
    ):
        settings |= _sampler_settings(True)
    else:
        settings |= _sampler_settings(False)
    least = Flag("What overhangs the volume takes its least value, and not 0. In CT, 0 is water.")
    return settings | {"least": ControlSpec(least, True, label="pad with the minimum")}


def _sampler_settings(is_grid: bool) -> dict[str, ControlSpec]:
    if is_grid:
        overlap = Number("The share of a patch's side that its neighbour also holds.", 0, 0.9, step=0.05)
        return {"overlap": ControlSpec(overlap, 0.25)}
    count = Number("How many patches.", 1, 64, whole=True, step=1)
    return {"count": ControlSpec(count, 6), "seed": ControlSpec(SEED_CONTROL, _OPENING_SEED)}


def _place(state: VolumePageState, controls: ControlGroup) -> _Patches:
    source, size, cached = state.source, controls["size"], state.cache.cached
    corners: Tensor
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
    middle = _holding(patches, tuple(side // 2 for side in source.size))
    _open(state, patches, middle if controls["sampler"] == _GRID and middle is not None else 0)
    return patches


def _open(state: VolumePageState, patches: _Patches, number: int) -> None:
    patches.chosen = number
    state.crosshair.move_to([side // 2 for side in patches.size], patches.size, in_output=True)


def _holding(patches: _Patches, voxel: tuple[int, ...]) -> int | None:
    """Of the patches that hold a voxel, the one in which it lies deepest."""
    depths = np.abs((np.add(voxel, 0.5) - patches.corners) / patches.size - 0.5).max(1)
    return int(depths.argmin()) if depths.min() < 0.5 else None


@st.fragment
@lock_each_call()
@show_errors()
def _views(state: VolumePageState, patches: _Patches | None, controls: ControlGroup) -> None:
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
        reach = (patches.corners[crossing, None] + np.array([(0, 0, 0), size])).clip(0, source.size)
        ends = np.sort(view.to_screen(reach, source.size), axis=1)
        others = [
            PanelShape.box(pair.ravel().tolist(), str(number + 1), HIGHLIGHT_COLOUR, group=f"patch {number}")
            for number, pair in zip(crossing.tolist(), ends, strict=True)
            if number != patches.chosen
        ]
        names = (str(patches.chosen + 1), f"patch {patches.chosen}")
        return [*others, *box_shapes(box, source.size, view, index, *names)]

    def open_at(voxel: tuple[int, ...]) -> None:
        if (number := _holding(patches, voxel)) is not None:
            patches.chosen = number

    in_source, in_patch = state.crosshair.positions(warp)
    panels = [
        *state.row("Source", source, in_source, boxes),
        *state.row(f"Patch {patches.chosen + 1}", patch, in_patch),
    ]
    show_views(state, panels, warp, key="volume-patch-views", moving=moving, on_source_click=open_at)
    _thumbnails(state, patches, moving or state.window_level.moving)


def _thumbnails(state: VolumePageState, patches: _Patches, moving: bool) -> None:
    """The middle slice of the patches around the open one."""
    view, first = state.views[2], patches.chosen // _THUMBNAILS * _THUMBNAILS
    corners = patches.corners[first : first + _THUMBNAILS].tolist()
    aspect = view.aspect(state.orientation(state.source))

    def cut_all() -> list[Panel]:
        panels = []
        for number, corner in enumerate(corners, start=first):
            start, size = list(corner), list(patches.size)
            start[view.slice_axis] += size[view.slice_axis] // 2
            size[view.slice_axis] = 1
            middle = view.slice(
                patching.extract_patch(state.source, start, size, patches.fill), 0, state.window_level.channel
            )
            panels.append(Panel(f"Patch {number + 1}", middle, aspect=aspect, group=f"patch {number}"))
        return panels

    inputs = (state.source, corners, patches.size, patches.fill, state.window_level.channel)
    gallery(
        state.cache.cached("thumbnails", inputs, cut_all),
        key="volume-patch-gallery",
        columns=_THUMBNAILS,
        height=72,
        selected=patches.chosen - first,
        display=state.window_level.display,
        moving=moving,
        on_click=lambda place: _open(state, patches, first + place),
    )
