"""What the page's parts share, and what its buttons do."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from vizaug.auditing.findings import Repair
from vizaug.core.sample import Sample
from vizaug.labels.clusters import cluster_mask
from vizaug.ui.editor import replace_recipe
from vizaug.ui.editor.edits import Edited
from vizaug.ui.pages import playground, volumes
from vizaug.ui.pages.audit.subjects import RECIPE, Subject
from vizaug.ui.pages.volumes.editor import open_volume_draft
from vizaug.ui.recipe import Recipe
from vizaug.ui.workspace import Workspace

TAB, VIEWED_SEED = "audit-tab", "audit-viewed-seed"
STEP_BY_STEP = "Step by step"


@dataclass(frozen=True)
class Fixed:
    """A fix that was applied, what it made, and the choice of pipeline before it."""

    label: str
    recipe: Recipe
    chosen: str | None


@dataclass
class Choices:
    """A visitor's. They outlast a page switch."""

    subject: str | None = None
    on_volumes: bool | None = None
    fixed: Fixed | None = None
    is_leaving: bool = False


def choices() -> Choices:
    kept: Choices = st.session_state.setdefault("audit:choices", Choices())
    return kept


def edited_by(workspace: Workspace) -> Edited:
    """Whose recipe suits the open data."""
    return open_volume_draft(workspace.shelf) if workspace.shelf.source.is_volume else workspace


@dataclass(frozen=True)
class WithStandIns(Sequence[Sample]):
    """A data set in which each picture without a mask gets a stand-in as it is read."""

    data: Sequence[Sample]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]  # an audit takes no slices
        sample = self.data[index]
        return cluster_mask(sample) if sample.mask is None else sample


def data_of(workspace: Workspace) -> Sequence[Sample]:
    """The data as it is shown, with a bundled sample's objects or with stand-in masks."""
    shelf = workspace.shelf
    if len(shelf.data) == 1:
        return (shelf.sample(),)
    return WithStandIns(shelf.data) if shelf.shows_stand_in() else shelf.data


@dataclass(frozen=True)
class Visit:
    workspace: Workspace
    edited: Edited
    subject: Subject
    data: Sequence[Sample]

    @property
    def index(self) -> int:
        """The open sample's place in `data`."""
        return self.workspace.shelf.source.index if len(self.data) > 1 else 0

    @property
    def opens_in(self) -> str:
        """Where `open_draw` leads."""
        if self.subject.recipe is None:
            return "step by step"
        return "in the Playground" if self.edited is self.workspace else "on the Volumes page"

    @property
    def replaces_recipe(self) -> bool:
        return self.subject.recipe not in (None, self.edited.recipe.bare())

    def open_draw(self, sample_index: int, seed: int) -> None:
        if len(self.data) > 1:
            self.workspace.shelf.go_to(sample_index)
        else:  # or the next page would turn to a sample of its own
            self.workspace.shelf.open(self.workspace.shelf.open_id)
        if self.subject.recipe is None:
            st.session_state.update({TAB: STEP_BY_STEP, VIEWED_SEED: seed})
            return
        if self.replaces_recipe:
            replace_recipe(self.edited, self.subject.recipe)
        self.edited.seed = seed
        choices().is_leaving = True

    def leave_if_asked(self) -> None:
        """A callback cannot switch pages."""
        if choices().is_leaving:
            choices().is_leaving = False
            page = playground.PAGE if self.edited is self.workspace else volumes.PAGE
            if page is volumes.PAGE:
                st.session_state["volume-mode"] = "Recipe"
            page.switch_to()

    def apply_fix(self, repair: Repair) -> None:
        """The mended pipeline becomes the visitor's recipe, and the page's subject."""
        assert self.subject.recipe is not None
        kept, mended = choices(), self.subject.recipe.rebuilt(repair.apply)
        if mended != self.edited.recipe.bare():
            replace_recipe(self.edited, mended)
            kept.fixed = Fixed(repair.label, mended, kept.subject)
        kept.subject = RECIPE

    def last_fix(self) -> Fixed | None:
        """While it is still the recipe's last edit."""
        fixed = choices().fixed
        return fixed if fixed and fixed.recipe == self.edited.recipe.bare() else None

    def undo_fix(self) -> None:
        if fixed := self.last_fix():
            self.edited.recipe = self.edited.recipe.undone()
            choices().subject, choices().fixed = fixed.chosen, None
