"""The Histogram tab: each channel's stored values, before and after the recipe."""

from vizaug.core.sample import Sample
from vizaug.core.text import percent
from vizaug.render.drawing import MAX_LEGEND_ENTRIES
from vizaug.render.histograms import compute_histogram
from vizaug.views.viewer import Plot, Plots, Series
from vizaug.views.widgets import Widgets
from vizaug.views.workspace import Workspace


def histogram_tab(workspace: Workspace) -> Widgets:
    run = workspace.run_result().run
    plots = [_plot(workspace, "Source values", run.source), _plot(workspace, "Output values", run.output)]
    yield Plots("histograms", plots, height=190)


def _plot(workspace: Workspace, title: str, sample: Sample) -> Plot:
    histogram = workspace.cached(title, sample, lambda: compute_histogram(sample))
    centres = histogram.edges[:-1] / 2 + histogram.edges[1:] / 2
    is_named = len(histogram.names) <= MAX_LEGEND_ENTRIES
    series = [
        Series(centres, shares, "steps", name=name if is_named else "", colour=colour, dashed=at % 2 == 1)
        for at, (shares, name, colour) in enumerate(zip(*histogram[1:], strict=True))
    ]
    # Padding and clipping make spikes, beside which a linear scale flattens everything else.
    top = float(histogram.shares.max()) or 1
    ticks = {share: percent(share) for share in (top * (step / 4) ** 2 for step in range(5))}
    label = "pixels (square-root scale)"
    return Plot(title, series, y_label=label, y_range=(0, 1.1 * top), y_ticks=ticks, percent=True, sqrt=True)
