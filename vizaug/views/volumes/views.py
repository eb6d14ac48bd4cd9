"""Three views of a volume as panels, and the viewer whose scrolling and clicks move the crosshair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp
from vizaug.pipeline.controls import Number
from vizaug.render.class_stats import class_id_map, class_name
from vizaug.render.display import describe_image, to_numpy
from vizaug.render.orthogonal_views import Orientation, OrthogonalView, VisibleRegion
from vizaug.views.cache import ResultCache
from vizaug.views.controls import Controls, ControlSpec
from vizaug.views.run_result import format_value
from vizaug.views.viewer import Panel, PanelClick, PanelShape, ScrollEvent, Viewer
from vizaug.views.volumes.crosshair import Crosshair, CrosshairPosition, Voxel
from vizaug.views.volumes.window import WindowLevel
from vizaug.views.widgets import Row, Widgets
from vizaug.views.workspace import Workspace

HIGHLIGHT_COLOUR = "#ff4fd8"  # no tissue and none of the first classes has this colour
_OFF_SLICE_COLOUR = "#8b90a0"
_MASK_OPACITY = 0.2  # labels often cover all of the anatomy, which must stay readable

ShapesInSlice = Callable[[OrthogonalView, int], Sequence[PanelShape]]


@dataclass(frozen=True)
class VolumeViews:
    """The open volume and how it is shown: what all modes of the page share in one frame.

    Attributes:
        cache: Holds results for this source only.
        views: The source's three views. Outputs use the same ones, so that a flip is visible.
    """

    workspace: Workspace
    cache: ResultCache
    source: Sample
    is_oriented: bool
    views: tuple[OrthogonalView, ...]
    crosshair: Crosshair
    window: WindowLevel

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
        orientation, channel = self.orientation(volume), self.window.channel
        if channel is not None and channel >= len(volume.image):
            channel = 0
        # Cached, since the viewer does not send the same object again.
        inputs = (volume, view, index, channel)
        picture = self.cache.cached(slot, inputs, lambda: view.slice(volume, index, channel))
        defaults: dict[str, Any] = {
            "show": "overlay" if self.window.shows_mask and volume.mask is not None else "picture",
            "space": slot,
            "edge_labels": view.edge_labels(orientation),
            "aspect": view.aspect(orientation),
            "display": self.window.display,
        }
        return Panel(title, picture, **defaults | options)

    def row(
        self,
        name: str,
        volume: Sample,
        position: CrosshairPosition,
        shapes: ShapesInSlice | None = None,
        **options: Any,
    ) -> list[Panel]:
        """The three views through a voxel. The `options` are a `Panel`'s."""
        orientation, role = self.orientation(volume), "source" if volume is self.source else "made"
        captions = (
            self.cache.cached(f"{role} range", volume, lambda: describe_image(volume)),
            _describe_grid(volume, orientation, self.orientation(self.source)),
            _describe_voxel(volume, position, self.window.channel),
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
                **options,
            )
            for view, caption in zip(self.views, captions, strict=True)
        ]


def box_shapes(region: VisibleRegion, view: OrthogonalView, index: int, **options: Any) -> list[PanelShape]:
    """The outline of a region in a slice, or a grey bounding box if the slice misses the region."""
    section = region.section(view, index)
    if len(section) >= 3:
        return [PanelShape(section, selected=True, **options)]
    corners = view.to_screen(region.bounds, region.source_size).ravel().tolist()
    return [PanelShape.box(corners, "in other slices", _OFF_SLICE_COLOUR)]


def linked_views(
    volume: VolumeViews,
    key: str,
    warp: Warp,
    shapes: ShapesInSlice | None = None,
    output_row: Callable[[CrosshairPosition], list[Panel]] = lambda _: [],
    on_source_click: Callable[[Voxel], None] = lambda _: None,
) -> Widgets:
    """Slice sliders, the source's three views with their `shapes`, and the views of what `warp` makes."""
    crosshair = volume.crosshair

    def locate(panel: int) -> tuple[OrthogonalView, list[int], tuple[int, ...], bool]:
        in_output = panel >= 3
        voxel = list(crosshair.positions(warp)[in_output].voxel)
        return volume.views[panel % 3], voxel, warp.size if in_output else warp.source_size, in_output

    def on_scroll(step: ScrollEvent) -> None:
        view, voxel, size, in_output = locate(step.panel)
        voxel[view.slice_axis] += step.by
        crosshair.move_to(voxel, size, in_output)

    def on_click(click: PanelClick) -> None:
        view, voxel, size, in_output = locate(click.panel)
        target = view.voxel_at(click.x, click.y, voxel[view.slice_axis], size)
        crosshair.move_to(target, size, in_output)
        if not in_output:
            on_source_click(target)

    def slider(axis: int) -> Controls:
        number = Number("Or scroll over the view.", 0, warp.source_size[axis] - 1, whole=True, step=1)
        spec = ControlSpec(number, 0, label=f"{volume.orientation(volume.source).plane(axis)} slice")
        group = volume.workspace.controls(f"volume-slice-{axis}", {"slice": spec})
        group.set("slice", in_source.voxel[axis])
        return Controls(
            group, on_change=lambda _: crosshair.go_to_slice(warp, axis, group["slice"]), css="grow"
        )

    in_source, in_output = crosshair.positions(warp)
    yield Row((slider(view.slice_axis) for view in volume.views), css="slice-sliders top")
    panels = volume.row("Source", volume.source, in_source, shapes) + output_row(in_output)
    yield Viewer(key, panels, columns=3, opacity=_MASK_OPACITY, on_step=on_scroll, on_click=on_click)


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
