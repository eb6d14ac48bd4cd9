"""The samples that a recipe's mixing steps take."""

from collections.abc import Callable, Sequence

import vizaug as va
from vizaug.core.sample import Sample
from vizaug.pipeline.transform import MixingTransform
from vizaug.ui.recipe import Recipe
from vizaug.ui.workspace import Workspace

_TAKE_ONE = (va.MixUp, va.CutMix, va.CopyPaste)
_MOST = 3  # a mosaic's


def attach_partners(recipe: Recipe, workspace: Workspace) -> Recipe:
    """`recipe` with the samples that follow the open one in its own data."""
    # Bundled samples follow each other too, but their classes have nothing in common.
    next_samples = workspace.next_samples if len(workspace.store.data) > 1 else lambda _: []
    return choose_partners(recipe, workspace.sample(), next_samples)


def choose_partners(
    recipe: Recipe, sample: Sample, next_samples: Callable[[int], Sequence[Sample]]
) -> Recipe:
    """`recipe` with as many partners as it needs, since each costs a run. Lacking others, `sample` serves."""
    mixing = [
        step
        for path, step in recipe.paths.items()
        if isinstance(step, MixingTransform) and recipe.is_on(path)
    ]
    count = max((1 if isinstance(step, _TAKE_ONE) else _MOST for step in mixing), default=0)
    alike = [each for each in next_samples(_MOST) if each._can_mix_with(sample)] if count else []
    return recipe.with_partners([*alike, *[sample] * count][:count])
