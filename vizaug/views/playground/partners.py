"""Chooses the partners: the other samples that mixing steps such as MixUp and Mosaic use."""

from collections.abc import Callable, Sequence

import vizaug as va
from vizaug.core.sample import Sample
from vizaug.pipeline.transform import MixingTransform
from vizaug.views.recipe import Recipe
from vizaug.views.workspace import Workspace

_NEED_ONE_PARTNER = (va.MixUp, va.CutMix, va.CopyPaste)
_MAX_PARTNERS = 3  # as many as Mosaic uses


def attach_partners(recipe: Recipe, workspace: Workspace) -> Recipe:
    """Gives `recipe` the samples that follow the open one in its data set as partners."""
    # Bundled samples are not mixed with each other, because their classes are unrelated.
    next_samples = workspace.next_samples if len(workspace.store.data) > 1 else lambda _: []
    return choose_partners(recipe, workspace.sample(), next_samples)


def choose_partners(
    recipe: Recipe, sample: Sample, next_samples: Callable[[int], Sequence[Sample]]
) -> Recipe:
    """Gives `recipe` only as many partners as it needs, since each costs a run. `sample` fills any gap."""
    mixing = [
        step
        for path, step in recipe.paths.items()
        if isinstance(step, MixingTransform) and recipe.is_on(path)
    ]
    count = max((1 if isinstance(step, _NEED_ONE_PARTNER) else _MAX_PARTNERS for step in mixing), default=0)
    compatible = (
        [other for other in next_samples(_MAX_PARTNERS) if other._can_mix_with(sample)] if count else []
    )
    return recipe.with_partners([*compatible, *[sample] * count][:count])
