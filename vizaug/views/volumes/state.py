"""The Volumes page's recipe and seed: adapted to each volume, and stored in links."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vizaug.core.sample import Sample
from vizaug.io.bundled import bundled_samples
from vizaug.pipeline.transform import Transform
from vizaug.render.orthogonal_views import Orientation
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.links import ShareLink
from vizaug.views.recipe import Recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.volumes import steps
from vizaug.views.workspace import Workspace


@dataclass
class VolumeRecipeState(RecipeState):
    """Also records the default recipe, class pairs and kind of the volume that it was last adapted to."""

    recipe: Recipe = field(default_factory=Recipe)
    seed: int = steps.DEFAULT_SEED
    key: str = "volume-editor"
    addable: Sequence[Transform] | None = ()  # nothing until it is adapted, since None offers 2D steps too
    default: Recipe | None = None
    pairs: tuple[int, ...] = ()
    adapted_to: object = None

    def adapt_to(self, volume: Sample, orientation: Orientation) -> None:
        """Changes the arguments that the user has not set, so that they suit this volume."""
        kind = (volume.image.shape, dict(volume.classes), volume.ignore, orientation)
        if kind == self.adapted_to:
            return
        default, pairs = (
            steps.default_volume_recipe(volume, orientation),
            steps.left_right_pairs(volume.classes),
        )
        if self.default is None:
            self.recipe = default
        else:
            self.recipe = steps.adapt_recipe(self.recipe, (self.default, default), (self.pairs, pairs))
        if not self.user_set_fill:
            self.recipe = self.recipe.with_mask_fill(default.mask_fill)
        self.addable = steps.volume_steps(volume)
        self.default, self.pairs, self.adapted_to = default, pairs, kind


def volume_state(workspace: Workspace, store: DatasetStore) -> VolumeRecipeState:
    """The visitor's state, adapted to the store's open volume."""
    state, volume = workspace.state(VolumeRecipeState), store.sample()
    state.adapt_to(volume, Orientation.from_affine(volume.affine, store.loaded().is_oriented))
    return state


def add_volume_state(link: ShareLink, workspace: Workspace) -> ShareLink:
    """Adds only what the user has changed, since the defaults depend on the open volume."""
    state = workspace.state(VolumeRecipeState)
    return link._replace(
        volume_seed=None if state.seed == steps.DEFAULT_SEED else state.seed,
        volume_recipe=state.recipe.stored() if state.recipe.history.undo_stack else None,
    )


def restore_volume_state(link: ShareLink, workspace: Workspace) -> None:
    if link.volume_seed is not None:
        workspace.state(VolumeRecipeState).seed = link.volume_seed
    if link.volume_recipe is not None:
        store = workspace.store.clone()  # the link may open a page of pictures
        first_volume = next(id_ for id_, entry in bundled_samples().items() if entry.is_volume)
        store.set_page_default(first_volume, volumes=True)
        volume_state(workspace, store).replace_recipe(Recipe.from_stored(link.volume_recipe))
