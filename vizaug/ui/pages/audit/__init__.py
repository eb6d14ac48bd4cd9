"""The Audit page: what a pipeline does to the open data's labels, and which step does it."""

from pathlib import Path

import streamlit as st

from vizaug.auditing.findings import Report
from vizaug.auditing.reports import as_html, as_json
from vizaug.auditing.reports.document import STYLE, checks, styled, summary
from vizaug.ui.callbacks import with_value
from vizaug.ui.controls import display_controls
from vizaug.ui.controls.strip import LARGEST_SEED
from vizaug.ui.downloads import download_button
from vizaug.ui.editor.edits import Edited
from vizaug.ui.layout import open_tab, page_columns
from vizaug.ui.pages import Page
from vizaug.ui.pages.audit.findings import findings_tab
from vizaug.ui.pages.audit.job import Job
from vizaug.ui.pages.audit.run_view import step_by_step_tab
from vizaug.ui.pages.audit.statistics import before_and_after_tab, worst_draws_tab
from vizaug.ui.pages.audit.subjects import Subject, likeliest, subjects
from vizaug.ui.pages.audit.visit import STEP_BY_STEP, TAB, Visit, choices, data_of, edited_by
from vizaug.ui.shelf import STAND_IN_NOTE
from vizaug.ui.text import escape, plain
from vizaug.ui.workspace import Workspace, current_workspace

_DRAWS, _MOST_DRAWS = 50, 10_000
_KIND = "audit-kind"


def audit() -> None:
    st.html(STYLE)
    st.html(Path(__file__).with_name("page.css"))
    workspace = current_workspace()
    on_volumes = _is_on_volumes(workspace)
    controls, pictures = page_columns(opens_on="brain" if on_volumes else "astronaut", volumes=on_volumes)
    edited = edited_by(workspace)
    with controls, st.container(gap="xsmall"):
        _choose_kind(on_volumes)
        visit = Visit(workspace, edited, _choose_subject(edited), data_of(workspace))
        visit.leave_if_asked()
        if workspace.shelf.shows_stand_in():
            st.caption(f"Masks: {STAND_IN_NOTE.lower()}.")
        inputs = (visit.subject.pipeline, visit.data, *_draws_and_seed())
        job = workspace.remember("audit", inputs, lambda: Job(*inputs))
        _downloads(visit, job)
        display_controls(workspace.sample())
        if code := visit.subject.code():
            st.code(code, wrap_lines=True)
    if job.is_due:
        # In the place of the last results, which would otherwise stay in view.
        with pictures.empty().container(horizontal=True, wrap=False, vertical_alignment="bottom"):
            st.button(
                "Stop",
                key="audit-stop",
                icon=":material/stop:",
                on_click=setattr,
                args=(job, "is_stopped", True),
            )
            job.work()
        st.rerun()
    with pictures.container(gap="xsmall", key="audit-results"):
        _headline(visit, job)
        _tabs(visit, job.report())


def _is_on_volumes(workspace: Workspace) -> bool:
    """As chosen; until then, the kind of the user's newest data."""
    if (chosen := choices().on_volumes) is not None:
        return chosen
    workspace.shelf.turn_to("astronaut", volumes=False)
    return workspace.shelf.elsewhere() is not None


def _choose_kind(on_volumes: bool) -> None:
    st.session_state[_KIND] = on_volumes
    st.toggle(
        "Volumes, not pictures",
        key=_KIND,
        on_change=with_value(_KIND, lambda is_on: setattr(choices(), "on_volumes", is_on)),
    )


def _choose_subject(edited: Edited) -> Subject:
    found, chosen = subjects(edited), choices().subject
    id_ = st.session_state["audit-subject"] = chosen if chosen in found else likeliest(found, edited)
    st.selectbox(
        "Pipeline",
        list(found),
        format_func=lambda each: found[each].title,
        key="audit-subject",
        on_change=with_value("audit-subject", lambda each: setattr(choices(), "subject", each)),
        filter_mode=None,
    )
    st.caption(escape(found[id_].about))
    return found[id_]


def _draws_and_seed() -> tuple[int, int]:
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        draws = st.number_input(
            "Draws", 1, _MOST_DRAWS, _DRAWS, 50, key="audit-draws", persist_state="session"
        )
        seed = st.number_input(
            "First seed", 0, LARGEST_SEED - _MOST_DRAWS, key="audit-seed", persist_state="session"
        )
    return draws, seed


def _downloads(visit: Visit, job: Job) -> None:
    subject = f"{visit.subject.title} on {visit.workspace.shelf.source.title}"
    makers = {"html": lambda: as_html(job.report(), subject), "json": lambda: as_json(job.report())}
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        for suffix, make in makers.items():
            download_button(
                f"{suffix.upper()} report",
                make,
                f"audit.{suffix}",
                key=f"download-audit-{suffix}",
                disabled=job.is_due,
                width="stretch",
            )


def _headline(visit: Visit, job: Job) -> None:
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.html(styled(summary(job.report())))
        if not job.is_finished:
            st.button(
                "Stopped early: carry on",
                key="audit-resume",
                icon=":material/play_arrow:",
                on_click=setattr,
                args=(job, "is_stopped", False),
            )
        if fixed := visit.last_fix():
            st.button(
                escape(f"Undo the fix: {plain(fixed.label)}"),
                key="audit-undo",
                icon=":material/undo:",
                on_click=visit.undo_fix,
            )


def _tabs(visit: Visit, report: Report) -> None:
    contents = {
        "Findings": findings_tab,
        "Checks": _checks_tab,
        "Before and after": before_and_after_tab,
        "Worst draws": worst_draws_tab,
        STEP_BY_STEP: step_by_step_tab,
    }
    with open_tab(list(contents), key=TAB) as title, st.container(gap="xsmall"):
        contents[title](visit, report)


def _checks_tab(_: Visit, report: Report) -> None:
    st.html(styled(checks(report)))


PAGE = Page(6, "Audit", "audit", audit)
