"""The pipelines that the page can audit."""

from collections.abc import Callable
from dataclasses import dataclass

from vizaug.auditing.adapters import adapt
from vizaug.auditing.examples import EXAMPLES, as_code
from vizaug.auditing.reports.wording import KINDS
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.recipes.files import StoredRecipe
from vizaug.ui import given
from vizaug.ui.editor.edits import Edited
from vizaug.ui.recipe import Recipe, opening_recipe
from vizaug.ui.workspace import Workspace

RECIPE, GIVEN = "recipe", "given"


@dataclass(frozen=True, eq=False)
class Subject:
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


def subjects(edited: Edited) -> dict[str, Subject]:
    """By id: the command line's, the visitor's recipe, and the examples."""
    found = {} if given.pipeline is None else {GIVEN: _given(given.pipeline)}
    is_flat, recipe = isinstance(edited, Workspace), edited.recipe.bare()
    about = f"As it stands {'in the Playground' if is_flat else 'on the Volumes page'}."
    found[RECIPE] = Subject("Your recipe", recipe.pipeline(), recipe, about, lambda: _code(recipe))
    for id_, example in EXAMPLES.items():
        if is_flat or example.takes_volumes:
            own = example.pipeline if isinstance(example.pipeline, Compose) else None
            steps = None if own is None else Recipe.from_stored(StoredRecipe(own, frozenset()))
            found[id_] = Subject(
                f"Example: {example.title}", example.pipeline, steps, example.about, example.code
            )
    return found


def likeliest(found: dict[str, Subject], edited: Edited) -> str:
    """What a visitor who has not chosen came for. With nothing of their own, an example."""
    is_tuned = bool(edited.recipe.history.earlier)
    if GIVEN in found:
        return RECIPE if is_tuned and found[GIVEN].recipe is not None else GIVEN
    if is_tuned or (isinstance(edited, Workspace) and edited.recipe.steps != opening_recipe().steps):
        return RECIPE
    return next(id_ for id_ in found if id_ in EXAMPLES)


def _given(named: given.Pipeline) -> Subject:
    adapted = adapt(named.as_it_is)
    is_editable = isinstance(named.as_it_is, Transform) and given.recipe is not None
    recipe = Recipe.from_stored(given.recipe) if is_editable and given.recipe else None
    about = f"The command line's {KINDS[adapted.library]}, run as it is."
    return Subject(
        named.title,
        named.as_it_is,
        recipe,
        about,
        lambda: _code(recipe) if recipe else "\n".join(adapted.steps),
    )


def _code(recipe: Recipe) -> str:
    return as_code(recipe.pipeline())
