"""The tabs that summarise all draws: "Before and after" and "Worst draws"."""

from vizaug.auditing.replay import replay_draw
from vizaug.auditing.report import Report
from vizaug.auditing.reports import charts
from vizaug.auditing.reports.html_report import wrap_in_report_div
from vizaug.auditing.reports.wording import describe_draw
from vizaug.auditing.statistics import ValueHistogram, WorstDraw
from vizaug.core.errors import InputError
from vizaug.render import DisplaySettings
from vizaug.views.audit.state import AuditPageState
from vizaug.views.audit.step_by_step import mask_toggle, thumbnail_panel, with_masks
from vizaug.views.display import current_display
from vizaug.views.progress import with_progress
from vizaug.views.text import error_message, quote_backticks
from vizaug.views.viewer import Gallery, HeatMap, Panel, PanelClick, Plot, Plots, Series, Viewer
from vizaug.views.widgets import Column, Html, Row, Text, Widgets


def before_and_after_tab(state: AuditPageState, report: Report) -> Widgets:
    statistics = report._statistics
    tables = {
        "class shares": charts.class_shares_html(statistics),
        "lost objects": charts.lost_objects_html(statistics),
        "padding": charts.padding_html(statistics),
    }
    histograms = charts.histograms(statistics)
    shown = tables | {"values": histograms, "where patches fall": statistics.coverage is not None}
    missing = ", ".join(name for name, chart in shown.items() if not chart)
    left = Column(
        Html(wrap_in_report_div(f'<div class="charts">{"".join(tables.values())}</div>')),
        Text(f"These draws cannot show: {missing}.", style="caption") if missing else None,
    )
    plots = [_plot(*item) for item in histograms.items()]
    right = Column(
        _coverage(state, report), Plots("audit-values", plots, columns=1, height=120) if plots else None
    )
    yield Row(left, right, css="audit-statistics top")


def _coverage(state: AuditPageState, report: Report) -> Widgets:
    if (coverage := report._statistics.coverage) is not None:
        sample, heat = state.workspace.store.sample(), HeatMap(coverage, "share of draws", (0, 1))
        caption = "Over all pictures, drawn on the open one" if len(state.data) > 1 else "On the source"
        panel = Panel(charts.COVERAGE_TITLE, sample, heat=heat, objects=False, caption=caption, max_side=768)
        yield Viewer("audit-coverage", [panel], height=260, display=current_display(state.workspace, sample))


def _plot(title: str, values: ValueHistogram) -> Plot:
    centres, colours = (values.edges[1:] + values.edges[:-1]) / 2, charts.channel_colours(len(values.shares))
    names = (
        ["red", "green", "blue"]
        if len(colours) == 3
        else [f"channel {channel}" for channel in range(len(colours))]
    )
    series = [
        Series(centres, shares, "steps", name=name, colour=colour, dashed=channel % 2 == 1)
        for channel, (shares, name, colour) in enumerate(zip(values.shares, names, colours, strict=True))
    ]
    return Plot(title, series, percent=True)


def worst_draws_tab(state: AuditPageState, report: Report) -> Widgets:
    worst = report._statistics.worst
    if not worst:
        yield Text("No draw stands out.", style="caption")
        return
    workspace = state.workspace
    display = current_display(workspace, workspace.sample())
    panels = workspace.cached(
        "audit tab",
        (worst, state.target.pipeline, state.data, display),
        lambda: [_draw_panel(state, draw, display) for draw in with_progress(worst, "draws")],
    )

    def open_draw(click: PanelClick) -> None:
        state.open_draw(worst[click.panel].sample_index, worst[click.panel].seed)

    masks = mask_toggle(workspace)
    yield Row(masks, Text(f"Click a draw to open it {state.destination}.", style="caption"))
    yield Gallery("audit-worst", with_masks(panels, masks.value), columns=4, height=210, on_click=open_draw)


def _draw_panel(state: AuditPageState, draw: WorstDraw, display: DisplaySettings) -> Panel:
    title, why = describe_draw(*draw[:3]), quote_backticks(draw.why)
    try:
        run = replay_draw(state.target.pipeline, state.data, draw.sample_index, draw.seed)
    except InputError as error:
        return Panel(title, message=error_message(error), caption=why)
    if run.output is None:
        return Panel(title, message=quote_backticks(run.failure or ""), caption=why)
    return thumbnail_panel(title, run.output, why, display)
