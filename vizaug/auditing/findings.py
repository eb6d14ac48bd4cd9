"""The data that an audit produces, and the names of its checks."""

from __future__ import annotations  # keeps the signatures in help() short

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple

from torch import Tensor

from vizaug.auditing.statistics import AuditStatistics
from vizaug.core.sample import Sample
from vizaug.pipeline.compose import Compose

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

CHECKS = {
    "misaligned": "Labels do not follow the image",
    "invented-labels": "The mask is interpolated, or scaled",
    "fill-as-class": "Padding takes a real class",
    "value-range": "A step gets a range that it doesn't expect",
    "clipping": "Much of the picture is cut to the limits",
    "wraparound": "Integers overflow",
    "non-finite": "NaN or infinity appears",
    "repeated-draws": "Loader workers or epochs repeat each other",
    "lost-objects": "Small objects or whole classes vanish",
    "loose-boxes": "Boxes are larger than their objects",
    "keypoints": "Points leave their pixel, or a flip keeps left and right",
    "oriented-boxes": "Oriented boxes leave their objects",
    "extras": "A second image, depth, flow or ids do not follow the image",
    "aliasing": "Shrinking without a prefilter",
    "no-effect": "A step never changes anything",
}
# Any draw can show a failure, so this is never listed as passed or not checked.
FAILURE_CHECK = "fails"
CHECK_TITLES = {FAILURE_CHECK: "The pipeline raises, or returns something unusable", **CHECKS}


class Evidence(NamedTuple):
    """One picture of a finding's evidence."""

    title: str
    sample: Sample
    marked: Tensor | None = None  # bool, of the sample's size: the pixels at fault


class AutoFix(NamedTuple):
    """A finding's fix as an edit of a vizaug pipeline. Steps keep their keys."""

    label: str
    apply: Callable[[Compose], Compose]


@dataclass(frozen=True)
class Finding:
    """One thing that a pipeline does wrong, or that is worth knowing. `audit` makes these.

    Attributes:
        check: The check that found it, such as "misaligned"; "fails" if the pipeline raised.
        severity: "error" (labels or values are wrong), "warning" (they are probably harmed) or "note".
        step: The step at fault, as in `Report.steps`. None for a function, or if no step is to blame.
        message: What happens, with its measured size.
        fix: What to change, in the terms of the pipeline's library.
        sample_index: The index in the data of the sample that shows it best.
        sample_name: That sample's name, which may be empty.
        seed: The seed that shows it best. `pipe.run(data[sample_index], seed=seed)` repeats a vizaug draw.

    Example:
        >>> sample = va.load("sample_data/tissue.png", labels="sample_data/tissue_mask.png")
        >>> finding = va.audit(va.Resize(64, antialias=False), sample, draws=2).findings[0]
        >>> finding.check, finding.severity, finding.step
        ('aliasing', 'warning', 'Resize-1')
    """

    check: str
    _: KW_ONLY
    severity: Severity
    step: str | None
    message: str
    fix: str
    sample_index: int
    sample_name: str
    seed: int
    _evidence: tuple[Evidence, ...] = field(default=(), repr=False, compare=False)
    _auto_fix: AutoFix | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """The fields of a `Report`. The text, JSON and HTML writers take this, so that `Report` can use them."""

    findings: tuple[Finding, ...]
    passed: tuple[str, ...]
    not_checked: Mapping[str, str]
    library: str
    steps: tuple[str, ...]
    draws: int
    seed: int
    _arguments: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)  # by step
    _statistics: AuditStatistics = field(default_factory=AuditStatistics, repr=False, compare=False)


def sort_findings(findings: Iterable[Finding], steps: Sequence[str]) -> tuple[Finding, ...]:
    def rank(finding: Finding) -> tuple[int, ...]:
        position = steps.index(finding.step) if finding.step in steps else -1
        return SEVERITIES.index(finding.severity), position, list(CHECK_TITLES).index(finding.check)

    return tuple(sorted(findings, key=rank))
