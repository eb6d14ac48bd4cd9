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
from vizaug.views.cache import ResultCache
from vizaug.views.controls import ControlSpec, control_group, get_control_group
from vizaug.views.run_result import format_value
from vizaug.views.viewer import Panel, PanelClick, PanelShape, ScrollEvent, viewer
from vizaug.views.volumes.crosshair import Crosshair, CrosshairPosition
from vizaug.views.volumes.window import WindowLevel

HIGHLIGHT_COLOUR = "#ff4fd8"  # no tissue and none of the first classes has this colour
_OFF_SLICE_COLOUR = "#8b90a0"


@dataclass(frozen=True)
class VolumePageState:
    """What all modes of the page share in one run.

    Attributes:
        cache: Holds results for this source only.
        views: The source's three views. Outputs use the same ones, so that a flip is visible.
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

    def panel(
        self, title: str, slot: str, volume: Sample, view: OrthogonalView, index: int, **options: Any
    ) -> Panel:
        """A panel of one slice in true proportions, with its mask on top if that is switched on."""
        orientation, channel = self.orientation(volume), self.window_level.channel
        if channel is not None and channel >= len(volume.image):
            channel = 0
        # Cached, since the viewer does not send the same object again.
        inputs = (volume, view, index, channel)
        picture = self.cache.cached(slot, inputs, lambda: view.slice(volume, index, channel))
        defaults: dict[str, Any] = {
            "show": "overlay" if self.window_level.shows_mask and volume.mask is not None else "picture",
            "space": slot,
            "edge_labels": view.edge_labels(orientation),
            "aspect": view.aspect(orientation),
            "display": self.window_level.display,
        }
        return Panel(title, picture, **defaults | options)

    def row(
        self,
        name: str,
        volume: Sample,
        position: CrosshairPosition,
        shapes: Callable[[OrthogonalView, int], Sequence[PanelShape]] | None = None,
    ) -> list[Panel]:
        """The three views through a voxel."""
        orientation, role = self.orientation(volume), "source" if volume is self.source else "made"
        captions = (
            self.cache.cached(f"{role} range", volume, lambda: describe_image(volume)),
            _describe_grid(volume, orientation, self.orientation(self.source)),
            _describe_voxel(volume, position, self.window_level.channel),
        )
        centre = [at + 0.5 for at in position.voxel]
        return [
            self.panel(
                f"{name} · {orientation.plane(view.slice_axis)} · slice {position.voxel[view.slice_axis]}",
                f"{role} {view.slice_axis}",
                volume,
                view,
                position.voxel[view.slice_axis],
                caption=caption,
                shapes=shapes(view, position.voxel[view.slice_axis]) if shapes else (),
                crosshair=tuple(view.to_screen(centre, volume.size)) if position.is_inside else None,
                steps=True,
                clickable=True,
            )
            for view, caption in zip(self.views, captions, strict=True)
        ]


def box_shapes(
    region: VisibleRegion,
    size: Sequence[int],
    view: OrthogonalView,
    index: int,
    label: str = "",
    group: str | None = None,
) -> list[PanelShape]:
    """The outline of a region in a slice, or a grey bounding box if the slice misses the region."""
    section = region.section(view, index)
    if len(section) >= 3:
        return [PanelShape(section, label=label, group=group, selected=True)]
    corners = view.to_screen(region.bounds, size).ravel().tolist()
    return [PanelShape.box(corners, "in other slices", _OFF_SLICE_COLOUR)]


def slice_sliders(state: VolumePageState, warp: Warp) -> bool:
    """Shows a slice slider above each view of the source. Returns whether one is being dragged."""
    size, orientation = state.source.size, state.orientation(state.source)
    voxel = state.crosshair.positions(warp)[0].voxel
    moving = False
    with st.container(key="slice-sliders", horizontal=True, wrap=False):
        for axis in (view.slice_axis for view in state.views):
            key = f"volume-slice-{axis}"
            number = Number("Or scroll over the view.", 0, size[axis] - 1, whole=True, step=1)

            def on_slide(axis: int = axis, key: str = key) -> None:
                current = list(state.crosshair.positions(warp)[0].voxel)
                index = get_control_group(key)["slice"]
                if current[axis] != index:  # a slider also reports when it is released
                    current[axis] = index
                    state.crosshair.move_to(current, size)

            get_control_group(key).set("slice", voxel[axis])
            settings = {"slice": ControlSpec(number, 0, label=f"{orientation.plane(axis)} slice")}
            with st.container():
                moving |= control_group(settings, key=key, on_change=on_slide).moving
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

    def on_scroll(step: ScrollEvent) -> None:
        view, voxel, size, in_output = locate(step.panel)
        voxel[view.slice_axis] += step.by
        state.crosshair.move_to(voxel, size, in_output)

    def on_click(click: PanelClick) -> None:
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
        on_step=on_scroll,
        on_click=on_click,
    )


def _describe_grid(volume: Sample, orientation: Orientation, source: Orientation) -> str:
    if volume.affine is None:
        return "No affine: voxels are shown as cubes, axes as stored"
    spacing = " × ".join(format_value(length) for length in orientation.spacing)
    # Without this note, swapped classes would seem to be on the wrong side.
    if orientation.code and orientation.code != source.code:
        return f"Spacing {spacing} · {orientation.code}: letters moved with the voxels"
    axes = f"axes point {orientation.code}" if orientation.code else "no orientation: axes as stored"
    return f"Spacing {spacing} · {axes}"


def _describe_voxel(volume: Sample, position: CrosshairPosition, channel: int | None) -> str:
    if not position.is_inside:
        return f"The crosshair is outside these {format_size(volume.size)} voxels"
    at: tuple[Any, ...] = (..., *(slice(index, index + 1) for index in position.voxel))
    voxel = volume._replace_unchecked(
        image=volume.image[at], mask=None if volume.mask is None else volume.mask[at]
    )
    values = to_numpy(voxel.image).ravel().tolist()
    shown = values[:3] if channel is None else values[channel : channel + 1] or values[:1]
    parts = [f"Voxel {format_value(position.voxel)}", ", ".join(_format_voxel(value) for value in shown)]
    if voxel.mask is not None:
        ids, ignore = class_id_map(voxel)
        parts.append("ignored" if ids.item() == ignore else class_name(volume, ids.item()))
    return " · ".join(parts)


def _format_voxel(value: float) -> str:
    return (f"{value:.4g}" if isinstance(value, float) else str(value)).replace("-", "−")
