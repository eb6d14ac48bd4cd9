"""The pipelines that the page can audit."""

from collections.abc import Callable
from dataclasses import dataclass

from vizaug.auditing.adapters import make_adapter
from vizaug.auditing.examples import EXAMPLES, format_pipeline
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
        code: Returns the code to show for it.
    """

    title: str
    pipeline: object
    recipe: Recipe | None
    about: str
    code: Callable[[], str]

    def step_title(self, step: str) -> str:
        """A step as its card names it."""
        return self.recipe.title(step) if self.recipe and step in self.recipe.paths else step


def list_targets(owner: RecipeState) -> dict[str, AuditTarget]:
    """By id: the command line's, the visitor's recipe, and the examples."""
    targets = {} if cli_options.pipeline is None else {CLI_ID: _cli_target(cli_options.pipeline)}
    is_2d, recipe = not isinstance(owner, VolumeRecipeState), owner.recipe.without_history()
    about = f"As it stands {'in the Playground' if is_2d else 'on the Volumes page'}."
    targets[RECIPE_ID] = AuditTarget(
        "Your recipe", recipe.pipeline(), recipe, about, lambda: _recipe_code(recipe)
    )
    for id_, example in EXAMPLES.items():
        if is_2d or example.takes_volumes:
            pipeline, title = example.pipeline, f"Example: {example.title}"
            steps = Recipe.from_stored(StoredRecipe(pipeline)) if isinstance(pipeline, Compose) else None
            targets[id_] = AuditTarget(title, pipeline, steps, example.about, example.code)
    return targets


def default_target_id(targets: dict[str, AuditTarget], owner: RecipeState) -> str:
    """The target until the user chooses: their own pipeline or recipe if they have one, else an example."""
    is_edited = bool(owner.recipe.history.undo_stack)
    if CLI_ID in targets:
        return RECIPE_ID if is_edited and targets[CLI_ID].recipe is not None else CLI_ID
    is_2d = not isinstance(owner, VolumeRecipeState)
    if is_edited or (is_2d and owner.recipe.steps != default_recipe().steps):
        return RECIPE_ID
    return next(id_ for id_ in targets if id_ in EXAMPLES)


def _cli_target(cli_pipeline: cli_options.CliPipeline) -> AuditTarget:
    title, pipeline = cli_pipeline
    adapter, stored = make_adapter(pipeline), cli_options.recipe
    recipe = Recipe.from_stored(stored) if stored and isinstance(pipeline, Transform) else None
    about = f"The command line's {LIBRARY_LABELS[adapter.library]}, run as it is."
    return AuditTarget(
        title, pipeline, recipe, about, lambda: _recipe_code(recipe) if recipe else "\n".join(adapter.steps)
    )


def _recipe_code(recipe: Recipe) -> str:
    return format_pipeline(recipe.pipeline())
