"""The "Step by step" tab: one real run of any library's pipeline."""

from dataclasses import replace

import torch

from vizaug.auditing.replay import DrawReplay, replay_draw
from vizaug.auditing.report import Report
from vizaug.core.sample import Sample
from vizaug.render import DisplaySettings, class_id_map, describe_image, middle_slice
from vizaug.render.display import resize_nearest
from vizaug.views.audit.state import AuditPageState
from vizaug.views.audit.targets import AuditTarget
from vizaug.views.choices import toggle
from vizaug.views.controls import Controls
from vizaug.views.display import current_display
from vizaug.views.text import quote_backticks
from vizaug.views.viewer import Gallery, Panel, PanelShape, Viewer, thumbnail
from vizaug.views.widgets import Column, Row, Text, Toggle, Widgets
from vizaug.views.workspace import Workspace


def step_by_step_tab(state: AuditPageState, report: Report) -> Widgets:
    workspace, target, seed = state.workspace, state.target, state.viewed_draw["seed"]
    sample, masks = workspace.store.sample(), mask_toggle(workspace)
    display = current_display(workspace, sample)
    yield Row(
        Controls(state.viewed_draw),
        masks if report.steps else None,
        Text(
            "One real run on the open sample. For another library, a probe recovers the outline.",
            style="caption",
        ),
    )
    inputs = (target.pipeline, sample, seed)
    run = workspace.cached(
        "audit run", inputs, lambda: replay_draw(target.pipeline, state.data, state.index, seed)
    )
    yield Viewer("audit-run", _source_and_output(run), display=display)

    def steps() -> Widgets:
        panels = workspace.cached("audit tab", (inputs, display), lambda: _step_panels(run, target, display))
        yield Gallery("audit-steps", with_masks(panels, masks.value), height=150, wraps=False)

    no_steps = Text("This pipeline has no steps to look between.", style="caption")
    yield Column(steps() if report.steps else no_steps, frozen=workspace.moving)


def mask_toggle(workspace: Workspace) -> Toggle:
    """A switch for masks on thumbnails, which would otherwise hide changes of colour."""
    return toggle(workspace, "audit-masks", "Masks")


def with_masks(panels: list[Panel], is_on: bool) -> list[Panel]:
    return [
        replace(it, show="overlay") if is_on and getattr(it.sample, "mask", None) is not None else it
        for it in panels
    ]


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
