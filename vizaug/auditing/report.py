"""The report that `audit` returns."""

from vizaug.auditing.findings import AuditResult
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
