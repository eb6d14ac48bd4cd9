"""Converters for RandAugment, AutoAugment and the other augmentation policies."""

from typing import Any

from vizaug.interop.converter_registry import register_pair
from vizaug.interop.export_context import ExportContext
from vizaug.interop.libraries import TV
from vizaug.interop.syntax_tree import CodeName
from vizaug.transforms.choice.policies import AugMix, AutoAugment, RandAugment, TrivialAugmentWide


def _tv_policy_args(step: Any, ctx: ExportContext) -> dict[str, Any]:
    ctx.differs("It takes one image, and so no extras.", when=ctx.targets.extras)
    ctx.label_kinds = set()
    ctx.differs("It refuses masks and boxes.")
    if hasattr(step, "policy"):
        return {"policy": CodeName(f"v2.AutoAugmentPolicy.{step.policy.upper()}")}
    return {}


for _policy, _arguments in {
    RandAugment: "num_ops magnitude num_magnitude_bins",
    TrivialAugmentWide: "num_magnitude_bins",
    AutoAugment: "policy",
    AugMix: "severity mixture_width chain_depth alpha all_ops",
}.items():
    register_pair(TV, _policy, f"{_arguments} interpolation fill", extra_args=_tv_policy_args)
