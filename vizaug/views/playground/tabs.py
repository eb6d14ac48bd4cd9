"""The tabs under the panels. Only the open one is computed."""

from vizaug.core.errors import format_size
from vizaug.pipeline.trace import StepTrace
from vizaug.render import DisplaySettings
from vizaug.views.choices import tabs
from vizaug.views.display import current_display
from vizaug.views.playground.compare import compare_tab
from vizaug.views.playground.draws import draws_tab
from vizaug.views.playground.export import export_tab
from vizaug.views.playground.histogram import histogram_tab
from vizaug.views.playground.speed import speed_tab
from vizaug.views.playground.sweep import sweep_tab
from vizaug.views.recipe import Recipe, parent_paths
from vizaug.views.run_result import RunResult, describe_params, run_recipe
from vizaug.views.viewer import Gallery, Panel, thumbnail
from vizaug.views.widgets import Widgets
from vizaug.views.workspace import Workspace

_QUICK_S = 0.25


def playground_tabs(workspace: Workspace) -> Widgets:
    contents = {
        "Steps": _steps_tab(workspace),
        "Draws": draws_tab(workspace),
        "Sweep": sweep_tab(workspace),
        "Compare": compare_tab(workspace),
        "Histogram": histogram_tab(workspace),
        "Speed": speed_tab(workspace),
        "Export": export_tab(workspace),
    }
    # The tabs cost several runs of the recipe, so only Draws follows a drag, and only while it is quick.
    follows = workspace.choices.get("tab") == "Draws" and workspace.cache.cpu_seconds("tab") < _QUICK_S
    return tabs(workspace, "tab", contents, frozen=workspace.moving and not follows)


def _steps_tab(workspace: Workspace) -> Widgets:
    recipe, sample, seed = inputs = workspace.run_inputs()
    display = current_display(workspace, sample)
    source = workspace.cached("source thumbnail", (sample, display), lambda: thumbnail(sample, display))
    steps = workspace.cached(
        "tab",
        ("steps", inputs, display),
        lambda: step_panels(recipe, run_recipe(recipe, sample, seed, keep_steps=True), display),
    )
    before = Panel("Before the steps", source, caption=format_size(sample.size))
    yield Gallery("steps", [before, *steps], height=120, wraps=False)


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
