"""A report for a terminal or a log."""

import textwrap

from vizaug.auditing.findings import TITLES, Finding, Report
from vizaug.auditing.reports.wording import printable, scope, shown_by, verdict

_WIDTH = 100


def as_text(report: Report) -> str:
    blocks = [_finding(finding) for finding in report.findings]
    if report.passed:
        blocks.append(_wrapped(f"Passed: {', '.join(report.passed)}"))
    if report.not_checked:
        reasons = [_wrapped(f"{check}: {reason}", "  ") for check, reason in report.not_checked.items()]
        blocks.append("\n".join(["Not checked:", *reasons]))
    # Last, where the end of a log shows it.
    return "\n\n".join([*blocks, f"{verdict(report)} ({scope(report)})"])


def _finding(finding: Finding) -> str:
    place = f" in {finding.step}" if finding.step else ""
    heading = f"{finding.severity.upper()} [{finding.check}]{place}: {TITLES[finding.check]}"
    lines = [finding.message, f"Fix: {finding.fix}", f"Shown best by {shown_by(finding)}"]
    return "\n".join([printable(heading), *(_wrapped(line, "  ") for line in lines)])


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
