"""The Findings tab. Only an open finding's pictures are made."""

import streamlit as st

from vizaug.auditing.findings import CHECK_TITLES, Evidence, Finding
from vizaug.auditing.report import Report
from vizaug.auditing.reports.html_report import fix_html, wrap_in_report_div
from vizaug.auditing.reports.images import evidence_2d
from vizaug.auditing.reports.wording import describe_worst_draw, inline_code_html
from vizaug.views.audit.state import AuditPageState
from vizaug.views.controls import current_display
from vizaug.views.text import escape_markdown, quote_backticks, show_errors
from vizaug.views.viewer import Panel, viewer

_SEVERITIES = {
    "error": ":red-badge[:material/cancel: Error]",
    "warning": ":orange-badge[:material/warning: Warning]",
    "note": ":blue-badge[:material/info: Note]",
}
_REPLACES_HELP = "This pipeline takes the place of your recipe. Undo brings yours back."
_MIN_COLUMNS = 2


def findings_tab(state: AuditPageState, report: Report) -> None:
    if not report.findings:
        st.caption("No findings. The Checks tab tells what passed, and what could not be checked.")
    for index, finding in enumerate(report.findings):
        step = f" · {escape_markdown(state.target.step_title(finding.step))}" if finding.step else ""
        label = f"{_SEVERITIES[finding.severity]} **{escape_markdown(CHECK_TITLES[finding.check])}**{step}"
        card = st.expander(
            label, expanded=index == 0, key=f"finding-{index}-{finding.check}", on_change="rerun"
        )
        if card.open:
            with card, st.container(gap="xsmall"), show_errors():
                _show_details(state, finding, index)


def _show_details(state: AuditPageState, finding: Finding, index: int) -> None:
    st.html(wrap_in_report_div(f"<p>{inline_code_html(finding.message)}</p>{fix_html(finding)}"))
    if panels := [_panel(evidence) for evidence in evidence_2d(finding)]:
        display = current_display(state.workspace.sample())
        viewer(panels, key=f"evidence-{index}", columns=max(len(panels), _MIN_COLUMNS), display=display)
    help_ = _REPLACES_HELP if state.replaces_recipe else None
    with st.container(horizontal=True, vertical_alignment="center"):
        if finding._auto_fix is not None and state.target.recipe is not None:
            st.button(
                escape_markdown(f"Apply the fix: {quote_backticks(finding._auto_fix.label)}"),
                key=f"apply-fix-{index}",
                type="primary",
                icon=":material/build:",
                help=help_,
                on_click=show_errors()(state.apply_fix),
                args=(finding._auto_fix,),
            )
        st.button(
            f"Open this draw {state.destination}",
            key=f"open-draw-{index}",
            icon=":material/open_in_new:",
            help=help_,
            on_click=state.open_draw,
            args=(finding.sample_index, finding.seed),
        )
        st.caption(escape_markdown(f"{finding.check} · {describe_worst_draw(finding)}"))


def _panel(evidence: Evidence) -> Panel:
    title, sample, marked = evidence
    if sample.mask is None:
        return Panel(title, sample, marked=marked, marked_name="at fault")
    return Panel(title, sample, show="overlay", marked=marked, marked_name="at fault")
