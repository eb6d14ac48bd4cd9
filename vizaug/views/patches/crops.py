"""The Crops view: two samplers side by side, and what thousands of their patches cover."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import streamlit as st
from numpy.typing import NDArray
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import percent, pluralise
from vizaug.render import MaskClassShare
from vizaug.render.display import DisplaySettings, preview_size, resize_nearest
from vizaug.views.controls import display_controls
from vizaug.views.patches.coverage import CoverageCounter, FloatArray, Footprints
from vizaug.views.patches.crop_settings import SAMPLER_IDS, SAMPLER_TITLES, crop_controls, make_sampler
from vizaug.views.patches.download import PatchRecords, patches_button
from vizaug.views.patches.notes import note_html
from vizaug.views.patches.samplers import Sampler
from vizaug.views.text import escape_markdown
from vizaug.views.viewer import HeatMap, Panel, PanelShape, Plot, Series, gallery, plots, viewer
from vizaug.views.workspace import Workspace

_SHOWN_PATCHES = 6
_MAX_DOWNLOADED = 64
_HEAT_SIDE = 512
_MAX_BARS = 12
_COLOURS = {"picture": "#8a8f9e", "A": "#6d6af0", "B": "#f08c7a"}  # unlike the first class colours


@dataclass(frozen=True)
class _CountBudget:
    draws: int
    pixels: int
    seconds: float


_AT_REST, _MOVING = _CountBudget(10**9, 8_000_000, 3), _CountBudget(200, 39_000, 0.03)


@dataclass(frozen=True, eq=False)
class _SamplerStats:
    """What one sampler covers. `heat` is the percentage of patches that contain each pixel."""

    sample: Sample
    sampler: Sampler
    footprints: Footprints
    heat: NDArray[np.float32]
    unseen: float
    stride: int
    class_shares: dict[int, float]
    empty_fraction: float | None

    @cached_property
    def patches(self) -> list[Sample]:
        """The first few patches. Extracted lazily, so that the heat maps are sent first."""
        return [
            self.sampler.patch(self.sample, index)
            for index in range(min(len(self.footprints), _SHOWN_PATCHES))
        ]


def crops_view(
    workspace: Workspace, sample: Sample, classes: list[MaskClassShare], settings_place: DeltaGenerator
) -> None:
    classes = [entry for entry in classes if entry.share > 0]
    with settings_place:
        controls = crop_controls(sample.size, classes)
        display = display_controls(sample)
    values, moving = controls.values, controls.moving
    results: dict[str, _SamplerStats] = {}
    problems: dict[str, str] = {}
    for side in SAMPLER_IDS:
        try:
            sampler = make_sampler(side, values, sample.size, classes, workspace.playground.recipe)
            results[side] = _sampler_stats(workspace, side, sample, sampler, values["draws"], moving)
        except InputError as error:
            problems[side] = str(error)
    peak = max((float(result.heat.max()) for result in results.values()), default=0)
    titles = {side: f"{side}: {SAMPLER_TITLES[values[side]]}" for side in SAMPLER_IDS}
    panels = [
        _heat_panel(title, side, results[side], peak)
        if side in results
        else Panel(title, message=problems[side])
        for side, title in titles.items()
    ]
    viewer(panels, key="coverage", moving=moving, display=display)

    for side, column in zip(SAMPLER_IDS, st.columns(len(SAMPLER_IDS)), strict=True):
        if (result := results.get(side)) is not None:
            with column:
                _show_summary(side, result)
                _show_patches(side, result, moving, display)
    if classes:
        plots([_shares_plot(classes, results)], key="class-shares", height=180)
    else:
        st.caption("With a mask, this view also counts the classes that each sampler sees.")


def _sampler_stats(
    workspace: Workspace, side: str, sample: Sample, sampler: Sampler, draws: int, moving: bool
) -> _SamplerStats:
    """The full count, or a rough one during a drag unless the full one is cached."""
    known: dict[_CountBudget, _SamplerStats] = workspace.cached(
        f"patches: {side}", (sample, sampler, draws), dict
    )
    budget = _MOVING if moving and _AT_REST not in known else _AT_REST
    if budget not in known:
        counter = workspace.cached(
            f"patches: counter {budget}", sample, lambda: CoverageCounter(sample, budget.pixels)
        )
        footprints = sampler.footprints(sample, min(draws, budget.draws), budget.seconds)
        coverage = counter.of(footprints)
        counts = resize_nearest(coverage.seen, preview_size(counter.size, _HEAT_SIDE))
        heat = counts * np.float32(100 / len(footprints))
        known[budget] = _SamplerStats(
            sample,
            sampler,
            footprints,
            heat,
            1 - np.count_nonzero(coverage.seen) / coverage.seen.size,
            counter.stride,
            coverage.class_shares,
            coverage.empty_fraction,
        )
    return known[budget]


def _heat_panel(title: str, side: str, result: _SamplerStats, scale_end: float) -> Panel:
    shapes = [
        PanelShape(_corners(footprint), label=str(number), group=f"{side} {number}")
        for number, footprint in enumerate(result.footprints[:_SHOWN_PATCHES], start=1)
        if len(footprint)
    ]
    sampled = "" if result.stride == 1 else f" (one pixel in {result.stride**2} is counted)"
    patches, peak = pluralise(len(result.footprints), "patch"), percent(float(result.heat.max()) / 100)
    caption = f"How often each pixel is seen: in up to {peak} of {patches}{sampled}"
    heat = HeatMap(result.heat, "% of patches", (0, scale_end))
    return Panel(
        title, result.sample, caption=caption, shapes=shapes, objects=False, heat=heat, max_side=1024
    )


def _show_summary(side: str, result: _SamplerStats) -> None:
    unseen = f"{percent(result.unseen)} of the picture is never seen."
    text = (unseen, "")
    if result.empty_fraction is not None:
        text = (f"{percent(result.empty_fraction)} of patches have no foreground.", unseen)
    count = min(len(result.footprints), _MAX_DOWNLOADED)
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.html(note_html(*text), width="stretch")
        label = f"{pluralise(count, 'patch')}, CSV"
        patches_button(label, result.sample.name, side, lambda: _patch_records(result, count))


def _show_patches(side: str, result: _SamplerStats, moving: bool, display: DisplaySettings) -> None:
    try:
        patches = [
            Panel(f"{side} {number}", patch, objects=False, group=f"{side} {number}")
            for number, patch in enumerate(result.patches, start=1)
        ]
    except InputError as error:  # a step of the recipe that only changes values
        st.warning(escape_markdown(str(error)))
    else:
        gallery(
            patches, key=f"crops-{side}", moving=moving, columns=_SHOWN_PATCHES, height=78, display=display
        )


def _shares_plot(classes: Sequence[MaskClassShare], results: Mapping[str, _SamplerStats]) -> Plot:
    shares = {"picture": {entry.id: entry.share for entry in classes}}
    shares |= {side: result.class_shares for side, result in results.items()}

    def prominence(entry: MaskClassShare) -> float:
        return max(by_id.get(entry.id, 0) for by_id in shares.values())

    shown = sorted(sorted(classes, key=prominence)[-_MAX_BARS:])
    series = []
    for name, by_id in shares.items():
        heights = [by_id.get(entry.id, 0) for entry in shown]
        legend = "in the picture" if name == "picture" else f"in the patches of {name}"
        labels, positions = [percent(height) for height in heights], range(len(shown))
        colour, dashed = _COLOURS[name], name == "B"
        series.append(
            Series(positions, heights, "bars", name=legend, colour=colour, labels=labels, dashed=dashed)
        )
    caption = "" if len(shown) == len(classes) else f"The {len(shown)} largest of {len(classes)} classes"
    background = next((f" (foreground is all but {entry.name})" for entry in classes if entry.id == 0), "")
    title = f"Each class's share{background}"
    ticks = dict(enumerate(entry.name for entry in shown))
    return Plot(title, series, caption=caption, x_ticks=ticks, percent=True)


def _corners(footprint: FloatArray) -> FloatArray:
    return footprint if footprint.ndim == 2 else footprint[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def _patch_records(result: _SamplerStats, count: int) -> PatchRecords:
    for index in range(count):
        corners = _corners(result.footprints[index]).round(3)
        ends = [f"{end:.10g}" for end in (*corners.min(0), *corners.max(0))] if len(corners) else [""] * 4
        record: dict[str, object] = dict(zip(("x0", "y0", "x1", "y1"), ends, strict=True))
        record["outline"] = " ".join(f"{value:.10g}" for value in corners.ravel())
        yield result.sampler.patch(result.sample, index), record
