"""A report as HTML that refers to nothing outside itself and runs no script."""

import html
import re
from pathlib import Path

from vizaug.auditing.findings import CHECK_TITLES, AuditResult, Evidence, Finding
from vizaug.auditing.reports.charts import img_tag, render_charts, worst_draws_html
from vizaug.auditing.reports.images import evidence_2d, evidence_png
from vizaug.auditing.reports.wording import (
    SEVERITY_ICONS,
    describe_result,
    describe_run,
    describe_worst_draw,
    escape_html,
    escape_unprintable,
    inline_code_html,
)
from vizaug.render.display import DisplaySettings, describe_image

STYLE = f"<style>{Path(__file__).with_name('report.css').read_text(encoding='utf-8')}</style>"
# A tag, a character reference, or in the group a number with its sign, range, factors and unit.
_NUMBER = re.compile(
    r"<[^>]*>|&#?\w+;|((?<![\w.])[-−]?\d{1,16}(?:(?:[.,–]|e[-+]| × )\d{1,16}){0,5}(?:%|°| px)?(?!\w))"
)

_DOCUMENT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
</head>
<body style="max-width: 70rem; margin: 2rem auto; padding: 0 1rem; font: 15px system-ui, sans-serif">
<h1 style="font-size: 1.5rem; overflow-wrap: anywhere">{title}</h1>
{fragment}
</body>
</html>
"""


def as_html(
    report: AuditResult, subject: str = "", note: str = "", display: DisplaySettings | None = None
) -> str:
    """A complete HTML document. `subject` names what was audited, and a `note` follows the verdict."""
    title = escape_html(f"Audit of {subject}" if subject else "Audit")
    return _DOCUMENT.format(title=title, fragment=as_html_fragment(report, note, display))


def as_html_fragment(report: AuditResult, note: str = "", display: DisplaySettings | None = None) -> str:
    """HTML for a notebook. It inherits the page's colours, and its CSS affects nothing else."""
    parts = [summary_html(report), f"<p>{escape_html(note)}</p>", _pipeline_html(report)]
    parts += [*(_finding_html(finding, display) for finding in report.findings), checks_html(report)]
    if figures := render_charts(report._statistics):
        parts.append(f'<h2>Before and after</h2><div class="charts">{"".join(figures)}</div>')
    if worst := worst_draws_html(report._statistics):
        parts.append(f"<h2>Worst draws</h2>{worst}")
    return STYLE + wrap_in_report_div("\n".join(parts))


def wrap_in_report_div(content: str) -> str:
    """`STYLE` applies only inside this element. Long words may break anywhere, but numbers never."""
    content = _NUMBER.sub(
        lambda found: f'<span class="whole">{found[1]}</span>' if found[1] else found[0], content
    )
    return f'<div class="vizaug-audit">{content}</div>'


def summary_html(report: AuditResult) -> str:
    worst = report.findings[0].severity if report.findings else "passed" if report.passed else "note"
    sign = SEVERITY_ICONS.get(worst, "✓")
    verdict = f'<span class="sign" aria-hidden="true">{sign}</span> <b>{describe_result(report)}</b>'
    return f'<p class="verdict {worst}">{verdict} <small>{describe_run(report)}</small></p>'


def fix_html(finding: Finding) -> str:
    return f"<p><b>Fix.</b> {inline_code_html(finding.fix)}</p>"


def checks_html(report: AuditResult) -> str:
    """The checks that passed, and those that were not made, each with its reason."""
    lists = {
        "Passed": [_check_html(check, "passed", "✓") for check in report.passed],
        "Not checked": [
            f"{_check_html(check, '', '–')}<br>{inline_code_html(reason)}"
            for check, reason in report.not_checked.items()
        ],
    }
    sections = [
        f"<section><h2>{title}</h2><ul>{''.join(f'<li>{entry}</li>' for entry in entries)}</ul></section>"
        for title, entries in lists.items()
        if entries
    ]
    return f'<div class="checks">{"".join(sections)}</div>'


def _check_html(check: str, kind: str, sign: str) -> str:
    mark = f'<span class="sign {kind}" aria-hidden="true">{sign}</span>'
    return f"{mark} <b>{check}</b> <small>looks for: {escape_html(CHECK_TITLES[check])}</small>"


def _pipeline_html(report: AuditResult) -> str:
    rows = []
    for name, code in report._arguments.items():
        lines = (
            " " * (len(line) - len(line.lstrip())) + escape_unprintable(line) for line in code.splitlines()
        )
        text = html.escape("\n".join(lines))
        rows.append(f"<dt>{escape_html(name) or 'The pipeline'}</dt><dd><code>{text}</code></dd>")
    return f"<h2>What was audited</h2><dl>{''.join(rows)}</dl>" if rows else ""


def _finding_html(finding: Finding, display: DisplaySettings | None) -> str:
    level = f'<span class="sign">{SEVERITY_ICONS[finding.severity]} {finding.severity.capitalize()}</span>'
    place = f" in <code>{escape_html(finding.step)}</code>" if finding.step else ""
    evidence = "".join(_evidence_html(each, display) for each in evidence_2d(finding))
    title, draw = escape_html(CHECK_TITLES[finding.check]), escape_html(describe_worst_draw(finding))
    return (
        f'<article class="{finding.severity}"><h3>{level}{place}: {title}</h3>'
        f'<p>{inline_code_html(finding.message)}</p><div class="evidence">{evidence}</div>{fix_html(finding)}'
        f"<small>{finding.check} · shown best by {draw}</small></article>"
    )


def _evidence_html(evidence: Evidence, display: DisplaySettings | None) -> str:
    note = describe_image(evidence.sample) + ("" if evidence.marked is None else "<br>Pink stripes: at fault")
    title, picture = escape_html(evidence.title), img_tag(evidence_png(evidence, display), evidence.title)
    return f"<figure><figcaption>{title}</figcaption>{picture}<small>{note}</small></figure>"
