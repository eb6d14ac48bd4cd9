"""The Step by step tab: one run of any pipeline, as it really goes."""

from dataclasses import replace
from typing import Literal

import streamlit as st
import torch

from vizaug.auditing.findings import Report
from vizaug.auditing.viewing import View
from vizaug.core.sample import Sample
from vizaug.render import Display, class_ids, describe, flat
from vizaug.render.display import shrink_nearest
from vizaug.ui.controls import current_display
from vizaug.ui.controls.strip import LARGEST_SEED
from vizaug.ui.pages.audit.job import viewed
from vizaug.ui.pages.audit.subjects import Subject
from vizaug.ui.pages.audit.visit import VIEWED_SEED, Visit
from vizaug.ui.text import plain
from vizaug.ui.viewer import Panel, Shape, gallery, thumbnail, viewer

Show = Literal["picture", "overlay"]


def step_by_step_tab(visit: Visit, report: Report) -> None:
    subject, sample = visit.subject, visit.workspace.shelf.sample()
    display = current_display(sample)
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.markdown("Seed", width="content")
        seed = st.number_input(
            "Seed of this draw",
            0,
            LARGEST_SEED,
            key=VIEWED_SEED,
            width=160,
            label_visibility="collapsed",
            persist_state="session",
        )
        show = mask_switch() if report.steps else "picture"
        st.caption("One real run on the open sample. For another library, a probe recovers the outline.")

    def made() -> tuple[list[Panel], list[Panel]]:
        run = viewed(subject.pipeline, visit.data, visit.index, seed)
        return _ends(run), _steps(run, subject, display)

    ends, steps = visit.workspace.remember("audit tab", (subject.pipeline, sample, seed, display), made)
    viewer(ends, key="audit-run", display=display)
    if report.steps:
        steps = [shown_as(show, panel) for panel in steps]
        gallery(steps, key="audit-steps", height=150, wraps=False)
    else:
        st.caption("This pipeline has no steps to look between.")


def mask_switch() -> Show:
    """How to show thumbnails: a mask hides what was done to the colours."""
    return "overlay" if st.toggle("Masks", key="audit-masks", persist_state="session") else "picture"


def shown_as(show: Show, panel: Panel) -> Panel:
    return panel if panel.sample is None or panel.sample.mask is None else replace(panel, show=show)


def small_panel(title: str, sample: Sample, caption: str, display: Display) -> Panel:
    """A thumbnail with its mask. It keeps no large tensor alive."""
    small = thumbnail(sample, display)
    if sample.mask is None:
        return Panel(title, small, caption=caption)
    ids, ignore = class_ids(flat(sample))
    mask = torch.tensor(shrink_nearest(ids, (small.size[0], small.size[1])))
    small = small.replace(mask=mask, ignore=ignore, classes=sample.classes)
    return Panel(title, small, caption=caption)


def _ends(run: View) -> list[Panel]:
    failure = plain(run.failure or "")
    if run.outline is None:
        is_volume = len(run.source.size) == 3
        caption = "Each volume shows its own middle slice" if is_volume else "No outline could be recovered"
        source = Panel("Source", run.source, caption=caption, space="source")
    else:
        source = Panel("Source", run.source, shapes=[Shape(run.outline, "spotlight")], space="source")
    return [
        source,
        Panel("Output", run.output, message=failure, space="output"),
        Panel("Mask", run.output, show="overlay", objects=False, message="There is no mask.", space="output"),
    ]


def _steps(run: View, subject: Subject, display: Display) -> list[Panel]:
    stages = [
        ("Before the steps", run.source),
        *((subject.step_title(name), each) for name, each in run.steps),
    ]
    panels = [
        small_panel(title, each, describe(each).replace(" · ", "\n"), display) for title, each in stages
    ]
    if run.failed_step is not None:
        panels.append(Panel(subject.step_title(run.failed_step), message="It fails here."))
    return panels
