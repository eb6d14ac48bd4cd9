"""The pipelines that the page can audit."""

import functools
import re
from dataclasses import dataclass, replace

from vizaug.auditing.adapters import make_adapter
from vizaug.auditing.examples import EXAMPLES, format_example, format_pipeline
from vizaug.auditing.reports.wording import LIBRARY_LABELS
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.recipes.json_format import StoredRecipe
from vizaug.views import cli_options
from vizaug.views.recipe import Recipe, default_recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.volumes.state import VolumeRecipeState

RECIPE_ID, CLI_ID = "recipe", "given"


@dataclass(frozen=True, eq=False)
class AuditTarget:
    """A pipeline to audit.

    Attributes:
        pipeline: The object that runs, of any library.
        recipe: The same as editable steps, or None if it cannot be edited exactly.
        mended: For an example that is a function, the same without its fault.
    """

    id: str
    title: str
    about: str
    pipeline: object
    code: str
    recipe: Recipe | None = None
    mended: "AuditTarget | None" = None

    def step_title(self, step: str) -> str:
        """A step as the editor's cards name it: "Normalize 2" for "Normalize-2"."""
        if self.recipe and step in self.recipe.paths:
            return self.recipe.title(step)
        return re.sub(r"-(\d+)(?=/|$)", lambda number: "" if number[1] == "1" else f" {number[1]}", step)


def list_targets(owner: RecipeState) -> dict[str, AuditTarget]:
    """By id: the command line's, the visitor's recipe, and the examples."""
    is_2d, recipe = not isinstance(owner, VolumeRecipeState), owner.recipe.without_history()
    about, pipeline = (
        f"As it stands {'in the Playground' if is_2d else 'on the Volumes page'}.",
        recipe.pipeline(),
    )
    own = AuditTarget(RECIPE_ID, "Your recipe", about, pipeline, format_pipeline(pipeline), recipe)
    given = [] if cli_options.pipeline is None else [_cli_target(cli_options.pipeline)]
    return {target.id: target for target in (*given, own, *_examples(is_2d))}


def default_target_id(targets: dict[str, AuditTarget], owner: RecipeState) -> str:
    """The target until the user chooses: their own pipeline or recipe if they have one, else an example."""
    is_edited = bool(owner.recipe.history.undo_stack)
    if CLI_ID in targets:
        return RECIPE_ID if is_edited and targets[CLI_ID].recipe is not None else CLI_ID
    is_2d = not isinstance(owner, VolumeRecipeState)
    if is_edited or (is_2d and owner.recipe.steps != default_recipe().steps):
        return RECIPE_ID
    return next(id_ for id_ in targets if id_ in EXAMPLES)


@functools.cache
def _examples(is_2d: bool) -> list[AuditTarget]:
    targets = []
    for id_, (title, about, pipeline, function, _, takes_volumes) in EXAMPLES.items():
        target = AuditTarget(id_, f"Example: {title}", about, pipeline, format_example(pipeline))
        if isinstance(pipeline, Compose):
            target = replace(target, recipe=Recipe.from_stored(StoredRecipe(pipeline)))
        if function is not None:
            about, code = "The example without its fault.", format_example(function)
            mended = AuditTarget(f"{id_} mended", f"Mended: {title}", about, function, code)
            target = replace(target, mended=mended)
        if is_2d or takes_volumes:
            targets.append(target)
    return targets + [target.mended for target in targets if target.mended]


def _cli_target(cli_pipeline: cli_options.CliPipeline) -> AuditTarget:
    title, pipeline = cli_pipeline
    adapter, stored = make_adapter(pipeline), cli_options.recipe
    recipe = Recipe.from_stored(stored) if stored and isinstance(pipeline, Transform) else None
    about = f"The command line's {LIBRARY_LABELS[adapter.library]}, run as it is."
    steps = [code for name, code in adapter.describe().items() if name in (adapter.steps or [""])]
    code = format_pipeline(recipe.pipeline()) if recipe else "\n".join(steps)
    return AuditTarget(CLI_ID, title, about, pipeline, code, recipe)
