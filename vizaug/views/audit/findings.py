"""The Findings tab. Only an open finding's pictures are made."""

import difflib
import functools
import html
from collections import Counter

from vizaug.auditing.examples import EXAMPLES
from vizaug.auditing.findings import CHECK_TITLES, Evidence, Finding
from vizaug.auditing.report import Report
from vizaug.auditing.reports.html_report import fix_html, wrap_in_report_div
from vizaug.auditing.reports.images import evidence_2d
from vizaug.auditing.reports.wording import describe_worst_draw, inline_code_html
from vizaug.views.audit.state import AuditPageState
from vizaug.views.audit.targets import AuditTarget
from vizaug.views.display import current_display
from vizaug.views.text import quote_backticks
from vizaug.views.viewer import Panel, Viewer
from vizaug.views.widgets import Button, Details, Html, Row, Text, Widgets

_ICONS = {"error": "cancel", "warning": "warning", "note": "info"}
_REPLACES_HELP = "This pipeline takes the place of your recipe. Undo brings yours back."
_MIN_COLUMNS = 2


def findings_tab(state: AuditPageState, report: Report) -> Widgets:
    if not report.findings:
        yield Text(
            "No findings. The Checks tab tells what passed, and what could not be checked.", style="caption"
        )
    choices, counts = state.workspace.choices, Counter[str]()
    for index, finding in enumerate(report.findings):
        name = f"{finding.check} {finding.step or ''}".strip()
        counts[name] += 1
        key, severity = name if counts[name] == 1 else f"{name} ({counts[name]})", finding.severity
        place = finding.step
        if mended := _mended(state, finding):
            place = f"line {_changed_lines(state.target.code, mended.code)[0]}"
        summary = Row(
            Text(severity.capitalize(), icon=_ICONS[severity], css=f"audit-severity {severity}"),
            Text(f"· {place}" if place else "", lead=CHECK_TITLES[finding.check]),
        )
        is_open, on_toggle = (
            choices.get(f"finding {key}", index == 0),
            functools.partial(choices.__setitem__, f"finding {key}"),
        )
        yield Details(f"finding {key}", summary, is_open, on_toggle, _details(state, finding, key))


def _details(state: AuditPageState, finding: Finding, key: str) -> Widgets:
    workspace, target = state.workspace, state.target
    yield Html(wrap_in_report_div(f"<p>{inline_code_html(finding.message)}</p>{fix_html(finding)}"))
    if mended := _mended(state, finding):
        broken = _code_html("The line at fault", target.code, mended.code, "del")
        yield Html(broken + _code_html("Mended", mended.code, target.code, "ins"), css="audit-diff")
    samples = [evidence.sample for evidence in finding._evidence]
    if panels := workspace.cached(f"evidence {key}", samples, lambda: [*map(_panel, evidence_2d(finding))]):
        display = current_display(workspace, workspace.sample())
        yield Viewer(f"evidence {key}", panels, columns=max(len(panels), _MIN_COLUMNS), display=display)
    help_, apply = _REPLACES_HELP if state.replaces_recipe else "", None
    if (fix := finding._auto_fix) is not None and target.recipe is not None:
        label, action = (
            f"Apply the fix: {quote_backticks(fix.label)}",
            functools.partial(state.apply_fix, fix),
        )
        apply = Button(f"fix {key}", label, action, style="primary", icon="build", help=help_)
    elif mended:
        action = functools.partial(state.choose_target, mended.id)
        apply = Button(f"fix {key}", "Audit the mended function", action, style="primary", icon="build")
    open_draw = functools.partial(state.open_draw, finding.sample_index, finding.seed)
    yield Row(
        apply,
        Button(
            f"open {key}", f"Open this draw {state.destination}", open_draw, icon="open_in_new", help=help_
        ),
        Text(f"{finding.check} · {describe_worst_draw(finding)}", style="caption"),
        css="wrap",
    )


def _mended(state: AuditPageState, finding: Finding) -> AuditTarget | None:
    target = state.target
    return target.mended if target.mended and finding.check == EXAMPLES[target.id].check else None


def _changed_lines(code: str, other: str) -> list[int]:
    """The numbers of the lines in a function's body that the `other` function lacks."""
    kept = [line for line in difflib.ndiff(code.splitlines(), other.splitlines()) if line[0] in " -"]
    return [number for number, line in enumerate(kept, 1) if line[0] == "-" and number > 1]


def _code_html(title: str, code: str, other: str, tag: str) -> str:
    changed, lines = _changed_lines(code, other), enumerate(html.escape(code).splitlines(), 1)
    text = "\n".join(f"<{tag}>{line}</{tag}>" if number in changed else line for number, line in lines)
    return f"<figure><figcaption>{title}</figcaption><pre>{text}</pre></figure>"


def _panel(evidence: Evidence) -> Panel:
    title, sample, marked = evidence
    if sample.mask is None:
        return Panel(title, sample, marked=marked, marked_name="at fault")
    return Panel(title, sample, show="overlay", marked=marked, marked_name="at fault")
