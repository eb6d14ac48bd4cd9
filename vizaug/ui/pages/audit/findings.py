"""The Findings tab. Only an open finding's pictures are made."""

import streamlit as st

from vizaug.auditing.findings import TITLES, Exhibit, Finding, Report
from vizaug.auditing.reports.document import fix, styled
from vizaug.auditing.reports.pictures import evidence_of
from vizaug.auditing.reports.wording import prose, shown_by
from vizaug.ui.controls import current_display
from vizaug.ui.pages.audit.visit import Visit
from vizaug.ui.text import escape, failures_as_messages, plain
from vizaug.ui.viewer import Panel, viewer

_SEVERITIES = {
    "error": ":red-badge[:material/cancel: Error]",
    "warning": ":orange-badge[:material/warning: Warning]",
    "note": ":blue-badge[:material/info: Note]",
}
_REPLACES = "This pipeline takes the place of your recipe. Undo brings yours back."
_LEAST_COLUMNS = 2


def findings_tab(visit: Visit, report: Report) -> None:
    if not report.findings:
        st.caption("No findings. The Checks tab tells what passed, and what could not be checked.")
    for place, finding in enumerate(report.findings):
        step = f" · {escape(visit.subject.step_title(finding.step))}" if finding.step else ""
        label = f"{_SEVERITIES[finding.severity]} **{escape(TITLES[finding.check])}**{step}"
        card = st.expander(
            label, expanded=place == 0, key=f"finding-{place}-{finding.check}", on_change="rerun"
        )
        if card.open:
            with card, st.container(gap="xsmall"), failures_as_messages():
                _details(visit, finding, place)


def _details(visit: Visit, finding: Finding, place: int) -> None:
    st.html(styled(f"<p>{prose(finding.message)}</p>{fix(finding)}"))
    if panels := [_panel(exhibit) for exhibit in evidence_of(finding)]:
        display = current_display(visit.workspace.sample())
        viewer(panels, key=f"evidence-{place}", columns=max(len(panels), _LEAST_COLUMNS), display=display)
    help_ = _REPLACES if visit.replaces_recipe else None
    with st.container(horizontal=True, vertical_alignment="center"):
        if finding._repair is not None and visit.subject.recipe is not None:
            st.button(
                escape(f"Apply the fix: {plain(finding._repair.label)}"),
                key=f"apply-fix-{place}",
                type="primary",
                icon=":material/build:",
                help=help_,
                on_click=failures_as_messages()(visit.apply_fix),
                args=(finding._repair,),
            )
        st.button(
            f"Open this draw {visit.opens_in}",
            key=f"open-draw-{place}",
            icon=":material/open_in_new:",
            help=help_,
            on_click=visit.open_draw,
            args=(finding.sample_index, finding.seed),
        )
        st.caption(escape(f"{finding.check} · {shown_by(finding)}"))


def _panel(exhibit: Exhibit) -> Panel:
    title, sample, marked = exhibit
    if sample.mask is None:
        return Panel(title, sample, marked=marked, marked_name="at fault")
    return Panel(title, sample, show="overlay", marked=marked, marked_name="at fault")
