"""The tabs under the panels. Only the open one is computed."""

import streamlit as st

from vizaug.core.errors import format_size
from vizaug.core.mps_lock import lock_each_call
from vizaug.pipeline.trace import StepTrace
from vizaug.render import DisplaySettings
from vizaug.render.figures import histogram_figure
from vizaug.views.controls import current_display
from vizaug.views.controls.inbox import crowd_pause_ms
from vizaug.views.layout import open_tab
from vizaug.views.playground.compare import compare_tab
from vizaug.views.playground.draws import draws_tab
from vizaug.views.playground.export import export_tab
from vizaug.views.playground.speed import speed_tab
from vizaug.views.playground.sweep import SweepParameter, list_parameters
from vizaug.views.playground.thumbnails import drop_unused_labels, reuse_thumbnails, run_thumbnail
from vizaug.views.progress import DelayedProgress
from vizaug.views.recipe import Recipe, parent_paths
from vizaug.views.run_result import RunResult, describe_params, run_recipe
from vizaug.views.viewer import Panel, gallery, thumbnail
from vizaug.views.workspace import Workspace, current_workspace

_QUICK_S = 0.25


@st.fragment(key="tabs")
@lock_each_call()
def show_tabs() -> None:
    contents = {
        "Steps": _steps_tab,
        "Draws": draws_tab,
        "Sweep": _sweep_tab,
        "Compare": compare_tab,
        "Histogram": _histogram_tab,
        "Speed": speed_tab,
        "Export": export_tab,
    }
    with open_tab(list(contents), key="tab") as title:
        contents[title](current_workspace())


def updates_during_drag(workspace: Workspace) -> bool:
    """Whether the open tab is updated in every frame of a drag. Only Draws is, while it is fast enough."""
    is_open = st.session_state.get("tab") == "Draws"
    return is_open and workspace.cache.cpu_seconds("tab") < _QUICK_S and not crowd_pause_ms()


def _steps_tab(workspace: Workspace) -> None:
    recipe, sample, seed = inputs = workspace.run_inputs()
    display = current_display(sample)
    source = workspace.cached("source thumbnail", (sample, display), lambda: thumbnail(sample, display))

    def after_each_step() -> list[Panel]:
        start = sample if workspace.run_result().failure else drop_unused_labels(sample, recipe)
        panels = step_panels(recipe, run_recipe(recipe, start, seed, keep_steps=True), display)
        return reuse_thumbnails(workspace.cached("step thumbnails", sample, list), panels)

    panels = [
        Panel("Before the steps", source, caption=format_size(sample.size)),
        *workspace.cached("tab", ("steps", inputs, display), after_each_step),
    ]
    gallery(panels, key="steps", height=120, wraps=False)


def step_panels(recipe: Recipe, run_result: RunResult, display: DisplaySettings) -> list[Panel]:
    """The picture after each step, in the order of execution. A parent is shown by the children it ran."""
    traces = [trace for trace in run_result.run.steps if trace.key in recipe.paths]
    parents = {parent for trace in traces for parent in parent_paths(trace.key)}

    def caption(trace: StepTrace) -> str:
        within = [f"in {recipe.title(parent)}" for parent in parent_paths(trace.key)[-1:]]
        return "\n".join([*within, describe_params(trace, "\n", recipe.title)])

    panels = [
        Panel(recipe.title(trace.key), thumbnail(trace.output, display), caption=caption(trace))
        for trace in traces
        if trace.output is not None and trace.key not in parents
    ]
    if run_result.failure is not None:
        panels.append(Panel(recipe.title(run_result.failed_path), message=run_result.failure.reason))
    return panels


def _sweep_tab(workspace: Workspace) -> None:
    recipe, sample, seed = inputs = workspace.run_inputs()
    display = current_display(sample)
    choices = {parameter.title: parameter for parameter in list_parameters(recipe)}
    if not choices:
        st.caption("Nothing to sweep. Add a step that has a slider or a choice, or switch one on.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        title = st.selectbox(
            "Parameter to sweep",
            list(choices),
            key="swept",
            width=320,
            label_visibility="collapsed",
            persist_state="session",
        )
        st.caption("One parameter across its range. The seed and every other draw stay as they are.")

    progress = DelayedProgress("values")

    def sweep(parameter: SweepParameter) -> list[Panel]:
        return [
            Panel(label, message=variant)
            if isinstance(variant, str)
            else run_thumbnail(label, variant, sample, seed, display)
            for label, variant in progress.over(list(parameter.variants(recipe)))
        ]

    panels = workspace.cached("tab", ("sweep", inputs, title, display), lambda: sweep(choices[title]))
    gallery(panels, key="sweep", columns=7, height=128)


def _histogram_tab(workspace: Workspace) -> None:
    run = workspace.run_result().run
    text_colour = "#c4c7d4" if st.context.theme.type == "dark" else "#5b5f70"
    figure = histogram_figure({"Source": run.source, "Output": run.output}, text_colour=text_colour)
    st.pyplot(figure, alt="Histograms", width=1100)  # any wider, and its type would outgrow the page's
