"""Three views of a volume as panels, and the viewer whose scrolling and clicks move the crosshair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp
from vizaug.pipeline.controls import Number
from vizaug.render.class_stats import class_id_map, class_name
from vizaug.render.display import describe_image, to_numpy
from vizaug.render.orthogonal_views import Orientation, OrthogonalView, VisibleRegion
from vizaug.ui.cache import ResultCache
from vizaug.ui.controls import ControlSpec, control_group, get_control_group
from vizaug.ui.pages.volumes.crosshair import Crosshair, CrosshairPosition
from vizaug.ui.pages.volumes.window import WindowLevel
from vizaug.ui.run_result import format_value
from vizaug.ui.viewer import Panel, PanelClick, PanelShape, ScrollEvent, viewer

HIGHLIGHT_COLOUR = "#ff4fd8"  # no tissue and none of the first classes has this colour
_MISSED = "#8b90a0"


@dataclass(frozen=True)
class VolumePageState:
    """What the page shows, whichever of its modes is open.

    Attributes:
        memory: Its `cached` serves this source alone.
        views: The source's. Everything made from it is hung the same way, so that a flip shows as one.
    """

    cache: ResultCache
    source: Sample
    is_oriented: bool
    views: tuple[OrthogonalView, ...]
    crosshair: Crosshair
    window_level: WindowLevel

    def orientation(self, volume: Sample) -> Orientation:
        return self.cache.cached(
            f"orientation {volume is self.source}",
            (volume, self.is_oriented),
            lambda: Orientation.from_affine(volume.affine, self.is_oriented),
        )

    def cut(self, slot: str, volume: Sample, view: OrthogonalView, index: int) -> Sample:
        """A slice. It stays the same object until it changes, and so is not sent again."""
        channel = (
            self.window_level.channel
            if self.window_level.channel is None or self.window_level.channel < len(volume.image)
            else 0
        )
        inputs = (view, index, channel)
        return self.cache.cached(slot, (volume, inputs), lambda: view.slice(volume, index, channel))

    def panel(
        self, title: str, slot: str, volume: Sample, view: OrthogonalView, index: int, **options: Any
    ) -> Panel:
        """One slice in true proportions, under its mask."""
        orientation = self.orientation(volume)
        usual: dict[str, Any] = {
            "show": "overlay" if self.window_level.shows_mask and volume.mask is not None else "picture",
            "space": slot,
            "edge_labels": view.edge_labels(orientation),
            "aspect": view.aspect(orientation),
            "display": self.window_level.display,
        }
        return Panel(title, self.cut(slot, volume, view, index), **usual | options)

    def row(
        self,
        name: str,
        volume: Sample,
        place: CrosshairPosition,
        shapes: Callable[[OrthogonalView, int], Sequence[PanelShape]] = lambda view, index: (),
    ) -> list[Panel]:
        """The three views through a voxel."""
        orientation, role = self.orientation(volume), "source" if volume is self.source else "made"
        captions = (
            self.cache.cached(f"{role} range", volume, lambda: describe_image(volume)),
            _grid_in_words(volume, orientation, self.orientation(self.source)),
            _voxel_in_words(volume, place, self.window_level.channel),
        )
        centre = [at + 0.5 for at in place.voxel]
        return [
            self.panel(
                f"{name} · {orientation.plane(view.slice_axis)} · slice {place.voxel[view.slice_axis]}",
                f"{role} {view.slice_axis}",
                volume,
                view,
                place.voxel[view.slice_axis],
                caption=caption,
                shapes=shapes(view, place.voxel[view.slice_axis]),
                crosshair=tuple(view.to_screen(centre, volume.size)) if place.is_inside else None,
                steps=True,
                clickable=True,
            )
            for view, caption in zip(self.views, captions, strict=True)
        ]


def box_shapes(
    footprint: VisibleRegion,
    size: Sequence[int],
    view: OrthogonalView,
    index: int,
    label: str = "",
    group: str | None = None,
) -> list[PanelShape]:
    """Where a slice cuts a footprint. If it does not, a grey box around where that lies."""
    section = footprint.section(view, index)
    if len(section) >= 3:
        return [PanelShape(section, label=label, group=group, selected=True)]
    corners = view.to_screen(footprint.bounds, size).ravel().tolist()
    return [PanelShape.box(corners, "in other slices", _MISSED)]


def slice_sliders(state: VolumePageState, warp: Warp) -> bool:
    """A slider over each view of the source. Tells whether one is being dragged."""
    size, orientation = state.source.size, state.orientation(state.source)
    voxel = state.crosshair.positions(warp)[0].voxel
    moving = False
    with st.container(key="slice-sliders", horizontal=True, wrap=False):
        for axis in (view.slice_axis for view in state.views):
            key = f"volume-slice-{axis}"
            number = Number("Or scroll over the view.", 0, size[axis] - 1, whole=True, step=1)

            def moved(axis: int = axis, key: str = key) -> None:
                now, index = list(state.crosshair.positions(warp)[0].voxel), get_control_group(key)["slice"]
                if now[axis] != index:  # a slider that comes to rest reports too
                    now[axis] = index
                    state.crosshair.move_to(now, size)

            get_control_group(key).set("slice", voxel[axis])
            settings = {"slice": ControlSpec(number, 0, label=f"{orientation.plane(axis)} slice")}
            with st.container():
                moving |= control_group(settings, key=key, on_change=moved).moving
    return moving


def show_views(
    state: VolumePageState,
    panels: Sequence[Panel],
    warp: Warp,
    *,
    key: str,
    moving: bool,
    on_source_click: Callable[[tuple[int, ...]], None] | None = None,
) -> None:
    """Shows the source's row, and the row of what `warp` makes of it, if the panels have one."""

    def locate(panel: int) -> tuple[OrthogonalView, list[int], tuple[int, ...], bool]:
        in_output = panel >= 3
        voxel = list(state.crosshair.positions(warp)[in_output].voxel)
        return state.views[panel % 3], voxel, warp.size if in_output else warp.source_size, in_output

    def stepped(step: ScrollEvent) -> None:
        view, voxel, size, in_output = locate(step.panel)
        voxel[view.slice_axis] += step.by
        state.crosshair.move_to(voxel, size, in_output)

    def clicked(click: PanelClick) -> None:
        view, voxel, size, in_output = locate(click.panel)
        target = view.voxel_at(click.x, click.y, voxel[view.slice_axis], size)
        state.crosshair.move_to(target, size, in_output)
        if on_source_click is not None and not in_output:
            on_source_click(target)

    viewer(
        panels,
        key=key,
        columns=3,
        moving=moving or state.window_level.moving,
        on_step=stepped,
        on_click=clicked,
    )


