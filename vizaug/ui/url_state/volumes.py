"""The Volumes page keeps a recipe and a seed of its own, which a link holds beside the workspace's."""

import copy

from vizaug.io.bundled import bundled_samples
from vizaug.ui.dataset_store import DatasetStore
from vizaug.ui.editor import replace_recipe
from vizaug.ui.links import ShareLink
from vizaug.ui.pages.volumes.editor import current_recipe_state, current_volume_draft
from vizaug.ui.pages.volumes.steps import DEFAULT_SEED
from vizaug.ui.recipe import Recipe


def add_volume_state(link: ShareLink) -> ShareLink:
    """Only what the user has changed: the rest is fitted to whichever volume is open."""
    draft = current_recipe_state().draft
    return link._replace(
        volume_seed=None if draft.seed == DEFAULT_SEED else draft.seed,
        volume_recipe=draft.recipe.stored() if draft.recipe.history.undo_stack else None,
    )


def restore_volume_state(link: ShareLink, store: DatasetStore) -> None:
    if link.volume_seed is not None:
        current_recipe_state().draft.seed = link.volume_seed
    if link.volume_recipe is not None:
        volumes = copy.copy(store)  # the link may be for another page
        volumes.set_page_default(
            next(id_ for id_, each in bundled_samples().items() if each.is_volume), volumes=True
        )
        replace_recipe(current_volume_draft(volumes), Recipe.from_stored(link.volume_recipe))
