"""What an audit gives back."""

from collections.abc import Callable, Mapping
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
    "aliasing": "Shrinking without a prefilter",
    "no-effect": "A step never changes anything",
}
# Not a check of its own: any draw can show it.
FAILURE_CHECK = "fails"
CHECK_TITLES = {FAILURE_CHECK: "The pipeline raises, or returns something unusable", **CHECKS}


class Evidence(NamedTuple):
    """One picture of a finding's evidence."""

    title: str
    sample: Sample
    marked: Tensor | None = None  # bool, of the sample's size: the pixels at fault


class AutoFix(NamedTuple):
    """A finding's fix as an edit of our own pipeline. Steps keep their keys."""

    label: str
    apply: Callable[[Compose], Compose]


@dataclass(frozen=True)
class Finding:
    """One thing that a pipeline does wrong, or that is worth knowing.

    Attributes:
        check: Which check found it, such as "misaligned"; "fails" if the pipeline raised.
        severity: "error": labels or values are wrong. "warning": they are probably harmed. "note".
        step: The guilty step, as in `Report.steps`. None if the pipeline has no steps, or no one is to blame.
        message: What happens, with its measured size.
        fix: The way out, in the terms of the pipeline's own library.
        sample_index: The place in the data of the sample that shows it best.
        sample_name: That sample's name, which may be empty.
        seed: The seed that shows it best: for our own pipelines, `pipe.run(sample, seed=seed)`.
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
class Report:
    """An audit's result. Every check has findings, or has passed, or was not checked.

    Attributes:
        findings: Errors first, then warnings, then notes.
        passed: The checks that could have found their fault, and did not.
        not_checked: The checks that could not tell on this input, each with the reason.
        library: "vizaug", "torchvision", "albumentations", "kornia", "monai" or "function".
        steps: The steps' names, in order; empty for a function.
        draws: How many draws were made.
        seed: The seed of the first draw; each further draw takes the next number.
    """

    findings: tuple[Finding, ...]
    passed: tuple[str, ...]
    not_checked: Mapping[str, str]
    library: str
    steps: tuple[str, ...]
    draws: int
    seed: int
    _statistics: AuditStatistics = field(default_factory=AuditStatistics, repr=False, compare=False)

    def __str__(self) -> str:
        from vizaug.auditing.reports import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from vizaug.auditing.reports import as_html_fragment

        return as_html_fragment(self)
