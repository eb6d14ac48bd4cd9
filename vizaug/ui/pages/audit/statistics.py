"""The tabs over all draws: before and after, and the worst ones."""

import streamlit as st

from vizaug.auditing.findings import Report
from vizaug.auditing.reports import charts
from vizaug.auditing.reports.document import styled
from vizaug.auditing.reports.wording import which_draw
from vizaug.auditing.statistics import Histogram, WorstDraw
from vizaug.core.errors import InputError
from vizaug.render import Display
from vizaug.ui.controls import current_display
from vizaug.ui.pages.audit.job import viewed
from vizaug.ui.pages.audit.run_view import mask_switch, shown_as, small_panel
from vizaug.ui.pages.audit.visit import Visit
from vizaug.ui.text import explain, plain
from vizaug.ui.viewer import HeatMap, Panel, Plot, Series, gallery, plots, viewer


def before_and_after_tab(visit: Visit, report: Report) -> None:
    statistics = report._statistics
    tables = {
        "class shares": charts.class_shares(statistics),
        "lost objects": charts.lost_objects(statistics),
        "padding": charts.padding(statistics),
    }
    histograms = charts.histograms(statistics)
    left, right = st.columns([5, 4], gap="medium")
    with left:
        st.html(styled(f'<div class="charts stacked">{"".join(tables.values())}</div>'))
    with right:
        if statistics.coverage is not None:
            sample, heat = (
                visit.workspace.shelf.sample(),
                HeatMap(statistics.coverage, "share of draws", (0, 1)),
            )
            caption = "Over all pictures, drawn on the open one" if len(visit.data) > 1 else "On the source"
            panel = Panel(charts.COVERAGE, sample, heat=heat, objects=False, caption=caption, max_side=768)
            viewer([panel], key="audit-coverage", height=260, display=current_display(sample))
        if histograms:
            plots([_plot(*each) for each in histograms.items()], key="audit-values", columns=1, height=120)
    shown = tables | {"values": histograms, "where patches fall": statistics.coverage is not None}
    if lacking := [name for name, chart in shown.items() if not chart]:
        left.caption(f"These draws cannot show: {', '.join(lacking)}.")


def _plot(title: str, values: Histogram) -> Plot:
    centres, colours = (values.edges[1:] + values.edges[:-1]) / 2, charts.channel_colours(len(values.shares))
    names = ["red", "green", "blue"] if len(colours) == 3 else [f"channel {at}" for at in range(len(colours))]
    series = [
        Series(centres, shares, "steps", name=name, colour=colour, dashed=at % 2 == 1)
        for at, (shares, name, colour) in enumerate(zip(values.shares, names, colours, strict=True))
    ]
    return Plot(title, series, percent=True)


def worst_draws_tab(visit: Visit, report: Report) -> None:
    worst = report._statistics.worst
    if not worst:
        st.caption("No draw stands out.")
        return
    display = current_display(visit.workspace.sample())
    panels = visit.workspace.remember(
        "audit tab",
        (worst, visit.subject.pipeline, visit.data, display),
        lambda: [_drawn(visit, each, display) for each in worst],
    )
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        show = mask_switch()
        st.caption(f"Click a draw to open it {visit.opens_in}.")
    panels = [shown_as(show, panel) for panel in panels]

    def open_draw(place: int) -> None:
        visit.open_draw(worst[place].sample_index, worst[place].seed)

    gallery(panels, key="audit-worst", columns=4, height=210, on_click=open_draw)


def _drawn(visit: Visit, draw: WorstDraw, display: Display) -> Panel:
    title, why = which_draw(*draw[:3]), plain(draw.why)
    try:
        run = viewed(visit.subject.pipeline, visit.data, draw.sample_index, draw.seed)
    except InputError as error:
        return Panel(title, message=explain(error), caption=why)
    if run.output is None:
        return Panel(title, message=plain(run.failure or ""), caption=why)
    return small_panel(title, run.output, why, display)
