"""The Audit page's state, and the actions of its buttons."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from vizaug.auditing.findings import AutoFix
from vizaug.core.sample import Sample
from vizaug.labels.clusters import cluster_mask
from vizaug.views import playground, volumes
from vizaug.views.audit.targets import RECIPE_ID, AuditTarget
from vizaug.views.recipe import Recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.volumes.state import updated_volume_state
from vizaug.views.workspace import Workspace

TAB_KEY, VIEWED_SEED_KEY = "audit-tab", "audit-viewed-seed"
STEP_BY_STEP = "Step by step"


@dataclass(frozen=True)
class AppliedFix:
    """An applied fix: its label, the resulting recipe, and the target that was selected before."""

    label: str
    recipe: Recipe
    previous_target: str | None


@dataclass
class AuditSelection:
    """What the user has selected on the page. It outlasts a page switch."""

    target: str | None = None
    on_volumes: bool | None = None
    fixed: AppliedFix | None = None
    is_leaving: bool = False


def current_selection() -> AuditSelection:
    selection: AuditSelection = st.session_state.setdefault("audit:choices", AuditSelection())
    return selection


def get_recipe_owner(workspace: Workspace) -> RecipeState:
    """The state of the page that edits recipes for the open kind of data."""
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
        """The open sample's index in `data`."""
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
        else:  # otherwise the next page would show its default sample
            self.workspace.store.open(self.workspace.store.open_id)
        if self.target.recipe is None:
            st.session_state.update({TAB_KEY: STEP_BY_STEP, VIEWED_SEED_KEY: seed})
            return
        if self.replaces_recipe:
            self.owner.replace_recipe(self.target.recipe)
        self.owner.seed = seed
        current_selection().is_leaving = True

    def switch_page_if_requested(self) -> None:
        """Makes the page switch that `open_draw` asked for, which a callback cannot do itself."""
        if current_selection().is_leaving:
            current_selection().is_leaving = False
            page = playground.PAGE if self.owner is self.workspace.playground else volumes.PAGE
            if page is volumes.PAGE:
                st.session_state["volume-mode"] = "Recipe"
            page.switch_to()

    def apply_fix(self, fix: AutoFix) -> None:
        """Makes the fixed pipeline the visitor's recipe, and the target of the audit."""
        assert self.target.recipe is not None
        selection, fixed_recipe = current_selection(), self.target.recipe.map_pipeline(fix.apply)
        if fixed_recipe != self.owner.recipe.without_history():
            self.owner.replace_recipe(fixed_recipe)
            selection.fixed = AppliedFix(fix.label, fixed_recipe, selection.target)
        selection.target = RECIPE_ID

    def last_fix(self) -> AppliedFix | None:
        """The last applied fix, as long as it is the recipe's last edit."""
        fixed = current_selection().fixed
        return fixed if fixed and fixed.recipe == self.owner.recipe.without_history() else None

    def undo_fix(self) -> None:
        if fixed := self.last_fix():
            self.owner.recipe = self.owner.recipe.undo()
            current_selection().target, current_selection().fixed = fixed.previous_target, None
