"""The samples that a recipe's mixing steps take."""

from collections.abc import Callable, Sequence

import vizaug as va
from vizaug.core.sample import Sample
from vizaug.pipeline.transform import Mixing
from vizaug.ui.recipe import Recipe
from vizaug.ui.workspace import Workspace

_TAKE_ONE = (va.MixUp, va.CutMix, va.CopyPaste)
_MOST = 3  # a mosaic's


def partnered(recipe: Recipe, workspace: Workspace) -> Recipe:
    """`recipe` with the samples that follow the open one in its own data."""
    # Bundled samples follow each other too, but their classes have nothing in common.
    following = workspace.following if len(workspace.shelf.data) > 1 else lambda _: []
    return among(recipe, workspace.sample(), following)


def among(recipe: Recipe, sample: Sample, following: Callable[[int], Sequence[Sample]]) -> Recipe:
    """`recipe` with as many partners as it needs, since each costs a run. Lacking others, `sample` serves."""
    mixing = [step for path, step in recipe.paths.items() if isinstance(step, Mixing) and recipe.is_on(path)]
    count = max((1 if isinstance(step, _TAKE_ONE) else _MOST for step in mixing), default=0)
    alike = [each for each in following(_MOST) if each._mixes_with(sample)] if count else []
    return recipe.with_partners([*alike, *[sample] * count][:count])
