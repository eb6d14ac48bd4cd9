"""The phrases that the text, the HTML and the app share."""

import html
import re
from collections import Counter

from vizaug.auditing.findings import SEVERITIES, AuditResult, Finding
from vizaug.core.text import pluralise

# Distinct shapes, so that severity does not depend on colour alone.
SEVERITY_ICONS = {"error": "✖", "warning": "▲", "note": "●"}
LIBRARY_LABELS = {
    "vizaug": "vizaug pipeline",
    "torchvision": "torchvision pipeline",
    "albumentations": "Albumentations pipeline",
    "kornia": "kornia pipeline",
    "monai": "MONAI pipeline",
    "function": "function",
}

_CODE = re.compile(r"`([^`\n]+)`")


def describe_result(report: AuditResult) -> str:
    """Such as "1 error, 2 warnings"."""
    counts = Counter(finding.severity for finding in report.findings)
    summary = ", ".join(pluralise(counts[severity], severity) for severity in SEVERITIES if counts[severity])
    return summary or ("Nothing found" if report.passed else "Nothing was checked")


def describe_run(report: AuditResult) -> str:
    """Such as "function, 200 draws from seed 0; 9 checks passed"."""
    unchecked = f", {len(report.not_checked)} not checked" if report.not_checked else ""
    return (
        f"{LIBRARY_LABELS[report.library]}, {pluralise(report.draws, 'draw')} from seed {report.seed}; "
        f"{pluralise(len(report.passed), 'check')} passed{unchecked}"
    )


def describe_draw(sample_index: int, sample_name: str, seed: int) -> str:
    return f"{sample_name or f'sample {sample_index}'}, seed {seed}"


def describe_worst_draw(finding: Finding) -> str:
    return describe_draw(finding.sample_index, finding.sample_name, finding.seed)


def escape_unprintable(text: str) -> str:
    """Joins lines, and escapes terminal control codes and the undecodable bytes of file names."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def escape_html(text: str) -> str:
    return html.escape(escape_unprintable(text))


def inline_code_html(text: str) -> str:
    """Escapes `text` for HTML, and turns spans in backticks into <code>."""
    return _CODE.sub(r"<code>\1</code>", escape_html(text))
