"""A report as HTML that refers to nothing outside itself and runs no script."""

from pathlib import Path

from vizaug.auditing.findings import TITLES, Exhibit, Finding, Report
from vizaug.auditing.reports.charts import charts, image, worst_draws
from vizaug.auditing.reports.pictures import evidence_of, exhibit_png
from vizaug.auditing.reports.wording import SIGNS, literal, prose, scope, shown_by, verdict
from vizaug.render.display import describe

STYLE = Path(__file__).with_name("report.css")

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


def as_html(report: Report, subject: str = "") -> str:
    """A whole file. `subject` says what was audited."""
    title = literal(f"Audit of {subject}" if subject else "Audit")
    return _DOCUMENT.format(title=title, fragment=as_fragment(report))


def as_fragment(report: Report) -> str:
    """For a notebook: it takes the page's colours, and its style touches nothing else."""
    parts = [summary(report), *map(_finding, report.findings), checks(report)]
    if shown := charts(report._statistics):
        parts.append(f'<h2>Before and after</h2><div class="charts">{"".join(shown)}</div>')
    if worst := worst_draws(report._statistics):
        parts.append(f"<h2>Worst draws</h2>{worst}")
    return f"<style>{STYLE.read_text(encoding='utf-8')}</style>\n" + styled("\n".join(parts))


def styled(content: str) -> str:
    """Where the rules of `STYLE` apply."""
    return f'<div class="vizaug-audit">{content}</div>'


def summary(report: Report) -> str:
    worst = report.findings[0].severity if report.findings else "passed" if report.passed else "note"
    sign = SIGNS.get(worst, "✓")
    told = f'<span class="sign" aria-hidden="true">{sign}</span> <b>{verdict(report)}</b>'
    return f'<p class="verdict {worst}">{told} <small>{scope(report)}</small></p>'


def fix(finding: Finding) -> str:
    return f"<p><b>Fix.</b> {prose(finding.fix)}</p>"


def checks(report: Report) -> str:
    """The checks that passed, and those that were not made, each with its reason."""
    lists = {
        "Passed": [_named(check, "passed", "✓") for check in report.passed],
        "Not checked": [
            f"{_named(check, '', '–')}<br>{prose(reason)}" for check, reason in report.not_checked.items()
        ],
    }
    sections = [
        f"<section><h2>{title}</h2><ul>{''.join(f'<li>{entry}</li>' for entry in entries)}</ul></section>"
        for title, entries in lists.items()
        if entries
    ]
    return f'<div class="checks">{"".join(sections)}</div>'


def _named(check: str, kind: str, sign: str) -> str:
    mark = f'<span class="sign {kind}" aria-hidden="true">{sign}</span>'
    return f"{mark} <b>{check}</b> <small>looks for: {literal(TITLES[check])}</small>"


def _finding(finding: Finding) -> str:
    level = f'<span class="sign">{SIGNS[finding.severity]} {finding.severity.capitalize()}</span>'
    place = f" in <code>{literal(finding.step)}</code>" if finding.step else ""
    evidence = "".join(map(_exhibit, evidence_of(finding)))
    return (
        f'<article class="{finding.severity}"><h3>{level}{place}: {literal(TITLES[finding.check])}</h3>'
        f'<p>{prose(finding.message)}</p><div class="evidence">{evidence}</div>{fix(finding)}'
        f"<small>{finding.check} · shown best by {literal(shown_by(finding))}</small></article>"
    )


def _exhibit(exhibit: Exhibit) -> str:
    note = describe(exhibit.sample) + ("" if exhibit.marked is None else "<br>Pink stripes: at fault")
    picture = image(exhibit_png(exhibit), exhibit.title)
    return f"<figure><figcaption>{literal(exhibit.title)}</figcaption>{picture}<small>{note}</small></figure>"
