"""The Crops view: two samplers side by side, and what thousands of their patches cover."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import percent, pluralise
from vizaug.render import MaskClassShare, background_id
from vizaug.render.display import preview_size, resize_nearest
from vizaug.views.controls import Controls
from vizaug.views.display import current_display
from vizaug.views.patches.coverage import CoverageCounter, FloatArray
from vizaug.views.patches.crop_settings import KEY, SAMPLER_IDS, SAMPLER_TITLES, crop_controls, make_sampler
from vizaug.views.patches.download import PatchRecords, patches_download
from vizaug.views.patches.notes import note
from vizaug.views.patches.samplers import Sampler
from vizaug.views.viewer import Gallery, HeatMap, Panel, PanelShape, Plot, Plots, Series, Viewer
from vizaug.views.widgets import Alert, Column, Part, Row, Text, Widgets
from vizaug.views.workspace import Workspace

_SHOWN_PATCHES = 6
_MAX_DOWNLOADED = 64
_HEAT_SIDE = 512
_MAX_BARS = 12
_COLOURS = {"picture": "#8a8f9e", "A": "#6d6af0", "B": "#f08c7a"}  # unlike the first class colours


class _CountBudget(NamedTuple):
    pixels: int
    draws: int
    seconds: float


_ROUGH, _FULL = _CountBudget(39_000, 200, 0.03), _CountBudget(8_000_000, 10**9, 3)


class _SamplerStats:
    """What one sampler covers. `heat` is the percentage of patches that contain each pixel."""

    def __init__(
        self, sample: Sample, sampler: Sampler, counter: CoverageCounter, draws: int, seconds: float
    ) -> None:
        self.sample, self.sampler, self.stride = sample, sampler, counter.stride
        self.footprints = sampler.footprints(sample, draws, seconds)
        coverage = counter.of(self.footprints)
        counts = resize_nearest(coverage.seen, preview_size(counter.size, _HEAT_SIDE))
        self.heat = counts * np.float32(100 / len(self.footprints))
        self.unseen = 1 - np.count_nonzero(coverage.seen) / coverage.seen.size
        self.class_shares, self.empty_fraction = coverage.class_shares, coverage.empty_fraction

    @cached_property
    def patches(self) -> list[Sample]:
        """The first few. They are extracted only once a drag has ended."""
        return [self.sampler.patch(self.sample, n) for n in range(min(len(self.footprints), _SHOWN_PATCHES))]


def crops_view(workspace: Workspace, sample: Sample, classes: list[MaskClassShare]) -> tuple[Part, Part]:
    """The controls and the pictures."""
    present = [entry for entry in classes if entry.share > 0]
    return Controls(crop_controls(workspace, sample.size, present)), _pictures(workspace, sample, present)


def _pictures(workspace: Workspace, sample: Sample, classes: list[MaskClassShare]) -> Widgets:
    titles = {side: f"{side}: {SAMPLER_TITLES[workspace.controls(KEY)[side]]}" for side in SAMPLER_IDS}
    results, panels = {}, {}
    for side in SAMPLER_IDS:
        try:
            results[side] = _sampler_stats(workspace, side, make_sampler(workspace, side, classes))
        except InputError as error:
            panels[side] = Panel(titles[side], message=str(error))
    peak = max((float(result.heat.max()) for result in results.values()), default=0)
    panels |= {side: _heat_panel(titles[side], side, result, peak) for side, result in results.items()}
    display = current_display(workspace, sample)
    yield Viewer("coverage", [panels[side] for side in SAMPLER_IDS], display=display)
    summaries = (
        _summary(workspace, side, results[side]) if side in results else [Text("")] for side in SAMPLER_IDS
    )
    yield Row((Column(summary, css="grow") for summary in summaries), css="top patches-columns")
    if classes:
        yield Plots(
            "class-shares", [_shares_plot(classes, results, background_id(sample.classes))], height=180
        )
    else:
        yield Text("With a mask, this view also counts the classes that each sampler sees.", style="caption")


def _sampler_stats(workspace: Workspace, side: str, sampler: Sampler) -> _SamplerStats:
    """The full count, or a rough one during a drag unless the full one is cached."""
    sample, draws = workspace.sample(), workspace.controls(KEY)["draws"]
    known: dict[object, _SamplerStats] = workspace.cached(f"patches: {side}", (sample, sampler, draws), dict)
    pixels, max_draws, seconds = budget = _ROUGH if workspace.moving and _FULL not in known else _FULL
    if budget not in known:
        counter = workspace.cached(f"patches: {budget}", sample, lambda: CoverageCounter(sample, pixels))
        known[budget] = _SamplerStats(sample, sampler, counter, min(draws, max_draws), seconds)
    return known[budget]


def _heat_panel(title: str, side: str, result: _SamplerStats, scale_end: float) -> Panel:
    shapes = [
        PanelShape(_corners(footprint), label=str(number), group=f"{side} {number}")
        for number, footprint in enumerate(result.footprints[:_SHOWN_PATCHES], start=1)
        if len(footprint)
    ]
    sampled = "" if result.stride == 1 else f" (one pixel in {result.stride**2} is counted)"
    patches, peak = pluralise(len(result.footprints), "patch"), percent(float(result.heat.max()) / 100)
    text = f"How often each pixel is seen: in up to {peak} of {patches}{sampled}"
    heat = HeatMap(result.heat, "% of patches", (0, scale_end))
    return Panel(title, result.sample, caption=text, shapes=shapes, objects=False, heat=heat, max_side=1024)


def _summary(workspace: Workspace, side: str, result: _SamplerStats) -> Widgets:
    lines = [f"{percent(result.unseen)} of the picture is never seen."]
    if result.empty_fraction is not None:
        lines.insert(0, f"{percent(result.empty_fraction)} of patches have no foreground.")
    count = min(len(result.footprints), _MAX_DOWNLOADED)
    label = f"{pluralise(count, 'patch')}, CSV"
    yield Row(note(*lines), patches_download(workspace, label, side, lambda: _patch_records(result, count)))
    yield Column(_thumbnails(workspace, side, result), key=f"thumbnails-{side}", frozen=workspace.moving)


def _thumbnails(workspace: Workspace, side: str, result: _SamplerStats) -> Widgets:
    try:
        patches = {f"{side} {number}": patch for number, patch in enumerate(result.patches, start=1)}
    except InputError as error:  # a step that only changes values has refused, so the counts still hold
        yield Alert("warning", str(error))
        return
    panels = [Panel(title, patch, objects=False, group=title) for title, patch in patches.items()]
    display = current_display(workspace, result.sample)
    yield Gallery(f"crops-{side}", panels, columns=_SHOWN_PATCHES, height=78, display=display)


def _shares_plot(classes: list[MaskClassShare], results: dict[str, _SamplerStats], background: int) -> Plot:
    shares = {"picture": {entry.id: entry.share for entry in classes}}
    shares |= {side: result.class_shares for side, result in results.items()}

    def prominence(entry: MaskClassShare) -> float:
        return max(by_id.get(entry.id, 0) for by_id in shares.values())

    shown = sorted(sorted(classes, key=prominence)[-_MAX_BARS:])
    series = []
    for name, by_id in shares.items():
        heights = [by_id.get(entry.id, 0) for entry in shown]
        legend = "in the picture" if name == "picture" else f"in the patches of {name}"
        labels = [percent(height) for height in heights]
        style: dict[str, Any] = {"colour": _COLOURS[name], "dashed": name == "B"}
        series.append(Series(range(len(shown)), heights, "bars", name=legend, labels=labels, **style))
    caption = "" if len(shown) == len(classes) else f"The {len(shown)} largest of {len(classes)} classes"
    title = "Each class's share"
    title += "".join(f" (foreground is all but {entry.name})" for entry in classes if entry.id == background)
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
