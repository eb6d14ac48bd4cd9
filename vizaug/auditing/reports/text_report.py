"""A report for a terminal or a log."""

import textwrap

from vizaug.auditing.findings import CHECK_TITLES, AuditResult, Finding
from vizaug.auditing.reports.wording import (
    describe_result,
    describe_run,
    describe_worst_draw,
    escape_unprintable,
)

_WIDTH = 100


def as_text(report: AuditResult) -> str:
    blocks = [_format_finding(finding) for finding in report.findings]
    if report.passed:
        blocks.append(_wrap(f"Passed: {', '.join(report.passed)}"))
    if report.not_checked:
        reasons = [_wrap(f"{check}: {reason}", "  ") for check, reason in report.not_checked.items()]
        blocks.append("\n".join(["Not checked:", *reasons]))
    # The verdict comes last, so that it shows at the end of a log.
    return "\n\n".join([*blocks, f"{describe_result(report)} ({describe_run(report)})"])


def _format_finding(finding: Finding) -> str:
    place = f" in {finding.step}" if finding.step else ""
    heading = f"{finding.severity.upper()} [{finding.check}]{place}: {CHECK_TITLES[finding.check]}"
    lines = [finding.message, f"Fix: {finding.fix}", f"Shown best by {describe_worst_draw(finding)}"]
    return "\n".join([escape_unprintable(heading), *(_wrap(line, "  ") for line in lines)])


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        escape_unprintable(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
