"""The Audit page: what a pipeline does to the open data's labels, and which step does it."""

from vizaug.auditing.report import Report, rename_steps
from vizaug.auditing.reports import as_html, as_json
from vizaug.auditing.reports.html_report import STYLE, checks_html, summary_html, wrap_in_report_div
from vizaug.pipeline.controls import Number
from vizaug.views.audit.findings import findings_tab
from vizaug.views.audit.job import AuditJob
from vizaug.views.audit.state import STEP_BY_STEP, TAB_KEY, TARGET_KEY, AuditPageState, data_to_audit
from vizaug.views.audit.statistics import before_and_after_tab, worst_draws_tab
from vizaug.views.audit.step_by_step import step_by_step_tab
from vizaug.views.audit.targets import default_target_id, list_targets
from vizaug.views.choices import tabs, toggle
from vizaug.views.controls import SEED_CONTROL, Controls, ControlSpec
from vizaug.views.controls.group import MAX_SEED
from vizaug.views.data_picker import data_picker
from vizaug.views.dataset_store import STAND_IN_NOTE
from vizaug.views.display import current_display, display_controls
from vizaug.views.text import quote_backticks
from vizaug.views.volumes.state import volume_state
from vizaug.views.widgets import (
    Button,
    Code,
    Column,
    Download,
    Html,
    Regions,
    Row,
    Select,
    Task,
    Text,
    Widgets,
)
from vizaug.views.workspace import Workspace

_DRAWS = Number("How often the pipeline runs on the data.", 1, 10_000, whole=True, slider=(10, 500), step=10)
_SETTINGS = {
    "draws": ControlSpec(_DRAWS, 50, label="Draws"),
    "seed": ControlSpec(SEED_CONTROL, 0, label="First seed"),
}


def view(workspace: Workspace) -> Regions:
    store = workspace.store
    store.set_page_default("astronaut", volumes=False)
    has_volumes = store.other_kind_source() is not None
    kind = toggle(workspace, "audit-kind", "Volumes, not pictures", default=has_volumes)
    picker = data_picker(workspace, "brain" if kind.value else "astronaut", volumes=kind.value)
    owner = volume_state(workspace, store) if kind.value else workspace.playground

    inputs = (owner.key, owner.recipe.without_history())
    targets = workspace.cached("audit targets", inputs, lambda: list_targets(owner))
    target = targets.get(workspace.choices.get(TARGET_KEY, "")) or targets[default_target_id(targets, owner)]
    state = AuditPageState(workspace, owner, target, data_to_audit(workspace))
    titles = {id_: each.title for id_, each in targets.items()}

    settings = workspace.controls("audit", _SETTINGS)
    run = (
        target.pipeline,
        state.data,
        settings["draws"],
        min(settings["seed"], MAX_SEED - settings["draws"]),
    )
    job = workspace.cached("audit", run, lambda: AuditJob(*run))
    controls = [
        kind,
        Select(TARGET_KEY, "Pipeline", titles, target.id, state.choose_target),
        Text(target.about, style="caption"),
        Controls(settings),
        Column(_downloads(state, job), display_controls(workspace, workspace.sample()), Code(target.code)),
    ]
    results = Column(_results(state, job), frozen=workspace.moving and job.is_running)
    return {"data": picker, "controls": controls, "results": results}


def _downloads(state: AuditPageState, job: AuditJob) -> Widgets:
    workspace = state.workspace
    subject = f"{state.target.title} on {workspace.store.source.title}"
    note = f"Masks: {STAND_IN_NOTE.lower()}." if workspace.store.shows_stand_in() else ""
    display = current_display(workspace, workspace.sample())
    makers = {
        "html": lambda: as_html(rename_steps(job.report(), state.target.step_title), subject, note, display),
        "json": lambda: as_json(job.report()),
    }
    if note:
        yield Text(note, style="caption")
    yield Row(
        Download(
            f"download-audit-{kind}",
            f"{kind.upper()} report",
            f"audit.{kind}",
            make,
            after_tasks=True,
            css="grow",
        )
        for kind, make in makers.items()
    )


def _results(state: AuditPageState, job: AuditJob) -> Widgets:
    if job.is_running:
        yield Task("audit-stop", job.work, job.stop)
        return
    report = rename_steps(job.report(), state.target.step_title)
    resume = Button("audit-resume", "Stopped early: carry on", job.resume, icon="play_arrow")
    summary = Html(STYLE + wrap_in_report_div(summary_html(report)), css="grow")
    yield Row(summary, None if job.is_finished else resume, _undo_button(state), css="audit-headline")
    contents = {
        "Findings": findings_tab,
        "Checks": _checks_tab,
        "Before and after": before_and_after_tab,
        "Worst draws": worst_draws_tab,
        STEP_BY_STEP: step_by_step_tab,
    }
    yield from tabs(state.workspace, TAB_KEY, {title: tab(state, report) for title, tab in contents.items()})


def _undo_button(state: AuditPageState) -> Widgets:
    if state.edits is not None:
        fixes = [quote_backticks(label) for label in state.edits.fixes]
        label = f"Undo {len(fixes)} fixes" if fixes[1:] else f"Undo the fix: {fixes[0]}" if fixes else "Undo"
        yield Button("audit-undo", label, state.undo, icon="undo", help="Brings back your own recipe.")


def _checks_tab(_: AuditPageState, report: Report) -> Widgets:
    yield Html(wrap_in_report_div(checks_html(report)))
