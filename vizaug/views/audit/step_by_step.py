"""The "Step by step" tab: one real run of any library's pipeline."""

from dataclasses import replace
from typing import Literal

import streamlit as st
import torch

from vizaug.auditing.replay import DrawReplay
from vizaug.auditing.report import Report
from vizaug.core.sample import Sample
from vizaug.render import DisplaySettings, class_id_map, describe_image, middle_slice
from vizaug.render.display import resize_nearest
from vizaug.views.audit.job import trace_run
from vizaug.views.audit.state import VIEWED_SEED_KEY, AuditPageState
from vizaug.views.audit.targets import AuditTarget
from vizaug.views.controls import current_display
from vizaug.views.controls.group import MAX_SEED
from vizaug.views.text import quote_backticks
from vizaug.views.viewer import Panel, PanelShape, gallery, thumbnail, viewer

ThumbnailMode = Literal["picture", "overlay"]


def step_by_step_tab(state: AuditPageState, report: Report) -> None:
    target, sample = state.target, state.workspace.store.sample()
    display = current_display(sample)
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.markdown("Seed", width="content")
        seed = st.number_input(
            "Seed of this draw",
            0,
            MAX_SEED,
            key=VIEWED_SEED_KEY,
            width=160,
            label_visibility="collapsed",
            persist_state="session",
        )
        show = mask_toggle() if report.steps else "picture"
        st.caption("One real run on the open sample. For another library, a probe recovers the outline.")

    def make_panels() -> tuple[list[Panel], list[Panel]]:
        run = trace_run(target.pipeline, state.data, state.index, seed)
        return _source_and_output(run), _step_panels(run, target, display)

    ends, steps = state.workspace.cached("audit tab", (target.pipeline, sample, seed, display), make_panels)
    viewer(ends, key="audit-run", display=display)
    if report.steps:
        steps = [set_thumbnail_mode(show, panel) for panel in steps]
        gallery(steps, key="audit-steps", height=150, wraps=False)
    else:
        st.caption("This pipeline has no steps to look between.")


def mask_toggle() -> ThumbnailMode:
    """Shows a switch for masks on thumbnails, which would otherwise hide changes of colour."""
    return "overlay" if st.toggle("Masks", key="audit-masks", persist_state="session") else "picture"


def set_thumbnail_mode(show: ThumbnailMode, panel: Panel) -> Panel:
    return panel if panel.sample is None or panel.sample.mask is None else replace(panel, show=show)


def thumbnail_panel(title: str, sample: Sample, caption: str, display: DisplaySettings) -> Panel:
    """A thumbnail with its mask. It keeps no large tensor alive."""
    small = thumbnail(sample, display)
    if sample.mask is not None:
        ids, ignore = class_id_map(middle_slice(sample))
        mask = torch.tensor(resize_nearest(ids, (small.size[0], small.size[1])))
        small = small.replace(mask=mask, ignore=ignore, classes=sample.classes)
    return Panel(title, small, caption=caption)


def _source_and_output(run: DrawReplay) -> list[Panel]:
    failure = quote_backticks(run.failure or "")
    if run.outline is None:
        is_volume = len(run.source.size) == 3
        caption = "Each volume shows its own middle slice" if is_volume else "No outline could be recovered"
        source = Panel("Source", run.source, caption=caption, space="source")
    else:
        source = Panel("Source", run.source, shapes=[PanelShape(run.outline, "spotlight")], space="source")
    return [
        source,
        Panel("Output", run.output, message=failure, space="output"),
        Panel("Mask", run.output, show="overlay", objects=False, message="There is no mask.", space="output"),
    ]


def _step_panels(run: DrawReplay, target: AuditTarget, display: DisplaySettings) -> list[Panel]:
    stages = [
        ("Before the steps", run.source),
        *((target.step_title(name), sample) for name, sample in run.steps),
    ]
    panels = [
        thumbnail_panel(title, sample, describe_image(sample).replace(" · ", "\n"), display)
        for title, sample in stages
    ]
    if run.failed_step is not None:
        panels.append(Panel(target.step_title(run.failed_step), message="It fails here."))
    return panels
