"""A recipe that a page edits, with its seed and the state of its editor."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vizaug.core.sample import Sample
from vizaug.pipeline.registry import TransformSpec
from vizaug.pipeline.transform import Transform
from vizaug.views.cache import ResultCache
from vizaug.views.recipe import DEFAULT_SEED, Recipe, available_steps, default_recipe, get_declaration
from vizaug.views.run_result import RunResult, run_recipe


@dataclass
class RecipeState:
    """The Playground has one for pictures, and the Volumes page another.

    Attributes:
        key: The key of its editor.
        addable: The steps that the editor offers, with their initial arguments. None offers all.
        user_set_fill: The user has set the mask fill, so the app no longer adapts it to the data.
        edit_errors: Why the last edits were refused, by step path and argument name.
        is_picking: The step picker is open, and needs its previews.
    """

    recipe: Recipe = field(default_factory=default_recipe)
    seed: int = DEFAULT_SEED
    key: str = "editor"
    addable: Sequence[Transform] | None = None
    user_set_fill: bool = False
    edit_errors: dict[tuple[str | None, str | None], str] = field(default_factory=dict)
    is_picking: bool = False

    def run(self, sample: Sample, cache: ResultCache) -> RunResult:
        inputs = (self.recipe, sample, self.seed)
        return cache.cached("run", inputs, lambda: run_recipe(*inputs))

    def replace_recipe(self, recipe: Recipe) -> None:
        """Replaces the whole recipe, including its mask fill, as one edit that can be undone."""
        self.recipe, self.user_set_fill, self.edit_errors = self.recipe.record_edit(recipe), True, {}

    def addable_steps(self) -> dict[str, TransformSpec]:
        if self.addable is None:
            return available_steps()
        return {declaration.name: declaration for declaration in map(get_declaration, self.addable)}
