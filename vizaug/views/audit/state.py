"""What the Audit page shows, and the actions of its buttons."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vizaug.auditing.findings import AutoFix
from vizaug.core.sample import Sample
from vizaug.labels.clusters import cluster_mask
from vizaug.views.audit.targets import RECIPE_ID, AuditTarget
from vizaug.views.controls import SEED_CONTROL, ControlGroup, ControlSpec
from vizaug.views.recipe import Recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.workspace import Workspace

TARGET_KEY, TAB_KEY = "audit-subject", "audit-tab"
STEP_BY_STEP = "Step by step"


@dataclass(eq=False)
class AuditEdits:
    """This page's consecutive edits of a recipe. They are one gesture, so one Undo takes them all back."""

    previous_target: str
    fixes: list[str] = field(default_factory=list)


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
    """`owner` holds the recipe for the open kind of data: the Playground's, or that of the Volumes page."""

    workspace: Workspace
    owner: RecipeState
    target: AuditTarget
    data: Sequence[Sample]

    @property
    def index(self) -> int:
        """The open sample's index in `data`."""
        return self.workspace.store.source.index if len(self.data) > 1 else 0

    @property
    def viewed_draw(self) -> ControlGroup:
        """The seed of the draw that is shown step by step."""
        seed = ControlSpec(SEED_CONTROL, 0, label="Seed of this draw")
        return self.workspace.controls("audit-viewed-seed", {"seed": seed})

    @property
    def destination(self) -> str:
        """Where `open_draw` leads."""
        if self.target.recipe is None:
            return "step by step"
        return "in the Playground" if self.owner is self.workspace.playground else "on the Volumes page"

    @property
    def replaces_recipe(self) -> bool:
        return self.target.recipe not in (None, self.owner.recipe.without_history())

    @property
    def edits(self) -> AuditEdits | None:
        """None unless this page made the recipe's last edit."""
        gesture = self.owner.recipe.history.gesture
        return gesture if isinstance(gesture, AuditEdits) else None

    def choose_target(self, id_: str) -> None:
        self.workspace.choices[TARGET_KEY] = id_

    def open_draw(self, sample_index: int, seed: int) -> None:
        workspace = self.workspace
        if len(self.data) > 1:
            workspace.store.go_to(sample_index)
        else:  # otherwise the next page would show its default sample
            workspace.store.open(workspace.store.open_id)
        if self.target.recipe is None:
            workspace.choices[TAB_KEY] = STEP_BY_STEP
            self.viewed_draw.set("seed", seed)
            return
        self._edit_recipe(self.target.recipe)
        self.owner.seed = seed
        if self.owner is workspace.playground:
            workspace.page = "playground"
        else:
            workspace.page, workspace.choices["volume-mode"] = "volumes", "Recipe"

    def apply_fix(self, fix: AutoFix) -> None:
        """Makes the fixed pipeline the visitor's recipe, and the target of the audit."""
        assert self.target.recipe is not None
        self._edit_recipe(self.target.recipe.map_pipeline(fix.apply), fix.label)
        self.choose_target(RECIPE_ID)

    def undo(self) -> None:
        if edits := self.edits:
            self.owner.recipe = self.owner.recipe.undo()
            self.choose_target(edits.previous_target)

    def _edit_recipe(self, recipe: Recipe, *fixes: str) -> None:
        owner, edits = self.owner, self.edits or AuditEdits(self.target.id)
        if recipe != owner.recipe.without_history():
            owner.recipe = owner.recipe.record_edit(recipe, gesture=edits)
            owner.user_set_fill, owner.edit_errors = True, {}
            edits.fixes += fixes
