"""What the page's parts share, and what its buttons do."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from vizaug.auditing.findings import AutoFix
from vizaug.core.sample import Sample
from vizaug.labels.clusters import cluster_mask
from vizaug.ui.pages import playground, volumes
from vizaug.ui.pages.audit.targets import RECIPE_ID, AuditTarget
from vizaug.ui.pages.volumes.state import updated_volume_state
from vizaug.ui.recipe import Recipe
from vizaug.ui.recipe_state import RecipeState
from vizaug.ui.workspace import Workspace

TAB_KEY, VIEWED_SEED_KEY = "audit-tab", "audit-viewed-seed"
STEP_BY_STEP = "Step by step"


@dataclass(frozen=True)
class AppliedFix:
    """A fix that was applied, what it made, and the choice of pipeline before it."""

    label: str
    recipe: Recipe
    chosen: str | None


@dataclass
class AuditSelection:
    """A visitor's. They outlast a page switch."""

    target: str | None = None
    on_volumes: bool | None = None
    fixed: AppliedFix | None = None
    is_leaving: bool = False


def current_selection() -> AuditSelection:
    kept: AuditSelection = st.session_state.setdefault("audit:choices", AuditSelection())
    return kept


def get_recipe_owner(workspace: Workspace) -> RecipeState:
    """Whose recipe suits the open data."""
    return updated_volume_state(workspace.store) if workspace.store.source.is_volume else workspace.playground


@dataclass(frozen=True)
class StandInMaskDataset(Sequence[Sample]):
    """A data set in which each picture without a mask gets a stand-in as it is read."""

    data: Sequence[Sample]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]  # an audit takes no slices
        sample = self.data[index]
        return cluster_mask(sample) if sample.mask is None else sample


def data_to_audit(workspace: Workspace) -> Sequence[Sample]:
    """The data as it is shown, with a bundled sample's objects or with stand-in masks."""
    store = workspace.store
    if len(store.data) == 1:
        return (store.sample(),)
    return StandInMaskDataset(store.data) if store.shows_stand_in() else store.data


@dataclass(frozen=True)
class AuditPageState:
    workspace: Workspace
    owner: RecipeState
    target: AuditTarget
    data: Sequence[Sample]

    @property
    def index(self) -> int:
        """The open sample's place in `data`."""
        return self.workspace.store.source.index if len(self.data) > 1 else 0

    @property
    def destination(self) -> str:
        """Where `open_draw` leads."""
        if self.target.recipe is None:
            return "step by step"
        return "in the Playground" if self.owner is self.workspace.playground else "on the Volumes page"

    @property
    def replaces_recipe(self) -> bool:
        return self.target.recipe not in (None, self.owner.recipe.without_history())

    def open_draw(self, sample_index: int, seed: int) -> None:
        if len(self.data) > 1:
            self.workspace.store.go_to(sample_index)
        else:  # or the next page would turn to a sample of its own
            self.workspace.store.open(self.workspace.store.open_id)
        if self.target.recipe is None:
            st.session_state.update({TAB_KEY: STEP_BY_STEP, VIEWED_SEED_KEY: seed})
            return
        if self.replaces_recipe:
            self.owner.replace_recipe(self.target.recipe)
        self.owner.seed = seed
        current_selection().is_leaving = True

    def switch_page_if_requested(self) -> None:
        """A callback cannot switch pages."""
        if current_selection().is_leaving:
            current_selection().is_leaving = False
            page = playground.PAGE if self.owner is self.workspace.playground else volumes.PAGE
            if page is volumes.PAGE:
                st.session_state["volume-mode"] = "Recipe"
            page.switch_to()

    def apply_fix(self, repair: AutoFix) -> None:
        """The mended pipeline becomes the visitor's recipe, and the page's subject."""
        assert self.target.recipe is not None
        kept, mended = current_selection(), self.target.recipe.map_pipeline(repair.apply)
        if mended != self.owner.recipe.without_history():
            self.owner.replace_recipe(mended)
            kept.fixed = AppliedFix(repair.label, mended, kept.target)
        kept.target = RECIPE_ID

    def last_fix(self) -> AppliedFix | None:
        """While it is still the recipe's last edit."""
        fixed = current_selection().fixed
        return fixed if fixed and fixed.recipe == self.owner.recipe.without_history() else None

    def undo_fix(self) -> None:
        if fixed := self.last_fix():
            self.owner.recipe = self.owner.recipe.undo()
            current_selection().target, current_selection().fixed = fixed.chosen, None
