"""A report as JSON. New fields may be added; changing or removing one needs a new `VERSION`."""

import json
import math
from typing import Any

from vizaug.auditing.findings import SEVERITIES, AuditResult
from vizaug.auditing.statistics import AuditStatistics

VERSION = 1
_FINDING_FIELDS = ("check", "severity", "step", "message", "fix", "sample_index", "sample_name", "seed")


def as_json(report: AuditResult) -> str:
    severities = [finding.severity for finding in report.findings]
    record = {
        "format": "vizaug-audit",
        "version": VERSION,
        "library": report.library,
        "steps": report.steps,
        "draws": report.draws,
        "seed": report.seed,
        "counts": {severity: severities.count(severity) for severity in SEVERITIES},
        "findings": [
            {name: getattr(finding, name) for name in _FINDING_FIELDS} for finding in report.findings
        ],
        "passed": report.passed,
        "not_checked": dict(report.not_checked),
        "statistics": _statistics(report._statistics),
    }
    return json.dumps(record, indent=2, allow_nan=False)


def _statistics(statistics: AuditStatistics) -> dict[str, Any]:
    return {
        "classes": [
            {"id": id_, "name": name, "before": _round_share(before), "after": _round_share(after)}
            for id_, (name, before, after) in statistics.classes.items()
        ],
        "objects": [{"size": label, "seen": seen, "lost": lost} for label, seen, lost in statistics.objects],
        "padding": _round_share(statistics.padding),
        "worst_draws": [draw._asdict() for draw in statistics.worst],
    }


def _round_share(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else round(value, 6)
