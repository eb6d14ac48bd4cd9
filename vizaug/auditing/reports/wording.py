"""The phrases that the text, the HTML and the app share."""

import html
import re
from collections import Counter

from vizaug.auditing.findings import SEVERITIES, Finding, Report

# A shape for each, so that severity never rests on colour.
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


def describe_result(report: Report) -> str:
    """Such as "1 error, 2 warnings"."""
    counts = Counter(finding.severity for finding in report.findings)
    told = ", ".join(_counted(counts[severity], severity) for severity in SEVERITIES if counts[severity])
    return told or ("Nothing found" if report.passed else "Nothing was checked")


def describe_run(report: Report) -> str:
    """What the verdict rests on."""
    unchecked = f", {len(report.not_checked)} not checked" if report.not_checked else ""
    return (
        f"{LIBRARY_LABELS[report.library]}, {_counted(report.draws, 'draw')} from seed {report.seed}; "
        f"{_counted(len(report.passed), 'check')} passed{unchecked}"
    )


def describe_draw(sample_index: int, sample_name: str, seed: int) -> str:
    return f"{sample_name or f'sample {sample_index}'}, seed {seed}"


def describe_worst_draw(finding: Finding) -> str:
    return describe_draw(finding.sample_index, finding.sample_name, finding.seed)


def escape_unprintable(text: str) -> str:
    """On one line, with a terminal's control codes and a file name's stray bytes spelt out."""
    return "".join(
        letter if letter.isprintable() else ascii(letter)[1:-1] for letter in " ".join(text.split())
    )


def escape_html(text: str) -> str:
    """HTML that shows `text` letter for letter."""
    return html.escape(escape_unprintable(text))


def inline_code_html(text: str) -> str:
    """`escape_html`, with what stands in backticks set as code."""
    return _CODE.sub(r"<code>\1</code>", escape_html(text))


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
