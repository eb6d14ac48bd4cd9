"""The report that `audit` returns."""

import re
from collections.abc import Callable
from dataclasses import replace

from vizaug.auditing.findings import AuditResult, Finding
from vizaug.auditing.reports import as_html_fragment, as_text


class Report(AuditResult):
    """The result of `audit`. Every check has findings, has passed, or was not checked.

    `print(report)` gives it as text. In a notebook, it shows itself with pictures.

    Attributes:
        findings: A tuple of Finding: errors first, then warnings, then notes.
        passed: The names of the checks that could have found their fault, and did not.
        not_checked: The checks that could not tell on this input, each mapped to the reason.
        library: "vizaug", "torchvision", "albumentations", "kornia", "monai" or "function".
        steps: The steps' names in order, such as "Resize-1" or "Compose-1/Resize-1". Empty for a function.
        draws: How many draws were made.
        seed: The seed of the first draw. Draw `i` used `seed + i`.

    Example:
        >>> sample = va.load("sample_data/tissue.png", labels="sample_data/tissue_mask.png")
        >>> report = va.audit(va.RandomHorizontalFlip(p=1), sample, draws=2)
        >>> report.findings, "misaligned" in report.passed
        ((), True)
        >>> report.not_checked["keypoints"]
        'The data has no keypoints.'
    """

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html_fragment(self)


def rename_steps(report: Report, title: Callable[[str], str]) -> Report:
    """The report with `title(step)` wherever its findings, reasons and arguments name a step."""

    def rename(text: str) -> str:
        # Only default keys are found in sentences: one that the user chose may be an ordinary word.
        return re.sub(r"[\w/-]+-\d+", lambda it: title(it[0]) if it[0] in report.steps else it[0], text)

    def renamed(finding: Finding) -> Finding:
        fix = finding._auto_fix
        return replace(
            finding,
            step=finding.step and title(finding.step),
            message=rename(finding.message),
            fix=rename(finding.fix),
            _evidence=tuple(each._replace(title=rename(each.title)) for each in finding._evidence),
            _auto_fix=fix and fix._replace(label=rename(fix.label)),
        )

    return replace(
        report,
        findings=tuple(map(renamed, report.findings)),
        not_checked={check: rename(reason) for check, reason in report.not_checked.items()},
        _arguments={title(step): code for step, code in report._arguments.items()},
    )
