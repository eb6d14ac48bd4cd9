"""The Volumes page's recipe and seed: adapted to each volume, and stored in links."""

import copy
from dataclasses import dataclass

import streamlit as st

from vizaug.core.sample import Sample
from vizaug.io.bundled import bundled_samples
from vizaug.render.orthogonal_views import Orientation
from vizaug.ui.controls.inbox import message_of
from vizaug.ui.dataset_store import DatasetStore
from vizaug.ui.editor.edits import apply_message
from vizaug.ui.links import ShareLink
from vizaug.ui.pages.volumes.steps import (
    DEFAULT_SEED,
    adapt_recipe,
    default_volume_recipe,
    left_right_pairs,
    volume_steps,
)
from vizaug.ui.recipe import Recipe
from vizaug.ui.recipe_state import RecipeState

SWAP_SIDES = "swap sides"  # a switch that this page adds to a flip's card; it sets `swap_classes`
_KEY = "volume-steps"


@dataclass
class VolumeRecipeState(RecipeState):
    """Also records the default recipe, class pairs and kind of the volume that it was last adapted to."""

    default: Recipe | None = None
    pairs: tuple[int, ...] = ()
    adapted_to: object = None

    def adapt_to(self, volume: Sample, orientation: Orientation) -> None:
        """Changes the arguments that the user has not set, so that they suit this volume."""
        kind = (volume.image.shape, dict(volume.classes), volume.ignore, orientation)
        if kind == self.adapted_to:
            return
        default, pairs = default_volume_recipe(volume, orientation), left_right_pairs(volume.classes)
        if self.default is None:
            self.recipe = default
        else:
            self.recipe = adapt_recipe(self.recipe, (self.default, default), (self.pairs, pairs))
        if not self.user_set_fill:
            self.recipe = self.recipe.with_mask_fill(default.mask_fill)
        self.addable, self.default, self.pairs, self.adapted_to = volume_steps(volume), default, pairs, kind

    def apply_pending_edits(self) -> None:
        if message := message_of(self.key):
            edits = [
                {**edit, "name": "swap_classes", "value": self.pairs if edit["value"] else None}
                if edit.get("name") == SWAP_SIDES
                else edit
                for edit in message["edits"]
            ]
            apply_message(self, {**message, "edits": edits})


def current_volume_state() -> VolumeRecipeState:
    state: VolumeRecipeState = st.session_state.setdefault(
        f"{_KEY}:state", VolumeRecipeState(Recipe(), DEFAULT_SEED, _KEY, addable=())
    )
    return state


def updated_volume_state(store: DatasetStore) -> VolumeRecipeState:
    """The visitor's state, adapted to the store's open volume, with the editor's newest edits applied."""
    state, volume = current_volume_state(), store.sample()
    state.adapt_to(volume, Orientation.from_affine(volume.affine, store.loaded().is_oriented))
    state.apply_pending_edits()
    return state


def add_volume_state(link: ShareLink) -> ShareLink:
    """Adds only what the user has changed, since the defaults depend on the open volume."""
    state = current_volume_state()
    return link._replace(
        volume_seed=None if state.seed == DEFAULT_SEED else state.seed,
        volume_recipe=state.recipe.stored() if state.recipe.history.undo_stack else None,
    )


def restore_volume_state(link: ShareLink, store: DatasetStore) -> None:
    if link.volume_seed is not None:
        current_volume_state().seed = link.volume_seed
    if link.volume_recipe is not None:
        store = copy.copy(store)  # the link may open a page of pictures
        first_volume = next(id_ for id_, entry in bundled_samples().items() if entry.is_volume)
        store.set_page_default(first_volume, volumes=True)
        updated_volume_state(store).replace_recipe(Recipe.from_stored(link.volume_recipe))
