"""The Audit page: what a pipeline does to the open data's labels, and which step does it."""

from pathlib import Path

import streamlit as st

from vizaug.auditing.report import Report
from vizaug.auditing.reports import as_html, as_json
from vizaug.auditing.reports.html_report import CSS_PATH, checks_html, summary_html, wrap_in_report_div
from vizaug.views import Page
from vizaug.views.audit.findings import findings_tab
from vizaug.views.audit.job import AuditJob
from vizaug.views.audit.state import (
    STEP_BY_STEP,
    TAB_KEY,
    AuditPageState,
    current_selection,
    data_to_audit,
    get_recipe_owner,
)
from vizaug.views.audit.statistics import before_and_after_tab, worst_draws_tab
from vizaug.views.audit.step_by_step import step_by_step_tab
from vizaug.views.audit.targets import AuditTarget, default_target_id, list_targets
from vizaug.views.callbacks import with_value
from vizaug.views.controls import display_controls
from vizaug.views.controls.group import MAX_SEED
from vizaug.views.dataset_store import STAND_IN_NOTE
from vizaug.views.downloads import download_button
from vizaug.views.layout import open_tab, page_columns
from vizaug.views.recipe_state import RecipeState
from vizaug.views.text import escape_markdown, quote_backticks
from vizaug.views.workspace import Workspace, current_workspace

_DEFAULT_DRAWS, _MAX_DRAWS = 50, 10_000
_KIND_KEY = "audit-kind"


def audit_page() -> None:
    st.html(CSS_PATH)
    st.html(Path(__file__).with_name("page.css"))
    workspace = current_workspace()
    on_volumes = _is_on_volumes(workspace)
    controls, pictures = page_columns(
        default_sample="brain" if on_volumes else "astronaut", volumes=on_volumes
    )
    owner = get_recipe_owner(workspace)
    with controls, st.container(gap="xsmall"):
        _choose_kind(on_volumes)
        state = AuditPageState(workspace, owner, _choose_target(owner), data_to_audit(workspace))
        state.switch_page_if_requested()
        if workspace.store.shows_stand_in():
            st.caption(f"Masks: {STAND_IN_NOTE.lower()}.")
        inputs = (state.target.pipeline, state.data, *_draws_and_seed())
        job = workspace.cached("audit", inputs, lambda: AuditJob(*inputs))
        _downloads(state, job)
        display_controls(workspace.sample())
        if code := state.target.code():
            st.code(code, wrap_lines=True)
    if job.should_run:
        # In the place of the last results, which would otherwise stay in view.
        with pictures.empty().container(horizontal=True, wrap=False, vertical_alignment="bottom"):
            st.button("Stop", key="audit-stop", icon=":material/stop:", on_click=job.stop)
            job.work()
        st.rerun()
    with pictures.container(gap="xsmall", key="audit-results"):
        _headline(state, job)
        _tabs(state, job.report())


def _is_on_volumes(workspace: Workspace) -> bool:
    """Whether to audit volumes: the user's choice, or else the kind of their newest data."""
    if (chosen := current_selection().on_volumes) is not None:
        return chosen
    workspace.store.set_page_default("astronaut", volumes=False)
    return workspace.store.other_kind_source() is not None


def _choose_kind(on_volumes: bool) -> None:
    st.session_state[_KIND_KEY] = on_volumes
    st.toggle(
        "Volumes, not pictures",
        key=_KIND_KEY,
        on_change=with_value(_KIND_KEY, lambda is_on: setattr(current_selection(), "on_volumes", is_on)),
    )


def _choose_target(owner: RecipeState) -> AuditTarget:
    targets, chosen = list_targets(owner), current_selection().target
    id_ = chosen if chosen in targets else default_target_id(targets, owner)
    st.session_state["audit-subject"] = id_
    st.selectbox(
        "Pipeline",
        list(targets),
        format_func=lambda key: targets[key].title,
        key="audit-subject",
        on_change=with_value("audit-subject", lambda key: setattr(current_selection(), "target", key)),
        filter_mode=None,
    )
    st.caption(escape_markdown(targets[id_].about))
    return targets[id_]


def _draws_and_seed() -> tuple[int, int]:
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        draws = st.number_input(
            "Draws", 1, _MAX_DRAWS, _DEFAULT_DRAWS, 50, key="audit-draws", persist_state="session"
        )
        seed = st.number_input(
            "First seed", 0, MAX_SEED - _MAX_DRAWS, key="audit-seed", persist_state="session"
        )
    return draws, seed


def _downloads(state: AuditPageState, job: AuditJob) -> None:
    target = f"{state.target.title} on {state.workspace.store.source.title}"
    makers = {"html": lambda: as_html(job.report(), target), "json": lambda: as_json(job.report())}
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        for suffix, make in makers.items():
            download_button(
                f"{suffix.upper()} report",
                make,
                f"audit.{suffix}",
                key=f"download-audit-{suffix}",
                disabled=job.should_run,
                width="stretch",
            )


def _headline(state: AuditPageState, job: AuditJob) -> None:
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.html(wrap_in_report_div(summary_html(job.report())))
        if not job.is_finished:
            label = "Stopped early: carry on"
            st.button(label, key="audit-resume", icon=":material/play_arrow:", on_click=job.resume)
        if fixed := state.last_fix():
            st.button(
                escape_markdown(f"Undo the fix: {quote_backticks(fixed.label)}"),
                key="audit-undo",
                icon=":material/undo:",
                on_click=state.undo_fix,
            )


def _tabs(state: AuditPageState, report: Report) -> None:
    contents = {
        "Findings": findings_tab,
        "Checks": _checks_tab,
        "Before and after": before_and_after_tab,
        "Worst draws": worst_draws_tab,
        STEP_BY_STEP: step_by_step_tab,
    }
    with open_tab(list(contents), key=TAB_KEY) as title, st.container(gap="xsmall"):
        contents[title](state, report)


def _checks_tab(_: AuditPageState, report: Report) -> None:
    st.html(wrap_in_report_div(checks_html(report)))


PAGE = Page(6, "Audit", "audit", audit_page)
