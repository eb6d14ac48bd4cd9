"""Learned and random policies."""

from typing import Any

from vizaug.interop.converter_registry import TV, register_pair
from vizaug.interop.export_context import ExportContext
from vizaug.interop.syntax_tree import CodeName
from vizaug.transforms.choice.policies import AugMix, AutoAugment, RandAugment, TrivialAugmentWide


def _pictures_only(step: Any, out: ExportContext) -> dict[str, Any]:
    out.label_kinds = set()
    out.differs("It refuses masks and boxes.")
    options: dict[str, Any] = {}
    if hasattr(step, "policy"):
        options["policy"] = CodeName(f"v2.AutoAugmentPolicy.{step.policy.upper()}")
    return options


for _policy, _own in {
    RandAugment: "num_ops magnitude num_magnitude_bins",
    TrivialAugmentWide: "num_magnitude_bins",
    AutoAugment: "policy",
    AugMix: "severity mixture_width chain_depth alpha all_ops",
}.items():
    register_pair(TV, _policy, f"{_own} interpolation fill", extra_args=_pictures_only)
