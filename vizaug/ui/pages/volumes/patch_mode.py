"""3D patches: every box on the source, and one patch opened beneath it."""

from dataclasses import dataclass

import numpy as np
import streamlit as st
from numpy.typing import NDArray
from streamlit.delta_generator import DeltaGenerator
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.mps_lock import locking_each_call
from vizaug.core.warp import Warp
from vizaug.core.wording import counted
from vizaug.patches.arguments import check_patches
from vizaug.patches.classes import ClassPixels
from vizaug.pipeline.controls import Choice, Flag, Number, Size
from vizaug.render.volumes import Footprint, View
from vizaug.ui.controls import SEED, Setting, Strip, controls, strip_of
from vizaug.ui.pages.volumes import patching
from vizaug.ui.pages.volumes.steps import part_of
from vizaug.ui.pages.volumes.views import MARK, Stage, box_shapes, show_views, slice_sliders
from vizaug.ui.text import escape, failures_as_messages
from vizaug.ui.viewer import Panel, Shape, gallery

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


def patch_mode(stage: Stage, controls_place: DeltaGenerator) -> None:
    settings, remember = _settings(stage), stage.memory.remember
    patches = None
    with controls_place:
        strip = controls(settings, key=_KEY)
        try:
            patches = remember("patches", (stage.source, strip.values), lambda: _place(stage, strip))
        except InputError as error:
            st.warning(escape(str(error)))
        if patches is not None:
            count = len(patches.corners)
            st.caption(f"{counted(count, 'patch')}. Click a box or a thumbnail to open its patch.")
    _views(stage, patches, strip)


def _settings(stage: Stage) -> dict[str, Setting]:
    shape = stage.source.size
    samplers = (_RANDOM, _GRID) if stage.source.mask is None else (_CLASSES, _RANDOM, _GRID)
    size = Size("Along axes 0, 1 and 2, in voxels.", lengths=(3,), slider=(1, max(*shape, 8)), unit="")
    settings = {
        "sampler": Setting(Choice("Where the patches fall.", samplers), samplers[0], label="place them"),
        "size": Setting(size, part_of(shape, 0.35), label="patch size"),
    }
    if strip_of(_KEY, settings | _sampler_settings(True) | _sampler_settings(False))["sampler"] == _GRID:
        settings |= _sampler_settings(True)
    else:
        settings |= _sampler_settings(False)
    least = Flag("What overhangs the volume takes its least value, and not 0. In CT, 0 is water.")
    return settings | {"least": Setting(least, True, label="pad with the minimum")}


def _sampler_settings(is_grid: bool) -> dict[str, Setting]:
    if is_grid:
        overlap = Number("The share of a patch's side that its neighbour also holds.", 0, 0.9, step=0.05)
        return {"overlap": Setting(overlap, 0.25)}
    count = Number("How many patches.", 1, 64, whole=True, step=1)
    return {"count": Setting(count, 6), "seed": Setting(SEED, _OPENING_SEED)}


