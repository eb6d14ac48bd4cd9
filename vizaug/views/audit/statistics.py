"""The tabs that summarise all draws: "Before and after" and "Worst draws"."""

import streamlit as st

from vizaug.auditing.report import Report
from vizaug.auditing.reports import charts
from vizaug.auditing.reports.html_report import wrap_in_report_div
from vizaug.auditing.reports.wording import describe_draw
from vizaug.auditing.statistics import ValueHistogram, WorstDraw
from vizaug.core.errors import InputError
from vizaug.render import DisplaySettings
from vizaug.views.audit.job import trace_run
from vizaug.views.audit.state import AuditPageState
from vizaug.views.audit.step_by_step import mask_toggle, set_thumbnail_mode, thumbnail_panel
from vizaug.views.controls import current_display
from vizaug.views.text import error_message, quote_backticks
from vizaug.views.viewer import HeatMap, Panel, Plot, Series, gallery, plots, viewer


def before_and_after_tab(state: AuditPageState, report: Report) -> None:
    statistics = report._statistics
    tables = {
        "class shares": charts.class_shares_html(statistics),
        "lost objects": charts.lost_objects_html(statistics),
        "padding": charts.padding_html(statistics),
    }
    histograms = charts.histograms(statistics)
    left, right = st.columns([5, 4], gap="medium")
    with left:
        st.html(wrap_in_report_div(f'<div class="charts stacked">{"".join(tables.values())}</div>'))
    with right:
        if statistics.coverage is not None:
            sample = state.workspace.store.sample()
            heat = HeatMap(statistics.coverage, "share of draws", (0, 1))
            caption = "Over all pictures, drawn on the open one" if len(state.data) > 1 else "On the source"
            panel = Panel(
                charts.COVERAGE_TITLE, sample, heat=heat, objects=False, caption=caption, max_side=768
            )
            viewer([panel], key="audit-coverage", height=260, display=current_display(sample))
        if histograms:
            plots([_plot(*item) for item in histograms.items()], key="audit-values", columns=1, height=120)
    shown = tables | {"values": histograms, "where patches fall": statistics.coverage is not None}
    if missing := [name for name, chart in shown.items() if not chart]:
        left.caption(f"These draws cannot show: {', '.join(missing)}.")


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


def worst_draws_tab(state: AuditPageState, report: Report) -> None:
    worst = report._statistics.worst
    if not worst:
        st.caption("No draw stands out.")
        return
    display = current_display(state.workspace.sample())
    panels = state.workspace.cached(
        "audit tab",
        (worst, state.target.pipeline, state.data, display),
        lambda: [_draw_panel(state, draw, display) for draw in worst],
    )
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        show = mask_toggle()
        st.caption(f"Click a draw to open it {state.destination}.")
    panels = [set_thumbnail_mode(show, panel) for panel in panels]

    def open_draw(index: int) -> None:
        state.open_draw(worst[index].sample_index, worst[index].seed)

    gallery(panels, key="audit-worst", columns=4, height=210, on_click=open_draw)


def _draw_panel(state: AuditPageState, draw: WorstDraw, display: DisplaySettings) -> Panel:
    title, why = describe_draw(*draw[:3]), quote_backticks(draw.why)
    try:
        run = trace_run(state.target.pipeline, state.data, draw.sample_index, draw.seed)
    except InputError as error:
        return Panel(title, message=error_message(error), caption=why)
    if run.output is None:
        return Panel(title, message=quote_backticks(run.failure or ""), caption=why)
    return thumbnail_panel(title, run.output, why, display)
