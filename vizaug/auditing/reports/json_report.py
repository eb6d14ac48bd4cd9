"""A report as JSON. Fields may be added; one that changes or goes needs a new version."""

import json
import math
from typing import Any

from vizaug.auditing.findings import SEVERITIES, Report
from vizaug.auditing.statistics import AuditStatistics

VERSION = 1
_FINDING = ("check", "severity", "step", "message", "fix", "sample_index", "sample_name", "seed")


def as_json(report: Report) -> str:
    record = {
        "format": "vizaug-audit",
        "version": VERSION,
        "library": report.library,
        "steps": report.steps,
        "draws": report.draws,
        "seed": report.seed,
        "counts": {level: sum(each.severity == level for each in report.findings) for level in SEVERITIES},
        "findings": [{name: getattr(finding, name) for name in _FINDING} for finding in report.findings],
        "passed": report.passed,
        "not_checked": dict(report.not_checked),
        "statistics": _statistics(report._statistics),
    }
    return json.dumps(record, indent=2, allow_nan=False)


def _statistics(statistics: AuditStatistics) -> dict[str, Any]:
    return {
        "classes": [
            {"id": id_, "name": name, "before": _share(before), "after": _share(after)}
            for id_, (name, before, after) in statistics.classes.items()
        ],
        "objects": [
            {"size": band.label, "seen": band.seen, "lost": band.lost} for band in statistics.objects
        ],
        "padding": _share(statistics.padding),
        "worst_draws": [
            {"sample_index": index, "sample_name": name, "seed": seed, "why": why}
            for index, name, seed, why in statistics.worst
        ],
    }


def _share(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else round(value, 6)