def _grid_in_words(volume: Sample, orientation: Orientation, source: Orientation) -> str:
    if volume.affine is None:
        return "No affine: voxels are shown as cubes, axes as stored"
    spacing = " × ".join(format_value(length) for length in orientation.spacing)
    if (
        orientation.code and orientation.code != source.code
    ):  # or swapped classes seem to be on the wrong side
        return f"Spacing {spacing} · {orientation.code}: letters moved with the voxels"
    axes = f"axes point {orientation.code}" if orientation.code else "no orientation: axes as stored"
    return f"Spacing {spacing} · {axes}"


def _voxel_in_words(volume: Sample, place: CrosshairPosition, channel: int | None) -> str:
    if not place.is_inside:
        return f"The crosshair is outside these {format_size(volume.size)} voxels"
    at: tuple[Any, ...] = (..., *(slice(index, index + 1) for index in place.voxel))
    voxel = volume._replace_unchecked(
        image=volume.image[at], mask=None if volume.mask is None else volume.mask[at]
    )
    values = to_numpy(voxel.image).ravel().tolist()
    shown = values[:3] if channel is None else values[channel : channel + 1] or values[:1]
    parts = [f"Voxel {format_value(place.voxel)}", ", ".join(_value(value) for value in shown)]
    if voxel.mask is not None:
        ids, ignore = class_id_map(voxel)
        parts.append("ignored" if ids.item() == ignore else class_name(volume, ids.item()))
    return " · ".join(parts)


def _value(value: float) -> str:
    return (f"{value:.4g}" if isinstance(value, float) else str(value)).replace("-", "−")