def _place(stage: Stage, strip: Strip) -> _Patches:
    source, size, remember = stage.source, strip["size"], stage.memory.remember
    corners: Tensor
    if strip["sampler"] == _GRID:
        corners = patching.grid_corners(source.size, size, strip["overlap"])
        check_patches(len(corners), size, source.image[None])
    else:
        check_patches(strip["count"], size, source.image[None])
        if strip["sampler"] == _CLASSES:
            pixels = remember("classes", source, lambda: ClassPixels(source))
            corners = patching.class_corners(pixels, size, strip["count"], strip["seed"])
        else:
            corners = patching.random_corners(source.size, size, strip["count"], strip["seed"])
    fill = remember("least", source, lambda: patching.least_value(source)) if strip["least"] else 0
    patches = _Patches(corners.numpy(), size, fill, 0)
    middle = _holding(patches, tuple(side // 2 for side in source.size))
    _open(stage, patches, middle if strip["sampler"] == _GRID and middle is not None else 0)
    return patches


def _open(stage: Stage, patches: _Patches, number: int) -> None:
    patches.chosen = number
    stage.crosshair.put([side // 2 for side in patches.size], patches.size, in_output=True)


def _holding(patches: _Patches, voxel: tuple[int, ...]) -> int | None:
    """Of the patches that hold a voxel, the one in which it lies deepest."""
    depths = np.abs((np.add(voxel, 0.5) - patches.corners) / patches.size - 0.5).max(1)
    return int(depths.argmin()) if depths.min() < 0.5 else None


@st.fragment
@locking_each_call()
@failures_as_messages()
def _views(stage: Stage, patches: _Patches | None, strip: Strip) -> None:
    source, remember = stage.source, stage.memory.remember
    if patches is None:
        whole = Warp(source.size)
        moving = slice_sliders(stage, whole)
        panels = stage.row("Source", source, stage.crosshair.places(whole)[0])
        show_views(stage, panels, whole, key="volume-patch-views", moving=moving)
        return
    corner, size = patches.corners[patches.chosen].tolist(), patches.size
    warp = patching.patch_warp(source, corner, size)
    inputs = (source, corner, size, patches.fill)
    patch = remember("patch", inputs, lambda: patching.cut_patch(*inputs))
    box = remember("patch box", inputs, lambda: Footprint(warp))
    moving = slice_sliders(stage, warp) or strip.moving

    def boxes(view: View, index: int) -> list[Shape]:
        depths = index - patches.corners[:, view.across]
        crossing = np.flatnonzero((depths >= 0) & (depths < size[view.across]))
        reach = (patches.corners[crossing, None] + np.array([(0, 0, 0), size])).clip(0, source.size)
        ends = np.sort(view.to_screen(reach, source.size), axis=1)
        others = [
            Shape.box(pair.ravel().tolist(), str(number + 1), MARK, group=f"patch {number}")
            for number, pair in zip(crossing.tolist(), ends, strict=True)
            if number != patches.chosen
        ]
        names = (str(patches.chosen + 1), f"patch {patches.chosen}")
        return [*others, *box_shapes(box, source.size, view, index, *names)]

    def open_at(voxel: tuple[int, ...]) -> None:
        if (number := _holding(patches, voxel)) is not None:
            patches.chosen = number

    in_source, in_patch = stage.crosshair.places(warp)
    panels = [
        *stage.row("Source", source, in_source, boxes),
        *stage.row(f"Patch {patches.chosen + 1}", patch, in_patch),
    ]
    show_views(stage, panels, warp, key="volume-patch-views", moving=moving, on_source_click=open_at)
    _thumbnails(stage, patches, moving or stage.look.moving)


def _thumbnails(stage: Stage, patches: _Patches, moving: bool) -> None:
    """The middle slice of the patches around the open one."""
    view, first = stage.views[2], patches.chosen // _THUMBNAILS * _THUMBNAILS
    corners = patches.corners[first : first + _THUMBNAILS].tolist()
    aspect = view.aspect(stage.orientation(stage.source))

    def cut_all() -> list[Panel]:
        panels = []
        for number, corner in enumerate(corners, start=first):
            start, size = list(corner), list(patches.size)
            start[view.across] += size[view.across] // 2
            size[view.across] = 1
            middle = view.slice(
                patching.cut_patch(stage.source, start, size, patches.fill), 0, stage.look.channel
            )
            panels.append(Panel(f"Patch {number + 1}", middle, aspect=aspect, group=f"patch {number}"))
        return panels

    inputs = (stage.source, corners, patches.size, patches.fill, stage.look.channel)
    gallery(
        stage.memory.remember("thumbnails", inputs, cut_all),
        key="volume-patch-gallery",
        columns=_THUMBNAILS,
        height=72,
        selected=patches.chosen - first,
        display=stage.look.display,
        moving=moving,
        on_click=lambda place: _open(stage, patches, first + place),
    )
