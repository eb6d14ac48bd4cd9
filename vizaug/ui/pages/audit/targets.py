"""The pipelines that the page can audit."""

from collections.abc import Callable
from dataclasses import dataclass

from vizaug.auditing.adapters import make_adapter
from vizaug.auditing.examples import EXAMPLES, format_pipeline
from vizaug.auditing.reports.wording import LIBRARY_LABELS
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.recipes.json_format import StoredRecipe
from vizaug.ui import cli_options
from vizaug.ui.pages.volumes.state import VolumeRecipeState
from vizaug.ui.recipe import Recipe, default_recipe
from vizaug.ui.recipe_state import RecipeState

RECIPE_ID, CLI_ID = "recipe", "given"


@dataclass(frozen=True, eq=False)
class AuditTarget:
    """
    Attributes:
        pipeline: What runs.
        recipe: The same as editable steps. None where the editor could show only a likeness, or nothing.
        code: Makes the text that shows what it does.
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
    found = {} if cli_options.pipeline is None else {CLI_ID: _given(cli_options.pipeline)}
    is_flat, recipe = not isinstance(owner, VolumeRecipeState), owner.recipe.without_history()
    about = f"As it stands {'in the Playground' if is_flat else 'on the Volumes page'}."
    found[RECIPE_ID] = AuditTarget("Your recipe", recipe.pipeline(), recipe, about, lambda: _code(recipe))
    for id_, example in EXAMPLES.items():
        if is_flat or example.takes_volumes:
            own = example.pipeline if isinstance(example.pipeline, Compose) else None
            steps = None if own is None else Recipe.from_stored(StoredRecipe(own, frozenset()))
            found[id_] = AuditTarget(
                f"Example: {example.title}", example.pipeline, steps, example.about, example.code
            )
    return found


def default_target_id(found: dict[str, AuditTarget], owner: RecipeState) -> str:
    """What a visitor who has not chosen came for. With nothing of their own, an example."""
    is_tuned = bool(owner.recipe.history.undo_stack)
    if CLI_ID in found:
        return RECIPE_ID if is_tuned and found[CLI_ID].recipe is not None else CLI_ID
    if is_tuned or (
        not isinstance(owner, VolumeRecipeState) and owner.recipe.steps != default_recipe().steps
    ):
        return RECIPE_ID
    return next(id_ for id_ in found if id_ in EXAMPLES)


def _given(named: cli_options.CliPipeline) -> AuditTarget:
    adapted = make_adapter(named.original)
    is_editable = isinstance(named.original, Transform) and cli_options.recipe is not None
    recipe = Recipe.from_stored(cli_options.recipe) if is_editable and cli_options.recipe else None
    about = f"The command line's {LIBRARY_LABELS[adapted.library]}, run as it is."
    return AuditTarget(
        named.title,
        named.original,
        recipe,
        about,
        lambda: _code(recipe) if recipe else "\n".join(adapted.steps),
    )


def _code(recipe: Recipe) -> str:
    return format_pipeline(recipe.pipeline())
