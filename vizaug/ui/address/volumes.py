"""The Volumes page keeps a recipe and a seed of its own, which a link holds beside the workspace's."""

import copy

from vizaug.io.bundled import bundled_samples
from vizaug.ui.editor import replace_recipe
from vizaug.ui.links import Link
from vizaug.ui.pages.volumes.editor import kept_tuning, open_volume_draft
from vizaug.ui.pages.volumes.steps import OPENING_SEED
from vizaug.ui.recipe import Recipe
from vizaug.ui.shelf import Shelf


def with_volume_tuning(link: Link) -> Link:
    """Only what the user has changed: the rest is fitted to whichever volume is open."""
    draft = kept_tuning().draft
    return link._replace(
        volume_seed=None if draft.seed == OPENING_SEED else draft.seed,
        volume_recipe=draft.recipe.stored() if draft.recipe.history.earlier else None,
    )


def open_volume_tuning(link: Link, shelf: Shelf) -> None:
    if link.volume_seed is not None:
        kept_tuning().draft.seed = link.volume_seed
    if link.volume_recipe is not None:
        volumes = copy.copy(shelf)  # the link may be for another page
        volumes.turn_to(next(id_ for id_, each in bundled_samples().items() if each.is_volume), volumes=True)
        replace_recipe(open_volume_draft(volumes), Recipe.from_stored(link.volume_recipe))
